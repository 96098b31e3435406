//! Shrinks a program to what is still undecided. Often nothing is left, and no solver is needed.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::{Column, Program, Row, TOLERANCE, Var};

pub struct Restriction<'a> {
    /// Its objective equals that of the original program.
    pub program: Program<'a>,
    /// The original of each of its variables.
    originals: Vec<Var>,
    /// The value of each original variable that is not among them.
    settled: Vec<f64>,
}

impl<'a> Program<'a> {
    /// Fixes some variables, turns rows on one variable into bounds, drops rows that cannot be violated, and settles
    /// the variables that no row mentions. `None` if that shows the program to have no solution.
    pub(super) fn restrict(&self, fixed: impl Fn(Var) -> Option<f64>) -> Option<Restriction<'a>> {
        let mut columns = self.columns.clone();
        for (var, column) in columns.iter_mut() {
            if let Some(value) = fixed(var) {
                (column.lower, column.upper) = (value, value);
            }
        }
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        // Each pass profits from the bounds of the last.
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, rows.len()) > rows.len() {
            let kept = rows.into_iter().map(|row| Some(self.tighten(row, &mut columns)?.then_some(row)));
            rows = kept.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        }

        let cheapest = |column: &Column| if column.cost > 0.0 { column.lower } else { column.upper };
        let mut settled: Vec<f64> = columns.values().map(cheapest).collect();
        let mut renamed = SecondaryMap::<Var, Option<Var>>::with_capacity(columns.len());
        let (mut program, mut originals) = (Program { budget: self.budget, ..Program::new(self.options) }, Vec::new());
        for row in rows {
            let (start, mut limit) = (program.terms.len(), row.limit);
            for &(var, factor) in self.terms(row) {
                if columns[var].lower == columns[var].upper {
                    limit -= factor * columns[var].lower;
                    continue;
                }
                let new = renamed[var].get_or_insert_with(|| {
                    settled[var.index()] = 0.0;
                    originals.push(var);
                    program.columns.push(columns[var])
                });
                program.terms.push((*new, factor));
            }
            program.rows.push(Row { terms: start..program.terms.len(), limit, is_equality: row.is_equality });
        }
        program.constant = self.objective(&settled);
        Some(Restriction { program, originals, settled })
    }

    /// Whether the row is still needed once the bounds say what they can of it. `None` if it cannot hold.
    fn tighten(&self, row: &Row, columns: &mut PrimaryMap<Var, Column>) -> Option<bool> {
        let (mut least, mut most, mut open, mut last) = (0.0, 0.0, 0, None);
        for &(var, factor) in self.terms(row) {
            let (low, high) = (factor * columns[var].lower, factor * columns[var].upper);
            (least, most) = (least + low.min(high), most + low.max(high));
            if low != high {
                (open, last) = (open + 1, Some((var, factor)));
            }
        }
        let excess = most - row.limit;
        if least > row.limit + TOLERANCE || (row.is_equality && excess < -TOLERANCE) {
            return None;
        }
        match last {
            _ if row.is_equality => return Some(open > 0),
            Some((var, factor)) if open == 1 && excess > TOLERANCE => {
                let column = &mut columns[var];
                *(if factor > 0.0 { &mut column.upper } else { &mut column.lower }) -= excess / factor;
                if column.is_integer {
                    (column.lower, column.upper) = (column.lower.ceil(), column.upper.floor());
                }
            }
            _ => {}
        }
        Some(open > 1 && excess > TOLERANCE)
    }
}

impl Restriction<'_> {
    /// The values of the remaining variables, out of those of all.
    pub fn narrow(&self, values: &[f64]) -> Vec<f64> {
        self.originals.iter().map(|var| values[var.index()]).collect()
    }

    /// The values of all variables, given those of the remaining ones.
    pub fn widen(&self, values: &[f64]) -> Vec<f64> {
        let mut all = self.settled.clone();
        self.originals.iter().zip(values).for_each(|(var, &value)| all[var.index()] = value);
        all
    }
}
