//! `eggress check abi`: calls between `.eir` and C or C++, in both directions, against GCC and clang.
//!
//! Starting compilers and QEMU costs far more than a case does, so cases go in batches: one module, one C file for
//! each peer, and one run, which stops at the first mismatch.

mod c;
mod case;
mod eir;
mod generate;

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::ProgressBar;
use quickcheck::Gen;
use rayon::prelude::*;

use self::case::{Case, Peer};
use crate::cli::options::CompileOptions;
use crate::input::{Format, Source};
use crate::toolchain::{Tool, ToolError, capture};
use crate::{Error, Options, Result, output};

const BATCH: usize = 100;

/// Smaller, because one of the first candidates usually fails, and compiling the rest is then wasted.
const SHRINKING_BATCH: usize = 16;

#[derive(Args)]
pub(crate) struct AbiArgs {
    /// How many signatures to try
    #[arg(long, default_value_t = 400, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cases: u32,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,

    /// Where to write both sides of a mismatch [default: abi-mismatch-S]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    #[command(flatten)]
    options: CompileOptions,
}

struct Mismatch {
    case: Case,
    /// `None` if eggress failed to compile the case.
    peer: Option<Peer>,
    symptom: String,
}

impl AbiArgs {
    pub fn run(self) -> Result<()> {
        let options = Options { validate: true, ..self.options.resolve()? };
        let batches = batches(self.cases as usize, self.seed);
        let progress = ProgressBar::new(self.cases.into());
        let run = |batch: &Vec<Case>| first_mismatch(batch, &options).inspect(|_| progress.inc(batch.len() as u64));
        let found = batches.par_iter().find_map_first(|batch| run(batch).transpose()).transpose();
        progress.finish_and_clear();
        let Some(mut mismatch) = found? else {
            return output::write(Path::new("-"), coverage(&batches.concat()).as_bytes());
        };
        while let Some(smaller) = shrink(&mismatch.case, &options)? {
            mismatch = smaller;
        }
        let folder = self.out.unwrap_or_else(|| format!("abi-mismatch-{}", self.seed).into());
        Err(Error::Failed(format!("{mismatch}\n\n{}", keep(&mismatch, &folder)?)))
    }
}

/// The first smaller case that fails too.
fn shrink(case: &Case, options: &Options) -> Result<Option<Mismatch>> {
    generate::shrink(case)
        .chunks(SHRINKING_BATCH)
        .find_map(|batch| first_mismatch(batch, options).transpose())
        .transpose()
}

/// Half of the batches are in C, and half in C++.
fn batches(cases: usize, seed: u64) -> Vec<Vec<Case>> {
    let mut source = Gen::from_size_and_seed(BATCH, seed);
    let mut all = |cxx, count| (0..count).map(|_| generate::case(&mut source, cxx)).collect::<Vec<_>>();
    let (c, cxx) = (all(false, cases.div_ceil(2)), all(true, cases / 2));
    let mut cxx = cxx.chunks(BATCH);
    c.chunks(BATCH).flat_map(|c| [Some(c), cxx.next()]).flatten().map(<[Case]>::to_vec).collect()
}

fn coverage(cases: &[Case]) -> String {
    let count = |test: fn(&Case) -> bool| cases.iter().filter(|case| test(case)).count();
    format!(
        "abi: {} signatures agree in both directions, on {} scalars\n\
         {} in C++, {} variadic, {} with more than 8 arguments; {} compared with GCC alone, {} with clang alone\n",
        cases.len(),
        cases.iter().map(Case::leaves).map(|(arguments, result)| arguments.len() + result.len()).sum::<usize>(),
        count(|case| case.cxx),
        count(|case| case.named.is_some()),
        count(|case| case.params.len() > 8),
        count(|case| !case.can_be_compared_with(Peer::Clang)),
        count(|case| !case.can_be_compared_with(Peer::Gcc)),
    )
}

/// The cases are all in one language.
fn first_mismatch(cases: &[Case], options: &Options) -> Result<Option<Mismatch>> {
    let Some(first) = cases.first() else { return Ok(None) };
    let source = Source { name: "<generated>".into(), text: eir::module(cases).into(), format: Format::Eir };
    let assembly = match crate::compile(source.parse()?, options) {
        Ok(compiled) => compiled.assembly,
        Err(ref error @ Error::Pass { ref function, .. }) => {
            let number = function.to_string().rsplit('_').next().and_then(|number| number.parse::<usize>().ok());
            let case = cases[number.expect("each function's name ends in its case's number")].clone();
            return Ok(Some(Mismatch { case, peer: None, symptom: error.to_string() }));
        }
        Err(error) => return Err(error),
    };
    let scratch = tempfile::tempdir().map_err(Error::io("create a folder in", &std::env::temp_dir()))?;
    let [ours, theirs, program] = ["ours.s", source_name(first), "program"].map(|name| scratch.path().join(name));
    output::write(&ours, &assembly)?;
    for peer in [Peer::Gcc, Peer::Clang] {
        output::write(&theirs, c::program(cases, peer).as_bytes())?;
        capture(compiler(peer, first).command()?.args(PEER_FLAGS).args([&theirs, &ours]).arg("-o").arg(&program))?;
        let mut qemu = Tool::Qemu.command()?;
        let run = qemu.arg(&program).current_dir(&scratch).output();
        let run = run.map_err(|source| ToolError::Start { program: qemu.get_program().into(), source })?;
        if !run.status.success() {
            let mismatch = read_log(&String::from_utf8_lossy(&run.stdout), cases, peer, run.status);
            let messages = String::from_utf8_lossy(&run.stderr).into();
            let never_started = ToolError::Failed { program: qemu.get_program().into(), status: run.status, messages };
            return Ok(Some(mismatch.ok_or(never_started)?));
        }
    }
    Ok(None)
}

/// Unoptimised code would store each narrow argument and load it again, and so hide a missing extension.
const PEER_FLAGS: [&str; 3] = ["-O1", "-w", "-Wno-psabi"];

fn compiler(peer: Peer, case: &Case) -> Tool {
    match (peer, case.cxx) {
        (Peer::Gcc, false) => Tool::Gcc,
        (Peer::Gcc, true) => Tool::Gxx,
        (Peer::Clang, false) => Tool::Clang,
        (Peer::Clang, true) => Tool::ClangCxx,
    }
}

fn source_name(case: &Case) -> &'static str {
    if case.cxx { "theirs.cpp" } else { "theirs.c" }
}

/// What the last lines that `prelude.h` printed say about a failed run.
fn read_log(log: &str, cases: &[Case], peer: Peer, status: std::process::ExitStatus) -> Option<Mismatch> {
    let last = |prefix| {
        let (number, rest) = log.lines().rev().find_map(|line| line.strip_prefix(prefix))?.split_once(' ')?;
        Some((number.parse::<usize>().ok()?, rest))
    };
    let (number, direction) = last("case ")?;
    let case = cases.get(number)?.clone();
    let (arguments, result) = case.leaves();
    let leaf = |(site, values)| Some(format!("in `{}`, {values}", arguments.iter().chain(&result).nth(site)?.place));
    let symptom = last("mismatch ").and_then(leaf).unwrap_or_else(|| format!("the program stopped ({status})"));
    Some(Mismatch { case, peer: Some(peer), symptom: format!("when {peer:?} {direction}: {symptom}") })
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let language = if self.case.cxx { "C++" } else { "C" };
        write!(f, "{}\nThe smallest signature that fails, in {language}:\n\n{}", self.symptom, c::describe(&self.case))
    }
}

/// Writes both sides, and says how to run them again.
fn keep(Mismatch { case, peer, .. }: &Mismatch, folder: &Path) -> Result<String> {
    let (cases, peer, theirs) = (std::slice::from_ref(case), peer.unwrap_or(Peer::Gcc), source_name(case));
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    output::write(&folder.join("ours.eir"), eir::module(cases).as_bytes())?;
    output::write(&folder.join(theirs), c::program(cases, peer).as_bytes())?;
    let words = |tool: Tool| -> Result<String> {
        let command = tool.command()?;
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        Ok(words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
    };
    Ok(format!(
        "To replay it, in {}:\n  eggress compile ours.eir -o ours.s && {} {} {theirs} ours.s -o program && {} program",
        folder.display(),
        words(compiler(peer, case))?,
        PEER_FLAGS.join(" "),
        words(Tool::Qemu)?
    ))
}
