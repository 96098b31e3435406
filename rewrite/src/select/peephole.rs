//! The choices that depend on how often a machine value is used, which is known only once it is written.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Imm, Inst, Operand};
use eggress_ir::target::{Class, Effect, Opcode};
use eggress_ir::{Block, Value};
use hashbrown::HashMap;

type Counts = SecondaryMap<Value, u32>;

pub fn run(function: &mut Function) {
    let counts = remove_dead_code(function);
    for block in function.blocks.keys() {
        fold_symbols(function, block, &counts);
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

/// Folds a symbol's address into its only user in the same block, which saves the `addi` after the `auipc`.
fn fold_symbols(function: &mut Function, block: Block, counts: &Counts) {
    let mut addresses = HashMap::new();
    for inst in &mut function.blocks[block].insts {
        let base = inst.operands.last().and_then(|operand| operand.value).filter(|&base| counts[base] == 1);
        if let (Some(Imm::Symbol(symbol, first)), &Imm::Int(second)) =
            (base.and_then(|base| addresses.get(&base)), &inst.imm)
            && (inst.opcode == Opcode::Addi || inst.opcode.access_bytes().is_some())
        {
            inst.imm = Imm::Symbol(symbol.clone(), first + second);
            inst.operands.pop();
            if inst.opcode == Opcode::Addi {
                inst.opcode = Opcode::Lla;
            } else if inst.opcode.info().defs != [Class::Int] {
                inst.operands.push(Operand::early_def(function.values.push(Class::Int)));
            }
        }
        if inst.opcode == Opcode::Lla {
            addresses.extend(inst.defs().map(|value| (value, inst.imm.clone())));
        }
    }
}
