//! Replacing instructions by sequences that may have control flow of their own.

use cranelift_entity::SecondaryMap;
use eggress_ir::typed::{Builder, Function, Inst};
use eggress_ir::{Edge, Value};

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
