//! Legalisation: every value becomes `i64`, `f32` or `f64`, and every operation one that selection covers.
//!
//! Operations that need control flow go first ([`atomics`], [`switch`], [`huge`]). Those that need the skeleton
//! become library calls and plain accesses on their way into the e-graph ([`libcall`], [`memory`]). All others are
//! rewritten there: vectors into lanes, missing operations by the `expand` rules, and illegal scalars into [`parts`].

mod atomics;
mod huge;
mod libcall;
mod memory;
mod parts;
mod switch;
mod wide;

use egg::Id;
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Objective, Type};

use crate::Error;
use crate::graph::{Body, Graph, Ids, Kind, Lowered, Lowering, Node, typed_cost};
use crate::pattern::TABLES;

/// The expansions that change control flow.
pub fn prepare(function: &mut Function, objective: Objective) {
    atomics::expand_atomics(function);
    huge::expand_huge(function);
    switch::expand_switches(function, objective);
    for slot in function.slots.values_mut().filter(|slot| slot.size >= 8) {
        // It costs next to nothing, and lets copies and fills go by words.
        slot.align = slot.align.max(8);
    }
}

pub struct Legalize {
    fast_unaligned: bool,
    objective: Objective,
}

impl Legalize {
    pub fn new(function: &Function, objective: Objective) -> Self {
        Self { fast_unaligned: function.target.fast_unaligned, objective }
    }
}

impl Lowering for Legalize {
    fn params(&mut self, body: &mut Body, types: &[Type]) -> Vec<Id> {
        let param = |ty: &Type| {
            let register = body.param(register_type(ty));
            parts::from_register(body, register, ty)
        };
        types.iter().map(param).collect()
    }

    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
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
        let registers = body.effect(inst.op.clone(), &args, &results.iter().map(register_type).collect::<Vec<_>>());
        Ok(registers.into_iter().zip(results).map(|(register, ty)| parts::from_register(body, register, ty)).collect())
    }
}

/// The type of the register that holds a scalar of at most 64 bits.
fn register_type(ty: &Type) -> Type {
    if ty.is_legal() { ty.clone() } else { Type::I64 }
}

/// The rules of this pass. Each node takes the first that applies.
pub fn lower_illegal(graph: &mut Graph, node: &Node) -> Lowered {
    if is_legal(graph, node) {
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
        if let Some(expanded) = TABLES.expand.lower(graph, node).or_else(|| wide::expand(graph, calc, node)) {
            return Some(expanded);
        }
    }
    if node.ty.is_aggregate() { None } else { parts::lower(graph, node) }
}

fn is_legal(graph: &Graph, node: &Node) -> bool {
    let has_instruction = match &node.kind {
        Kind::Op(Op::Calc(calc)) => calc.is_legal() && !is_expanded(*calc),
        Kind::Op(op) => op.is_legal(Default::default()),
        kind => matches!(kind, Kind::Def(..) | Kind::Phi(_)),
    };
    has_instruction && node.ty.is_legal() && node.args.iter().all(|&arg| graph.ty(arg).is_legal())
}

pub fn legal_cost(graph: &Graph, node: &Node) -> Option<f32> {
    typed_cost(graph, node).filter(|_| is_legal(graph, node))
}

fn is_expanded(calc: Calc) -> bool {
    use Calc::*;
    match calc.shape() {
        eggress_ir::typed::Shape::Int => !matches!(
            calc,
            Add | Sub | Mul | MulHs | MulHu | SDiv | UDiv | SRem | URem | And | Or | Xor | Shl | LShr | AShr
        ),
        eggress_ir::typed::Shape::IntTest => !matches!(calc, Eq | Ne | Slt | Sle | Ult | Ule),
        _ => matches!(calc, FRem | Floor | Ceil | FTrunc | Round | Rint),
    }
}
