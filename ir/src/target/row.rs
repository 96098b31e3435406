//! The columns of the instruction table.

use std::ops::Range;

use super::{Class, Extension, Xlen};

/// One instruction's row.
#[derive(Clone, Copy, Debug)]
pub struct Info {
    /// The classes of the definitions, which come first among the operands.
    pub defs: &'static [Class],
    /// The classes of the uses.
    pub uses: &'static [Class],
    /// What it holds besides registers.
    pub immediate: Immediate,
    /// How its operands are written.
    pub syntax: Syntax,
    /// What it does besides writing its results.
    pub effect: Effect,
    /// The extension that has it.
    pub extension: Extension,
    /// The only width that has it, if not both.
    pub xlen: Option<Xlen>,
    /// The scheduling class.
    pub unit: Unit,
    /// How many four-byte instructions it stands for, before any are compressed.
    pub length: u32,
    /// When it takes only two bytes.
    pub compressed: Compressed,
}

/// What an instruction holds besides registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    /// Nothing.
    None,
    /// A number from -2048 to 2047.
    Signed12,
    /// A bit's position in a register.
    Shift,
    /// A bit's position in 32 bits.
    Shift32,
    /// The upper bits of a constant.
    Unsigned20,
    /// A signed 12-bit offset, a slot or a symbol, for an access of this many bytes.
    Offset(u8),
    /// Any integer that a register holds.
    Integer,
    /// An alignment.
    Alignment,
    /// A rounding mode.
    Rounding,
    /// An atomic ordering.
    Ordering,
    /// A comparison.
    Condition,
    /// A symbol plus an offset.
    Address,
    /// A symbol by itself.
    Symbol,
    /// A stack slot.
    Object,
    /// A jump table.
    Table,
    /// The labels of an indirect jump.
    Labels,
    /// What a call needs.
    Callee,
    /// Inline assembly.
    Template,
    /// A vector instruction.
    Vector,
    /// Parallel moves.
    Moves,
}

impl Immediate {
    /// The numbers that the instruction's field holds, if it has such a field.
    pub fn range(self, xlen: Xlen) -> Option<Range<i64>> {
        match self {
            Immediate::Signed12 | Immediate::Offset(_) => Some(-2048..2048),
            Immediate::Shift => Some(0..xlen.bits().into()),
            Immediate::Shift32 => Some(0..32),
            Immediate::Unsigned20 => Some(0..1 << 20),
            _ => None,
        }
    }
}

/// How the assembler writes an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `name rd, rs1, rs2`
    Regs,
    /// `name rd, rs1, imm`
    Imm,
    /// `name reg, offset(base)`
    Memory,
    /// `name rd, rs1, mode`, from `Imm::Rounding`
    Rounded,
    /// `name.aqrl rd, rs2, (rs1)`
    Atomic,
    /// Expands to a sequence of its own.
    Pseudo,
    /// As `Pseudo`, and the instruction rather than the table says which operands it has.
    Variadic,
}

/// What an instruction does besides writing its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing, so it may move or go.
    Pure,
    /// It reads memory.
    Load,
    /// It writes memory.
    Store,
    /// Keeps its place among loads, stores and its own kind.
    Ordered,
    /// It ends its block.
    Terminator,
}

crate::named_enum! {
    /// Instructions that a core treats alike.
    pub enum Unit {
        Alu = "alu",
/// Shifted sums, rotations, minima, maxima and counts of bits.
Bits = "bits",
        Branch = "branch",
        Multiply = "multiply",
MultiplyWord = "multiply_word",
        Divide = "divide",
        Load = "load",
        Store = "store",
        Atomic = "atomic",
        /// Sums, products and fused products of singles.
Float = "float",
/// The same of doubles.
Double = "double",
        /// Signs, minima, maxima and comparisons of floats.
        FloatSimple = "float_simple",
        /// Conversions, and moves between the register files.
        FloatConvert = "float_convert",
        FloatDivide = "float_divide",
DoubleDivide = "double_divide",
    }
}

/// When the C extension has a two-byte form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compressed {
    /// It has no such form.
    Never,
    /// Whatever its operands are.
    Always,
    /// If the result has the register of the first source, or of either if they commute. With `narrow`, all the
    /// registers must be [compressible](super::RegSet::COMPRESSIBLE). An immediate has six bits.
    InPlace {
        /// Either operand may be the one that is also the result.
        commutes: bool,
        /// The registers must be among x8 to x15.
        narrow: bool,
    },
    /// As `InPlace`, and also as a small constant, a copy, or a sum with sp.
    AddImmediate,
    /// If the immediate is six signed bits, and not zero.
    Upper,
    /// If the offset is a small multiple of the size, and the base is sp or both registers are compressible.
    Access,
    /// As `Access`, on RV32 alone.
    AccessOnRv32,
}

crate::named_enum! {
    /// What a branch compares, named by its mnemonic.
    pub enum Cond {
        Eq = "beq",
        Ne = "bne",
        Lt = "blt",
        Ge = "bge",
        Ltu = "bltu",
        Geu = "bgeu",
    }
}

impl Cond {
    /// The comparison that holds exactly when this one does not.
    pub const fn inverse(self) -> Cond {
        match self {
            Cond::Eq => Cond::Ne,
            Cond::Ne => Cond::Eq,
            Cond::Lt => Cond::Ge,
            Cond::Ge => Cond::Lt,
            Cond::Ltu => Cond::Geu,
            Cond::Geu => Cond::Ltu,
        }
    }

    /// Whether it holds of two sign-extended words.
    pub const fn holds(self, a: u64, b: u64) -> bool {
        match self {
            Cond::Eq => a == b,
            Cond::Ne => a != b,
            Cond::Lt => (a as i64) < b as i64,
            Cond::Ge => a as i64 >= b as i64,
            Cond::Ltu => a < b,
            Cond::Geu => a >= b,
        }
    }
}

crate::named_enum! {
    /// The rounding modes of a conversion.
    pub enum Rounding {
        NearestEven = "rne",
        TowardZero = "rtz",
        Down = "rdn",
        Up = "rup",
        NearestAway = "rmm",
        Dynamic = "dyn",
    }
}
