//! IEEE 754 arithmetic on bits, in software, with RISC-V's canonical NaN.

use eggress_ir::Float as Format;
use eggress_ir::typed::Calc;
use num_bigint::{BigInt, BigUint, Sign};
use num_traits::ToPrimitive;
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::Bits;
use super::scalar::eval_float;

/// Evaluates `$body` with `$name` as the type of a format.
macro_rules! in_format {
    ($format:expr, $name:ident => $body:expr) => {
        in_format!(@ $format, $name, $body, Half Single Double Quad)
    };
    (@ $format:expr, $name:ident, $body:expr, $($each:ident)*) => {
        match $format {
            $(Format::$each => {
                type $name = $each;
                $body
            })*
        }
    };
}

fn canonical<F: Float>(x: F) -> u128 {
    if x.is_nan() { F::NAN.to_bits() } else { x.to_bits() }
}

/// An operation of the `Float` or `FloatTest` shape.
pub fn eval(calc: Calc, format: Format, args: &[u128]) -> u128 {
    let args: Vec<Bits> = args.iter().map(|&arg| Bits::new(arg, format.bits())).collect();
    eval_float(calc, format, &args).number().expect("numbers give a number")
}

/// One of the operations that the others are made of.
pub fn primitive(calc: Calc, format: Format, args: [u128; 3]) -> u128 {
    in_format!(format, F => arithmetic::<F>(calc, args))
}

fn arithmetic<F: Float>(calc: Calc, args: [u128; 3]) -> u128 {
    use Calc::*;
    let x = |index: usize| F::from_bits(args[index]);
    let integral = |round| x(0).round_to_integral(round).value;
    canonical(match calc {
        FEq => return (x(0) == x(1)).into(),
        FLt => return (x(0) < x(1)).into(),
        FLe => return (x(0) <= x(1)).into(),
        FAdd => (x(0) + x(1)).value,

        FMul => (x(0) * x(1)).value,
        FDiv => (x(0) / x(1)).value,
        FRem => x(0).c_fmod(x(1)).value,
        Fma => x(0).mul_add(x(1), x(2)).value,
        FSqrt => square_root(x(0)),
        Floor => integral(self::Round::TowardNegative),
        Ceil => integral(self::Round::TowardPositive),
        FTrunc => integral(self::Round::TowardZero),
        Round => integral(self::Round::NearestTiesToAway),
        Rint => integral(self::Round::NearestTiesToEven),
        _ => unreachable!("{calc} is not a primitive on floats"),
    })
}

/// The magnitude of a finite, non-zero `x` as an integer times a power of two.
fn decompose<F: Float>(x: F) -> (BigUint, i32) {
    let exponent = x.ilogb() - (F::PRECISION as i32 - 1);
    (x.abs().scalbn(-exponent).to_u128(128).value.into(), exponent)
}

/// `magnitude` times a power of two, rounded once. The result must not be subnormal.
fn compose<F: Float>(magnitude: &BigUint, exponent: i32) -> F {
    // Two bits more than the precision, the last of them sticky, round as the whole number does.
    let excess = magnitude.bits().saturating_sub(F::PRECISION as u64 + 2);
    let sticky = magnitude.trailing_zeros().is_some_and(|zeros| zeros < excess);
    let kept = (magnitude >> excess).to_u128().expect("a significand has at most 115 bits") | u128::from(sticky);
    F::from_u128(kept).value.scalbn(exponent + excess as i32)
}

fn square_root<F: Float>(x: F) -> F {
    if !x.is_finite_non_zero() || x.is_negative() {
        return if x < F::ZERO { F::NAN } else { x };
    }
    let (significand, exponent) = decompose(x);
    let shift = 2 * F::PRECISION as i32 + exponent.rem_euclid(2);
    let square = significand << shift;
    let root = square.sqrt();
    let inexact = &root * &root != square;
    compose(&((root << 1u8) + u8::from(inexact)), (exponent - shift) / 2 - 1)
}

pub fn convert(from: Format, to: Format, bits: u128) -> u128 {
    in_format!(from, F => in_format!(to, T => canonical::<T>(F::from_bits(bits).convert(&mut false).value)))
}

pub fn from_integer(format: Format, integer: &BigInt) -> u128 {
    in_format!(format, F => {
        let magnitude = compose::<F>(integer.magnitude(), 0);
        if integer.sign() == Sign::Minus { -magnitude } else { magnitude }.to_bits()
    })
}

/// `None` for an infinity or a NaN.
pub fn to_integer(format: Format, bits: u128, round: Round) -> Option<BigInt> {
    in_format!(format, F => {
        let x = Some(F::from_bits(bits)).filter(|x| x.is_finite())?.round_to_integral(round).value;
        let (significand, exponent) = if x.is_zero() { (BigUint::ZERO, 0) } else { decompose(x) };
        let magnitude = BigInt::from(significand << exponent.max(0) >> -exponent.min(0));
        Some(if x.is_negative() { -magnitude } else { magnitude })
    })
}

/// The bit that an `is_class` mask has for this value's class.
pub fn class(format: Format, bits: u128) -> u32 {
    in_format!(format, F => {
        let x = F::from_bits(bits);
        let from_zero = [x.is_zero(), x.is_denormal(), x.is_normal(), x.is_infinite()].iter().position(|&is| is);
        match from_zero {
            None => (!x.is_signaling()).into(),
            Some(steps) if x.is_negative() => 5 - steps as u32,
            Some(steps) => 6 + steps as u32,
        }
    })
}

pub fn is_nan(format: Format, bits: u128) -> bool {
    in_format!(format, F => F::from_bits(bits).is_nan())
}

pub fn nan(format: Format) -> u128 {
    in_format!(format, F => F::NAN.to_bits())
}

pub fn is_exact_product(format: Format, a: u128, b: u128) -> bool {
    in_format!(format, F => !(F::from_bits(a) * F::from_bits(b)).status.contains(Status::INEXACT))
}

/// The value times a power of two.
pub fn scale(format: Format, bits: u128, exponent: i32) -> u128 {
    in_format!(format, F => canonical(F::from_bits(bits).scalbn(exponent)))
}

/// A fraction from a half up to one, and its exponent. That of a zero, an infinity or a NaN is zero.
pub fn normalise(format: Format, bits: u128) -> (u128, i32) {
    in_format!(format, F => {
        let x = F::from_bits(bits);
        let exponent = if x.is_finite_non_zero() { x.ilogb() + 1 } else { 0 };
        (canonical(x.scalbn(-exponent)), exponent)
    })
}
