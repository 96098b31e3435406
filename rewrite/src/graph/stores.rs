//! Drops the stores that nothing observes, once saturation has shown which loads remain.
//!
//! - A store of what the cell already holds changes nothing.
//! - Nor does one that its block overwrites before anything may read it.
//! - A loop that stores to a cell in each round, and touches it in no other way, need only store at its exits.

use eggress_ir::Block;
use eggress_ir::typed::Op;

use super::alias::Cell;
use super::{Body, Effect, LoadRules};

/// How many later stores of a block are remembered.
const MAX_OVERWRITTEN: usize = 24;
/// A loop with more effects keeps its stores, since each is compared with all.
const MAX_LOOP_EFFECTS: usize = 64;

impl Body {
    pub fn drop_dead_stores(&mut self, rules: &dyn LoadRules) {
        let flow = self.flow.clone();
        for &block in flow.cfg.rpo() {
            let mut effects = std::mem::take(&mut self.blocks[block].effects);
            effects.retain(|effect| !self.changes_nothing(rules, effect));
            self.blocks[block].effects = self.without_overwritten(effects);
        }
        flow.loops.headers().iter().rev().for_each(|&header| self.sink_stores(header));
    }

    fn changes_nothing(&self, rules: &dyn LoadRules, effect: &Effect) -> bool {
        let before = self.memory().before_stores.get(&effect.point);
        before
            .zip(self.cell_of(effect))
            .is_some_and(|(&state, cell)| self.holds(rules, state, &cell, effect.args[0], effect.args[1]))
    }

    fn is_forwarded(&self, effect: &Effect) -> bool {
        self.memory().forwarded.contains(&effect.point)
    }

    fn without_overwritten(&self, effects: Vec<Effect>) -> Vec<Effect> {
        let (mut kept, mut overwritten) = (Vec::new(), Vec::<Cell>::new());
        for effect in effects.into_iter().rev() {
            match (&effect.op, self.cell_of(&effect)) {
                (Op::Store(_), Some(cell)) if overwritten.iter().any(|later| self.is_same_cell(later, &cell)) => {
                    continue;
                }
                (Op::Store(_), Some(cell)) if overwritten.len() < MAX_OVERWRITTEN => overwritten.push(cell),
                (Op::Load(_), Some(cell)) if !self.is_forwarded(&effect) => {
                    overwritten.retain(|later| self.are_apart(later, &cell))
                }
                (_, None) if !effect.ignores_memory() => overwritten.clear(),
                _ => {}
            }
            kept.push(effect);
        }
        kept.reverse();
        kept
    }

    fn sink_stores(&mut self, header: Block) {
        let flow = self.flow.clone();
        let blocks = flow.loops.blocks(header);
        let in_loop =
            blocks.iter().flat_map(|&block| self.blocks[block].effects.iter().map(move |effect| (block, effect)));
        let effects: Vec<_> = in_loop.take(MAX_LOOP_EFFECTS + 1).collect();
        if effects.len() > MAX_LOOP_EFFECTS || !flow.loops.is_natural(header, &flow.dominators) {
            return;
        }
        let edges = blocks.iter().flat_map(|&block| flow.weighted[block].successors().map(move |next| (block, next)));
        let exits: Vec<_> = edges.filter(|&(_, next)| !flow.loops.contains(header, next)).collect();
        if exits.is_empty() || exits.iter().any(|&(_, next)| flow.cfg.incoming(next).len() > 1) {
            return;
        }
        let may_sink = |&&(home, store): &&(Block, &Effect)| {
            let (Op::Store(_), Some(cell)) = (&store.op, self.cell_of(store)) else { return false };
            let is_unrelated = |other: &Effect| {
                other.ignores_memory()
                    || self.is_forwarded(other)
                    || self.cell_of(other).is_some_and(|other| self.are_apart(&cell, &other))
            };
            self.available_in(store.args[0]).is_some_and(|block| !flow.loops.contains(header, block))
                && exits.iter().all(|&(from, _)| flow.dominators.dominates(home, from))
                && effects.iter().all(|&(_, other)| std::ptr::eq(other, store) || is_unrelated(other))
        };
        let sunk: Vec<_> = effects.iter().filter(may_sink).map(|&(home, store)| (home, store.clone())).collect();
        for (home, store) in sunk {
            let effects = &mut self.blocks[home].effects;
            effects.remove(
                effects
                    .iter()
                    .position(|effect| (effect.point, &effect.args) == (store.point, &store.args))
                    .expect("the store is here"),
            );
            for &(_, exit) in &exits {
                let data = &mut self.blocks[exit];
                data.effects.insert(0, Effect { point: data.start.expect("the exit is reachable"), ..store.clone() });
            }
        }
    }
}
