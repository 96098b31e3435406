//! What a caller may choose.

use std::sync::Arc;

use eggress_ir::target::RegSet;
use eggress_ir::{Effort, Objective, named_enum};

use eggress_solve::Solver;

use crate::{Error, OutsideSolution};

/// Times the highest block frequency, this still leaves the solvers some precision.
const MAX_WEIGHT: f64 = 1000.0;

named_enum! {
    /// The built-in allocators.
    #[derive(Default)]
    pub enum Allocator {
        #[default]
        Ilp = "ilp",
        Greedy = "greedy",
    }
}

named_enum! {
    /// Which integer programs are built.
    #[derive(Default)]
    pub enum Model {
        /// Placement in banks of registers, then assignment of each register.
        #[default]
        Split = "split",
        /// The same, on the placement model without its reductions, however large it is.
        Exact = "exact",
        /// One model that names every register. A function too large for it gets `Split`.
        Single = "single",
    }
}

/// What each added instruction costs, per execution, under [`Objective::Speed`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    /// A move between registers.
    pub copy: f64,
    /// A reload or a restore. It may not be below `copy`.
    pub load: f64,
    /// A spill or a save. It may not be below `copy`.
    pub store: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self { copy: 1.0, load: 2.0, store: 2.0 }
    }
}

/// How to allocate.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// [`Effort::Fast`] implies `Greedy`.
    pub allocator: Allocator,
    /// The solver of the integer programs.
    pub solver: Solver,
    /// Which programs are built.
    pub model: Model,
    /// The registers that may hold values. A fixed operand gets its register even from outside this set. If it has
    /// no vector register, all of those may.
    pub registers: RegSet,
    /// What is minimised.
    pub objective: Objective,
    /// How much work is allowed.
    pub effort: Effort,
    /// The prices of what allocation adds.
    pub weights: Weights,
    /// Keeps the text of each model in [`Report::programs`](crate::Report::programs).
    pub keep_programs: bool,
    /// Each takes the place of the solver's own solution, in the function whose placement model it belongs to.
    pub solutions: Arc<[OutsideSolution]>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            allocator: Allocator::default(),
            solver: Solver::default(),
            model: Model::default(),
            registers: RegSet::ALLOCATABLE,
            objective: Objective::default(),
            effort: Effort::default(),
            weights: Weights::default(),
            keep_programs: false,
            solutions: Arc::default(),
        }
    }
}

impl Options {
    /// Whether a solver takes part.
    pub(crate) fn solves(&self) -> bool {
        self.allocator == Allocator::Ilp && self.effort != Effort::Fast
    }

    pub(crate) fn names_variables(&self) -> bool {
        self.keep_programs || !self.solutions.is_empty()
    }

    /// Refuses options that no function could be allocated with.
    pub fn check(&self) -> Result<(), Error> {
        let Weights { copy, load, store } = self.weights;
        if !(copy > 0.0 && [load, store].iter().all(|weight| (copy..=MAX_WEIGHT).contains(weight))) {
            return Err(Error::Options(
                "a copy must weigh more than 0, and a load or a store from a copy's weight up to 1000",
            ));
        }
        if !self.solutions.is_empty() && (!self.solves() || self.model == Model::Single) {
            return Err(Error::Options(
                "a solution from outside goes neither with greedy allocation nor with the single model",
            ));
        }
        if self.solves() && !self.solver.is_built() {
            return Err(Error::Options("this build has no HiGHS: choose microlp, or build with the `highs` feature"));
        }
        Ok(())
    }
}
