//! Stack probes: stores that keep a growing stack from stepping over its guard page.
//!
//! Two addresses that are touched one after the other, going down, are at most the *interval* apart. Compilers differ
//! on how that carries over a call, so a function here takes the safe side of each:
//!
//! - Its caller may have left a whole interval untouched, as LLVM's code does. So it first touches the top of its frame.
//! - Its callees may count on at most 1 KiB being untouched, as GCC's code does. So the program's own instructions
//!   never run with more than this *slack* between sp and the lowest touched address.
//!
//! A guard page is aligned, so a store anywhere in 16 aligned bytes touches all of them.

use eggress_ir::machine::{Imm, Inst, Origin};
use eggress_ir::target::{Opcode, Reg, Target};

use super::build::{addi, store, with_imm};
use super::shape::STACK_ALIGN;

const UNIT: i64 = STACK_ALIGN as i64;
const MAX_SLACK: i64 = 1024;

/// What one `addi` takes from sp, so that no step needs a register.
const MAX_STEP: i64 = 2048;

/// More steps than this become a loop, if the registers for one are free. Without them, there is the second limit.
const FEW_STEPS: i64 = 8;
const MAX_UNROLLED_STEPS: i64 = 1 << 16;

/// No guard is larger, and sums stay far from overflow.
const MAX_INTERVAL: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Probing {
    interval: i64,
    slack: i64,
    step: i64,
}

impl Probing {
    pub fn new(interval: u64) -> Self {
        let interval = interval.clamp(STACK_ALIGN, MAX_INTERVAL) as i64 & -UNIT;
        let slack = MAX_SLACK.min(interval / 4) & -UNIT;
        Self { interval, slack, step: MAX_STEP.min(interval - slack) }
    }

    pub fn wants_loop(self, bytes: u64) -> bool {
        bytes > (FEW_STEPS * self.step) as u64
    }

    pub fn can_unroll(self, bytes: i64) -> bool {
        bytes <= MAX_UNROLLED_STEPS * self.step
    }

    /// The loop that lowers sp to the address in `limit`.
    pub fn descend_to(self, limit: Reg) -> Inst {
        with_imm(Opcode::Probe, Reg::SP, limit, -self.step)
    }

    /// Takes code that opens a frame, and returns it with sp lowered in steps and with the probes that its saves leave
    /// necessary.
    pub fn unroll(self, target: Target, opening: Vec<Inst>) -> Vec<Inst> {
        let mut descent =
            Descent { target, interval: self.interval, depth: 0, touched: UNIT - self.interval, code: Vec::new() };
        for inst in opening {
            match (inst.origin, &inst.imm) {
                (Origin::Save, &Imm::Int(offset)) => {
                    let depth = descent.depth - (offset & -UNIT);
                    descent.approach(depth);
                    descent.touched = descent.touched.max(depth);
                    descent.code.push(inst);
                }
                (_, &Imm::Int(change)) if inst.operands[0].reg == Some(Reg::SP) => descent.lower(-change, self.step),
                _ => descent.code.push(inst),
            }
        }
        descent.approach(descent.depth + self.interval - self.slack);
        descent.code
    }
}

/// A depth is a distance below the stack pointer at entry.
struct Descent {
    target: Target,
    interval: i64,
    /// That of sp.
    depth: i64,
    /// That of the lowest touched address.
    touched: i64,
    code: Vec<Inst>,
}

impl Descent {
    fn lower(&mut self, bytes: i64, step: i64) {
        let end = self.depth + bytes;
        while self.depth < end {
            let next = end.min(self.depth + step);
            // Before the first step there is no frame to touch.
            if self.depth > 0 {
                self.approach(next);
            }
            self.code.push(addi(Reg::SP, Reg::SP, self.depth - next));
            self.depth = next;
        }
    }

    /// Probes until `depth` is within an interval of what has been touched.
    fn approach(&mut self, depth: i64) {
        while self.touched + self.interval < depth {
            self.touched = self.depth.min(self.touched + self.interval);
            let offset = Imm::Int(self.depth - self.touched);
            self.code.push(store(self.target, Reg::ZERO, Reg::SP, offset, Origin::Frame));
        }
    }
}
