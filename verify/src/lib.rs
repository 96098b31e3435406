//! What shows that eggress keeps a program's meaning.
//!
//! - [`check_allocation`], [`check_calls`] and [`check_probes`] prove each allocation and frame right, in every compile.
//! - [`check_order`] and [`check_hoist`] do the same for each new order of instructions.
//! - [`eval_calc`] and [`eval_opcode`] give the meaning of single operations.
//! - [`prove`] proves rewrite rules by that meaning.
//! - [`run`] executes a module at any stage, and an [`Oracle`] compares a stage with the source.
//! - [`cheapest_placement`] searches all of a tiny function's placements.
//! - [`TypedProgram`] and [`MachineProgram`] generate test cases for quickcheck, each for one of some [`Targets`].
//! - [`check`] holds the properties that `eggress check` tries on such cases.

#![deny(missing_docs)]

pub mod check;
mod checker;
mod dice;
mod execute;
mod generate;
mod meaning;
mod placement;
pub mod prove;
mod targets;

pub use checker::{
    Fault, HiddenClobber, Violation, check_allocation, check_calls, check_hoist, check_order, check_probes,
    check_vectors,
};
pub use dice::Dice;
pub use execute::{Counts, Difference, Finished, Inputs, Oracle, Stop, VectorMachine, run, run_on, signature_of};
pub use generate::{AnyProgram, Case, ENTRY_NAME, MachineProgram, TinyProgram, TypedProgram, minimise, reduce};
pub use meaning::{eval_calc, eval_opcode};
pub use placement::{Prices, TooLarge, cheapest_placement};
pub use targets::Targets;
