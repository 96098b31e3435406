//! Translates the pure operations.

use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Type, Value};

use super::Translator;
use crate::Result;
use crate::llvm::operation::{Kind, Operation, Predicate, Test};

impl<'s> Translator<'_, 's> {
    pub fn operation(&mut self, operation: &Operation<'s>) -> Result<Value> {
        let Operation { kind, operands, ty } = operation;
        let (args, ty) = (self.values(operands)?, ty.as_value());
        let last = operands.last().and_then(|operand| operand.literal());
        Ok(match kind {
            Kind::Calc(calc) => self.out.value(Op::Calc(*calc), &args, ty),
            Kind::Contractible(calc) => {
                let result = self.out.calc(*calc, &args);
                self.contractible.insert(result);
                result
            }
            Kind::Resize if *self.out.ty(args[0]) == ty => args[0],
            Kind::Resize => self.resize(args[0], ty.lane().bits().expect("a scalar has a width"), false),
            // Clang writes `isfinite` as `fcmp one` with infinity, and a NaN must not raise a flag there, as it does in `<`.
            Kind::Compare(predicate) if predicate.test == Test::Apart && last.is_some() => {
                let (ordered, equal) = (self.ordered(args[0], args[1]), self.out.calc(Calc::FEq, &args));
                let apart = self.out.calc(Calc::Xor, &[ordered, equal]);
                if predicate.negated { self.not(apart) } else { apart }
            }
            Kind::Compare(predicate) => {
                // Zero is no NaN, so `fcmp uno %x, 0.0` needs to test only `%x`.
                let itself = predicate.test == Test::Ordered && last == Some(0) && operands[1].ty != Type::F128;
                let result = self.compare(*predicate, args[0], args[usize::from(!itself)]);
                if let (Test::Calc(calc @ (Calc::Eq | Calc::Ne)), Some(&expected), Some(constant)) =
                    (predicate.test, self.expected.get(&args[0]), last)
                {
                    self.expected.insert(result, ((expected == constant) == (calc == Calc::Eq)).into());
                }
                result
            }
            Kind::Address { scales, offset, no_wrap } => self.element_address(&ty, &args, scales, *offset, *no_wrap),
            Kind::ExtractLane => self.extract_lane(args[0], args[1], last),
            Kind::InsertLane => self.insert_lane(args[0], args[1], args[2], last),
            Kind::Shuffle(mask) => self.shuffle(args[0], args[1], mask, ty),
            Kind::Extract(path) => path.iter().fold(args[0], |aggregate, &index| self.member(aggregate, index)),
            Kind::Insert(path) => self.insert_member(args[0], path, args[1]),
        })
    }

    pub fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        let (a, b) = if predicate.swapped { (b, a) } else { (a, b) };
        let result = match predicate.test {
            Test::Calc(calc) => self.out.calc(calc, &[a, b]),
            Test::Apart => {
                let (less, greater) = (self.out.calc(Calc::FLt, &[a, b]), self.out.calc(Calc::FLt, &[b, a]));
                self.out.calc(Calc::Or, &[less, greater])
            }
            Test::Ordered => self.ordered(a, b),
            Test::Never => self.int(&self.ty(a).with_lane(Type::I1), 0),
        };
        if predicate.negated { self.not(result) } else { result }
    }

    /// Whether neither is a NaN.
    pub fn ordered(&mut self, a: Value, b: Value) -> Value {
        let first = self.out.calc(Calc::FEq, &[a, a]);
        if a == b {
            return first;
        }
        let second = self.out.calc(Calc::FEq, &[b, b]);
        self.out.calc(Calc::And, &[first, second])
    }

    /// The constant comes last, where it folds into a load or a store.
    fn element_address(&mut self, ty: &Type, args: &[Value], scales: &[i64], offset: i64, no_wrap: bool) -> Value {
        let (shift, multiply) = if no_wrap { (Calc::ShlNsw, Calc::MulNsw) } else { (Calc::Shl, Calc::Mul) };
        let mut address = self.splat(ty, args[0]);
        for (&index, &scale) in args[1..].iter().zip(scales) {
            let index = self.resize(index, 64, true);
            let bytes = match scale {
                0 => continue,
                1 => index,
                _ if scale.count_ones() == 1 => self.calc_with(shift, index, scale.trailing_zeros().into()),
                _ => self.calc_with(multiply, index, scale),
            };
            let bytes = self.splat(ty, bytes);
            address = self.out.calc(Calc::Add, &[address, bytes]);
        }
        if offset == 0 { address } else { self.calc_with(Calc::Add, address, offset) }
    }

    pub fn insert_member(&mut self, aggregate: Value, path: &[u32], member: Value) -> Value {
        let member = match path {
            [index, rest @ ..] if !rest.is_empty() => {
                let inner = self.member(aggregate, *index);
                self.insert_member(inner, rest, member)
            }
            _ => member,
        };
        self.out.value(Op::Insert(path[0]), &[aggregate, member], self.ty(aggregate))
    }
}
