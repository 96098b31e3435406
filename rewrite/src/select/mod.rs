//! Instruction selection.
//!
//! The `select` rules add machine nodes to every class, and extraction may choose nothing else. Branches and memory
//! accesses ask for a `Test` or an `At`, so that comparisons and offsets fold into them by the same rules. What is
//! left is to [write](writer) the schedule down as machine IR.

mod call;
mod effect;
mod peephole;
mod writer;

use egg::Id;
use eggress_ir::target::{Opcode, constant_steps};
use eggress_ir::typed::{Calc, Inst, Op};
use eggress_ir::{Objective, Type, machine};

use crate::Error;
use crate::graph::{Body, Graph, Ids, Kind, Lowering, Node, Schedule};

/// A constant that takes more instructions is loaded from read-only data, which takes two.
const MAX_CONSTANT_STEPS: usize = 3;

/// Wraps the operands that an instruction can compute itself.
pub struct Requests;

impl Lowering for Requests {
    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
        let mut args = Ids::from(args);
        match inst.op {
            Op::Branch => args[0] = body.add(Kind::Condition, Type::I64, &[args[0]]),
            Op::Load(_) | Op::LoadNarrow { .. } | Op::Store(_) | Op::StoreNarrow { .. } => {
                args[0] = body.add(Kind::Location, Type::I64, &[args[0]]);
            }
            _ => {}
        }
        Ok(body.inst(inst.op.clone(), &args, results))
    }
}

/// The machine function for a body whose rules have run.
pub fn finish(body: &Body, objective: Objective) -> Result<machine::Function, Error> {
    let schedule = Schedule::new(body, &|graph, node| cost(graph, node, objective), objective)?;
    let mut function = writer::write(body, &schedule)?;
    peephole::run(&mut function);
    function.compact();
    Ok(function)
}

fn cost(graph: &Graph, node: &Node, objective: Objective) -> Option<f32> {
    // Both the number of instructions and their latency count.
    let blend = |instructions: u32, latency: u32| match objective {
        Objective::Speed => 0.4 * instructions as f32 + 0.6 * latency as f32,
        Objective::Size => instructions as f32,
    };
    Some(match &node.kind {
        Kind::Machine(Opcode::Select | Opcode::Fselect) => {
            // A constant arm is copied, or built in place, even if it is zero or has left the loop.
            let constant_arms = node.args[1..].iter().all(|&arm| graph.constant(arm).is_some());
            blend(2, 2) + f32::from(u8::from(constant_arms))
        }
        Kind::Machine(opcode) => blend(1, opcode.cost()),
        Kind::Op(Op::Const(_)) if node.ty.is_float() => {
            blend(2, 3) + if objective == Objective::Size { 2.0 } else { 0.0 }
        }
        Kind::Op(Op::Const(0)) => 0.0,
        // A little less than an operation, since it may be shared or rematerialised.
        &Kind::Op(Op::Const(bits)) => constant_steps(bits as i64).len().min(MAX_CONSTANT_STEPS) as f32 * 0.9,
        Kind::Op(Op::Address(_) | Op::TlsIndex(_)) => 2.0,
        Kind::Op(Op::SlotAddress(_)) => 1.0,
        Kind::Op(Op::Calc(Calc::AssumeSExt | Calc::AssumeZExt))
        | Kind::Def(..)
        | Kind::Phi(_)
        | Kind::Test(_)
        | Kind::At => 0.0,
        _ => return None,
    })
}
