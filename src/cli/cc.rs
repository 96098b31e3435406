//! `eggress cc` and `eggress c++`: the jobs that clang's driver would run, with this back end in the place of LLVM's.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use clap::{Args, Parser};
use eggress_host::clang::{Driver, Job, Plan, Requests};
use eggress_host::output::note;

use super::options::CompileOptions;
use super::{Status, complain, in_pool, requests};
use crate::input::Source;
use crate::toolchain::{Tool, ToolError};
use crate::{Error, Options, Result, output};

const FLAGS_VARIABLE: &str = "EGGRESS_FLAGS";

const DETAILS: &str = "\
Takes clang's options. An option of `eggress compile` is written --eggress-NAME=VALUE, or put in the EGGRESS_FLAGS
environment variable as it is.

Examples:
  eggress cc -O2 main.c util.c -lm -o prog && qemu-riscv64 -L /usr/riscv64-linux-gnu prog
  make CC='eggress cc' CFLAGS='-O2 --eggress-allocator=greedy'
  EGGRESS_FLAGS='--regs 8' CC='eggress cc' cmake -DCMAKE_SYSTEM_NAME=Linux -B build";

#[derive(Args)]
#[command(after_help = DETAILS, disable_version_flag = true)]
pub struct CcArgs {
    /// Sources, objects, libraries and options, as for clang
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

#[derive(Parser)]
#[command(name = FLAGS_VARIABLE, no_binary_name = true, args_override_self = true)]
struct OwnFlags {
    #[command(flatten)]
    options: CompileOptions,

    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl CcArgs {
    /// `threads` is what came before the word `cc`, or right after it.
    pub fn run(self, tool: Tool, threads: Option<NonZeroUsize>) -> Result<Status> {
        let mut own = Vec::new();
        let mut driver = Driver::new(tool, self.arguments, |words| sift(words, &mut own))?;
        let plan = driver.plan()?;
        if plan.is_rejected || driver.has("-###") {
            note(if driver.has("-###") { &plan.transcript } else { &plan.messages });
            return Ok(if plan.is_rejected { Status::Refused } else { Status::Success });
        }
        driver.check(&plan)?;
        driver.write_database()?;
        if !plan.jobs.iter().any(Job::generates_code) {
            return Ok(driver
                .whole()
                .run(&driver.scratch)
                .map_or_else(|error| failure(&error.into(), true), |()| Status::Success));
        }
        // Flags are refused before any job runs.
        let requests = plan.jobs.iter().filter(|job| job.generates_code()).map(Requests::of);
        let for_size = requests.collect::<Result<Vec<_>, _>>()?.iter().any(|requests| requests.for_size);
        let flags = own_flags(for_size, own)?;
        note(&plan.messages);
        if driver.has("-fdriver-only") {
            return Ok(Status::Success);
        }
        in_pool(threads.or(flags.jobs), || Ok(run_jobs(&driver, &plan, &flags.options.resolve()?)))
    }
}

/// Moves our own options to `own`, as `eggress compile` spells them, and leaves clang's.
fn sift(words: Vec<OsString>, own: &mut Vec<OsString>) -> Vec<OsString> {
    let (mut others, mut words) = (Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if let Some(name) = text.strip_prefix("--eggress-") {
            own.push(format!("--{name}").into());
        } else if text == "--jobs" {
            own.extend([word].into_iter().chain(words.next()));
        } else if text.starts_with("--jobs=") {
            own.push(word);
        } else {
            others.push(word);
        }
    }
    others
}

/// What `-Os` implies, then the environment's options, then the command line's.
fn own_flags(for_size: bool, own: Vec<OsString>) -> Result<OwnFlags> {
    let unclosed = || Error::Usage(format!("a quote in {FLAGS_VARIABLE} is never closed"));
    let inherited =
        shlex::split(&env::var_os(FLAGS_VARIABLE).unwrap_or_default().to_string_lossy()).ok_or_else(unclosed)?;
    let implied = for_size.then(|| "--objective=size".into());
    let words = implied.into_iter().chain(inherited).map(OsString::from).chain(own);
    OwnFlags::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Error::Usage(format!("in {FLAGS_VARIABLE} or an `--eggress-` option: {cause}"))
    })
}

/// As in clang, a job that fails stops only those that need its output.
fn run_jobs(driver: &Driver, plan: &Plan, options: &Options) -> Status {
    let (mut status, mut missing) = (Status::Success, Vec::<&Path>::new());
    for job in &plan.jobs {
        if missing.iter().any(|path| job.reads(path)) {
            missing.extend(job.output());
            continue;
        }
        if driver.is_verbose() {
            note(job.shown());
        }
        let outcome = if job.generates_code() {
            compile(driver, job, options)
        } else {
            job.run(&driver.scratch).map_err(Error::from)
        };
        if let Err(error) = outcome {
            status = status.max(failure(&error, job.is_compiler()));
            missing.extend(job.output());
        }
    }
    status
}

/// Reports an error, unless it is that of a clang which has said all there is to say.
fn failure(error: &Error, is_clang: bool) -> Status {
    /// Its reader, such as `head`, had all that it wanted.
    const SIGPIPE: i32 = 13;
    match error {
        Error::Tool(ToolError::Failed { status, .. })
            if is_clang && matches!(status.signal(), None | Some(SIGPIPE)) =>
        {
            Status::Refused
        }
        _ => complain(error),
    }
}

fn compile(driver: &Driver, job: &Job, options: &Options) -> Result<()> {
    let requests = Requests::of(job)?;
    let source = Source::from_clang(job.source(), job.front_end(&driver.scratch)?);
    let module = source.parse_for(&requests::defaults(&requests).unwrap_or_default())?;
    let options = requests::apply(&requests, options);
    let compiled = crate::compile(module, &options).map_err(|error| source.locate(error))?;
    requests::warn(&requests, job.source(), &compiled.report)?;
    let stack_usage = requests::stack_usage(&requests, job.source(), &compiled.report);
    let product = job.product(compiled.assembly, &driver.scratch)?;
    let product = job.output().map(|path| (path.into(), product));
    Ok(output::write_all(&Vec::from_iter(product.into_iter().chain(stack_usage)))?)
}
