//! Branches, switches and returns.

use std::cmp::Reverse;

use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Block, ENTRY, Edge, Type, Value};
use hashbrown::{HashMap, HashSet};

use super::{Incoming, Translator};
use crate::Result;
use crate::llvm::lexer::Token;
use crate::llvm::literal::Limbs;
use crate::llvm::operand::Term;

/// The weights that LLVM gives to the two sides of `__builtin_expect`.
const LIKELY: u32 = 2000;
const UNLIKELY: u32 = 1;

fn weighted(target: Block, weight: u32) -> Edge {
    Edge { weight, ..Edge::new(target, Vec::new()) }
}

impl Translator<'_, '_> {
    /// Parses `%name`.
    pub fn block_name(&mut self) -> Result<Block> {
        let (span, name) = (self.parser.span, self.parser.name(Token::Local)?);
        self.labels.get(&name).copied().ok_or_else(|| span.invalid(format!("label `%{name}` is not defined")))
    }

    /// Parses `label %name`.
    pub fn target(&mut self) -> Result<Block> {
        self.parser.expect_word("label")?;
        let (span, block) = (self.parser.span, self.block_name()?);
        span.require(block != ENTRY, "nothing may branch to the entry block")?;
        Ok(block)
    }

    /// Parses `[label %a, label %b]`.
    pub fn target_list(&mut self) -> Result<Vec<Block>> {
        self.parser.expect(Token::OpenBracket)?;
        let mut targets = Vec::new();
        while !self.parser.eat(Token::CloseBracket) {
            if !targets.is_empty() {
                self.parser.expect(Token::Comma)?;
            }
            targets.push(self.target()?);
        }
        Ok(targets)
    }

    /// Ends the block being written, and notes its edges to source blocks.
    pub fn leave(&mut self, op: Op, args: &[Value], edges: Vec<Edge>) {
        for (edge, &Edge { target, .. }) in edges.iter().enumerate() {
            if self.blocks.is_valid(target) {
                self.blocks[target].incoming.push(Incoming { source_block: self.current, from: self.out.block, edge });
                self.reach(target);
            }
        }
        self.out.terminate(op, args, edges);
    }

    pub fn reach(&mut self, target: Block) {
        if self.blocks[self.current].reached && !std::mem::replace(&mut self.blocks[target].reached, true) {
            self.waiting.push(Reverse(target));
        }
    }

    pub fn jump(&mut self, target: Block) {
        self.leave(Op::Jump, &[], vec![weighted(target, 0)]);
    }

    pub fn ret(&mut self) -> Result<()> {
        let syntax = self.parser.type_syntax()?;
        let ty = self.parser.types.resolve_result(&syntax)?;
        syntax.span.require(ty == self.result, "this is not the function's result type")?;
        let operand = ty.map(|ty| self.parser.operand(ty)).transpose()?;
        let results = self.values(&operand)?;
        self.out.effect(Op::Return, &results);
        Ok(())
    }

    pub fn branch(&mut self) -> Result<()> {
        if self.parser.word == "label" {
            let target = self.target()?;
            self.jump(target);
            return Ok(());
        }
        let condition = self.parser.typed_operand()?;
        condition.require(&Type::I1)?;
        let condition = self.value(&condition)?;
        let targets = [self.next_target()?, self.next_target()?];
        let weights = self.parser.branch_weights(2)?;
        let weights = match self.expected.get(&condition) {
            Some(0) => &[UNLIKELY, LIKELY],
            Some(_) => &[LIKELY, UNLIKELY],
            None => &weights[..],
        };
        self.leave(Op::Branch, &[condition], vec![weighted(targets[0], weights[0]), weighted(targets[1], weights[1])]);
        Ok(())
    }

    fn next_target(&mut self) -> Result<Block> {
        self.parser.expect(Token::Comma)?;
        self.target()
    }

    pub fn switch(&mut self) -> Result<()> {
        let operand = self.parser.typed_operand()?;
        operand.require_kind(operand.ty.is_int(), "an integer")?;
        let (value, default) = (self.value(&operand)?, self.next_target()?);
        self.parser.expect(Token::OpenBracket)?;
        let (mut cases, mut seen) = (Vec::new(), HashSet::new());
        while !self.parser.eat(Token::CloseBracket) {
            let case = self.parser.typed_operand()?;
            case.require(&operand.ty)?;
            let Term::Bits(limbs) = case.term else { return Err(case.span.invalid("a case is an integer literal")) };
            case.span.require(seen.insert(limbs.clone()), "this case appears twice")?;
            cases.push((limbs, self.next_target()?));
        }
        let weights = self.parser.branch_weights(cases.len() + 1)?;
        if self.out.lane_bits(value) > 64 {
            self.compare_each(value, &cases, default);
        } else {
            let cases = cases.iter().zip(&weights[1..]).map(|((limbs, target), &weight)| (limbs[0], *target, weight));
            self.dispatch(value, cases, weighted(default, weights[0]));
        }
        Ok(())
    }

    fn compare_each(&mut self, value: Value, cases: &[(Limbs, Block)], default: Block) {
        for (limbs, target) in cases {
            let case = self.out.scalar(self.ty(value), limbs);
            let (equal, next) = (self.out.calc(Calc::Eq, &[value, case]), self.out.function.add_block([]));
            self.leave(Op::Branch, &[equal], vec![weighted(*target, 0), weighted(next, 0)]);
            self.out.block = next;
        }
        self.jump(default);
    }

    /// A switch over cases, each with its target and weight, that has one edge for each target.
    fn dispatch(&mut self, value: Value, cases: impl IntoIterator<Item = (u64, Block, u32)>, default: Edge) {
        let mut edge_numbers = HashMap::<Block, usize>::from_iter([(default.target, 0)]);
        let (mut edges, mut table) = (vec![default], Vec::new());
        for (case, target, weight) in cases {
            let edge = *edge_numbers.entry(target).or_insert_with(|| {
                edges.push(weighted(target, 0));
                edges.len() - 1
            });
            edges[edge].weight = edges[edge].weight.saturating_add(weight);
            if edge != 0 {
                table.push((case, edge as u32));
            }
        }
        table.sort_unstable();

        self.leave(Op::Switch(table.into()), &[value], edges);
    }
}
