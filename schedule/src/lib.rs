//! The `schedule` pass: the order of machine instructions before allocation.
//!
//! It spares copies and spills that no allocation could avoid, by making fewer values overlap those whose registers
//! they should take. An allocator does not depend on it, and is checked against the code that it leaves.

mod order;
mod steps;
mod survey;
mod ties;

use eggress_ir::Objective;
use eggress_ir::machine::{Constraint, Function, Inst, Operand, Role};
use eggress_ir::target::{Effect, Reg};

use crate::survey::Survey;

/// Rearranges a valid function that has been through `select`.
pub fn schedule(function: &mut Function, objective: Objective) {
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    let mut survey = Survey::new(function, objective);
    if steps::separate(function, &survey) {
        function.compact();
        survey = Survey::new(function, objective);
    }
    ties::commute(function, &survey);
    order::lower_pressure(function, &survey);
}

/// Whether an instruction computes one value from its inputs alone, in any registers.
fn is_movable(inst: &Inst) -> bool {
    let Some((result, inputs)) = inst.operands.split_first() else { return false };
    let is_free = |operand: &Operand| {
        operand.constraint == Constraint::Any && (operand.value.is_some() || operand.reg == Some(Reg::ZERO))
    };
    inst.opcode.info().effect == Effect::Pure
        && inst.clobbers.is_empty()
        && result.role == Role::Def
        && inst.operands.iter().all(is_free)
        && !inputs.iter().any(|input| input.is_def())
}
