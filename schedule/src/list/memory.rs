//! Which loads and stores must keep their order.

use eggress_ir::machine::{Imm, Inst, Origin};
use eggress_ir::rvv::Trait;
use eggress_ir::target::{Effect, Reg};
use eggress_ir::{Aliasing, Slot, Symbol, Value};

use super::graph::Index;

#[derive(PartialEq)]
enum Base {
    Value(Value),
    /// With the instruction that last wrote it.
    Reg(Reg, Option<Index>),
    Slot(Slot),
    Symbol(Symbol),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It may be volatile or atomic.
    Observed,
    Plain,
    /// A spill or a save, whose cell the program cannot reach.
    Private,
    /// Of any extent.
    Vector,
}

pub struct Access {
    kind: Kind,
    stores: bool,
    aliasing: Aliasing,
    base: Base,
    offset: i64,
    bytes: i64,
}

impl Access {
    /// `None` if the instruction touches no memory that can change. `version` is the last writer of its base register.
    pub fn of(inst: &Inst, version: Option<Index>) -> Option<Self> {
        if let Some(rvv) = inst.rvv() {
            let (base, stores) = (Base::Reg(Reg::ZERO, None), rvv.row.is(Trait::Stores));
            let unknown = Self { kind: Kind::Vector, stores, aliasing: Aliasing::default(), base, offset: 0, bytes: 0 };
            return (stores || rvv.row.is(Trait::Loads)).then_some(unknown);
        }
        let bytes = inst.opcode.access_bytes()?.into();
        let (base, offset) = match (&inst.imm, inst.operands.get(1)) {
            (&Imm::Slot(slot, offset), _) => (Base::Slot(slot), offset),
            (Imm::Symbol(symbol, offset), _) => (Base::Symbol(symbol.clone()), *offset),
            (&Imm::Int(offset), Some(base)) => {
                (base.reg.map(|reg| Base::Reg(reg, version)).or(base.value.map(Base::Value))?, offset)
            }
            _ => return None,
        };
        let kind = match inst.origin {
            Origin::Spill | Origin::Reload | Origin::Save | Origin::Restore => Kind::Private,
            _ if inst.plain.is_some() => Kind::Plain,
            _ => Kind::Observed,
        };
        let stores = inst.opcode.info().effect == Effect::Store;
        Some(Self { kind, stores, aliasing: inst.plain.unwrap_or_default(), base, offset, bytes })
    }

    /// Whether this access must stay after `other`.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let either = |kind| self.kind == kind || other.kind == kind;
        if either(Kind::Vector) {
            return self.stores || other.stores || either(Kind::Observed) || either(Kind::Private);
        }
        if either(Kind::Observed) && !either(Kind::Private) {
            return true;
        }
        if !self.stores && !other.stores {
            return false;
        }
        if self.base == other.base {
            let distance = i128::from(other.offset) - i128::from(self.offset);
            return -i128::from(other.bytes) < distance && distance < self.bytes.into();
        }
        match (&self.base, &other.base) {
            (Base::Slot(_), Base::Symbol(_)) | (Base::Symbol(_), Base::Slot(_)) => false,
            _ if either(Kind::Private) => self.kind == other.kind,
            _ if self.stores => !self.aliasing.is_apart_from(other.aliasing),
            _ => !self.aliasing.cannot_read(other.aliasing),
        }
    }
}
