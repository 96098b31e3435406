//! The placement of vector pieces as an integer program. docs/vectors.md states it.
//!
//! It counts registers and leaves their alignment out, so its optimum is a lower bound on what an allocation can cost.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use eggress_ir::{Block, Effort};
use eggress_solve::good_lp::{Expression, Solution, Variable, variable};
use eggress_solve::{Limit, Program};

use super::Placement;
use super::pieces::Piece;
use super::problem::{Handover, Problem};
use super::steps::Step;
use crate::{Error, Options};

/// A larger model is not solved, and so proves no bound but zero.
const MAX_DECISIONS: usize = 20_000;

#[derive(Default)]
pub struct Solved {
    pub placement: Option<Placement>,
    pub bound: f64,
    pub variables: usize,
    pub rows: usize,
}

/// Where a piece is at one point.
#[derive(Clone)]
struct Whereabouts {
    resident: Expression,
    /// Before the block is left. A piece with a recipe always counts as stored.
    stored: Expression,
}

struct Model<'p> {
    problem: &'p Problem,
    program: Program,
    /// Whether each piece is resident, and whether it is stored, at the start of a block.
    entries: SecondaryMap<Block, BTreeMap<Piece, (Variable, Variable)>>,
    /// `None` at a step with room for all.
    kept: SecondaryMap<Block, Vec<Option<Vec<Variable>>>>,
}

pub fn solve(problem: &Problem, options: &Options) -> Result<Solved, Error> {
    let blocks = problem.cfg.rpo();
    let crowded = blocks.iter().flat_map(|&block| &problem.steps.of[block]).filter(|step| !step.limits.is_empty());
    let at_entries: usize = blocks.iter().map(|&block| 3 * problem.steps.live_in[block].len()).sum();
    if at_entries + crowded.map(|step| step.live.len()).sum::<usize>() > MAX_DECISIONS {
        return Ok(Solved::default());
    }
    let mut model =
        Model { problem, program: Program::default(), entries: SecondaryMap::new(), kept: SecondaryMap::new() };
    blocks.iter().for_each(|&block| model.entry(block));
    blocks.iter().for_each(|&block| model.block(block));
    let program = std::mem::take(&mut model.program);
    let (variables, rows) = (program.variables.len(), program.rows.len());
    let answer = program.solve(options.solver, limit(options))?;
    Ok(Solved { placement: answer.found.map(|found| model.read(&found)), bound: answer.bound, variables, rows })
}

/// The work that one program of the vector file may take.
pub fn limit(options: &Options) -> Limit {
    match options.effort {
        Effort::Max => Limit { iterations: 1_000_000, nodes: 1_000 },
        _ => Limit { iterations: 20_000, nodes: 20 },
    }
}

impl Model<'_> {
    fn decision(&mut self) -> Variable {
        self.program.variables.add(variable().binary())
    }

    fn entry(&mut self, block: Block) {
        let mut taken = Expression::default();
        for &piece in &self.problem.steps.live_in[block] {
            let (resident, stored) = (self.decision(), self.decision());
            self.program.rows.push((resident + stored).geq(1));
            taken += f64::from(self.problem.pieces.sizes[piece]) * resident;
            self.entries[block].insert(piece, (resident, stored));
        }
        if self.problem.pieces.total(self.entries[block].keys().copied()) > self.problem.file.count_ones() {
            self.program.rows.push(taken.leq(self.problem.file.count_ones()));
        }
    }

    /// Whether the piece is stored when the block is left, which is paid for unless it was before.
    fn storing(&mut self, block: Block, piece: Piece, before: Option<Variable>) -> Expression {
        if self.problem.has_recipe(piece) {
            return 1.into();
        }
        let (stores, before) = (self.decision(), before.map_or(0.into(), Expression::from));
        self.program.objective +=
            self.problem.frequency[block] * self.problem.store_price(self.problem.pieces.sizes[piece]) * stores;
        before + stores
    }

    fn block(&mut self, block: Block) {
        let problem = self.problem;
        let mut places = BTreeMap::new();
        for (piece, (resident, stored)) in self.entries[block].clone() {
            places.insert(
                piece,
                Whereabouts { resident: resident.into(), stored: self.storing(block, piece, Some(stored)) },
            );
        }
        for step in &problem.steps.of[block] {
            for piece in step.read() {
                let place = places.get_mut(&piece).expect("a piece that is read is live");
                let was_resident = std::mem::replace(&mut place.resident, 1.into());
                self.program.objective += problem.frequency[block] * problem.restore_price(piece) * (1 - was_resident);
            }
            let kept = self.step(step, &mut places);
            self.kept[block].push(kept);
            for piece in step.written() {
                places.insert(piece, Whereabouts { resident: 1.into(), stored: self.storing(block, piece, None) });
            }
        }
        problem.handovers[block].iter().for_each(|handover| self.edge(block, handover, &places));
    }

    fn step(&mut self, step: &Step, places: &mut BTreeMap<Piece, Whereabouts>) -> Option<Vec<Variable>> {
        let limits = Some(&step.limits).filter(|limits| !limits.is_empty())?;
        let kept: Vec<Variable> = step.live.iter().map(|_| self.decision()).collect();
        for (piece, &stays) in step.live.iter().zip(&kept) {
            let place = places.get_mut(piece).expect("the piece is live");
            self.program.rows.push((std::mem::replace(&mut place.resident, stays.into()) - stays).geq(0));
            self.program.rows.push((place.stored.clone() + stays).geq(1));
        }
        for limit in limits {
            let counted = step.live.iter().zip(&kept).filter(|(piece, _)| !limit.exempt.contains(piece));
            let taken: Expression =
                counted.map(|(&piece, &stays)| f64::from(self.problem.pieces.sizes[piece]) * stays).sum();
            self.program.rows.push(taken.leq(limit.room));
        }
        Some(kept)
    }

    fn edge(&mut self, block: Block, handover: &Handover, places: &BTreeMap<Piece, Whereabouts>) {
        let (problem, frequency) = (self.problem, self.problem.frequency[block]);
        for &(source, piece) in &handover.pairs {
            let Some(source) = source else { continue };
            let (from, (resident, stored)) = (&places[&source], self.entries[handover.target][&piece]);
            let mut available = from.resident.clone();
            if problem.joins[handover.target] {
                let restores = self.decision();
                self.program.objective += frequency * problem.restore_price(source) * restores;
                available += restores;
            }
            self.program.rows.push((available.clone() - resident).geq(0));
            if problem.slots[source] == problem.slots[piece] {
                self.program.rows.push((from.stored.clone() - stored).geq(0));
            } else {
                self.program.rows.push((available - stored).geq(0));
                self.program.objective += frequency * problem.store_price(problem.pieces.sizes[piece]) * stored;
            }
        }
    }

    fn read(&self, found: &impl Solution) -> Placement {
        let (mut placement, holds) = (Placement::default(), |decision: Variable| found.value(decision) > 0.5);
        for &block in self.problem.cfg.rpo() {
            let entries = || self.entries[block].iter();
            placement.resident[block] = entries().filter(|entry| holds(entry.1.0)).map(|entry| *entry.0).collect();
            placement.stored[block] = entries().filter(|entry| holds(entry.1.1)).map(|entry| *entry.0).collect();
            let mut resident = placement.resident[block].clone();
            for (step, decisions) in self.problem.steps.of[block].iter().zip(&self.kept[block]) {
                let read = step.read();
                let stays = |&(position, piece): &(usize, &Piece)| match decisions {
                    Some(decisions) => holds(decisions[position]),
                    None => resident.contains(piece) || read.contains(piece),
                };
                resident = step.live.iter().enumerate().filter(stays).map(|(_, &piece)| piece).collect();
                placement.kept[block].push(resident.clone());
                resident.extend(step.written());
            }
        }
        placement
    }
}
