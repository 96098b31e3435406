//! An integer program to be minimised, as a compact matrix.
//!
//! Only a small part of a large model ever reaches a solver. The whole is kept in this form, in which it is built,
//! [bounded](prices) and [restricted](restrict), and what remains is [handed to good_lp](backend).

mod backend;
mod budget;
mod narrow;
mod prices;
mod restrict;
mod search;
mod text;

use std::ops::{Add, Mul, Range, Sub};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use eggress_solve::TOLERANCE;
use smallvec::SmallVec;

pub use budget::Budget;
pub use search::{Reach, Solution};
pub use text::OutsideSolution;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(u32);
entity_impl!(Var, "x");

/// A linear expression.
#[derive(Clone, Default)]
pub struct Sum {
    terms: SmallVec<[(Var, f64); 4]>,
    constant: f64,
}

impl Sum {
    pub fn one() -> Sum {
        Sum { terms: SmallVec::new(), constant: 1.0 }
    }
}

impl From<Var> for Sum {
    fn from(var: Var) -> Self {
        std::iter::once(var).collect()
    }
}

impl FromIterator<Var> for Sum {
    fn from_iter<I: IntoIterator<Item = Var>>(vars: I) -> Self {
        Self { terms: vars.into_iter().map(|var| (var, 1.0)).collect(), constant: 0.0 }
    }
}

impl Add for Sum {
    type Output = Sum;

    fn add(mut self, other: Sum) -> Sum {
        self.terms.extend(other.terms);
        Sum { constant: self.constant + other.constant, ..self }
    }
}

impl Sub for Sum {
    type Output = Sum;

    fn sub(mut self, other: Sum) -> Sum {
        self.terms.extend(other.terms.into_iter().map(|(var, factor)| (var, -factor)));
        Sum { constant: self.constant - other.constant, ..self }
    }
}

impl Mul<f64> for Sum {
    type Output = Sum;

    fn mul(mut self, scale: f64) -> Sum {
        self.terms.iter_mut().for_each(|(_, factor)| *factor *= scale);
        Sum { constant: self.constant * scale, ..self }
    }
}

#[derive(Clone, Copy)]
struct Column {
    lower: f64,
    upper: f64,
    cost: f64,
    is_integer: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Sense {
    AtMost,
    Equal,
    /// The sum may exceed its limit, at this cost for each unit. A solver gets a variable for the excess.
    Soft(f64),
}

struct Row {
    /// In order of their variables, each of which appears once.
    terms: Range<usize>,
    limit: f64,
    sense: Sense,
}

#[derive(Default)]
pub struct Program {
    columns: PrimaryMap<Var, Column>,
    /// Of the variables, if the program is to be written as text.
    names: Option<Vec<String>>,
    rows: Vec<Row>,
    terms: Vec<(Var, f64)>,
    constant: f64,
}

impl Program {
    pub fn new(has_names: bool) -> Self {
        Self { names: has_names.then(Vec::new), ..Self::default() }
    }

    /// The numbers of variables and rows, as a solver sees them.
    pub fn size(&self) -> (usize, usize) {
        let soft = self.rows.iter().filter(|row| matches!(row.sense, Sense::Soft(_))).count();
        (self.columns.len() + soft, self.rows.len())
    }

    pub fn variable_count(&self) -> usize {
        self.columns.len()
    }

    pub fn variable(&mut self, lower: f64, upper: f64, is_integer: bool, name: impl FnOnce() -> String) -> Var {
        if let Some(names) = &mut self.names {
            names.push(name());
        }
        self.columns.push(Column { lower, upper, cost: 0.0, is_integer })
    }

    /// From 0 to `upper`.
    pub fn integer(&mut self, upper: f64, name: impl FnOnce() -> String) -> Var {
        self.variable(0.0, upper, true, name)
    }

    /// From 0 to 1.
    pub fn continuous(&mut self, name: impl FnOnce() -> String) -> Var {
        self.variable(0.0, 1.0, false, name)
    }

    /// Adds `cost` times `sum` to the objective.
    pub fn charge(&mut self, sum: Sum, cost: f64) {
        self.constant += cost * sum.constant;
        sum.terms.into_iter().for_each(|(var, factor)| self.columns[var].cost += cost * factor);
    }

    /// Adds `cost` times `max(0, sum)` to the objective.
    pub fn charge_excess(&mut self, sum: Sum, cost: f64) {
        self.add_row(sum, 0.0, Sense::Soft(cost));
    }

    pub fn at_most(&mut self, sum: Sum, limit: f64) {
        self.add_row(sum, limit, Sense::AtMost);
    }

    pub fn equal(&mut self, sum: Sum, value: f64) {
        self.add_row(sum, value, Sense::Equal);
    }

    fn add_row(&mut self, mut sum: Sum, limit: f64, sense: Sense) {
        let start = self.terms.len();
        self.terms.extend(gathered(&mut sum.terms));
        self.rows.push(Row { terms: start..self.terms.len(), limit: limit - sum.constant, sense });
    }

    fn terms(&self, row: &Row) -> &[(Var, f64)] {
        &self.terms[row.terms.clone()]
    }

    /// By how much a row's sum exceeds its limit.
    fn excess(&self, row: &Row, values: &[f64]) -> f64 {
        self.terms(row).iter().map(|&(var, factor)| factor * values[var.index()]).sum::<f64>() - row.limit
    }

    pub fn objective(&self, values: &[f64]) -> f64 {
        let linear: f64 = self.columns.values().zip(values).map(|(column, value)| column.cost * value).sum();
        let penalty = |row: &Row| match row.sense {
            Sense::Soft(cost) => cost * self.excess(row, values).max(0.0),
            _ => 0.0,
        };
        self.constant + linear + self.rows.iter().map(penalty).sum::<f64>()
    }

    fn admits(&self, values: &[f64]) -> bool {
        let is_within =
            |(column, value): (&Column, &f64)| (column.lower - TOLERANCE..=column.upper + TOLERANCE).contains(value);
        self.columns.values().zip(values).all(is_within) && self.broken_row(values).is_none()
    }

    /// The number of the first row that these values break.
    fn broken_row(&self, values: &[f64]) -> Option<usize> {
        self.rows.iter().position(|row| match row.sense {
            Sense::AtMost => self.excess(row, values) > TOLERANCE,
            Sense::Equal => self.excess(row, values).abs() > TOLERANCE,
            Sense::Soft(_) => false,
        })
    }
}

impl Column {
    fn is_binary(&self) -> bool {
        self.is_integer && (self.lower, self.upper) == (0.0, 1.0)
    }
}

/// The terms in order, with those of one variable added up.
fn gathered(terms: &mut [(Var, f64)]) -> impl Iterator<Item = (Var, f64)> {
    terms.sort_unstable_by_key(|&(var, _)| var);
    let total = |same: &[(Var, f64)]| (same[0].0, same.iter().map(|term| term.1).sum::<f64>());
    terms.chunk_by(|a, b| a.0 == b.0).map(total).filter(|term| term.1 != 0.0)
}
