//! Bit vectors that are either numbers or terms over unknowns.
//!
//! Every meaning in this folder is written once, on [`Bits`]. An [`Operator`] on numbers gives a number, which is how
//! the interpreter and the simulator run. On anything else it gives a [`Term`], which is what the prover hands to the
//! solver. So only the few operators here have two definitions: ours, and SMT-LIB's.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};
use std::rc::Rc;

use eggress_ir::Float;
use eggress_ir::typed::Calc;
use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive, Zero};
use rustc_apfloat::Round;

use super::float;
use super::integer::Wrap;

/// A vector of at least one bit. A truth value has exactly one.
#[derive(Clone, Debug)]
pub struct Bits {
    width: u32,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    /// A number of at most 128 bits.
    Small(u128),
    Large(Rc<BigUint>),
    Term(Rc<Term>),
}

#[derive(Debug)]
pub struct Term {
    pub operator: Operator,
    pub args: Vec<Bits>,
}

/// The operators on integers mean what SMT-LIB's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// The unknown with this number.
    Unknown(u32),
    /// \[address\]: a cell of the unknown memory with this number.
    Cell(u32),
    Add,
    Sub,
    Mul,
    /// All ones if the divisor is zero.
    UDiv,
    And,
    Or,
    Xor,
    /// An amount of the width or more shifts everything out, as in the next two.
    Shl,
    LShr,
    AShr,
    Eq,
    Ult,
    Slt,
    /// \[truth, then, else\].
    Choose,
    /// The bits from this one on.
    Extract(u32),
    /// \[high, low\].
    Concat,
    ZExt,
    SExt,
    /// How many bits the unsigned number has.
    Length,
    /// IEEE 754's arithmetic, a comparison or a rounding. Any NaN that it makes is the canonical one.
    Float(Calc, Float),
    Convert(Float, Float),
    FromSigned(Float),
    /// Of a float that is a whole number within the result's range. Of any other, the result means nothing.
    ToSigned(Float),
}

fn low_ones(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

impl Bits {
    /// The low bits of a number.
    pub fn new(value: u128, width: u32) -> Self {
        let form = if width <= 128 { Form::Small(value & low_ones(width)) } else { Form::Large(Rc::new(value.into())) };
        Self { width, form }
    }

    /// The low bits of a number's two's complement.
    pub fn wrapping(value: &BigInt, width: u32) -> Self {
        let (_, magnitude) = value.clone().unsigned(width as usize).into_parts();
        match magnitude.to_u128() {
            Some(small) if width <= 128 => Self::new(small, width),
            _ => Self { width, form: Form::Large(Rc::new(magnitude)) },
        }
    }

    pub fn truth(holds: bool) -> Self {
        Self::new(holds.into(), 1)
    }

    /// A term, as it is.
    pub fn term(operator: Operator, width: u32, args: &[&Bits]) -> Self {
        let args = args.iter().copied().cloned().collect();
        Self { width, form: Form::Term(Rc::new(Term { operator, args })) }
    }

    pub fn width(&self) -> u32 {
        self.width
    }

    /// The value, if this is a number that fits.
    pub fn number(&self) -> Option<u128> {
        match &self.form {
            Form::Small(value) => Some(*value),
            Form::Large(value) => value.to_u128(),
            Form::Term(_) => None,
        }
    }

    /// The unsigned value, if this is a number.
    pub fn integer(&self) -> Option<BigInt> {
        match &self.form {
            Form::Small(value) => Some((*value).into()),
            Form::Large(value) => Some(BigUint::clone(value).into()),
            Form::Term(_) => None,
        }
    }

    pub fn as_term(&self) -> Option<&Term> {
        if let Form::Term(term) = &self.form { Some(term) } else { None }
    }

    /// Whether this is the number 1.
    pub fn holds(&self) -> bool {
        self.number() == Some(1)
    }

    /// A number of the same width.
    pub fn constant(&self, value: i128) -> Self {
        if self.width <= 128 { Self::new(value as u128, self.width) } else { Self::wrapping(&value.into(), self.width) }
    }

    /// Computes the result if every operand is a number, and else builds a term.
    pub fn apply(operator: Operator, width: u32, args: &[&Bits]) -> Self {
        if let (Form::Small(a), Form::Small(b)) = (&args[0].form, &args[args.len() - 1].form)
            && width <= 128
            && let Some(result) = on_small(operator, args[0].width, *a, args[args.len() - 1].width, *b)
        {
            return Self::new(result, width);
        }
        if args.iter().all(|arg| arg.as_term().is_none()) {
            return on_numbers(operator, width, args);
        }
        simplified(operator, width, args).unwrap_or_else(|| Self::term(operator, width, args))
    }

    /// `then` if this truth value holds, and else `otherwise`.
    pub fn choose(&self, then: &Bits, otherwise: &Bits) -> Self {
        match self.number() {
            Some(0) => otherwise.clone(),
            Some(_) => then.clone(),
            None if then.number().is_some() && then.number() == otherwise.number() => then.clone(),
            None => Self::term(Operator::Choose, then.width, &[self, then, otherwise]),
        }
    }

    pub fn equals(&self, other: &Bits) -> Self {
        Self::apply(Operator::Eq, 1, &[self, other])
    }

    pub fn is(&self, value: i128) -> Self {
        self.equals(&self.constant(value))
    }

    pub fn ult(&self, other: &Bits) -> Self {
        Self::apply(Operator::Ult, 1, &[self, other])
    }

    pub fn slt(&self, other: &Bits) -> Self {
        Self::apply(Operator::Slt, 1, &[self, other])
    }

    pub fn is_negative(&self) -> Self {
        self.extract(self.width - 1, 1)
    }

    pub fn implies(&self, other: &Bits) -> Self {
        !self | other
    }

    pub fn udiv(&self, divisor: &Bits) -> Self {
        Self::apply(Operator::UDiv, self.width, &[self, divisor])
    }

    pub fn ashr(&self, amount: &Bits) -> Self {
        Self::apply(Operator::AShr, self.width, &[self, amount])
    }

    /// `width` bits, from bit `low` on.
    pub fn extract(&self, low: u32, width: u32) -> Self {
        if width == self.width { self.clone() } else { Self::apply(Operator::Extract(low), width, &[self]) }
    }

    /// These bits above `low`.
    pub fn concat(&self, low: &Bits) -> Self {
        Self::apply(Operator::Concat, self.width + low.width, &[self, low])
    }

    /// Cuts, or extends with zeros.
    pub fn zext(&self, width: u32) -> Self {
        if width <= self.width { self.extract(0, width) } else { Self::apply(Operator::ZExt, width, &[self]) }
    }

    /// Cuts, or extends with the sign.
    pub fn sext(&self, width: u32) -> Self {
        if width <= self.width { self.extract(0, width) } else { Self::apply(Operator::SExt, width, &[self]) }
    }
}

/// The quick way, for the operators on integers. `b` is the last operand, and the caller cuts the result.
fn on_small(operator: Operator, width: u32, a: u128, last_width: u32, b: u128) -> Option<u128> {
    let signed = |value: u128| (value << (128 - width)) as i128 >> (128 - width);
    let amount = b.min(128) as u32;
    Some(match operator {
        Operator::Add => a.wrapping_add(b),
        Operator::Sub => a.wrapping_sub(b),
        Operator::Mul => a.wrapping_mul(b),
        Operator::UDiv => a.checked_div(b).unwrap_or(u128::MAX),
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        Operator::Shl => a.unbounded_shl(amount),
        Operator::LShr => a.unbounded_shr(amount),
        Operator::AShr => signed(a).unbounded_shr(amount) as u128,
        Operator::Eq => (a == b).into(),
        Operator::Ult => (a < b).into(),
        Operator::Slt => (signed(a) < signed(b)).into(),
        Operator::Extract(low) => a >> low,
        Operator::Concat => a << last_width | b,
        Operator::ZExt => a,
        Operator::SExt => signed(a) as u128,
        Operator::Length => (128 - a.leading_zeros()).into(),
        _ => return None,
    })
}

fn on_numbers(operator: Operator, width: u32, args: &[&Bits]) -> Bits {
    let unsigned = |index: usize| args[index].integer().expect("the operands are numbers");
    let signed = |index: usize| unsigned(index).signed(args[index].width as usize);
    let float = |index: usize| args.get(index).and_then(|arg| arg.number()).unwrap_or(0);
    let amount = || unsigned(1).min(width.into()).to_usize().expect("a width is small");
    let result = match operator {
        Operator::Float(calc, format) => return Bits::new(float::primitive(calc, format, [0, 1, 2].map(float)), width),
        Operator::Convert(from, to) => return Bits::new(float::convert(from, to, float(0)), width),
        Operator::FromSigned(format) => return Bits::new(float::from_integer(format, &signed(0)), width),
        Operator::ToSigned(format) => float::to_integer(format, float(0), Round::TowardZero).unwrap_or_default(),
        Operator::Add => unsigned(0) + unsigned(1),
        Operator::Sub => unsigned(0) - unsigned(1),
        Operator::Mul => unsigned(0) * unsigned(1),
        Operator::UDiv if unsigned(1).is_zero() => -BigInt::one(),
        Operator::UDiv => unsigned(0) / unsigned(1),
        Operator::And => unsigned(0) & unsigned(1),
        Operator::Or => unsigned(0) | unsigned(1),
        Operator::Xor => unsigned(0) ^ unsigned(1),
        Operator::Shl => unsigned(0) << amount(),
        Operator::LShr => unsigned(0) >> amount(),
        Operator::AShr => signed(0) >> amount(),
        Operator::Eq => (unsigned(0) == unsigned(1)).into(),
        Operator::Ult => (unsigned(0) < unsigned(1)).into(),
        Operator::Slt => (signed(0) < signed(1)).into(),
        Operator::Extract(low) => unsigned(0) >> low,
        Operator::Concat => unsigned(0) << args[1].width | unsigned(1),
        Operator::ZExt => unsigned(0),
        Operator::SExt => signed(0),
        Operator::Length => unsigned(0).bits().into(),
        Operator::Choose => return args[0].choose(args[1], args[2]),
        Operator::Unknown(_) | Operator::Cell(_) => return Bits::term(operator, width, args),
    };
    Bits::wrapping(&result, width)
}

/// Identities that remove products and quotients, or make equal ones look alike. The solver finds the rest by itself.
fn simplified(operator: Operator, width: u32, args: &[&Bits]) -> Option<Bits> {
    use Operator::*;
    let (a, b) = (args[0], args[args.len() - 1]);
    let exponent = |power: &Bits| Some(power.constant(power.number().filter(|n| n.is_power_of_two())?.ilog2().into()));
    let amount = |power: &Bits| match power.as_term() {
        Some(Term { operator: Shl, args }) if args[0].holds() => Some(args[1].clone()),
        _ => exponent(power),
    };
    Some(match (operator, a.number(), b.number()) {
        (Add | Or | Xor, Some(0), _) | (Mul | And, _, Some(0)) => b.clone(),
        (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul | And | Shl, Some(0), _) => a.clone(),
        (Sub, ..) if std::ptr::eq(a.as_term()?, b.as_term()?) => a.constant(0),
        (And, Some(1), _) | (Or, _, Some(1)) if width == 1 => b.clone(),
        (And, _, Some(1)) | (Or, Some(1), _) if width == 1 => a.clone(),
        (Mul, ..) if let Some(amount) = amount(b) => a << amount,
        (Mul, ..) => b << amount(a)?,
        (UDiv, ..) => a >> exponent(b)?,
        (Extract(0), ..) => match a.as_term()? {
            Term { operator: ZExt, args } => args[0].zext(width),
            Term { operator: SExt, args } => args[0].sext(width),
            Term { operator: Mul, args } => args[0].zext(width) * args[1].zext(width),
            _ => return None,
        },
        (ZExt | SExt, ..) => match a.as_term()? {
            Term { operator: ZExt, args } => args[0].zext(width),
            Term { operator: SExt, args } if operator == SExt => args[0].sext(width),
            _ => return None,
        },
        _ => return None,
    })
}

macro_rules! binary {
    ($($name:ident $method:ident $operator:ident,)*) => {$(
        binary!(@ $name $method $operator, &Bits, &Bits);
        binary!(@ $name $method $operator, &Bits, Bits);
        binary!(@ $name $method $operator, Bits, &Bits);
        binary!(@ $name $method $operator, Bits, Bits);
    )*};
    (@ $name:ident $method:ident $operator:ident, $left:ty, $right:ty) => {
        impl $name<$right> for $left {
            type Output = Bits;

            fn $method(self, other: $right) -> Bits {
                debug_assert_eq!(self.width, other.width);
                Bits::apply(Operator::$operator, self.width, &[&self, &other])
            }
        }
    };
}

binary! {
    Add add Add,
    Sub sub Sub,
    Mul mul Mul,
    BitAnd bitand And,
    BitOr bitor Or,
    BitXor bitxor Xor,
    Shl shl Shl,
    Shr shr LShr,
}

macro_rules! unary {
    ($($operand:ty),*) => {$(
        impl Not for $operand {
            type Output = Bits;

            fn not(self) -> Bits {
                Bits::apply(Operator::Xor, self.width, &[&self, &self.constant(-1)])
            }
        }

        impl Neg for $operand {
            type Output = Bits;

            fn neg(self) -> Bits {
                self.constant(0) - self
            }
        }
    )*};
}

unary!(Bits, &Bits);
