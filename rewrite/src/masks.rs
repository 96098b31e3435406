//! The selects that are computed without a branch.
//!
//! Clang turns masking code such as `x & -(a < b)` into a select. A branch there would leak the data, and mispredict.
//! So whatever LLVM keeps free of branches is kept so here, whatever the options and the costs, in two steps:
//!
//! 1. The `masks` rules reduce each such select to one with a constant arm that a mask can make. That is still a
//!    select, so poison in the other arm does no harm to the passes that follow.
//! 2. Just before selection, where a value is only its bits, [`lower`] writes those as arithmetic.

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::analysis::Cfg;
use eggress_ir::target::Extension;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};

use crate::facts::{Facts, function_facts};
use crate::flow::expand;
use crate::graph::{Graph, Node};
use crate::pattern::Tables;

/// More than any rule's right side costs.
const PENALTY: f32 = 1000.0;

/// What a node costs on top of its own cost, so that extraction takes what the `masks` rules make of it.
pub fn penalty(tables: &Tables, graph: &Graph, node: &Node) -> f32 {
    if tables.masks.applies(graph, node) { PENALTY } else { 0.0 }
}

/// How a mask, which is all ones or zero, stands in for a select's condition.
#[derive(Clone, Copy)]
enum Blend {
    /// Both arms are constants.
    Constants { then: i64, otherwise: i64 },
    /// The arm that is taken on `when` is zero.
    Clear { when: bool, other: Value },
    /// The arm that is taken on `when` is `ones`: some low bits, and all that the other arm may have.
    Fill { when: bool, ones: i64, other: Value },
}

fn blend(then: Value, otherwise: Value, facts: &SecondaryMap<Value, Facts>) -> Option<Blend> {
    let (when, constant, other) = match (facts[then].constant(), facts[otherwise].constant()) {
        (Some(then), Some(otherwise)) => return Some(Blend::Constants { then, otherwise }),
        (Some(constant), None) => (true, constant, otherwise),
        (None, Some(constant)) => (false, constant, then),
        (None, None) => return None,
    };
    if constant == 0 {
        return Some(Blend::Clear { when, other });
    }
    let is_low_bits = constant & constant.wrapping_add(1) == 0;
    (is_low_bits && facts[other].maybe() & !constant as u64 == 0).then_some(Blend::Fill { when, ones: constant, other })
}

/// Replaces the integer selects that a mask can make, in legal code.
pub fn lower(function: &mut Function) {
    let is_select = |function: &Function, inst: &Inst| {
        inst.op == Op::Calc(Calc::Select) && function.values[inst.results[0]].is_int()
    };
    if !function.insts().any(|inst| is_select(function, inst)) {
        return;
    }
    let facts = function_facts(function, &Cfg::new(&function.blocks));
    // Zicond clears a value in one instruction.
    let has_conditional_zero = function.target.has(Extension::Zicond);
    let is_needed = |blend: &Blend| !(has_conditional_zero && matches!(blend, Blend::Clear { .. }));
    let plan = |inst: &Inst| blend(inst.args[1], inst.args[2], &facts).filter(is_needed);
    expand(
        function,
        |function, inst| is_select(function, inst) && plan(inst).is_some(),
        |builder, inst, _| {
            let condition = inst.args[0];
            let flag = if facts[condition].maybe() <= 1 { condition } else { with(builder, Calc::Ne, condition, 0) };
            plan(inst).map(|blend| write(builder, flag, blend)).into_iter().collect()
        },
    );
}

/// `flag` is 0 or 1.
fn write(builder: &mut Builder, flag: Value, blend: Blend) -> Value {
    match blend {
        Blend::Constants { then, otherwise } => {
            // The mask comes from the arm whose distance from the other is cheaper to make.
            let distance = then.wrapping_sub(otherwise);
            let when = otherwise == 0 || (then != 0 && distance >= -1);
            let (base, step) = if when { (otherwise, distance) } else { (then, distance.wrapping_neg()) };
            let mask = mask(builder, flag, when);
            let step = with(builder, Calc::And, mask, step);
            with(builder, Calc::Add, step, base)
        }
        Blend::Clear { when, other } => {
            let mask = mask(builder, flag, !when);
            builder.calc(Calc::And, &[other, mask])
        }
        Blend::Fill { when, ones: 1, other } => {
            let flag = if when { flag } else { with(builder, Calc::Xor, flag, 1) };
            builder.calc(Calc::Or, &[other, flag])
        }
        Blend::Fill { when, ones, other } => {
            let mask = mask(builder, flag, when);
            let filled = builder.calc(Calc::Or, &[other, mask]);
            with(builder, Calc::And, filled, ones)
        }
    }
}

/// All ones if the flag is `when`, and else zero.
fn mask(builder: &mut Builder, flag: Value, when: bool) -> Value {
    if !when {
        return with(builder, Calc::Add, flag, -1);
    }
    let zero = builder.int(builder.ty(flag).clone(), 0);
    builder.calc(Calc::Sub, &[zero, flag])
}

/// An operation on a register and a constant, unless that changes nothing.
fn with(builder: &mut Builder, calc: Calc, value: Value, constant: i64) -> Value {
    if matches!((calc, constant), (Calc::Add, 0) | (Calc::And, -1)) {
        return value;
    }
    let ty = builder.ty(value).clone();
    let constant = builder.int(ty.clone(), constant);
    builder.value(Op::Calc(calc), &[value, constant], ty)
}
