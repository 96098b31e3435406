//! Shows that the stack cannot grow past a guard page.
//!
//! It follows how many bytes lie between sp and the lowest address that has been touched, in units of 16. At entry that
//! may be all but one unit of the interval. Where the frame is open and the program's own code runs, calls and the ends
//! of blocks included, it may be a quarter of the interval, and at most 1 KiB. So each block is checked by itself.

use eggress_ir::machine::{Function, Imm, Inst, Origin};
use eggress_ir::target::{Effect, Opcode, Reg};

use super::address::{self, Address, Base, Registers, STACK_ALIGN};
use super::{Fault, Graph, Site, Violation};

struct Gap {
    interval: i64,
    slack: i64,
    untouched: i64,
}

/// Checks that a framed function touches its stack at least once in every `interval` bytes, from the top down.
pub fn check_probes(function: &Function, interval: u64) -> Result<(), Violation> {
    let interval = interval.clamp(STACK_ALIGN as u64, i32::MAX as u64) as i64;
    let slack = (interval / 4).min(1024) & -STACK_ALIGN;
    let graph = Graph::new(&function.blocks);
    let entries = address::at_block_entries(function, &graph);
    for &block in &graph.order {
        let mut registers = entries[block].clone().expect("the addresses reach every reached block");
        let untouched = if registers.sp() == Some(Address::ENTRY) { interval - STACK_ALIGN } else { slack };
        let mut gap = Gap { interval, slack, untouched };
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            if !gap.step(inst, &registers) {
                return Err(Site { block, index: index as u32 }.violation(Fault::Unprobed));
            }
            registers.step(inst);
        }
    }
    Ok(())
}

impl Gap {
    /// Says whether the instruction is safe.
    fn step(&mut self, inst: &Inst, registers: &Registers) -> bool {
        let is_settled = self.untouched <= self.slack;
        let (sp, address) = (registers.sp(), registers.address(inst));
        let above_sp = address.zip(sp).filter(|(at, sp)| at.base == sp.base).map(|(at, sp)| at.offset - sp.offset);
        let writes_sp = inst.operands.first().is_some_and(|first| first.is_def() && first.reg == Some(Reg::SP));
        if !writes_sp {
            if inst.origin == Origin::Program {
                return is_settled || sp == Some(Address::ENTRY);
            }
            let Some(height) = above_sp.filter(|_| inst.opcode.info().effect == Effect::Store) else { return true };
            let before = self.untouched;
            self.untouched = before.min(height & -STACK_ALIGN);
            return before - self.untouched <= self.interval;
        }
        let is_safe = match (inst.opcode, &inst.imm, above_sp) {
            (Opcode::Probe, &Imm::Int(step), _) => is_settled && self.slack - step <= self.interval,
            // A `stack_restore`.
            (Opcode::Mv, ..) if inst.origin == Origin::Program => is_settled,
            (.., Some(change)) => {
                // The first step makes the room for the first probe.
                let known = if sp == Some(Address::ENTRY) { 0 } else { self.untouched };
                self.untouched -= change;
                return change >= 0 || known - change <= self.interval;
            }
            // An epilogue leaves the realigned or dynamic part of the frame.
            _ => is_settled && address.is_some_and(|address| address.base == Base::Entry),
        };
        self.untouched = self.slack;
        is_safe
    }
}
