//! Unrolls the loops of one block whose number of trips is a constant.
//!
//! The factor divides that number, so the copies need no test and no loop for the remainder. They go ahead of the
//! block's own instructions, whose values are thus still those of the last trip.

use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Block, Value};
use hashbrown::HashMap;

use crate::facts::mask;
use crate::flow::{Aliases, Definitions};

/// The factors that are tried, in order.
const FACTORS: [u64; 3] = [4, 3, 2];

/// No unrolled body has more operations. A longer one gains little from sharing its test.
const MAX_OPERATIONS: usize = 100;

/// Returns whether anything changed. The e-graph then merges the steps into offsets.
pub fn unroll(function: &mut Function) -> bool {
    let (cfg, definitions) = (Cfg::new(&function.blocks), Definitions::new(function));
    let plan = |&block: &Block| {
        let trips = trips(function, &cfg, &definitions, block)?;
        let size = size(function.blocks[block].body())?;
        let suits = |&factor: &u64| trips % factor == 0 && trips > factor && size * factor as usize <= MAX_OPERATIONS;
        FACTORS.into_iter().find(suits).map(|factor| (block, factor, trips / factor))
    };
    let plans: Vec<_> = cfg.rpo().iter().filter_map(plan).collect();
    let mut aliases = Aliases::default();
    for &(block, factor, rounds) in &plans {
        repeat(function, block, factor, &mut aliases);
        for edge in &mut function.blocks[block].edges {
            edge.weight = if edge.target == block { u32::try_from(rounds - 1).unwrap_or(u32::MAX) } else { 1 };
        }
    }
    aliases.apply(function);
    !plans.is_empty()
}

/// How many operations a body has, if it only computes, loads and stores.
fn size(body: &[Inst]) -> Option<usize> {
    let is_simple = |inst: &Inst| inst.op.is_pure() || matches!(inst.op, Op::Load(_) | Op::Store(_));
    body.iter().all(is_simple).then(|| body.iter().filter(|inst| !inst.args.is_empty()).count())
}

/// How often a block runs for each entry, if it repeats until a counter has gone a constant distance.
fn trips(function: &Function, cfg: &Cfg, definitions: &Definitions, block: Block) -> Option<u64> {
    let data = &function.blocks[block];
    let (&[first, second], Op::Branch) = (cfg.incoming(block), &data.terminator().op) else { return None };
    let ((_, back), (above, entry)) = match (first.0 == block, second.0 == block) {
        (true, false) => (first, second),
        (false, true) => (second, first),
        _ => return None,
    };
    let (again, entry) = (&data.edges[back as usize], &function.blocks[above].edges[entry as usize]);
    let (test, &[a, b]) = definitions.calc(data.terminator().args[0])? else { return None };
    let (next, end) = match (test, back) {
        (Calc::Ne, 0) | (Calc::Eq, 1) if again.args.contains(&b) => (b, a),
        (Calc::Ne | Calc::Ult | Calc::Slt, 0) | (Calc::Eq, 1) => (a, b),
        _ => return None,
    };
    let all_ones = mask(function.values[next].bits().filter(|&bits| bits <= 64)?);
    let (Some(counter), step) = sum(definitions, next) else { return None };
    let position = data.params.iter().position(|&param| param == counter).filter(|&at| again.args[at] == next)?;
    // The start is known on entry, so an end with the same base does not change in the loop.
    let ((base, start), (end_base, end)) = (sum(definitions, entry.args[position]), sum(definitions, end));
    let is_own = |value| data.params.contains(&value) || data.insts.iter().any(|inst| inst.results.contains(&value));
    if base != end_base || base.is_some_and(is_own) {
        return None;
    }
    let rises = step <= all_ones / 2;
    let (distance, stride) =
        if rises { (end.wrapping_sub(start), step) } else { (start.wrapping_sub(end), step.wrapping_neg()) };
    let (distance, stride) = (distance & all_ones, stride & all_ones);
    // `<` first fails where the counter meets the end, if it gets there without wrapping or changing its sign.
    let is_ordered = base.is_none() && rises && start < end && end <= all_ones / 2;
    (distance.checked_rem(stride)? == 0 && (matches!(test, Calc::Ne | Calc::Eq) || is_ordered))
        .then(|| distance / stride)
}

/// A value as another, or none, plus a constant.
fn sum(definitions: &Definitions, value: Value) -> (Option<Value>, u64) {
    if let Some((calc, &[base, constant])) = definitions.calc(value)
        && let (Calc::Add, Some(constant)) = (calc.unflagged(), definitions.constant(constant))
    {
        return (Some(base), constant);
    }
    definitions.constant(value).map_or((Some(value), 0), |constant| (None, constant))
}

fn repeat(function: &mut Function, block: Block, factor: u64, aliases: &mut Aliases) {
    let Function { blocks, values, .. } = function;
    let data = &mut blocks[block];
    let mut fresh = |like: Value| values.push(values[like].clone());
    let old_params = data.params.clone();
    data.params.iter_mut().for_each(|param| *param = fresh(*param));
    let passed = &data.edges.iter().find(|edge| edge.target == block).expect("the block is a loop").args;
    let (mut current, mut copies) = (data.params.clone(), Vec::new());
    for _ in 1..factor {
        let mut renamed: HashMap<Value, Value> = old_params.iter().copied().zip(current).collect();
        for inst in data.body() {
            let mut copy = inst.clone();
            copy.args.iter_mut().for_each(|arg| *arg = renamed.get(arg).copied().unwrap_or(*arg));
            copy.results.iter_mut().for_each(|result| *result = *renamed.entry(*result).or_insert(fresh(*result)));
            copies.push(copy);
        }
        current = passed.iter().map(|arg| renamed.get(arg).copied().unwrap_or(*arg)).collect();
    }
    old_params.into_iter().zip(current).for_each(|(param, value)| aliases.set(param, value));
    data.insts.splice(..0, copies);
}
