//! How many registers an order needs, while its instructions are chosen.
//!
//! An instruction may be taken early only if the rest, in their old order, would still fit. So the next one in the old
//! order can always be taken, and no order causes a spill that the old one would not have.

use eggress_ir::Value;
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::{Class, Group};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::graph::Index;

/// A count for each register file.
pub type Counts = [i32; Class::FILES];

pub struct Range {
    pub class: usize,
    /// How many registers it takes.
    pub size: i32,
    /// `None` if it is live at the start.
    pub definer: Option<Index>,
    /// In order. One that outlives the block has a last user beyond it.
    pub users: SmallVec<[Index; 4]>,
}

/// What does not change from one order to the next.
pub struct Demand {
    ranges: Vec<Range>,
    /// The ranges that each instruction uses, and how many it starts.
    uses: Vec<SmallVec<[usize; 3]>>,
    defs: Vec<Counts>,
    /// How many more values could be live just before each instruction, in the old order.
    room: Vec<Counts>,
    first: Index,
}

impl Demand {
    /// The block's instructions have the positions from `first` on. `live_out` holds what outlives the last of them.
    pub fn new(function: &Function, insts: &[Inst], first: Index, live_out: &[Value], limit: Counts) -> Self {
        let end = first + insts.len();
        let class = |value: Value| function.values[value].file();
        let size = |value: Value| i32::from(function.values[value].units());
        let (mut uses, mut defs) = (vec![SmallVec::new(); end], vec![Counts::default(); end]);
        let (mut ranges, mut numbers) = (Vec::<Range>::new(), HashMap::<Value, usize>::new());
        let (mut room, mut now) = (vec![Counts::default(); end], limit);
        for &value in live_out {
            numbers.insert(value, ranges.len());
            ranges.push(Range {
                class: class(value),
                size: size(value),
                definer: None,
                users: [end].into_iter().collect(),
            });
            now[class(value)] -= size(value);
        }
        for (index, inst) in (first..end).zip(insts).rev() {
            for value in inst.defs().filter(|value| numbers.contains_key(value)) {
                ranges[numbers[&value]].definer = Some(index);
                defs[index][class(value)] += size(value);
                now[class(value)] += size(value);
            }
            for value in inst.uses() {
                let number = *numbers.entry(value).or_insert_with(|| {
                    now[class(value)] -= size(value);
                    ranges.push(Range {
                        class: class(value),
                        size: size(value),
                        definer: None,
                        users: SmallVec::new(),
                    });
                    ranges.len() - 1
                });
                if !uses[index].contains(&number) {
                    uses[index].push(number);
                    ranges[number].users.push(index);
                }
            }
            room[index] = now;
        }
        ranges.iter_mut().for_each(|range| range.users.reverse());
        Self { ranges, uses, defs, room, first }
    }

    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    pub fn outlives(&self, range: &Range) -> bool {
        range.users.last() == Some(&self.room.len())
    }

    pub fn room_at_start(&self) -> Counts {
        self.room[self.first]
    }

    /// The least room that the old order leaves.
    pub fn least_room(&self) -> Counts {
        std::array::from_fn(|file| self.room[self.first..].iter().map(|room| room[file]).min().unwrap_or(0))
    }

    /// Whether the old order needs no more registers than there are.
    pub fn fits(&self) -> bool {
        self.room.iter().flatten().all(|&room| room >= 0)
    }

    /// Whether it leaves some vector registers to spare.
    pub fn fits_vectors(&self) -> bool {
        self.room.iter().all(|room| room[Class::Vector(Group::ONE).file()] >= 0)
    }
}

#[derive(Clone)]
pub struct Pressure<'d> {
    demand: &'d Demand,
    room: Vec<Counts>,
    /// How many users of each range are still to be taken.
    waiting: Vec<u32>,
}

impl<'d> Pressure<'d> {
    pub fn new(demand: &'d Demand) -> Self {
        let waiting = demand.ranges.iter().map(|range| range.users.len() as u32).collect();
        Self { demand, room: demand.room.clone(), waiting }
    }

    pub fn room_before(&self, index: Index) -> Counts {
        self.room.get(index).copied().unwrap_or_default()
    }

    /// How many more values are live once the instruction has run.
    pub fn growth(&self, index: Index) -> Counts {
        let Some(mut growth) = self.demand.defs.get(index).copied() else { return Counts::default() };
        for &range in self.demand.uses[index].iter().filter(|&&range| self.waiting[range] == 1) {
            growth[self.demand.ranges[range].class] -= self.demand.ranges[range].size;
        }
        growth
    }

    /// Takes an instruction ahead of `passed`, the earlier ones that are not yet taken.
    pub fn take(&mut self, index: Index, passed: &[Index], is_taken: impl Fn(Index) -> bool) {
        let Some(defs) = self.demand.defs.get(index) else { return };
        for &other in passed {
            self.room[other].iter_mut().zip(defs).for_each(|(room, count)| *room -= count);
        }
        for &number in &self.demand.uses[index] {
            self.waiting[number] -= 1;
            let range = &self.demand.ranges[number];
            let last = range.users.iter().rev().copied().find(|&user| user != index && !is_taken(user));
            for &other in passed.iter().rev().take_while(|&&other| last.is_none_or(|last| other > last)) {
                self.room[other][range.class] += range.size;
            }
        }
    }
}
