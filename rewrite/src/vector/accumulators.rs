//! A reduction starts from the first lane of a register, and leaves its result in one. Where the next reduction takes that
//! result, as in a loop that adds floats in order, it need not pass through a scalar register.

use eggress_ir::typed::{Builder, Function, Inst, Op};
use eggress_ir::{Block, Value};

use super::Sources;
use crate::flow::{Aliases, arrivals};

pub fn keep(function: &mut Function) {
    if !function.insts().any(moves_in) {
        return;
    }
    let (sources, arrivals, mut aliases) = (Sources::new(function), arrivals(function), Aliases::default());
    let moves: Vec<Inst> = function.insts().filter(|inst| moves_in(inst)).cloned().collect();
    let homes: hashbrown::HashMap<Value, (Block, usize)> = (function.blocks.iter())
        .flat_map(|(block, data)| data.params.iter().enumerate().map(move |(index, &param)| (param, (block, index))))
        .collect();
    for inst in &moves {
        let (scalar, result) = (inst.args[0], inst.results[0]);
        let ty = function.values[result].clone();
        let origin =
            |function: &Function, scalar| moved_out(&sources, scalar).filter(|&from| function.values[from] == ty);
        if let Some(vector) = origin(function, scalar) {
            aliases.set(result, vector);
            continue;
        }
        let Some(&(block, index)) = homes.get(&scalar).filter(|_| sources.uses[scalar] == 1) else { continue };
        let is_result_of_terminator = |arg: Value| sources.get(arg).is_some_and(|inst| inst.op.is_terminator());
        if !arrivals[scalar].iter().any(|&arg| origin(function, arg).is_some())
            || arrivals[scalar].iter().any(|&arg| is_result_of_terminator(arg))
        {
            continue;
        }
        let param = function.values.push(ty.clone());
        function.blocks[block].params[index] = param;
        aliases.set(result, param);
        for from in function.blocks.keys() {
            for edge in 0..function.blocks[from].edges.len() {
                if function.blocks[from].edges[edge].target == block {
                    let arg = function.blocks[from].edges[edge].args[index];
                    let vector = origin(function, arg).unwrap_or_else(|| move_at_end(function, from, inst, arg));
                    function.blocks[from].edges[edge].args[index] = vector;
                }
            }
        }
        function.blocks.values_mut().for_each(|data| data.insts.retain(|other| other.results[..] != [result]));
    }
    aliases.apply(function);
}

/// Whether it puts a float into the first lane, and says nothing of the others.
fn moves_in(inst: &Inst) -> bool {
    matches!(inst.op, Op::Rvv(rvv) if rvv.row.name() == "vfmv.s.f" && !rvv.has_dest && inst.args.len() == 1)
}

/// The register whose first lane a float is.
fn moved_out(sources: &Sources, scalar: Value) -> Option<Value> {
    let only_operand = |value, name| {
        let inst = sources.get(value)?;
        matches!(inst.op, Op::Rvv(rvv) if rvv.row.name() == name && rvv.imm == 0).then(|| inst.args[0])
    };
    let register = only_operand(scalar, "vfmv.f.s")?;
    Some(only_operand(register, "get").unwrap_or(register))
}

/// Repeats a move for another scalar, ahead of a block's terminator.
fn move_at_end(function: &mut Function, block: Block, like: &Inst, scalar: Value) -> Value {
    let (terminator, ty) = (function.blocks[block].insts.pop(), function.values[like.results[0]].clone());
    let vector = Builder::new(function, block).value(like.op.clone(), &[scalar], ty);
    function.blocks[block].insts.extend(terminator);
    vector
}
