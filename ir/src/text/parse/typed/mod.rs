//! The bodies of typed functions.
//!
//! A first sweep finds the slots, the blocks and the values whose types are stated, so that the text may use them
//! before it defines them. The second reads each instruction, and puts its literals before it as constants.

mod control;
mod inst;
mod operand;

use super::labels::Scope;
use super::lexer::Kind;
use super::{Parser, Result, Span};
use crate::typed::{self, Builder, Signature, SlotData};
use crate::{Block, Body, Diagnostic, ENTRY, Function, Header, Pass, Type, Value};

/// A value's name where it is defined.
pub struct Definition<'s> {
    name: &'s str,
    span: Span,
    pub ty: Option<Type>,
}

/// An instruction, as far as the first sweep reads it.
struct Statement<'s> {
    block: Block,
    start: Span,
    results: Vec<Definition<'s>>,
    /// The index of the token that names it.
    name: usize,
}

struct BodyParser<'p, 's> {
    parser: &'p mut Parser<'s>,
    scope: Scope<'s>,
    builder: Builder<'p>,
    /// The type of a condition and of a test's result at this function's stage.
    truth: Type,
}

impl<'s> Parser<'s> {
    fn definition(&mut self) -> Result<Definition<'s>> {
        let (span, name) = (self.span(), self.take(Kind::Value, "a value, such as `%x`")?);
        Ok(Definition { name, span, ty: self.annotation()? })
    }

    /// A definition that must state its type.
    pub(super) fn parameter(&mut self) -> Result<Definition<'s>> {
        let definition = self.definition()?;
        if definition.ty.is_none() { Err(self.expected("`:` and the parameter's type")) } else { Ok(definition) }
    }

    /// The definitions before an instruction's `=`.
    fn results(&mut self) -> Result<Vec<Definition<'s>>> {
        let mut results = Vec::new();
        while if results.is_empty() { self.at(Kind::Value) } else { self.eat(",") } {
            results.push(self.definition()?);
        }
        if !results.is_empty() {
            self.expect("=")?;
        }
        Ok(results)
    }

    /// A label, with its parameters and its colon.
    fn label(&mut self) -> Result<Vec<Definition<'s>>> {
        self.advance();
        let params = if self.text() == "(" { self.list("()", Self::parameter)? } else { Vec::new() };
        self.expect(":").map(|()| params)
    }

    pub(super) fn typed_function(
        &mut self,
        header: Header,
        span: Span,
        params: Vec<Definition<'s>>,
        signature: Signature,
    ) -> Result<Function> {
        let (mut body, mut scope) = (typed::Function::new(self.target, signature), Scope::default());
        for (param, &value) in params.into_iter().zip(body.params()) {
            scope.values.define(param.name, param.span, value)?;
        }
        let truth = if header.passes.contains(Pass::Legalize) { self.target.word() } else { Type::I1 };
        let scope = BodyParser { parser: self, scope, builder: Builder::new(&mut body, ENTRY), truth }.body()?;
        let mut function = Function { header, body: Body::Typed(body) };
        scope.validate(&function, span)?;
        if let Body::Typed(body) = &mut function.body {
            scope.values.offsets().for_each(|(value, offset)| body.names.define(value, offset));
            body.compact();
        }
        Ok(function)
    }
}

impl<'s> BodyParser<'_, 's> {
    fn body(mut self) -> Result<Scope<'s>> {
        let lines = self.parser.lines();
        for (index, label) in self.parser.labels(&lines, &mut self.scope)?.into_iter().enumerate() {
            let block = if index == 0 { ENTRY } else { self.builder.function.add_block([]) };
            let Some(label) = label else { continue };
            self.parser.next = label;
            for param in self.parser.label()? {
                if block == ENTRY {
                    return Err(Diagnostic::invalid(param.span, "the first block's parameters stand in the signature"));
                }
                let value = self.declare(param)?;
                self.builder.function.blocks[block].params.extend(value);
            }
        }
        let mut statements = Vec::new();
        for line in lines {
            self.parser.next = line;
            statements.extend(self.outline()?);
        }
        for Statement { block, start, results, name } in statements {
            (self.builder.block, self.parser.next) = (block, name);
            self.inst(results)?;
            self.parser.end()?;
            let insts = self.builder.function.blocks[block].insts.len();
            self.scope.spans[block].1.resize(insts, self.parser.since(&start));
        }
        Ok(self.scope)
    }

    /// Reads a line up to the name of its instruction, if it has one.
    fn outline(&mut self) -> Result<Option<Statement<'s>>> {
        if self.parser.at(Kind::Slot) {
            return self.slot().map(|()| None);
        }
        if let Some(block) = self.scope.blocks.get(self.parser.text()) {
            self.builder.block = block;
            self.parser.label()?;
            if self.parser.at_end() {
                return Ok(None);
            }
        }
        let (start, results) = (self.parser.span(), self.parser.results()?);
        for Definition { name, span, ty } in &results {
            self.declare(Definition { name, span: span.clone(), ty: ty.clone() })?;
        }
        Ok(Some(Statement { block: self.builder.block, start, results, name: self.parser.next }))
    }

    /// Makes the value for a definition, if it states its type.
    fn declare(&mut self, Definition { name, span, ty }: Definition<'s>) -> Result<Option<Value>> {
        let Some(ty) = ty else { return Ok(None) };
        let value = self.builder.function.values.push(ty);
        self.scope.values.define(name, span, value).map(|()| Some(value))
    }

    fn slot(&mut self) -> Result {
        let (span, name) = (self.parser.span(), self.parser.take(Kind::Slot, "a slot")?);
        self.parser.expect("=")?;
        self.parser.expect("slot")?;
        let ((size, align), rank) = (self.parser.slot_layout()?, self.parser.rank()?);
        self.scope.slots.define(name, span, self.builder.function.slots.push(SlotData { size, align, rank }))?;
        self.parser.end()
    }
}
