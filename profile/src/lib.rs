//! Profiles that need no run-time library but C's.
//!
//! [`instrument`] gives a module a counter for each function and for each edge of each branch, and a destructor that
//! appends them to a file. [`Profile::apply`] turns such counts into the weights of the same edges. Both see the module
//! as it was read, so a profile serves for any options.
//!
//! Weights only say which code is to be fast. A profile that is wrong can cost time, but changes no program's meaning.

#![deny(missing_docs)]

mod apply;
mod file;
mod instrument;

use std::hash::Hasher;

use eggress_ir::typed::{self, Op};
use eggress_ir::{Block, Body, Function};

pub use apply::Fit;
pub use file::{Malformed, Profile};
pub use instrument::{Refusal, instrument};

/// The body of a function that has been through no pass.
fn as_read(function: &Function) -> Option<&typed::Function> {
    match &function.body {
        Body::Typed(body) if function.header.passes.iter().next().is_none() => Some(body),
        _ => None,
    }
}

/// The blocks whose edges are counted, in the order of the counters. The count of calls comes before them.
fn branches(function: &typed::Function) -> Vec<Block> {
    function.blocks.keys().filter(|&block| function.blocks[block].edges.len() > 1).collect()
}

fn counter_count(function: &typed::Function) -> usize {
    1 + branches(function).into_iter().map(|block| function.blocks[block].edges.len()).sum::<usize>()
}

/// Tells whether counts were made from this function. It covers the control flow and the arithmetic, but no constant,
/// so that a program may train on a smaller problem than it is then built for.
fn checksum(function: &typed::Function) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for block in function.blocks.values() {
        for inst in &block.insts {
            if let Op::Calc(calc) = inst.op {
                hasher.write(calc.name().as_bytes());
            }
        }
        block.successors().for_each(|target| hasher.write(&target.as_u32().to_le_bytes()));
        hasher.write(b";");
    }
    hasher.finish()
}
