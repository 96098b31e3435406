//! A program in good_lp's types, and what solving it gives. No solver's solution is believed until it is checked.

use std::collections::HashMap;

use good_lp::{
    Constraint, Expression, IntoAffineExpression, ProblemVariables, Solution, SolutionStatus, SolverModel, Variable,
    variable,
};

use crate::{Error, Solver, is_closed};

/// By how much a row or a bound may be missed. Solvers that are commands print only some digits.
const SLACK: f64 = 1e-4;

/// To be minimised. If every variable has an [initial value](good_lp::VariableDefinition::initial), and these are a
/// solution, the search starts there and the answer is no worse.
#[derive(Clone, Default)]
pub struct Program {
    /// The unknowns, with their bounds.
    pub variables: ProblemVariables,
    /// What is minimised.
    pub objective: Expression,
    /// The constraints.
    pub rows: Vec<Constraint>,
}

/// How much a solver may do. Each honours the limits that it has, as [`Solver`] lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// Of the simplex method, in all. Looking for cuts is counted in the same unit.
    pub iterations: u64,
    /// Of branch and bound.
    pub nodes: u32,
}

/// What solving a program gave.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The best solution, if there is any.
    pub found: Option<Found>,
    /// No solution costs less. It is −∞ if the solver proved nothing, and +∞ if there is no solution.
    pub bound: f64,
    /// The iterations that were used, or all that were allowed if the solver does not say.
    pub iterations: u64,
}

/// A solution that satisfies every row. Integer variables have whole values.
#[derive(Clone, Debug)]
pub struct Found {
    /// Its cost.
    pub objective: f64,
    values: HashMap<Variable, f64>,
}

impl Solution for Found {
    /// good_lp has no status for "unknown". Compare [`Answer::bound`] to learn whether it is optimal.
    fn status(&self) -> SolutionStatus {
        SolutionStatus::GapLimit
    }

    fn value(&self, variable: Variable) -> f64 {
        self.values[&variable]
    }
}

impl Program {
    /// Solves the relaxation, and goes on with branch and bound if that does not settle it.
    pub fn solve(&self, solver: Solver, limit: Limit) -> Result<Answer, Error> {
        let relaxed = self.relax(solver, limit)?;
        let whole = relaxed.found.as_ref().and_then(|found| self.check(&self.values_in(found)));
        let found = cheaper(self.start(), whole);
        let is_settled = found.as_ref().is_some_and(|found| is_closed(found.objective, relaxed.bound));
        // No limit reaches into the first relaxation of a search, so one that ran out here is not begun there.
        if is_settled || relaxed.found.is_none() {
            return Ok(Answer { found, ..relaxed });
        }
        let searched = self.branch(solver, limit)?;
        Ok(Answer {
            found: cheaper(found, searched.found),
            bound: relaxed.bound.max(searched.bound),
            iterations: relaxed.iterations + searched.iterations,
        })
    }

    /// Solves without integrality. What it finds may be fractional.
    pub fn relax(&self, solver: Solver, limit: Limit) -> Result<Answer, Error> {
        let continuous = self.variables.iter_variables_with_def().map(|(_, definition)| {
            variable().clamp(definition.get_min(), definition.get_max()).name(definition.get_name())
        });
        let mut relaxed = Program { variables: ProblemVariables::new(), ..self.clone() };
        relaxed.variables.add_all::<_, Vec<_>>(continuous);
        relaxed.branch(solver, limit)
    }

    /// Hands the program to the solver as it is. The limit does not stop the first relaxation of an integer program.
    pub fn branch(&self, solver: Solver, limit: Limit) -> Result<Answer, Error> {
        if self.variables.is_empty() {
            let found = self.check(&[]);
            let bound = found.as_ref().map_or(f64::INFINITY, |found| found.objective);
            return Ok(Answer { found, bound, iterations: 0 });
        }
        let reply = solver.run(self, limit).map_err(|cause| Error { solver: solver.name(), cause })?;
        let solved = reply.values.and_then(|values| self.check(&values));
        let bound = match &solved {
            Some(found) if reply.is_optimal => found.objective,
            _ => reply.bound.unwrap_or(f64::NEG_INFINITY),
        };
        let found = cheaper(self.start(), solved);
        // A solution below the bound refutes it.
        let is_refuted =
            found.as_ref().is_some_and(|found| !is_closed(bound, found.objective) || bound == f64::INFINITY);
        let bound = if is_refuted { f64::NEG_INFINITY } else { bound };
        Ok(Answer { found, bound, iterations: reply.iterations.unwrap_or(limit.iterations) })
    }

    /// The program as a model of any solver that good_lp has.
    pub fn using<S: good_lp::Solver>(&self, solver: S) -> S::Model {
        self.variables.clone().minimise(&self.objective).using(solver).with_all(self.rows.iter().cloned())
    }

    /// The value of each variable, in order.
    pub fn values_in(&self, solution: &impl Solution) -> Vec<f64> {
        self.variables.iter_variables_with_def().map(|(variable, _)| solution.value(variable)).collect()
    }

    pub(crate) fn has_integers(&self) -> bool {
        self.variables.iter_variables_with_def().any(|(_, definition)| definition.is_integer())
    }

    pub(crate) fn start(&self) -> Option<Found> {
        let initial = self.variables.iter_variables_with_def().map(|(_, definition)| definition.get_initial());
        self.check(&initial.collect::<Option<Vec<_>>>()?)
    }

    /// These values of the variables, in order, if they are a solution.
    pub fn check(&self, values: &[f64]) -> Option<Found> {
        let mut found = Found { objective: 0.0, values: HashMap::with_capacity(values.len()) };
        for ((variable, definition), &value) in self.variables.iter_variables_with_def().zip(values) {
            let nearest = if definition.is_integer() { value.round() } else { value };
            let nearest = nearest.max(definition.get_min()).min(definition.get_max()) + 0.0;
            ((nearest - value).abs() <= SLACK).then(|| found.values.insert(variable, nearest))?;
        }
        let holds = |row: &Constraint| {
            let excess = row.expression().eval_with(&found);
            excess <= SLACK && (!row.is_equality() || excess >= -SLACK)
        };
        (values.len() == self.variables.len() && self.rows.iter().all(holds)).then_some(())?;
        found.objective = found.eval(&self.objective);
        Some(found)
    }

    /// The solvers are not told of the objective's constant.
    pub(crate) fn constant(&self) -> f64 {
        self.objective.constant()
    }
}

fn cheaper(a: Option<Found>, b: Option<Found>) -> Option<Found> {
    a.into_iter().chain(b).min_by(|a, b| a.objective.total_cmp(&b.objective))
}
