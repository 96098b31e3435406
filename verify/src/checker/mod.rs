//! The allocation checker: a proof that a function after `frame` does what its values say.
//!
//! It works in four steps, and shares no analysis with the stages that it checks.
//!
//! 1. [`address`] finds which registers hold which stack addresses, so that each spill and save names a *cell*.
//! 2. [`steps`] reads each instruction as moves between registers and cells, definitions, and expectations. On the way
//!    [`program`] compares it with the function before allocation, and [`constraints`] checks its operands.
//! 3. [`layout`] checks that the cells and the slots lie apart, inside the frame. Locals may overlap if
//!    [`lifetimes`] finds that they never hold objects at once.
//! 4. [`flow`] puts the registers and cells into SSA form, and shows that each expectation holds on every path.
//!
//! It believes each call's clobber set, which [`calls`] checks for a whole module. [`probes`] checks the
//! functions that ask for stack probes, and [`vector`] the allocation of the vector file.

mod address;
mod calls;
mod constraints;
mod dominance;
mod flow;
mod layout;
mod lifetimes;
mod location;
mod order;
mod probes;
mod program;
mod steps;
mod vector;

use eggress_ir::machine::Function;
use eggress_ir::target::{Isa, Opcode, Reg};
use eggress_ir::{Block, Slot, Value};

pub use calls::{HiddenClobber, check_calls};
use dominance::Graph;
pub use order::{check_hoist, check_order};
pub use probes::check_probes;
pub use vector::check_vectors;

/// A fault, and the instruction of the checked function at which it shows.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("block {block}, instruction {index}: {fault}")]
pub struct Violation {
    /// The block that it is in.
    pub block: Block,
    /// The instruction's index there.
    pub index: usize,
    /// What is wrong.
    pub fault: Fault,
}

/// What a checker can find wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// A use does not find its value.
    #[error("{reg} should hold {value}, but on some path holds {found}")]
    WrongValue {
        /// Where it looks.
        reg: Reg,
        /// What it needs.
        value: Value,
        /// What is there.
        found: String,
    },
    /// A register does not hold at a return what it held at the entry.
    #[error("{reg} should be as it was at entry, but on some path holds {found}")]
    NotRestored {
        /// The register.
        reg: Reg,
        /// What is there.
        found: String,
    },
    /// A register is taken for an argument, and no longer holds what the caller left there.
    #[error("{0} no longer holds what arrived in it")]
    NotReceived(Reg),
    /// An operand is in a register that it may not have.
    #[error("operand {operand} {rule}")]
    Constraint {
        /// Its index.
        operand: usize,
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// The machine lacks an instruction.
    #[error("`{opcode}` is not an instruction of {isa}")]
    NotInIsa {
        /// The instruction.
        opcode: Opcode,
        /// The machine.
        isa: Isa,
    },
    /// The program's own code is not as it was given.
    #[error("the program changed: {0}")]
    Changed(&'static str),
    /// An instruction has passed one with which it does not commute.
    #[error("it may not pass instruction {other}: {reason}")]
    Passes {
        /// The other's index.
        other: usize,
        /// Why they must keep their order.
        reason: &'static str,
    },
    /// What is computed again is not this value's definition.
    #[error("this is not the definition of {0}")]
    Rematerialisation(Value),
    /// `vl`, `vtype` or `vxrm` is stale.
    #[error("{0} is not as the instruction needs it on some path")]
    Control(&'static str),
    /// The stack pointer breaks this rule.
    #[error("the stack pointer {0}")]
    StackPointer(&'static str),
    /// A slot lies where it may not.
    #[error("the access to slot {slot} {rule}")]
    Slot {
        /// The slot.
        slot: Slot,
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// An access to the frame breaks this rule.
    #[error("a spill or save {0}")]
    Cell(&'static str),
    /// Two things in the frame overlap.
    #[error("{0} overlaps {1}")]
    Overlap(String, String),
    /// Two slots share bytes while both hold objects.
    #[error("slot {0} starts while slot {1}, which it overlaps, may hold an object")]
    Lifetimes(Slot, Slot),
    /// The frame breaks the order below the canary.
    #[error("{0} is out of order in a frame with a canary")]
    Rank(String),
    /// The stack pointer outruns the probes.
    #[error("the stack grows without a probe")]
    Unprobed,
}

/// An instruction's place.
#[derive(Clone, Copy, Debug)]
struct Site {
    block: Block,
    index: u32,
}

impl Site {
    fn violation(self, fault: Fault) -> Violation {
        Violation { block: self.block, index: self.index as usize, fault }
    }
}

/// Checks `after`, a function that has been through `frame`, against `before`, the same function after `select`.
///
/// Without `before`, the values that the instructions name are taken on trust as the program, and the accesses to its
/// own slots are not checked.
pub fn check_allocation(before: Option<&Function>, after: &Function) -> Result<(), Violation> {
    if let Some(before) = before {
        program::same_graph(before, after)?;
    }
    let graph = Graph::new(&after.blocks);
    let addresses = address::at_block_entries(after, &graph);
    let steps = steps::read(before, after, &graph, &addresses)?;
    flow::prove(after, &graph, &steps)
}
