//! The integer operations, written once for every width.

use std::ops::{BitAnd, BitOr, BitXor, Shl, Shr};

use eggress_ir::typed::Calc;
use num_traits::{FromPrimitive, Signed, ToPrimitive};

/// Two's-complement integers with room for twice the width: `Wrapping<i128>` up to 64 bits, and `BigInt` beyond.
pub trait Integer:
    Clone
    + Ord
    + Signed
    + FromPrimitive
    + ToPrimitive
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    /// The low bits, as an unsigned number.
    fn unsigned(self, width: usize) -> Self {
        self & ((Self::one() << width) - Self::one())
    }

    /// The low bits, as a signed number.
    fn signed(self, width: usize) -> Self {
        let half = Self::one() << (width - 1);
        (self + half.clone()).unsigned(width) - half
    }
}

impl Integer for std::num::Wrapping<i128> {}
impl Integer for num_bigint::BigInt {}

/// The result on unsigned operands of `width` bits, which the caller cuts to the result's width. `None` is poison.
pub fn eval<T: Integer>(calc: Calc, width: usize, args: &[T]) -> Option<T> {
    use Calc::*;
    let u = |index: usize| args[index].clone();
    let s = |index: usize| u(index).signed(width);
    let truth = |holds: bool| if holds { T::one() } else { T::zero() };
    let fits_signed = |exact: &T| exact.clone().signed(width) == *exact;
    let fits_unsigned = |exact: &T| exact.clone().unsigned(width) == *exact;
    let promised = |exact: T| Some(exact).filter(fits_signed);
    let amount = || u(1).to_usize().filter(|&amount| amount < width);
    let turn = || (u(args.len() - 1) % T::from_usize(width)?).to_usize();
    let divisor = |divisor: T| Some(divisor).filter(|divisor| !divisor.is_zero());
    let quotient = || promised(s(0) / divisor(s(1))?);
    let half = || T::one() << (width - 1);
    let is_set = |bit: &usize| !((u(0) >> *bit) & T::one()).is_zero();
    let reversed = |unit: usize| {
        (0..width).step_by(unit).fold(T::zero(), |done, start| (done << unit) | (u(0) >> start).unsigned(unit))
    };
    Some(match calc {
        Add => u(0) + u(1),
        Sub => u(0) - u(1),
        Mul => u(0) * u(1),
        AddNsw => promised(s(0) + s(1))?,
        SubNsw => promised(s(0) - s(1))?,
        MulNsw => promised(s(0) * s(1))?,
        ShlNsw => promised(s(0) << amount()?)?,
        MulHs => (s(0) * s(1)) >> width,
        MulHu => (u(0) * u(1)) >> width,
        SDiv => quotient()?,
        SDivExact => quotient().filter(|_| (s(0) % s(1)).is_zero())?,
        UDiv => u(0) / divisor(u(1))?,
        SRem => s(0) - quotient()? * s(1),
        URem => u(0) % divisor(u(1))?,
        And => u(0) & u(1),
        Or => u(0) | u(1),
        Xor => u(0) ^ u(1),
        Shl => u(0) << amount()?,
        LShr => u(0) >> amount()?,
        AShr => s(0) >> amount()?,
        FShl => (((u(0) << width) | u(1)) << turn()?) >> width,
        FShr => ((u(0) << width) | u(1)) >> turn()?,
        RotL => (((u(0) << width) | u(0)) << turn()?) >> width,
        RotR => ((u(0) << width) | u(0)) >> turn()?,
        SMin => s(0).min(s(1)),
        SMax => s(0).max(s(1)),
        UMin => u(0).min(u(1)),
        UMax => u(0).max(u(1)),
        Abs => s(0).abs(),
        SAddSat => (s(0) + s(1)).clamp(-half(), half() - T::one()),
        SSubSat => (s(0) - s(1)).clamp(-half(), half() - T::one()),
        UAddSat => (u(0) + u(1)).min((-T::one()).unsigned(width)),
        USubSat => (u(0) - u(1)).max(T::zero()),
        Clz => T::from_usize((0..width).rev().take_while(|bit| !is_set(bit)).count())?,
        Ctz => T::from_usize((0..width).take_while(|bit| !is_set(bit)).count())?,
        Popcount => T::from_usize((0..width).filter(is_set).count())?,
        ByteSwap => reversed(8),
        BitReverse => reversed(1),

        Eq => truth(u(0) == u(1)),
        Ne => truth(u(0) != u(1)),
        Slt => truth(s(0) < s(1)),
        Sle => truth(s(0) <= s(1)),
        Ult => truth(u(0) < u(1)),
        Ule => truth(u(0) <= u(1)),
        SAddOverflows => truth(!fits_signed(&(s(0) + s(1)))),
        SSubOverflows => truth(!fits_signed(&(s(0) - s(1)))),
        SMulOverflows => truth(!fits_signed(&(s(0) * s(1)))),
        UAddOverflows => truth(!fits_unsigned(&(u(0) + u(1)))),
        USubOverflows => truth(!fits_unsigned(&(u(0) - u(1)))),
        UMulOverflows => truth(!fits_unsigned(&(u(0) * u(1)))),

        Trunc | ZExt | Bitcast => u(0),
        SExt => s(0),
        SExtLow | AssumeSExt | AssumeZExt => {
            let bits = u(1).to_usize().filter(|bits| (1..=width).contains(bits))?;
            let extended = if calc == AssumeZExt { u(0).unsigned(bits) } else { u(0).signed(bits).unsigned(width) };
            Some(extended).filter(|extended| calc == SExtLow || *extended == u(0))?
        }
        ShlW => on_low_word(Shl, u(0), u(1).unsigned(5))?,
        LShrW => on_low_word(LShr, u(0), u(1).unsigned(5))?,
        AShrW => on_low_word(AShr, u(0), u(1).unsigned(5))?,
        SDivW => on_low_word(SDiv, u(0), u(1))?,
        UDivW => on_low_word(UDiv, u(0), u(1))?,
        SRemW => on_low_word(SRem, u(0), u(1))?,
        URemW => on_low_word(URem, u(0), u(1))?,
        RotLW => on_low_word(RotL, u(0), u(1))?,
        RotRW => on_low_word(RotR, u(0), u(1))?,
        ClzW => eval(Clz, 32, &[u(0).unsigned(32)])?,
        CtzW => eval(Ctz, 32, &[u(0).unsigned(32)])?,
        PopcountW => eval(Popcount, 32, &[u(0).unsigned(32)])?,
        _ => unreachable!("{calc} is not an integer operation"),
    })
}

fn on_low_word<T: Integer>(calc: Calc, a: T, b: T) -> Option<T> {
    Some(eval(calc, 32, &[a.unsigned(32), b.unsigned(32)])?.signed(32))
}
