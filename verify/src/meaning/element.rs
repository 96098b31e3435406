//! The meaning of the vector instructions that work lane by lane, on one element.

use eggress_ir::Float;
use eggress_ir::rvv::{Kind, Rvv, Trait};
use eggress_ir::target::Rounding;
use eggress_ir::typed::Calc;

use super::opcode::to_saturated;
use super::scalar::{eval_float, from_integer};
use super::{Bits, Operator, estimate, float, integer};

/// An instruction, ready to be applied to many elements.
pub struct Lanewise {
    rvv: Rvv,
    /// The name without the letters for its operands.
    stem: &'static str,
    sew: u32,
    /// The bits of an element of the result.
    width: u32,
    is_on_floats: bool,
}

fn format_of(bits: &Bits) -> Float {
    if bits.width() == 32 { Float::Single } else { Float::Double }
}

/// A float in the format of this width.
fn converted(x: &Bits, width: u32) -> Bits {
    let to = if width == 32 { Float::Single } else { Float::Double };
    if x.width() == width { x.clone() } else { Bits::apply(Operator::Convert(format_of(x), to), width, &[x]) }
}

impl Lanewise {
    /// `None` for arithmetic on floats that does not round to nearest, for which there is no meaning here.
    pub fn new(rvv: Rvv) -> Option<Self> {
        let (row, floats) = (rvv.row, rvv.row.floats());
        let (stem, _) = row.name().rsplit_once('.')?;
        let width = rvv.element_bits(row.info().result?)?;
        let rounds_otherwise = row.is(Trait::RoundsFloat) && floats.0 && rvv.rounding.is_some_and(|mode| mode != 0);
        (!rounds_otherwise).then_some(Self {
            rvv,
            stem,
            sew: rvv.sew.into(),
            width,
            is_on_floats: floats != (false, false),
        })
    }

    /// `sources` are in the assembler's order. An integer register or an immediate among them may be wider than an element.
    /// Only an instruction that accumulates reads `dest`.
    pub fn eval(&self, dest: Option<&Bits>, sources: &[Bits]) -> Bits {
        let kinds = &self.rvv.row.info().sources;
        let source = |index: usize| match kinds.get(index) {
            Some(Kind::Int | Kind::Immediate) => sources[index].zext(self.sew),
            Some(_) => sources[index].clone(),
            None => Bits::truth(false),
        };
        let (a, b, carry) = (source(0), source(1), source(2));
        match (self.stem, dest.filter(|_| self.rvv.row.is(Trait::Accumulates))) {
            ("vmv.v" | "vfmv.v", _) => a,
            ("vmerge" | "vfmerge", _) => carry.choose(&b, &a),
            (_, Some(dest)) if self.is_on_floats => self.fused(dest, &a, &b),
            (_, Some(dest)) => self.accumulated(dest, &a, &b),
            _ if self.stem.contains("cvt") => self.conversion(&a),
            _ if self.is_on_floats => self.on_floats(&a, &b),
            _ if self.rvv.row.is(Trait::RoundsFixed) => self.fixed_point(&a, &b),
            _ if self.width == 1 => self.truth(&a, &b, &carry),
            _ => self.on_integers(&a, &b, &carry),
        }
    }

    fn on_integers(&self, a: &Bits, b: &Bits, carry: &Bits) -> Bits {
        let width = self.width;
        let calc = |calc| integer::eval(calc, &[a.clone(), b.clone()]).bits;
        let amount = || b.zext(a.width().ilog2()).zext(a.width());
        match self.stem {
            "vadd" => a + b,
            "vsub" => a - b,
            "vrsub" => b - a,
            "vadc" => a + b + carry.zext(width),
            "vsbc" => a - b - carry.zext(width),
            "vand" => a & b,
            "vor" => a | b,
            "vxor" => a ^ b,
            "vsll" => a << amount(),
            "vsrl" | "vnsrl" => (a >> amount()).zext(width),
            "vsra" | "vnsra" => a.ashr(&amount()).zext(width),
            "vmin" => calc(Calc::SMin),
            "vminu" => calc(Calc::UMin),
            "vmax" => calc(Calc::SMax),
            "vmaxu" => calc(Calc::UMax),
            "vsadd" => calc(Calc::SAddSat),
            "vsaddu" => calc(Calc::UAddSat),
            "vssub" => calc(Calc::SSubSat),
            "vssubu" => calc(Calc::USubSat),
            "vmul" => a * b,
            "vmulh" => calc(Calc::MulHs),
            "vmulhu" => calc(Calc::MulHu),
            "vmulhsu" => (a.sext(2 * width) * b.zext(2 * width)).extract(width, width),
            "vdiv" => b.is(0).choose(&a.constant(-1), &a.sdiv(b)),
            "vdivu" => a.udiv(b),
            "vrem" => a.srem(b),
            "vremu" => a.urem(b),
            "vzext" => a.zext(width),
            "vsext" => a.sext(width),
            "vwadd" => a.sext(width) + b.sext(width),
            "vwaddu" => a.zext(width) + b.zext(width),
            "vwsub" => a.sext(width) - b.sext(width),
            "vwsubu" => a.zext(width) - b.zext(width),
            "vwmul" => a.sext(width) * b.sext(width),
            "vwmulu" => a.zext(width) * b.zext(width),
            "vwmulsu" => a.sext(width) * b.zext(width),
            stem => unreachable!("`{stem}` does not work on integers lane by lane"),
        }
    }

    fn accumulated(&self, dest: &Bits, a: &Bits, b: &Bits) -> Bits {
        let width = self.width;
        match self.stem {
            "vmacc" => dest + a * b,
            "vnmsac" => dest - a * b,
            "vmadd" => b + a * dest,
            "vnmsub" => b - a * dest,
            "vwmacc" => dest + a.sext(width) * b.sext(width),
            "vwmaccu" => dest + a.zext(width) * b.zext(width),
            "vwmaccsu" => dest + a.sext(width) * b.zext(width),
            _ => dest + a.zext(width) * b.sext(width),
        }
    }

    fn truth(&self, a: &Bits, b: &Bits, carry: &Bits) -> Bits {
        let exact = |bits: &Bits| bits.zext(self.sew + 1);
        match self.stem {
            "vmseq" => a.equals(b),
            "vmsne" => !a.equals(b),
            "vmslt" => a.slt(b),
            "vmsltu" => a.ult(b),
            "vmsle" => !b.slt(a),
            "vmsleu" => !b.ult(a),
            "vmsgt" => b.slt(a),
            "vmsgtu" => b.ult(a),
            "vmsge" => !a.slt(b),
            "vmsgeu" => !a.ult(b),
            "vmadc" => (exact(a) + exact(b) + exact(carry)).is_negative(),
            "vmsbc" => (exact(a) - exact(b) - exact(carry)).is_negative(),
            "vmand" => a & b,
            "vmnand" => !(a & b),
            "vmandn" => a & !b,
            "vmor" => a | b,
            "vmnor" => !(a | b),
            "vmorn" => a | !b,
            "vmxor" => a ^ b,
            "vmxnor" => !(a ^ b),
            stem => Bits::truth(stem == "vmset"),
        }
    }

    fn fixed_point(&self, a: &Bits, b: &Bits) -> Bits {
        // Wide enough for any exact result, with its sign.
        let (sew, room) = (self.sew, (2 * self.sew + 1).min(128));
        let is_signed = !matches!(self.stem, "vaaddu" | "vasubu" | "vssrl" | "vnclipu");
        let exact = |bits: &Bits| if is_signed { bits.sext(room) } else { bits.zext(room) };
        let (value, amount) = match self.stem {
            "vaadd" | "vaaddu" => (exact(a) + exact(b), Bits::new(1, room)),
            "vasub" | "vasubu" => (exact(a) - exact(b), Bits::new(1, room)),
            "vsmul" => (exact(a) * exact(b), Bits::new((sew - 1).into(), room)),
            _ => (exact(a), b.zext(a.width().ilog2()).zext(room)),
        };
        let (kept, unit) = (value.ashr(&amount), value.constant(1) << &amount);
        let (lost, half) = (&value & (&unit - value.constant(1)), unit >> value.constant(1));
        let (is_inexact, is_odd) = (!lost.is(0), kept.zext(1));
        let rounds_up = match self.rvv.rounding {
            Some(0) => is_inexact & !lost.ult(&half),
            Some(1) => half.ult(&lost) | is_inexact & lost.equals(&half) & is_odd,
            Some(3) => is_inexact & !is_odd,
            _ => Bits::truth(false),
        };
        let rounded = kept + rounds_up.zext(room);
        let result = rounded.zext(sew);
        if !matches!(self.stem, "vsmul" | "vnclip" | "vnclipu") {
            return result;
        }
        let least = Bits::new(u128::from(is_signed) << (sew - 1), sew);
        exact(&result).equals(&rounded).choose(&result, &rounded.is_negative().choose(&least, &!&least))
    }

    fn on_floats(&self, a: &Bits, b: &Bits) -> Bits {
        let format = format_of(a);
        let calc = |calc, a: &Bits, b: &Bits| eval_float(calc, format_of(a), &[a.clone(), b.clone()]);
        let widened = |operation| calc(operation, &converted(a, self.width), &converted(b, self.width));
        let on_number = |function: fn(Float, u128) -> u128| {
            Bits::new(
                function(format, a.number().expect("no rule names an instruction that has no formula")),
                self.width,
            )
        };
        match self.stem {
            "vfadd" | "vfwadd" => widened(Calc::FAdd),
            "vfsub" | "vfwsub" => widened(Calc::FSub),
            "vfmul" | "vfwmul" => widened(Calc::FMul),
            "vfdiv" => calc(Calc::FDiv, a, b),
            "vfrsub" => calc(Calc::FSub, b, a),
            "vfrdiv" => calc(Calc::FDiv, b, a),
            "vfmin" => calc(Calc::FMin, a, b),
            "vfmax" => calc(Calc::FMax, a, b),
            "vfsgnj" => calc(Calc::CopySign, a, b),
            "vfsgnjn" => calc(Calc::CopySign, a, &!b),
            "vfsgnjx" => calc(Calc::CopySign, a, &(a ^ b)),
            "vfsqrt" => calc(Calc::FSqrt, a, a),
            "vmfeq" => calc(Calc::FEq, a, b),
            "vmfne" => !calc(Calc::FEq, a, b),
            "vmflt" => calc(Calc::FLt, a, b),
            "vmfle" => calc(Calc::FLe, a, b),
            "vmfgt" => calc(Calc::FLt, b, a),
            "vmfge" => calc(Calc::FLe, b, a),
            "vfrec7" => on_number(estimate::reciprocal),
            "vfrsqrt7" => on_number(estimate::reciprocal_root),
            // `is_class` has the two NaNs first, and the instruction has them last.
            "vfclass" => on_number(|format, x| 1 << ((float::class(format, x) + 8) % 10)),
            stem => unreachable!("`{stem}` does not work on floats lane by lane"),
        }
    }

    fn fused(&self, dest: &Bits, a: &Bits, b: &Bits) -> Bits {
        let (format, name) = (format_of(dest), self.stem.trim_start_matches("vf").trim_start_matches('w'));
        let [a, b] = [a, b].map(|factor| converted(factor, self.width));
        let (factor, addend) = if name.ends_with('c') { (b, dest.clone()) } else { (dest.clone(), b) };
        let signed = |x: Bits, is_negated: bool| if is_negated { eval_float(Calc::FNeg, format, &[x]) } else { x };
        let subtracts = matches!(name, "msac" | "msub" | "nmacc" | "nmadd");
        eval_float(Calc::Fma, format, &[signed(factor, name.starts_with('n')), a, signed(addend, subtracts)])
    }

    fn conversion(&self, a: &Bits) -> Bits {
        let (width, (_, kinds)) = (self.width, self.stem.split_once("cvt.").expect("it is a conversion"));
        let format = if width == 32 { Float::Single } else { Float::Double };
        match kinds {
            "f.f" => converted(a, width),
            "f.x" | "f.xu" => from_integer(format, a, kinds == "f.x"),
            "rod.f.f" => {
                // The nearest float is one of the two neighbours. If it is even, the other is odd.
                let nearest = converted(a, width);
                let [exact, back] =
                    [a.clone(), converted(&nearest, a.width())].map(|x| eval_float(Calc::FAbs, Float::Double, &[x]));
                let is_less =
                    |a: &Bits, b: &Bits| eval_float(Calc::FLt, Float::Double, &[a.clone(), b.clone()]).zext(width);
                nearest.zext(1).choose(&nearest, &(&nearest + is_less(&back, &exact) - is_less(&exact, &back)))
            }
            _ => {
                let stated = self.rvv.rounding.map_or(Rounding::Dynamic, |mode| Rounding::ALL[usize::from(mode)]);
                let rounding = if kinds.starts_with("rtz") { Rounding::TowardZero } else { stated };
                to_saturated(format_of(a), a, rounding, width, !kinds.contains("xu"))
            }
        }
    }
}
