//! The text of each instruction that does not end a block, pseudo-instructions expanded.

use std::collections::BTreeMap;
use std::fmt;

use cranelift_entity::EntityRef;
use eggress_ir::machine::{CallSite, Imm, Inst};
use eggress_ir::target::{Class, Cond, Opcode, Reg, Syntax, Target};
use eggress_ir::typed::Ordering;
use eggress_ir::{AsmPiece, Block, Edge, InlineAsm};

use super::names::needs_quotes;
use super::tables::JumpTable;
use super::text::{Text, put};
use crate::registers::register;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label {
    function: usize,
    number: usize,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".L{}_{}", self.function, self.number)
    }
}

pub struct Code {
    pub target: Target,
    pub text: Text,
    /// The constants that the code loads from memory, by size and bits.
    pub pool: BTreeMap<(u64, u64), Label>,
    pub tables: Vec<JumpTable>,
    /// Where each check of a callee's type stops if it fails.
    pub traps: Vec<Label>,
    /// The next label that names no block.
    unused: Label,
}

impl Code {
    pub fn new(target: Target, function: usize, blocks: usize) -> Self {
        let (text, pool, tables, traps) = Default::default();
        Self { target, text, pool, tables, traps, unused: Label { function, number: blocks } }
    }

    pub fn block_label(&self, block: Block) -> Label {
        Label { number: block.index(), ..self.unused }
    }

    pub fn new_label(&mut self) -> Label {
        self.unused.number += 1;
        Label { number: self.unused.number - 1, ..self.unused }
    }

    pub fn label_here(&mut self) -> Label {
        let label = self.new_label();
        put!(self.text, "{label}:");
        label
    }

    pub fn inst(&mut self, inst: &Inst) {
        let opcode = inst.opcode;
        let reg = |index: usize| register(&inst.operands[index]);
        let text = &mut self.text;
        match (opcode.info().syntax, &inst.imm) {
            (_, &Imm::Vector(rvv)) => super::vector::write(text, inst, rvv),
            (Syntax::Imm, &Imm::Int(imm)) => self.with_imm(opcode, reg(0), reg(inst.operands.len() - 1), imm),
            (Syntax::Memory, Imm::Int(offset)) => put!(text, "\t{opcode}\t{}, {offset}({})", reg(0), reg(1)),
            (Syntax::Memory, _) => self.symbol_access(inst),
            (Syntax::Rounded, Imm::Rounding(mode)) => put!(text, "\t{opcode}\t{}, {}, {mode}", reg(0), reg(1)),
            (Syntax::Atomic, &Imm::Ordering(ordering)) => {
                let suffix = suffix(ordering.acquires(), ordering.releases());
                put!(text, "\t{opcode}{suffix}\t{}, {}, ({})", reg(0), reg(1), reg(2));
            }
            (Syntax::Regs, _) => {
                text.raw("\t").raw(opcode.name());
                for (index, operand) in inst.operands.iter().enumerate() {
                    text.raw(if index == 0 { "\t" } else { ", " }).raw(register(operand).name());
                }
                text.end();
            }
            (_, &Imm::Int(value)) if opcode == Opcode::Li => self.constant(reg(0), value),
            (_, &Imm::Int(step)) if opcode == Opcode::Probe => self.probe(reg(1), step),
            (_, Imm::Symbol(label, _)) if opcode == Opcode::Label => text.symbol(label).raw(":").end(),
            (_, Imm::Symbol(symbol, offset)) => self.address(opcode, reg(0), symbol, *offset),
            (_, &Imm::Ordering(ordering)) if opcode == Opcode::Fence => self.fence(ordering),
            (_, &Imm::Ordering(ordering)) => self.compare_exchange(inst, ordering),
            (_, Imm::Cond(_)) => self.selects(&[inst]),
            (_, Imm::Call(site)) => self.call(inst, site),
            (_, Imm::Asm(asm)) => self.inline_asm(inst, asm, &[]),
            (_, imm) => unreachable!("`{opcode}` with {imm:?} does not outlast the frame pass"),
        }
    }

    fn constant(&mut self, to: Reg, value: i64) {
        for (index, (opcode, imm)) in self.target.constant_steps(value).into_iter().enumerate() {
            self.with_imm(opcode, to, if index == 0 { Reg::ZERO } else { to }, imm);
        }
    }

    fn with_imm(&mut self, opcode: Opcode, to: Reg, from: Reg, imm: i64) {
        match (opcode, from, imm) {
            (Opcode::Lui, ..) => put!(self.text, "\tlui\t{to}, {}", imm & 0xfffff),
            (Opcode::Addi, Reg::ZERO, _) => put!(self.text, "\tli\t{to}, {imm}"),
            (Opcode::Addi, _, 0) => put!(self.text, "\tmv\t{to}, {from}"),
            _ => put!(self.text, "\t{opcode}\t{to}, {from}, {imm}"),
        }
    }

    fn probe(&mut self, limit: Reg, step: i64) {
        let [next, touch, done] = [(); 3].map(|()| self.new_label());
        self.branch(Cond::Ltu, limit, Reg::SP, next);
        self.branch(Cond::Eq, limit, Reg::SP, done);
        // The size was so large that the limit wrapped around. Only the guard page can end this.
        put!(self.text, "\tli\t{limit}, 0\n{next}:\n\taddi\tsp, sp, {step}");
        self.branch(Cond::Ltu, limit, Reg::SP, touch);
        put!(self.text, "\tmv\tsp, {limit}\n{touch}:\n\t{}\tzero, 0(sp)", self.target.transfers(Class::Int).store);
        self.branch(Cond::Ne, limit, Reg::SP, next);
        put!(self.text, "{done}:");
    }

    fn fence(&mut self, ordering: Ordering) {
        match ordering {
            Ordering::Relaxed => {}
            Ordering::Acquire => put!(self.text, "\tfence\tr, rw"),
            Ordering::Release => put!(self.text, "\tfence\trw, w"),
            Ordering::AcqRel => put!(self.text, "\tfence.tso"),
            Ordering::SeqCst => put!(self.text, "\tfence\trw, rw"),
        }
    }

    fn compare_exchange(&mut self, inst: &Inst, ordering: Ordering) {
        let [old, failed, address, expected, new] = [0, 1, 2, 3, 4].map(|index| register(&inst.operands[index]));
        let width = if inst.opcode == Opcode::CmpxchgW { "w" } else { "d" };
        let (retry, done) = (self.label_here(), self.new_label());
        let load = suffix(ordering.acquires(), ordering == Ordering::SeqCst);
        put!(self.text, "\tlr.{width}{load}\t{old}, ({address})");
        self.branch(Cond::Ne, old, expected, done);
        put!(self.text, "\tsc.{width}{}\t{failed}, {new}, ({address})", suffix(false, ordering.releases()));
        self.branch(Cond::Ne, failed, Reg::ZERO, retry);
        put!(self.text, "{done}:");
    }

    pub fn branch(&mut self, cond: Cond, a: Reg, b: Reg, target: Label) {
        match (cond, a, b) {
            // Only this order of the operands has a compressed form.
            (Cond::Eq | Cond::Ne, Reg::ZERO, reg) | (Cond::Eq | Cond::Ne, reg, Reg::ZERO) => {
                put!(self.text, "\t{cond}z\t{reg}, {target}");
            }
            _ => put!(self.text, "\t{cond}\t{a}, {b}, {target}"),
        }
    }

    /// One branch skips the moves of all these selects, which [test the same thing](share_branch).
    pub fn selects(&mut self, run: &[&Inst]) {
        let (cond, a, b) = test(run[0]).expect("a select has a condition");
        let skip = self.new_label();
        self.branch(cond.inverse(), a, b, skip);
        for select in run {
            let (to, from) = (register(&select.operands[0]), register(&select.operands[3]));
            match to.class() {
                Class::Int => self.with_imm(Opcode::Addi, to, from, 0),
                class => put!(self.text, "\t{}\t{to}, {from}", self.target.transfers(class).copy),
            }
        }
        put!(self.text, "{skip}:");
    }

    pub fn call(&mut self, inst: &Inst, site: &CallSite) {
        let (direct, indirect, scratch) =
            if inst.opcode == Opcode::Tail { ("tail", "jr", Reg::T1) } else { ("call", "jalr", Reg::RA) };
        let callee = match &site.callee {
            // clang takes no quoted name after `call`.
            Some(symbol) if needs_quotes(symbol) && !symbol.local_alias => {
                self.address(Opcode::LaGot, scratch, symbol, 0);
                scratch
            }
            Some(symbol) => return self.text.format(format_args!("\t{direct}\t")).address(symbol, 0).end(),
            None => register(inst.operands.last().expect("an indirect call has a callee")),
        };
        if let (None, Some(hash)) = (&site.callee, site.kcfi) {
            self.check_type(callee, hash);
        }
        put!(self.text, "\t{indirect}\t{callee}");
    }

    /// Stops unless the word before the callee's entry is `hash`. A kernel decodes these very instructions.
    fn check_type(&mut self, callee: Reg, hash: u32) {
        let mut free = [Reg::T1, Reg::T2, Reg::new(Class::Int, 28)].into_iter().filter(|&reg| reg != callee);
        let [found, expected] = [(); 2].map(|()| free.next().expect("the callee takes one of the three"));
        put!(self.text, "\tlw\t{found}, -4({callee})");
        self.constant(expected, (hash as i32).into());
        let (trap, passed) = (self.new_label(), self.new_label());
        put!(self.text, "\tbeq\t{found}, {expected}, {passed}\n{trap}:\n\tebreak\n{passed}:");
        self.traps.push(trap);
    }

    pub fn inline_asm(&mut self, inst: &Inst, asm: &InlineAsm, edges: &[Edge]) {
        let unique = self.new_label();
        self.text.raw("\t");
        for piece in &asm.template {
            match *piece {
                AsmPiece::Text(ref text) => self.text.raw(text),
                AsmPiece::Operand(index) => self.text.raw(register(&inst.operands[index as usize]).name()),
                AsmPiece::Label(edge) => {
                    let label = self.block_label(edges[edge as usize].target);
                    self.text.format(format_args!("{label}"))
                }
                AsmPiece::Symbol(ref symbol, offset) => self.text.address(symbol, offset),
                AsmPiece::Unique => self.text.format(format_args!("{}", unique.function << 32 | unique.number)),
            };
        }
        self.text.end();
    }
}

fn suffix(acquires: bool, releases: bool) -> &'static str {
    ["", ".rl", ".aq", ".aqrl"][usize::from(acquires) * 2 + usize::from(releases)]
}

fn test(inst: &Inst) -> Option<(Cond, Reg, Reg)> {
    let (Opcode::Select | Opcode::Fselect, &Imm::Cond(cond)) = (inst.opcode, &inst.imm) else { return None };
    Some((cond, register(&inst.operands[1]), register(&inst.operands[2])))
}

/// Whether both are selects that test the same values.
pub fn share_branch(first: &Inst, second: &Inst) -> bool {
    test(first).is_some_and(|(cond, a, b)| {
        test(second) == Some((cond, a, b)) && ![a, b].contains(&register(&first.operands[0]))
    })
}
