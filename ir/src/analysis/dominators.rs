//! The dominator tree, by the Semi-NCA algorithm.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::{Block, ENTRY};

#[derive(Clone, Copy, Debug)]
struct Node {
    parent: Block,
    /// A far ancestor, in skew-binary steps, so that searches up the tree take logarithmic time.
    jump: Block,
    depth: u32,
    /// The subtree is `start..start + size` of the preorder.
    start: u32,
    size: u32,
}

/// Queries take reachable blocks.
#[derive(Clone, Debug)]
pub struct Dominators {
    nodes: SecondaryMap<Block, Node>,
    preorder: Vec<Block>,
}

impl Dominators {
    /// Builds the tree.
    pub fn new(cfg: &Cfg) -> Self {
        let mut number = SecondaryMap::<Block, usize>::new();
        for (index, &(block, _)) in cfg.preorder.iter().enumerate() {
            number[block] = index;
        }
        let semi = semidominators(cfg, &number);
        let root = Node { parent: ENTRY, jump: ENTRY, depth: 0, start: 0, size: 1 };
        let mut tree = Self { nodes: SecondaryMap::with_default(root), preorder: vec![ENTRY; semi.len()] };
        for (index, &(block, above)) in cfg.preorder.iter().enumerate().skip(1) {
            let parent = tree.nearest(above, |ancestor| number[ancestor] <= semi[index]);
            let near = tree.nodes[parent];
            let far = tree.nodes[near.jump];
            let jump = if near.depth - far.depth == far.depth - tree.depth(far.jump) { far.jump } else { parent };
            tree.nodes[block] = Node { parent, jump, depth: near.depth + 1, ..root };
        }
        for &block in cfg.rpo()[1..].iter().rev() {
            let Node { parent, size, .. } = tree.nodes[block];
            tree.nodes[parent].size += size;
        }
        let mut used = SecondaryMap::<Block, u32>::with_default(1);
        for &block in &cfg.rpo()[1..] {
            let Node { parent, size, .. } = tree.nodes[block];
            let start = tree.nodes[parent].start + used[parent];
            used[parent] += size;
            tree.nodes[block].start = start;
            tree.preorder[start as usize] = block;
        }
        tree
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        (block != ENTRY).then(|| self.nodes[block].parent)
    }

    /// How many blocks strictly dominate this one.
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// The blocks in preorder of the tree, with siblings in reverse postorder.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The part of [`preorder`](Self::preorder) that a block dominates. The block itself comes first.
    pub fn subtree(&self, block: Block) -> Range<usize> {
        let node = &self.nodes[block];
        node.start as usize..(node.start + node.size) as usize
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.subtree(above).contains(&(self.nodes[below].start as usize))
    }

    /// The deepest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        self.nearest(a, |ancestor| self.dominates(ancestor, b))
    }

    /// The deepest dominator of `block` that passes `test`, which must hold from there up to the entry.
    pub fn nearest(&self, mut block: Block, test: impl Fn(Block) -> bool) -> Block {
        while !test(block) {
            let node = &self.nodes[block];
            block = if test(node.jump) { node.parent } else { node.jump };
        }
        block
    }
}

/// For each block in depth-first preorder, the number of its semidominator.
fn semidominators(cfg: &Cfg, number: &SecondaryMap<Block, usize>) -> Vec<usize> {
    let mut link: Vec<usize> = cfg.preorder.iter().map(|&(_, parent)| number[parent]).collect();
    let mut semi: Vec<usize> = (0..link.len()).collect();
    // The least semidominator on the compressed path from each finished block up to its link.
    let mut least = semi.clone();
    let mut path = Vec::new();
    for index in (1..link.len()).rev() {
        for source in cfg.predecessors(cfg.preorder[index].0).map(|source| number[source]) {
            let mut top = source;
            while top > index && link[top] > index {
                path.push(top);
                top = link[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[top]);
                link[below] = link[top];
                top = below;
            }
            semi[index] = semi[index].min(least[source]);
        }
        least[index] = semi[index];
    }
    semi
}
