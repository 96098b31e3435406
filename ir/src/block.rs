//! The control-flow graph that typed and machine functions share.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

/// A basic block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "^");

/// An SSA value; in machine IR, a virtual register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "%");

/// An area of the stack frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "$");

/// The first block. No edge leads to it.
pub const ENTRY: Block = Block(0);

/// A function's blocks, with instructions of type `I`.
pub type Blocks<I> = PrimaryMap<Block, BlockData<I>>;

/// The contents of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockData<I> {
    /// What it has in place of phis.
    pub params: Vec<Value>,
    /// The last instruction is the terminator, which chooses among `edges`.
    pub insts: Vec<I>,
    /// Where its terminator can go.
    pub edges: Vec<Edge>,
}

impl<I> Default for BlockData<I> {
    fn default() -> Self {
        Self { params: Vec::new(), insts: Vec::new(), edges: Vec::new() }
    }
}

impl<I> BlockData<I> {
    /// The last instruction.
    pub fn terminator(&self) -> &I {
        self.insts.last().expect("a block ends in a terminator")
    }

    /// The last instruction, to change.
    pub fn terminator_mut(&mut self) -> &mut I {
        self.insts.last_mut().expect("a block ends in a terminator")
    }

    /// The instructions before the terminator.
    pub fn body(&self) -> &[I] {
        &self.insts[..self.insts.len().saturating_sub(1)]
    }

    /// The target of each edge.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> + '_ {
        self.edges.iter().map(|edge| edge.target)
    }
}

/// A way from one block to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The block that it leads to.
    pub target: Block,
    /// The values of that block's parameters.
    pub args: Vec<Value>,
    /// How often the edge is taken, relative to its block's other edges. All zero means unknown.
    pub weight: u32,
}

impl Edge {
    /// An edge without a weight.
    pub fn new(target: Block, args: Vec<Value>) -> Self {
        Self { target, args, weight: 0 }
    }
}

/// Drops the blocks that the entry does not reach, and keeps the order of the rest.
pub fn remove_unreachable_blocks<I>(blocks: &mut Blocks<I>) {
    let mut reached = SecondaryMap::<Block, bool>::with_capacity(blocks.len());
    let mut stack = vec![ENTRY];
    while let Some(block) = stack.pop() {
        if !std::mem::replace(&mut reached[block], true) {
            stack.extend(blocks[block].successors());
        }
    }
    if blocks.keys().all(|block| reached[block]) {
        return;
    }
    let mut renamed = SecondaryMap::with_default(ENTRY);
    for (block, data) in std::mem::take(blocks) {
        if reached[block] {
            renamed[block] = blocks.push(data);
        }
    }
    for edge in blocks.values_mut().flat_map(|data| &mut data.edges) {
        edge.target = renamed[edge.target];
    }
}
