//! `merge(mask, op(…), old)` is `op` under that mask, with `old` as its destination. A move that keeps its tail folds alike.

use eggress_ir::Value;
use eggress_ir::rvv::{Rvv, Trait};
use eggress_ir::typed::{Function, Inst, Op};
use hashbrown::HashMap;

use super::Sources;

pub fn fold(function: &mut Function) {
    let sources = Sources::new(function);
    for block in function.blocks.values_mut() {
        let mut positions = HashMap::new();
        for index in 0..block.insts.len() {
            let definition = |value| positions.get(&value).map(|&position: &usize| &block.insts[position]);
            if let Some(folded) = folded(&sources, &block.insts[index], definition) {
                block.insts[index] = folded;
            }
            positions.extend(block.insts[index].results.first().map(|&result| (result, index)));
        }
    }
}

fn rvv_of(inst: &Inst) -> Option<Rvv> {
    if let Op::Rvv(rvv) = inst.op { Some(rvv) } else { None }
}

/// What takes the place of a merge. `definition` finds the instructions before it in its block.
fn folded<'i>(sources: &Sources, merge: &Inst, definition: impl Fn(Value) -> Option<&'i Inst>) -> Option<Inst> {
    let outer = rvv_of(merge)?;
    let given = outer.split(&merge.args);
    let (old, new, mask) = match (outer.row.name(), &given.sources[..]) {
        ("vmv.v.v", &[new]) => (given.dest?, new, None),
        ("vmerge.vvm", &[old, new, mask]) if given.dest.is_none_or(|dest| dest == old) => (old, new, Some(mask)),
        _ => return None,
    };
    let definition = definition(new).filter(|_| sources.uses[new] == 1)?;
    let inner = rvv_of(definition).filter(|inner| inner.row.is_lanewise() && !inner.keeps_tail)?;
    let mut inputs = inner.split(&definition.args);
    let has_same_lanes = (inner.ratio(), inner.element_bits(inner.results().next()?))
        == (outer.ratio(), Some(outer.sew.into()))
        && sources.count(inner, &definition.args) == sources.count(outer, &merge.args);
    let can_mask = !inner.masked && !inner.row.is(Trait::Unmasked);
    if !has_same_lanes || inputs.dest.is_some_and(|dest| dest != old) || (mask.is_some() && !can_mask) {
        return None;
    }
    (inputs.dest, inputs.mask) = (Some(old), mask.or(inputs.mask));
    let rvv = Rvv {
        keeps_tail: outer.keeps_tail,
        keeps_masked: mask.is_some() || inner.keeps_masked,
        ..inner.taking(&inputs)
    };
    Some(Inst { op: Op::Rvv(rvv), args: inputs.iter().collect(), ..merge.clone() })
}
