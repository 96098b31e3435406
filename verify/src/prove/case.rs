//! A part of a rule's proof, and the ways to split it into parts that together leave nothing out.

use std::fmt;

use eggress_ir::rule::{Expr, Form, Function, Instance, Operation, Query, Term};
use eggress_ir::typed::Calc;

use super::claim::{Claim, Pins, Unknown, expression_number, term_number};
use super::reciprocal::SHIFT_BITS;
use crate::meaning::Bits;

/// What is to be shown.
#[derive(Clone, PartialEq)]
pub enum Goal {
    /// All that the rule claims.
    Sound,
    /// The right side is well formed, and no poison.
    Unbroken,
    /// The bits of the sides are equal, given those of the premises that are marked.
    Agree(Vec<bool>),
}

/// A typing, with some of its unknowns pinned.
pub struct Case<'a> {
    pub instance: &'a Instance,
    pub pins: Pins,
    pub goal: Goal,
    pub claim: Claim,
    /// What holds exactly where the goal fails.
    pub negation: Vec<Bits>,
}

impl<'a> Case<'a> {
    pub fn new(instance: &'a Instance, pins: Pins, goal: Goal) -> Self {
        let claim = Claim::new(instance, &pins);
        let is_kept = |index: usize| if let Goal::Agree(kept) = &goal { kept[index] } else { true };
        let premises = claim.premises.iter().enumerate().filter(|premise| is_kept(premise.0)).map(|premise| premise.1);
        let failure = match goal {
            Goal::Sound => &claim.is_broken | &claim.differs,
            Goal::Unbroken => claim.is_broken.clone(),
            Goal::Agree(_) => !claim.left.joined().bits.equals(&claim.right.joined().bits),
        };
        let negation = premises.chain(&claim.lemmas).chain(&claim.assumptions).cloned().chain([failure]).collect();
        Self { instance, pins, goal, claim, negation }
    }

    pub fn whole(instance: &'a Instance) -> Self {
        Self::new(instance, Pins::default(), Goal::Sound)
    }

    pub fn is_whole(&self) -> bool {
        self.goal == Goal::Sound && self.pins.values.is_empty() && self.pins.large.is_empty()
    }

    /// The width of an unknown that occurs, and of which nothing is assumed.
    fn open(&self, unknown: Unknown) -> Option<u32> {
        let found = self.claim.unknowns.iter().find(|open| open.0 == unknown)?;
        (!self.pins.large.contains(&unknown)).then_some(found.1)
    }

    fn each(&self, unknown: Unknown, values: impl IntoIterator<Item = u128>) -> Vec<Pins> {
        values.into_iter().map(|value| self.pins.with(unknown, value)).collect()
    }

    fn results_of(&self, function: Function) -> impl Iterator<Item = (&[Expr], Unknown)> {
        self.instance.equation.expressions().filter_map(move |expr| match expr {
            Expr::Apply(found, args) if *found == function => {
                Some((&args[..], Unknown::Result(expression_number(self.instance, expr))))
            }
            _ => None,
        })
    }

    /// By the result of a `precision`.
    pub fn by_precision(&self) -> Option<Vec<Pins>> {
        let (_, shift) = self.results_of(Function::Precision).find(|result| self.open(result.1).is_some())?;
        Some(self.each(shift, 0..1 << SHIFT_BITS))
    }

    /// By a constant that the guard requires to be a power of two.
    pub fn by_power_of_two(&self) -> Option<Vec<Pins>> {
        // A goal that has dropped the guard may not rely on it.  The last premise is about poison.
        if matches!(&self.goal, Goal::Agree(kept) if kept[..kept.len() - 1].contains(&false)) {
            return None;
        }
        let mut conjuncts: Vec<&Expr> = self.instance.equation.guard.iter().collect();
        while let Some(conjunct) = conjuncts.pop() {
            match conjunct {
                Expr::Apply(Function::And, both) => conjuncts.extend(both),
                Expr::Apply(Function::Pow2, args) => {
                    if let Expr::Query(Query::Signed | Query::Unsigned, variable) = args[0]
                        && let Some(width) = self.open(Unknown::Scalar(variable, 0))
                    {
                        return Some(self.each(Unknown::Scalar(variable, 0), (0..width).map(|bit| 1 << bit)));
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// By whether the condition of a select holds.
    pub fn by_condition(&self) -> Option<Vec<Pins>> {
        let condition = |term: &Term| match &term.form {
            Form::Node(Operation::Calc(Calc::Select), args) => {
                Some(Unknown::Condition(term_number(self.instance, &args[0])))
            }
            _ => None,
        };
        let open =
            self.instance.equation.terms().filter_map(condition).find(|open| !self.pins.values.contains_key(open))?;
        Some(self.each(open, [0, 1]))
    }

    /// By a constant that counts bits, or by where another constant's bits begin or end.
    pub fn by_amount(&self) -> Option<Vec<Pins>> {
        use Calc::*;
        let amount = |term: &Term| match &term.form {
            Form::Node(
                Operation::Calc(Shl | ShlNsw | LShr | AShr | SExtLow | FShl | FShr)
                | Operation::Slice
                | Operation::Assemble,
                args,
            ) => {
                let Form::Constant(variable) = args[args.len() - 1].form else { return None };
                Some((Unknown::Scalar(variable, 0), self.open(Unknown::Scalar(variable, 0))?))
            }
            _ => None,
        };
        if let Some((amount, width)) = self.instance.equation.left.walk().find_map(amount) {
            let large = Pins { large: [&self.pins.large[..], &[amount]].concat(), ..self.pins.clone() };
            return Some([self.each(amount, 0..=width.into()), vec![large]].concat());
        }
        [Function::Ctz, Function::Length].into_iter().flat_map(|function| self.results_of(function)).find_map(
            |(args, result)| {
                let [Expr::Query(Query::Signed, variable)] = *args else { return None };
                let width =
                    self.open(Unknown::Scalar(variable, 0)).filter(|_| !self.pins.values.contains_key(&result))?;
                // Zero has 128 trailing zeros.
                Some(self.each(result, (0..=width.into()).chain([128])))
            },
        )
    }
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Instance { equation, target, .. } = self.instance;
        write!(f, "`{}` at {}, on `{}`", equation.name, super::typing(self.instance), target.isa)?;
        self.pins.values.iter().try_for_each(|(unknown, value)| write!(f, ", with {unknown:?} = {value:#x}"))
    }
}
