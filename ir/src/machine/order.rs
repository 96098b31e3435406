//! New places for instructions, stated so that they can be checked before they are applied.

use cranelift_entity::SecondaryMap;

use super::Function;
use crate::Block;

/// A new order for the instructions of each block, as their old indices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order(SecondaryMap<Block, Vec<u32>>);

impl Order {
    /// Lists the present position of each of a block's instructions, in the order in which they are to run.
    pub fn set(&mut self, block: Block, positions: Vec<u32>) {
        self.0[block] = positions;
    }

    /// The blocks that have an order. The others stay as they are.
    pub fn blocks(&self) -> impl Iterator<Item = (Block, &[u32])> {
        self.0.iter().filter(|(_, positions)| !positions.is_empty()).map(|(block, positions)| (block, &positions[..]))
    }

    /// # Panics
    ///
    /// If a position is listed twice, or is not in its block.
    pub fn apply(&self, function: &mut Function) {
        for (block, positions) in self.blocks() {
            let insts = &mut function.blocks[block].insts;
            let mut old: Vec<_> = insts.drain(..).map(Some).collect();
            insts.extend(positions.iter().map(|&at| old[at as usize].take().expect("a position is listed once")));
        }
    }
}

/// Instructions that move from a block to just before the terminator of its only predecessor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hoist {
    /// The block that the work leaves.
    pub from: Block,
    /// The block that it joins.
    pub to: Block,
    /// In rising order.
    pub positions: Vec<u32>,
}

impl Hoist {
    /// Makes the move.
    pub fn apply(&self, function: &mut Function) {
        for (gone, &position) in self.positions.iter().enumerate() {
            let inst = function.blocks[self.from].insts.remove(position as usize - gone);
            let insts = &mut function.blocks[self.to].insts;
            insts.insert(insts.len() - 1, inst);
        }
    }
}
