//! Inline assembly. Readers turn immediate and memory constraints into template text, so only registers remain.

use crate::Symbol;
use crate::target::{Class, Reg, RegSet};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InlineAsm {
    pub template: Vec<AsmPiece>,
    pub outputs: Vec<AsmOutput>,
    pub inputs: Vec<AsmInput>,
    pub clobbers: RegSet,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AsmPiece {
    Text(Vec<u8>),
    /// The register of an operand, counting the outputs and then the inputs.
    Operand(u32),
    /// The target of one of an `asm goto`'s edges; edge 0 falls through.
    Label(u32),
    /// A symbol plus an offset.
    Symbol(Symbol, i64),
    /// A number that no other statement in the module has.
    Unique,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AsmOutput {
    pub class: Class,
    pub fixed: Option<Reg>,
    /// Written before every input is read.
    pub early: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AsmInput {
    Any(Class),
    Fixed(Reg),
    /// Shares the register of this output.
    Tied(u8),
}
