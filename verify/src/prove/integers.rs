//! A problem on bit vectors as one in [linear arithmetic](super::linear), for the products that defeat bit-blasting.
//!
//! A vector becomes its unsigned value. What arithmetic cannot express, such as the `and` of two unknowns, becomes a
//! new number of which only bounds are known.

use std::rc::Rc;

use hashbrown::HashMap;
use num_bigint::BigInt;
use num_traits::{One, ToPrimitive, Zero};

use super::linear::{Linear, Number, power};
use super::solver::Script;
use super::terms::identity;
use crate::meaning::{Bits, Operator, Term, Wrap};

/// z3 has two solvers for linear arithmetic, and these numbers for them.
#[derive(Clone, Copy)]
pub enum Simplex {
    Older = 2,
    Newer = 6,
}

#[derive(Default)]
struct Translator {
    linear: Linear,
    numbers: HashMap<usize, Rc<Number>>,
    truths: HashMap<usize, String>,
    conditions: HashMap<String, String>,
}

/// Whether a term becomes a few rows that say all about it.
pub fn is_arithmetic(bits: &Bits) -> bool {
    let Some(Term { operator, args }) = bits.as_term() else { return true };
    let runs = |mask: u128| (mask & !(mask << 1)).count_ones();
    match operator {
        Operator::And | Operator::Or | Operator::Xor => {
            bits.width() == 1 || args.iter().any(|arg| arg.number().is_some_and(|mask| runs(mask) <= 1))
        }
        Operator::Shl | Operator::LShr | Operator::AShr => args[1].number().is_some(),
        _ => !operator.is_on_floats() && !matches!(operator, Operator::Cell(_)),
    }
}

/// Asks whether all of `assertions` can hold. A solution may be none, but if the solver finds none, there is none.
pub fn script(assertions: &[Bits], simplex: Simplex) -> Script {
    let mut this = Translator::default();
    this.linear.line(format_args!("(set-logic QF_UFLIA)"));
    this.linear.line(format_args!("(declare-fun product (Int Int) Int) (declare-fun quotient (Int Int) Int)"));
    for assertion in assertions {
        let truth = this.truth(assertion);
        this.linear.line(format_args!("(assert {truth})"));
    }
    let tactic =
        format!("(then simplify propagate-values solve-eqs (using-params smt :arith.solver {}))", simplex as u8);
    this.linear.line(format_args!("(check-sat-using {tactic})"));
    this.linear.script
}

fn is_logic(term: &Term, width: u32) -> bool {
    use Operator::*;
    width == 1 && matches!(term.operator, Eq | Ult | Slt | And | Or | Xor | Choose)
}

impl Translator {
    fn truth(&mut self, bits: &Bits) -> String {
        let Some(term) = bits.as_term() else { return bits.holds().to_string() };
        if let Some(name) = self.truths.get(&identity(term)) {
            return name.clone();
        }
        let mut call = |function: &str, translate: fn(&mut Self, &Bits) -> String| {
            format!("({function} {})", term.args.iter().map(|arg| translate(self, arg)).collect::<Vec<_>>().join(" "))
        };
        let is_extended = |arg: &Bits| arg.as_term().is_some_and(|term| term.operator == Operator::SExt);
        let condition = match term.operator {
            Operator::Eq if term.args.iter().any(is_extended) => call("=", |this, arg| this.signed(arg).to_string()),
            Operator::Eq => call("=", |this, arg| this.unsigned(arg).to_string()),
            Operator::Ult => call("<", |this, arg| this.unsigned(arg).to_string()),
            Operator::Slt => call("<", |this, arg| this.signed(arg).to_string()),
            Operator::And => call("and", Self::truth),
            Operator::Or => call("or", Self::truth),
            Operator::Xor => call("xor", Self::truth),
            Operator::Choose => call("ite", Self::truth),
            _ => format!("(= {} 1)", self.unsigned(bits)),
        };
        let name = self.conditions.get(&condition).cloned().unwrap_or_else(|| {
            let name = format!("c{}", self.conditions.len());
            self.linear.line(format_args!("(declare-const {name} Bool) (assert (= {name} {condition}))"));
            self.conditions.insert(condition, name.clone());
            name
        });
        self.truths.insert(identity(term), name.clone());
        name
    }

    fn signed(&mut self, bits: &Bits) -> Number {
        let (half, width) = (power(bits.width() - 1), bits.width());
        let congruent = self.congruent(bits);
        if -&half <= congruent.low && congruent.high < half {
            return congruent;
        }
        let unsigned = self.unsigned(bits);
        let sign = self.linear.floor(&unsigned, &half);
        unsigned.minus(&sign.times(&power(width))).within(-&half, half - 1)
    }

    /// A number that has these low bits. For the operations of a ring it is the exact result, which may well fit.
    fn congruent(&mut self, bits: &Bits) -> Number {
        let Some(term @ Term { operator, args }) = bits.as_term() else {
            return bits.integer().unwrap_or_default().signed(bits.width() as usize).into();
        };
        // A term's address is even, so the one after it is free to be its second key.
        let key = identity(term) + 1;
        if let Some(number) = self.numbers.get(&key) {
            return Number::clone(number);
        }
        let amount = args.last().and_then(Bits::number).filter(|&amount| amount < bits.width().into());
        let number = match (operator, amount) {
            (Operator::SExt, _) => self.signed(&args[0]),
            (Operator::Add, _) => self.congruent(&args[0]).plus(&self.congruent(&args[1])),
            (Operator::Sub, _) => self.congruent(&args[0]).minus(&self.congruent(&args[1])),
            (Operator::Mul, _) => {
                let (a, b) = (self.congruent(&args[0]), self.congruent(&args[1]));
                self.linear.product(&a, &b)
            }
            (Operator::Shl, Some(amount)) => self.congruent(&args[0]).times(&power(amount as u32)),
            _ => return self.unsigned(bits),
        };
        self.numbers.insert(key, Rc::new(number.clone()));
        number
    }

    fn unsigned(&mut self, bits: &Bits) -> Number {
        let Some(term) = bits.as_term() else { return bits.integer().unwrap_or_default().into() };
        if let Some(number) = self.numbers.get(&identity(term)) {
            return Number::clone(number);
        }
        let number = self.translate(bits, term).within(BigInt::ZERO, power(bits.width()) - 1);
        self.numbers.insert(identity(term), Rc::new(number.clone()));
        number
    }

    fn translate(&mut self, bits: &Bits, term: &Term) -> Number {
        let (width, args) = (bits.width(), &term.args);
        match term.operator {
            _ if is_logic(term, width) => {
                let truth = self.truth(bits);
                self.linear.choose(&truth, &BigInt::one().into(), &Number::default())
            }
            Operator::Unknown(number) => {
                let (atom, is_new) = self.linear.atom(format!("u{number}"), BigInt::ZERO, power(width) - 1);
                self.linear.script.unknowns.extend(is_new.then(|| (number, atom.to_string())));
                atom
            }
            Operator::Add | Operator::Sub | Operator::Mul | Operator::SExt => {
                let exact = self.congruent(bits);
                self.linear.wrap(&exact, width)
            }
            Operator::ZExt => self.unsigned(&args[0]),
            Operator::Concat => self.unsigned(&args[0]).times(&power(args[1].width())).plus(&self.unsigned(&args[1])),
            Operator::Extract(low) => {
                let whole = self.unsigned(&args[0]);
                self.field(&whole, low, width)
            }
            Operator::Choose => {
                let (truth, then, otherwise) = (self.truth(&args[0]), self.unsigned(&args[1]), self.unsigned(&args[2]));
                self.linear.choose(&truth, &then, &otherwise)
            }
            Operator::Shl | Operator::LShr | Operator::AShr => self.shift(term.operator, &args[0], &args[1]),
            Operator::And | Operator::Or | Operator::Xor => {
                let (common, sum) =
                    (self.and(&args[0], &args[1]), self.unsigned(&args[0]).plus(&self.unsigned(&args[1])));
                match term.operator {
                    Operator::And => common,
                    Operator::Or => sum.minus(&common),
                    _ => sum.minus(&common).minus(&common),
                }
            }
            Operator::Length => {
                let number = self.unsigned(&args[0]);
                let (length, is_new) =
                    self.linear.atom(format!("(length {number})"), BigInt::ZERO, number.high.bits().into());
                for bits in (0..number.high.bits() as u32).filter(|_| is_new) {
                    self.linear.line(format_args!("(assert (= (<= {length} {bits}) (< {number} {})))", power(bits)));
                }
                length
            }
            Operator::UDiv => self.quotient(&args[0], &args[1]),
            _ => self.linear.atom(format!("{:p}", term), BigInt::ZERO, power(width) - 1).0,
        }
    }

    fn field(&mut self, whole: &Number, low: u32, width: u32) -> Number {
        let upper = self.linear.floor(whole, &power(low));
        self.linear.wrap(&upper, width)
    }

    /// A choice among the amounts that are possible.
    fn shift(&mut self, operator: Operator, bits: &Bits, amount: &Bits) -> Number {
        let (width, amount) = (bits.width(), self.unsigned(amount));
        let number = if operator == Operator::AShr { self.signed(bits) } else { self.unsigned(bits) };
        let by = |linear: &mut Linear, amount: u32| {
            if operator == Operator::Shl {
                return linear.wrap(&number, width - amount).times(&power(amount));
            }
            let quotient = linear.floor(&number, &power(amount));
            linear.wrap(&quotient, width)
        };
        let [least, most] = [&amount.low, &amount.high].map(|bound| bound.to_u32().unwrap_or(width).min(width));
        if operator == Operator::Shl && bits.holds() && least < most && most < width {
            // Bounds on a power of two are far cheaper to the solver than a chain of choices.
            let (result, is_new) = self.linear.atom(format!("(power {amount})"), power(least), power(most));
            for n in (least..most).filter(|_| is_new) {
                let (below, above) = (power(n), power(n + 1));
                self.linear
                    .line(format_args!("(assert (ite (<= {amount} {n}) (<= {result} {below}) (<= {above} {result})))"));
            }
            return result;
        }
        let mut result = by(&mut self.linear, most);
        for candidate in (least..most).rev() {
            let shifted = by(&mut self.linear, candidate);
            result = self.linear.choose(&format!("(= {amount} {candidate})"), &shifted, &result);
        }
        result
    }

    fn and(&mut self, a: &Bits, b: &Bits) -> Number {
        let (width, (x, y)) = (a.width(), (self.unsigned(a), self.unsigned(b)));
        let (mask, other) = match (a.integer(), b.integer()) {
            (_, Some(mask)) => (mask, x),
            (Some(mask), _) => (mask, y),
            _ => {
                let most = (&x.high).min(&y.high).clone();
                let (common, _) = self.linear.atom(format!("(and {x} {y})"), BigInt::ZERO, most);
                let either = x.plus(&y).minus(&common);
                self.linear.line(format_args!(
                    "(assert (and (<= {common} {x}) (<= {common} {y}) (< {either} {})))",
                    power(width)
                ));
                return common;
            }
        };
        let (mut sum, mut low) = (Number::default(), 0);
        while low < width {
            let run = (low..width).take_while(|&bit| mask.bit(bit.into())).count() as u32;
            if run > 0 {
                sum = sum.plus(&self.field(&other, low, run).times(&power(low)));
            }
            low += run + 1;
        }
        sum
    }

    fn quotient(&mut self, dividend: &Bits, divisor: &Bits) -> Number {
        let (a, b, ones) = (self.unsigned(dividend), self.unsigned(divisor), power(dividend.width()) - 1);
        if b.low == b.high && !b.low.is_zero() {
            return self.linear.floor(&a, &b.low);
        }
        // The bounds must hold at every width, since operands that are equal share the function's result.
        let (quotient, is_new) = self.linear.equal_to(format!("(quotient {a} {b})"), BigInt::ZERO, a.high.clone());
        if is_new {
            let rest = a.minus(&self.linear.product(&quotient, &b));
            self.linear.line(format_args!(
                "(assert (and (<= {quotient} {a}) (=> (< 0 {b}) (and (<= 0 {rest}) (< {rest} {b})))))"
            ));
        }
        self.linear.line(format_args!("(assert (=> (< 1 {b}) (<= (* 2 {quotient}) {a})))"));
        self.linear.choose(&format!("(= {b} 0)"), &Number::from(ones), &quotient)
    }
}
