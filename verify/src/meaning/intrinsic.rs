//! The meaning of each [`Intrinsic`] that only computes.

use eggress_ir::target::Target;
use eggress_ir::typed::{Calc, Intrinsic};
use eggress_ir::{Float, Type};
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use rustc_apfloat::Round;

use super::integer::Wrap;
use super::{Datum, apply, float, libm};

/// The results of an intrinsic, given its operands with their types. One that is unspecified comes back as poison.
pub fn apply_intrinsic(intrinsic: Intrinsic, target: Target, args: &[(&Type, Datum)], results: &[&Type]) -> Vec<Datum> {
    let (ty, first) = &args[0];
    let index = |(_, index): &(_, Datum)| index.integer()?.to_usize().filter(|&index| index < first.members().len());
    let result = match intrinsic {
        Intrinsic::ExtractLane => index(&args[1]).map_or(Datum::Poison, |index| first.members()[index].clone()),
        Intrinsic::InsertLane => index(&args[2]).map_or(Datum::poison(ty), |index| {
            let mut lanes = first.members().to_vec();
            lanes[index] = args[1].1.clone();
            Datum::Members(lanes.into())
        }),
        Intrinsic::FrExp | Intrinsic::ModF => {
            return two_parts(intrinsic, ty, first).map_or(vec![Datum::Poison; 2], Vec::from);
        }
        Intrinsic::FMulAdd if target.holds(ty.lane()) => apply(Calc::Fma, ty, ty, &values(args)),
        Intrinsic::FMulAdd => {
            let product = apply(Calc::FMul, ty, ty, &values(&args[..2]));
            apply(Calc::FAdd, ty, ty, &[product, args[2].1.clone()])
        }
        _ if let Some(operation) = intrinsic.reduces_by() => {
            let start = (args.len() == 2).then(|| first.clone());
            let lanes = start.into_iter().chain(args[args.len() - 1].1.members().iter().cloned());
            lanes.reduce(|a, b| combine(operation, results[0], a, b)).expect("a vector has lanes")
        }
        _ => lane_by_lane(intrinsic, args, results[0]),
    };
    vec![result]
}

/// Whether a program could tell if this operation were fused with the next, as it may be.
pub fn depends_on_fusion(intrinsic: Intrinsic, args: &[(&Type, Datum)]) -> bool {
    let (Intrinsic::FMulContract, [(ty, a), (_, b)]) = (intrinsic, args) else { return false };
    let is_rounded = |(a, b): (&Datum, &Datum)| match (ty.lane(), a.bits(), b.bits()) {
        (&Type::Float(format), Some(a), Some(b)) => !float::is_exact_product(format, a, b),
        _ => false,
    };
    is_rounded((a, b)) || a.members().iter().zip(b.members()).any(is_rounded)
}

/// Applies the `Calc` or the intrinsic with this name, which takes two values of a type to a third.
pub(super) fn combine(name: &str, ty: &Type, a: Datum, b: Datum) -> Datum {
    match Calc::from_name(name) {
        Some(calc) => apply(calc, ty, ty, &[a, b]),
        None => lane_by_lane(Intrinsic::from_name(name).expect("it names an operation"), &[(ty, a), (ty, b)], ty),
    }
}

fn values(args: &[(&Type, Datum)]) -> Vec<Datum> {
    args.iter().map(|(_, value)| value.clone()).collect()
}

fn lane_by_lane(intrinsic: Intrinsic, args: &[(&Type, Datum)], result: &Type) -> Datum {
    let Datum::Members(lanes) = &args[0].1 else { return scalar(intrinsic, args, result).unwrap_or(Datum::Poison) };
    let lane = |index| {
        // A scalar operand serves every lane.
        let args =
            args.iter().map(|(ty, value)| (ty.lane(), Datum::clone(value.members().get(index).unwrap_or(value))));
        lane_by_lane(intrinsic, &args.collect::<Vec<_>>(), result.lane())
    };
    Datum::Members((0..lanes.len()).map(lane).collect())
}

fn scalar(intrinsic: Intrinsic, args: &[(&Type, Datum)], result: &Type) -> Option<Datum> {
    use Intrinsic::*;
    let (ty, first) = &args[0];
    let calc = |calc| apply(calc, ty, result, &values(args));
    let signed = |index: usize| Some(args[index].1.integer()?.signed(args[index].0.bits()? as usize));
    let made = |integer: BigInt| Some(Datum::wrapped(integer, result.bits()?));
    let amount = || args[1].1.integer()?.to_u32().filter(|&amount| Some(amount) < ty.bits());
    match intrinsic {
        SCmp => made((signed(0)?.cmp(&signed(1)?) as i8).into()),
        UCmp => made((first.integer()?.cmp(&args[1].1.integer()?) as i8).into()),
        SShlSat => made(saturated(signed(0)? << amount()?, result.bits()?, true)),
        UShlSat => made(saturated(first.integer()? << amount()?, result.bits()?, false)),
        FMulContract => Some(calc(Calc::FMul)),
        FAddContract => Some(calc(Calc::FAdd)),
        FSubContract => Some(calc(Calc::FSub)),
        FLtQuiet => Some(calc(Calc::FLt)),
        FLeQuiet => Some(calc(Calc::FLe)),
        FEqSignalling => Some(calc(Calc::FEq)),
        Sqrt => Some(calc(Calc::FSqrt)),
        NearbyInt | RoundEven => Some(calc(Calc::Rint)),
        LRound => Some(calc(Calc::RoundToS)),
        LRint => Some(calc(Calc::RintToS)),
        _ => {
            let (&&Type::Float(format), x) = (ty, first.bits()?) else { unreachable!("{intrinsic} takes a float") };
            match intrinsic {
                FMinimum | FMaximum if float::is_nan(format, args[1].1.bits()?) || float::is_nan(format, x) => {
                    made(float::nan(format).into())
                }
                FMinimum => Some(calc(Calc::FMin)),
                FMaximum => Some(calc(Calc::FMax)),
                IsClass => made((args[1].1.word()? >> float::class(format, x)).into()),
                FToSSat | FToUSat => made(saturating_conversion(format, x, result.bits()?, intrinsic == FToSSat)),
                LdExp => made(float::scale(format, x, saturated(signed(1)?, 32, true).to_i32()?).into()),
                PowI => {
                    let exponent = signed(1)?.to_i32()?;
                    made(in_library(format, &[x], |format, x| libm::integer_power(format, x[0], exponent)).into())
                }
                _ => {
                    let args: Vec<u128> = args.iter().map(|(_, value)| value.bits()).collect::<Option<_>>()?;
                    let function = |format, args: &[u128]| {
                        libm::transcendental(intrinsic, format, args).expect("the other intrinsics are matched above")
                    };
                    made(in_library(format, &args, function).into())
                }
            }
        }
    }
}

/// The library has no functions of halves, so they go through `f32`.
fn in_library(format: Float, args: &[u128], function: impl Fn(Float, &[u128]) -> u128) -> u128 {
    if format != Float::Half {
        return function(format, args);
    }
    let singles: Vec<u128> = args.iter().map(|&half| float::convert(format, Float::Single, half)).collect();
    float::convert(Float::Single, format, function(Float::Single, &singles))
}

fn two_parts(intrinsic: Intrinsic, ty: &Type, value: &Datum) -> Option<[Datum; 2]> {
    let (&Type::Float(format), x) = (ty, value.bits()?) else { unreachable!("{intrinsic} takes a float") };
    Some(if intrinsic == Intrinsic::FrExp {
        let (fraction, exponent) = float::normalise(format, x);
        [Datum::from_bits(fraction, ty), Datum::wrapped(exponent.into(), 32)]
    } else {
        <[u128; 2]>::from(libm::split(format, x)).map(|part| Datum::from_bits(part, ty))
    })
}

/// The nearest integer that has this many bits.
fn saturated(exact: BigInt, width: u32, signed: bool) -> BigInt {
    let end = BigInt::from(1) << (width - u32::from(signed));
    exact.clamp(if signed { -&end } else { BigInt::ZERO }, end - 1)
}

fn saturating_conversion(format: Float, x: u128, width: u32, signed: bool) -> BigInt {
    let holds = |a, b| float::eval(Calc::FLt, format, &[a, b]) as i8;
    let beyond = || BigInt::from(holds(0, x) - holds(x, 0)) << width;
    saturated(float::to_integer(format, x, Round::TowardZero).unwrap_or_else(beyond), width, signed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(intrinsic: Intrinsic, args: &[(&Type, u128)], results: &[&Type]) -> Vec<Option<u128>> {
        let args: Vec<_> = args.iter().map(|&(ty, bits)| (ty, Datum::from_bits(bits, ty))).collect();
        apply_intrinsic(intrinsic, Target::default(), &args, results).iter().map(Datum::bits).collect()
    }

    fn double(number: f64) -> (&'static Type, u128) {
        (&Type::F64, number.to_bits().into())
    }

    #[test]
    fn saturating_conversions_agree_with_rusts() {
        for x in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -129.0, -128.9, -0.9, 127.9, 128.0, 255.5, 256.0] {
            assert_eq!(results(Intrinsic::FToSSat, &[double(x)], &[&Type::I8]), [Some((x as i8 as u8).into())]);
            assert_eq!(results(Intrinsic::FToUSat, &[double(x)], &[&Type::I8]), [Some((x as u8).into())]);
        }
    }

    #[test]
    fn classes_are_numbered_as_in_llvm() {
        let (signalling, tiny) = (f64::from_bits(0x7ff0_0000_0000_0001), f64::from_bits(1));
        let values = [signalling, f64::NAN, f64::NEG_INFINITY, -1.0, -tiny, -0.0, 0.0, tiny, 1.0, f64::INFINITY];
        for (bit, x) in values.into_iter().enumerate() {
            let is = |mask| results(Intrinsic::IsClass, &[double(x), (&Type::I32, mask)], &[&Type::I1]);
            assert_eq!((is(1 << bit), is(!(1 << bit))), (vec![Some(1)], vec![Some(0)]), "{x}");
        }
    }

    #[test]
    fn the_librarys_functions_give_cs_results() {
        let (float, bits) = (&Type::F64, |x| Some(double(x).1));
        assert_eq!(results(Intrinsic::FrExp, &[double(-12.0)], &[float, &Type::I32]), [bits(-0.75), Some(4)]);
        assert_eq!(results(Intrinsic::ModF, &[double(-3.0)], &[float; 2]), [bits(-0.0), bits(-3.0)]);
        assert_eq!(results(Intrinsic::LdExp, &[double(3.0), (&Type::I8, 0xff)], &[float]), [bits(1.5)]);
        assert_eq!(results(Intrinsic::LdExp, &[double(3.0), (&Type::I64, 1 << 40)], &[float]), [bits(f64::INFINITY)]);
        assert_eq!(results(Intrinsic::PowI, &[double(2.0), (&Type::I32, -5i32 as u128)], &[float]), [bits(0.03125)]);
        assert_eq!(results(Intrinsic::Pow, &[double(9.0), double(0.5)], &[float]), [bits(3.0)]);
        assert_eq!(results(Intrinsic::LRound, &[double(2.5)], &[&Type::I32]), [Some(3)]);
    }
}
