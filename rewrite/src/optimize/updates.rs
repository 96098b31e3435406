//! `*p = c ? x : *p` stores only if `c` holds. The select would branch anyway, and its move goes too.

use eggress_ir::target::Extension;
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Edge, Value};
use hashbrown::HashMap;

use crate::flow::{Definitions, expand};

/// A store of a select, of which one arm is what the cell holds.
#[derive(Clone, Copy)]
struct Update {
    condition: Value,
    /// The value of the condition for which the cell changes.
    when: bool,
    new: Value,
}

pub fn skip_idle_stores(function: &mut Function) {
    // Zicond promises selects without a branch.
    if function.target.has(Extension::Zicond) {
        return;
    }
    let updates = find(function);
    let update_of = |inst: &Inst| updates.get(inst.args.get(1)?).filter(|_| inst.results.is_empty()).copied();
    expand(
        function,
        |_, inst| update_of(inst).is_some(),
        |builder, store, _| {
            let Update { condition, when, new } = update_of(store).expect("the store was picked");
            let [changes, join] = [(); 2].map(|()| builder.function.add_block([]));
            // Most such updates keep the best value so far, and so change little.
            let (rare, usual) = (
                Edge { weight: 1, ..Edge::new(changes, Vec::new()) },
                Edge { weight: 3, ..Edge::new(join, Vec::new()) },
            );
            if when {
                builder.branch(condition, rare, usual)
            } else {
                builder.branch(condition, usual, rare)
            }
            builder.block = changes;
            builder.effect(store.op.clone(), &[store.args[0], new]);
            builder.jump(join, &[]);
            builder.block = join;
            Vec::new()
        },
    );
}

/// The updates, by the result of their select, which has no other user.
fn find(function: &Function) -> HashMap<Value, Update> {
    let (definitions, counts, mut updates) = (Definitions::new(function), function.use_counts(), HashMap::new());
    for block in function.blocks.values() {
        // What has been loaded since the last effect: the address, and the bits if they are fewer than a register's.
        let mut loaded = HashMap::<Value, (Value, Option<u8>)>::new();
        for inst in &block.insts {
            let (access, bits) = match inst.op {
                Op::Load(access) | Op::Store(access) => (Some(access), None),
                Op::LoadNarrow { access, bits, .. } | Op::StoreNarrow { access, bits } => (Some(access), Some(bits)),
                _ if inst.op.is_pure() => continue,
                _ => (None, None),
            };
            let cell = access.filter(|access| access.is_plain()).map(|_| (inst.args[0], bits));
            if let (Some(cell), &[value]) = (cell, &inst.results[..]) {
                loaded.insert(value, cell);
                continue;
            }
            if let Some(cell) = cell
                && let Some((Calc::Select, &[condition, then, otherwise])) = definitions.calc(inst.args[1])
                && counts[inst.args[1]] == 1
            {
                let arms = [(true, then, otherwise), (false, otherwise, then)];
                let update = arms.into_iter().find(|(_, _, old)| loaded.get(old) == Some(&cell));
                updates.extend(update.map(|(when, new, _)| (inst.args[1], Update { condition, when, new })));
            }
            loaded.clear();
        }
    }
    updates
}
