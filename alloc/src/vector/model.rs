//! The placement of vector pieces as an integer program. docs/vectors.md states it.
//!
//! It counts registers and leaves their alignment out, so its optimum is a lower bound on what an allocation can cost.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::Block;

use super::Placement;
use super::pieces::Piece;
use super::problem::{Handover, Problem};
use super::steps::Step;
use crate::program::{Budget, Program, Sum, Var};
use crate::{Error, Options, Report};

/// A larger model is built only for a user who asks to see or to solve it. Without one, the bound is zero.
const MAX_DECISIONS: usize = 100_000;

#[derive(Default)]
pub struct Solved {
    pub placement: Option<Placement>,
    pub bound: f64,
    /// The model's variables and rows.
    pub size: (usize, usize),
}

/// Where a piece is at one point.
#[derive(Clone)]
struct Whereabouts {
    resident: Sum,
    /// Before the block is left. A piece with a recipe always counts as stored.
    stored: Sum,
}

struct Model<'p> {
    problem: &'p Problem,
    program: Program,
    /// Whether each piece is resident, and whether it is stored, at the start of a block.
    entries: SecondaryMap<Block, BTreeMap<Piece, (Var, Var)>>,
    /// `None` at a step with room for all.
    kept: SecondaryMap<Block, Vec<Option<Vec<Var>>>>,
}

pub fn solve(problem: &Problem, options: &Options, budget: &mut Budget, report: &mut Report) -> Result<Solved, Error> {
    let blocks = problem.cfg.rpo();
    let crowded = blocks.iter().flat_map(|&block| &problem.steps.of[block]).filter(|step| !step.limits.is_empty());
    let at_entries: usize = blocks.iter().map(|&block| 3 * problem.steps.live_in[block].len()).sum();
    if at_entries + crowded.map(|step| step.live.len()).sum::<usize>() > MAX_DECISIONS && !options.names_variables() {
        return Ok(Solved::default());
    }
    let program = Program::new(options.names_variables());
    let mut model = Model { problem, program, entries: SecondaryMap::new(), kept: SecondaryMap::new() };
    blocks.iter().for_each(|&block| model.entry(block));
    blocks.iter().for_each(|&block| model.block(block));
    if options.keep_programs {
        report.keep(&model.program, "placement", "vector");
    }
    let outside = report.outside_values(&model.program, options)?;
    let solution = model.program.solve_whole(|_| None, outside.clone(), budget)?;
    let placement = outside.or(solution.values).map(|values| model.read(&values));
    Ok(Solved { placement, bound: solution.bound, size: model.program.size() })
}

impl Model<'_> {
    fn decision(&mut self, kind: &str, piece: Piece, block: Block) -> Var {
        let number = self.program.variable_count();
        self.program.integer(1.0, || format!("{kind}_p{}_b{}_{number}", piece.index(), block.index()))
    }

    fn at_least(&mut self, sum: Sum, limit: f64) {
        self.program.at_most(sum * -1.0, -limit);
    }

    fn registers(&self, pieces: impl Iterator<Item = (Piece, Var)>) -> Sum {
        pieces.fold(Sum::default(), |sum, (piece, is)| sum + Sum::from(is) * self.problem.pieces.sizes[piece].into())
    }

    fn entry(&mut self, block: Block) {
        for &piece in &self.problem.steps.live_in[block] {
            let (resident, stored) = (self.decision("resident", piece, block), self.decision("stored", piece, block));
            self.at_least([resident, stored].into_iter().collect(), 1.0);
            self.entries[block].insert(piece, (resident, stored));
        }
        let room = self.problem.file.count_ones();
        if self.problem.pieces.total(self.entries[block].keys().copied()) > room {
            let taken = self.registers(self.entries[block].iter().map(|(&piece, &(resident, _))| (piece, resident)));
            self.program.at_most(taken, room.into());
        }
    }

    /// Whether the piece is stored when the block is left, which is paid for unless it was before.
    fn storing(&mut self, block: Block, piece: Piece, before: Option<Var>) -> Sum {
        if self.problem.has_recipe(piece) {
            return Sum::one();
        }
        let stores = self.decision("stores", piece, block);
        let price = self.problem.store_price(self.problem.pieces.sizes[piece]);
        self.program.charge(stores.into(), self.problem.frequency[block] * price);
        before.into_iter().chain([stores]).collect()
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
                let was_resident = std::mem::replace(&mut place.resident, Sum::one());
                self.program.charge(Sum::one() - was_resident, problem.frequency[block] * problem.restore_price(piece));
            }
            let kept = self.step(block, step, &mut places);
            self.kept[block].push(kept);
            for piece in step.written() {
                places.insert(piece, Whereabouts { resident: Sum::one(), stored: self.storing(block, piece, None) });
            }
        }
        problem.handovers[block].iter().for_each(|handover| self.edge(block, handover, &places));
    }

    fn step(&mut self, block: Block, step: &Step, places: &mut BTreeMap<Piece, Whereabouts>) -> Option<Vec<Var>> {
        let limits = Some(&step.limits).filter(|limits| !limits.is_empty())?;
        let kept: Vec<Var> = step.live.iter().map(|&piece| self.decision("kept", piece, block)).collect();
        for (piece, &stays) in step.live.iter().zip(&kept) {
            let place = places.get_mut(piece).expect("the piece is live");
            self.at_least(std::mem::replace(&mut place.resident, stays.into()) - stays.into(), 0.0);
            self.at_least(place.stored.clone() + stays.into(), 1.0);
        }
        for limit in limits {
            let counted = step.live.iter().zip(&kept).filter(|(piece, _)| !limit.exempt.contains(piece));
            let taken = self.registers(counted.map(|(&piece, &stays)| (piece, stays)));
            self.program.at_most(taken, limit.room.into());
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
                let restores = self.decision("restores", source, block);
                self.program.charge(restores.into(), frequency * problem.restore_price(source));
                available = available + restores.into();
            }
            self.at_least(available.clone() - resident.into(), 0.0);
            if problem.slots[source] == problem.slots[piece] {
                self.at_least(from.stored.clone() - stored.into(), 0.0);
            } else {
                self.at_least(available - stored.into(), 0.0);
                self.program.charge(stored.into(), frequency * problem.store_price(problem.pieces.sizes[piece]));
            }
        }
    }

    fn read(&self, values: &[f64]) -> Placement {
        let (mut placement, holds) = (Placement::default(), |decision: Var| values[decision.index()] > 0.5);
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
