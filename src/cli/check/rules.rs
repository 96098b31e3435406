//! `eggress check rules`.

use std::path::{Path, PathBuf};

use clap::Args;
use eggress_rewrite::{Rule, builtin_rules, parse_rules};

use super::outcome::with_progress;
use crate::check::rules::{Coverage, DEFAULT_CASES, Unsound};
use crate::input::Source;
use crate::{Error, Result, output};

#[derive(Args)]
#[command(after_help = "\
Examples:
  eggress check rules --seed 7
  eggress check rules mine.rules")]
pub(crate) struct RulesArgs {
    /// Rules to check, in place of the built-in ones
    file: Option<PathBuf>,

    /// How many random values to try at each type that is too wide to exhaust
    #[arg(long, default_value_t = DEFAULT_CASES, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,

    /// Where to write a rule that fails [default: rules-S.rules]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl RulesArgs {
    pub fn run(self) -> Result<()> {
        let rules = self.file.as_deref().map_or_else(|| Ok(builtin_rules()), read_rules)?;
        let failure = match check_rules(&rules, self.cases, self.seed) {
            Ok(coverage) => return Ok(output::write(Path::new("-"), coverage.summary(rules.len()).as_bytes())?),
            Err(failure) => failure,
        };
        let path = self.out.unwrap_or_else(|| format!("rules-{}.rules", self.seed).into());
        let words = [
            "eggress",
            "check",
            "rules",
            &path.to_string_lossy(),
            "--cases",
            &self.cases.to_string(),
            "--seed",
            &self.seed.to_string(),
        ];
        let message = format!("{}\nTo replay it: {}", failure.message, shlex::try_join(words).unwrap_or_default());
        // A replay names its own counterexample, which stays as it is.
        if output::protect(self.file.as_deref(), &path).is_ok() {
            let comment: String = message.lines().map(|line| format!("; {line}\n")).collect();
            output::write(&path, format!("{comment}\n{}\n", failure.rule.text()).as_bytes())?;
        }
        Err(Error::Failed(message))
    }
}

pub(crate) fn read_rules(path: &Path) -> Result<Vec<Rule>> {
    let source = Source::open(path)?;
    parse_rules(&String::from_utf8_lossy(&source.text)).map_err(|diagnostic| source.refusal(diagnostic))
}

pub(crate) fn check_rules(rules: &[Rule], cases: u64, seed: u64) -> Result<Coverage, Unsound> {
    with_progress(rules.len() as u64, |progress| crate::check::rules::check(rules, cases, seed, || progress.inc(1)))
}
