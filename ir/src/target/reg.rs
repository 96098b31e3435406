//! The three register files.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use super::{Class, Group};

/// x0 to x31, f0 to f31, or a group among v0 to v31.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u8, Group);

#[rustfmt::skip]
const NAMES: [&str; 96] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
    "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
    "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
    "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
];

impl Reg {
    /// x0, which always reads as zero.
    pub const ZERO: Reg = Reg::at(0);
    /// x1, the return address.
    pub const RA: Reg = Reg::at(1);
    /// x2, the stack pointer.
    pub const SP: Reg = Reg::at(2);
    /// x3, the global pointer.
    pub const GP: Reg = Reg::at(3);
    /// x4, the thread pointer.
    pub const TP: Reg = Reg::at(4);
    /// x5.
    pub const T0: Reg = Reg::at(5);
    /// x6.
    pub const T1: Reg = Reg::at(6);
    /// x7.
    pub const T2: Reg = Reg::at(7);
    /// s0.
    pub const FP: Reg = Reg::at(8);
    /// x9.
    pub const S1: Reg = Reg::at(9);
    /// x10, the first argument and result.
    pub const A0: Reg = Reg::at(10);
    /// x11, the second.
    pub const A1: Reg = Reg::at(11);
    /// x31.
    pub const T6: Reg = Reg::at(31);
    /// Where a mask must lie.
    pub const V0: Reg = Reg::at(64);

    /// One more than the highest [`index`](Self::index).
    pub const COUNT: usize = NAMES.len();

    const fn at(index: u8) -> Reg {
        Reg(index, Group::ONE)
    }

    /// The register with this number (0 to 31) in its file, or the group that starts there.
    pub const fn new(class: Class, number: u8) -> Reg {
        assert!(number + class.units() <= 32);
        Reg(class.file() as u8 * 32 + number, if let Class::Vector(group) = class { group } else { Group::ONE })
    }

    /// Its number in its file; for a group, that of the first register.
    pub const fn number(self) -> u8 {
        self.0 % 32
    }

    /// a0 to a7, or fa0 to fa7.
    pub const fn argument(class: Class, position: u8) -> Reg {
        assert!(position < 8);
        Reg::new(class, 10 + position)
    }

    /// Its number among all registers. For a scalar one, that is also the DWARF number.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its file, with the shape of a group.
    pub const fn class(self) -> Class {
        [Class::Int, Class::Float, Class::Vector(self.1)][self.0 as usize / 32]
    }

    /// As the assembler writes it, and so without the size of a group.
    pub const fn name(self) -> &'static str {
        NAMES[self.0 as usize]
    }

    /// Accepts ABI names, `fp`, `x7` or `f7`, and groups such as `v8m4`.
    pub fn from_name(name: &str) -> Option<Reg> {
        let numbered = |prefix, class| {
            let number: u8 = name.strip_prefix(prefix)?.parse().ok()?;
            (number < 32).then(|| Reg::new(class, number))
        };
        let named = NAMES.iter().position(|&known| known == name || (name, known) == ("fp", "s0"));
        named
            .map(|index| Reg::at(index as u8))
            .or_else(|| numbered('x', Class::Int))
            .or_else(|| numbered('f', Class::Float))
            .or_else(|| Reg::group_from_name(name))
    }

    fn group_from_name(name: &str) -> Option<Reg> {
        let (first, group) = name.strip_prefix('v')?.split_at(name.find('m')? - 1);
        let (first, group): (u8, _) = (first.parse().ok()?, Group::from_name(group)?);
        (first <= 32 - group.units()).then(|| Reg::new(Class::Vector(group), first))
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        if self.1 == Group::ONE { Ok(()) } else { self.1.fmt(f) }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Single registers. A group stands for all of its own.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegSet(u128);

impl RegSet {
    /// No register.
    pub const EMPTY: RegSet = RegSet(0);
    /// s0 to s11 and fs0 to fs11. `ra` is not among them, though a function that changes it must save it too.
    pub const CALLEE_SAVED: RegSet = RegSet(0x0ffc_0300_0ffc_0300);
    /// Every scalar register but zero, sp, gp and tp.
    pub const ALLOCATABLE: RegSet = RegSet(0xffff_ffff_ffff_ffe2);
    /// v0 to v31.
    pub const VECTORS: RegSet = RegSet::of_class(Class::Vector(Group::ONE));
    /// v1 to v7 and v24 to v31, which a function with the vector convention keeps.
    pub const VECTORS_KEPT: RegSet = RegSet(0xff00_00fe << 64);
    /// What a call clobbers, `ra` included.
    pub const CALLER_SAVED: RegSet = RegSet(Self::ALLOCATABLE.0 & !Self::CALLEE_SAVED.0);
    /// x8 to x15 and f8 to f15, which the three-bit fields of compressed instructions can name.
    pub const COMPRESSIBLE: RegSet = RegSet(0x0000_ff00_0000_ff00);

    /// One register.
    pub const fn of(reg: Reg) -> RegSet {
        RegSet(((1 << reg.1.units()) - 1) << reg.0)
    }

    /// Every register of a class.
    pub const fn of_class(class: Class) -> RegSet {
        RegSet(0xffff_ffff << (class.file() * 32))
    }

    /// For a group, whether it has any of its registers.
    pub const fn contains(self, reg: Reg) -> bool {
        self.0 & RegSet::of(reg).0 != 0
    }

    /// Adds a register.
    pub fn insert(&mut self, reg: Reg) {
        self.0 |= RegSet::of(reg).0;
    }

    /// Takes a register out.
    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !RegSet::of(reg).0;
    }

    /// How many registers there are.
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there is none.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The register with the lowest number.
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg::at(self.0.trailing_zeros() as u8))
    }

    /// The registers, by their numbers.
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|&reg| self.remove(reg)))
    }
}

impl BitOr for RegSet {
    type Output = RegSet;

    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        regs.into_iter().fold(RegSet::EMPTY, |set, reg| set | RegSet::of(reg))
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_callee_saved_registers_are_those_named_s() {
        for reg in RegSet::ALLOCATABLE.iter() {
            assert_eq!(
                RegSet::CALLEE_SAVED.contains(reg),
                reg.name().trim_start_matches('f').starts_with('s'),
                "{reg}"
            );
            assert_eq!(Reg::from_name(reg.name()), Some(reg));
        }
    }
}
