//! The rules that one instruction's register groups obey among themselves, after section 5.2 of the specification.

use eggress_ir::machine::{Constraint, Imm, Inst, Role};
use eggress_ir::rvv::{Kind, Rvv, Trait};
use eggress_ir::target::{Reg, RegSet};

use super::Fault;

type Broken = Option<(usize, &'static str)>;

pub fn check(old: Option<&Inst>, new: &Inst) -> Result<(), Fault> {
    let groups = new.operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.reg?)));
    let groups: Vec<(usize, Reg)> = groups.filter(|(_, reg)| RegSet::VECTORS.contains(*reg)).collect();
    let is_misaligned = |reg: Reg| reg.class().group().is_some_and(|group| !reg.number().is_multiple_of(group.size()));
    let misaligned = groups.iter().find(|group| is_misaligned(group.1)).map(|group| (group.0, "is a misaligned group"));
    let broken = misaligned.or_else(|| match &new.imm {
        &Imm::Vector(rvv) => by_row(rvv, new),
        Imm::Asm(_) => by_constraints(old?, &groups),
        _ => None,
    });
    broken.map_or(Ok(()), |(operand, rule)| Err(Fault::Constraint { operand, rule }))
}

fn overlap(a: Reg, b: Reg) -> bool {
    RegSet::of(a).contains(b)
}

fn by_row(rvv: Rvv, inst: &Inst) -> Broken {
    let defs = inst.operands.iter().filter(|operand| operand.is_def()).count();
    let (kinds, places) = (rvv.operands(), rvv.split(&(defs..inst.operands.len()).collect::<Vec<_>>()));
    let uses = places.iter().zip(kinds.iter()).filter(|(_, kind)| kind.is_vector());
    let uses: Vec<(usize, Kind, Reg)> =
        uses.filter_map(|(index, kind)| Some((index, kind, inst.operands[index].reg?))).collect();
    let result =
        rvv.row.info().result.filter(|kind| kind.is_vector()).zip(inst.operands.first().and_then(|def| def.reg));
    for &(index, kind, reg) in &uses {
        let bits = rvv.element_bits(kind);
        if (places.mask == Some(index) || kind == Kind::Carry) && reg != Reg::V0 {
            return Some((index, "is a mask outside v0"));
        }
        if uses.iter().any(|&(_, other, there)| overlap(reg, there) && rvv.element_bits(other) != bits) {
            return Some((index, "is read at two widths"));
        }
        let Some((result, dest)) = result else { continue };
        if places.dest == Some(index) {
            if reg != dest {
                return Some((index, "is not in the register to which it is tied"));
            }
            continue;
        }
        let reduces = matches!(result, Kind::First(_)) && !rvv.has_dest;
        let is_alike = reduces || rvv.element_bits(result) == bits;
        let may_overlap = !rvv.row.is(Trait::Apart)
            && rvv.fields == 1
            && (is_alike || overlaps_in_order(rvv, (result, dest), (kind, reg)));
        if overlap(reg, dest) && !may_overlap {
            return Some((index, "overlaps the destination"));
        }
    }
    None
}

/// Whether groups of unlike widths lie so that no element is overwritten before it is read. That is allowed only at the
/// price of the tail and the masked elements.
fn overlaps_in_order(rvv: Rvv, (result, dest): (Kind, Reg), (source, reg): (Kind, Reg)) -> bool {
    let end = |reg: Reg| reg.number() + reg.class().units();
    let (Kind::Elements(_) | Kind::Indices, Some(bits), false) = (source, rvv.element_bits(source), rvv.has_dest)
    else {
        return false;
    };
    let is_fractional = bits << (rvv.lmul + 3) < 8 * u32::from(rvv.sew);
    if rvv.element_bits(result) < Some(bits) {
        dest.number() == reg.number()
    } else {
        !is_fractional && end(dest) == end(reg)
    }
}

fn by_constraints(old: &Inst, groups: &[(usize, Reg)]) -> Broken {
    let is_fixed = |index: usize| matches!(old.operands[index].constraint, Constraint::Fixed(_));
    for &(index, reg) in groups {
        let operand = old.operands[index];
        let tie = if let Constraint::Tied(def) = operand.constraint { Some(usize::from(def)) } else { None };
        if tie.is_some_and(|def| !groups.contains(&(def, reg))) {
            return Some((index, "is not in the register to which it is tied"));
        }
        if old.clobbers.contains(reg) && !is_fixed(tie.unwrap_or(index)) {
            return Some((index, "is in a register that the assembly clobbers"));
        }
        let mut defs = groups
            .iter()
            .filter(|&&(other, there)| other != index && old.operands[other].is_def() && overlap(reg, there));
        if defs.any(|&(def, _)| operand.is_def() || (old.operands[def].role == Role::EarlyDef && tie != Some(def))) {
            return Some((index, "overlaps a destination"));
        }
    }
    None
}
