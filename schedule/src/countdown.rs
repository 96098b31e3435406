//! A loop that goes on with `a - b` unless `a` equals `b` tests that difference instead. Then `a` dies there, and the back
//! edge needs no block of its own.

use eggress_ir::machine::{Function, Imm, Inst, Operand, Role};
use eggress_ir::target::{Cond, Opcode, Reg};

pub fn test_differences(function: &mut Function) {
    for block in function.blocks.keys() {
        let (branch, edges) = (function.blocks[block].terminator(), &function.blocks[block].edges);
        let (Opcode::Branch, &Imm::Cond(cond @ (Cond::Eq | Cond::Ne))) = (branch.opcode, &branch.imm) else { continue };
        // No edge is critical, so only this branch leads there.
        let (unequal, [a, b]) = (edges[usize::from(cond == Cond::Eq)].target, [branch.operands[0], branch.operands[1]]);
        let [onward] = &function.blocks[unequal].edges[..] else { continue };
        let is_difference = |inst: &Inst| {
            inst.opcode == Opcode::Sub
                && (inst.operands[1..] == [a, b] || inst.operands[1..] == [b, a])
                && inst.defs().any(|result| onward.args.contains(&result))
        };
        let find = |home| Some((home, function.blocks[home].insts.iter().position(is_difference)?));
        let Some((home, position)) = find(block).or_else(|| find(unequal)) else { continue };
        let result = Operand { role: Role::Use, ..function.blocks[home].insts[position].operands[0] };
        let sunk = (home == unequal).then(|| function.blocks[home].insts.remove(position));
        let data = &mut function.blocks[block];
        data.terminator_mut().operands = [result, Operand::bare(Reg::ZERO, Role::Use)].into_iter().collect();
        data.insts.splice(data.insts.len() - 1..data.insts.len() - 1, sunk);
    }
}
