//! What instructions do to physical registers, and which of those are live.

use std::borrow::Borrow;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Imm, Inst, Location, Operand, Source};
use eggress_ir::target::{Class, Opcode, Reg, RegSet, Target};
use eggress_ir::{Block, Blocks};

pub fn register(operand: &Operand) -> Reg {
    operand.reg.expect("allocation gives every operand a register")
}

pub fn in_register(location: Location) -> Option<Reg> {
    if let Location::Reg(reg) = location { Some(reg) } else { None }
}

pub fn reads(inst: &Inst) -> RegSet {
    let Imm::Moves(moves) = &inst.imm else {
        return inst.operands.iter().filter(|operand| !operand.is_def()).map(register).collect();
    };
    moves.iter().filter_map(|part| if let Source::At(from) = part.from { in_register(from) } else { None }).collect()
}

/// The registers whose old values are gone after the instruction.
fn defines(inst: &Inst) -> RegSet {
    match &inst.imm {
        Imm::Moves(moves) => moves.iter().filter_map(|part| in_register(part.to)).collect(),
        _ => inst.operands.iter().filter(|operand| operand.is_def()).map(register).collect::<RegSet>() | inst.clobbers,
    }
}

/// The registers that the instruction changes while this function is still running.
pub fn writes(inst: &Inst) -> RegSet {
    match inst.opcode {
        Opcode::Receive | Opcode::Tail => RegSet::EMPTY,
        Opcode::Call | Opcode::Invoke => defines(inst) | RegSet::of(Reg::RA),
        _ => defines(inst),
    }
}

pub fn live_before(inst: &Inst, live_after: RegSet) -> RegSet {
    (live_after - defines(inst)) | reads(inst)
}

/// The registers that hold one of the program's values at the start of each block. The caller's values in callee-saved
/// registers do not count.
pub struct Liveness(SecondaryMap<Block, RegSet>);

impl Liveness {
    pub fn new<I: Borrow<Inst>>(blocks: &Blocks<I>, cfg: &Cfg) -> Self {
        let mut live = Self(SecondaryMap::with_capacity(blocks.len()));
        let mut defined = SecondaryMap::<Block, RegSet>::with_capacity(blocks.len());
        for (block, data) in blocks {
            for inst in data.insts.iter().rev().map(I::borrow) {
                live.0[block] = live_before(inst, live.0[block]);
                defined[block] = defined[block] | defines(inst);
            }
        }
        let mut pending = cfg.rpo().to_vec();
        while let Some(block) = pending.pop() {
            for source in cfg.predecessors(block) {
                let grown = live.0[source] | (live.0[block] - defined[source]);
                if std::mem::replace(&mut live.0[source], grown) != grown {
                    pending.push(source);
                }
            }
        }
        live
    }

    pub fn at_start(&self, block: Block) -> RegSet {
        self.0[block]
    }
}

/// Replaces each instruction that `wanted` picks by what `expand` appends, given the registers live after it.
pub fn expand_insts(
    blocks: &mut Blocks<Inst>,
    cfg: &Cfg,
    wanted: impl Fn(&Inst) -> bool,
    mut expand: impl FnMut(Inst, RegSet, &mut Vec<Inst>),
) {
    let mut liveness = None;
    for block in blocks.keys() {
        if !blocks[block].insts.iter().any(&wanted) {
            continue;
        }
        let liveness = liveness.get_or_insert_with(|| Liveness::new(blocks, cfg));
        let mut live = blocks[block].successors().fold(RegSet::EMPTY, |live, next| live | liveness.at_start(next));
        let mut reversed = Vec::with_capacity(blocks[block].insts.len());
        for inst in std::mem::take(&mut blocks[block].insts).into_iter().rev() {
            let (after, start) = (live, reversed.len());
            live = live_before(&inst, after);
            if wanted(&inst) {
                expand(inst, after, &mut reversed);
                reversed[start..].reverse();
            } else {
                reversed.push(inst);
            }
        }
        reversed.reverse();
        blocks[block].insts = reversed;
    }
}

/// A register outside `busy` that needs no saving, from the compressible ones if possible.
pub fn scavenge(target: Target, class: Class, busy: RegSet) -> Option<Reg> {
    let free = (target.caller_saved() & RegSet::of_class(class)) - RegSet::of(Reg::RA) - busy;
    (free & RegSet::COMPRESSIBLE).first().or(free.first())
}
