//! Printing machine functions.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;

use super::{
    aliasing, arguments, attribute, clobbers, edges, flag, inline_asm, labels, landing, list, loc, plus, rank,
    statement, symbol,
};
use crate::machine::{Constraint, Function, Imm, Inst, Location, Move, Operand, Origin, Role, Source};
use crate::target::{Class, Effect};
use crate::{Edge, Pass, PassSet, Value};

/// The body, in braces.
impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&body(self, PassSet::default()))
    }
}

/// Without the classes of its values or its edges, which only its function knows.
impl Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&inst(self, &[], &Function::default()))
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Reg(reg) => reg.fmt(f),
            Location::Slot(slot) => slot.fmt(f),
        }
    }
}

pub(super) fn body(function: &Function, passes: PassSet) -> String {
    let mut text = String::from("{\n");
    if passes.covers(Pass::Schedule) {
        text += &format!("  values({}){}\n", function.values.len(), attribute("floats", undefined_floats(function)));
    }
    for (slot, data) in &function.slots {
        let offset = rank(data.rank) + &attribute("offset", data.offset);
        text += &format!("  {slot} = slot {} size({}) align({}){offset}\n", data.kind, data.size, data.align);
    }
    for (block, data) in &function.blocks {
        let params = data.params.iter().map(|&value| definition(value, function));
        text += &format!("{block}{}:\n", arguments(params));
        for item in &data.insts {
            let targets = if item.opcode.info().effect == Effect::Terminator { &data.edges[..] } else { &[] };
            text += &format!("  {}\n", inst(item, targets, function));
        }
    }
    text + "}\n"
}

/// The float values whose class no definition shows, because allocation dropped it.
fn undefined_floats(function: &Function) -> impl Iterator<Item = Value> {
    let mut defined = SecondaryMap::<Value, bool>::new();
    let params = function.blocks.values().flat_map(|block| block.params.iter().copied());
    params.chain(function.insts().flat_map(Inst::defs)).for_each(|value| defined[value] = true);
    function.values.keys().filter(move |&value| function.values[value] == Class::Float && !defined[value])
}

fn definition(value: Value, function: &Function) -> String {
    let class = function.values.get(value).filter(|&&class| class != Class::Int);
    class.map_or_else(|| value.to_string(), |class| format!("{value}:{class}"))
}

/// `leading` says that the operand stands left of `=`, where it is plain that it is a definition.
fn operand(operand: &Operand, leading: bool, function: &Function) -> String {
    let role = match operand.role {
        Role::EarlyDef => "early ",
        Role::Def if !leading => "def ",
        _ => "",
    };
    let place = match (operand.value, operand.reg) {
        (Some(value), Some(reg)) => format!("{value}:{reg}"),
        (Some(value), None) if operand.is_def() => definition(value, function),
        (Some(value), None) => value.to_string(),
        (None, reg) => reg.map_or("?".into(), |reg| reg.to_string()),
    };
    let constraint = match operand.constraint {
        Constraint::Any => String::new(),
        Constraint::Fixed(reg) => attribute("fixed", [reg]),
        Constraint::Tied(def) => attribute("tied", [def]),
    };
    format!("{role}{place}{constraint}")
}

fn inst(inst: &Inst, targets: &[Edge], function: &Function) -> String {
    let (defs, rest) = inst.operands.split_at(inst.operands.iter().take_while(|operand| operand.is_def()).count());
    let mut items: Vec<String> = rest.iter().map(|item| operand(item, false, function)).collect();
    let mut table = &[][..];
    match &inst.imm {
        Imm::None => {}
        Imm::Int(value) => items.push(value.to_string()),
        Imm::Symbol(name, offset) => items.push(plus(symbol(name), *offset)),
        Imm::Slot(slot, offset) => items.push(plus(slot, *offset)),
        Imm::Object(slot) => items.push(slot.to_string()),
        Imm::Labels(names) => items.push(labels(names)),
        Imm::Pool(bits) => items.push(format!("pool({bits:#x})")),
        Imm::Cond(cond) => items.push(cond.to_string()),
        Imm::Rounding(mode) => items.push(mode.to_string()),
        Imm::Ordering(ordering) => items.push(ordering.to_string()),
        Imm::Table(entries) => table = entries,
        Imm::Call(site) => {
            items.splice(..0, site.callee.as_ref().map(symbol));
            items.extend(site.returns_twice.then(|| "returns_twice".into()));
            items.extend(site.vector_cc.then(|| "vector_cc".into()));
            items.extend(site.kcfi.map(|hash| format!("kcfi({hash})")));
            items.extend(site.landing.as_deref().map(landing));
        }
        Imm::Asm(asm) => items.insert(0, inline_asm(asm, function.target)),
        Imm::Vector(rvv) => items.insert(0, rvv.to_string()),
        Imm::Moves(moves) => items.extend(moves.iter().map(|item| one_move(item, function))),
    }
    items.extend(edges(targets, super::table_cases(table)));
    statement(&list(defs.iter().map(|def| operand(def, true, function))), inst.opcode, &list(items))
        + &inst.plain.map_or(String::new(), |facts| format!(" plain{}", aliasing(facts)))
        + &clobbers(inst.clobbers, function.target)
        + &flag(inst.origin != Origin::Program, format_args!("origin({})", inst.origin))
        + &loc(inst.loc)
}

fn one_move(Move { to, from }: &Move, function: &Function) -> String {
    match from {
        Source::At(from) => format!("{to} <- {from}"),
        Source::Remat(definition) => format!("{to} <- ({})", inst(definition, &[], function)),
    }
}
