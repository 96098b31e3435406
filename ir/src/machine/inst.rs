//! Machine instructions. Their constraints are data, so an allocator needs to know no opcode.
//!
//! An instruction acts in this order: it writes its early definitions, reads its uses, destroys its clobber set, and
//! writes its other definitions. So a use or a definition may lie in a clobbered register, and a value that is live
//! across may not. Inline assembly is stricter: only a fixed operand may lie in its clobber set.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Move;
use crate::debug::Loc;
use crate::rvv::Rvv;
use crate::target::{Cond, Effect, Opcode, Reg, RegSet, Rounding, constant_steps};
use crate::typed::Ordering;
use crate::{Aliasing, InlineAsm, Landing, Slot, Symbol, Value};

/// A machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// In the order of the [table](crate::target::Info): definitions, then uses.
    pub operands: SmallVec<[Operand; 3]>,
    /// What it holds besides registers.
    pub imm: Imm,
    /// The registers that it overwrites, besides its definitions.
    pub clobbers: RegSet,
    /// On a load or a store that is known to be neither volatile nor atomic, and so may pass other such.
    pub plain: Option<Aliasing>,
    /// Why it is there.
    pub origin: Origin,
    /// Where it is in the source.
    pub loc: Option<Loc>,
}

/// A register that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// `None` for a bare register, such as `zero` or `sp`, which allocation leaves alone.
    pub value: Option<Value>,
    /// The register, once there is one.
    pub reg: Option<Reg>,
    /// Whether it is read or written.
    pub role: Role,
    /// Which registers it may get.
    pub constraint: Constraint,
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads it.
    Use,
    /// It writes it, after all its reads.
    Def,
    /// Shares its register with no use, except one that is tied to it.
    EarlyDef,
}

/// Which registers an operand may get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// Any of its class.
    Any,
    /// Only this one.
    Fixed(Reg),
    /// On a use: it lies in the register of the definition with this operand number.
    Tied(u8),
}

/// What an instruction holds besides registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Imm {
    /// Nothing.
    #[default]
    None,
    /// A number.
    Int(i64),
    /// A symbol plus an offset.
    Symbol(Symbol, i64),
    /// A slot plus an offset. The base operand is a bare `sp` until `frame` decides.
    Slot(Slot, i64),
    /// The slot that a lifetime marker is about.
    Object(Slot),
    /// The address of these bits in read-only data.
    Pool(u64),
    /// The comparison of a branch or a select.
    Cond(Cond),
    /// A rounding mode.
    Rounding(Rounding),
    /// The ordering of an atomic operation or a fence.
    Ordering(Ordering),
    /// The edge number for each index.
    Table(Arc<[u32]>),
    /// The label of each edge.
    Labels(Arc<[Symbol]>),
    /// What a call needs.
    Call(Arc<CallSite>),
    /// Inline assembly.
    Asm(Arc<InlineAsm>),
    /// A vector instruction.
    Vector(Rvv),
    /// Moves that all happen at once.
    Moves(Vec<Move>),
}

/// What a machine call knows of its callee.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallSite {
    /// `None` for an indirect call.
    pub callee: Option<Symbol>,
    /// The callee is like `setjmp`.
    pub returns_twice: bool,
    /// Present exactly on an `invoke`.
    pub landing: Option<Arc<Landing>>,
    /// As [`Call::kcfi`](crate::typed::Call::kcfi). The check may use any `t` register.
    pub kcfi: Option<u32>,
    /// As [`Call::vector_cc`](crate::typed::Call::vector_cc). Any other call clobbers every vector register.
    pub vector_cc: bool,
}

crate::named_enum! {
    /// Why an instruction is there.
    #[derive(Default)]
    pub enum Origin {
        #[default]
        Program = "program",
        Copy = "copy",
        Spill = "spill",
        Reload = "reload",
        Remat = "remat",
        /// Stores a callee-saved register or `ra`.
        Save = "save",
        Restore = "restore",
        /// Moves the stack or frame pointer, computes a far address, or frees a register for that.
        Frame = "frame",
    }
}

impl Operand {
    /// An operand that has no register yet.
    pub const fn new(value: Value, role: Role, constraint: Constraint) -> Self {
        Self { value: Some(value), reg: None, role, constraint }
    }

    /// A definition in any register.
    pub const fn def(value: Value) -> Self {
        Self::new(value, Role::Def, Constraint::Any)
    }

    /// A definition that shares no register with a use.
    pub const fn early_def(value: Value) -> Self {
        Self::new(value, Role::EarlyDef, Constraint::Any)
    }

    /// A use in any register.
    pub const fn using(value: Value) -> Self {
        Self::new(value, Role::Use, Constraint::Any)
    }

    /// A register that holds no value of the function, such as `sp`.
    pub const fn bare(reg: Reg, role: Role) -> Self {
        Self { value: None, reg: Some(reg), role, constraint: Constraint::Any }
    }

    /// The same operand, in one register.
    pub const fn fixed(self, reg: Reg) -> Self {
        Self { constraint: Constraint::Fixed(reg), ..self }
    }

    /// The same use, in the register of the definition with this index.
    pub const fn tied(self, def: u8) -> Self {
        Self { constraint: Constraint::Tied(def), ..self }
    }

    /// Whether it is written.
    pub const fn is_def(self) -> bool {
        !matches!(self.role, Role::Use)
    }
}

impl Inst {
    /// An instruction of the program itself, with no clobbers.
    pub fn new(opcode: Opcode, operands: impl IntoIterator<Item = Operand>, imm: Imm) -> Self {
        let operands = operands.into_iter().collect();
        Self { opcode, operands, imm, clobbers: RegSet::EMPTY, plain: None, origin: Origin::Program, loc: None }
    }

    /// The same instruction, overwriting these registers.
    pub fn with_clobbers(self, clobbers: RegSet) -> Self {
        Self { clobbers, ..self }
    }

    /// The same instruction, there for another reason.
    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// What it is, if it is a vector instruction.
    pub fn rvv(&self) -> Option<Rvv> {
        if let Imm::Vector(rvv) = self.imm { Some(rvv) } else { None }
    }

    /// The values that it defines.
    pub fn defs(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands.iter().filter(|operand| operand.is_def()).filter_map(|operand| operand.value)
    }

    /// The values that it uses.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands.iter().filter(|operand| !operand.is_def()).filter_map(|operand| operand.value)
    }

    /// Whether running the instruction again, anywhere and into any register of its class, gives the same value.
    pub fn is_rematerialisable(&self) -> bool {
        let Some((result, inputs)) = self.operands.split_first() else { return false };
        let constant = |input: &Operand| {
            input.value.is_none() && (input.reg == Some(Reg::ZERO) || matches!(self.imm, Imm::Slot(..)))
        };
        (self.opcode.info().effect == Effect::Pure || matches!(self.imm, Imm::Pool(_)))
            && result.value.is_some()
            && (result.role, result.constraint) == (Role::Def, Constraint::Any)
            && inputs.iter().all(constant)
    }

    /// The table's cost, with the instructions that a constant or a pc-relative access adds.
    pub fn cost(&self) -> u32 {
        match self.imm {
            Imm::Int(value) if self.opcode == Opcode::Li => constant_steps(value).len() as u32,
            Imm::Symbol(..) | Imm::Pool(_) if self.opcode.access_bytes().is_some() => self.opcode.cost() + 1,
            _ => self.opcode.cost(),
        }
    }
}
