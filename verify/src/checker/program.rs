//! Matches the code after `frame` with the program before allocation, instruction by instruction.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Imm, Inst, Operand, Origin, SlotKind};
use eggress_ir::target::{Opcode, Reg};
use eggress_ir::{Block, ENTRY, Slot, Value};
use hashbrown::HashMap;

use super::address::{Address, Base, Registers, STACK_ALIGN};
use super::{Fault, Site, Violation};

pub fn same_graph(before: &Function, after: &Function) -> Result<(), Violation> {
    let changed = |block, what| Err(Site { block, index: 0 }.violation(Fault::Changed(what)));
    if before.blocks.len() != after.blocks.len() || before.values != after.values {
        return changed(ENTRY, "the blocks or the values differ");
    }
    for ((block, old), new) in before.blocks.iter().zip(after.blocks.values()) {
        if old.params != new.params || old.edges != new.edges {
            return changed(block, "the block's parameters or edges differ");
        }
    }
    Ok(())
}

const WRONG_EXPANSION: Fault = Fault::Changed("a stack operation is expanded wrongly");

/// A slot, and where an instruction takes it to start.
pub type SlotAccess = (Slot, Option<Address>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Allocating {
    NotBegun,
    /// The new stack pointer is in another register, and a `probe` is to move there.
    Aimed,
    Moved,
}

pub struct Program<'f> {
    before: Option<&'f Function>,
    /// The definition of each value that may be computed again anywhere.
    pub constants: SecondaryMap<Value, Option<&'f Inst>>,
    /// Without `before`: the stack address that each such value first had.
    addresses: HashMap<Value, Address>,
    /// The instructions of the current block that are still to come.
    rest: &'f [Inst],
    /// How far the expansion of the next instruction has come, if that is an `alloca`.
    allocating: Allocating,
}

impl<'f> Program<'f> {
    pub fn new(before: Option<&'f Function>, after: &'f Function) -> Self {
        let mut constants = SecondaryMap::new();
        for inst in before.unwrap_or(after).insts() {
            let repeatable = inst.is_rematerialisable() || (before.is_none() && inst.origin == Origin::Remat);
            if let Some(value) = inst.defs().next().filter(|_| repeatable) {
                constants[value] = Some(inst);
            }
        }
        Self { before, constants, addresses: HashMap::new(), rest: &[], allocating: Allocating::NotBegun }
    }

    pub fn start_block(&mut self, block: Block) {
        self.rest = self.before.map_or(&[], |before| &before.blocks[block].insts);
    }

    pub fn end_block(&self) -> Result<(), Fault> {
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::Changed("an instruction is missing")) }
    }

    /// Matches an instruction that is not an added one on bare registers.
    pub fn next(&mut self, inst: &Inst, registers: &Registers) -> Result<Option<SlotAccess>, Fault> {
        if let Some((value, original)) = inst.defs().find_map(|value| Some((value, self.constants[value]?))) {
            return self.constant(value, original, inst, registers).ok_or(Fault::Rematerialisation(value));
        }
        let Some(before) = self.before else { return Ok(None) };
        // A constant may be defined anywhere, so it takes no part in the order.
        self.rest = &self.rest[self.rest.iter().take_while(|old| old.is_rematerialisable()).count()..];
        let old = self.rest.first().ok_or(Fault::Changed("an instruction was added"))?;
        let expanded = matches!(old.opcode, Opcode::Alloca | Opcode::StackSave | Opcode::StackRestore)
            || old.opcode == Opcode::FrameAddress;
        if expanded && !ends_expansion(before, old, inst, registers)? {
            let to_sp = inst.operands[0].reg == Some(Reg::SP);
            self.allocating = match (self.allocating, inst.opcode) {
                (Allocating::NotBegun, Opcode::Sub) if !to_sp => Allocating::Aimed,
                (Allocating::NotBegun, Opcode::Sub) | (Allocating::Aimed, Opcode::Probe) => Allocating::Moved,
                _ => return Err(WRONG_EXPANSION),
            };
            return Ok(None);
        }
        let expected = if old.opcode == Opcode::Alloca { Allocating::Moved } else { Allocating::NotBegun };
        if std::mem::replace(&mut self.allocating, Allocating::NotBegun) != expected {
            return Err(WRONG_EXPANSION);
        }
        self.rest = &self.rest[1..];
        if expanded {
            return Ok(None);
        }
        same(old, inst, registers).ok_or(Fault::Changed("an instruction is missing, out of order or different"))
    }

    fn constant(&mut self, value: Value, old: &Inst, new: &Inst, registers: &Registers) -> Option<Option<SlotAccess>> {
        match (self.before, registers.address(new)) {
            (None, Some(address)) => (*self.addresses.entry(value).or_insert(address) == address).then_some(None),
            _ => same(old, new, registers).filter(|_| old.is_rematerialisable()),
        }
    }
}

/// `Some` if `new` is `old` with registers, and with an address in place of its slot.
fn same(old: &Inst, new: &Inst, registers: &Registers) -> Option<Option<SlotAccess>> {
    let alike = |count: usize| {
        let pairs = || old.operands.iter().zip(&new.operands).take(count);
        pairs().count() == count
            && pairs().all(|(old, new)| same_operand(old, new))
            && old.clobbers == new.clobbers
            && (new.plain.is_none() || new.plain == old.plain)
    };
    let Imm::Slot(slot, offset) = old.imm else {
        let equal = (old.opcode, &old.imm) == (new.opcode, &new.imm);
        return (equal && alike(old.operands.len().max(new.operands.len()))).then_some(None);
    };
    // A far slot's address may come from `add` in place of `addi`.
    let same_kind = old.opcode == new.opcode || (old.opcode == Opcode::Addi && new.opcode.access_bytes().is_none());
    let start = registers.address(new).map(|address| address.plus(-offset));
    (same_kind && alike(1)).then_some(Some((slot, start)))
}

fn same_operand(old: &Operand, new: &Operand) -> bool {
    *old == Operand { reg: if old.value.is_some() { old.reg } else { new.reg }, ..*new }
}

/// Checks one instruction of what `frame` made of the stack operation `old`, and says whether it is the last.
fn ends_expansion(before: &Function, old: &Inst, new: &Inst, registers: &Registers) -> Result<bool, Fault> {
    let address = registers.address(new);
    let is_sp = |index: usize| new.operands.get(index).is_some_and(|operand| operand.reg == Some(Reg::SP));
    let room = |kind| {
        let sizes = before.slots.values().filter(|slot| slot.kind == kind).map(|slot| slot.size);
        sizes.max().unwrap_or(0).next_multiple_of(STACK_ALIGN as u64) as i64
    };
    // The new area lies between the stack arguments of later calls, and what was above those of earlier ones.
    let is_fresh = |start: Address, sp: Address| {
        let (Base::Dynamic { from, .. }, &Imm::Int(align)) = (start.base, &old.imm) else { return false };
        let outgoing = room(SlotKind::Outgoing);
        let above_arguments = start.base == sp.base && sp.offset + outgoing <= start.offset;
        above_arguments && from + start.offset <= outgoing && start.is_multiple_of(align)
    };
    let (ends, right) = match (old.opcode, new.defs().next()) {
        (Opcode::StackRestore, _) => (true, new.opcode == Opcode::Mv && is_sp(0)),
        (Opcode::Alloca, None) if new.opcode == Opcode::Probe => (false, address.is_some_and(Address::is_dynamic)),
        (Opcode::Alloca, None) => (false, new.opcode == Opcode::Sub && is_sp(1)),
        (_, None) => (false, false),
        (Opcode::Alloca, _) => (true, address.zip(registers.sp()).is_some_and(|(start, sp)| is_fresh(start, sp))),
        (Opcode::StackSave, _) => (true, address.is_some() && address == registers.sp()),
        _ => (true, address == Some(Address::ENTRY.plus(-room(SlotKind::VarArgs)))),
    };
    let own_values = new.uses().all(|value| old.uses().any(|own| own == value))
        && new.defs().all(|value| old.defs().any(|own| own == value));
    if right && own_values { Ok(ends) } else { Err(WRONG_EXPANSION) }
}
