//! Inline assembly. Readers turn immediate and memory constraints into template text, so only registers remain.

use crate::Symbol;
use crate::target::{Class, Reg, RegSet};

/// A statement of inline assembly.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InlineAsm {
    /// Its text, with the places of its operands.
    pub template: Vec<AsmPiece>,
    /// What it writes.
    pub outputs: Vec<AsmOutput>,
    /// What it reads.
    pub inputs: Vec<AsmInput>,
    /// The other registers that it overwrites.
    pub clobbers: RegSet,
}

impl InlineAsm {
    /// One instruction that typed SSA has no operation for. Its integer result stands between two texts.
    pub fn reading(before: &str, after: &str) -> Self {
        let mut template = vec![AsmPiece::Text(before.into()), AsmPiece::Operand(0)];
        template.extend((!after.is_empty()).then(|| AsmPiece::Text(after.into())));
        Self { template, outputs: vec![AsmOutput { class: Class::Int, fixed: None, early: false }], ..Self::default() }
    }

    /// As [`reading`](Self::reading), for an instruction that ends in one integer operand.
    pub fn writing(before: &str) -> Self {
        let template = vec![AsmPiece::Text(before.into()), AsmPiece::Operand(0)];
        Self { template, inputs: vec![AsmInput::Any(Class::Int)], ..Self::default() }
    }
}

/// A part of a template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AsmPiece {
    /// Text that is copied as it is.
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

/// A register that inline assembly writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AsmOutput {
    /// Its class.
    pub class: Class,
    /// The register, if the statement names one.
    pub fixed: Option<Reg>,
    /// Written before every input is read.
    pub early: bool,
}

/// Where inline assembly takes an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AsmInput {
    /// In any register of this class.
    Any(Class),
    /// In this register.
    Fixed(Reg),
    /// Shares the register of this output.
    Tied(u8),
}
