//! A mixed-integer program to be minimised, independent of any solver.

mod backend;
mod restrict;
mod solve;
mod text;

use std::ops::{Add, Range, Sub};

use cranelift_entity::{PrimaryMap, entity_impl};

use smallvec::SmallVec;

pub use solve::{Budget, Solution, is_closed};

use crate::Options;

/// Solvers compute within about this, absolutely or relatively.
const TOLERANCE: f64 = 1e-6;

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

#[derive(Clone, Copy)]
struct Column {
    lower: f64,
    upper: f64,
    cost: f64,
    is_integer: bool,
}

struct Row {
    /// Each variable appears once.
    terms: Range<usize>,
    /// The sum is at most this, or exactly this.
    limit: f64,
    is_equality: bool,
}

pub struct Program<'a> {
    pub budget: Budget,
    options: &'a Options,
    columns: PrimaryMap<Var, Column>,
    /// Only with [`Options::keep_programs`].
    names: Vec<String>,
    rows: Vec<Row>,
    terms: Vec<(Var, f64)>,
    constant: f64,
}

impl<'a> Program<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            budget: Budget::new(options.effort),
            options,
            columns: PrimaryMap::new(),
            names: Vec::new(),
            rows: Vec::new(),
            terms: Vec::new(),
            constant: 0.0,
        }
    }

    /// The numbers of variables and rows.
    pub fn size(&self) -> (usize, usize) {
        (self.columns.len(), self.rows.len())
    }

    /// From 0 to `upper`.
    pub fn integer(&mut self, upper: f64, name: impl FnOnce() -> String) -> Var {
        self.names.extend(self.options.keep_programs.then(name));
        self.columns.push(Column { lower: 0.0, upper, cost: 0.0, is_integer: true })
    }

    /// From 0 to 1.
    pub fn continuous(&mut self, name: impl FnOnce() -> String) -> Var {
        let var = self.integer(1.0, name);
        self.columns[var].is_integer = false;
        var
    }

    /// Adds `cost` times `sum` to the objective.
    pub fn charge(&mut self, sum: Sum, cost: f64) {
        self.constant += cost * sum.constant;
        sum.terms.into_iter().for_each(|(var, factor)| self.columns[var].cost += cost * factor);
    }

    pub fn at_most(&mut self, sum: Sum, limit: f64) {
        self.add_row(sum, limit, false);
    }

    pub fn equal(&mut self, sum: Sum, value: f64) {
        self.add_row(sum, value, true);
    }

    fn add_row(&mut self, mut sum: Sum, limit: f64, is_equality: bool) {
        let start = self.terms.len();
        sum.terms.sort_unstable_by_key(|&(var, _)| var);
        let total = |same: &[(Var, f64)]| (same[0].0, same.iter().map(|term| term.1).sum::<f64>());
        self.terms.extend(sum.terms.chunk_by(|a, b| a.0 == b.0).map(total).filter(|term| term.1 != 0.0));
        self.rows.push(Row { terms: start..self.terms.len(), limit: limit - sum.constant, is_equality });
    }

    fn terms(&self, row: &Row) -> &[(Var, f64)] {
        &self.terms[row.terms.clone()]
    }

    pub fn objective(&self, values: &[f64]) -> f64 {
        self.columns.values().zip(values).fold(self.constant, |sum, (column, value)| sum + column.cost * value)
    }
}
