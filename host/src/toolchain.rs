//! The outside programs that some commands use. Compiling IR to assembly needs none of them.

use std::env;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use crate::{Scratch, output};

/// What tells clang the target.
pub const TARGET: [&str; 2] = ["--target=riscv64-linux-gnu", "-march=rv64gc"];

/// The versions of LLVM whose IR eggress reads.
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 14..=22;

/// Where Debian keeps the target's dynamic loader and libraries.
const SYSROOT: &str = "/usr/riscv64-linux-gnu";

/// An outside program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// The C compiler.
    Clang,
    /// Clang as a C++ driver, which links the C++ library.
    ClangCxx,
    /// LLVM's back end.
    Llc,
    /// Turns bitcode into text.
    LlvmDis,
    /// LLVM's assembler and disassembler.
    LlvmMc,
    /// LLVM's estimator of cycles.
    LlvmMca,
    /// Finds the source line of an address.
    LlvmSymbolizer,
    /// GCC for RV64 Linux.
    Gcc,
    /// Its C++ driver.
    Gxx,
    /// GCC for bare metal, which serves RV32 too.
    BareGcc,
    /// QEMU's user mode, for RV64.
    Qemu,
    /// QEMU's user mode, for RV32.
    Qemu32,
    /// Submits jobs to Slurm.
    Sbatch,
    /// Lists Slurm's jobs.
    Squeue,
    /// The SMT solver that proves rewrite rules.
    Z3,
}

/// Why an outside program gave no result.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error(
        "`{name}` is not on the PATH; install it (on Debian or Ubuntu: `sudo apt-get install {packages}`), \
         or set {variable} to where it is"
    )]
    /// It is not on the `PATH`.
    Missing {
        /// The program.
        name: &'static str,
        /// The Debian packages that hold it.
        packages: &'static str,
        /// The environment variable that can name it.
        variable: &'static str,
    },
    /// An environment variable names something else.
    #[error("{variable} names {}, which is not a program", path.display())]
    Misnamed {
        /// The variable.
        variable: &'static str,
        /// Its value.
        path: PathBuf,
    },
    /// It could not be started.
    #[error("cannot run {}: {source}", program.display())]
    Start {
        /// The program.
        program: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// `messages` is empty if the program wrote them to our own standard error.
    #[error("{} failed ({status}){}{}", program.display(), if messages.is_empty() { "" } else { ":\n" }, messages.trim_end())]
    Failed {
        /// The program.
        program: PathBuf,
        /// How it ended.
        status: ExitStatus,
        /// What it wrote to standard error.
        messages: String,
    },
}

impl Tool {
    /// The program's name, the Debian packages that hold it, and the variable that overrides the search.
    const fn description(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Tool::Clang | Tool::ClangCxx => ("clang", "clang g++-riscv64-linux-gnu", "EGGRESS_CLANG"),
            Tool::Llc => ("llc", "llvm", "EGGRESS_LLC"),
            Tool::LlvmDis => ("llvm-dis", "llvm", "EGGRESS_LLVM_DIS"),
            Tool::LlvmMc => ("llvm-mc", "llvm", "EGGRESS_LLVM_MC"),
            Tool::LlvmMca => ("llvm-mca", "llvm", "EGGRESS_LLVM_MCA"),
            Tool::LlvmSymbolizer => ("llvm-symbolizer", "llvm", "EGGRESS_LLVM_SYMBOLIZER"),
            Tool::Gcc => ("riscv64-linux-gnu-gcc", "gcc-riscv64-linux-gnu libc6-dev-riscv64-cross", "EGGRESS_GCC"),
            Tool::Gxx => ("riscv64-linux-gnu-g++", "g++-riscv64-linux-gnu", "EGGRESS_GXX"),
            Tool::BareGcc => ("riscv64-unknown-elf-gcc", "gcc-riscv64-unknown-elf", "EGGRESS_BARE_GCC"),
            Tool::Qemu => ("qemu-riscv64", "qemu-user", "EGGRESS_QEMU"),
            Tool::Qemu32 => ("qemu-riscv32", "qemu-user", "EGGRESS_QEMU32"),
            Tool::Sbatch => ("sbatch", "slurm-client", "EGGRESS_SBATCH"),
            Tool::Squeue => ("squeue", "slurm-client", "EGGRESS_SQUEUE"),
            Tool::Z3 => ("z3", "z3", "EGGRESS_Z3"),
        }
    }

    /// Finds the program. Of LLVM's, it takes the newest version that eggress reads.
    pub fn path(self) -> Result<PathBuf, ToolError> {
        let (name, packages, variable) = self.description();
        if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
            // The program may be run from another folder.
            let found = which::which(&path).ok().and_then(|found| std::path::absolute(found).ok());
            return found.ok_or(ToolError::Misnamed { variable, path: path.into() });
        }
        let versioned = matches!(self, Tool::Clang | Tool::ClangCxx) || packages == "llvm";
        let versions = LLVM_VERSIONS.rev().filter(|_| versioned).map(|version| format!("{name}-{version}"));
        let found = versions.chain([name.into()]).find_map(|name| which::which(name).ok());
        found.ok_or(ToolError::Missing { name, packages, variable })
    }

    /// The program, set up for RV64GC Linux.
    pub fn command(self) -> Result<Command, ToolError> {
        let mut command = Command::new(self.path()?);
        match self {
            Tool::Clang => command.args(TARGET),
            Tool::ClangCxx => command.arg("--driver-mode=g++").args(TARGET),
            Tool::Qemu if env::var_os("QEMU_LD_PREFIX").is_none() => command.args(["-L", SYSROOT]),
            _ => &mut command,
        };
        Ok(command)
    }
}

/// Runs a command to its end and gives its standard output. Its messages go into the error, if it fails.
pub fn capture(command: &mut Command) -> Result<Vec<u8>, ToolError> {
    let program = PathBuf::from(command.get_program());
    let output = command.output().map_err(|source| ToolError::Start { program: program.clone(), source })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(ToolError::Failed { program, status: output.status, messages: String::from_utf8_lossy(&output.stderr).into() })
}

/// Whether bytes start as LLVM's bitcode does, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b")
}

/// The text of a module of bitcode.
pub fn disassemble(bitcode: &[u8]) -> crate::Result<Vec<u8>> {
    let scratch = Scratch::new()?;
    output::write(&scratch.path().join("bitcode"), bitcode)?;
    let mut command = Tool::LlvmDis.command()?;
    Ok(capture(command.args(["bitcode", "-o", "-"]).current_dir(scratch.path()))?)
}
