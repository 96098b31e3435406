//! The parts of rewriting that a program can replace, and the e-graph as they see it.
//!
//! `examples/own_rewriting.rs` replaces each of them. Nothing here is proved: try yours with `check equivalence`.

use std::fmt;
use std::sync::Arc;

pub use egg;

pub use crate::graph::{
    Alternatives, Candidate, Class, Context, Extracted, Extractor, FieldId, IlpExtractor, Kind, Node, PhiId, Point,
    Problem,
};

/// A function's values, as egg holds them.
pub type EGraph = egg::EGraph<Node, Context>;

/// In its patterns a node is an operation and a type, as in `(add:i64 ?x 1:i64)`.
pub type Rewrite = egg::Rewrite<Node, Context>;

/// The cost of a node, in simple instructions, given the usual one. It must be finite and not negative.
pub type CostFunction = dyn Fn(&EGraph, &Node, f32) -> f32 + Send + Sync;

/// An e-class analysis, whose 64 bits of data are each class's [`Class::own`].
pub trait Analysis: Send + Sync {
    /// What a node says about its class. The data of its operands is in the graph.
    fn make(&self, egraph: &EGraph, node: &Node) -> u64;

    /// What is known of a value of which both are known. It must be associative, commutative and idempotent.
    fn merge(&self, a: u64, b: u64) -> u64;
}

/// By default there is none of them.
#[derive(Clone, Default)]
pub struct Parts {
    /// They saturate with the optional rules, on the same `Runner`.
    pub rewrites: Vec<Arc<Rewrite>>,
    /// It runs beside the built-in analysis.
    pub analysis: Option<Arc<dyn Analysis>>,
    /// It prices each node that a pass's output may contain.
    pub cost: Option<Arc<CostFunction>>,
    /// It chooses the nodes, after the default extractor has made its proposal.
    pub extractor: Option<Arc<dyn Extractor>>,
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parts").field("rewrites", &self.rewrites).finish_non_exhaustive()
    }
}
