//! RV64GC: its registers, and one table of its instructions.

mod constant;
mod opcode;
mod reg;

pub use constant::{Step, constant_steps};
pub use opcode::{Cond, Effect, Info, Opcode, Rounding, Syntax};
pub use reg::{Class, Reg, RegSet};

/// Whether a value fits the signed 12-bit field of an I-type or S-type instruction.
pub fn fits_imm12(value: i64) -> bool {
    (-2048..2048).contains(&value)
}
