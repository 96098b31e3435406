//! Constants, arithmetic and aggregates, as LLVM IR.

use eggress_ir::typed::{Calc, Inst, Intrinsic, Op, Shape};
use eggress_ir::{Type, Value};
use num_bigint::{BigInt, BigUint};

use super::body::Writer;
use super::{declared_member, literal};
use crate::meaning::Wrap;

/// What ends the name of an intrinsic that works on this type.
fn suffix(ty: &Type) -> String {
    if let Type::Vector(lanes) = ty { format!("v{}{}", lanes.len, lanes.element) } else { ty.to_string() }
}

impl Writer<'_> {
    pub fn pure(&mut self, inst: &Inst) -> Option<()> {
        let (args, result) = (&inst.args[..], *inst.results.first()?);
        let ty = &self.function.values[result];
        let alias = match inst.op {
            Op::Const(bits) => literal(ty, &bits.into()),
            Op::Zero => "zeroinitializer".into(),
            Op::Undef => "undef".into(),
            Op::Join => {
                let limb = |&limb: &Value| self.value(limb).parse::<BigInt>().ok()?.unsigned(64).to_biguint();
                literal(ty, &args.iter().rev().try_fold(BigUint::ZERO, |high, low| Some(high << 64 | limb(low)?))?)
            }
            Op::Pack => {
                args.iter().enumerate().try_fold("zeroinitializer".into(), |partial: String, (index, &member)| {
                    self.insert(ty, &partial, index, member)
                })?
            }
            Op::Insert(index) => self.insert(ty, &self.value(args[0]), index as usize, args[1])?,
            Op::Extract(index) => {
                let (aggregate, whole) = (&self.function.values[args[0]], self.typed(args[0])?);
                let is_vector = matches!(aggregate, Type::Vector(_));
                let member = self.temporary(if is_vector {
                    format!("extractelement {whole}, i32 {index}")
                } else {
                    format!("extractvalue {whole}, {index}")
                });
                if declared_member(aggregate, index as usize)?.is_ptr() {
                    return self.define_pointer(result, member);
                }
                member
            }
            Op::Calc(Calc::Add) if let Some(base) = self.pointers[args[0]].clone() => {
                let pointer = self.temporary(format!("getelementptr i8, ptr {base}, {}", self.typed(args[1])?));
                return self.define_pointer(result, pointer);
            }
            Op::Calc(calc) => {
                let instruction = self.calc(calc, args, ty)?;
                self.temporary(instruction)
            }
            Op::Intrinsic(intrinsic) => {
                let (operand, result) = (suffix(&self.function.values[args[0]]), suffix(ty));
                let name = match intrinsic {
                    Intrinsic::SShlSat | Intrinsic::UShlSat => {
                        format!("{}.{result}", intrinsic.name().replace('_', "."))
                    }
                    Intrinsic::FMulAdd => format!("fmuladd.{result}"),
                    Intrinsic::FMinimum | Intrinsic::FMaximum => format!("{}.{result}", &intrinsic.name()[1..]),
                    Intrinsic::SCmp | Intrinsic::UCmp | Intrinsic::LRound | Intrinsic::LRint => {
                        format!("{intrinsic}.{result}.{operand}")
                    }
                    Intrinsic::FToSSat => format!("fptosi.sat.{result}.{operand}"),
                    Intrinsic::FToUSat => format!("fptoui.sat.{result}.{operand}"),
                    _ => return None,
                };
                let args = args.iter().map(|&arg| self.typed(arg)).collect::<Option<Vec<_>>>()?;
                let instruction = self.intrinsic(&name, &self.type_name(ty)?, &args);
                self.temporary(instruction)
            }
            _ => return None,
        };
        self.aliases[result] = Some(alias);
        Some(())
    }

    fn insert(&mut self, ty: &Type, aggregate: &str, index: usize, member: Value) -> Option<String> {
        let member = if declared_member(ty, index)?.is_ptr() { self.pointer(member)? } else { self.typed(member)? };
        let whole = format!("{} {aggregate}", self.type_name(ty)?);
        Some(self.temporary(match ty {
            Type::Vector(_) => format!("insertelement {whole}, {member}, i32 {index}"),
            _ => format!("insertvalue {whole}, {member}, {index}"),
        }))
    }

    fn calc(&mut self, calc: Calc, args: &[Value], result: &Type) -> Option<String> {
        use Calc::*;
        let (operand, to) = (&self.function.values[args[0]], self.type_name(result)?);
        let mut typed = args.iter().map(|&arg| self.typed(arg)).collect::<Option<Vec<_>>>()?;
        let binary = |name: &str| Some(format!("{name} {}, {}", typed[0], self.value(args[1])));
        let convert = |name: &str| Some(format!("{name} {} to {to}", typed[0]));
        let intrinsic = match calc {
            Add | Sub | Mul | SDiv | UDiv | SRem | URem | And | Or | Xor | Shl | LShr | AShr => {
                return binary(calc.name());
            }
            FAdd | FSub | FMul | FDiv | FRem => return binary(calc.name()),
            AddNsw | SubNsw | MulNsw | ShlNsw | SDivExact => return binary(&calc.name().replace('_', " ")),
            Eq | Ne | Slt | Sle | Ult | Ule => return binary(&format!("icmp {calc}")),
            FEq | FLt | FLe => return binary(&format!("fcmp o{}", &calc.name()[1..])),
            Select | Freeze | FNeg => return Some(format!("{calc} {}", typed.join(", "))),
            Trunc | ZExt | SExt | Bitcast => return convert(calc.name()),
            FConvert => return convert(if operand.bits() < result.bits() { "fpext" } else { "fptrunc" }),
            FToS => return convert("fptosi"),
            FToU => return convert("fptoui"),
            SToF => return convert("sitofp"),
            UToF => return convert("uitofp"),
            _ if calc.shape() == Shape::IntTest => {
                let pair = format!("{{ {}, {to} }}", self.type_name(operand)?);
                let name = format!("{}.{}", calc.name().replace("_overflows", ".with.overflow"), suffix(operand));
                let call = self.intrinsic(&name, &pair, &typed);
                return Some(format!("extractvalue {pair} {}, 1", self.temporary(call)));
            }
            SMin | SMax | UMin | UMax | FShl | FShr | Abs | ByteSwap | BitReverse => calc.name().into(),
            FAbs | Floor | Ceil | Round | Rint | CopySign | Fma => calc.name().into(),
            SAddSat | UAddSat | SSubSat | USubSat => calc.name().replace('_', "."),
            FTrunc | FSqrt => calc.name()[1..].into(),
            RotL => "fshl".into(),
            RotR => "fshr".into(),
            Clz => "ctlz".into(),
            Ctz => "cttz".into(),
            Popcount => "ctpop".into(),
            FMin => "minimumnum".into(),
            FMax => "maximumnum".into(),
            _ => return None,
        };
        match calc {
            RotL | RotR => typed.insert(0, typed[0].clone()),
            Abs | Clz | Ctz => typed.push("i1 false".into()),
            _ => {}
        }
        Some(self.intrinsic(&format!("{intrinsic}.{}", suffix(result)), &to, &typed))
    }
}
