//! Groups the locals whose lifetimes never meet, so that they can lie at one address.
//!
//! A local *may hold* an object wherever some path leads from one of its `lifetime_start`s without passing one of its
//! `lifetime_end`s. If two locals hold objects at once, then one started while the other held its own. So it is enough
//! to know at which starts each local may hold one. That two of them may do so at the same join, such as a landing pad
//! or a common exit, does not keep them apart.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Imm};
use eggress_ir::target::Opcode;
use eggress_ir::{Block, Rank, Slot};
use rangemap::RangeSet;

/// The walks follow at most this many edges per instruction, in each round, and as many groups are tried.
const STEPS_PER_INSTRUCTION: usize = 256;

/// Once those tries are spent, a local tries only this many of the newest groups.
const LAST_GROUPS_TRIED: usize = 16;

/// The starts of all locals are numbered, in reverse postorder.
type StartNumber = u32;

#[derive(Clone, Copy)]
struct Marker {
    block: Block,
    /// Its own number, or for an end that of the next start.
    number: StartNumber,
    starts: bool,
}

/// Of one local, or of a group.
#[derive(Default)]
struct Lifetime {
    starts: BTreeSet<StartNumber>,
    /// The starts at which it may hold an object.
    held: RangeSet<StartNumber>,
}

impl Lifetime {
    /// Takes time in proportion to `self`.
    fn meets(&self, group: &Lifetime) -> bool {
        self.starts.iter().any(|start| group.held.contains(start))
            || self.held.iter().any(|range| group.starts.range(range.clone()).next().is_some())
    }
}

/// Splits `locals` into groups, in the order of their first members.
pub fn group(function: &Function, cfg: &Cfg, locals: Vec<Slot>) -> Vec<Vec<Slot>> {
    let mut walk = Walk::new(function, cfg);
    // After the second return of `setjmp`, a local can hold an object though no path in the graph says so.
    let follows_graph = !function.calls_returns_twice();
    let (mut scoped, mut alone): (Vec<Slot>, Vec<Slot>) = locals.into_iter().partition(|&slot| {
        let data = function.slots[slot];
        follows_graph
            && data.size > 0
            && data.rank != Rank::Canary
            && walk.markers[slot].iter().any(|marker| marker.starts)
    });

    // Each walk gets an equal share of what is left. A second round gives the long ones what the short ones spared.
    let allowance = STEPS_PER_INSTRUCTION * function.insts().count();
    let (mut known, mut budget) = (Vec::new(), allowance);
    for _ in 0..2 {
        let round = std::mem::take(&mut scoped);
        for (index, &slot) in round.iter().enumerate() {
            let share = budget / (round.len() - index);
            let mut left = share;
            match walk.lifetime(slot, &mut left) {
                Some(lifetime) => known.push((slot, lifetime)),
                None => scoped.push(slot),
            }
            budget -= share - left;
        }
        budget += allowance;
    }
    alone.append(&mut scoped);

    known.sort_by_key(|&(slot, _)| (Reverse(function.slots[slot].size), slot));
    let mut groups = first_fit(known, allowance);
    groups.extend(alone.into_iter().map(|slot| vec![slot]));
    groups.sort_by_key(|group| group[0]);
    groups
}

fn first_fit(locals: Vec<(Slot, Lifetime)>, mut tries: usize) -> Vec<Vec<Slot>> {
    let mut groups: Vec<(Vec<Slot>, Lifetime)> = Vec::new();
    for (slot, lifetime) in locals {
        let first = if tries > 0 { 0 } else { groups.len().saturating_sub(LAST_GROUPS_TRIED) };
        let index = (first..groups.len()).find(|&index| !lifetime.meets(&groups[index].1)).unwrap_or(groups.len());
        tries = tries.saturating_sub(index - first);
        if index == groups.len() {
            groups.push(Default::default());
        }
        let (slots, whole) = &mut groups[index];
        slots.push(slot);
        whole.starts.extend(lifetime.starts);
        whole.held.extend(lifetime.held);
    }
    groups.into_iter().map(|(slots, _)| slots).collect()
}

/// Walks forward from the starts of one local to its ends.
struct Walk<'a> {
    function: &'a Function,
    /// Each local's markers, in the order of their numbers.
    markers: SecondaryMap<Slot, Vec<Marker>>,
    /// The starts within each block.
    extents: SecondaryMap<Block, Range<StartNumber>>,
    /// How many walks have begun.
    count: usize,
    /// The last walk whose local has a marker in the block, and the number of the first such.
    marked: SecondaryMap<Block, (usize, StartNumber)>,
    /// The last walk that entered the block.
    entered: SecondaryMap<Block, usize>,
}

impl<'a> Walk<'a> {
    fn new(function: &'a Function, cfg: &Cfg) -> Self {
        let mut markers = SecondaryMap::<Slot, Vec<Marker>>::new();
        let (mut extents, mut number) = (SecondaryMap::with_default(0..0), 0);
        for &block in cfg.rpo() {
            let first = number;
            for inst in &function.blocks[block].insts {
                if let Imm::Object(slot) = inst.imm {
                    let starts = inst.opcode == Opcode::LifetimeStart;
                    markers[slot].push(Marker { block, number, starts });
                    number += u32::from(starts);
                }
            }
            extents[block] = first..number;
        }
        Self { function, markers, extents, count: 0, marked: SecondaryMap::new(), entered: SecondaryMap::new() }
    }

    /// `None` if that takes more steps than `budget` has.
    fn lifetime(&mut self, slot: Slot, budget: &mut usize) -> Option<Lifetime> {
        self.count += 1;
        let (mut lifetime, mut left_holding) = (Lifetime::default(), Vec::new());
        for markers in self.markers[slot].chunk_by(|a, b| a.block == b.block) {
            let block = markers[0].block;
            self.marked[block] = (self.count, markers[0].number);
            for (index, start) in markers.iter().enumerate().filter(|(_, marker)| marker.starts) {
                let next = markers.get(index + 1);
                lifetime.starts.insert(start.number);
                lifetime.held.insert(start.number..next.map_or(self.extents[block].end, |next| next.number));
                left_holding.extend(next.is_none().then_some(block));
            }
        }
        while let Some(source) = left_holding.pop() {
            for block in self.function.blocks[source].successors() {
                *budget = budget.checked_sub(1)?;
                if std::mem::replace(&mut self.entered[block], self.count) == self.count {
                    continue;
                }
                let mut held = self.extents[block].clone();
                match self.marked[block] {
                    (walk, first_marker) if walk == self.count => held.end = first_marker,
                    _ => left_holding.push(block),
                }
                if !held.is_empty() {
                    lifetime.held.insert(held);
                }
            }
        }
        Some(lifetime)
    }
}
