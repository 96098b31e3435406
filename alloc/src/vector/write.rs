//! Writes an allocation of the vector file into the function.
//!
//! Each spill slot is an `alloca` at the function's entry. So a frame needs no part in `vlenb`, and the address of a slot
//! is a scalar value like any other.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use eggress_ir::machine::{Function, Imm, Inst, Operand, Origin, Role};
use eggress_ir::rvv::Rvv;
use eggress_ir::target::{Class, Group, Opcode, Reg, RegSet};
use eggress_ir::{ENTRY, Value};

use super::moves::{Place, Transfer};
use super::pieces::is_view;
use super::problem::Problem;
use super::walk::Allocation;
use super::{Units, span, units_of};

/// That of the stack. A vector register is never smaller.
const SLOT_ALIGN: i64 = 16;

struct Writer<'w> {
    problem: &'w Problem,
    values: &'w mut PrimaryMap<Value, Class>,
    addresses: BTreeMap<(u8, Place), Value>,
}

pub fn write(function: &mut Function, problem: &Problem, allocation: &Allocation, preserved: Units) {
    let mut writer = Writer { problem, values: &mut function.values, addresses: BTreeMap::new() };
    let mut changed = 0;
    for (block, data) in function.blocks.iter_mut() {
        let mut steps = problem.steps.of[block].iter().zip(&allocation.plans[block]).peekable();
        let last = data.insts.len() - 1;
        for (index, mut inst) in std::mem::take(&mut data.insts).into_iter().enumerate() {
            if let Some((step, plan)) = steps.next_if(|(step, _)| step.index == index) {
                data.insts.extend(plan.transfers.iter().map(|&transfer| writer.transfer(transfer)));
                for (need, &start) in step.needs.iter().zip(&plan.starts) {
                    for operand in need.tied.into_iter().chain([need.operand]) {
                        inst.operands[operand] =
                            Operand::bare(Reg::new(need.class, start), inst.operands[operand].role);
                    }
                }
                (inst.clobbers, changed) = (inst.clobbers - RegSet::VECTORS, changed | step.clobbers);
            }
            if index == last {
                data.insts.extend(allocation.leaving[block].iter().map(|&transfer| writer.transfer(transfer)));
            }
            data.insts.extend(Some(inst).filter(|inst| !is_view(inst)));
        }
        let is_scalar = |value: &Value| writer.values[*value].group().is_none();
        data.params.retain(is_scalar);
        data.edges.iter_mut().for_each(|edge| edge.args.retain(is_scalar));
        let defs = data.insts.iter().flat_map(|inst| &inst.operands).filter(|operand| operand.is_def());
        changed |= units_of(defs.filter_map(|operand| operand.reg).collect());
    }

    let saved = groups(changed & preserved);
    let aside = |start: u8| Place::Slot(usize::MAX - usize::from(start));
    let saves = saved.iter().map(|&(start, size)| Transfer { to: aside(start), from: Place::Reg(start), size });
    for data in
        function.blocks.values_mut().filter(|data| matches!(data.terminator().opcode, Opcode::Ret | Opcode::Tail))
    {
        let restores = saves.clone().map(|save| writer.for_caller(Transfer { to: save.from, from: save.to, ..save }));
        data.insts.splice(data.insts.len() - 1..data.insts.len() - 1, restores);
    }
    let saves: Vec<Inst> = saves.map(|save| writer.for_caller(save)).collect();
    let entry = &mut function.blocks[ENTRY].insts;
    let start = usize::from(entry[0].opcode == Opcode::Receive);
    entry.splice(start..start, writer.slots().into_iter().chain(saves));
}

/// Covers the registers with as few aligned groups as possible.
fn groups(mut units: Units) -> Vec<(u8, u8)> {
    let mut groups = Vec::new();
    while units != 0 {
        let start = units.trailing_zeros() as u8;
        let size = [8, 4, 2]
            .into_iter()
            .find(|&size| start.is_multiple_of(size) && span(start, size) & !units == 0)
            .unwrap_or(1);
        units &= !span(start, size);
        groups.push((start, size));
    }
    groups
}

fn untyped(name: &str, operands: impl IntoIterator<Item = Operand>) -> Inst {
    Inst::new(Opcode::Vector, operands, Imm::Vector(Rvv::untyped(name)))
}

impl Writer<'_> {
    fn transfer(&mut self, Transfer { to, from, size }: Transfer) -> Inst {
        let class = Class::Vector(Group::new(size, 1).expect("a piece is a group"));
        let group = |start, role| Operand::bare(Reg::new(class, start), role);
        let mut address =
            |slot| Operand::using(*self.addresses.entry((size, slot)).or_insert_with(|| self.values.push(Class::Int)));
        match (to, from) {
            (Place::Reg(to), Place::Reg(from)) => {
                untyped("copy", [group(to, Role::Def), group(from, Role::Use)]).with_origin(Origin::Copy)
            }
            (Place::Reg(to), Place::Recipe(piece)) => {
                let mut inst = *self.problem.pieces.recipes[piece].clone().expect("the piece has a recipe");
                inst.operands[0] = group(to, Role::Def);
                inst.with_origin(Origin::Remat)
            }
            (Place::Reg(to), slot) => {
                untyped("reload", [group(to, Role::Def), address(slot)]).with_origin(Origin::Reload)
            }
            (slot, Place::Reg(from)) => {
                untyped("spill", [group(from, Role::Use), address(slot)]).with_origin(Origin::Spill)
            }
            _ => unreachable!("a transfer has a register on one side"),
        }
    }

    /// A save or a restore, marked for the unwind tables.
    fn for_caller(&mut self, transfer: Transfer) -> Inst {
        let mut inst = self.transfer(transfer);
        if let Imm::Vector(rvv) = &mut inst.imm {
            rvv.imm = Rvv::FOR_CALLER;
        }
        inst
    }

    /// The code that makes the slots.
    fn slots(self) -> Vec<Inst> {
        let (mut code, mut sizes) = (Vec::new(), BTreeMap::new());
        for (&(size, _), &address) in &self.addresses {
            for size in [1, size] {
                if !sizes.contains_key(&size) {
                    let bytes = self.values.push(Class::Int);
                    code.push(match sizes.get(&1) {
                        None => untyped("vlenb", [Operand::def(bytes)]),
                        Some(&one) => Inst::new(
                            Opcode::Slli,
                            [Operand::def(bytes), Operand::using(one)],
                            Imm::Int(size.ilog2().into()),
                        ),
                    });
                    sizes.insert(size, bytes);
                }
            }
            code.push(Inst::new(
                Opcode::Alloca,
                [Operand::def(address), Operand::using(sizes[&size])],
                Imm::Int(SLOT_ALIGN),
            ));
        }
        code
    }
}
