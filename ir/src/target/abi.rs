//! The calling conventions of the psABI, and the roles that they give the registers.

use super::{Class, Extension, Isa, Reg, RegSet, Target, Xlen};
use crate::Float;

crate::named_enum! {
    /// The psABI's calling conventions.
    pub enum Abi {
        Ilp32 = "ilp32",
        Ilp32f = "ilp32f",
        Ilp32d = "ilp32d",
        Lp64 = "lp64",
        Lp64f = "lp64f",
        Lp64d = "lp64d",
    }
}

impl Abi {
    /// The one that passes the most in registers on this ISA, as compilers choose by default.
    pub fn natural(isa: Isa) -> Abi {
        let suits = |abi: &&Abi| abi.xlen() == isa.xlen && isa.has(abi.extension());
        *Abi::ALL.iter().rfind(suits).expect("every ISA suits the integer convention")
    }

    /// The width of the registers that it is for.
    pub const fn xlen(self) -> Xlen {
        if matches!(self, Abi::Ilp32 | Abi::Ilp32f | Abi::Ilp32d) { Xlen::Rv32 } else { Xlen::Rv64 }
    }

    /// The widest format that is passed in floating-point registers, and that the callee-saved ones keep.
    pub const fn float(self) -> Option<Float> {
        match self {
            Abi::Ilp32 | Abi::Lp64 => None,
            Abi::Ilp32f | Abi::Lp64f => Some(Float::Single),
            Abi::Ilp32d | Abi::Lp64d => Some(Float::Double),
        }
    }

    /// What the ISA must have.
    pub const fn extension(self) -> Extension {
        match self.float() {
            None => Extension::I,
            Some(Float::Single) => Extension::F,
            Some(_) => Extension::D,
        }
    }
}

impl Target {
    /// The registers that a function must save before it changes them. `ra` is not among them, though it needs the same.
    pub fn callee_saved(self) -> RegSet {
        let floats = if self.abi.float().is_some() { RegSet::EMPTY } else { RegSet::of_class(Class::Float) };
        RegSet::CALLEE_SAVED - floats
    }

    /// What a call clobbers, `ra` included.
    pub fn caller_saved(self) -> RegSet {
        self.registers() - self.callee_saved()
    }

    /// The registers that can hold a value.
    pub fn allocatable(self) -> RegSet {
        // Where the ABI keeps only the low half of a callee-saved register, a double would not outlast a call in it.
        let keeps_half = self.abi.float() == Some(Float::Single) && self.has(Extension::D);
        let unfit = if keeps_half { self.callee_saved() & RegSet::of_class(Class::Float) } else { RegSet::EMPTY };
        self.registers() - unfit
    }

    /// Every register that the machine has, but for zero, sp, gp and tp.
    pub fn registers(self) -> RegSet {
        let floats = if self.has(Extension::F) { RegSet::of_class(Class::Float) } else { RegSet::EMPTY };
        (RegSet::of_class(Class::Int) | floats) - RegSet::from_iter([Reg::ZERO, Reg::SP, Reg::GP, Reg::TP])
    }
}
