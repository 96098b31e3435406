//! The meaning of a [`Calc`] on values of any type.

use eggress_ir::Type;
use eggress_ir::typed::Calc;
use smallvec::SmallVec;

use super::datum::scalar_width;
use super::{Bits, Datum, Scalar, eval_scalar};

/// One operation on the zero-extended bits of scalars of at most 128 bits. `None` is poison.
///
/// `operand` is the type of the first operand, or of an arm for `select`.
///
/// ```
/// use eggress_ir::{Type, typed::Calc};
/// use eggress_verify::eval_calc;
///
/// assert_eq!(eval_calc(Calc::Add, &Type::I8, &Type::I8, &[127, 1]), Some(128));
/// assert_eq!(eval_calc(Calc::AddNsw, &Type::I8, &Type::I8, &[127, 1]), None);
/// ```
pub fn eval_calc(calc: Calc, operand: &Type, result: &Type, args: &[u128]) -> Option<u128> {
    if calc == Calc::Select {
        return Some(args[if args[0] != 0 { 1 } else { 2 }]);
    }
    let args: SmallVec<[Datum; 3]> = args.iter().map(|&bits| Datum::from_bits(bits, operand)).collect();
    apply(calc, operand, result, &args).bits()
}

/// As [`eval_calc`], on any values. `freeze` leaves poison to the caller, which knows what to put in its place.
pub fn apply(calc: Calc, operand: &Type, result: &Type, args: &[Datum]) -> Datum {
    match (calc, &args[0]) {
        (Calc::Freeze, value) => value.clone(),
        (Calc::Bitcast, value) if operand.is_aggregate() || result.is_aggregate() => {
            let mut bytes = vec![0; operand.size() as usize];
            let poison = value.encode(operand, &mut bytes);
            Datum::decode(result, &bytes, |byte| poison.contains(&byte))
        }
        (_, Datum::Members(lanes)) => {
            let lane = |index| {
                let args: SmallVec<[Datum; 3]> = args.iter().map(|arg| Datum::clone(&arg.members()[index])).collect();
                apply(calc, operand.lane(), result.lane(), &args)
            };
            Datum::Members((0..lanes.len()).map(lane).collect())
        }
        (Calc::Select, condition) => match condition.bits() {
            Some(condition) => args[if condition != 0 { 1 } else { 2 }].clone(),
            None => Datum::poison(result),
        },
        _ => scalar(calc, operand, result, args).unwrap_or(Datum::Poison),
    }
}

fn scalar(calc: Calc, operand: &Type, result: &Type, args: &[Datum]) -> Option<Datum> {
    let to_bits = |(index, arg): (usize, &Datum)| {
        // The offset that moves a method is one word, and the method two.
        let is_offset = index == 1 && matches!((calc, operand), (Calc::ToDerived | Calc::ToBase, Type::Method(_)));
        let width = scalar_width(operand) / if is_offset { 2 } else { 1 };
        arg.word().map(|word| Bits::new(word.into(), width)).or_else(|| Some(Bits::wrapping(&arg.integer()?, width)))
    };
    let args: SmallVec<[Bits; 3]> = args.iter().enumerate().map(to_bits).collect::<Option<_>>()?;
    let Scalar { bits, poison } = eval_scalar(calc, operand, result, scalar_width(result), &args);
    match bits.number() {
        _ if poison.holds() => None,
        Some(number) => Some(Datum::from_bits(number, result)),
        None => Some(Datum::wrapped(bits.integer()?, bits.width())),
    }
}
