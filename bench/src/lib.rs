//! Experiments with eggress.
//!
//! [`Batch`] builds a suite of programs in several configurations, measures what each executes under QEMU, and writes
//! the results as tables and plots. [`Diff`] says where two of them differ. [`allocation_page`] draws one allocation.

#![deny(missing_docs)]

mod batch;
mod diff;
mod html;
mod measure;
mod process;
mod report;
mod results;
mod suite;
mod table;
mod view;

use std::fmt::Display;
use std::path::Path;

pub use batch::{Batch, Mode, Slurm, merge};
pub use diff::{Diff, Figure};
pub use suite::{Overrides, Sweep};
pub use table::aligned;
pub use view::allocation_page;

/// What is wrong with a file or a folder.
fn invalid(path: &Path, why: impl Display) -> eggress_host::Error {
    eggress_host::Error::Failed(format!("{}: {why}", path.display()))
}
