//! The placement ILP. docs/allocation.md states it in full.
//!
//! - Variables: binary `volatile` and `preserved` for each cluster of spans, binary `stored` for each set of ranges,
//!   and an integer `k` for each zone. A cluster that has only one or two possible states needs none or one.
//! - Rows: a value is in at most one bank, and stored where it is in neither; no bank is gained within an
//!   instruction; and the [capacity](super::capacity) of each point.
//! - Objective: the [terms](crate::cost::Price::terms) of each link, the stores after definitions, and the saves. A term
//!   that is due when `a` holds and `b` does not is a continuous `rise ≥ a − b`.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashSet;

use super::graph::{Domain, End, Graph, SpanId};
use super::pressure::Pressure;
use super::reduce::{Clusters, stored_together};
use super::{Placement, capacity};
use crate::Reduction;
use crate::cost::{Bank, Part, Place};
use crate::layout::Point;
use crate::liveness::RangeId;
use crate::problem::Problem;
use crate::program::{Program, Solution, Sum, Var};
use crate::sets::Partition;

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

    fn holds(self, solution: &Solution) -> bool {
        match self {
            Flag::Known(value) => value,
            Flag::Is(var) => solution.is_set(var),
            Flag::Not(var) => !solution.is_set(var),
            Flag::Either(a, b) => solution.is_set(a) || solution.is_set(b),
        }
    }
}

#[derive(Clone, Copy)]
pub struct State {
    pub volatile: Flag,
    pub preserved: Flag,
    pub register: Flag,
}

pub struct Model<'a> {
    pub program: Program<'a>,

    pub graph: Graph,
    pub states: SecondaryMap<SpanId, State>,
    pub stored: SecondaryMap<RangeId, Flag>,
}

impl<'a> Model<'a> {
    pub fn new(problem: &Problem<'a>, pressure: &Pressure, graph: Graph, reduction: Reduction) -> Self {
        let mut model = Self::uncapped(problem, graph, reduction);
        capacity::add(problem, pressure, &mut model, reduction);
        model
    }

    /// Without the capacity rows and the saves.
    pub fn uncapped(problem: &Problem<'a>, graph: Graph, reduction: Reduction) -> Self {
        let mut model = Self {
            program: Program::new(problem.options),

            graph,
            states: SecondaryMap::with_default(State { volatile: Flag::NO, preserved: Flag::NO, register: Flag::NO }),
            stored: SecondaryMap::with_default(Flag::NO),
        };
        let mut clusters = Clusters::new(problem, &model.graph, reduction);
        for span in model.graph.spans.keys() {
            let first = clusters.of(span);
            model.states[span] =
                if first == span { model.add_state(problem, span, clusters.domain(span)) } else { model.states[first] };
        }
        model.add_stores(problem, stored_together(problem, &model.graph, &mut clusters, reduction));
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

    fn add_stores(&mut self, problem: &Problem, mut together: Partition) {
        let live = &problem.live;
        let mut families = problem.families();
        let mut is_ever_absent = vec![false; problem.function.values.len()];
        let mut covered = HashSet::new();
        let open = || self.graph.spans.iter().filter(|&(id, _)| self.states[id].register != Flag::YES);
        let open: Vec<_> = open().map(|(id, span)| (self.states[id].register, span.range)).collect();
        for &(_, range) in &open {
            is_ever_absent[families.find(live.ranges[range].value.index())] = true;
        }

        for (id, range) in live.ranges.iter() {
            let first = RangeId::new(together.find(id.index()));
            if first != id {
                self.stored[id] = self.stored[first];
            } else if problem.can_store(id) && is_ever_absent[families.find(range.value.index())] {
                self.stored[id] = Flag::Is(self.decide(problem, "stored", id, range.points.start));
            }
            if range.is_computed() {
                self.program.charge(self.stored[id].sum(), problem.price_at(id, range.points.start).store);
            }
        }
        for (register, range) in open {
            if !problem.is_constant(range) && covered.insert((register, self.stored[range])) {
                self.program.at_most(Sum::one() - register.sum() - self.stored[range].sum(), 0.0);
            }
        }
    }

    fn flag(&self, end: End, range: RangeId, part: Part) -> Flag {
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
        let mut rises = BTreeMap::<(Flag, Flag), f64>::new();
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
                *rises.entry((a.min(b), a.max(b))).or_default() += term.cost;
            }
        }
        for (index, ((a, b), cost)) in rises.into_iter().enumerate() {
            let rise = self.program.continuous(|| format!("rise{index}"));
            self.program.charge(rise.into(), cost);
            self.program.at_most(a.sum() - b.sum() - rise.into(), 0.0);
        }
    }

    pub fn placement(&self, problem: &Problem, solution: &Solution) -> Placement {
        let mut placement = Placement::default();
        for (id, span) in self.graph.spans.iter() {
            let State { volatile, preserved, .. } = self.states[id];
            for (flag, bank) in [(volatile, Bank::Volatile), (preserved, Bank::Preserved)] {
                if flag.holds(solution) {
                    placement.stays[span.range].push(span.points.clone(), bank);
                }
            }
        }
        for (range, stored) in self.stored.iter() {
            placement.stored[range] = stored.holds(solution);
        }
        placement.drop_idle_stores(problem);
        placement
    }
}
