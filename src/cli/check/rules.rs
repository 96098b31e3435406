//! `eggress check rules`, and the same check of what `--rules` names.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use eggress_rewrite::{Rule, builtin_rules, parse_rules};

use super::outcome::with_progress;
use crate::check::rules::{DEFAULT_CASES, Finding, Prover, Solver, Verdict, Widths, check};
use crate::input::Source;
use crate::{Error, Result, output};

#[derive(Args)]
#[command(after_help = "\
Examples:
  eggress check rules
  eggress check rules mine.rules --all-widths --smt queries")]
pub(crate) struct RulesArgs {
    /// Rules to prove, in place of the built-in ones
    file: Option<PathBuf>,

    /// Prove only these rules
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,

    /// Prove a rule with one open type at every width from 1 to 128 bits, and not only at nine
    #[arg(long)]
    all_widths: bool,

    /// Succeed even if a rule of the file is unproved, as long as none is refuted
    #[arg(long)]
    trust_rules: bool,

    /// Write each of the solver's problems into this folder, in SMT-LIB
    #[arg(long, value_name = "FOLDER")]
    smt: Option<PathBuf>,

    /// How many random values to try at each type at which a rule is not proved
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
        let mut rules = self.file.as_deref().map_or_else(|| Ok(builtin_rules()), read_rules)?;
        if let Some(name) = self.only.iter().find(|&name| rules.iter().all(|rule| rule.name() != name)) {
            return Err(Error::Usage(format!("there is no rule `{name}`")));
        }
        rules.retain(|rule| self.only.is_empty() || self.only.iter().any(|name| name == rule.name()));
        let prover = Prover {
            solver: solver(self.trust_rules)?,
            cases: self.cases,
            seed: self.seed,
            keeps_queries: self.smt.is_some(),
        };
        let findings = prove(&rules, &prover, if self.all_widths { Widths::All } else { Widths::Usual })?;
        if let Some(folder) = &self.smt {
            write_queries(&findings, folder)?;
        }
        output::write(Path::new("-"), summary(&findings).as_bytes())?;
        let fatal: Vec<&Finding> = findings.iter().filter(|finding| finding.is_fatal()).collect();
        if !fatal.is_empty() {
            return Err(self.save(&fatal)?);
        }
        // The built-in rules that are unproved are listed in the docs.
        let needs_trust = self.file.is_some() && findings.iter().any(|finding| finding.verdict != Verdict::Proved);
        if needs_trust && !self.trust_rules {
            return Err(Error::Failed("not every rule is proved; `--trust-rules` accepts the others".into()));
        }
        Ok(())
    }

    /// Writes the rules that fail under the command that replays them.
    fn save(&self, failures: &[&Finding]) -> Result<Error> {
        let path = self.out.clone().unwrap_or_else(|| format!("rules-{}.rules", self.seed).into());
        let (name, cases, seed) = (path.to_string_lossy(), self.cases.to_string(), self.seed.to_string());
        let words = ["eggress", "check", "rules", &name, "--cases", &cases, "--seed", &seed];
        let replay =
            shlex::try_join(words.into_iter().chain(self.all_widths.then_some("--all-widths"))).unwrap_or_default();
        let lines: Vec<String> =
            failures.iter().map(ToString::to_string).chain([format!("To replay it: {replay}")]).collect();
        // A replay names its own counterexample, which stays as it is.
        if output::protect(self.file.as_deref(), &path).is_ok() {
            let comments = lines.iter().flat_map(|line| line.lines()).map(|line| format!("; {line}\n"));
            let rules = failures.iter().map(|failure| format!("\n{}\n", failure.rule.text()));
            output::write(&path, comments.chain(rules).collect::<String>().as_bytes())?;
        }
        Ok(Error::Failed(lines.join("\n")))
    }
}

fn summary(findings: &[Finding]) -> String {
    let count = |test: fn(&Verdict) -> bool| findings.iter().filter(|finding| test(&finding.verdict)).count();
    let refuted = count(|verdict| matches!(verdict, Verdict::Refuted(_)));
    let plural = if findings.len() == 1 { "" } else { "s" };
    let mut text =
        format!("{} rule{plural}{}\n", findings.len(), if refuted == 0 { ", no counterexample" } else { "" });
    for (number, what) in [
        (count(|verdict| *verdict == Verdict::Proved), "proved"),
        (count(|verdict| matches!(verdict, Verdict::Unproved { .. })), "unproved"),
        (refuted, "refuted"),
        (findings.iter().map(|finding| finding.instances).sum(), "typings and machines"),
    ] {
        let _ = writeln!(text, "{number:>9}  {what}");
    }
    for finding in findings.iter().filter(|finding| matches!(finding.verdict, Verdict::Unproved { .. })) {
        let _ = writeln!(text, "{finding}");
    }
    text
}

/// A rule's name is safe in a file's. Its number tells apart two of one name.
fn write_queries(findings: &[Finding], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    for (number, finding) in findings.iter().enumerate() {
        for (index, query) in finding.queries.iter().enumerate() {
            output::write(
                &folder.join(format!("{number}-{:.100}.{index}.smt2", finding.rule.name())),
                query.0.as_bytes(),
            )?;
        }
    }
    Ok(())
}

fn read_rules(path: &Path) -> Result<Vec<Rule>> {
    let source = Source::open(path)?;
    parse_rules(&String::from_utf8_lossy(&source.text)).map_err(|diagnostic| source.refusal(diagnostic))
}

/// Rules that are trusted can do without one.
fn solver(trusts: bool) -> Result<Option<Solver>> {
    Ok(if trusts { Solver::new().ok() } else { Some(Solver::new()?) })
}

fn prove(rules: &[Rule], prover: &Prover, widths: Widths) -> Result<Vec<Finding>> {
    with_progress(rules.len() as u64, |progress| check(rules, prover, widths, || progress.inc(1)))
}

/// Adds the rules of a file to the options. One that is proved applies only at the widths of its proof.
pub(crate) fn admit(path: &Path, trusts: bool, options: &mut eggress_rewrite::Options) -> Result<()> {
    let rules = read_rules(path)?;
    let prover = Prover { solver: solver(trusts)?, cases: DEFAULT_CASES, seed: 0, keeps_queries: false };
    let findings = prove(&rules, &prover, Widths::Usual)?;
    if let Some(fatal) = findings.iter().find(|finding| finding.is_fatal()) {
        return Err(Error::Failed(format!("{}: {fatal}", path.display())));
    }
    for finding in &findings {
        if finding.verdict != Verdict::Proved {
            if !trusts {
                return Err(Error::Failed(format!("{}: {finding}\n`--trust-rules` uses it anyway.", path.display())));
            }
            options.trusted.push(finding.rule.name().into());
        }
        options.rules.push(finding.rule.only_at(&Widths::Usual.of(&finding.rule)));
    }
    Ok(())
}
