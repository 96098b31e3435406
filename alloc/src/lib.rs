//! The register allocators of eggress.

mod options;
mod report;

use eggress_ir::machine::Function;

pub use options::{Allocator, Model, Options, Solver, Weights};
pub use report::{Counts, Error, Outcome, ProgramText, Reduction, Report, Status};

/// Gives every operand a register, and adds the `moves` that this needs.
pub fn allocate(_function: &mut Function, _options: &Options) -> Result<Report, Error> {
    Err(Error::Internal("register allocation is not written yet".into()))
}
