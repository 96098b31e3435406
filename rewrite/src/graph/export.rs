//! From a scheduled e-graph back to typed SSA.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use eggress_ir::target::{constant_steps, fits_imm12};
use eggress_ir::typed::{Builder, Calc, Function, Op, Shape};
use eggress_ir::{BlockData, Edge, Objective, Slot, Value};
use smallvec::SmallVec;

use super::extract::Costs;
use super::{Body, Graph, Kind, Node, Schedule, Step, Values};
use crate::Error;

/// Roughly the instructions that a typed node will take. Nodes that only state a need are not allowed.
pub fn typed_cost(graph: &Graph, node: &Node) -> Option<f32> {
    use Calc::*;
    let op = match &node.kind {
        Kind::Op(op) => op,
        Kind::Def(..) | Kind::Phi(_) => return Some(0.0),
        _ => return None,
    };
    Some(match *op {
        Op::Const(bits) if fits_imm12(bits as i64) || !node.ty.is_legal() => 0.1,
        Op::Const(bits) => constant_steps(bits as i64).len() as f32 * 0.5,
        Op::Calc(calc) => match calc.unflagged() {
            SDiv | UDiv | SRem | URem | SDivW | UDivW | SRemW | URemW | FDiv | FRem | FSqrt => 20.0,
            Mul | MulHs | MulHu | Select => 3.0,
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
    pub fn export(&self, source: &Function, costs: Costs) -> Result<Function, Error> {
        let schedule = Schedule::new(self, costs, Objective::Speed)?;
        let bare = |edge: &Edge| Edge { target: edge.target, args: Vec::new(), weight: edge.weight };
        let blocks = source
            .blocks
            .values()
            .map(|old| BlockData { edges: old.edges.iter().map(bare).collect(), ..BlockData::default() });
        let (signature, blocks) = (self.signature.clone(), blocks.collect());
        let mut function =
            Function { target: source.target, signature, blocks, values: PrimaryMap::new(), slots: PrimaryMap::new() };
        let mut values = Values::new(self);
        let mut slots = SecondaryMap::<Slot, Option<Slot>>::new();
        let positions = self.flow.edge_positions();
        for &block in self.flow.dominators.preorder() {
            let phis = schedule.phis[block].iter().map(|&phi| self.phi(phi).id);
            for id in self.blocks[block].params.iter().copied().chain(phis) {
                let value = function.values.push(self.ty(id).clone());
                function.blocks[block].params.push(value);
                values.define(id, value, block);
            }
            let mut builder = Builder::new(&mut function, block);
            for step in &schedule.steps[block] {
                let (op, args, results) = match step {
                    Step::Value(id, Node { kind: Kind::Op(op), args, .. }) => (op, args, std::slice::from_ref(id)),
                    Step::Value(_, node) => return Err(Error::Internal(format!("`{node}` is not an instruction"))),
                    Step::Effect(effect) => (&effect.op, &effect.args, &effect.results[..]),
                };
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
        function.compact();
        Ok(function)
    }
}
