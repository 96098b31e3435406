//! The values of typed SSA, and how they lie in memory.

use std::ops::Range;
use std::rc::Rc;

use eggress_ir::Type;
use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::integer::Wrap;
use super::zero_extend;
use crate::Dice;

/// A scalar is its bits, zero-extended. A `method` is two words: the pointer, then the adjustment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Datum {
    #[default]
    Poison,
    /// A scalar of at most 64 bits.
    Narrow(u64),
    Wide(Rc<BigInt>),
    /// An aggregate, which is never poison as a whole.
    Members(Rc<[Datum]>),
}

pub fn scalar_width(ty: &Type) -> u32 {
    ty.bits().unwrap_or_else(|| ty.size() as u32 * 8)
}

/// Reads 1 to 64 bits, from bit `at` on.
pub fn read_bits(bytes: &[u8], at: u64, width: u32) -> u64 {
    let window = bytes[byte_range(at, width)].iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte));
    zero_extend((window >> (at % 8)) as u64, width)
}

pub fn write_bits(bytes: &mut [u8], at: u64, width: u32, word: u64) {
    let [mask, bits] = [u64::MAX, word].map(|word| u128::from(zero_extend(word, width)) << (at % 8));
    for (index, byte) in bytes[byte_range(at, width)].iter_mut().enumerate() {
        *byte = *byte & !(mask >> (index * 8)) as u8 | (bits >> (index * 8)) as u8;
    }
}

fn byte_range(at: u64, width: u32) -> Range<usize> {
    (at / 8) as usize..(at + u64::from(width)).div_ceil(8) as usize
}

/// The offset and the width of each 64-bit limb of a scalar.
fn limbs(width: u32) -> impl DoubleEndedIterator<Item = (u64, u32)> {
    (0..width).step_by(64).map(move |start| (start.into(), (width - start).min(64)))
}

impl Datum {
    /// The low bits of any integer.
    pub fn wrapped(integer: BigInt, width: u32) -> Self {
        let bits = integer.unsigned(width as usize);
        if width <= 64 { Self::Narrow(bits.iter_u64_digits().next().unwrap_or(0)) } else { Self::Wide(Rc::new(bits)) }
    }

    pub fn from_bits(bits: u128, ty: &Type) -> Self {
        match scalar_width(ty) {
            width @ ..=64 => Self::Narrow(zero_extend(bits as u64, width)),
            width => Self::wrapped(bits.into(), width),
        }
    }

    /// A scalar from its limbs, low first.
    pub fn from_limbs(ty: &Type, mut limb: impl FnMut(u64, u32) -> u64) -> Self {
        match scalar_width(ty) {
            width @ ..=64 => Self::Narrow(zero_extend(limb(0, width), width)),
            width => Self::wrapped(limbs(width).map(|(at, bits)| BigInt::from(limb(at, bits)) << at).sum(), width),
        }
    }

    pub fn word(&self) -> Option<u64> {
        if let Self::Narrow(word) = self { Some(*word) } else { None }
    }

    /// A scalar of at most 128 bits.
    pub fn bits(&self) -> Option<u128> {
        if let Self::Wide(bits) = self { bits.to_u128() } else { self.word().map(u128::from) }
    }

    pub fn integer(&self) -> Option<BigInt> {
        if let Self::Wide(bits) = self { Some(BigInt::clone(bits)) } else { self.word().map(BigInt::from) }
    }

    pub fn limb(&self, index: usize) -> Option<u64> {
        if let Self::Wide(bits) = self { Some(bits.iter_u64_digits().nth(index).unwrap_or(0)) } else { self.word() }
    }

    pub fn members(&self) -> &[Datum] {
        if let Self::Members(members) = self { members } else { &[] }
    }

    /// A value of any type, from its scalars, each given its type and its offset in bits.
    pub fn build(ty: &Type, at: u64, scalar: &mut impl FnMut(&Type, u64) -> Self) -> Self {
        if !ty.is_aggregate() {
            return scalar(ty, at);
        }
        Self::Members(ty.members().map(|(member, offset)| Self::build(&member, at + offset, scalar)).collect())
    }

    pub fn zero(ty: &Type) -> Self {
        Self::build(ty, 0, &mut |ty, _| {
            Self::from_limbs(ty, |_, _| if matches!(ty, Type::DataMember(_)) { u64::MAX } else { 0 })
        })
    }

    /// A value of any type whose scalars are all poison.
    pub fn poison(ty: &Type) -> Self {
        Self::build(ty, 0, &mut |_, _| Self::Poison)
    }

    /// A random scalar, often an edge value.
    pub fn random(ty: &Type, dice: &mut Dice) -> Self {
        match ty {
            Type::Float(float) => Self::from_bits(dice.float(*float), ty),
            _ => Self::from_limbs(ty, |_, bits| dice.integer(bits)),
        }
    }

    /// The same value with `junk` for each limb of poison.
    pub fn frozen(&self, ty: &Type, junk: &mut impl FnMut() -> u64) -> Self {
        match self {
            Self::Poison => Self::from_limbs(ty, |_, _| junk()),
            Self::Members(members) => Self::Members(
                members.iter().zip(ty.members()).map(|(member, (ty, _))| member.frozen(&ty, junk)).collect(),
            ),
            _ => self.clone(),
        }
    }

    /// Reads a value. A scalar is poison if any of its bytes `is_poison`.
    pub fn decode(ty: &Type, bytes: &[u8], is_poison: impl Fn(usize) -> bool) -> Self {
        Self::build(ty, 0, &mut |ty, at| {
            if byte_range(at, scalar_width(ty)).any(&is_poison) {
                return Self::Poison;
            }
            Self::from_limbs(ty, |offset, width| read_bits(bytes, at + offset, width))
        })
    }

    /// Writes the value over `bytes`. Padding and poison keep what was there, and the bytes of poison are returned.
    pub fn encode(&self, ty: &Type, bytes: &mut [u8]) -> Vec<usize> {
        let mut poison = Vec::new();
        self.encode_at(ty, bytes, 0, false, &mut poison);
        poison
    }

    /// A `packed` scalar, a lane or a bit-field, shares its last byte.
    fn encode_at(&self, ty: &Type, bytes: &mut [u8], at: u64, packed: bool, poison: &mut Vec<usize>) {
        if let Self::Members(members) = self {
            for (index, (member, (member_ty, offset))) in members.iter().zip(ty.members()).enumerate() {
                let packed = match ty {
                    Type::Record(record) => !record.spec.union && record.spec.fields[index].width.is_some(),
                    _ => matches!(ty, Type::Vector(_)),
                };
                member.encode_at(&member_ty, bytes, at + offset, packed, poison);
            }
            return;
        }
        let width = scalar_width(ty).next_multiple_of(if packed { 1 } else { 8 });
        for (index, (offset, bits)) in limbs(width).enumerate() {
            match self.limb(index) {
                Some(limb) => write_bits(bytes, at + offset, bits, limb),
                None => poison.extend(byte_range(at + offset, bits)),
            }
        }
    }
}
