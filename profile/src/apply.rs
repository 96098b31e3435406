//! From counts to the weights of edges.

use eggress_ir::{Body, Function};

use crate::{Profile, as_read, branches, checksum, counter_count};

/// What the weights of a block's edges add up to, near enough.
const TOTAL_WEIGHT: f64 = (1 << 24) as f64;

/// An edge that was never taken counts as this much of one that was taken once. Another input may yet take it.
const UNSEEN: f64 = 1.0 / 256.0;

/// What a profile had for a function. Unless it is `Applied`, the function is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// The function has taken its counts.
    Applied,
    /// The counts are of other code under this name.
    Stale,
    /// The profile does not have the function.
    Absent,
    /// The function has been through a pass, so its branches are not those that were counted.
    Late,
}

impl Profile {
    /// Gives a function's edges the weights that were counted, if the profile is of the same code.
    pub fn apply(&self, function: &mut Function) -> Fit {
        let Some(body) = as_read(function) else {
            // A compile that was stopped and is resumed has had its profile.
            return if function.header.attributes.entry_count.is_some() { Fit::Applied } else { Fit::Late };
        };
        let Some(versions) = self.counts.get(&function.header.symbol.name) else { return Fit::Absent };
        let fitting = versions.get(&checksum(body)).filter(|counts| counts.len() == counter_count(body));
        let (Some([calls, edges @ ..]), Body::Typed(body)) = (fitting.map(Vec::as_slice), &mut function.body) else {
            return Fit::Stale;
        };
        function.header.attributes.entry_count = Some(*calls);
        let mut rest = edges;
        for block in branches(body) {
            let edges = &mut body.blocks[block].edges;
            let counts = rest.split_off(..edges.len()).expect("there is a count for each edge");
            let total: f64 = counts.iter().map(|&count| count as f64).sum();
            // A branch that was never reached keeps what the source said of it, or is guessed at.
            if total > 0.0 {
                for (edge, &count) in edges.iter_mut().zip(counts) {
                    edge.weight = ((count as f64).max(UNSEEN) / total * TOTAL_WEIGHT).ceil() as u32;
                }
            }
        }
        Fit::Applied
    }
}
