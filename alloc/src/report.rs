//! What an allocation says about itself.

use eggress_ir::named_enum;
use eggress_ir::target::Class;

use crate::program::Program;

named_enum! {
    /// From best to worst.
    #[derive(Default)]
    pub enum Status {
        /// Proved the cheapest solution of its model.
        #[default]
        Optimal = "optimal",
        /// The solver ran, and a limit on its work left a gap.
        Feasible = "feasible",
        /// The heuristic's answer: by request, or because the solver gave none.
        Greedy = "greedy",
    }
}

named_enum! {
    /// Which form of the placement model was solved, from finest to roughest.
    #[derive(Default)]
    pub enum Reduction {
        /// [`Model::Single`](crate::Model::Single), whose objective includes the assignment's.
        Single = "single",
        #[default]
        Exact = "exact",
        Merged = "merged",
        Coarse = "coarse",
        Regions = "regions",
    }
}

/// How one of the two models came out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    pub status: Status,
    pub objective: f64,
    /// No solution of the model costs less.
    pub bound: f64,
    /// The size of what went to the solver.
    pub variables: usize,
    pub rows: usize,
}

impl Outcome {
    fn add(&mut self, other: Outcome) {
        self.status = self.status.max(other.status);
        self.objective += other.objective;
        self.bound += other.bound;
        self.variables += other.variables;
        self.rows += other.rows;
    }
}

/// The parts of the function's `moves`, before any cycle among them is broken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Moves to a slot.
    pub spills: usize,
    /// Moves from a slot.
    pub reloads: usize,
    pub remats: usize,
    /// Moves between registers.
    pub copies: usize,
}

/// A model in the CPLEX LP format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProgramText {
    /// Such as `placement.int`.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub model: Reduction,
    pub placement: Outcome,
    pub assignment: Outcome,
    pub counts: Counts,
    /// Empty without [`Options::keep_programs`](crate::Options::keep_programs).
    pub programs: Vec<ProgramText>,
}

impl Report {
    /// Adds the report on another register file.
    pub(crate) fn add(&mut self, other: Report) {
        self.model = self.model.max(other.model);
        self.placement.add(other.placement);
        self.assignment.add(other.assignment);
        self.programs.extend(other.programs);
    }
    pub(crate) fn keep(&mut self, program: &Program, stage: &str, class: Class) {
        self.programs.extend(program.text().map(|text| ProgramText { name: format!("{stage}.{class}"), text }));
    }
}

/// `Internal` is a fault of eggress. The others are refusals of the input or the options.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{opcode}` needs {needed} {class} registers at once, and only {available} can be allocated there")]
    TooFewRegisters { opcode: &'static str, class: Class, needed: usize, available: usize },
    #[error("the operands of `{opcode}` cannot be satisfied: {cause}")]
    Constraints { opcode: &'static str, cause: String },
    #[error("{0}")]
    Options(&'static str),
    #[error("{0}")]
    Internal(String),
}
