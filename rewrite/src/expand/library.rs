//! The intrinsics that become calls of the C library or of libgcc, on some targets at least.

use eggress_ir::target::{Extension, System};
use eggress_ir::typed::{Access, Builder, Calc, Call, Effects, Intrinsic, Op};
use eggress_ir::{Edge, Float, InlineAsm, Symbol, Type, Value};

use super::float::format;

/// Maps `FLT_ROUNDS` to the `frm` register and back, four bits an entry: 0 and 1 swap, as do 2 and 3; 4 stays.
const ROUNDING_MODES: i64 = 0x42301;
/// In `FLT_ROUNDS`.
const TO_NEAREST: i64 = 1;

pub fn lower(builder: &mut Builder, intrinsic: Intrinsic, args: &[Value]) -> Vec<Value> {
    match intrinsic {
        Intrinsic::Sqrt => vec![square_root(builder, args[0])],
        Intrinsic::PowI => {
            vec![call_by_format(builder, ["__powisf2", "__powidf2", "__powitf2"], args, Effects::None.into())]
        }
        Intrinsic::LdExp => {
            let mut exponent = args[1];
            if builder.lane_bits(exponent) > 32 {
                exponent = builder.calc_with(Calc::SMin, exponent, i32::MAX.into());
                exponent = builder.calc_with(Calc::SMax, exponent, i32::MIN.into());
            }
            let exponent = builder.resize(exponent, 32, true);
            vec![math(builder, "ldexp", &[args[0], exponent], Effects::None.into())]
        }
        Intrinsic::FrExp => split(builder, "frexp", args[0], Type::I32),
        Intrinsic::ModF => split(builder, "modf", args[0], builder.ty(args[0]).clone()),
        Intrinsic::GetRounding => vec![get_rounding(builder)],
        Intrinsic::SetRounding => {
            set_rounding(builder, args[0]);
            Vec::new()
        }
        Intrinsic::ClearCache => {
            let (name, args) = match builder.function.target.system {
                // The last argument asks for all threads.
                System::Linux => ("__riscv_flush_icache", vec![args[0], args[1], builder.word(0)]),
                System::BareMetal => ("__clear_cache", args.to_vec()),
            };
            builder.library_call(Symbol::external(name), &args, None, Call::default());
            Vec::new()
        }
        _ => vec![math(builder, intrinsic.name(), args, Effects::None.into())],
    }
}

/// A function of the C library, by its name for `double`.
pub fn math(builder: &mut Builder, name: &str, args: &[Value], call: Call) -> Value {
    call_by_format(builder, [&format!("{name}f"), name, &format!("{name}l")], args, call)
}

/// Calls one of three functions, for `float`, `double` and `long double`, on each lane. Halves go through `float`.
fn call_by_format(builder: &mut Builder, names: [&str; 3], args: &[Value], call: Call) -> Value {
    let format = format(builder, args[0]);
    let wide = Type::Float(format.max(Float::Single));
    let callee = Symbol::external(names[(format as usize).saturating_sub(1)]);
    builder.map_lanes(args, |builder, lanes| {
        let mut args = lanes.to_vec();
        for arg in &mut args {
            if builder.ty(*arg).is_float() {
                *arg = builder.convert_lanes(Calc::FConvert, *arg, wide.clone());
            }
        }
        let result = builder.library_call(callee.clone(), &args, Some(wide.clone()), call.clone());
        builder.convert_lanes(Calc::FConvert, result.expect("it has a result"), Type::Float(format))
    })
}

/// Where an instruction takes the root, the call is needed only if that is no number, to set `errno`.
fn square_root(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.ty(value).clone();
    if !builder.function.target.holds(&ty) {
        return math(builder, "sqrt", &[value], Call::default());
    }
    let root = builder.calc(Calc::FSqrt, &[value]);
    let is_number = builder.ordered(root, root);
    let (library, done) = (builder.function.add_block([]), builder.function.add_block([ty]));
    builder.branch(is_number, Edge::new(done, vec![root]), Edge::new(library, Vec::new()));
    builder.block = library;
    let result = math(builder, "sqrt", &[value], Call { cold: true, ..Call::default() });
    builder.jump(done, &[result]);
    builder.block = done;
    builder.function.blocks[done].params[0]
}

/// `frexp` or `modf`, which give their second result through a pointer.
fn split(builder: &mut Builder, name: &str, value: Value, second: Type) -> Vec<Value> {
    let stored = if second == Type::F16 { Type::F32 } else { second.clone() };
    let buffer = builder.temporary(stored.size(), stored.align());
    let first = math(builder, name, &[value, buffer], Call::default());
    let loaded = builder.load(stored.clone(), buffer, Access::aligned(stored.align()));
    vec![first, builder.convert_lanes(Calc::FConvert, loaded, second)]
}

fn translate_rounding_mode(builder: &mut Builder, mode: Value) -> Value {
    let (table, shift) = (builder.word(ROUNDING_MODES), builder.calc_with(Calc::Shl, mode, 2));
    let entry = builder.calc(Calc::LShr, &[table, shift]);
    builder.calc_with(Calc::And, entry, 7)
}

fn get_rounding(builder: &mut Builder) -> Value {
    if !builder.function.target.has(Extension::F) {
        return builder.int(Type::I32, TO_NEAREST);
    }
    let mode = builder.value(Op::Asm(InlineAsm::reading("frrm ", "").into()), &[], builder.word_type());
    let mode = translate_rounding_mode(builder, mode);
    builder.resize(mode, 32, false)
}

fn set_rounding(builder: &mut Builder, mode: Value) {
    let mode = builder.resize_to_word(mode, false);
    let mode = translate_rounding_mode(builder, mode);
    builder.effect(Op::Asm(InlineAsm::writing("fsrm ").into()), &[mode]);
}
