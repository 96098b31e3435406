//! The jobs of a run, each named by a hash of all that decides its result.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use eggress_host::platform::Platform;
use eggress_host::toolchain::Tool;
use rayon::prelude::*;

use super::folder::{Folder, NAME_DIGITS, hash};
use super::tools::{Machine, Machines};
use crate::measure::Invocation;
use crate::process::{Failure, Workplace};
use crate::results::Status;
use crate::suite::{Config, Language, Program, Suite};

/// What all the jobs of a run share.
pub struct Context<'a> {
    pub suite: &'a Suite,
    pub configs: &'a [Config],
    pub folder: &'a Folder,
    pub workplace: Workplace<'a>,
    pub eggress: &'a Path,
    pub machines: Machines,
    pub versions: BTreeMap<String, String>,
}

/// A program in a configuration.
pub struct Job<'a> {
    pub context: &'a Context<'a>,
    /// Of its row in the results.
    pub index: usize,
    pub program: &'a Program,
    pub config: &'a Config,
    pub machine: &'a Machine,
    /// Of the program under the flags of every configuration, so that any two shards can tell if they had one source.
    pub input_hash: String,
    /// Within the output folder. Empty if the inputs could not be read.
    pub folder: String,
    pub inputs: Result<Arc<Inputs>, Failure>,
}

/// A program under one set of flags, with the work that its jobs share.
pub struct Inputs {
    pub front_end: FrontEnd,
    pub units: Vec<Unit>,
    pub expected: Option<Vec<u8>>,
    hash: String,
}

pub struct FrontEnd {
    pub platform: Platform,
    pub flags: Vec<String>,
}

pub struct Unit {
    pub source: PathBuf,
    pub hash: String,
    /// The front end's output, made when the first job needs it.
    pub ir: OnceLock<Result<PathBuf, Failure>>,
}

impl Unit {
    pub fn new(source: PathBuf, hash: String) -> Self {
        Self { source, hash, ir: OnceLock::new() }
    }

    /// A relative name could pass for an option.
    pub fn operand(&self) -> PathBuf {
        Path::new(".").join(&self.source)
    }

    pub fn is_ir(&self) -> bool {
        Language::of(&self.source) == Some(Language::Ir)
    }
}

impl FrontEnd {
    /// Clang or GCC with the flags, on one source. Line tables change no code, and let `diff` show the source.
    pub fn command(&self, tool: Tool, unit: &Unit) -> Result<Command, Failure> {
        let mut command = self.platform.compiler(tool)?;
        // Each GCC is for one system, and the platform has chosen that.
        let flags = self.flags.iter().filter(|flag| tool != Tool::Gcc || !flag.starts_with("--target="));
        // In DWARF 5, llc writes what clang cannot assemble if the source's name starts with `./`.
        command.args(["-gdwarf-4", "-g1"]).args(flags).arg(unit.operand());
        Ok(command)
    }
}

impl<'a> Context<'a> {
    /// The jobs of these rows, in their order.
    pub fn plan(&'a self, rows: &[usize]) -> Vec<Job<'a>> {
        let width = self.configs.len();
        let by_program: Vec<_> = rows.chunk_by(|a, b| a / width == b / width).collect();
        by_program
            .into_par_iter()
            .flat_map_iter(|rows| self.plan_program(&self.suite.programs[rows[0] / width], rows))
            .collect()
    }

    fn plan_program(&'a self, program: &'a Program, rows: &[usize]) -> Vec<Job<'a>> {
        let mut variants = BTreeMap::new();
        for (column, config) in self.configs.iter().enumerate() {
            let platform = self.machines.of(rows[0] - rows[0] % self.configs.len() + column).platform;
            let read = |flags: &Vec<String>| self.inputs(program, FrontEnd { platform, flags: flags.clone() });
            variants.entry(self.suite.flags(program, config)).or_insert_with_key(read);
        }
        let input_hash = hash(variants.values().flatten().map(|inputs| &inputs.hash));
        let job = |&index: &usize| {
            let (config, machine) = (&self.configs[index % self.configs.len()], self.machines.of(index));
            let inputs = variants[&self.suite.flags(program, config)].clone();
            let folder = inputs.as_ref().map_or(String::new(), |inputs| self.job_folder(program, config, inputs));
            Job { context: self, index, program, config, machine, input_hash: input_hash.clone(), folder, inputs }
        };
        rows.iter().map(job).collect()
    }

    fn job_folder(&self, program: &Program, config: &Config, inputs: &Inputs) -> String {
        let platform = inputs.front_end.platform;
        let tools = super::tools::needed(config, platform).into_iter().map(|(name, _)| name).chain(["eggress", "lld"]);
        let versions: BTreeSet<_> = tools.map(|name| (name, self.versions.get(name))).collect();
        let settings = serde_json::to_vec(&(&program.name, &inputs.hash, config, versions)).expect("it has no map");
        let training = program.train.as_ref().filter(|_| config.profile).map(|train| self.invocation_hash(train));
        let name =
            hash([hash([settings]), self.words_hash(&config.options), self.words_hash(&config.runner), hash(training)]);
        format!("jobs/{}", &name[..NAME_DIGITS])
    }

    /// Hashes the sources after preprocessing, so that a changed header counts.
    fn inputs(&self, program: &Program, front_end: FrontEnd) -> Result<Arc<Inputs>, Failure> {
        let flags = self.words_hash(&front_end.flags);
        let mut units = Vec::new();
        for source in &program.sources {
            let mut unit = Unit::new(source.clone(), String::new());
            let text = if unit.is_ir() {
                self.read(source)?
            } else {
                without_paths(&self.workplace.tool(front_end.command(Tool::Clang, &unit)?.arg("-E"))?)
            };
            unit.hash = hash([source.as_os_str().as_encoded_bytes(), flags.as_bytes(), &text]);
            units.push(unit);
        }
        let expected = program.expected.as_deref().map(|path| self.read(path)).transpose()?;
        let rest = [self.invocation_hash(&program.invocation()), self.words_hash(&self.suite.link), hash(&expected)];
        let hash = hash(units.iter().map(|unit| &unit.hash).chain(&rest));
        Ok(Arc::new(Inputs { front_end, units, expected, hash }))
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>, Failure> {
        let failure = |error| Failure::new(Status::Failed, format!("cannot read {}: {error}", path.display()));
        fs::read(self.suite.folder.join(path)).map_err(failure)
    }

    fn invocation_hash(&self, invocation: &Invocation) -> String {
        hash([self.words_hash(&invocation.args), hash(invocation.input.iter().flat_map(|path| self.read(path)))])
    }

    /// Of some arguments, and of the files that they name, such as the one after `--rules` or in `-fprofile-use=`.
    fn words_hash(&self, words: &[String]) -> String {
        let names =
            words.iter().map(|word| word.split_once('=').map_or(word.trim_start_matches('@'), |(_, value)| value));
        let files =
            names.filter(|name| self.suite.folder.join(name).is_file()).flat_map(|name| self.read(Path::new(name)));
        hash([hash(words), hash(files)])
    }
}

/// Preprocessed text with the line numbers of its markers, but not their paths, which differ between machines.
fn without_paths(text: &[u8]) -> Vec<u8> {
    let kept = |line: &[u8]| match line {
        [b'#', b' ', b'0'..=b'9', ..] => line.iter().position(|&byte| byte == b'"').unwrap_or(line.len()),
        _ => line.len(),
    };
    text.split_inclusive(|&byte| byte == b'\n').flat_map(|line| &line[..kept(line)]).copied().collect()
}
