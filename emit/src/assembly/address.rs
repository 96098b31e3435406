//! How code reaches a symbol: by its address, by its distance, through the GOT, or from the thread pointer.

use eggress_ir::machine::{Imm, Inst};
use eggress_ir::target::{Class, Opcode, Reg, Relocation};
use eggress_ir::{Linkage, Symbol};

use super::code::Code;
use super::text::{Text, put};
use crate::registers::register;

/// `symbol + offset`, as an operand.
fn operand(symbol: &Symbol, offset: i64) -> Vec<u8> {
    let mut text = Text::default();
    text.address(symbol, offset);
    text.0
}

impl Code {
    /// A load or a store that builds its own address.
    pub fn symbol_access(&mut self, inst: &Inst) {
        let reg = register(&inst.operands[0]);
        let base = inst.operands.get(1).map_or(reg, register);
        let place = match inst.imm {
            Imm::Symbol(ref symbol, offset) => operand(symbol, offset),
            Imm::Pool(bits) => {
                let size = u64::from(inst.opcode.access_bytes().expect("a load has a size"));
                let (size, fresh) = (size.max(self.target.xlen().bytes()), self.new_label());
                self.pool.entry((size, bits)).or_insert(fresh).to_string().into_bytes()
            }
            _ => unreachable!("the frame pass leaves no slots"),
        };
        let low = self.direct_high(base, &place);
        put!(self.text.format(format_args!("\t{}\t{reg}, ", inst.opcode)).raw(low), "({base})");
    }

    pub fn address(&mut self, opcode: Opcode, to: Reg, symbol: &Symbol, offset: i64) {
        let place = operand(symbol, offset);
        // At a fixed address, only a null reference can be out of reach, and only of pc-relative code.
        let is_placed = self.target.is_absolute()
            || (self.target.relocation == Relocation::Static && symbol.linkage != Linkage::Weak);
        let (low, loads) = match opcode {
            Opcode::LaGot if !is_placed => (self.relative_high(to, "got_pcrel_hi", &place), true),
            Opcode::Lla | Opcode::LaGot => (self.direct_high(to, &place), false),
            Opcode::LaTlsGd => (self.relative_high(to, "tls_gd_pcrel_hi", &place), false),
            Opcode::LaTlsIe => (self.relative_high(to, "tls_ie_pcrel_hi", &place), true),
            _ => {
                put!(self.text.format(format_args!("\tlui\t{to}, %tprel_hi(")).raw(&place), ")");
                put!(self.text.format(format_args!("\tadd\t{to}, {to}, tp, %tprel_add(")).raw(&place), ")");
                ([b"%tprel_lo(", &place[..], b")"].concat(), false)
            }
        };
        if loads {
            let load = self.target.transfers(Class::Int).load;
            put!(self.text.format(format_args!("\t{load}\t{to}, ")).raw(low), "({to})");
        } else {
            self.text.format(format_args!("\taddi\t{to}, {to}, ")).raw(low).end();
        }
        if opcode == Opcode::LaTlsIe {
            put!(self.text, "\tadd\t{to}, {to}, tp");
        }
    }

    /// Puts the high part of an address in the linked image into `to`, and returns the operand for the low part.
    pub fn direct_high(&mut self, to: Reg, place: &[u8]) -> Vec<u8> {
        if !self.target.is_absolute() {
            return self.relative_high(to, "pcrel_hi", place);
        }
        put!(self.text.format(format_args!("\tlui\t{to}, %hi(")).raw(place), ")");
        [b"%lo(", place, b")"].concat()
    }

    /// The low part finds its symbol through the label of the `auipc`.
    fn relative_high(&mut self, to: Reg, relocation: &str, place: &[u8]) -> Vec<u8> {
        let label = self.label_here();
        put!(self.text.format(format_args!("\tauipc\t{to}, %{relocation}(")).raw(place), ")");
        format!("%pcrel_lo({label})").into_bytes()
    }
}
