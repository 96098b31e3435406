//! The bits of integer and floating-point literals, as 64-bit limbs with the low one first.

use eggress_ir::Float;
use num_bigint::BigInt;
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float as _, FloatConvert};
use smallvec::{SmallVec, smallvec};

pub type Limbs = SmallVec<[u64; 2]>;

/// The low `bits` of a word, with zeros above.
pub fn zero_extend(word: u64, bits: u32) -> u64 {
    word & u64::MAX >> 64u32.saturating_sub(bits)
}

/// The low `bits` of a word, with their sign above.
pub fn sign_extend(word: u64, bits: u32) -> i64 {
    let shift = 64u32.saturating_sub(bits);
    (word << shift) as i64 >> shift
}

/// The limbs of a value that fits `bits`, which is at most 128.
pub fn limbs(value: u128, bits: u32) -> Limbs {
    if bits <= 64 { smallvec![value as u64] } else { smallvec![value as u64, (value >> 64) as u64] }
}

/// A decimal integer, if it fits `bits` as either a signed or an unsigned number.
pub fn integer(text: &str, bits: u32) -> Option<Limbs> {
    if bits <= 64 {
        let value: i128 = text.parse().ok()?;
        return (-1 << (bits - 1)..1 << bits).contains(&value).then(|| smallvec![zero_extend(value as u64, bits)]);
    }
    // Parsing is quadratic in the digits, and there are fewer of those than bits.
    let value: BigInt = (text.len() <= bits as usize).then(|| text.parse().ok())??;
    let modulus = BigInt::from(1) << bits;
    (-(&modulus >> 1u32) <= value && value < modulus).then(|| {
        let mut limbs: Limbs = (value & (modulus - 1u32)).iter_u64_digits().collect();
        limbs.resize(bits.div_ceil(64) as usize, 0);
        limbs
    })
}

/// A float, if `format` holds it exactly. Unless a letter says otherwise, the text is that of a double.
pub fn float(text: &str, format: Float) -> Option<Limbs> {
    let bits = match (text.strip_prefix("0x"), format) {
        (Some(hex), Float::Half) if hex.starts_with('H') => u16::from_str_radix(&hex[1..], 16).ok()?.into(),
        // LLVM writes the low half first.
        (Some(hex), Float::Quad) if hex.starts_with('L') && hex.len() == 33 => {
            u128::from_str_radix(&hex[1..], 16).ok()?.rotate_left(64)
        }
        (Some(hex), _) => from_double(u64::from_str_radix(hex, 16).ok()?, format)?,
        (None, _) => from_double(text.parse::<f64>().ok()?.to_bits(), format)?,
    };
    Some(limbs(bits, format.bits()))
}

fn from_double(bits: u64, format: Float) -> Option<u128> {
    match format {
        Float::Half => convert::<Half>(bits),
        Float::Single => convert::<Single>(bits),
        Float::Double => Some(bits.into()),
        Float::Quad => convert::<Quad>(bits),
    }
}

fn convert<T: rustc_apfloat::Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<T>,
{
    let double = Double::from_bits(bits.into());
    let mut inexact = false;
    let converted: T = double.convert(&mut inexact).value;
    // Converting makes a signalling NaN quiet, but the literal stands for the signalling one.
    let quiet_bit = u128::from(double.is_signaling()) << (T::PRECISION - 2);
    (!inexact).then(|| converted.to_bits() & !quiet_bit)
}
