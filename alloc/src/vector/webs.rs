//! What is to be coloured, given a placement.
//!
//! A *stay* is the time from a piece's definition or reload to its death or eviction, within one block. Stays that are tied,
//! or that an edge joins, form a *web*, which wants one register. Webs that lie side by side in an operand form a *bundle*,
//! which is coloured as a whole.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;

use super::pieces::{Parts, Piece};
use super::problem::Problem;
use super::steps::{Need, Step};
use super::{Placement, Units};
use crate::sets::Partition;

#[derive(Clone, Default)]
pub struct Web {
    pub size: u8,
    /// The moments at which it is in a register. No two webs can share one then.
    pub points: Vec<usize>,
    /// How often something else needs which registers at those moments.
    pub avoid: Vec<(f64, Units)>,
    /// How often an operand has it, and at which registers it may then start.
    pub wishes: Vec<(f64, Units)>,
    /// Other webs of those operands, and how many registers further they lie.
    neighbours: Vec<(usize, i32)>,
    /// Webs with which it can share registers only if they start so many further.
    pub overlaps: Vec<(usize, i32)>,
}

/// Webs, each with its distance from the lowest.
pub type Bundle = Vec<(usize, u8)>;

/// The stay, and later the web, of each piece that is in a register.
type Present = BTreeMap<Piece, usize>;

#[derive(Default)]
pub struct Webs {
    pub all: Vec<Web>,
    pub points: usize,
    /// The pieces that enter a web at the start of a block, and then at each of its steps.
    pub arrivals: SecondaryMap<Block, Vec<Vec<(Piece, usize)>>>,
    /// The stays that should share a register, with what it costs if they do not.
    pairs: Vec<(f64, (usize, usize))>,
}

impl Webs {
    pub fn new(problem: &Problem, placement: &Placement) -> Self {
        let (mut webs, mut at_end) = (Self::default(), SecondaryMap::<Block, Present>::new());
        for &block in problem.cfg.rpo() {
            let present = &mut at_end[block];
            webs.arrive(problem, block, present, placement.resident[block].clone());
            webs.point(present.values().copied());
            for (step, kept) in problem.steps.of[block].iter().zip(&placement.kept[block]) {
                let missing = step.read().into_iter().filter(|piece| !present.contains_key(piece));
                let coming = missing.chain(step.written()).collect();
                webs.arrive(problem, block, present, coming);
                webs.step(step, kept, present, problem.frequency[block]);
                present.retain(|piece, _| kept.contains(piece) || step.written().any(|new| new == *piece));
            }
        }
        for &block in problem.cfg.rpo() {
            for handover in &problem.handovers[block] {
                // Only at a join is there a place for copies.
                let weight = if problem.joins[handover.target] { problem.frequency[block] } else { f64::INFINITY };
                for &(piece, stay) in &webs.arrivals[handover.target][0] {
                    let source = handover.pairs.iter().find(|pair| pair.1 == piece).and_then(|pair| pair.0);
                    webs.pairs
                        .extend(source.and_then(|source| at_end[block].get(&source)).map(|&old| (weight, (old, stay))));
                }
            }
        }
        webs.coalesce();
        webs
    }

    fn arrive(&mut self, problem: &Problem, block: Block, present: &mut Present, pieces: Vec<Piece>) {
        let arrivals: Vec<(Piece, usize)> = pieces.into_iter().zip(self.all.len()..).collect();
        self.all.extend(arrivals.iter().map(|&(piece, _)| Web { size: problem.pieces.sizes[piece], ..Web::default() }));
        present.extend(arrivals.iter().copied());
        self.arrivals[block].push(arrivals);
    }

    fn point(&mut self, stays: impl Iterator<Item = usize>) {
        for stay in stays {
            if self.all[stay].points.last() != Some(&self.points) {
                self.all[stay].points.push(self.points);
            }
        }
        self.points += 1;
    }

    fn step(&mut self, step: &Step, kept: &[Piece], present: &Present, frequency: f64) {
        let stay = |piece: Piece| present[&piece];
        let apart = || step.needs.iter().filter(|need| need.apart && need.overlap.is_none());
        let kept = || kept.iter().copied().filter(|piece| present.contains_key(piece));
        self.point(kept().chain(step.read()).chain(apart().flat_map(Need::written)).map(stay));
        self.point(kept().chain(step.written()).chain(apart().flat_map(Need::read)).map(stay));
        kept()
            .filter(|_| step.clobbers != 0)
            .for_each(|piece| self.all[stay(piece)].avoid.push((frequency, step.clobbers)));
        for need in &step.needs {
            if need.fixed() != 0 {
                let rivals =
                    step.needs.iter().filter(|other| other.operand != need.operand && !need.may_overlap(other));
                let rivals = rivals.flat_map(|other| other.read().chain(other.written()));
                let others = kept().chain(rivals).filter(|&piece| need.read().all(|own| own != piece));
                others.for_each(|piece| self.all[stay(piece)].avoid.push((frequency, need.fixed())));
            }
            [&need.reads, &need.writes]
                .into_iter()
                .flatten()
                .for_each(|parts| self.operand(parts, present, need.starts, frequency));
            for &(at, old) in need.reads.iter().flatten() {
                let tied = need.writes.iter().flatten().find(|part| part.0 == at);
                self.pairs.extend(tied.map(|&(_, new)| (frequency, (stay(old), stay(new)))));
                let Some(offset) = need.overlap else { continue };
                for &(there, new) in step.needs.iter().flat_map(|other| other.writes.iter().flatten()) {
                    let distance = i32::from(offset + at) - i32::from(there);
                    self.all[stay(new)].overlaps.push((stay(old), distance));
                    self.all[stay(old)].overlaps.push((stay(new), -distance));
                }
            }
        }
    }

    fn operand(&mut self, parts: &Parts, present: &Present, starts: Units, frequency: f64) {
        for &(at, piece) in parts {
            let web = &mut self.all[present[&piece]];
            web.wishes.push((frequency, starts << at));
            let others = parts.iter().filter(|other| other.0 != at);
            web.neighbours.extend(others.map(|&(there, other)| (present[&other], i32::from(there) - i32::from(at))));
        }
    }

    /// The first stay of each web takes over the others, which are left empty.
    fn coalesce(&mut self) {
        let mut partition = Partition::new(self.all.len());
        let extents = self
            .all
            .iter()
            .enumerate()
            .flat_map(|(stay, web)| web.points.iter().map(move |&point| (stay, point..point + 1)));
        partition.coalesce(std::mem::take(&mut self.pairs), extents);
        let stays = std::mem::take(&mut self.all);
        self.all.resize(stays.len(), Web::default());
        for (stay, old) in stays.into_iter().enumerate() {
            let web = &mut self.all[partition.find(stay)];
            web.size = old.size;
            web.points.extend(old.points);
            web.avoid.extend(old.avoid);
            web.wishes.extend(old.wishes);
            web.neighbours
                .extend(old.neighbours.into_iter().map(|(other, distance)| (partition.find(other), distance)));
            web.overlaps.extend(old.overlaps.into_iter().map(|(other, distance)| (partition.find(other), distance)));
        }
        self.arrivals.values_mut().flatten().flatten().for_each(|(_, stay)| *stay = partition.find(*stay));
    }

    /// A bundle is at most eight registers wide, as an operand is.
    pub fn bundles(&self) -> Vec<Bundle> {
        let (mut bundles, mut seen) = (Vec::new(), vec![false; self.all.len()]);
        for first in (0..self.all.len()).filter(|&web| self.all[web].size > 0) {
            let (mut members, mut pending, mut extent) = (Vec::new(), vec![(first, 0)], 0..0);
            while let Some((web, at)) = pending.pop() {
                let grown = extent.start.min(at)..extent.end.max(at + i32::from(self.all[web].size));
                if grown.len() <= 8 && !std::mem::replace(&mut seen[web], true) {
                    extent = grown;
                    members.push((web, at));
                    pending.extend(self.all[web].neighbours.iter().map(|&(other, distance)| (other, at + distance)));
                }
            }
            bundles.push(members.into_iter().map(|(web, at)| (web, (at - extent.start) as u8)).collect::<Bundle>());
        }
        bundles.retain(|bundle| !bundle.is_empty());
        bundles
    }
}
