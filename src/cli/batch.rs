//! `eggress batch` and `eggress merge`.

use std::env;
use std::path::{Path, PathBuf};

use clap::Args;
use eggress_bench::{Batch, Sweep};

use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  eggress batch my-programs/ --out results                       ILP and greedy against llc
  eggress batch suites/kernels --sweep regs=8,16,all --out sweep
  parallel eggress batch suite.toml --shard {}/4 --out part{} ::: 1 2 3 4; eggress merge part? --out results

The exit status is 1 if some job did not pass. The results are written all the same.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct BatchArgs {
    /// A manifest (.toml), or a folder with a suite.toml or with one source file for each program
    suite: PathBuf,

    /// The folder for the results; a second run keeps the jobs there that are finished and unchanged
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    /// Run each configuration of eggress with each of these values of an option
    #[arg(long, value_name = "OPTION=VALUE,...", value_parser = sweep)]
    sweep: Vec<Sweep>,

    /// Run only these programs
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,

    /// Run only the I-th of N parts of the jobs, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),
}

#[derive(Args)]
pub struct MergeArgs {
    /// The output folders of the shards, or their results.json
    #[arg(required = true)]
    shards: Vec<PathBuf>,

    /// The folder for the joined results
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
}

fn sweep(text: &str) -> Result<Sweep, &'static str> {
    let (option, values) = text.split_once('=').ok_or("write it as in `regs=8,16,all`")?;
    Ok((option.trim_start_matches('-').into(), values.split(',').map(String::from).collect()))
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|&(index, count)| (1..=count).contains(&index)).ok_or("write it as in `2/4`, from 1/4 to 4/4")
}

impl BatchArgs {
    pub fn run(self) -> Result<()> {
        let Self { suite, out, sweep: sweeps, only, shard } = self;
        let eggress = env::current_exe().map_err(Error::io("find", Path::new("eggress")))?;
        Ok(Batch { suite, out, sweeps, only, shard }.run(&eggress)?)
    }
}

impl MergeArgs {
    pub fn run(self) -> Result<()> {
        let (first, others) = self.shards.split_first().expect("clap requires a shard");
        Ok(eggress_bench::merge(first, others, &self.out)?)
    }
}
