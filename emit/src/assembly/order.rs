//! Block layout. Edges join blocks into chains, those that save the most jumps first.
//!
//! A loop needs no rule of its own. The jump back to a header that tests for the exit outweighs that test's edges, so
//! the header lands at the bottom, where one branch closes the loop.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Frequencies, edge_probabilities};
use eggress_ir::{Block, ENTRY};

use super::flow::{Flow, continuations};
use crate::Options;

/// What a taken branch costs beside one that falls through, in instructions. Small, so that a short arm stays in line,
/// where it needs no jump back, unless it hardly ever runs.
const TAKEN_BRANCH: f64 = 0.005;

/// Chains that run less often than this per call go to the end of the function.
const COLD: f64 = 1.0 / 256.0;

pub fn order_blocks(flow: &Flow, cfg: &Cfg, frequency: &Frequencies, options: &Options) -> Vec<Block> {
    let mut links = Vec::new();
    for &block in cfg.rpo() {
        let edges = continuations(&flow[block]);
        let flows = || edge_probabilities(edges).map(|share| share * frequency[block]);
        // If neither target of a branch follows it, the rarer one pays for a jump.
        let jump = options.price(flows().fold(f64::INFINITY, f64::min));
        for (edge, taken) in edges.iter().zip(flows()).filter(|(edge, _)| edge.target != block) {
            // A branch has two chances to fall through, so it should not take a place that another block wants.
            let gain = match edges.len() {
                1 => jump,
                _ if cfg.is_retreating(block, edge.target) => 0.5 * jump,
                _ if cfg.incoming(edge.target).len() > 1 => 0.85 * jump + TAKEN_BRANCH * options.price(taken),
                _ => 0.9 * jump + TAKEN_BRANCH * options.price(taken),
            };
            links.push((gain, block, edge.target));
        }
    }
    links.sort_by(|a, b| b.0.total_cmp(&a.0));

    let mut next = SecondaryMap::<Block, Option<Block>>::with_capacity(flow.len());
    let mut follows = SecondaryMap::<Block, bool>::with_capacity(flow.len());
    // For the first and the last block of a chain, its other end.
    let mut other_end = SecondaryMap::<Block, Option<Block>>::with_capacity(flow.len());
    for (_, from, to) in links {
        let (first, last) = (other_end[from].unwrap_or(from), other_end[to].unwrap_or(to));
        if next[from].is_none() && !follows[to] && first != to {
            (next[from], follows[to]) = (Some(to), true);
            (other_end[first], other_end[last]) = (Some(last), Some(first));
        }
    }
    let chain = |first| std::iter::successors(Some(first), |&block| next[block]);
    let mut firsts: Vec<Block> = cfg.rpo().iter().copied().filter(|&block| !follows[block]).collect();
    firsts.sort_by_cached_key(|&first| first != ENTRY && chain(first).all(|block| frequency[block] < COLD));
    firsts.into_iter().flat_map(chain).collect()
}
