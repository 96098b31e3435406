//! The checker of vector allocation. It shares no analysis with the allocator.
//!
//! [`pairs`] matches the code with the program. [`contents`] follows every register of every value through the copies
//! and spills, [`controls`] follows `vl`, `vtype` and `vxrm`, and [`overlaps`] holds each instruction's groups to the
//! specification. What is left has only scalar values, which [`check_allocation`](super::check_allocation) follows.

mod contents;
mod controls;
mod overlaps;
mod pairs;

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::RegSet;
use eggress_ir::{Block, ENTRY};

use super::{Fault, Graph, Site, Violation};
use contents::Contents;
use controls::{Controls, Lengths};

/// Checks `after`, in which vector operands are bare registers, against `before`, in which they are values. At each
/// exit, the registers in `preserved` must be as they were at entry.
pub fn check_vectors(before: &Function, after: &Function, preserved: RegSet) -> Result<(), Violation> {
    let graph = Graph::new(&after.blocks);
    let code = pairs::pair(before, after)?;
    let lengths = Lengths::new(&graph, before);
    let contents = Contents::new(before, &graph, &code, &lengths, preserved);
    let step = |known: &mut Known, pair: Pair| {
        contents.step(&mut known.contents, &known.controls, pair);
        known.controls.step(pair.new, &lengths);
    };
    let mut at_start = at_starts(&graph, &code, &contents, step);
    for &block in &graph.order {
        let mut known = at_start[block].take().expect("the block is reached");
        for (index, &pair) in (0..).zip(&code.blocks[block]) {
            let set = known.controls.check(pair.old.unwrap_or(pair.new), &lengths);
            set.and(contents.check(&known.contents, pair)).map_err(|fault| Site { block, index }.violation(fault))?;
            step(&mut known, pair);
        }
    }
    Ok(())
}

/// An instruction after allocation, with the one of the program that it is or that it repeats.
#[derive(Clone, Copy)]
struct Pair<'f> {
    new: &'f Inst,
    old: Option<&'f Inst>,
}

struct Code<'f> {
    after: &'f Function,
    blocks: SecondaryMap<Block, Vec<Pair<'f>>>,
}

/// What holds on every path to a point.
#[derive(Clone, PartialEq)]
struct Known {
    contents: contents::Facts,
    controls: Controls,
}

fn at_starts(
    graph: &Graph,
    code: &Code,
    contents: &Contents,
    step: impl Fn(&mut Known, Pair),
) -> SecondaryMap<Block, Option<Known>> {
    let mut ranks = SecondaryMap::new();
    graph.order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    let mut at_start = SecondaryMap::new();
    at_start[ENTRY] = Some(Known { contents: contents.at_entry(), controls: Controls::default() });
    let mut pending = BTreeSet::from([0]);
    while let Some(block) = pending.pop_first().map(|rank| graph.order[rank]) {
        let mut known = at_start[block].clone().expect("a pending block is reached");
        code.blocks[block].iter().for_each(|&pair| step(&mut known, pair));
        for (edge, next) in code.after.blocks[block].successors().enumerate() {
            let mut met = Known { contents: contents.cross(&known.contents, block, edge), controls: known.controls };
            if let Some(old) = &at_start[next] {
                met = Known {
                    contents: contents::meet(&old.contents, &met.contents),
                    controls: old.controls.meet(met.controls),
                };
            }
            if at_start[next].as_ref() != Some(&met) {
                at_start[next] = Some(met);
                pending.insert(ranks[next]);
            }
        }
    }
    at_start
}

fn row(inst: &Inst) -> &'static str {
    inst.rvv().map_or("", |rvv| rvv.row.name())
}

/// Whether it only rearranges the registers of other values, and so leaves no code.
fn is_view(inst: &Inst) -> bool {
    matches!(row(inst), "get" | "set" | "undefined")
}
