//! The placement ILP. docs/allocation.md states it in full.
//!
//! - Variables: binary `volatile` and `preserved` for each span, binary `stored` for each range, and an integer `k` for
//!   each zone. A span that has only one or two possible states needs none or one.
//! - Rows: a value is in at most one bank, and stored where it is in neither; no bank is gained within an
//!   instruction; and the [capacity](super::capacity) of each point.
//! - Objective: the [terms](crate::cost::Price::terms) of each link, the stores after definitions, and the saves. A term
//!   that is due when `a` holds and `b` does not costs `max(0, a − b)`.

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashSet;

use super::graph::{Domain, End, Form, Graph, SpanId};
use super::pressure::Pressure;
use super::{Placement, capacity};
use crate::cost::{Bank, Part, Place};
use crate::layout::{Point, STEP, Zone};
use crate::liveness::RangeId;
use crate::problem::Problem;
use crate::program::{Program, Sum, Var};

/// Something that is 0 or 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Flag {
    Known(bool),
    Is(Var),
    Not(Var),
    /// At most one of the two is set.
    Either(Var, Var),
}

impl Flag {
    pub const NO: Flag = Flag::Known(false);
    pub const YES: Flag = Flag::Known(true);

    pub fn sum(self) -> Sum {
        match self {
            Flag::NO => Sum::default(),
            Flag::YES => Sum::one(),
            Flag::Is(var) => var.into(),
            Flag::Not(var) => Sum::one() - var.into(),
            Flag::Either(a, b) => [a, b].into_iter().collect(),
        }
    }

    pub fn holds(self, values: &[f64]) -> bool {
        let is_set = |var: Var| values[var.index()] > 0.5;
        match self {
            Flag::Known(value) => value,
            Flag::Is(var) => is_set(var),
            Flag::Not(var) => !is_set(var),
            Flag::Either(a, b) => is_set(a) || is_set(b),
        }
    }
}

#[derive(Clone, Copy)]
pub struct State {
    pub volatile: Flag,
    pub preserved: Flag,
    pub register: Flag,
}

impl State {
    fn bank(self, values: &[f64]) -> Option<Bank> {
        let banks = [(self.volatile, Bank::Volatile), (self.preserved, Bank::Preserved)];
        banks.into_iter().find(|(flag, _)| flag.holds(values)).map(|(_, bank)| bank)
    }
}

pub struct Model {
    pub program: Program,
    pub graph: Graph,
    pub states: SecondaryMap<SpanId, State>,
    pub stored: SecondaryMap<RangeId, Flag>,
    /// The `k` of each zone that a row mentions.
    pub saves: SecondaryMap<Zone, Option<Var>>,
}

impl Model {
    pub fn new(problem: &Problem, pressure: &Pressure, graph: Graph, form: Form) -> Self {
        let mut model = Self::uncapped(problem, graph);
        capacity::add(problem, pressure, &mut model, form);
        model
    }

    /// Without the capacity rows and the saves.
    pub fn uncapped(problem: &Problem, graph: Graph) -> Self {
        let mut model = Self {
            program: Program::new(problem.options.names_variables()),
            graph,
            states: SecondaryMap::with_default(State { volatile: Flag::NO, preserved: Flag::NO, register: Flag::NO }),
            stored: SecondaryMap::with_default(Flag::NO),
            saves: SecondaryMap::new(),
        };
        for span in model.graph.spans.keys() {
            if model.graph.follows[model.graph.spans[span].range].is_none() {
                model.states[span] = model.add_state(problem, span, model.graph.spans[span].domain);
            }
        }
        for (id, span) in model.graph.spans.iter() {
            if let Some(source) = model.graph.follows[span.range] {
                model.states[id] = model.states[source];
            }
        }
        model.add_stores(problem);
        model.add_links();
        model
    }

    fn decide(&mut self, problem: &Problem, name: &str, range: RangeId, point: Point) -> Var {
        self.program.integer(1.0, || format!("{name}_{}", problem.describe(range, point)))
    }

    fn add_state(&mut self, problem: &Problem, span: SpanId, domain: Domain) -> State {
        let (range, point) = (self.graph.spans[span].range, self.graph.spans[span].points.start);
        let mut decide = |name| self.decide(problem, name, range, point);
        let (volatile, preserved) = match domain {
            Domain { volatile: true, preserved: true, absent: false } => {
                let preserved = decide("preserved");
                (Flag::Not(preserved), Flag::Is(preserved))
            }
            Domain { volatile, preserved, absent: false } => (Flag::Known(volatile), Flag::Known(preserved)),
            Domain { volatile, preserved, absent: true } => {
                let mut flag = |is_open, name| if is_open { Flag::Is(decide(name)) } else { Flag::NO };
                (flag(volatile, "volatile"), flag(preserved, "preserved"))
            }
        };
        let register = match (volatile, preserved) {
            _ if !domain.absent => Flag::YES,
            (Flag::Is(a), Flag::Is(b)) => {
                self.program.at_most(Flag::Either(a, b).sum(), 1.0);
                Flag::Either(a, b)
            }
            (Flag::NO, only) | (only, _) => only,
        };
        State { volatile, preserved, register }
    }

    fn add_stores(&mut self, problem: &Problem) {
        let live = &problem.live;
        let mut families = problem.families();
        let mut is_ever_absent = vec![false; problem.function.values.len()];
        let open = || self.graph.spans.iter().filter(|&(id, _)| self.states[id].register != Flag::YES);
        let open: Vec<_> = open().map(|(id, span)| (self.states[id].register, span.range)).collect();
        for &(_, range) in &open {
            is_ever_absent[families.find(live.ranges[range].value.index())] = true;
        }

        for (id, range) in live.ranges.iter() {
            let may_be_stored = problem.can_store(id) && is_ever_absent[families.find(range.value.index())];
            if may_be_stored && self.graph.follows[id].is_none() {
                self.stored[id] = Flag::Is(self.decide(problem, "stored", id, range.points.start));
            }
            if range.is_computed() {
                self.program.charge(self.stored[id].sum(), problem.price_at(id, range.points.start).store);
            }
        }
        for (range, source) in self.graph.follows.iter().filter_map(|(range, source)| Some((range, (*source)?))) {
            self.stored[range] = self.stored[self.graph.spans[source].range];
        }
        for (register, range) in open {
            if !problem.is_constant(range) && self.graph.follows[range].is_none() {
                self.program.at_most(Sum::one() - register.sum() - self.stored[range].sum(), 0.0);
            }
        }
    }

    pub fn flag(&self, end: End, range: RangeId, part: Part) -> Flag {
        match (end, part) {
            (_, Part::Stored) => self.stored[range],
            (End::Fixed(_), _) => Flag::Known(Place::FIXED.has(part)),
            (End::Nowhere, _) => Flag::NO,
            (End::Span(span), Part::In(Bank::Volatile)) => self.states[span].volatile,
            (End::Span(span), Part::In(Bank::Preserved)) => self.states[span].preserved,
            (End::Span(span), Part::Register) => self.states[span].register,
        }
    }

    fn add_links(&mut self) {
        let mut moves = Vec::<((Flag, Flag), f64)>::new();
        let mut forbidden = HashSet::new();
        for link in &self.graph.links {
            let (from, to) = link.ranges;
            if link.is_rigid {
                for part in [Part::In(Bank::Volatile), Part::In(Bank::Preserved)] {
                    let (gained, had) = (self.flag(link.to, to, part), self.flag(link.from, from, part));
                    if gained != had && gained != Flag::NO && had != Flag::YES && forbidden.insert((gained, had)) {
                        self.program.at_most(gained.sum() - had.sum(), 0.0);
                    }
                }
                continue;
            }
            for term in link.price.terms() {
                let gained = self.flag(link.to, to, term.gained);
                let had = term.unless.map_or(Flag::NO, |part| self.flag(link.from, from, part));
                let (a, b) = match (gained, had) {
                    (Flag::NO, _) | (_, Flag::YES) => continue,
                    _ if gained == had => continue,
                    (Flag::YES, _) | (_, Flag::NO) => {
                        self.program.charge(gained.sum() - had.sum(), term.cost);
                        continue;
                    }
                    (Flag::Not(a), Flag::Not(b)) => (Flag::Is(b), Flag::Is(a)),
                    pair => pair,
                };
                // max(0, a − b) = max(0, b − a) + a − b, so one variable serves both directions.
                if a > b {
                    self.program.charge(a.sum() - b.sum(), term.cost);
                }
                moves.push(((a.min(b), a.max(b)), term.cost));
            }
        }
        moves.sort_by_key(|&(flags, _)| flags);
        for same in moves.chunk_by(|a, b| a.0 == b.0) {
            let (a, b) = same[0].0;
            self.program.charge_excess(a.sum() - b.sum(), same.iter().map(|&(_, cost)| cost).sum());
        }
    }

    /// The nearest thing to a placement that the model can express. A span gets the bank in which the placement holds
    /// all of it. Otherwise it is absent, or volatile if it cannot be.
    pub fn express(&self, problem: &Problem, placement: &Placement) -> Vec<f64> {
        let mut values = vec![0.0; self.program.variable_count()];
        let set = |values: &mut [f64], flag, holds: bool| {
            if let Flag::Is(var) = flag {
                values[var.index()] = holds.into();
            }
        };
        let mut previous = None;
        for (id, span) in self.graph.spans.iter().filter(|(_, span)| self.graph.follows[span.range].is_none()) {
            let (state, stays) = (self.states[id], &placement.stays[span.range]);
            let stay = stays.position(span.points.start).map(|index| &stays[index]);
            let mut bank = stay.filter(|stay| stay.points.end >= span.points.end).map(|stay| stay.place);
            if bank == Some(Bank::Preserved) && state.preserved == Flag::NO {
                bank = Some(Bank::Volatile);
            }
            let is_rigid =
                span.points.start > problem.live.ranges[span.range].points.start && span.points.start % STEP != 0;
            if is_rigid && bank != previous {
                bank = None;
            }
            set(&mut values, state.volatile, bank == Some(Bank::Volatile));
            set(&mut values, state.preserved, bank == Some(Bank::Preserved));
            previous = state.bank(&values);
            if previous.is_none() || placement.stored[span.range] {
                set(&mut values, self.stored[span.range], true);
            }
        }
        let needed = self.placement(&values).saves(problem);
        for (zone, k) in self.saves.iter().filter_map(|(zone, k)| Some((zone, (*k)?))) {
            values[k.index()] = needed[zone] as f64;
        }
        values
    }

    /// The placement, [tidied](Placement::tidy).
    pub fn finished_placement(&self, problem: &Problem, values: &[f64]) -> Placement {
        let mut placement = self.placement(values);
        placement.tidy(problem);
        placement
    }

    pub fn placement(&self, values: &[f64]) -> Placement {
        let mut placement = Placement::default();
        for (id, span) in self.graph.spans.iter() {
            if let Some(bank) = self.states[id].bank(values) {
                placement.stays[span.range].push(span.points.clone(), bank);
            }
        }
        for (range, stored) in self.stored.iter() {
            placement.stored[range] = stored.holds(values);
        }
        placement
    }
}
