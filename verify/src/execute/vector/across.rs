//! The vector instructions that move or combine elements.

use eggress_ir::rvv::{Row, Rvv};

use super::Run;
use crate::execute::{Stop, assembly};
use crate::meaning::{Lanewise, boxed, sign_extend};

impl Run<'_, '_> {
    /// The indices at which the first source, a mask, is set and active.
    fn set_bits(&self) -> impl Iterator<Item = u64> + '_ {
        (0..self.vl).filter(|&index| self.is_active(index) && self.number(0, index) == 1)
    }

    /// The result of an instruction that gives a scalar.
    pub(super) fn scalar(&self) -> u64 {
        match self.rvv.row.name() {
            "vmv.x.s" => sign_extend(self.number(0, 0), self.rvv.sew.into()),
            "vfmv.f.s" => boxed(self.number(0, 0), self.rvv.sew.into()),
            "vcpop.m" => self.set_bits().count() as u64,
            _ => self.set_bits().next().unwrap_or(u64::MAX),
        }
    }

    pub(super) fn across_lanes(&mut self) -> Result<(), Stop> {
        let (stem, _) = self.rvv.row.name().rsplit_once('.').expect("the name has a suffix");
        let (vl, most) = (self.vl, self.memory.vectors.most(self.rvv));
        let or_zero = |run: &Self, index: u64| if index < most { run.number(0, index) } else { 0 };
        match stem {
            "vid" => self.fill(0, |_, index| index),
            "vmv.s" | "vfmv.s" => self.only_first(self.number(0, 0)),
            "viota" => {
                let mut count = 0;
                self.fill(0, |run, index| {
                    count += run.number(0, index);
                    count - run.number(0, index)
                });
            }
            "vmsbf" | "vmsif" | "vmsof" => {
                let first = self.set_bits().next().unwrap_or(vl);
                self.fill(0, |_, index| {
                    ((index < first && stem != "vmsof") || (index == first && stem != "vmsbf")).into()
                });
            }
            "vslideup" => self.fill(self.number(1, 0), |run, index| run.number(0, index - run.number(1, 0))),
            "vslidedown" => self.fill(0, |run, index| or_zero(run, index.saturating_add(run.number(1, 0)))),
            "vslide1up" | "vfslide1up" => {
                self.fill(0, |run, index| if index == 0 { run.number(1, 0) } else { run.number(0, index - 1) })
            }
            "vslide1down" | "vfslide1down" => {
                self.fill(0, |run, index| if index + 1 == vl { run.number(1, 0) } else { run.number(0, index + 1) })
            }
            "vrgather" | "vrgatherei16" => self.fill(0, |run, index| or_zero(run, run.number(1, index))),
            "vcompress" => {
                let kept: Vec<u64> = (0..vl).filter(|&index| self.number(1, index) == 1).collect();
                (0..).zip(&kept).for_each(|(place, &index)| self.put(0, place, Some(self.number(0, index))));
                self.end_at(kept.len() as u64);
            }
            _ => return self.reduce(stem),
        }
        Ok(())
    }

    fn only_first(&mut self, value: u64) {
        self.put(0, 0, Some(value));
        self.end_at(1);
    }

    /// An unordered sum may take any order, and here takes that of the elements.
    fn reduce(&mut self, stem: &str) -> Result<(), Stop> {
        let (prefix, operation) = stem.split_once("red").expect("all else is a reduction");
        let operation = operation.replace("osum", "add").replace("usum", "add").replace("sum", "add");
        let row = Row::named(&format!("{prefix}{operation}.{}v", if prefix.ends_with('w') { 'w' } else { 'v' }));
        let step = Lanewise::new(Rvv { row, ..self.rvv }).ok_or_else(assembly::other_rounding_mode)?;
        let active = (0..self.vl).filter(|&index| self.is_active(index));
        let total = active.fold(self.source(1, 0), |total, index| step.eval(None, &[total, self.source(0, index)]));
        self.only_first(total.number().expect("numbers give a number") as u64);
        Ok(())
    }
}
