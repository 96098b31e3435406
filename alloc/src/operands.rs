//! Reads an instruction's constraints: what each use needs, and which registers are out of reach at each point.

use eggress_ir::machine::{Constraint, Function, Inst, Operand, Role};
use eggress_ir::target::{Opcode, Reg, RegSet};

use crate::Error;
use crate::layout::{ACROSS, Layout, WRITE};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Whichever register the value is in.
    Any,
    Fixed(Reg),
    /// The register of the definition with this operand number.
    Tied(usize),
}

/// The register that a definition has whatever allocation decides.
pub fn pinned(def: &Operand) -> Option<Reg> {
    match def.constraint {
        Constraint::Fixed(reg) => Some(reg),
        _ => def.reg.filter(|_| def.value.is_none()),
    }
}

pub fn need(inst: &Inst, used: &Operand) -> Need {
    let tie = |operand: &Operand| if let Constraint::Tied(def) = operand.constraint { Some(def.into()) } else { None };
    if let Some(reg) = pinned(used) {
        Need::Fixed(reg)
    } else if let Some(def) = tie(used) {
        pinned(&inst.operands[def]).map_or(Need::Tied(def), Need::Fixed)
    } else {
        // Reading the tied copy lets the value itself die one point earlier, and so hand over its register.
        let is_shared = |&def: &usize| inst.operands[def].role == Role::Def && pinned(&inst.operands[def]).is_none();
        let mut ties = inst.operands.iter().filter(|other| other.value == used.value).filter_map(tie);
        ties.find(is_shared).map_or(Need::Any, Need::Tied)
    }
}

/// The registers that no freely placed value may hold at each point.
pub struct Blocked {
    pub registers: Vec<RegSet>,
    /// Whether the point lies across an instruction that has clobbers.
    pub clobbering: Vec<bool>,
    /// Whether the function saves `ra` anyway.
    pub clobbers_ra: bool,
}

impl Blocked {
    pub fn new(function: &Function, layout: &Layout) -> Result<Self, Error> {
        let count = layout.point_count();
        let mut blocked =
            Self { registers: vec![RegSet::EMPTY; count], clobbering: vec![false; count], clobbers_ra: false };
        for (read, inst) in layout.insts(function) {
            let refuse = |cause| Error::Constraints { opcode: inst.opcode.name(), cause };
            let (mut reading, mut writing) = pinned_registers(function, inst).map_err(refuse)?;
            let block = layout.block_at(read);
            let is_entry = read < layout.points[block].start;
            if (inst.opcode == Opcode::Receive) != is_entry
                || (is_entry && !inst.operands.iter().all(|operand| operand.is_def() && pinned(operand).is_some()))
            {
                return Err(refuse("it must stand first in its block, and only define fixed registers".into()));
            }
            if read + WRITE + 1 == layout.points[block].end && inst.opcode != Opcode::J {
                for target in function.blocks[block].successors() {
                    let data = &function.blocks[target];
                    if layout.cfg.incoming(target).len() > 1 || !data.params.is_empty() {
                        return Err(refuse(format!("its target {target} has parameters or another predecessor")));
                    }
                    if data.insts[0].opcode == Opcode::Receive {
                        writing = writing | data.insts[0].operands.iter().filter_map(pinned).collect();
                    }
                }
            }
            let clobbers =
                if matches!(inst.opcode, Opcode::Ret | Opcode::Tail) { RegSet::EMPTY } else { inst.clobbers };
            if matches!(inst.opcode, Opcode::Asm | Opcode::AsmGoto) {
                (reading, writing) = (reading | clobbers, writing | clobbers);
            }
            blocked.registers[read..=read + WRITE].copy_from_slice(&[reading, reading | writing | clobbers, writing]);
            blocked.clobbering[read + ACROSS] = !clobbers.is_empty();
            blocked.clobbers_ra |= clobbers.contains(Reg::RA);
        }
        Ok(blocked)
    }
}

/// The registers that the operands pin at the read point and at the write point, or why they contradict each other.
fn pinned_registers(function: &Function, inst: &Inst) -> Result<(RegSet, RegSet), String> {
    let (mut reading, mut writing) = (RegSet::EMPTY, RegSet::EMPTY);
    for (index, operand) in inst.operands.iter().enumerate() {
        if operand.value.is_some() && operand.constraint == Constraint::Any {
            continue;
        }
        let class = |operand: &Operand| operand.value.map(|value| function.values[value]);
        let mut reg = pinned(operand);
        if let Constraint::Tied(def) = operand.constraint {
            let def = inst.operands.get(usize::from(def)).filter(|def| def.is_def() && !operand.is_def());
            let def =
                def.filter(|def| operand.value.is_some() && (def.value.is_none() || class(def) == class(operand)));
            reg = pinned(def.ok_or("a tie must join a used value to a definition of its class")?);
        }
        for earlier in &inst.operands[..index] {
            let is_same = earlier.value == operand.value;
            let clashes = match (earlier.role, operand.role) {
                (Role::Use, Role::Use) => {
                    !is_same && earlier.constraint != Constraint::Any && need(inst, earlier) == need(inst, operand)
                }
                (Role::Def, Role::Use) | (Role::Use, _) => false,
                _ => operand.value.is_some() && pinned(operand).is_some() && pinned(earlier) == pinned(operand),
            };
            if clashes {
                return Err("two values need the same register".into());
            }
        }
        let Some(reg) = reg else { continue };
        if class(operand).is_some_and(|class| class != reg.class()) {
            return Err(format!("{reg} is in the wrong register file"));
        }
        if operand.role != Role::Def {
            reading.insert(reg);
        }
        if operand.is_def() {
            writing.insert(reg);
        }
    }
    Ok((reading, writing))
}
