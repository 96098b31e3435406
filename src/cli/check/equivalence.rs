//! `eggress check equivalence`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, ValueEnum};
use eggress_ir::{Function, Pass};
use eggress_verify::{AnyProgram, Case, Dice, ENTRY_NAME, Inputs};
use rayon::prelude::*;

use super::outcome::{publish, save_case, search, with_progress};
use crate::check::equivalence::{
    INPUTS, PROGRAM_SIZE, check, check_from_llvm, check_under_qemu, stages_by, through_llvm, varied,
};
use crate::check::{Failure, Tally, Verdict, Watchdog};
use crate::cli::options::CompileOptions;
use crate::cli::run::find_function;
use crate::cli::target::TargetOptions;
use crate::{Error, FunctionReport, Options, Result, run_pass};

/// Linking and emulating take as long as twenty cases, so one case in this many is tried so.
const QEMU_PERIOD: u64 = 16;

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Route {
    /// Go in as LLVM IR, where that can express the program
    Llvm,
    /// Also assemble and link the program, and run it under QEMU
    Qemu,
}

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

    /// Take this route in every case, where only a share of the generated ones do
    #[arg(long, value_name = "ROUTE")]
    via: Option<Route>,

    /// A pass that takes longer on one function is a counterexample [default: 60, or 600 for a file]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,

    #[command(flatten)]
    target: TargetOptions,

    #[command(flatten)]
    options: CompileOptions,
}

/// Nothing else can end a pass that hangs.
fn give_up(error: Error) {
    eggress_host::output::note(format!("error: {error}\n"));
    std::process::exit(1);
}

fn hang(pass: Pass, limit: Duration) -> Failure {
    Failure { stage: format!("`{pass}`"), symptom: format!("it has not ended after {} s", limit.as_secs()) }
}

impl EquivalenceArgs {
    pub fn run(self) -> Result<()> {
        let options = self.options.resolve()?;
        match &self.file {
            Some(path) => self.check_file(path, &options),
            None => self.check_generated(&options),
        }
    }

    fn route(&self, case: &Case) -> Option<Route> {
        self.via.or(match Dice::keyed((case.seed, "route")).below(QEMU_PERIOD) {
            0 => Some(Route::Qemu),
            draw => (draw % 4 != 0).then_some(Route::Llvm),
        })
    }

    fn check_generated(&self, options: &Options) -> Result<()> {
        let (targets, limit) = (self.target.allowed()?, Duration::from_secs(self.timeout.unwrap_or(60)));
        let on_hang = |(case, pass): (Arc<Case>, Pass)| {
            // Each smaller case that hangs would cost a thread, so this one is not shrunk.
            give_up(self.save("a case", &case, &hang(pass, limit), options));
        };
        let outcome = Watchdog::watch(limit, on_hang, |watchdog| {
            let test = |case: &Case| {
                let (shared, options) = (Arc::new(case.clone()), varied(options, case.seed).0);
                let run = |pass, function: &mut Function, options: &Options, report: &mut FunctionReport| {
                    watchdog.task((shared.clone(), pass), || run_pass(pass, function, options, report))
                };
                match self.route(case) {
                    None => check(case, &options, &run),
                    Some(Route::Llvm) => check_from_llvm(case, &options, &run),
                    Some(Route::Qemu) => check(case, &options, &run)
                        .and_emulated(|| check_under_qemu(case, case.module.functions.len() - 1, &options)),
                }
            };
            search(
                self.cases.unwrap_or(1000),
                self.seed,
                PROGRAM_SIZE,
                |program: &AnyProgram| program.build_for(targets),
                test,
            )
        });
        outcome.map_or_else(
            |found| Err(self.save(&format!("case {}", found.number), &found.case, &found.failure, options)),
            |tally| publish(&tally),
        )
    }

    fn save(&self, subject: &str, case: &Case, failure: &Failure, options: &Options) -> Error {
        let (seed, inputs) = (case.seed.to_string(), INPUTS.to_string());
        let mut flags =
            [&["--entry", ENTRY_NAME, "--seed", &seed, "--cases", &inputs], varied(options, case.seed).1].concat();
        match self.route(case) {
            Some(Route::Llvm) if through_llvm(&case.module).is_some() => flags.extend(["--via", "llvm"]),
            Some(Route::Qemu) => flags.extend(["--via", "qemu"]),
            _ => {}
        }
        save_case(
            subject,
            case,
            failure,
            &self.out.clone().unwrap_or_else(|| format!("equivalence-{}.eir", self.seed).into()),
            &flags,
        )
    }

    fn check_file(&self, path: &Path, options: &Options) -> Result<()> {
        let (source, module, _) = self.target.read(path, &[])?;
        let chosen: Vec<usize> = match &self.entry {
            Some(name) => vec![find_function(&module, name)?],
            None => (0..module.functions.len()).collect(),
        };
        let read = (self.via == Some(Route::Llvm)).then(|| through_llvm(&module)).flatten().transpose();
        let read = read.map_err(|failure| Error::Failed(format!("{} fails at {failure}", path.display())))?;
        let limit = Duration::from_secs(self.timeout.unwrap_or(600));
        let on_hang = |(name, pass)| give_up(Error::Failed(format!("@{name} fails at {}", hang(pass, limit))));
        let compiled = Watchdog::watch(limit, on_hang, |watchdog| {
            stages_by(read.as_ref().unwrap_or(&module), options, &|pass, function, options, report| {
                watchdog.task((function.header.symbol.clone(), pass), || run_pass(pass, function, options, report))
            })
        });
        let compiled = compiled.map_err(|error| source.locate(error))?.after_reader(read.as_ref());
        let seeds = (0..self.cases.unwrap_or(16)).map(|offset| self.seed.wrapping_add(offset));
        let verdict = |&function: &usize| {
            let inputs = seeds.clone().flat_map(|seed| [false, true].map(|pointers| Inputs { seed, pointers }));
            let verdict = compiled.compare(&module, function, inputs);
            if self.via != Some(Route::Qemu) {
                return verdict;
            }
            let case = Case { module: module.clone(), registers: options.alloc.registers, seed: self.seed };
            verdict.and_emulated(|| check_under_qemu(&case, function, options))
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
