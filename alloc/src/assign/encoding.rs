//! What the choice of registers does to the size of the code, through the compressed encodings.

use eggress_ir::machine::{Imm, Inst};
use eggress_ir::target::{Class, Compressed, Cond, Extension, Opcode, Reg, Target};
use eggress_ir::{Objective, Value};

use super::pieces::Piece;
use crate::layout::Point;
use crate::liveness::Birth;
use crate::problem::Problem;

/// The bytes that a compressed encoding saves.
const SAVING: f64 = 2.0;

/// What the registers must be for an instruction to have a compressed form.
struct Form {
    /// The result has the register of the first source, or of either if they commute.
    tied: &'static [usize],
    /// All are among x8 to x15, or f8 to f15.
    is_narrow: bool,
}

fn form(inst: &Inst, target: Target) -> Option<Form> {
    if let (Opcode::Branch, Imm::Cond(Cond::Eq | Cond::Ne)) = (inst.opcode, &inst.imm) {
        let has_zero = inst.operands.iter().any(|operand| operand.reg == Some(Reg::ZERO));
        return (has_zero && target.has(Extension::C)).then_some(Form { tied: &[], is_narrow: true });
    }
    let (tied, is_narrow): (&[usize], _) = match target.compressed(inst.opcode) {
        Compressed::InPlace { commutes: true, narrow } => (&[1, 2], narrow),
        Compressed::InPlace { commutes: false, narrow } => (&[1], narrow),
        Compressed::AddImmediate => (&[1], false),
        Compressed::Access => (&[], true),
        _ => return None,
    };
    let immediate = match inst.imm {
        Imm::None => 0,
        Imm::Int(immediate) => immediate,
        _ => return None,
    };
    // With the best registers, only the immediate can stand in the way.
    let fits = target.bytes(inst.opcode, [Reg::argument(Class::Int, 0); 3], immediate) == 2;
    (fits && inst.operands.iter().all(|operand| operand.value.is_some())).then_some(Form { tied, is_narrow })
}

impl Form {
    /// The saving is shared among the conditions that must all hold for it.
    fn share(&self, inst: &Inst) -> f64 {
        let narrow = if self.is_narrow { inst.uses().count() + inst.defs().count() } else { 0 };
        SAVING / (narrow + usize::from(!self.tied.is_empty())) as f64
    }
}

/// The definition that gains by sharing its register with this use, and how much.
pub fn soft_tie(problem: &Problem, used: Value, read: Point) -> Option<(Value, f64)> {
    let inst = problem.inst_at(read);
    let weight = match inst.opcode {
        Opcode::Mv | Opcode::FmvS | Opcode::FmvD => problem.layout.weight_at(read) * problem.weights.copy,
        _ if problem.options.objective == Objective::Speed => return None,
        _ => form(inst, problem.function.target)
            .filter(|form| form.tied.iter().any(|&at| inst.operands[at].value == Some(used)))?
            .share(inst),
    };
    Some((inst.defs().next()?, weight))
}

/// What a piece gains by having a compressible register.
pub fn narrow_gain(problem: &Problem, piece: &Piece) -> f64 {
    if problem.options.objective == Objective::Speed {
        return 0.0;
    }
    let range = &problem.live.ranges[piece.range];
    let def = (range.birth == Birth::Def && piece.points.start == range.points.start).then_some(range.points.start);
    let touches = problem.live.touches(piece.range);
    let touches = touches[touches.partition_point(|touch| touch.point < piece.points.start)..].iter();
    let uses = touches.take_while(|touch| touch.point < piece.points.end).filter(|touch| touch.is_operand);
    let mentions = def.into_iter().chain(uses.map(|touch| touch.point)).map(|point| problem.inst_at(point));
    mentions
        .filter_map(|inst| Some(form(inst, problem.function.target).filter(|form| form.is_narrow)?.share(inst)))
        .sum()
}
