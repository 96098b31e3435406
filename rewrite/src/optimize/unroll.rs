//! Unrolls the loops of one block that go on until a counter meets an end.
//!
//! If the factor divides a constant number of trips, the copies go ahead of the block's own instructions, and need no test.
//! Otherwise, if a profile shows that the loop is long, they make a new loop ahead of the old one, which does the last few
//! trips. Either way the values that outlive the loop are still those of the block.

use eggress_ir::analysis::{Cfg, edge_probabilities};

use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use eggress_ir::{Block, Edge, Value};
use hashbrown::HashMap;

use crate::facts::mask;
use crate::flow::{Aliases, Definitions};

/// The factors that are tried on a constant number of trips, in order. The first serves for any other.
const FACTORS: [u64; 3] = [4, 3, 2];

/// No unrolled body has more operations. A longer one gains little from sharing its test.
const MAX_OPERATIONS: usize = 100;

/// The same for a loop that is kept beside its copies.
const MAX_ADDED_OPERATIONS: usize = 64;

/// A loop that is measured to make fewer trips does not repay the test ahead of it.
const MIN_TRIPS: f64 = 12.0;

/// A loop of one block, and its counter.
struct Loop {
    block: Block,
    /// The edge that enters it, as its source and its number there.
    entry: (Block, usize),
    /// The counter's position among the parameters.
    position: usize,
    rises: bool,
    stride: u64,
    /// A value from outside the loop, or none, plus a constant.
    end: (Option<Value>, u64),
    trips: Option<u64>,
}

/// Returns whether anything changed. The e-graph then merges the steps into offsets.
pub fn unroll(function: &mut Function, is_measured: bool) -> bool {
    let (cfg, definitions) = (Cfg::new(&function.blocks), Definitions::new(function));
    let plan = |&block: &Block| {
        let found = Loop::find(function, &cfg, &definitions, block)?;
        Some((found.factor(function, is_measured)?, found))
    };
    let plans: Vec<_> = cfg.rpo().iter().filter_map(plan).collect();
    let mut aliases = Aliases::default();
    for (factor, found) in &plans {
        match found.trips {
            Some(trips) => found.unroll_in_place(function, *factor, trips / factor, &mut aliases),
            None => found.unroll_ahead(function, *factor),
        }
    }
    aliases.apply(function);
    !plans.is_empty()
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

impl Loop {
    fn find(function: &Function, cfg: &Cfg, definitions: &Definitions, block: Block) -> Option<Self> {
        let data = &function.blocks[block];
        let (&[first, second], Op::Branch) = (cfg.incoming(block), &data.terminator().op) else { return None };
        let ((_, back), (above, edge)) = match (first.0 == block, second.0 == block) {
            (true, false) => (first, second),
            (false, true) => (second, first),
            _ => return None,
        };
        let (again, entry) = (&data.edges[back as usize], &function.blocks[above].edges[edge as usize]);
        let (test, &[a, b]) = definitions.calc(data.terminator().args[0])? else { return None };
        let (next, end) = match (test, back) {
            (Calc::Ne, 0) | (Calc::Eq, 1) if again.args.contains(&b) => (b, a),
            (Calc::Ne | Calc::Ult | Calc::Slt, 0) | (Calc::Eq, 1) => (a, b),
            _ => return None,
        };
        let all_ones = mask(function.values[next].bits().filter(|&bits| (8..=64).contains(&bits))?);
        let (Some(counter), step) = sum(definitions, next) else { return None };
        let position = data.params.iter().position(|&param| param == counter).filter(|&at| again.args[at] == next)?;
        let ((base, start), (end_base, end)) = (sum(definitions, entry.args[position]), sum(definitions, end));
        let is_own =
            |value| data.params.contains(&value) || data.insts.iter().any(|inst| inst.results.contains(&value));
        let rises = step <= all_ones / 2;
        let (distance, stride) =
            if rises { (end.wrapping_sub(start), step) } else { (start.wrapping_sub(end), step.wrapping_neg()) };
        let (distance, stride) = (distance & all_ones, stride & all_ones);
        // `<` first fails where the counter meets the end, if it gets there without wrapping or changing its sign.
        let is_ordered = base.or(end_base).is_none() && rises && start < end && end <= all_ones / 2;
        if end_base.is_some_and(is_own) || !(matches!(test, Calc::Ne | Calc::Eq) || is_ordered) {
            return None;
        }
        let trips = if base == end_base {
            Some((distance.checked_rem(stride)? == 0).then(|| distance / stride)?)
        } else {
            // Whole rounds are then found by a mask.
            (stride.is_power_of_two() && stride <= all_ones / (2 * FACTORS[0])).then_some(None)?
        };
        Some(Self { block, entry: (above, edge as usize), position, rises, stride, end: (end_base, end), trips })
    }

    /// How many trips one round should make, if more than one.
    fn factor(&self, function: &Function, is_measured: bool) -> Option<u64> {
        let data = &function.blocks[self.block];
        let is_simple = |inst: &Inst| inst.op.is_pure() || matches!(inst.op, Op::Load(_) | Op::Store(_));
        let size = data.body().iter().filter(|inst| !inst.args.is_empty()).count();
        if !data.body().iter().all(is_simple) {
            return None;
        }
        if let Some(trips) = self.trips {
            let suits =
                |&factor: &u64| trips % factor == 0 && trips > factor && size * factor as usize <= MAX_OPERATIONS;
            return FACTORS.into_iter().find(suits);
        }
        // Without a profile too many such loops turn out to be short.
        let mut shares = data.edges.iter().zip(edge_probabilities(&data.edges));
        let is_long = is_measured && shares.any(|(edge, share)| edge.target != self.block && share * MIN_TRIPS <= 1.0);
        Some(FACTORS[0]).filter(|&factor| is_long && size * factor as usize <= MAX_ADDED_OPERATIONS)
    }

    /// The instructions of `count` trips that begin with these values for the parameters, and the values after them.
    fn copies(&self, function: &mut Function, mut current: Vec<Value>, count: u64) -> (Vec<Inst>, Vec<Value>) {
        let Function { blocks, values, .. } = function;
        let (data, mut copies) = (&blocks[self.block], Vec::new());
        let passed = &data.edges.iter().find(|edge| edge.target == self.block).expect("the block is a loop").args;
        for _ in 0..count {
            let mut renamed: HashMap<Value, Value> = data.params.iter().copied().zip(current).collect();
            for inst in data.body() {
                let mut copy = inst.clone();
                copy.args.iter_mut().for_each(|arg| *arg = renamed.get(arg).copied().unwrap_or(*arg));
                for result in &mut copy.results {
                    let fresh = values.push(values[*result].clone());
                    renamed.insert(std::mem::replace(result, fresh), fresh);
                }
                copies.push(copy);
            }
            current = passed.iter().map(|arg| renamed.get(arg).copied().unwrap_or(*arg)).collect();
        }
        (copies, current)
    }

    /// New values with the types of the parameters.
    fn fresh_params(&self, function: &mut Function) -> Vec<Value> {
        let Function { blocks, values, .. } = function;
        blocks[self.block].params.iter().map(|&param| values.push(values[param].clone())).collect()
    }

    fn weigh(&self, function: &mut Function, rounds: u64) {
        for edge in &mut function.blocks[self.block].edges {
            edge.weight = if edge.target == self.block { u32::try_from(rounds - 1).unwrap_or(u32::MAX) } else { 1 };
        }
    }

    fn unroll_in_place(&self, function: &mut Function, factor: u64, rounds: u64, aliases: &mut Aliases) {
        let params = self.fresh_params(function);
        let (copies, last) = self.copies(function, params.clone(), factor - 1);
        let data = &mut function.blocks[self.block];
        let old_params = std::mem::replace(&mut data.params, params);
        old_params.into_iter().zip(last).for_each(|(param, value)| aliases.set(param, value));
        data.insts.splice(..0, copies);
        self.weigh(function, rounds);
    }

    /// The new loop stops short of the last trip. Nor can it step over the end: that lies further than it goes.
    fn unroll_ahead(&self, function: &mut Function, factor: u64) {
        let [guard, rounds] = [(); 2].map(|()| function.add_block([]));
        let (first, params) = (self.fresh_params(function), self.fresh_params(function));
        function.blocks[self.entry.0].edges[self.entry.1].target = guard;
        let loc = function.blocks[self.block].terminator().loc;
        let (copies, last) = self.copies(function, params.clone(), factor);
        (function.blocks[guard].params, function.blocks[rounds].params) = (first.clone(), params);
        function.blocks[rounds].insts = copies;

        let (mut builder, start) = (Builder::new(function, guard), first[self.position]);
        let ty = builder.ty(start).clone();
        let base = self.end.0.unwrap_or_else(|| builder.int(ty.clone(), 0));
        let end = builder.calc_with(Calc::Add, base, self.end.1 as i64);
        let distance = builder.calc(Calc::Sub, &if self.rises { [end, start] } else { [start, end] });
        let but_last = builder.calc_with(Calc::Add, distance, -(self.stride as i64));
        let whole = builder.calc_with(Calc::And, but_last, -((self.stride * factor) as i64));
        let stop = builder.calc(if self.rises { Calc::Add } else { Calc::Sub }, &[start, whole]);
        let zero = builder.int(ty, 0);
        for (block, [value, until], args) in
            [(guard, [whole, zero], first), (rounds, [last[self.position], stop], last)]
        {
            let mut builder = Builder::new(function, block);
            let goes_on = builder.calc(Calc::Ne, &[value, until]);
            let data = &mut function.blocks[block];
            data.insts.push(Inst { loc, ..Inst::new(Op::Branch, &[goes_on], &[]) });
            data.edges = vec![
                Edge { weight: 4, ..Edge::new(rounds, args.clone()) },
                Edge { weight: 1, ..Edge::new(self.block, args) },
            ];
        }
        self.weigh(function, factor / 2);
    }
}
