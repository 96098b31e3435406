//! The rules that one instruction's registers must obey among themselves.

use eggress_ir::machine::{Constraint, Function, Imm, Inst, Operand, Role};
use eggress_ir::target::{Class, Extension, Opcode, Reg, Target, Xlen};

use super::Fault;
use super::address::STACK_ALIGN;

pub fn check(function: &Function, inst: &Inst) -> Result<(), Fault> {
    let target = function.target;
    // Zfhmin has this only beside D.
    let lacks_double = inst.opcode == Opcode::FcvtHD && !target.has(Extension::D);
    if !target.has_opcode(inst.opcode) || lacks_double {
        return Err(Fault::NotInIsa { opcode: inst.opcode, isa: target.isa });
    }
    match inst.imm {
        Imm::Moves(_) => return Err(Fault::Changed("a parallel move is left")),
        Imm::Slot(..) => return Err(Fault::Changed("a slot operand is left")),
        Imm::Int(imm) if !fits(target, inst.opcode, imm) => {
            return Err(Fault::Changed("an immediate does not fit its field"));
        }
        _ => {}
    }
    if inst.opcode == Opcode::Probe && !is_sound_probe(inst) {
        return Err(Fault::StackPointer("is not lowered by a probe in aligned steps"));
    }
    for operand in 0..inst.operands.len() {
        if let Some(rule) = broken_rule(function, inst, operand) {
            return Err(Fault::Constraint { operand, rule });
        }
    }
    Ok(())
}

fn is_sound_probe(inst: &Inst) -> bool {
    matches!(inst.imm, Imm::Int(step @ ..0) if step % STACK_ALIGN == 0)
        && matches!(inst.operands[..], [sp, limit] if sp.reg == Some(Reg::SP) && limit.reg != Some(Reg::SP))
}

fn fits(target: Target, opcode: Opcode, imm: i64) -> bool {
    match opcode {
        Opcode::Li => target.xlen() == Xlen::Rv64 || i32::try_from(imm).is_ok(),
        _ => opcode.info().immediate.range(target.xlen()).is_none_or(|range| range.contains(&imm)),
    }
}

fn broken_rule(function: &Function, inst: &Inst, index: usize) -> Option<&'static str> {
    let operand = inst.operands[index];
    let Some(reg) = operand.reg else { return Some("has no register") };
    let tied_def = if let Constraint::Tied(def) = operand.constraint { inst.operands.get(def as usize) } else { None };
    let sharing = || {
        let others = inst.operands.iter().enumerate().filter(move |&(position, _)| position != index);
        others.map(|(_, other)| other).filter(move |other| other.reg == Some(reg))
    };
    let is_fixed = |operand: &Operand| matches!(operand.constraint, Constraint::Fixed(_));
    let is_asm = matches!(inst.imm, Imm::Asm(_));
    let needs_t1 = inst.opcode == Opcode::Tail && matches!(&inst.imm, Imm::Call(site) if site.callee.is_some());

    Some(match operand.value {
        _ if reg.class() == Class::Float && !function.target.has(Extension::F) => {
            "is in a register that the machine lacks"
        }
        None if operand.is_def() && matches!(reg, Reg::GP | Reg::TP) => "writes a register that is never allocated",
        None => return None,
        Some(value) if function.values[value] != reg.class() => "is in the wrong register file",
        _ if operand.is_def() && !function.target.registers().contains(reg) => {
            "is in a register that is never allocated"
        }
        _ if is_fixed(&operand) && operand.constraint != Constraint::Fixed(reg) => "is not in its fixed register",
        _ if tied_def.is_some_and(|def| def.reg != Some(reg)) => "is not in the register to which it is tied",
        _ if operand.is_def() && sharing().any(|other| other.is_def()) => "shares a register with another definition",
        _ if operand.role == Role::EarlyDef
            && sharing().any(|other| other.constraint != Constraint::Tied(index as u8)) =>
        {
            "is written early, over a register that is still to be read"
        }
        _ if is_asm && inst.clobbers.contains(reg) && !is_fixed(&operand) && !tied_def.is_some_and(is_fixed) => {
            "is in a register that the assembly clobbers"
        }
        _ if needs_t1 && reg == Reg::T1 => "is in t1, which a direct tail call overwrites",
        _ => return None,
    })
}
