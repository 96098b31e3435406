//! Properties of the compiler, tried on random cases. `docs/checks.md` says what each establishes.
//!
//! This crate knows no other stage, so each check is handed what it tests: a [`Compiler`] or a closure.

pub mod abi;
mod compiler;
pub mod emulation;
pub mod equivalence;
pub mod llvm;
pub mod optimality;

mod search;

pub use compiler::{Added, Allocation, Compiler, Figures, Method, Solution};
pub use search::{Counterexample, Failure, Tally, Verdict, search};
