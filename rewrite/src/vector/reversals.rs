//! A loop that runs backwards loads its lanes and reverses them, or reverses and stores them. An access with a negative
//! stride does that without the gather, whose time grows with the square of the group.

use eggress_ir::typed::{Builder, Calc, Function, Inst, Op, VectorOp};
use eggress_ir::{Type, Value};
use hashbrown::HashSet;

use super::Sources;
use crate::flow::expand;

/// How many operations are followed from a reversal to its load.
const MAX_DEPTH: u32 = 6;

pub fn fold(function: &mut Function) {
    if !function.insts().any(|inst| inst.op == Op::Vector(VectorOp::Reverse)) {
        return;
    }
    let sources = Sources::new(function);
    let reversed = |inst: &Inst| {
        let &[vector, count] = &inst.args[..] else { return None };
        let load = only_load(&sources, vector, 0).filter(|_| inst.op == Op::Vector(VectorOp::Reverse))?;
        is_unmasked(&sources, load, count).then_some([inst.results[0], load.results[0]])
    };
    // The reversals that go, and the loads that do their work.
    let folded: HashSet<Value> = function.insts().filter_map(reversed).flatten().collect();
    let stored = |inst: &Inst| {
        let (Op::Vector(VectorOp::Store), &[_, _, _, data]) = (&inst.op, &inst.args[..]) else { return None };
        let &[vector, count] = sources.operands(data, VectorOp::Reverse)? else { return None };
        (sources.uses[data] == 1 && !folded.contains(&data) && is_unmasked(&sources, inst, count)).then_some(vector)
    };
    let changes =
        |_: &Function, inst: &Inst| inst.results.iter().any(|result| folded.contains(result)) || stored(inst).is_some();
    expand(function, changes, |builder, inst, _| match (stored(inst), &inst.op) {
        (Some(vector), _) => {
            let place = backwards(builder, &sources, inst, &builder.ty(vector).clone());
            builder.inst(Op::Vector(VectorOp::StoreStrided), &[&place[..], &[vector]].concat(), []).to_vec()
        }
        (_, Op::Vector(VectorOp::Reverse)) => vec![inst.args[0]],
        _ => {
            let ty = builder.ty(inst.results[0]).clone();
            let place = backwards(builder, &sources, inst, &ty);
            vec![builder.value(Op::Vector(VectorOp::LoadStrided), &place, ty)]
        }
    });
}

/// The load from which a vector is computed lane by lane, with splats alone, if nothing else sees any of that.
fn only_load(sources: &Sources, vector: Value, depth: u32) -> Option<&Inst> {
    let inst = sources.get(vector).filter(|_| sources.uses[vector] == 1 && depth < MAX_DEPTH)?;
    match inst.op {
        Op::Vector(VectorOp::Load) if inst.results.len() == 1 => Some(inst),
        Op::Calc(calc) if calc != Calc::Bitcast => {
            let mut varying = inst.args.iter().filter(|&&arg| sources.splat(arg).is_none());
            only_load(sources, *varying.next().filter(|_| varying.next().is_none())?, depth + 1)
        }
        _ => None,
    }
}

fn is_unmasked(sources: &Sources, access: &Inst, count: Value) -> bool {
    let own = access.args[2];
    sources.is_all(access.args[1]) && (own == count || (sources.is_all(own) && sources.is_all(count)))
}

/// The address, the mask, the count and the stride with which an access takes the same lanes, the last one first.
fn backwards(builder: &mut Builder, sources: &Sources, access: &Inst, ty: &Type) -> [Value; 4] {
    let (size, lanes) = (ty.lane().size() as i64, ty.as_scalable().map_or(0, |vector| vector.lanes));
    // Any other count may be the −1 that stands for all.
    let is_granted = sources.operands(access.args[2], VectorOp::Length).is_some();
    let all = builder.scaled(lanes.into());
    let count = if is_granted { access.args[2] } else { builder.calc(Calc::UMin, &[access.args[2], all]) };
    let (before, bytes) = (builder.offset(access.args[0], -size), builder.calc_with(Calc::Mul, count, size));
    [builder.calc(Calc::Add, &[before, bytes]), access.args[1], access.args[2], builder.word(-size)]
}
