//! One job: a program, built in one configuration and run under QEMU.
//!
//! A job's folder is named by a hash of all that decides its result. It appears whole, by a rename, so a run can be
//! killed at any moment and the next one keeps what was finished.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use eggress_host::platform::Platform;
use eggress_host::toolchain::Tool;
use eggress_host::{Scratch, clang, output};
use eggress_ir::target::{Relocation, Target};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::count::{Code, PLUGIN, Profile};
use super::process::{self, Failure, Step};
use super::results::{Function, Measured, Row, Status};
use super::suite::{Compiler, Config, Language, Program, Suite};

const ROW: &str = "row.json";

/// How much of a hash names a file.
const NAME_DIGITS: usize = 16;

pub fn hash<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What all the jobs of a run share.
pub struct Runner<'a> {
    pub suite: &'a Suite,
    /// Absolute, since the tools run in the suite's folder.
    pub out: &'a Path,
    pub eggress: &'a Path,
    pub versions: &'a BTreeMap<String, String>,
}

/// A program, with the work that its jobs share.
pub struct Inputs<'a> {
    program: &'a Program,
    /// For the target that the flags choose.
    platform: Platform,
    hash: String,
    expected: Option<Vec<u8>>,
    units: Vec<Unit<'a>>,
}

struct Unit<'a> {
    source: &'a Path,
    hash: String,
    /// The front end's output, made when the first job needs it.
    ir: OnceLock<Result<PathBuf, Failure>>,
}

#[derive(Default, Deserialize)]
struct Report {
    functions: Vec<Map<String, Value>>,
}

impl Runner<'_> {
    fn step(&self, step: Step, command: &mut Command, input: Option<File>) -> Result<Vec<u8>, Failure> {
        process::run(step, command.current_dir(&self.suite.folder), input, Duration::from_secs(self.suite.timeout))
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>, Failure> {
        let failure = |error| Failure::new(Status::Failed, format!("cannot read {}: {error}", path.display()));
        fs::read(self.suite.folder.join(path)).map_err(failure)
    }

    /// The contents of the files that these arguments name, such as the one after `--rules`.
    fn named_files<'a>(&'a self, arguments: &'a [String]) -> impl Iterator<Item = Vec<u8>> + 'a {
        let paths = arguments.iter().map(|word| word.split_once('=').map_or(&word[..], |(_, value)| value));
        paths.filter(|path| self.suite.folder.join(path).is_file()).filter_map(|path| self.read(Path::new(path)).ok())
    }

    /// Flags that mean the same outside the suite's folder, as far as the choice of a target goes.
    fn absolute(&self, flags: &[String]) -> Vec<String> {
        let anchored = |flag: &String| match flag.strip_prefix('@') {
            Some(file) => format!("@{}", self.suite.folder.join(file).display()),
            None => flag.clone(),
        };
        flags.iter().map(anchored).collect()
    }

    /// `tool` with the program's flags, on one source.
    fn front_end(&self, tool: Tool, inputs: &Inputs, source: &Path) -> Result<Command, Failure> {
        let mut command = inputs.platform.compiler(tool)?;
        // Each GCC is for one system, and the platform has chosen that.
        let is_for_gcc = |flag: &&String| !flag.starts_with("--target=");
        let flags = self.suite.flags.iter().chain(&inputs.program.flags);
        command.args(flags.filter(|flag| tool != Tool::Gcc || is_for_gcc(flag))).arg(as_operand(source));
        Ok(command)
    }

    /// Hashes the sources after preprocessing, so that a changed header counts.
    pub fn inputs<'a>(&self, program: &'a Program) -> Result<Inputs<'a>, Failure> {
        let flags = hash([hash(&self.suite.flags), hash(&program.flags)]);
        let platform = Platform(clang::target(&self.absolute(&[&self.suite.flags[..], &program.flags].concat()))?);
        let mut inputs = Inputs { program, platform, hash: String::new(), expected: None, units: Vec::new() };
        for source in &program.sources {
            let text = if Language::of(source) == Some(Language::Ir) {
                self.read(source)?
            } else {
                self.step(Step::Build, self.front_end(Tool::Clang, &inputs, source)?.args(["-E", "-P"]), None)?
            };
            let hash = hash([source.as_os_str().as_encoded_bytes(), flags.as_bytes(), &text]);
            inputs.units.push(Unit { source, hash, ir: OnceLock::new() });
        }
        let read = |path: &Option<PathBuf>| path.as_deref().map(|path| self.read(path)).transpose();
        let (input, expected) = (read(&program.input)?, read(&program.expected)?);
        let words = [&program.args, &self.suite.link].map(|words| hash([hash(words), hash(self.named_files(words))]));
        let parts =
            inputs.units.iter().map(|unit| unit.hash.clone()).chain(words).chain([hash(&input), hash(&expected)]);
        Ok(Inputs { hash: hash(parts), expected, ..inputs })
    }

    fn ir(&self, inputs: &Inputs, unit: &Unit) -> Result<PathBuf, Failure> {
        if Language::of(unit.source) == Some(Language::Ir) {
            return Ok(as_operand(unit.source));
        }
        let name = hash([&unit.hash, &self.versions["clang"]]);
        let path = self.out.join("ir").join(&name[..NAME_DIGITS]).with_extension("ll");
        if !path.exists() {
            let mut clang = self.front_end(Tool::Clang, inputs, unit.source)?;
            output::write(&path, &self.step(Step::Build, clang.args(["-S", "-emit-llvm", "-o", "-"]), None)?)?;
        }
        Ok(path)
    }

    /// The job's row, and whether an earlier run had already made it. A job that failed is tried again.
    pub fn run(&self, inputs: &Inputs, config: &Config) -> Result<(Row, bool), Failure> {
        let settings = serde_json::to_vec(&(&inputs.program.name, &inputs.hash, config, self.versions))?;
        let name = hash([settings].into_iter().chain(self.named_files(&config.options)));
        let folder = format!("jobs/{}", &name[..NAME_DIGITS]);
        let place = self.out.join(&folder);
        let kept = fs::read(place.join(ROW)).ok().and_then(|text| serde_json::from_slice::<Row>(&text).ok());
        if let Some(row) = kept.filter(|row| row.measured.is_some()) {
            return Ok((row, true));
        }
        let scratch = tempfile::tempdir_in(self.out.join("jobs"))?;
        let mut row = Row { input_hash: inputs.hash.clone(), folder, ..Row::missing(inputs.program, config) };
        match self.measure(inputs, config, scratch.path()) {
            Ok(measured) => {
                row.status = if inputs.expected.is_some() { Status::Passed } else { Status::Unchecked };
                row.measured = Some(measured);
            }
            Err(failure) => row = row.failed(failure),
        }
        fs::write(scratch.path().join(ROW), serde_json::to_vec(&row)?)?;
        if place.exists() {
            fs::remove_dir_all(&place)?;
        }
        fs::rename(scratch.path(), place)?;
        Ok((row, false))
    }

    fn measure(&self, inputs: &Inputs, config: &Config, folder: &Path) -> Result<Measured, Failure> {
        // The C library's start-up reads the program's path, so its length must not depend on the output folder.
        let scratch = Scratch::new()?;
        let executable = scratch.path().join("program");
        let is_cxx = inputs.units.iter().any(|unit| Language::of(unit.source) != Some(Language::C));
        let mut linked = Vec::<OsString>::new();
        let (mut seconds, mut objects) = (0.0, Vec::new());
        for (index, unit) in inputs.units.iter().enumerate() {
            let assembly = folder.join(format!("{index}.s"));
            let (object, report) = (scratch.path().join(format!("{index}.o")), scratch.path().join("report.json"));
            let mut compiler = self.compiler(inputs, unit, config, &report)?;
            let start = Instant::now();
            self.step(Step::Compile, compiler.args(&config.options).arg("-o").arg(&assembly), None)?;
            seconds += start.elapsed().as_secs_f64();
            let assembler = if config.compiler == Compiler::Gcc { Tool::Gcc } else { Tool::Clang };
            let mut assembler = inputs.platform.compiler(assembler)?;
            self.step(Step::Build, assembler.arg("-c").arg(&assembly).arg("-o").arg(&object), None)?;
            linked.push(object.clone().into());
            let reported = config.compiler == Compiler::Eggress;
            let report = if reported { serde_json::from_slice(&fs::read(report)?)? } else { Report::default() };
            objects.push((unit, Code::read(&fs::read(object)?)?, report));
        }
        linked.extend(["-fuse-ld=lld", "-static"].map(OsString::from));
        linked.extend(self.suite.link.iter().map(OsString::from));
        let linker = if is_cxx { Tool::ClangCxx } else { Tool::Clang };
        self.step(Step::Build, &mut inputs.platform.linker(linker, &linked, &executable)?, None)?;

        let (printed, profile) = self.execute(inputs, &executable)?;
        fs::write(folder.join("output"), &printed)?;
        if inputs.expected.as_ref().is_some_and(|expected| !same_lines(expected, &printed)) {
            return Err(Failure::new(Status::Wrong, "the output is not the expected one"));
        }
        let mut places = Code::read(&fs::read(executable)?)?.by_name();
        let (mut bytes, mut functions) = (0, Vec::new());
        for (unit, code, report) in objects {
            bytes += code.bytes;
            let named = |mut entry: Map<String, Value>| Some((entry.remove("name")?.as_str()?.to_owned(), entry));
            let mut allocations: BTreeMap<_, _> = report.functions.into_iter().filter_map(named).collect();
            for (name, extent) in code.functions {
                let linked = places.get_mut(&name).and_then(|places| places.pop_front());
                functions.push(Function {
                    source: unit.source.display().to_string(),
                    executed: linked.map(|addresses| profile.within(addresses)).unwrap_or_default(),
                    bytes: extent.end - extent.start,
                    allocation: allocations.remove(&name).unwrap_or_default(),
                    name,
                });
            }
        }
        Ok(Measured { output_hash: hash([printed]), executed: profile.within(0..u64::MAX), bytes, seconds, functions })
    }

    /// The command that turns one source into assembly, but for its options and its output.
    fn compiler(&self, inputs: &Inputs, unit: &Unit, config: &Config, report: &Path) -> Result<Command, Failure> {
        let ir = || unit.ir.get_or_init(|| self.ir(inputs, unit)).clone();
        let (Target { isa, abi, relocation, .. }, usual) = (inputs.platform.0, Target::default());
        let mut command;
        match (config.compiler, Language::of(unit.source)) {
            (Compiler::Eggress, _) => {
                command = Command::new(self.eggress);
                command.args(["compile", "--jobs=1", "--report"]).arg(report).arg(ir()?);
                // IR that names no target is for RV64GC, but xDSL's is for RV32.
                let is_chosen = (isa.without_declarations(), abi) != (usual.isa.without_declarations(), usual.abi);
                let is_mlir = unit.source.extension().is_some_and(|extension| extension == "mlir");
                if Language::of(unit.source) == Some(Language::Ir) && (is_chosen || is_mlir) {
                    command.args([format!("--march={isa}"), format!("--mabi={abi}")]);
                }
            }
            (Compiler::Llc, _) => {
                command = Tool::Llc.command()?;
                // llc takes each option only once.
                // The model that eggress takes for IR that names none.
                let is_static = !inputs.platform.is_hosted() && relocation == Relocation::Static;
                let model = if is_static { "-relocation-model=static" } else { "-relocation-model=pic" };
                let defaults = [("O", "-O2"), ("relocation-model", model)].into_iter();
                let given = |name| config.options.iter().any(|option| option.trim_start_matches('-').starts_with(name));
                command.args(defaults.filter(|&(name, _)| !given(name)).map(|(_, option)| option)).arg(ir()?);
            }
            (Compiler::Gcc, Some(Language::Ir)) => return Err(Failure::new(Status::Refused, "GCC does not read IR")),
            (Compiler::Gcc, _) => {
                command = self.front_end(Tool::Gcc, inputs, unit.source)?;
                command.arg("-S");
            }
        }
        Ok(command)
    }

    /// With no environment and fixed randomness, so that the counts repeat.
    fn execute(&self, inputs: &Inputs, executable: &Path) -> Result<(Vec<u8>, Profile), Failure> {
        let Inputs { program, platform, .. } = inputs;
        let (plugin, log) = (executable.with_extension("so"), executable.with_extension("log"));
        fs::write(&plugin, PLUGIN)?;
        let mut qemu = platform.emulator()?;
        qemu.env_clear().args(["-seed", "1", "-d", "plugin", "-D"]).arg(&log).arg("-plugin").arg(plugin);
        let input = program.input.as_ref().map(|path| File::open(self.suite.folder.join(path))).transpose()?;
        let ran = self.step(Step::Run, qemu.arg(executable).args(&program.args), input);
        let profile = fs::read_to_string(log).ok().and_then(|log| Profile::parse(&log));
        match (ran, profile) {
            (Ok(printed), Some(profile)) => Ok((printed, profile)),
            (Ok(_), None) => Err(Failure::new(Status::Failed, "QEMU's plugin wrote no counts")),
            // A program that exits leaves counts, whatever its status, so here QEMU itself gave up.
            (Err(Failure { status: Status::Wrong, cause }), None) => {
                Err(Failure::new(Status::Failed, format!("counting needs QEMU 7.2 to 8.2, with plugins: {cause}")))
            }
            (Err(failure), _) => Err(failure),
        }
    }
}

/// A relative name could pass for an option.
fn as_operand(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

/// Editors differ in how they end lines, and in whether they end the last.
fn same_lines(expected: &[u8], printed: &[u8]) -> bool {
    match (str::from_utf8(expected), str::from_utf8(printed)) {
        (Ok(expected), Ok(printed)) => expected.trim_start_matches('\u{feff}').lines().eq(printed.lines()),
        _ => expected == printed,
    }
}
