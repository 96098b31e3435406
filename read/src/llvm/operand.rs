//! Operands: names and constants, checked against the type that they are written with.

use eggress_ir::Type;

use super::lexer::{Name, Token, unquote};
use super::literal::{self, Limbs, sign_extend};
use super::operation::{Opcode, Operation};
use super::parser::Parser;
use super::types::{member_type, require_type, show};
use crate::Result;
use crate::span::Span;

#[derive(Clone)]
pub struct Operand<'s> {
    pub ty: Type,
    pub term: Term<'s>,
    pub span: Span,
}

#[derive(Clone)]
pub enum Term<'s> {
    Local(Name<'s>),
    Global(Name<'s>),
    Zero,
    /// `undef` or `poison`.
    Undef,
    /// An integer or a float.
    Bits(Limbs),
    /// An array of `i8`.
    Bytes(Vec<u8>),
    Aggregate(Vec<Operand<'s>>),
    Splat(Box<Operand<'s>>),
    /// A function and one of its labels.
    BlockAddress(Box<(Name<'s>, Name<'s>)>),
    /// A constant expression.
    Operation(Box<Operation<'s>>),
}

impl<'s> Operand<'s> {
    /// The low 64 bits of a scalar literal, sign-extended.
    pub fn literal(&self) -> Option<i64> {
        match &self.term {
            Term::Bits(limbs) => Some(sign_extend(limbs[0], self.ty.bits()?)),
            Term::Zero if !self.ty.is_aggregate() && !self.ty.is_scalable() => Some(0),
            _ => None,
        }
    }

    /// The literal in one lane of a constant vector; `None` if that lane is undefined or no literal.
    pub fn lane_literal(&self, lane: usize) -> Option<i64> {
        match &self.term {
            Term::Aggregate(lanes) => lanes.get(lane)?.literal(),
            Term::Splat(each) => each.literal(),
            Term::Zero => Some(0),
            _ => self.literal(),
        }
    }

    /// The members of a constant aggregate that spells them out.
    pub fn members(&self) -> &[Operand<'s>] {
        if let Term::Aggregate(members) = &self.term { members } else { &[] }
    }

    pub fn require(&self, ty: &Type) -> Result<()> {
        require_type(self.span, &self.ty, ty)
    }

    /// Refuses the operand unless its type `fits`, which `what` describes.
    pub fn require_kind(&self, fits: bool, what: &str) -> Result<()> {
        if fits {
            return Ok(());
        }
        Err(self.span.invalid(format!("this has type `{}`, but {what} is expected", show(&self.ty))))
    }

    /// Refuses the operand unless it can be a lane of `vector`, in which pointers are `i64`.
    pub fn require_lane_of(&self, vector: &Type) -> Result<()> {
        require_type(self.span, &self.ty.as_value(), vector.lane())
    }
}

impl<'s> Parser<'s> {
    /// A type and an operand of it.
    pub fn typed_operand(&mut self) -> Result<Operand<'s>> {
        let ty = self.value_type()?;
        self.operand(ty)
    }

    /// A comma, a type and an operand of it.
    pub fn next_operand(&mut self) -> Result<Operand<'s>> {
        self.expect(Token::Comma)?;
        self.typed_operand()
    }

    pub fn operand(&mut self, ty: Type) -> Result<Operand<'s>> {
        let start = self.span;
        let term = self.term(&ty)?;
        Ok(Operand { ty, term, span: self.since(start) })
    }

    fn term(&mut self, ty: &Type) -> Result<Term<'s>> {
        let start = self.span;
        let unfit = || start.invalid(format!("this is not a value of type `{}`", show(ty)));
        let term = match (self.token, self.word, ty) {
            (Token::Local, ..) => Term::Local(Name::new(&self.text()[1..])),
            (Token::Global, _, Type::Ptr(_)) => Term::Global(Name::new(&self.text()[1..])),
            (Token::Integer, _, Type::Int(bits)) => {
                Term::Bits(literal::integer(self.ascii(), *bits).ok_or_else(unfit)?)
            }
            (Token::Float, _, Type::Float(format)) => {
                Term::Bits(literal::float(self.ascii(), *format).ok_or_else(unfit)?)
            }
            (Token::Bytes, _, Type::Array(items)) if items.element == Type::I8 => {
                let bytes = unquote(&self.text()[1..]).into_owned();
                (bytes.len() as u64 == items.len).then_some(Term::Bytes(bytes)).ok_or_else(unfit)?
            }
            (_, "true" | "false", Type::Int(1)) => Term::Bits(literal::limbs((self.word == "true").into(), 1)),
            (_, "null", Type::Ptr(_)) | (_, "zeroinitializer", _) => Term::Zero,
            (_, "undef" | "poison", _) => Term::Undef,
            (Token::OpenBracket, _, Type::Array(_)) | (Token::OpenAngle, _, Type::Vector(_)) => {
                return self.aggregate(self.token, ty);
            }
            (Token::OpenBrace, _, Type::Record(record)) if !record.spec.packed => {
                return self.aggregate(self.token, ty);
            }
            (Token::OpenAngle, _, Type::Record(record)) if record.spec.packed => {
                self.advance();
                let term = self.aggregate(Token::OpenBrace, ty)?;
                return self.expect(Token::CloseAngle).map(|_| term);
            }
            (_, "splat", Type::Vector(_) | Type::Scalable(_)) => {
                self.advance();
                let lane = self.parenthesised(Self::typed_operand)?;
                return lane.require_lane_of(ty).map(|()| Term::Splat(Box::new(lane)));
            }
            (_, "blockaddress", Type::Ptr(_)) => {
                self.advance();
                return self.parenthesised(|parser| {
                    let function = parser.name(Token::Global)?;
                    parser.expect(Token::Comma)?;
                    Ok(Term::BlockAddress(Box::new((function, parser.name(Token::Local)?))))
                });
            }
            (_, "no_cfi" | "dso_local_equivalent", Type::Ptr(_)) => {
                self.advance();
                return self.name(Token::Global).map(Term::Global);
            }
            (_, "true" | "false" | "null" | "splat" | "blockaddress", _)
            | (Token::Global | Token::Integer | Token::Float | Token::Bytes, ..) => return Err(unfit()),
            (token, ..) if token.closer().is_some() => return Err(unfit()),
            (_, word, _) => {
                let opcode = Opcode::from_name(word).ok_or_else(|| self.expected("a value"))?;
                let operation = self.operation(opcode, true)?;
                require_type(self.since(start), &operation.ty, ty)?;
                return Ok(Term::Operation(Box::new(operation)));
            }
        };
        self.advance();
        Ok(term)
    }

    fn aggregate(&mut self, open: Token, ty: &Type) -> Result<Term<'s>> {
        let start = self.span;
        let members = self.list(open, |parser| {
            let ty = parser.object_type()?;
            parser.operand(ty)
        })?;
        if members.len() as u64 != ty.member_count() {
            let (found, expected) = (members.len(), ty.member_count());
            return Err(start.invalid(format!("this has {found} members, but its type has {expected}")));
        }
        for (index, member) in (0..).zip(&members) {
            match ty {
                Type::Vector(_) => member.require_lane_of(ty)?,
                _ => member.require(member_type(ty, index).expect("the members were counted"))?,
            }
        }
        Ok(Term::Aggregate(members))
    }
}
