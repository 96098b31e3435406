//! What is checked once, before any job: that each target, core, tool and option exists and works.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use eggress_host::platform::Platform;
use eggress_host::toolchain::{Tool, capture};
use eggress_host::{Error, clang};
use eggress_ir::target::Xlen;
use rayon::prelude::*;

use super::build::{Builder, PROGRAM};
use super::folder::hash;
use super::plan::{Context, FrontEnd, Job, Unit};
use super::runner;
use crate::measure::cycles::{Model, usual_core};
use crate::measure::{Emulator, Invocation};
use crate::process::{Failure, Workplace};
use crate::results::Status;
use crate::suite::{Compiler, Config, NO_CORE, Suite};

/// What a job is built for.
#[derive(Clone)]
pub struct Machine {
    pub platform: Platform,
    /// Whose cycles are estimated.
    pub core: Option<String>,
}

/// One for each row of the results.
pub struct Machines(Vec<Machine>);

impl Machines {
    pub fn find(suite: &Suite, configs: &[Config], workplace: &Workplace) -> Result<Self, String> {
        let (mut platforms, mut models, mut machines) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        for (program, config) in
            suite.programs.iter().flat_map(|program| configs.iter().map(move |config| (program, config)))
        {
            let mut machine = || -> Result<Machine, Failure> {
                let flags = suite.flags(program, config);
                let platform =
                    platforms.entry(flags.clone()).or_insert_with(|| platform(&flags, &suite.folder)).clone()?;
                let isa = platform.0.isa;
                let has_model = |core: &str| {
                    let ask = || Model { core, isa, workplace: *workplace }.exists();
                    models.entry((core.to_owned(), isa.to_string())).or_insert_with(ask).clone()
                };
                Ok(Machine { platform, core: core(config, &flags, usual_core(isa), has_model)? })
            };
            let at_fault = |failure: Failure| {
                format!("program `{}`, configuration `{}`: {}", program.name, config.name, failure.cause)
            };
            machines.push(machine().map_err(at_fault)?);
        }
        Ok(Self(machines))
    }

    pub fn of(&self, row: usize) -> &Machine {
        &self.0[row]
    }
}

fn platform(flags: &[String], folder: &Path) -> Result<Platform, Failure> {
    // Clang is asked from another folder than the suite's.
    let anchored = |flag: &String| match flag.strip_prefix('@') {
        Some(file) => format!("@{}", folder.join(file).display()),
        None => flag.clone(),
    };
    // It also looks for the files that these name, which have no bearing on the target.
    let bearing = flags.iter().filter(|flag| !flag.starts_with("-fprofile-"));
    Ok(Platform(clang::target(&bearing.map(anchored).collect::<Vec<_>>())?))
}

/// The configuration's core, or else the one that the flags tune for if it has a model, or else the usual one.
fn core(
    config: &Config,
    flags: &[String],
    usual: &str,
    mut has_model: impl FnMut(&str) -> Result<bool, Failure>,
) -> Result<Option<String>, Failure> {
    let last = |option| flags.iter().rev().find_map(|flag| flag.strip_prefix(option));
    let core = match (config.core.as_deref(), last("-mtune=").or(last("-mcpu="))) {
        (Some(NO_CORE), _) => return Ok(None),
        (Some(named), _) => named,
        (None, Some(tuned)) if has_model(tuned)? => tuned,
        (None, _) => usual,
    };
    if has_model(core)? {
        return Ok(Some(core.into()));
    }
    let mca = Tool::LlvmMca.path()?;
    let why = format!(
        "{} has no model of the core `{core}`; name another, or `{NO_CORE}` to do without cycles",
        mca.display()
    );
    Err(Failure::new(Status::Failed, why))
}

/// The outside tools on which a job's result depends, under the names that results give them.
pub fn needed(config: &Config, platform: Platform) -> Vec<(&'static str, Tool)> {
    let is_gcc = config.compiler == Compiler::Gcc;
    let tools = [
        ("clang", Tool::Clang, true),
        ("qemu", Tool::Qemu, platform.0.xlen() == Xlen::Rv64),
        ("qemu32", Tool::Qemu32, platform.0.xlen() == Xlen::Rv32),
        ("llc", Tool::Llc, config.compiler == Compiler::Llc),
        ("gcc", Tool::Gcc, is_gcc && platform.is_hosted()),
        ("bare_gcc", Tool::BareGcc, !platform.is_hosted()),
        ("mca", Tool::LlvmMca, config.core.as_deref() != Some(NO_CORE)),
    ];
    tools.into_iter().filter(|&(.., is_needed)| is_needed).map(|(name, tool, _)| (name, tool)).collect()
}

/// Of every tool that the suite needs, so that a missing one shows before any work is done.
pub fn versions(eggress: &Path, configs: &[Config], machines: &Machines) -> Result<BTreeMap<String, String>, Error> {
    // A rebuilt eggress keeps its version number.
    let binary = hash([fs::read(eggress).map_err(Error::io("read", eggress))?]);
    let mut versions = BTreeMap::from([("eggress".into(), format!("{} ({binary:.16})", env!("CARGO_PKG_VERSION")))]);
    let version = |text: Vec<u8>| {
        let text = String::from_utf8_lossy(&text);
        text.lines().find(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default().trim().to_owned()
    };
    let jobs = configs.iter().cycle().zip(&machines.0);
    for (name, tool) in jobs.flat_map(|(config, machine)| needed(config, machine.platform)).collect::<BTreeMap<_, _>>()
    {
        versions.insert(name.into(), version(capture(tool.command()?.arg("--version"))?));
    }
    Tool::LlvmMc.path().and(Tool::LlvmSymbolizer.path())?;
    let lld = capture(Tool::Clang.command()?.args(["-fuse-ld=lld", "-Wl,--version"])).map_err(|error| {
        Error::Failed(format!("{error}\nprograms are linked by lld (on Debian or Ubuntu: `sudo apt-get install lld`)"))
    })?;
    versions.insert("lld".into(), version(lld));
    Ok(versions)
}

/// Takes an empty program through each configuration that has work to do. An error has a line for each that fails.
pub fn try_out(context: &Context, jobs: &[&Job]) -> Result<(), String> {
    let (mut trials, mut configs, mut targets) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for &job in jobs {
        let target = job.machine.platform.clang_flags();
        if configs.insert((&job.config.name, target.clone())) {
            trials.push((job, targets.insert(target)));
        }
    }
    let fault = |(job, is_first_on_target): (&Job, bool)| {
        let failure = trial(context, job, is_first_on_target).err()?;
        Some(format!("configuration `{}` fails on an empty program: {}", job.config.name, failure.cause))
    };
    let faults: Vec<_> = trials.into_par_iter().filter_map(fault).collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}

/// It gets none of the front end's flags, which may suit only the suite's own sources.
fn trial(context: &Context, job: &Job, links_and_runs: bool) -> Result<(), Failure> {
    const SOURCE: &str = "int main(void) { return 0; }";
    let (scratch, platform) = (context.folder.scratch()?, job.machine.platform);
    let (workplace, folder) = (Workplace { scratch: scratch.path(), ..context.workplace }, &scratch.path().join("job"));
    job.config.runner.first().map(|name| runner::find(name, workplace.folder)).transpose()?;

    let unit = Unit::new(folder.join("empty.c"), hash([SOURCE.into()].into_iter().chain(platform.clang_flags())));
    fs::create_dir(folder)?;
    fs::write(&unit.source, SOURCE)?;
    let (front_end, options) = (&FrontEnd { platform, flags: Vec::new() }, &job.config.options);
    let builder = Builder { context, workplace, front_end, compiler: job.config.compiler, options };
    let objects = [builder.compile(&unit, 0, folder)?];
    if !links_and_runs {
        return Ok(());
    }
    if !context.suite.link.is_empty() {
        // The suite's libraries may need its programs, or hold `main`.
        let lenient = "-Wl,--unresolved-symbols=ignore-all,--allow-multiple-definition";
        builder.link(&objects, false, &[&context.suite.link[..], &[lenient.into()]].concat(), folder)?;
    }
    builder.link(&objects, false, &[], folder)?;
    Emulator { workplace, platform, invocation: &Invocation::default() }.run(&fs::read(folder.join(PROGRAM))?)?;
    Ok(())
}
