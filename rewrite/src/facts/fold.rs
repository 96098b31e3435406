//! Constant folding, on values that are sign-extended to 64 bits.

use eggress_ir::Type;
use eggress_ir::typed::Calc;

use super::{mask, sign_extend};

/// The result's low bits, or `None` for poison and for what is left to run time. `width` is the first operand's.
pub fn fold(calc: Calc, width: u32, result: &Type, args: &[i64]) -> Option<i64> {
    use Calc::*;
    let (a, b) = (args[0], args.get(1).copied().unwrap_or(0));
    let (ua, ub) = (a as u64 & mask(width), b as u64 & mask(width));
    let amount = || (ub < width.into()).then_some(ub as u32);
    let word = |calc| {
        let b = if matches!(calc, Shl | LShr | AShr) { b & 31 } else { sign_extend(b as u64, 32) };
        fold(calc, 32, result, &[sign_extend(a as u64, 32), b]).map(|value| sign_extend(value as u64, 32))
    };
    let float = || match width {
        32 => Some(f64::from(f32::from_bits(a as u32))),
        64 => Some(f64::from_bits(a as u64)),
        _ => None,
    };
    let to_float = |single: f32, double: f64| match result.bits() {
        Some(32) => Some(single.to_bits().into()),
        Some(64) => Some(double.to_bits() as i64),
        _ => None,
    };
    Some(match calc.unflagged() {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        MulHs => ((i128::from(a) * i128::from(b)) >> width) as i64,
        MulHu => ((u128::from(ua) * u128::from(ub)) >> width) as i64,
        SDiv => a.checked_div(b)?,
        SRem => a.checked_rem(b)?,
        UDiv => ua.checked_div(ub)? as i64,
        URem => ua.checked_rem(ub)? as i64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << amount()?,
        LShr => (ua >> amount()?) as i64,
        AShr => a >> amount()?,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Slt => (a < b).into(),
        Sle => (a <= b).into(),
        Ult => (ua < ub).into(),
        Ule => (ua <= ub).into(),
        ShlW => word(Shl)?,
        LShrW => word(LShr)?,
        AShrW => word(AShr)?,
        SDivW => word(SDiv)?,
        UDivW => word(UDiv)?,
        SRemW => word(SRem)?,
        URemW => word(URem)?,
        DoubleLow => a,
        DoubleHigh => a >> 32,
        WordsToDouble => (ub << 32 | ua) as i64,
        FNeg => a ^ 1 << (width - 1),
        FAbs => a & mask(width - 1) as i64,
        FConvert => float().filter(|value| !value.is_nan()).and_then(|value| to_float(value as f32, value))?,
        SToF => to_float(a as f32, a as f64)?,
        UToF => to_float(ua as f32, ua as f64)?,
        _ => return None,
    })
}
