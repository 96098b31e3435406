//! `eggress batch` and `eggress merge`: a suite of programs in several configurations, measured under QEMU.

mod count;
mod job;
mod page;
mod plot;
mod process;
mod results;
mod suite;
mod summary;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use eggress_host::toolchain::{Tool, capture};
use eggress_host::{Error, Result, output};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use job::Runner;
use results::{Results, Row, Status};
pub use suite::Sweep;
use suite::{Compiler, Config, Suite};

/// One run of a suite.
pub struct Batch {
    /// A manifest, or a folder.
    pub suite: PathBuf,
    pub out: PathBuf,
    pub sweeps: Vec<Sweep>,
    /// The programs to run. None means all.
    pub only: Vec<String>,
    /// Which part of the jobs to run, counting from 1, and of how many.
    pub shard: (usize, usize),
}

fn invalid(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Failed(format!("{}: {why}", path.display()))
}

impl Batch {
    /// Runs the jobs with the `eggress` command at this path, and writes and prints the results.
    pub fn run(self, eggress: &Path) -> Result<()> {
        let mut suite = Suite::load(&self.suite)?;
        if let Some(name) = self.only.iter().find(|&name| suite.programs.iter().all(|program| program.name != *name)) {
            return Err(Error::Usage(format!("{} has no program `{name}`", self.suite.display())));
        }
        suite.programs.retain(|program| self.only.is_empty() || self.only.contains(&program.name));
        let configs = suite.configs(&self.sweeps).map_err(|why| invalid(&self.suite, why))?;
        let baseline = suite.baseline.clone().unwrap_or_else(|| configs[0].name.clone());
        if configs.iter().all(|config| config.name != baseline) {
            return Err(invalid(&self.suite, format!("the baseline `{baseline}` is not among the configurations")));
        }
        let versions = versions(eggress, &configs)?;
        let out = std::path::absolute(&self.out).map_err(Error::io("create", &self.out))?;
        if fs::canonicalize(&out).is_ok_and(|out| fs::canonicalize(&suite.folder).is_ok_and(|folder| folder == out)) {
            return Err(Error::Usage(
                "`--out` is the suite's own folder, where results would pass for programs".into(),
            ));
        }
        let _lock = claim(&out)?;
        set_up(&suite)?;

        let rows = self.run_jobs(&Runner { suite: &suite, out: &out, eggress, versions: &versions }, &configs);
        let programs = suite.programs.into_iter().map(|program| program.name).collect();
        finish(Results { versions, baseline, programs, configs, rows }, &self.out, self.shard.1 > 1)
    }

    fn run_jobs(&self, runner: &Runner, configs: &[Config]) -> Vec<Row> {
        let programs = &runner.suite.programs;
        let mut rows: Vec<Row> = programs
            .iter()
            .flat_map(|program| configs.iter().map(move |config| Row::missing(program, config)))
            .collect();
        let inputs: Vec<OnceLock<_>> = programs.iter().map(|_| OnceLock::new()).collect();
        let (shard, shards) = self.shard;
        let jobs = rows.iter_mut().enumerate().skip(shard - 1).step_by(shards);
        // The bar draws nothing unless standard error is a terminal.
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}").expect("it is valid");
        let progress = ProgressBar::new(jobs.len() as u64).with_style(style);
        let run = |(index, row): (usize, &mut Row)| {
            let (program, config) = (index / configs.len(), &configs[index % configs.len()]);
            progress.set_message(format!("{}, {}", row.program, row.config));
            let inputs = inputs[program].get_or_init(|| runner.inputs(&programs[program]));
            let done = inputs.as_ref().map_err(Clone::clone).and_then(|inputs| runner.run(inputs, config));
            let kept;
            (*row, kept) = done.unwrap_or_else(|failure| (row.clone().failed(failure), false));
            progress.inc(1);
            usize::from(kept)
        };
        let kept: usize = jobs.par_bridge().map(run).sum();
        progress.finish_and_clear();
        eprintln!("{} jobs, {kept} of them kept from an earlier run", progress.position());
        rows
    }
}

/// Joins the results of shards in the folder `out`, and prints them.
pub fn merge(first: &Path, others: &[PathBuf], out: &Path) -> Result<()> {
    let mut results = Results::load(first)?;
    for path in others {
        let misfit = |why| invalid(path, format!("not part of the same run as {}: {why}", first.display()));
        results.absorb(Results::load(path)?).map_err(misfit)?;
    }
    fs::create_dir_all(out).map_err(Error::io("create", out))?;
    finish(results, out, false)
}

/// Of every tool that the suite needs, so that a missing one shows before any work is done.
fn versions(eggress: &Path, configs: &[Config]) -> Result<BTreeMap<String, String>> {
    // A rebuilt eggress keeps its version number.
    let binary = job::hash([fs::read(eggress).map_err(Error::io("read", eggress))?]);
    let mut versions = BTreeMap::from([("eggress".into(), format!("{} ({binary:.16})", env!("CARGO_PKG_VERSION")))]);
    let uses = |compiler| configs.iter().any(|config| config.compiler == compiler);
    let tools = [
        ("clang", Tool::Clang, true),
        ("qemu", Tool::Qemu, true),
        ("llc", Tool::Llc, uses(Compiler::Llc)),
        ("gcc", Tool::Gcc, uses(Compiler::Gcc)),
    ];
    let version = |text: Vec<u8>| {
        let text = String::from_utf8_lossy(&text);
        text.lines().find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default().trim().to_owned()
    };
    for (name, tool, _) in tools.into_iter().filter(|&(.., needed)| needed) {
        versions.insert(name.into(), version(capture(tool.command()?.arg("--version"))?));
    }
    let lld = capture(Tool::Clang.command()?.args(["-fuse-ld=lld", "-Wl,--version"])).map_err(|error| {
        Error::Failed(format!("{error}\nprograms are linked by lld (on Debian or Ubuntu: `sudo apt-get install lld`)"))
    })?;
    versions.insert("lld".into(), version(lld));
    Ok(versions)
}

/// Makes the output folder, and keeps other runs out of it for as long as the returned file is open.
fn claim(out: &Path) -> Result<File> {
    for folder in ["jobs", "ir"] {
        fs::create_dir_all(out.join(folder)).map_err(Error::io("create", out))?;
    }
    let lock = File::create(out.join(".lock")).map_err(Error::io("write", out))?;
    match lock.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Err(invalid(out, "another run is using it; give each shard its own")),
        // Some cluster file systems have no locks.
        Ok(()) | Err(fs::TryLockError::Error(_)) => Ok(lock),
    }
}

/// Shards that start together take turns.
fn set_up(suite: &Suite) -> Result<()> {
    let Some(script) = &suite.setup else { return Ok(()) };
    let folder = File::open(&suite.folder).map_err(Error::io("read", &suite.folder))?;
    folder.lock().ok();
    let mut shell = Command::new("sh");
    capture(shell.args(["-c", script]).current_dir(&suite.folder).stdout(io::stderr()).stderr(Stdio::inherit()))?;
    Ok(())
}

/// Writes the results and shows them. In a shard, what only other shards can settle is no failure.
fn finish(mut results: Results, out: &Path, is_shard: bool) -> Result<()> {
    results.check_against_baseline();
    let plots = page::plots(&results);
    let json = serde_json::to_string_pretty(&results).expect("results have only strings for keys") + "\n";
    let mut files = vec![
        (out.join(results::JSON), json.into_bytes()),
        (out.join("results.csv"), results.csv()),
        (out.join("report.html"), page::report(&results, &plots).into_string().into()),
    ];
    files.extend(plots.into_iter().map(|(name, svg)| (out.join(name), svg.into_string().into())));
    output::write_all(&files)?;
    output::write(Path::new("-"), format!("{results}\nSee {}\n", files[2].0.display()).as_bytes())?;

    let excused =
        |status| status == Status::Passed || (is_shard && matches!(status, Status::Missing | Status::Unchecked));
    match results.rows.iter().filter(|row| !excused(row.status)).count() {
        0 => Ok(()),
        count => Err(Error::Failed(format!("{count} of {} jobs did not pass", results.rows.len()))),
    }
}
