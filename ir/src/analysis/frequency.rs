//! How often each block runs, estimated from the edge weights by Wu and Larus's propagation.

use cranelift_entity::SecondaryMap;

use super::{Cfg, Loops};
use crate::{Block, Blocks, Edge};

/// Executions per call of the function.
pub type Frequencies = SecondaryMap<Block, f64>;

/// No loop is taken to run more often than this per entry, so that an endless one stays finite. The exits of
/// a longer one are scaled up, so that as much leaves it as enters.
const MAX_TRIPS: f64 = 256.0;

/// Deep nests stop growing here, far below where sums of costs would lose their precision.
const MAX_FREQUENCY: f64 = 1e9;

/// A smaller share is a rounding error, and the loop is endless.
const MIN_LEAVING: f64 = 1e-12;

#[derive(Clone, Copy)]
struct Rounds {
    trips: f64,
    exit_scale: f64,
}

/// The probability of each of one block's edges. Without weights they are equally likely.
pub fn edge_probabilities(edges: &[Edge]) -> impl Iterator<Item = f64> + '_ {
    let total: f64 = edges.iter().map(|edge| f64::from(edge.weight)).sum();
    edges.iter().map(move |edge| if total > 0.0 { f64::from(edge.weight) / total } else { 1.0 / edges.len() as f64 })
}

/// Estimates how often each block runs in one call.
pub fn frequencies<I>(blocks: &Blocks<I>, cfg: &Cfg, loops: &Loops) -> Frequencies {
    let mut frequency = Frequencies::with_capacity(blocks.len());
    let mut rounds = SecondaryMap::with_default(Rounds { trips: 1.0, exit_scale: 1.0 });
    // Sends one execution of a region's first block through it, and returns the share that comes back.
    let mut propagate = |region: &[Block], rounds: &SecondaryMap<Block, Rounds>| {
        region.iter().for_each(|&block| frequency[block] = 0.0);
        frequency[region[0]] = 1.0;
        let mut back = 0.0;
        for &block in region {
            frequency[block] = (frequency[block] * rounds[block].trips).min(MAX_FREQUENCY);
            let edges = &blocks[block].edges;
            for (edge, probability) in edges.iter().zip(edge_probabilities(edges)) {
                let around = std::iter::successors(loops.innermost(block), |&header| loops.parent(header));
                let left = around.take_while(|&header| !loops.contains(header, edge.target));
                let flow = left.fold(frequency[block] * probability, |flow, header| flow * rounds[header].exit_scale);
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
        let leaving = 1.0 - propagate(loops.blocks(header), &rounds);
        let trips = 1.0 / leaving.max(1.0 / MAX_TRIPS);
        let is_capped = (MIN_LEAVING..1.0 / MAX_TRIPS).contains(&leaving);
        rounds[header] = Rounds { trips, exit_scale: if is_capped { 1.0 / (trips * leaving) } else { 1.0 } };
    }
    propagate(cfg.rpo(), &rounds);
    frequency
}
