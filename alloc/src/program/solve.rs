//! How a program is solved. The relaxation is usually integral already, so branch and bound comes last.

use cranelift_entity::EntityRef;
use eggress_ir::Effort;

use super::backend::Mode;
use super::{Program, TOLERANCE, Var};

/// A solution within this factor of the bound is usually proved at the root node, so a larger model may try.
const NEAR: f64 = 1.005;

/// Limits on branch and bound. Its root node alone can take long, so size limits it as well.
#[derive(Clone, Copy)]
pub struct Budget {
    pub rows: usize,
    nodes: u32,
}

impl Budget {
    pub fn new(effort: Effort) -> Self {
        if effort == Effort::Max { Self { rows: 100_000, nodes: 2_000 } } else { Self { rows: 18_000, nodes: 50 } }
    }
}

pub struct Solution {
    pub values: Vec<f64>,
    pub bound: f64,
}

impl Solution {
    pub fn is_set(&self, var: Var) -> bool {
        self.values[var.index()] > 0.5
    }
}

/// Whether a bound proves an objective optimal.
pub fn is_closed(objective: f64, bound: f64) -> bool {
    objective - bound <= TOLERANCE * objective.abs().max(1.0)
}

fn whole(value: f64) -> Option<f64> {
    ((value - value.round()).abs() <= TOLERANCE).then(|| value.round())
}

impl Program<'_> {
    /// `start` is a known solution, if there is one. The result is no worse.
    pub fn solve(&self, start: Option<Vec<f64>>) -> Option<Solution> {
        self.solve_part(|_| None, start)
    }

    /// Solves with some variables fixed. The bound holds only among such solutions.
    pub fn solve_part(&self, fixed: impl Fn(Var) -> Option<f64>, start: Option<Vec<f64>>) -> Option<Solution> {
        let part = self.restrict(fixed)?;
        let solution = part.program.search(start.map(|start| part.narrow(&start)))?;
        Some(Solution { values: part.widen(&solution.values), ..solution })
    }

    fn search(&self, start: Option<Vec<f64>>) -> Option<Solution> {
        let relaxed = self.run(Mode::Relaxed)?.values;
        let (mut best, mut bound) = (start, self.objective(&relaxed));
        let is_open =
            |best: &Option<Vec<f64>>, bound| best.as_ref().is_none_or(|best| !is_closed(self.objective(best), bound));
        if is_open(&best, bound) {
            best = self.better(best, self.round(&relaxed));
        }
        let is_near = |best: &Option<Vec<f64>>| best.as_ref().is_some_and(|best| self.objective(best) <= bound * NEAR);
        if is_open(&best, bound)
            && self.rows.len() <= self.budget.rows * if is_near(&best) { 2 } else { 1 }
            && let Some(answer) = self.run(Mode::Integer { nodes: self.budget.nodes, start: best.as_deref() })
        {
            bound = bound.max(self.objective(&answer.values) - answer.gap);
            best = self.better(best, Some(answer.values));
        }
        best.map(|values| Solution { values, bound })
    }

    fn better(&self, a: Option<Vec<f64>>, b: Option<Vec<f64>>) -> Option<Vec<f64>> {
        a.into_iter().chain(b).min_by(|a, b| self.objective(a).total_cmp(&self.objective(b)))
    }

    /// Keeps what the relaxation has made whole, and solves for the rest.
    fn round(&self, relaxed: &[f64]) -> Option<Vec<f64>> {
        if self.columns.iter().all(|(var, column)| !column.is_integer || whole(relaxed[var.index()]).is_some()) {
            return Some(relaxed.to_vec());
        }
        let is_binary = |var: &Var| self.columns[*var].is_integer && self.columns[*var].upper <= 1.0;
        let rest = self.restrict(|var| Some(var).filter(is_binary).and_then(|var| whole(relaxed[var.index()])))?;
        Some(rest.widen(&rest.program.run(Mode::Integer { nodes: self.budget.nodes, start: None })?.values))
    }
}
