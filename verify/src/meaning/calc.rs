//! The meaning of a [`Calc`] on values of any type.

use std::num::Wrapping;

use eggress_ir::typed::{Calc, Shape};
use eggress_ir::{Float, Type};
use num_bigint::BigInt;
use rustc_apfloat::Round;
use smallvec::SmallVec;

use super::integer::{self, Integer};
use super::{Datum, float, sign_extend};

/// One operation on the zero-extended bits of scalars of at most 128 bits. `None` is poison.
///
/// `operand` is the type of the first operand, or of an arm for `select`.
///
/// ```
/// use eggress_ir::{Type, typed::Calc};
/// use eggress_verify::eval_calc;
///
/// assert_eq!(eval_calc(Calc::Add, &Type::I8, &Type::I8, &[127, 1]), Some(128));
/// assert_eq!(eval_calc(Calc::AddNsw, &Type::I8, &Type::I8, &[127, 1]), None);
/// ```
pub fn eval_calc(calc: Calc, operand: &Type, result: &Type, args: &[u128]) -> Option<u128> {
    if calc == Calc::Select {
        return Some(args[if args[0] != 0 { 1 } else { 2 }]);
    }
    let args: SmallVec<[Datum; 3]> = args.iter().map(|&bits| Datum::from_bits(bits, operand)).collect();
    apply(calc, operand, result, &args).bits()
}

/// As [`eval_calc`], on any values. `freeze` leaves poison to the caller, which knows what to put in its place.
pub fn apply(calc: Calc, operand: &Type, result: &Type, args: &[Datum]) -> Datum {
    match (calc, &args[0]) {
        (Calc::Freeze, value) => value.clone(),
        (Calc::Bitcast, value) if operand.is_aggregate() || result.is_aggregate() => {
            let mut bytes = vec![0; operand.size() as usize];
            let poison = value.encode(operand, &mut bytes);
            Datum::decode(result, &bytes, |byte| poison.contains(&byte))
        }
        (_, Datum::Members(lanes)) => {
            let lane = |index| {
                let args: SmallVec<[Datum; 3]> = args.iter().map(|arg| Datum::clone(&arg.members()[index])).collect();
                apply(calc, operand.lane(), result.lane(), &args)
            };
            Datum::Members((0..lanes.len()).map(lane).collect())
        }
        (Calc::Select, condition) => match condition.bits() {
            Some(condition) => args[if condition != 0 { 1 } else { 2 }].clone(),
            None => Datum::poison(result),
        },
        _ => scalar(calc, operand, result, args).unwrap_or(Datum::Poison),
    }
}

fn scalar(calc: Calc, operand: &Type, result: &Type, args: &[Datum]) -> Option<Datum> {
    let bits = || args.iter().map(Datum::bits).collect::<Option<SmallVec<[u128; 3]>>>();
    let made = |bits| Some(Datum::from_bits(bits, result));
    match (calc, operand, result) {
        _ if calc.shape() == Shape::Member => made(member_pointer(calc, operand, &bits()?)),
        (Calc::Bitcast | Calc::WordToSingle | Calc::DoubleLow, ..) => {
            Some(Datum::wrapped(args[0].integer()?, result.bits()?))
        }
        (Calc::SingleToWord, ..) => made(sign_extend(args[0].word()?, 32).into()),
        (Calc::DoubleHigh, ..) => made(args[0].bits()? >> 32),
        (Calc::WordsToDouble, ..) => made(args[1].bits()? << 32 | args[0].bits()?),
        (Calc::HalfToSingle, ..) => made(float::convert(Float::Half, Float::Single, args[0].bits()? & 0xffff)),
        (Calc::FloatToHalf, &Type::Float(from), _) => {
            made(sign_extend(float::convert(from, Float::Half, args[0].bits()?) as u64, 16).into())
        }
        (Calc::FConvert, &Type::Float(from), &Type::Float(to)) => made(float::convert(from, to, args[0].bits()?)),
        (Calc::UToF, _, &Type::Float(to)) => made(float::from_integer(to, &args[0].integer()?)),
        (Calc::SToF, &Type::Int(width), &Type::Float(to)) => {
            made(float::from_integer(to, &args[0].integer()?.signed(width as usize)))
        }
        (_, &Type::Float(from), &Type::Int(width)) if calc.shape() == Shape::Convert => {
            Some(Datum::wrapped(float_to_integer(calc, from, width as usize, args[0].bits()?)?, width))
        }
        (_, &Type::Float(format), _) => made(float::eval(calc, format, &bits()?)),
        (_, &Type::Int(width @ ..=64), &Type::Int(..=128)) => {
            let args: SmallVec<[_; 3]> = bits()?.iter().map(|&bits| Wrapping(bits as i128)).collect();
            made(integer::eval(calc, width as usize, &args)?.0 as u128)
        }
        _ => {
            let args: Vec<BigInt> = args.iter().map(Datum::integer).collect::<Option<_>>()?;
            Some(Datum::wrapped(integer::eval(calc, operand.bits()? as usize, &args)?, result.bits()?))
        }
    }
}

fn float_to_integer(calc: Calc, format: Float, width: usize, bits: u128) -> Option<BigInt> {
    let round = match calc {
        Calc::FloorToS => Round::TowardNegative,
        Calc::CeilToS => Round::TowardPositive,
        Calc::RoundToS => Round::NearestTiesToAway,
        Calc::RintToS => Round::NearestTiesToEven,
        _ => Round::TowardZero,
    };
    let width = if matches!(calc, Calc::FToSW | Calc::FToUW) { 32 } else { width };
    let exact = float::to_integer(format, bits, round)?;
    let cut = if matches!(calc, Calc::FToU | Calc::FToUW) { BigInt::unsigned } else { BigInt::signed };
    (cut(exact.clone(), width) == exact).then(|| exact.signed(width))
}

/// The Itanium C++ ABI's operations on member pointers.
fn member_pointer(calc: Calc, operand: &Type, args: &[u128]) -> u128 {
    let is_method = matches!(operand, Type::Method(_));
    let word_bits = operand.size() * if is_method { 4 } else { 8 };
    let ones = (1 << word_bits) - 1;
    let is_null = |pointer: u128| if is_method { pointer & ones == 0 } else { pointer == ones };
    match calc {
        Calc::DataMember | Calc::DirectMethod => args[0],
        Calc::VirtualMethod => (args[0] + 1) & ones,
        Calc::MemberIsSet => (!is_null(args[0])).into(),
        Calc::MethodIsVirtual => args[0] & 1,
        Calc::MemberEq => (args[0] == args[1] || (is_null(args[0]) && is_null(args[1]))).into(),
        Calc::MemberAddress => args[0] + args[1],
        _ if !is_method && is_null(args[0]) => args[0],
        _ => {
            let step = if calc == Calc::ToDerived { args[1] } else { args[1].wrapping_neg() };
            args[0].wrapping_add(step << if is_method { word_bits } else { 0 })
        }
    }
}
