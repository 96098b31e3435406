//! Divisions and conversions past 128 bits, for which libgcc has nothing, and the funnel shifts that need a division.

use eggress_ir::typed::Calc::{self, *};
use eggress_ir::typed::{Builder, Function, Inst, Op};
use eggress_ir::{Edge, Type, Value};

use crate::flow::expand;

/// The layout of `f128`, which holds every value of the other formats.
const FRACTION_BITS: i64 = 112;
const EXPONENT_BIAS: i64 = 16383;

pub fn expand_huge(function: &mut Function) {
    let wanted = |function: &Function, inst: &Inst| {
        let Op::Calc(calc) = inst.op else { return false };
        let width = |value: Value| function.values[value].lane().bits().unwrap_or(0);
        match calc.unflagged() {
            SDiv | UDiv | SRem | URem | SToF | UToF => width(inst.args[0]) > 128,
            FToS | FToU => width(inst.results[0]) > 128,
            FShl | FShr => !width(inst.results[0]).is_power_of_two(),
            _ => false,
        }
    };
    // One expansion can contain another.
    while expand(function, wanted, |builder, inst, _| vec![lower(builder, inst)]) {}
}

fn lower(builder: &mut Builder, inst: &Inst) -> Value {
    let (Op::Calc(calc), ty, args) = (&inst.op, builder.ty(inst.results[0]).clone(), &inst.args) else {
        unreachable!("only calculations are picked")
    };
    if ty.is_aggregate() {
        let lane = |index| {
            let extract =
                |&arg: &Value| builder.value(Op::Extract(index as u32), &[arg], builder.ty(arg).lane().clone());
            let args: Vec<Value> = args.iter().map(extract).collect();
            builder.value(inst.op.clone(), &args, ty.lane().clone())
        };
        let lanes: Vec<Value> = (0..ty.member_count()).map(lane).collect();
        return builder.value(Op::Pack, &lanes, ty);
    }
    match calc.unflagged() {
        FShl | FShr => funnel_shift(builder, *calc, args),
        UDiv => divide(builder, args[0], args[1]).0,
        URem => divide(builder, args[0], args[1]).1,
        calc @ (SDiv | SRem) => {
            let [a, b] = [args[0], args[1]].map(|arg| builder.calc(Abs, &[arg]));
            let (quotient, remainder) = divide(builder, a, b);
            let (magnitude, sign) =
                if calc == SDiv { (quotient, builder.calc(Xor, args)) } else { (remainder, args[0]) };
            with_sign_of(builder, magnitude, sign)
        }
        UToF => to_float(builder, args[0], ty),
        SToF => {
            let magnitude = builder.calc(Abs, args);
            let magnitude = to_float(builder, magnitude, ty);
            with_sign_of(builder, magnitude, args[0])
        }
        _ => from_float(builder, args[0], ty),
    }
}

fn with_constant(builder: &mut Builder, calc: Calc, left: Value, right: i64) -> Value {
    let right = builder.int(builder.ty(left).clone(), right);
    builder.calc(calc, &[left, right])
}

fn with_sign_of(builder: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let negative = with_constant(builder, Slt, sign, 0);
    let negated = if builder.ty(magnitude).is_float() {
        builder.calc(FNeg, &[magnitude])
    } else {
        with_constant(builder, Mul, magnitude, -1)
    };
    builder.calc(Select, &[negative, negated, magnitude])
}

fn funnel_shift(builder: &mut Builder, calc: Calc, args: &[Value]) -> Value {
    let width = builder.ty(args[0]).bits().expect("an integer has a width");
    let amount = with_constant(builder, URem, args[2], width.into());
    let [high, low, amount] = [args[0], args[1], amount].map(|value| builder.resize(value, width * 2, false));
    let high = with_constant(builder, Shl, high, width.into());
    let pair = builder.calc(Or, &[high, low]);
    let shifted = builder.calc(if calc == FShl { Shl } else { LShr }, &[pair, amount]);
    let result = with_constant(builder, LShr, shifted, if calc == FShl { width.into() } else { 0 });
    builder.resize(result, width, false)
}

/// Long division, a bit per round: the dividend shifts out into the remainder as the quotient shifts in.
fn divide(builder: &mut Builder, dividend: Value, divisor: Value) -> (Value, Value) {
    let ty = builder.ty(dividend).clone();
    let width = ty.bits().expect("an integer has a width");
    let (round, done) =
        (builder.function.add_block([ty.clone(), ty.clone(), Type::I64]), builder.function.add_block([]));
    let start = [dividend, builder.int(ty, 0), builder.word(width.into())];
    builder.jump(round, &start);
    builder.block = round;
    let [bits, remainder, left] = builder.function.blocks[round].params[..] else { unreachable!("it has three") };
    let (top, doubled) =
        (with_constant(builder, LShr, bits, i64::from(width) - 1), with_constant(builder, Shl, remainder, 1));
    let partial = builder.calc(Or, &[doubled, top]);
    let (fits, reduced) = (builder.calc(Ule, &[divisor, partial]), builder.calc(Sub, &[partial, divisor]));
    let remainder = builder.calc(Select, &[fits, reduced, partial]);
    let (digit, shifted) = (builder.resize(fits, width, false), with_constant(builder, Shl, bits, 1));
    let (quotient, left) = (builder.calc(Or, &[shifted, digit]), builder.offset(left, -1));
    let more = with_constant(builder, Ne, left, 0);
    builder.branch(more, Edge::new(round, vec![quotient, remainder, left]), Edge::new(done, Vec::new()));
    builder.block = done;
    (quotient, remainder)
}

/// Converts the top 128 bits, with a sticky bit for the rest so that they round alike, and scales exactly in `f128`.
fn to_float(builder: &mut Builder, value: Value, ty: Type) -> Value {
    let int = builder.ty(value).clone();
    let zeros = builder.calc(Clz, &[value]);
    let excess = builder.int(int.clone(), i64::from(int.bits().expect("an integer has a width")) - 128);
    let dropped = builder.calc(USubSat, &[excess, zeros]);
    let top = builder.calc(LShr, &[value, dropped]);
    let back = builder.calc(Shl, &[top, dropped]);
    let sticky = builder.calc(Ne, &[back, value]);
    let [top, sticky, dropped] = [top, sticky, dropped].map(|value| builder.resize(value, 128, false));
    let top = builder.calc(Or, &[top, sticky]);
    let rounded = builder.convert(UToF, top, ty.clone());
    // One past the largest exponent is infinity.
    let exponent = with_constant(builder, UMin, dropped, EXPONENT_BIAS + 1);
    let exponent = with_constant(builder, Add, exponent, EXPONENT_BIAS);
    let scale = with_constant(builder, Shl, exponent, FRACTION_BITS);
    let factors = [convert_float(builder, rounded, Type::F128), builder.convert(Bitcast, scale, Type::F128)];
    let product = builder.calc(FMul, &factors);
    convert_float(builder, product, ty)
}

fn from_float(builder: &mut Builder, value: Value, ty: Type) -> Value {
    let quad = convert_float(builder, value, Type::F128);
    let bits = builder.convert(Bitcast, quad, Type::I128);
    let exponent = with_constant(builder, LShr, bits, FRACTION_BITS);
    let exponent = with_constant(builder, And, exponent, 0x7fff);
    let exponent = with_constant(builder, Sub, exponent, EXPONENT_BIAS + FRACTION_BITS);
    let fraction = builder.resize(bits, FRACTION_BITS as u32, false);
    let width = ty.bits().expect("an integer has a width");
    let (fraction, exponent, one) =
        (builder.resize(fraction, width, false), builder.resize(exponent, width, true), builder.int(ty, 1));
    let leading = with_constant(builder, Shl, one, FRACTION_BITS);
    let significand = builder.calc(Or, &[leading, fraction]);
    let (small, distance) = (with_constant(builder, Slt, exponent, 0), builder.calc(Abs, &[exponent]));
    let down = with_constant(builder, UMin, distance, FRACTION_BITS + 1);
    let arms = [small, builder.calc(LShr, &[significand, down]), builder.calc(Shl, &[significand, distance])];
    let magnitude = builder.calc(Select, &arms);
    with_sign_of(builder, magnitude, bits)
}

fn convert_float(builder: &mut Builder, value: Value, ty: Type) -> Value {
    if *builder.ty(value) == ty { value } else { builder.convert(FConvert, value, ty) }
}
