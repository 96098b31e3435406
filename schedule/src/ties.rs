//! Chooses which arm of a `select` is tied to its result.

use eggress_ir::Value;
use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::target::Opcode;

use crate::survey::Survey;

/// The operand numbers of a `select`.
const RESULT: usize = 0;
const THEN: usize = 3;
const OTHERWISE: usize = 4;

fn is_select(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Select | Opcode::Fselect)
}

/// Ties the arm that dies, since one that lives on must be copied first, or else the one that edges join with the result. Adjacent selects on one test
/// share a branch, so they turn around together or not at all.
pub fn commute(function: &mut Function, survey: &Survey) {
    for (block, data) in function.blocks.iter_mut() {
        let mut reads = survey.layout.reads(block, data.insts.len());
        let same_test = |a: &Inst, b: &Inst| {
            is_select(a) && is_select(b) && (&a.imm, &a.operands[1..THEN]) == (&b.imm, &b.operands[1..THEN])
        };
        for run in data.insts.chunk_by_mut(same_test) {
            let mut gain = Some(0);
            for (inst, read) in run.iter().zip(&mut reads).filter(|(inst, _)| is_select(inst)) {
                let values = [RESULT, THEN, OTHERWISE].map(|index| inst.operands[index].value);
                let ([Some(result), Some(then), Some(otherwise)], Some(sum)) = (values, gain) else {
                    gain = None;
                    continue;
                };
                let worth = |arm: Value| {
                    let (dies, is_joined) =
                        (!survey.is_live_after(arm, read), survey.family[arm] == survey.family[result]);
                    2 * i32::from(dies) + i32::from(is_joined)
                };
                gain = Some(sum + worth(then) - worth(otherwise));
            }
            for inst in run.iter_mut().filter(|_| gain.is_some_and(|gain| gain > 0)) {
                let Imm::Cond(cond) = &mut inst.imm else { continue };
                *cond = cond.inverse();
                let (then, otherwise) = (inst.operands[THEN].value, inst.operands[OTHERWISE].value);
                (inst.operands[THEN].value, inst.operands[OTHERWISE].value) = (otherwise, then);
            }
        }
    }
}
