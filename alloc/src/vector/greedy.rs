//! A placement without a solver: at each step, the pieces that are read soonest stay.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;
use hashbrown::HashMap;

use super::Placement;
use super::pieces::Piece;
use super::problem::Problem;
use super::steps::Capacity;

struct Greedy<'p> {
    problem: &'p Problem,
    /// How often each piece is read.
    heat: SecondaryMap<Piece, f64>,
    at_end: SecondaryMap<Block, BTreeSet<Piece>>,
    placement: Placement,
}

pub fn place(problem: &Problem) -> Placement {
    let mut greedy =
        Greedy { problem, heat: SecondaryMap::new(), at_end: SecondaryMap::new(), placement: Placement::default() };
    for &block in problem.cfg.rpo() {
        let read = problem.steps.of[block].iter().flat_map(|step| step.read());
        read.for_each(|piece| greedy.heat[piece] += problem.frequency[block]);
    }
    problem.cfg.rpo().iter().for_each(|&block| greedy.block(block));
    greedy.placement
}

impl Greedy<'_> {
    fn block(&mut self, block: Block) {
        let (problem, steps) = (self.problem, &self.problem.steps.of[block]);
        let mut readers: HashMap<Piece, Vec<usize>> = HashMap::new();
        for (position, step) in steps.iter().enumerate().rev() {
            step.read().into_iter().for_each(|piece| readers.entry(piece).or_default().push(position));
        }
        let whole = [Capacity { room: problem.file.count_ones(), exempt: BTreeSet::new() }];
        let arriving = self.arriving(block);
        let mut resident = self.most_urgent(arriving, &whole, &readers);
        self.placement.resident[block] = resident.clone();
        for step in steps {
            let read = step.read();
            read.iter().for_each(|piece| _ = readers.get_mut(piece).and_then(Vec::pop));
            resident.retain(|piece| !read.contains(piece));
            resident.extend(read);
            resident.retain(|&piece| step.is_live(piece));
            resident = self.most_urgent(resident, &step.limits, &readers);
            self.placement.kept[block].push(resident.clone());
            resident.extend(step.written());
        }
        self.at_end[block] = resident.into_iter().collect();
    }

    /// The pieces that are worth having in registers at the start of a block.
    fn arriving(&mut self, block: Block) -> Vec<Piece> {
        let problem = self.problem;
        let earlier = problem.cfg.incoming(block).iter().filter(|edge| !problem.cfg.is_retreating(edge.0, block));
        let hottest = earlier.max_by(|a, b| problem.frequency[a.0].total_cmp(&problem.frequency[b.0]));
        let Some(&(from, edge)) = hottest else { return Vec::new() };
        let pairs = problem.handovers[from][edge as usize].pairs.iter();
        let is_resident = |source: Option<Piece>| source.is_none_or(|source| self.at_end[from].contains(&source));
        if !problem.loops.is_header(block) {
            return pairs.filter(|pair| is_resident(pair.0)).map(|pair| pair.1).collect();
        }
        let inside = || problem.loops.blocks(block).iter().flat_map(|&inner| &problem.steps.of[inner]);
        let read: BTreeSet<Piece> = inside().flat_map(|step| step.read()).collect();
        let is_crowded = inside().any(|step| !step.limits.is_empty());
        if is_crowded {
            // Whatever the loop evicts of these is then stored once, ahead of it.
            self.placement.stored[block] =
                pairs.clone().filter(|pair| pair.0 == Some(pair.1)).map(|pair| pair.1).collect();
        }
        let stays = |source, piece| !is_crowded && (is_resident(source) || source != Some(piece));
        pairs.filter(|&&(source, piece)| read.contains(&piece) || stays(source, piece)).map(|pair| pair.1).collect()
    }

    fn most_urgent(
        &self,
        mut pieces: Vec<Piece>,
        limits: &[Capacity],
        readers: &HashMap<Piece, Vec<usize>>,
    ) -> Vec<Piece> {
        let next =
            |piece: &Piece| readers.get(piece).and_then(|positions| positions.last()).map_or(usize::MAX, |&at| at);
        pieces.sort_by(|a, b| next(a).cmp(&next(b)).then(self.heat[*b].total_cmp(&self.heat[*a])));
        let mut rooms: Vec<u32> = limits.iter().map(|limit| limit.room).collect();
        pieces.retain(|piece| {
            let size =
                |limit: &Capacity| if limit.exempt.contains(piece) { 0 } else { self.problem.pieces.total([*piece]) };
            let left: Option<Vec<u32>> =
                rooms.iter().zip(limits).map(|(room, limit)| room.checked_sub(size(limit))).collect();
            left.map(|left| rooms = left).is_some()
        });
        pieces
    }
}
