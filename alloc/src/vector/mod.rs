//! The vector file. It is allocated ahead of the scalar files, since its spills and `vsetvli`s need scalar registers.
//!
//! Values are cut into [`pieces`], so that the parts of a group need no copies. A placement, [`greedy`] or from the
//! integer program in [`model`], says which pieces stay in registers. Their [`webs`] get registers in [`colour`], and
//! [`walk`] follows the colours as far as the operands' constraints allow. Last, [`settings`] places each `vsetvli`.

mod colour;
mod commute;
mod greedy;
mod model;
mod moves;
mod pieces;
mod problem;
mod settings;
mod steps;
mod walk;
mod webs;
mod write;

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;
use eggress_ir::machine::Function;
use eggress_ir::target::{Opcode, RegSet};

pub use commute::prepare_vectors;

use crate::program::Budget;
use crate::{Error, Options, Outcome, Reduction, Report, Status};
use colour::Colouring;
use pieces::Piece;
use problem::Problem;
use walk::Allocation;
use webs::Webs;

/// One bit for each of v0 to v31.
type Units = u32;

/// The registers of a group.
fn span(start: u8, size: u8) -> Units {
    ((1 << size) - 1) << start
}

/// The starts of the aligned groups that lie within `free`.
fn starts_within(free: Units, size: u8, align: u8) -> Units {
    let fitting = (0..=32 - size).step_by(align.into()).filter(|&start| span(start, size) & !free == 0);
    fitting.fold(0, |starts, start| starts | 1 << start)
}

/// Those that no convention keeps come first, and v0, which masks need, comes last.
fn by_preference(starts: Units) -> impl Iterator<Item = u8> {
    (8..32).chain(1..8).chain([0]).filter(move |start| starts >> start & 1 == 1)
}

fn units_of(set: RegSet) -> Units {
    (set & RegSet::VECTORS).iter().fold(0, |units, reg| units | 1 << reg.number())
}

/// Which pieces should be in registers. The others may be, for as long as nothing needs their room.
#[derive(Default)]
struct Placement {
    /// At the start of each block.
    resident: SecondaryMap<Block, Vec<Piece>>,
    /// What must also lie in its slot there.
    stored: SecondaryMap<Block, Vec<Piece>>,
    /// Across each step.
    kept: SecondaryMap<Block, Vec<Vec<Piece>>>,
}

/// Whether [`allocate_vectors`] has anything to do.
pub fn uses_vectors(function: &Function) -> bool {
    function.values.values().any(|class| class.group().is_some())
        || function.insts().any(|inst| inst.opcode == Opcode::Vector || units_of(inst.clobbers) != 0)
}

/// Turns each vector operand into a bare register, and adds the transfers and settings that this needs. Scalar values
/// keep their numbers. The function keeps the registers in `preserved` for its caller.
///
/// The objective of the report's placement is the weighted cost of the spills, reloads and rematerialisations, each by its
/// size. [`Report::add`] joins it to the report on the scalar files.
pub fn allocate_vectors(function: &mut Function, preserved: RegSet, options: &Options) -> Result<Report, Error> {
    options.check()?;
    let (problem, mut report) = (Problem::new(function, options), Report::empty(options));
    let mut best = assign(&problem, &greedy::place(&problem), options)?;
    if !options.solves() {
        report.placement = Outcome { status: Status::Greedy, objective: best.traffic, ..Outcome::default() };
    } else if best.traffic > 0.0 || options.names_variables() {
        let mut budget = Budget::new(options, options.model, function.insts().count());
        let solved = model::solve(&problem, options, &mut budget, &mut report)?;
        let other = solved.placement.map(|placement| assign(&problem, &placement, options)).transpose()?;
        let is_given = !report.solutions.is_empty();
        match other.filter(|other| is_given || (best.traffic > 0.0 && other.cost() <= best.cost())) {
            Some(other) => best = other,
            None if best.traffic > 0.0 => report.model = Reduction::None,
            None => {}
        }
        let (bound, (variables, rows)) = (solved.bound.clamp(0.0, best.traffic), solved.size);
        report.placement = Outcome { variables, rows, ..Outcome::bounded(best.traffic, bound) };
    }
    write::write(function, &problem, &best, units_of(preserved));
    settings::place(function);
    Ok(report)
}

/// Names the registers for a placement. The solver is asked only where the greedy colours collide.
fn assign(problem: &Problem, placement: &Placement, options: &Options) -> Result<Allocation, Error> {
    let webs = Webs::new(problem, placement);
    let greedy = Colouring::greedy(&webs, problem.file);
    let first = walk::walk(problem, placement, &webs, &greedy.colours)?;
    if !options.solves() || !greedy.has_collisions {
        return Ok(first);
    }
    let Some(solved) = Colouring::solved(&webs, problem.file, options)? else { return Ok(first) };
    let second = walk::walk(problem, placement, &webs, &solved.colours)?;
    Ok(if second.cost() < first.cost() { second } else { first })
}
