//! Call frame information, derived from the frame code itself, so that it is right under any order of the blocks.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Imm, Inst, Origin};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Block, ENTRY};

use hashbrown::HashMap;

use super::flow::Flow;
use super::text::{Text, put};
use super::vector_saves;
use crate::registers::register;

/// How to unwind from one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// The stack pointer at entry is `base + offset`.
    base: Reg,
    offset: i64,
    saved: RegSet,
    /// The base is to be s0 while that points into the frame.
    prefers_fp: bool,
    /// What the last `li` of the frame code loaded, which the next instruction may add to sp.
    step: i64,
}

impl State {
    const ENTRY: State = State { base: Reg::SP, offset: 0, saved: RegSet::EMPTY, prefers_fp: false, step: 0 };

    fn apply(&mut self, inst: &Inst) {
        if let Some((saves, group)) = vector_saves::moved(inst) {
            self.saved = if saves { self.saved | group } else { self.saved - group };
        }
        if !matches!(inst.origin, Origin::Save | Origin::Restore | Origin::Frame) {
            return;
        }
        let (first, second) = (register(&inst.operands[0]), inst.operands.get(1).map(register));
        let from_base = second == Some(self.base);
        match (inst.origin, inst.opcode, &inst.imm) {
            (Origin::Save, ..) => self.saved.insert(first),
            (Origin::Restore, ..) => self.saved.remove(first),
            (_, Opcode::Li, &Imm::Int(step)) => self.step = step,
            (_, Opcode::Add, _) if from_base && first == Reg::SP => self.offset -= self.step,
            (_, Opcode::Addi, &Imm::Int(step))
                if from_base && (first == Reg::SP || (first == Reg::FP && self.prefers_fp)) =>
            {
                (self.base, self.offset) = (first, self.offset - step);
            }
            _ => {}
        }
    }
}

/// Whether the instruction does anything to sp but add a constant. In a function with none such, s0 at most links the
/// chain of frames, and inline assembly may change it.
fn loses_sp(inst: &Inst) -> bool {
    let [first, second, ..] = inst.operands[..] else { return false };
    let adds = matches!(inst.opcode, Opcode::Addi | Opcode::Add) && second.reg == Some(Reg::SP);
    first.is_def() && first.reg == Some(Reg::SP) && !adds
}

pub struct Cfi {
    /// Otherwise no directive is written.
    is_wanted: bool,
    at_start: SecondaryMap<Block, State>,
    /// Where each saved register lies, from the stack pointer at entry. It has one place in the whole function.
    places: [i64; 64],
    vector_rules: HashMap<Reg, Vec<u8>>,
    actual: State,
    /// What the directives so far say.
    written: State,
}

impl Cfi {
    pub fn new(flow: &Flow, cfg: &Cfg, is_wanted: bool) -> Self {
        let prefers_fp = flow.values().flat_map(|data| &data.insts).any(|inst| loses_sp(inst));
        let mut at_start = SecondaryMap::with_default(State { prefers_fp, ..State::ENTRY });
        let mut places = [0; 64];
        for &block in cfg.rpo() {
            let mut state = at_start[block];
            for inst in &flow[block].insts {
                if let (Origin::Save, &Imm::Int(offset)) = (inst.origin, &inst.imm) {
                    places[register(&inst.operands[0]).index()] = offset - state.offset;
                }
                state.apply(inst);
            }
            flow[block].successors().for_each(|next| at_start[next] = state);
        }
        let vector_rules = vector_saves::rules(&flow[ENTRY].insts);
        Self { is_wanted, at_start, places, vector_rules, actual: State::ENTRY, written: State::ENTRY }
    }

    /// Writes `.cfi_startproc` or `.cfi_endproc`.
    pub fn bound(&self, which: &str, text: &mut Text) {
        if self.is_wanted {
            put!(text, "\t.cfi_{which}proc");
        }
    }

    pub fn enter(&mut self, block: Block, text: &mut Text) {
        self.actual = self.at_start[block];
        self.flush(text);
    }

    /// To be called before `inst` is written.
    pub fn step(&mut self, inst: &Inst, text: &mut Text) {
        // Within a run of saves or restores, the register and its place hold the same value, so either rule is right.
        let in_run = matches!(inst.origin, Origin::Save | Origin::Restore)
            && (self.actual.base, self.actual.offset) == (self.written.base, self.written.offset);
        if !in_run {
            self.flush(text);
        }
        self.actual.apply(inst);
    }

    pub fn flush(&mut self, text: &mut Text) {
        if !self.is_wanted {
            return;
        }
        let (old, new) = (self.written, self.actual);
        if old.base != new.base {
            put!(text, "\t.cfi_def_cfa {}, {}", new.base, new.offset);
        } else if old.offset != new.offset {
            put!(text, "\t.cfi_def_cfa_offset {}", new.offset);
        }
        for reg in (new.saved - old.saved).iter() {
            match self.vector_rules.get(&reg) {
                Some(rule) => {
                    put!(text, "\t.cfi_escape {}", rule.iter().map(u8::to_string).collect::<Vec<_>>().join(", "))
                }
                // Only code that was written by hand saves where the first block does not tell.
                None if RegSet::VECTORS.contains(reg) => {
                    put!(text, "\t.cfi_undefined {}", vector_saves::dwarf_number(reg))
                }
                None => put!(text, "\t.cfi_offset {reg}, {}", self.places[reg.index()]),
            }
        }
        let restored = old.saved - new.saved;
        (restored - RegSet::VECTORS).iter().for_each(|reg| put!(text, "\t.cfi_restore {reg}"));
        (restored & RegSet::VECTORS)
            .iter()
            .for_each(|reg| put!(text, "\t.cfi_restore {}", vector_saves::dwarf_number(reg)));
        self.written = new;
    }
}
