//! Every stage keeps a program's meaning.

use eggress_ir::{Effort, Module, Objective};
use eggress_verify::check::equivalence::{self, Stages};
pub use eggress_verify::check::equivalence::{INPUTS, PROGRAM_SIZE};
use eggress_verify::{Case, Dice};

use super::Verdict;
use super::subject::{RunPass, Subject};
use crate::{Options, Result, run_pass};

/// Compiles a generated case, and runs its entry function after each pass.
pub fn check(case: &Case, options: &Options, run: &RunPass) -> Verdict {
    let mut options = Options { validate: true, ..options.clone() };
    options.alloc.registers = case.registers;
    equivalence::check(case, &Subject { options: &options, run })
}

/// A module after each pass, ready to be compared with its source.
pub fn stages(module: &Module, options: &Options) -> Result<Stages> {
    Stages::new(module, &Subject { options: &Options { validate: true, ..options.clone() }, run: &run_pass })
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
