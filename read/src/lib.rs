//! The readers: LLVM IR text into typed SSA.
//!
//! A reader gives a well-formed module, or a [`Diagnostic`] that points into the source. It never panics on bad input.

mod llvm;
mod span;

use eggress_ir::Diagnostic;

pub use llvm::read_llvm;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;
