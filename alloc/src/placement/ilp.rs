//! Chooses the finest model that fits the effort, and solves it.

use eggress_ir::Effort;

use super::graph::Graph;
use super::model::Model;
use super::pressure::Pressure;
use super::{Placement, regions};
use crate::problem::Problem;
use crate::program::is_closed;
use crate::{Outcome, Reduction, Report, Solver, Status};

/// Solving takes time that grows faster than the model, so each form has a size limit.
struct Limits {
    exact_spans: usize,
    /// For `merged` and `coarse`.
    rows: usize,
    /// How many binary variables are free in one region.
    region: usize,
}

const DEFAULT: Limits = Limits { exact_spans: 400, rows: 36_000, region: 3_000 };
const MAX: Limits = Limits { exact_spans: 30_000, rows: 300_000, region: 30_000 };

/// microlp falls behind HiGHS quickly as models grow, and has no limit on iterations.
const MICROLP_SHARE: usize = 8;

/// Returns `greedy` if the solver finds nothing cheaper.
pub fn place(problem: &Problem, greedy: Placement, report: &mut Report) -> Placement {
    let mut limits = if problem.options.effort == Effort::Max { MAX } else { DEFAULT };

    if problem.options.solver == Solver::Microlp {
        limits = Limits { rows: limits.rows / MICROLP_SHARE, region: limits.region / MICROLP_SHARE, ..DEFAULT };
    }
    let (reduction, model) = choose_model(problem, &greedy, &limits);
    report.keep(&model.program, "placement", problem.class);
    report.model = reduction;
    let (variables, rows) = model.program.size();
    let mut outcome = Outcome { status: Status::Greedy, objective: greedy.cost(problem), bound: 0.0, variables, rows };
    let mut best = greedy;
    let solution = match reduction {
        Reduction::Regions => regions::solve(&model, &best, limits.region),
        _ => model.program.solve(None),
    };
    if let Some(solution) = solution {
        let placement = model.placement(problem, &solution);
        let cost = placement.cost(problem);
        if cost <= outcome.objective || is_closed(cost, outcome.objective) {
            (best, outcome.objective, outcome.status) = (placement, cost, Status::Feasible);
        }
        outcome.bound = solution.bound.clamp(0.0, outcome.objective);
        if reduction != Reduction::Regions && is_closed(outcome.objective, outcome.bound) {
            (outcome.status, outcome.bound) = (Status::Optimal, outcome.objective);
        }
    }
    report.placement = outcome;
    best
}

fn choose_model<'a>(problem: &Problem<'a>, greedy: &Placement, limits: &Limits) -> (Reduction, Model<'a>) {
    let pressure = Pressure::new(problem);
    let build = |reduction, spans| {
        let graph = Graph::new(problem, &pressure, greedy, reduction, spans)?;
        Some((reduction, Model::new(problem, &pressure, graph, reduction)))
    };
    let fits = |(_, model): &(Reduction, Model)| model.program.size().1 <= limits.rows;
    let is_crowded = pressure.crowded.meets(&(0..problem.layout.point_count()));
    let fine = build(Reduction::Exact, limits.exact_spans)
        .or_else(|| if is_crowded { None } else { build(Reduction::Merged, usize::MAX).filter(fits) });
    fine.unwrap_or_else(|| {
        let coarse = build(Reduction::Coarse, usize::MAX).expect("no limit applies");
        if fits(&coarse) { coarse } else { (Reduction::Regions, coarse.1) }
    })
}
