//! Runs one step of a job, under limits on its time and its output.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use eggress_host::Group;
use wait_timeout::ChildExt;

use crate::results::Status;

/// Keeps a row's message to one line of a table.
const MAX_CAUSE_CHARS: usize = 240;

/// Stops a program that prints in an endless loop before it fills the disk.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;

/// How often the limits are checked.
const POLL: Duration = Duration::from_millis(250);

/// A scheduler that cancels a task signals each of its processes. Ours gets this long to end too, so that the job is left
/// unfinished, and is not recorded as a crash.
const GRACE: Duration = Duration::from_secs(3);
const SIGTERM: i32 = 15;

/// Why a job has no measurement.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    pub cause: String,
    /// All that the process wrote to standard error, if one failed.
    pub messages: String,
}

impl Failure {
    pub fn new(status: Status, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string(), messages: String::new() }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(Status::Failed, error)
    }
}

#[derive(Clone, Copy)]
pub enum Step {
    /// The compiler under test.
    Compile,
    /// Any other tool, such as the front end or the linker.
    Tool,
    Run,
}

/// A step that succeeded.
pub struct Finished {
    pub output: Vec<u8>,
    pub messages: String,
    pub seconds: f64,
}

/// Where steps run, and for how long each may.
#[derive(Clone, Copy)]
pub struct Workplace<'a> {
    /// The current folder of each process.
    pub folder: &'a Path,
    /// For files that need not outlive the job.
    pub scratch: &'a Path,
    pub timeout: Duration,
}

impl Workplace<'_> {
    /// A nameless file with these contents, to be read from its start.
    pub fn file(&self, contents: &[u8]) -> io::Result<File> {
        let mut file = tempfile::tempfile_in(self.scratch)?;
        file.write_all(contents)?;
        file.rewind()?;
        Ok(file)
    }

    /// Runs a tool that reads no input, and gives its output.
    pub fn tool(&self, command: &mut Command) -> Result<Vec<u8>, Failure> {
        Ok(self.run(Step::Tool, command, None)?.output)
    }

    /// Runs a tool that turns text into text.
    pub fn filter(&self, command: &mut Command, input: &str) -> Result<String, Failure> {
        let finished = self.run(Step::Tool, command, Some(self.file(input.as_bytes())?))?;
        Ok(String::from_utf8_lossy(&finished.output).into())
    }

    /// Output goes through files, so that a process never waits on a full pipe.
    pub fn run(&self, step: Step, command: &mut Command, input: Option<File>) -> Result<Finished, Failure> {
        let tool = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
        let who = if let Step::Run = step { "the program" } else { &tool };

        let (output, errors) = (self.file(&[])?, self.file(&[])?);
        command.current_dir(self.folder).stdin(input.map_or(Stdio::null(), Stdio::from));
        command.stdout(output.try_clone()?).stderr(errors.try_clone()?);

        let start = Instant::now();
        let mut group =
            Group::spawn(command).map_err(|error| Failure::new(Status::Failed, format!("{tool}: {error}")))?;
        let exit = loop {
            if let Some(exit) = group.0.wait_timeout(POLL)? {
                break exit;
            }
            if start.elapsed() >= self.timeout {
                return Err(Failure::new(
                    Status::Timeout,
                    format!("{who} took more than {} s", self.timeout.as_secs()),
                ));
            }
            if output.metadata()?.len() + errors.metadata()?.len() > MAX_OUTPUT_BYTES {
                return Err(Failure::new(
                    Status::Failed,
                    format!("{who} printed more than {} MiB", MAX_OUTPUT_BYTES >> 20),
                ));
            }
        };
        let seconds = start.elapsed().as_secs_f64();
        drop(group);

        let messages = String::from_utf8_lossy(&contents(errors)?).into_owned();
        if exit.success() {
            return Ok(Finished { output: contents(output)?, messages, seconds });
        }
        if exit.signal() == Some(SIGTERM) {
            std::thread::sleep(GRACE);
        }
        let status = match (step, exit.code()) {
            (Step::Compile, Some(1 | 2)) => Status::Refused,
            (Step::Compile, _) | (Step::Run, None) => Status::Crashed,
            (Step::Run, _) => Status::Wrong,
            (Step::Tool, _) => Status::Failed,
        };
        let telling = messages.lines().find(|line| line.contains("error") || line.contains("undefined"));
        let detail: String =
            telling.or(messages.lines().next()).unwrap_or_default().chars().take(MAX_CAUSE_CHARS).collect();
        Err(Failure { status, cause: format!("{who} ended with {exit}. {detail}").trim_end().into(), messages })
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
