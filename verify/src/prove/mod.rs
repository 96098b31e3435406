//! Proofs of rewrite rules.
//!
//! A rule is sound if, at each typing and on each machine, its right side equals its left wherever the guard holds and
//! the left is not poison. `claim` states that by the reference semantics, and `attempt` has an SMT solver decide it.
//! Random cases come first, because they refute most wrong rules at once, and last, for what the solver leaves open.

mod attempt;
mod bitvectors;
mod bitwise;
mod case;
mod claim;
mod guard;
mod integers;
mod linear;
mod reciprocal;
mod sample;
mod solver;
mod terms;
#[cfg(test)]
mod tests;
mod typings;
mod value;

use eggress_host::Result;
use eggress_ir::rule::Instance;

use attempt::{Attempt, Outcome};
use claim::{Claim, Pins};
use sample::{Sampler, describe};
pub use solver::Solver;
use typings::typing;
pub use typings::{USUAL_WIDTHS, candidates, machines};

/// The random cases that each typing gets before the solver does.
const FIRST_CASES: u64 = 24;

/// What became of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is sound at every typing that was given.
    Proved,
    /// These values, on which the reference semantics was run, show that it is unsound.
    Refuted(String),
    /// No counterexample was found, but there may be one.
    Unproved {
        /// The typings at which it was proved.
        proved_at: Vec<String>,
        /// The others.
        open_at: Vec<String>,
        /// Why, and what was tried in place of a proof.
        reason: String,
    },
    /// It fires on no machine, or its guard never holds, which is surely not what its author meant.
    NeverApplies,
}

/// A problem that went to the solver, in SMT-LIB. A comment at its start gives its subject and the answer.
#[derive(Clone, Debug)]
pub struct SmtQuery(pub String);

/// How to prove rules.
pub struct Prover {
    /// Without one, rules are only tested.
    pub solver: Option<Solver>,
    /// How many random cases to try at each typing that is not proved.
    pub cases: u64,
    /// The same seed gives the same cases.
    pub seed: u64,
    /// Whether to hand back the problems.
    pub keeps_queries: bool,
}

impl Prover {
    /// Decides a rule at all of its typings. It fails only if the solver cannot be run.
    pub fn prove(&self, instances: &[Instance]) -> Result<(Verdict, Vec<SmtQuery>)> {
        let mut attempt = self.solver.as_ref().map(|solver| Attempt::new(solver, self.keeps_queries));
        let verdict = self.verdict(instances, attempt.as_mut())?;
        Ok((verdict, attempt.and_then(|attempt| attempt.queries).unwrap_or_default()))
    }

    /// The number of random cases in which the rule applied, or a counterexample.
    fn test(&self, instance: &Instance, cases: u64) -> Result<u64, Pins> {
        let claim = Claim::new(instance, &Pins::default());
        let (mut sampler, mut held) = (Sampler::new(instance, &claim, self.seed), 0);
        for pins in (0..cases).map(|_| sampler.next()) {
            let claim = Claim::new(instance, &pins);
            if claim.fails() {
                return Err(pins);
            }
            held += u64::from(claim.applies());
        }
        Ok(held)
    }

    fn verdict(&self, instances: &[Instance], mut attempt: Option<&mut Attempt>) -> Result<Verdict> {
        let refuted = |instance, pins| Ok(Verdict::Refuted(describe(instance, pins)));
        let mut applies = false;
        for instance in instances {
            match self.test(instance, FIRST_CASES) {
                Ok(held) => applies |= held > 0,
                Err(pins) => return refuted(instance, pins),
            }
        }
        let (mut proved_at, mut open_at, mut held, mut sampled) = (Vec::new(), Vec::new(), 0, 0);
        for instance in instances {
            match attempt.as_mut().map_or(Ok(Outcome::Open), |attempt| attempt.decide(instance))? {
                Outcome::Refuted(pins) => return refuted(instance, pins),
                Outcome::Proved if proved_at.contains(&typing(instance)) => {}
                Outcome::Proved => proved_at.push(typing(instance)),
                Outcome::Open if open_at.contains(&typing(instance)) => {}
                Outcome::Open => {
                    open_at.push(typing(instance));
                    match self.test(instance, self.cases) {
                        Ok(count) => held += count,
                        Err(pins) => return refuted(instance, pins),
                    }
                    let Some(attempt) = &mut attempt else { continue };
                    let claim = Claim::new(instance, &Pins::default());
                    match attempt.sample_constants(
                        instance,
                        &mut Sampler::new(instance, &claim, self.seed),
                        self.cases,
                    )? {
                        Ok(count) => sampled += count,
                        Err(pins) => return refuted(instance, pins),
                    }
                }
            }
            if let Some(attempt) = attempt.as_mut().filter(|_| !applies) {
                applies = attempt.can_apply(instance)?;
            }
        }
        if !applies && held == 0 {
            return Ok(Verdict::NeverApplies);
        }
        if open_at.is_empty() {
            return Ok(Verdict::Proved);
        }
        let mut reason = if attempt.is_some() { "the solver ran out of work" } else { "there is no solver" }.to_owned();
        reason += &format!("; it held in {held} random cases");
        if sampled > 0 {
            reason += &format!(", and is proved for {sampled} choices of its constants");
        }
        proved_at.retain(|typing| !open_at.contains(typing));
        Ok(Verdict::Unproved { proved_at, open_at, reason })
    }
}
