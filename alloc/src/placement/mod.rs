//! Placement: which values are in registers and which in memory, without naming a register.
//!
//! The greedy heuristic and the ILP both fill a [`Placement`], and [`Placement::cost`] judges both.

mod capacity;
mod graph;
pub mod greedy;
pub mod ilp;
mod model;
mod pressure;
mod reduce;
mod regions;
pub mod single;

use cranelift_entity::SecondaryMap;

use crate::cost::{Bank, Place, Storing};
use crate::layout::{Point, Zone};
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

    /// Keeps a value stored only where it is absent, or where that spares a store further on.
    pub fn drop_idle_stores(&mut self, problem: &Problem) {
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

    /// The cheapest way to save enough registers for every point.
    fn save_cost(&self, problem: &Problem) -> f64 {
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
        let weight_of_register = |count| {
            let mut below = SecondaryMap::<Zone, f64>::new();
            let mut weight = 0.0;
            for (zone, data) in layout.zones.iter().rev() {
                weight = if needed[zone] >= count { data.weight } else { data.weight.min(below[zone]) };
                if let Some(parent) = data.parent {
                    below[parent] += weight;
                }
            }
            weight
        };
        let most = needed.values().copied().max().unwrap_or(0);
        (1..=most).fold(0.0, |sum, count| sum + problem.save_cost() * weight_of_register(count))
    }
}
