//! Two rewrites on the instructions, which spare `vsetvli` and moves.
//!
//! - One that works on every lane takes the length of its users, if they all have the same and read no further.
//! - `merge(mask, op(…), old)` is `op` under that mask, with `old` as its destination.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators};
use eggress_ir::rvv::{Kind, Length, Rvv, Trait};
use eggress_ir::typed::{Function, Inst, Op};
use eggress_ir::{Block, Value};

use super::Sources;

/// The lanes of a value that its users read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Demand {
    #[default]
    None,
    /// As many as this length gives at this ratio, each of so many bits.
    Leading(Value, i8, u32),
    All,
}

pub fn run(function: &mut Function) {
    shorten(function);
    let sources = Sources::new(function);
    for block in function.blocks.values_mut() {
        for index in 0..block.insts.len() {
            if let Some(folded) = fold_merge(&sources, &block.insts[..=index]) {
                block.insts[index] = folded;
            }
        }
    }
}

fn rvv_of(inst: &Inst) -> Option<Rvv> {
    if let Op::Rvv(rvv) = inst.op { Some(rvv) } else { None }
}

/// Whether each lane of the result depends only on the same lane of the operands.
fn is_lanewise(rvv: Rvv) -> bool {
    rvv.is_pure() && !rvv.row.is(Trait::CrossesLanes) && rvv.row.info().result.is_some_and(Kind::is_vector)
}

fn shorten(function: &mut Function) {
    let cfg = Cfg::new(&function.blocks);
    let dominators = Dominators::new(&cfg);
    let mut places = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    let mut demands = SecondaryMap::<Value, Demand>::new();
    for (block, data) in &function.blocks {
        data.params.iter().for_each(|&param| places[param] = Some((block, 0)));
        for (index, inst) in data.insts.iter().enumerate() {
            inst.results.iter().for_each(|&result| places[result] = Some((block, index + 1)));
        }
        data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| demands[arg] = Demand::All);
    }
    // Users come first, since only an edge's argument can be used before its definition in this order.
    for &block in cfg.rpo().iter().rev() {
        for (index, inst) in function.blocks[block].insts.iter_mut().enumerate().rev() {
            let Op::Rvv(rvv) = &mut inst.op else {
                inst.args.iter().for_each(|&arg| demands[arg] = Demand::All);
                continue;
            };
            let is_ready = |length: Value| {
                places[length].is_some_and(|(home, from)| {
                    if home == block { from <= index } else { dominators.dominates(home, block) }
                })
            };
            if is_lanewise(*rvv)
                && rvv.length == Length::Max
                && let Demand::Leading(length, ratio, bits) = demands[inst.results[0]]
                && (ratio, Some(bits)) == (rvv.ratio(), rvv.results().next().and_then(|kind| rvv.element_bits(kind)))
                && is_ready(length)
            {
                rvv.length = Length::Operand;
                inst.args.push(length);
            }
            let length = rvv.split(&inst.args).length;
            for (position, (kind, &arg)) in rvv.operands().iter().zip(&inst.args).enumerate() {
                let reads_further = match kind {
                    _ if rvv.has_dest && position == 0 => rvv.keeps_tail || rvv.row.is(Trait::CrossesLanes),
                    Kind::First(_) | Kind::Whole => true,
                    Kind::Elements(_) if position == usize::from(rvv.has_dest) => reaches_past_length(*rvv),
                    _ => false,
                };
                let wanted = match (length, rvv.element_bits(kind)) {
                    (Some(length), Some(bits)) if !reads_further => Demand::Leading(length, rvv.ratio(), bits),
                    _ => Demand::All,
                };
                demands[arg] =
                    if demands[arg] == Demand::None || demands[arg] == wanted { wanted } else { Demand::All };
            }
        }
    }
}

/// Whether an instruction may read its first source beyond its length.
fn reaches_past_length(rvv: Rvv) -> bool {
    ["vslidedown", "vrgather"].iter().any(|stem| rvv.row.name().starts_with(stem))
}

/// The instruction that takes the place of the last of these, if that is a merge of what one of the others computes.
fn fold_merge(sources: &Sources, insts: &[Inst]) -> Option<Inst> {
    let (merge, before) = insts.split_last()?;
    let outer = rvv_of(merge)?;
    let given = outer.split(&merge.args);
    let (old, new, mask) = match (outer.row.name(), &given.sources[..]) {
        ("vmv.v.v", &[new]) => (given.dest?, new, None),
        ("vmerge.vvm", &[old, new, mask]) if given.dest.is_none_or(|dest| dest == old) => (old, new, Some(mask)),
        _ => return None,
    };
    let definition = before.iter().rev().find(|inst| inst.results[..] == [new]).filter(|_| sources.uses[new] == 1)?;
    let inner = rvv_of(definition).filter(|&inner| is_lanewise(inner) && !inner.masked && !inner.keeps_tail)?;
    let mut inputs = inner.split(&definition.args);
    let has_same_lanes = (inner.ratio(), inner.element_bits(inner.results().next()?))
        == (outer.ratio(), Some(outer.sew.into()))
        && (inner.length, inputs.length) == (outer.length, given.length);
    if !has_same_lanes
        || inputs.dest.is_some_and(|dest| dest != old)
        || (mask.is_some() && inner.row.is(Trait::Unmasked))
    {
        return None;
    }
    (inputs.dest, inputs.mask) = (Some(old), mask);
    let rvv = Rvv { keeps_tail: outer.keeps_tail, keeps_masked: mask.is_some(), ..inner.taking(&inputs) };
    Some(Inst { op: Op::Rvv(rvv), args: inputs.iter().collect(), ..merge.clone() })
}
