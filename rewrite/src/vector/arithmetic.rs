//! Chooses the instructions for operations that work lane by lane.
//!
//! A splat folds into a `.vx` or `.vf` form, an extension into a widening one, a shift into a truncation, and a product
//! into the sum that alone uses it.

use eggress_ir::target::Rounding;
use eggress_ir::typed::Calc::{self, *};
use eggress_ir::{Type, Value};

use super::lower::{Draft, Lowerer};
use crate::Error;

/// An operand, as the instructions for the pieces take it.
enum Operand {
    Pieces(Vec<Value>),
    Scalar(Value),
}

/// An operand of which half the bits would do.
#[derive(Clone, Copy)]
struct Narrow {
    /// An extended vector, or a constant.
    value: Value,
    /// Whether its half gives it by sign extension, and by zero extension.
    signed: bool,
    unsigned: bool,
}

/// One instruction for each piece.
struct Plan {
    name: String,
    sew: u32,
    dest: Option<Vec<Value>>,
    sources: Vec<Operand>,
    rounding: Option<Rounding>,
}

/// The instruction for two operands, and the one for the same two in the other order.
fn binary(calc: Calc) -> Option<(&'static str, Option<&'static str>)> {
    let both = |name| (name, Some(name));
    Some(match calc {
        Add => both("vadd"),
        Sub => ("vsub", Some("vrsub")),
        Mul => both("vmul"),
        MulHs => both("vmulh"),
        MulHu => both("vmulhu"),
        SDiv => ("vdiv", None),
        UDiv => ("vdivu", None),
        SRem => ("vrem", None),
        URem => ("vremu", None),
        And => both("vand"),
        Or => both("vor"),
        Xor => both("vxor"),
        Shl => ("vsll", None),
        LShr => ("vsrl", None),
        AShr => ("vsra", None),
        SMin => both("vmin"),
        SMax => both("vmax"),
        UMin => both("vminu"),
        UMax => both("vmaxu"),
        SAddSat => both("vsadd"),
        UAddSat => both("vsaddu"),
        SSubSat => ("vssub", None),
        USubSat => ("vssubu", None),
        Eq => both("vmseq"),
        Ne => both("vmsne"),
        Slt => ("vmslt", Some("vmsgt")),
        Ult => ("vmsltu", Some("vmsgtu")),
        Sle => ("vmsle", None),
        Ule => ("vmsleu", None),
        FAdd => both("vfadd"),
        FSub => ("vfsub", Some("vfrsub")),
        FMul => both("vfmul"),
        FDiv => ("vfdiv", Some("vfrdiv")),
        FMin => both("vfmin"),
        FMax => both("vfmax"),
        CopySign => ("vfsgnj", None),
        FEq => both("vmfeq"),
        FLt => ("vmflt", Some("vmfgt")),
        FLe => ("vmfle", Some("vmfge")),
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    /// The pieces of the result.
    pub fn calc(&mut self, calc: Calc, args: &[Value], result: Value, lanes: u32) -> Result<Vec<Value>, Error> {
        let to = self.out.lane_bits(result);
        let plan = self.fused(calc, args, to, lanes).or_else(|| self.plain(calc, args, to, lanes));
        let plan = plan.ok_or_else(|| Error::Unsupported(format!("`{calc}` on {}", self.ty(args[0]))))?;
        Ok(self.follow(&plan, self.ty(result).lane(), lanes, self.count_of(result, lanes)))
    }

    /// Combines two pieces lane by lane.
    pub fn combine(&mut self, calc: Calc, pieces: [Value; 2], lanes: u32) -> Value {
        let (name, _) = binary(calc).expect("a reduction has an instruction");
        self.emit(Draft::new(&format!("{name}.vv"), self.out.lane_bits(pieces[0]), lanes, &pieces), self.ty(pieces[0]))
    }

    fn follow(&mut self, plan: &Plan, lane: &Type, lanes: u32, count: usize) -> Vec<Value> {
        let piece = |index: usize| {
            let source = |operand: &Operand| match operand {
                Operand::Pieces(pieces) => pieces[index],
                Operand::Scalar(scalar) => *scalar,
            };
            let sources: Vec<_> = plan.sources.iter().map(source).collect();
            let mut draft = Draft::new(&plan.name, plan.sew, lanes, &sources);
            (draft.inputs.dest, draft.rvv.rounding) =
                (plan.dest.as_ref().map(|dest| dest[index]), plan.rounding.map(|mode| mode as u8));
            self.emit(draft, Type::scalable(lane.clone(), lanes))
        };
        (0..count).map(piece).collect()
    }

    fn vector(&mut self, value: Value, lanes: u32) -> Operand {
        Operand::Pieces(self.cut(value, lanes))
    }

    /// An operand that may be a scalar, and the letter for it in an instruction's suffix.
    fn flexible(&mut self, value: Value, lanes: u32) -> (Operand, char) {
        match self.sources.splat(value) {
            Some(scalar) => (Operand::Scalar(self.scalar(scalar)), if self.ty(scalar).is_float() { 'f' } else { 'x' }),
            None => (self.vector(value, lanes), 'v'),
        }
    }

    /// Two operands that commute, a splat last.
    fn splat_last(&self, a: Value, b: Value) -> (Value, Value) {
        if self.sources.splat(a).is_some() { (b, a) } else { (a, b) }
    }

    /// The operands of the operation that defines a value, if nothing else uses that.
    fn private(&self, value: Value, calc: Calc) -> Option<Vec<Value>> {
        self.sources
            .calc(value)
            .filter(|found| found.0 == calc && self.sources.uses[value] == 1)
            .map(|found| found.1.to_vec())
    }

    fn plain(&mut self, calc: Calc, args: &[Value], to: u32, lanes: u32) -> Option<Plan> {
        let (a, from) = (args[0], self.out.lane_bits(args[0]));
        let plan = |name: String, sew, sources| Plan { name, sew, dest: None, sources, rounding: None };
        if let (1, And | Or | Xor) = (from, calc) {
            let (a, b) = self.splat_last(a, args[1]);
            let (name, b) = if calc == Xor && self.sources.is_all(b) { ("nand", a) } else { (calc.name(), b) };
            return Some(plan(format!("vm{name}.mm"), 8, vec![self.vector(a, lanes), self.vector(b, lanes)]));
        }
        if let Some((name, swapped)) = binary(calc) {
            let swapped = swapped.filter(|_| self.sources.splat(a).is_some());
            let (name, a, b) = swapped.map_or((name, a, args[1]), |name| (name, args[1], a));
            let (first, (second, letter)) = (self.vector(a, lanes), self.flexible(b, lanes));
            return Some(plan(format!("{name}.v{letter}"), from, vec![first, second]));
        }
        let (first, sew) = (self.vector(a, lanes), from.min(to));
        let (way, letter) = [("n", 'w'), ("", 'v'), ("w", 'v')][(to.cmp(&from) as i8 + 1) as usize];
        let convert = |kinds: &str| format!("vf{way}cvt.{kinds}.{letter}");
        let (name, sew, sources) = match calc {
            Select => {
                let (otherwise, (then, letter)) = (self.vector(args[2], lanes), self.flexible(args[1], lanes));
                (format!("v{}merge.v{letter}m", if letter == 'f' { "f" } else { "" }), to, vec![otherwise, then, first])
            }
            FNeg | FAbs => {
                (format!("vfsgnj{}.vv", if calc == FNeg { 'n' } else { 'x' }), to, vec![first, self.vector(a, lanes)])
            }
            FSqrt => ("vfsqrt.v".into(), to, vec![first]),
            ZExt | SExt => (format!("v{calc}.vf{}", to / from), to, vec![first]),
            Trunc => ("vnsrl.wi".into(), to, vec![first]),
            FConvert => (convert("f.f"), sew, vec![first]),
            SToF => (convert("f.x"), sew, vec![first]),
            UToF => (convert("f.xu"), sew, vec![first]),
            FToS => (convert("rtz.x.f"), sew, vec![first]),
            FToU => (convert("rtz.xu.f"), sew, vec![first]),
            FloorToS | CeilToS | RoundToS | RintToS => (convert("x.f"), sew, vec![first]),
            _ => return None,
        };
        let modes = [(FloorToS, Rounding::Down), (CeilToS, Rounding::Up), (RoundToS, Rounding::NearestAway)];
        Some(Plan {
            rounding: modes.into_iter().find(|mode| mode.0 == calc).map(|mode| mode.1),
            ..plan(name, sew, sources)
        })
    }

    /// An instruction that also does the work of an operand's definition.
    fn fused(&mut self, calc: Calc, args: &[Value], bits: u32, lanes: u32) -> Option<Plan> {
        match (calc, args) {
            (Fma, &[a, b, addend]) => {
                let sign = |value| {
                    self.sources
                        .calc(value)
                        .filter(|found| found.0 == FNeg)
                        .map_or((false, value), |found| (true, found.1[0]))
                };
                let [(a_is_negated, a), (b_is_negated, b), (subtracts, addend)] = [a, b, addend].map(sign);
                let names = [["vfmacc", "vfmsac"], ["vfnmsac", "vfnmacc"]];
                Some(self.accumulate(
                    names[usize::from(a_is_negated != b_is_negated)][usize::from(subtracts)],
                    addend,
                    a,
                    b,
                    lanes,
                ))
            }
            (Add, &[a, b])
                if let Some((addend, factors)) =
                    self.private(b, Mul).map(|b| (a, b)).or_else(|| Some((b, self.private(a, Mul)?))) =>
            {
                let widening = self.widening_product(Some(addend), factors[0], factors[1], bits, lanes);
                widening.or_else(|| Some(self.accumulate("vmacc", addend, factors[0], factors[1], lanes)))
            }
            (Sub, &[a, b]) if let Some(factors) = self.private(b, Mul) => {
                Some(self.accumulate("vnmsac", a, factors[0], factors[1], lanes))
            }
            (Mul, &[a, b]) => self.widening_product(None, a, b, bits, lanes),
            (Add, &[a, b]) => {
                self.widening_sum("vwadd", a, b, bits, lanes).or_else(|| self.widening_sum("vwadd", b, a, bits, lanes))
            }
            (Sub, &[a, b]) => self.widening_sum("vwsub", a, b, bits, lanes),
            (Trunc, &[wide]) => {
                let shift = |(calc, name)| Some((name, self.private(wide, calc)?));
                let (name, args) = [(LShr, "vnsrl.wx"), (AShr, "vnsra.wx")].into_iter().find_map(shift)?;
                let amount = Operand::Scalar(self.scalar(self.sources.splat(args[1])?));
                Some(Plan {
                    name: name.into(),
                    sew: bits,
                    dest: None,
                    sources: vec![self.vector(args[0], lanes), amount],
                    rounding: None,
                })
            }
            _ => None,
        }
    }

    fn accumulate(&mut self, stem: &str, addend: Value, a: Value, b: Value, lanes: u32) -> Plan {
        let (a, b) = self.splat_last(a, b);
        let ((factor, letter), vector) = (self.flexible(b, lanes), self.vector(a, lanes));
        let (sew, dest) = (self.out.lane_bits(addend), Some(self.cut(addend, lanes)));
        Plan { name: format!("{stem}.v{letter}"), sew, dest, sources: vec![factor, vector], rounding: None }
    }

    fn narrow(&self, value: Value, bits: u32) -> Option<Narrow> {
        let half = Some(bits / 2).filter(|&half| half >= 8)?;
        if let Some(constant) = self.sources.constant(value) {
            let (signed, unsigned) = (matches!(constant >> (half - 1), 0 | -1), constant >> half == 0);
            return Some(Narrow { value, signed, unsigned });
        }
        let (calc @ (ZExt | SExt), &[inner]) = self.sources.calc(value)? else { return None };
        let is_narrower = self.sources.widths[inner] < half;
        Some(Narrow { value, signed: calc == SExt || is_narrower, unsigned: calc == ZExt })
    }

    /// The lower half of each lane, and the letter for it.
    fn half(&mut self, narrow: Narrow, bits: u32, lanes: u32) -> (Operand, char) {
        let Some((calc, &[inner])) = self.sources.calc(narrow.value) else { return self.flexible(narrow.value, lanes) };
        if self.sources.widths[inner] == bits / 2 {
            return (self.vector(inner, lanes), 'v');
        }
        let plan = self.plain(calc, &[inner], bits / 2, lanes).expect("every extension has an instruction");
        (Operand::Pieces(self.follow(&plan, &Type::Int(bits / 2), lanes, self.count_of(inner, lanes))), 'v')
    }

    fn widening_product(&mut self, addend: Option<Value>, a: Value, b: Value, bits: u32, lanes: u32) -> Option<Plan> {
        let (a, b) = self.splat_last(a, b);
        let (mut a, mut b) = (self.narrow(a, bits).filter(|_| self.sources.splat(a).is_none())?, self.narrow(b, bits)?);
        let is_scalar = self.sources.splat(b.value).is_some();
        // A product names its signed factor first, and a sum of products second.
        let ending = match (a.signed && b.signed, a.unsigned && b.unsigned) {
            (true, _) => "",
            (_, true) => "u",
            _ if !((a.signed && b.unsigned) || (a.unsigned && b.signed)) => return None,
            _ if a.signed == addend.is_none() => "su",
            _ if is_scalar => Some("us").filter(|_| addend.is_some())?,
            _ => {
                (a, b) = (b, a);
                "su"
            }
        };
        let ((vector, _), (other, letter)) = (self.half(a, bits, lanes), self.half(b, bits, lanes));
        let (stem, sources) =
            if addend.is_some() { ("vwmacc", vec![other, vector]) } else { ("vwmul", vec![vector, other]) };
        let dest = addend.map(|addend| self.cut(addend, lanes));
        Some(Plan { name: format!("{stem}{ending}.v{letter}"), sew: bits / 2, dest, sources, rounding: None })
    }

    /// `b` must be narrow, and so may `a` be.
    fn widening_sum(&mut self, stem: &str, a: Value, b: Value, bits: u32, lanes: u32) -> Option<Plan> {
        let second = self.narrow(b, bits)?;
        let is_vector = |value| self.sources.splat(value).is_none();
        let agrees = |first: &Narrow| (first.signed && second.signed) || (first.unsigned && second.unsigned);
        let first = self.narrow(a, bits).filter(agrees).filter(|_| is_vector(a));
        // Alone, an extension is worth folding only if that is the end of it.
        let vanishes = self.sources.uses[b] == 1
            && self.sources.calc(b).is_some_and(|found| self.sources.widths[found.1[0]] == bits / 2);
        if first.is_none() && !(vanishes && is_vector(a)) {
            return None;
        }
        let is_signed = second.signed && first.is_none_or(|first| first.signed);
        let left = match first {
            Some(first) => self.half(first, bits, lanes).0,
            None => self.vector(a, lanes),
        };
        let (right, letter) = self.half(second, bits, lanes);
        let name =
            format!("{stem}{}.{}{letter}", if is_signed { "" } else { "u" }, if first.is_some() { 'v' } else { 'w' });
        Some(Plan { name, sew: bits / 2, dest: None, sources: vec![left, right], rounding: None })
    }
}
