//! What to run: a manifest, or a plain folder of programs.

mod config;
mod files;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use eggress_host::Error;
use eggress_host::platform::Platform;
use eggress_ir::target::{Isa, Target};
use serde::Deserialize;

use crate::invalid;
use crate::measure::Invocation;
use config::Family;
pub use config::{Compiler, Config, NO_CORE, Overrides, Sweep, with_argument_registers};

const MANIFEST: &str = "suite.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Suite {
    /// Paths are relative to it, and everything runs in it.
    #[serde(skip)]
    pub folder: PathBuf,
    /// A shell command that runs first, to fetch or unpack sources.
    pub setup: Option<String>,
    /// For the front end, before each program's own.
    flags: Vec<String>,
    /// For the linker, after the objects.
    pub link: Vec<String>,
    /// Sources that are part of every program.
    shared: Vec<PathBuf>,
    /// For the configurations that name none.
    target: Option<String>,
    core: Option<String>,
    /// In seconds, for each step of a job.
    pub timeout: u64,
    pub baseline: Option<String>,
    #[serde(rename = "program")]
    pub programs: Vec<Program>,
    #[serde(rename = "config")]
    families: Vec<Family>,
}

impl Default for Suite {
    fn default() -> Self {
        Self {
            folder: PathBuf::new(),
            setup: None,
            flags: vec!["-O2".into()],
            link: Vec::new(),
            shared: Vec::new(),
            target: None,
            core: None,
            timeout: 600,
            baseline: None,
            programs: Vec::new(),
            families: Family::usual(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub name: String,
    pub sources: Vec<PathBuf>,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    args: Vec<String>,
    input: Option<PathBuf>,
    /// A file with the right standard output. Without it, the baseline's output is right.
    pub expected: Option<PathBuf>,
    /// The run that a profile is made from. Without it, that is the measured one.
    pub train: Option<Invocation>,
}

impl Program {
    /// The run that is measured.
    pub fn invocation(&self) -> Invocation {
        Invocation { args: self.args.clone(), input: self.input.clone() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    /// Any form that `eggress compile` reads without a front end.
    Ir,
}

impl Language {
    pub fn of(source: &Path) -> Option<Self> {
        match source.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" | "cc" | "cxx" | "C" => Some(Self::Cxx),
            "ll" | "eir" | "mlir" => Some(Self::Ir),
            _ => None,
        }
    }
}

impl Suite {
    /// Reads the manifest alone, since `setup` may have yet to make the files that it names.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let full = fs::canonicalize(path).map_err(Error::io("read", path))?;
        let manifest = if full.is_dir() { full.join(MANIFEST) } else { full.clone() };
        let mut suite = Self::default();
        if manifest.exists() {
            let text = fs::read_to_string(&manifest).map_err(Error::io("read", &manifest))?;
            suite = toml::from_str(&text).map_err(|error| invalid(&manifest, error))?;
        }
        suite.folder = manifest.parent().expect("a file is in a folder").into();
        Ok(suite)
    }

    /// What the front end is told about a program in a configuration.
    pub fn flags(&self, program: &Program, config: &Config) -> Vec<String> {
        let mut flags = [&self.flags[..], &program.flags].concat();
        if let Some(target) = &config.target {
            let isa: Isa = target.parse().expect("it was checked with the manifest");
            let [system, _, abi] = Platform(Target::linux(isa)).clang_flags();
            flags.retain(|flag| !["--target=", "-march=", "-mabi="].iter().any(|start| flag.starts_with(start)));
            flags.extend([system, format!("-march={target}"), abi]);
        }
        flags.extend(config.flags.iter().cloned());
        flags
    }
}

fn repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = BTreeSet::new();
    names.find(|&name| !seen.insert(name))
}
