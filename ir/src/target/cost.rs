//! What code costs. Extraction and allocation both ask here, so that they pursue one objective.

use super::{Core, Opcode, Target, Unit, constant_steps};
use crate::Objective;

impl Unit {
    /// Roughly the cycles on a simple in-order core.
    pub const fn cost(self) -> u32 {
        match self {
            Unit::Alu | Unit::Bits | Unit::Branch => 1,
            Unit::Float | Unit::Double | Unit::FloatSimple | Unit::FloatConvert => 1,
            Unit::Load | Unit::Store => 2,
            Unit::Multiply | Unit::MultiplyWord => 3,
            Unit::Atomic => 4,
            Unit::Divide | Unit::FloatDivide | Unit::DoubleDivide => 20,
        }
    }
}

impl Opcode {
    /// The cost of its unit, and one for each further instruction that it stands for.
    pub const fn cost(self) -> u32 {
        self.info().unit.cost() + self.info().length - 1
    }
}

impl Core {
    /// The cycles that one instruction adds to a chain. Only where forms compete does the core make a difference.
    pub fn cycles(&self, unit: Unit) -> u32 {
        let timing = self.timing(unit);
        match unit {
            Unit::Alu | Unit::Bits => (timing.latency - timing.bypass).max(1),
            Unit::Multiply | Unit::MultiplyWord | Unit::Divide => timing.latency,
            _ => unit.cost(),
        }
    }

    /// What a reload or a spill costs beside a copy: its own slot, and the share of a load's latency that stays exposed.
    pub fn transfer_cost(&self) -> f64 {
        let exposed = if self.in_order { 0.5 } else { 0.25 };
        1.0 + exposed * f64::from(self.timing(Unit::Load).latency - 1)
    }
}

/// Prices in units of one simple instruction.
#[derive(Clone, Copy, Debug)]
pub struct CostModel<'c> {
    /// The processor.
    pub core: &'c Core,
    /// The machine.
    pub target: Target,
    /// What is minimised.
    pub objective: Objective,
}

impl CostModel<'_> {
    /// One operation that is still to be selected, and that this unit will run.
    pub fn operation(self, unit: Unit) -> f32 {
        match self.objective {
            Objective::Speed => self.core.cycles(unit) as f32,
            Objective::Size => 1.0,
        }
    }

    /// A sequence of instructions whose result takes `cycles`. For speed, both their number and that time count.
    pub fn sequence(self, instructions: u32, cycles: u32) -> f32 {
        match self.objective {
            Objective::Speed => 0.4 * instructions as f32 + 0.6 * cycles as f32,
            Objective::Size => instructions as f32,
        }
    }

    /// One instruction, or all of a pseudo-instruction.
    pub fn instruction(self, opcode: Opcode) -> f32 {
        let info = opcode.info();
        self.sequence(info.length, self.core.cycles(info.unit) + info.length - 1)
    }

    /// Building a constant in a register.
    pub fn constant(self, value: i64) -> f32 {
        constant_steps(value).len() as f32
    }
}
