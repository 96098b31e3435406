//! The intrinsics that compute, on operands for which they are defined.

use eggress_ir::typed::{Calc, Intrinsic, Op, Yields};
use eggress_ir::{Type, Value};

use super::Maker;

impl Maker<'_> {
    /// An intrinsic whose first operand is `a`, a number or a vector. Some are common enough to be drawn more often.
    pub(super) fn intrinsic(&mut self, a: Value) -> Value {
        use Intrinsic::*;
        let (ty, word) = (self.ty(a), self.word());
        let fits = |intrinsic: &Intrinsic| {
            let types = self.operand_types(*intrinsic, &ty);
            intrinsic.yields() != Yields::Nothing
                && !types.is_empty()
                && intrinsic.accepts(&types.iter().collect::<Vec<_>>(), &word)
        };
        let common = [FMulAdd, FMinimum, FMaximum, IsClass, FToSSat, FToUSat, FLtQuiet, LRound];
        let fitting: Vec<Intrinsic> =
            Intrinsic::ALL.iter().chain(&common).chain(&common).copied().filter(fits).collect();
        let intrinsic = self.dice.choose(&fitting);
        let mut args = vec![a];
        for (letter, operand) in intrinsic.operands().chars().zip(self.operand_types(intrinsic, &ty)).skip(1) {
            args.push(match (intrinsic, letter) {
                (SShlSat | UShlSat, _) => self.below(&ty, ty.lane().bits().expect("it is an integer").into()),
                (_, 'i') => self.below(&operand, ty.member_count()),
                (_, 'k') => {
                    let classes = self.dice.below(1 << 10);
                    self.splat(&operand, classes as i64)
                }
                _ => self.operand(&operand),
            });
        }
        let is_rounding = matches!(intrinsic, LRound | LRint);
        let integer =
            self.dice.choose(if is_rounding { &[Type::I32, Type::I64] } else { &[Type::I8, Type::I32, Type::I64] });
        let types = intrinsic.results(Some(&ty)).unwrap_or_else(|| vec![ty.with_lane(integer)]);
        let mut results = self.build().inst(Op::Intrinsic(intrinsic), &args, types);
        if is_rounding {
            return self.unless_large(a, results[0]);
        }
        if ty.lane().is_float()
            && matches!(intrinsic, FMulAdd | FLtQuiet | FLeQuiet | FEqSignalling | NearbyInt | FMinimum)
        {
            self.maybe_strict();
        }
        results.drain(1..).for_each(|other| self.offer(other));
        results[0]
    }

    /// The operand types that go with a first one, if it is of the right kind.
    fn operand_types(&self, intrinsic: Intrinsic, first: &Type) -> Vec<Type> {
        let ty = |(index, letter)| match letter {
            _ if index == 0 => first.clone(),
            '=' => first.clone(),
            'l' => first.lane().clone(),
            'J' => first.with_lane(Type::I32),
            'W' => Type::vector(first.lane().clone(), 3),
            'i' | 'p' => self.word(),
            _ => Type::I32,
        };
        intrinsic.operands().chars().enumerate().map(ty).collect()
    }

    /// The integer, or zero where the float that it was rounded from may be out of its range.
    fn unless_large(&mut self, float: Value, integer: Value) -> Value {
        let (from, to) = (self.ty(float), self.ty(integer));
        let limit = self.splat(&from.with_lane(Type::I32), 30_000);
        let (limit, magnitude) = (self.build().convert(Calc::SToF, limit, from), self.calc(Calc::FAbs, &[float]));
        let (fits, zero) = (self.calc(Calc::FLt, &[magnitude, limit]), self.splat(&to, 0));
        self.calc(Calc::Select, &[fits, integer, zero])
    }

    /// Now and then makes the last instruction, an operation on floats, a strict one.
    pub(super) fn maybe_strict(&mut self) {
        let is_strict = self.dice.percent(10);
        let last = self.function.blocks[self.block].insts.last_mut().expect("an instruction was just made");
        if is_strict && !matches!(last.op, Op::Calc(Calc::FNeg | Calc::FAbs | Calc::CopySign)) {
            last.op = Op::Strict(Box::new(last.op.clone()));
        }
    }
}
