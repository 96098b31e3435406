//! The typed operations on scalable vectors that are not lane by lane, and vector instructions among typed code.

use eggress_ir::Type;
use eggress_ir::rvv::Rvv;
use eggress_ir::typed::{Calc, Inst, VectorOp};

use super::Frame;
use super::operations::{aligned, load, store};
use crate::execute::vector::{self, Contents};
use crate::execute::world::World;
use crate::execute::{Stop, undefined};
use crate::meaning::{Datum, apply, boxed};

/// Registers hold no poison, so junk stands for it.
pub(super) fn instruction(world: &mut World, frame: &mut Frame, rvv: Rvv, inst: &Inst) -> Result<(), Stop> {
    let (types, machine) = (&frame.function.values, world.memory.vectors);
    let units = |ty: &Type| ty.class().map_or(0, |class| class.units());
    let mut operands = Vec::new();
    for &arg in &inst.args {
        operands.push(match (&types[arg], &frame.values[arg]) {
            (ty @ Type::Scalable(_), lanes) => {
                let mut bytes = vec![0; usize::from(units(ty)) * machine.bytes()];
                world.memory.junk.fill(&mut bytes);
                lanes.encode(&machine.concrete(ty), &mut bytes);
                Contents::Group(bytes)
            }
            (_, Datum::Poison) if rvv.is_pure() => Contents::Word(world.memory.junk.word()),
            (Type::Float(format), _) => Contents::Word(boxed(frame.word(arg)?, format.bits())),
            _ => Contents::Word(frame.word(arg)?),
        });
    }
    let inputs = rvv.split(&operands.iter().collect::<Vec<_>>());
    let result_units = inst.results.first().map_or(0, |&result| units(&types[result]));
    let results = vector::execute(&mut world.memory, rvv, machine.length(rvv, &inputs), &inputs, result_units)?;
    for (&result, contents) in inst.results.iter().zip(results) {
        frame.values[result] = match contents {
            Contents::Word(word) => Datum::from_bits(word.into(), &types[result]),
            Contents::Group(bytes) => Datum::decode(&machine.concrete(&types[result]), &bytes, |_| false),
        };
    }
    Ok(())
}

/// The lanes that a count names, among so many. `None` if it is poison, or too large.
fn counted(count: &Datum, lanes: usize) -> Option<usize> {
    count.word().map(|count| if count == u64::MAX { lanes } else { count as usize }).filter(|&count| count <= lanes)
}

/// A vector whose lanes are poison where `lane` gives none.
fn vector_of(lanes: usize, mut lane: impl FnMut(usize) -> Option<Datum>) -> Datum {
    Datum::Members((0..lanes).map(|index| lane(index).unwrap_or_default()).collect())
}

pub(super) fn generic(world: &mut World, frame: &mut Frame, op: VectorOp, inst: &Inst) -> Result<(), Stop> {
    let (args, machine) = (frame.read(&inst.args), world.memory.vectors);
    let last = *inst.results.first().or(inst.args.last()).expect("it takes or gives something");
    let ty = machine.concrete(&frame.function.values[last]);
    let results = match op {
        _ if op.touches_memory() => access(world, op, &args, &ty, inst.results.len())?,
        VectorOp::Scale => vec![Datum::Narrow(machine.scale())],
        VectorOp::Length => {
            // Any other number of lanes is not a matter for `vsetvli`.
            let grant = |(wanted, each): (u64, u64)| match each.saturating_mul(machine.scale()) {
                most if each.is_power_of_two() && each <= 64 => machine.grant(wanted, most),
                most => wanted.min(most),
            };
            vec![args[0].word().zip(args[1].word()).map(grant).map_or(Datum::Poison, Datum::Narrow)]
        }
        VectorOp::Deinterleave => {
            let (whole, fields) = (args[0].members(), inst.results.len());
            (0..fields)
                .map(|field| vector_of(whole.len() / fields, |index| Some(whole[index * fields + field].clone())))
                .collect()
        }
        _ => vec![rearrange(op, &args, &ty, machine.scale() as usize).unwrap_or_else(|| Datum::poison(&ty))],
    };
    frame.assign(&inst.results, results);
    Ok(())
}

/// `None` for poison.
fn rearrange(op: VectorOp, args: &[Datum], ty: &Type, scale: usize) -> Option<Datum> {
    use VectorOp::*;
    let lanes = ty.member_count() as usize;
    let lane = |arg: usize, index: usize| args[arg].members().get(index).cloned();
    let (number, length) = (|arg: usize| Some(args[arg].word()? as usize), |arg: usize| args[arg].members().len());
    let part_start =
        |arg: usize, part: usize| number(arg)?.checked_mul(scale).filter(|&start| start <= length(0) - part);
    Some(match op {
        Splat => vector_of(lanes, |_| Some(args[0].clone())),
        Step => vector_of(lanes, |index| Some(Datum::from_bits(index as u128, ty.lane()))),
        Extract => lane(0, number(1)?)?,
        Insert => {
            let at = number(2).filter(|&at| at < lanes)?;
            vector_of(lanes, |index| if index == at { Some(args[1].clone()) } else { lane(0, index) })
        }
        ExtractPart => {
            let start = part_start(1, lanes)?;
            vector_of(lanes, |index| lane(0, start + index))
        }
        InsertPart => {
            let start = part_start(2, length(1))?;
            vector_of(lanes, |index| lane(1, index.wrapping_sub(start)).or(lane(0, index)))
        }
        Merge => {
            let count = counted(&args[3], lanes)?;
            vector_of(lanes, |index| lane(if index < count && lane(0, index)?.word()? == 1 { 1 } else { 2 }, index))
        }
        Reverse => {
            let count = counted(&args[1], lanes)?;
            vector_of(lanes, |index| lane(0, count.checked_sub(index + 1)?))
        }
        Splice => {
            let count = number(3).filter(|&end| end <= lanes)?;
            let start = number(2).filter(|&start| start <= count)?;
            vector_of(lanes, |index| {
                if start + index < count { lane(0, start + index) } else { lane(1, start + index - count) }
            })
        }
        Interleave => vector_of(lanes, |index| lane(index % args.len(), index / args.len())),
        FirstSet => {
            let bits: Vec<u64> = args[0].members().iter().map(Datum::word).collect::<Option<_>>()?;
            Datum::Narrow(bits.iter().take_while(|&&bit| bit == 0).count() as u64)
        }
        _ => {
            let (calc, mut total) = (Calc::from_name(op.reduces_by()?)?, args[0].clone());
            for index in 0..args.get(3).map_or(Some(length(1)), |count| counted(count, length(1)))? {
                if args.len() == 2 || lane(2, index)?.word()? == 1 {
                    total = apply(calc, ty, ty, &[total, lane(1, index)?]);
                }
            }
            total
        }
    })
}

/// Loads so many `fields` of type `ty`, or stores the last operands.
fn access(world: &mut World, op: VectorOp, args: &[Datum], ty: &Type, fields: usize) -> Result<Vec<Datum>, Stop> {
    let known = |word: Option<u64>| word.map_or_else(|| undefined("poison decides what a vector access touches"), Ok);
    let is_strided = matches!(op, VectorOp::LoadStrided | VectorOp::StoreStrided);
    let (stored, size, lanes) = (&args[3 + usize::from(is_strided)..], ty.lane().size(), ty.member_count() as usize);
    let stride = if is_strided { known(args[3].word())? } else { size * (fields + stored.len()) as u64 };
    let Some(count) = counted(&args[2], lanes) else { return undefined("a vector access is given too many lanes") };
    let mut loaded = vec![vec![Datum::Poison; lanes]; fields];
    for index in 0..count {
        if known(args[1].members()[index].word())? == 0 {
            continue;
        }
        let start = match args[0].members().get(index) {
            Some(address) => known(address.word())?,
            None => known(args[0].word())?.wrapping_add(stride.wrapping_mul(index as u64)),
        };
        let address = |field: usize| aligned(start.wrapping_add(size * field as u64), size);
        for (field, vector) in stored.iter().enumerate() {
            store(world, ty.lane(), address(field)?, &vector.members()[index])?;
        }
        for (field, vector) in loaded.iter_mut().enumerate() {
            vector[index] = load(world, ty.lane(), address(field)?)?;
        }
    }
    Ok(loaded.into_iter().map(|lanes| Datum::Members(lanes.into())).collect())
}
