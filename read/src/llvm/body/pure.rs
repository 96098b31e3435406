//! Translates the pure operations.

use eggress_ir::typed::{Builder, Calc, Intrinsic, Op};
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
            &Kind::Contractible(intrinsic) => self.out.value(Op::Intrinsic(intrinsic), &args, ty),
            Kind::Resize if *self.out.ty(args[0]) == ty => args[0],
            Kind::Resize => self.out.resize(args[0], ty.lane().bits().expect("a scalar has a width"), false),
            // Clang writes `isfinite` as `fcmp one` with infinity, and a NaN must not raise a flag there, as it does in `<`.
            Kind::Compare(predicate) if predicate.test == Test::Apart && last.is_some() => {
                let (ordered, equal) = (self.out.ordered(args[0], args[1]), self.out.calc(Calc::FEq, &args));
                let apart = self.out.calc(Calc::Xor, &[ordered, equal]);
                if predicate.negated { self.out.not(apart) } else { apart }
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
            Kind::Address { scales, offset, no_wrap } => {
                let address = self.element_address(&ty, &args, scales, *offset, *no_wrap);
                self.provenance.derive(args[0], address);
                address
            }
            &Kind::ScalableAddress(bytes) => {
                let factors = [self.out.scaled(bytes as u64), self.out.resize_to_word(args[1], true)];
                let offset = self.out.calc(Calc::Mul, &factors);
                self.out.calc(Calc::Add, &[args[0], offset])
            }
            Kind::ExtractLane | Kind::InsertLane | Kind::Shuffle(_) if operands[0].ty.is_scalable() => {
                self.scalable_lanes(kind, args, ty)
            }
            Kind::ExtractLane => match self.known_lane(args[0], last) {
                Some(lane) => self.out.member(args[0], lane),
                None => self.out.value(Op::Intrinsic(Intrinsic::ExtractLane), &args, ty),
            },
            Kind::InsertLane => match self.known_lane(args[0], last) {
                Some(lane) => self.insert_member(args[0], &[lane], args[1]),
                None => self.out.value(Op::Intrinsic(Intrinsic::InsertLane), &args, ty),
            },
            Kind::Shuffle(mask) => self.shuffle(args[0], args[1], mask, ty),
            Kind::Extract(path) => path.iter().fold(args[0], |aggregate, &index| self.out.member(aggregate, index)),
            Kind::Insert(path) => self.insert_member(args[0], path, args[1]),
        })
    }

    fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        self.compare_by(predicate, a, b, |out, test, operands| out.calc(test, &operands))
    }

    /// A predicate in terms of the few tests that typed SSA has, each of which `apply` writes.
    pub fn compare_by(
        &mut self,
        predicate: Predicate,
        a: Value,
        b: Value,
        apply: impl Fn(&mut Builder, Calc, [Value; 2]) -> Value,
    ) -> Value {
        let (out, (a, b)) = (&mut self.out, if predicate.swapped { (b, a) } else { (a, b) });
        let result = match predicate.test {
            Test::Calc(test) => apply(out, test, [a, b]),
            Test::Apart => {
                let sides = [[a, b], [b, a]].map(|operands| apply(out, Calc::FLt, operands));
                out.calc(Calc::Or, &sides)
            }
            Test::Ordered if a == b => apply(out, Calc::FEq, [a, a]),
            Test::Ordered => {
                let sides = [[a, a], [b, b]].map(|operands| apply(out, Calc::FEq, operands));
                out.calc(Calc::And, &sides)
            }
            Test::Never => out.int(out.ty(a).with_lane(Type::I1), 0),
        };
        if predicate.negated { out.not(result) } else { result }
    }

    fn known_lane(&self, vector: Value, index: Option<i64>) -> Option<u32> {
        u32::try_from(index?).ok().filter(|&lane| u64::from(lane) < self.out.ty(vector).member_count())
    }

    fn shuffle(&mut self, low: Value, high: Value, mask: &[Option<u32>], ty: Type) -> Value {
        let len = self.out.ty(low).member_count() as u32;
        let pick = |lane: &Option<u32>| match *lane {
            Some(lane) => self.out.member(if lane < len { low } else { high }, lane % len),
            None => self.out.value(Op::Undef, &[], ty.lane().clone()),
        };
        let lanes: Vec<_> = mask.iter().map(pick).collect();
        self.out.value(Op::Pack, &lanes, ty)
    }

    /// The constant comes last, where it folds into a load or a store.
    fn element_address(&mut self, ty: &Type, args: &[Value], scales: &[i64], offset: i64, no_wrap: bool) -> Value {
        let (shift, multiply) = if no_wrap { (Calc::ShlNsw, Calc::MulNsw) } else { (Calc::Shl, Calc::Mul) };
        let mut address = self.out.splat(ty, args[0]);
        for (&index, &scale) in args[1..].iter().zip(scales) {
            let index = self.out.resize_to_word(index, true);
            let bytes = match scale {
                0 => continue,
                1 => index,
                _ if scale.count_ones() == 1 => self.out.calc_with(shift, index, scale.trailing_zeros().into()),
                _ => self.out.calc_with(multiply, index, scale),
            };
            let bytes = self.out.splat(ty, bytes);
            address = self.out.calc(Calc::Add, &[address, bytes]);
        }
        if offset == 0 { address } else { self.out.calc_with(Calc::Add, address, offset) }
    }

    pub fn insert_member(&mut self, aggregate: Value, path: &[u32], member: Value) -> Value {
        let member = match path {
            [index, rest @ ..] if !rest.is_empty() => {
                let inner = self.out.member(aggregate, *index);
                self.insert_member(inner, rest, member)
            }
            _ => member,
        };
        self.out.value(Op::Insert(path[0]), &[aggregate, member], self.ty(aggregate))
    }
}
