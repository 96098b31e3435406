//! From a scheduled e-graph back to typed SSA.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use egg::Id;
use eggress_ir::target::{CostModel, Unit, fits_imm12};
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op, Shape};
use eggress_ir::{BlockData, Edge, Objective, Slot, Type, Value};
use smallvec::SmallVec;

use super::extract::Costs;
use super::{Body, Graph, Kind, Node, Schedule, Step, Values};
use crate::Error;
use crate::facts::sign_extend;

/// Roughly the instructions that a typed node will take. Nodes that only state a need are not allowed.
pub fn typed_cost(costs: CostModel, graph: &Graph, node: &Node) -> Option<f32> {
    use Calc::*;
    let op = match &node.kind {
        Kind::Op(op) => op,
        Kind::Def(..) | Kind::Phi(_) | Kind::Refinement(_) => return Some(0.0),
        _ => return None,
    };
    Some(match *op {
        Op::Const(bits) => {
            let value = if let Type::Int(width) = node.ty { sign_extend(bits, width) } else { bits as i64 };
            // It may be shared, or leave its loop.
            if fits_imm12(value) || !costs.target.holds(&node.ty) { 0.1 } else { costs.constant(value) * 0.5 }
        }
        Op::Calc(calc) => match calc.unflagged() {
            SDiv | UDiv | SRem | URem | SDivW | UDivW | SRemW | URemW => costs.operation(Unit::Divide),
            FDiv | FRem | FSqrt => costs.operation(Unit::FloatDivide),
            // Slightly more than a shift even in bytes, since it has no compressed form.
            Mul | MulHs | MulHu => costs.operation(Unit::Multiply).max(1.1),
            Select => 3.0,
            SExtLow if graph.constant(node.args[1]) != Some(32) => 2.0,
            ZExt | Sle | Ule | Eq | Ne => 1.25,
            _ if calc.shape() == Shape::Member => 4.0,
            // A promise is worth keeping for the loop passes.
            _ if calc != calc.unflagged() => 0.95,
            _ => 1.0,
        },
        _ => 1.0,
    })
}

impl Body {
    /// The function again. `source` gives the edges.
    pub fn export(&self, source: &Function, costs: Costs, objective: Objective) -> Result<Function, Error> {
        let schedule = Schedule::new(self, costs, objective)?;
        let bare = |edge: &Edge| Edge { target: edge.target, args: Vec::new(), weight: edge.weight };
        let blocks = source
            .blocks
            .values()
            .map(|old| BlockData { edges: old.edges.iter().map(bare).collect(), ..BlockData::default() });
        let (signature, blocks) = (self.signature.clone(), blocks.collect());
        let mut function = Function {
            target: source.target,
            signature,
            blocks,
            values: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            names: Default::default(),
        };
        let mut values = Values::new(self);
        let mut slots = SecondaryMap::<Slot, Option<Slot>>::new();
        let mut names = hashbrown::HashMap::new();
        for &(value, id) in self.values.iter().filter(|(value, _)| self.names.offset(*value) > 0) {
            names.entry(self.find(id)).or_insert(self.names.offset(value));
        }
        let name_of = |id: Id| if names.is_empty() { 0 } else { names.get(&self.find(id)).copied().unwrap_or(0) };
        let positions = self.flow.edge_positions();
        for &block in self.flow.dominators.preorder() {
            let phis = schedule.phis[block].iter().map(|&phi| self.phi(phi).id);
            for id in self.blocks[block].params.iter().copied().chain(phis) {
                let value = function.values.push(self.ty(id).clone());
                function.blocks[block].params.push(value);
                function.names.define(value, name_of(id));
                values.define(id, value, block);
            }
            let mut builder = Builder::new(&mut function, block);
            for step in &schedule.steps[block] {
                let (op, args, results) = match step {
                    Step::Value(id, Node { kind: Kind::Op(op), args, .. }) => (op, args, std::slice::from_ref(id)),
                    Step::Value(id, Node { kind: Kind::Refinement(_), args, .. }) => {
                        values.define(*id, values.get(args[0], block), block);
                        continue;
                    }
                    Step::Value(_, node) => return Err(Error::Internal(format!("`{node}` is not an instruction"))),
                    Step::Effect(effect) => (&effect.op, &effect.args, &effect.results[..]),
                };
                builder.loc = step.loc(self, block);
                let op = match *op {
                    Op::SlotAddress(old) => {
                        Op::SlotAddress(*slots[old].get_or_insert_with(|| builder.function.slots.push(self.slots[old])))
                    }
                    _ => op.clone(),
                };
                let scheduled = if let Step::Value(_, node) = step { node.operands().len() } else { args.len() };
                let mut inputs: SmallVec<[Value; 4]> =
                    args[..scheduled].iter().map(|&arg| values.get(arg, block)).collect();
                inputs.extend(args[scheduled..].iter().filter_map(|&arg| self.constant(arg)).map(|n| builder.word(n)));
                let defined = builder.inst(op, &inputs, results.iter().map(|&id| self.ty(id).clone()));
                for (&id, value) in results.iter().zip(defined) {
                    builder.function.names.define(value, name_of(id));
                    if matches!(step, Step::Value(..)) || self.constant(id).is_none() {
                        values.define(id, value, block);
                    }
                }
            }
            for (edge, &position) in function.blocks[block].edges.iter_mut().zip(&positions[block]) {
                let phis = schedule.phis[edge.target].iter();
                edge.args = phis.map(|&phi| values.get(self.phi(phi).operands[position], block)).collect();
            }
        }
        rename_lifetimes(&mut function, &slots);
        function.compact();
        Ok(function)
    }
}

/// Gives lifetime markers their slots' new numbers, and drops those that can no longer save any stack.
fn rename_lifetimes(function: &mut Function, renamed: &SecondaryMap<Slot, Option<Slot>>) {
    let started = |inst: &Inst| if let Op::LifetimeStart(slot) = inst.op { renamed[slot] } else { None };
    let first = function.insts().find_map(started);
    let can_share = function.insts().filter_map(started).any(|slot| Some(slot) != first);
    for block in function.blocks.values_mut() {
        block.insts.retain_mut(|inst| {
            let (Op::LifetimeStart(slot) | Op::LifetimeEnd(slot)) = &mut inst.op else { return true };
            renamed[*slot].filter(|_| can_share).map(|new| *slot = new).is_some()
        });
    }
}
