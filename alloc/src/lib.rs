//! The register allocators of eggress.
//!
//! [`allocate`] takes a machine function from the stage after `select` to the stage after `alloc`, as
//! [`eggress_ir::machine`] defines them. That contract is the whole interface, so any function that keeps it can stand
//! in. For each register file, *placement* decides which values are in registers, by an ILP or greedily, and
//! *assignment* names the registers. docs/allocation.md states the models.

mod assign;
mod cost;
mod layout;
mod liveness;
mod operands;
mod options;
mod placement;
mod problem;
mod program;
mod report;
mod sets;
mod stays;
mod write;

use eggress_ir::machine::Function;
use eggress_ir::target::Class;

pub use options::{Allocator, Model, Options, Solver, Weights};
pub use report::{Counts, Error, Outcome, ProgramText, Reduction, Report, Status};

use crate::layout::Layout;
use crate::operands::Blocked;
use crate::problem::Problem;
use crate::write::{Allocation, Edits};

/// Gives every operand a register, and adds the `moves` that this needs. Unreachable blocks are dropped first.
pub fn allocate(function: &mut Function, options: &Options) -> Result<Report, Error> {
    options.check()?;
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    let layout = Layout::new(function, options.objective);
    let blocked = Blocked::new(function, &layout)?;
    let (mut report, mut edits) = (Report::default(), Edits::new(function));
    if !options.solves() {
        report.placement.status = Status::Greedy;
    } else if options.model == Model::Single {
        report.model = Reduction::Single;
    }
    for &class in Class::ALL.iter().filter(|&class| function.values.values().any(|other| other == class)) {
        let problem = Problem::new(function, &layout, &blocked, options, class)?;
        let (allocation, part) = decide(&problem)?;
        edits.add(&problem, &allocation);
        report.add(part);
    }
    report.counts = edits.apply(function, &layout);
    Ok(report)
}

fn decide(problem: &Problem) -> Result<(Allocation, Report), Error> {
    let mut report = Report::default();
    let mut placement = placement::greedy::place(problem);
    if problem.options.solves() {
        placement = placement::ilp::place(problem, placement, &mut report);
    } else {
        report.placement.objective = placement.cost(problem);
    }
    let allocation = assign::assign(problem, placement, &mut report)?;
    let wants_single = problem.options.solves() && problem.options.model == Model::Single;
    let single = wants_single.then(|| placement::single::allocate(problem, &allocation));
    Ok(single.flatten().unwrap_or((allocation, report)))
}
