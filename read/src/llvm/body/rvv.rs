//! The intrinsics of `riscv_vector.h`, from the table of instructions.
//!
//! An intrinsic's name gives a few rows, and its types pick one. Its arguments are: the old destination, the row's sources,
//! the mask, the rounding mode, the length, the policy, and for a tuple the element's width. Each has those that it needs.

use eggress_ir::rvv::{Inputs, Kind, Length, Row, Rvv, Trait};
use eggress_ir::target::Class;
use eggress_ir::typed::Op;
use eggress_ir::{Type, Value};

use super::Translator;
use super::call::CallSite;
use super::intrinsics::wrong_types;
use crate::Result;
use crate::llvm::operand::{Operand, Term};

/// The mode that leaves `frm` as it is.
const DYNAMIC: i64 = 7;
const TAIL_AGNOSTIC: i64 = 1;
const MASK_AGNOSTIC: i64 = 2;

/// The name of the plain access, and the number of fields, for one such as `vlsseg3`.
fn without_segment(name: &str) -> (String, u8) {
    let Some((way, rest)) = name.split_once("seg") else { return (name.into(), 1) };
    let (count, ending) = rest.split_at_checked(1).unwrap_or_default();
    (format!("{way}{}{ending}", if way.ends_with('x') { "ei" } else { "e" }), count.parse().unwrap_or(0))
}

/// The rows that a name may stand for.
fn rows(name: &str) -> impl Iterator<Item = Row> {
    let endings = [".carry.in", ".borrow.in", ".w"];
    let stem = endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    Row::all().filter(move |row| {
        let is_named = row.name() == name || row.name().rsplit_once('.').is_some_and(|(own, _)| own == stem);
        is_named && row.name().starts_with('v') && !row.info().sources.contains(&Kind::Immediate)
    })
}

/// Reads the arguments as those of one row. `None` if they are not.
fn interpret<'a, 's>(
    row: Row,
    (fields, masked): (u8, bool),
    mut args: &'a [&'a Operand<'s>],
    results: &[&Type],
) -> Option<(Rvv, Inputs<&'a Operand<'s>>)> {
    let info = row.info();
    let segment_bits =
        if fields > 1 { Some(1u32.checked_shl(args.split_off_last()?.literal()? as u32)?) } else { None };
    let mut rest = args.iter().copied();
    let mut next_if = |is_there: bool| if is_there { rest.next().map(Some) } else { Some(None) };
    let dest = next_if(info.result.is_some_and(|kind| kind.is_vector() && (kind != Kind::Mask || masked)))?;
    let sources = info.sources.iter().map(|_| next_if(true)?).collect::<Option<_>>()?;
    let mask = next_if(masked)?;
    let rounding = next_if(row.is(Trait::RoundsFloat) || row.is(Trait::RoundsFixed))?;
    let length = next_if(!row.is(Trait::NoLength))?;
    let policy = rest.next().map_or(Some(0), Operand::literal)?;
    let rounding = rounding.map_or(Some(DYNAMIC), Operand::literal).filter(|_| rest.next().is_none())?;

    let mut inputs = Inputs { dest, sources, mask, length };
    let open = Rvv { fields, ..Rvv::new(row, 8, 8) }.taking(&inputs);
    let operands = open.operands().iter().zip(inputs.iter().map(|operand| &operand.ty)).collect::<Vec<_>>();
    let typed: Vec<(Kind, &Type)> = open.results().zip(results.iter().copied()).chain(operands).collect();
    let width = |ty: &Type| ty.lane().bits().unwrap_or(0);
    let elements = typed.iter().find_map(|&(kind, ty)| {
        let Kind::Elements(scale) = kind else { return None };
        let (vector, bits) = (ty.as_scalable()?, segment_bits.unwrap_or(width(ty)));
        Some(((bits << 3) >> (scale + 3), (vector.lanes * width(ty)).checked_div(bits)?))
    });
    let (sew, lanes) = elements.or_else(|| typed.iter().find_map(|(_, ty)| Some((8, ty.as_scalable()?.lanes))))?;
    if !(1..=512).contains(&sew.checked_mul(lanes)?) {
        return None;
    }
    let index_bits = typed.iter().find(|pair| pair.0 == Kind::Indices).map_or(0, |pair| width(pair.1) as u8);
    let is_defined = dest.is_some_and(|dest| !matches!(dest.term, Term::Undef));
    let rvv = Rvv {
        fields,
        index_bits,
        rounding: (rounding != DYNAMIC).then_some(rounding as u8),
        keeps_tail: is_defined && policy & TAIL_AGNOSTIC == 0 && info.result != Some(Kind::Mask),
        keeps_masked: is_defined && masked && policy & MASK_AGNOSTIC == 0,
        ..Rvv::new(row, sew, lanes)
    };
    let has_its_type = |&(kind, ty): &(Kind, &Type)| match (kind, ty.as_scalable()) {
        (Kind::Elements(_), Some(vector)) if fields > 1 => vector.fields == fields,
        (Kind::First(_), Some(_)) => rvv.element_bits(kind) == Some(width(ty)),
        (_, Some(vector)) => rvv.element_bits(kind) == Some(width(ty)) && vector.lanes == lanes,
        (Kind::Float, None) => ty.is_float() && width(ty) == sew,
        _ => !kind.is_vector() && !ty.is_aggregate() && width(ty) <= 64,
    };
    let reads_dest =
        rvv.keeps_tail || rvv.keeps_masked || row.is(Trait::Accumulates) || row.name().starts_with("vslideup");
    inputs.dest = dest.filter(|_| reads_dest);
    let rvv = rvv.taking(&inputs);
    let classes = |types: &mut dyn Iterator<Item = &Type>| types.map(Type::class).collect::<Option<Vec<Class>>>();
    let operands = classes(&mut inputs.iter().map(|operand| &operand.ty))?;
    let fits = rvv.check(&classes(&mut results.iter().copied())?, &operands).is_ok() && typed.iter().all(has_its_type);
    fits.then_some((rvv, inputs))
}

impl<'s> Translator<'_, 's> {
    /// `name` is what follows `llvm.riscv.`.
    pub fn rvv(&mut self, name: &str, site: &CallSite<'s>) -> Result<Option<Value>> {
        let args: Vec<&Operand> = site.args.iter().map(|arg| &arg.operand).collect();
        match name {
            "vsetvli" | "vsetvlimax" => return self.set_length(site, &args).map(Some),
            "tuple.insert" | "tuple.extract" => return self.tuple_field(site, &args).map(Some),
            _ => {}
        }
        let (name, masked) = name.strip_suffix(".mask").map_or((name, false), |plain| (plain, true));
        let (name, fields) = without_segment(name);
        let mut candidates = rows(&name).peekable();
        if candidates.peek().is_none() || matches!(&*name, "vsetvl" | "vlenb") {
            return Err(self.unknown_intrinsic(site));
        }
        let results: Vec<&Type> = match &site.result {
            Some(Type::Record(record)) => record.spec.fields.iter().map(|field| &field.ty).collect(),
            result => result.iter().collect(),
        };
        // No instruction compares so with a scalar, which is therefore splat.
        let scalar = args.iter().position(|arg| !arg.ty.is_scalable()).filter(|_| name.starts_with("vmsge"));
        let splat = scalar.filter(|&at| at == 1 + usize::from(masked)).map(|at| {
            let term = Term::Splat(Box::new(args[at].clone()));
            (at, Operand { ty: args[at - 1].ty.clone(), term, span: args[at].span })
        });
        let mut args = args;
        if let Some((at, splat)) = &splat {
            args[*at].require_lane_of(&splat.ty)?;
            args[*at] = splat;
        }
        let found = candidates.find_map(|row| interpret(row, (fields, masked), &args, &results));
        let (rvv, inputs) = found.ok_or_else(|| wrong_types(site))?;
        let operands: Vec<_> = self.values(inputs.iter())?.into_iter().map(|value| self.in_register(value)).collect();
        let in_registers = results.iter().map(|&ty| if ty.is_int() { Type::I64 } else { ty.clone() });
        Ok(match self.out.inst(Op::Rvv(rvv), &operands, in_registers)[..] {
            [loaded, length] => Some(self.pair(loaded, length)),
            [scalar] if results[0].is_int() => Some(self.out.resize(scalar, results[0].bits().unwrap_or(64), true)),
            ref values => values.first().copied(),
        })
    }

    /// An integer as a word. The instruction reads only its own bits, so the extension is the one that costs nothing.
    fn in_register(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.is_int() { self.out.resize(value, 64, ty == Type::I32) } else { value }
    }

    fn set_length(&mut self, site: &CallSite<'s>, args: &[&Operand<'s>]) -> Result<Value> {
        let [wanted @ .., width, group] = args else { return Err(wrong_types(site)) };
        let (Some(width @ 0..4), Some(group @ 0..8)) = (width.literal(), group.literal()) else {
            return Err(wrong_types(site));
        };
        let length = if wanted.is_empty() { Length::Max } else { Length::Operand };
        let rvv = Rvv { sew: 8 << width, lmul: (group as i8) << 5 >> 5, length, ..Rvv::untyped("vsetvl") };
        let is_word = |operand: &&Operand| operand.ty == Type::I64;
        if !wanted.iter().all(is_word) || rvv.check(&[Class::Int], &vec![Class::Int; wanted.len()]).is_err() {
            return Err(wrong_types(site));
        }
        let wanted = self.values(wanted.iter().copied())?;
        Ok(self.out.value(Op::Rvv(rvv), &wanted, Type::I64))
    }

    fn tuple_field(&mut self, site: &CallSite<'s>, args: &[&Operand<'s>]) -> Result<Value> {
        let (Some(result), [tuple, field @ .., index]) = (&site.result, args) else { return Err(wrong_types(site)) };
        let first = tuple
            .ty
            .class()
            .and_then(Class::group)
            .zip(index.literal())
            .map(|(group, index)| index.saturating_mul(group.size().into()));
        let imm = first.and_then(|first| i8::try_from(first).ok()).ok_or_else(|| wrong_types(site))?;
        let rvv =
            Rvv { imm, has_dest: !field.is_empty(), ..Rvv::untyped(if field.is_empty() { "get" } else { "set" }) };
        let operands = &args[..args.len() - 1];
        let classes: Option<Vec<_>> = operands.iter().map(|operand| operand.ty.class()).collect();
        if result.class().zip(classes).is_none_or(|(result, classes)| rvv.check(&[result], &classes).is_err()) {
            return Err(wrong_types(site));
        }
        let operands = self.values(operands.iter().copied())?;
        Ok(self.out.value(Op::Rvv(rvv), &operands, result.clone()))
    }
}
