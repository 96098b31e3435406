//! `invoke`, landing pads and `resume`.
//!
//! Each invoke gets two blocks of its own, which receive the result and the exception and jump on. A landing pad is
//! then an ordinary block whose first two parameters are the exception's address and the selector.

use std::sync::Arc;

use eggress_ir::typed::{Call, Op, Tail};
use eggress_ir::{Block, Clause, ENTRY, Edge, Landing, Symbol, Type, Unwinding};
use hashbrown::HashMap;

use super::call::Callee;
use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::attributes::Protection;
use crate::llvm::operand::{Operand, Term};
use crate::llvm::types::require_type;
use crate::span::Span;

#[derive(Default)]
pub struct Exceptions {
    types: Vec<Option<Symbol>>,
    type_indices: HashMap<Option<Symbol>, u32>,
    /// The landing pads in the order in which they were read, with their places.
    pads: Vec<(Block, Span)>,
    landings: HashMap<Block, Arc<Landing>>,
    /// The block that each invoke ends, and its landing pad with the place that names it.
    invokes: Vec<(Block, Block, Span)>,
}

impl Exceptions {
    pub fn is_landing_pad(&self, block: Block) -> bool {
        self.landings.contains_key(&block)
    }

    fn type_index(&mut self, info: Option<Symbol>) -> u32 {
        *self.type_indices.entry(info.clone()).or_insert_with(|| {
            self.types.push(info);
            self.types.len() as u32 - 1
        })
    }
}

/// What a landing pad gives and `resume` takes.
fn exception_type(pointer: Type) -> Type {
    Type::tuple([pointer, Type::I32])
}

impl<'s> Translator<'_, 's> {
    pub(super) fn invoke(&mut self) -> Result<Option<Outcome>> {
        let site = self.parser.call_site()?;
        self.parser.expect_word("to")?;
        let normal = self.target()?;
        self.parser.expect_word("unwind")?;
        let (start, pad) = (self.parser.span, self.target()?);
        let Callee::Function(callee) = &site.callee else {
            if matches!(&site.callee, Callee::Asm(syntax) if syntax.unwinds) {
                return Err(site.span.unsupported("inline assembly that unwinds"));
            }
            let outcome = self.plain_call(&site, Tail::No)?;
            self.jump(normal);
            return Ok(outcome);
        };
        let (call, args) = self.prepare_call(callee, &site, Tail::No)?;
        let returned = self.out.function.add_block(site.result.iter().map(Type::as_value));
        let unwound = self.out.function.add_block(vec![self.out.word_type(); 2]);
        self.exceptions.invokes.push((self.out.block, pad, self.parser.since(start)));
        let edges = vec![Edge::new(returned, Vec::new()), Edge::new(unwound, Vec::new())];
        self.leave(Op::Invoke(call, Arc::default()), &args, edges);

        self.out.block = unwound;
        self.leave(Op::Jump, &[], vec![Edge::new(pad, self.out.function.blocks[unwound].params.clone())]);
        self.out.block = returned;
        self.jump(normal);
        Ok(site.result.map(|ty| self.outcome(ty, self.out.function.blocks[returned].params[0])))
    }

    /// The number by which the selector tells that a `catch` of this type matched.
    pub fn selector(&mut self, info: &Operand<'s>) -> Result<u32> {
        Ok(self.type_index(info)? + 1)
    }

    fn type_index(&mut self, info: &Operand<'s>) -> Result<u32> {
        Ok(self.exceptions.type_index(self.scope.optional_symbol(info)?))
    }

    pub(super) fn landing_pad(&mut self) -> Result<Outcome> {
        let (start, ty) = (self.parser.span, self.parser.value_type()?);
        let span = self.parser.since(start);
        require_type(span, &ty, &exception_type(self.parser.pointer_type()))?;
        span.require(self.current != ENTRY, "the entry block cannot be a landing pad")?;
        let mut landing = Landing { cleanup: self.parser.eat_word("cleanup"), clauses: Vec::new() };
        loop {
            landing.clauses.push(if self.parser.eat_word("catch") {
                let info = self.parser.typed_operand()?;
                Clause::Catch(self.type_index(&info)?)
            } else if self.parser.eat_word("filter") {
                self.filter()?
            } else {
                break;
            });
        }
        self.exceptions.pads.push((self.current, span));
        self.exceptions.landings.insert(self.current, Arc::new(landing));
        let [address, selector] = [(); 2].map(|()| self.out.function.values.push(self.parser.target.word()));
        self.out.function.blocks[self.current].params.splice(..0, [address, selector]);
        let selector = self.out.resize(selector, 32, false);
        let exception = self.out.value(Op::Pack, &[address, selector], ty.clone());
        Ok(self.outcome(ty, exception))
    }

    fn filter(&mut self) -> Result<Clause> {
        let list = self.parser.typed_operand()?;
        list.require_kind(matches!(list.ty, Type::Array(_)), "an array")?;
        Ok(Clause::Filter(match &list.term {
            Term::Aggregate(infos) => infos.iter().map(|info| self.type_index(info)).collect::<Result<_>>()?,
            Term::Zero => (0..list.ty.member_count()).map(|_| self.exceptions.type_index(None)).collect(),
            _ => return Err(list.span.invalid("expected a constant array")),
        }))
    }

    pub fn resume(&mut self) -> Result<()> {
        let exception = self.parser.typed_operand()?;
        exception.require(&exception_type(self.parser.pointer_type()))?;
        let exception = self.value(&exception)?;
        let address = self.out.member(exception, 0);
        let call = Call { throws: self.prototype.attributes.protection != Protection::None, ..Call::default() };
        self.out.library_call(self.scope.library_function("_Unwind_Resume"), &[address], None, call);
        self.out.effect(Op::Unreachable, &[]);
        Ok(())
    }

    /// Gives each invoke the clauses of its landing pad, which was read after it.
    pub fn finish_invokes(&mut self) -> Result<Option<Unwinding>> {
        let Exceptions { types, pads, landings, invokes, .. } = std::mem::take(&mut self.exceptions);
        for &(block, pad, span) in &invokes {
            let landing =
                landings.get(&pad).ok_or_else(|| span.invalid("this block does not start with `landingpad`"))?;
            if let Op::Invoke(_, place) = &mut self.out.function.blocks[block].terminator_mut().op {
                *place = landing.clone();
            }
        }
        let blocks = &self.out.function.blocks;
        for (pad, span) in pads {
            let complete = |from: Block, edge: usize| blocks[from].edges[edge].args.len() == blocks[pad].params.len();
            let unwinding = self.blocks[pad].incoming.iter().all(|incoming| complete(incoming.from, incoming.edge));
            span.require(unwinding, "only the unwinding edge of an `invoke` may lead to a landing pad")?;
        }
        let Some(&(.., span)) = invokes.first() else { return Ok(None) };
        let personality = self.prototype.personality.as_ref();
        let personality = personality.ok_or_else(|| span.invalid("a function with an `invoke` needs a personality"))?;
        Ok(Some(Unwinding { personality: self.scope.address(personality)?.0, types }))
    }
}
