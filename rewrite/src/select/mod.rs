//! Instruction selection.
//!
//! The `select` rules add machine nodes to every class, and extraction may choose nothing else. Branches and memory
//! accesses ask for a `Test` or an `At`, so that comparisons and offsets fold into them by the same rules. What is
//! left is to [write](writer) the schedule down as machine IR.

mod call;
mod effect;
mod halves;
mod peephole;
mod sink;
mod vector;
mod writer;

use egg::Id;
use eggress_ir::target::{Class, CostModel, Extension, Opcode, Transfers};
use eggress_ir::typed::{Calc, Inst, Op};
use eggress_ir::{Objective, Type, machine};

use crate::Error;
use crate::facts::sign_extend;
use crate::graph::{Body, Graph, Ids, Kind, Lowering, Node, Schedule};

/// A constant that takes more instructions is loaded from read-only data, which takes two.
const MAX_CONSTANT_STEPS: usize = 3;

/// Wraps the operands that an instruction can compute itself.
pub struct Requests;

impl Lowering for Requests {
    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
        let (mut args, word) = (Ids::from(args), body.word_type());
        match inst.op {
            Op::Branch => args[0] = body.add(Kind::Condition, word, &[args[0]]),
            Op::Load(_) | Op::LoadNarrow { .. } | Op::Store(_) | Op::StoreNarrow { .. } => {
                args[0] = body.add(Kind::Location, word, &[args[0]]);
            }
            _ => {}
        }
        Ok(body.inst(inst.op.clone(), &args, results))
    }
}

/// The machine function for a body whose rules have run.
pub fn finish(body: &Body, costs: CostModel) -> Result<machine::Function, Error> {
    let schedule = Schedule::new(body, &|graph, node| cost(costs, graph, node), costs.objective)?;
    let mut function = writer::write(body, &schedule)?;
    sink::run(&mut function);
    peephole::run(&mut function, costs.objective);
    function.compact();
    Ok(function)
}

/// Whether the writer itself deals with an operation, so that it needs no rule.
pub fn is_built_in(calc: Calc) -> bool {
    matches!(calc, Calc::AssumeSExt | Calc::AssumeZExt | Calc::DoubleLow | Calc::DoubleHigh | Calc::WordsToDouble)
}

fn cost(costs: CostModel, graph: &Graph, node: &Node) -> Option<f32> {
    let Transfers { load, store, .. } = costs.target.transfers(Class::Int);
    Some(match &node.kind {
        // It branches, and with Zicond no select of integers may.
        Kind::Machine(Opcode::Select) if costs.target.has(Extension::Zicond) => return None,
        Kind::Machine(Opcode::Select | Opcode::Fselect) => {
            // A constant arm is copied, or built in place, even if it is zero or has left the loop.
            let constant_arms = node.args[1..].iter().all(|&arm| graph.constant(arm).is_some());
            costs.instruction(Opcode::Select) + f32::from(u8::from(constant_arms))
        }
        &Kind::Machine(opcode) => costs.instruction(opcode),
        Kind::Op(Op::Const(_)) if node.ty.is_float() => {
            costs.sequence(2, 1 + load.cost()) + if costs.objective == Objective::Size { 2.0 } else { 0.0 }
        }
        Kind::Op(Op::Const(0)) => 0.0,
        // A little less than an operation, since it may be shared or rematerialised.
        &Kind::Op(Op::Const(bits)) => {
            costs.constant(sign_extend(bits, graph.xlen())).min(MAX_CONSTANT_STEPS as f32) * 0.9
        }
        Kind::Op(Op::Address(_) | Op::TlsIndex(_)) => 2.0,
        Kind::Op(Op::SlotAddress(_) | Op::Rvv(_)) => 1.0,
        Kind::Op(Op::Calc(Calc::DoubleLow | Calc::DoubleHigh | Calc::WordsToDouble)) => {
            costs.instruction(store) + costs.instruction(load)
        }
        Kind::Op(Op::Calc(Calc::AssumeSExt | Calc::AssumeZExt))
        | Kind::Def(..)
        | Kind::Phi(_)
        | Kind::Test(_)
        | Kind::At => 0.0,
        _ => return None,
    })
}
