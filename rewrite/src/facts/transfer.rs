//! What an operation's result is known to be, given what its operands are.

use eggress_ir::Type;
use eggress_ir::typed::Calc;
use smallvec::SmallVec;

use super::fold::fold;
use super::{Facts, mask, tracked_width};

/// `operand` is the type of the first operand.
pub fn transfer(calc: Calc, operand: &Type, result: &Type, args: &[Facts]) -> Facts {
    let (Some(width), Some(result_width)) = (tracked_width(operand), tracked_width(result)) else {
        return Facts::of_type(result);
    };
    let constants: Option<SmallVec<[i64; 3]>> = args.iter().map(|facts| facts.constant()).collect();
    let folded = constants.and_then(|constants| fold(calc, width, result, &constants));
    folded.map_or_else(|| bits(calc, width, args), Facts::exactly).sign_extended(result_width)
}

/// Right in the low bits that the result's type has.
fn bits(calc: Calc, width: u32, args: &[Facts]) -> Facts {
    use Calc::*;
    let (a, b) = (args[0], args.get(1).copied().unwrap_or(Facts::UNKNOWN));
    let (ua, ub) = (a.zero_extended(width), b.zero_extended(width));
    let amount = ub.constant().filter(|amount| (0..width.into()).contains(amount)).map(|amount| amount as u32);
    let low_bits = b.constant().filter(|bits| (1..=64).contains(bits)).map_or(64, |bits| bits as u32);
    let word = |calc, b: Facts| bits(calc, 32, &[a.sign_extended(32), b.sign_extended(32)]).sign_extended(32);
    let signs = a.signs.min(b.signs);
    match calc.unflagged() {
        Add => sum(a, b, 0),
        Sub => sum(a, Facts { zeros: b.ones, ones: b.zeros, ..b }, 1),
        Mul => {
            let range = a.maybe().checked_mul(b.maybe()).map_or(Facts::UNKNOWN, Facts::at_most);
            let zeros = mask(a.zeros.trailing_ones() + b.zeros.trailing_ones());
            Facts::new(range.zeros | zeros, 0, (a.signs + b.signs).saturating_sub(65))
        }
        MulHu => Facts::at_most(((u128::from(ua.maybe()) * u128::from(ub.maybe())) >> width) as u64),
        // The machine divides by zero too, and `freeze` may keep the result: all ones, and the dividend as remainder.
        UDiv if ub.ones == 0 => Facts::UNKNOWN,
        URem if ub.ones == 0 => Facts::at_most(ua.maybe()),
        UDiv => Facts::at_most(ua.maybe() / ub.ones),
        URem => Facts::at_most(ua.maybe().min(ub.constant().map_or(ub.maybe(), |n| (n as u64).wrapping_sub(1)))),
        And => Facts::new(a.zeros | b.zeros, a.ones & b.ones, signs),
        Or => Facts::new(a.zeros & b.zeros, a.ones | b.ones, signs),
        Xor => Facts::new(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, signs),
        // Always poison. As a constant it is hidden from the rules, which could equate it with a value that is not.
        Shl | LShr | AShr if ub.constant().is_some() && amount.is_none() => Facts::exactly(0),
        Shl => match amount {
            Some(n) => Facts::new(a.zeros << n | mask(n), a.ones << n, a.signs.saturating_sub(n)),
            None => {
                let headroom = u64::from(a.zeros.leading_ones()).saturating_sub(ub.maybe()) as u32;
                Facts::new(mask(a.zeros.trailing_ones()) | !mask(64 - headroom), 0, 1)
            }
        },
        LShr => match amount {
            Some(n) => Facts::new(!(ua.maybe() >> n), ua.ones >> n, 1),
            None => Facts::at_most(ua.maybe()),
        },
        AShr => match amount {
            Some(n) => Facts::new((a.zeros as i64 >> n) as u64, (a.ones as i64 >> n) as u64, a.signs + n),
            None => Facts::new(a.zeros & 1 << 63, a.ones & 1 << 63, a.signs),
        },
        SMin | SMax | UMin | UMax => a.either(b),
        Clz | Ctz | Popcount => Facts::at_most(width.into()),
        Eq | Ne if a.ones & b.zeros | a.zeros & b.ones != 0 => Facts::exactly((calc == Ne).into()),
        Slt => less(a.range(), b.range(), true),
        Sle => less(b.range(), a.range(), false),
        Ult => less((ua.ones, ua.maybe()), (ub.ones, ub.maybe()), true),
        Ule => less((ub.ones, ub.maybe()), (ua.ones, ua.maybe()), false),
        _ if calc.is_test() => Facts::at_most(1),
        Trunc | SExt | Bitcast | SingleToWord | WordToSingle => a,
        ZExt => ua,
        FToSW | FToUW => Facts::UNKNOWN.sign_extended(32),
        SExtLow => a.sign_extended(low_bits),
        AssumeSExt => a.both(Facts::UNKNOWN.sign_extended(low_bits)),
        AssumeZExt => a.both(Facts::UNKNOWN.zero_extended(low_bits)),
        ShlW => word(Shl, b.zero_extended(5)),
        LShrW => word(LShr, b.zero_extended(5)),
        AShrW => word(AShr, b.zero_extended(5)),
        UDivW => word(UDiv, b),
        URemW => word(URem, b),
        ClzW | CtzW | PopcountW => Facts::at_most(32),
        FloatToHalf => Facts::UNKNOWN.sign_extended(16),
        SDivW | SRemW | RotLW | RotRW => Facts::UNKNOWN.sign_extended(32),
        Select => match a.constant() {
            Some(0) => args[2],
            _ if a.ones != 0 => b,
            _ => b.either(args[2]),
        },
        _ => Facts::UNKNOWN,
    }
}

/// A bit of a sum is known where both operands' bits are, and the carry into it is the same in the least and in the
/// greatest sum.
fn sum(a: Facts, b: Facts, carry: u64) -> Facts {
    let greatest = a.maybe().wrapping_add(b.maybe()).wrapping_add(carry);
    let least = a.ones.wrapping_add(b.ones).wrapping_add(carry);
    let carries_agree = !(greatest ^ a.maybe() ^ b.maybe() ^ least ^ a.ones ^ b.ones);
    let known = (a.zeros | a.ones) & (b.zeros | b.ones) & carries_agree;
    Facts::new(!least & known, least & known, a.signs.min(b.signs) - 1)
}

/// Whether `a < b` is `wanted`, for values in these ranges.
fn less<T: Ord>(a: (T, T), b: (T, T), wanted: bool) -> Facts {
    if a.1 < b.0 {
        Facts::exactly(wanted.into())
    } else if a.0 >= b.1 {
        Facts::exactly((!wanted).into())
    } else {
        Facts::at_most(1)
    }
}

#[cfg(test)]
mod tests {
    use eggress_ir::Float;
    use eggress_ir::typed::Shape;
    use eggress_verify::{Dice, eval_calc};

    use super::*;
    use crate::facts::sign_extend;

    /// The types of the operands and of the result, if these suit the operation.
    fn typing(calc: Calc, operand: Type, other: Type) -> Option<(Vec<Type>, Type)> {
        let result = match calc.shape() {
            Shape::Select => return Some((vec![Type::I1, operand.clone(), operand.clone()], operand)),
            Shape::Convert => Some(other).filter(|other| calc.converts(&operand, other)),
            Shape::Int if calc == Calc::ByteSwap && operand.bits()? % 8 != 0 => None,
            Shape::Int | Shape::IntTest if operand.is_int() => calc.result(&operand),
            Shape::Float | Shape::FloatTest if operand.is_float() => calc.result(&operand),
            Shape::Word if operand == Type::I64 => calc.result(&operand),
            _ => None,
        };
        Some((vec![operand; calc.arity()], result?))
    }

    /// Guards rest on these facts, and the proofs of rules take them to be true.
    #[test]
    fn what_is_claimed_of_a_result_is_true() {
        let mut dice = Dice::new(1);
        let ints = [1, 4, 8, 24, 32, 32, 64, 64].map(Type::Int);
        let types = [&ints[..], &[Float::Half, Float::Single, Float::Double].map(Type::Float)].concat();
        for &calc in Calc::ALL.iter().cycle().take(1_000_000) {
            let Some((operands, result)) = typing(calc, dice.choose(&types), dice.choose(&types)) else { continue };
            let exact = |value: u128, ty: &Type| Facts::exactly(sign_extend(value as u64, ty.bits().unwrap()));
            let (mut values, mut facts) = (Vec::new(), Vec::new());
            for ty in &operands {
                let value = if let Type::Float(float) = *ty {
                    dice.float(float)
                } else {
                    dice.integer(ty.bits().unwrap()).into()
                };
                let (known, hidden) =
                    (exact(value, ty), if dice.percent(40) { 0 } else { dice.integer(64) & dice.word() });
                let signs = if hidden & 1 == 0 { known.signs } else { 1 };
                values.push(value);
                facts.push(Facts::new(known.zeros & !hidden, known.ones & !hidden, signs).both(Facts::of_type(ty)));
            }
            // Validation demands a constant width.
            if matches!(calc, Calc::SExtLow | Calc::AssumeSExt | Calc::AssumeZExt) {
                values[1] = (1 + dice.below(63)).into();
                facts[1] = exact(values[1], &operands[1]);
            }
            let Some(value) = eval_calc(calc, &operands[operands.len() - 1], &result, &values) else { continue };
            let claimed = transfer(calc, &operands[0], &result, &facts);
            assert_eq!(
                claimed.either(exact(value, &result)),
                claimed,
                "{calc} of {values:x?}, as {operands:?} with {facts:x?}"
            );
        }
    }
}
