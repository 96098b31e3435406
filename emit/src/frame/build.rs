//! The instructions that the frame pass adds. All their operands are bare registers.

use eggress_ir::machine::{Imm, Inst, Operand, Origin, Role};
use eggress_ir::target::{Opcode, Reg, Target};

pub fn def(reg: Reg) -> Operand {
    Operand::bare(reg, Role::Def)
}

pub fn read(reg: Reg) -> Operand {
    Operand::bare(reg, Role::Use)
}

pub fn with_imm(opcode: Opcode, to: Reg, from: Reg, imm: i64) -> Inst {
    Inst::new(opcode, [def(to), read(from)], Imm::Int(imm)).with_origin(Origin::Frame)
}

pub fn addi(to: Reg, from: Reg, imm: i64) -> Inst {
    with_imm(Opcode::Addi, to, from, imm)
}

pub fn binary(opcode: Opcode, to: Reg, left: Reg, right: Reg) -> Inst {
    Inst::new(opcode, [def(to), read(left), read(right)], Imm::None).with_origin(Origin::Frame)
}

pub fn li(to: Reg, value: i64) -> Inst {
    Inst::new(Opcode::Li, [def(to)], Imm::Int(value)).with_origin(Origin::Frame)
}

pub fn copy(target: Target, to: Reg, from: Reg, origin: Origin) -> Inst {
    Inst::new(target.transfers(to.class()).copy, [def(to), read(from)], Imm::None).with_origin(origin)
}

pub fn store(target: Target, reg: Reg, base: Reg, offset: Imm, origin: Origin) -> Inst {
    Inst::new(target.transfers(reg.class()).store, [read(reg), read(base)], offset).with_origin(origin)
}

pub fn load(target: Target, reg: Reg, base: Reg, offset: Imm, origin: Origin) -> Inst {
    Inst::new(target.transfers(reg.class()).load, [def(reg), read(base)], offset).with_origin(origin)
}

/// An offset as a register holds it. Addresses wrap around, so this changes no sum.
pub fn wrapped(target: Target, offset: i64) -> i64 {
    let unused = 64 - target.xlen().bits();
    offset << unused >> unused
}
