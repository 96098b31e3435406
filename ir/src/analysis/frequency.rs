//! How often each block runs, estimated from the edge weights by Wu and Larus's propagation.

use cranelift_entity::SecondaryMap;

use super::{Cfg, Loops};
use crate::{Block, Blocks, Edge};

/// Executions per call of the function.
pub type Frequencies = SecondaryMap<Block, f64>;

/// No loop is taken to run more often than this per entry, so that an endless one stays finite.
const MAX_TRIPS: f64 = 256.0;

/// Deep nests stop growing here, far below where sums of costs would lose their precision.
const MAX_FREQUENCY: f64 = 1e9;

/// The probability of each of one block's edges. Without weights they are equally likely.
pub fn edge_probabilities(edges: &[Edge]) -> impl Iterator<Item = f64> + '_ {
    let total: f64 = edges.iter().map(|edge| f64::from(edge.weight)).sum();
    edges.iter().map(move |edge| if total > 0.0 { f64::from(edge.weight) / total } else { 1.0 / edges.len() as f64 })
}

pub fn frequencies<I>(blocks: &Blocks<I>, cfg: &Cfg, loops: &Loops) -> Frequencies {
    let mut frequency = Frequencies::with_capacity(blocks.len());
    let mut trips = Frequencies::with_default(1.0);
    // Sends one execution of a region's first block through it, and returns the share that comes back.
    let mut propagate = |region: &[Block], trips: &Frequencies| {
        region.iter().for_each(|&block| frequency[block] = 0.0);
        frequency[region[0]] = 1.0;
        let mut back = 0.0;
        for &block in region {
            frequency[block] = (frequency[block] * trips[block]).min(MAX_FREQUENCY);
            let edges = &blocks[block].edges;
            for (edge, probability) in edges.iter().zip(edge_probabilities(edges)) {
                let flow = frequency[block] * probability;
                if edge.target == region[0] {
                    back += flow;
                } else if !cfg.is_retreating(block, edge.target) {
                    frequency[edge.target] += flow;
                }
            }
        }
        back
    };
    for &header in loops.headers().iter().rev() {
        let back = propagate(loops.blocks(header), &trips);
        trips[header] = 1.0 / (1.0 - back).max(1.0 / MAX_TRIPS);
    }
    propagate(cfg.rpo(), &trips);
    frequency
}
