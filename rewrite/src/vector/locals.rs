//! A scalable local is an `alloca`, since its size is not known. One that is only loaded and stored whole can pass for a
//! slot of the size that it has at `vscale` = 1, provided that the slot is then promoted.

use eggress_ir::typed::{Function, Op, SlotData};
use eggress_ir::{ENTRY, Type, Value};
use hashbrown::HashMap;

/// A copy of the function with such slots, if there are any.
pub fn in_slots(function: &Function) -> Option<Function> {
    let allocas = function.blocks[ENTRY].insts.iter().filter(|inst| matches!(inst.op, Op::Alloca(_)));
    // What each holds, once that is known.
    let mut locals: HashMap<Value, Option<&Type>> = allocas.map(|inst| (inst.results[0], None)).collect();
    for inst in function.insts() {
        let moved = match inst.op {
            Op::Load(access) if access.is_plain() => Some(&function.values[inst.results[0]]),
            Op::Store(access) if access.is_plain() => Some(&function.values[inst.args[1]]),
            _ => None,
        };
        for (position, arg) in inst.args.iter().enumerate() {
            let Some(held) = locals.get_mut(arg) else { continue };
            let moved = moved.filter(|ty| position == 0 && ty.is_scalable());
            if moved.is_none_or(|ty| *held.get_or_insert(ty) != ty) {
                locals.remove(arg);
            }
        }
    }
    let on_edges = function.blocks.values().flat_map(|block| &block.edges).flat_map(|edge| &edge.args);
    on_edges.for_each(|arg| _ = locals.remove(arg));
    locals.values().any(Option::is_some).then(|| {
        let mut copy = function.clone();
        for inst in &mut copy.blocks[ENTRY].insts {
            if let Some(Some(ty)) = inst.results.first().and_then(|address| locals.get(address)) {
                inst.op = Op::SlotAddress(copy.slots.push(SlotData::new(ty.size(), ty.align())));
                inst.args.clear();
            }
        }
        copy
    })
}
