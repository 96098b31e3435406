//! The `vectors` pass: operations on scalable vectors become [instructions](eggress_ir::rvv::Rvv).
//!
//! 1. [`locals`] turns scalable locals into slots, which the e-graph promotes.
//! 2. [`accesses`] and [`reversals`] find the segments and the strides behind loads, stores, gathers and scatters.
//! 3. [`simplify`] spells out, still on any type, what the machine has no instruction for.
//! 4. [`lower`] cuts each vector into pieces that fit a register group, and writes the instructions that cross lanes or
//!    touch memory. [`accumulators`] keeps the result of a reduction in its vector register.
//! 5. The e-graph chooses the instructions for all that works lane by lane, by the rules in `rules/vectors.rules`.
//! 6. [`shorten`] gives an instruction the length that its users need, and [`merges`] folds selects into masks.
//!
//! What they leave is pure or an effect like any other, so later passes share it, drop it and move it out of loops.
//! Ahead of all this, [`fixed`] decides which vectors of a fixed length become scalable.

mod accesses;
mod accumulators;
mod bits;
pub mod fixed;
mod lanes;
mod locals;
mod lower;
mod memory;
mod merges;
mod references;
mod reversals;
mod shorten;
mod simplify;

use cranelift_entity::SecondaryMap;
use eggress_ir::rvv::{Length, Row, Rvv};
use eggress_ir::target::{CostModel, Rounding};
use eggress_ir::typed::{Calc, Function, Inst, Op, Tail, VectorOp};
use eggress_ir::{Header, Objective, Type, Value};

use crate::Error;
use crate::facts::sign_extend;
use crate::flow::Aliases;

/// The count that stands for every lane.
const ALL: i64 = -1;

/// The trips through the e-graph that the pass takes.
pub trait Trips {
    /// The function without the slots that can be promoted. `None` if none has gone.
    fn promoted(&mut self, function: &Function) -> Result<Option<Function>, Error>;
    /// Replaces each operation that works lane by lane, on vectors that one group holds, by instructions.
    fn choose_instructions(&mut self, function: &mut Function) -> Result<(), Error>;
}

pub fn run(trips: &mut impl Trips, header: &Header, function: &mut Function) -> Result<(), Error> {
    if header.attributes.vector_cc {
        keep_frame(function);
    }
    if !function.target.has_vectors()
        || !function.values.values().any(Type::holds_scalable)
            && !function.insts().any(|inst| matches!(inst.op, Op::Vector(_)))
    {
        return Ok(());
    }
    references::run(function);
    if !function.insts().any(|inst| is_generic(function, inst)) {
        return Ok(());
    }
    look_through(function);
    if let Some(promoted) = locals::in_slots(function).map_or(Ok(None), |with_slots| trips.promoted(&with_slots))? {
        *function = promoted;
        look_through(function);
    }
    accesses::fold(function);
    reversals::fold(function);
    remove_dead(function);
    simplify::run(function)?;
    remove_dead(function);
    lower::run(function)?;
    remove_dead(function);
    accumulators::keep(function);
    remove_dead(function);
    trips.choose_instructions(function)?;
    shorten::run(function);
    remove_dead(function);
    merges::fold(function);
    remove_dead(function);
    Ok(())
}

/// Has each conversion that rounds towards zero set `frm` for itself. QEMU 7.2 aborts at most of those that have the
/// mode in their name.
pub fn avoid_static_rounding(function: &mut Function) {
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Rvv(rvv) = &mut inst.op
            && rvv.row.name().contains(".rtz")
        {
            (rvv.row, rvv.rounding) =
                (Row::named(&rvv.row.name().replace(".rtz", "")), Some(Rounding::TowardZero as u8));
        }
    }
}

/// What extraction pays for a node that gives a vector. It may keep no operation that is still to be lowered.
pub fn cost(costs: CostModel, op: &Op) -> Option<f32> {
    let &Op::Rvv(rvv) = op else { return None };
    let timing = costs.core.vector_timing(rvv);
    // One core's widening or multiplying may be quicker than its adding. Trading on that would lose on every other.
    let own = match costs.objective {
        Objective::Speed => 0.5 + timing.hold.max(costs.core.simple_hold(rvv)) as f32 + 0.1 * timing.latency as f32,
        Objective::Size => 1.0,
    };
    // A tie may need a copy.
    Some(own + if rvv.has_dest { 0.1 } else { 0.0 })
}

/// A function that keeps vector registers for its caller cannot leave that to a callee that keeps none.
fn keep_frame(function: &mut Function) {
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Call(call) = &mut inst.op
            && call.tail == Tail::May
            && !call.vector_cc
        {
            std::sync::Arc::make_mut(call).tail = Tail::No;
        }
    }
}

/// Whether this pass has to lower an instruction.
pub fn is_generic(function: &Function, inst: &Inst) -> bool {
    let has_vector = || inst.args.iter().chain(&inst.results).any(|&value| function.values[value].holds_scalable());
    match inst.op {
        Op::Vector(_) => true,
        Op::Rvv(_) => false,
        Op::Load(_) | Op::Store(_) => has_vector(),
        _ => inst.op.is_pure() && has_vector(),
    }
}

/// The definitions in a function as it was, and how often each value was used.
struct Sources {
    definitions: SecondaryMap<Value, Option<Inst>>,
    uses: SecondaryMap<Value, u32>,
    widths: SecondaryMap<Value, u32>,
}

impl Sources {
    fn new(function: &Function) -> Self {
        let (mut definitions, mut widths) = (SecondaryMap::new(), SecondaryMap::new());
        for inst in function.insts() {
            inst.results.iter().for_each(|&result| definitions[result] = Some(inst.clone()));
        }
        function.values.iter().for_each(|(value, ty)| widths[value] = ty.lane().bits().unwrap_or(0));
        Self { definitions, uses: function.use_counts(), widths }
    }

    fn get(&self, value: Value) -> Option<&Inst> {
        self.definitions[value].as_ref()
    }

    /// The operation that defines a value, without its promises.
    fn calc(&self, value: Value) -> Option<(Calc, &[Value])> {
        let inst = self.get(value)?;
        if let Op::Calc(calc) = inst.op { Some((calc.unflagged(), &inst.args)) } else { None }
    }

    /// The operands of `op`, if that defines the value.
    fn operands(&self, value: Value, op: VectorOp) -> Option<&[Value]> {
        self.get(value).filter(|inst| inst.op == Op::Vector(op)).map(|inst| &inst.args[..])
    }

    /// What every lane holds.
    fn splat(&self, value: Value) -> Option<Value> {
        self.operands(value, VectorOp::Splat).map(|args| args[0])
    }

    /// The sign-extended bits of a constant, or of each lane of one.
    fn constant(&self, value: Value) -> Option<i64> {
        let lane = self.splat(value).unwrap_or(value);
        if let Op::Const(bits) = self.get(lane)?.op { Some(sign_extend(bits, self.widths[lane])) } else { None }
    }

    /// For a mask or a count: whether it leaves no lane out.
    fn is_all(&self, value: Value) -> bool {
        self.constant(value) == Some(ALL)
    }

    /// The length that an instruction asks for. `None` for the most.
    fn count(&self, rvv: Rvv, args: &[Value]) -> Option<Count> {
        match rvv.length {
            Length::Fixed(count) => Some(Count::Constant(count.into())),
            Length::Operand => {
                args.last().map(|&length| self.constant(length).map_or(Count::Value(length), Count::Constant))
            }
            Length::Max | Length::Current => None,
        }
    }
}

/// A length, so that equal constants are equal.
#[derive(Clone, Copy, PartialEq)]
enum Count {
    Constant(i64),
    Value(Value),
}

/// Replaces what only takes out what something else has put in.
fn look_through(function: &mut Function) {
    let (sources, mut aliases) = (Sources::new(function), Aliases::default());
    for inst in function.insts() {
        let found = match (&inst.op, &inst.args[..]) {
            (&Op::Extract(index), &[whole]) if function.values[whole].holds_scalable() => {
                member(&sources, whole, index)
            }
            (Op::Vector(VectorOp::Extract), &[vector, index]) => sources.splat(vector).or_else(|| {
                let &[_, lane, at] = sources.operands(vector, VectorOp::Insert)? else { return None };
                (sources.constant(at)? == sources.constant(index)?).then_some(lane)
            }),
            // A length passes through 32 bits, which hold any.
            (Op::Calc(Calc::ZExt), &[narrow])
                if sources.widths[narrow] == 32 && sources.widths[inst.results[0]] == 64 =>
            {
                let is_length = |wide: &Value| sources.operands(*wide, VectorOp::Length).is_some();
                sources.calc(narrow).filter(|found| found.0 == Calc::Trunc).map(|found| found.1[0]).filter(is_length)
            }
            _ => None,
        };
        found.into_iter().for_each(|found| aliases.set(inst.results[0], found));
    }
    aliases.apply(function);
    remove_dead(function);
}

fn member(sources: &Sources, mut whole: Value, index: u32) -> Option<Value> {
    loop {
        let inst = sources.get(whole)?;
        match inst.op {
            Op::Pack => return Some(inst.args[index as usize]),
            Op::Insert(at) if at == index => return Some(inst.args[1]),
            Op::Insert(_) => whole = inst.args[0],
            _ => return None,
        }
    }
}

/// Drops what has no effect and no user, so that the counts of uses are true.
fn remove_dead(function: &mut Function) {
    let (cfg, mut uses) = (eggress_ir::analysis::Cfg::new(&function.blocks), function.use_counts());
    for &block in cfg.rpo().iter().rev() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.reverse();
        insts.retain(|inst| {
            let is_idle = inst.op.is_pure() || matches!(inst.op, Op::Vector(op) if !op.touches_memory());
            let is_dead = is_idle && inst.results.iter().all(|&result| uses[result] == 0);
            inst.args.iter().filter(|_| is_dead).for_each(|&arg| uses[arg] -= 1);
            !is_dead
        });
        insts.reverse();
        function.blocks[block].insts = insts;
    }
    function.compact();
}
