//! A rewrite rule as plain data. The rewriter reads and applies it, and the prover gives it a meaning, so neither
//! needs the other.

mod expr;

use std::sync::Arc;

pub use expr::{Expr, Function, Query, RESULT};

use crate::Type;
use crate::rvv::{Kind, Row, Trait};
use crate::target::{Cond, Opcode, Syntax, Target};
use crate::typed::{Calc, Extension};

/// What stands for a state of memory among the types of an [`Instance`]. No value has it.
pub const MEMORY: Type = Type::Int(0);

/// An operation in a rule. Operands are listed in brackets, and a constant that it needs comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// An operation of typed SSA.
    Calc(Calc),
    /// \[registers, any immediate\]. A rounding mode is an index into `Rounding::ALL`.
    Machine(Opcode),
    /// \[[its operands](Row::rule_operands), any mode of fixed-point rounding\], unmasked and on every lane.
    Vector(Row),
    /// \[scalar\] to a vector that has it in every lane.
    Splat,
    /// \[word\]: whether it is not zero, as a branch or a select asks.
    Condition,
    /// \[a, b\]: a comparison that a branch or a select makes itself.
    Test(Cond),
    /// \[word\]: itself, as a load or a store asks for it.
    Location,
    /// \[base, offset\]: a sum that a load or a store makes itself.
    At,
    /// \[memory, address\] to the value there.
    Load,
    /// \[memory, address, value\] to the memory afterwards.
    Store,
    /// Memory that nothing has written. It reads as `Undef`.
    Fresh,
    /// \[value or memory\]: its operand on the edge by which control came.
    Phi,
    /// The value of any type whose bits are all zero.
    Zero,
    /// A value on which the program does not depend. It is zero too.
    Undef,
    /// \[members\] to an aggregate.
    Pack,
    /// \[aggregate, index\] to that member.
    Extract,
    /// \[aggregate, member, index\] to the aggregate with that member replaced.
    Insert,
    /// \[value, bit\] to what the value's image in memory holds from that bit on. Padding, and all beyond, is zero.
    Slice,
    /// \[low, high, bit\] to the value whose image holds `low` at its start and `high` from that bit on.
    Assemble,
    /// \[scalar\] to the register or the stack cell that passes it.
    Widen(Extension),
    /// \[register or stack cell\] to the scalar that it passes. Poison unless it is extended as stated.
    Narrow(Extension),
}

impl Operation {
    /// Whether the last operand must be a constant.
    pub fn has_immediate(self) -> bool {
        match self {
            Operation::Machine(opcode) => matches!(opcode.info().syntax, Syntax::Imm | Syntax::Rounded),
            Operation::Calc(calc) => matches!(calc, Calc::SExtLow | Calc::AssumeSExt | Calc::AssumeZExt),
            _ => self == Operation::At || self.has_position(),
        }
    }

    /// Whether the last operand is an index or a bit's position: an `i64` that is part of the operation, and no value.
    pub fn has_position(self) -> bool {
        matches!(self, Operation::Extract | Operation::Insert | Operation::Slice | Operation::Assemble)
            || matches!(self, Operation::Vector(row) if row.is(Trait::RoundsFixed))
    }

    /// In a rule [on lanes](Equation::on_lanes): whether an operand is a scalar though the result is a vector.
    pub fn takes_scalar(self, operand: usize) -> bool {
        let Operation::Vector(row) = self else { return self == Operation::Splat };
        !row.rule_operands().is_some_and(|kinds| kinds.get(operand).copied().is_some_and(Kind::is_vector))
    }
}

/// One side of a rule, or a part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// What it is.
    pub form: Form,
    /// The number of its type variable.
    pub ty: usize,
}

/// The kinds of [`Term`]. A number in one is that of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
    /// `?x`: any value.
    Any(usize),
    /// `#c`: a constant.
    Constant(usize),
    /// A number, or on the right `[expression]`.
    Computed(Expr),
    /// An operation and its operands.
    Node(Operation, Vec<Term>),
}

/// A variable of the left side.
#[derive(Clone, Debug)]
pub struct Variable {
    /// With its `?` or `#`.
    pub name: String,
    /// The number of its type variable.
    pub ty: usize,
}

impl Variable {
    /// Whether it matches only constants.
    pub fn is_constant(&self) -> bool {
        self.name.starts_with('#')
    }
}

/// The claim that the right side equals the left, wherever the guard holds and the left is not poison.
#[derive(Debug)]
pub struct Equation {
    /// The name before the colon.
    pub name: &'static str,
    /// The rule as it was written.
    pub text: String,
    /// It is about scalable vectors, and its types are those of a lane.
    pub on_lanes: bool,
    /// The pattern.
    pub left: Term,
    /// The `let` bindings, each of the next variable after those of the left side.
    pub lets: Vec<Term>,
    /// What the pattern equals.
    pub right: Term,
    /// The condition after `if`.
    pub guard: Option<Expr>,
    /// Those of the left side.
    pub variables: Vec<Variable>,
}

impl Term {
    /// This term and every one inside it.
    pub fn walk(&self) -> impl Iterator<Item = &Term> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let term = pending.pop()?;
            if let Form::Node(_, args) = &term.form {
                pending.extend(args);
            }
            Some(term)
        })
    }

    /// The operation at the root, if there is one.
    pub fn operation(&self) -> Option<Operation> {
        if let Form::Node(operation, _) = self.form { Some(operation) } else { None }
    }
}

impl Equation {
    /// Every term of both sides, at any depth.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        [&self.left, &self.right].into_iter().chain(&self.lets).flat_map(Term::walk)
    }

    /// The guard and the computed constants, and every expression inside them.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let computed =
            self.terms().filter_map(|term| if let Form::Computed(expr) = &term.form { Some(expr) } else { None });
        self.guard.iter().chain(computed).flat_map(Expr::walk)
    }

    /// The type variable of a variable, of a `let` or of [`RESULT`].
    pub fn type_of(&self, variable: usize) -> usize {
        match self.variables.get(variable) {
            _ if variable == RESULT => self.left.ty,
            Some(variable) => variable.ty,
            None => self.lets[variable - self.variables.len()].ty,
        }
    }
}

/// A rule on one machine, with a type for each of its type variables.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The rule.
    pub equation: Arc<Equation>,
    /// The machine.
    pub target: Target,
    /// By the numbers of the type variables.
    pub types: Vec<Type>,
}
