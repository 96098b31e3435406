//! Leaves one indirect jump for each label.
//!
//! A label is one address, so the moves that an edge to it needs cannot depend on where the jump came from. Clang
//! writes a single such jump in a function. Where other IR has several that share a label, they all go through one.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators};
use eggress_ir::typed::{Access, Builder, Function, Op, SlotData};
use eggress_ir::{Block, Edge, Slot, Symbol, Value};
use hashbrown::HashMap;

use crate::Error;

/// A label's block, and for each of that block's parameters what each jump passes, if it has the label.
struct Destination {
    label: Symbol,
    block: Block,
    args: Vec<Vec<Option<Value>>>,
}

pub fn merge_jumps(function: &mut Function) -> Result<(), Error> {
    let is_jump = |block: &Block| matches!(function.blocks[*block].terminator().op, Op::JumpIndirect(_));
    let sources: Vec<Block> = function.blocks.keys().filter(is_jump).collect();
    let destinations = destinations(function, &sources)?;
    if destinations.len() == sources.iter().map(|&source| function.blocks[source].edges.len()).sum::<usize>() {
        return Ok(());
    }
    let dispatch = function.add_block([function.target.word()]);
    let mut passed: Vec<Vec<Value>> = Vec::new();
    for &source in &sources {
        passed.push(function.blocks[source].insts.pop().expect("a block ends in a terminator").args.to_vec());
    }
    // Parameters that every jump treats alike share one of the new block's.
    let (mut shared, mut edges) = (HashMap::new(), Vec::new());
    for Destination { block, args, .. } in &destinations {
        let mut edge = Edge::new(*block, Vec::new());
        for (index, column) in args.iter().enumerate() {
            let ty = function.values[function.blocks[*block].params[index]].clone();
            edge.args.push(*shared.entry(column).or_insert_with(|| {
                for ((&source, passed), arg) in sources.iter().zip(&mut passed).zip(column) {
                    passed
                        .push(arg.unwrap_or_else(|| Builder::new(function, source).value(Op::Undef, &[], ty.clone())));
                }
                *function.blocks[dispatch].params.push_mut(function.values.push(ty))
            }));
        }
        edges.push(edge);
    }
    for (&source, args) in sources.iter().zip(&passed) {
        Builder::new(function, source).jump(dispatch, args);
    }
    let (address, labels) = (function.blocks[dispatch].params[0], destinations.iter().map(|to| to.label.clone()));
    Builder::new(function, dispatch).terminate(Op::JumpIndirect(labels.collect()), &[address], edges);
    repair_dominance(function);
    function.compact();
    Ok(())
}

fn destinations(function: &Function, sources: &[Block]) -> Result<Vec<Destination>, Error> {
    let (mut destinations, mut numbers) = (Vec::<Destination>::new(), HashMap::new());
    for (jump, &source) in sources.iter().enumerate() {
        let data = &function.blocks[source];
        let Op::JumpIndirect(labels) = &data.terminator().op else { continue };
        for (label, edge) in labels.iter().zip(&data.edges) {
            let number = *numbers.entry(label).or_insert_with(|| {
                let args = vec![vec![None; sources.len()]; edge.args.len()];
                destinations.push(Destination { label: label.clone(), block: edge.target, args });
                destinations.len() - 1
            });
            if destinations[number].block != edge.target {
                return Err(Error::Unsupported(format!("the label @{label} for two different blocks")));
            }
            destinations[number].args.iter_mut().zip(&edge.args).for_each(|(column, &arg)| column[jump] = Some(arg));
        }
    }
    Ok(destinations)
}

/// The one jump has paths that the program never takes, which can go around a value's definition. Such a value goes
/// through a slot, and promotion then finds the parameters that it needs.
fn repair_dominance(function: &mut Function) {
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    let dominators = Dominators::new(&Cfg::new(&function.blocks));
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for (block, data) in &function.blocks {
        data.params
            .iter()
            .chain(data.insts.iter().flat_map(|inst| &inst.results))
            .for_each(|&value| homes[value] = Some(block));
    }
    let mut slots = SecondaryMap::<Value, Option<Slot>>::new();
    for block in function.blocks.keys() {
        let (insts, mut edges) =
            (std::mem::take(&mut function.blocks[block].insts), std::mem::take(&mut function.blocks[block].edges));
        let mut builder = Builder::new(function, block);
        for mut inst in insts {
            let on_edges = edges.iter_mut().flat_map(|edge| &mut edge.args).filter(|_| inst.op.is_terminator());
            for value in inst.args.iter_mut().chain(on_edges) {
                if homes[*value].is_some_and(|home| !dominators.dominates(home, block)) {
                    let ty = builder.ty(*value).clone();
                    let slot = *slots[*value]
                        .get_or_insert_with(|| builder.function.slots.push(SlotData::new(ty.size(), ty.align())));
                    let address = builder.value(Op::SlotAddress(slot), &[], builder.word_type());
                    *value = builder.load(ty.clone(), address, Access::aligned(ty.align()));
                }
            }
            builder.push(inst);
        }
        function.blocks[block].edges = edges;
    }
    // Each use that goes through a slot lies in another block than the definition, so the store can come last.
    for (value, slot) in slots.iter().filter_map(|(value, slot)| Some((value, (*slot)?))) {
        let mut builder = Builder::new(function, homes[value].expect("the value has a definition"));
        let terminator = builder.function.blocks[builder.block].insts.pop().expect("a block ends in a terminator");
        let address = builder.value(Op::SlotAddress(slot), &[], builder.word_type());
        builder.store(address, value, Access::aligned(builder.ty(value).align()));
        builder.push(terminator);
    }
}
