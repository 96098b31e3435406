//! CFG clean-up: constant branches, blocks that only jump, and straight lines.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Function, Inst, Op};
use eggress_ir::{Block, Edge, Value};

use super::{Aliases, Definitions};

/// Returns whether a branch was decided, which may let the e-graph find more.
pub fn simplify_cfg(function: &mut Function) -> bool {
    let mut decided = bypass_blocks(function);
    decided |= fold_branches(function);
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    merge_lines(function);
    decided
}

/// The edge that a terminator takes when its operand has these bits.
fn edge_taken(terminator: &Inst, bits: u64) -> Option<usize> {
    match &terminator.op {
        Op::Branch => Some(usize::from(bits == 0)),
        Op::Switch(cases) => Some(cases.binary_search_by_key(&bits, |case| case.0).map_or(0, |i| cases[i].1 as usize)),
        _ => None,
    }
}

fn fold_branches(function: &mut Function) -> bool {
    let definitions = Definitions::new(function);
    let decide = |block: Block| {
        let (terminator, edges) = (function.blocks[block].terminator(), &function.blocks[block].edges);
        let alike = |edge: &Edge| (edge.target, &edge.args) == (edges[0].target, &edges[0].args);
        let known = terminator.args.first().and_then(|&arg| definitions.constant(arg));
        Some((block, edge_taken(terminator, known.or_else(|| edges.iter().all(alike).then_some(0))?)?))
    };
    let decided: Vec<(Block, usize)> = function.blocks.keys().filter_map(decide).collect();
    for &(block, edge) in &decided {
        let data = &mut function.blocks[block];
        data.edges = vec![Edge { weight: 0, ..data.edges.swap_remove(edge) }];
        *data.terminator_mut() = Inst { loc: data.terminator().loc, ..Inst::new(Op::Jump, &[], &[]) };
    }
    !decided.is_empty()
}

/// Sends edges past blocks that hold only a terminator, where the edge's arguments decide that terminator. Returns
/// whether one of those was a branch.
fn bypass_blocks(function: &mut Function) -> bool {
    let cfg = Cfg::new(&function.blocks);
    let mut outside_uses = function.use_counts();
    let mut constants = SecondaryMap::<Value, Option<u64>>::new();
    for inst in function.insts() {
        if let Op::Const(bits) = inst.op {
            constants[inst.results[0]] = Some(bits);
        }
    }
    // A block whose parameters reach other blocks cannot be bypassed without new phis.
    let mut position = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    let mut bare = SecondaryMap::<Block, bool>::new();
    for (block, data) in function.blocks.iter().filter(|(_, data)| data.insts.len() == 1) {
        data.params.iter().enumerate().for_each(|(index, &param)| position[param] = Some((block, index)));
        for &value in data.insts[0].args.iter().chain(data.edges.iter().flat_map(|edge| &edge.args)) {
            outside_uses[value] -= u32::from(position[value].is_some_and(|(owner, _)| owner == block));
        }
        let is_header = cfg.predecessors(block).any(|source| cfg.is_retreating(source, block));
        bare[block] = !is_header && data.params.iter().all(|&param| outside_uses[param] == 0);
    }
    let mut decided = false;
    // Successors first, so that one step takes an edge past a whole chain.
    for &block in cfg.rpo().iter().rev() {
        if function.blocks[block].terminator().op.defines_successor_params() {
            continue;
        }
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            if !bare[edge.target] {
                continue;
            }
            let next = &function.blocks[edge.target];
            let arriving = |value: Value| match position[value] {
                Some((owner, index)) if owner == edge.target => edge.args[index],
                _ => value,
            };
            let taken = match next.insts[0].args.first() {
                _ if next.insts[0].op == Op::Jump => Some(0),
                arg => arg.and_then(|&arg| constants[arriving(arg)]).and_then(|bits| edge_taken(&next.insts[0], bits)),
            };
            let Some(onward) = taken.map(|taken| &next.edges[taken]) else { continue };
            decided |= next.edges.len() > 1;
            let args = onward.args.iter().map(|&arg| arriving(arg)).collect();
            function.blocks[block].edges[index] = Edge { target: onward.target, args, weight: edge.weight };
        }
    }
    decided
}

/// Appends each block that has one predecessor to it, if that only jumps.
fn merge_lines(function: &mut Function) {
    let cfg = Cfg::new(&function.blocks);
    let mut aliases = Aliases::default();
    for &block in cfg.rpo() {
        while let [edge] = &function.blocks[block].edges[..]
            && function.blocks[block].terminator().op == Op::Jump
            && cfg.incoming(edge.target).len() == 1
        {
            let Edge { target, args, .. } = edge.clone();
            let next = std::mem::take(&mut function.blocks[target]);
            next.params.into_iter().zip(args).for_each(|(param, arg)| aliases.set(param, arg));
            let data = &mut function.blocks[block];
            data.insts.pop();
            data.insts.extend(next.insts);
            data.edges = next.edges;
        }
    }
    aliases.apply(function);
}
