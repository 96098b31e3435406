//! The operations that libgcc and libm do: floats that no register holds, `frem`, products and quotients that the
//! machine lacks, wide conversions, and the general-dynamic model of thread-local storage.

use egg::Id;
use eggress_ir::target::{Extension, Target, Xlen};
use eggress_ir::typed::Calc::{self, *};
use eggress_ir::typed::{Call, Effects, Op, Shape, Signature};
use eggress_ir::{Symbol, TlsModel, Type};

use super::memory::{load_value, store_value};
use super::soft::divide_by_power;

use crate::Error;
use crate::callconv::{Copies, lower_call};
use crate::graph::{Body, Ids};

/// A call to a C function whose integers are `int` or wider.
pub fn call(body: &mut Body, name: &str, args: &[Id], result: Option<Type>, effects: Effects) -> Result<Ids, Error> {
    let (signature, word) =
        (Signature::library(args.iter().map(|&arg| body.ty(arg).clone()), result), body.word_type());
    let callee = body.op(Op::Address(Symbol::external(name)), word, &[]);
    lower_call(
        body,
        Copies { load: load_value, store: store_value },
        &Call { effects, ..signature.into() },
        &[&[callee], args].concat(),
    )
}

/// The result of a pure operation, if it takes a call.
pub fn lower(body: &mut Body, op: &Op, args: &[Id], results: &[Type]) -> Result<Option<Id>, Error> {
    match op {
        Op::Address(symbol) if symbol.tls == Some(TlsModel::GeneralDynamic) => {
            let word = body.word_type();
            let index = body.op(Op::TlsIndex(symbol.clone()), word.clone(), &[]);
            Ok(Some(call(body, "__tls_get_addr", &[index], Some(word), Effects::None)?[0]))
        }
        &Op::Calc(calc) if needs_call(calc, body.ty(args[0]).lane(), results[0].lane(), body.target()) => {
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

fn needs_call(calc: Calc, from: &Type, to: &Type, target: Target) -> bool {
    let is_soft = |ty: &Type| ty.is_float() && !target.holds(ty);
    let is_wide = |ty: &Type| ty.is_int() && ty.bits() > Some(target.xlen().bits());
    let has_halves = target.has(Extension::Zfhmin);
    match calc.unflagged() {
        FRem => true,
        FNeg | FAbs | CopySign | FMin | FMax => false,
        Mul => !target.has(Extension::M),
        SDiv | UDiv | SRem | URem | SDivW | UDivW | SRemW | URemW => is_wide(from) || !target.has(Extension::M),
        FConvert if has_halves && (from, to) == (&Type::F16, &Type::F32) => false,
        FConvert if has_halves && *to == Type::F16 => is_soft(from),
        FConvert | FToS | FToU | SToF | UToF => [from, to].into_iter().any(|ty| is_soft(ty) || is_wide(ty)),
        Floor | Ceil | FTrunc | Round | Rint if *from == Type::F64 && target.xlen() == Xlen::Rv32 => true,
        _ => matches!(calc.shape(), Shape::Float | Shape::FloatTest) && is_soft(from),
    }
}

fn scalar(body: &mut Body, calc: Calc, args: &[Id], to: &Type) -> Result<Id, Error> {
    let from = body.ty(args[0]).clone();
    let is_constant = |arg: &Id| body.constant(*arg).is_some();
    // Rules turn these into shifts and sums.
    let is_cheap = match calc {
        Mul | MulNsw => args.iter().any(is_constant),
        SDivExact => body.constant(args[1]).is_some_and(|divisor| divisor != 0),
        _ => false,
    };
    if is_cheap || !needs_call(calc, &from, to, body.target()) {
        return Ok(body.add(calc, to.clone(), args));
    }
    if let Some(&(_, plain)) =
        [(SDivW, SDiv), (UDivW, UDiv), (SRemW, SRem), (URemW, URem)].iter().find(|it| it.0 == calc)
    {
        let narrow: Ids = args.iter().map(|&arg| body.resize(arg, 32, false)).collect();
        let result = scalar(body, plain, &narrow, &Type::I32)?;
        return Ok(body.resize(result, 64, true));
    }
    let calc = calc.unflagged();
    if let Some(shifted) = args.get(1).and_then(|&divisor| divide_by_power(body, calc, args[0], divisor)) {
        return Ok(shifted);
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
    // libgcc has no integer arithmetic on less than a word.
    let least = if calc.shape() == Shape::Int { body.xlen() } else { 32 };
    let padded = |ty: &Type| match ty {
        Type::Int(bits) => Type::Int(bits.next_power_of_two().max(least)),
        _ => ty.clone(),
    };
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
        Mul | UDiv => format!("__{calc}{from}3"),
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
