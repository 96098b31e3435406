//! Rewrite rules as data: their text form, their types, and how they match. `docs/rewriting.md` has the syntax.

mod apply;

mod build;
mod instance;
mod parse;
mod restrictions;
mod search;
mod sieve;
mod tables;
mod types;

use std::sync::Arc;

use eggress_ir::Type;
use eggress_ir::rule::{Equation, Form, Operation, Term};
use eggress_ir::target::Target;

pub use apply::Table;
pub use parse::parse_rules;

pub use tables::{Tables, builtin_rules};
use types::{Stage, TypeVar};

/// No rule needs more variables, and a fixed bound keeps a match's bindings off the heap.
const MAX_VARIABLES: usize = 16;

/// An equation from left to right, and the types at which it applies.
#[derive(Clone, Debug)]
pub struct Rule {
    equation: Arc<Equation>,
    types: Arc<[TypeVar]>,
}

impl Rule {
    /// The name before the colon.
    pub fn name(&self) -> &'static str {
        self.equation.name
    }

    /// The rule as it was written.
    pub fn text(&self) -> &str {
        &self.equation.text
    }

    /// What the rule claims.
    pub fn equation(&self) -> &Equation {
        &self.equation
    }

    /// Whether the rule can apply on a machine: that has its instructions, and neither its types nor its guard are for
    /// another.
    pub fn is_enabled(&self, target: Target) -> bool {
        let known = |term: &Term| self.types[term.ty].known(Stage { target, legal: false });
        let is_there = |term: &Term| match &term.form {
            Form::Node(Operation::Machine(opcode), _) => target.has_opcode(*opcode),
            Form::Node(Operation::Calc(calc), args) => {
                known(&args[0]).zip(known(term)).is_none_or(|(from, to)| calc.exists_on(target, &from, &to))
            }
            _ => true,
        };
        self.equation.terms().all(is_there)
            && (!self.equation.on_lanes || target.has_vectors())
            && self.types.iter().all(|var| !var.word || var.fixed.as_ref().is_none_or(|ty| *ty == target.word()))
            && !self.equation.guard.as_ref().is_some_and(|guard| guard.excludes(target.isa))
    }

    /// What the rule's type variables stand for: in a rule on lanes, a lane.
    fn view<'t>(&self, ty: &'t Type) -> &'t Type {
        if self.equation.on_lanes { ty.lane() } else { ty }
    }

    /// How many of its types the rule leaves open.
    pub fn open_types(&self) -> usize {
        self.types.iter().filter(|var| !var.is_determined()).count()
    }

    /// The same rule, for integers of these widths alone wherever it leaves a type open.
    pub fn only_at(&self, widths: &[u32]) -> Rule {
        let restrict = |var: &TypeVar| TypeVar { widths: (!var.is_determined()).then(|| widths.into()), ..var.clone() };
        Rule { equation: self.equation.clone(), types: self.types.iter().map(restrict).collect() }
    }
}
