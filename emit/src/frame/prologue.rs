//! Writes the frame into the code: saves and restores on the borders of their regions, and addresses for slots.

use eggress_ir::machine::{Function, Imm, Inst, Origin, SlotData};
use eggress_ir::target::{Class, Opcode, Reg, RegSet};
use eggress_ir::{Block, Blocks, ENTRY};

use super::build::{addi, copy, def, load, read, store, with_imm, wrapped};
use super::layout::Layout;
use super::shape::STACK_ALIGN;
use super::shrink_wrap::Active;
use crate::Error;
use crate::registers::{register, scavenge};

pub fn returns(terminator: &Inst) -> bool {
    matches!(terminator.opcode, Opcode::Ret | Opcode::Tail)
}

/// The block that runs exactly when this edge is taken. No edge is critical, so there is one.
pub fn edge_site(blocks: &Blocks<Inst>, from: Block, to: Block) -> Block {
    if blocks[from].terminator().opcode == Opcode::J { from } else { to }
}

pub fn insert(function: &mut Function, layout: &Layout, active: &Active) -> Result<(), Error> {
    let Function { blocks, slots, .. } = function;
    let limit = probe_limit(layout, &blocks[ENTRY].insts[0])?;
    for (block, data) in blocks.iter_mut() {
        let allocated = active[block].contains(Reg::SP);
        for inst in &mut data.insts {
            if let Imm::Slot(slot, offset) = inst.imm {
                place_slot(inst, slots[slot], offset, layout, allocated);
            }
        }
        if layout.shape.has_frame_pointer() || data.insts.iter().any(|inst| inst.opcode == Opcode::StackSave) {
            for inst in std::mem::take(&mut data.insts) {
                expand_stack_operation(inst, layout, &mut data.insts);
            }
        }
    }
    insert_at_start(&mut blocks[ENTRY].insts, transition(layout, RegSet::EMPTY, active[ENTRY], limit));
    for block in blocks.keys() {
        if returns(blocks[block].terminator()) {
            insert_at_end(&mut blocks[block].insts, transition(layout, active[block], RegSet::EMPTY, None));
        }
        for edge in 0..blocks[block].edges.len() {
            let target = blocks[block].edges[edge].target;
            let code = transition(layout, active[block], active[target], None);
            if edge_site(blocks, block, target) == block {
                insert_at_end(&mut blocks[block].insts, code);
            } else {
                insert_at_start(&mut blocks[target].insts, code);
            }
        }
    }
    Ok(())
}

/// The register for the end of the prologue's probing loop, if it is to have one.
fn probe_limit(layout: &Layout, first: &Inst) -> Result<Option<Reg>, Error> {
    let Layout { target, shape, size, top, .. } = *layout;
    let Some(probing) = shape.probing else { return Ok(None) };
    let received = first.operands.iter().filter(|_| first.opcode == Opcode::Receive).map(register).collect();
    let wanted = shape.realign.is_some() || probing.wants_loop((size - top) as u64);
    let limit = scavenge(target, Class::Int, received).filter(|_| wanted && shape.anchored);
    if limit.is_none() && (shape.realign.is_some() || !probing.can_unroll(size)) {
        return Err(Error::Unsupported("the loop that probes the stack frame needs s0 and one free register".into()));
    }
    Ok(limit)
}

fn insert_at_start(insts: &mut Vec<Inst>, code: Vec<Inst>) {
    let start = usize::from(insts[0].opcode == Opcode::Receive);
    insts.splice(start..start, code);
}

fn insert_at_end(insts: &mut Vec<Inst>, code: Vec<Inst>) {
    let end = insts.len() - 1;
    insts.splice(end..end, code);
}

fn place_slot(inst: &mut Inst, slot: SlotData, offset: i64, layout: &Layout, allocated: bool) {
    let (base, start) = layout.address(slot, allocated);
    inst.imm = Imm::Int(wrapped(layout.target, start.wrapping_add(offset)));
    *inst.operands.last_mut().expect("a slot comes with a base") = read(base);
}

fn expand_stack_operation(inst: Inst, layout: &Layout, code: &mut Vec<Inst>) {
    let operands = &inst.operands;
    let mv = |to, from| Inst::new(Opcode::Mv, [to, from], Imm::None);
    match (inst.opcode, &inst.imm) {
        (Opcode::StackSave, _) => code.push(mv(operands[0], read(Reg::SP))),
        (Opcode::StackRestore, _) => code.push(mv(def(Reg::SP), operands[0])),
        (Opcode::FrameAddress, _) => code.push(mv(operands[0], read(Reg::FP))),
        (Opcode::Alloca, &Imm::Int(align)) => {
            // The outgoing arguments move down with sp, and the new object lies above them.
            let outgoing = layout.shape.outgoing as i64;
            let gap = layout.shape.outgoing.next_multiple_of(STACK_ALIGN.max(align as u64)) as i64;
            // With probes, the new sp is worked out in the result's register first.
            let new_sp = if layout.shape.probing.is_some() { register(&operands[0]) } else { Reg::SP };
            code.push(Inst::new(Opcode::Sub, [def(new_sp), read(Reg::SP), operands[1]], Imm::None));
            code.extend((outgoing != gap).then(|| addi(new_sp, new_sp, outgoing - gap)));
            code.extend((align as u64 > STACK_ALIGN).then(|| with_imm(Opcode::Andi, new_sp, new_sp, -align)));
            code.extend(layout.shape.probing.map(|probing| probing.descend_to(new_sp).with_origin(Origin::Program)));
            code.push(Inst::new(Opcode::Addi, [operands[0], read(Reg::SP)], Imm::Int(gap)));
        }
        _ => code.push(inst),
    }
}

fn move_sp(by: i64) -> Option<Inst> {
    (by != 0).then(|| addi(Reg::SP, Reg::SP, by))
}

/// The code between a place where `from` is on the stack and one where `to` is.
fn transition(layout: &Layout, from: RegSet, to: RegSet, probe_limit: Option<Reg>) -> Vec<Inst> {
    let Layout { target, shape, size, top, .. } = *layout;
    let (opens, closes) = ((to - from).contains(Reg::SP), (from - to).contains(Reg::SP));
    let place = |reg| Imm::Int(layout.save_offset(reg));
    let saves = ((to - from) & layout.saved).iter().map(|reg| store(target, reg, Reg::SP, place(reg), Origin::Save));
    let mut code = if opens { open(layout, saves, probe_limit) } else { saves.collect() };
    if closes && shape.anchored {
        code.push(addi(Reg::SP, Reg::FP, shape.varargs as i64 - top));
    } else if closes {
        code.extend(move_sp(size - top));
    }
    code.extend(((from - to) & layout.saved).iter().map(|reg| load(target, reg, Reg::SP, place(reg), Origin::Restore)));
    if closes {
        code.extend(move_sp(top));
    }
    code
}

fn open(layout: &Layout, saves: impl Iterator<Item = Inst>, probe_limit: Option<Reg>) -> Vec<Inst> {
    let Layout { target, shape, size, top, .. } = *layout;
    let align = |reg| shape.realign.map(|align| with_imm(Opcode::Andi, reg, reg, -(align as i64)));
    let mut code: Vec<Inst> = move_sp(-top).into_iter().chain(saves).collect();
    code.extend(shape.has_frame_pointer().then(|| addi(Reg::FP, Reg::SP, top - shape.varargs as i64)));
    match (shape.probing, probe_limit) {
        (Some(probing), Some(limit)) => {
            code = probing.unroll(target, code);
            code.push(addi(limit, Reg::SP, top - size));
            code.extend(align(limit));
            code.push(probing.descend_to(limit));
        }
        (Some(probing), None) => {
            code.extend(move_sp(top - size));
            code = probing.unroll(target, code);
        }
        (None, _) => code.extend(move_sp(top - size).into_iter().chain(align(Reg::SP))),
    }
    code.extend((shape.base() == Reg::S1).then(|| copy(target, Reg::S1, Reg::SP, Origin::Frame)));
    code
}
