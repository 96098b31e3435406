//! The greedy baseline: priority-based placement with splitting.
//!
//! Every operand first gets its register. Then candidates compete, by the cost that they avoid per point that they
//! occupy. A whole value is the first candidate. If it does not fit, or is not worth the save that it would cause, it
//! falls apart into its loops, a loop into the loops within it, and a block into the gaps between its uses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::Block;
use smallvec::SmallVec;

use super::Placement;
use super::pressure::Marks;
use crate::cost::{Bank, FIXED_USE_LUCK};
use crate::layout::{Points, Zone};
use crate::liveness::{Birth, RangeId};
use crate::problem::Problem;

/// How many points are checked for room at once.
const SCAN: usize = 256;

type Ranges = SmallVec<[RangeId; 4]>;

enum Candidate {
    /// The ranges of one value in a loop of this depth; at depth 0, all of them.
    Region(Ranges, u32),
    /// The points of a range from the touch before this one, or from its definition, up to this one.
    Gap(RangeId, usize),
}

struct Greedy<'a> {
    problem: &'a Problem<'a>,
    /// How many more values fit at each point: in all, in preserved registers, and in volatile ones.
    room: Vec<u8>,
    preserved_room: Vec<u8>,
    volatile_room: Vec<u8>,
    saves: SecondaryMap<Zone, usize>,
    /// Each range's stays, in no order.
    held: SecondaryMap<RangeId, SmallVec<[(Points, Bank); 2]>>,
    /// Ranges in a region that holds the value from its birth.
    unspilled: SecondaryMap<RangeId, bool>,
    candidates: Vec<Option<(Candidate, f64)>>,
    /// The bits of a non-negative float are ordered as it is.
    queue: BinaryHeap<(u64, Reverse<usize>)>,
}

pub fn place(problem: &Problem) -> Placement {
    let live = &problem.live;
    let mut greedy = Greedy::new(problem);
    // A value whose heirs must outlive a call saves a copy by being preserved too.
    let mut families = problem.families();
    let wiped = Marks::new(greedy.room.len(), |point| greedy.volatile_room[point] == 0);
    let mut outlives_call = vec![false; problem.function.values.len()];
    for range in live.ranges.values() {
        outlives_call[families.find(range.value.index())] |= wiped.meets(&range.free_points());
    }
    for id in live.ranges.keys() {
        for points in problem.required(id) {
            let is_clobbered = greedy.volatile_room[points.clone()].contains(&0);
            greedy.hold(id, points, if is_clobbered { Bank::Preserved } else { Bank::Volatile });
        }
        if live.ranges[id].birth != Birth::LiveIn {
            greedy.offer_region(live.ranges_of(live.ranges[id].value).collect(), 0, 0.0);
        }
    }
    while let Some((_, Reverse(index))) = greedy.queue.pop() {
        match greedy.candidates[index].take().expect("a candidate is queued once") {
            (Candidate::Gap(range, touch), gain) => greedy.try_gap(range, touch, gain),
            (Candidate::Region(ranges, depth), gain) => {
                let prefers_preserved =
                    depth == 0 && outlives_call[families.find(live.ranges[ranges[0]].value.index())];
                let mut banks = [Bank::Volatile, Bank::Preserved];
                banks.rotate_left(prefers_preserved.into());
                if !greedy.try_region(&ranges, banks, gain) {
                    greedy.split(&ranges, depth);
                }
            }
        }
    }
    let mut placement = Placement::default();
    for id in live.ranges.keys() {
        greedy.held[id].sort_unstable_by_key(|(points, _)| points.start);
        for (points, bank) in greedy.held[id].drain(..) {
            placement.stays[id].push(points, bank);
        }
        placement.stored[id] = !greedy.unspilled[id] && problem.can_store(id);
    }
    placement.tidy(problem);
    placement
}

impl<'a> Greedy<'a> {
    fn new(problem: &'a Problem<'a>) -> Self {
        let each = |room: &dyn Fn(usize) -> usize| (0..problem.layout.point_count()).map(|at| room(at) as u8).collect();
        let volatile =
            |at: usize| if problem.blocked.clobbering[at] { problem.unsaved_room(at) } else { u8::MAX.into() };
        Self {
            problem,
            room: each(&|at| problem.open(at).len()),
            preserved_room: each(&|at| (problem.open(at) & problem.saved).len()),
            volatile_room: each(&volatile),
            saves: SecondaryMap::new(),
            held: SecondaryMap::with_capacity(problem.live.ranges.len()),
            unspilled: SecondaryMap::new(),
            candidates: Vec::new(),
            queue: BinaryHeap::new(),
        }
    }

    fn adjust_room(&mut self, points: &Points, bank: Bank, change: i8) {
        let of_bank = if bank == Bank::Preserved { &mut self.preserved_room } else { &mut self.volatile_room };
        for rooms in [&mut self.room, of_bank] {
            rooms[points.clone()].iter_mut().for_each(|room| *room = room.wrapping_add_signed(change));
        }
    }

    fn hold(&mut self, range: RangeId, points: Points, bank: Bank) {
        if !points.is_empty() {
            self.adjust_room(&points, bank, -1);
            self.held[range].push((points, bank));
        }
    }

    /// Counts a range's stays as free room (`change` 1) or as taken again (-1).
    fn adjust_for(&mut self, range: RangeId, change: i8) {
        for index in 0..self.held[range].len() {
            let (points, bank) = self.held[range][index].clone();
            self.adjust_room(&points, bank, change);
        }
    }

    /// How many registers must be saved if one more value is to lie at these points, unless it cannot.
    fn saves_with(&self, points: Points, bank: Bank) -> Option<usize> {
        let of_bank = if bank == Bank::Preserved { &self.preserved_room } else { &self.volatile_room };
        let least = |rooms: &[u8]| rooms.iter().fold(u8::MAX, |least, &room| least.min(room));
        let mut spare = u8::MAX;
        for (room, of_bank) in self.room[points.clone()].chunks(SCAN).zip(of_bank[points].chunks(SCAN)) {
            let (room, of_bank) = (least(room), least(of_bank));
            if room.min(of_bank) == 0 {
                return None;
            }
            spare = spare.min(if bank == Bank::Preserved { room.min(of_bank) } else { room });
        }
        Some((self.problem.saved.len() + 1).saturating_sub(spare.into()))
    }

    /// Whether these stretches fit, and gain at least what their saves cost. If so, the saves are recorded.
    fn admit(&mut self, stretches: impl Iterator<Item = Points>, bank: Bank, gain: f64) -> bool {
        let layout = self.problem.layout;
        let mut more = SmallVec::<[(Zone, usize); 2]>::new();
        for points in stretches.filter(|points| !points.is_empty()) {
            let zone = layout.zone_at(points.start);
            let Some(count) = self.saves_with(points, bank) else { return false };
            if layout.enclosing(zone).all(|zone| self.saves[zone] < count) {
                more.push((zone, count));
            }
        }
        let weight = more.iter().map(|&(zone, _)| layout.zones[zone].weight).fold(0.0, f64::max);
        if gain < weight * self.problem.save_cost() {
            return false;
        }
        for (zone, count) in more {
            self.saves[zone] = self.saves[zone].max(count);
        }
        true
    }

    fn offer(&mut self, candidate: Candidate, gain: f64, length: usize) {
        let priority = if gain > 0.0 { gain / (length + 1) as f64 } else { 0.0 };
        self.queue.push((priority.to_bits(), Reverse(self.candidates.len())));
        self.candidates.push(Some((candidate, gain)));
    }

    /// `entries` is how often control enters the region.
    fn offer_region(&mut self, ranges: Ranges, depth: u32, entries: f64) {
        let live = &self.problem.live;
        let (mut gain, mut length) = (0.0, 0);
        for &id in &ranges {
            let range = &live.ranges[id];
            let price = self.problem.price_at(id, range.points.start);
            let touches = live.touches(id).iter().map(|touch| if touch.is_operand { 1.0 } else { FIXED_USE_LUCK });
            gain += price.restore * touches.sum::<f64>();
            gain += match range.birth {
                Birth::LiveIn if id == ranges[0] => {
                    -price.restore / self.problem.layout.weight_at(range.points.start) * entries
                }
                Birth::LiveIn => 0.0,
                Birth::Constant => -price.restore,
                _ => price.store,
            };
            length += range.points.len();
        }
        self.offer(Candidate::Region(ranges, depth), gain, length);
    }

    fn try_region(&mut self, ranges: &[RangeId], banks: [Bank; 2], gain: f64) -> bool {
        let live = &self.problem.live;
        ranges.iter().for_each(|&range| self.adjust_for(range, 1));
        let stretches = || ranges.iter().map(|&range| live.ranges[range].free_points());
        let Some(bank) = banks.into_iter().find(|&bank| self.admit(stretches(), bank, gain)) else {
            ranges.iter().for_each(|&range| self.adjust_for(range, -1));
            return false;
        };
        for (&range, points) in ranges.iter().zip(stretches()) {
            self.held[range].clear();
            self.hold(range, points, bank);
            self.unspilled[range] = live.ranges[ranges[0]].birth != Birth::LiveIn;
        }
        true
    }

    fn split(&mut self, ranges: &[RangeId], depth: u32) {
        let (layout, live) = (self.problem.layout, &self.problem.live);
        let mut by_loop = BTreeMap::<Block, Ranges>::new();
        for &range in ranges {
            let innermost = layout.loops.innermost(layout.block_at(live.ranges[range].points.start));
            let mut around = std::iter::successors(innermost, |&header| layout.loops.parent(header));
            match around.find(|&header| layout.loops.depth(header) == depth + 1) {
                Some(header) => by_loop.entry(header).or_default().push(range),
                None => {
                    let touches = live.touches(range);
                    let starts_held = |&touch: &usize| match touch {
                        0 => live.ranges[range].is_computed(),
                        _ => touches[touch - 1].is_operand,
                    };
                    (0..touches.len()).filter(starts_held).for_each(|touch| self.offer_gap(range, touch));
                }
            }
        }
        for (header, ranges) in by_loop {
            let outside = layout.cfg.predecessors(header).filter(|&source| !layout.cfg.is_retreating(source, header));
            self.offer_region(ranges, depth + 1, outside.map(|source| layout.weight[source]).sum());
        }
    }

    /// The points of a gap that no operand holds already.
    fn gap(&self, range: RangeId, touch: usize) -> Points {
        let touches = self.problem.live.touches(range);
        let start =
            if touch == 0 { self.problem.live.ranges[range].after_birth() } else { touches[touch - 1].point + 1 };
        start..touches[touch].point + usize::from(!touches[touch].is_operand)
    }

    fn offer_gap(&mut self, range: RangeId, touch: usize) {
        let points = self.gap(range, touch);
        let gain = self.problem.price_at(range, points.start - 1).restore;
        self.offer(Candidate::Gap(range, touch), gain, points.len());
    }

    fn try_gap(&mut self, range: RangeId, touch: usize, gain: f64) {
        let points = self.gap(range, touch);
        if self.admit(std::iter::once(points.clone()), Bank::Volatile, gain) {
            self.hold(range, points, Bank::Volatile);
            let touches = self.problem.live.touches(range);
            if !touches[touch].is_operand && touch + 1 < touches.len() {
                self.offer_gap(range, touch + 1);
            }
        }
    }
}
