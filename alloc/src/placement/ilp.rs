//! Builds the placement model in a form that fits, and solves it.

use eggress_solve::is_closed;

use super::Placement;
use super::extension::{Extend, Extension};
use super::graph::{Form, Graph, Mentions};
use super::model::Model;
use super::pressure::Pressure;
use crate::problem::Problem;
use crate::program::{Budget, Reach, Solution};
use crate::{Error, Outcome, Reduction, Report, Status};

/// The reduced model grows with the square of a function that has very many values live at very many instructions. It
/// is built only if it has at most so many spans, and live values in crowds, for each instruction and live range.
const SPANS_PER_ITEM: usize = 6;
const CROWDING_PER_ITEM: usize = 12;

/// A model of this many spans or live ranges is built for a function of any size.
const ALWAYS_BUILT: usize = 50_000;

/// Costs that differ by less than this share are sums of the same weights.
const ROUNDING: f64 = 1e-9;

/// No model of a function with more live ranges than this for each instruction would fit its budget.
const RANGES_PER_INSTRUCTION: usize = 48;

/// Returns `greedy` if the search finds nothing cheaper.
pub fn place(
    problem: &Problem,
    greedy: Placement,
    budget: &mut Budget,
    report: &mut Report,
) -> Result<Placement, Error> {
    let (cost, ranges, size) = (greedy.cost(problem), problem.live.ranges.len(), problem.layout.size);
    let is_hopeless = ranges > ALWAYS_BUILT + RANGES_PER_INSTRUCTION * size;
    if (cost == 0.0 || is_hopeless) && !problem.options.names_variables() {
        report.model = if cost == 0.0 { Reduction::Exact } else { Reduction::None };
        report.placement = Outcome::bounded(cost, 0.0);
        return Ok(greedy);
    }
    let limit = ALWAYS_BUILT + SPANS_PER_ITEM * (size + ranges);
    let Some(model) = build(problem, &greedy, Form::Reduced, limit) else {
        return place_crowded(problem, greedy, budget, report);
    };
    let solution = model.program.solve(Some(model.express(problem, &greedy)), budget)?;
    let (best, is_new) = choose(problem, &model, &solution, greedy, report)?;
    report.placement = outcome(best.cost(problem), solution.bound, model.program.size())?;
    report.model = match solution.reach {
        _ if report.placement.status == Status::Optimal || !report.solutions.is_empty() => Reduction::Exact,
        _ if !is_new => Reduction::None,
        Reach::Whole => Reduction::Exact,
        Reach::Merged => Reduction::Merged,
        Reach::Regions => Reduction::Regions,
    };
    Ok(best)
}

/// The placement comes from one model, and the bound from another.
fn place_crowded(
    problem: &Problem,
    greedy: Placement,
    budget: &mut Budget,
    report: &mut Report,
) -> Result<Placement, Error> {
    let coarse = build(problem, &greedy, Form::Coarse, usize::MAX).expect("no limit applies");
    let solution = budget.with_share(2, |share| coarse.program.solve(Some(coarse.express(problem, &greedy)), share))?;
    let (best, is_new) = choose(problem, &coarse, &solution, greedy, report)?;
    let (objective, size) = (best.cost(problem), coarse.program.size());
    drop(coarse);
    let relaxed = build(problem, &best, Form::Relaxed, usize::MAX).expect("no limit applies");
    report.placement = outcome(objective, relaxed.program.bound(objective, budget), size)?;
    report.model = if is_new { Reduction::Coarse } else { Reduction::None };
    Ok(best)
}

/// Returns `start` if the plain model has nothing cheaper. The bound is that model's own.
pub fn place_unreduced(
    problem: &Problem,
    start: Placement,
    budget: &mut Budget,
    report: &mut Report,
) -> Result<Placement, Error> {
    let model = build(problem, &start, Form::Plain, usize::MAX).expect("no limit applies");
    let solution = model.program.solve_whole(|_| None, Some(model.express(problem, &start)), budget)?;
    let (best, _) = choose(problem, &model, &solution, start, report)?;
    report.placement = outcome(best.cost(problem), solution.bound, model.program.size())?;
    report.model = Reduction::Exact;
    Ok(best)
}

/// The placement that stands, and whether it is another than `start`. A solution from outside always stands.
fn choose(
    problem: &Problem,
    model: &Model,
    solution: &Solution,
    start: Placement,
    report: &mut Report,
) -> Result<(Placement, bool), Error> {
    report.keep(&model.program, "placement", problem.class);
    if let Some(values) = report.outside_values(&model.program, problem.options)? {
        return Ok((model.finished_placement(problem, &values), true));
    }
    let found = solution.values.as_ref().map(|values| model.finished_placement(problem, values));
    let cheaper = found.filter(|found| found.cost(problem) < start.cost(problem) * (1.0 - ROUNDING));
    Ok(cheaper.map_or((start, false), |found| (found, true)))
}

fn outcome(objective: f64, bound: f64, (variables, rows): (usize, usize)) -> Result<Outcome, Error> {
    if bound == f64::INFINITY || !is_closed(bound, objective) {
        return Err(Error::Internal(format!("a placement costs {objective}, below the bound of {bound}")));
    }
    Ok(Outcome { variables, rows, ..Outcome::bounded(objective, bound.max(0.0)) })
}

pub(super) fn build(problem: &Problem, greedy: &Placement, form: Form, limit: usize) -> Option<Model> {
    let pressure = Pressure::new(problem, form);
    if form == Form::Reduced && pressure.crowding > (limit / SPANS_PER_ITEM).saturating_mul(CROWDING_PER_ITEM) {
        return None;
    }
    let graph = Graph::new(problem, &pressure, form, (greedy, &Mentions::default()), limit)?;
    Some(Model::new(problem, &pressure, graph, form))
}

/// Solves the plain model with a user's rows and costs. No other placement can stand in, since it may break those.
pub fn place_extended(
    problem: &Problem,
    greedy: Placement,
    extend: &Extend,
    budget: &mut Budget,
    report: &mut Report,
) -> Result<Placement, Error> {
    let mut extension = Extension::new(problem);
    extend(&mut extension);
    let pressure = Pressure::new(problem, Form::Plain);
    let graph = Graph::new(problem, &pressure, Form::Plain, (&greedy, &extension.mentions()), usize::MAX);
    let mut model = Model::new(problem, &pressure, graph.expect("no limit applies"), Form::Plain);
    extension.add_to(&mut model)?;
    report.keep(&model.program, "placement", problem.class);

    let start = Some(model.express(problem, &greedy));
    let Solution { values, bound, .. } = model.program.solve_whole(|_| None, start, budget)?;
    let Some(values) = report.outside_values(&model.program, problem.options)?.or(values) else {
        let cause = if bound == f64::INFINITY { "none exists" } else { "the solver found none within its budget" };
        return Err(Error::Placement(format!("no placement satisfies the added rows: {cause}")));
    };
    let (variables, rows) = model.program.size();
    report.model = Reduction::Exact;
    report.placement = Outcome { variables, rows, ..Outcome::bounded(model.program.objective(&values), bound) };
    Ok(model.placement(&values))
}

/// Judges a placement from elsewhere against the bound, if the options allow a solver.
pub fn judge(
    problem: &Problem,
    placement: Placement,
    budget: &mut Budget,
    report: &mut Report,
) -> Result<Placement, Error> {
    let objective = placement.cost(problem);
    report.placement = Outcome { status: Status::External, objective, ..Outcome::default() };
    if problem.options.solves() {
        let solve = if problem.options.model == crate::Model::Exact { place_unreduced } else { place };
        solve(problem, super::greedy::place(problem), budget, report)?;
        let Outcome { bound, variables, rows, .. } = report.placement;
        (report.model, report.placement) = (Reduction::None, outcome(objective, bound, (variables, rows))?);
    }
    Ok(placement)
}
