//! The intrinsics on integers.

use eggress_ir::typed::{Builder, Calc};
use eggress_ir::{Type, Value};

pub fn three_way_compare(builder: &mut Builder, less: Calc, args: &[Value], bits: u32) -> Value {
    let sides = [[args[1], args[0]], [args[0], args[1]]].map(|operands| {
        let holds = builder.calc(less, &operands);
        builder.resize(holds, bits, false)
    });
    builder.calc(Calc::Sub, &sides)
}

pub fn saturating_shift(builder: &mut Builder, value: Value, amount: Value, signed: bool) -> Value {
    let shifted = builder.calc(Calc::Shl, &[value, amount]);
    let restored = builder.calc(if signed { Calc::AShr } else { Calc::LShr }, &[shifted, amount]);
    let is_exact = builder.calc(Calc::Eq, &[restored, value]);
    let mut bound = largest(builder, builder.ty(value).clone(), signed);
    if signed {
        let sign = builder.calc_with(Calc::AShr, value, i64::from(builder.lane_bits(value)) - 1);
        bound = builder.calc(Calc::Xor, &[bound, sign]);
    }
    builder.select(is_exact, shifted, bound)
}

/// The largest integer of a type.
pub fn largest(builder: &mut Builder, ty: Type, signed: bool) -> Value {
    if signed && *ty.lane() == Type::I1 {
        return builder.int(ty, 0);
    }
    let ones = builder.int(ty, -1);
    if signed { builder.calc_with(Calc::LShr, ones, 1) } else { ones }
}
