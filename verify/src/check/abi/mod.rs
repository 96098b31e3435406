//! The calling convention: calls between `.eir` and C or C++, in both directions, against GCC and clang.
//!
//! Starting compilers and QEMU costs far more than a case does, so cases go in batches: one module, one C file for
//! each peer, and one run, which stops at the first mismatch.

mod c;
mod case;
mod eir;
mod generate;

use std::fmt;
use std::fs;
use std::path::Path;

use eggress_host::toolchain::{Tool, ToolError, capture};
use eggress_host::{Error, Result, Scratch, output};
use eggress_ir::Symbol;
use quickcheck::Gen;
use rayon::prelude::*;

use self::case::{Case, Peer};

const BATCH: usize = 100;

/// Smaller, because one of the first candidates usually fails, and compiling the rest is then wasted.
const SHRINKING_BATCH: usize = 16;

/// Compiles the text of a module in `.eir` to assembly.
pub type Compile<'a> = dyn Fn(&str) -> Result<Vec<u8>, Refusal> + Sync + 'a;

/// Why a module was not compiled.
pub struct Refusal {
    /// The function at fault, if there is one.
    pub function: Option<Symbol>,
    pub message: String,
}

pub enum Finding {
    /// With a summary of what the cases covered.
    Agreement(String),
    Mismatch(Box<Mismatch>),
}

/// The smallest signature on which the two sides disagree.
pub struct Mismatch {
    case: Case,
    /// `None` if eggress failed to compile the case.
    peer: Option<Peer>,
    symptom: String,
}

/// Tries `cases` signatures. `tick` is told how many more are done.
pub fn check(cases: usize, seed: u64, compile: &Compile, tick: impl Fn(usize) + Sync) -> Result<Finding> {
    let batches = batches(cases, seed);
    let run = |batch: &Vec<Case>| first_mismatch(batch, compile).inspect(|_| tick(batch.len()));
    let Some(mut mismatch) = batches.par_iter().find_map_first(|batch| run(batch).transpose()).transpose()? else {
        return Ok(Finding::Agreement(coverage(&batches.concat())));
    };
    while let Some(smaller) = shrink(&mismatch.case, compile)? {
        mismatch = smaller;
    }
    Ok(Finding::Mismatch(Box::new(mismatch)))
}

/// The first smaller case that fails too.
fn shrink(case: &Case, compile: &Compile) -> Result<Option<Mismatch>> {
    generate::shrink(case)
        .chunks(SHRINKING_BATCH)
        .find_map(|batch| first_mismatch(batch, compile).transpose())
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
fn first_mismatch(cases: &[Case], compile: &Compile) -> Result<Option<Mismatch>> {
    let Some(first) = cases.first() else { return Ok(None) };
    let assembly = match compile(&eir::module(cases)) {
        Ok(assembly) => assembly,
        Err(Refusal { function: Some(function), message }) => {
            let number = function.to_string().rsplit('_').next().and_then(|number| number.parse::<usize>().ok());
            let case = cases[number.expect("each function's name ends in its case's number")].clone();
            return Ok(Some(Mismatch { case, peer: None, symptom: message }));
        }
        Err(Refusal { function: None, message }) => return Err(Error::Failed(message)),
    };
    let scratch = Scratch::new()?;
    let [ours, theirs, program] = ["ours.s", source_name(first), "program"].map(|name| scratch.path().join(name));
    output::write(&ours, &assembly)?;
    for peer in [Peer::Gcc, Peer::Clang] {
        output::write(&theirs, c::program(cases, peer).as_bytes())?;
        capture(compiler(peer, first).command()?.args(PEER_FLAGS).args([&theirs, &ours]).arg("-o").arg(&program))?;
        let mut qemu = Tool::Qemu.command()?;
        let run = qemu.arg(&program).current_dir(scratch.path()).output();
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
pub fn keep(Mismatch { case, peer, .. }: &Mismatch, folder: &Path) -> Result<String> {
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
