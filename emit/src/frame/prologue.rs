//! Writes the frame into the code: saves and restores on the borders of their regions, and addresses for slots.

use eggress_ir::machine::{Function, Imm, Inst, Origin, SlotData};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Block, Blocks, ENTRY};

use super::build::{addi, copy, def, load, read, store, with_imm, wrapped};
use super::layout::{Layout, STACK_ALIGN};
use super::shrink_wrap::Active;

pub fn returns(terminator: &Inst) -> bool {
    matches!(terminator.opcode, Opcode::Ret | Opcode::Tail)
}

/// The block that runs exactly when this edge is taken. No edge is critical, so there is one.
pub fn edge_site(blocks: &Blocks<Inst>, from: Block, to: Block) -> Block {
    if blocks[from].terminator().opcode == Opcode::J { from } else { to }
}

pub fn insert(function: &mut Function, layout: &Layout, active: &Active) {
    let Function { blocks, slots, .. } = function;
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
    insert_at_start(&mut blocks[ENTRY].insts, transition(layout, RegSet::EMPTY, active[ENTRY]));
    for block in blocks.keys() {
        if returns(blocks[block].terminator()) {
            insert_at_end(&mut blocks[block].insts, transition(layout, active[block], RegSet::EMPTY));
        }
        for edge in 0..blocks[block].edges.len() {
            let target = blocks[block].edges[edge].target;
            let code = transition(layout, active[block], active[target]);
            if edge_site(blocks, block, target) == block {
                insert_at_end(&mut blocks[block].insts, code);
            } else {
                insert_at_start(&mut blocks[target].insts, code);
            }
        }
    }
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
            code.push(Inst::new(Opcode::Sub, [def(Reg::SP), read(Reg::SP), operands[1]], Imm::None));
            code.extend(move_sp(outgoing - gap));
            code.extend((align as u64 > STACK_ALIGN).then(|| with_imm(Opcode::Andi, Reg::SP, Reg::SP, -align)));
            code.push(Inst::new(Opcode::Addi, [operands[0], read(Reg::SP)], Imm::Int(gap)));
        }
        _ => code.push(inst),
    }
}

fn move_sp(by: i64) -> Option<Inst> {
    (by != 0).then(|| addi(Reg::SP, Reg::SP, by))
}

/// The code between a place where `from` is on the stack and one where `to` is.
fn transition(layout: &Layout, from: RegSet, to: RegSet) -> Vec<Inst> {
    let Layout { target, shape, size, top, .. } = *layout;
    let (opens, closes) = ((to - from).contains(Reg::SP), (from - to).contains(Reg::SP));
    let place = |reg| Imm::Int(layout.save_offset(reg));
    let frame_pointer = top - shape.varargs as i64;
    let mut code = Vec::new();
    if opens {
        code.extend(move_sp(-top));
    }
    code.extend(((to - from) & layout.saved).iter().map(|reg| store(target, reg, Reg::SP, place(reg), Origin::Save)));
    if opens && shape.has_frame_pointer() {
        code.push(addi(Reg::FP, Reg::SP, frame_pointer));
        code.extend(move_sp(top - size));
        code.extend(shape.realign.map(|align| with_imm(Opcode::Andi, Reg::SP, Reg::SP, -(align as i64))));
        code.extend((shape.base() == Reg::S1).then(|| copy(target, Reg::S1, Reg::SP, Origin::Frame)));
    }
    if closes && shape.has_frame_pointer() {
        code.push(addi(Reg::SP, Reg::FP, -frame_pointer));
    }
    code.extend(((from - to) & layout.saved).iter().map(|reg| load(target, reg, Reg::SP, place(reg), Origin::Restore)));
    if closes {
        code.extend(move_sp(top));
    }
    code
}
