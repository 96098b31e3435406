//! Vector instructions and vector values.
//!
//! Before `alloc` an instruction states its own length, policies and rounding. After it, it gets what the last `vsetvli`
//! and `csrwi` have set, so a setting that is stale shows.

use std::rc::Rc;

use eggress_ir::machine::{Inst, Operand};
use eggress_ir::rvv::{Inputs, Length, Rvv, Trait};
use eggress_ir::target::{Reg, RegSet};

use super::Simulator;
use crate::execute::Stop;
use crate::execute::vector::{self, Contents};

/// `vtype`, `vl` and `vxrm`, as far as the running function has set them.
#[derive(Clone, Copy, Default)]
pub struct Controls {
    /// The `vsetvli`, and the length that is in force.
    setting: Option<(Rvv, u64)>,
    rounding: Option<u8>,
}

impl Simulator<'_, '_> {
    /// The number of registers of a vector operand.
    pub(super) fn units(&self, operand: &Operand) -> Option<u8> {
        let class = operand.reg.map(Reg::class).or(operand.value.map(|value| self.frame.function.values[value]))?;
        class.group().map(|group| group.units())
    }

    pub(super) fn read_group(&self, operand: &Operand) -> Vec<u8> {
        match (operand.reg, operand.value) {
            (Some(group), _) => self.registers.group(group).to_vec(),
            (None, value) => value.and_then(|value| self.frame.vectors[value].as_deref()).unwrap_or_default().to_vec(),
        }
    }

    pub(super) fn write_group(&mut self, operand: &Operand, bytes: Vec<u8>) {
        match (operand.reg, operand.value) {
            (Some(group), _) => self.registers.group_mut(group).copy_from_slice(&bytes),
            (None, value) => value.into_iter().for_each(|value| self.frame.vectors[value] = Some(Rc::from(&bytes[..]))),
        }
    }

    /// Leaves junk in all that a callee need not keep.
    pub(super) fn clobber_vectors(&mut self, kept: RegSet) {
        self.frame.controls = Controls::default();
        if self.world.memory.has_vectors {
            (RegSet::VECTORS - kept).iter().for_each(|reg| self.world.memory.junk.fill(self.registers.group_mut(reg)));
        }
    }

    /// `words` has an entry for each use, which counts if that is a scalar.
    pub(super) fn vector(&mut self, inst: &Inst, rvv: Rvv, words: &[u64]) -> Result<(), Stop> {
        let (defs, uses) = inst.operands.split_at(inst.operands.len() - words.len());
        let read = |(operand, &word)| match self.units(operand) {
            Some(_) => Contents::Group(self.read_group(operand)),
            None => Contents::Word(word),
        };
        let operands: Vec<Contents> = uses.iter().zip(words).map(read).collect();
        let inputs = rvv.split(&operands.iter().collect::<Vec<_>>());
        let (rvv, vl) = self.controlled(rvv, &inputs)?;
        if matches!(rvv.row.name(), "configure" | "round") {
            return Ok(());
        }
        let units = defs.first().and_then(|def| self.units(def)).unwrap_or(0);
        let results = vector::execute(&mut self.world.memory, rvv, vl, &inputs, units)?;
        if let (Some((_, vl)), [_, shortened]) = (&mut self.frame.controls.setting, &results[..]) {
            *vl = shortened.word();
        }
        let mut results = results.into_iter();
        for def in defs {
            match results.next().unwrap_or_else(|| Contents::Word(self.world.memory.junk.word())) {
                Contents::Word(word) => self.write(def, word)?,
                Contents::Group(bytes) => self.write_group(def, bytes),
            }
        }
        Ok(())
    }

    /// The instruction as the control registers make it, and its length. One that sets them does so here.
    fn controlled(&mut self, mut rvv: Rvv, inputs: &Inputs<&Contents>) -> Result<(Rvv, u64), Stop> {
        let (machine, controls, name) = (self.world.memory.vectors, &mut self.frame.controls, rvv.row.name());
        let stale = |what: &str| Stop::Broken(format!("`{name}` runs under the wrong {what}"));
        let reads_one = matches!(name, "vmv.x.s" | "vfmv.f.s");
        if !self.frame.allocated {
            return Ok((rvv, machine.length(rvv, inputs)));
        }
        match name {
            "round" => controls.rounding = Some(rvv.imm as u8),
            "vsetvl" | "configure" => {
                let kept = controls.setting.filter(|(old, _)| old.ratio() == rvv.ratio()).map(|(_, vl)| vl);
                let vl = if rvv.length == Length::Current {
                    kept.ok_or_else(|| stale("`vtype`"))?
                } else {
                    machine.length(rvv, inputs)
                };
                controls.setting = Some((rvv, vl));
            }
            "copy" if controls.setting.is_none() => return Err(stale("`vtype`")),
            _ if rvv.row.is(Trait::NoLength) && !reads_one => {}
            _ => {
                let touches_one = reads_one || matches!(name, "vmv.s.x" | "vfmv.s.f");
                let suits = |(set, _): &(Rvv, u64)| {
                    (set.sew == rvv.sew || rvv.row.is(Trait::RatioOnly)) && (set.ratio() == rvv.ratio() || touches_one)
                };
                let (set, _) = controls.setting.filter(suits).ok_or_else(|| stale("`vtype`"))?;
                (rvv.keeps_tail, rvv.keeps_masked) = (set.keeps_tail, set.keeps_masked);
                if rvv.row.is(Trait::RoundsFixed) {
                    rvv.rounding = Some(controls.rounding.ok_or_else(|| stale("`vxrm`"))?);
                }
            }
        }
        Ok((rvv, controls.setting.map_or(0, |(_, vl)| vl)))
    }
}
