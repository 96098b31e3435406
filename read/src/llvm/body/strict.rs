//! Constrained floating point, for programs that change the rounding mode or read the exception flags.
//!
//! Typed SSA's arithmetic is pure, so it may be folded, moved or dropped. Passing its operands and its result through
//! empty inline assembly pins it: it then runs once, in its place, in the rounding mode of that moment.

use eggress_ir::typed::{Calc, Effects, Shape};
use eggress_ir::{Type, Value};

use super::Translator;
use super::call::CallSite;
use super::intrinsic_table::accepts;
use super::intrinsics::wrong_types;
use crate::Result;
use crate::llvm::operation::{Kind, Opcode, Predicate, Test};

impl<'s> Translator<'_, 's> {
    /// `name` is what follows `llvm.experimental.constrained.`.
    pub fn constrained(&mut self, name: &str, site: &CallSite<'s>) -> Result<Value> {
        let require = |pattern| if accepts(pattern, &site.args) { Ok(()) } else { Err(wrong_types(site)) };
        let mut args = self.values(site.args.iter().map(|arg| &arg.operand))?;
        for arg in &mut args {
            self.out.ty(*arg).bits().ok_or_else(|| wrong_types(site))?;
            *arg = self.pin(*arg);
        }
        let result = match (name, Opcode::from_name(name)) {
            ("fcmp" | "fcmps", _) => {
                require("F=")?;
                let predicate = self.predicate(site)?;
                self.strict_compare(predicate, args[0], args[1], name == "fcmp")
            }
            // The inline expansions of these raise "inexact", which C forbids.
            ("floor" | "ceil" | "trunc" | "round", _) => {
                require("F")?;
                self.math(name, &args, Effects::Writes)
            }
            (_, Some(Opcode::Arithmetic(calc))) if calc.shape() == Shape::Float && calc.arity() == 2 => {
                require("F=")?;
                self.out.calc(calc, &args)
            }
            (_, Some(Opcode::Cast(cast))) => {
                require("?")?;
                let ty = site.result.as_ref().ok_or_else(|| wrong_types(site))?;
                let Some(Kind::Calc(calc)) = cast.kind(&site.args[0].operand.ty, ty) else {
                    return Err(wrong_types(site));
                };
                self.out.convert(calc, args[0], ty.clone())
            }
            _ => {
                let intrinsic = self.checked_intrinsic(name, site)?;
                let result = self.expand(intrinsic, site, &args)?;
                result.filter(|&result| self.out.ty(result).bits().is_some()).ok_or_else(|| wrong_types(site))?
            }
        };
        Ok(self.pin(result))
    }

    fn pin(&mut self, value: Value) -> Value {
        self.map_lanes(&[value], |this, lane| this.hide(lane[0]))
    }

    fn predicate(&mut self, site: &CallSite<'s>) -> Result<Predicate> {
        let &start = site.metadata.first().ok_or_else(|| wrong_types(site))?;
        let name = self.parser.detour(start, |parser| parser.metadata_string())?;
        Predicate::from_name(Shape::FloatTest, &String::from_utf8_lossy(&name)).ok_or_else(|| wrong_types(site))
    }

    /// On a quiet NaN, `flt` and `fle` raise "invalid" and `feq` does not.
    fn strict_compare(&mut self, predicate: Predicate, a: Value, b: Value, quiet: bool) -> Value {
        let signals = matches!(predicate.test, Test::Calc(Calc::FLt | Calc::FLe) | Test::Apart);
        if !quiet && !signals {
            let raises = self.out.calc(Calc::FLe, &[a, b]);
            self.pin(raises);
        }
        if !(quiet && signals) {
            return self.compare(predicate, a, b);
        }
        let (ordered, zero) = (self.ordered(a, b), self.bit_pattern(&self.ty(a), 0));
        let [a, b] = [a, b].map(|operand| {
            let number = self.select(ordered, operand, zero);
            self.pin(number)
        });
        let (result, unordered) =
            (self.compare(predicate, a, b), self.int(&self.ty(a).with_lane(Type::I1), predicate.negated.into()));
        self.select(ordered, result, unordered)
    }
}
