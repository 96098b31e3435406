//! `eggress batch` and `eggress merge`: a suite of programs in several configurations, measured under QEMU.
//!
//! A run checks its manifest and its [`tools`], makes a [`plan`] of jobs, and does each [`job`] that its output
//! [`folder`] does not yet hold, here or on a [`slurm`] cluster. The results are read back from that folder.

mod build;
mod folder;
mod job;
mod plan;
mod runner;
mod slurm;
mod tools;

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{fs, thread};

use eggress_host::{Error, Result, output, run_child};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use crate::process::Workplace;
use crate::results::{Results, Row, SCHEMA, Status, folder_of};
use crate::suite::{Overrides, Suite};
use crate::{invalid, report};
use folder::Folder;
use plan::{Context, Job};
pub use slurm::Slurm;

/// One run of a suite.
pub struct Batch {
    /// A manifest, or a folder.
    pub suite: PathBuf,
    /// The folder for the results.
    pub out: PathBuf,
    /// What takes the place of the suite's own settings.
    pub overrides: Overrides,
    /// The programs to run. None means all.
    pub only: Vec<String>,
    /// Where and whether the jobs run.
    pub mode: Mode,
}

/// What a batch does with its jobs.
pub enum Mode {
    /// Runs one part of the jobs here, counting from 1, and of how many.
    Shard(usize, usize),
    /// Hands the jobs to Slurm, which comes back in the next two modes.
    Submit(Slurm),
    /// Runs the jobs of one task of the array.
    Task(usize),
    /// Runs nothing, and writes the results of the jobs that are there.
    Collect,
}

impl Batch {
    /// Runs the jobs with the `eggress` command at this path, and writes and prints the results.
    pub fn run(self, eggress: &Path) -> Result<()> {
        let mut suite = Suite::load(&self.suite)?;
        let configs = suite.configs(&self.overrides).map_err(|why| invalid(&self.suite, why))?;
        let baseline = suite.baseline.clone().unwrap_or_else(|| configs[0].name.clone());
        if configs.iter().all(|config| config.name != baseline) {
            return Err(invalid(&self.suite, format!("the baseline `{baseline}` is not among the configurations")));
        }
        if fs::canonicalize(&self.out).is_ok_and(|out| out == suite.folder) {
            return Err(Error::Usage(
                "`--out` is the suite's own folder, where results would pass for programs".into(),
            ));
        }
        let leads = matches!(self.mode, Mode::Shard(..) | Mode::Submit(_));
        if let Mode::Submit(slurm) = &self.mode {
            slurm.check(&self.out)?;
        }
        let folder = if leads { Folder::claim(&self.out) } else { Folder::join(&self.out) }?;
        let scratch = folder.scratch()?;
        if leads {
            set_up(&suite)?;
        }
        suite.find_files(&self.only).map_err(|why| invalid(&self.suite, why))?;
        if let Some(name) = self.only.iter().find(|&name| suite.programs.iter().all(|program| program.name != *name)) {
            return Err(Error::Usage(format!("{} has no program `{name}`", self.suite.display())));
        }

        let timeout = Duration::from_secs(suite.timeout);
        let workplace = Workplace { folder: &suite.folder, scratch: scratch.path(), timeout };
        let machines = tools::Machines::find(&suite, &configs, &workplace).map_err(|why| invalid(&self.suite, why))?;
        let versions = tools::versions(eggress, &configs, &machines)?;
        let context =
            Context { suite: &suite, configs: &configs, folder: &folder, workplace, eggress, machines, versions };

        let all = 0..suite.programs.len() * configs.len();
        let assigned = if let Mode::Task(task) = self.mode { slurm::assignment(&folder, task)? } else { Vec::new() };
        let wanted: Vec<_> = match self.mode {
            Mode::Shard(shard, shards) => all.skip(shard - 1).step_by(shards).collect(),
            Mode::Task(_) => assigned.iter().map(|&(index, _)| index).filter(|index| all.contains(index)).collect(),
            Mode::Submit(_) | Mode::Collect => all.collect(),
        };
        let jobs = context.plan(&wanted);
        let pending: Vec<&Job> = jobs.iter().filter(|job| job.is_pending()).collect();
        if leads {
            tools::try_out(&context, &pending).map_err(|why| invalid(&self.suite, why))?;
            let kept = jobs.iter().filter(|job| job.row().measured.is_some()).count();
            output::note(format!("{} jobs, {kept} of them kept from an earlier run\n", jobs.len()));
        }
        match &self.mode {
            Mode::Shard(..) => run_jobs(&pending)?,
            Mode::Task(_) => return slurm::check_assignment(&assigned, &jobs).and_then(|()| run_jobs(&pending)),
            Mode::Submit(slurm) if !slurm.run(&self, &context, &pending)? => return Ok(()),
            Mode::Submit(_) | Mode::Collect => {}
        }

        let mut rows = Vec::new();
        for program in &suite.programs {
            let missing =
                |config: &String| Row { program: program.name.clone(), config: config.clone(), ..Row::default() };
            rows.extend(configs.iter().map(|config| missing(&config.name)));
        }
        jobs.iter().for_each(|job| rows[job.index] = job.row());
        let programs = suite.programs.iter().map(|program| program.name.clone()).collect();
        let versions = context.versions.clone();
        let results = Results { schema: SCHEMA, versions, baseline, programs, configs: configs.clone(), rows };
        finish(results, &self.out, matches!(self.mode, Mode::Shard(_, 2..)))
    }
}

/// It draws nothing unless standard error is a terminal.
fn progress_bar(jobs: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}").expect("it is valid");
    ProgressBar::new(jobs as u64).with_style(style)
}

fn run_jobs(jobs: &[&Job]) -> Result<()> {
    let progress = progress_bar(jobs.len());
    let done = jobs.iter().par_bridge().try_for_each(|job| {
        progress.set_message(format!("{}, {}", job.program.name, job.config.name));
        job.run().inspect(|()| progress.inc(1))
    });
    progress.finish_and_clear();
    done
}

/// Joins the results of shards in the folder `out`, and prints them. Their jobs' files come along, where they are there.
pub fn merge(first: &Path, others: &[PathBuf], out: &Path) -> Result<()> {
    let mut results = Results::load(first)?;
    for path in others {
        let misfit = |why| invalid(path, format!("not part of the same run as {}: {why}", first.display()));
        results.absorb(Results::load(path)?).map_err(misfit)?;
    }
    fs::create_dir_all(out).map_err(Error::io("create", out))?;
    let shards: Vec<_> = std::iter::once(first).chain(others.iter().map(PathBuf::as_path)).map(folder_of).collect();
    for row in &results.rows {
        let found = shards.iter().filter_map(|shard| row.folder_in(shard)).find(|folder| folder.is_dir());
        if let Some((from, to)) = found.zip(row.folder_in(out)) {
            folder::copy_job(&from, &to).map_err(Error::io("copy", &from))?;
        }
    }
    finish(results, out, false)
}

/// Shards that start together take turns.
fn set_up(suite: &Suite) -> Result<()> {
    let Some(script) = &suite.setup else { return Ok(()) };
    let folder = fs::File::open(&suite.folder).map_err(Error::io("read", &suite.folder))?;
    folder.lock().ok();
    let run = || -> io::Result<ExitStatus> {
        // Its output goes through us, so that it does not fail for want of a place to write.
        let (reader, writer) = io::pipe()?;
        let relay = thread::spawn(|| {
            BufReader::new(reader)
                .split(b'\n')
                .map_while(Result::ok)
                .for_each(|line| output::note([&line[..], b"\n"].concat()));
        });
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(&suite.folder).stdin(Stdio::null());
        let status = run_child(shell.stdout(writer.try_clone()?).stderr(writer))?;
        drop(shell);
        // One that succeeds may have left a server running, which keeps the pipe open.
        if !status.success() {
            relay.join().ok();
        }
        Ok(status)
    };
    match run().map_err(Error::io("run `setup` in", &suite.folder))? {
        status if status.success() => Ok(()),
        status => Err(invalid(&suite.folder, format!("`setup` ended with {status}"))),
    }
}

/// Writes the results and shows them. In a shard, what only other shards can settle is no failure.
fn finish(mut results: Results, out: &Path, is_shard: bool) -> Result<()> {
    results.check_against_baseline();
    output::write_all(&report::files(&results, out))?;
    output::write(Path::new("-"), format!("{results}See {}\n", out.join(report::PAGE).display()).as_bytes())?;
    let excused =
        |status| status == Status::Passed || (is_shard && matches!(status, Status::Missing | Status::Unchecked));
    let missing = results.rows.iter().filter(|row| row.status == Status::Missing && !is_shard).count();
    let detail = if missing > 0 { format!(", of which {missing} have yet to run") } else { String::new() };
    match results.rows.iter().filter(|row| !excused(row.status)).count() {
        0 => Ok(()),
        count => Err(Error::Failed(format!("{count} of {} jobs did not pass{detail}", results.rows.len()))),
    }
}
