//! How many bytes the assembler makes of one instruction.

use super::{Compressed, Extension, Immediate, Opcode, Reg, RegSet, Target, Xlen};

impl Target {
    /// The compressed form that an instruction has on this machine.
    pub fn compressed(self, opcode: Opcode) -> Compressed {
        match opcode.info().compressed {
            _ if !self.has(Extension::C) => Compressed::Never,
            Compressed::AccessOnRv32 if self.xlen() == Xlen::Rv32 => Compressed::Access,
            Compressed::AccessOnRv32 => Compressed::Never,
            form => form,
        }
    }

    /// The size of an instruction with these operands, in the table's order. Those that it lacks are `zero` and 0.
    pub fn bytes(self, opcode: Opcode, [first, second, third]: [Reg; 3], immediate: i64) -> u64 {
        let info = opcode.info();
        let is_narrow = |reg| RegSet::COMPRESSIBLE.contains(reg);
        let is_small = (-32..32).contains(&immediate);
        let is_scaled = |unit: i64, count: i64| immediate % unit == 0 && (0..unit * count).contains(&immediate);
        let is_compressed = match self.compressed(opcode) {
            Compressed::Never | Compressed::AccessOnRv32 => false,
            Compressed::Always => true,
            Compressed::InPlace { commutes, narrow } => {
                let sources = &[second, third][..info.uses.len()];
                (first == second || (commutes && first == third))
                    && sources.iter().all(|&source| if narrow { is_narrow(source) } else { source != Reg::ZERO })
                    && if info.immediate == Immediate::Shift { immediate != 0 } else { is_small }
            }
            Compressed::AddImmediate => match (first, second) {
                (_, Reg::ZERO) => is_small,
                (Reg::SP, Reg::SP) => immediate % 16 == 0 && (-512..512).contains(&immediate),
                (_, Reg::SP) if is_narrow(first) && is_scaled(4, 256) => true,
                _ => immediate == 0 || (first == second && is_small),
            },
            Compressed::Upper => immediate != 0 && !(32..0xfffe0).contains(&immediate),
            Compressed::Access => {
                let unit = opcode.access_bytes().expect("an access has a size").into();
                match second {
                    Reg::SP => is_scaled(unit, 64),
                    _ => is_narrow(first) && is_narrow(second) && is_scaled(unit, 32),
                }
            }
        };
        if is_compressed { 2 } else { 4 * u64::from(info.length) }
    }
}
