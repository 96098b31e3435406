//! Tries a property on many generated cases at once, and shrinks and saves the first on which it fails.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Mutex;

use eggress_ir::target::RegSet;
use eggress_verify::{Case, Dice, minimise, reduce};
use indicatif::ProgressBar;
use quickcheck::{Arbitrary, Gen};
use rayon::prelude::*;

use crate::{Error, output};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The stage or the claim that failed. Shrinking keeps to it.
    pub stage: String,
    pub symptom: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.stage, self.symptom)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With what the case exercised.
    Passed(Vec<&'static str>),
    /// With why the case shows nothing.
    Discarded(String),
    Failed(Failure),
}

/// What the cases of a run that found nothing were like, so that a vacuous run shows.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub cases: u64,
    pub features: BTreeMap<&'static str, u64>,
    pub discards: BTreeMap<String, u64>,
}

impl Tally {
    /// The share of the cases that had a feature.
    pub fn share(&self, feature: &str) -> f64 {
        self.features.get(feature).map_or(0.0, |&count| count as f64 / self.cases as f64)
    }

    pub fn discarded(&self) -> u64 {
        self.discards.values().sum()
    }

    /// Counts a verdict, or gives its failure.
    pub(super) fn add(&mut self, verdict: Verdict) -> Option<Failure> {
        self.cases += 1;
        match verdict {
            Verdict::Passed(features) => {
                features.into_iter().for_each(|name| *self.features.entry(name).or_default() += 1)
            }
            Verdict::Discarded(reason) => *self.discards.entry(reason).or_default() += 1,
            Verdict::Failed(failure) => return Some(failure),
        }
        None
    }

    /// Prints the tally. A run that discarded every case has checked nothing, and fails.
    pub(super) fn publish(&self) -> crate::Result<()> {
        output::write(Path::new("-"), self.to_string().as_bytes())?;
        if self.discarded() == self.cases { Err(Error::Failed("no case could be checked".into())) } else { Ok(()) }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} cases, no counterexample", self.cases)?;
        let mut row = |count: u64, name: &str| {
            writeln!(f, "{count:>9} {:>5.1}%  {name}", count as f64 * 100.0 / self.cases.max(1) as f64)
        };
        self.features.iter().try_for_each(|(name, &count)| row(count, name))?;
        row(self.discarded(), "discarded")?;
        self.discards.iter().try_for_each(|(reason, &count)| row(count, &format!("  {reason}")))
    }
}

#[derive(Clone, Debug)]
pub struct Counterexample {
    /// Which case of the run it was shrunk from.
    pub number: u64,
    pub case: Case,
    pub failure: Failure,
}

/// Tests `cases` programs of up to `size` statements. The outcome depends on the seed, and not on the threads.
pub fn search<A: Arbitrary>(
    cases: u64,
    seed: u64,
    size: usize,
    build: fn(&A) -> Case,
    test: impl Fn(&Case) -> Verdict + Sync,
) -> Result<Tally, Box<Counterexample>> {
    let generate = |number: u64| A::arbitrary(&mut Gen::from_size_and_seed(size, Dice::keyed((seed, number)).word()));
    let (tally, progress) = (Mutex::new(Tally::default()), ProgressBar::new(cases));
    let found = (0..cases as usize).into_par_iter().by_exponential_blocks().find_map_first(|number| {
        let verdict = test(&build(&generate(number as u64)));
        progress.inc(1);
        Some((number as u64, tally.lock().expect("counting does not panic").add(verdict)?))
    });
    progress.finish_and_clear();
    let Some((number, first)) = found else { return Ok(tally.into_inner().expect("counting does not panic")) };
    let failure = |case: &Case| match test(case) {
        Verdict::Failed(failure) if failure.stage == first.stage => Some(failure),
        _ => None,
    };
    let case = build(&minimise(generate(number), |smaller| failure(&build(smaller)).is_some()));
    let case = reduce(case, |smaller| failure(smaller).is_some());
    Err(Box::new(Counterexample { number, failure: failure(&case).unwrap_or(first), case }))
}

/// The flags of a search that its replay does not repeat.
const SEARCH_FLAGS: [&str; 4] = ["--cases", "--seed", "--out", "--regs"];

/// The command with these arguments, less the flags of the search.
fn command_line(mut words: impl Iterator<Item = String>) -> Vec<String> {
    let mut kept = vec!["eggress".into()];
    while let Some(word) = words.next() {
        match SEARCH_FLAGS.iter().find(|&&flag| word.split('=').next() == Some(flag)) {
            Some(&flag) if word == flag => drop(words.next()),
            Some(_) => {}
            None => kept.push(word),
        }
    }
    kept
}

fn register_list(registers: RegSet) -> String {
    if registers == RegSet::ALLOCATABLE {
        "all".into()
    } else {
        registers.iter().map(|reg| reg.name()).collect::<Vec<_>>().join(",")
    }
}

impl Counterexample {
    /// Writes the program to `path` under the command that replays it, which also needs `flags`.
    pub(super) fn save(&self, path: &Path, flags: &[&str]) -> Error {
        let own = [path.to_string_lossy().into(), "--regs".into(), register_list(self.case.registers)];
        let given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let words = [&command_line(given)[..], &own].concat();
        let replay = shlex::try_join(words.iter().map(String::as_str).chain(flags.iter().copied())).unwrap_or_default();
        let message = format!("case {} fails at {}\nTo replay it: {replay}", self.number, self.failure);
        let comment: String = message.lines().map(|line| format!("// {line}\n")).collect();
        match output::write(path, format!("{comment}\n{}", self.case.module).as_bytes()) {
            Ok(()) => Error::Failed(format!("{message}\nIt shrank to {} instructions.", self.case.instructions())),
            Err(error) => Error::Failed(format!("{message}\n{error}\n\n{}", self.case.module)),
        }
    }
}

#[cfg(test)]
mod tests {
    use eggress_verify::TypedProgram;

    use super::*;

    #[test]
    fn a_replay_keeps_the_options_and_drops_the_search() {
        let given =
            "check equivalence --cases 9 --rules r --seed=3 --out x.eir --effort max".split(' ').map(String::from);
        assert_eq!(command_line(given).join(" "), "eggress check equivalence --rules r --effort max");
    }

    #[test]
    fn a_counterexample_is_saved_as_a_module_under_its_replay_command() {
        let branches = |case: &Case| match case.module.to_string().contains("branch") {
            true => Verdict::Failed(Failure { stage: "the test".into(), symptom: "it\nbranches".into() }),
            false => Verdict::Passed(Vec::new()),
        };
        let found = search(100, 0, 12, TypedProgram::build, branches).unwrap_err();
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(found.save(file.path(), &["--seed", "5"]).to_string().contains("--seed 5"));
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(text.contains("// To replay it: eggress") && found.case.instructions() <= 5, "{text}");
        assert_eq!(eggress_ir::text::parse(text.as_bytes()).unwrap().functions, found.case.module.functions);
    }
}
