//! The SMT solver: z3, as a process of its own. Its limits count work, so a verdict does not depend on the load.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::{fmt, io};

use easy_smt::{Context, ContextBuilder};
use eggress_host::toolchain::Tool;

/// A problem in SMT-LIB, which ends by asking whether it has a solution, and the names by which to read a solution.
#[derive(Default)]
pub struct Script {
    pub text: String,
    /// The number and the name of each unknown.
    pub unknowns: Vec<(u32, String)>,
    /// The array, the address and the name of each cell that is read.
    pub cells: Vec<(u32, String, String)>,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Impossible,
    /// The values of the script's unknowns, and then each cell's address and contents.
    Solution(Vec<u128>),
    Unknown,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Answer::Impossible => "unsat",
            Answer::Solution(_) => "sat",
            Answer::Unknown => "unknown",
        })
    }
}

/// Serves any number of threads, each with a process that it keeps for the next problem.
pub struct Solver {
    program: PathBuf,
    idle: Mutex<Vec<Context>>,
    /// The answer to the theorem that every division by a reciprocal rests on.
    pub(super) theorem: OnceLock<Answer>,
}

impl Solver {
    /// Finds the program.
    pub fn new() -> eggress_host::Result<Self> {
        Ok(Self { program: Tool::Z3.path()?, idle: Mutex::default(), theorem: OnceLock::new() })
    }

    /// `work` is in z3's own units, of which it does some millions in a second.
    pub(super) fn solve(&self, script: &Script, work: u64) -> eggress_host::Result<Answer> {
        let idle = self.idle.lock().expect("no thread panics with the lock").pop();
        let attempt = || {
            let mut process =
                idle.map_or_else(|| ContextBuilder::new().with_z3_defaults().solver(&self.program).build(), Ok)?;
            let answer = ask(&mut process, script, work)?;
            self.idle.lock().expect("no thread panics with the lock").push(process);
            Ok(answer)
        };
        attempt().map_err(eggress_host::Error::io("prove with", &self.program))
    }
}

fn ask(process: &mut Context, script: &Script, work: u64) -> io::Result<Answer> {
    let setup = "(set-option :print-success false) (reset) (set-option :produce-models true)";
    process.raw_send(process.atom(format!("{setup} (set-option :rlimit {work})\n{}", script.text)))?;
    let reply = process.raw_recv()?;
    Ok(match process.get_atom(reply) {
        Some("unsat") => Answer::Impossible,
        Some("unknown") => Answer::Unknown,
        Some("sat") => {
            process.raw_send(process.atom("(set-option :rlimit 0)"))?;
            let cells = script.cells.iter().flat_map(|(_, address, cell)| [address, cell]);
            let names = script.unknowns.iter().map(|unknown| &unknown.1).chain(cells);
            let values = process.get_value(names.map(|name| process.atom(name)).collect())?;
            let number =
                |&(_, value): &_| process.get_u128(value).ok_or_else(|| io::Error::other("a value is no number"));
            Answer::Solution(values.iter().map(number).collect::<io::Result<_>>()?)
        }
        _ => return Err(io::Error::other(format!("it answered {}", process.display(reply)))),
    })
}
