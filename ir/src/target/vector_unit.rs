//! What runs a vector instruction, and for how long.

use super::{Core, Timing, Unit};
use crate::rvv::{Kind, Rvv, Trait};

crate::named_enum! {
    /// The kinds of vector instruction that a [`Core`] times. Each holds its port once for each register of its widest
    /// operand, unless it says otherwise.
    pub enum VectorUnit {
        /// Whatever is not listed below.
        Simple = "vector",
        /// Widening sums and products of integers.
        Widen = "vector_widen",
        Multiply = "vector_multiply",
        Float = "vector_float",
        /// Of integers or floats, and square roots.
        Divide = "vector_divide",
        /// An operation on masks alone, or on one element.
        Mask = "vector_mask",
        Reduce = "vector_reduce",
        /// `vrgather.vv` and `vcompress`, once for each pair of registers.
        Gather = "vector_gather",
        Load = "vector_load",
        Store = "vector_store",
        /// A strided, indexed or segment access, once for each element at VLEN 128.
        Scattered = "vector_scattered",
    }
}

impl VectorUnit {
    /// `None` for what only sets or reads a control register.
    fn of(rvv: Rvv) -> Option<Self> {
        let (row, name) = (rvv.row, rvv.row.name());
        let kinds = || row.info().sources.iter().chain(&row.info().result);
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_access = row.is(Trait::Loads) || row.is(Trait::Stores);
        Some(match () {
            _ if !kinds().any(|kind| kind.is_vector()) => return None,
            _ if is_access && (rvv.fields > 1 || has(&["vlse", "vsse", "xei"])) => Self::Scattered,
            _ if row.is(Trait::Loads) => Self::Load,
            _ if row.is(Trait::Stores) => Self::Store,
            _ if row.is(Trait::RatioOnly) || has(&["mv.s.", "mv.x.s", "mv.f.s"]) => Self::Mask,
            _ if has(&["red"]) => Self::Reduce,
            _ if has(&["vrgather.vv", "vrgatherei16", "vcompress"]) => Self::Gather,
            _ if has(&["div", "rem", "vfsqrt"]) => Self::Divide,
            _ if row.floats() != (false, false) && !has(&["merge", "mv.", "slide"]) => Self::Float,
            _ if name.starts_with("vw") => Self::Widen,
            _ if has(&["mul"]) || row.is(Trait::Accumulates) => Self::Multiply,
            _ => Self::Simple,
        })
    }

    /// The scalar unit whose figures it has on a core that states none for it.
    pub(super) fn stand_in(self) -> Unit {
        match self {
            Self::Load | Self::Scattered => Unit::Load,
            Self::Store => Unit::Store,
            Self::Divide => Unit::FloatDivide,
            _ => Unit::Float,
        }
    }

    /// How often an instruction holds the port.
    fn work(self, rvv: Rvv) -> u32 {
        let registers = registers(rvv);
        match self {
            Self::Mask => 1,
            Self::Gather => registers * registers,
            Self::Scattered => (128 >> rvv.ratio()) * u32::from(rvv.fields),
            _ => registers,
        }
    }
}

/// Those of an instruction's widest operand.
fn registers(rvv: Rvv) -> u32 {
    let kinds = rvv.row.info().sources.iter().chain(&rvv.row.info().result);
    let groups = kinds.filter(|kind| **kind != Kind::Whole).filter_map(|&kind| rvv.class(kind));
    groups.map(|class| u32::from(class.units())).max().unwrap_or(1)
}

impl Core {
    /// How long a [simple](VectorUnit::Simple) instruction with operands of the same size holds its port.
    pub fn simple_hold(&self, rvv: Rvv) -> u32 {
        self.vector_timings[VectorUnit::Simple as usize].hold * registers(rvv)
    }

    /// The latency of a vector instruction, and how long it holds its port.
    pub fn vector_timing(&self, rvv: Rvv) -> Timing {
        let Some(unit) = VectorUnit::of(rvv) else { return self.timing(Unit::Alu) };
        let stated = self.vector_timings[unit as usize];
        let hold = stated.hold * unit.work(rvv);
        Timing { latency: stated.latency.max(hold), hold, ..stated }
    }
}
