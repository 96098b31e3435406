//! The compiler, as the checks see it.

use std::fmt::Display;

use eggress_ir::target::RegSet;
use eggress_ir::{Attributes, Function, Module, Pass, machine, named_enum};

use crate::Prices;

named_enum! {
    /// A way to allocate registers: greedily, or by an integer program and one of its solvers.
    pub enum Method {
        Greedy = "greedy",
        Microlp = "microlp",
        Highs = "highs",
        /// The usual solver, on the placement model without its reductions.
        Unreduced = "unreduced",
    }
}

/// A pipeline with its options chosen, but for the [`Method`].
pub trait Compiler {
    /// What the passes record about one function, and hand on to each other.
    type Report: Clone;
    /// Why a pass failed.
    type Error: Display;

    /// A report to which no pass has added yet.
    fn new_report(function: &Function) -> Self::Report;

    /// What a report claims.
    fn figures(report: &Self::Report) -> Figures;

    /// Why the input was refused, or `None` if the error is the compiler's own fault.
    fn refusal(error: &Self::Error) -> Option<String>;

    /// Whether the build and the options allow a method.
    fn offers(&self, method: Method) -> bool;

    /// The solver that users get unless they choose.
    fn usual_solver(&self) -> Method;

    /// What the allocator pays for the instructions that it adds to a function.
    fn prices(&self, function: &machine::Function) -> Prices;

    /// Runs one pass over a module, with a report for each function.
    fn run(
        &self,
        pass: Pass,
        module: &mut Module,
        reports: &mut [Self::Report],
        method: &dyn Fn(&Function) -> Method,
    ) -> Result<(), Self::Error>;

    /// The registers that the allocator may use in a function.
    fn allocatable(&self, function: &machine::Function, attributes: &Attributes) -> RegSet;
}

/// What the compiler claims to have done to a function.
#[derive(Clone, Debug)]
pub struct Figures {
    /// The stack slots that became values.
    pub slots_promoted: usize,
    /// `None` if the function came allocated.
    pub allocation: Option<Allocation>,
    /// In the final code.
    pub added: Added,
    /// The callee-saved registers that the frame saves.
    pub saved: RegSet,
    /// The weighted cost of what allocation added to the final code.
    pub emitted: Option<f64>,
}

/// What the allocator claims.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// Its choice of what is in a register where.
    pub placement: Solution,
    /// Its choice of the registers.
    pub assignment: Solution,
    /// The placement is called optimal.
    pub is_optimal: bool,
    /// As parts of parallel moves.
    pub added: Added,
}

/// How one of the allocator's models came out.
#[derive(Clone, Copy, Debug)]
pub struct Solution {
    /// The solution's cost.
    pub objective: f64,
    /// What no solution is said to cost less than.
    pub bound: f64,
    /// The size of the model.
    pub variables: usize,
}

/// What allocation adds to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Added {
    /// Stores to spill slots.
    pub spills: usize,
    /// Loads from them.
    pub reloads: usize,
    /// Values that are computed again.
    pub remats: usize,
    /// Moves between registers.
    pub copies: usize,
}
