//! Finds the cheaper access behind a general one.
//!
//! - `deinterleave(load(p))` is a load of segments, and `store(p, interleave(…))` a store of them.
//! - A gather or a scatter whose addresses are `base + stride × step` is a strided access. The addresses may come from a
//!   loop's vector counter, beside which a scalar one is then added.

use eggress_ir::analysis::{Cfg, Dominators};
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op, VectorOp};
use eggress_ir::{Block, Type, Value};
use hashbrown::HashMap;

use super::{ALL, Sources};
use crate::flow::expand;

/// How many operations are followed from an address.
const MAX_DEPTH: u32 = 12;

pub fn fold(function: &mut Function) {
    fold_segments(function);
    fold_strides(function);
}

/// The address, the mask and the count of an access to a whole vector, and any vector that it stores.
struct Whole {
    address: Value,
    /// `None` for every lane, as for the count.
    mask: Option<Value>,
    count: Option<Value>,
}

fn whole(function: &Function, sources: &Sources, inst: &Inst) -> Option<Whole> {
    let some = |value: Value| Some(value).filter(|&value| !sources.is_all(value));
    match (&inst.op, &inst.args[..]) {
        (Op::Vector(VectorOp::Load | VectorOp::Store), &[address, mask, count, ..]) => {
            Some(Whole { address, mask: some(mask), count: some(count) })
        }
        (Op::Load(access) | Op::Store(access), &[address, ..]) if access.is_plain() => {
            let lane = function.values[*inst.results.first().or(inst.args.last())?].lane();
            (u64::from(access.align) >= lane.align() && *lane != Type::I1).then_some(Whole {
                address,
                mask: None,
                count: None,
            })
        }
        _ => None,
    }
}

/// The same access, counted in segments of so many fields. A constant count is given as such.
fn in_segments(sources: &Sources, access: Whole, fields: usize) -> Option<Whole> {
    let mask = access.mask.map(|mask| {
        let parts = sources.operands(mask, VectorOp::Interleave).filter(|parts| parts.len() == fields)?;
        parts.iter().all(|&part| part == parts[0]).then_some(parts[0])
    });
    let count = access.count.map(|mut count| {
        if let Some((Calc::ZExt, &[narrow])) = sources.calc(count) {
            count = narrow;
        }
        // The product cannot wrap, since the factor is at most a vector's lanes.
        let (calc, &[length, factor]) = sources.calc(count)? else { return None };
        let factor = sources.constant(factor)?;
        let factor = if calc == Calc::Shl {
            1i64.checked_shl(factor as u32)?
        } else {
            Some(factor).filter(|_| calc == Calc::Mul)?
        };
        let length = sources.calc(length).filter(|found| found.0 == Calc::Trunc).map_or(length, |found| found.1[0]);
        (factor == fields as i64 && sources.operands(length, VectorOp::Length).is_some()).then_some(length)
    });
    let known = |part: Option<Option<Value>>| part.map_or(Some(None), |found| found.map(Some));
    Some(Whole { mask: known(mask)?, count: known(count)?, ..access })
}

fn fold_segments(function: &mut Function) {
    let sources = Sources::new(function);
    let takes_apart = |inst: &&Inst| inst.op == Op::Vector(VectorOp::Deinterleave) && sources.uses[inst.args[0]] == 1;
    let fields_of: HashMap<Value, _> =
        function.insts().filter(takes_apart).map(|inst| (inst.args[0], inst.results.clone())).collect();
    let mut moved = Vec::new();
    for block in function.blocks.keys() {
        let mut builder = Builder::new(function, block);
        for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
            let (op, fields) = match (&inst.results[..], inst.args.len(), inst.args.last()) {
                ([loaded], ..) => (VectorOp::Load, fields_of.get(loaded).map(|fields| &fields[..])),
                ([], 2 | 4, Some(&stored)) => (VectorOp::Store, sources.operands(stored, VectorOp::Interleave)),
                _ => (VectorOp::Load, None),
            };
            let found = fields.and_then(|fields| {
                Some((fields, in_segments(&sources, whole(builder.function, &sources, &inst)?, fields.len())?))
            });
            let Some((fields, Whole { address, mask, count })) = found else {
                builder.push(inst);
                continue;
            };
            builder.loc = inst.loc;
            let all = builder.int(builder.ty(fields[0]).with_lane(Type::I1), ALL);
            let place = [address, mask.unwrap_or(all), count.unwrap_or_else(|| builder.word(ALL))];
            let (args, results) =
                if op == VectorOp::Load { (place.to_vec(), fields) } else { ([&place, fields].concat(), &[][..]) };
            builder.push(Inst { loc: inst.loc, ..Inst::new(Op::Vector(op), &args, results) });
            moved.extend(inst.results);
        }
    }
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| inst.op != Op::Vector(VectorOp::Deinterleave) || !moved.contains(&inst.args[0]));
    }
}

/// Lane `i` of a vector of words holds `first + i × stride`.
#[derive(Clone, Copy)]
struct Ramp {
    first: Value,
    stride: Value,
}

/// A vector parameter of a loop, to which each round adds a splat.
struct Counter {
    header: Block,
    /// The edge that enters the loop, with the vector that it passes, and the one that goes round, with the scalar added.
    entry: ((Block, u32), Value),
    again: ((Block, u32), Value),
}

struct Ramps<'s> {
    sources: &'s Sources,
    counters: HashMap<Value, Counter>,
    /// The scalar parameter that follows each counter's first lane, and the stride.
    followed: HashMap<Value, Ramp>,
}

fn counters(function: &Function, sources: &Sources) -> HashMap<Value, Counter> {
    let cfg = Cfg::new(&function.blocks);
    let (dominators, mut counters) = (Dominators::new(&cfg), HashMap::new());
    for &header in cfg.rpo() {
        let &[first, second] = cfg.incoming(header) else { continue };
        let (entry, again) = if dominators.dominates(header, first.0) { (second, first) } else { (first, second) };
        if !dominators.dominates(header, again.0) {
            continue;
        }
        for (index, &param) in function.blocks[header].params.iter().enumerate() {
            let passed = |(source, edge): (Block, u32)| function.blocks[source].edges[edge as usize].args[index];
            let Some((Calc::Add, &[a, b])) = sources.calc(passed(again)) else { continue };
            if let Some(step) = if a == param { sources.splat(b) } else { sources.splat(a).filter(|_| b == param) } {
                counters.insert(param, Counter { header, entry: (entry, passed(entry)), again: (again, step) });
            }
        }
    }
    counters
}

impl Ramps<'_> {
    /// Whether a vector of words is a ramp. A counter's first value may hold no other counter.
    fn is_ramp(&self, value: Value, depth: u32, through_counters: bool) -> bool {
        let is_ramp = |value| depth < MAX_DEPTH && self.is_ramp(value, depth + 1, through_counters);
        let is_splat = |value| self.sources.splat(value).is_some();
        match self.sources.calc(value) {
            _ if self.sources.widths[value] != 64 => false,
            Some((Calc::Add | Calc::Sub, &[a, b])) => is_ramp(a) && is_ramp(b),
            Some((Calc::Mul | Calc::Shl, &[a, b])) if is_splat(b) => is_ramp(a),
            Some((Calc::Mul, &[a, b])) => is_splat(a) && is_ramp(b),
            _ if let Some(counter) = self.counters.get(&value) => {
                through_counters && self.is_ramp(counter.entry.1, depth + 1, false)
            }
            _ => is_splat(value) || self.sources.operands(value, VectorOp::Step).is_some(),
        }
    }

    /// Computes what [`is_ramp`](Self::is_ramp) has found.
    fn build(&self, builder: &mut Builder, value: Value) -> Ramp {
        if let Some(&ramp) = self.followed.get(&value) {
            return ramp;
        }
        let Some((calc, &[a, b])) = self.sources.calc(value) else {
            let splat = self.sources.splat(value);
            return Ramp {
                first: splat.unwrap_or_else(|| builder.word(0)),
                stride: builder.word(splat.is_none().into()),
            };
        };
        let (a, b) = if calc == Calc::Mul && self.sources.splat(b).is_none() { (b, a) } else { (a, b) };
        let (a, b) = (self.build(builder, a), self.build(builder, b));
        let other = if matches!(calc, Calc::Add | Calc::Sub) { b.stride } else { b.first };
        Ramp { first: builder.calc(calc, &[a.first, b.first]), stride: builder.calc(calc, &[a.stride, other]) }
    }

    /// Adds a scalar counter beside each vector one. The e-graph drops whichever is not needed.
    fn follow_counters(&mut self, function: &mut Function) {
        let mut counters: Vec<_> = self.counters.iter().filter(|(param, _)| self.is_ramp(**param, 0, true)).collect();
        counters.sort_by_key(|(param, _)| **param);
        for (&param, &Counter { header, entry, again }) in counters {
            let first = function.values.push(Type::I64);
            function.blocks[header].params.push(first);
            let start = before_terminator(function, entry.0.0, |builder| self.build(builder, entry.1));
            let next = before_terminator(function, again.0.0, |builder| builder.calc(Calc::Add, &[first, again.1]));
            for ((source, edge), arg) in [(entry.0, start.first), (again.0, next)] {
                function.blocks[source].edges[edge as usize].args.push(arg);
            }
            self.followed.insert(param, Ramp { first, stride: start.stride });
        }
    }
}

fn before_terminator<T>(function: &mut Function, block: Block, write: impl FnOnce(&mut Builder) -> T) -> T {
    let terminator = function.blocks[block].insts.pop();
    let result = write(&mut Builder::new(function, block));
    function.blocks[block].insts.extend(terminator);
    result
}

fn fold_strides(function: &mut Function) {
    let is_indexed = |inst: &Inst| matches!(inst.op, Op::Vector(VectorOp::Gather | VectorOp::Scatter));
    if !function.insts().any(is_indexed) {
        return;
    }
    let sources = Sources::new(function);
    let mut ramps = Ramps { sources: &sources, counters: counters(function, &sources), followed: HashMap::new() };
    ramps.follow_counters(function);
    // The lanes of a strided store are written in no order, which matters only if they meet.
    let is_strided = |_: &Function, inst: &Inst| {
        is_indexed(inst) && ramps.is_ramp(inst.args[0], 0, true) && (inst.args.len() == 3 || ramps.is_spread(inst))
    };
    expand(function, is_strided, |builder, inst, _| {
        let Ramp { first, stride } = ramps.build(builder, inst.args[0]);
        let op = if inst.results.is_empty() { VectorOp::StoreStrided } else { VectorOp::LoadStrided };
        let types: Vec<_> = inst.results.iter().map(|&result| builder.ty(result).clone()).collect();
        builder.inst(Op::Vector(op), &[&[first], &inst.args[1..3], &[stride], &inst.args[3..]].concat(), types).to_vec()
    });
}

impl Ramps<'_> {
    /// Whether the lanes of a scatter are known to have different addresses.
    fn is_spread(&self, scatter: &Inst) -> bool {
        self.constant_stride(scatter.args[0]).is_some_and(|stride| (1..1 << 40).contains(&stride.unsigned_abs()))
    }

    fn constant_stride(&self, value: Value) -> Option<i64> {
        let sources = self.sources;
        match sources.calc(value) {
            Some((Calc::Add, &[a, b])) => self.constant_stride(a)?.checked_add(self.constant_stride(b)?),
            Some((Calc::Sub, &[a, b])) => self.constant_stride(a)?.checked_sub(self.constant_stride(b)?),
            Some((Calc::Mul, &[a, b])) => self.constant_stride(a)?.checked_mul(sources.constant(b)?),
            Some((_, &[a, b])) => self.constant_stride(a)?.checked_mul(1i64.checked_shl(sources.constant(b)? as u32)?),
            _ if let Some(counter) = self.counters.get(&value) => self.constant_stride(counter.entry.1),
            _ => Some(sources.splat(value).is_none().into()),
        }
    }
}
