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

use crate::{Error, Options, Outcome, Status};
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
/// The objective is the weighted cost of the spills, reloads and rematerialisations, each by its size.
pub fn allocate_vectors(function: &mut Function, preserved: RegSet, options: &Options) -> Result<Outcome, Error> {
    options.check()?;
    let problem = Problem::new(function, options);
    let mut best = assign(&problem, &greedy::place(&problem), options)?;
    let mut outcome = Outcome { status: Status::Greedy, objective: best.traffic, ..Outcome::default() };
    if options.solves() {
        let solved = if best.traffic > 0.0 { model::solve(&problem, options)? } else { model::Solved::default() };
        if let Some(placement) = &solved.placement {
            let other = assign(&problem, placement, options)?;
            if other.cost() <= best.cost() {
                best = other;
            }
        }
        let bounded = Outcome::bounded(best.traffic, solved.bound.clamp(0.0, best.traffic));
        outcome = Outcome { variables: solved.variables, rows: solved.rows, ..bounded };
    }
    write::write(function, &problem, &best, units_of(preserved));
    settings::place(function);
    Ok(outcome)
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
