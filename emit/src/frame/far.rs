//! Splits the offsets and the changes of sp that do not fit twelve bits.

use std::ops::RangeInclusive;

use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Imm, Inst, Origin};
use eggress_ir::target::{Class, Opcode, Reg, RegSet, Target, fits_imm12};

use super::build::{addi, binary, li, load, read, store, wrapped};
use crate::registers::{expand_insts, live_before, reads, register, scavenge};

/// The largest 12-bit step that keeps sp aligned.
const STEP: i64 = 2032;

/// The offsets that two 12-bit immediates reach.
pub const TWO_STEPS: RangeInclusive<i64> = -2 * STEP..=2 * STEP;

fn far_offset(inst: &Inst) -> Option<i64> {
    let Imm::Int(offset) = inst.imm else { return None };
    let has_field = matches!(inst.opcode, Opcode::Addi | Opcode::Andi) || inst.opcode.access_bytes().is_some();
    (has_field && !fits_imm12(offset)).then_some(offset)
}

pub fn legalise(function: &mut Function, cfg: &Cfg, emergency: Option<(Reg, i64)>) {
    let Some((pointer, place)) = emergency else { return };
    let target = function.target;
    let is_far = |inst: &Inst| far_offset(inst).is_some();
    expand_insts(&mut function.blocks, cfg, is_far, |inst, live_after, code| {
        let offset = far_offset(&inst).expect("only far offsets are expanded");
        let result = inst.operands.first().filter(|operand| operand.is_def()).map(register);
        if result == Some(Reg::SP) && inst.opcode == Opcode::Addi && TWO_STEPS.contains(&offset) {
            let step = STEP * offset.signum();
            code.extend([step, offset - step].map(|step| addi(Reg::SP, Reg::SP, step)));
            return;
        }
        // Not s0, since the unwinding tables take `addi s0, sp` for the start of a frame pointer.
        let unfit = reads(&inst) | RegSet::from_iter([Reg::ZERO, Reg::SP, Reg::FP]);
        let own = result.filter(|&reg| reg.class() == Class::Int && !unfit.contains(reg));
        if let Some(scratch) = own.or_else(|| scavenge(target, Class::Int, live_before(&inst, live_after))) {
            split(target, inst, offset, scratch, code);
        } else {
            let victim = scavenge(target, Class::Int, reads(&inst)).expect("one instruction reads few registers");
            code.push(store(target, victim, pointer, Imm::Int(place), Origin::Frame));
            split(target, inst, offset, victim, code);
            code.push(load(target, victim, pointer, Imm::Int(place), Origin::Frame));
        }
    });
}

fn split(target: Target, mut inst: Inst, offset: i64, scratch: Reg, code: &mut Vec<Inst>) {
    let first = register(&inst.operands[0]);
    if inst.opcode == Opcode::Andi || (inst.operands[0].is_def() && first == Reg::SP) {
        let opcode = if inst.opcode == Opcode::Andi { Opcode::And } else { Opcode::Add };
        code.extend([li(scratch, offset), binary(opcode, first, register(&inst.operands[1]), scratch)]);
        return;
    }
    let base = register(&std::mem::replace(&mut inst.operands[1], read(scratch)));
    let rest = if TWO_STEPS.contains(&offset) {
        code.push(addi(scratch, base, STEP * offset.signum()));
        offset - STEP * offset.signum()
    } else {
        let low = offset << 52 >> 52;
        let high = wrapped(target, offset.wrapping_sub(low));
        code.extend([li(scratch, high), binary(Opcode::Add, scratch, scratch, base)]);
        low
    };
    code.push(Inst { imm: Imm::Int(rest), ..inst });
}
