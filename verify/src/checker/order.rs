//! Checks a new order of instructions: each two that change places must commute. It holds before and after allocation.

use eggress_ir::Block;
use eggress_ir::machine::{Function, Hoist, Imm, Inst, Operand, Order, Origin};
use eggress_ir::rvv::Trait;
use eggress_ir::target::{Effect, Opcode, Reg};

use super::{Fault, Site, Violation};

/// The index of a violation is that of an instruction before it moves.
pub fn check_order(function: &Function, order: &Order) -> Result<(), Violation> {
    order.blocks().try_for_each(|(block, positions)| check_block(function, block, positions))
}

/// Checks that instructions of a function before allocation may run on every path out of the block above theirs.
pub fn check_hoist(function: &Function, Hoist { from, to, positions }: &Hoist) -> Result<(), Violation> {
    let fail = |index: u32, what| Err(Site { block: *from, index }.violation(Fault::Changed(what)));
    let (above, below) = (&function.blocks[*to], &function.blocks[*from]);
    // No edge is critical, so the target of a branch has no other predecessor, and no parameters.
    if above.terminator().opcode != Opcode::Branch || !above.successors().any(|next| next == *from) {
        return fail(0, "an instruction moves to a block that does not branch to it");
    }
    if !positions.is_sorted_by(|a, b| a < b) {
        return fail(0, "instructions move up out of order");
    }
    for &position in positions {
        let has_effect = |inst: &&Inst| inst.opcode.info().effect != Effect::Pure || !inst.clobbers.is_empty();
        let is_bare =
            |operand: &Operand| operand.value.is_none() && (operand.is_def() || operand.reg != Some(Reg::ZERO));
        let Some(inst) =
            below.insts.get(position as usize).filter(|inst| !has_effect(inst) && !inst.operands.iter().any(is_bare))
        else {
            return fail(position, "an instruction with an effect moves above a branch");
        };
        let mut staying =
            (0..position).filter(|at| !positions.contains(at)).flat_map(|at| below.insts[at as usize].defs());
        if staying.any(|value| inst.uses().any(|input| input == value)) {
            return fail(position, "an instruction moves above one of its inputs");
        }
    }
    Ok(())
}

fn check_block(function: &Function, block: Block, positions: &[u32]) -> Result<(), Violation> {
    let fail = |index: u32, fault| Err(Site { block, index }.violation(fault));
    let insts = function.blocks.get(block).map_or(&[][..], |data| &data.insts);
    let mut sorted = positions.to_vec();
    sorted.sort_unstable();
    if !sorted.into_iter().eq(0..insts.len() as u32) {
        return fail(0, Fault::Changed("the new order does not have each instruction once"));
    }
    // The instructions that have been passed, and have not yet run.
    let (mut passed, mut unseen) = (Vec::new(), 0);
    for &moved in positions {
        passed.extend(unseen..moved);
        unseen = unseen.max(moved + 1);
        passed.retain(|&other| other != moved);
        for &other in passed.iter().take_while(|&&other| other < moved) {
            if let Some(reason) = conflict(&insts[other as usize..=moved as usize]) {
                return fail(moved, Fault::Passes { other: other as usize, reason });
            }
        }
    }
    Ok(())
}

/// Whether two operands are one register, or one value that has none yet.
fn is_same(a: &Operand, b: &Operand) -> bool {
    match (a.reg, b.reg) {
        (Some(a), Some(b)) => a == b && a != Reg::ZERO,
        _ => a.value.is_some() && a.value == b.value,
    }
}

/// Why the last of these instructions may not run before the first.
fn conflict(stretch: &[Inst]) -> Option<&'static str> {
    let [first, between @ .., last] = stretch else { return None };
    let effect = |inst: &Inst| match inst.rvv() {
        Some(rvv) if rvv.row.is(Trait::Loads) => Effect::Load,
        Some(rvv) if rvv.row.is(Trait::Stores) => Effect::Store,
        Some(_) => Effect::Pure,
        None => inst.opcode.info().effect,
    };
    let is_allocated = |inst: &Inst| inst.operands.iter().all(|operand| operand.reg.is_some());
    if first.rvv().is_some() && last.rvv().is_some() && (is_allocated(first) || is_allocated(last)) {
        return Some("they share `vl` and the vector registers");
    }
    let either = |test: &dyn Fn(&Inst) -> bool| test(first) || test(last);
    // Calls, fences, atomic operations and assembly, which alone read or set the floating-point environment.
    if either(&|inst| matches!(effect(inst), Effect::Ordered | Effect::Terminator) || !inst.clobbers.is_empty()) {
        return Some("one of them keeps its place");
    }
    let moves_stack = |operand: &Operand| operand.is_def() && operand.reg == Some(Reg::SP);
    if either(&|inst| inst.origin == Origin::Frame || inst.operands.iter().any(moves_stack)) {
        return Some("one of them makes the frame");
    }
    let depends = |a: &Operand| last.operands.iter().any(|b| (a.is_def() || b.is_def()) && is_same(a, b));
    if first.operands.iter().any(depends) {
        return Some("one writes a register of the other");
    }
    if either(&|inst| effect(inst) == Effect::Pure || matches!(inst.imm, Imm::Pool(_))) {
        return None;
    }
    if either(&|inst| inst.rvv().is_some()) {
        let only_reads = |inst: &Inst| effect(inst) == Effect::Load && (inst.rvv().is_some() || inst.plain.is_some());
        return either(&|inst| !only_reads(inst)).then_some("a vector access may reach anywhere");
    }
    let is_cell = |inst: &Inst| matches!(inst.origin, Origin::Spill | Origin::Reload | Origin::Save | Origin::Restore);
    if !either(&is_cell) && either(&|inst| inst.plain.is_none()) {
        return Some("one of them may be volatile or atomic");
    }
    if !either(&|inst| effect(inst) == Effect::Store) {
        return None;
    }
    let extent = |inst: &Inst, offset: i64| {
        i128::from(offset)..i128::from(offset) + i128::from(inst.opcode.access_bytes().unwrap_or(u8::MAX))
    };
    let are_apart =
        |a, b| extent(first, a).end <= extent(last, b).start || extent(last, b).end <= extent(first, a).start;
    let has_one_base = || {
        let (a, b) = (&first.operands[1], &last.operands[1]);
        let mut written = between.iter().flat_map(|inst| &inst.operands).filter(|operand| operand.is_def());
        (is_same(a, b) || [a.reg, b.reg] == [Some(Reg::ZERO); 2]) && !written.any(|operand| is_same(operand, a))
    };
    let is_safe = match (&first.imm, &last.imm) {
        (&Imm::Int(a), &Imm::Int(b)) if has_one_base() => are_apart(a, b),
        (Imm::Slot(x, a), Imm::Slot(y, b)) if x == y => are_apart(*a, *b),
        (Imm::Symbol(x, a), Imm::Symbol(y, b)) if x == y => are_apart(*a, *b),
        (Imm::Slot(..), Imm::Symbol(..)) | (Imm::Symbol(..), Imm::Slot(..)) => true,
        // The allocation checker has shown that no cell overlaps a slot of the program.
        _ if is_cell(first) != is_cell(last) => true,
        _ => first.plain.zip(last.plain).is_some_and(|(earlier, later)| {
            if effect(last) == Effect::Load { later.cannot_read(earlier) } else { later.is_apart_from(earlier) }
        }),
    };
    (!is_safe).then_some("they may touch the same memory")
}
