//! Writes vector instructions as machine IR. Only now is it known which scalars are constants that fit an immediate.

use egg::Id;
use eggress_ir::machine::{Imm, Operand};
use eggress_ir::rvv::{Inputs, Kind, Length, Row, Rvv, Trait};
use eggress_ir::target::Opcode;

use super::writer::Writer;
use crate::facts::{mask, sign_extend};

impl Writer<'_> {
    pub fn vector(&mut self, mut rvv: Rvv, args: &[Id], results: &[Id]) {
        let mut inputs = rvv.split(args);
        if let Some(length) =
            inputs.length.and_then(|length| self.body.constant(length)).filter(|length| (-1..32).contains(length))
        {
            (rvv.length, inputs.length) = (u8::try_from(length).map_or(Length::Max, Length::Fixed), None);
        }
        self.take_immediate(&mut rvv, &mut inputs);
        let uses: Vec<_> = inputs.iter().map(|input| self.read(input)).collect();
        let mut operands: Vec<_> = results.iter().map(|&result| Operand::def(self.define(result))).collect();
        if rvv.swaps_rounding() {
            operands.push(self.scratch());
        }
        self.emit(Opcode::Vector, operands.into_iter().chain(uses), Imm::Vector(rvv));
    }

    fn take_immediate(&self, rvv: &mut Rvv, inputs: &mut Inputs<Id>) {
        let Some(position) = rvv.operands().sources.iter().position(|&kind| kind == Kind::Int) else { return };
        let Some(word) = self.body.constant(inputs.sources[position]) else { return };
        // An offset or an amount counts whole, and any other scalar by the bits of an element.
        let sew = u32::from(rvv.sew);
        let value = if rvv.row.is(Trait::Unsigned) { word } else { sign_extend(word as u64 & mask(sew), sew) };
        let (row, value) = match rvv.row.name() {
            "vsub.vx" => (Row::from_name("vadd.vi"), value.wrapping_neg()),
            "vmslt.vx" => (Row::from_name("vmsle.vi"), value.saturating_sub(1)),
            "vmsltu.vx" if value != 0 => (Row::from_name("vmsleu.vi"), value.saturating_sub(1)),
            _ => (rvv.row.with_immediate(), value),
        };
        if let Some(row) = row.filter(|row| (if row.is(Trait::Unsigned) { 0..32 } else { -16..16 }).contains(&value)) {
            (rvv.row, rvv.imm) = (row, value as i8);
            inputs.sources.remove(position);
        }
    }
}
