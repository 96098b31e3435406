//! The checker's own view of the control-flow graph: dominators by Cooper, Harvey and Kennedy's iteration.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::Inst;
use eggress_ir::{Block, Blocks, ENTRY};
use smallvec::SmallVec;

pub type BlockList = SmallVec<[Block; 2]>;

/// Only the blocks that the entry reaches are in it.
pub struct Graph {
    /// Reverse postorder.
    pub order: Vec<Block>,
    /// A block's position in `order`. A dominator's is lower.
    pub rank: SecondaryMap<Block, u32>,
    /// The source and the number of each edge into a block, by the rank of the sources.
    pub incoming: SecondaryMap<Block, SmallVec<[(Block, u32); 2]>>,
    /// The dominator tree.
    pub children: SecondaryMap<Block, BlockList>,
    pub frontier: SecondaryMap<Block, BlockList>,
}

impl Graph {
    pub fn new(blocks: &Blocks<Inst>) -> Self {
        let mut graph = Self {
            order: reverse_postorder(blocks),
            rank: SecondaryMap::new(),
            incoming: SecondaryMap::new(),
            children: SecondaryMap::new(),
            frontier: SecondaryMap::new(),
        };
        for (rank, &block) in graph.order.iter().enumerate() {
            graph.rank[block] = rank as u32;
            for (edge, target) in blocks[block].successors().enumerate() {
                graph.incoming[target].push((block, edge as u32));
            }
        }
        let parent = graph.immediate_dominators();
        for &block in &graph.order[1..] {
            graph.children[parent[block]].push(block);
            for &(mut runner, _) in &graph.incoming[block] {
                while runner != parent[block] && graph.frontier[runner].last() != Some(&block) {
                    graph.frontier[runner].push(block);
                    runner = parent[runner];
                }
            }
        }
        graph
    }

    fn immediate_dominators(&self) -> SecondaryMap<Block, Block> {
        let mut parent = SecondaryMap::with_default(ENTRY);
        // Marks the blocks already known to lie under the current candidate, so that a wide join stays linear.
        let mut visit = SecondaryMap::<Block, u64>::new();
        let (mut stamp, mut first_round, mut changed) = (0, true, true);
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                stamp += 1;
                let sources = self.incoming[block].iter().map(|&(source, _)| source);
                let known = sources.filter(|&source| !first_round || self.rank[source] < self.rank[block]);
                let common = known.reduce(|mut candidate, mut source| {
                    while candidate != source && visit[source] != stamp {
                        let deeper =
                            if self.rank[source] > self.rank[candidate] { &mut source } else { &mut candidate };
                        visit[*deeper] = stamp;
                        *deeper = parent[*deeper];
                    }
                    candidate
                });
                let common = common.expect("a reached block has a predecessor before it");
                changed |= std::mem::replace(&mut parent[block], common) != common;
            }
            changed |= std::mem::take(&mut first_round);
        }
        parent
    }
}

fn reverse_postorder(blocks: &Blocks<Inst>) -> Vec<Block> {
    let mut seen = SecondaryMap::<Block, bool>::with_capacity(blocks.len());
    let mut order = Vec::with_capacity(blocks.len());
    let mut stack = vec![(ENTRY, blocks[ENTRY].edges.iter())];
    while let Some((block, edges)) = stack.last_mut() {
        match edges.find(|edge| !std::mem::replace(&mut seen[edge.target], true)) {
            Some(edge) => stack.push((edge.target, blocks[edge.target].edges.iter())),
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
