//! Turns data flow into control flow where that does less work. RV64GC has compare-and-branch, but no conditional
//! move and few comparisons that give a value.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op, Tail};
use eggress_ir::{Block, Edge, Value};
use hashbrown::HashSet;

use crate::facts::function_facts;
use crate::flow::{Definitions, use_counts};

/// How far past a select another on the same condition is sought.
const SELECT_WINDOW: usize = 16;

/// How a condition is made of others.
#[derive(Clone, Copy)]
enum Logic {
    Not(Value),
    And(Value, Value),
    Or(Value, Value),
}

/// The conditions that are used once, and that branching on the parts of saves an instruction.
fn logic(function: &Function) -> SecondaryMap<Value, Option<Logic>> {
    let (definitions, counts) = (Definitions::new(function), use_counts(function));
    let cfg = Cfg::new(&function.blocks);
    let facts = function_facts(function, &cfg);
    let mut logic = SecondaryMap::<Value, Option<Logic>>::new();
    for inst in cfg.rpo().iter().flat_map(|&block| &function.blocks[block].insts) {
        let is_flag = |value: Value| facts[value].maybe() <= 1;
        let folds =
            |value: Value| logic[value].is_some() || definitions.calc(value).is_some_and(|(calc, _)| calc.is_test());
        let constant = |value| definitions.constant(value);
        let form = match (&inst.op, &inst.args[..]) {
            (Op::Calc(Calc::Xor), &[a, one]) if constant(one) == Some(1) && is_flag(a) && logic[a].is_some() => {
                Logic::Not(a)
            }
            (Op::Calc(Calc::And), &[a, b]) if is_flag(a) && is_flag(b) && (folds(a) || folds(b)) => Logic::And(a, b),
            (Op::Calc(Calc::Or), &[a, b]) if folds(a) || folds(b) => Logic::Or(a, b),
            (Op::Calc(Calc::Select), &[a, b, zero]) if constant(zero) == Some(0) && is_flag(b) => Logic::And(a, b),
            (Op::Calc(Calc::Select), &[a, one, b]) if constant(one) == Some(1) && is_flag(b) => Logic::Or(a, b),
            _ => continue,
        };
        if counts[inst.results[0]] == 1 {
            logic[inst.results[0]] = Some(form);
        }
    }
    logic
}

/// `a && b` and `a || b` become two branches, so that each compares by itself and the second is often skipped.
pub fn split_conditions(function: &mut Function) {
    let logic = logic(function);
    let mut work: Vec<Block> = function.blocks.keys().collect();
    while let Some(block) = work.pop() {
        let terminator = function.blocks[block].terminator();
        let Some(form) = (terminator.op == Op::Branch).then(|| logic[terminator.args[0]]).flatten() else { continue };
        function.blocks[block].insts.pop();
        let [yes, no]: [Edge; 2] =
            std::mem::take(&mut function.blocks[block].edges).try_into().expect("a branch has two edges");
        let mut builder = Builder::new(function, block);
        work.push(block);
        let (first, second, mut early, late) = match form {
            Logic::Not(inner) => {
                builder.branch(inner, no, yes);
                continue;
            }
            Logic::And(a, b) => (a, b, no, yes),
            Logic::Or(a, b) => (a, b, yes, no),
        };
        // Each part is taken to cause half of the early outcomes.
        early.weight = early.weight.div_ceil(2);
        let rest = builder.function.add_block([]);
        let onward = Edge { weight: late.weight.saturating_add(early.weight), ..Edge::new(rest, Vec::new()) };
        for (source, condition, other) in [(block, first, onward), (rest, second, late)] {
            builder.block = source;
            if let Logic::And(..) = form {
                builder.branch(condition, other, early.clone())
            } else {
                builder.branch(condition, early.clone(), other)
            }
        }
        work.push(rest);
    }
}

/// A select becomes a branch if an arm has work of its own, which placement then sinks into it, or if its condition
/// splits. Other selects stay one instruction, with a tied operand.
pub fn expand_selects(function: &mut Function) {
    let (logic, counts) = (logic(function), use_counts(function));
    let mut conditions = SecondaryMap::<Value, bool>::new();
    for inst in function.insts().filter(|inst| matches!(inst.op, Op::Branch | Op::Calc(Calc::Select))) {
        conditions[inst.args[0]] = true;
    }
    let mut stack: Vec<Value> = conditions.iter().filter(|entry| *entry.1).map(|entry| entry.0).collect();
    while let Some(value) = stack.pop() {
        let parts = match logic[value] {
            Some(Logic::And(a, b) | Logic::Or(a, b)) => [a, b],
            Some(Logic::Not(a)) => [a, a],
            None => continue,
        };
        stack.extend(parts.into_iter().filter(|&part| !std::mem::replace(&mut conditions[part], true)));
    }
    for block in function.blocks.keys() {
        let mut insts: Vec<Option<Inst>> =
            std::mem::take(&mut function.blocks[block].insts).into_iter().map(Some).collect();
        let edges = std::mem::take(&mut function.blocks[block].edges);
        let mut builder = Builder::new(function, block);
        // The values of this block that one instruction computes for one user.
        let mut private = HashSet::new();
        for index in 0..insts.len() {
            let Some(inst) = insts[index].take() else { continue };
            let is_select =
                inst.op == Op::Calc(Calc::Select) && !(logic[inst.results[0]].is_some() && conditions[inst.results[0]]);
            let gains =
                is_select && (logic[inst.args[0]].is_some() || inst.args[1..].iter().any(|arm| private.contains(arm)));
            if matches!(inst.op, Op::Calc(calc) if !matches!(calc, Calc::AssumeSExt | Calc::AssumeZExt))
                && counts[inst.results[0]] == 1
            {
                private.insert(inst.results[0]);
            }
            if gains { branch_for(&mut builder, inst, &mut insts[index + 1..]) } else { builder.push(inst) }
        }
        builder.function.blocks[builder.block].edges = edges;
    }
}

/// Writes the diamond for `first`, and takes along the selects among `rest` that have its condition.
fn branch_for(builder: &mut Builder, first: Inst, rest: &mut [Option<Inst>]) {
    let condition = first.args[0];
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
        let last_effect = data.body().iter().rfind(|inst| !inst.op.is_pure());
        let (Op::Jump, Some(Op::Call(call))) = (&data.terminator().op, last_effect.map(|inst| &inst.op)) else {
            continue;
        };
        let (edge, next) = (&data.edges[0], &function.blocks[data.edges[0].target]);
        if call.tail != Tail::No && next.insts[0].op == Op::Return {
            let arriving =
                |&value: &Value| next.params.iter().position(|&param| param == value).map_or(value, |i| edge.args[i]);
            let results: Vec<Value> = next.insts[0].args.iter().map(arriving).collect();
            *function.blocks[block].terminator_mut() = Inst::new(Op::Return, &results, &[]);
            function.blocks[block].edges.clear();
        }
    }
}
