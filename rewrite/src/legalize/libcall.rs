//! The operations that libgcc and libm do: `f16`, `f128`, `frem`, 128-bit division and conversion, and the
//! general-dynamic model of thread-local storage.

use egg::Id;
use eggress_ir::typed::Calc::{self, *};
use eggress_ir::typed::{Call, Convention, Effects, Extension, Op, Shape, Signature};
use eggress_ir::{Float, Symbol, TlsModel, Type};

use crate::Error;
use crate::callconv::lower_call;
use crate::graph::{Body, Ids};

/// A call to a C function whose integers are `int` or wider.
pub fn call(body: &mut Body, name: &str, args: &[Id], result: Option<Type>, effects: Effects) -> Result<Ids, Error> {
    let params = args.iter().map(|&arg| body.ty(arg).clone());
    let mut signature = Signature { convention: Convention::Llvm, ..Signature::new(params, result) };
    let words = signature.params.iter_mut().chain(&mut signature.results).filter(|param| param.ty == Type::I32);
    words.for_each(|param| param.extension = Extension::Sign);
    let callee = body.op(Op::Address(Symbol::external(name)), Type::I64, &[]);
    lower_call(body, &Call { effects, ..signature.into() }, &[&[callee], args].concat())
}

/// The result of a pure operation, if it takes a call.
pub fn lower(body: &mut Body, op: &Op, args: &[Id], results: &[Type]) -> Result<Option<Id>, Error> {
    match op {
        Op::Address(symbol) if symbol.tls == Some(TlsModel::GeneralDynamic) => {
            let index = body.op(Op::TlsIndex(symbol.clone()), Type::I64, &[]);
            Ok(Some(call(body, "__tls_get_addr", &[index], Some(Type::I64), Effects::None)?[0]))
        }
        &Op::Calc(calc) if needs_call(calc, body.ty(args[0]).lane(), results[0].lane()) => {
            let (ty, mut lanes) = (&results[0], Ids::new());
            for index in 0..ty.member_count() {
                let args: Ids = args.iter().map(|&arg| body.extract(arg, index as u32)).collect();
                lanes.push(scalar(body, calc, &args, ty.lane())?);
            }
            Ok(Some(if ty.is_aggregate() {
                body.op(Op::Pack, ty.clone(), &lanes)
            } else {
                scalar(body, calc, args, ty)?
            }))
        }
        _ => Ok(None),
    }
}

fn needs_call(calc: Calc, from: &Type, to: &Type) -> bool {
    let soft = |ty: &Type| matches!(ty, Type::Float(Float::Half | Float::Quad));
    let wide = |ty: &Type| ty.bits() > Some(64);
    match calc.unflagged() {
        FRem => true,
        FNeg | FAbs | CopySign => false,
        SDiv | UDiv | SRem | URem => wide(from),
        FConvert | FToS | FToU | SToF | UToF => soft(from) || soft(to) || wide(from) || wide(to),
        _ => matches!(calc.shape(), Shape::Float | Shape::FloatTest) && soft(from),
    }
}

fn scalar(body: &mut Body, calc: Calc, args: &[Id], to: &Type) -> Result<Id, Error> {
    let (calc, from) = (calc.unflagged(), body.ty(args[0]).clone());
    if !needs_call(calc, &from, to) {
        return Ok(body.add(calc, to.clone(), args));
    }
    let is_half_conversion = calc == FConvert && (*to == Type::F16 || *to == Type::F32);
    if (from == Type::F16 || *to == Type::F16) && !is_half_conversion {
        // `f32` has enough bits that rounding twice does no harm, except after a fused product.
        let via = if calc == Fma { Type::F64 } else { Type::F32 };
        let widen = |&arg: &Id| match calc {
            _ if from != Type::F16 => Ok(arg),
            Fma => scalar(body, FConvert, &[arg], &Type::F64),
            _ => scalar(body, FConvert, &[arg], &Type::F32),
        };
        let args = args.iter().map(widen).collect::<Result<Ids, _>>()?;
        let result = scalar(body, calc, &args, if *to == Type::F16 { &via } else { to })?;
        return if *to == Type::F16 { scalar(body, FConvert, &[result], to) } else { Ok(result) };
    }
    let signed = matches!(calc, SDiv | SRem | FToS | SToF);
    let padded =
        |ty: &Type| if let Type::Int(bits) = ty { Type::Int(bits.next_power_of_two().max(32)) } else { ty.clone() };
    let (operand, result) = (padded(&from), padded(to));
    let args: Ids = args
        .iter()
        .map(|&arg| if let Type::Int(bits) = operand { body.resize(arg, bits, signed) } else { arg })
        .collect();
    let value = call(body, &routine(calc, &operand, &result), &args, Some(result), Effects::None)?[0];
    Ok(match (calc, to) {
        (FEq, _) => body.with_constant(Eq, value, 0),
        (FLt, _) => body.with_constant(Slt, value, 0),
        (FLe, _) => body.with_constant(Sle, value, 0),
        (_, &Type::Int(bits)) => body.resize(value, bits, false),
        _ => value,
    })
}

fn routine(calc: Calc, operand: &Type, result: &Type) -> String {
    let mode = |ty: &Type| match ty {
        Type::Float(float) => ["hf", "sf", "df", "tf"][*float as usize],
        Type::Int(32) => "si",
        Type::Int(64) => "di",
        _ => "ti",
    };
    let (from, to) = (mode(operand), mode(result));
    let libm = |name: &str| {
        format!("{name}{}", if let Type::Float(float) = operand { ["", "f", "", "l"][*float as usize] } else { "" })
    };
    match calc {
        FAdd | FSub | FMul | FDiv | SDiv => format!("__{}{from}3", &calc.name()[1..]),
        FEq | FLt | FLe => format!("__{}{from}2", &calc.name()[1..]),
        UDiv => format!("__udiv{from}3"),
        SRem => format!("__mod{from}3"),
        URem => format!("__umod{from}3"),
        FConvert if operand.bits() < result.bits() => format!("__extend{from}{to}2"),
        FConvert => format!("__trunc{from}{to}2"),
        FToS => format!("__fix{from}{to}"),
        FToU => format!("__fixuns{from}{to}"),
        SToF => format!("__float{from}{to}"),
        UToF => format!("__floatun{from}{to}"),
        FRem => libm("fmod"),
        FSqrt | FTrunc => libm(&calc.name()[1..]),
        _ => libm(calc.name()),
    }
}
