//! The text of each instruction that does not end a block, pseudo-instructions expanded.

use std::collections::BTreeMap;
use std::fmt;

use cranelift_entity::EntityRef;
use eggress_ir::machine::{CallSite, Imm, Inst};
use eggress_ir::target::{Class, Cond, Opcode, Reg, Syntax, constant_steps};
use eggress_ir::typed::Ordering;
use eggress_ir::{AsmPiece, Block, Edge, InlineAsm, Symbol};

use super::names::needs_quotes;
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
    pub text: Text,
    /// The constants that the code loads from memory.
    pub pool: BTreeMap<u64, Label>,
    /// The next label that names no block.
    unused: Label,
}

impl Code {
    pub fn new(function: usize, blocks: usize) -> Self {
        Self { text: Text::default(), pool: BTreeMap::new(), unused: Label { function, number: blocks } }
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
            (Syntax::Imm, &Imm::Int(imm)) => self.with_imm(opcode, reg(0), reg(inst.operands.len() - 1), imm),
            (Syntax::Memory, Imm::Int(offset)) => put!(text, "\t{opcode}\t{}, {offset}({})", reg(0), reg(1)),
            (Syntax::Memory, _) => self.relative_access(inst),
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
            (_, &Imm::Int(value)) if opcode == Opcode::Li => {
                for (index, (opcode, imm)) in constant_steps(value).into_iter().enumerate() {
                    self.with_imm(opcode, reg(0), if index == 0 { Reg::ZERO } else { reg(0) }, imm);
                }
            }
            (_, Imm::Symbol(symbol, offset)) => self.address(opcode, reg(0), symbol, *offset),
            (_, &Imm::Ordering(ordering)) if opcode == Opcode::Fence => self.fence(ordering),
            (_, &Imm::Ordering(ordering)) => self.compare_exchange(inst, ordering),
            (_, Imm::Cond(_)) => self.selects(&[inst]),
            (_, Imm::Call(site)) => self.call(inst, site),
            (_, Imm::Asm(asm)) => self.inline_asm(inst, asm, &[]),
            (_, imm) => unreachable!("`{opcode}` with {imm:?} does not outlast the frame pass"),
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

    /// Writes an `auipc`, and returns the label through which the low half finds it.
    fn high(&mut self, to: Reg, relocation: &str, symbol: &Symbol, offset: i64) -> Label {
        let label = self.label_here();
        self.text.format(format_args!("\tauipc\t{to}, %{relocation}(")).address(symbol, offset).raw(")").end();
        label
    }

    fn relative_access(&mut self, inst: &Inst) {
        let reg = register(&inst.operands[0]);
        let base = inst.operands.get(1).map_or(reg, register);
        let high = match inst.imm {
            Imm::Symbol(ref symbol, offset) => self.high(base, "pcrel_hi", symbol, offset),
            Imm::Pool(bits) => {
                let fresh = self.new_label();
                let entry = *self.pool.entry(bits).or_insert(fresh);
                let label = self.label_here();
                put!(self.text, "\tauipc\t{base}, %pcrel_hi({entry})");
                label
            }
            _ => unreachable!("the frame pass leaves no slots"),
        };
        put!(self.text, "\t{}\t{reg}, %pcrel_lo({high})({base})", inst.opcode);
    }

    fn address(&mut self, opcode: Opcode, to: Reg, symbol: &Symbol, offset: i64) {
        let (relocation, loads) = match opcode {
            Opcode::Lla => ("pcrel_hi", false),
            Opcode::LaGot => ("got_pcrel_hi", true),
            Opcode::LaTlsGd => ("tls_gd_pcrel_hi", false),
            Opcode::LaTlsIe => ("tls_ie_pcrel_hi", true),
            _ => {
                let steps = [
                    format!("lui\t{to}, %tprel_hi"),
                    format!("add\t{to}, {to}, tp, %tprel_add"),
                    format!("addi\t{to}, {to}, %tprel_lo"),
                ];
                for step in steps {
                    self.text.format(format_args!("\t{step}(")).address(symbol, offset).raw(")").end();
                }
                return;
            }
        };
        let high = self.high(to, relocation, symbol, offset);
        if loads {
            put!(self.text, "\tld\t{to}, %pcrel_lo({high})({to})");
        } else {
            put!(self.text, "\taddi\t{to}, {to}, %pcrel_lo({high})");
        }
        if opcode == Opcode::LaTlsIe {
            put!(self.text, "\tadd\t{to}, {to}, tp");
        }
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
                Class::Float => put!(self.text, "\tfmv.d\t{to}, {from}"),
            }
        }
        put!(self.text, "{skip}:");
    }

    pub fn call(&mut self, inst: &Inst, site: &CallSite) {
        let (direct, indirect, scratch) =
            if inst.opcode == Opcode::Tail { ("tail", "jr", Reg::T1) } else { ("call", "jalr", Reg::RA) };
        let callee = match &site.callee {
            // clang takes no quoted name after `call`.
            Some(symbol) if needs_quotes(symbol) => {
                self.address(Opcode::LaGot, scratch, symbol, 0);
                scratch
            }
            Some(symbol) => return self.text.format(format_args!("\t{direct}\t")).symbol(symbol).end(),
            None => register(inst.operands.last().expect("an indirect call has a callee")),
        };
        put!(self.text, "\t{indirect}\t{callee}");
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
