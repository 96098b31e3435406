//! The parts of a program that are worth a solver's time.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::prices::Proof;
use super::restrict::{Fate, Restriction};
use super::{Program, Row, Sense, Var};
use crate::sets::Partition;

/// Fractional values agree if they round to the same multiple of this: those from prices, and a solver's.
const GRAIN: f64 = 0.1;
const FINE_GRAIN: f64 = 1e-3;

impl Program {
    /// The two binary variables of a row on their difference.
    fn difference(&self, row: &Row) -> Option<(usize, usize)> {
        let &[(a, one), (b, other)] = self.terms(row) else { return None };
        let is_difference = one.abs() == 1.0 && one == -other && row.limit == 0.0;
        (is_difference && self.columns[a].is_binary() && self.columns[b].is_binary()).then_some((a.index(), b.index()))
    }

    /// The solutions near a fractional one. Neighbouring variables that agree in it are merged, and those that it
    /// makes whole are fixed, as far as `known` does the same. So that solution is among them.
    pub(super) fn around(&self, fractional: &[f64], known: Option<&[f64]>) -> Option<Restriction> {
        self.around_within(GRAIN, fractional, known)
    }

    /// The same for a relaxation's optimum, in which a small fraction is no error.
    pub(super) fn around_optimum(&self, relaxed: &[f64]) -> Option<Restriction> {
        self.around_within(FINE_GRAIN, relaxed, None)
    }

    fn around_within(&self, grain: f64, fractional: &[f64], known: Option<&[f64]>) -> Option<Restriction> {
        let level = |var: usize| ((fractional[var] / grain).round(), known.map(|known| known[var]));
        let mut merged = Partition::new(fractional.len());
        for (a, b) in self.rows.iter().filter_map(|row| self.difference(row)) {
            if level(a) == level(b) {
                merged.unite(a, b);
            }
        }
        self.restrict(|var| {
            let first = merged.find(var.index());
            let whole = fractional[first].round();
            let is_whole = (fractional[first] - whole).abs() < grain && known.is_none_or(|known| known[first] == whole);
            if is_whole && self.columns[var].is_binary() { Fate::Fixed(whole) } else { Fate::Equals(Var::new(first)) }
        })
    }

    /// The fractional binary variable that the most rows mention.
    pub(super) fn pivot(&self, values: &[f64]) -> Option<Var> {
        let mut mentions = vec![0; values.len()];
        self.terms.iter().for_each(|&(var, _)| mentions[var.index()] += 1);
        let is_open = |&var: &usize| {
            self.columns[Var::new(var)].is_binary() && (values[var] - values[var].round()).abs() >= GRAIN
        };
        (0..values.len()).filter(is_open).max_by_key(|&var| mentions[var]).map(Var::new)
    }

    /// A part that has every solution cheaper than `objective`, or `None` if there is no such solution.
    ///
    /// A solution costs the proof's bound, plus the slope of each variable that is not at its cheaper end, plus
    /// something for each row that is not tight. What would cost more than the gap by itself is ruled out.
    pub(super) fn below(&self, objective: f64, proof: &Proof) -> Option<Restriction> {
        let gap = objective - proof.bound;
        let mut merged = Partition::new(self.columns.len());
        for &(row, price) in &proof.prices {
            let least = if let Sense::Soft(cost) = row.sense { price.min(cost - price) } else { price };
            if let Some((a, b)) = self.difference(row).filter(|_| least > gap && row.sense != Sense::Equal) {
                merged.unite(a, b);
            }
        }
        let mut fixed = vec![None; self.columns.len()];
        for ((var, column), &slope) in self.columns.iter().zip(&proof.slopes) {
            if column.is_integer && slope.abs() > gap {
                fixed[merged.find(var.index())] = Some(if slope > 0.0 { column.lower } else { column.upper });
            }
        }
        self.restrict(|var| {
            let first = merged.find(var.index());
            fixed[first].map_or(Fate::Equals(Var::new(first)), Fate::Fixed)
        })
    }

    /// Divides the binary variables into sets of up to `size` that rows connect, from the highest stakes down.
    pub(super) fn regions(&self, size: usize) -> Vec<Vec<Var>> {
        let mut rows_of = SecondaryMap::<Var, Vec<usize>>::new();
        for (index, row) in self.rows.iter().enumerate() {
            self.terms(row).iter().for_each(|&(var, _)| rows_of[var].push(index));
        }
        let stakes = self.stakes();
        let mut seeds: Vec<Var> = self.columns.keys().collect();
        seeds.sort_by(|a, b| stakes[b.index()].total_cmp(&stakes[a.index()]));
        let mut is_taken: Vec<bool> = self.columns.values().map(|column| !column.is_binary()).collect();
        let (mut regions, mut region) = (Vec::new(), Vec::new());
        // The last region in which each row was followed.
        let mut followed = vec![usize::MAX; self.rows.len()];
        for seed in seeds {
            let mut queue = VecDeque::from([seed]);
            while let Some(var) = queue.pop_front().filter(|_| region.len() < size) {
                if std::mem::replace(&mut is_taken[var.index()], true) {
                    continue;
                }
                region.push(var);
                for &row in &rows_of[var] {
                    if std::mem::replace(&mut followed[row], regions.len()) != regions.len() {
                        queue.extend(self.terms(&self.rows[row]).iter().map(|&(next, _)| next));
                    }
                }
            }
            if region.len() == size {
                regions.push(std::mem::take(&mut region));
            }
        }
        regions.extend((!region.is_empty()).then_some(region));
        regions
    }

    /// The largest cost that each variable bears on directly.
    pub(super) fn stakes(&self) -> Vec<f64> {
        let mut stakes: Vec<f64> = self.columns.values().map(|column| column.cost.abs()).collect();
        for row in &self.rows {
            if let Sense::Soft(cost) = row.sense {
                self.terms(row).iter().for_each(|&(var, _)| stakes[var.index()] = stakes[var.index()].max(cost));
            }
        }
        stakes
    }
}
