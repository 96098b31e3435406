//! The state of each promoted field at each point.
//!
//! Every field has its own chain of states, so a load never has to pass the stores to other fields. A `MemPhi` is
//! made only when a load asks for it, and only in the iterated dominance frontier of the field's stores.

use cranelift_entity::SecondaryMap;
use egg::Id;
use eggress_ir::typed::Op;
use eggress_ir::{Block, Type};
use hashbrown::{HashMap, HashSet};

use super::{FieldId, Graph, Kind, Lowered, Node};
use crate::flow::Flow;

#[derive(Default)]
pub struct States {
    pub writers: SecondaryMap<FieldId, Vec<Block>>,
    /// The last store so far in each block.
    stores: HashMap<(FieldId, Block), Id>,
    changes: SecondaryMap<FieldId, Option<Vec<Change>>>,
    frontiers: Option<SecondaryMap<Block, Vec<Block>>>,
}

/// A block in which a field's state changes, in preorder of the dominator tree.
#[derive(Clone, Copy)]
struct Change {
    block: Block,
    /// The nearest change that dominates this one.
    above: Option<usize>,
    joins: bool,
}

impl States {
    /// The nearest change at or above a block.
    fn nearest(&mut self, flow: &Flow, field: FieldId, block: Block) -> Option<Change> {
        let frontiers = self.frontiers.get_or_insert_with(|| dominance_frontiers(flow));
        let changes = self.changes[field].get_or_insert_with(|| changes(flow, frontiers, &self.writers[field]));
        let order = |block| flow.dominators.subtree(block).start;
        let last = changes.partition_point(|change| order(change.block) <= order(block)).checked_sub(1);
        let mut path = std::iter::successors(last, |&index| changes[index].above).map(|index| changes[index]);
        path.find(|change| flow.dominators.dominates(change.block, block))
    }
}

fn dominance_frontiers(flow: &Flow) -> SecondaryMap<Block, Vec<Block>> {
    let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
    for &join in flow.cfg.rpo() {
        for source in flow.cfg.predecessors(join) {
            for block in std::iter::successors(Some(source), |&block| flow.dominators.parent(block)) {
                if Some(block) == flow.dominators.parent(join) || frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
            }
        }
    }
    frontiers
}

fn changes(flow: &Flow, frontiers: &SecondaryMap<Block, Vec<Block>>, writers: &[Block]) -> Vec<Change> {
    let (mut blocks, mut joins, mut next) = (writers.to_vec(), HashSet::new(), 0);
    blocks.dedup();
    while let Some(&block) = blocks.get(next) {
        blocks.extend(frontiers[block].iter().filter(|&&join| joins.insert(join)));
        next += 1;
    }
    blocks.sort_unstable_by_key(|&block| flow.dominators.subtree(block).start);
    blocks.dedup();
    let mut changes: Vec<Change> = Vec::with_capacity(blocks.len());
    for block in blocks {
        let mut path = std::iter::successors(changes.len().checked_sub(1), |&index| changes[index].above);
        let above = path.find(|&index| flow.dominators.dominates(changes[index].block, block));
        changes.push(Change { block, above, joins: joins.contains(&block) });
    }
    changes
}

impl Graph {
    pub fn store_field(&mut self, field: FieldId, block: Block, value: Id) {
        let state = self.add(Kind::Store, self.ty(value).clone(), &[value]);
        self.context().states.stores.insert((field, block), state);
    }

    /// A load after what has been imported of `block`. The blocks that dominate it must be complete.
    pub fn load_field(&mut self, field: FieldId, block: Block, ty: &Type) -> Id {
        let state = self.state(field, block, ty);
        self.add(Kind::Load, ty.clone(), &[state])
    }

    fn state(&mut self, field: FieldId, mut block: Block, ty: &Type) -> Id {
        let context = self.context();
        let kind = loop {
            if let Some(&store) = context.states.stores.get(&(field, block)) {
                return store;
            }
            match context.states.nearest(&context.flow, field, block) {
                Some(change) if change.block != block => block = change.block,
                Some(change) if change.joins => break Kind::MemPhi(block, field),
                // The block's own store is still to come.
                Some(_) if let Some(parent) = context.flow.dominators.parent(block) => block = parent,
                _ => break Kind::Fresh,
            }
        };
        self.add(kind, ty.clone(), &[])
    }
}

/// A load of a store is its value, a load of a `MemPhi` is a phi of loads, and a load of `Fresh` is undefined.
pub fn lower_load(graph: &mut Graph, node: &Node) -> Lowered {
    if node.kind != Kind::Load {
        return None;
    }
    let state = graph.definition(node.args[0]);
    Some(match state.kind {
        Kind::Store => ("load-store", state.args[0]),
        Kind::MemPhi(block, field) => {
            let flow = graph.context().flow.clone();
            let loads = flow.cfg.predecessors(block).map(|source| graph.load_field(field, source, &node.ty)).collect();
            ("load-memphi", graph.add_phi(block, node.ty.clone(), loads))
        }
        _ => ("load-fresh", graph.op(Op::Undef, node.ty.clone(), &[])),
    })
}
