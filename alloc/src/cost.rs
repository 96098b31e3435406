//! What a transfer costs. The ILP's objective and the cost of a finished placement both come from [`Price::terms`].

use eggress_ir::Objective;
use eggress_ir::machine::{Imm, Inst};
use eggress_ir::target::{Opcode, constant_steps};

use crate::{Options, Weights};

/// How often a value that is in some register turns out to be in the very one that a fixed use needs.
pub const FIXED_USE_LUCK: f64 = 0.9;

/// `c.mv`, `c.ldsp` and `c.sdsp` take two bytes each.
const BYTES: Weights = Weights { copy: 2.0, load: 2.0, store: 2.0 };

pub fn weights(options: &Options) -> Weights {
    if options.objective == Objective::Size { BYTES } else { options.weights }
}

pub fn rematerialisation(inst: &Inst, objective: Objective) -> f64 {
    let step_bytes = |&(opcode, imm): &(Opcode, i64)| match opcode {
        Opcode::Slli => 2,
        Opcode::Addi | Opcode::Addiw | Opcode::Lui if (-32..32).contains(&imm) => 2,
        _ => 4,
    };
    f64::from(match (objective, &inst.imm) {
        (Objective::Speed, _) => inst.cost(),
        (Objective::Size, &Imm::Int(value)) if inst.opcode == Opcode::Li => {
            constant_steps(value).iter().map(step_bytes).sum()
        }
        // `c.addi4spn` reaches only some registers.
        (Objective::Size, Imm::Slot(..)) => 3,
        (Objective::Size, _) => 4 * inst.cost().min(2),
    })
}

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
