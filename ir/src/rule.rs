//! The terms in which a rewrite rule is tested. The rewriter evaluates both sides, and the check supplies what each
//! operation means, so neither needs the other.

use crate::Type;
use crate::target::Opcode;
use crate::typed::Calc;

/// An operation in a rule.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Calc(Calc),
    /// Its immediate, if it has one, is the last operand; a rounding mode is an index into `Rounding::ALL`.
    Machine(Opcode),
}

/// The meaning of operations on zero-extended bits: given the operands with their types and the result type, the
/// result, or `None` for poison.
pub type Semantics<'a> = &'a dyn Fn(Operation, &[(u128, &Type)], &Type) -> Option<u128>;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The guard fails, or the left side is poison.
    Vacuous,
    Holds,
    /// The right side is another value, or poison.
    Differs {
        left: u128,
        right: Option<u128>,
    },
    /// The known-bits analysis claims something false about this operation's result.
    WrongFacts(Calc),
}
