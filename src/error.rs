//! What can go wrong, and whose fault it is.

use std::io;
use std::path::{Path, PathBuf};

use eggress_ir::{Pass, Symbol, validate};

use crate::input::Located;
use crate::toolchain::ToolError;

/// The result of a compile or a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a compile or a command failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is refused, at a place in its text.
    #[error(transparent)]
    Input(#[from] Box<Located>),
    /// A pass did not finish on a function.
    #[error("`{pass}` failed on @{function}: {cause}")]
    Pass {
        /// The function.
        function: Symbol,
        /// The pass.
        pass: Pass,
        /// Why.
        cause: Box<Cause>,
    },
    /// No assembly can express the module.
    #[error(transparent)]
    Assembly(#[from] eggress_emit::Error),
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
    Tool(#[from] ToolError),
    /// The options make no sense together.
    #[error("{0}")]
    Usage(String),
    /// A command did its work and the answer is no, as when a check finds a counterexample.
    #[error("{0}")]
    Failed(String),
}

/// Why a pass did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// These passes must come first.
    #[error("it needs {} first", .0.iter().map(|pass| format!("`{pass}`")).collect::<Vec<_>>().join(", "))]
    TooEarly(Vec<Pass>),
    /// Rewriting failed.
    #[error(transparent)]
    Rewrite(#[from] eggress_rewrite::Error),
    /// Allocation failed.
    #[error(transparent)]
    Alloc(#[from] eggress_alloc::Error),
    /// No frame can be laid out.
    #[error(transparent)]
    Frame(#[from] eggress_emit::Error),
    /// A solver could not be run.
    #[error(transparent)]
    Solve(#[from] eggress_solve::Error),
    /// The checker rejects an allocation that this run made.
    #[error("the checker rejects the code: {0}")]
    Checker(Rejection),
    /// The checker rejects an allocation that came with the input.
    #[error("the input's allocation is wrong: {0}")]
    GivenAllocation(Rejection),
    /// A call that the source forbids has survived.
    #[error(transparent)]
    Forbidden(#[from] crate::ForbiddenCall),
    /// What it left does not validate.
    #[error("its output is ill-formed: {0}")]
    IllFormed(#[from] validate::Error),
    /// A pass of the user's, next to this one, failed or left the function ill-formed.
    #[error("the pass `{name}`: {cause}")]
    Own {
        /// That pass's name.
        name: String,
        /// What went wrong.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// It panicked.
    #[error("it panicked")]
    Panic,
}

/// What the checker found, in one function or between a caller and its callee.
pub type Rejection = Box<dyn std::error::Error + Send + Sync>;

impl Cause {
    /// Blames eggress if the allocation is its own, and else the input.
    pub(crate) fn rejection(is_ours: bool, found: impl Into<Rejection>) -> Self {
        if is_ours { Cause::Checker(found.into()) } else { Cause::GivenAllocation(found.into()) }
    }
}

impl Error {
    /// For `map_err`: what was to be done, and to which file.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Io { action, path: path.into(), source }
    }

    /// Whether this is a fault of eggress, and not of its input or its surroundings.
    pub fn is_internal(&self) -> bool {
        let Error::Pass { cause, .. } = self else { return false };
        matches!(
            **cause,
            Cause::Rewrite(eggress_rewrite::Error::Internal(_))
                | Cause::Alloc(eggress_alloc::Error::Internal(_))
                | Cause::Checker(_)
                | Cause::IllFormed(_)
                | Cause::Panic
        )
    }
}

impl From<eggress_host::Error> for Error {
    fn from(error: eggress_host::Error) -> Self {
        match error {
            eggress_host::Error::Io { action, path, source } => Error::Io { action, path, source },
            eggress_host::Error::Tool(error) => Error::Tool(error),
            eggress_host::Error::Usage(message) => Error::Usage(message),
            eggress_host::Error::Failed(message) => Error::Failed(message),
        }
    }
}
