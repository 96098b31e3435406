//! `eggress check abi`.

use std::path::{Path, PathBuf};

use clap::Args;
use eggress_verify::check::abi::{self, Finding, Refusal};

use super::outcome::with_progress;
use crate::cli::options::CompileOptions;
use crate::cli::target::TargetOptions;
use crate::input::{Format, Source};
use crate::{Error, Options, Result, output};

#[derive(Args)]
pub(crate) struct AbiArgs {
    /// How many signatures to try
    #[arg(long, default_value_t = 400, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,

    /// Where to write both sides of a mismatch [default: abi-mismatch-S]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    #[command(flatten)]
    target: TargetOptions,

    #[command(flatten)]
    options: CompileOptions,
}

impl AbiArgs {
    pub fn run(self) -> Result<()> {
        let options = Options { validate: true, ..self.options.resolve()? };
        let compile = |text: &str| assembly(text, &options).map_err(refusal);
        let targets = self.target.allowed()?;
        let finding = with_progress(self.cases.into(), |progress| {
            abi::check(targets, self.cases as usize, self.seed, &compile, |done| progress.inc(done as u64))
        });
        match finding? {
            Finding::Agreement(coverage) => Ok(output::write(Path::new("-"), coverage.as_bytes())?),
            Finding::Mismatch(mismatch) => {
                let folder = self.out.unwrap_or_else(|| format!("abi-mismatch-{}", self.seed).into());
                Err(Error::Failed(format!("{mismatch}\n\n{}", abi::keep(&mismatch, &folder)?)))
            }
        }
    }
}

fn assembly(text: &str, options: &Options) -> Result<Vec<u8>> {
    let source = Source { name: "<generated>".into(), text: text.into(), format: Format::Eir };
    Ok(crate::compile(source.parse()?, options)?.assembly)
}

fn refusal(error: Error) -> Refusal {
    let function = if let Error::Pass { function, .. } = &error { Some(function.clone()) } else { None };
    Refusal { function, message: error.to_string() }
}
