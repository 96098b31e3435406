//! Loops with induction variables, in the forms that compilers meet, and irreducible cycles.

use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Block, Edge, Type, Value};

use super::Maker;
use super::memory::Place;
use crate::generate::recipe::Statement;

/// Above any [`Index`] by at least three.
pub const ARRAY_LENGTH: u64 = 16;

/// A loop counter that is small and not negative.
#[derive(Clone, Copy)]
pub struct Index {
    pub value: Value,
    pub signed: bool,
}

/// Where `continue` and `break` go, and what they pass.
#[derive(Clone)]
pub struct Jumps {
    pub blocks: [Block; 2],
    pub types: Vec<Type>,
}

/// A counter goes from `start` by `step` until it is `end`, which takes at most four steps.
struct Counter {
    start: Value,
    end: Value,
    step: i64,
    add: Calc,
    /// Holds for the lower and the upper of the counter and the end, while they differ.
    test: Calc,
    is_index: bool,
}

impl Maker<'_> {
    fn counter(&mut self, may_be_empty: bool) -> Counter {
        let ty = self.dice.choose(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I64, Type::I8, Type::I16]);
        let (stride, wraps, known) = (self.dice.choose(&[1, 1, 1, 2]), self.dice.percent(15), self.dice.percent(40));
        let edge = self.dice.choose(&[0, 1 << (ty.size() * 8 - 1)]);
        let first = (self.dice.below(4) as i64).wrapping_add(if wraps { i64::wrapping_sub(edge, 4) } else { 0 });
        let (low, least) = (self.splat(&ty, first), i64::from(!may_be_empty));
        let high = if known {
            let trips = least + self.dice.below(4) as i64;
            self.splat(&ty, first.wrapping_add(trips * stride))
        } else {
            let trips = self.below(&ty, 4);
            let span = if stride == 1 { trips } else { self.with(Calc::Mul, trips, stride) };
            self.with(Calc::Add, span, first.wrapping_add(least * stride))
        };
        let (start, end, step) = if self.dice.percent(75) { (low, high, stride) } else { (high, low, -stride) };
        let add = if wraps || self.dice.percent(30) { Calc::Add } else { Calc::AddNsw };
        let test = if wraps { Calc::Ne } else { self.dice.choose(&[Calc::Ne, Calc::Slt, Calc::Slt, Calc::Ult]) };
        Counter { start, end, step, add, test, is_index: !wraps }
    }

    fn goes_on(&mut self, counter: &Counter, value: Value) -> Value {
        let mut ends = if counter.step > 0 { [value, counter.end] } else { [counter.end, value] };
        if counter.test == Calc::Ne && self.ty(value) == Type::I64 && self.dice.percent(50) {
            ends = ends.map(|end| self.build().resize(end, 32, false));
        }
        self.calc(counter.test, &ends)
    }

    /// The header's parameters are the counter, maybe a pointer that walks along an array, and the carried values.
    pub(super) fn counted_loop(&mut self, statement: &Statement) {
        let (tests_first, walks, scopes_stack) = (self.dice.percent(50), self.dice.percent(20), self.dice.percent(4));
        let counter = self.counter(tests_first);
        let array = walks.then(|| self.array());
        let types = self.any_types(statement.amount.min(4));
        let mut entering = vec![counter.start];
        entering.extend(array.as_ref().map(|array| array.address));
        let own = entering.len();
        entering.extend(self.operands(&types));
        let header = self.add_block(&entering.iter().map(|&value| self.ty(value)).collect::<Vec<_>>());
        let [latch, after] = [(); 2].map(|()| self.add_block(&types));
        self.build().jump(header, &entering);

        let (marks, params, outer_indices) =
            (self.marks(), self.function.blocks[header].params.clone(), self.indices.len());
        self.enter(header, own);
        self.offer(params[0]);
        self.indices.extend(counter.is_index.then(|| Index { value: params[0], signed: self.dice.percent(70) }));
        if tests_first {
            let (test, inside) = (self.goes_on(&counter, params[0]), self.add_block(&[]));
            self.build().branch(test, Edge::new(inside, vec![]), Edge::new(after, params[own..].to_vec()));
            self.block = inside;
        }
        let element = array.and_then(|array| Some((array.ty.member(0)?.0, array.access)));
        if let Some((ty, access)) = element.clone() {
            self.places
                .add(&mut self.dice, Place { address: params[1], access: access.at(ty.size()), ty, local: true });
        }
        let stack = scopes_stack.then(|| self.word_from(Op::StackSave, &[]));
        self.loops.push(Jumps { blocks: [latch, after], types: types.clone() });
        let carried = self.body(&statement.bodies[0], marks, &types);
        self.loops.pop();
        self.indices.truncate(outer_indices);
        self.build().jump(latch, &carried);

        self.block = latch;
        stack.into_iter().for_each(|mark| self.build().effect(Op::StackRestore, &[mark]));
        let carried = self.function.blocks[latch].params.clone();
        let mut again = vec![self.with(counter.add, params[0], counter.step)];
        again.extend(element.map(|(ty, _)| self.with(Calc::Add, params[1], ty.size() as i64)));
        again.extend(&carried);
        if tests_first {
            self.build().jump(header, &again);
        } else {
            let test = self.goes_on(&counter, again[0]);
            self.build().branch(test, Edge::new(header, again), Edge::new(after, carried));
        }
        self.enter(after, 0);
    }

    /// The first parameter of each of the two heads counts down.
    pub(super) fn tangle(&mut self, statement: &Statement) {
        let (condition, trips) = (self.condition(), 1 + self.dice.below(4) as i64);
        let (trips, types) = (self.splat(&Type::I32, trips), self.any_types(statement.amount.min(4)));
        let heads = [(); 2].map(|()| self.add_block(&[&[Type::I32], &types[..]].concat()));
        let after = self.add_block(&types);
        let [first, second] = heads.map(|head| Edge::new(head, [vec![trips], self.operands(&types)].concat()));
        self.build().branch(condition, first, second);
        for (index, body) in statement.bodies.iter().enumerate() {
            let marks = self.marks();
            self.enter(heads[index], 1);
            let carried = self.body(body, marks, &types);
            let left = self.with(Calc::Add, self.function.blocks[heads[index]].params[0], -1);
            let again = Edge::new(heads[1 - index], [&[left], &carried[..]].concat());
            let test = self.with(Calc::Ne, left, 0);
            self.build().branch(test, again, Edge::new(after, carried));
        }
        self.enter(after, 0);
    }
}
