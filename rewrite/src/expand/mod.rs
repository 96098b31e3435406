//! The `expand` pass: what readers hand over as the source has it becomes plain operations and calls.
//!
//! It comes first, because what it makes (temporaries, calls, control flow) is work for every other pass. None of it
//! is an equality: contraction changes the rounding, and a canary is there for programs that have gone wrong.

mod area;
mod canary;
mod contract;
mod float;
mod integer;
mod labels;
mod library;
mod strict;
mod vector;

use eggress_ir::target::Extension;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Intrinsic, Op};
use eggress_ir::{Header, Type, Value};

pub use float::propagating_extremum;

use crate::Error;
use crate::flow::{Definitions, expand};

pub fn run(header: &mut Header, function: &mut Function) -> Result<(), Error> {
    if !header.labels.is_empty() {
        labels::merge_jumps(function)?;
    }
    if let Some(protector) = header.attributes.protector.take().filter(|_| !header.attributes.naked) {
        canary::protect(function, &protector);
    }
    if !function.insts().any(|inst| inst.op.needs_expansion()) {
        return Ok(());
    }
    let sets_rounding = function.insts().any(|inst| inst.op == Op::Intrinsic(Intrinsic::SetRounding));
    if sets_rounding && !function.target.has(Extension::F) {
        return Err(Error::Unsupported("setting the rounding mode without the F extension".into()));
    }
    if let Some(inst) = function.insts().find(|inst| needs_each_lane(function, inst)) {
        return Err(Error::Unsupported(format!("`{inst}` on a scalable vector")));
    }
    contract::contract(function);
    let definitions = Definitions::new(function);
    let constants: Vec<_> = function.values.keys().map(|value| definitions.constant(value)).collect();
    let constant = |value: Option<&Value>| constants[value?.as_u32() as usize];
    let lower = |builder: &mut Builder, inst: &Inst, _| {
        let types: Vec<Type> = inst.results.iter().map(|&result| builder.ty(result).clone()).collect();
        let last = constant(inst.args.last());
        match inst.op {
            Op::Intrinsic(intrinsic) => lower_intrinsic(builder, intrinsic, &inst.args, &types, last),
            Op::Strict(ref op) => strict::lower(builder, op, &inst.args, &types, last),
            _ => area::lower(builder, inst, last),
        }
    };
    expand(function, |_, inst| inst.op.needs_expansion(), lower);
    Ok(())
}

/// Whether this could only be expanded one lane at a time, of a vector whose lanes are not counted.
fn needs_each_lane(function: &Function, inst: &Inst) -> bool {
    let is_lanewise = matches!(inst.op, Op::Intrinsic(intrinsic) if is_lanewise(intrinsic));
    inst.op.needs_expansion() && !is_lanewise && inst.args.iter().any(|&arg| function.values[arg].is_scalable())
}

/// Whether it expands to operations that work lane by lane.
pub fn is_lanewise(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    let on_integers = [SCmp, UCmp, SShlSat, UShlSat];
    let arithmetic = [FMulAdd, FMulContract, FAddContract, FSubContract, FMinimum, FMaximum];
    let from_floats = [FToSSat, FToUSat, LRound, LRint, IsClass];
    [&on_integers[..], &arithmetic, &from_floats].iter().any(|listed| listed.contains(&intrinsic))
}

/// The results. `last` is the last operand, if that is a constant.
fn lower_intrinsic(
    builder: &mut Builder,
    intrinsic: Intrinsic,
    args: &[Value],
    types: &[Type],
    last: Option<u64>,
) -> Vec<Value> {
    use Intrinsic::*;
    let result_bits = || types[0].lane().bits().expect("the result is an integer");
    vec![match intrinsic {
        SCmp => integer::three_way_compare(builder, Calc::Slt, args, result_bits()),
        UCmp => integer::three_way_compare(builder, Calc::Ult, args, result_bits()),
        SShlSat | UShlSat => integer::saturating_shift(builder, args[0], args[1], intrinsic == SShlSat),
        FMulAdd => float::multiply_add(builder, args),
        FMulContract => builder.calc(Calc::FMul, args),
        FAddContract => builder.calc(Calc::FAdd, args),
        FSubContract => builder.calc(Calc::FSub, args),
        FLtQuiet => builder.calc(Calc::FLt, args),
        FLeQuiet => builder.calc(Calc::FLe, args),
        FEqSignalling => builder.calc(Calc::FEq, args),
        FMinimum => propagating_extremum(builder, Calc::FMin, args[0], args[1]),
        FMaximum => propagating_extremum(builder, Calc::FMax, args[0], args[1]),
        IsClass => {
            let mask = last.expect("the mask is a constant");
            builder.map_lanes(&args[..1], |builder, lane| float::is_class(builder, lane[0], mask))
        }
        FToSSat | FToUSat => float::saturating_convert(builder, args[0], result_bits(), intrinsic == FToSSat),
        LRound => float::round_to_int(builder, args[0], [Calc::Round, Calc::RoundToS], result_bits()),
        LRint => float::round_to_int(builder, args[0], [Calc::Rint, Calc::RintToS], result_bits()),
        ExtractLane => vector::extract_lane(builder, args[0], args[1]),
        InsertLane => vector::insert_lane(builder, args[0], args[1], args[2]),
        _ if let Some(name) = intrinsic.reduces_by() => vector::reduce(builder, name, args),
        _ => return library::lower(builder, intrinsic, args),
    }]
}
