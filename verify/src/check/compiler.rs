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
    type Error: Display;

    fn new_report(function: &Function) -> Self::Report;

    fn figures(report: &Self::Report) -> Figures;

    /// Why the input was refused, or `None` if the error is the compiler's own fault.
    fn refusal(error: &Self::Error) -> Option<String>;

    /// Whether the build and the options allow a method.
    fn offers(&self, method: Method) -> bool;

    /// The solver that users get unless they choose.
    fn usual_solver(&self) -> Method;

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
    pub slots_promoted: usize,
    /// `None` if the function came allocated.
    pub allocation: Option<Allocation>,
    /// In the final code.
    pub added: Added,
    pub saved: RegSet,
    /// The weighted cost of what allocation added to the final code.
    pub emitted: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Allocation {
    pub placement: Solution,
    pub assignment: Solution,
    /// The placement is called optimal.
    pub is_optimal: bool,
    /// As parts of parallel moves.
    pub added: Added,
}

/// How one of the allocator's models came out.
#[derive(Clone, Copy, Debug)]
pub struct Solution {
    pub objective: f64,
    pub bound: f64,
    pub variables: usize,
}

/// What allocation adds to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Added {
    pub spills: usize,
    pub reloads: usize,
    pub remats: usize,
    pub copies: usize,
}
