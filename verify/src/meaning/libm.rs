//! The functions of C's mathematical library.
//!
//! No standard fixes the last bits of a transcendental function. Here each is the host's, on the nearest `f64`, so
//! an intrinsic and the call that it becomes agree. A real library may differ in the last place, and has more digits
//! for `f128`.

use eggress_ir::Float;
use eggress_ir::typed::{Calc, Intrinsic};

use super::float;

/// A function of floats alone, or `None` if the intrinsic is no such function.
pub fn transcendental(intrinsic: Intrinsic, format: Float, args: &[u128]) -> Option<u128> {
    use Intrinsic::*;
    let arg = |index: usize| f64::from_bits(float::convert(format, Float::Double, args[index]) as u64);
    let x = arg(0);
    let result = match intrinsic {
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        ASin => x.asin(),
        ACos => x.acos(),
        ATan => x.atan(),
        SinH => x.sinh(),
        CosH => x.cosh(),
        TanH => x.tanh(),
        Exp => x.exp(),
        Exp2 => x.exp2(),
        Exp10 => 10f64.powf(x),
        Log => x.ln(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Pow => x.powf(arg(1)),
        ATan2 => x.atan2(arg(1)),
        _ => return None,
    };
    Some(float::convert(Float::Double, format, result.to_bits().into()))
}

/// By repeated squaring, which rounds as libgcc does.
pub fn integer_power(format: Float, base: u128, exponent: i32) -> u128 {
    let one = float::from_integer(format, &1.into());
    let (mut square, mut rest) = (base, exponent.unsigned_abs());
    let mut power = if rest % 2 == 1 { base } else { one };
    while rest > 1 {
        (square, rest) = (float::eval(Calc::FMul, format, &[square, square]), rest / 2);
        if rest % 2 == 1 {
            power = float::eval(Calc::FMul, format, &[power, square]);
        }
    }
    if exponent < 0 { float::eval(Calc::FDiv, format, &[one, power]) } else { power }
}

/// The fraction and the whole part.
pub fn split(format: Float, x: u128) -> (u128, u128) {
    let whole = float::eval(Calc::FTrunc, format, &[x]);
    if float::is_nan(format, x) {
        return (whole, whole);
    }
    let fraction = if whole == x { 0 } else { float::eval(Calc::FSub, format, &[x, whole]) };
    (float::eval(Calc::CopySign, format, &[fraction, x]), whole)
}
