//! Parallel moves: how an allocator states its spills, reloads, copies and rematerialisations.

use super::Inst;
use crate::Slot;
use crate::target::Reg;

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// In a register.
    Reg(Reg),
    /// A spill slot.
    Slot(Slot),
}

/// Where a move gets its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// From a register or a slot.
    At(Location),
    /// The value's rematerialisable definition, as it stood before allocation.
    Remat(Box<Inst>),
}

/// One part of a parallel move: all sources are read before any destination is written, and no destination repeats.
/// Any source may go to any destination of its class, a slot to a slot too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    /// Where the value goes.
    pub to: Location,
    /// Where it comes from.
    pub from: Source,
}
