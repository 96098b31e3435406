//! What an allocation says about itself.

use eggress_ir::named_enum;
use eggress_ir::target::Class;

use crate::Options;
use crate::program::Program;

named_enum! {
    /// From best to worst.
    #[derive(Default)]
    pub enum Status {
        /// The objective meets the bound.
        Optimal = "optimal",
        /// A limit on the work left a gap between them.
        Feasible = "feasible",
        /// The heuristic's answer, with no search for a better one or for a bound.
        Greedy = "greedy",
        /// The answer of a plugged-in allocator, of which nothing is claimed.
        #[default]
        External = "external",
    }
}

named_enum! {
    /// Where a placement was found, from the finest model to the roughest. The bound does not depend on it.
    #[derive(Default)]
    pub enum Reduction {
        /// [`Model::Single`](crate::Model::Single), whose objective and bound include the assignment's.
        Single = "single",
        Exact = "exact",
        /// The exact model, with the decisions merged or fixed that its relaxation agrees on.
        Merged = "merged",
        /// The same, one region at a time.
        Regions = "regions",
        /// A smaller model, for a function that has too many live values for the exact one.
        Coarse = "coarse",
        /// In no model: it is the greedy placement, or a user's.
        #[default]
        None = "none",
    }
}

/// How one of the two models came out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// How much is proved of the solution.
    pub status: Status,
    /// The cost of the solution.
    pub objective: f64,
    /// Nothing costs less. For a placement, that is any solution of the exact model.
    pub bound: f64,
    /// The size of the model.
    pub variables: usize,
    /// The model's constraints.
    pub rows: usize,
}

impl Outcome {
    pub(crate) fn bounded(objective: f64, bound: f64) -> Self {
        match eggress_solve::is_closed(objective, bound) {
            true => Self { status: Status::Optimal, objective, bound: objective, ..Self::default() },
            false => Self { status: Status::Feasible, objective, bound, ..Self::default() },
        }
    }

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
    /// Values that are computed again, in place of a reload.
    pub remats: usize,
    /// Moves between registers.
    pub copies: usize,
}

/// A model in the CPLEX LP format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProgramText {
    /// Such as `placement.int`.
    pub name: String,
    /// The program, in the CPLEX LP format.
    pub text: String,
}

/// The default claims nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// The form in which placement was solved.
    pub model: Reduction,
    /// How placement came out.
    pub placement: Outcome,
    /// How assignment came out.
    pub assignment: Outcome,
    /// What allocation added.
    pub counts: Counts,
    /// Empty without [`Options::keep_programs`](crate::Options::keep_programs).
    pub programs: Vec<ProgramText>,
    /// The names of the [`Options::solutions`](crate::Options::solutions) that were used.
    pub solutions: Vec<String>,
}

impl Report {
    /// On a function that has no values.
    pub(crate) fn empty(options: &Options) -> Self {
        let nothing = Outcome::bounded(0.0, 0.0);
        let (model, placement) = match options.solves() {
            true => (Reduction::Exact, nothing),
            false => (Reduction::None, Outcome { status: Status::Greedy, ..nothing }),
        };
        Self { model, placement, assignment: nothing, ..Self::default() }
    }

    /// Adds the report on another register file.
    pub fn add(&mut self, other: Report) {
        self.model = self.model.max(other.model);
        self.placement.add(other.placement);
        self.assignment.add(other.assignment);
        self.programs.extend(other.programs);
        self.solutions.extend(other.solutions);
    }

    /// The values of the solution from outside that belongs to a program, if there is one.
    pub(crate) fn outside_values(&mut self, program: &Program, options: &Options) -> Result<Option<Vec<f64>>, Error> {
        match program.own_solutions(&options.solutions)[..] {
            [] => Ok(None),
            [solution] => {
                self.solutions.push(solution.name.clone());
                program.read(solution).map(Some)
            }
            [first, second, ..] => Err(Error::Solution {
                name: second.name.clone(),
                cause: format!("{} solves the same model", first.name),
            }),
        }
    }

    pub(crate) fn keep(&mut self, program: &Program, stage: &str, file: impl std::fmt::Display) {
        self.programs.extend(program.text().map(|text| ProgramText { name: format!("{stage}.{file}"), text }));
    }
}

/// `Internal` is a fault of eggress. The others are refusals of the input or the options.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// One instruction needs more registers than may be used.
    #[error("`{opcode}` needs {needed} {class} registers at once, and only {available} can be allocated there")]
    TooFewRegisters {
        /// The instruction.
        opcode: &'static str,
        /// The class that is short.
        class: Class,
        /// How many it needs.
        needed: usize,
        /// How many there are.
        available: usize,
    },
    /// No registers satisfy an instruction's constraints.
    #[error("the operands of `{opcode}` cannot be satisfied: {cause}")]
    Constraints {
        /// The instruction.
        opcode: &'static str,
        /// What contradicts what.
        cause: String,
    },
    /// The options make no sense together.
    #[error("{0}")]
    Options(&'static str),
    /// What a library user added or supplied cannot be honoured.
    #[error("{0}")]
    Placement(String),
    /// A solver could not be run.
    #[error(transparent)]
    Solver(#[from] eggress_solve::Error),
    /// A solution that was given is not one.
    #[error("the solution {name} cannot be used: {cause}")]
    Solution {
        /// The program that it is for.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The fault is eggress's own.
    #[error("{0}")]
    Internal(String),
}
