//! The choices that depend on how often a machine value is used, which is known only once it is written.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::{Function, Imm, Inst, Operand};
use eggress_ir::target::{Class, Effect, Opcode};
use eggress_ir::{Objective, Value};
use hashbrown::HashMap;

type Counts = SecondaryMap<Value, u32>;

pub fn run(function: &mut Function, objective: Objective) {
    // A sum that has become an address may be folded in its turn.
    for _ in 0..2 {
        let counts = remove_dead_code(function);
        fold_symbols(function, &counts, objective);
    }
    remove_dead_code(function);
}

/// Returns the use counts.
fn remove_dead_code(function: &mut Function) -> Counts {
    let mut counts = Counts::new();
    let mut definitions = SecondaryMap::<Value, Option<&Inst>>::new();
    let removable = |inst: &Inst| inst.opcode.info().effect == Effect::Pure || matches!(inst.imm, Imm::Pool(_));
    let mut stack: Vec<Value> =
        function.blocks.values().flat_map(|block| &block.edges).flat_map(|edge| edge.args.clone()).collect();
    for inst in function.insts() {
        if removable(inst) {
            inst.defs().for_each(|value| definitions[value] = Some(inst))
        } else {
            stack.extend(inst.uses())
        }
    }
    while let Some(value) = stack.pop() {
        counts[value] += 1;
        stack.extend(definitions[value].take().into_iter().flat_map(Inst::uses));
    }
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| !removable(inst) || inst.defs().any(|value| counts[value] > 0));
        if block.insts[0].opcode == Opcode::Receive {
            block.insts[0].operands.retain(|operand| operand.value.is_some_and(|value| counts[value] > 0));
        }
    }
    counts
}

/// An instruction that could build a symbol's address itself, with its base and its offset.
fn foldable(inst: &Inst) -> Option<(Value, i64)> {
    let takes_base = inst.opcode == Opcode::Addi || inst.opcode.access_bytes().is_some();
    let &Imm::Int(offset) = &inst.imm else { return None };
    Some((inst.operands.last()?.value.filter(|_| takes_base)?, offset))
}

/// Folds a symbol's address into all its users, where an `auipc` for each costs no more than the address does.
fn fold_symbols(function: &mut Function, counts: &Counts, objective: Objective) {
    let cfg = Cfg::new(&function.blocks);
    let frequency = match objective {
        Objective::Speed => frequencies(&function.blocks, &cfg, &Loops::new(&cfg)),
        Objective::Size => SecondaryMap::with_default(1.0),
    };
    // For each address: its symbol, how many users could build it, and what folding would save.
    let mut addresses = HashMap::<Value, (Imm, u32, f64)>::new();
    for &block in cfg.rpo() {
        for inst in &function.blocks[block].insts {
            if let Some((_, users, saving)) = foldable(inst).and_then(|(base, _)| addresses.get_mut(&base)) {
                (*users, *saving) = (*users + 1, *saving - frequency[block]);
            } else if inst.opcode == Opcode::Lla {
                let cost = f64::from(inst.cost()) * frequency[block];
                addresses.extend(inst.defs().map(|value| (value, (inst.imm.clone(), 0, cost))));
            }
        }
    }
    addresses.retain(|&value, &mut (_, users, saving)| users == counts[value] && saving > 0.0);
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        let Some((base, offset)) = foldable(inst) else { continue };
        let Some((Imm::Symbol(symbol, first), ..)) = addresses.get(&base) else { continue };
        inst.imm = Imm::Symbol(symbol.clone(), first + offset);
        inst.operands.pop();
        if inst.opcode == Opcode::Addi {
            inst.opcode = Opcode::Lla;
        } else if inst.opcode.info().defs != [Class::Int] {
            inst.operands.push(Operand::early_def(function.values.push(Class::Int)));
        }
    }
}
