//! What the code that allocation added really costs, by the placement model's prices.

use eggress_ir::machine::points::{Numbering, TRAMPOLINE_FACTOR};
use eggress_ir::machine::{Function, Inst, Origin};
use eggress_ir::target::{Class, Opcode, Reg};

use crate::{Options, cost};

/// The weighted cost of the copies, spills, reloads, constants and saves in a function that has been through `frame`.
///
/// Were the model the machine, this would equal the placement's objective. `ra` is left out of both if a call clobbers
/// it, and so is the frame pointer.
pub fn emitted_cost(function: &Function, options: &Options) -> f64 {
    let numbering = Numbering::new(function, options.objective);
    let clobbers_ra = function
        .insts()
        .any(|inst| !matches!(inst.opcode, Opcode::Ret | Opcode::Tail) && inst.clobbers.contains(Reg::RA));
    let price = |inst: &Inst| {
        let reg = inst.operands.first().and_then(|operand| operand.reg);
        let weights = || cost::weights(options, function.target, reg.map_or(Class::Int, Reg::class));
        let is_chosen = reg.is_some_and(|reg| options.registers.contains(reg) && !(reg == Reg::RA && clobbers_ra));
        match inst.origin {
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
    let mut total = 0.0;
    for &block in numbering.cfg.rpo() {
        let data = &function.blocks[block];
        let is_after_branch =
            matches!(numbering.cfg.incoming(block), &[(source, _)] if function.blocks[source].edges.len() > 1);
        let (last, rest) = data.insts.split_last().expect("a block has a terminator");
        let was_trampoline =
            is_after_branch && last.opcode == Opcode::J && rest.iter().all(|inst| inst.origin != Origin::Program);
        let weight = numbering.weight[block] * if was_trampoline { TRAMPOLINE_FACTOR } else { 1.0 };
        total += weight * rest.iter().map(price).sum::<f64>();
    }
    total
}
