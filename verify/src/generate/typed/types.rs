//! Random types and initialisers.

use eggress_ir::target::Xlen;
use eggress_ir::typed::Convention;
use eggress_ir::{Constant, Field, Float, Language, RecordSpec, Type};

use crate::Dice;
use crate::meaning::Datum;

/// The types of one program: `i32`, `i64`, and one or two families more. A type occurs as often as it should be chosen.
pub fn palette(dice: &mut Dice, convention: Convention, xlen: Xlen) -> Vec<Type> {
    let mut types = vec![Type::I32, Type::I32, Type::I64, xlen.word()];
    for _ in 0..=dice.below(2) {
        let family = match dice.below(20) {
            0..2 => vec![],
            2..5 => vec![Type::I8, Type::I16, Type::I1],
            5..7 => vec![Type::Int(1 + dice.below(63) as u32); 3],
            7 => vec![Type::I128; 2],
            8 => vec![Type::Int(dice.choose(&[65, 72, 96, 127, 129, 136, 192, 200])); 2],
            9..12 => vec![Type::F32, Type::F64, dice.choose(&[Type::F32, Type::F64])],
            12 => {
                vec![dice.choose(&[Type::F16, Type::F128]), dice.choose(&[Type::F16, Type::F32, Type::F64, Type::F128])]
            }
            13 => {
                let lane = dice.choose(&[Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64]);
                vec![Type::vector(lane, dice.choose(&[1, 2, 2, 3, 4])); 2]
            }
            14..16 if convention == Convention::Source => {
                vec![Type::DataMember(xlen), Type::Method(xlen)]
            }
            _ => vec![aggregate(dice, convention, xlen, 0); 3],
        };
        types.extend(family);
    }
    types
}

fn field(dice: &mut Dice, convention: Convention, xlen: Xlen, depth: u32) -> Type {
    match dice.below(20) {
        0..3 if depth < 2 => aggregate(dice, convention, xlen, depth + 1),
        3 if convention == Convention::Source => dice.choose(&[Type::DataMember(xlen), Type::Method(xlen)]),
        4 => dice.choose(&[Type::I128, Type::F128, Type::F16, Type::I1, Type::Ptr(xlen), Type::Ptr(xlen)]),
        _ => dice.choose(&[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::F32, Type::F32, Type::F64]),
    }
}

/// Under LLVM's convention there are only arrays and plain or packed structs.
fn aggregate(dice: &mut Dice, convention: Convention, xlen: Xlen, depth: u32) -> Type {
    let is_source = convention == Convention::Source;
    let count = dice.choose(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 4]) >> (depth / 2);
    match dice.below(10) {
        0 => return Type::array(field(dice, convention, xlen, depth), count),
        1 if is_source => return Type::Complex(dice.choose(&[Float::Single, Float::Double, Float::Quad])),
        2 if is_source => {
            let fields = (0..count).map(|_| dice.choose(&[Type::I8, Type::I32, Type::F32, Type::F64]).into()).collect();
            return Type::record(RecordSpec { fields, union: true, ..RecordSpec::default() });
        }
        _ => {}
    }
    let member = |_| {
        if !(is_source && dice.percent(15)) {
            return field(dice, convention, xlen, depth).into();
        }
        let bits = dice.choose(&[8, 16, 32, 32, 64]);
        Field {
            ty: Type::Int(bits),
            width: Some(if dice.percent(15) { 0 } else { 1 + dice.below(bits.into()) as u32 }),
        }
    };
    let fields = (0..count).map(member).collect();
    let mut spec = RecordSpec { fields, packed: dice.percent(12), ..RecordSpec::default() };
    if is_source {
        spec.align = dice.percent(10).then(|| dice.choose(&[8, 16, 32]));
        spec.language = dice.choose(&[Language::C, Language::C, Language::Cxx]);
        if depth == 0 && dice.percent(8) {
            spec.language = Language::CxxNonTrivial;
        }
    }
    Type::record(spec)
}

/// Whether every bit of the type belongs to a number, so that any part of it may be read as any type.
pub fn is_dense(ty: &Type) -> bool {
    fn number_bits(ty: &Type) -> u64 {
        let whole_bytes = ty.bits().filter(|bits| bits % 8 == 0);
        if ty.is_aggregate() {
            ty.members().map(|(member, _)| number_bits(&member)).sum()
        } else {
            whole_bytes.unwrap_or(0).into()
        }
    }
    ty.size() > 0 && number_bits(ty) == ty.size() * 8
}

pub fn initialiser(ty: &Type, dice: &mut Dice) -> Constant {
    match ty {
        Type::DataMember(_) | Type::Method(_) if dice.percent(30) => Constant::Zero,
        Type::Method(_) => {
            Constant::Aggregate(vec![Constant::Bits(dice.below(3) * 8 + 1), Constant::Bits(dice.below(2) * 8)])
        }
        Type::DataMember(_) => Constant::Bits(dice.below(3) * 8),
        _ if ty.is_aggregate() && dice.percent(10) => Constant::Zero,
        _ if ty.is_aggregate() && !matches!(ty, Type::Vector(_)) => {
            Constant::Aggregate(ty.members().map(|(member, _)| initialiser(&member, dice)).collect())
        }
        _ => match Datum::build(ty, 0, &mut |ty, _| Datum::random(ty, dice)) {
            Datum::Narrow(bits) => Constant::Bits(bits),
            wide => {
                let mut bytes = vec![0; ty.store_size() as usize];
                wide.encode(ty, &mut bytes);
                Constant::Bytes(bytes)
            }
        },
    }
}
