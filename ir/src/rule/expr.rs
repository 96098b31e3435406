//! The expressions in guards and computed constants. They work on 128-bit integers; one that overflows or is
//! undefined makes its rule not apply.

use crate::named_enum;
use crate::target::{Extension, Isa, constant_steps, fits_imm12};

/// The variable that `result` names in a query: the whole left side.
pub const RESULT: usize = usize::MAX;

/// An integer that is computed when a rule matches. A truth value is 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    /// A literal.
    Number(i128),
    /// What is known about the variable with this number.
    Query(Query, usize),
    /// A function or an operator, and its operands.
    Apply(Function, Vec<Expr>),
    /// The bits in a register.
    Xlen,
    /// Whether the machine has an extension.
    Has(Extension),
    /// Whether the accesses at the addresses that two variables stand for have no byte in common.
    Apart(usize, usize),
}

named_enum! {
    /// What an expression can ask about a variable.
    pub enum Query {
        /// The signed value of a constant. `#c` alone means this.
        Signed = "signed",
        /// The unsigned value of a constant.
        Unsigned = "unsigned",
        /// The bits of its type, or 0 for an array or a record.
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
    /// The operators, which are Rust's, and the functions.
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

    /// How many operands it takes.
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

    /// This expression and every one inside it.
    pub fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            if let Expr::Apply(_, args) = expr {
                pending.extend(args);
            }
            Some(expr)
        })
    }

    /// The value, given the answer to each `Query` and `Apart`. `None` if it overflows or is undefined.
    pub fn eval(&self, isa: Isa, answer: &dyn Fn(&Expr) -> Option<i128>) -> Option<i128> {
        match self {
            Expr::Number(number) => Some(*number),
            Expr::Query(..) | Expr::Apart(..) => answer(self),
            Expr::Xlen => Some(isa.xlen.bits().into()),
            Expr::Has(extension) => Some(isa.has(*extension).into()),
            Expr::Apply(function, args) => function.apply(|index| args[index].eval(isa, answer)),
        }
    }
}

impl Function {
    /// The result, given a way to get each operand. `&&` and `||` ask for the second only if they need it.
    pub fn apply(self, arg: impl Fn(usize) -> Option<i128>) -> Option<i128> {
        use Function::*;
        let a = arg(0)?;
        let amount = |n: i128| u32::try_from(n).ok().filter(|&n| n < 127);
        Some(match self {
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
                let bits = arg(1).filter(|&bits| bits >= 0)?;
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
