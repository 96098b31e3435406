//! The places that hold values: registers, and cells of the stack.
//!
//! Where registers have two widths, as on RV32 with D, a cell is as wide as the narrower, and a wide register has two
//! halves that travel apart. Both are marked with the register's value. So that one cannot pass for the other, a cell
//! has a location for each, of which a store fills one and spoils the other.

use cranelift_entity::{EntityRef, entity_impl};
use eggress_ir::target::{Class, Extension, Reg, RegSet, Target};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location(u32);
entity_impl!(Location);

const REGISTERS: usize = Reg::COUNT;

impl Location {
    /// The lower half of the cell with this number.
    pub fn cell(number: usize) -> Self {
        Self::new(2 * (REGISTERS + number))
    }

    /// The other half of the same register or cell.
    pub fn other_half(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// A narrow register, or the lower half of a wide one.
impl From<Reg> for Location {
    fn from(reg: Reg) -> Self {
        Self::new(2 * reg.index())
    }
}

#[derive(Clone, Copy)]
pub struct Widths {
    pub cell_bytes: i64,
    /// The registers that fill two cells.
    pub wide: RegSet,
    /// Those of them whose lower half alone outlasts a call.
    pub half_kept: RegSet,
}

impl Widths {
    pub fn of(target: Target) -> Self {
        let half_kept = target.registers() - target.allocatable();
        let float_bytes = if target.has(Extension::F) { target.register_bytes(Class::Float) } else { 8 };
        let cell_bytes = if half_kept.is_empty() { target.xlen().bytes().min(float_bytes) } else { 4 };
        let classes = Class::ALL.iter().filter(|&&class| target.register_bytes(class) > cell_bytes);
        let wide = classes.fold(RegSet::EMPTY, |wide, &class| wide | RegSet::of_class(class));
        Self { cell_bytes: cell_bytes as i64, wide, half_kept }
    }

    /// The locations of a register, the lower half first.
    pub fn halves(self, reg: Reg) -> impl Iterator<Item = Location> {
        let lower = Location::from(reg);
        [lower].into_iter().chain(self.wide.contains(reg).then(|| lower.other_half()))
    }

    /// Both locations of a cell, or one if no register is wide.
    pub fn cell_halves(self, cell: Location) -> impl Iterator<Item = Location> {
        [cell].into_iter().chain((!self.wide.is_empty()).then(|| cell.other_half()))
    }
}
