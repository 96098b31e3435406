//! Turns data flow into control flow where that does less work. RV64GC has compare-and-branch, but no conditional
//! move and few comparisons that give a value.

use eggress_ir::target::Extension;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op, Tail};
use eggress_ir::{Edge, Value};
use hashbrown::HashSet;

/// How far past a select another on the same condition is sought.
const SELECT_WINDOW: usize = 16;

/// A select becomes a branch if an arm has work of its own, which placement then sinks into it. Other selects stay one
/// instruction, with a tied operand, which branches too. With Zicond, a select of integers needs no branch.
pub fn expand_selects(function: &mut Function) {
    let counts = function.use_counts();
    let has_conditional_zero = function.target.has(Extension::Zicond);
    for block in function.blocks.keys() {
        // The values of this block that one instruction computes for one user.
        let is_work =
            |inst: &&Inst| matches!(inst.op, Op::Calc(calc) if !matches!(calc, Calc::AssumeSExt | Calc::AssumeZExt));
        let results = function.blocks[block].insts.iter().filter(is_work).map(|inst| inst.results[0]);
        let private: HashSet<Value> = results.filter(|&result| counts[result] == 1).collect();
        let mut insts: Vec<Option<Inst>> =
            std::mem::take(&mut function.blocks[block].insts).into_iter().map(Some).collect();
        let edges = std::mem::take(&mut function.blocks[block].edges);
        let mut builder = Builder::new(function, block);
        for index in 0..insts.len() {
            let Some(inst) = insts[index].take() else { continue };
            let gains = inst.op == Op::Calc(Calc::Select)
                && !(has_conditional_zero && builder.ty(inst.results[0]).is_int())
                && inst.args[1..].iter().any(|arm| private.contains(arm));
            if gains { branch_for(&mut builder, inst, &mut insts[index + 1..]) } else { builder.push(inst) }
        }
        builder.function.blocks[builder.block].edges = edges;
    }
}

/// Writes the diamond for `first`, and takes along the selects among `rest` that have its condition.
fn branch_for(builder: &mut Builder, first: Inst, rest: &mut [Option<Inst>]) {
    let condition = first.args[0];
    builder.loc = first.loc;
    let mut later: Vec<Value> = first.results.to_vec();
    let mut selects = vec![first];
    for slot in rest.iter_mut().take(SELECT_WINDOW) {
        match slot.take_if(|inst| inst.op.is_pure() && !inst.args.iter().any(|arg| later.contains(arg))) {
            Some(inst) if inst.op == Op::Calc(Calc::Select) && inst.args[0] == condition => {
                later.extend(&inst.results);
                selects.push(inst);
            }
            Some(inst) if matches!(inst.op, Op::Calc(Calc::Select)) => later.extend(&slot.insert(inst).results),
            Some(inst) => builder.push(inst),
            None => later.extend(slot.iter().flat_map(|inst| &inst.results)),
        }
    }
    let [yes, no, join] = [(); 3].map(|()| builder.function.add_block([]));
    builder.branch(condition, Edge::new(yes, Vec::new()), Edge::new(no, Vec::new()));
    for (arm, operand) in [(yes, 1), (no, 2)] {
        builder.block = arm;
        builder.jump(join, &selects.iter().map(|select| select.args[operand]).collect::<Vec<_>>());
    }
    builder.function.blocks[join].params = selects.iter().map(|select| select.results[0]).collect();
    builder.block = join;
}

/// Copies a bare return to after each call that may then become a jump.
pub fn duplicate_returns(function: &mut Function) {
    for block in function.blocks.keys() {
        let data = &function.blocks[block];
        let last_effect = data.body().iter().rfind(|inst| !inst.op.is_pure() && !inst.op.is_lifetime_marker());
        let (Op::Jump, Some(Op::Call(call))) = (&data.terminator().op, last_effect.map(|inst| &inst.op)) else {
            continue;
        };
        let (edge, next) = (&data.edges[0], &function.blocks[data.edges[0].target]);
        // Returning ends every lifetime.
        let is_bare = next.body().iter().all(|inst| inst.op.is_lifetime_marker());
        if call.tail != Tail::No && is_bare && next.terminator().op == Op::Return {
            let arriving =
                |&value: &Value| next.params.iter().position(|&param| param == value).map_or(value, |i| edge.args[i]);
            let results: Vec<Value> = next.terminator().args.iter().map(arriving).collect();
            let ret = Inst { loc: next.terminator().loc, ..Inst::new(Op::Return, &results, &[]) };
            *function.blocks[block].terminator_mut() = ret;
            function.blocks[block].edges.clear();
        }
    }
}
