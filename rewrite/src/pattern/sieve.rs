//! A quick test that rules out most rules for a node, by what its operands' classes hold.

use eggress_ir::rule::{Form, Operation, Term};
use eggress_ir::typed::{Calc, Shape};

use super::search::MAX_NODES_MATCHED;
use crate::graph::{Graph, Node};

/// For the first two operands, a bit for being a constant and one for each operation. Operations may share a bit.
#[derive(Clone, Copy, Default)]
pub struct Sieve([u64; 2]);

const CONSTANT: u64 = 1 << 63;

fn bit(calc: Calc) -> u64 {
    1 << (calc as u32 % 63)
}

impl Sieve {
    /// What the left side of a rule needs.
    pub fn of_pattern(left: &Term) -> Self {
        let mut sieve = Self::default();
        let Form::Node(operation, terms) = &left.form else { return sieve };
        for (needed, term) in sieve.0.iter_mut().zip(&terms[..terms.len() - usize::from(operation.has_position())]) {
            *needed = match term.form {
                Form::Constant(_) | Form::Computed(_) => CONSTANT,
                // The others may match an aggregate, by its definition.
                Form::Node(Operation::Calc(calc), _) if !matches!(calc.shape(), Shape::Select | Shape::Same) => {
                    bit(calc)
                }
                _ => 0,
            };
        }
        sieve
    }

    /// What a node has.
    pub fn of_node(graph: &Graph, node: &Node) -> Self {
        let mut sieve = Self::default();
        for (held, &arg) in sieve.0.iter_mut().zip(&node.args) {
            if graph.constant(arg).is_some() {
                *held = CONSTANT;
                continue;
            }
            for node in graph.nodes(arg).iter().take(MAX_NODES_MATCHED) {
                *held |= node.calc().map_or(0, bit);
            }
        }
        sieve
    }

    /// Whether a node that has `held` may match. With `commutes`, its operands may change places.
    pub fn passes(self, Sieve(held): Sieve, commutes: bool) -> bool {
        let fits = |first: u64, second: u64| self.0[0] & !first == 0 && self.0[1] & !second == 0;
        fits(held[0], held[1]) || (commutes && fits(held[1], held[0]))
    }
}
