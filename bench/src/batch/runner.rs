//! Timing a program with a configuration's own command, which may run it on a board or in a simulator.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::measure::Invocation;
use crate::process::{Failure, Step, Workplace};
use crate::results::Status;
use crate::suite::Config;

/// Starts the line on standard error by which a runner gives its own figure.
const REPORT: &str = "time:";

/// A board times one program at a time.
static TURN: Mutex<()> = Mutex::new(());

/// The command's program, which may be named from the suite's folder.
pub fn find(name: &str, folder: &Path) -> Result<PathBuf, Failure> {
    let found = which::which_in(name, std::env::var_os("PATH"), folder);
    found.map_err(|_| Failure::new(Status::Failed, format!("the runner `{name}` is not a program")))
}

/// One figure for each repeat, of which a configuration without a runner has none.
pub fn time(
    config: &Config,
    workplace: Workplace,
    executable: &Path,
    invocation: &Invocation,
    is_right: impl Fn(&[u8]) -> bool,
) -> Result<Vec<f64>, Failure> {
    let Some((name, arguments)) = config.runner.split_first() else { return Ok(Vec::new()) };
    let once = |_| {
        let mut command = Command::new(find(name, workplace.folder)?);
        command.args(arguments).arg(executable).args(&invocation.args);
        let finished = workplace.run(Step::Run, &mut command, invocation.open_input(workplace.folder)?)?;
        if !is_right(&finished.output) {
            return Err(Failure::new(Status::Wrong, "the output is not what it was under QEMU"));
        }
        let Some(text) = finished.messages.lines().rev().find_map(|line| line.strip_prefix(REPORT)) else {
            return Ok(finished.seconds);
        };
        let figure = text.trim().parse().ok().filter(|figure: &f64| figure.is_finite() && *figure > 0.0);
        figure.ok_or_else(|| Failure::new(Status::Failed, format!("`{REPORT}{text}` is not a positive number")))
    };
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let timings = (0..config.repeats).map(once).collect::<Result<_, Failure>>();
    timings.map_err(|failure| Failure { cause: format!("under the runner, {}", failure.cause), ..failure })
}
