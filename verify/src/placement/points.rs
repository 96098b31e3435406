//! The points of the placement model, and which values and registers each involves, in one register file.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Constraint, Function, Imm, Inst, Operand, Role};
use eggress_ir::target::{Class, Opcode, Reg, RegSet};
use eggress_ir::{Block, Value};

pub type Values = BTreeSet<Value>;

/// What one instruction does with the values of one class.
#[derive(Default)]
pub struct Roles {
    pub ordinary_uses: Values,
    /// Each register once.
    pub fixed_uses: BTreeSet<(Reg, Value)>,
    /// A use, and the definition that it is tied to.
    pub ties: Vec<(Value, Value)>,
    pub defs: Values,
    pub fixed_defs: Values,
    /// The definitions that are born at the read point.
    pub early_defs: Values,
    pub blocked_at_read: RegSet,
    pub blocked_at_write: RegSet,
    pub clobbers: RegSet,
}

fn fixed(operand: &Operand) -> Option<Reg> {
    if let Constraint::Fixed(reg) = operand.constraint { Some(reg) } else { None }
}

impl Roles {
    pub fn new(function: &Function, inst: &Inst, class: Class) -> Self {
        let mut roles = Self::default();
        let mut delivered = Values::new();
        for operand in &inst.operands {
            let tied =
                if let Constraint::Tied(def) = operand.constraint { Some(&inst.operands[def as usize]) } else { None };
            let reg = fixed(operand).or(tied.and_then(fixed)).or(operand.reg);
            let regs: RegSet = reg.into_iter().collect();
            roles.blocked_at_read =
                roles.blocked_at_read | if operand.role == Role::Def { RegSet::EMPTY } else { regs };
            roles.blocked_at_write = roles.blocked_at_write | if operand.is_def() { regs } else { RegSet::EMPTY };
            let Some(value) = operand.value.filter(|&value| function.values[value] == class) else { continue };
            match (operand.role, reg, tied.and_then(|def| Some((def.value?, def.role)))) {
                (Role::Use, Some(reg), _) => roles.fixed_uses.extend([(reg, value)]),
                (Role::Use, None, Some((def, role))) => {
                    roles.ties.push((value, def));
                    roles.early_defs.insert(def);
                    delivered.extend((role == Role::Def).then_some(value));
                }
                (Role::Use, None, None) => roles.ordinary_uses.extend([value]),
                (_, Some(_), _) => roles.fixed_defs.extend([value]),
                (role, None, _) => roles.early_defs.extend((role == Role::EarlyDef).then_some(value)),
            }
            roles.defs.extend(operand.is_def().then_some(value));
        }
        roles.ordinary_uses.retain(|value| !delivered.contains(value));
        if !matches!(inst.opcode, Opcode::Ret | Opcode::Tail) {
            roles.clobbers = inst.clobbers;
        }
        if matches!(inst.imm, Imm::Asm(_)) {
            roles.blocked_at_read = roles.blocked_at_read | inst.clobbers;
            roles.blocked_at_write = roles.blocked_at_write | inst.clobbers;
        }
        roles
    }
}

pub struct Step {
    pub roles: Roles,
    /// The values that are live at the read, across and write points.
    pub live: [Values; 3],
}

#[derive(Default)]
pub struct BlockPoints {
    /// The roles of its `receive`.
    pub received: Roles,
    pub at_entry: Values,
    /// What is live at the entry, and comes from the predecessors as it is.
    pub inherited: Values,
    pub steps: Vec<Step>,
}

/// Finds what is live by repeating a backward pass until nothing changes, which tiny functions can afford.
pub fn points(function: &Function, class: Class) -> Vec<BlockPoints> {
    let mut inherited = SecondaryMap::<Block, Values>::new();
    loop {
        let points: Vec<BlockPoints> =
            function.blocks.keys().map(|block| in_block(function, block, class, &inherited)).collect();
        if function.blocks.keys().zip(&points).all(|(block, points)| inherited[block] == points.inherited) {
            return points;
        }
        function.blocks.keys().zip(points).for_each(|(block, points)| inherited[block] = points.inherited);
    }
}

fn in_block(function: &Function, block: Block, class: Class, inherited: &SecondaryMap<Block, Values>) -> BlockPoints {
    let data = &function.blocks[block];
    let leaving = data.edges.iter().flat_map(|edge| edge.args.iter().chain(&inherited[edge.target]));
    let mut needed: Values = leaving.copied().filter(|&value| function.values[value] == class).collect();
    let mut points = BlockPoints::default();
    for inst in data.insts.iter().rev() {
        let roles = Roles::new(function, inst, class);
        if inst.opcode == Opcode::Receive {
            points.received = roles;
            continue;
        }
        let write = &needed | &roles.defs;
        let across = &(&needed - &roles.defs) | &roles.early_defs;
        let read = &across | &roles.ordinary_uses;
        needed = &read - &roles.early_defs;
        needed.extend(roles.fixed_uses.iter().map(|fixed| fixed.1).chain(roles.ties.iter().map(|tie| tie.0)));
        points.steps.push(Step { roles, live: [read, across, write] });
    }
    points.steps.reverse();
    points.at_entry = &needed | &points.received.defs;
    points.inherited = &needed - &points.received.defs;
    points.inherited.retain(|value| !data.params.contains(value));
    points
}
