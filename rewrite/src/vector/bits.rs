//! Integer operations that V lacks, from those that it has. Each works on lanes of 8 to 64 bits.

use eggress_ir::Value;
use eggress_ir::typed::Builder;
use eggress_ir::typed::Calc::{self, *};

/// The result, if this is one of them. `constant` is the last operand's value, if that is known.
pub fn expand(builder: &mut Builder, calc: Calc, args: &[Value], constant: Option<i64>) -> Option<Value> {
    let (a, b, bits) = (args[0], args[args.len() - 1], builder.lane_bits(args[0]));
    let sign = |builder: &mut Builder, value| builder.calc_with(AShr, value, i64::from(bits) - 1);
    Some(match calc {
        RotL | RotR => builder.calc(if calc == RotL { FShl } else { FShr }, &[a, a, b]),
        FShl | FShr => funnel(builder, calc == FShl, args, constant),
        ByteSwap => reverse_from(builder, a, 8),
        BitReverse => reverse_from(builder, a, 1),
        Popcount => popcount(builder, a),
        Clz => {
            let smear = |value, step: u32| {
                let shifted = builder.calc_with(LShr, value, 1 << step);
                builder.calc(Or, &[value, shifted])
            };
            let smeared = (0..bits.ilog2()).fold(a, smear);
            let above = builder.not(smeared);
            popcount(builder, above)
        }
        Ctz => {
            let parts = [builder.not(a), builder.calc_with(Add, a, -1)];
            let below = builder.calc(And, &parts);
            popcount(builder, below)
        }
        UAddOverflows | SAddOverflows | SSubOverflows => {
            let [wrapping, saturating] = match calc {
                UAddOverflows => [Add, UAddSat],
                SAddOverflows => [Add, SAddSat],
                _ => [Sub, SSubSat],
            };
            let both = [builder.calc(wrapping, args), builder.calc(saturating, args)];
            // A sum that wraps is never the bound at which it would have stopped.
            builder.calc(Ne, &both)
        }
        USubOverflows => builder.calc(Ult, args),
        UMulOverflows => {
            let high = builder.calc(MulHu, args);
            builder.calc_with(Ne, high, 0)
        }
        SMulOverflows => {
            let (high, low) = (builder.calc(MulHs, args), builder.calc(Mul, args));
            let expected = sign(builder, low);
            builder.calc(Ne, &[high, expected])
        }
        UDiv | SDiv | URem | SRem => {
            let divisor = constant.filter(|&divisor| divisor > 1)?;
            let quotient = if matches!(calc, UDiv | URem) {
                divide(builder, a, divisor)
            } else {
                divide_signed(builder, a, divisor)
            };
            if matches!(calc, UDiv | SDiv) {
                return Some(quotient);
            }
            let whole = builder.calc(Mul, &[quotient, b]);
            builder.calc(Sub, &[a, whole])
        }
        _ => return None,
    })
}

/// Any operation on integers of one bit, by logic alone. As a signed number, a bit that is set is −1.
pub fn on_masks(builder: &mut Builder, calc: Calc, args: &[Value]) -> Value {
    let (a, b) = (args[0], args[1.min(args.len() - 1)]);
    let (not_a, not_b) = (builder.not(a), builder.not(b));
    let (logic, operands) = match calc {
        Add | Sub | Ne => (Xor, [a, b]),
        Eq => (Xor, [not_a, b]),
        Mul | SMax | UMin | SAddOverflows | UAddOverflows | SMulOverflows => (And, [a, b]),
        SMin | UMax | SAddSat | UAddSat => (Or, [a, b]),
        Slt | SSubSat | USubSat => (And, [a, not_b]),
        Ult | SSubOverflows | USubOverflows => (And, [not_a, b]),
        Sle => (Or, [a, not_b]),
        Ule => (Or, [not_a, b]),
        MulHs | MulHu | SRem | URem | UMulOverflows => return builder.int(builder.ty(a).clone(), 0),
        Clz | Ctz => return not_a,
        FShr => return b,
        // Shifts, rotations and quotients, of which only one amount or divisor is defined, and the rest of one operand.
        _ => return a,
    };
    builder.calc(logic, &operands)
}

fn funnel(builder: &mut Builder, is_left: bool, args: &[Value], constant: Option<i64>) -> Value {
    let top = i64::from(builder.lane_bits(args[0])) - 1;
    let ([kept, other], [toward, away]) =
        if is_left { ([args[0], args[1]], [Shl, LShr]) } else { ([args[1], args[0]], [LShr, Shl]) };
    let halves = match constant.map(|amount| amount & top) {
        Some(0) => return kept,
        Some(amount) => [builder.calc_with(toward, kept, amount), builder.calc_with(away, other, top + 1 - amount)],
        None => {
            // In two steps, so that an amount of zero shifts the other half out.
            let (amount, once) = (builder.calc_with(And, args[2], top), builder.calc_with(away, other, 1));
            let rest = builder.calc_with(Xor, amount, top);
            [builder.calc(toward, &[kept, amount]), builder.calc(away, &[once, rest])]
        }
    };
    builder.calc(Or, &halves)
}

/// Ones in the lower half of each `2 × width` bits.
fn lower_halves(width: u32) -> i64 {
    (u64::MAX / ((1 << width) + 1)) as i64
}

/// Reverses the order of the parts that have `width` bits.
fn reverse_from(builder: &mut Builder, mut value: Value, mut width: u32) -> Value {
    while width < builder.lane_bits(value) {
        let (low, high) =
            (builder.calc_with(And, value, lower_halves(width)), builder.calc_with(LShr, value, width.into()));
        let swapped = [builder.calc_with(Shl, low, width.into()), builder.calc_with(And, high, lower_halves(width))];
        (value, width) = (builder.calc(Or, &swapped), width * 2);
    }
    value
}

fn popcount(builder: &mut Builder, mut value: Value) -> Value {
    for width in [1, 2, 4] {
        let high = builder.calc_with(LShr, value, width.into());
        let counts = [value, high].map(|half| builder.calc_with(And, half, lower_halves(width)));
        value = builder.calc(Add, &counts);
    }
    // The product's top byte is the sum of all bytes.
    let sums = builder.calc_with(Mul, value, 0x0101_0101_0101_0101);
    builder.calc_with(LShr, sums, i64::from(builder.lane_bits(value)) - 8)
}

/// By Granlund and Montgomery's reciprocal, which may need one bit more than a lane. The divisor is above 1.
fn divide(builder: &mut Builder, value: Value, divisor: i64) -> Value {
    let (bits, log) = (builder.lane_bits(value), (divisor - 1).ilog2() + 1);
    if divisor.count_ones() == 1 {
        return builder.calc_with(LShr, value, log.into());
    }
    if let Some(reciprocal) = reciprocal(divisor, bits + log - 1, bits) {
        let high = builder.calc_with(MulHu, value, reciprocal);
        return builder.calc_with(LShr, high, i64::from(log) - 1);
    }
    let reciprocal = (1u128 << (bits + log)) / divisor as u128 + 1;
    let high = builder.calc_with(MulHu, value, reciprocal as i64);
    let difference = builder.calc(Sub, &[value, high]);
    let half = builder.calc_with(LShr, difference, 1);
    let sum = builder.calc(Add, &[half, high]);
    builder.calc_with(LShr, sum, i64::from(log) - 1)
}

fn divide_signed(builder: &mut Builder, value: Value, divisor: i64) -> Value {
    let (bits, log) = (builder.lane_bits(value), (divisor - 1).ilog2() + 1);
    let floor = match reciprocal(divisor, bits + log - 2, bits - 1) {
        Some(reciprocal) => {
            let high = builder.calc_with(MulHs, value, reciprocal);
            builder.calc_with(AShr, high, i64::from(log) - 2)
        }
        None => {
            // This one reads as negative, which adding the dividend makes up for.
            let reciprocal = (1u128 << (bits + log - 1)) / divisor as u128 + 1;
            let high = builder.calc_with(MulHs, value, reciprocal as i64);
            let sum = builder.calc(Add, &[high, value]);
            builder.calc_with(AShr, sum, i64::from(log) - 1)
        }
    };
    let is_negative = builder.calc_with(LShr, value, i64::from(bits) - 1);
    builder.calc(Add, &[floor, is_negative])
}

/// 2^`scale` ÷ `divisor`, rounded up, if that has at most `bits` bits and is exact enough for dividends of as many.
fn reciprocal(divisor: i64, scale: u32, bits: u32) -> Option<i64> {
    let reciprocal = (1u128 << scale) / divisor as u128 + 1;
    let error = reciprocal * divisor as u128 - (1 << scale);
    (reciprocal >> bits == 0 && error <= 1 << (scale - bits)).then_some(reciprocal as i64)
}
