//! Solves integer programs through good_lp, and adds the two things that its interface lacks: limits that count work,
//! so that an answer is the same on each run, and a lower bound on the optimum.
//!
//! ```
//! use eggress_solve::good_lp::{Solution, variable};
//! use eggress_solve::{Limit, Program, Solver};
//!
//! let mut program = Program::default();
//! let [a, b] = [(); 2].map(|()| program.variables.add(variable().binary()));
//! program.objective = 3 * a + 2 * b;
//! program.rows.push((a + b).geq(1));
//!
//! let answer = program.solve(Solver::default(), Limit { iterations: 1_000, nodes: 10 })?;
//! let found = answer.found.expect("the limit is ample");
//! assert_eq!((found.value(a), found.value(b), found.objective), (0.0, 1.0, 2.0));
//! assert!(eggress_solve::is_closed(found.objective, answer.bound));
//! # Ok::<(), eggress_solve::Error>(())
//! ```

#![deny(missing_docs)]

mod command;
mod linked;
mod program;
mod solver;

pub use good_lp;
pub use program::{Answer, Found, Limit, Program};
pub use solver::{Backend, Reply, Solver};

/// Solvers compute within about this, absolutely or relatively.
pub const TOLERANCE: f64 = 1e-6;

/// Whether a bound proves an objective optimal.
pub fn is_closed(objective: f64, bound: f64) -> bool {
    objective - bound <= TOLERANCE * objective.abs().max(1.0)
}

/// A solver could not be run. To reach a limit, or to find that there is no solution, is not an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the solver {solver} failed: {cause}")]
pub struct Error {
    /// Its name.
    pub solver: &'static str,
    /// What went wrong.
    pub cause: String,
}
