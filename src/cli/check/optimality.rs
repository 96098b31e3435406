//! `eggress check optimality`.

use std::path::{Path, PathBuf};

use clap::Args;
use eggress_alloc::Model;
use eggress_ir::{Effort, Objective, Pass};
use eggress_verify::{Case, MachineProgram, TinyProgram};

use super::outcome::{publish, save, search};
use crate::check::Tally;
use crate::check::optimality::{LARGE_PROGRAM_SIZE, PROGRAM_SIZE, check, check_function};
use crate::cli::options::CompileOptions;
use crate::cli::target::TargetOptions;
use crate::{Error, Options, Result, run_passes};

#[derive(Args)]
pub(crate) struct OptimalityArgs {
    /// A module of functions to check, in place of generated ones
    file: Option<PathBuf>,

    /// How many tiny functions to try; a tenth as many large ones follow
    #[arg(long, default_value_t = 500, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,

    /// Where to write a counterexample [default: optimality-S.eir]
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    out: Option<PathBuf>,

    #[command(flatten)]
    target: TargetOptions,

    #[command(flatten)]
    options: CompileOptions,
}

impl OptimalityArgs {
    pub fn run(self) -> Result<()> {
        let options = self.options.resolve()?;
        if options.alloc.objective != Objective::Speed || options.alloc.effort == Effort::Fast {
            return Err(Error::Usage(
                "the search knows only the costs of `--objective speed`, and needs a solver".into(),
            ));
        }
        if options.alloc.model == Model::Single {
            return Err(Error::Usage("the search knows only the placement model, and not `--model single`".into()));
        }
        if let Some(path) = &self.file {
            return check_file(path, self.target, &options);
        }
        let targets = self.target.allowed()?;
        let test = |case: &Case| check(case, &options);
        let (tiny, large) =
            (|program: &TinyProgram| program.build_for(targets), |program: &MachineProgram| program.build_for(targets));
        let both = search(self.cases, self.seed, PROGRAM_SIZE, tiny, test)
            .and_then(|tiny| Ok([tiny, search(self.cases.div_ceil(10), self.seed, LARGE_PROGRAM_SIZE, large, test)?]));
        match both {
            Ok(tallies) => tallies.iter().try_for_each(publish),
            Err(found) => {
                Err(save(&found, &self.out.unwrap_or_else(|| format!("optimality-{}.eir", self.seed).into()), &[]))
            }
        }
    }
}

fn check_file(path: &Path, target: TargetOptions, options: &Options) -> Result<()> {
    let (source, mut module, _) = target.read(path, &[])?;
    run_passes(&mut module, &Pass::ALL[..Pass::Alloc as usize], options).map_err(|error| source.locate(error))?;
    let mut tally = Tally::default();
    for function in &module.functions {
        if let Some(failure) = tally.add(module.target, check_function(function, options)) {
            return Err(Error::Failed(format!("@{} fails at {failure}", function.header.symbol)));
        }
    }
    publish(&tally)
}
