//! A loop that goes on with `a - b` unless `a` equals `b` tests that difference instead, and so needs no block for it.

use eggress_ir::machine::{Function, Imm, Operand, Role};
use eggress_ir::target::{Cond, Opcode, Reg};

pub fn test_differences(function: &mut Function) {
    for block in function.blocks.keys() {
        let (branch, edges) = (function.blocks[block].terminator(), &function.blocks[block].edges);
        let (Opcode::Branch, &Imm::Cond(cond @ (Cond::Eq | Cond::Ne))) = (branch.opcode, &branch.imm) else { continue };
        // No edge is critical, so only this branch leads there.
        let (unequal, [a, b]) = (edges[usize::from(cond == Cond::Eq)].target, [branch.operands[0], branch.operands[1]]);
        let [difference, jump] = &function.blocks[unequal].insts[..] else { continue };
        if (difference.opcode, jump.opcode) == (Opcode::Sub, Opcode::J)
            && (difference.operands[1..] == [a, b] || difference.operands[1..] == [b, a])
            && let Some(result) = difference.operands[0].value
        {
            let difference = function.blocks[unequal].insts.remove(0);
            let data = &mut function.blocks[block];
            data.terminator_mut().operands =
                [Operand::using(result), Operand::bare(Reg::ZERO, Role::Use)].into_iter().collect();
            data.insts.insert(data.insts.len() - 1, difference);
        }
    }
}
