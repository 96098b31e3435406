//! The one-model form, which names every register. It is exact about copies and saves, and fit only for small functions.
//!
//! It keeps the placement model's decisions about presence and memory, with a span for each instruction, and adds:
//!
//! - Variables: binary `y[span, register]` and `saved[zone, register]`, and `same[link, register]` between 0 and 1.
//! - Rows: a span that is present has one register, which it can only lose within an instruction; a register holds
//!   one span at a time, and is saved in that zone if it must be; `same` is at most the `y` of each end.
//! - Objective: each transfer into a register pays for a copy, less its `same`; and the saves.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use eggress_ir::Effort;
use eggress_ir::target::Reg;

use super::Placement;
use super::graph::{End, Form, Graph, Mentions, SpanId};
use super::model::{Flag, Model};
use super::pressure::Pressure;
use crate::layout::Zone;
use crate::problem::Problem;
use crate::program::{Budget, Program, Sum, Var};
use crate::write::Allocation;
use crate::{Error, Outcome, Reduction, Report};

/// The most spans times registers. Registers are interchangeable, which makes branch and bound slow.
const DEFAULT_CHOICES: usize = 4_000;
const MAX_CHOICES: usize = 30_000;

type Choices = SecondaryMap<SpanId, BTreeMap<Reg, Var>>;

/// Improves on what the two models gave. The objectives of the two forms cannot be added up, so it does so for every
/// register file or for none.
pub fn improve(problems: &[Problem], allocations: &mut Vec<Allocation>, report: &mut Report) -> Result<(), Error> {
    let (mut improved, mut parts) = (Vec::new(), Vec::new());
    for (problem, start) in problems.iter().zip(&*allocations) {
        let Some((allocation, part)) = allocate(problem, start)? else { return Ok(()) };
        improved.push(allocation);
        parts.push(part);
    }
    let nothing = Outcome::bounded(0.0, 0.0);
    *report = Report { model: Reduction::Single, placement: nothing, assignment: nothing, ..Report::default() };
    parts.into_iter().for_each(|part| report.add(part));
    *allocations = improved;
    Ok(())
}

/// `None` if the function is too large, or the solver finds nothing.
fn allocate(problem: &Problem, start: &Allocation) -> Result<Option<(Allocation, Report)>, Error> {
    let pressure = Pressure::new(problem, Form::Single);
    let limit = if problem.options.effort == Effort::Max { MAX_CHOICES } else { DEFAULT_CHOICES }
        / problem.registers.len().max(1);
    let graph = Graph::new(problem, &pressure, Form::Single, (&Placement::default(), &Mentions::default()), limit);
    let Some(mut model) = graph.map(|graph| Model::uncapped(problem, graph)) else { return Ok(None) };
    let choices = add_choices(problem, &mut model);
    add_capacity(problem, &model.graph, &choices, &mut model.program);
    add_links(&model.graph, &choices, &mut model.program);

    let mut as_started = SecondaryMap::<Var, Option<f64>>::new();
    for (id, span) in model.graph.spans.iter() {
        let held = start.registers[span.range].at(span.points.start);
        choices[id].iter().for_each(|(&reg, &var)| as_started[var] = Some(f64::from(held == Some(reg))));
    }
    let budget = &mut Budget::new(problem.options, crate::Model::Single, problem.layout.size);
    let started = model.program.solve_whole(|var| as_started[var], None, budget)?;
    let solution = model.program.solve_whole(|_| None, started.values, budget)?;
    let Some(values) = solution.values else { return Ok(None) };

    let mut allocation = Allocation::new(problem, model.finished_placement(problem, &values).stored);
    for (id, span) in model.graph.spans.iter() {
        for (&reg, _) in choices[id].iter().filter(|&(_, &var)| Flag::Is(var).holds(&values)) {
            allocation.registers[span.range].push(span.points.clone(), reg);
        }
    }
    let (variables, rows) = model.program.size();
    let placement = Outcome { variables, rows, ..Outcome::bounded(solution.objective, solution.bound.max(0.0)) };
    let assignment = Outcome::bounded(0.0, 0.0);
    let mut report = Report { model: Reduction::Single, placement, assignment, ..Report::default() };
    report.keep(&model.program, "single", problem.class);
    Ok(Some((allocation, report)))
}

fn add_choices(problem: &Problem, model: &mut Model) -> Choices {
    let mut choices = Choices::new();
    for (id, span) in model.graph.spans.iter() {
        let open = span.points.clone().fold(problem.registers, |open, point| open & problem.open(point));
        for reg in open.iter() {
            let name = || format!("{reg}_{}", problem.describe(span.range, span.points.start));
            choices[id].insert(reg, model.program.integer(1.0, name));
        }
        model.program.equal(choices[id].values().copied().collect::<Sum>() - model.states[id].register.sum(), 0.0);
    }
    choices
}

fn add_capacity(problem: &Problem, graph: &Graph, choices: &Choices, program: &mut Program) {
    let layout = problem.layout;
    let mut saved = BTreeMap::<(Zone, Reg), Var>::new();
    for (zone, data) in layout.zones.iter() {
        for reg in problem.saved.iter() {
            let outer: Sum = data.parent.map(|parent| saved[&(parent, reg)]).into_iter().collect();
            let var = program.integer(1.0, || format!("saved_{reg}_{zone}"));
            program.charge(Sum::from(var) - outer.clone(), data.weight * problem.save_cost());
            program.at_most(outer - var.into(), 0.0);
            saved.insert((zone, reg), var);
        }
    }
    let mut live = vec![Vec::new(); layout.point_count()];
    for (id, span) in graph.spans.iter() {
        live[span.points.clone()].iter_mut().for_each(|spans| spans.push(id));
    }
    for (point, spans) in live.iter().enumerate() {
        for reg in problem.registers.iter() {
            let holders: Sum = spans.iter().filter_map(|&span| choices[span].get(&reg).copied()).collect();
            let is_blocked = problem.blocked.registers[point].contains(reg);
            match saved.get(&(layout.zone_at(point), reg)) {
                Some(&saved) => program.at_most(holders - saved.into(), -f64::from(is_blocked)),
                None => program.at_most(holders, 1.0),
            }
        }
    }
}

fn add_links(graph: &Graph, choices: &Choices, program: &mut Program) {
    let choice = |span: SpanId, reg: &Reg| choices[span].get(reg).copied().into_iter().collect::<Sum>();
    for (index, link) in graph.links.iter().enumerate() {
        let copy = link.price.copy;
        match (link.from, link.to) {
            (End::Span(from), End::Span(to)) => {
                for (reg, &var) in &choices[to] {
                    if link.is_rigid {
                        program.at_most(Sum::from(var) - choice(from, reg), 0.0);
                    } else if let Some(&source) = choices[from].get(reg) {
                        let same = program.continuous(|| format!("same{index}_{reg}"));
                        program.charge(same.into(), -copy);
                        [source, var].into_iter().for_each(|end| program.at_most(Sum::from(same) - end.into(), 0.0));
                    }
                }
            }
            (End::Span(span), End::Fixed(reg)) | (End::Fixed(reg), End::Span(span)) => {
                program.charge(choice(span, &reg), -copy)
            }
            (End::Fixed(from), End::Fixed(to)) if from == to => program.charge(Sum::one(), -copy),
            _ => {}
        }
    }
}
