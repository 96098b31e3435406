//! What `vl`, `vtype` and `vxrm` hold, against what each instruction of the program states.

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::rvv::{Length, Trait};

use super::{Fault, Graph, row};

/// What `vsetvli` was asked for. With the same ratio, it then always gives the same.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Most,
    Count(u8),
    Value(Value),
}

/// For the result of each `vsetvl` of the program, its request and its ratio.
pub struct Lengths(SecondaryMap<Value, Option<(Request, i8)>>);

impl Lengths {
    pub fn new(graph: &Graph, before: &Function) -> Self {
        let mut lengths = Self(SecondaryMap::new());
        for inst in
            graph.order.iter().flat_map(|&block| &before.blocks[block].insts).filter(|inst| row(inst) == "vsetvl")
        {
            inst.defs()
                .for_each(|result| lengths.0[result] = lengths.request(inst).zip(inst.rvv().map(|rvv| rvv.ratio())));
        }
        lengths
    }

    fn request(&self, inst: &Inst) -> Option<Request> {
        let rvv = inst.rvv()?;
        Some(match (rvv.length, inst.operands.last().and_then(|operand| operand.value)) {
            (Length::Current, _) => return None,
            (Length::Max, _) => Request::Most,
            (Length::Fixed(count), _) => Request::Count(count),
            (Length::Operand, None) => Request::Count(0),
            (Length::Operand, Some(value)) => {
                self.0[value].filter(|given| given.1 == rvv.ratio()).map_or(Request::Value(value), |given| given.0)
            }
        })
    }
}

/// `None` and `false` mean that some path may differ.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Controls {
    is_valid: bool,
    request: Option<Request>,
    ratio: Option<i8>,
    sew: Option<u8>,
    keeps_tail: bool,
    keeps_masked: bool,
    rounding: Option<u8>,
}

fn common<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<T> {
    if a == b { a } else { None }
}

impl Controls {
    pub fn meet(self, other: Self) -> Self {
        Self {
            is_valid: self.is_valid && other.is_valid,
            request: common(self.request, other.request),
            ratio: common(self.ratio, other.ratio),
            sew: common(self.sew, other.sew),
            keeps_tail: self.keeps_tail && other.keeps_tail,
            keeps_masked: self.keeps_masked && other.keeps_masked,
            rounding: common(self.rounding, other.rounding),
        }
    }

    pub fn step(&mut self, inst: &Inst, lengths: &Lengths) {
        match inst.imm {
            Imm::Call(_) | Imm::Asm(_) => *self = Self::default(),
            Imm::Vector(rvv) if matches!(row(inst), "configure" | "vsetvl") => {
                self.request = lengths.request(inst).or(self.request);
                (self.is_valid, self.ratio, self.sew) = (true, Some(rvv.ratio()), Some(rvv.sew));
                (self.keeps_tail, self.keeps_masked) = (rvv.keeps_tail, rvv.keeps_masked);
            }
            Imm::Vector(rvv) if row(inst) == "round" => self.rounding = Some(rvv.imm as u8),
            Imm::Vector(rvv) if rvv.row.is(Trait::Shortens) => self.request = inst.defs().next().map(Request::Value),
            _ => {}
        }
    }

    /// Whether an instruction that states its length would do here what it states.
    pub fn check(&self, inst: &Inst, lengths: &Lengths) -> Result<(), Fault> {
        let Some(rvv) = inst.rvv() else { return Ok(()) };
        let require = |holds: bool, what| if holds { Ok(()) } else { Err(Fault::Control(what)) };
        let (request, has_width) = (lengths.request(inst), self.sew == Some(rvv.sew));
        let is_positive = |request| matches!(request, Some(Request::Most | Request::Count(1..)));
        match row(inst) {
            "configure" | "vsetvl" => {
                return require(request.is_some() || self.ratio == Some(rvv.ratio()), "the ratio of `vtype`");
            }
            "copy" => return require(self.is_valid, "`vtype`"),
            "vmv.x.s" | "vfmv.f.s" => return require(has_width, "the element width"),
            "vmv.s.x" | "vfmv.s.f" if is_positive(request) => require(is_positive(self.request), "`vl`")?,
            _ if request.is_none() => return Ok(()),
            _ => require(self.request == request && self.ratio == Some(rvv.ratio()), "`vl`")?,
        }
        require(has_width || rvv.row.is(Trait::RatioOnly), "the element width")?;
        require(self.keeps_tail || !(rvv.has_dest && rvv.keeps_tail), "the tail policy")?;
        require(self.keeps_masked || !(rvv.has_dest && rvv.masked && rvv.keeps_masked), "the mask policy")?;
        require(self.rounding == rvv.rounding || !rvv.row.is(Trait::RoundsFixed), "`vxrm`")
    }
}
