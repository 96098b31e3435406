//! Predecessors and depth-first orders.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Blocks, ENTRY};

/// Only blocks that the entry reaches appear in it.
#[derive(Clone, Debug)]
pub struct Cfg {
    incoming: SecondaryMap<Block, SmallVec<[(Block, u32); 2]>>,
    /// Each block with its parent in the depth-first tree, in preorder.
    pub(super) preorder: Vec<(Block, Block)>,
    rpo: Vec<Block>,
    rpo_index: SecondaryMap<Block, u32>,
}

impl Cfg {
    /// Finds the edges and the order of some blocks.
    pub fn new<I>(blocks: &Blocks<I>) -> Self {
        let mut seen = SecondaryMap::<Block, bool>::with_capacity(blocks.len());
        let (mut preorder, mut rpo) = (vec![(ENTRY, ENTRY)], Vec::with_capacity(blocks.len()));
        // Last edge first, so that a block's first successor follows it in reverse postorder.
        let mut stack = vec![(ENTRY, blocks[ENTRY].successors().rev())];
        seen[ENTRY] = true;
        while let Some((block, successors)) = stack.last_mut() {
            if let Some(next) = successors.find(|&next| !seen[next]) {
                seen[next] = true;
                preorder.push((next, *block));
                stack.push((next, blocks[next].successors().rev()));
            } else {
                rpo.push(*block);
                stack.pop();
            }
        }
        rpo.reverse();
        let mut incoming = SecondaryMap::<_, SmallVec<_>>::with_capacity(blocks.len());
        let mut rpo_index = SecondaryMap::with_default(u32::MAX);
        for (index, &block) in rpo.iter().enumerate() {
            rpo_index[block] = index as u32;
            for (edge, target) in blocks[block].successors().enumerate() {
                incoming[target].push((block, edge as u32));
            }
        }
        Self { incoming, preorder, rpo, rpo_index }
    }

    /// The blocks in reverse postorder.
    pub fn rpo(&self) -> &[Block] {
        &self.rpo
    }

    /// A block's place in reverse postorder.
    pub fn rpo_index(&self, block: Block) -> usize {
        self.rpo_index[block] as usize
    }

    /// Whether a path leads to the block from the entry.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rpo_index[block] != u32::MAX
    }

    /// The edges into a block, each as its source and its number there, in reverse postorder of the sources.
    pub fn incoming(&self, block: Block) -> &[(Block, u32)] {
        &self.incoming[block]
    }

    /// One entry per incoming edge.
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        self.incoming[block].iter().map(|&(source, _)| source)
    }

    /// Whether an edge between these blocks closes a cycle.
    pub fn is_retreating(&self, from: Block, to: Block) -> bool {
        self.rpo_index[to] <= self.rpo_index[from]
    }
}
