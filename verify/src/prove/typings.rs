//! The machines and the types at which a rule is proved.

use eggress_ir::rule::{Equation, Expr, Instance, MEMORY};
use eggress_ir::target::{Extension, Isa, Target, Xlen};
use eggress_ir::{Field, Float, RecordSpec, Type};

/// 24 and 100 stand for the odd widths.
pub const USUAL_WIDTHS: [u32; 9] = [1, 4, 8, 16, 24, 32, 64, 100, 128];

/// Integers of these widths, the floats, and aggregates with padding, nesting, bit-fields, lanes and member pointers.
pub fn candidates(widths: &[u32], target: Target) -> Vec<Type> {
    let bit_field = |width| Field { ty: Type::I32, width: Some(width) };
    let aggregates = [
        Type::tuple([Type::Ptr(target.xlen()), Type::Ptr(target.xlen())]),
        Type::tuple([Type::I8, Type::I32, Type::I8]),
        Type::tuple([Type::F32, Type::tuple([Type::I8, Type::I32, Type::I8])]),
        Type::tuple([Type::I16, Type::DataMember(target.xlen())]),
        Type::record(RecordSpec { fields: vec![bit_field(4), bit_field(1), bit_field(24)], ..RecordSpec::default() }),
        Type::array(Type::I16, 3),
        Type::vector(Type::Int(4), 4),
        Type::DataMember(target.xlen()),
    ];
    widths
        .iter()
        .map(|&width| Type::Int(width))
        .chain(Float::ALL.iter().map(|&float| Type::Float(float)))
        .chain(aggregates)
        .collect()
}

/// Both widths, with and without each extension that the rule asks about. They have every other extension that they
/// can, so as to have the rule's instructions.
pub fn machines(equation: &Equation) -> Vec<Target> {
    let is_asked = |extension: &&Extension| equation.expressions().any(|expr| *expr == Expr::Has(**extension));
    let mut absences: Vec<Vec<Extension>> = vec![Vec::new()];
    for &extension in Extension::ALL.iter().filter(is_asked).filter(|&&extension| extension != Extension::I) {
        absences.extend(absences.iter().map(|absent| [&absent[..], &[extension]].concat()).collect::<Vec<_>>());
    }
    let machine = |xlen, absent: &[Extension]| {
        let is_allowed = |name: &&str| !absent.iter().any(|&other| Isa::base(xlen).with([*name]).has(other));
        Target::linux(Isa::base(xlen).with(Extension::ALL.iter().map(|extension| extension.name()).filter(is_allowed)))
    };
    Xlen::ALL.iter().rev().flat_map(|&xlen| absences.iter().map(move |absent| machine(xlen, absent))).collect()
}

/// The types of an instance in a few words, such as `i32/i8`. That of a test is left out unless it is the only one.
pub fn typing(instance: &Instance) -> String {
    let mut names: Vec<String> = Vec::new();
    for name in instance.types.iter().filter(|&ty| *ty != MEMORY && *ty != Type::I1).map(Type::to_string) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() { Type::I1.to_string() } else { names.join("/") }
}
