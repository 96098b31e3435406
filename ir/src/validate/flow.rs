//! What typed and machine functions have in common: the shape of the graph, and SSA form.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{Check, Located, Position, at};
use crate::analysis::{Cfg, Dominators};
use crate::{Block, BlockData, Blocks, ENTRY, Value};

pub(super) trait Instruction {
    fn ends_block(&self) -> bool;
    fn defined(&self) -> impl Iterator<Item = Value>;
    fn used(&self) -> impl Iterator<Item = Value>;
}

/// Runs a check on each instruction, with its block.
pub(super) fn each_inst<I>(blocks: &Blocks<I>, mut check: impl FnMut(Block, usize, &I) -> Check) -> Located {
    for (block, data) in blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            at(Position::Inst(block, index), check(block, index, inst))?;
        }
    }
    Ok(())
}

/// Checks that the blocks form a graph, and that each value is among the first `values`. Other checks rely on it.
pub(super) fn graph<I: Instruction>(blocks: &Blocks<I>, values: usize) -> Located<Cfg> {
    if blocks.is_empty() {
        return Err((Position::Header, "the function has no block".into()));
    }
    for (block, data) in blocks {
        if data.insts.is_empty() {
            return Err((Position::Block(block), "the block is empty; it needs a terminator".into()));
        }
        at(Position::Block(block), exist(data.params.iter().copied(), values))?;
    }
    each_inst(blocks, |block, index, inst| {
        let data = &blocks[block];
        exist(inst.defined().chain(uses(data, index)), values)?;
        if index + 1 < data.insts.len() {
            ensure!(!inst.ends_block(), "a terminator must be the last instruction of its block");
            return Ok(());
        }
        ensure!(inst.ends_block(), "the block ends here without a terminator");
        for target in data.successors() {
            ensure!(blocks.is_valid(target), "there is no block {target}");
            ensure!(target != ENTRY, "no edge may lead to the first block");
        }
        Ok(())
    })?;
    Ok(Cfg::new(blocks))
}

fn exist(mut values: impl Iterator<Item = Value>, count: usize) -> Check {
    values.find(|value| value.index() >= count).map_or(Ok(()), |value| Err(format!("there is no value {value}")))
}

/// The values that an instruction uses, with a terminator's edge arguments.
fn uses<I: Instruction>(block: &BlockData<I>, index: usize) -> impl Iterator<Item = Value> {
    let edges = if index + 1 == block.insts.len() { &block.edges[..] } else { &[] };
    block.insts[index].used().chain(edges.iter().flat_map(|edge| edge.args.iter().copied()))
}

/// Checks that each value has one definition, which dominates its uses. If `dropped`, it may have none.
pub(super) fn ssa<I: Instruction>(blocks: &Blocks<I>, cfg: &Cfg, dropped: bool) -> Located {
    // Each definition's block, and the first instruction there that sees it.
    let mut definitions = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    let mut define = |value: Value, block, visible| {
        ensure!(definitions[value].replace((block, visible)).is_none(), "{value} is defined twice");
        Ok(())
    };
    for (block, data) in blocks {
        at(Position::Block(block), data.params.iter().try_for_each(|&param| define(param, block, 0)))?;
    }
    each_inst(blocks, |block, index, inst| inst.defined().try_for_each(|value| define(value, block, index + 1)))?;
    let dominators = Dominators::new(cfg);
    each_inst(blocks, |block, index, _| {
        for value in uses(&blocks[block], index).filter(|_| cfg.is_reachable(block)) {
            let Some((home, visible)) = definitions[value] else {
                ensure!(dropped, "{value} is never defined");
                continue;
            };
            let dominated = if home == block {
                visible <= index
            } else {
                cfg.is_reachable(home) && dominators.dominates(home, block)
            };
            ensure!(dominated, "the definition of {value} does not dominate this use");
        }
        Ok(())
    })
}
