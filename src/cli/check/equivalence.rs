//! `eggress check equivalence`.

use std::path::{Path, PathBuf};

use clap::Args;
use eggress_verify::{AnyProgram, Case, ENTRY_NAME, Inputs};
use rayon::prelude::*;

use super::outcome::{publish, save, search, with_progress};
use crate::check::equivalence::{INPUTS, PROGRAM_SIZE, check, stages, varied};
use crate::check::{Tally, Verdict};
use crate::cli::options::CompileOptions;
use crate::cli::run::find_function;
use crate::cli::target::TargetOptions;
use crate::{Error, Options, Result, run_pass};

#[derive(Args)]
#[command(
    args_override_self = true,
    after_help = "\
The check chooses the allocators and solvers, and generated programs choose their own machine and registers.

Examples:
  eggress check equivalence --cases 10000 --seed 7
  eggress check equivalence --march rv32imac
  eggress check equivalence --rules mine.rules
  eggress check equivalence kernel.ll --entry dot_product"
)]
pub(crate) struct EquivalenceArgs {
    /// A module whose functions to run on random arguments, in place of generated programs
    file: Option<PathBuf>,

    /// Run only this function of the file
    #[arg(long, value_name = "NAME", requires = "file")]
    entry: Option<String>,

    /// How many programs to try, or how many inputs for each function of the file [default: 1000, or 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,

    /// Where to write a counterexample [default: equivalence-S.eir]
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    out: Option<PathBuf>,

    #[command(flatten)]
    target: TargetOptions,

    #[command(flatten)]
    options: CompileOptions,
}

impl EquivalenceArgs {
    pub fn run(self) -> Result<()> {
        let options = self.options.resolve()?;
        if let Some(path) = &self.file {
            return self.check_file(path, &options);
        }
        let targets = self.target.allowed()?;
        let build = |program: &AnyProgram| program.build_for(targets);
        let test = |case: &Case| check(case, &varied(&options, case.seed).0, &run_pass);
        let found = match search(self.cases.unwrap_or(1000), self.seed, PROGRAM_SIZE, build, test) {
            Ok(tally) => return publish(&tally),
            Err(found) => found,
        };
        let (seed, inputs) = (found.case.seed.to_string(), INPUTS.to_string());
        let flags =
            [&["--entry", ENTRY_NAME, "--seed", &seed, "--cases", &inputs], varied(&options, found.case.seed).1];
        Err(save(&found, &self.out.unwrap_or_else(|| format!("equivalence-{}.eir", self.seed).into()), &flags.concat()))
    }

    fn check_file(&self, path: &Path, options: &Options) -> Result<()> {
        let (source, module, _) = self.target.read(path, &[])?;
        let chosen: Vec<usize> = match &self.entry {
            Some(name) => vec![find_function(&module, name)?],
            None => (0..module.functions.len()).collect(),
        };
        let compiled = stages(&module, options).map_err(|error| source.locate(error))?;
        let seeds = (0..self.cases.unwrap_or(16)).map(|offset| self.seed.wrapping_add(offset));
        let verdict = |&function: &usize| {
            let inputs = seeds.clone().flat_map(|seed| [false, true].map(|pointers| Inputs { seed, pointers }));
            compiled.compare(&module, function, inputs)
        };
        let verdicts: Vec<Verdict> = with_progress(chosen.len() as u64, |progress| {
            chosen.par_iter().map(verdict).inspect(|_| progress.inc(1)).collect()
        });
        let mut tally = Tally::default();
        let failure = chosen
            .iter()
            .zip(verdicts)
            .find_map(|(&function, verdict)| Some((function, tally.add(module.target, verdict)?)));
        let Some((function, failure)) = failure else { return publish(&tally) };
        Err(Error::Failed(format!("@{} fails at {failure}", module.functions[function].header.symbol)))
    }
}
