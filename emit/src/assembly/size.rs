//! How many bytes the assembler makes of an instruction. Linker relaxation only ever takes some away.

use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::target::{Opcode, Reg, RegSet, constant_steps};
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

/// With one of these, inline assembly can have any size.
const EXPANDING_DIRECTIVES: [&str; 11] =
    [".space", ".skip", ".zero", ".fill", ".nops", ".rept", ".irp", ".incbin", ".include", ".org", ".macro"];

/// Whether a function that has not been allocated yet could outgrow the reach of `j`.
pub fn may_need_far_jumps(function: &Function) -> bool {
    let bytes = |inst: &Inst| match &inst.imm {
        Imm::Asm(asm) => asm_bytes(asm),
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

/// An upper bound, which is exact for plain instructions. Branches and jumps count in their short forms.
pub fn inst_bytes(inst: &Inst) -> u64 {
    let reg = |index| inst.operands.get(index).map_or(Reg::ZERO, register);
    match (inst.opcode, &inst.imm) {
        (_, Imm::Asm(asm)) => asm_bytes(asm),

        (Opcode::Ret | Opcode::Unreachable, _) => 2,
        (Opcode::Li, &Imm::Int(value)) => {
            let sources = std::iter::once(Reg::ZERO).chain(std::iter::repeat(reg(0)));
            let steps = constant_steps(value).into_iter().zip(sources);
            steps.map(|((opcode, imm), source)| plain_bytes(opcode, [reg(0), source, Reg::ZERO], imm)).sum()
        }
        (Opcode::JumpTable, _) => 24,
        (Opcode::CmpxchgW | Opcode::CmpxchgD, _) => 16,
        (Opcode::LaTlsLe | Opcode::LaTlsIe, _) => 12,
        (_, Imm::Call(site)) => site.callee.as_ref().map_or(2, |_| 10),
        (Opcode::Select | Opcode::Fselect, _) | (_, Imm::Symbol(..) | Imm::Pool(_)) => 8,
        (opcode, &Imm::Int(imm)) => plain_bytes(opcode, [0, 1, 2].map(reg), imm),
        (opcode, _) => plain_bytes(opcode, [0, 1, 2].map(reg), 0),
    }
}

fn plain_bytes(opcode: Opcode, [a, b, c]: [Reg; 3], imm: i64) -> u64 {
    use Opcode::*;
    let low = |reg| RegSet::COMPRESSIBLE.contains(reg);
    let small = (-32..32).contains(&imm);
    let scaled = |unit: i64, count: i64| imm % unit == 0 && (0..unit * count).contains(&imm);
    let addressable = |unit| if b == Reg::SP { scaled(unit, 64) } else { low(a) && low(b) && scaled(unit, 32) };
    let compressed = match opcode {
        Mv => true,
        Addi if b == Reg::ZERO => small,
        Addi if a == Reg::SP && b == Reg::SP => imm % 16 == 0 && (-512..512).contains(&imm),
        Addi => imm == 0 || (a == b && small) || (b == Reg::SP && low(a) && scaled(4, 256)),
        Addiw => a == b && small,
        Lui => imm != 0 && !(32..0xfffe0).contains(&imm),
        Slli => a == b && imm != 0,
        Srli | Srai => a == b && low(a) && imm != 0,
        Andi => a == b && low(a) && small,
        Add => (a == b || a == c) && b != Reg::ZERO && c != Reg::ZERO,
        And | Or | Xor | Addw => (a == b || a == c) && low(b) && low(c),
        Sub | Subw => a == b && low(b) && low(c),
        Lw | Sw => addressable(4),
        Ld | Sd | Fld | Fsd => addressable(8),
        _ => false,
    };
    if compressed { 2 } else { 4 }
}
