//! The two register files.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

crate::named_enum! {
    /// The register files.
    pub enum Class {
        Int = "int",
        Float = "float",
    }
}

/// x0 to x31, then f0 to f31.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u8);

#[rustfmt::skip]
const NAMES: [&str; 64] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
    "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

impl Reg {
    /// x0, which always reads as zero.
    pub const ZERO: Reg = Reg(0);
    /// x1, the return address.
    pub const RA: Reg = Reg(1);
    /// x2, the stack pointer.
    pub const SP: Reg = Reg(2);
    /// x3, the global pointer.
    pub const GP: Reg = Reg(3);
    /// x4, the thread pointer.
    pub const TP: Reg = Reg(4);
    /// x5.
    pub const T0: Reg = Reg(5);
    /// x6.
    pub const T1: Reg = Reg(6);
    /// x7.
    pub const T2: Reg = Reg(7);
    /// s0.
    pub const FP: Reg = Reg(8);
    /// x9.
    pub const S1: Reg = Reg(9);
    /// x10, the first argument and result.
    pub const A0: Reg = Reg(10);
    /// x11, the second.
    pub const A1: Reg = Reg(11);
    /// x31.
    pub const T6: Reg = Reg(31);

    /// The register with this number (0 to 31) in its file.
    pub const fn new(class: Class, number: u8) -> Reg {
        assert!(number < 32);
        Reg(class as u8 * 32 + number)
    }

    /// a0 to a7, or fa0 to fa7.
    pub const fn argument(class: Class, position: u8) -> Reg {
        assert!(position < 8);
        Reg::new(class, 10 + position)
    }

    /// 0 to 63, which is also the DWARF number.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Whether it holds integers or floats.
    pub const fn class(self) -> Class {
        if self.0 < 32 { Class::Int } else { Class::Float }
    }

    /// Its name in the ABI.
    pub const fn name(self) -> &'static str {
        NAMES[self.0 as usize]
    }

    /// Accepts ABI names, `fp`, and `x7` or `f7`.
    pub fn from_name(name: &str) -> Option<Reg> {
        let numbered = |prefix, class| {
            let number: u8 = name.strip_prefix(prefix)?.parse().ok()?;
            (number < 32).then(|| Reg::new(class, number))
        };
        let named = NAMES.iter().position(|&known| known == name || (name, known) == ("fp", "s0"));
        named
            .map(|index| Reg(index as u8))
            .or_else(|| numbered('x', Class::Int))
            .or_else(|| numbered('f', Class::Float))
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of registers, of either class.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegSet(u64);

impl RegSet {
    /// No register.
    pub const EMPTY: RegSet = RegSet(0);
    /// s0 to s11 and fs0 to fs11. `ra` is not among them, though a function that changes it must save it too.
    pub const CALLEE_SAVED: RegSet = RegSet(0x0ffc_0300_0ffc_0300);
    /// Everything but zero, sp, gp and tp.
    pub const ALLOCATABLE: RegSet = RegSet(!0b11101);
    /// What a call clobbers, `ra` included.
    pub const CALLER_SAVED: RegSet = RegSet(Self::ALLOCATABLE.0 & !Self::CALLEE_SAVED.0);
    /// x8 to x15 and f8 to f15, which the three-bit fields of compressed instructions can name.
    pub const COMPRESSIBLE: RegSet = RegSet(0x0000_ff00_0000_ff00);

    /// One register.
    pub const fn of(reg: Reg) -> RegSet {
        RegSet(1 << reg.0)
    }

    /// Every register of a class.
    pub const fn of_class(class: Class) -> RegSet {
        RegSet(0xffff_ffff << (class as u32 * 32))
    }

    /// Whether a register is in the set.
    pub const fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 == 1
    }

    /// Adds a register.
    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    /// Takes a register out.
    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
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
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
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
