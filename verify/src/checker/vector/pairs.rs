//! Matches the code after vector allocation with the program, instruction by instruction.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Constraint, Function, Imm, Inst, Operand, Origin};
use eggress_ir::rvv::{Length, Rvv};
use eggress_ir::target::{Opcode, RegSet};
use eggress_ir::{ENTRY, Edge, Value};

use super::{Code, Fault, Pair, Site, Violation, is_view, overlaps, row};

pub fn pair<'f>(before: &'f Function, after: &'f Function) -> Result<Code<'f>, Violation> {
    let changed = |block, index, what| Site { block, index }.violation(Fault::Changed(what));
    if before.blocks.len() != after.blocks.len()
        || !before.values.values().eq(after.values.values().take(before.values.len()))
    {
        return Err(changed(ENTRY, 0, "the blocks or the values differ"));
    }
    let scalars = |values: &[Value]| -> Vec<Value> {
        values.iter().copied().filter(|&value| before.values[value].group().is_none()).collect()
    };
    let mut blocks = SecondaryMap::<_, Vec<Pair>>::new();
    for (block, data) in &before.blocks {
        let edges = data.edges.iter().map(|edge| Edge { args: scalars(&edge.args), ..*edge });
        if scalars(&data.params) != after.blocks[block].params || !edges.eq(after.blocks[block].edges.iter().cloned()) {
            return Err(changed(block, 0, "the block's parameters or edges differ"));
        }
        let mut rest = data.insts.iter().filter(|inst| !is_view(inst));
        for (index, new) in (0..).zip(&after.blocks[block].insts) {
            let old = match new.origin {
                _ if is_added(before, new) => None,
                Origin::Remat if new.opcode == Opcode::Vector => None,
                _ => Some(rest.next().filter(|old| is_same(before, old, new)).ok_or(changed(
                    block,
                    index,
                    "an instruction differs",
                ))?),
            };
            overlaps::check(old, new).map_err(|fault| Site { block, index }.violation(fault))?;
            blocks[block].push(Pair { new, old });
        }
        if rest.next().is_some() {
            return Err(changed(block, 0, "an instruction is missing"));
        }
    }
    Ok(Code { after, blocks })
}

/// A transfer, a setting, or the making of a spill slot.
fn is_added(before: &Function, inst: &Inst) -> bool {
    let defines_new = inst.defs().next().is_some_and(|value| !before.values.is_valid(value));
    inst.rvv().is_some_and(|rvv| rvv.row.is_added())
        || (defines_new
            && (matches!(row(inst), "vsetvl" | "vlenb") || matches!(inst.opcode, Opcode::Slli | Opcode::Alloca)))
}

/// Whether `new` is `old` with its vector operands in registers, and its length left to `vl`.
pub fn is_same(before: &Function, old: &Inst, new: &Inst) -> bool {
    let (mut imm, mut operands) = (old.imm.clone(), &old.operands[..]);
    match (old.rvv(), new.rvv()) {
        // The program asks only for the length. The rest of `vtype` is for the instructions that follow.
        (Some(asked), Some(made)) if row(old) == "vsetvl" && asked.ratio() == made.ratio() => {
            imm = Imm::Vector(Rvv { row: asked.row, length: asked.length, ..made });
        }
        (Some(rvv), _) => {
            imm = Imm::Vector(Rvv { length: Length::Current, ..rvv });
            operands = &operands[..operands.len() - usize::from(rvv.length == Length::Operand)];
        }
        _ => {}
    }
    let is_alike = |(old, new): (&Operand, &Operand)| match old.value.map(|value| before.values[value]).zip(new.reg) {
        Some((class, reg)) if class.group().is_some() => {
            let is_free = !matches!(old.constraint, Constraint::Fixed(fixed) if fixed != reg);
            *new == Operand::bare(reg, old.role) && reg.class() == class && is_free
        }
        _ => old == new && old.value.is_none_or(|value| before.values[value].group().is_none()),
    };
    (old.opcode, &imm, old.clobbers - RegSet::VECTORS, old.plain) == (new.opcode, &new.imm, new.clobbers, new.plain)
        && operands.len() == new.operands.len()
        && operands.iter().zip(&new.operands).all(is_alike)
}
