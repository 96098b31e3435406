//! Gives each piece the register in which it would best spend its whole life.
//!
//! Pieces that are tied, or that an edge renames, form a *web*, which wants one register. Webs that lie side by side in
//! an operand form a *bundle*, which is coloured as a whole.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::pieces::{Parts, Piece};
use super::problem::Problem;
use super::steps::{Need, Step};
use super::{Placement, Units, span};

#[derive(Clone, Default)]
struct Web {
    size: u8,
    /// Where it is in a register.
    points: Vec<usize>,
    /// The registers that something else needs at those points.
    avoid: Units,
    /// How often an operand has it, and at which registers it may then start.
    wishes: Vec<(f64, Units)>,
    /// Other webs of those operands, and how many registers further they lie.
    neighbours: Vec<(usize, i32)>,
}

/// Webs, each with its distance from the lowest.
type Bundle = Vec<(usize, u8)>;

struct Webs {
    of: SecondaryMap<Piece, usize>,
    all: Vec<Web>,
    points: usize,
}

pub fn hints(problem: &Problem, placement: &Placement) -> SecondaryMap<Piece, Option<u8>> {
    let webs = Webs::new(problem, placement);
    let mut bundles = webs.bundles();
    bundles.sort_by_cached_key(|bundle| {
        let wishes = bundle.iter().flat_map(|member| &webs.all[member.0].wishes);
        let fixed: f64 = wishes.filter(|wish| wish.1.count_ones() == 1).map(|wish| wish.0).sum();
        Reverse(((fixed * 1024.0) as u64, webs.width(bundle)))
    });
    let (mut taken, mut colours) = (vec![0; webs.points], vec![None; webs.all.len()]);
    for bundle in bundles {
        let Some(base) = webs.best_base(&bundle, &taken, problem.file) else { continue };
        for (web, offset) in bundle {
            colours[web] = Some(base + offset);
            webs.all[web].points.iter().for_each(|&point| taken[point] |= span(base + offset, webs.all[web].size));
        }
    }
    let mut hints = SecondaryMap::new();
    problem.pieces.sizes.keys().for_each(|piece| hints[piece] = colours[webs.of[piece]]);
    hints
}

impl Webs {
    fn new(problem: &Problem, placement: &Placement) -> Self {
        let mut pairs = problem.renamings();
        for &block in problem.cfg.rpo() {
            for need in problem.steps.of[block].iter().flat_map(|step| &step.needs) {
                for (at, new) in need.writes.iter().flatten() {
                    let old = need.reads.iter().flatten().find(|part| part.0 == *at);
                    pairs.extend(old.map(|old| (problem.frequency[block], (old.1.index(), new.index()))));
                }
            }
        }
        let mut partition = problem.coalesce(pairs);
        let mut webs =
            Self { of: SecondaryMap::new(), all: vec![Web::default(); problem.pieces.sizes.len()], points: 0 };
        for (piece, &size) in &problem.pieces.sizes {
            webs.of[piece] = partition.find(piece.index());
            webs.all[webs.of[piece]].size = size;
        }
        for &block in problem.cfg.rpo() {
            webs.point(placement.resident[block].iter().copied());
            for (step, kept) in problem.steps.of[block].iter().zip(&placement.kept[block]) {
                webs.step(step, kept, problem.frequency[block]);
            }
        }
        webs
    }

    fn point(&mut self, pieces: impl Iterator<Item = Piece>) {
        pieces.for_each(|piece| self.all[self.of[piece]].points.push(self.points));
        self.points += 1;
    }

    fn step(&mut self, step: &Step, kept: &[Piece], frequency: f64) {
        let apart = || step.needs.iter().filter(|need| need.apart);
        self.point(kept.iter().copied().chain(step.read()).chain(apart().flat_map(Need::written)));
        self.point(kept.iter().copied().chain(step.written()).chain(apart().flat_map(Need::read)));
        kept.iter().for_each(|&piece| self.all[self.of[piece]].avoid |= step.clobbers);
        for need in &step.needs {
            if need.fixed() != 0 {
                let rivals =
                    step.needs.iter().filter(|other| other.operand != need.operand && !need.may_overlap(other));
                let rivals = rivals.flat_map(|other| other.read().chain(other.written()));
                let others = kept.iter().copied().chain(rivals).filter(|&piece| need.read().all(|own| own != piece));
                others.for_each(|piece| self.all[self.of[piece]].avoid |= need.fixed());
            }
            [&need.reads, &need.writes]
                .into_iter()
                .flatten()
                .for_each(|parts| self.operand(parts, need.starts, frequency));
        }
    }

    fn operand(&mut self, parts: &Parts, starts: Units, frequency: f64) {
        for &(at, piece) in parts {
            let web = &mut self.all[self.of[piece]];
            web.wishes.push((frequency, starts << at));
            let others = parts.iter().filter(|other| other.0 != at);
            web.neighbours.extend(others.map(|&(there, other)| (self.of[other], i32::from(there) - i32::from(at))));
        }
    }

    /// A bundle is at most eight registers wide, as an operand is.
    fn bundles(&self) -> Vec<Bundle> {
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

    fn width(&self, bundle: &Bundle) -> u8 {
        bundle.iter().map(|&(web, offset)| offset + self.all[web].size).max().unwrap_or(0)
    }

    /// The one with the fewest collisions, and then with the fewest wishes unmet.
    fn best_base(&self, bundle: &Bundle, taken: &[Units], file: Units) -> Option<u8> {
        let judge = |base: u8| {
            let (mut collisions, mut unmet) = (0, 0.0);
            for &(web, offset) in bundle {
                let (web, start) = (&self.all[web], base + offset);
                let units = Some(span(start, web.size)).filter(|units| start % web.size == 0 && units & !file == 0)?;
                collisions += web.points.iter().filter(|&&point| taken[point] & units != 0).count();
                collisions += usize::from(web.avoid & units != 0);
                unmet += web.wishes.iter().filter(|wish| wish.1 >> start & 1 == 0).map(|wish| wish.0).sum::<f64>();
            }
            Some((base, collisions, unmet))
        };
        let judged = super::by_preference(Units::MAX >> (self.width(bundle) - 1)).filter_map(judge);
        judged.min_by(|a, b| a.1.cmp(&b.1).then(a.2.total_cmp(&b.2))).map(|best| best.0)
    }
}
