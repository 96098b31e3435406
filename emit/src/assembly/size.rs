//! How many bytes the assembler makes of an instruction. Linker relaxation only ever takes some away.

use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::target::{Extension, Opcode, Reg, Target};
use eggress_ir::{AsmPiece, InlineAsm};

use crate::registers::register;

/// How far a conditional branch reaches, forwards or backwards.
pub const BRANCH_REACH: u64 = 4094;

/// How far `j` reaches.
pub const JUMP_REACH: u64 = (1 << 20) - 2;

/// A generous guess at what an operand or a block argument grows to, with its spill code.
const BYTES_PER_OPERAND: u64 = 8;

/// The most that one line of inline assembly, a 64-bit `li`, expands to.
const BYTES_PER_STATEMENT: u64 = 32;

/// The check of a callee's type: a load, a constant, a branch and a breakpoint.
const TYPE_CHECK_BYTES: u64 = 20;

/// With one of these, inline assembly can have any size.
const EXPANDING_DIRECTIVES: [&str; 11] =
    [".space", ".skip", ".zero", ".fill", ".nops", ".rept", ".irp", ".incbin", ".include", ".org", ".macro"];

/// Whether a function that has not been allocated yet could outgrow the reach of `j`.
pub fn may_need_far_jumps(function: &Function) -> bool {
    let bytes = |inst: &Inst| match &inst.imm {
        Imm::Asm(asm) => asm_bytes(asm),
        Imm::Call(site) if site.kcfi.is_some() => {
            TYPE_CHECK_BYTES + BYTES_PER_OPERAND * (1 + inst.operands.len() as u64)
        }
        _ => 4 * u64::from(inst.cost().min(8)) + BYTES_PER_OPERAND * inst.operands.len() as u64,
    };
    let args: usize = function.blocks.values().flat_map(|data| &data.edges).map(|edge| edge.args.len()).sum();
    function.insts().map(bytes).sum::<u64>() + BYTES_PER_OPERAND * args as u64 > JUMP_REACH
}

fn asm_bytes(asm: &InlineAsm) -> u64 {
    let texts =
        asm.template.iter().filter_map(|piece| if let AsmPiece::Text(text) = piece { Some(text) } else { None });
    let text: String = texts.map(|text| String::from_utf8_lossy(text)).collect();
    if EXPANDING_DIRECTIVES.iter().any(|directive| text.contains(directive)) {
        return JUMP_REACH + 2;
    }
    BYTES_PER_STATEMENT * text.split(['\n', ';']).filter(|statement| !statement.trim().is_empty()).count() as u64
}

/// The size of the shortest instruction, to which all are aligned.
pub fn least_bytes(target: Target) -> u64 {
    if target.has(Extension::C) { 2 } else { 4 }
}

/// An upper bound, which is exact for plain instructions. Branches and jumps count in their short forms.
pub fn inst_bytes(target: Target, inst: &Inst) -> u64 {
    let reg = |index| inst.operands.get(index).map_or(Reg::ZERO, register);
    match (inst.opcode, &inst.imm) {
        (_, Imm::Asm(asm)) => asm_bytes(asm),
        (_, &Imm::Vector(rvv)) => super::vector::bytes(rvv),
        (Opcode::Label, _) => 0,
        (Opcode::Unreachable, _) => least_bytes(target),
        (Opcode::Li, &Imm::Int(value)) => {
            let sources = std::iter::once(Reg::ZERO).chain(std::iter::repeat(reg(0)));
            let steps = target.constant_steps(value).into_iter().zip(sources);
            steps.map(|((opcode, imm), source)| target.bytes(opcode, [reg(0), source, Reg::ZERO], imm)).sum()
        }
        (Opcode::JumpTable, _) => 24 + least_bytes(target),
        (_, Imm::Call(site)) => match (&site.callee, site.kcfi) {
            (Some(_), _) => 8 + least_bytes(target),
            (None, Some(_)) => TYPE_CHECK_BYTES + least_bytes(target),
            (None, None) => least_bytes(target),
        },
        (opcode, Imm::Symbol(..) | Imm::Pool(_)) if opcode.access_bytes().is_some() => 8,
        (opcode, &Imm::Int(imm)) => target.bytes(opcode, [0, 1, 2].map(reg), imm),
        (opcode, _) => target.bytes(opcode, [0, 1, 2].map(reg), 0),
    }
}
