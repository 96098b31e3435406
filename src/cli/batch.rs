//! `eggress batch`, `eggress merge` and `eggress diff`.

use std::env;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use eggress_bench::{Batch, Diff, Figure, Mode, Overrides, Slurm, Sweep};

use super::options::one_of;
use super::registers;
use crate::{Error, Result};

const BATCH_EXAMPLES: &str = "\
Examples:
  eggress batch my-programs/ --out results                       ILP and greedy against llc
  eggress batch suites/kernels --sweep regs=8,16,all --out sweep
  eggress batch suite.toml --out results --slurm -- --partition=short --time=30
  parallel eggress batch suite.toml --shard {}/4 --out part{} ::: 1 2 3 4; eggress merge part? --out results

The exit status is 1 if some job did not pass. The results are written all the same.";

const DIFF_EXAMPLES: &str = "\
Examples:
  eggress diff results                                  The first configuration of eggress against the baseline
  eggress diff results --from ilp --to greedy --program sort
  eggress diff yesterday today --to ilp --html why.html   One configuration in two runs";

#[derive(Args)]
#[command(after_help = BATCH_EXAMPLES)]
pub struct BatchArgs {
    /// A manifest (.toml), or a folder with a suite.toml or with one source file for each program
    suite: PathBuf,

    /// The folder for the results; a second run keeps the jobs there that are finished and unchanged
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,

    /// Run each configuration of eggress with each of these values of an option; `regs` goes to llc and GCC too
    #[arg(long, value_name = "OPTION=VALUE,...", value_parser = sweep)]
    sweep: Vec<Sweep>,

    /// Estimate cycles for this core of llvm-mca's in every configuration, or for `none`
    #[arg(long)]
    core: Option<String>,

    /// Run only these programs
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,

    /// Run only the I-th of N parts of the jobs, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = shard)]
    shard: (usize, usize),

    /// Submit the jobs that are missing to Slurm, whose nodes must see the suite and the output folder
    #[arg(long, conflicts_with = "shard")]
    slurm: bool,

    /// With --slurm, the most tasks that the job array may have
    #[arg(long, value_name = "N", default_value = "100", requires = "slurm")]
    tasks: NonZeroUsize,

    /// With --slurm, do not wait for the results
    #[arg(long, requires = "slurm")]
    detach: bool,

    /// With --slurm, options for sbatch
    #[arg(last = true, value_name = "SBATCH_OPTIONS", requires = "slurm")]
    sbatch: Vec<String>,

    /// Be this task of a submitted array
    #[arg(long, hide = true, conflicts_with_all = ["shard", "slurm", "collect"])]
    task: Option<usize>,

    /// Be the merge that follows a submitted array
    #[arg(long, hide = true, conflicts_with_all = ["shard", "slurm"])]
    collect: bool,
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

#[derive(Args)]
#[command(after_help = DIFF_EXAMPLES)]
pub struct DiffArgs {
    /// The output folder of a batch run
    run: PathBuf,

    /// That of a second run, to compare with the first
    second_run: Option<PathBuf>,

    /// The configuration to measure against [default: the baseline; in two runs, the same as --to]
    #[arg(long, value_name = "CONFIG")]
    from: Option<String>,

    /// The configuration to explain [default: the first of eggress]
    #[arg(long, value_name = "CONFIG")]
    to: Option<String>,

    /// The program to look into [default: the one that lost the most]
    #[arg(long, value_name = "NAME")]
    program: Option<String>,

    /// Show more blocks, and whole ones, of this function alone
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// What to compare [default: cycles if both sides have them, or else cost]
    #[arg(long, value_name = "FIGURE", value_parser = one_of(Figure::ALL, Figure::name))]
    by: Option<Figure>,

    /// Also write the comparison as a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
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
        let mode = match self.task {
            Some(task) => Mode::Task(task),
            None if self.collect => Mode::Collect,
            None if self.slurm => {
                Mode::Submit(Slurm { tasks: self.tasks.get(), detach: self.detach, options: self.sbatch })
            }
            None => Mode::Shard(self.shard.0, self.shard.1),
        };
        let overrides = Overrides { sweeps: self.sweep, core: self.core, registers: registers::parse };
        let eggress = env::current_exe().map_err(Error::io("find", Path::new("eggress")))?;
        Ok(Batch { suite: self.suite, out: self.out, overrides, only: self.only, mode }.run(&eggress)?)
    }
}

impl MergeArgs {
    pub fn run(self) -> Result<()> {
        let (first, others) = self.shards.split_first().expect("clap requires a shard");
        Ok(eggress_bench::merge(first, others, &self.out)?)
    }
}

impl DiffArgs {
    pub fn run(self) -> Result<()> {
        let Self { run, second_run, from, to, program, function, by: figure, html: page } = self;
        let runs = [run.clone(), second_run.unwrap_or(run)];
        Ok(Diff { runs, configs: [from, to], program, function, figure, page }.run()?)
    }
}
