//! Clang with its back end taken out.
//!
//! Only clang's driver knows what a command line means, so nothing here guesses. A [`Driver`] asks it, with `-###`,
//! for the jobs that it would run. Those that [generate code](Job::generates_code) can be stopped at the IR and
//! finished from another back end's assembly, and the others run as they are.

mod back_end;
mod job;
mod words;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use eggress_ir::target::Target;

pub use back_end::{Requests, Severity};
pub use job::Job;
use words::{among, fitted, printed_command, strip};

use crate::platform::{Platform, picolibc};
use crate::toolchain::{TARGET, Tool, ToolError};
use crate::{Error, Result, Scratch, output};

/// The scratch file that takes the place of the one that `-MJ` names.
const ENTRIES: &str = "entries.json";

/// A command line for clang.
pub struct Driver {
    program: PathBuf,
    /// With the response files read, and our defaults in place.
    words: Vec<OsString>,
    response_files: Vec<PathBuf>,
    /// The file that `-MJ` named.
    database: Option<PathBuf>,
    /// It also takes the driver's own temporary files.
    pub scratch: Scratch,
}

/// What the driver would do.
pub struct Plan {
    /// The commands, in order.
    pub jobs: Vec<Job>,
    /// What it would say before the first job.
    pub messages: Vec<u8>,
    /// What `-###` shows.
    pub transcript: Vec<u8>,
    /// It rejects the command line, so no job may run.
    pub is_rejected: bool,
}

impl Plan {
    fn rejection(&self) -> Error {
        Error::Failed(format!("clang rejects its flags: {}", String::from_utf8_lossy(&self.messages).trim_end()))
    }
}

impl Driver {
    /// `sift` may take words out, once the response files have been read.
    pub fn new(tool: Tool, words: Vec<OsString>, sift: impl FnOnce(Vec<OsString>) -> Vec<OsString>) -> Result<Self> {
        let (given, response_files) = words::expand(words)?;
        let given = sift(given);
        let mode = (tool == Tool::ClangCxx).then_some("--driver-mode=g++");
        let mut words: Vec<OsString> = mode.into_iter().map(Into::into).chain(defaults(&given)).collect();
        for word in given {
            // Link-time optimisation would hand the code to LLVM's back end.
            let undone = among(&word, "-flto -flto=*").then(|| "-fno-lto".into());
            if !among(&word, "-flto-jobs=* -ffat-lto-objects") {
                words.extend([word].into_iter().chain(undone));
            }
        }
        let scratch = Scratch::new()?;
        let database = redirect_database(&mut words, &scratch.path().join(ENTRIES));
        Ok(Self { program: tool.path()?, words, response_files, database, scratch })
    }

    /// Whether the command line has a word that matches one of these patterns.
    pub fn has(&self, patterns: &str) -> bool {
        self.words.iter().any(|word| among(word, patterns))
    }

    /// Whether the commands are to be shown.
    pub fn is_verbose(&self) -> bool {
        self.has("-v --verbose")
    }

    /// The whole command line as one job, for when no part of it needs a back end.
    pub fn whole(&self) -> Job {
        Job { program: self.program.clone().into(), words: self.words.clone() }
    }

    /// Runs the driver with a flag that keeps it from running any job.
    fn ask(&self, flag: &str, words: &[OsString]) -> Result<Output> {
        let mut clang = Command::new(&self.program);
        clang.arg(flag).args(fitted(words, self.scratch.path())?).env("TMPDIR", self.scratch.path());
        let output = clang.stdin(Stdio::null()).output();
        Ok(output.map_err(|source| ToolError::Start { program: self.program.clone(), source })?)
    }

    /// Clang has no C library for bare metal unless one was installed with it. Where it would link one that is not
    /// there, the plan is for picolibc instead, and the program runs under QEMU's user mode.
    pub fn plan(&mut self) -> Result<Plan> {
        let plan = self.plan_of(&self.words)?;
        let lacks_library = job::is_bare(&triple(&self.words))
            && !self.has("--sysroot* -T* -nostartfiles")
            && plan.jobs.iter().any(Job::lacks_c_library);
        if plan.is_rejected || !lacks_library {
            return Ok(plan);
        }
        let runtime = Platform(self.target()?).runtime(self.scratch.path())?;
        self.words.insert(0, "-fuse-ld=lld".into());
        self.words.extend(runtime);
        self.plan_of(&self.words)
    }

    /// The machine that the command line chooses.
    fn target(&self) -> Result<Target> {
        let probe = ["-Qunused-arguments", "-fsyntax-only", "-x", "c", "/dev/null"].map(OsString::from);
        let plan = self.plan_of(&[&self.words[..], &probe].concat())?;
        match plan.jobs.iter().rfind(|job| job.is_compiler()) {
            Some(job) if !plan.is_rejected => job.target().map_err(Error::Failed),
            _ => Err(plan.rejection()),
        }
    }

    fn plan_of(&self, words: &[OsString]) -> Result<Plan> {
        let Output { status, stderr: transcript, .. } = self.ask("-###", words)?;
        let (mut jobs, mut lines, mut rest) = (Vec::new(), Vec::new(), &transcript[..]);
        while let Some(line) = rest.split_inclusive(|&byte| byte == b'\n').next() {
            if let Some((mut words, after)) = printed_command(rest) {
                jobs.push(Job { program: words.remove(0), words });
                rest = after;
            } else {
                lines.push(line);
                rest = &rest[line.len()..];
            }
        }
        let messages = if self.is_verbose() { lines.concat() } else { without_banner(lines).concat() };
        // Before version 17, `-###` succeeds in spite of errors.
        let is_rejected = !status.success() || String::from_utf8_lossy(&messages).contains("error: ");
        Ok(Plan { jobs, messages, is_rejected, transcript })
    }

    /// Refuses a plan that would destroy an input, or let the linker generate code.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        for written in plan.jobs.iter().flat_map(Job::written).chain(self.database.as_deref()) {
            let included = plan.jobs.iter().flat_map(|job| job.values("-include -imacros")).map(Path::new);
            output::protect(self.response_files.iter().map(PathBuf::as_path).chain(included), written)?;
            self.protect_inputs(written)?;
        }
        match plan.jobs.iter().find_map(Job::linked_bitcode) {
            None => Ok(()),
            Some(path) => Err(Error::Failed(format!(
                "{} holds LLVM bitcode, which the linker would compile with LLVM's back end; build it with `eggress cc`",
                path.display()
            ))),
        }
    }

    fn protect_inputs(&self, written: &Path) -> Result<()> {
        if !written.is_file() {
            return Ok(());
        }
        for (index, pair) in self.words.windows(2).enumerate() {
            if !among(&pair[0], "-o -MF -MT -MQ")
                && let Err(refusal) = output::protect([Path::new(&pair[1])], written)
                && self.is_input(index + 1)?
            {
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// Whether a word is an input file, and not some option's value as in `-e main`: the driver misses only the former.
    fn is_input(&self, index: usize) -> Result<bool> {
        const ABSENT: &str = "absent.c";
        let mut words = self.words.clone();
        words[index] = self.scratch.path().join(ABSENT).into();
        let said = self.ask("-###", &words)?.stderr;
        Ok(String::from_utf8_lossy(&said).lines().any(|line| line.contains("no such file") && line.contains(ABSENT)))
    }

    /// Writes the entries for a compilation database that `-MJ` asks for. They are the driver's own work, which `-###`
    /// leaves out.
    pub fn write_database(&self) -> Result<()> {
        const NO_JOBS: &str = "-fdriver-only";
        if self.has("-gen-cdb-fragment-path") {
            return Err(Error::Failed("`-gen-cdb-fragment-path` is not supported; use `-MJ`".into()));
        }
        let Some(path) = &self.database else { return Ok(()) };
        let Output { status, stderr, .. } = self.ask(NO_JOBS, &self.words)?;
        if !status.success() {
            let messages = format!("`-MJ` needs clang 15 or later\n{}", String::from_utf8_lossy(&stderr));
            return Err(ToolError::Failed { program: self.program.clone(), status, messages }.into());
        }
        let entries = self.scratch.path().join(ENTRIES);
        // A command that compiles nothing has none.
        if !entries.exists() {
            return Ok(());
        }
        let text = fs::read_to_string(&entries).map_err(Error::io("read", &entries))?;
        output::write(path, text.replace(&format!(", \"{NO_JOBS}\""), "").as_bytes())
    }
}

/// The flags that come before the given ones: RV64GC Linux, as far as those leave the choice open, and for bare metal
/// picolibc's headers, as the last place to look.
fn defaults(given: &[OsString]) -> Vec<OsString> {
    let has = |patterns| given.iter().any(|word| among(word, patterns));
    let triple = triple(given);
    let [usual_triple, usual_isa] = TARGET.map(OsString::from);
    let mut flags = vec![usual_triple];
    if triple.starts_with("riscv64") && triple.contains("linux") && !has("-march=* -mcpu=* -m32 --config*") {
        flags.push(usual_isa);
    }
    if job::is_bare(&triple)
        && !has("--sysroot* -nostdinc -nostdlibinc")
        && let Ok(folder) = picolibc()
    {
        let headers = ["-idirafter".into(), folder.join("include").into()];
        flags.extend(
            [&["--start-no-unused-arguments".into()], &headers[..], &["--end-no-unused-arguments".into()]].concat(),
        );
    }
    flags
}

/// The last triple that the words name, or else the default.
fn triple(given: &[OsString]) -> String {
    let named = |(index, word): (usize, &OsString)| {
        let triple =
            if word == "-target" { given.get(index + 1).map(|next| &**next) } else { strip(word, "--target=") };
        triple.map(|triple| triple.to_string_lossy().into_owned())
    };
    given.iter().enumerate().rev().find_map(named).unwrap_or_else(|| "riscv64-linux-gnu".into())
}

/// The machine that these flags choose.
pub fn target(flags: &[impl AsRef<OsStr>]) -> Result<Target> {
    Driver::new(Tool::Clang, flags.iter().map(|flag| flag.as_ref().into()).collect(), |words| words)?.target()
}

/// Has the last `-MJ` name another file, and gives the one that it named. The driver deletes that even under `-###`.
fn redirect_database(words: &mut [OsString], to: &Path) -> Option<PathBuf> {
    let index = words.iter().rposition(|word| among(word, "-MJ*"))?;
    if words[index] == "-MJ" {
        return Some(std::mem::replace(words.get_mut(index + 1)?, to.into()).into());
    }
    let joined = std::mem::replace(&mut words[index], [OsStr::new("-MJ"), to.as_os_str()].into_iter().collect());
    strip(&joined, "-MJ").map(PathBuf::from)
}

/// The driver's messages, less the description of itself that `-###` adds. That starts one line above `Target:`.
fn without_banner(mut lines: Vec<&[u8]>) -> Vec<&[u8]> {
    const BANNER: [&str; 8] = [
        "Target: ",
        "Thread model: ",
        "InstalledDir: ",
        "Build config: ",
        "Configuration file: ",
        "System configuration file directory: ",
        "User configuration file directory: ",
        " (in-process)",
    ];
    if let Some(version) = lines.iter().skip(1).position(|line| line.starts_with(BANNER[0].as_bytes())) {
        lines.remove(version);
    }
    lines.retain(|line| !BANNER.iter().any(|start| line.starts_with(start.as_bytes())));
    lines
}

/// The IR that clang makes of one source with these flags, and what they ask of the back end. Its warnings go to
/// standard error.
pub fn front_end(source: &Path, flags: &[impl AsRef<OsStr>]) -> Result<(Vec<u8>, Requests)> {
    // A relative name could pass for an option.
    let source = if among(source.as_os_str(), "-* @*") { Path::new(".").join(source) } else { source.to_path_buf() };
    let words = flags.iter().map(|flag| flag.as_ref().into()).chain(["-S".into(), source.into()]).collect();
    let mut driver =
        Driver::new(Tool::Clang, words, |words| words.into_iter().filter(|word| word != "-emit-llvm").collect())?;
    let mut plan = driver.plan()?;
    if plan.is_rejected {
        return Err(plan.rejection());
    }
    output::note(&plan.messages);
    driver.check(&plan)?;
    let last = plan.jobs.pop().filter(|job| job.generates_code() && !plan.jobs.iter().any(Job::generates_code));
    let last =
        last.ok_or_else(|| Error::Usage("with these flags clang would not compile exactly one source".into()))?;
    let requests = Requests::of(&last)?;
    driver.write_database()?;
    plan.jobs.iter().try_for_each(|job| job.run(&driver.scratch))?;
    Ok((last.front_end(&driver.scratch)?, requests))
}
