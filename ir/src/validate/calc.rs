//! The types of the pure operations.

use super::{Check, count};
use crate::Type;
use crate::target::Xlen;
use crate::typed::{Calc, Shape};

/// Checks a list of types against those expected. `what` is "operand", "result" or the like.
pub(super) fn types(what: &str, found: &[&Type], expected: &[&Type]) -> Check {
    count(what, found.len(), expected.len())?;
    for (index, (ty, expected)) in found.iter().zip(expected).enumerate() {
        let which = || if found.len() == 1 { format!("the {what}") } else { format!("{what} {}", index + 1) };
        ensure!(ty == expected, "{} has type {ty}, but must be {expected}", which());
    }
    Ok(())
}

/// The type of a test's result and of a condition.
pub(super) fn truth(xlen: Xlen, legalized: bool) -> Type {
    if legalized { xlen.word() } else { Type::I1 }
}

pub(super) fn check(calc: Calc, args: &[&Type], result: &Type, xlen: Xlen, legalized: bool) -> Check {
    count("operand", args.len(), calc.arity())?;
    let (first, word) = (args[0], &xlen.word());
    ensure!(!legalized || !args.iter().chain([&result]).any(|ty| ty.is_scalable()), "`vectors` lowers this");
    let all = |ty: &Type| types("operand", args, &[ty; 3][..args.len()]);
    match calc.shape() {
        Shape::Convert => {
            ensure!(calc.converts(first, result), "`{calc}` does not convert {first} to {result}");
            return all(first);
        }
        Shape::Select => {
            let condition = if first.is_aggregate() || first.is_scalable() {
                result.with_lane(Type::I1)
            } else {
                truth(xlen, legalized)
            };
            return types("operand", args, &[&condition, result, result]);
        }
        Shape::Int | Shape::IntTest => {
            ensure!(first.lane().is_int(), "`{calc}` takes integers, not {first}");
            let whole_bytes = first.lane().bits().is_some_and(|bits| bits.is_multiple_of(8));
            ensure!(calc != Calc::ByteSwap || whole_bytes, "`{calc}` takes whole bytes, not {first}");
            all(first)?;
        }
        Shape::Float | Shape::FloatTest => {
            ensure!(first.lane().is_float(), "`{calc}` takes floats, not {first}");
            all(first)?;
        }
        Shape::Same => {}
        Shape::Word => all(word)?,
        Shape::Member => match calc {
            Calc::DataMember | Calc::DirectMethod | Calc::VirtualMethod => all(word)?,
            Calc::MethodIsVirtual => all(&Type::Method(xlen))?,
            Calc::MemberAddress => types("operand", args, &[&Type::DataMember(xlen), word])?,
            _ => {
                ensure!(
                    matches!(first, Type::DataMember(_) | Type::Method(_)),
                    "`{calc}` takes a member pointer, not {first}"
                );
                let second = if calc == Calc::MemberEq { first } else { word };
                types("operand", args, &[first, second][..args.len()])?;
            }
        },
    }
    let expected = if legalized && calc.is_test() { Some(xlen.word()) } else { calc.result(first) };
    types("result", &[result], &[&expected.expect("only a conversion has no type of its own")])
}
