//! Loads and stores of scalable vectors, as clang's vectoriser writes them.

use eggress_ir::typed::{Access, Calc, Op, VectorOp};
use eggress_ir::{Edge, Type, Value};

use super::lanes_of;
use crate::generate::typed::Maker;

/// A buffer has room for so many vectors, and no stride is longer.
const SPREAD: u64 = 3;

impl Maker<'_> {
    /// Loads a vector from a new variable, and stores one in the same way.
    pub(super) fn vector_access(&mut self, ty: &Type) -> Value {
        use VectorOp::*;
        let (start, size) = (self.new_buffer(ty, SPREAD), ty.lane().size() as i64);
        let (mask, count, data) = (self.mask(ty), self.count(ty), self.operand(ty));
        let (mut place, mut stored, mut ops) = (vec![start, mask, count], vec![data], [Load, Store]);
        let kind = self.dice.below(5);
        match kind {
            0 => stored.extend((0..=self.dice.below(SPREAD - 1)).map(|_| self.operand(ty)).collect::<Vec<_>>()),
            1 => {
                let stride = size * (1 + self.dice.below(SPREAD) as i64);
                place.push(self.splat(&Type::I64, stride));
                ops = [LoadStrided, StoreStrided];
            }
            2 => (place[0], ops) = (self.addresses(start, ty), [Gather, Scatter]),
            3 => stored[0] = self.vector_op(Reverse, &[data, count], ty),
            _ => {}
        }
        let loaded = self.build().inst(Op::Vector(ops[0]), &place, vec![ty.clone(); stored.len()]);
        self.build().effect(Op::Vector(ops[1]), &[place, stored].concat());
        let mut result = self.dice.choose(&loaded);
        if kind == 3 {
            // The lanes that the mask turns off would be reversed too.
            let (all, address) = (self.splat(&self.ty(mask), -1), self.new_buffer(ty, 1));
            let loaded = self.vector_op(Load, &[address, all, count], ty);
            let changed = if ty.lane().is_int() { self.with(Calc::Xor, loaded, 5) } else { loaded };
            result = self.vector_op(Reverse, &[changed, count], ty);
        }
        self.completed(result, mask, count)
    }

    /// Those of lanes within a buffer: evenly spread, or anywhere near its start.
    fn addresses(&mut self, start: Value, ty: &Type) -> Value {
        let words = ty.with_lane(Type::I64);
        let indices = if self.dice.percent(40) {
            let step = self.vector_op(VectorOp::Step, &[], &words);
            self.with(Calc::Mul, step, SPREAD as i64)
        } else {
            let (narrow, is_signed) = (self.dice.choose(&[Type::I8, Type::I32, Type::I64]), self.dice.percent(50));
            let narrow = self.below(&ty.with_lane(narrow), 8);
            self.build().resize(narrow, 64, is_signed)
        };
        let (offsets, base) =
            (self.with(Calc::Shl, indices, ty.lane().size().ilog2().into()), self.build().splat(&words, start));
        self.calc(Calc::Add, &[base, offsets])
    }

    /// A loop that takes as many elements at a time as it is granted, with a vector counter and an accumulator.
    pub(super) fn strip_mined_loop(&mut self, ty: &Type) -> Value {
        use VectorOp::*;
        let (counters, lanes) = (ty.with_lane(Type::I32), u64::from(lanes_of(ty)));
        let (start, total) = (self.new_buffer(ty, 1), self.below(&Type::I64, super::MAX_SCALE * lanes));
        let entering = [start, self.with(Calc::Add, total, 1), self.vector_op(Step, &[], &counters), self.operand(ty)];
        let types = entering.map(|value| self.ty(value));
        let (header, after) = (self.add_block(&types), self.add_block(&[]));
        self.build().jump(header, &entering);

        self.block = header;
        let &[address, left, counter, sum] = &self.function.blocks[header].params[..] else {
            unreachable!("it has four")
        };
        let (each, all) = (self.splat(&Type::I64, lanes as i64), self.splat(&ty.with_lane(Type::I1), -1));
        let count = self.vector_op(Length, &[left, each], &Type::I64);
        let loaded = self.vector_op(Load, &[address, all, count], ty);
        let (position, add) = match *ty.lane() {
            Type::Int(bits) => (self.build().resize(counter, bits, false), Calc::Add),
            _ => (self.build().convert(Calc::SToF, counter, ty.clone()), Calc::FAdd),
        };
        let (changed, total) = (self.calc(add, &[loaded, position]), self.calc(add, &[sum, loaded]));
        self.build().effect(Op::Vector(Store), &[address, all, count, changed]);
        let (bytes, step) =
            (self.with(Calc::Mul, count, ty.lane().size() as i64), self.build().resize(count, 32, false));
        let step = self.build().splat(&counters, step);
        let again = vec![
            self.calc(Calc::Add, &[address, bytes]),
            self.calc(Calc::Sub, &[left, count]),
            self.calc(Calc::Add, &[counter, step]),
            self.vector_op(Merge, &[all, total, sum, count], ty),
        ];
        let (goes_on, result) = (self.with(Calc::Ne, again[1], 0), again[3]);
        self.build().branch(goes_on, Edge::new(header, again), Edge::new(after, vec![]));
        self.block = after;
        if self.dice.percent(30) { self.reduction(result) } else { result }
    }

    /// A vector that goes through the stack, as at `-O0`.
    pub(super) fn scalable_local(&mut self, ty: &Type) -> Value {
        let (size, access) = (self.build().scaled(ty.size()), Access::aligned(ty.align()));
        let (address, value) = (self.word_from(Op::Alloca(8), &[size]), self.operand(ty));
        self.build().store(address, value, access);
        self.build().load(ty.clone(), address, access)
    }
}
