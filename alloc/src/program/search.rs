//! How a program is solved within a budget.
//!
//! A small one goes to the solver whole. For a large one, [prices](super::prices) give the bound, and show which few
//! decisions are open; the solver takes those. Rounds of this go on until the bound is met, or the prices rule out so
//! much that the solver can take all that is left, or more work is unlikely to pay.

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_solve::{TOLERANCE, is_closed};

use super::backend::Mode;
use super::prices::{Prices, Proof};
use super::restrict::{Fate, Restriction};
use super::{Budget, Program, Var};
use crate::Error;

/// Up to this many rows, the solver alone is quicker than prices.
const FEW_ROWS: usize = 600;

/// A neighbourhood of more rows than this is slow to solve.
const MANY_ROWS: usize = 3_000;

/// The most variables that a dive rounds: two for each register.
const MAX_DIVE: usize = 64;

/// The steps of the first round. Each later one adds half of all that came before.
const FIRST_STEPS: u64 = 150;

/// The prices are good enough once their bound is within this share of the relaxation's optimum.
const SMALL_GAP: f64 = 0.02;

/// Rounding is good enough if it adds no more than this share.
const ROUNDING_LOSS: f64 = 0.002;

/// A proof is attempted if the budget for one has so many steps.
const STEPS_OF_A_PROOF: u64 = 1_500;

/// The solver gets its last chance when the budget has fewer steps left than this multiple of those taken.
const LATE: u64 = 3;

/// How many variables are free in one region.
const REGION: usize = 1_000;

/// How much of the program the solver saw at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// All of it, or all that could hold a cheaper solution.
    Whole,
    Merged,
    Regions,
}

pub struct Solution {
    /// The cheapest that is known.
    pub values: Option<Vec<f64>>,
    /// Of those values, or +∞.
    pub objective: f64,
    /// No solution of the whole program costs less.
    pub bound: f64,
    pub reach: Reach,
}

/// The solutions around the latest fractional one.
struct Neighbourhood {
    part: Option<Restriction>,
    /// The cheapest fractional solution that the solver has found in any such part. No prices can prove more.
    ceiling: f64,
}

impl Solution {
    fn new(program: &Program, start: Option<Vec<f64>>) -> Self {
        let mut solution =
            Self { values: None, objective: f64::INFINITY, bound: f64::NEG_INFINITY, reach: Reach::Whole };
        solution.offer(program, start);
        solution
    }

    fn offer(&mut self, program: &Program, values: Option<Vec<f64>>) {
        let Some(values) = values.filter(|values| program.admits(values)) else { return };
        let objective = program.objective(&values);
        if objective < self.objective {
            (self.values, self.objective) = (Some(values), objective);
        }
    }

    fn is_proved(&self) -> bool {
        self.bound == f64::INFINITY || (self.values.is_some() && is_closed(self.objective, self.bound))
    }

    /// Has `solve` look in a part of the program, and keeps what it finds. Returns the bound for that part.
    fn look_in(
        &mut self,
        program: &Program,
        part: Option<&Restriction>,
        solve: impl FnOnce(&Program, &mut Solution) -> Result<(), Error>,
    ) -> Result<Solution, Error> {
        let Some(part) = part else { return Ok(Solution { bound: f64::INFINITY, ..Solution::new(program, None) }) };
        let mut inner = Solution::new(&part.program, self.values.as_ref().map(|values| part.narrow(values)));
        solve(&part.program, &mut inner)?;
        self.offer(program, inner.values.take().map(|values| part.widen(&values)));
        Ok(inner)
    }
}

impl Program {
    /// The result is no worse than `start`, if that is a solution.
    pub fn solve(&self, start: Option<Vec<f64>>, budget: &mut Budget) -> Result<Solution, Error> {
        self.solve_by(start, Fate::Equals, |part, best| {
            if part.rows.len() <= FEW_ROWS {
                part.hand_over(best, budget)?;
            }
            part.search(best, budget)
        })
    }

    /// The same, but the solver gets all of the program if the budget allows. The bound is only for the solutions in
    /// which `fixed` holds.
    pub fn solve_whole(
        &self,
        fixed: impl Fn(Var) -> Option<f64>,
        start: Option<Vec<f64>>,
        budget: &mut Budget,
    ) -> Result<Solution, Error> {
        let fate = |var| fixed(var).map_or(Fate::Equals(var), Fate::Fixed);
        self.solve_by(start, fate, |part, best| {
            if budget.affords(part) {
                part.hand_over(best, budget)?;
            }
            if best.bound == f64::NEG_INFINITY { part.search(best, budget) } else { Ok(()) }
        })
    }

    fn solve_by(
        &self,
        start: Option<Vec<f64>>,
        fate: impl FnMut(Var) -> Fate,
        solve: impl FnOnce(&Program, &mut Solution) -> Result<(), Error>,
    ) -> Result<Solution, Error> {
        let mut best = Solution::new(self, start);
        let Solution { bound, reach, .. } = best.look_in(self, self.restrict(fate).as_ref(), solve)?;
        Ok(Solution { bound, reach, ..best })
    }

    /// A bound, without a search for solutions. `objective` is roughly the optimum.
    pub fn bound(&self, objective: f64, budget: &mut Budget) -> f64 {
        let Some(Restriction { program, .. }) = self.restrict(Fate::Equals) else { return f64::INFINITY };
        let mut prices = Prices::new(&program, &program.lowest(), objective);
        let mut bound = prices.proof().bound;
        while program.next_round(&mut prices, budget) {
            let before = std::mem::replace(&mut bound, prices.proof().bound);
            bound = bound.max(before);
            let has_stalled = before > 0.0 && bound - before < SMALL_GAP * bound;
            if has_stalled || bound >= objective * (1.0 - SMALL_GAP) {
                break;
            }
        }
        bound
    }

    fn lowest(&self) -> Vec<f64> {
        self.columns.values().map(|column| column.lower).collect()
    }

    /// Takes a round's steps, or those that the budget has left if they are worth a round. A fifth stays for the solver.
    fn next_round(&self, prices: &mut Prices, budget: &mut Budget) -> bool {
        let wanted = (prices.steps / 2).max(FIRST_STEPS);
        let steps = wanted.min(budget.sweeps(self) * 4 / 5);
        let is_worth_it = steps > prices.steps / 8 && !self.rows.is_empty();
        if is_worth_it {
            prices.advance(steps);
            budget.pay_sweeps(self, steps);
        }
        is_worth_it
    }

    fn search(&self, best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        if best.is_proved() {
            return Ok(());
        }
        let start = best.values.clone().unwrap_or_else(|| self.lowest());
        let mut prices = Prices::new(self, &start, self.objective(&start).max(1.0e-3));
        best.reach = Reach::Merged;
        let mut near = Neighbourhood { part: None, ceiling: best.objective };
        while self.next_round(&mut prices, budget) {
            let proof = prices.proof();
            best.bound = best.bound.max(proof.bound);
            if !best.is_proved() {
                self.look_around(&prices.values(), &mut near, best, budget)?;
            }
            let has_far_to_go = near.ceiling - best.bound > SMALL_GAP * near.ceiling.abs() || best.values.is_none();
            if best.is_proved() || (!has_far_to_go && !self.try_to_prove(&proof, &mut near, best, budget)?) {
                break;
            }
        }
        self.branch_in(&mut near, best, budget)?;
        if best.is_proved() {
            best.reach = Reach::Whole;
        }
        Ok(())
    }

    fn look_around(
        &self,
        fractional: &[f64],
        near: &mut Neighbourhood,
        best: &mut Solution,
        budget: &mut Budget,
    ) -> Result<(), Error> {
        budget.pay_restriction(self);
        near.part = self.around(fractional, best.values.as_deref());
        if near.part.as_ref().is_some_and(|part| part.program.rows.len() > MANY_ROWS) && best.values.is_some() {
            // The known solution is far from the fractional one. Diving may fail, but what it finds is nearer.
            let objective = best.objective;
            budget.with_share(2, |share| self.dive(fractional, best, share))?;
            if best.objective < objective {
                budget.pay_restriction(self);
                near.part = self.around(fractional, best.values.as_deref());
                near.part.take_if(|part| part.program.rows.len() > MANY_ROWS);
            }
        }
        let improve = |part: &Program, best: &mut Solution| budget.with_share(2, |share| part.improve(best, share));
        let found = best.look_in(self, near.part.as_ref(), improve)?;
        best.reach = if found.reach == Reach::Regions { Reach::Regions } else { Reach::Merged };
        if found.bound.is_finite() {
            near.ceiling = near.ceiling.min(found.bound);
        } else {
            // Its relaxation ran out of work, and no limit would stop that within a search.
            (near.part, near.ceiling) = (None, near.ceiling.min(best.objective));
        }
        Ok(())
    }

    /// Keeps what is whole in a fractional solution, and solves for the rest. While that is too much for the solver,
    /// it rounds the most connected variable, and lets the prices settle again. So it breaks the symmetry of many like
    /// values, each of which has a like share of too few registers.
    fn dive(&self, fractional: &[f64], best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        budget.pay_restriction(self);
        let (Some(open), objective) = (self.around(fractional, None), best.objective) else { return Ok(()) };
        let descend = |part: &Program, best: &mut Solution| {
            let mut prices = Prices::new(part, &open.narrow(fractional), objective);
            let (mut rest, mut steps) = (part.restrict(Fate::Equals), 2 * FIRST_STEPS);
            for _ in 0..MAX_DIVE {
                if rest.as_ref().is_some_and(|rest| rest.program.rows.len() <= MANY_ROWS)
                    || budget.sweeps(part) < 2 * steps
                {
                    break;
                }
                prices.advance(steps);
                budget.pay_sweeps(part, steps);
                budget.pay_restriction(part);
                let values = prices.values();
                (rest, steps) = (part.around(&values, None), FIRST_STEPS);
                let Some(pivot) = part.pivot(&values) else { break };
                prices.fix(pivot, values[pivot.index()].round());
            }
            let rest = rest.filter(|rest| budget.affords(&rest.program));
            let finish = |rest: &Program, best: &mut Solution| {
                rest.relax_and_round(best, budget)?;
                let has_failed = best.values.is_none() && best.bound.is_finite();
                if has_failed { rest.branch(best, budget) } else { Ok(()) }
            };
            best.look_in(part, rest.as_ref(), finish).map(drop)
        };
        best.look_in(self, Some(&open), descend).map(drop)
    }

    /// Gives the solver what the proof does not rule out, if the time for that has come. Returns whether a further
    /// round of prices could help.
    fn try_to_prove(
        &self,
        proof: &Proof,
        near: &mut Neighbourhood,
        best: &mut Solution,
        budget: &mut Budget,
    ) -> Result<bool, Error> {
        budget.keep_for_proof();
        if proof.steps + budget.sweeps(self) < STEPS_OF_A_PROOF {
            return Ok(false);
        }
        // What lies above the ceiling, only branching can close.
        let needs_branching = near.ceiling - best.bound < (best.objective - best.bound) / 4.0;
        if needs_branching {
            self.branch_in(near, best, budget)?;
        }
        budget.pay_restriction(self);
        let rest = self.below(best.objective, proof);
        let is_last_chance = needs_branching || budget.sweeps(self) < LATE * proof.steps;
        let is_ready = |rest: &Restriction| {
            rest.program.rows.len() <= FEW_ROWS || (is_last_chance && budget.affords(&rest.program))
        };
        if !rest.as_ref().is_none_or(is_ready) {
            return Ok(!needs_branching);
        }
        let objective = best.objective;
        let bound = best.look_in(self, rest.as_ref(), |part, best| part.hand_over(best, budget))?.bound;
        best.bound = best.bound.max(bound.min(objective));
        Ok(false)
    }

    /// Searches the neighbourhood properly, once, if rounding has lost much in it.
    fn branch_in(&self, near: &mut Neighbourhood, best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        let has_lost = best.objective - near.ceiling > ROUNDING_LOSS * near.ceiling.abs() && !best.is_proved();
        if let Some(part) = near.part.take().filter(|part| has_lost && budget.affords(&part.program)) {
            best.look_in(self, Some(&part), |part, best| budget.with_share(2, |share| part.branch(best, share)))?;
        }
        Ok(())
    }

    /// Looks for a cheaper solution, and spends nothing on proving it.
    fn improve(&self, best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        if budget.affords(self) || best.values.is_none() {
            self.relax_and_round(best, budget)?;
        }
        if best.bound > f64::NEG_INFINITY || best.values.is_none() {
            return Ok(());
        }
        best.reach = Reach::Regions;
        for region in self.regions(REGION) {
            let Some(known) = best.values.as_ref().filter(|_| !budget.is_spent()) else { break };
            let mut is_free = SecondaryMap::<Var, bool>::new();
            region.into_iter().for_each(|var| is_free[var] = true);
            let is_fixed = |var| !is_free[var] && self.columns[var].is_binary();
            let part =
                self.restrict(|var| if is_fixed(var) { Fate::Fixed(known[var.index()]) } else { Fate::Equals(var) });
            budget.pay_restriction(self);
            best.look_in(self, part.as_ref(), |part, best| part.relax_and_round(best, budget))?;
        }
        Ok(())
    }

    /// Gives all of the program to the solver. Its relaxation is usually whole already, so branch and bound comes last.
    fn hand_over(&self, best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        self.relax_and_round(best, budget)?;
        // No limit reaches into the first relaxation of a search, so one that ran out above is not begun again.
        if !best.is_proved() && best.bound > f64::NEG_INFINITY && budget.affords(self) {
            self.branch(best, budget)?;
        }
        Ok(())
    }

    /// Solves the relaxation, keeps what that has made whole, and solves for the rest.
    fn relax_and_round(&self, best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        let answer = self.run(Mode::Relaxed, budget)?;
        best.bound = best.bound.max(answer.bound);
        let Some(relaxed) = answer.values.filter(|_| !best.is_proved()) else { return Ok(()) };
        let whole = |var: Var| {
            Some(relaxed[var.index()].round()).filter(|whole| (relaxed[var.index()] - whole).abs() <= TOLERANCE)
        };
        let is_all_whole = self.columns.iter().all(|(var, column)| !column.is_integer || whole(var).is_some());
        if is_all_whole {
            best.offer(self, Some(self.rounded(relaxed)));
            return Ok(());
        }
        let rest = self.around_optimum(&relaxed);
        best.look_in(self, rest.as_ref(), |part, best| budget.with_share(2, |share| part.branch(best, share)))?;
        Ok(())
    }

    fn rounded(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (value, _) in values.iter_mut().zip(self.columns.values()).filter(|(_, column)| column.is_integer) {
            *value = value.round();
        }
        values
    }

    fn branch(&self, best: &mut Solution, budget: &mut Budget) -> Result<(), Error> {
        let answer = self.run(Mode::Integer(best.values.as_deref()), budget)?;
        best.bound = best.bound.max(answer.bound);
        best.offer(self, answer.values);
        Ok(())
    }
}
