//! Strict floating point, for programs that change the rounding mode or read the exception flags.
//!
//! Plain arithmetic is pure, so it may be folded, moved or dropped. Passing its operands and its result through empty
//! inline assembly pins it: it then runs once, in its place, in the rounding mode of that moment.

use eggress_ir::target::Class;
use eggress_ir::typed::{Builder, Calc, Call, Intrinsic, Op};
use eggress_ir::{AsmInput, AsmOutput, InlineAsm, Type, Value};

use super::library::math;
use super::lower_intrinsic;

pub fn lower(builder: &mut Builder, op: &Op, args: &[Value], types: &[Type], last: Option<u64>) -> Vec<Value> {
    let args: Vec<Value> = args.iter().map(|&arg| pin(builder, arg)).collect();
    let results = match *op {
        // In line, these convert to an integer before they know that it fits, which raises flags.
        Op::Calc(calc @ (Calc::Floor | Calc::Ceil | Calc::FTrunc | Calc::Round | Calc::Rint)) => {
            vec![math(builder, if calc == Calc::FTrunc { "trunc" } else { calc.name() }, &args, Call::default())]
        }
        Op::Calc(calc @ (Calc::FMin | Calc::FMax)) if !builder.function.target.holds(types[0].lane()) => {
            // These work on the bits, so a comparison has to raise "invalid" for a signalling NaN.
            raise_as(builder, Calc::FEq, &args);
            vec![builder.calc(calc, &args)]
        }
        Op::Intrinsic(Intrinsic::FLtQuiet) => vec![quiet_compare(builder, Calc::FLt, args[0], args[1])],
        Op::Intrinsic(Intrinsic::FLeQuiet) => vec![quiet_compare(builder, Calc::FLe, args[0], args[1])],
        Op::Intrinsic(Intrinsic::FEqSignalling) => {
            raise_as(builder, Calc::FLe, &args);
            vec![builder.calc(Calc::FEq, &args)]
        }
        Op::Intrinsic(intrinsic @ (Intrinsic::LRound | Intrinsic::LRint))
            if !rounds_in_one(builder, args[0], &types[0]) =>
        {
            let round = if intrinsic == Intrinsic::LRound { "round" } else { "rint" };
            let whole = math(builder, round, &args, Call::default());
            let converted = builder.convert(Calc::FToS, whole, types[0].clone());
            vec![builder.calc(Calc::Freeze, &[converted])]
        }
        Op::Intrinsic(intrinsic) => lower_intrinsic(builder, intrinsic, &args, types, last),
        _ => vec![builder.value(op.clone(), &args, types[0].clone())],
    };
    results.into_iter().map(|result| pin(builder, result)).collect()
}

/// Whether one instruction rounds a value and converts it.
fn rounds_in_one(builder: &Builder, value: Value, to: &Type) -> bool {
    let target = builder.function.target;
    target.holds(builder.ty(value)) && to.bits() <= Some(target.xlen().bits())
}

/// Runs a comparison only for its flags.
fn raise_as(builder: &mut Builder, test: Calc, args: &[Value]) {
    let unused = builder.calc(test, args);
    pin(builder, unused);
}

/// On a quiet NaN, `flt` and `fle` raise "invalid" and `feq` does not. So they get only numbers.
fn quiet_compare(builder: &mut Builder, test: Calc, a: Value, b: Value) -> Value {
    let (ordered, zero) = (builder.ordered(a, b), builder.bit_pattern(&builder.ty(a).clone(), 0));
    let numbers = [a, b].map(|operand| {
        let number = builder.select(ordered, operand, zero);
        pin(builder, number)
    });
    let holds = builder.calc(test, &numbers);
    builder.calc(Calc::And, &[ordered, holds])
}

/// The same value, of which later passes know nothing but that it comes into being here.
fn pin(builder: &mut Builder, value: Value) -> Value {
    let hide = |builder: &mut Builder, register: Value, class| {
        let outputs = vec![AsmOutput { class, fixed: None, early: false }];
        let asm = InlineAsm { outputs, inputs: vec![AsmInput::Tied(0)], ..InlineAsm::default() };
        builder.value(Op::Asm(asm.into()), &[register], builder.ty(register).clone())
    };
    builder.map_lanes(&[value], |builder, lane| {
        let ty = builder.ty(lane[0]).clone();
        if ty.is_float() && builder.function.target.holds(&ty) {
            return hide(builder, lane[0], Class::Float);
        }
        let words = builder.split_into_words(lane[0]);
        let hidden: Vec<Value> = words.into_iter().map(|word| hide(builder, word, Class::Int)).collect();
        builder.join_words(&hidden, &ty)
    })
}
