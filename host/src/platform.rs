//! How programs for a [`Target`] are compiled by other compilers, linked, and run under QEMU.
//!
//! Distributions have a Linux C library for LP64D alone. Every other program is linked statically with picolibc, and
//! with `start.c`, which makes it a process of QEMU's user mode.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use eggress_ir::target::{Abi, Extension, Isa, System, Target, Xlen};

use crate::toolchain::{Tool, capture};
use crate::{Error, Result, output};

const START: &str = include_str!("start.c");

/// Where Debian keeps picolibc's `include` and `lib`, and the variable that names another place.
const PICOLIBC: (&str, &str) = ("/usr/lib/picolibc/riscv64-unknown-elf", "EGGRESS_PICOLIBC");

/// What turns on QEMU's vector registers, and how long they are unless told.
const VECTORS: &str = "v=true,vext_spec=v1.0";
const USUAL_VECTOR_BITS: u32 = 128;

/// The tools for one target.
#[derive(Clone, Copy, Debug)]
pub struct Platform(pub Target);

/// The folder of picolibc.
pub fn picolibc() -> Result<PathBuf> {
    let (usual, variable) = PICOLIBC;
    let folder = env::var_os(variable).filter(|path| !path.is_empty()).map_or(usual.into(), PathBuf::from);
    if folder.join("include/picolibc.h").exists() {
        return Ok(folder);
    }
    Err(Error::Failed(format!(
        "picolibc is not in {}; install it (on Debian or Ubuntu: `sudo apt-get install picolibc-riscv64-unknown-elf`), \
         or set {variable} to where it is",
        folder.display()
    )))
}

impl Platform {
    /// Whether programs use Linux's C library, and not picolibc.
    pub fn is_hosted(self) -> bool {
        (self.0.system, self.0.abi) == (System::Linux, Abi::Lp64d)
    }

    /// What tells clang the target.
    pub fn clang_flags(self) -> [String; 3] {
        let Target { isa, abi, .. } = self.0;
        let system = if self.is_hosted() { "linux-gnu" } else { "unknown-elf" };
        [format!("--target=riscv{}-{system}", isa.xlen.bits()), format!("-march={isa}"), format!("-mabi={abi}")]
    }

    /// Clang or GCC, for C or for C++, set up for the target and its headers. Without Linux, C++ has no library.
    pub fn compiler(self, tool: Tool) -> Result<Command> {
        let is_clang = matches!(tool, Tool::Clang | Tool::ClangCxx);
        let mut command = Command::new(if is_clang || self.is_hosted() { tool } else { Tool::BareGcc }.path()?);
        if is_clang {
            command.args((tool == Tool::ClangCxx).then_some("--driver-mode=g++")).args(self.clang_flags());
        } else {
            command.args(self.gcc_flags(self.isa_for_gcc()));
        }
        if !self.is_hosted() {
            let headers = picolibc()?.join("include");
            if is_clang {
                command.args(["-Qunused-arguments", "-nostdlibinc", "-idirafter"]).arg(headers);
            } else {
                command.arg("-isystem").arg(headers);
            }
            if matches!(tool, Tool::ClangCxx | Tool::Gxx) {
                command.args(["-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]);
            }
        }
        Ok(command)
    }

    fn gcc_flags(self, isa: Isa) -> [String; 2] {
        [format!("-march={isa}"), format!("-mabi={}", self.0.abi)]
    }

    /// GCC 12 rejects most names that are newer than these.
    fn isa_for_gcc(self) -> Isa {
        let known = ["m", "a", "f", "d", "c", "zicsr", "zifencei", "zba", "zbb", "zbs"];
        Isa::base(self.0.xlen()).with(self.0.isa.names().into_iter().filter(|name| known.contains(name)))
    }

    /// The command that makes `program` of these sources, objects and flags, with the C and maths libraries. The
    /// start-up code, if the target needs any, is built beside it.
    pub fn linker(self, tool: Tool, inputs: &[impl AsRef<OsStr>], program: &Path) -> Result<Command> {
        let mut command = self.compiler(tool)?;
        command.args(inputs).arg("-o").arg(program);
        if self.is_hosted() {
            command.args(["-lm", "-latomic"]);
        } else {
            command.args(matches!(tool, Tool::Clang | Tool::ClangCxx).then_some("-fuse-ld=lld"));
            command.args(self.runtime(program.parent().unwrap_or(program))?);
        }
        Ok(command)
    }

    /// The end of a command line that links with picolibc. It builds the start-up code in `folder`.
    pub fn runtime(self, folder: &Path) -> Result<Vec<OsString>> {
        let (isa, library) = self.library()?;
        let gcc = || -> Result<Command> {
            let mut gcc = Tool::BareGcc.command()?;
            gcc.args(self.gcc_flags(isa));
            Ok(gcc)
        };
        let (source, object) = (folder.join("eggress-start.c"), folder.join("eggress-start.o"));
        output::write(&source, START.as_bytes())?;
        let flags = ["-O2", "-mcmodel=medany", "-ftls-model=local-exec", "-c", "-isystem"];
        capture(gcc()?.args(flags).arg(picolibc()?.join("include")).arg(source).arg("-o").arg(&object))?;
        let libgcc = capture(gcc()?.arg("-print-libgcc-file-name"))?;
        let libgcc = String::from_utf8_lossy(&libgcc);
        let search = [OsStr::new("-L"), library.as_os_str()].into_iter().collect();
        let start = ["-static".into(), "-nostdlib".into(), search, "-xnone".into(), object.into()];
        Ok([&start[..], &["-Wl,--start-group", "-lc", libgcc.trim_end(), "-Wl,--end-group"].map(OsString::from)]
            .concat())
    }

    /// Of picolibc's builds for the ABI, the one that uses the most of the ISA, and its folder.
    fn library(self) -> Result<(Isa, PathBuf)> {
        let Target { isa, abi, .. } = self.0;
        let builds = picolibc()?.join("lib/release");
        let subsets: [&[Extension]; 6] = {
            use Extension::{A, C, M};
            [&[M, A, C], &[M, A], &[M], &[A, C], &[A], &[]]
        };
        let usable = subsets.into_iter().filter(|subset| subset.iter().all(|&extension| isa.has(extension)));
        let build = |subset: &[Extension]| {
            let isa = Isa::base(isa.xlen).with(subset.iter().chain([&abi.extension()]).map(|part| part.name()));
            (isa, builds.join(isa.to_string()).join(abi.name()))
        };
        let absent = || Error::Failed(format!("{} has no build for `{isa}` and `{abi}`", builds.display()));
        usable.map(build).find(|(_, folder)| folder.exists()).ok_or_else(absent)
    }

    /// QEMU, with a processor that has the extensions.
    pub fn emulator(self) -> Result<Command> {
        self.emulator_with("")
    }

    /// As [`emulator`](Self::emulator), with vector registers of this length and with ones in each agnostic element.
    pub fn vector_emulator(self, vlen: u32) -> Result<Command> {
        self.emulator_with(&format!(",vlen={vlen},rvv_ta_all_1s=true,rvv_ma_all_1s=true"))
    }

    fn emulator_with(self, properties: &str) -> Result<Command> {
        let (isa, xlen) = (self.0.isa, self.0.xlen());
        let tool = if xlen == Xlen::Rv32 { Tool::Qemu32 } else { Tool::Qemu };
        let mut qemu = tool.command()?;
        // These are off unless asked for. Before version 8.2, which has the processor `max`, each has its own switch.
        let optional =
            [("zfhmin", "Zfhmin=true"), ("zfh", "Zfh=true"), ("v", VECTORS), ("zve32x", VECTORS), ("zicond", "")];
        let wanted: Vec<_> = optional.into_iter().filter(|(name, _)| isa.names().contains(name)).collect();
        if wanted.is_empty() {
            return Ok(qemu);
        }
        let processors = tool.command()?.args(["-cpu", "help"]).output().map_err(Error::io("run", &tool.path()?))?;
        let mut processor = if String::from_utf8_lossy(&processors.stdout).split_whitespace().any(|name| name == "max")
        {
            "max".to_owned()
        } else if let Some((name, _)) = wanted.iter().find(|(_, switch)| switch.is_empty()) {
            return Err(Error::Failed(format!("to run `{name}` takes QEMU 8.2 or later")));
        } else {
            wanted.iter().fold(xlen.to_string(), |processor, (_, switch)| processor + "," + switch)
        };
        let lengths =
            isa.names().into_iter().filter_map(|name| name.strip_prefix("zvl")?.strip_suffix('b')?.parse().ok());
        if let Some(bits) = lengths.max().filter(|&bits: &u32| bits > USUAL_VECTOR_BITS) {
            processor += &format!(",vlen={bits}");
        }
        qemu.arg("-cpu").arg(processor + properties);
        Ok(qemu)
    }
}
