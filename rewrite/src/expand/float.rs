//! The intrinsics on floats that need no library.

use eggress_ir::typed::{Builder, Calc};
use eggress_ir::{Float, Type, Value};

use super::integer::largest;

/// The bits of an `is_class` mask for zero, subnormal, normal, infinity, signalling NaN and quiet NaN, which is the
/// order of their magnitudes as integers.
const POSITIVE_CLASSES: [u32; 6] = [6, 7, 8, 9, 0, 1];
const NEGATIVE_CLASSES: [u32; 6] = [5, 4, 3, 2, 0, 1];

pub fn format(builder: &Builder, value: Value) -> Float {
    let &Type::Float(format) = builder.ty(value).lane() else { unreachable!("the operand is a float") };
    format
}

/// LLVM fuses exactly where the hardware does.
pub fn multiply_add(builder: &mut Builder, args: &[Value]) -> Value {
    if builder.function.target.holds(builder.ty(args[0]).lane()) {
        return builder.calc(Calc::Fma, args);
    }
    let product = builder.calc(Calc::FMul, &args[..2]);
    builder.calc(Calc::FAdd, &[product, args[2]])
}

/// A minimum or maximum that is NaN if either operand is.
pub fn propagating_extremum(builder: &mut Builder, calc: Calc, a: Value, b: Value) -> Value {
    let (ordered, result) = (builder.ordered(a, b), builder.calc(calc, &[a, b]));
    let nan = builder.bit_pattern(&builder.ty(a).clone(), format(builder, a).quiet_nan());
    builder.select(ordered, result, nan)
}

/// Each class is a range of bit patterns, and neighbouring ranges merge into one test.
pub fn is_class(builder: &mut Builder, value: Value, mask: u64) -> Value {
    let format = format(builder, value);
    let (infinity, sign) = (format.infinity(), format.sign());
    let starts = [0, 1, 1 << format.fraction_bits(), infinity, infinity + 1, format.quiet_nan(), sign];
    let chosen = |classes: [u32; 6]| classes.map(|class| mask >> class & 1 == 1);
    let mut sides = vec![(0, chosen(POSITIVE_CLASSES)), (sign, chosen(NEGATIVE_CLASSES))];
    let ty = builder.ty(value).with_lane(Type::Int(format.bits()));
    let mut bits = builder.bitcast(value, &ty);
    if sides[0].1 == sides[1].1 {
        let magnitude = builder.bit_pattern(&ty, sign - 1);
        bits = builder.calc(Calc::And, &[bits, magnitude]);
        sides.pop();
    }
    let mut ranges: Vec<(u128, u128)> = Vec::new();
    for (base, classes) in sides {
        for class in (0..classes.len()).filter(|&class| classes[class]) {
            let (first, last) = (base + starts[class], base + (starts[class + 1] - 1));
            match ranges.last_mut() {
                Some((_, end)) if *end + 1 == first => *end = last,
                _ => ranges.push((first, last)),
            }
        }
    }
    let mut found = builder.int(ty.with_lane(Type::I1), 0);
    for (first, last) in ranges {
        let (start, length) = (builder.bit_pattern(&ty, first), builder.bit_pattern(&ty, last - first));
        let offset = builder.calc(Calc::Sub, &[bits, start]);
        let inside = builder.calc(Calc::Ule, &[offset, length]);
        found = builder.calc(Calc::Or, &[found, inside]);
    }
    found
}

pub fn saturating_convert(builder: &mut Builder, value: Value, bits: u32, signed: bool) -> Value {
    let (from, format) = (builder.ty(value).clone(), format(builder, value));
    let to = from.with_lane(Type::Int(bits));
    let limit = power_of_two(format, bits - u32::from(signed));
    let low = builder.bit_pattern(&from, if signed { limit | format.sign() } else { 0 });
    let high = builder.bit_pattern(&from, limit);
    let (largest, zero) = (largest(builder, to.clone(), signed), builder.int(to.clone(), 0));
    let smallest = builder.not(largest);
    let mut result = builder.convert(if signed { Calc::FToS } else { Calc::FToU }, value, to);
    for (operands, bound) in [([value, low], smallest), ([high, value], largest)] {
        let is_beyond = builder.calc(Calc::FLe, &operands);
        // As two masks, since LLVM's conversion has no branch.
        let halves =
            [[bound, zero], [zero, result]].map(|[then, otherwise]| builder.select(is_beyond, then, otherwise));
        result = builder.calc(Calc::Or, &halves);
    }
    let is_number = builder.ordered(value, value);
    builder.select(is_number, result, zero)
}

/// The bits of 2^`exponent`, or of infinity if the format does not reach that far.
fn power_of_two(format: Float, exponent: u32) -> u128 {
    let infinite = format.infinity() >> format.fraction_bits();
    (infinite / 2 + u128::from(exponent)).min(infinite) << format.fraction_bits()
}

/// Takes the rounding, and the same together with the conversion.
pub fn round_to_int(builder: &mut Builder, value: Value, [round, convert]: [Calc; 2], bits: u32) -> Value {
    let target = builder.function.target;
    let result = if builder.ty(value).is_float() && target.holds(builder.ty(value)) && bits <= target.xlen().bits() {
        builder.convert(convert, value, target.word())
    } else {
        let rounded = builder.calc(round, &[value]);
        builder.convert_lanes(Calc::FToS, rounded, Type::Int(bits.max(target.xlen().bits())))
    };
    let result = builder.calc(Calc::Freeze, &[result]);
    builder.resize(result, bits, true)
}
