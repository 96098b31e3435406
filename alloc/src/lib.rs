//! The register allocators of eggress.
//!
//! [`allocate`] takes a machine function from the stage after `select` to the stage after `alloc`, as
//! [`eggress_ir::machine`] defines them. That contract is the whole interface, so any function that keeps it can stand
//! in. For each register file, *placement* decides which values are in registers, by an ILP or greedily, and
//! *assignment* names the registers. docs/allocation.md states the models.
//!
//! To change less than the whole allocator, add to the model with [`allocate_extended`], or supply only the placement
//! with [`allocate_placed`].

#![deny(missing_docs)]

mod assign;
mod cost;
mod emitted;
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
mod vector;
mod write;

use eggress_ir::machine::Function;
use eggress_ir::target::Class;

pub use cost::Bank;
pub use eggress_solve::{Backend, Solver, good_lp};
pub use emitted::emitted_cost;
pub use options::{Allocator, Model, Options, Weights};
pub use placement::draft::Draft;
pub use placement::extension::Extension;
pub use program::OutsideSolution;
pub use report::{Counts, Error, Outcome, ProgramText, Reduction, Report, Status};
pub use vector::{allocate_vectors, prepare_vectors, uses_vectors};

use crate::layout::Layout;
use crate::operands::Blocked;
use crate::placement::{Placement, greedy, ilp, single};
use crate::problem::Problem;
use crate::program::Budget;
use crate::write::Edits;

/// Gives every operand a register, and adds the `moves` that this needs. Unreachable blocks are dropped first.
pub fn allocate(function: &mut Function, options: &Options) -> Result<Report, Error> {
    allocate_by(function, options, |problems| {
        let greedy = problems.iter().map(greedy::place).collect();
        if !options.solves() {
            return for_each_file(problems, greedy, Model::Split, |problem, placement, _, report| {
                report.placement =
                    Outcome { status: Status::Greedy, objective: placement.cost(problem), ..Outcome::default() };
                Ok(placement)
            });
        }
        let usual = for_each_file(problems, greedy, Model::Split, ilp::place)?;
        if options.model != Model::Exact {
            return Ok(usual);
        }
        // Starting there leaves the code, and so what the callers see of it, as it was unless something is cheaper.
        let starts = usual.into_iter().map(|(placement, _)| placement).collect();
        for_each_file(problems, starts, Model::Exact, ilp::place_unreduced)
    })
}

/// [`allocate`], with the rows and cost terms that `extend` adds to the placement model of each register file.
///
/// The report's objective and bound are those of the extended model.
pub fn allocate_extended(
    function: &mut Function,
    options: &Options,
    extend: impl Fn(&mut Extension),
) -> Result<Report, Error> {
    if !options.solves() || options.model == Model::Single {
        return Err(Error::Options("added rows and costs need a solver, and do not go with the single model"));
    }
    allocate_by(function, options, |problems| {
        let greedy = problems.iter().map(greedy::place).collect();
        for_each_file(problems, greedy, Model::Exact, |problem, start, budget, report| {
            ilp::place_extended(problem, start, &extend, budget, report)
        })
    })
}

/// [`allocate`], with the placement that `place` drafts for each register file.
///
/// The report has its cost. If the options allow a solver, it also has the bound, and so the placement's true gap.
pub fn allocate_placed(
    function: &mut Function,
    options: &Options,
    place: impl Fn(&mut Draft),
) -> Result<Report, Error> {
    if options.model == Model::Single || !options.solutions.is_empty() {
        return Err(Error::Options("a supplied placement goes neither with the single model nor with solutions"));
    }
    let mut report = allocate_by(function, options, |problems| {
        let supplied = problems.iter().map(|problem| Draft::by(problem, &place)).collect::<Result<_, _>>()?;
        for_each_file(problems, supplied, options.model, ilp::judge)
    })?;
    report.model = Reduction::None;
    Ok(report)
}

/// A placement for each register file, with the report on it.
type Placed = Vec<(Placement, Report)>;

/// Has `improve` work on each file's placement, within one budget for them all. The smaller file comes first, gets half
/// of the budget, and leaves what it does not need to the larger.
fn for_each_file(
    problems: &[Problem],
    starts: Vec<Placement>,
    model: Model,
    improve: impl Fn(&Problem, Placement, &mut Budget, &mut Report) -> Result<Placement, Error>,
) -> Result<Placed, Error> {
    let Some(first) = problems.first() else { return Ok(Vec::new()) };
    let (mut budget, mut placed) = (Budget::new(first.options, model, first.layout.size), Vec::new());
    for (problem, start) in problems.iter().zip(starts) {
        let (files_left, mut report) = ((problems.len() - placed.len()) as u64, Report::default());
        let placement = budget.with_share(files_left, |share| improve(problem, start, share, &mut report))?;
        placed.push((placement, report));
    }
    Ok(placed)
}

fn allocate_by(
    function: &mut Function,
    options: &Options,
    place: impl FnOnce(&[Problem]) -> Result<Placed, Error>,
) -> Result<Report, Error> {
    options.check()?;
    if function.values.values().any(|class| class.group().is_some()) {
        return Err(Error::Options("vector values need `allocate_vectors` first"));
    }
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    let layout = Layout::new(function, options.objective);
    let blocked = Blocked::new(function, &layout)?;
    let classes = Class::ALL.iter().filter(|&class| function.values.values().any(|other| other == class));
    let problems = classes.map(|&class| Problem::new(function, &layout, &blocked, options, class));
    let mut problems = problems.collect::<Result<Vec<_>, _>>()?;
    problems.sort_by_key(|problem| problem.live.ranges.len());

    let (mut report, mut allocations) = (Report::empty(options), Vec::new());
    for (problem, (placement, mut part)) in problems.iter().zip(place(&problems)?) {
        allocations.push(assign::assign(problem, placement, &mut part)?);
        report.add(part);
    }
    if options.model == Model::Single && options.solves() {
        single::improve(&problems, &mut allocations, &mut report)?;
    }

    let mut edits = Edits::new(function);
    problems.iter().zip(&allocations).for_each(|(problem, allocation)| edits.add(problem, allocation));
    report.counts = edits.apply(function, &layout);
    Ok(report)
}
