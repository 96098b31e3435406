//! Shrinks typed code instruction by instruction, to take away the scaffolding that every recipe builds.
//!
//! Unlike a recipe's, these shrinks may bring undefined behaviour or an endless loop. The property then discards them.

use cranelift_entity::SecondaryMap;
use eggress_ir::typed::{Function, Inst, Op};
use eggress_ir::{Block, Body, ENTRY, Module, Value, validate};

use super::Case;

/// Shrinks a counterexample until no one cut to its typed functions `fails`.
pub fn reduce(mut case: Case, fails: impl Fn(&Case) -> bool) -> Case {
    for index in (0..case.module.functions.len()).rev() {
        while let Body::Typed(function) = &case.module.functions[index].body {
            let candidates = cuts(function).map(tidied).filter(|smaller| size(smaller) < size(function));
            let mut candidates = candidates.map(|smaller| {
                let mut case = case.clone();
                case.module.functions[index].body = Body::Typed(smaller);
                case
            });
            let found = candidates.find(|case| validate::module(&case.module).is_ok() && fails(case));
            drop(candidates);
            let Some(smaller) = found else { break };
            case = smaller;
        }
    }
    let mut lean = case.clone();
    drop_unused_symbols(&mut lean.module);
    if validate::module(&lean.module).is_ok() && fails(&lean) { lean } else { case }
}

fn size(function: &Function) -> (usize, usize) {
    let operands = function.insts().map(|inst| inst.args.len());
    let edges = function.blocks.values().flat_map(|block| &block.edges).map(|edge| 1 + edge.args.len());
    (function.insts().count(), operands.chain(edges).sum())
}

fn cuts(function: &Function) -> impl Iterator<Item = Function> + '_ {
    let blocks = || function.blocks.keys();
    let insts = blocks().flat_map(|block| (0..function.blocks[block].body().len()).map(move |index| (block, index)));
    let of_flow = blocks().flat_map(|block| flow_cuts(function, block));
    of_flow.chain(insts.rev().flat_map(|(block, index)| instruction_cuts(function, block, index)))
}

fn edited(function: &Function, edit: impl FnOnce(&mut Function)) -> Function {
    let mut copy = function.clone();
    edit(&mut copy);
    copy
}

fn replace(function: &mut Function, old: Value, new: Value) {
    function.map_uses(|value| if value == old { new } else { value });
}

/// Returns zeros at the end of the block, takes only one edge, or makes one parameter zero.
fn flow_cuts(function: &Function, block: Block) -> Vec<Function> {
    let data = &function.blocks[block];
    let mut cuts = vec![edited(function, |copy| {
        let results: Vec<Value> =
            function.signature.results.iter().map(|result| copy.values.push(result.ty.clone())).collect();
        let data = &mut copy.blocks[block];
        data.insts.pop();
        data.insts.extend(results.iter().map(|&result| Inst::new(Op::Zero, &[], &[result])));
        data.insts.push(Inst::new(Op::Return, &results, &[]));
        data.edges.clear();
    })];
    if matches!(data.terminator().op, Op::Branch | Op::Switch(_)) {
        cuts.extend(data.edges.iter().map(|edge| {
            edited(function, |copy| {
                *copy.blocks[block].terminator_mut() = Inst::new(Op::Jump, &[], &[]);
                copy.blocks[block].edges = vec![edge.clone()];
            })
        }));
    }
    cuts.extend((0..data.params.len()).filter(|_| block != ENTRY).map(|position| {
        edited(function, |copy| {
            let param = copy.blocks[block].params.remove(position);
            copy.blocks[block].insts.insert(0, Inst::new(Op::Zero, &[], &[param]));
            let edges = copy.blocks.values_mut().flat_map(|source| &mut source.edges);
            for edge in edges.filter(|edge| edge.target == block && position < edge.args.len()) {
                edge.args.remove(position);
            }
        })
    }));
    cuts
}

/// Makes an instruction's results zero, or its result one of its operands.
fn instruction_cuts(function: &Function, block: Block, index: usize) -> Vec<Function> {
    let inst = &function.blocks[block].insts[index];
    let zeros = inst.results.iter().map(|&result| Inst::new(Op::Zero, &[], &[result]));
    let mut cuts = vec![edited(function, |copy| drop(copy.blocks[block].insts.splice(index..=index, zeros)))];
    if let (&[result], true) = (&inst.results[..], inst.op.is_pure()) {
        let alike = inst.args.iter().filter(|&&arg| function.values[arg] == function.values[result]);
        cuts.extend(alike.map(|&arg| edited(function, |copy| replace(copy, result, arg))));
    }
    cuts
}

/// Joins blocks that follow one another, and drops the pure instructions that nothing uses.
fn tidied(mut function: Function) -> Function {
    function.compact();
    while let Some((block, next)) = straight_edge(&function) {
        let (args, after) = (function.blocks[block].edges[0].args.clone(), std::mem::take(&mut function.blocks[next]));
        let data = &mut function.blocks[block];
        data.insts.pop();
        data.insts.extend(after.insts);
        data.edges = after.edges;
        after.params.into_iter().zip(args).for_each(|(param, arg)| replace(&mut function, param, arg));
        function.compact();
    }
    loop {
        let (before, mut used) = (size(&function), SecondaryMap::<Value, bool>::new());
        function.map_uses(|value| {
            used[value] = true;
            value
        });
        function
            .blocks
            .values_mut()
            .for_each(|block| block.insts.retain(|inst| !inst.op.is_pure() || used[inst.results[0]]));
        if size(&function) == before {
            function.compact();
            return function;
        }
    }
}

/// A jump to a block that has no other way in.
fn straight_edge(function: &Function) -> Option<(Block, Block)> {
    let ways_in =
        |target| function.blocks.values().flat_map(|block| block.successors()).filter(|&other| other == target).count();
    let jumps = function.blocks.iter().filter(|(_, data)| data.terminator().op == Op::Jump);
    jumps.map(|(block, data)| (block, data.edges[0].target)).find(|&(_, next)| ways_in(next) == 1)
}

/// Keeps the last function, the constants (which may point to one another), and what their code names.
fn drop_unused_symbols(module: &mut Module) {
    let mut named: Vec<_> = module.functions.last().map(|entry| entry.header.symbol.clone()).into_iter().collect();
    // A function comes after those that it calls.
    for function in module.functions.iter().rev() {
        let Body::Typed(body) = &function.body else { return };
        if named.contains(&function.header.symbol) {
            named.extend(
                body.insts()
                    .filter_map(|inst| if let Op::Address(symbol) = &inst.op { Some(symbol.clone()) } else { None }),
            );
        }
    }
    module.functions.retain(|function| named.contains(&function.header.symbol));
    module.globals.retain(|global| global.constant || named.contains(&global.symbol));
}
