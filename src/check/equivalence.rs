//! Every stage keeps a program's meaning.

use eggress_alloc::Allocator;
use eggress_ir::{Effort, Module, Objective};
use eggress_read::{Defaults, read_llvm_for};
use eggress_verify::check::equivalence::{self, READER, Stages};
pub use eggress_verify::check::equivalence::{INPUTS, PROGRAM_SIZE};
use eggress_verify::check::{emulation, llvm};
use eggress_verify::{Case, Dice};

use super::subject::{RunPass, Subject};
use super::{Failure, Verdict};
use crate::{Options, Result, compile, run_pass};

fn options_for(case: &Case, options: &Options) -> Options {
    let mut options = Options { validate: true, ..options.clone() };
    options.alloc.registers = case.registers;
    options
}

/// Compiles a generated case, and runs its entry function after each pass.
pub fn check(case: &Case, options: &Options, run: &RunPass) -> Verdict {
    equivalence::check(case, None, &Subject { options: &options_for(case, options), run })
}

/// As [`check`], but the case goes in as LLVM IR, if that can express it.
pub fn check_from_llvm(case: &Case, options: &Options, run: &RunPass) -> Verdict {
    match through_llvm(&case.module).transpose() {
        Ok(read) => equivalence::check(case, read.as_ref(), &Subject { options: &options_for(case, options), run }),
        Err(failure) => Verdict::Failed(failure),
    }
}

/// What the reader makes of a module's LLVM IR, if it has any.
pub fn through_llvm(module: &Module) -> Option<Result<Module, Failure>> {
    let (text, target) = (llvm::write(module)?, module.target);
    let defaults = Defaults {
        isa: Some(target.isa),
        abi: Some(target.abi),
        relocation: Some(target.relocation),
        code_model: Some(target.code_model),
    };
    Some(read_llvm_for(text.as_bytes(), &defaults).map_err(|error| {
        let line = text[..error.span.start].lines().count().max(1);
        Failure {
            stage: READER.into(),
            symptom: format!("{}, in `{}`", error.message, text.lines().nth(line - 1).unwrap_or_default().trim()),
        }
    }))
}

/// Compiles a case as a whole, assembles and links it, and runs the function with this index under QEMU.
pub fn check_under_qemu(case: &Case, function: usize, options: &Options) -> Verdict {
    let mut options = options_for(case, options);
    // What only this reaches comes after allocation.
    options.alloc.allocator = Allocator::Greedy;
    let assembly =
        |module| compile(module, &options).map(|compiled| compiled.assembly).map_err(|error| error.to_string());
    emulation::check(&case.module, function, case.seed, &assembly)
}

/// A module after each pass, ready to be compared with its source.
pub fn stages(module: &Module, options: &Options) -> Result<Stages> {
    stages_by(module, options, &run_pass)
}

/// As [`stages`], with `run` for each pass.
pub fn stages_by(module: &Module, options: &Options, run: &RunPass) -> Result<Stages> {
    Stages::new(module, &Subject { options: &Options { validate: true, ..options.clone() }, run })
}

/// The options for one generated case, and the flags that add the same. Most cases keep the options as they are.
pub fn varied(options: &Options, seed: u64) -> (Options, &'static [&'static str]) {
    let mut options = options.clone();
    let flags: &[&str] = match Dice::keyed(seed).below(16) {
        0 | 1 => {
            [options.rewrite.objective, options.alloc.objective, options.emit.objective] = [Objective::Size; 3];
            &["--objective", "size"]
        }
        2 | 3 => {
            [options.rewrite.effort, options.alloc.effort] = [Effort::Fast; 2];
            &["--effort", "fast"]
        }
        4 => {
            options.rewrite.promote = false;
            &["--disable", "promote"]
        }
        5 => {
            options.rewrite.algebra = false;
            &["--disable", "algebra"]
        }
        _ => &[],
    };
    (options, flags)
}
