//! What the allocator reports is true.

use eggress_ir::Function;
use eggress_verify::Case;
pub use eggress_verify::check::optimality::{LARGE_PROGRAM_SIZE, PROGRAM_SIZE};

use super::Verdict;
use super::subject::Subject;
use crate::{Options, run_pass};

/// [`check_function`] on a generated case, with its registers.
pub fn check(case: &Case, options: &Options) -> Verdict {
    let mut options = options.clone();
    options.alloc.registers = case.registers;
    check_function(&case.module.functions[0], &options)
}

/// Allocates a machine function in every way, and tests each claim of the reports.
pub fn check_function(function: &Function, options: &Options) -> Verdict {
    eggress_verify::check::optimality::check(function, &Subject { options, run: &run_pass })
}
