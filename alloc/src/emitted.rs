//! What the code that allocation added really costs, by the placement model's prices.

use eggress_ir::Block;
use eggress_ir::machine::points::Numbering;
use eggress_ir::machine::{Function, Inst, Origin};
use eggress_ir::target::{Class, Opcode, Reg};

use crate::{Options, cost};

/// The weighted cost of the copies, spills, reloads, constants and saves in a function that has been through `frame`.
/// `before` is the function as the allocator got it, which gives the blocks the model's weights.
///
/// Were the model the machine, this would equal the placement's objective. `ra` is left out of both if a call clobbers
/// it, and so is the frame pointer.
pub fn emitted_cost(before: &Function, function: &Function, options: &Options) -> f64 {
    // Another allocator may have changed the blocks, and this one drops those that nothing reaches.
    let has_same_blocks = before.blocks.len() == function.blocks.len();
    let numbering = Numbering::new(if has_same_blocks { before } else { function }, options.objective);
    let clobbers_ra = function
        .insts()
        .any(|inst| !matches!(inst.opcode, Opcode::Ret | Opcode::Tail) && inst.clobbers.contains(Reg::RA));
    let price = |inst: &Inst| {
        let reg = inst.operands.first().and_then(|operand| operand.reg);
        let weights = || cost::weights(options, function.target, reg.map_or(Class::Int, Reg::class));
        let is_chosen = reg.is_some_and(|reg| options.registers.contains(reg) && !(reg == Reg::RA && clobbers_ra));
        match inst.origin {
            _ if inst.opcode == Opcode::Vector => 0.0,
            Origin::Copy => weights().copy,
            Origin::Spill => weights().store,
            Origin::Reload => weights().load,
            Origin::Save if is_chosen => weights().store,
            Origin::Restore if is_chosen => weights().load,
            Origin::Remat => cost::rematerialisation(inst, function.target, options.objective),
            Origin::Program if inst.is_rematerialisable() => {
                cost::rematerialisation(inst, function.target, options.objective)
            }
            _ => 0.0,
        }
    };
    let block_cost =
        |&block: &Block| numbering.weight[block] * function.blocks[block].insts.iter().map(price).sum::<f64>();
    numbering.cfg.rpo().iter().map(block_cost).fold(0.0, |total, cost| total + cost)
}
