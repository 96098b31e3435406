//! Chooses, for each saved register and for the frame itself, the region of blocks in which it is on the stack.
//!
//! Any region that holds the blocks that need it is legal: saves go on the edges into it, and restores on the edges
//! out of it and before its returns. A region here is a set of dominator subtrees whose roots lie outside all loops,
//! chosen bottom-up for the least price, so no save is ever in a loop.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators, Loops};
use eggress_ir::machine::{Function, Imm, Inst, SlotKind};
use eggress_ir::target::{Effect, Opcode, Reg, RegSet};
use eggress_ir::{Block, Blocks, ENTRY};

use super::far::TWO_STEPS;
use super::layout::Layout;
use super::prologue::{edge_site, returns};
use crate::registers::{Liveness, writes};

/// The registers that are saved in each block. `sp` among them means that the frame is allocated.
pub type Active = SecondaryMap<Block, RegSet>;

type Region = SecondaryMap<Block, bool>;

pub fn regions(
    function: &Function,
    layout: &Layout,
    occupied: &Region,
    cfg: &Cfg,
    loops: &Loops,
    price: impl Fn(Block) -> f64,
) -> Active {
    let frame = RegSet::of(Reg::SP);
    if layout.size == 0 {
        return Active::new();
    }
    if layout.shape.has_frame_pointer() || function.calls_returns_twice() || function.blocks.len() == 1 {
        return Active::with_default(layout.saved | frame);
    }
    let blocks = &function.blocks;
    let liveness = Liveness::new(blocks, cfg);
    let mut needs = Active::with_capacity(blocks.len());
    for (block, data) in blocks {
        needs[block] = data.insts.iter().fold(liveness.at_start(block), |set, inst| set | writes(inst));
    }
    let placer = Placer { blocks, cfg, loops, dominators: Dominators::new(cfg), price };
    let mut active = Active::with_capacity(blocks.len());
    for reg in layout.saved.iter() {
        placer.place(reg, |block| needs[block].contains(reg), &mut active);
    }
    let in_use = memory_in_use(function, layout, cfg);
    // A larger step needs a free register, which is certain only at the entry and the returns.
    let everywhere = !TWO_STEPS.contains(&layout.size);
    let saving = active.clone();
    placer.place(
        Reg::SP,
        |block| everywhere || in_use[block] || occupied[block] || !saving[block].is_empty(),
        &mut active,
    );
    active
}

/// The blocks that name a slot of the frame, and those in which a pointer may still lead to one.
fn memory_in_use(function: &Function, layout: &Layout, cfg: &Cfg) -> Region {
    let blocks = &function.blocks;
    let having = |test: &dyn Fn(&Inst) -> bool| -> Vec<Block> {
        blocks.keys().filter(|&block| blocks[block].insts.iter().any(test)).collect()
    };
    let kind = |inst: &Inst| if let Imm::Slot(slot, _) = inst.imm { Some(function.slots[slot].kind) } else { None };
    let filled = having(&|inst| matches!(kind(inst), Some(SlotKind::Local | SlotKind::VarArgs | SlotKind::Outgoing)));
    let accessing = having(&|inst| match inst.opcode.info().effect {
        Effect::Pure => false,
        Effect::Terminator => matches!(inst.opcode, Opcode::Invoke | Opcode::AsmGoto),
        _ => !is_marker(inst) && kind(inst) != Some(SlotKind::Incoming),
    });
    let after = closure(filled, |block| blocks[block].successors());
    let mut in_use = closure(accessing, |block| cfg.predecessors(block));
    blocks.keys().for_each(|block| in_use[block] &= after[block]);
    let naming = having(&|inst| {
        inst.opcode == Opcode::StackSave
            || kind(inst).is_some_and(|kind| kind != SlotKind::Incoming || layout.emergency.is_some())
    });
    naming.into_iter().for_each(|block| in_use[block] = true);
    in_use
}

fn is_marker(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Receive | Opcode::LifetimeStart | Opcode::LifetimeEnd | Opcode::Label)
}

fn closure<I: Iterator<Item = Block>>(mut pending: Vec<Block>, neighbours: impl Fn(Block) -> I) -> Region {
    let mut reached = Region::new();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            pending.extend(neighbours(block));
        }
    }
    reached
}

struct Placer<'a, P> {
    blocks: &'a Blocks<Inst>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    dominators: Dominators,
    price: P,
}

impl<P: Fn(Block) -> f64> Placer<'_, P> {
    fn place(&self, reg: Reg, needs: impl Fn(Block) -> bool, active: &mut Active) {
        let region = self.subtrees(needs);
        // Many ways out can make a small region dearer than the whole function.
        let whole = self.boundary_price(&Region::with_default(true)) <= self.boundary_price(&region);
        self.cfg.rpo().iter().filter(|&&block| whole || region[block]).for_each(|&block| active[block].insert(reg));
    }

    fn subtrees(&self, needs: impl Fn(Block) -> bool) -> Region {
        let mut region = Region::with_capacity(self.blocks.len());
        let mut below = SecondaryMap::<Block, f64>::with_capacity(self.blocks.len());
        for &block in self.cfg.rpo().iter().rev() {
            let here = if self.loops.depth(block) == 0 { (self.price)(block) } else { f64::INFINITY };
            region[block] = needs(block) || here <= below[block];
            if let Some(parent) = self.dominators.parent(block) {
                below[parent] += if region[block] { here } else { below[block] };
            }
        }
        // A block that is entered only from the region joins it: one restore then serves all those edges.
        for &block in &self.cfg.rpo()[1..] {
            region[block] |= self.dominators.parent(block).is_some_and(|parent| region[parent])
                || self.cfg.predecessors(block).all(|source| region[source]);
        }
        region
    }

    fn boundary_price(&self, region: &Region) -> f64 {
        let mut total = if region[ENTRY] { (self.price)(ENTRY) } else { 0.0 };
        for &block in self.cfg.rpo() {
            let data = &self.blocks[block];
            let crossing = data.successors().filter(|&next| region[next] != region[block]);
            total += crossing.map(|next| (self.price)(edge_site(self.blocks, block, next))).sum::<f64>();
            if region[block] && returns(data.terminator()) {
                total += (self.price)(block);
            }
        }
        total
    }
}
