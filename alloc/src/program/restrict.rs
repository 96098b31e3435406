//! Shrinks a program by fixing variables and by making variables equal. Often nothing is left for a solver.
//!
//! Rows that come out alike are joined, rows that cannot bind are dropped, a row on one variable becomes a bound or a
//! cost, and a variable that no row mentions takes its cheapest value. None of that loses a solution.

use std::hash::{BuildHasher, Hasher};

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_solve::TOLERANCE;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::{Column, Program, Row, Sense, Var, gathered};

/// Each pass profits from the bounds that the last one found, but a further one finds little.
const MAX_PASSES: usize = 4;

/// What becomes of a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Fixed(f64),
    /// It equals this variable, whose own fate is to equal itself.
    Equals(Var),
}

pub struct Restriction {
    /// Its objective equals that of the original program.
    pub program: Program,
    /// Of each original variable, in terms of the new ones.
    fates: Vec<Fate>,
}

impl Program {
    /// `None` if what remains is seen to have no solution.
    pub(super) fn restrict(&self, mut fate: impl FnMut(Var) -> Fate) -> Option<Restriction> {
        let mut part = self.substitute(self.columns.keys().map(&mut fate).collect())?;
        for _ in 1..MAX_PASSES {
            let columns = &part.program.columns;
            if columns.values().all(|column| column.lower < column.upper) {
                break;
            }
            let fate = |(var, column): (Var, &Column)| match column.lower < column.upper {
                true => Fate::Equals(var),
                false => Fate::Fixed(column.lower),
            };
            let next = part.program.substitute(columns.iter().map(fate).collect())?;
            part = Restriction { fates: chain(part.fates, &next.fates), program: next.program };
        }
        Some(part)
    }

    fn substitute(&self, fates: Vec<Fate>) -> Option<Restriction> {
        let mut new = Program { columns: self.columns.clone(), constant: self.constant, ..Program::default() };
        for (var, column) in self.columns.iter() {
            match fates[var.index()] {
                Fate::Equals(other) if other == var => continue,
                Fate::Equals(other) => {
                    let host = &mut new.columns[other];
                    (host.lower, host.upper) = (host.lower.max(column.lower), host.upper.min(column.upper));
                    host.cost += column.cost;
                }
                Fate::Fixed(value) => new.constant += column.cost * value,
            }
            new.columns[var].cost = 0.0;
        }
        let (mut alike, mut terms) = (Alike::default(), Vec::new());
        for row in &self.rows {
            let mut limit = row.limit;
            terms.clear();
            for &(var, factor) in self.terms(row) {
                match fates[var.index()] {
                    Fate::Fixed(value) => limit -= factor * value,
                    Fate::Equals(other) => terms.push((other, factor)),
                }
            }
            let start = new.terms.len();
            new.terms.extend(gathered(&mut terms));
            let row = Row { terms: start..new.terms.len(), limit, sense: row.sense };
            if new.absorb(&row)? || alike.join(&mut new, row) {
                new.terms.truncate(start);
            }
        }
        let renamed = new.drop_unmentioned();
        Some(Restriction { program: new, fates: chain(fates, &renamed) })
    }

    /// Whether the bounds and the costs can stand for a row, which they then do. `None` if the row cannot hold.
    fn absorb(&mut self, row: &Row) -> Option<bool> {
        let terms = &self.terms[row.terms.clone()];
        let (mut least, mut most) = (-row.limit, -row.limit);
        for &(var, factor) in terms {
            let (low, high) = (factor * self.columns[var].lower, factor * self.columns[var].upper);
            (least, most) = (least + low.min(high), most + low.max(high));
        }
        match (row.sense, terms) {
            (Sense::AtMost | Sense::Equal, _) if least > TOLERANCE => return None,
            (Sense::Equal, _) if most < -TOLERANCE => return None,
            (Sense::Equal, _) => return Some(terms.is_empty()),
            _ if most <= TOLERANCE => {}
            (Sense::Soft(cost), _) if least >= 0.0 => {
                self.constant -= cost * row.limit;
                terms.iter().for_each(|&(var, factor)| self.columns[var].cost += cost * factor);
            }
            (Sense::AtMost, &[(var, factor)]) => {
                let column = &mut self.columns[var];
                *(if factor > 0.0 { &mut column.upper } else { &mut column.lower }) = row.limit / factor;
                if column.is_integer {
                    (column.lower, column.upper) =
                        ((column.lower - TOLERANCE).ceil(), (column.upper + TOLERANCE).floor());
                }
            }
            _ => return Some(false),
        }
        Some(true)
    }

    /// Numbers the variables anew, and returns the fate of each old one.
    fn drop_unmentioned(&mut self) -> Vec<Fate> {
        let mut is_mentioned = SecondaryMap::<Var, bool>::with_capacity(self.columns.len());
        self.terms.iter().for_each(|&(var, _)| is_mentioned[var] = true);
        let mut fates = Vec::with_capacity(self.columns.len());
        for (var, column) in std::mem::take(&mut self.columns) {
            if is_mentioned[var] {
                fates.push(Fate::Equals(self.columns.push(column)));
            } else {
                let cheapest = if column.cost > 0.0 { column.lower } else { column.upper };
                self.constant += column.cost * cheapest;
                fates.push(Fate::Fixed(cheapest));
            }
        }
        for (var, _) in &mut self.terms {
            if let Fate::Equals(new) = fates[var.index()] {
                *var = new;
            }
        }
        fates
    }
}

fn chain(mut first: Vec<Fate>, second: &[Fate]) -> Vec<Fate> {
    for fate in &mut first {
        if let Fate::Equals(var) = *fate {
            *fate = second[var.index()];
        }
    }
    first
}

/// The numbers of a program's rows, by the hash of their terms.
#[derive(Default)]
struct Alike {
    hasher: DefaultHashBuilder,
    rows: HashTable<(u64, usize)>,
}

impl Alike {
    /// Whether an earlier row can stand for this one too. If not, this one is added.
    fn join(&mut self, program: &mut Program, row: Row) -> bool {
        let mut hasher = self.hasher.build_hasher();
        for &(var, factor) in program.terms(&row) {
            hasher.write_u64(u64::from(var.as_u32()) ^ factor.to_bits());
        }
        let hash = hasher.finish();
        let is_alike = |&(_, index): &(u64, usize)| {
            let earlier = &program.rows[index];
            let senses_agree = match (earlier.sense, row.sense) {
                (Sense::AtMost, Sense::AtMost) => true,
                (Sense::Soft(_), Sense::Soft(_)) | (Sense::Equal, Sense::Equal) => earlier.limit == row.limit,
                _ => false,
            };
            senses_agree && program.terms(earlier) == program.terms(&row)
        };
        let Some(&(_, index)) = self.rows.find(hash, is_alike) else {
            self.rows.insert_unique(hash, (hash, program.rows.len()), |entry| entry.0);
            program.rows.push(row);
            return false;
        };
        let earlier = &mut program.rows[index];
        earlier.limit = earlier.limit.min(row.limit);
        if let (Sense::Soft(total), Sense::Soft(cost)) = (&mut earlier.sense, row.sense) {
            *total += cost;
        }
        true
    }
}

impl Restriction {
    /// The values of the remaining variables, out of those of all.
    pub fn narrow(&self, values: &[f64]) -> Vec<f64> {
        let mut narrowed = vec![0.0; self.program.columns.len()];
        for (fate, &value) in self.fates.iter().zip(values) {
            if let Fate::Equals(var) = fate {
                narrowed[var.index()] = value;
            }
        }
        narrowed
    }

    /// The values of all variables, given those of the remaining ones.
    pub fn widen(&self, values: &[f64]) -> Vec<f64> {
        let value = |&fate: &Fate| match fate {
            Fate::Fixed(value) => value,
            Fate::Equals(var) => values[var.index()],
        };
        self.fates.iter().map(value).collect()
    }
}
