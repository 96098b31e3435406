//! microlp's limit on nodes, and its bound.

use microlp::{OptimizationDirection, Problem, SolutionStatus, SolveOptions};

use crate::{Limit, Program, Reply};

pub fn run(program: &Program, limit: Limit) -> Reply {
    let mut options = SolveOptions::default();
    if program.has_integers() {
        options.node_limit = Some(limit.nodes.into());
        // microlp's variables are its column numbers, which only a problem can hand out.
        let mut numbering = Problem::new(OptimizationDirection::Minimize);
        let numbered = |value| (numbering.add_binary_var(0.0), value);
        options.warm_start = program.start().map(|start| program.values_in(&start).into_iter().map(numbered).collect());
    }
    let solution = match program.using(good_lp::microlp).as_inner().solve_with(options).map(|run| run.into_solution()) {
        Ok(Ok(solution)) => solution,
        Err(microlp::Error::Infeasible) => return Reply { bound: Some(f64::INFINITY), ..Reply::default() },
        _ => return Reply::default(),
    };
    Reply {
        values: Some(solution.iter().map(|(_, value)| value).collect()),
        is_optimal: matches!(solution.status(), SolutionStatus::Optimal),
        bound: solution.stats().best_bound.map(|bound| bound + program.constant()),
        iterations: Some(solution.stats().lp_iterations),
    }
}
