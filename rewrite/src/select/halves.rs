//! Doubles to and from pairs of integer registers. RV32 has no instruction for that, so they pass through the frame.

use egg::Id;
use eggress_ir::machine::{Imm, Operand, SlotData, SlotKind};
use eggress_ir::target::Opcode;
use eggress_ir::typed::Calc;
use eggress_ir::{Block, Slot, Value};

use super::writer::{SP, Writer};

/// The function's one slot for this, and the double that was last put there.
#[derive(Default)]
pub struct Passage {
    slot: Option<Slot>,
    holds: Option<(Value, Block)>,
}

impl Writer<'_> {
    pub fn pass_double(&mut self, id: Id, calc: Calc, args: &[Id]) {
        let fresh = || self.function.slots.push(SlotData::new(SlotKind::Local, 8, 8));
        let slot = *self.passage.slot.get_or_insert_with(fresh);
        let (load, offset) = if calc == Calc::WordsToDouble {
            self.emit(Opcode::Sw, [self.read(args[0]), SP], Imm::Slot(slot, 0));
            self.emit(Opcode::Sw, [self.read(args[1]), SP], Imm::Slot(slot, 4));
            self.passage.holds = None;
            (Opcode::Fld, 0)
        } else {
            let double = self.values.get(args[0], self.block);
            if self.passage.holds.replace((double, self.block)) != Some((double, self.block)) {
                self.emit(Opcode::Fsd, [Operand::using(double), SP], Imm::Slot(slot, 0));
            }
            (Opcode::Lw, if calc == Calc::DoubleHigh { 4 } else { 0 })
        };
        let result = Operand::def(self.define(id));
        self.emit(load, [result, SP], Imm::Slot(slot, offset));
    }
}
