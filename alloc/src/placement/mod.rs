//! Placement: which values are in registers and which in memory, without naming a register.
//!
//! The greedy heuristic and the ILP both fill a [`Placement`], and [`Placement::cost`] judges both.

mod capacity;
mod cuts;
pub mod draft;
pub mod extension;
mod graph;
pub mod greedy;
pub mod ilp;
mod model;
mod pressure;
pub mod single;
#[cfg(test)]
mod tests;

use cranelift_entity::SecondaryMap;

use crate::cost::{Bank, Place, Storing};
use crate::layout::{Point, Zone, ZoneData};
use crate::liveness::{Birth, RangeId, Target};
use crate::problem::Problem;
use crate::stays::Stays;

#[derive(Default)]
pub struct Placement {
    /// These cover only [free points](crate::liveness::LiveRange::free_points).
    pub stays: SecondaryMap<RangeId, Stays<Bank>>,
    /// The value's slot holds it throughout the range, or from just after its definition.
    pub stored: SecondaryMap<RangeId, bool>,
}

impl Placement {
    fn place(&self, problem: &Problem, range: RangeId, point: Point) -> Place {
        let is_fixed = point < problem.live.ranges[range].free_points().start;
        Place {
            bank: if is_fixed { Place::FIXED.bank } else { self.stays[range].at(point) },
            stored: self.stored[range],
        }
    }

    /// Drops what serves nothing. The cost does not rise.
    pub fn tidy(&mut self, problem: &Problem) {
        self.drop_idle_stores(problem);
        self.drop_passing_constants(problem);
    }

    /// A constant that only goes to a parameter's slot is built by that move. Edges then have more moves in common.
    fn drop_passing_constants(&mut self, problem: &Problem) {
        let live = &problem.live;
        for transfer in &live.transfers {
            let (Target::Range(to), from) = (transfer.to, &live.ranges[transfer.from]) else { continue };
            let is_only_use = || live.touches(transfer.from).len() == 1 && live.ranges_of(from.value).count() == 1;
            let is_for_slot =
                live.ranges[to].birth == Birth::Param && self.stays[to].at(live.ranges[to].points.start).is_none();
            if from.birth == Birth::Constant && is_for_slot && is_only_use() {
                self.stays[transfer.from] = Stays::default();
            }
        }
    }

    /// Keeps a value stored only where it is absent, or where that spares a store further on.
    fn drop_idle_stores(&mut self, problem: &Problem) {
        let live = &problem.live;
        let mut pending: Vec<RangeId> = live.ranges.keys().filter(|&range| self.stored[range]).collect();
        let held = |range: RangeId| self.stays[range].iter().map(|stay| stay.points.len()).sum::<usize>();
        pending.retain(|&range| held(range) < live.ranges[range].free_points().len());
        let mut feeds = Vec::new();
        for transfer in live.transfers.iter().filter(|transfer| self.stored[transfer.from]) {
            if let (Target::Range(to), Storing::SameSlot) = (transfer.to, problem.price(transfer).storing) {
                feeds.push((to, transfer.from));
            }
        }
        feeds.sort_unstable();
        self.stored.clear();
        while let Some(range) = pending.pop() {
            if !std::mem::replace(&mut self.stored[range], true) {
                let sources = &feeds[feeds.partition_point(|feed| feed.0 < range)..];
                pending.extend(sources.iter().take_while(|feed| feed.0 == range).map(|feed| feed.1));
            }
        }
    }

    /// The objective of the `exact` model.
    pub fn cost(&self, problem: &Problem) -> f64 {
        let live = &problem.live;
        let mut cost = self.save_cost(problem);
        for (id, range) in live.ranges.iter() {
            let price = problem.price_at(id, range.points.start);
            if range.is_computed() && self.stored[id] {
                cost += price.store;
            }
            for start in self.stays[id].iter().map(|stay| stay.points.start) {
                if start > range.points.start {
                    cost += price.between(self.place(problem, id, start - 1), self.place(problem, id, start));
                } else if range.birth == Birth::Constant {
                    cost += price.restore;
                }
            }
        }
        for transfer in &live.transfers {
            let to = match transfer.to {
                Target::Range(to) => self.place(problem, to, live.ranges[to].points.start),
                Target::Reg(_) => Place::FIXED,
            };
            cost += problem.price(transfer).between(self.place(problem, transfer.from, transfer.source), to);
        }
        cost
    }

    fn save_cost(&self, problem: &Problem) -> f64 {
        let saves = self.saves(problem);
        let added = |(zone, data): (Zone, &ZoneData)| saves[zone] - data.parent.map_or(0, |parent| saves[parent]);
        let zones = problem.layout.zones.iter();
        zones.fold(0.0, |sum, zone| sum + problem.save_cost() * zone.1.weight * added(zone) as f64)
    }

    /// How many registers each zone saves, in the cheapest way to have enough for every point.
    fn saves(&self, problem: &Problem) -> SecondaryMap<Zone, usize> {
        let layout = problem.layout;
        let mut counts = vec![(0u8, 0u8); layout.point_count()];
        for stay in self.stays.values().flat_map(|stays| stays.iter()) {
            for (all, preserved) in &mut counts[stay.points.clone()] {
                *all += 1;
                *preserved += u8::from(stay.place == Bank::Preserved);
            }
        }
        let mut needed = SecondaryMap::<Zone, usize>::new();
        for (point, &(all, preserved)) in counts.iter().enumerate() {
            let overflow = usize::from(all).saturating_sub(problem.unsaved_room(point));
            let zone = &mut needed[layout.zone_at(point)];
            *zone = (*zone).max(overflow.max(preserved.into()) + problem.forced_saves(point));
        }
        // Each register is saved at a zone's head, or else in each of the zones within it that needs so many.
        let mut saves = SecondaryMap::<Zone, usize>::new();
        for count in 1..=needed.values().copied().max().unwrap_or(0) {
            let (mut below, mut is_saved) = (SecondaryMap::<Zone, f64>::new(), SecondaryMap::<Zone, bool>::new());
            for (zone, data) in layout.zones.iter().rev() {
                is_saved[zone] = needed[zone] >= count || data.weight < below[zone];
                if let Some(parent) = data.parent {
                    below[parent] += if is_saved[zone] { data.weight } else { below[zone] };
                }
            }
            for (zone, data) in layout.zones.iter() {
                is_saved[zone] |= data.parent.is_some_and(|parent| is_saved[parent]);
                saves[zone] += usize::from(is_saved[zone]);
            }
        }
        saves
    }
}
