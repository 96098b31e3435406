//! Which blocks compute a value.
//!
//! A use is best served in the least frequent of its dominators in which the value is available. Uses share a copy
//! where that runs less often than their own copies together, which a walk up the dominator tree decides. Sharing at
//! any price would compute, at an interpreter's dispatch, everything that two of its cases have in common.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Dominators, Frequencies};
use eggress_ir::{Block, Objective};
use smallvec::SmallVec;

use crate::flow::Flow;

/// A block must be this much less frequent to be worth moving code to.
const WORTH_MOVING: f64 = 0.95;

/// What the source computes once becomes two copies only if they run this much less often, and never more copies.
const WORTH_DUPLICATING: f64 = 0.6;

/// A long chain of branches would otherwise reach 0, at which every choice costs the same.
const LEAST_WEIGHT: f64 = 1e-9;

pub type BlockList = SmallVec<[Block; 2]>;

pub struct Placer<'f> {
    dominators: &'f Dominators,
    /// What an instruction costs in each block.
    weight: Frequencies,
    /// The nearest dominator that costs less.
    cheaper: SecondaryMap<Block, Option<Block>>,
}

/// Uses that are neighbours in the dominator tree. Their copies are the tail of the list, from `first` on.
struct Group {
    top: Block,
    first: usize,
    cost: f64,
}

impl<'f> Placer<'f> {
    pub fn new(flow: &'f Flow, objective: Objective) -> Self {
        let mut weight = Frequencies::with_default(1.0);
        if objective == Objective::Speed {
            flow.cfg.rpo().iter().for_each(|&block| weight[block] = flow.frequency[block].max(LEAST_WEIGHT));
        }
        let mut cheaper = SecondaryMap::<Block, Option<Block>>::new();
        for &block in flow.dominators.preorder() {
            let mut above = std::iter::successors(flow.dominators.parent(block), |&above| cheaper[above]);
            cheaper[block] = above.find(|&above| weight[above] < weight[block] * WORTH_MOVING);
        }
        Self { dominators: &flow.dominators, weight, cheaper }
    }

    /// The cheapest block from `late` up to `early`.
    fn cheapest(&self, late: Block, early: Block) -> Block {
        let path = std::iter::successors(Some(late), |&block| self.cheaper[block]);
        path.take_while(|&block| self.dominators.dominates(early, block)).last().unwrap_or(late)
    }

    /// What it costs to serve a use in `late` with something that is available from `early` on, beside computing it
    /// in `late`.
    pub fn relative_cost(&self, late: Block, early: Block) -> f32 {
        (self.weight[self.cheapest(late, early)] / self.weight[late]) as f32
    }

    /// What an instruction costs in the block that serves a use in `late`, if it is available from `early` on.
    pub fn least_weight(&self, late: Block, early: Block) -> f64 {
        self.weight[self.cheapest(late, early)]
    }

    /// The blocks that serve `uses`, none dominating another. `home` is where the source has the value.
    pub fn place(&self, mut uses: BlockList, early: Block, home: Option<Block>) -> BlockList {
        let home = home.filter(|&home| self.dominators.dominates(early, home));
        let is_under_home = |block| home.is_some_and(|home| self.dominators.dominates(home, block));
        let serve = |late: Block| {
            let best = self.cheapest(late, early);
            home.filter(|&home| is_under_home(late) && self.weight[home] * WORTH_MOVING <= self.weight[best])
                .unwrap_or(best)
        };
        self.keep_outermost(&mut uses);
        let (mut copies, mut groups) = (BlockList::new(), SmallVec::<[Group; 4]>::new());
        for next in uses.into_iter().map(Some).chain([None]) {
            // Close the groups that the next use lies outside of.
            while let [.., left, right] = &groups[..] {
                let top = self.dominators.common(left.top, right.top);
                if next.is_some_and(|next| {
                    self.dominators.depth(self.dominators.common(right.top, next)) > self.dominators.depth(top)
                }) {
                    break;
                }
                let (shared, mut merged) = (serve(top), Group { top, first: left.first, cost: left.cost + right.cost });
                let shares = if is_under_home(top) {
                    copies.len() - merged.first > 2 || self.weight[shared] * WORTH_DUPLICATING < merged.cost
                } else {
                    self.weight[shared] < merged.cost * WORTH_MOVING
                };
                if shares {
                    copies.truncate(merged.first);
                    copies.push(shared);
                    merged.cost = self.weight[shared];
                }
                groups.truncate(groups.len() - 2);
                groups.push(merged);
            }
            if let Some(top) = next {
                groups.push(Group { top, first: copies.len(), cost: self.weight[serve(top)] });
                copies.push(serve(top));
            }
        }
        self.keep_outermost(&mut copies);
        copies
    }

    /// Sorts blocks in preorder, and drops those that another dominates.
    fn keep_outermost(&self, blocks: &mut BlockList) {
        blocks.sort_unstable_by_key(|&block| self.dominators.subtree(block).start);
        blocks.dedup_by(|later, kept| self.dominators.dominates(*kept, *later));
    }
}
