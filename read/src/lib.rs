//! The readers: LLVM IR text into typed SSA, and xDSL's RISC-V dialects into machine IR.
//!
//! A reader gives a well-formed module, or a [`Diagnostic`] that points into the source. It never panics on bad input.

mod llvm;
mod mlir;
mod span;

use eggress_ir::Diagnostic;

pub use llvm::read_llvm;
pub use mlir::{XdslInstruction, read_mlir};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;
