//! The readers: LLVM IR text into typed SSA, and xDSL's RISC-V dialects into machine IR.
//!
//! A reader gives a well-formed module, or a [`Diagnostic`] that points into the source. It never panics on bad input.

#![deny(missing_docs)]

mod llvm;
mod mlir;
mod span;

use std::panic::resume_unwind;
use std::thread;

use eggress_ir::Diagnostic;

pub use llvm::{Defaults, read_llvm, read_llvm_for};
pub use mlir::{read_mlir, read_mlir_for};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Several times what input at the [nesting limit](eggress_ir::limits::NESTING) needs, even in an unoptimised build.
const STACK_BYTES: usize = 32 << 20;

/// Runs a reader on a stack of known size, whatever the caller has left of its own.
fn on_own_stack<T: Send>(read: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let reader = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read);
        reader.expect("a thread can be started").join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
