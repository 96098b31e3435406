//! Groups the slots into areas of the frame. Spill slots that are never live together share one, and so
//! do [locals](super::lifetimes).

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Imm, SlotKind};
use eggress_ir::target::Effect;
use eggress_ir::{Block, Rank, Slot};
use rangemap::RangeSet;

use super::lifetimes;

/// The liveness walks visit at most this many blocks per instruction; the slots left over then share nothing.
const VISITS_PER_INSTRUCTION: usize = 64;

/// As many areas are tried per instruction. After that, a slot tries only this many of the newest.
const LAST_AREAS_TRIED: usize = 64;

/// Slots that start at one address.
pub struct Area {
    pub slots: Vec<Slot>,
    /// The price of the instructions that name them.
    pub weight: f64,
    /// The greatest among the slots, like the next two.
    pub size: u64,
    pub align: u64,
    pub rank: Rank,
}

impl Area {
    fn new(function: &Function, weights: &SecondaryMap<Slot, f64>, slots: Vec<Slot>) -> Self {
        let mut area = Self { slots, weight: 0.0, size: 0, align: 1, rank: Rank::Plain };
        for &slot in &area.slots {
            let data = function.slots[slot];
            area.weight += weights[slot];
            (area.size, area.align, area.rank) =
                (area.size.max(data.size), area.align.max(data.align), area.rank.max(data.rank));
        }
        area
    }
}

pub struct Sharing {
    /// Holds the locals and spill slots that some instruction names.
    pub areas: Vec<Area>,
    /// The blocks that a spilled value enters.
    pub occupied: SecondaryMap<Block, bool>,
}

#[derive(Clone, Copy)]
struct Access {
    block: Block,
    position: u32,
    stores: bool,
}

pub fn share_slots(function: &Function, cfg: &Cfg, price: impl Fn(Block) -> f64) -> Sharing {
    let mut accesses = SecondaryMap::<Slot, Vec<Access>>::new();
    let mut weights = SecondaryMap::<Slot, f64>::new();
    let mut extents = SecondaryMap::with_default(0..0);
    let mut position = 0;
    for (block, data) in &function.blocks {
        extents[block] = position..position + data.insts.len() as u32;
        for inst in &data.insts {
            if let Imm::Slot(slot, _) = inst.imm {
                accesses[slot].push(Access { block, position, stores: inst.opcode.info().effect == Effect::Store });
                weights[slot] += price(block);
            }
            position += 1;
        }
    }
    let used = |kind| {
        let accesses = &accesses;
        function.slots.keys().filter(move |&slot| function.slots[slot].kind == kind && !accesses[slot].is_empty())
    };

    let mut spills: Vec<Slot> = used(SlotKind::Spill).collect();
    spills.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));

    let budget = if function.calls_returns_twice() { 0 } else { VISITS_PER_INSTRUCTION * position as usize };
    let mut tries = budget;
    let mut walk = Walk { cfg, extents, budget, stored: SecondaryMap::new(), left: SecondaryMap::new() };
    let mut occupied = SecondaryMap::new();
    let mut shared: Vec<(Vec<Slot>, RangeSet<u32>)> = Vec::new();
    let mut groups = lifetimes::group(function, cfg, used(SlotKind::Local).collect());
    for slot in spills {
        if walk.budget == 0 {
            groups.push(vec![slot]);
            occupied = SecondaryMap::with_default(true);
            continue;
        }
        let ranges = walk.live_ranges(slot, &accesses[slot], &mut occupied);
        let first = if tries > 0 { 0 } else { shared.len().saturating_sub(LAST_AREAS_TRIED) };
        let is_free = |&index: &usize| !ranges.iter().any(|range| shared[index].1.overlaps(range));
        let index = (first..shared.len()).find(is_free).unwrap_or(shared.len());
        tries = tries.saturating_sub(index - first);
        if index == shared.len() {
            shared.push(Default::default());
        }
        shared[index].0.push(slot);
        shared[index].1.extend(ranges);
    }
    groups.extend(shared.into_iter().map(|(group, _)| group));
    Sharing { areas: groups.into_iter().map(|slots| Area::new(function, &weights, slots)).collect(), occupied }
}

/// Walks back from the loads of one slot to its stores.
struct Walk<'a> {
    cfg: &'a Cfg,
    extents: SecondaryMap<Block, Range<u32>>,
    budget: usize,
    /// The slot last walked that a block stores to, with the position of the last such store.
    stored: SecondaryMap<Block, Option<(Slot, u32)>>,
    /// The slot last found to be live at a block's end.
    left: SecondaryMap<Block, Option<Slot>>,
}

impl Walk<'_> {
    fn live_ranges(
        &mut self,
        slot: Slot,
        accesses: &[Access],
        occupied: &mut SecondaryMap<Block, bool>,
    ) -> RangeSet<u32> {
        let (mut ranges, mut entered) = (RangeSet::new(), Vec::new());
        for &Access { block, position, stores } in accesses {
            if stores {
                self.stored[block] = Some((slot, position));
            }
            ranges.insert(self.start(slot, block, &mut entered)..position + 1);
        }
        entered.dedup();
        while let Some(block) = entered.pop() {
            occupied[block] = true;
            for source in self.cfg.predecessors(block) {
                self.budget = self.budget.saturating_sub(1);
                if self.left[source].replace(slot) != Some(slot) {
                    ranges.insert(self.start(slot, source, &mut entered)..self.extents[source].end);
                }
            }
        }
        ranges
    }

    /// Where the slot's present value starts within `block`. If that is its top, the block joins `entered`.
    fn start(&self, slot: Slot, block: Block, entered: &mut Vec<Block>) -> u32 {
        match self.stored[block] {
            Some((stored, position)) if stored == slot => position,
            _ => {
                entered.push(block);
                self.extents[block].start
            }
        }
    }
}
