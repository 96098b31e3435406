//! The atomic updates that neither an instruction nor [a call](super::libatomic) does.
//!
//! They become loops around a compare-and-exchange, which is one instruction to the allocator. An object that is
//! narrower than 32 bits is reached through the aligned 32 bits around it.

use eggress_ir::typed::{Access, Builder, Calc, Function, Inst, Op, Ordering, Rmw};
use eggress_ir::{Edge, Type, Value};

use super::libatomic::Means;
use crate::expand::propagating_extremum;
use crate::flow::expand;

pub fn expand_atomics(function: &mut Function) {
    let wanted = |function: &Function, inst: &Inst| {
        let (Op::AtomicRmw { bits, misaligned, .. } | Op::CompareExchange { bits, misaligned, .. }) = inst.op else {
            return false;
        };
        match (&inst.op, Means::of(u64::from(bits / 8), misaligned, function.target)) {
            (Op::AtomicRmw { op, .. }, Means::Instructions) => {
                bits < 32 || !op.is_native() || !function.values[inst.results[0]].is_int()
            }
            (&Op::AtomicRmw { op, .. }, means) => !means.has_call(op),
            (_, means) => means == Means::Instructions && bits < 32,
        }
    };
    expand(function, wanted, |builder, inst, _| vec![lower(builder, inst)]);
}

fn lower(builder: &mut Builder, inst: &Inst) -> Value {
    let (address, operand, ty) = (inst.args[0], inst.args[1], builder.ty(inst.results[0]).clone());
    let (Op::AtomicRmw { bits, ordering, misaligned, .. } | Op::CompareExchange { bits, ordering, misaligned }) =
        inst.op
    else {
        unreachable!("only updates are picked")
    };
    let has_instructions = Means::of(u64::from(bits / 8), misaligned, builder.function.target) == Means::Instructions;
    let native = |builder: &mut Builder, op, operand| {
        builder.value(Op::AtomicRmw { op, bits, ordering, misaligned }, &[address, operand], Type::Int(bits))
    };
    let old = match inst.op {
        Op::AtomicRmw { op: Rmw::Sub, .. } if has_instructions && bits >= 32 => {
            let zero = builder.int(ty.clone(), 0);
            let negated = builder.calc(Calc::Sub, &[zero, operand]);
            native(builder, Rmw::Add, negated)
        }
        Op::AtomicRmw { op: Rmw::Swap, .. } if has_instructions && bits >= 32 => {
            let integer = builder.integer_bits(operand);
            native(builder, Rmw::Swap, integer)
        }
        Op::AtomicRmw { op, .. } => {
            let cell = Cell::around(builder, address, bits, has_instructions, misaligned);
            cell.update(builder, Ordering::Relaxed, ordering, |builder, old, _| {
                let old = builder.bitcast(old, &ty);
                let new = combine(builder, op, old, operand);
                builder.integer_bits(new)
            })
        }
        _ => {
            let cell = Cell::around(builder, address, bits, has_instructions, misaligned);
            cell.update(builder, ordering.on_failure(), ordering, |builder, old, done| {
                let (matches, store) = (builder.calc(Calc::Eq, &[old, operand]), builder.function.add_block([]));
                builder.branch(matches, Edge::new(store, Vec::new()), done);
                builder.block = store;
                inst.args[2]
            })
        }
    };
    builder.bitcast(old, &ty)
}

fn combine(builder: &mut Builder, op: Rmw, old: Value, operand: Value) -> Value {
    match op {
        Rmw::Swap => operand,
        Rmw::Nand => {
            let both = builder.calc(Calc::And, &[old, operand]);
            builder.not(both)
        }
        Rmw::FMinimum => propagating_extremum(builder, Calc::FMin, old, operand),
        Rmw::FMaximum => propagating_extremum(builder, Calc::FMax, old, operand),
        Rmw::IncrementWrapping => {
            let (is_below, next) = (builder.calc(Calc::Ult, &[old, operand]), builder.calc_with(Calc::Add, old, 1));
            let zero = builder.int(builder.ty(old).clone(), 0);
            builder.select(is_below, next, zero)
        }
        // Zero wraps to the largest value, so one minimum serves both it and values past the bound.
        Rmw::DecrementWrapping => {
            let previous = builder.calc_with(Calc::Sub, old, 1);
            builder.calc(Calc::UMin, &[previous, operand])
        }
        Rmw::SubtractIfPossible => {
            let (is_below, rest) = (builder.calc(Calc::Ult, &[old, operand]), builder.calc(Calc::Sub, &[old, operand]));
            builder.select(is_below, old, rest)
        }
        _ => builder
            .calc(Calc::from_name(op.name()).expect("the other updates are named as operations"), &[old, operand]),
    }
}

/// The memory that is compared and exchanged, and where the object lies in it.
struct Cell {
    address: Value,
    bits: u32,
    object_bits: u32,
    shift: Value,
    has_instructions: bool,
    misaligned: bool,
}

impl Cell {
    fn around(
        builder: &mut Builder,
        object: Value,
        object_bits: u32,
        has_instructions: bool,
        misaligned: bool,
    ) -> Self {
        let bits = if has_instructions { object_bits.max(32) } else { object_bits };
        let byte = builder.calc_with(Calc::And, object, if bits > object_bits { 3 } else { 0 });
        let (address, shift) = (builder.calc(Calc::Sub, &[object, byte]), builder.calc_with(Calc::Shl, byte, 3));
        Self { address, bits, object_bits, shift: builder.resize(shift, bits, false), has_instructions, misaligned }
    }

    /// Replaces the object by what `new` makes of it, trying until nothing came between, and gives the old one. `new`
    /// may also give up, by the edge that it gets; the object was then read with the ordering `first`, or a stronger one.
    fn update(
        &self,
        builder: &mut Builder,
        first: Ordering,
        ordering: Ordering,
        new: impl FnOnce(&mut Builder, Value, Edge) -> Value,
    ) -> Value {
        let (&Self { address, bits, shift, misaligned, .. }, ty) = (self, Type::Int(self.bits));
        // Where no instruction loads the whole cell, a torn first guess only costs another round.
        let align = if misaligned { 1 } else { u64::from(bits / 8) };
        let access = Access { atomic: self.has_instructions.then_some(first), ..Access::aligned(align) };
        let guess = builder.load(ty.clone(), address, access);
        let (retry, done) = (builder.function.add_block([ty.clone()]), builder.function.add_block([]));
        builder.jump(retry, &[guess]);

        builder.block = retry;
        let expected = builder.function.blocks[retry].params[0];
        let shifted = builder.calc(Calc::LShr, &[expected, shift]);
        let old = builder.resize(shifted, self.object_bits, false);
        let new = new(builder, old, Edge::new(done, Vec::new()));
        let change = builder.calc(Calc::Xor, &[old, new]);
        let change = builder.resize(change, bits, false);
        let change = builder.calc(Calc::Shl, &[change, shift]);
        let replacement = builder.calc(Calc::Xor, &[expected, change]);
        let seen =
            builder.value(Op::CompareExchange { bits, ordering, misaligned }, &[address, expected, replacement], ty);
        let undisturbed = builder.calc(Calc::Eq, &[seen, expected]);
        let again = Edge { weight: 1, ..Edge::new(retry, vec![seen]) };
        builder.branch(undisturbed, Edge { weight: 15, ..Edge::new(done, Vec::new()) }, again);
        builder.block = done;
        old
    }
}
