//! Moves vectors of a fixed length into vector registers, where that is cheaper than working on each lane.
//!
//! Vectors that meet in an operation or on an edge form a *web*, which moves as a whole or not at all. Its values get the
//! scalable types that [contain](Type::container) them, so what works lane by lane stays as it is. A web that is left becomes
//! scalars, as it does without V. So does one that meets a call, a return, or a slot that can be promoted.

mod assemble;
mod price;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::rvv::{Inputs, Row, Rvv};
use eggress_ir::typed::{Access, Builder, Calc, Function, Inst, Intrinsic, Op, VectorOp};
use eggress_ir::{Type, Value};

use super::ALL;
use crate::flow::expand;
use crate::promote::Plan;
use assemble::Assemblies;

/// What an instruction does with such vectors.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Lanewise,
    /// A load or a store.
    Access,
    /// To other lanes, or from a mask to an integer.
    Bitcast,
    /// Puts a vector together from scalars, constants and the lanes of others.
    Assembly,
    Extract(u32),
    Reduce(VectorOp),
    /// Anything else, which needs the lanes as scalars.
    Foreign,
}

/// Whether one group can hold a vector. A byte can number the lanes of any such.
fn is_candidate(ty: &Type) -> bool {
    matches!(ty, Type::Vector(lanes) if (2..=128).contains(&lanes.len)) && ty.container().class().is_some()
}

fn vectors_of<'i>(function: &'i Function, inst: &'i Inst) -> impl Iterator<Item = Value> + 'i {
    inst.args.iter().chain(&inst.results).copied().filter(|&value| is_candidate(&function.values[value]))
}

/// `None` if it has nothing to do with any candidate.
fn form(function: &Function, plan: &Plan, inst: &Inst) -> Option<Form> {
    let first = &function.values[vectors_of(function, inst).next()?];
    let types = || inst.args.iter().chain(&inst.results).map(|&value| &function.values[value]);
    let is_reshapable = |ty: &Type| is_candidate(ty) && *ty.lane() != Type::I1 && ty.member_count().is_power_of_two();
    let reduction = |intrinsic: Intrinsic| VectorOp::from_name(&format!("vector.reduce_{}", intrinsic.reduces_by()?));
    Some(match inst.op {
        _ if types().any(|ty| ty.is_aggregate() && !is_candidate(ty)) => Form::Foreign,
        Op::Calc(Calc::Bitcast) if types().all(is_reshapable) => Form::Bitcast,
        Op::Calc(Calc::Bitcast)
            if *first.lane() == Type::I1 && matches!(function.values[inst.results[0]], Type::Int(..=64)) =>
        {
            Form::Bitcast
        }
        Op::Calc(Calc::Bitcast | Calc::FRem) => Form::Foreign,
        Op::Calc(_) => Form::Lanewise,
        Op::Intrinsic(intrinsic) if let Some(op) = reduction(intrinsic) => Form::Reduce(op),
        Op::Intrinsic(intrinsic) if crate::expand::is_lanewise(intrinsic) => Form::Lanewise,
        Op::Load(access) | Op::Store(access)
            if access.is_plain() && *first.lane() != Type::I1 && plan.address(inst.args[0]).is_none() =>
        {
            Form::Access
        }
        Op::Pack | Op::Insert(_) | Op::Zero | Op::Undef => Form::Assembly,
        Op::Extract(lane) => Form::Extract(lane),
        _ => Form::Foreign,
    })
}

pub fn run(function: &mut Function) {
    if !function.target.has_vectors() || !function.values.values().any(is_candidate) {
        return;
    }
    function.compact();
    let cfg = Cfg::new(&function.blocks);
    let (original, plan) = (function.clone(), Plan::new(function, &cfg));
    let form = |inst: &Inst| form(&original, &plan, inst);
    let assemblies = Assemblies::new(&original, &cfg, &form);
    let moves: SecondaryMap<Value, bool> = price::choose(&original, &cfg, &form, &assemblies);
    for (_, ty) in function.values.iter_mut().filter(|(value, _)| moves[*value]) {
        *ty = ty.container();
    }
    let changes = |_: &Function, inst: &Inst| {
        vectors_of(&original, inst).any(|value| moves[value]) && form(inst) != Some(Form::Lanewise)
    };
    expand(function, changes, |builder, inst, _| {
        let vector = vectors_of(&original, inst).next().expect("it has a vector");
        let (ty, count) = (&original.values[vector], builder.word(original.values[vector].member_count() as i64));
        let result = inst.results.first().map(|&result| builder.ty(result).clone());
        let value = match (form(inst), &inst.op, result) {
            (_, &(Op::Load(access) | Op::Store(access)), _) => return transfer(builder, inst, access, ty),
            (Some(Form::Assembly), _, Some(_)) => assemblies.build(builder, inst.results[0]),
            (Some(Form::Extract(lane)), _, Some(result)) => {
                let operands = [leading(builder, vector, count), builder.word(lane.into())];
                builder.value(Op::Vector(VectorOp::Extract), &operands, result)
            }
            (Some(Form::Reduce(op)), _, Some(result)) => {
                let start = if inst.args.len() == 2 { inst.args[0] } else { builder.neutral(op, &result) };
                let mask = builder.int(ty.container().with_lane(Type::I1), ALL);
                builder.value(Op::Vector(op), &[start, vector, mask, count], result)
            }
            (_, _, Some(Type::Int(bits))) => {
                let operands = [view(builder, vector, Type::scalable(Type::I64, 1)), builder.word(0)];
                let word = builder.value(Op::Vector(VectorOp::Extract), &operands, Type::I64);
                builder.resize(word, bits, false)
            }
            (_, _, result) => {
                let source = leading(builder, vector, count);
                view(builder, source, result.expect("a bitcast has a result"))
            }
        };
        vec![value]
    });
}

/// The same vector, of which only so many lanes matter. What computes it then takes that length.
fn leading(builder: &mut Builder, vector: Value, count: Value) -> Value {
    let ty = builder.ty(vector).clone();
    if *ty.lane() == Type::I1 { vector } else { instruction(builder, "vmv.v.v", &[vector], count, ty) }
}

/// An instruction that gives `count` lanes of a vector.
fn instruction(builder: &mut Builder, name: &str, sources: &[Value], count: Value, ty: Type) -> Value {
    let vector = ty.as_scalable().expect("the result is a vector");
    let rvv = Rvv::new(Row::named(name), vector.element.bits().expect("a lane has a width"), vector.lanes);
    builder.rvv(rvv, &Inputs { length: Some(count), ..Inputs::of(sources) }, ty)
}

/// The first bits of a vector as another type, which may be longer.
fn view(builder: &mut Builder, vector: Value, ty: Type) -> Value {
    let units = |ty: &Type| ty.class().map(|class| class.units());
    if *builder.ty(vector) == ty {
        return vector;
    }
    let name = if units(&ty) <= units(builder.ty(vector)) { "get" } else { "set" };
    builder.rvv(Rvv::untyped(name), &Inputs::of(&[vector]), ty)
}

/// A load or a store of a fixed vector. Lanes that may be misaligned move as bytes.
fn transfer(builder: &mut Builder, inst: &Inst, access: Access, ty: &Type) -> Vec<Value> {
    let is_aligned = u64::from(access.align) >= ty.lane().align();
    let moved = if is_aligned { ty.clone() } else { Type::vector(Type::I8, ty.store_size()) };
    let (container, count) = (moved.container(), builder.word(moved.member_count() as i64));
    let mut args = vec![inst.args[0], builder.int(container.with_lane(Type::I1), ALL), count];
    let Some(&stored) = inst.args.get(1) else {
        let loaded = builder.value(Op::Vector(VectorOp::Load), &args, container);
        return vec![view(builder, loaded, ty.container())];
    };
    let lanes = builder.word(ty.member_count() as i64);
    let stored = if is_aligned { stored } else { leading(builder, stored, lanes) };
    args.push(view(builder, stored, container));
    builder.effect(Op::Vector(VectorOp::Store), &args);
    Vec::new()
}
