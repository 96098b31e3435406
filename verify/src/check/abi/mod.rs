//! The calling convention: calls between `.eir` and C or C++, in both directions, against GCC and clang.
//!
//! Starting compilers and QEMU costs far more than a case does, so cases go in batches. A batch has one target
//! and one language, and is one module, one C file for each peer, and one run, which stops at the first mismatch.

mod c;
mod case;
mod eir;
mod generate;

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::path::Path;
use std::process::Command;

use eggress_host::platform::{self, Platform};
use eggress_host::toolchain::{Tool, ToolError, capture};
use eggress_host::{Error, Result, Scratch, output};
use eggress_ir::Symbol;
use eggress_ir::target::{Abi, Isa, Target};
use quickcheck::Gen;
use rayon::prelude::*;

use self::case::{Case, Peer};
use crate::Targets;

const BATCH: usize = 100;

/// Smaller, because one of the first candidates usually fails, and compiling the rest is then wasted.
const SHRINKING_BATCH: usize = 16;

/// Compiles the text of a module in `.eir` to assembly.
pub type Compile<'a> = dyn Fn(&str) -> Result<Vec<u8>, Refusal> + Sync + 'a;

/// Why a module was not compiled.
pub struct Refusal {
    /// The function at fault, if there is one.
    pub function: Option<Symbol>,
    /// What the compiler said.
    pub message: String,
}

/// What the check found.
pub enum Finding {
    /// With a summary of what the cases covered.
    Agreement(String),
    /// A call on which two compilers disagree.
    Mismatch(Box<Mismatch>),
}

/// The smallest signature on which the two sides disagree.
pub struct Mismatch {
    target: Target,
    case: Case,
    /// `None` if eggress failed to compile the case.
    peer: Option<Peer>,
    symptom: String,
}

/// Cases in one language.
struct Batch {
    target: Target,
    cases: Vec<Case>,
}

/// Tries `cases` signatures, shared evenly among the ABIs of `targets`. `tick` is told how many more are done.
///
/// An ABI whose tools are missing is left out, and the summary says so, unless no other remains.
pub fn check(
    targets: Targets,
    cases: usize,
    seed: u64,
    compile: &Compile,
    tick: impl Fn(usize) + Sync,
) -> Result<Finding> {
    let (mut abis, mut omissions) = (Vec::new(), Vec::new());
    for abi in targets.abis() {
        match find_tools(machine(targets, abi, 0)) {
            Ok(()) => abis.push(abi),
            Err(error) => omissions.push(format!("{abi} was not checked: {error}\n")),
        }
    }
    if abis.is_empty() {
        return Err(Error::Failed(omissions.concat().trim_end().into()));
    }
    let batches = batches(targets, &abis, cases, seed);
    let run = |Batch { target, cases }: &Batch| first_mismatch(*target, cases, compile).inspect(|_| tick(cases.len()));
    let Some(mut mismatch) = batches.par_iter().find_map_first(|batch| run(batch).transpose()).transpose()? else {
        let cases: Vec<Case> = batches.into_iter().flat_map(|batch| batch.cases).collect();
        return Ok(Finding::Agreement(coverage(&cases, &abis) + &omissions.concat()));
    };
    while let Some(smaller) = shrink(&mismatch, compile)? {
        mismatch = smaller;
    }
    Ok(Finding::Mismatch(Box::new(mismatch)))
}

fn find_tools(target: Target) -> Result<()> {
    if !Platform(target).is_hosted() {
        platform::picolibc()?;
    }
    Platform(target).compiler(Tool::Gcc)?;
    Platform(target).emulator().map(drop)
}

/// The first smaller case that fails too.
fn shrink(Mismatch { target, case, .. }: &Mismatch, compile: &Compile) -> Result<Option<Mismatch>> {
    generate::shrink(case)
        .chunks(SHRINKING_BATCH)
        .find_map(|batch| first_mismatch(*target, batch, compile).transpose())
        .transpose()
}

/// Unless the ISA is given, it is by turns the general one, and one with no wider floats than the ABI passes.
fn machine(targets: Targets, abi: Abi, turn: usize) -> Target {
    let least = Isa::base(abi.xlen()).with(["m", "a", "c", abi.extension().name()]);
    let isa = targets.isa.unwrap_or(if turn.is_multiple_of(2) { Isa::general(abi.xlen()) } else { least });
    Target { abi, ..Target::linux(isa) }
}

/// Each ABI has as many batches in C as in C++.
fn batches(targets: Targets, abis: &[Abi], cases: usize, seed: u64) -> Vec<Batch> {
    let mut source = Gen::from_size_and_seed(BATCH, seed);
    let count = cases.div_ceil(BATCH).next_multiple_of(2 * abis.len()).min(cases);
    let batch = |number: usize| {
        let (abi, round) = (abis[number % abis.len()], number / abis.len());
        let cases = (number..cases).step_by(count).map(|_| generate::case(&mut source, abi, round % 2 == 1));
        Batch { target: machine(targets, abi, round + round / 2), cases: cases.collect() }
    };
    (0..count).map(batch).collect()
}

fn coverage(cases: &[Case], abis: &[Abi]) -> String {
    let share = |abi: &Abi| format!("{} for {abi}", cases.iter().filter(|case| case.abi == *abi).count());
    let count = |test: fn(&Case) -> bool| cases.iter().filter(|case| test(case)).count();
    format!(
        "abi: {} signatures agree in both directions, on {} scalars\n\
         {} in C++, {} variadic, {} with more than 8 arguments; {} compared with GCC alone, {} with clang alone\n{}\n",
        cases.len(),
        cases.iter().map(Case::leaves).map(|(arguments, result)| arguments.len() + result.len()).sum::<usize>(),
        count(|case| case.cxx),
        count(|case| case.named.is_some()),
        count(|case| case.params.len() > 8),
        count(|case| !case.can_be_compared_with(Peer::Clang)),
        count(|case| !case.can_be_compared_with(Peer::Gcc)),
        abis.iter().map(share).collect::<Vec<_>>().join(", "),
    )
}

/// The cases are all in one language.
fn first_mismatch(target: Target, cases: &[Case], compile: &Compile) -> Result<Option<Mismatch>> {
    let Some(first) = cases.first() else { return Ok(None) };
    let assembly = match compile(&eir::module(target, cases)) {
        Ok(assembly) => assembly,
        Err(Refusal { function: Some(function), message }) => {
            let number = function.to_string().rsplit('_').next().and_then(|number| number.parse::<usize>().ok());
            let case = cases[number.expect("each function's name ends in its case's number")].clone();
            return Ok(Some(Mismatch { target, case, peer: None, symptom: message }));
        }
        Err(Refusal { function: None, message }) => return Err(Error::Failed(message)),
    };
    let scratch = Scratch::new()?;
    let [ours, theirs, program] = ["ours.s", source_name(first), "program"].map(|name| scratch.path().join(name));
    output::write(&ours, &assembly)?;
    for peer in [Peer::Gcc, Peer::Clang] {
        output::write(&theirs, c::program(cases, peer).as_bytes())?;
        let mut linker = Platform(target).linker(compiler(peer, first), &[&theirs, &ours], &program)?;
        capture(linker.args(PEER_FLAGS))?;
        let mut qemu = Platform(target).emulator()?;
        let run = qemu.arg(&program).current_dir(scratch.path()).output();
        let run = run.map_err(|source| ToolError::Start { program: qemu.get_program().into(), source })?;
        if !run.status.success() {
            let mismatch = read_log(&String::from_utf8_lossy(&run.stdout), target, cases, peer, run.status);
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
fn read_log(
    log: &str,
    target: Target,
    cases: &[Case],
    peer: Peer,
    status: std::process::ExitStatus,
) -> Option<Mismatch> {
    let last = |prefix| {
        let (number, rest) = log.lines().rev().find_map(|line| line.strip_prefix(prefix))?.split_once(' ')?;
        Some((number.parse::<usize>().ok()?, rest))
    };
    let (number, direction) = last("case ")?;
    let case = cases.get(number)?.clone();
    let (arguments, result) = case.leaves();
    let leaf = |(site, values)| Some(format!("in `{}`, {values}", arguments.iter().chain(&result).nth(site)?.place));
    let symptom = last("mismatch ").and_then(leaf).unwrap_or_else(|| format!("the program stopped ({status})"));
    Some(Mismatch { target, case, peer: Some(peer), symptom: format!("when {peer:?} {direction}: {symptom}") })
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let language = if self.case.cxx { "C++" } else { "C" };
        let (Target { isa, abi, .. }, signature) = (self.target, c::describe(&self.case));
        write!(
            f,
            "{}\nThe smallest signature that fails, in {language} for {isa} and {abi}:\n\n{signature}",
            self.symptom
        )
    }
}

/// Writes both sides, and says how to run them again.
pub fn keep(&Mismatch { target, ref case, peer, .. }: &Mismatch, folder: &Path) -> Result<String> {
    let (cases, peer, theirs) = (std::slice::from_ref(case), peer.unwrap_or(Peer::Gcc), source_name(case));
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    output::write(&folder.join("ours.eir"), eir::module(target, cases).as_bytes())?;
    output::write(&folder.join(theirs), c::program(cases, peer).as_bytes())?;
    let [ours, assembly, theirs, program] = ["ours.eir", "ours.s", theirs, "program"].map(|name| folder.join(name));
    let mut commands = [
        Command::new("eggress"),
        Platform(target).linker(compiler(peer, case), &[&theirs, &assembly], &program)?,
        Platform(target).emulator()?,
    ];
    commands[0].arg("compile").arg(ours).arg("-o").arg(assembly);
    commands[1].args(PEER_FLAGS);
    commands[2].arg(program);
    Ok(format!("To replay it:\n  {}", commands.each_ref().map(shell_line).join(" &&\n  ")))
}

fn shell_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
    shlex::try_join(words.iter().map(|word| &**word)).expect("a command's words hold no zero byte")
}
