//! Known bits and sign bits of scalars of at most 64 bits.
//!
//! A narrow value is described through its sign extension to 64 bits, so one set of transfer functions serves every
//! width. Facts hold for every value but poison.

mod fold;
mod function;
mod transfer;

use eggress_ir::Type;

pub use function::{function_facts, leaf_facts};
pub use transfer::transfer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub zeros: u64,
    pub ones: u64,
    /// How many of the top bits are equal; at least 1.
    pub signs: u32,
}

/// The low `bits` bits.
pub const fn mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// The width of a type that has facts.
pub fn tracked_width(ty: &Type) -> Option<u32> {
    match ty {
        Type::Int(_) | Type::Float(_) => ty.bits().filter(|&bits| bits <= 64),
        _ => None,
    }
}

impl Facts {
    pub const UNKNOWN: Facts = Facts { zeros: 0, ones: 0, signs: 1 };

    /// Lets the known bits and the sign bits inform each other.
    pub fn new(mut zeros: u64, mut ones: u64, signs: u32) -> Self {
        let top = !mask(64 - signs.clamp(1, 64));
        if zeros & top != 0 {
            zeros |= top;
        } else if ones & top != 0 {
            ones |= top;
        }
        Self {
            zeros,
            ones: ones & !zeros,
            signs: signs.clamp(1, 64).max(zeros.leading_ones()).max(ones.leading_ones()),
        }
    }

    pub fn exactly(value: i64) -> Self {
        Self::new(!value as u64, value as u64, 1)
    }

    /// An unsigned value of at most `max`.
    pub fn at_most(max: u64) -> Self {
        Self::new(!mask(64 - max.leading_zeros()), 0, 1)
    }

    pub fn of_type(ty: &Type) -> Self {
        Self { signs: 65 - tracked_width(ty).unwrap_or(64), ..Self::UNKNOWN }
    }

    pub fn constant(self) -> Option<i64> {
        (self.zeros | self.ones == u64::MAX).then_some(self.ones as i64)
    }

    /// What holds of a value of which both hold.
    pub fn both(self, other: Self) -> Self {
        // Facts can contradict each other about poison. The first then stands, so that merging comes to an end.
        let known = self.zeros | self.ones;
        Self::new(self.zeros | other.zeros & !known, self.ones | other.ones & !known, self.signs.max(other.signs))
    }

    /// What holds of a value of which either holds.
    pub fn either(self, other: Self) -> Self {
        Self::new(self.zeros & other.zeros, self.ones & other.ones, self.signs.min(other.signs))
    }

    pub fn sign_extended(self, bits: u32) -> Self {
        if self.signs > 64 - bits {
            return self;
        }
        Self::new(sign_extend(self.zeros, bits) as u64, sign_extend(self.ones, bits) as u64, 65 - bits)
    }

    pub fn zero_extended(self, bits: u32) -> Self {
        if bits >= 64 { self } else { Self::new(self.zeros | !mask(bits), self.ones & mask(bits), 1) }
    }

    /// The bits that may be set, which is also the greatest unsigned value.
    pub fn maybe(self) -> u64 {
        !self.zeros
    }

    /// The least and the greatest signed value.
    pub fn range(self) -> (i64, i64) {
        let sign = 1 << 63;
        let least = (self.ones | sign & !self.zeros) as i64;
        let greatest = (!self.zeros & !(sign & !self.ones)) as i64;
        (least.max(i64::MIN >> (self.signs - 1)), greatest.min(i64::MAX >> (self.signs - 1)))
    }
}
