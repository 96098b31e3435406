//! Branches, switches, landing pads and early exits. Edges may be critical, and two may join the same blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Block, Edge, Landing, Linkage, Symbol, SymbolInfo, Type, Value};

use super::Maker;
use crate::generate::recipe::{Shape, Statement};
use crate::meaning::zero_extend;

impl Maker<'_> {
    pub(super) fn statement(&mut self, statement: &Statement) {
        self.dice = statement.dice();
        match statement.shape {
            Shape::Simple => self.simple(statement.amount),
            Shape::Choice => self.choice(statement),
            Shape::Loop if self.dice.percent(30) => self.wrapping_loop(statement),
            Shape::Loop => self.counted_loop(statement),
            Shape::Tangle => self.tangle(statement),
            Shape::Exit => self.exit(statement.amount),
            Shape::Function => self.call_new_function(statement),
        }
    }

    pub(super) fn add_block(&mut self, params: &[Type]) -> Block {
        self.function.add_block(params.iter().cloned())
    }

    /// A switch with dense or sparse cases, on a key that is likely to meet them.
    fn switch(&mut self, arms: usize) -> (Op, Vec<Value>) {
        let ty = self.some_type(|ty| matches!(ty, Type::Int(4..=64))).expect("the palette has integers");
        let (width, small) = (ty.bits().unwrap_or(64), self.below(&ty, 8));
        let any = self.dice.integer(width);
        let (first, stride) = (self.dice.choose(&[0, 0, -3i64 as u64, any]), self.dice.choose(&[1, 1, 1, 3, 1000]));
        let spread = self.with(Calc::Mul, small, stride);
        let key = self.with(Calc::Add, spread, first as i64);
        let case =
            |step| (zero_extend(first.wrapping_add(step * stride as u64), width), self.dice.below(arms as u64) as u32);
        let cases: BTreeMap<u64, u32> = (1..7).map(case).collect();
        (Op::Switch(cases.into_iter().collect()), vec![key])
    }

    /// A jump to one of as many new labels.
    fn computed_jump(&mut self, arms: usize) -> (Op, Vec<Value>) {
        let label = |_| {
            let name = self.unit.name("label").into();
            Symbol::new(SymbolInfo { name, linkage: Linkage::Private, dso_local: true, ..SymbolInfo::default() })
        };
        let labels: Vec<Symbol> = (0..arms).map(label).collect();
        let mut chosen = self.address(labels[0].clone());
        for label in &labels[1..] {
            let (condition, other) = (self.condition(), self.address(label.clone()));
            chosen = self.calc(Calc::Select, &[condition, other, chosen]);
        }
        self.labels.extend_from_slice(&labels);
        (Op::JumpIndirect(labels.into()), vec![chosen])
    }

    fn choice(&mut self, statement: &Statement) {
        let (invokes, shortcuts) = (self.dice.percent(15) && statement.bodies.len() == 2, self.dice.percent(70));
        let types = self.any_types(statement.amount.min(3));
        let mut params = vec![Vec::new(); statement.bodies.len()];
        let (op, args) = if invokes {
            let (call, args) = self.outside_call(statement.amount);
            params =
                vec![call.signature.results.iter().map(|result| result.ty.clone()).collect(), vec![self.word(); 2]];
            (Op::Invoke(Arc::new(call), Arc::new(Landing { clauses: Vec::new(), cleanup: true })), args)
        } else if self.dice.percent(8) {
            self.computed_jump(statement.bodies.len())
        } else if statement.bodies.len() == 2 {
            (Op::Branch, vec![self.condition()])
        } else {
            self.switch(statement.bodies.len())
        };
        let join = self.add_block(&types);
        let mut edges = Vec::new();
        for (body, params) in statement.bodies.iter().zip(&params) {
            let direct = body.is_empty() && shortcuts && !invokes;
            edges.push(if direct {
                Edge::new(join, self.operands(&types))
            } else {
                Edge::new(self.add_block(params), vec![])
            });
        }
        self.build().terminate(op, &args, edges.clone());
        for (edge, body) in edges.iter().zip(&statement.bodies).filter(|(edge, _)| edge.target != join) {
            let marks = self.marks();
            self.enter(edge.target, 0);
            let args = self.body(body, marks, &types);
            self.build().jump(join, &args);
        }
        self.enter(join, 0);
    }

    /// A `break`, a `continue` or a return.
    fn exit(&mut self, amount: u8) {
        let (condition, onward) = (self.condition(), self.add_block(&[]));
        if let Some(targets) = self.loops.last().cloned().filter(|_| self.dice.percent(75)) {
            let edge = Edge::new(self.dice.choose(&targets.blocks), self.operands(&targets.types));
            self.build().branch(condition, edge, Edge::new(onward, vec![]));
        } else {
            let (away, marks) = (self.add_block(&[]), self.marks());
            self.build().branch(condition, Edge::new(away, vec![]), Edge::new(onward, vec![]));
            self.block = away;
            let results = self.result_types();
            if self.dice.percent(40) && !results.iter().any(|ty| matches!(ty, Type::Vector(_) | Type::Scalable(_))) {
                self.tail_call(amount);
            } else {
                let results = self.operands(&results);
                self.build().effect(Op::Return, &results);
            }
            self.values.close(marks.0);
        }
        self.block = onward;
    }
}
