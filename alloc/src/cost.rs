//! What a transfer costs. The ILP's objective and the cost of a finished placement both come from [`Price::terms`].

use eggress_ir::Objective;
use eggress_ir::machine::{Imm, Inst};
use eggress_ir::target::{Class, Extension, Opcode, Reg, Target, Transfers};

use crate::{Options, Weights};

/// How often a value that is in some register turns out to be in the very one that a fixed use needs.
pub const FIXED_USE_LUCK: f64 = 0.9;

/// For size, each is the bytes of an instruction on a near slot. A copy weighs no more than a load, as the model needs.
pub fn weights(options: &Options, target: Target, class: Class) -> Weights {
    if options.objective == Objective::Speed {
        return options.weights;
    }
    let (Transfers { load, store, copy }, reg) = (target.transfers(class), Reg::argument(class, 0));
    let [load, store] = [load, store].map(|opcode| target.bytes(opcode, [reg, Reg::SP, Reg::ZERO], 0) as f64);
    Weights { copy: load.min(target.bytes(copy, [reg, reg, Reg::ZERO], 0) as f64), load, store }
}

pub fn rematerialisation(inst: &Inst, target: Target, objective: Objective) -> f64 {
    let reg = Reg::argument(Class::Int, 0);
    let step_bytes = |&(opcode, imm): &(Opcode, i64)| target.bytes(opcode, [reg, reg, Reg::ZERO], imm) as f64;
    match (objective, &inst.imm) {
        (Objective::Speed, _) => inst.cost().into(),
        (Objective::Size, &Imm::Int(value)) if inst.opcode == Opcode::Li => {
            target.constant_steps(value).iter().map(step_bytes).sum()
        }
        // `c.addi4spn` reaches only some registers.
        (Objective::Size, Imm::Slot(..)) if target.has(Extension::C) => 3.0,
        (Objective::Size, _) => f64::from(4 * inst.cost().min(2)),
    }
}

/// The two kinds of register, as calls treat them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    /// Any register, which a call may destroy.
    Volatile,
    /// A callee-saved register.
    Preserved,
}

/// Where a value is at one point.
#[derive(Clone, Copy)]
pub struct Place {
    pub bank: Option<Bank>,
    pub stored: bool,
}

impl Place {
    /// A fixed operand.
    pub const FIXED: Place = Place { bank: Some(Bank::Volatile), stored: false };

    pub fn has(self, part: Part) -> bool {
        match part {
            Part::In(bank) => self.bank == Some(bank),
            Part::Register => self.bank.is_some(),
            Part::Stored => self.stored,
        }
    }
}

/// Something that is true or false of a place.
#[derive(Clone, Copy)]
pub enum Part {
    In(Bank),
    Register,
    Stored,
}

/// How a transfer fills its destination's slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storing {
    Never,
    /// Source and destination have one slot.
    SameSlot,
    OtherSlot,
}

/// The costs of one transfer, weighted already.
#[derive(Clone, Copy)]
pub struct Price {
    pub copy: f64,
    pub restore: f64,
    pub store: f64,
    /// The share of `copy` that is saved if source and destination are in one bank.
    pub luck: f64,
    pub storing: Storing,
}

/// `cost` is paid if the destination has `gained` and the source lacks `unless`.
pub struct Term {
    pub cost: f64,
    pub gained: Part,
    pub unless: Option<Part>,
}

impl Price {
    pub fn terms(self) -> impl Iterator<Item = Term> {
        let term = |cost, gained, unless| Term { cost, gained, unless };
        let rise = |cost, part| term(cost, part, Some(part));
        let only = |storing, cost| if self.storing == storing { cost } else { 0.0 };
        [
            rise(self.copy * self.luck, Part::In(Bank::Volatile)),
            rise(self.copy * self.luck, Part::In(Bank::Preserved)),
            term(self.copy * (1.0 - self.luck), Part::Register, None),
            rise(self.restore - self.copy, Part::Register),
            rise(only(Storing::SameSlot, self.store), Part::Stored),
            term(only(Storing::OtherSlot, self.store), Part::Stored, None),
            term(only(Storing::OtherSlot, self.restore), Part::Stored, Some(Part::Register)),
        ]
        .into_iter()
        .filter(|term| term.cost > 0.0)
    }

    pub fn between(self, from: Place, to: Place) -> f64 {
        let is_due = |term: &Term| to.has(term.gained) && !term.unless.is_some_and(|part| from.has(part));
        self.terms().filter(is_due).fold(0.0, |sum, term| sum + term.cost)
    }
}
