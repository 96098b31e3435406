//! The expressions in guards and computed constants. They work on 128-bit integers; one that overflows or is
//! undefined makes its rule not apply.

use eggress_ir::named_enum;
use eggress_ir::target::{Extension, Isa, constant_steps, fits_imm12};

use crate::facts::{Facts, mask};

#[derive(Clone, Debug)]
pub enum Expr {
    Number(i128),
    /// What is known about a variable.
    Query(Query, usize),
    Apply(Function, Vec<Expr>),
    /// The bits in a register.
    Xlen,
    Has(Extension),
}

/// What queries can learn about a variable.
pub struct Operand {
    pub facts: Facts,
    pub width: u32,
    pub depth: u32,
}

named_enum! {
    pub enum Query {
        /// The signed value of a constant. `#c` alone means this.
        Signed = "signed",
        Unsigned = "unsigned",
        Width = "width",
        /// Whether the value is a constant.
        Known = "known",
        /// The depth of the innermost loop in which the value changes.
Depth = "depth",
/// The bits that may be set.
        Maybe = "maybe",
        /// The fewest low bits whose sign extension the value is known to be.
        Significant = "significant",
    }
}

named_enum! {
    pub enum Function {
        Or = "||",
        And = "&&",
        Eq = "==",
        Ne = "!=",
        Lt = "<",
        Le = "<=",
        Gt = ">",
        Ge = ">=",
        BitOr = "|",
        BitXor = "^",
        BitAnd = "&",
        Shl = "<<",
        Shr = ">>",
        Add = "+",
        Sub = "-",
        Mul = "*",
        Div = "/",
        Not = "!",
        Complement = "~",
        /// Whether the value fits a 12-bit immediate.
        Fits12 = "fits12",
        Pow2 = "pow2",
        /// How many bits a non-negative value has.
        Length = "length",
        Ctz = "ctz",
        /// The low `n` bits set.
        Mask = "mask",
        /// `sext(value, n)`: the sign extension of the low `n` bits.
        SExt = "sext",
        /// How many instructions build the constant.
        Steps = "steps",
        /// `reciprocal(d, s)`: 2^s / d, rounded up.
        Reciprocal = "reciprocal",
        /// `precision(d, n, least)`: the least `s` from `least` on for which multiplying by `reciprocal(d, s)` and
        /// shifting right by `s` divides every `n`-bit number by `d` exactly.
        Precision = "precision",
        /// The inverse of an odd number modulo 2^64.
        Inverse = "inverse",
    }
}

impl Function {
    /// How tightly an infix operator binds, as in Rust.
    pub fn precedence(self) -> Option<u8> {
        use Function::*;
        [
            &[Or][..],
            &[And],
            &[Eq, Ne, Lt, Le, Gt, Ge],
            &[BitOr],
            &[BitXor],
            &[BitAnd],
            &[Shl, Shr],
            &[Add, Sub],
            &[Mul, Div],
        ]
        .iter()
        .position(|level| level.contains(&self))
        .map(|level| level as u8)
    }

    pub fn arity(self) -> usize {
        match self {
            Function::Precision => 3,
            Function::SExt | Function::Reciprocal => 2,
            _ => 1 + usize::from(self.precedence().is_some()),
        }
    }
}

impl Expr {
    /// Whether a guard fails on this ISA whatever the variables are, because one of the terms of its `&&` does.
    pub fn excludes(&self, isa: Isa) -> bool {
        match self {
            Expr::Apply(Function::And, terms) => terms.iter().any(|term| term.excludes(isa)),
            _ => self.eval(isa, &|_| None) == Some(0),
        }
    }

    pub fn eval(&self, isa: Isa, variable: &impl Fn(usize) -> Option<Operand>) -> Option<i128> {
        use Function::*;
        let (function, args) = match self {
            Expr::Number(number) => return Some(*number),
            Expr::Query(query, index) => return query.answer(variable(*index)?),
            Expr::Xlen => return Some(isa.xlen.bits().into()),
            Expr::Has(extension) => return Some(isa.has(*extension).into()),
            Expr::Apply(function, args) => (function, args),
        };
        let a = args[0].eval(isa, variable)?;
        let arg = |index: usize| args[index].eval(isa, variable);
        let amount = |n: i128| u32::try_from(n).ok().filter(|&n| n < 127);
        Some(match function {
            Or => (a != 0 || arg(1)? != 0).into(),
            And => (a != 0 && arg(1)? != 0).into(),
            Eq => (a == arg(1)?).into(),
            Ne => (a != arg(1)?).into(),
            Lt => (a < arg(1)?).into(),
            Le => (a <= arg(1)?).into(),
            Gt => (a > arg(1)?).into(),
            Ge => (a >= arg(1)?).into(),
            BitOr => a | arg(1)?,
            BitXor => a ^ arg(1)?,
            BitAnd => a & arg(1)?,
            Shl => a.checked_mul(1 << amount(arg(1)?)?)?,
            Shr => a >> amount(arg(1)?)?,
            Add => a.checked_add(arg(1)?)?,
            Sub => a.checked_sub(arg(1)?)?,
            Mul => a.checked_mul(arg(1)?)?,
            Div => a.checked_div(arg(1)?)?,
            Not => (a == 0).into(),
            Complement => !a,
            Fits12 => i64::try_from(a).is_ok_and(fits_imm12).into(),
            Pow2 => (a > 0 && a.count_ones() == 1).into(),
            Length => (128 - u128::try_from(a).ok()?.leading_zeros()).into(),
            Ctz => a.trailing_zeros().into(),
            Mask => (1 << amount(a)?) - 1,
            SExt => {
                let unused = 128 - amount(arg(1)?).filter(|&n| n > 0)?;
                a << unused >> unused
            }
            Steps => constant_steps(a as i64).len() as i128,
            Reciprocal => reciprocal(a, arg(1)?)?.0.try_into().ok()?,
            Precision => {
                let bits = arg(1)?;
                // The rounding error, times any dividend, must stay below one unit of the quotient.
                (arg(2)?.max(bits)..128)
                    .find(|&s| reciprocal(a, s).is_some_and(|(_, error)| error <= 1 << (s - bits)))?
            }
            // Each of Newton's steps doubles the number of right bits.
            Inverse => (0..6).fold(a as u64, |x, _| x.wrapping_mul(2u64.wrapping_sub(x.wrapping_mul(a as u64)))).into(),
        })
    }
}

/// 2^`shift` / `divisor` rounded up, and by how much its product with the divisor exceeds 2^`shift`.
fn reciprocal(divisor: i128, shift: i128) -> Option<(u128, u128)> {
    let divisor = u128::try_from(divisor).ok().filter(|&divisor| divisor > 0)?;
    let power = 1u128.checked_shl(shift.try_into().ok()?)?;
    Some((power.div_ceil(divisor), (divisor - power % divisor) % divisor))
}

impl Query {
    fn answer(self, Operand { facts, width, depth }: Operand) -> Option<i128> {
        Some(match self {
            Query::Width => width.into(),
            Query::Depth => depth.into(),
            Query::Known => facts.constant().is_some().into(),
            _ if width > 64 => return None,
            Query::Signed => facts.constant()?.into(),
            Query::Unsigned => (facts.constant()? as u64 & mask(width)).into(),
            Query::Maybe => (facts.maybe() & mask(width)).into(),
            Query::Significant => (65 - facts.signs).into(),
        })
    }
}
