//! What eggress needs of the machine that it runs on: [`output`] writes files safely, [`toolchain`] finds and
//! runs the outside programs, [`platform`] sets them up for a target, and [`clang`]
//! runs clang but for its back end.

pub mod clang;
mod cleanup;
pub mod output;
pub mod platform;
pub mod toolchain;

use std::io;
use std::path::{Path, PathBuf};

pub use cleanup::{Group, Scratch, hand_over, run_child, watch_interrupts};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Tool(#[from] toolchain::ToolError),
    /// What was asked makes no sense.
    #[error("{0}")]
    Usage(String),
    /// The work was done, and the answer is no.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// For `map_err`: what was to be done, and to which file.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Io { action, path: path.into(), source }
    }
}
