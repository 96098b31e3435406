//! What an atomic update leaves in memory.

use eggress_ir::Type;
use eggress_ir::typed::{Calc, Rmw};

use super::intrinsic::combine;
use super::{Datum, apply};

/// The new value of type `ty`, given the old one and the operand.
pub fn updated(op: Rmw, ty: &Type, old: &Datum, operand: &Datum) -> Datum {
    let calc = |calc, a: &Datum, b: &Datum| apply(calc, ty, ty, &[a.clone(), b.clone()]);
    let below = |a: &Datum, b: &Datum| apply(Calc::Ult, ty, &Type::I1, &[a.clone(), b.clone()]);
    let select = |condition, then, otherwise| apply(Calc::Select, ty, ty, &[condition, then, otherwise]);
    let number = |number: i128| Datum::from_bits(number as u128, ty);
    match op {
        Rmw::Swap => operand.clone(),
        Rmw::Nand => calc(Calc::Xor, &calc(Calc::And, old, operand), &number(-1)),
        Rmw::IncrementWrapping => select(below(old, operand), calc(Calc::Add, old, &number(1)), number(0)),
        Rmw::DecrementWrapping => {
            // Zero wraps to the greatest number, which is below no operand.
            let less = calc(Calc::Sub, old, &number(1));
            select(below(&less, operand), less, operand.clone())
        }
        Rmw::SubtractIfPossible => select(below(old, operand), old.clone(), calc(Calc::Sub, old, operand)),
        _ => combine(op.name(), ty, old.clone(), operand.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conditional_updates_turn_at_their_operand() {
        let after = |op, old| updated(op, &Type::I8, &Datum::Narrow(old), &Datum::Narrow(5)).word().unwrap();
        assert_eq!([0, 4, 5, 6].map(|old| after(Rmw::IncrementWrapping, old)), [1, 5, 0, 0]);
        assert_eq!([0, 4, 5, 6].map(|old| after(Rmw::DecrementWrapping, old)), [5, 3, 4, 5]);
        assert_eq!([0, 4, 5, 6].map(|old| after(Rmw::SubtractIfPossible, old)), [0, 4, 0, 1]);
    }

    #[test]
    fn every_update_has_a_meaning() {
        for &op in Rmw::ALL {
            let ty = if op.is_float() { Type::F32 } else { Type::I32 };
            assert_ne!(updated(op, &ty, &Datum::Narrow(1), &Datum::Narrow(2)), Datum::Poison, "{op}");
        }
    }
}
