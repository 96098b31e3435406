//! Edits that add blocks: instructions become sequences with control flow, and edges get a place for code.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, edge_probabilities};
use eggress_ir::typed::{Builder, Function, Inst, Op};
use eggress_ir::{Edge, Value};

use super::Flow;

/// Values that stand for other values until the uses are updated.
#[derive(Default)]
pub struct Aliases(SecondaryMap<Value, Option<Value>>);

impl Aliases {
    pub fn set(&mut self, old: Value, new: Value) {
        self.0[old] = Some(self.resolve(new));
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value] {
            value = next;
        }
        value
    }

    /// Updates the uses, and compacts the function.
    pub fn apply(self, function: &mut Function) {
        function.map_uses(|value| self.resolve(value));
        function.compact();
    }
}

/// Replaces each instruction that `wanted` picks by what `write` appends, and its results by what `write` returns.
/// `write` may leave the builder in a new block. For a terminator it gets the edges, and must terminate what it makes.
/// Returns whether anything was picked.
pub fn expand(
    function: &mut Function,
    wanted: impl Fn(&Function, &Inst) -> bool,
    mut write: impl FnMut(&mut Builder, &Inst, Vec<Edge>) -> Vec<Value>,
) -> bool {
    let (mut aliases, mut changed) = (Aliases::default(), false);
    for block in function.blocks.keys() {
        if !function.blocks[block].insts.iter().any(|inst| wanted(function, inst)) {
            continue;
        }
        changed = true;
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut edges = std::mem::take(&mut function.blocks[block].edges);
        let mut builder = Builder::new(function, block);
        for inst in insts {
            let edges = if inst.op.is_terminator() { std::mem::take(&mut edges) } else { Vec::new() };
            if wanted(builder.function, &inst) {
                builder.loc = inst.loc;
                inst.results
                    .iter()
                    .zip(write(&mut builder, &inst, edges))
                    .for_each(|(&old, new)| aliases.set(old, new));
            } else {
                builder.push(inst);
                builder.function.blocks[builder.block].edges = edges;
            }
        }
    }
    if changed {
        aliases.apply(function);
    }
    changed
}

/// Gives each loop header one predecessor outside the loop, which only jumps: the place for what leaves the loop.
pub fn add_preheaders(function: &mut Function) {
    let cfg = Cfg::new(&function.blocks);
    for &header in cfg.rpo() {
        let (back, entries): (Vec<_>, Vec<_>) =
            cfg.incoming(header).iter().partition(|edge| cfg.is_retreating(edge.0, header));
        if back.is_empty() || matches!(entries[..], [(only, _)] if function.blocks[only].terminator().op == Op::Jump) {
            continue;
        }
        let mut args: Vec<Value> = function.blocks[entries[0].0].edges[entries[0].1 as usize].args.clone();
        let merges = entries.len() > 1;
        let types: Vec<_> = args.iter().filter(|_| merges).map(|&arg| function.values[arg].clone()).collect();
        let preheader = function.add_block(types);
        for (source, edge) in entries {
            let edge = &mut function.blocks[source].edges[edge as usize];
            edge.target = preheader;
            edge.args.retain(|_| merges);
        }
        if merges {
            args.clone_from(&function.blocks[preheader].params);
        }
        Builder::new(function, preheader).jump(header, &args);
    }
}

/// Computing an argument on its edge adds a jump there, which pays if the edge is taken less than half of the time.
const RARE_EDGE: f64 = 0.45;

/// Gives each rare edge with arguments a block of its own, into which placement can sink them.
pub fn split_rare_edges(function: &mut Function) {
    let flow = Flow::new(function);
    for &block in flow.cfg.rpo() {
        for (index, probability) in edge_probabilities(&flow.weighted[block].edges).enumerate() {
            let edge = &function.blocks[block].edges[index];
            if probability < RARE_EDGE && !edge.args.is_empty() {
                let own = Edge { weight: edge.weight, ..Edge::new(function.add_block([]), Vec::new()) };
                let source = own.target;
                let Edge { target, args, .. } = std::mem::replace(&mut function.blocks[block].edges[index], own);
                Builder::new(function, source).jump(target, &args);
            }
        }
    }
}
