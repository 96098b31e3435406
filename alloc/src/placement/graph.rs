//! Cuts live ranges into spans, each of which has one state, and links the spans between which a value can move.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::Block;
use eggress_ir::target::Reg;

use super::Placement;
use super::cuts::{self, Reducer};
use super::pressure::Pressure;
use crate::cost::Price;
use crate::layout::{Point, Points, STEP};
use crate::liveness::{Birth, RangeId, Target};
use crate::problem::Problem;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanId(u32);
entity_impl!(SpanId, "span");

/// How finely the model sees a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A span for each instruction, for [the model that names registers](super::single).
    Single,
    /// The [plain cuts](cuts).
    Plain,
    /// The reduced cuts, which have the same optimum.
    Reduced,
    /// For a function too large for that: fewer placements, so its optimum is no bound.
    Coarse,
    /// For the bound of such a function: fewer rows, so its solutions are no placements.
    Relaxed,
}

/// The states that a span may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Domain {
    pub volatile: bool,
    pub preserved: bool,
    pub absent: bool,
}

pub struct Span {
    pub range: RangeId,
    pub points: Points,
    pub domain: Domain,
}

#[derive(Clone, Copy)]
pub enum End {
    Span(SpanId),
    Fixed(Reg),
    /// Where a constant is before its definition.
    Nowhere,
}

pub struct Link {
    pub from: End,
    pub to: End,
    /// The ranges whose slots the link reads and writes.
    pub ranges: (RangeId, RangeId),
    pub price: Price,
    /// It lies within an instruction, where a value can only lose its register.
    pub is_rigid: bool,
}

#[derive(Default)]
pub struct Graph {
    /// In order of range and point.
    pub spans: PrimaryMap<SpanId, Span>,
    pub links: Vec<Link>,
    /// For a range that needs no state of its own, the span whose state it keeps.
    pub follows: SecondaryMap<RangeId, Option<SpanId>>,
    of_range: SecondaryMap<RangeId, Range<usize>>,
}

/// What a value's family ever meets.
#[derive(Clone, Copy, Default)]
struct Meets {
    tight: bool,
    clobbered: bool,
}

/// What a library user's rows and costs mention. Nothing may be assumed of these values.
#[derive(Default)]
pub struct Mentions {
    pub points: SecondaryMap<RangeId, Vec<Point>>,
}

impl Graph {
    /// `None` if more than `limit` spans have a choice. In the coarse form, `greedy` decides who is absent from crowds.
    pub fn new(
        problem: &Problem,
        pressure: &Pressure,
        form: Form,
        (greedy, mentions): (&Placement, &Mentions),
        limit: usize,
    ) -> Option<Self> {
        let live = &problem.live;
        let mut families = problem.families();
        let mut meets = vec![Meets::default(); problem.function.values.len()];
        for (id, range) in live.ranges.iter() {
            let (family, is_mentioned) =
                (&mut meets[families.find(range.value.index())], !mentions.points[id].is_empty());
            family.tight |= is_mentioned || pressure.tight.meets(&range.free_points());
            family.clobbered |= is_mentioned || pressure.clobbered.meets(&range.free_points());
        }
        let is_reduced = !matches!(form, Form::Single | Form::Plain);
        let reducer = is_reduced.then(|| Reducer::new(problem, pressure, form == Form::Coarse));
        let (mut graph, mut open, mut cuts) = (Self::default(), 0, Vec::new());
        for (id, range) in live.ranges.iter() {
            let meets = meets[families.find(range.value.index())];
            let has_choice = form == Form::Single || meets.tight || problem.is_constant(id);
            let free = range.free_points();
            cuts.clear();
            cuts.extend([free.start, free.end]);
            match &reducer {
                _ if !has_choice => {}
                Some(reducer) => reducer.cuts(id, meets.clobbered, &mut cuts),
                None => cuts::plain(problem, pressure, id, &mut cuts),
            }
            if form == Form::Single {
                cuts.extend((range.after_birth()..free.end).step_by(STEP));
            }
            cuts.extend(
                mentions.points[id].iter().flat_map(|&point| cuts::around(point).into_iter().chain([point, point + 1])),
            );
            cuts.retain(|cut| (free.start..=free.end).contains(cut));
            cuts.sort_unstable();
            cuts.dedup();
            open += if has_choice { cuts.len() - 1 } else { 0 };
            if open > limit {
                return None;
            }
            let first = graph.spans.len();
            let mut required = problem.required(id).peekable();
            for points in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
                let mut is_needed = !has_choice;
                while required.next_if(|needed| needed.start < points.end).is_some() {
                    is_needed = true;
                }
                let is_shut_out = form == Form::Coarse
                    && !is_needed
                    && pressure.crowded.first_in(&points).is_some_and(|point| greedy.stays[id].at(point).is_none());
                let domain = Domain {
                    volatile: form == Form::Single || (!is_shut_out && !pressure.wiped.meets(&points)),
                    preserved: form != Form::Single && !is_shut_out && meets.clobbered,
                    absent: !is_needed,
                };
                graph.spans.push(Span { range: id, points, domain });
            }
            graph.of_range[id] = first..graph.spans.len();
        }
        graph.add_links(problem);
        if let Some(reducer) = reducer {
            graph.follow_through(problem, &reducer.passages());
        }
        if form == Form::Single {
            // It sees for itself which copies are spared.
            graph.links.iter_mut().for_each(|link| link.price.luck = 0.0);
        }
        Some(graph)
    }

    fn follow_through(&mut self, problem: &Problem, passages: &SecondaryMap<Block, bool>) {
        for transfer in &problem.live.transfers {
            if let Target::Range(to) = transfer.to
                && passages[problem.layout.block_at(problem.live.ranges[to].points.start)]
                && let End::Span(source) = self.end(problem, transfer.from, transfer.source)
            {
                self.follows[to] = Some(source);
            }
        }
    }

    /// Where a range is at one of its points.
    pub fn end(&self, problem: &Problem, range: RangeId, point: Point) -> End {
        let indices = self.of_range[range].clone();
        let spans = &self.spans.values().as_slice()[indices.clone()];
        match (spans.partition_point(|span| span.points.start <= point), problem.live.ranges[range].birth) {
            (0, Birth::Fixed(reg)) => End::Fixed(reg),
            (count, _) => End::Span(SpanId::new(indices.start + count - 1)),
        }
    }

    fn add_links(&mut self, problem: &Problem) {
        let live = &problem.live;
        for (id, span) in self.spans.iter() {
            let (start, range) = (span.points.start, &live.ranges[span.range]);
            let from = match range.birth {
                _ if start > range.points.start => self.end(problem, span.range, start - 1),
                Birth::Constant => End::Nowhere,
                _ => continue,
            };
            let (price, is_rigid) =
                (problem.price_at(span.range, start), start > range.points.start && start % STEP != 0);
            self.links.push(Link { from, to: End::Span(id), ranges: (span.range, span.range), price, is_rigid });
        }
        for transfer in &live.transfers {
            let (to, range) = match transfer.to {
                Target::Range(to) => (self.end(problem, to, live.ranges[to].points.start), to),
                Target::Reg(reg) => (End::Fixed(reg), transfer.from),
            };
            let (from, price) = (self.end(problem, transfer.from, transfer.source), problem.price(transfer));
            self.links.push(Link { from, to, ranges: (transfer.from, range), price, is_rigid: false });
        }
    }
}
