//! What a vector instruction needs of `vtype` and `vl`. Before allocation, an order pays for each change with a `vsetvli`.

use eggress_ir::Value;
use eggress_ir::machine::Inst;
use eggress_ir::rvv::{Length, Trait};

#[derive(Clone, Copy)]
pub struct Setting {
    /// The ratio of width to group, the kind of length, and the value that gives it.
    vl: (i8, Length, Option<Value>),
    /// `None` if any will do.
    sew: Option<u8>,
    /// The instruction is a `vsetvli` itself.
    is_given: bool,
}

impl Setting {
    pub fn of(inst: &Inst) -> Option<Self> {
        let rvv = inst
            .rvv()
            .filter(|rvv| rvv.length != Length::Current && inst.operands.iter().any(|operand| operand.reg.is_none()))?;
        let is_given = rvv.row.name() == "vsetvl";
        let vl = match rvv.length {
            _ if is_given => (rvv.ratio(), Length::Operand, inst.operands[0].value),
            Length::Operand => (rvv.ratio(), rvv.length, inst.operands.last()?.value),
            length => (rvv.ratio(), length, None),
        };
        Some(Self { vl, sew: Some(rvv.sew).filter(|_| !rvv.row.is(Trait::RatioOnly) || rvv.fields > 1), is_given })
    }

    /// What is in force once an instruction with this need has followed `old`, and whether that takes another `vsetvli`.
    pub fn after(self, old: Option<Setting>) -> (Setting, bool) {
        match old.filter(|old| !self.is_given && old.vl == self.vl && old.sew.zip(self.sew).is_none_or(|(a, b)| a == b))
        {
            Some(old) => (Self { sew: old.sew.or(self.sew), ..self }, false),
            None => (self, !self.is_given),
        }
    }
}
