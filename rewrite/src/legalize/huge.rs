//! Arithmetic on more than two words, for which libgcc has nothing, and the operations that come down to a wider
//! product or a division.

use eggress_ir::target::Extension;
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
        let (two_words, multiplies) = (2 * function.target.xlen().bits(), function.target.has(Extension::M));
        match calc.unflagged() {
            SDiv | UDiv | SRem | URem | SToF | UToF => width(inst.args[0]) > two_words,
            FToS | FToU => width(inst.results[0]) > two_words,
            FShl | FShr | RotL | RotR => !width(inst.results[0]).is_power_of_two(),
            Mul => !multiplies && width(inst.results[0]) > two_words,
            MulHs | MulHu | SMulOverflows | UMulOverflows => !multiplies,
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
        return builder.map_lanes(args, |builder, lanes| builder.value(inst.op.clone(), lanes, ty.lane().clone()));
    }
    match calc.unflagged() {
        FShl | FShr => funnel_shift(builder, *calc, args),
        calc @ (RotL | RotR) => {
            funnel_shift(builder, if calc == RotL { FShl } else { FShr }, &[args[0], args[0], args[1]])
        }
        Mul => multiply(builder, args[0], args[1]),
        calc @ (MulHs | MulHu | SMulOverflows | UMulOverflows) => {
            let (width, signed) = (builder.lane_bits(args[0]), matches!(calc, MulHs | SMulOverflows));
            let factors = [args[0], args[1]].map(|factor| builder.resize(factor, 2 * width, signed));
            let product = builder.calc(Mul, &factors);
            if calc.is_test() {
                let low = builder.resize(product, width, false);
                let extended = builder.resize(low, 2 * width, signed);
                return builder.calc(Ne, &[product, extended]);
            }
            let high = builder.calc_with(LShr, product, width.into());
            builder.resize(high, width, false)
        }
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

fn with_sign_of(builder: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let negative = builder.calc_with(Slt, sign, 0);
    let negated = if builder.ty(magnitude).is_float() {
        builder.calc(FNeg, &[magnitude])
    } else {
        let zero = builder.int(builder.ty(magnitude).clone(), 0);
        builder.calc(Sub, &[zero, magnitude])
    };
    builder.calc(Select, &[negative, negated, magnitude])
}

fn funnel_shift(builder: &mut Builder, calc: Calc, args: &[Value]) -> Value {
    let width = builder.ty(args[0]).bits().expect("an integer has a width");
    let amount = builder.calc_with(URem, args[2], width.into());
    let [high, low, amount] = [args[0], args[1], amount].map(|value| builder.resize(value, width * 2, false));
    let high = builder.calc_with(Shl, high, width.into());
    let pair = builder.calc(Or, &[high, low]);
    let shifted = builder.calc(if calc == FShl { Shl } else { LShr }, &[pair, amount]);
    let result = builder.calc_with(LShr, shifted, if calc == FShl { width.into() } else { 0 });
    builder.resize(result, width, false)
}

/// Long multiplication, a bit of the second factor per round.
fn multiply(builder: &mut Builder, a: Value, b: Value) -> Value {
    let ty = builder.ty(a).clone();
    let (round, done) = (builder.function.add_block(vec![ty.clone(); 3]), builder.function.add_block([]));
    let zero = builder.int(ty, 0);
    // A loop may not branch on poison, which a product only passes on.
    let start = [a, builder.calc(Freeze, &[b]), zero];
    builder.jump(round, &start);

    builder.block = round;
    let [term, bits, sum] = builder.function.blocks[round].params[..] else { unreachable!("it has three") };
    let bit = builder.resize(bits, 1, false);
    let mask = builder.resize(bit, builder.lane_bits(term), true);
    let wanted = builder.calc(And, &[term, mask]);
    let next =
        vec![builder.calc_with(Shl, term, 1), builder.calc_with(LShr, bits, 1), builder.calc(Add, &[sum, wanted])];
    let (more, product) = (builder.calc_with(Ne, next[1], 0), next[2]);
    builder.branch(more, Edge::new(round, next), Edge::new(done, Vec::new()));
    builder.block = done;
    product
}

/// Long division, a bit per round: the dividend shifts out into the remainder as the quotient shifts in.
fn divide(builder: &mut Builder, dividend: Value, divisor: Value) -> (Value, Value) {
    let ty = builder.ty(dividend).clone();
    let width = ty.bits().expect("an integer has a width");
    let (round, done) =
        (builder.function.add_block([ty.clone(), ty.clone(), builder.word_type()]), builder.function.add_block([]));
    let start = [dividend, builder.int(ty, 0), builder.word(width.into())];
    builder.jump(round, &start);
    builder.block = round;
    let [bits, remainder, left] = builder.function.blocks[round].params[..] else { unreachable!("it has three") };
    let (top, doubled) = (builder.calc_with(LShr, bits, i64::from(width) - 1), builder.calc_with(Shl, remainder, 1));
    let partial = builder.calc(Or, &[doubled, top]);
    let (fits, reduced) = (builder.calc(Ule, &[divisor, partial]), builder.calc(Sub, &[partial, divisor]));
    let remainder = builder.calc(Select, &[fits, reduced, partial]);
    let (digit, shifted) = (builder.resize(fits, width, false), builder.calc_with(Shl, bits, 1));
    let (quotient, left) = (builder.calc(Or, &[shifted, digit]), builder.offset(left, -1));
    let more = builder.calc_with(Ne, left, 0);
    builder.branch(more, Edge::new(round, vec![quotient, remainder, left]), Edge::new(done, Vec::new()));
    builder.block = done;
    (quotient, remainder)
}

/// Converts the top bits, with a sticky bit for the rest so that they round alike, and scales exactly in `f128`.
fn to_float(builder: &mut Builder, value: Value, ty: Type) -> Value {
    let two_words = 2 * builder.function.target.xlen().bits();
    let kept = if ty == Type::F128 { 128 } else { two_words };
    let value = builder.resize(value, builder.lane_bits(value).max(kept), false);
    let int = builder.ty(value).clone();
    let zeros = builder.calc(Clz, &[value]);
    let excess = builder.int(int, i64::from(builder.lane_bits(value) - kept));
    let dropped = builder.calc(USubSat, &[excess, zeros]);
    let top = builder.calc(LShr, &[value, dropped]);
    let back = builder.calc(Shl, &[top, dropped]);
    let sticky = builder.calc(Ne, &[back, value]);
    let [top, sticky] = [top, sticky].map(|value| builder.resize(value, kept, false));
    let (top, dropped) = (builder.calc(Or, &[top, sticky]), builder.resize(dropped, 128, false));
    let rounded = if kept > two_words { quad_by_halves(builder, top) } else { builder.convert(UToF, top, ty.clone()) };
    // One past the largest exponent is infinity.
    let exponent = builder.calc_with(UMin, dropped, EXPONENT_BIAS + 1);
    let exponent = builder.calc_with(Add, exponent, EXPONENT_BIAS);
    let scale = builder.calc_with(Shl, exponent, FRACTION_BITS);
    let factors = [convert_float(builder, rounded, Type::F128), builder.convert(Bitcast, scale, Type::F128)];
    let product = builder.calc(FMul, &factors);
    convert_float(builder, product, ty)
}

/// An `i128` as an `f128`. Each half converts exactly, so only their sum is rounded.
fn quad_by_halves(builder: &mut Builder, value: Value) -> Value {
    let halves = [value, builder.calc_with(LShr, value, 64)];
    let [low, high] = halves.map(|half| {
        let half = builder.resize(half, 64, false);
        builder.convert(UToF, half, Type::F128)
    });
    let scale = builder.bit_pattern(&Type::F128, ((EXPONENT_BIAS + 64) as u128) << FRACTION_BITS);
    let high = builder.calc(FMul, &[high, scale]);
    builder.calc(FAdd, &[high, low])
}

fn from_float(builder: &mut Builder, value: Value, result: Type) -> Value {
    let result_bits = result.bits().expect("an integer has a width");
    let (width, ty) = (result_bits.max(128), Type::Int(result_bits.max(128)));
    let quad = convert_float(builder, value, Type::F128);
    let bits = builder.convert(Bitcast, quad, Type::I128);
    let exponent = builder.calc_with(LShr, bits, FRACTION_BITS);
    let exponent = builder.calc_with(And, exponent, 0x7fff);
    let exponent = builder.calc_with(Sub, exponent, EXPONENT_BIAS + FRACTION_BITS);
    let fraction = builder.resize(bits, FRACTION_BITS as u32, false);
    let (fraction, exponent, one) =
        (builder.resize(fraction, width, false), builder.resize(exponent, width, true), builder.int(ty, 1));
    let leading = builder.calc_with(Shl, one, FRACTION_BITS);
    let significand = builder.calc(Or, &[leading, fraction]);
    let (small, distance) = (builder.calc_with(Slt, exponent, 0), builder.calc(Abs, &[exponent]));
    let down = builder.calc_with(UMin, distance, FRACTION_BITS + 1);
    let arms = [small, builder.calc(LShr, &[significand, down]), builder.calc(Shl, &[significand, distance])];
    let magnitude = builder.calc(Select, &arms);
    let magnitude = builder.resize(magnitude, result_bits, false);
    with_sign_of(builder, magnitude, bits)
}

fn convert_float(builder: &mut Builder, value: Value, ty: Type) -> Value {
    if *builder.ty(value) == ty { value } else { builder.convert(FConvert, value, ty) }
}
