//! Where a function keeps its caller's vector registers. The places depend on `vlenb`, so an unwinder needs an expression
//! for each. They are found by following the addresses through the first block, which makes the slots and fills them.

use eggress_ir::machine::{Imm, Inst};
use eggress_ir::rvv::Rvv;
use eggress_ir::target::{Effect, Opcode, Reg, RegSet};
use hashbrown::HashMap;

use crate::registers::register;

const DW_CFA_EXPRESSION: u8 = 0x10;
const DW_OP_CONSTS: u8 = 0x11;
const DW_OP_AND: u8 = 0x1a;
const DW_OP_MUL: u8 = 0x1e;
const DW_OP_PLUS: u8 = 0x22;
const DW_OP_BREGX: u8 = 0x92;

/// The psABI's DWARF numbers.
const V0: u64 = 96;
const VLENB: u64 = 4096 + 0xc22;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Base {
    Zero,
    /// The stack pointer at entry.
    Entry,
    /// That plus an offset, under a mask.
    Aligned {
        offset: i64,
        mask: i64,
    },
}

/// `base + bytes + registers × vlenb`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Amount {
    base: Base,
    bytes: i64,
    registers: i64,
}

impl Amount {
    fn constant(bytes: i64) -> Self {
        Self { base: Base::Zero, bytes, registers: 0 }
    }

    fn plus(self, factor: i64, other: Amount) -> Option<Self> {
        let bytes = self.bytes.wrapping_add(other.bytes.wrapping_mul(factor));
        let registers = self.registers.wrapping_add(other.registers.wrapping_mul(factor));
        (other.base == Base::Zero).then_some(Self { bytes, registers, ..self })
    }
}

/// What is known of registers, and of the words that scalar spills wrote.
#[derive(Default)]
struct Known {
    registers: HashMap<Reg, Amount>,
    memory: HashMap<Amount, Amount>,
}

impl Known {
    fn operand(&self, inst: &Inst, position: usize) -> Option<Amount> {
        self.registers.get(&inst.operands.get(position)?.reg?).copied()
    }

    fn address(&self, inst: &Inst) -> Option<Amount> {
        let Imm::Int(offset) = inst.imm else { return None };
        self.operand(inst, 1)?.plus(1, Amount::constant(offset))
    }

    fn result(&self, inst: &Inst) -> Option<Amount> {
        let source = |position| self.operand(inst, position);
        match (inst.opcode, &inst.imm) {
            (_, Imm::Vector(rvv)) if rvv.row.name() == "vlenb" => Some(Amount { registers: 1, ..Amount::constant(0) }),
            (Opcode::Li, &Imm::Int(bytes)) => Some(Amount::constant(bytes)),
            (Opcode::Mv | Opcode::Probe, _) => source(1),
            (Opcode::Addi, _) => self.address(inst),
            (Opcode::Add, _) => source(1)?.plus(1, source(2)?).or(source(2)?.plus(1, source(1)?)),
            (Opcode::Sub, _) => source(1)?.plus(-1, source(2)?),
            (Opcode::Slli, &Imm::Int(shift)) => Amount::constant(0).plus(1 << shift, source(1)?),
            (Opcode::Andi, &Imm::Int(mask)) => aligned(source(1)?, mask),
            (Opcode::And, _) => {
                aligned(source(1)?, source(2).filter(|mask| *mask == Amount::constant(mask.bytes))?.bytes)
            }
            (Opcode::Ld, _) => self.memory.get(&self.address(inst)?).copied(),
            _ => None,
        }
    }

    fn step(&mut self, inst: &Inst) {
        if let Some(address) = self.address(inst).filter(|_| inst.opcode.info().effect == Effect::Store) {
            match self.operand(inst, 0).filter(|_| inst.opcode == Opcode::Sd) {
                Some(value) => self.memory.insert(address, value),
                None => self.memory.remove(&address),
            };
        }
        let mut result = self.result(inst);
        for reg in inst.operands.iter().filter(|operand| operand.is_def()).map(register) {
            match result.take() {
                Some(value) => self.registers.insert(reg, value),
                None => self.registers.remove(&reg),
            };
        }
    }
}

fn aligned(value: Amount, mask: i64) -> Option<Amount> {
    let base = Base::Aligned { offset: value.bytes, mask };
    (value.base == Base::Entry && value.registers == 0).then_some(Amount { base, ..Amount::constant(0) })
}

/// The caller's registers that an instruction saves (`true`) or restores.
pub fn moved(inst: &Inst) -> Option<(bool, RegSet)> {
    let Imm::Vector(rvv) = inst.imm else { return None };
    let saves = rvv.row.name() == "spill";
    let is_marked = (saves || rvv.row.name() == "reload") && rvv.imm == Rvv::FOR_CALLER;
    is_marked.then(|| (saves, RegSet::of(register(&inst.operands[0]))))
}

/// For each saved register, the bytes of the rule that says where it lies.
pub fn rules(first_block: &[&Inst]) -> HashMap<Reg, Vec<u8>> {
    let (mut known, mut rules) = (Known::default(), HashMap::new());
    known.registers.insert(Reg::SP, Amount { base: Base::Entry, ..Amount::constant(0) });
    let saves = first_block.iter().rposition(|inst| matches!(moved(inst), Some((true, _))));
    for inst in &first_block[..saves.map_or(0, |last| last + 1)] {
        if let (Some((true, group)), Some(slot)) = (moved(inst), known.operand(inst, 1)) {
            let place = |index: usize| Amount { registers: slot.registers + index as i64, ..slot };
            rules.extend(group.iter().enumerate().map(|(index, reg)| (reg, rule(reg, place(index)))));
        }
        known.step(inst);
    }
    rules
}

/// The expression starts with the stack pointer at entry on its stack.
fn rule(reg: Reg, place: Amount) -> Vec<u8> {
    let unsigned = |number| encoded(|bytes| leb128::write::unsigned(bytes, number));
    let constant = |number| [vec![DW_OP_CONSTS], encoded(|bytes| leb128::write::signed(bytes, number))].concat();
    let with = |number, operation| [constant(number), vec![operation]].concat();
    let base = match place.base {
        Base::Aligned { offset, mask } => [with(offset, DW_OP_PLUS), with(mask, DW_OP_AND)].concat(),
        Base::Zero | Base::Entry => Vec::new(),
    };
    let vlenb = [vec![DW_OP_BREGX], unsigned(VLENB), vec![0]].concat();
    let expression =
        [base, with(place.bytes, DW_OP_PLUS), vlenb, with(place.registers, DW_OP_MUL), vec![DW_OP_PLUS]].concat();
    [vec![DW_CFA_EXPRESSION], unsigned(dwarf_number(reg)), unsigned(expression.len() as u64), expression].concat()
}

fn encoded(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<usize>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("memory takes any write");
    bytes
}

/// Not every assembler knows the names of vector registers in a `.cfi_` directive.
pub fn dwarf_number(reg: Reg) -> u64 {
    V0 + u64::from(reg.number())
}
