//! Runs one step of a job, under limits on its time and its output.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use super::results::Status;

/// Keeps a row's message to one line of a table.
const MAX_CAUSE_CHARS: usize = 240;

/// Stops a program that prints in an endless loop before it fills the disk.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;

/// How often the limits are checked.
const POLL: Duration = Duration::from_millis(250);

/// Why a job has no measurement.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    pub cause: String,
}

impl Failure {
    pub fn new(status: Status, cause: impl ToString) -> Self {
        Self { status, cause: cause.to_string() }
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
    /// The front end, the assembler or the linker.
    Build,
    Run,
}

/// Returns the standard output. It goes through a file, so that a process never waits on a full pipe.
pub fn run(step: Step, command: &mut Command, input: Option<File>, timeout: Duration) -> Result<Vec<u8>, Failure> {
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let who = if let Step::Run = step { "the program" } else { &tool };
    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let mut child = command.spawn().map_err(|error| Failure::new(Status::Failed, format!("{tool}: {error}")))?;
    let start = Instant::now();
    let exit = loop {
        if let Some(exit) = child.wait_timeout(POLL)? {
            break exit;
        }
        let failure = if start.elapsed() >= timeout {
            Failure::new(Status::Timeout, format!("{who} took more than {} s", timeout.as_secs()))
        } else if output.metadata()?.len() + errors.metadata()?.len() > MAX_OUTPUT_BYTES {
            Failure::new(Status::Failed, format!("{who} printed more than {} MiB", MAX_OUTPUT_BYTES >> 20))
        } else {
            continue;
        };
        child.kill()?;
        child.wait()?;
        return Err(failure);
    };
    if exit.success() {
        return Ok(contents(output)?);
    }
    let status = match (step, exit.code()) {
        (Step::Compile, Some(1 | 2)) => Status::Refused,
        (Step::Compile, _) | (Step::Run, None) => Status::Crashed,
        (Step::Run, _) => Status::Wrong,
        (Step::Build, _) => Status::Failed,
    };
    let errors = String::from_utf8_lossy(&contents(errors)?).into_owned();
    let telling = errors.lines().find(|line| line.contains("error") || line.contains("undefined"));
    let detail: String = telling.or(errors.lines().next()).unwrap_or_default().chars().take(MAX_CAUSE_CHARS).collect();
    Err(Failure::new(status, format!("{who} ended with {exit}. {detail}").trim_end()))
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
