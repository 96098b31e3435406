//! `eggress check equivalence`: the output of each stage behaves as the input does.

use std::path::{Path, PathBuf};

use clap::Args;
use eggress_alloc::{Allocator, Solver};
use eggress_ir::analysis::{Cfg, Loops};
use eggress_ir::machine::Constraint;
use eggress_ir::{Body, Effort, Function, Module, Objective, Pass};
use eggress_verify::{AnyProgram, Case, Dice, ENTRY_NAME, Inputs, Oracle, Stop};
use indicatif::ProgressBar;
use rayon::prelude::*;

use super::{Failure, Tally, Verdict, search};
use crate::cli::options::CompileOptions;
use crate::input::Source;
use crate::pipeline::callees_first;
use crate::{Error, FunctionReport, Options, Result, run_pass};

/// The most statements in a generated program. Each is a handful of instructions.
pub const PROGRAM_SIZE: usize = 12;

/// How many inputs each generated program runs on.
const INPUTS: u64 = 2;

/// The most machine instructions that a function may have for HiGHS and for microlp to be tried on it.
#[derive(Clone, Copy)]
struct Reach {
    highs: usize,
    microlp: usize,
}

/// Past this, microlp takes too long.
const FULL_REACH: Reach = Reach { highs: usize::MAX, microlp: 300 };

/// With so few registers, solving a typical program takes ten times as long as all the rest of its check. So most
/// generated cases try them only on small functions.
fn sampled_reach(seed: u64) -> Reach {
    if Dice::keyed((seed, "reach")).below(32) == 0 { FULL_REACH } else { Reach { highs: 48, microlp: 32 } }
}

#[derive(Args)]
#[command(
    args_override_self = true,
    after_help = "\
The check chooses the allocators and solvers, and generated programs choose their own registers.

Examples:
  eggress check equivalence --cases 10000 --seed 7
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
    options: CompileOptions,
}

/// What runs a pass: [`run_pass`], or a wrapper of it with a change that is to be checked.
pub type RunPass<'a> = dyn Fn(Pass, &mut Function, &Options, &mut FunctionReport) -> Result<()> + Sync + 'a;

impl EquivalenceArgs {
    pub fn run(self) -> Result<()> {
        let options = self.options.resolve()?;
        if let Some(path) = &self.file {
            return self.check_file(path, &options);
        }
        let test = |case: &Case| check(case, &varied(&options, case.seed).0, &run_pass);
        let found = match search(self.cases.unwrap_or(1000), self.seed, PROGRAM_SIZE, AnyProgram::build, test) {
            Ok(tally) => return tally.publish(),
            Err(found) => found,
        };
        let (seed, inputs) = (found.case.seed.to_string(), INPUTS.to_string());
        let flags =
            [&["--entry", ENTRY_NAME, "--seed", &seed, "--cases", &inputs], varied(&options, found.case.seed).1];
        Err(found.save(&self.out.unwrap_or_else(|| format!("equivalence-{}.eir", self.seed).into()), &flags.concat()))
    }

    fn check_file(&self, path: &Path, options: &Options) -> Result<()> {
        let source = Source::open_any(path, &[])?;
        let module = source.parse()?;
        let chosen: Vec<usize> = match &self.entry {
            Some(name) => vec![crate::run::find_function(&module, name)?],
            None => (0..module.functions.len()).collect(),
        };
        let compiled =
            Stages::new(&module, options, FULL_REACH, &run_pass).map_err(|(_, error)| source.locate(error))?;
        let seeds = (0..self.cases.unwrap_or(16)).map(|offset| self.seed.wrapping_add(offset));
        let progress = ProgressBar::new(chosen.len() as u64);
        let verdict = |&function: &usize| {
            let inputs = seeds.clone().flat_map(|seed| [false, true].map(|pointers| Inputs { seed, pointers }));
            let verdict = compiled.compare(&module, function, inputs);
            progress.inc(1);
            verdict
        };
        let verdicts: Vec<Verdict> = chosen.par_iter().map(verdict).collect();
        progress.finish_and_clear();
        let mut tally = Tally::default();
        let failure =
            chosen.iter().zip(verdicts).find_map(|(&function, verdict)| Some((function, tally.add(verdict)?)));
        let Some((function, failure)) = failure else { return tally.publish() };
        Err(Error::Failed(format!("@{} fails at {failure}", module.functions[function].header.symbol)))
    }
}

/// The options for one generated case, and the flags that add the same. Most cases keep the options as they are.
pub fn varied(options: &Options, seed: u64) -> (Options, &'static [&'static str]) {
    let mut options = options.clone();
    let flags: &[&str] = match Dice::keyed(seed).below(16) {
        0 | 1 => {
            [options.rewrite.objective, options.alloc.objective, options.emit.objective] = [Objective::Size; 3];
            &["--objective", "size"]
        }
        2 | 3 => {
            [options.rewrite.effort, options.alloc.effort] = [Effort::Fast; 2];
            &["--effort", "fast"]
        }
        4 => {
            options.rewrite.promote = false;
            &["--disable", "promote"]
        }
        5 => {
            options.rewrite.algebra = false;
            &["--disable", "algebra"]
        }
        _ => &[],
    };
    (options, flags)
}

/// Compiles a generated case, and runs its entry function after each pass.
pub fn check(case: &Case, options: &Options, run: &RunPass) -> Verdict {
    let mut options = options.clone();
    options.alloc.registers = case.registers;
    let inputs = (0..INPUTS).map(|offset| Inputs { seed: case.seed.wrapping_add(offset), pointers: false });
    match Stages::new(&case.module, &options, sampled_reach(case.seed), run) {
        Ok(compiled) => compiled.compare(&case.module, case.module.functions.len() - 1, inputs),
        Err((stage, error)) if error.is_internal() => Verdict::Failed(Failure { stage, symptom: error.to_string() }),
        Err((_, Error::Pass { cause, .. })) => Verdict::Discarded(cause.to_string()),
        Err((_, error)) => Verdict::Discarded(error.to_string()),
    }
}

/// A module after each pass, with each allocator for the last two.
struct Stages {
    modules: Vec<(String, Module)>,
    /// Those of the last allocator.
    reports: Vec<FunctionReport>,
    solvers: Vec<Solver>,
}

fn size(function: &Function) -> usize {
    if let Body::Machine(body) = &function.body { body.insts().count() } else { 0 }
}

impl Stages {
    /// An error comes with the name of its stage.
    fn new(source: &Module, options: &Options, reach: Reach, run: &RunPass) -> Result<Self, (String, Error)> {
        let options = Options { validate: true, ..options.clone() };
        let reports = source.functions.iter().map(FunctionReport::new).collect();
        let mut stages = Self { modules: Vec::new(), reports, solvers: Vec::new() };
        let mut module = source.clone();
        for &pass in &Pass::ALL[..Pass::Alloc as usize] {
            stages.advance(&mut module, pass, format!("`{pass}`"), &options, |_| &options, run)?;
        }

        let with = |allocator, solver| Options {
            alloc: eggress_alloc::Options { allocator, solver, ..options.alloc.clone() },
            ..options.clone()
        };
        let greedy = with(Allocator::Greedy, Solver::default());
        let smallest = module.functions.iter().map(size).min().unwrap_or(0);
        let solvers =
            [(Solver::Microlp, reach.microlp), (Solver::Highs, reach.highs)].into_iter().filter(|&(solver, most)| {
                smallest <= most
                    && options.alloc.effort != Effort::Fast
                    && (solver != Solver::Highs || cfg!(feature = "highs"))
            });
        let reports = stages.reports.clone();
        for way in [None].into_iter().chain(solvers.map(Some)) {
            let name = way.map_or(Allocator::Greedy.name(), |(solver, _)| solver.name());
            let solving = way.map(|(solver, most)| (with(Allocator::Ilp, solver), most));
            let options = |function: &Function| {
                solving.as_ref().filter(|way| size(function) <= way.1).map_or(&greedy, |way| &way.0)
            };
            stages.solvers.extend(way.map(|way| way.0));
            stages.reports.clone_from(&reports);
            let mut module = module.clone();
            for pass in [Pass::Alloc, Pass::Frame] {
                stages.advance(&mut module, pass, format!("`{pass}` ({name})"), &greedy, options, run)?;
            }
        }
        Ok(stages)
    }

    fn advance<'o>(
        &mut self,
        module: &mut Module,
        pass: Pass,
        name: String,
        common: &Options,
        options: impl Fn(&Function) -> &'o Options,
        run: &RunPass,
    ) -> Result<(), (String, Error)> {
        if module.functions.iter().all(|function| function.header.passes.covers(pass)) {
            return Ok(());
        }
        if pass == Pass::Abi {
            module.globals.iter_mut().for_each(crate::rewrite::lower_global);
        }
        let mut run_on = |module: &mut Module, round: &[usize]| {
            round.iter().try_for_each(|&index| {
                let function = &mut module.functions[index];
                let options = options(function);
                run(pass, function, options, &mut self.reports[index])
            })
        };
        let outcome = match pass {
            Pass::Alloc => callees_first(module, common, run_on),
            _ => run_on(module, &Vec::from_iter(0..module.functions.len())),
        };
        outcome.map_err(|error| (name.clone(), error))?;
        self.modules.push((name, module.clone()));
        Ok(())
    }

    /// Runs one function at every stage, on each input for which the source defines what it does.
    fn compare(&self, source: &Module, function: usize, inputs: impl Iterator<Item = Inputs>) -> Verdict {
        let (mut passed, mut obstacle) = (false, String::new());
        for inputs in inputs {
            let oracle = match Oracle::new(source, function, inputs) {
                Ok(oracle) => oracle,
                Err(stop) => {
                    obstacle =
                        if let Stop::Undefined(_) = stop { "undefined behaviour".into() } else { stop.to_string() };
                    continue;
                }
            };
            match self.modules.iter().find_map(|(stage, module)| Some((stage, oracle.check(module).err()?))) {
                None => passed = true,
                Some((_, eggress_verify::Difference::Stopped(stop @ Stop::Unsupported(_)))) => {
                    obstacle = stop.to_string()
                }
                Some(_) if !oracle.is_reliable() => {
                    obstacle = "depends on an address or on uninitialised memory".into()
                }
                Some((stage, difference)) => {
                    let symptom = format!("on the input with seed {}, {difference}", inputs.seed);
                    return Verdict::Failed(Failure { stage: stage.clone(), symptom });
                }
            }
        }
        if passed { Verdict::Passed(self.features(source, function)) } else { Verdict::Discarded(obstacle) }
    }

    fn features(&self, source: &Module, function: usize) -> Vec<&'static str> {
        let last = self.modules.last().map_or(source, |(_, module)| module);
        let Body::Machine(code) = &last.functions[function].body else { return Vec::new() };
        let report = &self.reports[function];
        let tied = code
            .insts()
            .flat_map(|inst| &inst.operands)
            .any(|operand| matches!(operand.constraint, Constraint::Tied(_)));
        let features = [
            ("spilled", report.counts.spills > 0),
            ("rematerialised", report.counts.remats > 0),
            ("tied", tied),
            ("saved", !report.frame.saved.is_empty()),
            ("had loops", !Loops::new(&Cfg::new(&code.blocks)).headers().is_empty()),
            ("went through HiGHS", self.solvers.contains(&Solver::Highs)),
            ("went through microlp", self.solvers.contains(&Solver::Microlp)),
            ("promoted slots", report.rewriting.slots_promoted > 0),
        ];
        features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
    }
}
