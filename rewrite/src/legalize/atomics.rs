//! The atomic operations that the A extension lacks.
//!
//! Narrow, floating-point and `nand` updates become loops around a word's compare-and-exchange, which is one
//! instruction to the allocator. Accesses that are too wide or misaligned go to libatomic.

use std::sync::Arc;

use eggress_ir::typed::{Access, Builder, Calc, Call, Function, Inst, Op, Ordering, Rmw, SlotData};
use eggress_ir::{Edge, Symbol, Type, Value};

use crate::callconv::place_words;
use crate::flow::expand;

pub fn expand_atomics(function: &mut Function) {
    let wanted = |function: &Function, inst: &Inst| {
        let ty = || &function.values[*inst.results.first().unwrap_or_else(|| &inst.args[1])];
        match inst.op {
            Op::Load(access) | Op::Store(access) => access.atomic.is_some() && ty().size() > access.align.min(8).into(),
            Op::AtomicRmw { op, bits, .. } => {
                !matches!(bits, 32 | 64) || matches!(op, Rmw::Sub | Rmw::Nand) || !ty().is_int()
            }
            Op::CompareExchange { bits, .. } => !matches!(bits, 32 | 64),
            _ => false,
        }
    };
    expand(function, wanted, |builder, inst, _| lower(builder, inst).into_iter().collect());
}

fn lower(builder: &mut Builder, inst: &Inst) -> Option<Value> {
    let (address, args) = (inst.args[0], &inst.args[1..]);
    match inst.op {
        Op::Load(Access { atomic: Some(ordering), .. }) => {
            let buffer = builder.value(Op::Undef, &[], builder.ty(inst.results[0]).clone());
            Some(libatomic(builder, "__atomic_load", address, &[buffer], &[ordering]))
        }
        Op::Store(Access { atomic: Some(ordering), .. }) => {
            libatomic(builder, "__atomic_store", address, args, &[ordering]);
            None
        }
        Op::AtomicRmw { op: Rmw::Sub, bits: bits @ (32 | 64), ordering, misaligned } => {
            let zero = builder.int(Type::Int(bits), 0);
            let negated = builder.calc(Calc::Sub, &[zero, args[0]]);
            Some(builder.value(
                Op::AtomicRmw { op: Rmw::Add, bits, ordering, misaligned },
                &[address, negated],
                Type::Int(bits),
            ))
        }
        Op::AtomicRmw { op, ordering, .. } => {
            Some(update(builder, address, args[0], ordering, |builder, old| combine(builder, op, old, args[0])))
        }
        Op::CompareExchange { bits: 65.., ordering, .. } => {
            Some(exchange(builder, address, args[0], args[1], ordering))
        }
        Op::CompareExchange { ordering, .. } => Some(update(builder, address, args[0], ordering, |builder, old| {
            let matches = builder.calc(Calc::Eq, &[old, args[0]]);
            builder.calc(Calc::Select, &[matches, args[1], old])
        })),
        _ => None,
    }
}

fn combine(builder: &mut Builder, op: Rmw, old: Value, operand: Value) -> Value {
    match Calc::from_name(op.name()) {
        Some(calc) => builder.calc(calc, &[old, operand]),
        None if op == Rmw::Swap => operand,
        None => {
            let (both, ones) = (builder.calc(Calc::And, &[old, operand]), builder.int(builder.ty(old).clone(), -1));
            builder.calc(Calc::Xor, &[both, ones])
        }
    }
}

/// Replaces a value of `like`'s type by what `new` makes of it, trying until nothing came between. Gives the old one.
fn update(
    builder: &mut Builder,
    address: Value,
    like: Value,
    ordering: Ordering,
    new: impl Fn(&mut Builder, Value) -> Value,
) -> Value {
    let ty = builder.ty(like).clone();
    let bits = ty.size() as u32 * 8;
    let cell_bits = bits.max(32);
    let (lane_mask, three) = (builder.word(if bits < 32 { 3 } else { 0 }), builder.word(3));
    let lane = builder.calc(Calc::And, &[address, lane_mask]);
    let (cell, shift) = (builder.calc(Calc::Sub, &[address, lane]), builder.calc(Calc::Shl, &[lane, three]));
    let shift = builder.resize(shift, cell_bits, false);
    // A torn first guess only costs another round.
    let access =
        Access { atomic: (bits <= 64).then_some(Ordering::Relaxed), ..Access::aligned(u64::from(cell_bits / 8)) };
    let guess = builder.load(Type::Int(cell_bits), cell, access);
    let (retry, done) = (builder.function.add_block([Type::Int(cell_bits)]), builder.function.add_block([]));
    builder.jump(retry, &[guess]);

    builder.block = retry;
    let expected = builder.function.blocks[retry].params[0];
    let recast = |builder: &mut Builder, value, to: Type| {
        if ty.is_int() { value } else { builder.convert(Calc::Bitcast, value, to) }
    };
    let shifted = builder.calc(Calc::LShr, &[expected, shift]);
    let old_bits = builder.resize(shifted, bits, false);
    let old = recast(builder, old_bits, ty.clone());
    let new = new(builder, old);
    let new_bits = recast(builder, new, Type::Int(bits));
    let change = builder.calc(Calc::Xor, &[old_bits, new_bits]);
    let change = builder.resize(change, cell_bits, false);
    let change = builder.calc(Calc::Shl, &[change, shift]);
    let replacement = builder.calc(Calc::Xor, &[expected, change]);
    let seen = exchange(builder, cell, expected, replacement, ordering);
    let undisturbed = builder.calc(Calc::Eq, &[seen, expected]);
    builder.branch(
        undisturbed,
        Edge { weight: 15, ..Edge::new(done, Vec::new()) },
        Edge { weight: 1, ..Edge::new(retry, vec![seen]) },
    );
    builder.block = done;
    old
}

fn exchange(builder: &mut Builder, address: Value, expected: Value, new: Value, ordering: Ordering) -> Value {
    match builder.ty(expected).clone() {
        ty @ Type::Int(bits @ ..=64) => {
            builder.value(Op::CompareExchange { bits, ordering, misaligned: false }, &[address, expected, new], ty)
        }
        _ => libatomic(
            builder,
            "__atomic_compare_exchange",
            address,
            &[expected, new],
            &[ordering, failure_ordering(ordering)],
        ),
    }
}

fn failure_ordering(success: Ordering) -> Ordering {
    match success {
        Ordering::Release => Ordering::Relaxed,
        Ordering::AcqRel => Ordering::Acquire,
        other => other,
    }
}

/// Calls `name(size, address, buffers.., orderings..)`, and gives what the first buffer then holds.
fn libatomic(builder: &mut Builder, name: &str, address: Value, values: &[Value], orderings: &[Ordering]) -> Value {
    let ty = builder.ty(values[0]).clone();
    let access = Access::aligned(ty.align());
    let mut args = vec![builder.word(ty.size() as i64), address];
    for &value in values {
        let slot = builder.function.slots.push(SlotData::new(ty.size(), ty.align()));
        args.push(builder.value(Op::SlotAddress(slot), &[], Type::I64));
        builder.store(args[args.len() - 1], value, access);
    }
    // C's numbering, in which 1 is `memory_order_consume`.
    args.extend(orderings.iter().map(|&ordering| builder.word([0, 2, 3, 4, 5][ordering as usize])));
    let call = Call::from(place_words(args.len()));
    let callee = builder.value(Op::Address(Symbol::external(name)), &[], Type::I64);
    builder.effect(Op::Call(Arc::new(call)), &[&[callee], &args[..]].concat());
    builder.load(ty, args[2], access)
}
