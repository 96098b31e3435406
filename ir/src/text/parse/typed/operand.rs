//! Operands: values, and literals that become constants once their type is known.

use super::BodyParser;
use crate::text::parse::labels::Scope;
use crate::text::parse::lexer::Kind;
use crate::text::parse::number::Number;
use crate::text::parse::{Parser, Result, Span};
use crate::typed::Op;
use crate::{Diagnostic, Symbol, Type, Value};

pub struct Operand {
    form: Form,
    /// What the text states.
    ty: Option<Type>,
    span: Span,
}

enum Form {
    Value(Value),
    Number(Number),
    /// `zero` or `undef`.
    Any(Op),
    /// The address of a symbol or a slot, plus an offset.
    Address(Op, i64),
}

impl Operand {
    pub fn symbol(&self) -> Option<&Symbol> {
        if let Form::Address(Op::Address(symbol), 0) = &self.form { Some(symbol) } else { None }
    }
}

impl<'s> Parser<'s> {
    pub(super) fn operand(&mut self, scope: &Scope<'s>) -> Result<Operand> {
        let start = self.span();
        let form = if self.at(Kind::Value) {
            let help = "a value that is used above its definition must state its type there";
            Form::Value(scope.values.read(self, Kind::Value, "a value").map_err(|error| error.with_help(help))?)
        } else if self.at(Kind::Symbol) {
            Form::Address(Op::Address(self.symbol()?), self.offset()?)
        } else if self.at(Kind::Slot) {
            Form::Address(Op::SlotAddress(scope.slots.read(self, Kind::Slot, "a slot")?), self.offset()?)
        } else if self.at_number() {
            Form::Number(self.number()?)
        } else if self.eat("zero") || self.eat("null") {
            Form::Any(Op::Zero)
        } else if self.eat("undef") {
            Form::Any(Op::Undef)
        } else {
            return Err(self.expected("an operand"));
        };
        Ok(Operand { form, ty: self.annotation()?, span: self.since(&start) })
    }
}

impl BodyParser<'_, '_> {
    pub(super) fn operand(&mut self) -> Result<Operand> {
        self.parser.operand(&self.scope)
    }

    /// The type that an operand has whatever its place.
    pub(super) fn own_type(&self, operand: &Operand) -> Option<Type> {
        match operand.form {
            Form::Value(value) => Some(self.builder.ty(value).clone()),
            Form::Address(..) => Some(self.builder.word_type()),
            _ => operand.ty.clone(),
        }
    }

    /// Reads an operand whose place gives a literal the type `expected`.
    pub(super) fn value(&mut self, expected: Option<&Type>) -> Result<Value> {
        let operand = self.operand()?;
        self.resolve(operand, expected)
    }

    /// Reads an operand that is as wide as an address.
    pub(super) fn word(&mut self) -> Result<Value> {
        self.value(Some(&self.builder.word_type()))
    }

    /// As [`word`](Self::word), after a comma.
    pub(super) fn next_word(&mut self) -> Result<Value> {
        self.parser.expect(",")?;
        self.word()
    }

    /// As [`value`](Self::value), after a comma.
    pub(super) fn next_value(&mut self, expected: Option<&Type>) -> Result<Value> {
        self.parser.expect(",")?;
        self.value(expected)
    }

    pub(super) fn resolve(&mut self, operand: Operand, expected: Option<&Type>) -> Result<Value> {
        let Some(ty) = self.own_type(&operand).or_else(|| expected.cloned()) else {
            let error = Diagnostic::invalid(operand.span, "nothing gives this literal a type");
            return Err(error.with_help("state it, as in `1: i32`"));
        };
        if let Some(stated) = operand.ty.filter(|stated| *stated != ty) {
            return Err(Diagnostic::invalid(operand.span, format!("this operand has type {ty}, not {stated}")));
        }
        Ok(match operand.form {
            Form::Value(value) => value,
            Form::Any(op) => self.builder.value(op, &[], ty),
            Form::Address(op, offset) => {
                let base = self.builder.value(op, &[], ty);
                self.builder.offset(base, offset)
            }
            Form::Number(number) => {
                let (op, args) = self.constant(&number, &ty)?;
                self.builder.value(op, &args, ty)
            }
        })
    }

    /// Resolves each operand with the type that `expected` gives for its index.
    pub(super) fn resolve_all(
        &mut self,
        operands: Vec<Operand>,
        expected: impl Fn(usize) -> Option<Type>,
    ) -> Result<Vec<Value>> {
        operands
            .into_iter()
            .enumerate()
            .map(|(index, operand)| self.resolve(operand, expected(index).as_ref()))
            .collect()
    }

    /// The operation that gives a number as a `ty`, and its operands.
    pub(super) fn constant(&mut self, number: &Number, ty: &Type) -> Result<(Op, Vec<Value>)> {
        let mut limbs = number.bits(ty)?.to_u64_digits();
        limbs.resize(ty.bits().unwrap_or(64).div_ceil(64) as usize, 0);
        if ty.bits().is_some() && limbs.len() == 1 {
            return Ok((Op::Const(limbs[0]), Vec::new()));
        }
        if let Type::DataMember(_) = ty {
            return Ok((Op::Calc(crate::typed::Calc::DataMember), vec![self.builder.word(limbs[0] as i64)]));
        }
        Ok((Op::Join, limbs.into_iter().map(|limb| self.builder.int(Type::I64, limb as i64)).collect()))
    }
}
