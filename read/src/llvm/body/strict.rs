//! Constrained floating point, which becomes [`Op::Strict`].

use eggress_ir::typed::{self, Builder, Calc, Op, Shape};
use eggress_ir::{Type, Value};

use super::Translator;
use super::call::CallSite;
use super::intrinsic_table::{Intrinsic, accepts};
use super::intrinsics::wrong_types;
use crate::Result;
use crate::llvm::operation::{Kind, Opcode, Predicate};

impl<'s> Translator<'_, 's> {
    /// `name` is what follows `llvm.experimental.constrained.`.
    pub fn constrained(&mut self, name: &str, site: &CallSite<'s>) -> Result<Value> {
        let word = self.out.word_type();
        let require = |pattern| if accepts(pattern, &site.args, &word) { Ok(()) } else { Err(wrong_types(site)) };
        let args = self.values(site.args.iter().map(|arg| &arg.operand))?;
        let (op, ty) = match (name, Opcode::from_name(name)) {
            ("fcmp" | "fcmps", _) => {
                require("F=")?;
                let predicate = self.predicate(site)?;
                let is_quiet = name == "fcmp";
                return Ok(
                    self.compare_by(predicate, args[0], args[1], |out, test, pair| compare(out, test, pair, is_quiet))
                );
            }
            (_, Some(Opcode::Arithmetic(calc))) if calc.shape() == Shape::Float && calc.arity() == 2 => {
                require("F=")?;
                (Op::Calc(calc), self.ty(args[0]))
            }
            (_, Some(Opcode::Cast(cast))) => {
                require("?")?;
                let ty = site.result.clone().ok_or_else(|| wrong_types(site))?;
                match cast.kind(&site.args[0].operand.ty, &ty) {
                    Some(Kind::Calc(calc)) if ty.lane().is_float() || self.ty(args[0]).lane().is_float() => {
                        (Op::Calc(calc), ty)
                    }
                    _ => return Err(wrong_types(site)),
                }
            }
            _ => match self.checked_intrinsic(name, site)? {
                Intrinsic::Calc(calc) if calc.shape() == Shape::Float => (Op::Calc(calc), self.ty(args[0])),
                Intrinsic::Typed(intrinsic) if intrinsic.operands().starts_with('F') => {
                    (Op::Intrinsic(intrinsic), self.typed_results(intrinsic, site, &args)?.remove(0))
                }
                _ => return Err(wrong_types(site)),
            },
        };
        Ok(self.out.value(Op::Strict(Box::new(op)), &args, ty))
    }

    fn predicate(&mut self, site: &CallSite<'s>) -> Result<Predicate> {
        let &start = site.metadata.first().ok_or_else(|| wrong_types(site))?;
        let name = self.parser.detour(start, |parser| parser.metadata_string())?;
        Predicate::from_name(Shape::FloatTest, &String::from_utf8_lossy(&name)).ok_or_else(|| wrong_types(site))
    }
}

/// By themselves, `flt` and `fle` signal on a quiet NaN and `feq` does not.
fn compare(out: &mut Builder, test: Calc, operands: [Value; 2], is_quiet: bool) -> Value {
    let op = match (test, is_quiet) {
        (Calc::FLt, true) => Op::Intrinsic(typed::Intrinsic::FLtQuiet),
        (Calc::FLe, true) => Op::Intrinsic(typed::Intrinsic::FLeQuiet),
        (Calc::FEq, false) => Op::Intrinsic(typed::Intrinsic::FEqSignalling),
        _ => Op::Calc(test),
    };
    out.value(Op::Strict(Box::new(op)), &operands, out.ty(operands[0]).with_lane(Type::I1))
}
