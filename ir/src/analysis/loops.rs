//! The loop nesting forest. A loop is named by its header; an irreducible one by the entry that the search met first.

use cranelift_entity::SecondaryMap;

use super::{Cfg, Dominators};
use crate::{Block, ENTRY};

/// A function's loops, each named by its header, and how they nest.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    innermost: SecondaryMap<Block, Option<Block>>,
    parent: SecondaryMap<Block, Option<Block>>,
    depth: SecondaryMap<Block, u32>,
    blocks: SecondaryMap<Block, Vec<Block>>,
    headers: Vec<Block>,
}

impl Loops {
    /// Finds the loops.
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self::default();
        let mut preorder = SecondaryMap::<Block, usize>::new();
        // Each block's way to the outermost loop found around it so far, with path compression.
        let mut outer = SecondaryMap::with_default(ENTRY);
        for (index, &(block, _)) in cfg.preorder.iter().enumerate() {
            (preorder[block], outer[block]) = (index, block);
        }
        // The sources of the edges that enter a loop from outside, at its header or past it.
        let mut entries = SecondaryMap::<Block, Vec<Block>>::new();
        for &(header, _) in cfg.preorder.iter().rev() {
            let (mut stack, mut outside): (Vec<_>, Vec<_>) =
                cfg.predecessors(header).partition(|&source| cfg.is_retreating(source, header));
            if !stack.is_empty() {
                loops.innermost[header] = Some(header);
            }
            while let Some(mut block) = stack.pop() {
                while outer[block] != block {
                    outer[block] = outer[outer[block]];
                    block = outer[block];
                }
                if preorder[block] < preorder[header] || cfg.rpo_index(block) < cfg.rpo_index(header) {
                    outside.push(block);
                } else if block != header {
                    outer[block] = header;
                    *if loops.is_header(block) { &mut loops.parent[block] } else { &mut loops.innermost[block] } =
                        Some(header);
                    stack.append(&mut entries[block]);
                }
            }
            entries[header] = outside;
        }
        for &block in cfg.rpo() {
            if loops.is_header(block) {
                loops.headers.push(block);
                loops.depth[block] = 1 + loops.parent[block].map_or(0, |parent| loops.depth[parent]);
            }
            let mut around = loops.innermost[block];
            loops.depth[block] = around.map_or(0, |header| loops.depth[header]);
            while let Some(header) = around {
                loops.blocks[header].push(block);
                around = loops.parent[header];
            }
        }
        loops
    }

    /// Every header, outer loops before the loops in them.
    pub fn headers(&self) -> &[Block] {
        &self.headers
    }

    /// Whether the block heads a loop.
    pub fn is_header(&self, block: Block) -> bool {
        self.innermost[block] == Some(block)
    }

    /// The innermost loop that holds a block.
    pub fn innermost(&self, block: Block) -> Option<Block> {
        self.innermost[block]
    }

    /// The loop around a loop.
    pub fn parent(&self, header: Block) -> Option<Block> {
        self.parent[header]
    }

    /// How many loops hold a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.depth[block]
    }

    /// A loop's blocks, those of inner loops too, in reverse postorder. The header is first.
    pub fn blocks(&self, header: Block) -> &[Block] {
        &self.blocks[header]
    }

    /// Whether a block lies in a loop, at any depth.
    pub fn contains(&self, header: Block, block: Block) -> bool {
        std::iter::successors(self.innermost[block], |&inner| self.parent[inner])
            .find(|&inner| self.depth[inner] <= self.depth[header])
            == Some(header)
    }

    /// Whether the loop is entered only through its header.
    pub fn is_natural(&self, header: Block, dominators: &Dominators) -> bool {
        self.blocks[header].iter().all(|&block| dominators.dominates(header, block))
    }
}
