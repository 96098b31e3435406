//! The work that solving may take. Everything that a search does is paid for from it, in counts and never in time.
//!
//! The unit is one visit of one term of a matrix, which takes a nanosecond or two.

use eggress_ir::Effort;
use eggress_solve::{Limit, Solver};

use super::Program;
use super::backend::Mode;
use crate::{Model, Options};

/// A function gets this for each instruction, and is taken to have so many more instructions.
const PER_INSTRUCTION: u64 = 200_000;
const MORE_INSTRUCTIONS: u64 = 300;

/// A small gap is worth only this much, at default effort, whatever the size of the function.
const FOR_PROOF: u64 = 100_000_000;

const MAX_EFFORT_FACTOR: u64 = 25;
const UNREDUCED_FACTOR: u64 = 10;

/// To restrict a program, and to hand it to a solver, for each term.
const RESTRICTING: u64 = 20;
const LOADING: u64 = 200;

/// A simplex iteration costs this, and a share of the terms.
const ITERATION: u64 = 6_000;
const TERMS_PER_ITERATION_UNIT: u64 = 2;

/// No run of the solver is worth starting with less, so one may overdraw the budget by this.
const MIN_ITERATIONS: u64 = 200;

/// For the solvers that count only nodes, a node stands for so many iterations.
const ITERATIONS_PER_NODE: u64 = 20;

/// Cuts and bookkeeping make an iteration within branch and bound so much slower.
const SEARCH_SLOWNESS: u64 = 3;

/// microlp cannot be stopped within a relaxation, and falls behind quickly as they grow.
const MICROLP_SLOWNESS: u64 = 4;

pub struct Budget {
    pub solver: Solver,
    left: u64,
    /// How much of it may go to closing a small gap.
    for_proof: u64,
}

impl Budget {
    pub fn new(options: &Options, model: Model, instructions: usize) -> Self {
        let effort = if options.effort == Effort::Max { MAX_EFFORT_FACTOR } else { 1 };
        let model = if model == Model::Split { 1 } else { UNREDUCED_FACTOR };
        let left = (instructions as u64 + MORE_INSTRUCTIONS) * PER_INSTRUCTION * effort.max(model);
        let for_proof = if effort.max(model) > 1 { left } else { FOR_PROOF };
        Self { solver: options.solver, left, for_proof }
    }

    /// Runs `work` on one part in `parts` of what is left.
    pub fn with_share<T>(&mut self, parts: u64, work: impl FnOnce(&mut Budget) -> T) -> T {
        let kept = self.left - self.left / parts;
        self.left -= kept;
        let result = work(self);
        self.left += kept;
        result
    }

    pub(super) fn keep_for_proof(&mut self) {
        self.left = self.left.min(self.for_proof);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.left == 0
    }

    fn pay(&mut self, work: u64) {
        self.left = self.left.saturating_sub(work);
    }

    /// How many times all terms of a program can still be visited.
    pub(super) fn sweeps(&self, program: &Program) -> u64 {
        self.left / program.bulk()
    }

    pub(super) fn pay_sweeps(&mut self, program: &Program, count: u64) {
        self.pay(count * program.bulk());
    }

    pub(super) fn pay_restriction(&mut self, program: &Program) {
        self.pay_sweeps(program, RESTRICTING);
    }

    fn iteration(&self, program: &Program, mode: Mode) -> u64 {
        let search = if matches!(mode, Mode::Relaxed) { 1 } else { SEARCH_SLOWNESS };
        let slowness = if self.solver == Solver::Microlp { MICROLP_SLOWNESS } else { 1 };
        search * slowness * (ITERATION + program.bulk() / TERMS_PER_ITERATION_UNIT)
    }

    /// Whether the relaxation is likely to be solved. It takes about an iteration for two rows.
    pub(super) fn affords(&self, program: &Program) -> bool {
        program.rows.len() as u64 / 2 <= self.limit(program, Mode::Relaxed).iterations
    }

    pub(super) fn limit(&self, program: &Program, mode: Mode) -> Limit {
        let iterations = self.left.saturating_sub(LOADING * program.bulk()) / self.iteration(program, mode);
        let iterations = iterations.max(MIN_ITERATIONS);
        Limit { iterations, nodes: (iterations / ITERATIONS_PER_NODE).try_into().unwrap_or(u32::MAX) }
    }

    /// `None` is from a solver that does not count, and is taken to have needed an iteration for each row.
    pub(super) fn pay_solver(&mut self, program: &Program, mode: Mode, iterations: Option<u64>) {
        let iterations = iterations.unwrap_or(program.rows.len() as u64);
        self.pay(LOADING * program.bulk() + iterations * self.iteration(program, mode));
    }
}

impl Program {
    fn bulk(&self) -> u64 {
        self.terms.len().max(1) as u64
    }
}
