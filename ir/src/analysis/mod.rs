//! Facts about a control-flow graph. Each takes near-linear time and uses no recursion.

mod cfg;
mod dominators;
mod frequency;
mod loops;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use frequency::{Frequencies, edge_probabilities, frequencies};
pub use loops::Loops;
