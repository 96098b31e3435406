//! The machine, as data.
//!
//! A [`Target`] says which machine a module is for. One [table](Opcode) has a row for each instruction of every
//! machine, and one [cost model](CostModel) prices them. Layout, legality, rules, register sets and costs ask these.

mod abi;
mod class;
mod constant;
mod core;
mod cost;
mod isa;
mod opcode;
mod reg;
mod row;
mod size;
mod vector_unit;

pub use self::core::{Core, Timing, Tune};
pub use abi::Abi;
pub use class::{Class, Group};
pub use constant::{Step, constant_steps};
pub use cost::CostModel;
pub use isa::{Extension, Isa, Xlen};
pub use opcode::Opcode;
pub use reg::{Reg, RegSet};
pub use row::{Compressed, Cond, Effect, Immediate, Info, Rounding, Syntax, Unit};
pub use vector_unit::VectorUnit;

use crate::{Float, Type};

/// A module has one. Each function has its own copy, which may differ in `isa`, `fast_unaligned` and `tune` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The instructions that there are.
    pub isa: Isa,
    /// The calling convention.
    pub abi: Abi,
    /// What the program runs on.
    pub system: System,
    /// What the code is linked into.
    pub relocation: Relocation,
    /// How static code reaches symbols.
    pub code_model: CodeModel,
    /// Variables of at most this many bytes go to the small-data sections.
    pub small_data: u32,
    /// Misaligned loads and stores run at full speed, so they need not be split.
    pub fast_unaligned: bool,
    /// The core to schedule for.
    pub tune: Tune,
}

crate::named_enum! {
    /// What a program runs on.
    pub enum System {
        Linux = "linux",
        BareMetal = "bare",
    }
}

crate::named_enum! {
    /// What the code may be linked into.
    pub enum Relocation {
        /// An executable at a fixed address.
        Static = "static",
        /// An executable at any address.
        Pie = "pie",
        /// That, or a shared library.
        Pic = "pic",
    }
}

crate::named_enum! {
    /// How static code reaches a symbol. Other code is always pc-relative.
    pub enum CodeModel {
        /// By its address, within 2 GiB of zero.
        Medlow = "medlow",
        /// By its distance, within 2 GiB of the code.
        Medany = "medany",
    }
}

/// RV64GC and LP64D on Linux, which is what input that names no target is for.
impl Default for Target {
    fn default() -> Self {
        Self::linux(Isa::general(Xlen::Rv64))
    }
}

impl Target {
    /// Position-independent code, with the ISA's natural ABI.
    pub fn linux(isa: Isa) -> Self {
        Self {
            isa,
            abi: Abi::natural(isa),
            system: System::Linux,
            relocation: Relocation::Pic,
            code_model: CodeModel::Medlow,
            small_data: 0,
            fast_unaligned: false,
            tune: Tune::default(),
        }
    }

    /// Says why the ABI cannot be followed on the ISA, if so.
    pub fn check(self) -> Result<(), String> {
        let Self { isa, abi, .. } = self;
        if abi.xlen() != isa.xlen {
            Err(format!("the ABI `{abi}` is not for `{isa}`"))
        } else if !isa.has(abi.extension()) {
            Err(format!("the ABI `{abi}` needs the extension `{}`, which `{isa}` lacks", abi.extension()))
        } else {
            Ok(())
        }
    }

    /// The width of the registers.
    pub const fn xlen(self) -> Xlen {
        self.isa.xlen
    }

    /// The type of an address, and of every integer after legalisation.
    pub const fn word(self) -> Type {
        self.isa.xlen.word()
    }

    /// Whether code may use an extension.
    pub const fn has(self, extension: Extension) -> bool {
        self.isa.has(extension)
    }

    /// Whether the machine has an instruction.
    pub fn has_opcode(self, opcode: Opcode) -> bool {
        let info = opcode.info();
        self.has(info.extension) && info.xlen.is_none_or(|xlen| xlen == self.xlen())
    }

    /// Whether one register holds this type, as all types do after legalisation.
    pub fn holds(self, ty: &Type) -> bool {
        match *ty {
            Type::Int(bits) => bits == self.xlen().bits(),
            Type::Float(Float::Single) => self.has(Extension::F),
            Type::Float(Float::Double) => self.has(Extension::D),
            Type::Scalable(_) => self.has_vectors() && ty.class().is_some(),
            _ => false,
        }
    }

    /// Whether it has RVV, on the base for which eggress writes that.
    pub fn has_vectors(self) -> bool {
        self.has(Extension::V) && self.xlen() == Xlen::Rv64
    }

    /// The core that code is made for. The generic one is modelled on cores without V, so with V the X60 stands in for it.
    pub fn core(self) -> &'static Core {
        if self.has_vectors() && self.tune == Tune::default() { Tune::SPACEMIT_X60 } else { self.tune }.core()
    }

    /// The size of a scalar register.
    pub const fn register_bytes(self, class: Class) -> u64 {
        match class {
            Class::Int => self.xlen().bytes(),
            Class::Float if self.has(Extension::D) => 8,
            Class::Float => 4,
            Class::Vector(_) => panic!("a vector register has no fixed size"),
        }
    }

    /// The instructions that move a whole scalar register.
    pub const fn transfers(self, class: Class) -> Transfers {
        use Opcode::*;
        let (load, store, copy) = match (class, self.register_bytes(class)) {
            (Class::Int, 4) => (Lw, Sw, Mv),
            (Class::Int, _) => (Ld, Sd, Mv),
            (_, 4) => (Flw, Fsw, FmvS),
            _ => (Fld, Fsd, FmvD),
        };
        Transfers { load, store, copy }
    }

    /// Whether a symbol is reached by its address, and not by its distance from the code.
    pub fn is_absolute(self) -> bool {
        (self.relocation, self.code_model) == (Relocation::Static, CodeModel::Medlow)
    }
}

/// The instructions that move a whole register of one class.
#[derive(Clone, Copy, Debug)]
pub struct Transfers {
    /// From memory.
    pub load: Opcode,
    /// To memory.
    pub store: Opcode,
    /// To another register.
    pub copy: Opcode,
}

/// Whether a value fits the signed 12-bit field of an I-type or S-type instruction.
pub fn fits_imm12(value: i64) -> bool {
    (-2048..2048).contains(&value)
}
