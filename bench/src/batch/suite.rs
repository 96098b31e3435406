//! What to run: a manifest, or a plain folder of programs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use eggress_host::Error;
use serde::{Deserialize, Serialize};

use super::invalid;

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
    pub flags: Vec<String>,
    /// For the linker, after the objects.
    pub link: Vec<String>,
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
        let family = |name: &str, compiler, options: &[&str]| Family {
            name: name.into(),
            compiler,
            options: options.iter().map(|&option| option.into()).collect(),
            sweep: BTreeMap::new(),
        };
        Self {
            folder: PathBuf::new(),
            setup: None,
            flags: vec!["-O2".into()],
            link: Vec::new(),
            timeout: 600,
            baseline: None,
            programs: Vec::new(),
            families: vec![
                family("llc", Compiler::Llc, &[]),
                family("ilp", Compiler::Eggress, &[]),
                family("greedy", Compiler::Eggress, &["--allocator", "greedy"]),
            ],
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub name: String,
    pub sources: Vec<PathBuf>,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub args: Vec<String>,
    /// A file for standard input.
    pub input: Option<PathBuf>,
    /// A file with the right standard output. Without it, the baseline's output is right.
    pub expected: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    #[default]
    Eggress,
    Llc,
    Gcc,
}

impl Compiler {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A configuration as the manifest has it, before its sweep is spread out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Family {
    name: String,
    #[serde(default)]
    compiler: Compiler,
    #[serde(default)]
    options: Vec<String>,
    #[serde(default)]
    sweep: BTreeMap<String, Vec<toml::Value>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    pub name: String,
    pub compiler: Compiler,
    pub options: Vec<String>,
}

/// An option's name and the values to try.
pub type Sweep = (String, Vec<String>);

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
    pub fn load(path: &Path) -> Result<Self, Error> {
        let full = fs::canonicalize(path).map_err(Error::io("read", path))?;
        let manifest = if full.is_dir() { full.join(MANIFEST) } else { full.clone() };
        let mut suite = Self::default();
        if manifest.exists() {
            let text = fs::read_to_string(&manifest).map_err(Error::io("read", &manifest))?;
            suite = toml::from_str(&text).map_err(|error| invalid(&manifest, error))?;
        }
        suite.folder = manifest.parent().expect("a file is in a folder").into();
        if suite.programs.is_empty() {
            suite.programs = programs_in(&suite.folder)?;
        }
        suite.check().map_err(|why| invalid(path, why))?;
        Ok(suite)
    }

    fn check(&self) -> Result<(), String> {
        if self.programs.is_empty() {
            return Err("no programs: add .c, .cpp, .ll or .eir files, or [[program]] tables".into());
        }
        if let Some(name) = repeated(self.programs.iter().map(|program| &program.name)) {
            return Err(format!("two programs are named `{name}`"));
        }
        for Program { name, sources, .. } in &self.programs {
            if sources.is_empty() || sources.iter().any(|source| Language::of(source).is_none()) {
                return Err(format!("program `{name}` needs sources, each a .c, .cpp, .ll, .eir or .mlir file"));
            }
        }
        Ok(())
    }

    /// One configuration for each combination of the swept values. `sweeps` go to those of eggress, and replace the
    /// manifest's sweeps of the same options.
    pub fn configs(&self, sweeps: &[Sweep]) -> Result<Vec<Config>, String> {
        let mut configs = Vec::new();
        for Family { name, compiler, options, sweep } in &self.families {
            let text = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let mut sweep: BTreeMap<&String, Vec<String>> =
                sweep.iter().map(|(option, values)| (option, values.iter().map(text).collect())).collect();
            if *compiler == Compiler::Eggress {
                sweep.extend(sweeps.iter().map(|(option, values)| (option, values.clone())));
            }
            let mut family = vec![Config { name: name.clone(), compiler: *compiler, options: options.clone() }];
            for (option, values) in sweep {
                if values.is_empty() {
                    return Err(format!("configuration `{name}` sweeps `{option}` over no values"));
                }
                family =
                    family.iter().flat_map(|config| values.iter().map(|value| config.with(option, value))).collect();
            }
            configs.extend(family);
        }
        match repeated(configs.iter().map(|config| &config.name)) {
            Some(name) => Err(format!("two configurations are named `{name}`")),
            None if configs.is_empty() => Err("no configurations".into()),
            None => Ok(configs),
        }
    }
}

impl Config {
    fn with(&self, option: &str, value: &str) -> Self {
        let dashes = if self.compiler == Compiler::Gcc { "-" } else { "--" };
        let options = self.options.iter().cloned().chain([format!("{dashes}{option}={value}")]).collect();
        Self { name: format!("{} {option}={value}", self.name), compiler: self.compiler, options }
    }
}

fn repeated<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = BTreeSet::new();
    names.find(|&name| !seen.insert(name))
}

/// Each source file is a program, and so is each subfolder with sources. `NAME.expected` and `NAME.input` go with it.
fn programs_in(folder: &Path) -> Result<Vec<Program>, Error> {
    let entries = |relative: &Path| -> Result<Vec<PathBuf>, Error> {
        let listed = folder.join(relative);
        let names = fs::read_dir(&listed).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(Error::io("read", &listed))?;
        names.retain(|name: &std::ffi::OsString| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        Ok(names.iter().map(|name| relative.join(name)).collect())
    };
    let mut programs = Vec::new();
    for path in entries(Path::new(""))? {
        let (name, mut sources) = if folder.join(&path).is_dir() {
            (path.clone(), entries(&path)?)
        } else {
            (path.with_extension(""), vec![path])
        };
        sources.retain(|source| Language::of(source).is_some());
        let beside = |extension| Some(name.with_added_extension(extension)).filter(|file| folder.join(file).exists());
        if !sources.is_empty() {
            let (input, expected) = (beside("input"), beside("expected"));
            programs.push(Program { name: name.display().to_string(), sources, input, expected, ..Program::default() });
        }
    }
    Ok(programs)
}
