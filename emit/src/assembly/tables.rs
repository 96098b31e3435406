//! The data that a function's code reads: its jump tables and its constants.

use eggress_ir::Objective;
use eggress_ir::machine::Inst;
use eggress_ir::target::{Extension, Opcode, Reg, Relocation, Target, Xlen};

use super::code::{Code, Label};
use super::section::{self, Kind, Owner};
use super::text::{number_directive, put};
use crate::registers::register;

/// What a jump table holds.
#[derive(Clone, Copy)]
enum Entry {
    /// An address of this many bytes, which takes the fewest instructions.
    Address(u64),
    /// Four bytes of distance from the table, which is smaller than a long address or one with a dynamic relocation.
    Distance,
}

impl Entry {
    fn new(target: Target, objective: Objective) -> Self {
        match (target.relocation, target.xlen()) {
            _ if target.is_absolute() => Entry::Address(4),
            (Relocation::Static, Xlen::Rv32) => Entry::Address(4),
            _ if objective == Objective::Size => Entry::Distance,
            (_, xlen) => Entry::Address(xlen.bytes()),
        }
    }
}

pub struct JumpTable {
    label: Label,
    entry: Entry,
    targets: Vec<Label>,
}

impl Code {
    pub fn jump_table(&mut self, inst: &Inst, targets: Vec<Label>, objective: Objective) {
        let [base, place, index] = [0, 1, 2].map(|operand| register(&inst.operands[operand]));
        // Processors take a jump through ra or t0 for a return.
        let target = if matches!(place, Reg::RA | Reg::T0) { base } else { place };
        let (label, entry) = (self.new_label(), Entry::new(self.target, objective));
        match entry {
            Entry::Distance => {
                put!(self.text, "\tlla\t{base}, {label}");
                self.add_scaled(place, base, index, 4);
                put!(self.text, "\tlw\t{place}, 0({place})\n\tadd\t{target}, {place}, {base}");
            }
            Entry::Address(bytes) => {
                // The load adds the low half of the table's address. Were the linker to make that gp-relative, it
                // would lose the index.
                put!(self.text, "\t.option\tpush\n\t.option\tnorelax");
                let low = self.direct_high(base, label.to_string().as_bytes());
                self.add_scaled(place, base, index, bytes);
                let load = if bytes == 4 { Opcode::Lw } else { Opcode::Ld };
                put!(self.text.format(format_args!("\t{load}\t{target}, ")).raw(low), "({place})\n\t.option\tpop");
            }
        }
        put!(self.text, "\tjr\t{target}");
        self.tables.push(JumpTable { label, entry, targets });
    }

    fn add_scaled(&mut self, to: Reg, base: Reg, index: Reg, scale: u64) {
        let shift = scale.ilog2();
        if self.target.has(Extension::Zba) {
            put!(self.text, "\tsh{shift}add\t{to}, {index}, {base}");
        } else {
            put!(self.text, "\tslli\t{to}, {index}, {shift}\n\tadd\t{to}, {to}, {base}");
        }
    }

    /// To be called after the function's last instruction.
    pub fn write_tables(&mut self, owner: Owner) {
        let text = &mut self.text;
        for JumpTable { label, entry, targets } in &self.tables {
            let (kind, bytes, from) = match *entry {
                Entry::Address(bytes) => (Kind::of_addresses(self.target), bytes, String::new()),
                Entry::Distance => (Kind::Constant, 4, format!("-{label}")),
            };
            owner.open_beside(text, kind);
            text.align(bytes);
            put!(text, "{label}:");
            targets.iter().for_each(|target| put!(text, "{}{target}{from}", number_directive(bytes)));
        }
        let mut open = None;
        for (&(size, bits), label) in &self.pool {
            if open.replace(size) != Some(size) {
                let is_small = size <= self.target.small_data.into();
                section::open_shared(text, if is_small { Kind::SmallPool(size) } else { Kind::Pool(size) });
                text.align(size);
            }
            put!(text, "{label}:\n{}{:#x}", number_directive(size), bits & u64::MAX >> (64 - 8 * size));
        }
        if !self.traps.is_empty() {
            // A kernel looks a breakpoint up here, to tell a failed check from any other.
            owner.open_listing(text, ".kcfi_traps");
            self.traps.iter().for_each(|trap| put!(text, "\t.word\t{trap}-."));
        }
    }
}
