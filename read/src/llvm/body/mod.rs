//! Translates a function's body as it parses it.
//!
//! A block is read only once some edge to it has been, so its dominators come before it and every operand but a phi's
//! is already known. Phis become block arguments at the end, when the finished graph also shows whether each
//! definition dominates its uses. Blocks that nothing reaches are checked last, and dropped.

mod asm;
mod asm_template;
mod atomic;
mod call;

mod control;
mod exceptions;

mod intrinsic_table;
mod intrinsics;
mod labels;
mod memory;
mod protector;
mod provenance;
mod pure;
mod rvv;
mod strict;
mod values;
mod vector;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::PrimaryMap;
use eggress_ir::analysis::{Cfg, Dominators};

use eggress_ir::typed::{self, Builder, Convention, Signature};
use eggress_ir::{Attributes, Block, Body, ENTRY, Function, Header, Type, Value};
use hashbrown::{HashMap, HashSet};

use self::exceptions::Exceptions;
use self::labels::Jumps;
use self::memory::Objects;
use self::provenance::Provenance;
use self::values::{Home, Local, Use};
use super::alias_scopes::Scopes;
use super::attributes::is_fast_math_flag;
use super::header::{Item, Prototype};
use super::lexer::{Name, Token};
use super::operand::Operand;
use super::operation::Opcode;
use super::outline::Entity;
use super::parser::Parser;
use super::scope::Scope;
use super::tbaa::Tags;
use crate::Result;
use crate::span::Span;

/// A block of the source. It starts in the block of the same number, and may spill over into new ones.
struct SourceBlock<'s> {
    name: Name<'s>,
    /// Where its first instruction is.
    start: u32,
    reached: bool,
    phis: Vec<Phi<'s>>,
    incoming: Vec<Incoming>,
}

struct Phi<'s> {
    span: Span,
    /// By source block.
    choices: Vec<(Block, Operand<'s>)>,
}

/// An edge that still lacks the arguments for its target's phis.
#[derive(Clone, Copy)]
struct Incoming {
    source_block: Block,
    from: Block,
    edge: usize,
}

/// An instruction's value.
struct Outcome {
    ty: Type,
    home: Home,
    /// The block whose dominance decides where the value may be used.
    block: Block,
}

struct Translator<'a, 's> {
    parser: &'a mut Parser<'s>,
    scope: &'a Scope<'a, 's>,
    item: &'a Item<'s>,
    prototype: &'a Prototype<'s>,
    result: Option<Type>,
    /// The whole definition.
    span: Span,
    out: Builder<'a>,
    blocks: PrimaryMap<Block, SourceBlock<'s>>,
    labels: HashMap<Name<'s>, Block>,
    current: Block,
    /// Blocks that are reached and not yet read, to be taken in the order of the text.
    waiting: BinaryHeap<Reverse<Block>>,
    locals: HashMap<Name<'s>, Local>,
    uses: Vec<Use>,
    /// What `llvm.expect` says that values are likely to be.
    expected: HashMap<Value, i64>,
    exceptions: Exceptions,
    objects: Objects,
    jumps: Jumps,
    provenance: Provenance,
    tags: Tags,
    alias_scopes: Scopes,
}

pub fn read<'a, 's>(
    parser: &'a mut Parser<'s>,
    scope: &'a Scope<'a, 's>,
    item: &'a Item<'s>,
    prototype: &'a Prototype<'s>,
    entity: &Entity,
) -> Result<Function> {
    let result = parser.types.resolve_result(&prototype.result.ty)?;
    let types = prototype.params.iter().map(|param| parser.types.resolve_value(&param.ty));
    let types = types.collect::<Result<Vec<_>>>()?;
    let target = scope.function_target(prototype)?;
    let mut function = typed::Function::new(
        target,
        Signature {
            params: prototype.params.iter().zip(&types).map(|(param, ty)| param.attributes.param(ty)).collect(),
            results: result.iter().map(|ty| prototype.result.attributes.param(ty)).collect(),
            named: prototype.named,
            convention: Convention::Llvm,
        },
    );
    let mut translator = Translator {
        parser,
        scope,
        item,
        prototype,
        result,
        span: entity.span,
        out: Builder::new(&mut function, ENTRY),
        blocks: PrimaryMap::new(),
        labels: HashMap::new(),
        current: ENTRY,
        waiting: BinaryHeap::new(),
        locals: HashMap::new(),
        uses: Vec::new(),
        expected: HashMap::new(),
        exceptions: Exceptions::default(),
        objects: Objects::default(),
        jumps: Jumps::default(),
        provenance: Provenance::default(),
        tags: Tags::default(),
        alias_scopes: Scopes::default(),
    };
    let entry_name = translator.name_parameters(types)?;
    translator.name_blocks(entry_name, &entity.labels)?;
    translator.read_blocks()?;
    translator.pass_phi_arguments()?;
    translator.check_dominance()?;
    let unwinding = translator.finish_invokes()?;
    let (labels, protector) = (translator.place_labels()?, translator.protector());
    translator.finish_lifetimes();
    let has_scalable = translator.parser.types.has_scalable;
    let alias_scopes = translator.alias_scopes;
    translator.provenance.annotate(&mut function);
    alias_scopes.finish(&mut function);
    let needs_vectors = function.insts().any(|inst| matches!(inst.op, typed::Op::Vector(_) | typed::Op::Rvv(_)))
        || (has_scalable && function.values.values().any(Type::holds_scalable));
    if needs_vectors && !target.has_vectors() {
        let refusal = item.span.unsupported(format!("a scalable vector on `{}`", target.isa));
        return Err(refusal.with_help("eggress writes vector code for RV64 with the whole V extension"));
    }
    let vector_cc = keeps_vectors(prototype, &function.signature);
    function.compact();

    let attributes = Attributes { protector, vector_cc, ..scope.function_attributes(item, prototype)? };
    let header = Header { unwinding, attributes, labels, ..Header::new(scope.symbol_of(item)) };
    Ok(Function { header, body: Body::Typed(function) })
}

/// Whether a function follows the vector convention, as the psABI has any do that takes or gives a vector.
fn keeps_vectors(prototype: &Prototype, signature: &Signature) -> bool {
    prototype.result.attributes.vector_cc
        || signature.params.iter().chain(&signature.results).any(|param| param.ty.is_scalable())
}

impl<'s> Translator<'_, 's> {
    /// Returns the number that the entry block has if it has no label.
    fn name_parameters(&mut self, types: Vec<Type>) -> Result<Name<'s>> {
        let mut next = 0u64;
        for (index, (param, ty)) in self.prototype.params.iter().zip(types).enumerate() {
            let name = param.name.clone().unwrap_or_else(|| Name::from_number(next));
            next = name.number().map_or(next, |number| number.saturating_add(1));
            let value = self.out.function.params()[index];
            if param.attributes.no_alias {
                self.provenance.own(value);
            } else if ty.is_ptr() {
                self.provenance.argument(value);
            }
            let outcome = self.outcome(ty, value);
            self.define(name, param.span, outcome, false)?;
        }
        Ok(Name::from_number(next))
    }

    fn name_blocks(&mut self, entry_name: Name<'s>, labels: &[Span]) -> Result<()> {
        let start = self.prototype.body.expect("a function that is defined here has a body");
        let labels = &labels[labels.partition_point(|label| label.start < start)..];
        if labels.first().is_none_or(|label| label.start != start) {
            self.name_block(entry_name, Span { start, end: start })?;
        }
        for &label in labels {
            self.name_block(Name::new(self.parser.slice(Span { end: label.end - 1, ..label })), label)?;
        }
        for _ in 1..self.blocks.len() {
            self.out.function.add_block([]);
        }
        Ok(())
    }

    fn name_block(&mut self, name: Name<'s>, label: Span) -> Result<()> {
        label.require(
            self.labels.insert(name.clone(), self.blocks.next_key()).is_none(),
            "this label is defined twice",
        )?;
        self.blocks.push(SourceBlock {
            name,
            start: label.end,
            reached: false,
            phis: Vec::new(),
            incoming: Vec::new(),
        });
        Ok(())
    }

    /// Leaves the parser after the closing brace.
    fn read_blocks(&mut self) -> Result<()> {
        self.blocks[ENTRY].reached = true;
        self.waiting.push(Reverse(ENTRY));
        let mut end = 0;
        while let Some(Reverse(block)) = self.waiting.pop() {
            end = end.max(self.read_block(block)?);
        }
        for block in self.blocks.keys() {
            if !self.blocks[block].reached {
                end = end.max(self.read_block(block)?);
            }
        }
        self.parser.seek(end);
        self.parser.expect(Token::CloseBrace).map(drop)
    }

    /// Returns where the block ends.
    fn read_block(&mut self, block: Block) -> Result<u32> {
        (self.current, self.out.block) = (block, block);
        self.parser.seek(self.blocks[block].start);
        let mut at_start = true;
        loop {
            while self.parser.eat(Token::DebugRecord) {
                self.parser.skip_group(Token::OpenParen);
            }
            let span = self.parser.span;
            let named = self.parser.token == Token::Local;
            let name = named.then(|| self.parser.name(Token::Local)).transpose()?;
            if named {
                self.parser.expect(Token::Equals)?;
            }
            let word = self.parser.word;
            let heads_block = matches!(word, "phi" | "landingpad");
            self.parser.span.require(at_start || !heads_block, "only phis may come before this in its block")?;
            at_start &= word == "phi";
            let outcome = self.located_instruction()?;
            if let Some(name) = name {
                let outcome = outcome.ok_or_else(|| span.invalid("this instruction has no value to name"))?;
                self.define(name, span, outcome, word == "extractelement")?;
            }
            if matches!(word, "ret" | "br" | "switch" | "indirectbr" | "invoke" | "callbr" | "resume" | "unreachable") {
                break;
            }
        }
        match self.parser.token {
            Token::Label | Token::CloseBrace => Ok(self.parser.span.start),
            _ => Err(self.parser.expected("a label or `}` after the terminator")),
        }
    }

    /// An instruction with its attachments. Its place in the source comes last, and holds for all that it became.
    fn located_instruction(&mut self) -> Result<Option<Outcome>> {
        let (first, blocks) = (self.out.block, &self.out.function.blocks);
        let (old_insts, old_blocks) = (blocks[first].insts.len(), blocks.len());
        let outcome = self.instruction()?;
        self.parser.trailer()?;
        if let Some(loc) = self.parser.take_loc()? {
            let blocks = &mut self.out.function.blocks;
            blocks[first].insts.iter_mut().skip(old_insts).for_each(|inst| inst.loc = Some(loc));
            for data in blocks.values_mut().skip(old_blocks) {
                data.insts.iter_mut().for_each(|inst| inst.loc = Some(loc));
            }
        }
        Ok(outcome)
    }

    fn instruction(&mut self) -> Result<Option<Outcome>> {
        let (span, word) = (self.parser.span, self.parser.word);
        if let Some(opcode) = Opcode::from_name(word) {
            let operation = self.parser.operation(opcode, false)?;
            let value = self.operation(&operation)?;
            return Ok(Some(self.outcome(operation.ty, value)));
        }
        match self.parser.token {
            Token::Word => self.parser.advance(),
            Token::Label | Token::CloseBrace => {
                return Err(span.invalid("the block before this has no terminator, such as `br` or `ret`"));
            }
            _ => return Err(self.parser.expected("an instruction")),
        }
        let nothing = |()| None;
        match word {
            "load" => self.load().map(Some),
            "store" => self.store().map(nothing),
            "call" | "tail" | "musttail" | "notail" => self.call(word),
            "br" => self.branch().map(nothing),
            "phi" => self.phi(span).map(Some),
            "alloca" => self.alloca().map(Some),
            "ret" => self.ret().map(nothing),
            "switch" => self.switch().map(nothing),
            "indirectbr" => self.indirect_branch().map(nothing),
            "unreachable" => {
                self.out.effect(typed::Op::Unreachable, &[]);
                Ok(None)
            }
            "invoke" => self.invoke(),
            "landingpad" => self.landing_pad().map(Some),
            "resume" => self.resume().map(nothing),
            "callbr" => self.asm_goto(),
            "va_arg" => self.variadic_argument().map(Some),
            "fence" => self.fence().map(nothing),
            "atomicrmw" => self.read_modify_write().map(Some),
            "cmpxchg" => self.compare_exchange().map(Some),
            "catchswitch" | "catchpad" | "catchret" | "cleanuppad" | "cleanupret" => {
                Err(span.unsupported(format!("Windows exception handling (`{word}`)")))
            }
            _ => Err(span.invalid(format!("`{word}` is not an instruction"))),
        }
    }

    /// A value that is defined in the block being written.
    fn outcome(&self, ty: Type, value: Value) -> Outcome {
        Outcome { ty, home: Home::Value(value), block: self.out.block }
    }

    fn phi(&mut self, span: Span) -> Result<Outcome> {
        span.require(self.current != ENTRY, "the entry block cannot have a phi")?;
        while is_fast_math_flag(self.parser.word) {
            self.parser.advance();
        }
        let ty = self.parser.value_type()?;
        let mut choices = Vec::new();
        while self.parser.eat(Token::OpenBracket) {
            let operand = self.parser.operand(ty.clone())?;
            self.parser.expect(Token::Comma)?;
            choices.push((self.block_name()?, operand));
            self.parser.expect(Token::CloseBracket)?;
            self.parser.eat_operand_comma();
        }
        choices.sort_by_key(|&(block, _)| block);
        self.blocks[self.current].phis.push(Phi { span, choices });
        let value = self.out.function.values.push(ty.as_value());
        self.out.function.blocks[self.current].params.push(value);
        Ok(self.outcome(ty, value))
    }

    fn pass_phi_arguments(&mut self) -> Result<()> {
        for block in self.blocks.keys() {
            let phis = std::mem::take(&mut self.blocks[block].phis);
            if phis.is_empty() {
                continue;
            }
            let incoming = self.blocks[block].incoming.clone();
            // An invoke that cannot throw has lost its edge to the landing pad.
            if !self.exceptions.is_landing_pad(block) {
                let sources: HashSet<_> = incoming.iter().map(|edge| edge.source_block).collect();
                let mut choices = phis.iter().flat_map(|phi| &phi.choices);
                if let Some((source, operand)) = choices.find(|(source, _)| !sources.contains(source)) {
                    let name = &self.blocks[*source].name;
                    return Err(operand
                        .span
                        .invalid(format!("this value is for `%{name}`, which does not branch here")));
                }
            }
            for Incoming { source_block, from, edge } in incoming {
                (self.current, self.out.block) = (source_block, from);
                let terminator = self.out.function.blocks[from].insts.pop().expect("an edge has a terminator");
                for phi in &phis {
                    let choice = phi.choices.binary_search_by_key(&source_block, |&(block, _)| block);
                    let name = &self.blocks[source_block].name;
                    let missing = |_| phi.span.invalid(format!("this phi has no value for `%{name}`"));
                    let value = self.value(&phi.choices[choice.map_err(missing)?].1)?;
                    self.out.function.blocks[from].edges[edge].args.push(value);
                }
                self.out.push(terminator);
            }
        }
        Ok(())
    }

    fn check_dominance(&self) -> Result<()> {
        if self.uses.is_empty() {
            return Ok(());
        }
        let cfg = Cfg::new(&self.out.function.blocks);
        let dominators = Dominators::new(&cfg);
        let dominated = |at: &&Use| cfg.is_reachable(at.definition) && dominators.dominates(at.definition, at.block);
        let wrong = self.uses.iter().filter(|at| cfg.is_reachable(at.block) && !dominated(at));
        wrong.min_by_key(|at| at.span.start).map_or(Ok(()), |at| Err(self.not_dominated(at.span)))
    }
}
