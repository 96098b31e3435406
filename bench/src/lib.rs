//! Experiments with eggress.
//!
//! [`Batch`] builds a suite of programs in several configurations, counts what each executes under QEMU, and writes
//! the results as tables and plots. [`allocation_page`] draws one allocation.

mod batch;
mod html;
mod table;
mod view;

pub use batch::{Batch, Sweep, merge};
pub use table::aligned;
pub use view::allocation_page;
