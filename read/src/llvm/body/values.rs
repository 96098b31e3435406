//! Turns operands into values, and keeps track of where each name is defined and used.

use eggress_ir::typed::{Access, Op};
use eggress_ir::{Block, Diagnostic, ENTRY, Slot, Type, Value};

use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::lexer::{Name, Token};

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
        if let Home::Value(value) = outcome.home {
            self.out.function.names.define(value, span.start as usize);
        }
        let defined = self.locals.try_insert(name, Local { outcome, maybe_pointer });
        defined.map(drop).map_err(|clash| span.invalid(format!("`%{}` is defined twice", clash.entry.key())))
    }

    pub fn value(&mut self, operand: &Operand<'s>) -> Result<Value> {
        let ty = operand.ty.as_value();
        Ok(match &operand.term {
            Term::Local(name) => self.local(name, operand)?,
            Term::Global(name) => {
                let symbol = self.scope.symbol(name, operand.span)?;
                let address = self.out.value(Op::Address(symbol.clone()), &[], ty);
                if self.scope.is_distinct_variable(name) {
                    self.provenance.global(address, &symbol);
                }
                address
            }
            Term::Zero => self.zero(ty),
            Term::Undef => self.out.value(Op::Undef, &[], ty),
            Term::Bits(limbs) => self.out.scalar(ty, limbs),
            Term::Bytes(bytes) => {
                let members: Vec<_> = bytes.iter().map(|&byte| self.out.scalar(Type::I8, &[byte.into()])).collect();
                self.out.value(Op::Pack, &members, ty)
            }
            Term::Aggregate(members) => {
                let members = self.values(members)?;
                self.out.value(Op::Pack, &members, ty)
            }
            Term::Splat(lane) => {
                let lane = self.value(lane)?;
                self.out.splat(&ty, lane)
            }
            Term::BlockAddress(_) => self.out.value(Op::Address(self.scope.address(operand)?.0), &[], ty),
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

    pub fn zero(&mut self, ty: Type) -> Value {
        let narrow = !ty.is_aggregate() && ty.bits().is_some_and(|bits| bits <= 64);
        self.out.value(if narrow { Op::Const(0) } else { Op::Zero }, &[], ty)
    }

    pub fn pair(&mut self, first: Value, second: Value) -> Value {
        let ty = Type::tuple([self.ty(first), self.ty(second)]);
        self.out.value(Op::Pack, &[first, second], ty)
    }
}
