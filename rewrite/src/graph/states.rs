//! The state of each promoted field at each point.
//!
//! Every field has its own chain of states, so a load never has to pass the stores to other fields. A `MemPhi` is
//! made only when a load asks for it, and only in the iterated dominance frontier of the field's stores. To the rules
//! of `memory.rules`, a field is a memory of its own with one address, `Field`, and each store overwrites all of it.

use cranelift_entity::SecondaryMap;
use egg::Id;

use eggress_ir::{Block, Type};
use hashbrown::{HashMap, HashSet};

use super::{FieldId, Graph, Kind, Node};
use crate::flow::Flow;

#[derive(Default)]
pub struct States {
    pub writers: SecondaryMap<FieldId, Vec<Block>>,
    /// The last store so far in each block.
    stores: HashMap<(FieldId, Block), Id>,
    changes: SecondaryMap<FieldId, Option<Vec<Change>>>,
    frontiers: Option<SecondaryMap<Block, Vec<Block>>>,
    operands: Option<(Id, Id)>,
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
        let (before, address) = self.field_operands();
        let state = self.add(Kind::Store, self.ty(value).clone(), &[before, address, value]);
        self.context().states.stores.insert((field, block), state);
    }

    /// A load after what has been imported of `block`. The blocks that dominate it must be complete.
    pub fn load_field(&mut self, field: FieldId, block: Block, ty: &Type) -> Id {
        let state = self.state(field, block, ty);
        let (_, address) = self.field_operands();
        self.add(Kind::Load, ty.clone(), &[state, address])
    }

    /// The state that every store to a field starts from, and every field's address.
    fn field_operands(&mut self) -> (Id, Id) {
        if let Some(operands) = self.context().states.operands {
            return operands;
        }
        let operands = (self.add_state(Kind::Fresh, &[]), self.add(Kind::Field, self.word_type(), &[]));
        *self.context().states.operands.insert(operands)
    }

    /// Whether a state is that of a field.
    pub(crate) fn is_field(&self, state: Id) -> bool {
        matches!(self.definition(state).kind, Kind::Fresh | Kind::Store | Kind::MemPhi(..))
    }

    /// The block of a `Phi` or a `MemPhi`.
    pub(crate) fn block_of_phi(&self, phi: &Node) -> Block {
        match phi.kind {
            Kind::Phi(phi) => self.phi(phi).block,
            Kind::MemPhi(block, _) => block,
            _ => unreachable!("`{phi}` is no phi"),
        }
    }

    /// Its operand on one of that block's incoming edges.
    pub(crate) fn operand_of_phi(&mut self, phi: &Node, edge: usize) -> Id {
        match phi.kind {
            Kind::Phi(phi) => self.phi(phi).operands[edge],
            Kind::MemPhi(block, field) => {
                let (source, _) = self.context().flow.cfg.incoming(block)[edge];
                self.state(field, source, &phi.ty)
            }
            _ => unreachable!("`{phi}` is no phi"),
        }
    }

    /// Whether the rules have left a load of a field without a value.
    pub(crate) fn has_unresolved_load(&self) -> bool {
        let is_stuck = |&id: &Id| {
            let node = self.node(id);
            let is_whole_field =
                || self.definition(node.args[1]).kind == Kind::Field && *self.ty(node.args[0]) == node.ty;
            node.kind == Kind::Load && is_whole_field() && self.nodes(id).iter().all(|node| node.kind == Kind::Load)
        };
        self.egraph.analysis.waiting.iter().any(is_stuck)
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
