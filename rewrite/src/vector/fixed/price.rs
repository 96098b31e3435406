//! What each web of fixed vectors gains in vector registers, in simple scalar instructions weighted by frequency.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Calc, Function, Inst, Op, VectorOp};
use eggress_ir::{ENTRY, Type, Value};

use super::assemble::{Assemblies, Part, is_in_place, progression, words};
use super::{Form, is_candidate, vectors_of};
use crate::flow::Flow;

/// A vector instruction, for each register that it fills at VLEN 128. An in-order core starts two scalar ones in each cycle.
const PER_REGISTER: f64 = 3.0;

/// Between the register files: a lane that is slid in, or read out.
const CROSSING: f64 = 5.0;

/// Storing and reloading a register around a call, with the frame that this needs.
const AROUND_CALL: f64 = 12.0;

struct Webs<'f> {
    function: &'f Function,
    neighbours: SecondaryMap<Value, Vec<Value>>,
    gains: SecondaryMap<Value, f64>,
}

/// Whether each value moves.
pub fn choose(
    function: &Function,
    cfg: &Cfg,
    form: &dyn Fn(&Inst) -> Option<Form>,
    assemblies: &Assemblies,
) -> SecondaryMap<Value, bool> {
    let (frequency, mut webs) =
        (Flow::new(function).frequency, Webs { function, neighbours: SecondaryMap::new(), gains: SecondaryMap::new() });
    // For each value that the vector form needs, how many calls follow its last use in reverse postorder.
    let (mut needed, mut calls) = (SecondaryMap::<Value, Option<u32>>::new(), 0);
    for edge in function.blocks.values().flat_map(|block| &block.edges) {
        edge.args.iter().zip(&function.blocks[edge.target].params).for_each(|(&arg, &param)| webs.join([arg, param]));
    }
    for &block in cfg.rpo().iter().rev() {
        let (data, weight) = (&function.blocks[block], frequency[block]);
        data.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| _ = needed[arg].get_or_insert(calls));
        for inst in data.insts.iter().rev() {
            let (form, mut inputs) = (form(inst), inst.args.to_vec());
            if let Some((form, vector)) = form.zip(vectors_of(function, inst).last()) {
                let parts = if form == Form::Assembly { assemblies.parts(vector) } else { Vec::new() };
                webs.join(vectors_of(function, inst).chain(parts.iter().flat_map(Part::inputs)));
                if form == Form::Assembly {
                    inputs = parts.iter().flat_map(Part::inputs).collect();
                }
                if form != Form::Foreign && inst.op.is_pure() && needed[inst.results[0]].is_none() {
                    continue;
                }
                // A constant leaves its loop.
                let weight =
                    if matches!(parts[..], [Part::Constants(_)]) { weight.min(frequency[ENTRY]) } else { weight };
                webs.gains[vector] += weight * webs.gain(form, inst, &parts);
                if !inputs.is_empty()
                    && inst.results.contains(&vector)
                    && needed[vector].is_some_and(|after| after < calls)
                {
                    webs.gains[vector] -= weight * AROUND_CALL * webs.registers(vector);
                }
            }
            calls += u32::from(inst.op.call().is_some());
            inputs.into_iter().for_each(|input| _ = needed[input].get_or_insert(calls));
        }
        let is_passed =
            cfg.predecessors(block).any(|source| !function.blocks[source].terminator().op.defines_successor_params());
        for &param in data.params.iter().filter(|&&param| is_candidate(&function.values[param])) {
            let around_calls = f64::from(needed[param].is_some_and(|after| after < calls));
            webs.gains[param] -=
                if is_passed { weight * around_calls * AROUND_CALL * webs.registers(param) } else { f64::INFINITY };
        }
    }
    webs.gaining()
}

impl Webs<'_> {
    fn join(&mut self, values: impl IntoIterator<Item = Value>) {
        let mut vectors = values.into_iter().filter(|&value| is_candidate(&self.function.values[value]));
        let Some(first) = vectors.next() else { return };
        for other in vectors {
            self.neighbours[first].push(other);
            self.neighbours[other].push(first);
        }
    }

    fn gaining(&self) -> SecondaryMap<Value, bool> {
        let (mut moves, mut seen) = (SecondaryMap::new(), SecondaryMap::<Value, bool>::new());
        for (first, _) in self.function.values.iter().filter(|(_, ty)| is_candidate(ty)) {
            let (mut web, mut pending) = (Vec::new(), vec![first]);
            while let Some(value) = pending.pop() {
                if !std::mem::replace(&mut seen[value], true) {
                    web.push(value);
                    pending.extend(&self.neighbours[value]);
                }
            }
            let gains = web.iter().map(|&value| self.gains[value]).sum::<f64>() > 0.0;
            web.into_iter().for_each(|value| moves[value] = gains);
        }
        moves
    }

    fn registers(&self, vector: Value) -> f64 {
        self.function.values[vector].container().class().map_or(1.0, |class| class.units().into())
    }

    /// By how much an instruction is cheaper on vectors.
    fn gain(&self, form: Form, inst: &Inst, parts: &[Part]) -> f64 {
        use Calc::*;
        let vector = vectors_of(self.function, inst).last().expect("it has a vector");
        let registers = vectors_of(self.function, inst).map(|value| self.registers(value)).fold(1.0, f64::max);
        let (ty, one) = (&self.function.values[vector], PER_REGISTER * registers);
        let lanes = ty.member_count() as f64;
        match (form, &inst.op) {
            (Form::Foreign, _) => f64::NEG_INFINITY,
            (Form::Lanewise, Op::Calc(calc)) => match calc.unflagged() {
                Freeze | SDiv | UDiv | SRem | URem | FDiv | FSqrt => 0.0,
                ZExt | SExt | Trunc => lanes / 2.0 - one,
                Select => 3.0 * lanes - one,
                RotL | RotR | FShl | FShr => 2.0 * lanes - 3.0 * one,
                Popcount | Clz | Ctz | ByteSwap | BitReverse | Floor | Ceil | FTrunc | Round | Rint => {
                    4.0 * lanes - 10.0 * one
                }
                // Narrow scalars must be extended now and then, and floats have one port.
                _ if *ty.lane() != Type::I32 && *ty.lane() != Type::I64 => 1.5 * lanes - one,
                _ => lanes - one,
            },
            (Form::Lanewise, _) => 1.5 * lanes - one,
            // A vector access has no offset, and needs a length.
            (Form::Access, _) => lanes - one - 0.5,
            (Form::Bitcast, _) if self.function.values[inst.results[0]].is_int() => 2.0 * lanes - CROSSING,
            (Form::Bitcast, _) => lanes,
            (Form::Extract(lane), _) => -CROSSING - if lane == 0 { 0.0 } else { one },
            (Form::Reduce(VectorOp::ReduceFAdd), _) => -2.0 * CROSSING,
            (Form::Reduce(_), _) => lanes - 2.0 * (CROSSING + one),
            (Form::Assembly, _) => {
                let selects = parts.len().saturating_sub(1) as f64;
                -parts.iter().map(|part| part_cost(part, ty, one)).sum::<f64>() - selects * 2.0 * one
            }
        }
    }
}

/// `one` is the cost of a simple instruction on the whole vector.
fn part_cost(part: &Part, ty: &Type, one: f64) -> f64 {
    match part {
        // It mostly folds into its user.
        Part::Splat(..) => 1.0,
        Part::Constants(lanes) => match progression(lanes) {
            Some((_, 0)) => 0.5,
            Some(_) => 2.0 * one,
            None => words(lanes, ty.lane().bits().unwrap_or(64)).len() as f64 * (2.0 + one),
        },
        Part::Scalars(scalars) => scalars.len() as f64 * CROSSING.max(one),
        Part::Shuffle(_, indices) if is_in_place(indices) => 0.0,
        Part::Shuffle(_, indices) if matches!(progression(indices), Some((0.., 0 | 1))) => one,
        Part::Shuffle(..) => one + one * one / PER_REGISTER,
    }
}
