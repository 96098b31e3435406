//! Random values for a rule's unknowns, and counterexamples in words.

use std::fmt::Write;

use eggress_ir::Type;
use eggress_ir::rule::{Expr, Instance, MEMORY};

use super::claim::{Claim, Pins, Unknown};
use super::value::Value;
use crate::Dice;

pub struct Sampler<'a> {
    instance: &'a Instance,
    unknowns: &'a [(Unknown, u32)],
    /// The numbers in the rule, with their neighbours and negations. Chance would not find the `1000` in a guard.
    mentioned: Vec<u128>,
    dice: Dice,
}

impl<'a> Sampler<'a> {
    pub fn new(instance: &'a Instance, claim: &'a Claim, seed: u64) -> Self {
        let number = |expr: &Expr| if let &Expr::Number(number) = expr { Some(number as u128) } else { None };
        let near = |n: u128| [n, n.wrapping_sub(1), n.wrapping_add(1), n.wrapping_neg()];
        let mentioned = instance.equation.expressions().filter_map(number).flat_map(near).collect();
        let dice = Dice::keyed((seed, instance.equation.name, instance.target.isa.to_string(), &instance.types));
        Self { instance, unknowns: &claim.unknowns, mentioned, dice }
    }

    /// Total pins.
    pub fn next(&mut self) -> Pins {
        let mut pins = Pins { is_total: true, ..Pins::default() };
        let mut last = 0;
        for &(unknown, width) in self.unknowns {
            let value = match unknown {
                Unknown::Scalar(variable, _) => {
                    last = self.scalar(variable, width, last);
                    last
                }
                Unknown::Poison(..) => self.dice.percent(5).into(),
                // With all bits known, a guard has its best chance.
                Unknown::Doubt(_) | Unknown::Slack(_) if self.dice.percent(60) => 0,
                Unknown::Depth(_) => self.dice.below(3).into(),
                _ => self.integer(width),
            };
            pins.values.insert(unknown, value & u128::MAX >> (128 - width));
        }
        pins
    }

    /// Often a mentioned number, a shift amount or a run of ones, since those are what guards ask for.
    fn scalar(&mut self, variable: usize, width: u32, last: u128) -> u128 {
        let dice = &mut self.dice;
        match (&self.instance.types[self.instance.equation.type_of(variable)], dice.below(9)) {
            (_, 3) if !self.mentioned.is_empty() => dice.choose(&self.mentioned),
            (&Type::Float(float), _) => dice.float(float),
            (_, 0) => dice.below(u64::from(width) + 1).into(),
            (_, 1) => (u128::MAX >> (127 - dice.below(width.into()))) << dice.below(width.into()),
            (_, 2) => u128::MAX >> (127 - dice.below(width.into())),
            (_, 4) => last.wrapping_add(dice.below(9).into()).wrapping_sub(4),
            _ => self.integer(width),
        }
    }

    fn integer(&mut self, width: u32) -> u128 {
        let high = if width > 64 { self.dice.integer(64) } else { 0 };
        u128::from(high) << 64 | u128::from(self.dice.integer(width.min(64)))
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Scalar(scalar) if scalar.poison.holds() => "poison".into(),
        Value::Scalar(scalar) => format!("{:#x}", scalar.bits.integer().unwrap_or_default()),
        Value::Members(members) => format!("{{{}}}", members.iter().map(shown).collect::<Vec<_>>().join(", ")),
        Value::Memory(_) => "memory".into(),
    }
}

/// Clears as many of a counterexample's bits as it can spare, and says what goes wrong.
pub fn describe(instance: &Instance, mut pins: Pins) -> String {
    for (unknown, mut value) in pins.values.clone() {
        for mask in [u128::MAX].into_iter().chain((0..128).rev().map(|bit| 1 << bit)) {
            if value & mask != 0 && Claim::new(instance, &pins.with(unknown, value & !mask)).fails() {
                value &= !mask;
                pins.values.insert(unknown, value);
            }
        }
    }
    let claim = Claim::new(instance, &pins);
    let mut text = format!("fails at {}", super::typing(instance));
    for (variable, value) in instance.equation.variables.iter().zip(&claim.variables) {
        if instance.types[variable.ty] != MEMORY {
            let _ = write!(text, ", {} = {} {}", variable.name, instance.types[variable.ty], shown(value));
        }
    }
    let (left, right) = (shown(&claim.left), shown(&claim.right));
    let symptom = if claim.is_broken.holds() && !right.contains("poison") {
        "the right side is no valid instruction".into()
    } else {
        format!("the left side is {left} and the right {right}")
    };
    format!("{text}: {symptom}, on `{}`", instance.target.isa)
}
