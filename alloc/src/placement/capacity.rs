//! The rows that keep each point within its registers, and the variables that count saved registers.
//!
//! With `k` saved registers in a point's zone, of which the instruction itself takes `forced`, and `room` unsaved ones:
//!
//! - `Σ preserved ≤ k − forced`
//! - `Σ volatile + Σ preserved ≤ room + k − forced`, where the point is tight
//! - `Σ volatile ≤ room` instead of that, across clobbers
//!
//! A row that another implies is left out.

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};

use super::graph::{Form, Graph, SpanId};
use super::model::{Flag, Model, State};
use super::pressure::Pressure;
use crate::layout::{Point, Zone};
use crate::problem::Problem;
use crate::program::{Program, Sum, Var};

/// A row is compared with only so many others, which keeps the search for implied rows linear.
const MAX_COMPARISONS: usize = 48;

/// The relaxed form skips rows so as to have no more terms than this for each point, at calls and again elsewhere.
const RELAXED_TERMS_PER_POINT: usize = 8;

/// `Σ flags ≤ room`, plus the `k` of `zone`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Row {
    /// Sorted.
    flags: Vec<Flag>,
    room: isize,
    zone: Option<Zone>,
}

impl Row {
    fn new(flags: impl Iterator<Item = Flag>, mut room: isize, zone: Option<Zone>) -> Self {
        let mut flags: Vec<_> = flags.filter(|&flag| flag != Flag::NO).collect();
        room -= flags.extract_if(.., |flag| *flag == Flag::YES).count() as isize;
        flags.sort_unstable();
        Self { flags, room, zone }
    }

    fn implies(&self, other: &Row, problem: &Problem) -> bool {
        let has_no_fewer_saves = match (self.zone, other.zone) {
            (Some(own), Some(inner)) => problem.layout.common_zone(own, inner) == own,
            (own, _) => own.is_none(),
        };
        if !has_no_fewer_saves || self.room > other.room {
            return false;
        }
        // Each flag that only the other row has needs one of the registers that it has more.
        let mut spare = other.room - self.room;
        let mut own = self.flags.iter().peekable();
        for flag in &other.flags {
            while own.next_if(|&earlier| earlier < flag).is_some() {}
            if own.next_if_eq(&flag).is_none() {
                spare -= 1;
                if spare < 0 {
                    return false;
                }
            }
        }
        true
    }
}

pub fn add(problem: &Problem, pressure: &Pressure, model: &mut Model, form: Form) {
    let Model { graph, states, program, saves, .. } = model;
    let mut rows = rows(problem, pressure, graph, states, form);
    rows.sort_by_key(|row| (row.room - row.flags.len() as isize, row.zone));
    let mut with_flag = HashMap::<Flag, Vec<&Row>>::new();
    for row in &rows {
        let rarest = row.flags.iter().filter_map(|flag| with_flag.get(flag)).min_by_key(|rows| rows.len());
        if rarest.is_some_and(|rows| rows.iter().rev().take(MAX_COMPARISONS).any(|kept| kept.implies(row, problem))) {
            continue;
        }
        row.flags.iter().for_each(|&flag| with_flag.entry(flag).or_default().push(row));
        let sum = row.flags.iter().fold(Sum::default(), |sum, flag| sum + flag.sum());
        let k = row.zone.map(|zone| saves_in(problem, zone, saves, program));
        program.at_most(sum - k.into_iter().collect(), row.room as f64);
    }
}

/// A zone's `k`. It is made on demand, after those of the few zones around it.
pub fn saves_in(
    problem: &Problem,
    zone: Zone,
    saves: &mut SecondaryMap<Zone, Option<Var>>,
    program: &mut Program,
) -> Var {
    if let Some(k) = saves[zone] {
        return k;
    }
    let data = &problem.layout.zones[zone];
    let outer: Sum = data.parent.map(|parent| saves_in(problem, parent, saves, program)).into_iter().collect();
    let k = program.integer(problem.saved.len() as f64, || format!("k_{zone}"));
    program.charge(Sum::from(k) - outer.clone(), data.weight * problem.save_cost());
    program.at_most(outer - k.into(), 0.0);
    *saves[zone].insert(k)
}

/// The distinct rows that can bind, from a sweep over the points.
fn rows(
    problem: &Problem,
    pressure: &Pressure,
    graph: &Graph,
    states: &SecondaryMap<SpanId, State>,
    form: Form,
) -> Vec<Row> {
    let spans = graph.spans.iter().filter(|&(id, _)| states[id].register != Flag::NO);
    let mut spans: Vec<_> = spans.map(|(id, span)| (span.points.clone(), states[id])).collect();
    spans.sort_by_key(|(points, _)| points.start);
    let mut spans = spans.into_iter().peekable();
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    let mut keep = |row: Row| {
        if row.flags.len() as isize > row.room && !seen.contains(&row) {
            seen.insert(row.clone());
            rows.push(row);
        }
    };
    let mut live = Vec::<(Point, State)>::new();
    // The earliest end in `live`.
    let mut next_end = 0;
    // Whether a preserved span has started since the last row for those.
    let mut has_grown = false;
    // The room of the last row for all registers, while no span has started since.
    let mut last_room = None;
    // The terms that the relaxed form may still add: away from calls, and at them.
    let mut allowances = [0; 2];
    for point in 0..problem.layout.point_count() {
        while let Some((points, state)) = spans.next_if(|(points, _)| points.start == point) {
            has_grown |= state.preserved != Flag::NO;
            (last_room, next_end) = (None, next_end.min(points.end));
            live.push((points.end, state));
        }
        allowances.iter_mut().for_each(|allowance| *allowance += RELAXED_TERMS_PER_POINT);
        let allowance = &mut allowances[usize::from(pressure.clobbered.contains(point))];
        if form == Form::Relaxed && *allowance < live.len() {
            continue;
        }
        if next_end <= point {
            live.retain(|&(end, _)| end > point);
            next_end = live.iter().map(|&(end, _)| end).min().unwrap_or(Point::MAX);
        }
        let mut add = |flag: fn(&State) -> Flag, room, zone| {
            *allowance = allowance.saturating_sub(live.len());
            keep(Row::new(live.iter().map(|(_, state)| flag(state)), room, zone));
        };
        let zone = Some(problem.layout.zone_at(point));
        let forced = problem.forced_saves(point) as isize;
        let shrinks = || live.iter().any(|&(end, state)| end == point + 1 && state.preserved != Flag::NO);
        let is_sampled = form == Form::Relaxed && pressure.clobbered.contains(point);
        if forced > 0 || (has_grown && (is_sampled || (next_end == point + 1 && shrinks()))) {
            add(|state| state.preserved, -forced, zone);
            has_grown = false;
        }
        let room = problem.unsaved_room(point) as isize;
        if pressure.clobbered.contains(point) {
            add(|state| state.volatile, room, None);
        } else if pressure.tight.contains(point) && last_room.is_none_or(|last| last > room - forced) {
            add(|state| state.register, room - forced, zone);
            last_room = Some(room - forced);
        }
    }
    rows
}
