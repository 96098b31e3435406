//! Legalisation: every value comes to fit one register of the target, and every operation one that selection covers.
//!
//! Operations that need control flow go first ([`atomics`], [`switch`], [`huge`]). Those that need the skeleton
//! become library calls and plain accesses on their way into the e-graph ([`libcall`], [`libatomic`], [`memory`]). All others are
//! rewritten there: vectors into lanes, missing operations by the `expand` rules, and illegal scalars into [`parts`].

mod atomics;
mod huge;
mod libatomic;
mod libcall;
mod memory;
mod parts;
mod soft;
mod switch;
mod wide;

use egg::Id;
use eggress_ir::target::{CostModel, Target};
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Header, Objective, Type};

use crate::Error;
use crate::graph::{Body, Graph, Ids, Kind, Lowered, Lowering, Node, typed_cost};
use crate::pattern::{Table, Tables};

/// The expansions that change control flow.
pub fn prepare(header: &Header, function: &mut Function, objective: Objective) {
    atomics::expand_atomics(function);
    huge::expand_huge(function);
    switch::expand_switches(function, objective, !header.attributes.no_jump_tables);
    let word = function.target.xlen().bytes();
    for slot in function.slots.values_mut().filter(|slot| slot.size >= word) {
        // It costs next to nothing, and lets copies and fills go by words.
        slot.align = slot.align.max(word);
    }
}

pub struct Legalize {
    pub objective: Objective,
}

impl Lowering for Legalize {
    fn params(&mut self, body: &mut Body, types: &[Type]) -> Vec<Id> {
        let param = |ty: &Type| {
            let register_type = register_type(ty, body.target());
            let register = body.param(register_type);
            parts::from_register(body, register, ty)
        };
        types.iter().map(param).collect()
    }

    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
        if let Some(results) = libatomic::lower(body, &inst.op, args, results)? {
            return Ok(results);
        }
        if let Some(results) = self.memory(body, &inst.op, args, results)? {
            return Ok(results);
        }
        if let Some(result) = libcall::lower(body, &inst.op, args, results)? {
            return Ok([result].into_iter().collect());
        }
        if inst.op.is_pure() {
            return Ok(body.inst(inst.op.clone(), args, results));
        }
        let mut args: Ids = args.iter().map(|&arg| parts::parts(body, arg)[0]).collect();
        if let Op::Alloca(_) = inst.op {
            let padded = body.with_constant(Calc::Add, args[0], 15);
            args[0] = body.with_constant(Calc::And, padded, -16);
        }
        let types: Vec<Type> = results.iter().map(|ty| register_type(ty, body.target())).collect();
        let registers = body.effect(inst.op.clone(), &args, &types);
        Ok(registers.into_iter().zip(results).map(|(register, ty)| parts::from_register(body, register, ty)).collect())
    }
}

/// The type of the register that holds a scalar of at most one word.
fn register_type(ty: &Type, target: Target) -> Type {
    if target.holds(ty) { ty.clone() } else { target.word() }
}

/// The rules of this pass. Each node takes the first that applies.
pub fn lower_illegal(tables: &Tables, expand: &Table, graph: &mut Graph, node: &Node) -> Lowered {
    if is_legal(tables, graph, node) {
        return None;
    }
    if let Some(calc) = node.calc() {
        let is_vector = |ty: &Type| matches!(ty, Type::Vector(_));
        if calc == Calc::Bitcast && (is_vector(&node.ty) || is_vector(graph.ty(node.args[0]))) {
            return Some(("bitcast-vector", graph.slice(node.args[0], 0, node.ty.clone())));
        }
        if is_vector(graph.ty(node.args[0])) {
            let lane = |index| {
                let args: Ids = node.args.iter().map(|&arg| graph.extract(arg, index as u32)).collect();
                graph.add(calc, node.ty.lane().as_value(), &args)
            };
            let lanes: Ids = (0..node.ty.member_count()).map(lane).collect();
            return Some(("scalarize", graph.op(Op::Pack, node.ty.clone(), &lanes)));
        }
        let expanded = expand.lower(graph, node).or_else(|| soft::expand(graph, calc, node));
        if let Some(expanded) = expanded.or_else(|| wide::expand(graph, calc, node)) {
            return Some(expanded);
        }
    }
    if node.ty.is_aggregate() { None } else { parts::lower(graph, node) }
}

fn is_legal(tables: &Tables, graph: &Graph, node: &Node) -> bool {
    let target = graph.target();
    let has_instruction = || match &node.kind {
        &Kind::Op(Op::Calc(calc)) => {
            crate::select::is_built_in(calc) || tables.selects(calc, graph.ty(node.args[node.args.len() - 1]), &node.ty)
        }
        Kind::Op(op) => op.is_legal(target),
        kind => matches!(kind, Kind::Def(..) | Kind::Phi(_)),
    };
    target.holds(&node.ty) && node.args.iter().all(|&arg| target.holds(graph.ty(arg))) && has_instruction()
}

pub fn legal_cost(tables: &Tables, costs: CostModel, graph: &Graph, node: &Node) -> Option<f32> {
    typed_cost(costs, graph, node).filter(|_| is_legal(tables, graph, node))
}
