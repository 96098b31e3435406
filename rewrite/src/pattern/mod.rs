//! Rewrite rules as data: their text form, their types, and how they match. `docs/rewriting.md` has the syntax.

mod apply;
mod expr;
mod instance;
mod parse;
mod tables;
mod types;

use std::sync::Arc;

pub use apply::Table;
use expr::Expr;
pub use instance::Instance;
pub use parse::parse_rules;
pub use tables::{TABLES, builtin_rules};
use types::TypeVar;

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

impl Rule {
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// The rule as it was written.
    pub fn text(&self) -> &str {
        &self.0.text
    }
}
