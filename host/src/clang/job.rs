//! One command of the driver's plan.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use eggress_ir::target::{Abi, CodeModel, Isa, Relocation, System, Target, Xlen};

use super::words::{among, fitted, quoted, strip};
use crate::toolchain::{ToolError, is_bitcode};
use crate::{Error, Result, Scratch, cleanup, output};

/// The options of `clang -cc1` whose value is the next word, as far as that could pass for an option or is read here.
const SEPARATE: &str = "-o -x -D -U -I -MT -dependency-file -dumpdir -imacros -include -main-file-name -mllvm \
    -mrelocation-model -serialize-diagnostic-file -split-dwarf-file -split-dwarf-output -stack-usage-file -target-abi \
    -target-cpu -target-feature -triple";

/// The actions that run LLVM's back end.
const GENERATING: &str = "-S -emit-obj -emit-codegen-only";

/// The other actions, as far as `-Xclang` may put one after those. The last action counts.
const NOT_GENERATING: &str = "-E -Eonly -analyze -ast-dump -ast-dump=* -ast-dump-all* -ast-list -ast-print \
    -dump-raw-tokens -dump-tokens -emit-html -emit-llvm -emit-llvm-bc -emit-llvm-only -emit-module -emit-pch \
    -emit-module-interface -fsyntax-only -plugin -print-preamble -rewrite-macros";

/// The options that reach the integrated assembler, which `clang -cc1as` spells as `clang -cc1` does.
const ASSEMBLER: &str = "-I* -triple -target-abi -target-cpu -target-feature -main-file-name -mrelocation-model \
    -massembler-* -mnoexecstack -mrelax-all -msave-temp-labels --compress-debug-sections* --crel --gsframe \
    -dwarf-version=* -gdwarf64 -fdebug-compilation-dir=* -fdebug-prefix-map=* -split-dwarf-output";

/// The options that name a file to be written.
const OUTPUTS: &str = "-o -dependency-file -serialize-diagnostic-file -split-dwarf-output -stack-usage-file";

/// One command that clang's driver would run.
#[derive(Clone, Debug)]
pub struct Job {
    pub(super) program: OsString,
    pub(super) words: Vec<OsString>,
}

impl Job {
    /// Each option, with its value if that is a word of its own.
    pub fn options(&self) -> impl Iterator<Item = &[OsString]> {
        let mut rest = &self.words[..];
        std::iter::from_fn(move || {
            let count = 1 + usize::from(among(rest.first()?, SEPARATE));
            rest.split_off(..count.min(rest.len()))
        })
    }

    /// The values of the options that match these patterns.
    pub fn values(&self, patterns: &str) -> impl Iterator<Item = &OsStr> {
        self.options().filter(move |option| among(&option[0], patterns)).filter_map(|option| Some(&**option.get(1)?))
    }

    /// Whether this is `clang -cc1`, the compiler proper.
    pub fn is_compiler(&self) -> bool {
        self.words.first().is_some_and(|word| word == "-cc1")
    }

    /// Whether clang would hand this job to LLVM's back end.
    pub fn generates_code(&self) -> bool {
        self.action().is_some_and(|action| among(action, GENERATING))
    }

    fn action(&self) -> Option<&OsStr> {
        let names = self.options().map(|option| &*option[0]).filter(|_| self.is_compiler());
        names.filter(|name| among(name, GENERATING) || among(name, NOT_GENERATING)).last()
    }

    /// What a compiler job reads. The driver puts it last.
    pub fn source(&self) -> &Path {
        Path::new(self.words.last().unwrap_or(&self.program))
    }

    /// The machine that a compiler job is for. An error says why eggress has no such target.
    pub fn target(&self) -> Result<Target, String> {
        let value = |option| self.values(option).last().and_then(OsStr::to_str).unwrap_or_default();
        let has = |option| self.words.iter().any(|word| word == option);
        let triple = value("-triple");
        let xlen = match triple.split('-').next() {
            Some("riscv32") => Xlen::Rv32,
            Some("riscv64") => Xlen::Rv64,
            _ => return Err(format!("the target `{triple}` is not supported; eggress compiles for RISC-V")),
        };
        let mut features = Vec::new();
        for feature in self.values("-target-feature").filter_map(OsStr::to_str) {
            features.retain(|&name| Some(name) != feature.strip_prefix('-'));
            features.extend(feature.strip_prefix('+'));
        }
        // The other features tune the code, as `relax` and `save-restore` do.
        let is_extension = |name: &&str| name.len() == 1 || (name.starts_with(['z', 's', 'x']) && !name.contains('-'));
        let abi = value("-target-abi");
        Ok(Target {
            abi: Abi::from_name(abi).ok_or_else(|| format!("the ABI `{abi}` is not supported"))?,
            system: if is_bare(triple) { System::BareMetal } else { System::Linux },
            relocation: match value("-mrelocation-model") {
                "static" => Relocation::Static,
                _ if has("-pic-is-pie") => Relocation::Pie,
                _ => Relocation::Pic,
            },
            code_model: if has("-mcmodel=medium") { CodeModel::Medany } else { CodeModel::Medlow },
            ..Target::linux(Isa::base(xlen).with(features.into_iter().filter(is_extension)))
        })
    }

    /// Whether the job links a static C library that is in none of its folders.
    pub(super) fn lacks_c_library(&self) -> bool {
        !self.is_compiler() && self.words.iter().any(|word| word == "-lc") && self.archive("c".as_ref()).is_none()
    }

    /// The static library that a linker's `-l` stands for.
    fn archive(&self, library: &OsStr) -> Option<PathBuf> {
        let usual = || ["lib".as_ref(), library, ".a".as_ref()].into_iter().collect();
        let name = strip(library, ":").map_or_else(usual, OsString::from);
        let folders = self.words.iter().filter_map(|word| strip(word, "-L"));
        folders.map(|folder| Path::new(folder).join(&name)).find(|path| path.exists())
    }

    /// The file that it writes.
    pub fn output(&self) -> Option<&Path> {
        self.values("-o").last().map(Path::new)
    }

    /// The output, and the files that are written beside it.
    pub(super) fn written(&self) -> impl Iterator<Item = &Path> {
        self.values(if self.is_compiler() { OUTPUTS } else { "-o" }).map(Path::new)
    }

    /// Whether the job needs what an earlier one writes to this path.
    pub fn reads(&self, path: &Path) -> bool {
        let inputs = if self.is_compiler() { &self.words[self.words.len() - 1..] } else { &self.words };
        path != Path::new("-") && inputs.iter().any(|word| word == path.as_os_str())
    }

    /// The line that clang's `-v` shows. Build tools read the linker's, and expect quotes only where they are needed.
    pub fn shown(&self) -> Vec<u8> {
        let mut line = [b" ".to_vec(), quoted(&self.program)].concat();
        for word in &self.words {
            let is_plain = !word.is_empty() && !word.as_bytes().iter().any(|byte| b" \"\\$".contains(byte));
            line.push(b' ');
            line.extend(if is_plain { word.as_bytes().to_vec() } else { quoted(word) });
        }
        line.push(b'\n');
        line
    }

    /// Runs the job as it is, on our own standard streams.
    pub fn run(&self, scratch: &Scratch) -> Result<()> {
        // Clang looks for its mode before it reads any response file.
        let modes = self.words.iter().take_while(|word| among(word, "-cc1 -cc1as --driver-mode=*")).count();
        let (modes, rest) = self.words.split_at(modes);
        let mut command = Command::new(&self.program);
        command.args(modes).args(fitted(rest, scratch.path())?);
        let program = PathBuf::from(&self.program);
        match cleanup::run_child(&mut command) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(ToolError::Failed { program, status, messages: String::new() }.into()),
            Err(source) => Err(ToolError::Start { program, source }.into()),
        }
    }

    /// Runs a job that [generates code](Self::generates_code) up to the back end, and gives the IR that is left for it.
    /// Files beside the output, such as dependencies, get the names that the driver chose.
    pub fn front_end(&self, scratch: &Scratch) -> Result<Vec<u8>> {
        let path = scratch.path().join("module.ll");
        let mut words = Vec::new();
        for option in self.options() {
            match &option[0] {
                name if among(name, GENERATING) => words.push("-emit-llvm".into()),
                name if name == "-o" => words.extend([name.clone(), path.clone().into()]),
                _ => words.extend_from_slice(option),
            }
        }
        Job { program: self.program.clone(), words }.run(scratch)?;
        fs::read(&path).map_err(Error::io("read", &path))
    }

    /// What the job would have written, given its assembly: that itself, or an object.
    pub fn product(&self, assembly: Vec<u8>, scratch: &Scratch) -> Result<Vec<u8>> {
        if self.action().is_some_and(|action| action == "-S") {
            return Ok(assembly);
        }
        let (source, object) = (scratch.path().join("assembly.s"), scratch.path().join("assembly.o"));
        output::write(&source, &assembly)?;
        let mut words: Vec<OsString> = ["-cc1as", "-filetype", "obj"].map(Into::into).into();
        words.extend(self.options().filter(|option| among(&option[0], ASSEMBLER)).flatten().cloned());
        words.extend(["-o".into(), object.clone().into(), source.into()]);
        Job { program: self.program.clone(), words }.run(scratch)?;
        fs::read(&object).map_err(Error::io("read", &object))
    }

    /// A file of bitcode, or an archive with some, that this job would link and so hand to LLVM's back end.
    pub(super) fn linked_bitcode(&self) -> Option<PathBuf> {
        let is_lld = Path::new(&self.program).file_name()?.to_string_lossy().contains("lld");
        if !is_lld && (self.is_compiler() || !self.words.iter().any(|word| among(word, "-plugin --plugin*"))) {
            return None;
        }
        let file = |word: &OsString| strip(word, "-l").map_or(Some(word.into()), |library| self.archive(library));
        let inputs = self.options().filter(|option| option[0] != "-o").flatten();
        inputs.filter_map(file).find(|path| path.is_file() && holds_bitcode(path))
    }
}

/// Whether a triple names no operating system.
pub(super) fn is_bare(triple: &str) -> bool {
    triple.split('-').skip(1).all(|part| matches!(part, "unknown" | "none" | "elf"))
}

/// A file that cannot be read is the linker's to complain of.
fn holds_bitcode(path: &Path) -> bool {
    const ARCHIVE: &[u8] = b"!<arch>\n";
    /// What ends the header of an archive's member.
    const HEADER_END: &[u8] = b"`\n";
    let mut start = [0; ARCHIVE.len()];
    if File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_err() || start != ARCHIVE {
        return is_bitcode(&start);
    }
    let is_member = |bytes: &[u8]| bytes.strip_prefix(HEADER_END).is_some_and(is_bitcode);
    fs::read(path).is_ok_and(|archive| archive.windows(HEADER_END.len() + 4).any(is_member))
}
