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

/// No model of a function with more live ranges than this for each instruction would fit its budget.
const RANGES_PER_INSTRUCTION: usize = 48;

/// Returns `greedy` if the search finds nothing cheaper.
pub fn place(
    problem: &Problem,
    greedy: Placement,
    budget: &mut Budget,
    report: &mut Report,
) -> Result<Placement, Error> {
    let options = problem.options;
    let greedy_cost = greedy.cost(problem);
    if greedy_cost == 0.0 && !options.names_variables() {
        (report.model, report.placement) = (Reduction::Exact, Outcome::bounded(0.0, 0.0));
        return Ok(greedy);
    }
    let is_asked_for = options.model == crate::Model::Exact || options.names_variables();
    if problem.live.ranges.len() > ALWAYS_BUILT + RANGES_PER_INSTRUCTION * problem.layout.size && !is_asked_for {
        (report.model, report.placement) = (Reduction::None, Outcome::bounded(greedy_cost, 0.0));
        return Ok(greedy);
    }
    let (form, model) = choose_model(problem, &greedy);
    report.keep(&model.program, "placement", problem.class);
    let start = Some(model.express(problem, &greedy));
    let mut solution = match form {
        Form::Plain => model.program.solve_whole(|_| None, start, budget)?,
        Form::Coarse => budget.with_share(2, |share| model.program.solve(start, share))?,
        _ => model.program.solve(start, budget)?,
    };
    report.model = match (form, solution.reach) {
        (Form::Coarse, _) => Reduction::Coarse,
        (Form::Plain, _) | (_, Reach::Whole) => Reduction::Exact,
        (_, Reach::Merged) => Reduction::Merged,
        (_, Reach::Regions) => Reduction::Regions,
    };
    let size = model.program.size();
    let mut best = greedy;
    if let Some(values) = read_outside(problem, &model, report)? {
        best = model.finished_placement(problem, &values);
    } else {
        let found = solution.values.take().map(|values| model.finished_placement(problem, &values));
        match found.filter(|found| found.cost(problem) < greedy_cost) {
            Some(found) => best = found,
            None if form == Form::Coarse || !is_closed(greedy_cost, solution.bound) => report.model = Reduction::None,
            None => {}
        }
    }
    let objective = best.cost(problem);
    if form == Form::Coarse {
        drop(model);
        let relaxed = build(problem, &best, Form::Relaxed, usize::MAX).expect("no limit applies");
        solution.bound = relaxed.program.bound(objective, budget);
    }
    report.placement = outcome(objective, solution.bound, size)?;
    Ok(best)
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

fn choose_model(problem: &Problem, greedy: &Placement) -> (Form, Model) {
    let limit = ALWAYS_BUILT + SPANS_PER_ITEM * (problem.layout.size + problem.live.ranges.len());
    let forms: &[_] = match problem.options.model {
        crate::Model::Exact => &[(Form::Plain, usize::MAX)],
        _ => &[(Form::Reduced, limit), (Form::Coarse, usize::MAX)],
    };
    let built = |&(form, limit): &(Form, usize)| Some((form, build(problem, greedy, form, limit)?));
    forms.iter().find_map(built).expect("the last form has no limit")
}

/// The values of the solution from outside that belongs to this model, if there is one.
fn read_outside(problem: &Problem, model: &Model, report: &mut Report) -> Result<Option<Vec<f64>>, Error> {
    match model.program.own_solutions(&problem.options.solutions)[..] {
        [] => Ok(None),
        [solution] => {
            report.solutions.push(solution.name.clone());
            model.program.read(solution).map(Some)
        }
        [first, second, ..] => {
            Err(Error::Solution { name: second.name.clone(), cause: format!("{} solves the same model", first.name) })
        }
    }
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
    let Some(values) = read_outside(problem, &model, report)?.or(values) else {
        let cause = if bound == f64::INFINITY { "none exists" } else { "the solver found none within its budget" };
        return Err(Error::Placement(format!("no placement satisfies the added rows: {cause}")));
    };
    let (variables, rows) = model.program.size();
    report.model = Reduction::Exact;
    report.placement = Outcome { variables, rows, ..Outcome::bounded(model.program.objective(&values), bound) };
    Ok(model.placement(&values))
}

/// Judges a placement from elsewhere against the bound, if the options allow a solver.
pub fn judge(problem: &Problem, placement: &Placement, budget: &mut Budget, report: &mut Report) -> Result<(), Error> {
    let objective = placement.cost(problem);
    report.placement = Outcome { status: Status::External, objective, ..Outcome::default() };
    if problem.options.solves() {
        place(problem, super::greedy::place(problem), budget, report)?;
        let Outcome { bound, variables, rows, .. } = report.placement;
        (report.model, report.placement) = (Reduction::None, outcome(objective, bound, (variables, rows))?);
    }
    Ok(())
}
