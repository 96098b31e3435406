//! The order of machine instructions.
//!
//! Before allocation, [`prepare`] spares copies and spills that no allocation could avoid, and [`schedule`] spends the
//! registers that are left on hiding latencies. After `frame`, [`reorder`] places the reloads, constants and saves too.
//! An allocator depends on none of them.

#![deny(missing_docs)]

mod countdown;
mod list;
mod order;
mod steps;
mod survey;
mod ties;
mod vectors;

use std::sync::Arc;

use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::{Constraint, Function, Hoist, Inst, Operand, Order, Role};
use eggress_ir::target::{Core, Effect, Reg, RegSet};
use eggress_ir::{Block, Effort, Objective};
use eggress_solve::{Error, Solver};

use crate::survey::Survey;

/// How to order instructions.
#[derive(Clone, Debug)]
pub struct Options {
    /// How much is tried.
    pub effort: Effort,
    /// Whether to order code for a pipeline at all.
    pub for_pipeline: bool,
    /// The core to do that for, in place of each function's own.
    pub core: Option<Arc<Core>>,
    /// What solves the order of hot blocks, at the most effort.
    pub solver: Solver,
}

/// What [`schedule`] gives.
#[derive(Clone, Debug)]
pub struct Scheduled {
    /// It is still to be checked and applied.
    pub order: Order,
    /// One for each block that was solved as an integer program.
    pub bounds: Vec<BlockBound>,
}

/// How long a block takes to issue on the core's model, with the few instructions of its neighbours that are timed with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockBound {
    /// As it is numbered after `schedule`.
    pub block: Block,
    /// In the order that was chosen.
    pub cycles: u32,
    /// In the order that list scheduling found.
    pub listed: u32,
    /// No order that fits the registers takes fewer.
    pub bound: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self { effort: Effort::default(), for_pipeline: true, core: None, solver: Solver::default() }
    }
}

impl Options {
    /// The core that a function is ordered for.
    pub fn core<'a>(&'a self, function: &Function) -> &'a Core {
        self.core.as_deref().unwrap_or(function.target.core())
    }
}

/// What should move above branches, in a function that has been through [`prepare`]. They are to be applied in order.
pub fn hoist(function: &Function, registers: RegSet, options: &Options) -> Vec<Hoist> {
    if !options.core(function).in_order {
        return Vec::new();
    }
    list::hoists(function, &Survey::new(function, Objective::Speed), registers, options)
}

/// An order of the vector instructions in which their values best fit the vector registers among `registers`, or all.
pub fn fit_vectors(function: &Function, registers: RegSet) -> Order {
    if function.values.values().all(|class| class.group().is_none()) {
        return Order::default();
    }
    let file = Some(registers & RegSet::VECTORS).filter(|file| !file.is_empty()).unwrap_or(RegSet::VECTORS);
    vectors::order(function, &Survey::new(function, Objective::Speed), file.len() as u32)
}

/// An order for the pipeline, of a function that has been through [`prepare`], and will be allocated to `registers`.
pub fn schedule(function: &Function, registers: RegSet, options: &Options) -> Result<Scheduled, Error> {
    list::order_values(function, &Survey::new(function, Objective::Speed), registers, options)
}

/// An order for the pipeline, of a function that has been through `frame`.
pub fn reorder(function: &Function, options: &Options) -> Order {
    let cfg = Cfg::new(&function.blocks);
    list::order_registers(function, &cfg, &frequencies(&function.blocks, &cfg, &Loops::new(&cfg)), options)
}

/// Rearranges a valid function that has been through `select`, so that fewer values overlap.
pub fn prepare(function: &mut Function, objective: Objective) {
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    countdown::test_differences(function);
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
