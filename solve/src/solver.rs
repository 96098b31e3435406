//! The choice of solver.

use std::fmt;

use good_lp::{ResolutionError, SolverModel};

use crate::{Limit, Program, command, linked};

/// A solver of integer programs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Solver {
    /// Needs the `highs` feature. It has both limits.
    #[cfg_attr(feature = "highs", default)]
    Highs,
    /// Pure Rust. It limits only nodes.
    #[cfg_attr(not(feature = "highs"), default)]
    Microlp,
    /// The command `cbc`. It limits nodes, and a relaxation's iterations. A command gives a bound only if it finishes.
    Cbc,
    /// The command `gurobi_cl`, with both limits.
    Gurobi,
    /// The command `cplex`, with both limits.
    Cplex,
    /// The command `glpsol`. It has no limit on work.
    Glpk,
    /// Any other, such as one behind a feature of good_lp.
    Other(&'static dyn Backend),
}

/// A solver of your own. For one that good_lp has, `run` is [`Reply::of`] the program [using](Program::using) it.
pub trait Backend: Sync {
    /// What messages call it.
    fn name(&self) -> &'static str;

    /// The error says why the solver could not be run.
    fn run(&self, program: &Program, limit: Limit) -> Result<Reply, String>;
}

impl fmt::Debug for dyn Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for dyn Backend {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

/// What a solver says. The default is that it found nothing and proved nothing.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Of each variable, in order.
    pub values: Option<Vec<f64>>,
    /// It proved that `values` are optimal, with no gap.
    pub is_optimal: bool,
    /// On the objective, with its constant.
    pub bound: Option<f64>,
    /// The simplex iterations that it used, if it says.
    pub iterations: Option<u64>,
}

impl Reply {
    /// Solves a model through good_lp alone. That proves nothing: its status is `Optimal` also for solvers that stop
    /// at a gap or a limit of their own. Set `is_optimal` if you know better.
    pub fn of(program: &Program, model: impl SolverModel<Error = ResolutionError>) -> Result<Reply, String> {
        match model.solve() {
            Ok(solution) => Ok(Reply { values: Some(program.values_in(&solution)), ..Reply::default() }),
            Err(ResolutionError::Infeasible) => Ok(Reply { bound: Some(f64::INFINITY), ..Reply::default() }),
            Err(ResolutionError::Unbounded | ResolutionError::Other(_)) => Ok(Reply::default()),
            Err(ResolutionError::Str(cause)) => Err(cause),
        }
    }
}

impl Solver {
    /// Those that have a name on the command line.
    pub const ALL: &[Self] = &[Self::Highs, Self::Microlp, Self::Cbc, Self::Gurobi, Self::Cplex, Self::Glpk];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Highs => "highs",
            Self::Microlp => "microlp",
            Self::Cbc => "cbc",
            Self::Gurobi => "gurobi",
            Self::Cplex => "cplex",
            Self::Glpk => "glpk",
            Self::Other(backend) => backend.name(),
        }
    }

    /// The built-in solver that has this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|solver| solver.name() == name)
    }

    /// False for HiGHS in a build without it.
    pub fn is_built(self) -> bool {
        self != Self::Highs || cfg!(feature = "highs")
    }

    /// Whether [`Answer::iterations`](crate::Answer::iterations) is what it really used.
    pub fn counts_iterations(self) -> bool {
        matches!(self, Self::Highs | Self::Microlp)
    }

    pub(crate) fn run(self, program: &Program, limit: Limit) -> Result<Reply, String> {
        match self {
            #[cfg(feature = "highs")]
            Self::Highs => linked::highs::run(program, limit),
            #[cfg(not(feature = "highs"))]
            Self::Highs => Err("this build lacks the `highs` feature".into()),
            Self::Microlp => Ok(linked::microlp::run(program, limit)),
            Self::Cbc => command::cbc(program, limit),
            Self::Gurobi => command::gurobi(program, limit),
            Self::Cplex => command::cplex(program, limit),
            Self::Glpk => command::glpk(program),
            Self::Other(backend) => backend.run(program, limit),
        }
    }
}

impl fmt::Display for Solver {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
