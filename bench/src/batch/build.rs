//! From a program's sources to its executable, by one of the compilers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use eggress_host::toolchain::Tool;
use eggress_ir::target::{Relocation, Target};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::folder::hash;
use super::plan::{Context, FrontEnd, Unit};
use crate::measure::listing::label_roles;
use crate::measure::{Function, Image};
use crate::process::{Failure, Step, Workplace};
use crate::results::Status;
use crate::suite::{Compiler, Language, with_argument_registers};

/// The executable's name in a job's folder.
pub const PROGRAM: &str = "program";

/// What llc says when the calling convention needs a register that it was denied.
const DENIED_REGISTER: &str = "register required, but has been reserved";

pub struct Builder<'a> {
    pub context: &'a Context<'a>,
    pub workplace: Workplace<'a>,
    pub front_end: &'a FrontEnd,
    pub compiler: Compiler,
    pub options: &'a [String],
}

/// One compiled source.
pub struct Object {
    pub source: String,
    path: PathBuf,
    pub code_bytes: u64,
    pub functions: Vec<Function>,
    /// What eggress reports about each function, by name.
    pub allocations: BTreeMap<String, Map<String, Value>>,
    /// Spent in the compiler.
    pub seconds: f64,
    pub note: Option<String>,
}

#[derive(Deserialize)]
struct Report {
    functions: Vec<Map<String, Value>>,
}

impl Builder<'_> {
    /// Leaves the assembly of each source, and the executable, in `folder`.
    pub fn build(&self, units: &[Unit], folder: &Path) -> Result<Vec<Object>, Failure> {
        let compile = |(index, unit)| self.compile(unit, index, folder);
        let objects = units.iter().enumerate().map(compile).collect::<Result<Vec<_>, _>>()?;
        let is_cxx = units.iter().any(|unit| Language::of(&unit.source) != Some(Language::C));
        self.link(&objects, is_cxx, &self.context.suite.link, folder)?;
        Ok(objects)
    }

    pub fn link(&self, objects: &[Object], is_cxx: bool, flags: &[String], folder: &Path) -> Result<(), Failure> {
        let mut words: Vec<OsString> = objects.iter().map(|object| object.path.clone().into()).collect();
        words.extend(["-fuse-ld=lld", "-static"].map(OsString::from));
        words.extend(flags.iter().map(OsString::from));
        let linker = if is_cxx { Tool::ClangCxx } else { Tool::Clang };
        let mut linker = self.front_end.platform.linker(linker, &words, &self.workplace.scratch.join(PROGRAM))?;
        // lld cannot write into a folder with `%` in its name.
        fs::write(folder.join(PROGRAM), self.workplace.tool(linker.args(["-o", "-"]))?)?;
        Ok(fs::set_permissions(folder.join(PROGRAM), fs::Permissions::from_mode(0o755))?)
    }

    pub fn compile(&self, unit: &Unit, index: usize, folder: &Path) -> Result<Object, Failure> {
        let (assembly, report) = (folder.join(format!("{index}.s")), self.workplace.scratch.join("report.json"));
        let run = |options: &[String]| {
            let mut compiler = self.command(unit, &report)?;
            self.workplace.run(Step::Compile, compiler.args(options).arg("-o").arg(&assembly), None)
        };
        let (finished, note) = match run(self.options) {
            Err(failure) if self.compiler == Compiler::Llc && failure.messages.contains(DENIED_REGISTER) => {
                let note = format!("llc needed all of a0 to a7 in {}, to pass arguments", unit.source.display());
                (run(&with_argument_registers(self.options))?, Some(note))
            }
            other => (other?, None),
        };

        let path = self.workplace.scratch.join(format!("{index}.o"));
        fs::write(path.with_extension("s"), label_roles(&fs::read(assembly)?))?;
        let assembler = if self.compiler == Compiler::Gcc { Tool::Gcc } else { Tool::Clang };
        let mut assembler = self.front_end.platform.compiler(assembler)?;
        self.workplace.tool(assembler.arg("-c").arg(path.with_extension("s")).arg("-o").arg(&path))?;

        let mut allocations = BTreeMap::new();
        if self.compiler == Compiler::Eggress {
            let Report { functions } = serde_json::from_slice(&fs::read(report)?)?;
            let named = |mut entry: Map<String, Value>| Some((entry.remove("name")?.as_str()?.to_owned(), entry));
            allocations.extend(functions.into_iter().filter_map(named));
        }
        let elf = fs::read(&path)?;
        let (image, source, seconds) = (Image::read(&elf)?, unit.source.display().to_string(), finished.seconds);
        Ok(Object {
            source,
            path,
            code_bytes: image.code_bytes(),
            functions: image.functions,
            allocations,
            seconds,
            note,
        })
    }

    /// The command that turns one source into assembly, but for its options and its output.
    fn command(&self, unit: &Unit, report: &Path) -> Result<Command, Failure> {
        let ir = || unit.ir.get_or_init(|| self.ir(unit)).clone();
        let platform = self.front_end.platform;
        let (Target { isa, abi, relocation, .. }, usual) = (platform.0, Target::default());
        let mut command;
        match self.compiler {
            Compiler::Eggress => {
                command = Command::new(self.context.eggress);
                command.args(["compile", "--jobs=1", "--report"]).arg(report).arg(ir()?);
                command.args(Some("--comments").filter(|word| self.options.iter().all(|option| option != word)));
                // IR that names no target is for RV64GC, but xDSL's is for RV32.
                let is_chosen = (isa.without_declarations(), abi) != (usual.isa.without_declarations(), usual.abi);
                let is_mlir = unit.source.extension().is_some_and(|extension| extension == "mlir");
                if unit.is_ir() && (is_chosen || is_mlir) {
                    command.args([format!("--march={isa}"), format!("--mabi={abi}")]);
                }
            }
            Compiler::Llc => {
                command = Tool::Llc.command()?;
                // The model that eggress takes for IR that names none.
                let is_static = !platform.is_hosted() && relocation == Relocation::Static;
                let model = if is_static { "-relocation-model=static" } else { "-relocation-model=pic" };
                // llc takes each option only once.
                let defaults = [("O", "-O2"), ("relocation-model", model)].into_iter();
                let given = |name| self.options.iter().any(|option| option.trim_start_matches('-').starts_with(name));
                command.args(defaults.filter(|&(name, _)| !given(name)).map(|(_, option)| option)).arg(ir()?);
            }
            Compiler::Gcc if unit.is_ir() => {
                return Err(Failure::new(Status::Refused, "GCC does not read IR"));
            }
            Compiler::Gcc => {
                command = self.front_end.command(Tool::Gcc, unit)?;
                command.arg("-S");
            }
        }
        Ok(command)
    }

    fn ir(&self, unit: &Unit) -> Result<PathBuf, Failure> {
        if unit.is_ir() {
            return Ok(unit.operand());
        }
        let make =
            || self.workplace.tool(self.front_end.command(Tool::Clang, unit)?.args(["-S", "-emit-llvm", "-o", "-"]));
        self.context.folder.ir(&hash([&unit.hash, &self.context.versions["clang"]]), make)
    }
}
