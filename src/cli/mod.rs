//! The command line.

mod batch;
mod cc;
mod check;
mod compile;
mod options;
mod registers;
mod requests;
mod run;
mod solutions;
mod tables;
mod target;

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use codespan_reporting::term::termcolor::{ColorChoice, StandardStream};
use eggress_host::output::note;
use eggress_host::watch_interrupts;

use crate::toolchain::Tool;
use crate::{Error, Result, output};

/// The exit status, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    Refused = 1,
    Usage = 2,
    /// `EX_SOFTWARE` of sysexits.h.
    Internal = 70,
}

/// Ample for input that nests to the limit. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 64 << 20;

const EXAMPLES: &str = "\
Examples:
  eggress compile hello.ll -o hello.s        LLVM IR to RISC-V assembly
  eggress compile hello.c --summary          C, with a table of the allocations
  eggress opt hello.ll --passes promote      One pass, printed as .eir
  make CC='eggress cc'                       Stand in for a cross compiler

Exit status: 0 on success, 1 for refused input or a failed check, 2 for wrong usage, 70 for an internal fault.";

#[derive(Parser)]
#[command(name = "eggress", version, about, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Threads to use [default: one for each core]
    #[arg(short, long, global = true, value_name = "N", display_order = 1000)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a module to RISC-V assembly
    Compile(compile::CompileArgs),
    /// Run chosen passes over a module, and write it as .eir
    Opt(compile::OptArgs),
    /// Compile a self-contained module, and execute it on the built-in simulator
    Run(run::RunArgs),
    /// Test a property of the compiler on random cases
    #[command(subcommand)]
    Check(check::Property),
    /// Stand in for a C cross compiler
    Cc(cc::CcArgs),
    /// Stand in for a C++ cross compiler
    #[command(name = "c++")]
    Cxx(cc::CcArgs),
    /// Compile, run and compare a suite of programs in several configurations
    Batch(batch::BatchArgs),
    /// Join the results of a batch run's shards
    Merge(batch::MergeArgs),
    /// Show where a program is slower in one configuration, or one batch run, than in another
    Diff(batch::DiffArgs),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn run(self, threads: Option<NonZeroUsize>) -> Result<Status> {
        let done = match self {
            Command::Compile(args) => in_pool(threads, || args.run()),
            Command::Opt(args) => in_pool(threads, || args.run()),
            Command::Run(args) => in_pool(threads, || args.run()),
            Command::Check(property) => in_pool(threads, || property.run()),
            // These may yet be told the number of threads, and go on after an error.
            Command::Cc(args) => return args.run(Tool::Clang, threads),
            Command::Cxx(args) => return args.run(Tool::ClangCxx, threads),
            Command::Batch(args) => in_pool(threads, || args.run()),
            Command::Merge(args) => in_pool(threads, || args.run()),
            Command::Diff(args) => args.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "eggress", &mut script);
                Ok(output::write(Path::new("-"), &script)?)
            }
        };
        done.map(|()| Status::Success)
    }
}

/// Runs the command that the process's arguments name, and gives its exit status.
pub fn main() -> ExitCode {
    let Cli { command, jobs } = Cli::parse();
    let run = || {
        watch_interrupts().map_err(|error| Error::Failed(format!("cannot watch for interrupts: {error}")))?;
        command.run(jobs)
    };
    let status = catch_unwind(AssertUnwindSafe(|| run().unwrap_or_else(|error| complain(&error))));
    let status = status.unwrap_or(Status::Internal);
    if status == Status::Internal {
        note("note: this is a fault in eggress, not in its input\n");
    }
    ExitCode::from(status as u8)
}

fn in_pool<T: Send>(threads: Option<NonZeroUsize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).stack_size(STACK_BYTES);
    pool.build().map_err(|error| Error::Failed(format!("cannot start the threads: {error}")))?.install(work)
}

/// Shows an error, and gives the status that it calls for.
fn complain(error: &Error) -> Status {
    // `Auto` heeds NO_COLOR and TERM, but not whether this is a terminal.
    let colour = if io::stderr().is_terminal() { ColorChoice::Auto } else { ColorChoice::Never };
    if !matches!(error, Error::Input(located) if located.render(&mut StandardStream::stderr(colour)).is_ok()) {
        note(format!("error: {error}\n"));
    }
    match error {
        Error::Usage(_) => Status::Usage,
        _ if error.is_internal() => Status::Internal,
        _ => Status::Refused,
    }
}

#[test]
fn the_arguments_are_consistent() {
    Cli::command().debug_assert();
}
