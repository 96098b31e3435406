//! The integer operations, written once for every width.

use eggress_ir::typed::Calc;
use num_bigint::BigInt;
use num_traits::One;

use super::{Bits, Operator, Scalar};

/// Cuts an exact number to a width.
pub trait Wrap {
    /// The low bits, as an unsigned number.
    fn unsigned(self, width: usize) -> Self;

    /// The low bits, as a signed number.
    fn signed(self, width: usize) -> Self;
}

impl Wrap for BigInt {
    fn unsigned(self, width: usize) -> Self {
        self & ((Self::one() << width) - 1)
    }

    fn signed(self, width: usize) -> Self {
        let half = Self::one() << (width - 1);
        (self + &half).unsigned(width) - half
    }
}

impl Bits {
    /// The magnitude of a signed number, as an unsigned one.
    pub fn magnitude(&self) -> Bits {
        self.is_negative().choose(&-self, self)
    }

    /// The signed quotient, towards zero.
    pub fn sdiv(&self, divisor: &Bits) -> Bits {
        let quotient = self.magnitude().udiv(&divisor.magnitude());
        (self.is_negative() ^ divisor.is_negative()).choose(&-&quotient, &quotient)
    }

    /// The dividend, if the divisor is zero, as in the next.
    pub fn urem(&self, divisor: &Bits) -> Bits {
        match divisor.number() {
            Some(power) if power.is_power_of_two() => self & Bits::new(power - 1, self.width()),
            _ => self - self.udiv(divisor) * divisor,
        }
    }

    pub fn srem(&self, divisor: &Bits) -> Bits {
        self - self.sdiv(divisor) * divisor
    }

    /// The upper half of the product of the operands, each extended by `extend`.
    pub fn high_product(&self, other: &Bits, extend: fn(&Bits, u32) -> Bits) -> Bits {
        let width = self.width();
        (extend(self, 2 * width) * extend(other, 2 * width)).extract(width, width)
    }

    /// The upper half of these bits above `low`, shifted left by less than the width.
    pub fn funnel_left(&self, low: &Bits, amount: &Bits) -> Bits {
        self << amount | low >> (self.constant(self.width().into()) - amount)
    }

    /// The lower half of these bits above `low`, shifted right by less than the width.
    pub fn funnel_right(&self, low: &Bits, amount: &Bits) -> Bits {
        low >> amount | self << (self.constant(self.width().into()) - amount)
    }

    /// How many bits the unsigned number has, as a number of `width` bits.
    pub fn length(&self, width: u32) -> Bits {
        Bits::apply(Operator::Length, self.width().ilog2() + 1, &[self]).zext(width)
    }

    pub fn leading_zeros(&self) -> Bits {
        self.constant(self.width().into()) - self.length(self.width())
    }

    /// As a number of `width` bits.
    pub fn trailing_zeros(&self, width: u32) -> Bits {
        (0..self.width()).rev().fold(Bits::new(self.width().into(), width), |higher, bit| {
            self.extract(bit, 1).choose(&Bits::new(bit.into(), width), &higher)
        })
    }

    /// As a number that is just wide enough.
    pub fn count_ones(&self) -> Bits {
        let (width, half) = (self.width(), self.width() / 2);
        if width == 1 {
            return self.clone();
        }
        let count = |low, bits| self.extract(low, bits).count_ones().zext(width.ilog2() + 1);
        count(0, half) + count(half, width - half)
    }

    /// Reverses the order of the groups of `unit` bits.
    pub fn reversed(&self, unit: u32) -> Bits {
        let half = self.width() / unit / 2 * unit;
        if half == 0 {
            return self.clone();
        }
        self.extract(0, half).reversed(unit).concat(&self.extract(half, self.width() - half).reversed(unit))
    }
}

/// The result of an operation that is no conversion. That of a test has one bit.
pub fn eval(calc: Calc, args: &[Bits]) -> Scalar {
    use Calc::*;
    let (a, b, width) = (&args[0], &args[1.min(args.len() - 1)], args[0].width());
    let whole = || a.constant(width.into());
    let turn = || args[args.len() - 1].urem(&whole());
    let test = |calc| eval(calc, args).bits;
    let least = || a.constant(1) << a.constant(i128::from(width) - 1);
    let is_too_far = || !b.ult(&whole());
    let has_no_quotient = || b.is(0) | a.equals(&least()) & b.is(-1);
    let signed_limit = || a.is_negative().choose(&least(), &!least());
    // Whether a result that is exact in more bits is lost in this width.
    let is_lost = |exact: Bits| !exact.sext(width).sext(exact.width()).equals(&exact);
    let on_low_half = |calc, b: &Bits| {
        let Scalar { bits, poison } = eval(calc, &[a.zext(32), b.zext(32)]);
        Scalar { bits: bits.sext(width), poison }
    };
    let unless = |poison: Bits, bits: Bits| Scalar { bits, poison };
    let bits = match calc {
        AddNsw => return unless(test(SAddOverflows), a + b),
        SubNsw => return unless(test(SSubOverflows), a - b),
        MulNsw => return unless(test(SMulOverflows), a * b),
        ShlNsw => return unless(is_too_far() | !(a << b).ashr(b).equals(a), a << b),
        SDiv => return unless(has_no_quotient(), a.sdiv(b)),
        SDivExact => return unless(has_no_quotient() | !a.srem(b).is(0), a.sdiv(b)),
        SRem => return unless(has_no_quotient(), a.srem(b)),
        UDiv => return unless(b.is(0), a.udiv(b)),
        URem => return unless(b.is(0), a.urem(b)),
        Shl => return unless(is_too_far(), a << b),
        LShr => return unless(is_too_far(), a >> b),
        AShr => return unless(is_too_far(), a.ashr(b)),
        SExtLow | AssumeSExt | AssumeZExt => {
            let unused = whole() - b;
            let extended = if calc == AssumeZExt { (a << &unused) >> &unused } else { (a << &unused).ashr(&unused) };
            let is_broken = if calc == SExtLow { Bits::truth(false) } else { !extended.equals(a) };
            return unless(!unused.ult(&whole()) | is_broken, extended);
        }
        ShlW => return on_low_half(Shl, &b.zext(5)),
        LShrW => return on_low_half(LShr, &b.zext(5)),
        AShrW => return on_low_half(AShr, &b.zext(5)),
        SDivW => return on_low_half(SDiv, b),
        UDivW => return on_low_half(UDiv, b),
        SRemW => return on_low_half(SRem, b),
        URemW => return on_low_half(URem, b),
        RotLW => return on_low_half(RotL, b),
        RotRW => return on_low_half(RotR, b),
        ClzW => return on_low_half(Clz, b),
        CtzW => return on_low_half(Ctz, b),
        PopcountW => return on_low_half(Popcount, b),

        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        MulHs => a.high_product(b, Bits::sext),
        MulHu => a.high_product(b, Bits::zext),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        FShl => a.funnel_left(b, &turn()),
        FShr => a.funnel_right(b, &turn()),
        RotL => a.funnel_left(a, &turn()),
        RotR => a.funnel_right(a, &turn()),
        SMin => a.slt(b).choose(a, b),
        SMax => a.slt(b).choose(b, a),
        UMin => a.ult(b).choose(a, b),
        UMax => a.ult(b).choose(b, a),
        Abs => a.magnitude(),
        SAddSat => test(SAddOverflows).choose(&signed_limit(), &(a + b)),
        SSubSat => test(SSubOverflows).choose(&signed_limit(), &(a - b)),
        UAddSat => test(UAddOverflows).choose(&a.constant(-1), &(a + b)),
        USubSat => test(USubOverflows).choose(&a.constant(0), &(a - b)),
        Clz => a.leading_zeros(),
        Ctz => a.trailing_zeros(width),
        Popcount => a.count_ones().zext(width),
        ByteSwap => a.reversed(8),
        BitReverse => a.reversed(1),

        Eq => a.equals(b),
        Ne => !a.equals(b),
        Slt => a.slt(b),
        Sle => !b.slt(a),
        Ult | USubOverflows => a.ult(b),
        Ule => !b.ult(a),
        SAddOverflows => is_lost(a.sext(width + 1) + b.sext(width + 1)),
        SSubOverflows => is_lost(a.sext(width + 1) - b.sext(width + 1)),
        SMulOverflows => is_lost(a.sext(2 * width) * b.sext(2 * width)),
        UAddOverflows => (a.zext(width + 1) + b.zext(width + 1)).extract(width, 1),
        UMulOverflows => !a.high_product(b, Bits::zext).is(0),
        _ => unreachable!("{calc} is not an integer operation"),
    };
    Scalar::defined(bits)
}
