//! The meaning of a [`Calc`] on scalars, whether they are numbers or terms.

use eggress_ir::typed::{Calc, Shape};
use eggress_ir::{Float, Type};
use num_bigint::BigInt;

use super::{Bits, Operator, float, integer};

#[derive(Clone, Debug)]
pub struct Scalar {
    /// They mean nothing if it is poison.
    pub bits: Bits,
    pub poison: Bits,
}

impl Scalar {
    pub fn defined(bits: Bits) -> Self {
        Self { bits, poison: Bits::truth(false) }
    }
}

/// The result on operands that are not poison. `select` and `freeze`, which see poison, are left to the caller.
///
/// `operand` is the type of the first operand, and `width` that of the result, whose type is `result`.
pub fn eval_scalar(calc: Calc, operand: &Type, result: &Type, width: u32, args: &[Bits]) -> Scalar {
    let a = &args[0];
    let convert = |from, to: Float, bits: &Bits| Bits::apply(Operator::Convert(from, to), to.bits(), &[bits]);
    Scalar::defined(match (calc, operand, result) {
        (Calc::DirectMethod, ..) => return Scalar { bits: a.zext(width), poison: a.zext(1) },
        _ if calc.shape() == Shape::Member => {
            member_pointer(calc, matches!(operand, Type::Method(_)), args).zext(width)
        }
        (Calc::Bitcast | Calc::Trunc | Calc::ZExt | Calc::WordToSingle | Calc::DoubleLow, ..) => a.zext(width),
        (Calc::SExt | Calc::SingleToWord, ..) => a.sext(width),
        (Calc::DoubleHigh, ..) => a.extract(32, 32),
        (Calc::WordsToDouble, ..) => args[1].concat(a),
        (Calc::HalfToSingle, ..) => convert(Float::Half, Float::Single, &a.zext(16)),
        (Calc::FloatToHalf, &Type::Float(from), _) => convert(from, Float::Half, a).sext(width),
        (Calc::FConvert, &Type::Float(from), &Type::Float(to)) => convert(from, to, a),
        (Calc::UToF | Calc::SToF, _, &Type::Float(to)) => from_integer(to, a, calc == Calc::SToF),
        (_, &Type::Float(from), _) if calc.shape() == Shape::Convert => {
            let rounding = match calc {
                Calc::FloorToS => Calc::Floor,
                Calc::CeilToS => Calc::Ceil,
                Calc::RoundToS => Calc::Round,
                Calc::RintToS => Calc::Rint,
                _ => Calc::FTrunc,
            };
            let exact_width = if matches!(calc, Calc::FToSW | Calc::FToUW) { 32 } else { width };
            let is_signed = !matches!(calc, Calc::FToU | Calc::FToUW);
            let Scalar { bits, poison } = to_integer(from, a, rounding, exact_width, is_signed);
            return Scalar { bits: bits.sext(width), poison };
        }
        (_, &Type::Float(format), _) => eval_float(calc, format, args).zext(width),
        _ => {
            let Scalar { bits, poison } = integer::eval(calc, args);
            return Scalar { bits: bits.zext(width), poison };
        }
    })
}

/// An operation of the `Float` or `FloatTest` shape.
pub fn eval_float(calc: Calc, format: Float, args: &[Bits]) -> Bits {
    let (a, b, width) = (&args[0], &args[1.min(args.len() - 1)], format.bits());
    let with_sign = |sign: Bits, x: &Bits| sign.concat(&x.zext(width - 1));
    let is_nan = |x: &Bits| Bits::new(format.infinity(), width - 1).ult(&x.zext(width - 1));
    let is_less = |a: &Bits, b: &Bits| Bits::apply(Operator::Float(Calc::FLt, format), 1, &[a, b]);
    match calc {
        Calc::FNeg => with_sign(!a.is_negative(), a),
        Calc::FAbs => with_sign(Bits::truth(false), a),
        Calc::CopySign => with_sign(b.is_negative(), a),
        Calc::FSub => eval_float(Calc::FAdd, format, &[a.clone(), with_sign(!b.is_negative(), b)]),
        Calc::Fma => {
            // Only the sign of the product matters, so that a negation may stand on either factor.
            let (a, b) = (with_sign(a.is_negative() ^ b.is_negative(), a), with_sign(Bits::truth(false), b));
            Bits::apply(Operator::Float(calc, format), width, &[&a, &b, &args[2]])
        }
        Calc::FMin | Calc::FMax => {
            // Floats that are equal differ at most in the sign of zero.
            let (less, greater, equal) = if calc == Calc::FMin { (a, b, a | b) } else { (b, a, a & b) };
            let ordered = is_less(a, b).choose(less, &is_less(b, a).choose(greater, &equal));
            let nan = Bits::new(format.quiet_nan(), width);
            is_nan(a).choose(&is_nan(b).choose(&nan, b), &is_nan(b).choose(a, &ordered))
        }
        _ => {
            Bits::apply(Operator::Float(calc, format), if calc.is_test() { 1 } else { width }, &[a, b][..calc.arity()])
        }
    }
}

/// Rounds to nearest even.
pub fn from_integer(format: Float, integer: &Bits, is_signed: bool) -> Bits {
    // One width for all that a register holds, so that equal numbers give equal terms.
    let width = integer.width().max(64) + 1;
    let exact = if is_signed { integer.sext(width) } else { integer.zext(width) };
    Bits::apply(Operator::FromSigned(format), format.bits(), &[&exact])
}

/// Poison out of range. `rounding` is the operation that makes a float whole.
pub fn to_integer(format: Float, x: &Bits, rounding: Calc, width: u32, is_signed: bool) -> Scalar {
    let whole = eval_float(rounding, format, std::slice::from_ref(x));
    let limit = BigInt::from(1) << (width - u32::from(is_signed));
    let least = if is_signed { -&limit } else { BigInt::ZERO };
    // A power of two beyond the format's range becomes an infinity, which every finite float is within.
    let [least, limit] = [least, limit].map(|bound| Bits::new(float::from_integer(format, &bound), format.bits()));
    let is_finite = x.zext(format.bits() - 1).ult(&Bits::new(format.infinity(), format.bits() - 1));
    let is_within =
        eval_float(Calc::FLe, format, &[least, whole.clone()]) & eval_float(Calc::FLt, format, &[whole.clone(), limit]);
    let bits = Bits::apply(Operator::ToSigned(format), width + 1, &[&whole]).zext(width);
    Scalar { bits, poison: !(is_finite & is_within) }
}

/// The Itanium C++ ABI's operations on member pointers. A method is its adjustment above its pointer.
fn member_pointer(calc: Calc, is_method: bool, args: &[Bits]) -> Bits {
    let (a, b) = (&args[0], &args[args.len() - 1]);
    let word = a.width() / if is_method { 2 } else { 1 };
    let is_null = |pointer: &Bits| if is_method { pointer.zext(word).is(0) } else { pointer.is(-1) };
    let moved = |offset: &Bits| if calc == Calc::ToDerived { offset + b } else { offset - b };
    match calc {
        Calc::DataMember => a.clone(),
        Calc::VirtualMethod => a + a.constant(1),
        Calc::MemberIsSet => !is_null(a),
        Calc::MethodIsVirtual => a.zext(1),
        Calc::MemberEq => a.equals(b) | is_null(a) & is_null(b),
        Calc::MemberAddress => a + b,
        _ if is_method => moved(&a.extract(word, word)).concat(&a.zext(word)),
        _ => is_null(a).choose(a, &moved(a)),
    }
}
