//! What eggress needs of the machine that it runs on: [`output`] writes files safely, [`toolchain`] finds and
//! runs the outside programs, [`platform`] sets them up for a target, and [`clang`]
//! runs clang but for its back end.

#![deny(missing_docs)]

pub mod clang;
mod cleanup;
pub mod output;
pub mod platform;
pub mod toolchain;

use std::io;
use std::path::{Path, PathBuf};

pub use cleanup::{Group, Scratch, hand_over, run_child, watch_interrupts};

/// The result of work on files and programs.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why work on files or programs failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        /// What was to be done.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// An outside program is missing, or failed.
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
