//! Cuts live ranges into spans, each of which has one state, and links the spans between which a value can move.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::target::Reg;

use super::Placement;
use super::pressure::Pressure;
use crate::Reduction;
use crate::cost::Price;
use crate::layout::{Point, Points, STEP, read_of};
use crate::liveness::{Birth, RangeId, Target};
use crate::problem::Problem;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanId(u32);
entity_impl!(SpanId, "span");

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
    /// Nothing here needs the value in a register, or competes for a volatile one.
    pub is_idle: bool,
    /// The greedy placement does not hold the value here.
    pub is_spilled: bool,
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
    of_range: SecondaryMap<RangeId, Range<usize>>,
}

/// What a value's family ever meets.
#[derive(Clone, Copy, Default)]
struct Meets {
    tight: bool,
    clobbered: bool,
}

impl Graph {
    /// `None` if more than `limit` spans have a choice. Past `Merged`, `greedy` decides who is absent from crowds.
    pub fn new(
        problem: &Problem,
        pressure: &Pressure,
        greedy: &Placement,
        reduction: Reduction,
        limit: usize,
    ) -> Option<Self> {
        let live = &problem.live;
        let is_single = reduction == Reduction::Single;
        let mut families = problem.families();
        let mut meets = vec![Meets::default(); problem.function.values.len()];
        for range in live.ranges.values() {
            let family = &mut meets[families.find(range.value.index())];
            family.tight |= pressure.tight.meets(&range.free_points());
            family.clobbered |= pressure.clobbered.meets(&range.free_points());
        }
        let (mut graph, mut open, mut cuts) = (Self::default(), 0, Vec::new());
        for (id, range) in live.ranges.iter() {
            let meets = meets[families.find(range.value.index())];
            let has_choice = is_single || meets.tight || problem.is_constant(id);
            let free = range.free_points();
            cuts.clear();
            cuts.extend([free.start, free.end]);
            if has_choice {
                add_cuts(problem, pressure, id, reduction <= Reduction::Exact, &mut cuts);
                if is_single {
                    cuts.extend((range.after_birth()..free.end).step_by(STEP));
                }
                cuts.retain(|cut| (free.start..=free.end).contains(cut));
                cuts.sort_unstable();
            }
            cuts.dedup();
            open += if has_choice { cuts.len() - 1 } else { 0 };
            if open > limit {
                return None;
            }
            let first = graph.spans.len();
            let mut required = problem.required(id).peekable();
            for points in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
                let is_needed = required.next_if(|needed| needed.start < points.end).is_some() || !has_choice;
                let is_shut_out = reduction > Reduction::Merged
                    && !is_needed
                    && pressure.crowded.first_in(&points).is_some_and(|point| greedy.stays[id].at(point).is_none());
                let domain = Domain {
                    volatile: is_single || (!is_shut_out && !pressure.wiped.meets(&points)),
                    preserved: !is_single && !is_shut_out && meets.clobbered,
                    absent: !is_needed,
                };
                let is_idle = !is_needed && !pressure.tight.meets(&points);
                let is_spilled = greedy.stays[id].at(points.start).is_none();
                graph.spans.push(Span { range: id, points, domain, is_idle, is_spilled });
            }
            graph.of_range[id] = first..graph.spans.len();
        }
        graph.add_links(problem);
        if is_single {
            // It sees for itself which copies are spared.
            graph.links.iter_mut().for_each(|link| link.price.luck = 0.0);
        }
        Some(graph)
    }

    fn end(&self, problem: &Problem, range: RangeId, point: Point) -> End {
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

/// The points before which a range may change its state.
///
/// The exact model may change it around each instruction that concerns the value. Between those, nothing competes for
/// a volatile register and every move weighs the same, so one state does as well as any sequence. The other models
/// keep one state from the first clobber of a gap between uses to its last, and further where registers are scarce.
fn add_cuts(problem: &Problem, pressure: &Pressure, id: RangeId, is_exact: bool, cuts: &mut Vec<Point>) {
    let range = &problem.live.ranges[id];
    let around = |point: Point| [read_of(point), read_of(point) + STEP];
    let mut gap_start = range.points.start;
    if is_exact || range.birth == Birth::Def {
        gap_start = range.after_birth();
        cuts.push(gap_start);
    }
    let touches = problem.live.touches(id);
    for touch in touches {
        cuts.extend(touch.is_operand.then_some(touch.point).into_iter().chain([touch.point + 1]));
        if is_exact {
            cuts.extend(around(touch.point));
        }
    }
    if is_exact {
        cuts.push(read_of(range.points.end - 1));
        let mut rest = gap_start..range.points.end;
        while let Some(point) = pressure.tight.first_in(&rest) {
            cuts.extend(around(point));
            rest.start = around(point)[1].min(rest.end);
        }
        return;
    }
    for gap_end in touches.iter().map(|touch| touch.point + 1).chain([range.points.end]) {
        let gap = gap_start.min(gap_end)..gap_end;
        let (first, last) = (pressure.clobbered.first_in(&gap), pressure.clobbered.last_in(&gap));
        cuts.extend(first.map(read_of).filter(|&cut| cut > gap.start && !pressure.tight.meets(&(gap.start..cut))));
        cuts.extend(
            last.map(|last| around(last)[1]).filter(|&cut| cut < gap.end && !pressure.tight.meets(&(cut..gap.end))),
        );
        gap_start = gap_end;
    }
}
