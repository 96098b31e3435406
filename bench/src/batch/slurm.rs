//! `eggress batch --slurm`: the pending jobs as a job array, and a merge that waits for it.
//!
//! The nodes share the output folder. Each task leaves its jobs there as a local run would, so a task that is lost
//! loses only its unfinished job, and the next submission holds only what is missing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use eggress_host::toolchain::{Tool, capture};
use eggress_host::{Error, Result, output};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::plan::{Context, Job};
use super::{Batch, progress_bar};
use crate::invalid;

/// Holds the scripts, the logs and these two files.
const FOLDER: &str = "slurm";
const TASKS: &str = "tasks.json";
const SUBMITTED: &str = "submitted.json";

/// The controller is asked less and less often, as befits a shared machine.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// So many unanswered questions in a row end the wait.
const MAX_SILENCES: usize = 10;

/// How to hand jobs to a Slurm cluster.
pub struct Slurm {
    /// The most that the array may have.
    pub tasks: usize,
    /// Leave once the jobs are in the queue.
    pub detach: bool,
    /// For `sbatch`.
    pub options: Vec<String>,
}

/// A task's jobs: each one's row, and the folder that it must come to.
type Assignment = Vec<(usize, String)>;

/// Slurm's numbers for the last submission.
#[derive(Serialize, Deserialize)]
struct Submitted {
    array: String,
    merge: Option<String>,
}

impl Slurm {
    /// Refuses what would go wrong only after submitting.
    pub(super) fn check(&self, out: &Path) -> Result<()> {
        let is_ours = |option: &&String| {
            let name = option.split('=').next().unwrap_or_default();
            ["--array", "--dependency", "--wait", "-W", "--wrap"].contains(&name)
                || ["-a", "-d"].iter().any(|short| name.starts_with(short))
        };
        if let Some(option) = self.options.iter().find(is_ours) {
            return Err(Error::Usage(format!("eggress itself decides what `{option}` would tell sbatch")));
        }
        Tool::Sbatch.path().and(Tool::Squeue.path())?;
        let last = fs::read(out.join(FOLDER).join(SUBMITTED)).ok().and_then(|text| serde_json::from_slice(&text).ok());
        match last.as_ref().map(Submitted::in_queue).transpose()?.filter(|queued| !queued.is_empty()) {
            Some(queued) => {
                Err(invalid(out, format!("its jobs are still in the queue; wait, or `scancel {}`", queued.join(" "))))
            }
            None => Ok(()),
        }
    }

    /// Submits these jobs, and says whether they have ended.
    pub(super) fn run(&self, batch: &Batch, context: &Context, jobs: &[&Job]) -> Result<bool> {
        if jobs.is_empty() {
            return Ok(true);
        }
        let folder = context.folder.path.join(FOLDER);
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let mut tasks = vec![Assignment::new(); self.tasks.min(jobs.len())];
        for (job, task) in jobs.iter().zip((0..tasks.len()).cycle()) {
            job.forget()?;
            tasks[task].push((job.index, job.folder.clone()));
        }
        store(&folder.join(TASKS), &tasks)?;
        context.folder.share();

        let command = command(batch, context)?;
        let task = format!(r#"{command} --jobs "${{SLURM_CPUS_PER_TASK:-1}}" --task "$SLURM_ARRAY_TASK_ID""#);
        let array = self.submit(&folder, "task", "%A_%a.log", &task, format!("--array=0-{}", tasks.len() - 1))?;
        let mut submitted = Submitted { array: array.clone(), merge: None };
        store(&folder.join(SUBMITTED), &submitted)?;
        // Whatever becomes of the tasks, the finished jobs are worth a report.
        let collect = format!("{command} --jobs 1 --collect");
        let merge = self.submit(&folder, "merge", "%j.log", &collect, format!("--dependency=afterany:{array}"))?;
        let (count, logs) = (tasks.len(), batch.out.join(FOLDER));
        output::note(format!(
            "Submitted array {array} of {count} tasks, and merge {merge}. Their logs go to {}\n",
            logs.display()
        ));
        submitted.merge = Some(merge);
        store(&folder.join(SUBMITTED), &submitted)?;
        if !self.detach {
            submitted.wait(jobs)?;
        }
        Ok(!self.detach)
    }

    /// Gives the number of the new job.
    fn submit(&self, folder: &Path, name: &str, log: &str, command: &str, schedule: String) -> Result<String> {
        let script = folder.join(name).with_extension("sh");
        output::write(&script, format!("#!/bin/sh\nexec {command}\n").as_bytes())?;
        // In the name of a log, `%` starts a pattern.
        let log = format!("--output={}/{log}", folder.display().to_string().replace('%', "%%"));
        let mut sbatch = Tool::Sbatch.command()?;
        sbatch.args([format!("--job-name=eggress-{name}"), log]).args(&self.options);
        let answer = capture(sbatch.args(["--parsable", &schedule]).arg(script))?;
        let number: String = String::from_utf8_lossy(&answer).chars().take_while(char::is_ascii_digit).collect();
        if number.is_empty() { Err(Error::Failed("sbatch gave no job's number".into())) } else { Ok(number) }
    }
}

/// The same run, as a line for the shell.
fn command(batch: &Batch, context: &Context) -> Result<String> {
    let suite = std::path::absolute(&batch.suite).map_err(Error::io("read", &batch.suite))?;
    let text = |path: PathBuf| {
        path.into_os_string().into_string().map_err(|path| invalid(Path::new(&path), "it is not UTF-8"))
    };
    let out = format!("--out={}", text(context.folder.path.clone())?);
    let mut words = vec![text(context.eggress.into())?, "batch".into(), text(suite)?, out];
    words
        .extend(batch.overrides.sweeps.iter().map(|(option, values)| format!("--sweep={option}={}", values.join(","))));
    words.extend(batch.overrides.core.iter().map(|core| format!("--core={core}")));
    words.extend(batch.only.iter().map(|name| format!("--only={name}")));
    Ok(shlex::try_join(words.iter().map(String::as_str)).expect("no argument holds a zero byte"))
}

fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    output::write(path, &serde_json::to_vec(value).expect("it has no map"))
}

impl Submitted {
    /// Those of its numbers that still wait or run.
    fn in_queue(&self) -> Result<Vec<String>> {
        // Asked about a number that it has forgotten, squeue fails.
        let queue = capture(Tool::Squeue.command()?.args(["--me", "--all", "--noheader", "--format=%F"]))?;
        let queue = String::from_utf8_lossy(&queue);
        let is_queued = |number: &&String| queue.split_whitespace().any(|queued| queued == *number);
        Ok([&self.array].into_iter().chain(&self.merge).filter(is_queued).cloned().collect())
    }

    fn wait(&self, jobs: &[&Job]) -> Result<()> {
        let progress = progress_bar(jobs.len());
        let (mut pause, mut silences) = (FIRST_PAUSE, 0);
        loop {
            let queued = self.in_queue();
            let done = jobs.iter().filter(|job| job.path().exists()).count() as u64;
            // A log gets a line where a terminal has the bar.
            if progress.is_hidden() && done != progress.position() {
                output::note(format!("{done} of {} jobs done\n", jobs.len()));
            }
            progress.set_position(done);
            match queued {
                Ok(queued) if queued.is_empty() => break,
                Ok(_) => silences = 0,
                Err(error) if silences == MAX_SILENCES => return Err(error),
                Err(_) => silences += 1,
            }
            std::thread::sleep(pause);
            pause = pause.mul_f64(1.1).min(LONGEST_PAUSE);
        }
        progress.finish_and_clear();
        Ok(())
    }
}

pub(super) fn assignment(folder: &Folder, task: usize) -> Result<Assignment> {
    let path = folder.path.join(FOLDER).join(TASKS);
    let text = fs::read(&path).map_err(Error::io("read", &path))?;
    let tasks: Vec<Assignment> = serde_json::from_slice(&text).map_err(|error| invalid(&path, error))?;
    tasks.into_iter().nth(task).ok_or_else(|| invalid(&path, format!("there is no task {task}")))
}

/// A node that would come to other results than the submitting machine expects does no work.
pub(super) fn check_assignment(assigned: &Assignment, jobs: &[Job]) -> Result<()> {
    if assigned.iter().map(|(_, folder)| folder).eq(jobs.iter().map(|job| &job.folder)) {
        return Ok(());
    }
    Err(Error::Failed("the suite, eggress or a tool's version is not what it was where the jobs were submitted".into()))
}
