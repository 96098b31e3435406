//! Static estimates for the edges that have no weight from the front end.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators, Loops};
use eggress_ir::typed::{Calc, Function, Op};
use eggress_ir::{Block, BlockData, Blocks, Edge, Value};

use super::Definitions;
use crate::facts::mask;

/// The weight that a block's ordinary edges share.
const ORDINARY: u32 = 1 << 16;
/// A loop is taken to run about this often.
const TRIPS: u32 = 16;
/// For an edge that leads only to a crash, an exception or a call marked cold.
const COLD: u32 = ORDINARY / 2048;

pub fn estimate(function: &Function, cfg: &Cfg, dominators: &Dominators, loops: &Loops) -> Blocks<()> {
    let definitions = Definitions::new(function);
    let cold = cold_blocks(function, cfg);
    let grows_stack = growing_loops(function, cfg, dominators, loops);
    let weigh = |(block, data): (Block, &BlockData<_>)| {
        let mut edges: Vec<Edge> = data.edges.iter().map(|edge| Edge { args: Vec::new(), ..*edge }).collect();
        if edges.len() > 1 && edges.iter().all(|edge| edge.weight == 0) {
            let terminator = function.blocks[block].terminator();
            let is_cold =
                |index: usize, target| cold[target] || (index == 1 && matches!(terminator.op, Op::Invoke(..)));
            let leaves = |target| loops.innermost(block).is_some_and(|header| !loops.contains(header, target));
            let exits = edges.iter().filter(|edge| leaves(edge.target)).count() as u32;
            let stays = edges.len() as u32 - exits;
            for (index, edge) in edges.iter_mut().enumerate() {
                edge.weight = match leaves(edge.target) {
                    _ if is_cold(index, edge.target) => COLD,
                    false if exits > 0 && grows_stack[block] => (ORDINARY / TRIPS / stays).max(COLD),
                    true if grows_stack[block] => (ORDINARY / exits).max(COLD),
                    true if stays > 0 => (ORDINARY / TRIPS / exits).max(COLD),
                    _ => (ORDINARY / stays.max(1)).max(COLD),
                };
            }
            if terminator.op == Op::Branch && edges[0].weight == edges[1].weight {
                let taken = eighths_true(function, &definitions, terminator.args[0]);
                (edges[0].weight, edges[1].weight) = (taken * ORDINARY / 8, (8 - taken) * ORDINARY / 8);
            }
        }
        BlockData { edges, ..BlockData::default() }
    };
    function.blocks.iter().map(weigh).collect()
}

/// The headers of the loops that take more stack in every round and give none back, and so can seldom go round.
fn growing_loops(function: &Function, cfg: &Cfg, dominators: &Dominators, loops: &Loops) -> SecondaryMap<Block, bool> {
    let mut grows = SecondaryMap::new();
    if function.insts().any(|inst| inst.op == Op::StackRestore) {
        return grows;
    }
    for &block in cfg.rpo() {
        let allocates = function.blocks[block].insts.iter().any(|inst| matches!(inst.op, Op::Alloca(_)));
        if let Some(header) = loops.innermost(block).filter(|_| allocates) {
            let mut latches = cfg.predecessors(header).filter(|&latch| cfg.is_retreating(latch, header));
            grows[header] |= latches.all(|latch| dominators.dominates(block, latch));
        }
    }
    grows
}

/// The blocks from which every path is cold.
fn cold_blocks(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, bool> {
    let mut cold = SecondaryMap::new();
    for &block in cfg.rpo().iter().rev() {
        let data = &function.blocks[block];
        cold[block] = data.insts.iter().any(|inst| inst.op.call().is_some_and(|call| call.cold))
            || match data.terminator().op {
                Op::Return => false,
                Op::Invoke(..) => cold[data.edges[0].target],
                _ => data.successors().all(|next| cold[next]),
            };
    }
    cold
}

/// How many times in eight a condition holds: values are seldom equal, and seldom negative.
fn eighths_true(function: &Function, definitions: &Definitions, mut condition: Value) -> u32 {
    let constant = |value| definitions.constant(value);
    let mut inverted = false;
    if let Some((Calc::Xor, &[inner, one])) = definitions.calc(condition) {
        (condition, inverted) = (inner, constant(one) == Some(1));
    }
    let is_flag = |value| matches!(definitions.calc(value), Some((Calc::And, &[_, bit])) if constant(bit).is_some_and(u64::is_power_of_two));
    let near_zero = |value: Value| {
        constant(value).is_some_and(|bits| bits <= 1 || Some(bits) == function.values[value].bits().map(mask))
    };
    let eighths = match definitions.calc(condition) {
        Some((Calc::Eq | Calc::Ne, &[value, _])) if is_flag(value) => 4,
        Some((Calc::Eq | Calc::FEq, _)) => 3,
        Some((Calc::Ne, _)) => 5,
        Some((Calc::Slt | Calc::Sle, &[_, bound])) if near_zero(bound) => 3,
        Some((Calc::Slt | Calc::Sle, &[bound, _])) if near_zero(bound) => 5,
        _ => 4,
    };
    if inverted { 8 - eighths } else { eighths }
}
