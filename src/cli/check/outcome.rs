//! How a check shows its progress and what it found.

use std::path::Path;

use eggress_ir::target::RegSet;
use eggress_verify::Case;
use indicatif::ProgressBar;
use quickcheck::Arbitrary;

use crate::check::{self, Counterexample, Failure, Tally, Verdict};
use crate::{Error, Result, output};

/// [`check::search`] under a progress bar.
pub fn search<A: Arbitrary>(
    cases: u64,
    seed: u64,
    size: usize,
    build: impl Fn(&A) -> Case + Sync,
    test: impl Fn(&Case) -> Verdict + Sync,
) -> Result<Tally, Box<Counterexample>> {
    with_progress(cases, |progress| {
        check::search(cases, seed, size, build, |case| {
            let verdict = test(case);
            // The cases that shrinking tries are not counted.
            progress.inc(u64::from(progress.position() < cases));
            verdict
        })
    })
}

/// The bar draws nothing unless standard error is a terminal.
pub fn with_progress<T>(steps: u64, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let progress = ProgressBar::new(steps);
    let result = work(&progress);
    progress.finish_and_clear();
    result
}

/// Prints a tally. A run that discarded every case has checked nothing, and fails.
pub fn publish(tally: &Tally) -> Result<()> {
    output::write(Path::new("-"), tally.to_string().as_bytes())?;
    if tally.discarded() == tally.cases { Err(Error::Failed("no case could be checked".into())) } else { Ok(()) }
}

/// The flags of a search that its replay does not repeat.
const SEARCH_FLAGS: [&str; 5] = ["--via", "--cases", "--seed", "--out", "--regs"];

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

/// Writes the program to `path` under the command that replays it, which also needs `flags`.
pub fn save(Counterexample { number, case, failure }: &Counterexample, path: &Path, flags: &[&str]) -> Error {
    save_case(&format!("case {number}"), case, failure, path, flags)
}

/// As [`save`], for a case that the message calls `subject`.
pub fn save_case(subject: &str, case: &Case, failure: &Failure, path: &Path, flags: &[&str]) -> Error {
    let own = [path.to_string_lossy().into(), "--regs".into(), register_list(case.registers)];
    let given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words = [&command_line(given)[..], &own].concat();
    let replay = shlex::try_join(words.iter().map(String::as_str).chain(flags.iter().copied())).unwrap_or_default();
    let message = format!("{subject} fails at {failure}\nTo replay it: {replay}");
    let comment: String = message.lines().map(|line| format!("// {line}\n")).collect();
    match output::write(path, format!("{comment}\n{}", case.module).as_bytes()) {
        Ok(()) => Error::Failed(format!("{message}\nIt shrank to {} instructions.", case.instructions())),
        Err(error) => Error::Failed(format!("{message}\n{error}\n\n{}", case.module)),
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
        assert!(save(&found, file.path(), &["--seed", "5"]).to_string().contains("--seed 5"));
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(text.contains("// To replay it: eggress") && found.case.instructions() <= 5, "{text}");
        assert_eq!(eggress_ir::text::parse(text.as_bytes()).unwrap().functions, found.case.module.functions);
    }
}
