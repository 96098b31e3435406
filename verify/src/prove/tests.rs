//! What the proofs rest on: that the solver's operators, and the guards over unknowns, mean what ours do on numbers.

use eggress_ir::Float;
use eggress_ir::rule::Function;
use eggress_ir::typed::Calc;

use super::bitwise::{BitPicker, POSITION_BITS};
use super::guard::{computed, exact};
use super::solver::{Answer, Solver};
use super::{bitvectors, integers};
use crate::Dice;
use crate::meaning::{Bits, Operator};

/// An operator, the width of its result and its operands.
type Call = (Operator, u32, Vec<Bits>);

fn integer_calls(dice: &mut Dice, width: u32) -> Vec<Call> {
    use Operator::*;
    let mut number = || Bits::new(dice.integer(width.min(64)).into(), width.min(64)).sext(width);
    let mut calls: Vec<Call> = Vec::new();
    calls.extend(
        [Add, Sub, Mul, UDiv, And, Or, Xor, Shl, LShr, AShr]
            .map(|operator| (operator, width, vec![number(), number()])),
    );
    calls.extend([Eq, Ult, Slt].map(|operator| (operator, 1, vec![number(), number()])));
    calls.push((Length, width.ilog2() + 1, vec![number()]));
    calls.extend([ZExt, SExt].map(|operator| (operator, width + 70, vec![number()])));
    calls.extend([
        (Concat, 2 * width, vec![number(), number()]),
        (Extract(width / 2), width.div_ceil(2), vec![number()]),
    ]);
    calls
}

fn float_calls(dice: &mut Dice, format: Float) -> Vec<Call> {
    use Calc::*;
    let (integer, to) = (Bits::new(dice.integer(64).into(), 64).sext(65), dice.choose(Float::ALL));
    let whole = Bits::apply(Operator::FromSigned(format), format.bits(), &[&integer.sext(12).sext(65)]);
    let mut floats = |count| (0..count).map(|_| Bits::new(dice.float(format), format.bits())).collect::<Vec<_>>();
    let mut calls: Vec<Call> = [FAdd, FMul, FDiv, Fma, FSqrt, Floor, Ceil, FTrunc, Round, Rint, FEq, FLt, FLe]
        .map(|calc| {
            (Operator::Float(calc, format), if calc.is_test() { 1 } else { format.bits() }, floats(calc.arity()))
        })
        .into();
    calls.push((Operator::Convert(format, to), to.bits(), floats(1)));
    calls.push((Operator::FromSigned(format), format.bits(), vec![integer]));
    calls.push((Operator::ToSigned(format), 65, vec![whole]));
    calls
}

/// That each call, on unknowns that equal its operands, gives what it gives on the numbers.
fn agreement(calls: &[Call]) -> (Vec<Bits>, Bits) {
    let (mut premises, mut all_agree) = (Vec::new(), Bits::truth(true));
    for (operator, width, numbers) in calls {
        let mut unknown = |number: &Bits| {
            let limb = |low: u32| {
                let (limb, name) = (number.extract(low, (number.width() - low).min(128)), premises.len() as u32);
                let unknown = Bits::term(Operator::Unknown(name), limb.width(), &[]);
                premises.push(unknown.equals(&limb));
                unknown
            };
            (0..number.width()).step_by(128).map(limb).reduce(|low, high| high.concat(&low)).unwrap()
        };
        let unknowns: Vec<Bits> = numbers.iter().map(&mut unknown).collect();
        let [expected, found] =
            [numbers, &unknowns].map(|args| Bits::apply(*operator, *width, &args.iter().collect::<Vec<_>>()));
        all_agree = all_agree & found.equals(&expected);
    }
    (premises, all_agree)
}

#[test]
fn the_solvers_operators_are_ours() {
    let (solver, mut dice) = (Solver::new().unwrap(), Dice::new(1));
    for _ in 0..40 {
        let mut groups: Vec<_> = [1, 7, 64, 128, 200].map(|width| integer_calls(&mut dice, width)).into();
        groups.extend(Float::ALL.iter().map(|&format| float_calls(&mut dice, format)));
        for calls in groups {
            let (premises, all_agree) = agreement(&calls);
            let script = bitvectors::script(&[premises, vec![!all_agree]].concat(), false);
            assert!(matches!(solver.solve(&script, 0).unwrap(), Answer::Impossible), "{}", script.text);
        }
    }
}

#[test]
fn linear_arithmetic_excludes_no_true_result() {
    let (solver, mut dice) = (Solver::new().unwrap(), Dice::new(2));
    for width in [1, 2, 7, 32].repeat(25) {
        let (premises, all_agree) = agreement(&integer_calls(&mut dice, width));
        let script = integers::script(&[premises, vec![all_agree]].concat(), integers::Simplex::Newer);
        assert!(matches!(solver.solve(&script, 0).unwrap(), Answer::Solution(_)), "{}", script.text);
    }
}

#[test]
fn guards_over_unknowns_are_those_on_numbers() {
    let mut dice = Dice::new(3);
    for &function in Function::ALL.iter().cycle().take(30_000) {
        let mut number = || i128::from(dice.integer(64) as i64) << dice.choose(&[0, 0, 0, 1, 40, 64]);
        let args = [number(), number()];
        if let Some(found) = computed(function, &exact(args[0]), &exact(args[function.arity().min(2) - 1])) {
            assert_eq!(found.settled(), Some(function.apply(|index| Some(args[index]))), "{function} of {args:?}");
        }
    }
}

#[test]
fn a_picked_bit_is_that_of_the_term() {
    let solver = Solver::new().unwrap();
    let [x, y, n, m] = [0, 1, 2, 3].map(|number| Bits::term(Operator::Unknown(number), 7, &[]));
    let at = Bits::term(Operator::Unknown(4), POSITION_BITS, &[]);
    let mixed = x.is(3).choose(&(&x << &n).ashr(&m), &(&y >> &n)) ^ &x | &y & (&x + &y);
    for term in [mixed.sext(9), mixed.zext(9), mixed.concat(&x).extract(3, 9)] {
        let differs = BitPicker::default().pick(&term, &at) ^ (term.zext(POSITION_BITS) >> &at).zext(1);
        let script = bitvectors::script(&[at.ult(&at.constant(9)), differs], false);
        assert!(matches!(solver.solve(&script, 0).unwrap(), Answer::Impossible));
    }
}
