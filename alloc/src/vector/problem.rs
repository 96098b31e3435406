//! All that is known of a function's vector values before any decision.

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::Function;
use eggress_ir::target::RegSet;
use eggress_ir::{Block, Objective};

use super::pieces::{Piece, Pieces};
use super::steps::{Step, Steps};
use super::{Units, units_of};
use crate::sets::Partition;
use crate::{Options, Weights};

/// What one edge hands over: for each piece that is live at its target, the piece that it was before.
#[derive(Clone)]
pub struct Handover {
    pub target: Block,
    pub pairs: Vec<(Option<Piece>, Piece)>,
}

pub struct Problem {
    pub cfg: Cfg,
    pub loops: Loops,
    pub pieces: Pieces,
    pub steps: Steps,
    pub handovers: SecondaryMap<Block, Vec<Handover>>,
    /// The blocks that decide for themselves where their pieces lie. Any other goes on from its one predecessor.
    pub joins: SecondaryMap<Block, bool>,
    pub frequency: SecondaryMap<Block, f64>,
    /// The number of each piece's spill slot. An argument shares its parameter's where it can.
    pub slots: SecondaryMap<Piece, usize>,
    pub file: Units,
    weights: Weights,
    objective: Objective,
}

impl Problem {
    pub fn new(function: &Function, options: &Options) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let (loops, pieces) = (Loops::new(&cfg), Pieces::new(function, &cfg));
        let file =
            if (options.registers & RegSet::VECTORS).is_empty() { Units::MAX } else { units_of(options.registers) };
        let steps = Steps::new(function, &cfg, &pieces, file);
        let measured = frequencies(&function.blocks, &cfg, &loops);
        let (mut handovers, mut joins, mut frequency) = (SecondaryMap::new(), SecondaryMap::new(), SecondaryMap::new());
        for (block, data) in &function.blocks {
            let handover = |edge: &eggress_ir::Edge| Handover {
                target: edge.target,
                pairs: steps.carried(function, &pieces, edge),
            };
            handovers[block] = data.edges.iter().map(handover).collect();
            joins[block] = cfg.incoming(block).len() > 1 || !data.params.is_empty();
            frequency[block] = if options.objective == Objective::Speed { measured[block] } else { 1.0 };
        }
        let (weights, objective, slots) = (options.weights, options.objective, SecondaryMap::new());
        let mut problem =
            Self { cfg, loops, pieces, steps, handovers, joins, frequency, slots, file, weights, objective };

        let mut pairs = problem.renamings();
        pairs.retain(|(_, (source, _))| !function.calls_returns_twice() && !problem.has_recipe(Piece::new(*source)));
        let mut sharing = problem.coalesce(pairs);
        problem.pieces.sizes.keys().for_each(|piece| problem.slots[piece] = sharing.find(piece.index()));
        problem
    }

    /// Each argument and its parameter, with the frequency of the edge.
    fn renamings(&self) -> Vec<(f64, (usize, usize))> {
        let mut pairs = Vec::new();
        for &block in self.cfg.rpo() {
            let all = self.handovers[block].iter().flat_map(|handover| &handover.pairs);
            let renamed = all.filter_map(|&(source, piece)| Some((source.filter(|&source| source != piece)?, piece)));
            pairs.extend(renamed.map(|(source, piece)| (self.frequency[block], (source.index(), piece.index()))));
        }
        pairs
    }

    /// Unites pairs of pieces, as far as no two of a set are live at once.
    fn coalesce(&self, pairs: Vec<(f64, (usize, usize))>) -> Partition {
        let crowds = self.cfg.rpo().iter().flat_map(|&block| {
            let after = |step: &Step| step.live.iter().copied().chain(step.written()).collect::<Vec<_>>();
            [self.steps.live_in[block].iter().copied().collect()]
                .into_iter()
                .chain(self.steps.of[block].iter().map(after))
        });
        let extents = (0..)
            .zip(crowds)
            .flat_map(|(point, crowd)| crowd.into_iter().map(move |piece| (piece.index(), point..point + 1)));
        let mut partition = Partition::new(self.pieces.sizes.len());
        partition.coalesce(pairs, extents);
        partition
    }

    pub fn has_recipe(&self, piece: Piece) -> bool {
        self.pieces.recipes[piece].is_some()
    }

    /// A group takes as long as its registers would singly, but is one instruction.
    fn price(&self, weight: f64, size: u8) -> f64 {
        if self.objective == Objective::Speed { weight * f64::from(size) } else { 4.0 }
    }

    pub fn copy_price(&self, size: u8) -> f64 {
        self.price(self.weights.copy, size)
    }

    pub fn load_price(&self, size: u8) -> f64 {
        self.price(self.weights.load, size)
    }

    pub fn store_price(&self, size: u8) -> f64 {
        self.price(self.weights.store, size)
    }

    /// Of bringing a piece back into registers.
    pub fn restore_price(&self, piece: Piece) -> f64 {
        let size = self.pieces.sizes[piece];
        if self.has_recipe(piece) { self.copy_price(size) } else { self.load_price(size) }
    }
}
