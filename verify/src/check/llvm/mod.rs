//! Writes a typed module as LLVM IR, so that the equivalence check can begin at the reader.
//!
//! It knows only what LLVM's instructions and common intrinsics express directly, under LLVM's convention. For a module
//! with anything else, such as inline assembly or a bit-field, it gives nothing.

mod body;
mod pure;

use std::collections::BTreeMap;
use std::fmt::Write;

use eggress_ir::target::Xlen;
use eggress_ir::{Body, Constant, Float, Language, Module, Symbol, Type};
use num_bigint::BigUint;

/// The text of a module, if LLVM has words for all of it. Functions and variables keep their order.
pub fn write(module: &Module) -> Option<String> {
    let layout = match module.target.xlen() {
        Xlen::Rv32 => "e-m:e-p:32:32-i64:64-n32-S128",
        Xlen::Rv64 => "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
    };
    let mut text = format!("target datalayout = \"{layout}\"\n");
    for global in &module.globals {
        let (kind, align) =
            (if global.constant { "constant" } else { "global" }, global.placement.align.unwrap_or(global.ty.align()));
        let contents = match &global.init {
            Constant::Bytes(bytes) if global.ty.is_aggregate() => {
                let padded = bytes.iter().copied().chain(std::iter::repeat(0)).take(global.ty.size() as usize);
                format!(
                    "[{} x i8] c\"{}\"",
                    global.ty.size(),
                    padded.map(|byte| format!("\\{byte:02X}")).collect::<String>()
                )
            }
            init => constant(&global.ty, init, module.target.xlen())?,
        };
        let _ = writeln!(text, "{} = dso_local {kind} {contents}, align {align}", name(&global.symbol)?);
    }
    let mut declarations = BTreeMap::new();
    for function in &module.functions {
        let Body::Typed(typed) = &function.body else { return None };
        if function.header != eggress_ir::Header::new(function.header.symbol.clone())
            || typed.values.values().any(Type::is_scalable)
        {
            return None;
        }
        text += &body::write(&name(&function.header.symbol)?, typed, &mut declarations)?;
    }
    for symbol in module
        .functions
        .iter()
        .map(|function| &function.header.symbol)
        .chain(module.globals.iter().map(|global| &global.symbol))
    {
        declarations.remove(&name(symbol)?);
    }
    (module.aliases.is_empty() && module.constructors.is_empty())
        .then(|| text + &declarations.into_values().collect::<String>())
}

fn name(symbol: &Symbol) -> Option<String> {
    let is_plain = symbol.name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') && symbol.tls.is_none();
    is_plain.then(|| format!("@\"{symbol}\""))
}

fn type_name(ty: &Type, xlen: Xlen) -> Option<String> {
    Some(match ty {
        // There LLVM aligns them to 8 bytes, and we to 16.
        Type::Int(65..) if xlen == Xlen::Rv32 => return None,
        Type::Int(bits) => format!("i{bits}"),
        Type::Float(format) => ["half", "float", "double", "fp128"][*format as usize].into(),
        Type::Ptr(_) => "ptr".into(),
        Type::Vector(lanes) => format!("<{} x {}>", lanes.len, type_name(&lanes.element, xlen)?),
        Type::Array(items) => format!("[{} x {}]", items.len, type_name(&items.element, xlen)?),
        Type::Record(record)
            if !record.spec.union && record.spec.align.is_none() && record.spec.language == Language::C =>
        {
            let fields =
                record.spec.fields.iter().map(|field| type_name(&field.ty, xlen).filter(|_| field.width.is_none()));
            braced(ty, &fields.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// The members of an aggregate, in its kind of brackets.
fn braced(ty: &Type, members: &[String]) -> String {
    let members = members.join(", ");
    match ty {
        Type::Record(record) if record.spec.packed => format!("<{{ {members} }}>"),
        Type::Record(_) => format!("{{ {members} }}"),
        _ => format!("[{members}]"),
    }
}

/// The type of a member as it is declared, which may be a pointer.
fn declared_member(ty: &Type, index: usize) -> Option<&Type> {
    match ty {
        Type::Record(record) => record.spec.fields.get(index).map(|field| &field.ty),
        Type::Array(items) | Type::Vector(items) => Some(&items.element),
        _ => None,
    }
}

/// A scalar with these bits, without its type.
fn literal(ty: &Type, bits: &BigUint) -> String {
    let limb = |index: usize| bits.iter_u64_digits().nth(index).unwrap_or(0);
    match ty {
        Type::Float(Float::Half) => format!("0xH{:04X}", limb(0)),
        // A single is written as the double of the same value, or of the same payload.
        Type::Float(Float::Single) => {
            let single = f32::from_bits(limb(0) as u32);
            let nan = (limb(0) >> 31) << 63 | 0x7ff << 52 | (limb(0) & 0x7f_ffff) << 29;
            format!("0x{:016X}", if single.is_nan() { nan } else { f64::from(single).to_bits() })
        }
        Type::Float(Float::Double) => format!("0x{:016X}", limb(0)),
        Type::Float(Float::Quad) => format!("0xL{:016X}{:016X}", limb(0), limb(1)),
        Type::Ptr(xlen) => format!("inttoptr (i{} {bits} to ptr)", xlen.bits()),
        _ => {
            use crate::meaning::Wrap;
            num_bigint::BigInt::from(bits.clone()).signed(ty.bits().unwrap_or(64) as usize).to_string()
        }
    }
}

/// An initialiser, with its type.
fn constant(ty: &Type, init: &Constant, xlen: Xlen) -> Option<String> {
    let value = match init {
        Constant::Zero => "zeroinitializer".into(),
        &Constant::Bits(bits) if !ty.is_aggregate() => literal(ty, &bits.into()),
        Constant::Bytes(bytes) if !ty.is_aggregate() => literal(ty, &BigUint::from_bytes_le(bytes)),
        Constant::Aggregate(parts) => {
            let parts = parts.iter().enumerate().map(|(index, part)| constant(declared_member(ty, index)?, part, xlen));
            braced(ty, &parts.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    };
    Some(format!("{} {value}", type_name(ty, xlen)?))
}
