//! Which accesses to unpromoted memory can meet.

use egg::Id;
use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Aliasing, Type};

use super::{Graph, Kind, Node};
use crate::facts::mask;

/// How many constants are followed from an address to its base.
const MAX_OFFSETS: usize = 4;

/// A value of a type at `base + offset`.
#[derive(Clone)]
pub struct Cell {
    pub base: Id,
    pub offset: u64,
    pub ty: Type,
    pub aliasing: Aliasing,
}

impl Graph {
    pub fn cell(&self, address: Id, ty: &Type, aliasing: Aliasing) -> Cell {
        let (mut base, mut offset) = (address, 0u64);
        for _ in 0..MAX_OFFSETS {
            let node = self.definition(base);
            let (Some(Calc::Add | Calc::AddNsw), &[inner, constant]) = (node.calc(), &node.args[..]) else { break };
            let Some(constant) = self.constant(constant) else { break };
            (base, offset) = (inner, offset.wrapping_add(constant as u64));
        }
        Cell { base, offset: offset & mask(self.xlen()), ty: ty.clone(), aliasing }
    }

    /// The cell of a `Read`, a `Write` or a `Seen`.
    pub fn cell_of_node(&self, node: &Node) -> Cell {
        match node.kind {
            Kind::Read(_, access) => self.cell(node.args[1], &node.ty, access.aliasing),
            Kind::Write(aliasing) | Kind::Seen(aliasing) => self.cell(node.args[1], self.ty(node.args[2]), aliasing),
            _ => unreachable!("`{node}` touches no memory"),
        }
    }

    pub fn is_same_cell(&self, a: &Cell, b: &Cell) -> bool {
        self.find(a.base) == self.find(b.base) && a.offset == b.offset && a.ty == b.ty
    }

    /// Whether two cells have no byte in common.
    pub fn are_apart(&self, a: &Cell, b: &Cell) -> bool {
        if self.find(a.base) == self.find(b.base) {
            // Addresses wrap, so each must lie beyond the other.
            let distance = |from: &Cell, to: &Cell| to.offset.wrapping_sub(from.offset) & mask(self.xlen());
            return distance(a, b) >= a.ty.store_size() && distance(b, a) >= b.ty.store_size();
        }
        let slot = |cell: &Cell| {
            let Kind::Op(Op::SlotAddress(slot)) = self.definition(cell.base).kind else { return None };
            let end = cell.offset.saturating_add(cell.ty.store_size());
            (end <= self.egraph.analysis.memory.slot_sizes[slot]).then_some(slot)
        };
        let is_global = |cell: &Cell| matches!(self.definition(cell.base).kind, Kind::Op(Op::Address(_)));
        a.aliasing.is_apart_from(b.aliasing)
            || match (slot(a), slot(b)) {
                (Some(one), Some(other)) => one != other,
                (Some(_), None) => is_global(b),
                (None, Some(_)) => is_global(a),
                (None, None) => false,
            }
    }

    /// Whether a load sees nothing of an earlier store.
    pub fn cannot_read(&self, load: &Cell, store: &Cell) -> bool {
        load.aliasing.cannot_read(store.aliasing) || self.are_apart(load, store)
    }
}
