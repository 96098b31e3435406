//! Tries a property on many generated cases at once, and shrinks the first on which it fails.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use eggress_ir::target::Target;
use quickcheck::{Arbitrary, Gen};
use rayon::prelude::*;

use crate::{Case, Dice, minimise, reduce, targets};

/// How a case failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The stage or the claim that failed. Shrinking keeps to it.
    pub stage: String,
    /// What went wrong there.
    pub symptom: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.stage, self.symptom)
    }
}

/// What one case showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With what the case exercised.
    Passed(Vec<&'static str>),
    /// With why the case shows nothing.
    Discarded(String),
    /// It is a counterexample.
    Failed(Failure),
}

impl Verdict {
    /// Goes on to the run under QEMU if this check passed. If that run shows nothing, this check still has.
    pub fn and_emulated(self, next: impl FnOnce() -> Verdict) -> Verdict {
        let Verdict::Passed(features) = self else { return self };
        match next() {
            Verdict::Passed(more) => Verdict::Passed([features, more].concat()),
            Verdict::Discarded(_) => Verdict::Passed([features, vec!["could not run under QEMU"]].concat()),
            failed => failed,
        }
    }
}

/// What the cases of a run that found nothing were like, so that a vacuous run shows.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// How many there were.
    pub cases: u64,
    /// How many of those that passed exercised each thing.
    pub features: BTreeMap<&'static str, u64>,
    /// How many of the cases that passed had each ABI, and had or lacked each extension.
    pub targets: BTreeMap<String, u64>,
    /// How many were discarded for each reason.
    pub discards: BTreeMap<String, u64>,
}

impl Tally {
    /// The share of the cases that had a feature.
    pub fn share(&self, feature: &str) -> f64 {
        self.features.get(feature).map_or(0.0, |&count| count as f64 / self.cases as f64)
    }

    /// How many showed nothing.
    pub fn discarded(&self) -> u64 {
        self.discards.values().sum()
    }

    /// Counts a verdict, or gives its failure.
    pub fn add(&mut self, target: Target, verdict: Verdict) -> Option<Failure> {
        self.cases += 1;
        match verdict {
            Verdict::Passed(features) => {
                features.into_iter().for_each(|name| *self.features.entry(name).or_default() += 1);
                targets::features(target).into_iter().for_each(|name| *self.targets.entry(name).or_default() += 1);
            }
            Verdict::Discarded(reason) => *self.discards.entry(reason).or_default() += 1,
            Verdict::Failed(failure) => return Some(failure),
        }
        None
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} cases, no counterexample", self.cases)?;
        let mut row = |count: u64, name: &str| {
            writeln!(f, "{count:>9} {:>5.1}%  {name}", count as f64 * 100.0 / self.cases.max(1) as f64)
        };
        self.features.iter().try_for_each(|(name, &count)| row(count, name))?;
        self.targets.iter().try_for_each(|(name, &count)| row(count, name))?;
        row(self.discarded(), "discarded")?;
        self.discards.iter().try_for_each(|(reason, &count)| row(count, &format!("  {reason}")))
    }
}

/// A case on which a property fails, as small as it could be made.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// Which case of the run it was shrunk from.
    pub number: u64,
    /// The case.
    pub case: Case,
    /// How it fails.
    pub failure: Failure,
}

/// Tests `cases` programs of up to `size` statements. The outcome depends on the seed, and not on the threads.
pub fn search<A: Arbitrary>(
    cases: u64,
    seed: u64,
    size: usize,
    build: impl Fn(&A) -> Case + Sync,
    test: impl Fn(&Case) -> Verdict + Sync,
) -> Result<Tally, Box<Counterexample>> {
    let generate = |number: u64| A::arbitrary(&mut Gen::from_size_and_seed(size, Dice::keyed((seed, number)).word()));
    let tally = Mutex::new(Tally::default());
    let found = (0..cases as usize).into_par_iter().by_exponential_blocks().find_map_first(|number| {
        let case = build(&generate(number as u64));
        let verdict = test(&case);
        Some((number as u64, tally.lock().expect("counting does not panic").add(case.module.target, verdict)?))
    });
    let Some((number, first)) = found else { return Ok(tally.into_inner().expect("counting does not panic")) };
    let failure = |case: &Case| match test(case) {
        Verdict::Failed(failure) if failure.stage == first.stage => Some(failure),
        _ => None,
    };
    let case = build(&minimise(generate(number), |smaller| failure(&build(smaller)).is_some()));
    let case = reduce(case, |smaller| failure(smaller).is_some());
    Err(Box::new(Counterexample { number, failure: failure(&case).unwrap_or(first), case }))
}
