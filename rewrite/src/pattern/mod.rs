//! Rewrite rules as data: their text form, their types, and how they match. `docs/rewriting.md` has the syntax.

mod apply;
mod expr;
mod instance;
mod parse;
mod tables;
mod types;

use std::sync::Arc;

use eggress_ir::target::Target;
use eggress_ir::typed::Op;

pub use apply::Table;
use expr::Expr;
pub use instance::Instance;
pub use parse::parse_rules;
pub use tables::{Tables, builtin_rules};
use types::{Stage, TypeVar};

use crate::graph::Kind;

/// No rule needs more variables, and a fixed bound keeps a match's bindings off the heap.
const MAX_VARIABLES: usize = 16;

/// An equation from left to right.
#[derive(Clone, Debug)]
pub struct Rule(Arc<Equation>);

#[derive(Debug)]
struct Equation {
    name: &'static str,
    text: String,
    left: Term,
    /// The `let` bindings, each of the next variable after those of the left side.
    lets: Vec<Term>,
    right: Term,
    guard: Option<Expr>,
    /// The name and type of each variable of the left side.
    variables: Vec<(String, usize)>,
    types: Vec<TypeVar>,
}

#[derive(Clone, Debug)]
struct Term {
    form: Form,
    /// An index into the rule's `types`.
    ty: usize,
}

#[derive(Clone, Debug)]
enum Form {
    /// `?x`: any value.
    Any(usize),
    /// `#c`: a constant.
    Constant(usize),
    /// A number, or on the right `[expression]`.
    Computed(Expr),
    Node(Kind, Vec<Term>),
}

impl Equation {
    /// Every term of both sides, at any depth.
    fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut pending: Vec<&Term> = [&self.left, &self.right].into_iter().chain(&self.lets).collect();
        std::iter::from_fn(move || {
            let term = pending.pop()?;
            if let Form::Node(_, args) = &term.form {
                pending.extend(args);
            }
            Some(term)
        })
    }
}

impl Rule {
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// Whether the rule can apply on a machine: that has its instructions, and neither its types nor its guard are for
    /// another.
    pub fn is_enabled(&self, target: Target) -> bool {
        let rule = &*self.0;
        let known = |term: &Term| rule.types[term.ty].known(Stage { target, legal: false });
        let is_there = |term: &Term| match &term.form {
            Form::Node(Kind::Machine(opcode), _) => target.has_opcode(*opcode),
            Form::Node(Kind::Op(Op::Calc(calc)), args) => {
                known(&args[0]).zip(known(term)).is_none_or(|(from, to)| calc.exists_on(target, &from, &to))
            }
            _ => true,
        };
        rule.terms().all(is_there)
            && rule.types.iter().all(|var| !var.word || var.fixed.as_ref().is_none_or(|ty| *ty == target.word()))
            && !rule.guard.as_ref().is_some_and(|guard| guard.excludes(target.isa))
    }

    /// The rule as it was written.
    pub fn text(&self) -> &str {
        &self.0.text
    }
}
