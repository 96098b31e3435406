//! What a control register is known to hold, on every path.

use std::collections::BTreeMap;

use eggress_ir::Block;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Inst};

/// What an instruction does to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change<T> {
    None,
    Sets(T),
    Forgets,
}

impl<T> Change<T> {
    pub fn map<U>(self, part: impl Fn(T) -> U) -> Change<U> {
        match self {
            Change::None => Change::None,
            Change::Sets(value) => Change::Sets(part(value)),
            Change::Forgets => Change::Forgets,
        }
    }

    fn applied_to(self, known: Option<T>) -> Option<T> {
        match self {
            Change::None => known,
            Change::Sets(value) => Some(value),
            Change::Forgets => None,
        }
    }
}

/// For the paths that enter the first block of `region` with `first`, and stay inside. The region is in reverse
/// postorder.
pub fn known_at_starts<T: Copy + Eq>(
    function: &Function,
    region: &[Block],
    first: Option<T>,
    change: impl Fn(&Inst) -> Change<T>,
) -> BTreeMap<Block, Option<T>> {
    let last_change = |&block: &Block| {
        let mut changes = function.blocks[block].insts.iter().rev().map(&change);
        (block, changes.find(|change| *change != Change::None).unwrap_or(Change::None))
    };
    let changes: BTreeMap<Block, Change<T>> = region.iter().map(last_change).collect();
    let (mut known, mut pending) = (BTreeMap::from([(region[0], first)]), vec![region[0]]);
    while let Some(block) = pending.pop() {
        let leaving = changes[&block].applied_to(known[&block]);
        for next in function.blocks[block].successors().filter(|next| changes.contains_key(next)) {
            let met = leaving.filter(|_| known.get(&next).is_none_or(|old| *old == leaving));
            if known.insert(next, met) != Some(met) {
                pending.push(next);
            }
        }
    }
    known
}

/// Replaces each instruction by what `replace` appends, given what is known before it.
pub fn edit<T: Copy + Eq>(
    function: &mut Function,
    cfg: &Cfg,
    change: impl Fn(&Inst) -> Change<T>,
    mut replace: impl FnMut(Option<T>, Inst, &mut Vec<Inst>),
) {
    for (block, mut known) in known_at_starts(function, cfg.rpo(), None, &change) {
        let insts = &mut function.blocks[block].insts;
        for inst in std::mem::take(insts) {
            let next = change(&inst).applied_to(known);
            replace(std::mem::replace(&mut known, next), inst, insts);
        }
    }
}
