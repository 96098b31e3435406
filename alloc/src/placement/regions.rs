//! Solves a model that is too large, one region of the function at a time.
//!
//! It starts from the nearest thing to the greedy placement that the model can express. Each step frees the variables of
//! the spans in one region, and keeps all others. How many registers are saved is always free.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::Placement;
use super::graph::{End, SpanId};
use super::model::{Flag, Model};
use crate::cost::Bank;
use crate::program::{Solution, Var};

/// `size` is how many variables are free at once. The solution's bound is 0.
pub fn solve(model: &Model, greedy: &Placement, size: usize) -> Option<Solution> {
    let mut fixed = start(model, greedy);
    let mut spans: Vec<_> = model.graph.spans.keys().collect();
    spans.sort_by_key(|&span| model.graph.spans[span].points.start);
    let mut vars =
        spans.into_iter().flat_map(|span| variables(model, span).map(|(var, _)| var).chain(stored(model, span)));
    let mut best = model.program.solve_part(|var| fixed[var], None)?;
    loop {
        let mut region = BTreeSet::new();
        while region.len() < size
            && let Some(var) = vars.next()
        {
            region.insert(var);
        }
        if region.is_empty() {
            return Some(Solution { bound: 0.0, ..best });
        }
        region.iter().for_each(|&var| fixed[var] = None);
        best = model.program.solve_part(|var| fixed[var], Some(best.values.clone())).unwrap_or(best);
        region.iter().for_each(|&var| fixed[var] = Some(best.is_set(var).into()));
    }
}

/// The variables of a span's state, each with the bank that it stands for.
fn variables(model: &Model, span: SpanId) -> impl Iterator<Item = (Var, Bank)> + use<> {
    let state = model.states[span];
    let flags = [(state.volatile, Bank::Volatile), (state.preserved, Bank::Preserved)];
    flags.into_iter().filter_map(|(flag, bank)| if let Flag::Is(var) = flag { Some((var, bank)) } else { None })
}

fn stored(model: &Model, span: SpanId) -> Option<Var> {
    if let Flag::Is(var) = model.stored[model.graph.spans[span].range] { Some(var) } else { None }
}

/// A cluster gets the bank in which greedy holds all of it. Otherwise it is absent, or volatile if it cannot be.
fn start(model: &Model, greedy: &Placement) -> SecondaryMap<Var, Option<f64>> {
    let mut fixed = SecondaryMap::<Var, Option<f64>>::new();
    for (id, span) in model.graph.spans.iter() {
        let stays = &greedy.stays[span.range];
        let stay = stays.position(span.points.start).map(|index| &stays[index]);
        let held = stay.filter(|stay| stay.points.end >= span.points.end).map(|stay| stay.place);
        for (var, bank) in variables(model, id) {
            fixed[var] = Some(f64::from(held == Some(bank) && fixed[var] != Some(0.0)));
        }
    }
    // A use that was not kept in greedy's bank cannot get there within its instruction.
    for link in model.graph.links.iter().filter(|link| link.is_rigid) {
        let (End::Span(from), End::Span(to)) = (link.from, link.to) else { continue };
        if model.states[from].register == Flag::YES {
            let is_preserved = match model.states[from].preserved {
                Flag::Is(var) => fixed[var] == Some(1.0),
                flag => flag == Flag::YES,
            };
            for (var, bank) in variables(model, to).filter(|_| model.states[to].register != Flag::YES) {
                if is_preserved != (bank == Bank::Preserved) {
                    fixed[var] = Some(0.0);
                }
            }
        }
    }
    for (id, span) in model.graph.spans.iter() {
        let is_held =
            model.states[id].register == Flag::YES || variables(model, id).any(|(var, _)| fixed[var] == Some(1.0));
        if let Some(var) = stored(model, id) {
            fixed[var] = Some(f64::from(!is_held || greedy.stored[span.range] || fixed[var] == Some(1.0)));
        }
    }
    fixed
}
