//! Turns operands into values, and builds the constants and small idioms that translations share.
//!
//! Whatever takes a type or a value here also works lane by lane on vectors.

use eggress_ir::typed::{Access, Calc, Op};
use eggress_ir::{Block, Diagnostic, ENTRY, Slot, Type, Value};

use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::lexer::{Name, Token};
use crate::llvm::literal;
use crate::llvm::operand::{Operand, Term};
use crate::llvm::types::require_type;
use crate::span::Span;

#[derive(Clone, Copy)]
pub enum Home {
    Value(Value),
    /// For a value that several edges define: promotion then finds the phis that it needs.
    Slot(Slot),
}

pub struct Local {
    outcome: Outcome,
    /// It is a lane of a vector, which does not tell a pointer from an `i64`.
    maybe_pointer: bool,
}

/// A use outside the block of the definition.
pub struct Use {
    pub definition: Block,
    pub block: Block,
    pub span: Span,
}

impl<'s> Translator<'_, 's> {
    pub(super) fn define(&mut self, name: Name<'s>, span: Span, outcome: Outcome, maybe_pointer: bool) -> Result<()> {
        let defined = self.locals.try_insert(name, Local { outcome, maybe_pointer });
        defined.map(drop).map_err(|clash| span.invalid(format!("`%{}` is defined twice", clash.entry.key())))
    }

    pub fn value(&mut self, operand: &Operand<'s>) -> Result<Value> {
        let ty = operand.ty.as_value();
        Ok(match &operand.term {
            Term::Local(name) => self.local(name, operand)?,
            Term::Global(name) => self.out.value(Op::Address(self.scope.symbol(name, operand.span)?), &[], ty),
            Term::Zero => self.zero(ty),
            Term::Undef => self.out.value(Op::Undef, &[], ty),
            Term::Bits(limbs) => self.scalar(ty, limbs),
            Term::Bytes(bytes) => {
                let members: Vec<_> = bytes.iter().map(|&byte| self.scalar(Type::I8, &[byte.into()])).collect();
                self.out.value(Op::Pack, &members, ty)
            }
            Term::Aggregate(members) => {
                let members = self.values(members)?;
                self.out.value(Op::Pack, &members, ty)
            }
            Term::Splat(lane) => {
                let lane = self.value(lane)?;
                self.splat(&ty, lane)
            }
            Term::BlockAddress(_) => {
                let number = self.scope.relocatable(operand)?.offset;
                self.out.word(number)
            }
            Term::Operation(operation) => self.operation(operation)?,
        })
    }

    pub fn values<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand<'s>>) -> Result<Vec<Value>>
    where
        's: 'o,
    {
        operands.into_iter().map(|operand| self.value(operand)).collect()
    }

    fn local(&mut self, name: &Name<'s>, operand: &Operand<'s>) -> Result<Value> {
        let (span, ty) = (operand.span, &operand.ty);
        let Some(Local { outcome, maybe_pointer }) = self.locals.get(name) else {
            if !self.blocks[self.current].reached {
                // Code that cannot run may use values in any order.
                return Ok(self.out.value(Op::Undef, &[], ty.as_value()));
            }
            let defined = self.is_defined(name);
            return Err(if defined {
                self.not_dominated(span)
            } else {
                span.invalid(format!("`%{name}` is not defined"))
            });
        };
        if !(*maybe_pointer && outcome.ty == ty.as_value()) {
            require_type(span, &outcome.ty, ty)?;
        }
        if outcome.block != self.out.block && outcome.block != ENTRY {
            self.uses.push(Use { definition: outcome.block, block: self.out.block, span });
        }
        Ok(match outcome.home {
            Home::Value(value) => value,
            Home::Slot(slot) => {
                let address = self.slot_address(slot);
                self.out.load(ty.as_value(), address, Access::aligned(ty.align()))
            }
        })
    }

    /// Whether the text defines `name` anywhere in this function. Only an error needs to know.
    fn is_defined(&mut self, name: &Name<'s>) -> bool {
        let end = self.span.end;
        self.parser.detour(self.span.start, |parser| {
            while parser.span.start < end {
                if parser.token == Token::Local
                    && Name::new(&parser.text()[1..]) == *name
                    && parser.peek() == Token::Equals
                {
                    return true;
                }
                parser.advance();
            }
            false
        })
    }

    pub fn not_dominated(&self, span: Span) -> Diagnostic {
        let name = String::from_utf8_lossy(self.parser.slice(span));
        span.invalid(format!("the definition of `{name}` does not dominate this use"))
            .with_help("every path to a use must pass the definition first; merge values with a phi")
    }

    pub fn ty(&self, value: Value) -> Type {
        self.out.ty(value).clone()
    }

    /// The width of a scalar, or of one lane.
    pub fn lane_bits(&self, value: Value) -> u32 {
        self.out.ty(value).lane().bits().expect("a scalar has a width")
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        let narrow = !ty.is_aggregate() && ty.bits() <= Some(64);
        self.out.value(if narrow { Op::Const(0) } else { Op::Zero }, &[], ty)
    }

    pub fn scalar(&mut self, ty: Type, limbs: &[u64]) -> Value {
        if let [bits] = limbs {
            return self.out.value(Op::Const(*bits), &[], ty);
        }
        let limbs: Vec<_> = limbs.iter().map(|&limb| self.out.word(limb as i64)).collect();
        self.out.value(Op::Join, &limbs, ty)
    }

    /// An integer or a float of at most 128 bits, from its bits.
    pub fn bit_pattern(&mut self, ty: &Type, pattern: u128) -> Value {
        let bits = ty.lane().bits().expect("a scalar has a width");
        let lane = self.scalar(ty.lane().clone(), &literal::limbs(pattern, bits));
        self.splat(ty, lane)
    }

    pub fn int(&mut self, ty: &Type, value: i64) -> Value {
        let lane = self.out.int(ty.lane().clone(), value);
        self.splat(ty, lane)
    }

    /// An operation on a value and a constant of its type.
    pub fn calc_with(&mut self, calc: Calc, value: Value, constant: i64) -> Value {
        let constant = self.int(&self.ty(value), constant);
        self.out.calc(calc, &[value, constant])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.calc_with(Calc::Xor, value, -1)
    }

    pub fn select(&mut self, condition: Value, chosen: Value, other: Value) -> Value {
        self.out.calc(Calc::Select, &[condition, chosen, other])
    }

    /// Truncates or extends an integer to lanes of `bits`.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let from = self.lane_bits(value);
        let extension = if signed { Calc::SExt } else { Calc::ZExt };
        self.convert(if bits < from { Calc::Trunc } else { extension }, value, Type::Int(bits))
    }

    /// Converts to lanes of type `lane`, unless the value has them already.
    pub fn convert(&mut self, calc: Calc, value: Value, lane: Type) -> Value {
        let ty = self.out.ty(value).with_lane(lane);
        if ty == *self.out.ty(value) { value } else { self.out.convert(calc, value, ty) }
    }

    pub fn bitcast(&mut self, value: Value, ty: &Type) -> Value {
        if self.out.ty(value) == ty { value } else { self.out.convert(Calc::Bitcast, value, ty.clone()) }
    }

    /// A scalar or a whole vector as one integer.
    pub fn integer_bits(&mut self, value: Value) -> Value {
        let bits = self.out.ty(value).bits().expect("only scalars and vectors are reinterpreted");
        self.bitcast(value, &Type::Int(bits))
    }

    pub fn member(&mut self, aggregate: Value, index: u32) -> Value {
        let (ty, _) = self.out.ty(aggregate).member(index.into()).expect("the index was checked");
        self.out.value(Op::Extract(index), &[aggregate], ty)
    }

    pub fn pair(&mut self, first: Value, second: Value) -> Value {
        let ty = Type::tuple([self.ty(first), self.ty(second)]);
        self.out.value(Op::Pack, &[first, second], ty)
    }
}
