//! Numbers, which take their meaning from the type that their place demands.

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{One, Zero};
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Round, Status};

use super::lexer::Kind;
use super::{Parser, Result, Span};
use crate::{Diagnostic, Float, Type, limits};

/// Enough for the widest integer in decimal. Conversion takes time quadratic in the length.
const MOST_DIGITS: usize = limits::INT_BITS as usize / 3;

#[derive(Clone)]
pub struct Number {
    form: Form,
    span: Span,
}

#[derive(Clone)]
enum Form {
    Decimal(BigInt),
    /// For a float, its bits.
    Hexadecimal(BigInt),
    Float(String),
}

impl Number {
    /// The bits of the number as a value of `ty`. An integer may be given signed or unsigned.
    pub fn bits(&self, ty: &Type) -> Result<BigUint> {
        let error = |problem: &str| Diagnostic::invalid(self.span.clone(), format!("this number {problem} {ty}"));
        let width = match ty {
            Type::DataMember(xlen) => xlen.bits(),
            _ => ty.bits().filter(|_| !ty.is_aggregate()).ok_or_else(|| error("cannot have type"))?,
        };
        let bits = match (&self.form, ty) {
            (Form::Decimal(value), Type::Float(float)) => float_bits(&value.to_string(), *float),
            (Form::Float(text), Type::Float(float)) => float_bits(text, *float),
            (Form::Float(_), _) => return Err(error("is not an integer, so it cannot have type")),
            (Form::Hexadecimal(value), Type::Float(_)) if value.sign() == Sign::Minus => None,
            (Form::Decimal(value) | Form::Hexadecimal(value), _) => {
                let modulus = BigInt::one() << width;
                let fits = *value < modulus && value * -2 <= modulus;
                fits.then(|| (value & (modulus - 1u8)).into_parts().1)
            }
        };
        bits.ok_or_else(|| error("does not fit in"))
    }

    /// As [`bits`](Self::bits), for a type of at most 64 bits.
    pub fn word(&self, ty: &Type) -> Result<u64> {
        Ok(self.bits(ty)?.iter_u64_digits().next().unwrap_or(0))
    }
}

fn float_bits(text: &str, float: Float) -> Option<BigUint> {
    fn rounded<F: rustc_apfloat::Float>(text: &str) -> Option<u128> {
        let parsed = F::from_str_r(text, Round::NearestTiesToEven).ok()?;
        (!parsed.status.contains(Status::OVERFLOW)).then(|| parsed.value.to_bits())
    }
    let bits = match float {
        Float::Half => rounded::<Half>(text),
        Float::Single => rounded::<Single>(text),
        Float::Double => rounded::<Double>(text),
        Float::Quad => rounded::<Quad>(text),
    };
    bits.map(BigUint::from)
}

impl Parser<'_> {
    pub(super) fn at_number(&self) -> bool {
        self.at(Kind::Int)
            || self.at(Kind::Float)
            || matches!(self.text(), "-" | "inf" | "nan" | "true" | "false" | "sizeof" | "offsetof")
    }

    pub(super) fn number(&mut self) -> Result<Number> {
        let (start, negative) = (self.span(), self.eat("-"));
        if self.bytes().len() > MOST_DIGITS {
            return Err(Diagnostic::limit(self.span(), format!("a number has at most {MOST_DIGITS} digits")));
        }
        let signed = |value: BigInt| if negative { -value } else { value };
        let form = if self.at(Kind::Float) || matches!(self.text(), "inf" | "nan") {
            let text = format!("{}{}", if negative { "-" } else { "" }, self.text());
            self.advance();
            Form::Float(text)
        } else if let Some(size) = self.attribute("sizeof", Self::ty)? {
            Form::Decimal(signed(size.size().into()))
        } else if let Some(offset) = self.attribute("offsetof", Self::field_offset)? {
            Form::Decimal(signed(offset.into()))
        } else if self.eat("true") {
            Form::Decimal(signed(BigInt::one()))
        } else if self.eat("false") {
            Form::Decimal(BigInt::zero())
        } else {
            let text = self.take(Kind::Int, "a number")?;
            let value = |digits: &str, radix| {
                signed(BigInt::parse_bytes(digits.as_bytes(), radix).expect("the lexer matched digits"))
            };
            match text.strip_prefix("0x") {
                Some(digits) => Form::Hexadecimal(value(digits, 16)),
                None => Form::Decimal(value(text, 10)),
            }
        };
        Ok(Number { form, span: self.since(&start) })
    }

    /// A count, a size or an index.
    pub(super) fn integer<T: TryFrom<BigInt>>(&mut self) -> Result<T> {
        let Number { form, span } = self.number()?;
        match form {
            Form::Decimal(value) | Form::Hexadecimal(value) => {
                value.try_into().map_err(|_| Diagnostic::invalid(span, "this number is out of range"))
            }
            Form::Float(_) => Err(Diagnostic::invalid(span, "expected an integer")),
        }
    }

    /// A size in bytes.
    pub(super) fn size(&mut self) -> Result<u64> {
        let (start, size) = (self.span(), self.integer()?);
        if size > limits::TYPE_BYTES {
            return Err(Diagnostic::limit(self.since(&start), format!("a size is at most {}", limits::TYPE_BYTES)));
        }
        Ok(size)
    }

    pub(super) fn alignment(&mut self) -> Result<u64> {
        let (start, align) = (self.span(), self.size()?);
        if !align.is_power_of_two() {
            return Err(Diagnostic::invalid(self.since(&start), "an alignment must be a power of two"));
        }
        Ok(align)
    }

    /// The `+8` or `-8` after a symbol or a slot, or else 0.
    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.flag("+") || self.text() == "-" { self.integer() } else { Ok(0) }
    }
}
