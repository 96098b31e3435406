//! Pure operations. Each that can give poison has its operands narrowed, or its result guarded by a `select`.

use eggress_ir::typed::{Calc, Op, Shape};
use eggress_ir::{Float, Type, Value};

use super::Maker;
use crate::meaning::eval_calc;

pub fn with_shape(shape: Shape) -> Vec<Calc> {
    Calc::ALL.iter().copied().filter(|calc| calc.shape() == shape).collect()
}

fn lane_width(ty: &Type) -> u32 {
    ty.lane().bits().expect("a number has a width")
}

fn is_number(ty: &Type) -> bool {
    ty.bits().is_some()
}

impl Maker<'_> {
    /// A short chain of operations, each on the result of the last.
    pub(super) fn compute(&mut self, amount: u8) {
        let ty = self.any_type();
        let mut value = self.pick(&ty);
        for _ in 0..=amount.min(3) {
            value = self.operation(value);
        }
        self.offer(value);
    }

    fn operation(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        match (self.dice.below(12), ty.lane()) {
            (0, _) => {
                let (condition, other) = (self.condition(), self.operand(&ty));
                let arms = self.dice.choose(&[[a, other], [other, a]]);
                self.calc(Calc::Select, &[condition, arms[0], arms[1]])
            }
            (_, Type::DataMember(_) | Type::Method(_)) => self.member_operation(a),
            (1 | 2, _) if ty.is_aggregate() => self.aggregate_operation(a),
            (_, lane) if lane.is_aggregate() => self.aggregate_operation(a),
            (10, _) => self.intrinsic(a),
            (11, Type::Int(_)) => self.masking(a),
            (3 | 4, _) => self.conversion(a),
            (5, _) => self.use_of_test(a),
            (_, Type::Float(_)) => {
                let calc = self.dice.choose(&with_shape(Shape::Float));
                let common = self.dice.choose(&[Calc::FAdd, Calc::FSub, Calc::FMul, Calc::FNeg, Calc::Fma]);
                let calc = self.dice.choose(&[calc, common]);
                let result = self.plain(calc, a);
                self.maybe_strict();
                result
            }
            _ => self.integer_operation(a),
        }
    }

    /// An operation on `a` and any further operands.
    pub(super) fn plain(&mut self, calc: Calc, a: Value) -> Value {
        let ty = self.ty(a);
        let mut args = vec![a];
        for _ in 1..calc.arity() {
            args.push(if ty.is_int() && self.dice.percent(30) { self.random_constant(&ty) } else { self.operand(&ty) });
        }
        args.rotate_left(usize::from(self.dice.percent(20)));
        self.calc(calc, &args)
    }

    pub(super) fn test(&mut self, a: Value) -> Value {
        use Calc::*;
        let tests = match self.ty(a).lane() {
            Type::Float(_) => with_shape(Shape::FloatTest),
            _ if self.dice.percent(80) => vec![Eq, Ne, Slt, Sle, Ult, Ule],
            _ => with_shape(Shape::IntTest),
        };
        let calc = self.dice.choose(&tests);
        self.plain(calc, a)
    }

    /// An `i1`.
    pub(super) fn condition(&mut self) -> Value {
        let ty = self.some_type(|ty| ty.is_int() || ty.is_float()).expect("the palette has integers");
        let a = self.pick(&ty);
        let test = self.test(a);
        match self.dice.below(10) {
            0 => self.with(Calc::Xor, test, 1),
            1 => {
                let (other, join) = (self.condition(), self.dice.choose(&[Calc::And, Calc::Or]));
                self.calc(join, &[test, other])
            }
            _ => test,
        }
    }

    /// A select of the kinds that need no branch: with a constant arm, or of a step that may not be taken.
    pub(super) fn masking(&mut self, a: Value) -> Value {
        use Calc::*;
        let (ty, test) = (self.ty(a), self.test(a));
        let (constant, step) = (self.dice.choose(&[0, 0, -1, -1, 1, 255]), self.dice.choose(&[Add, Sub, Or, Xor]));
        let mut arms = match self.dice.below(3) {
            0 => [self.splat(&ty, constant), self.operand(&ty)],
            1 => [self.random_constant(&ty), self.random_constant(&ty)],
            _ => [self.plain(step, a), a],
        };
        arms.rotate_left(self.dice.below(2) as usize);
        self.calc(Select, &[test, arms[0], arms[1]])
    }

    pub(super) fn use_of_test(&mut self, a: Value) -> Value {
        let (ty, test) = (self.ty(a), self.test(a));
        match self.dice.below(3) {
            0 if ty.lane().is_int() && lane_width(&ty) > 1 => {
                let extension = self.dice.choose(&[Calc::ZExt, Calc::SExt]);
                self.build().convert(extension, test, ty)
            }
            1 => test,
            _ => {
                let other = self.operand(&ty);
                self.calc(Calc::Select, &[test, a, other])
            }
        }
    }

    /// Any integer below `limit`, which is at least 1, and fits the type unless it is a power of two.
    pub(super) fn below(&mut self, ty: &Type, limit: u64) -> Value {
        let any = self.pick(ty);
        if limit.is_power_of_two() {
            self.with(Calc::And, any, limit as i64 - 1)
        } else {
            self.with(Calc::URem, any, limit as i64)
        }
    }

    /// Neither 0 nor -1, in a type of at least two bits.
    fn divisor(&mut self, ty: &Type) -> Value {
        if self.dice.percent(30) {
            let any = self.pick(ty);
            let odd = self.with(Calc::Or, any, 1);
            return self.with(Calc::And, odd, !2);
        }
        let width = lane_width(ty).min(64);
        let constant = crate::meaning::sign_extend(self.dice.integer(width), width) as i64;
        self.splat(ty, if matches!(constant, 0 | -1) { 1 } else { constant })
    }

    pub(super) fn integer_operation(&mut self, a: Value) -> Value {
        use Calc::*;
        let ty = self.ty(a);
        let width = lane_width(&ty);
        let any = self.dice.choose(&with_shape(Shape::Int));
        let common = self.dice.choose(&[Add, Add, AddNsw, Sub, Mul, And, And, Or, Xor, Shl, LShr, AShr]);
        let calc = self.dice.choose(&[any, common]);
        let distance = self.dice.below(width.into()) as i64;
        match calc {
            Shl | LShr | AShr if self.dice.percent(70) => self.with(calc, a, distance),
            Shl | LShr | AShr => {
                let amount = self.below(&ty, width.into());
                self.calc(calc, &[a, amount])
            }
            ShlNsw => {
                let narrowed = self.with(AShr, a, distance);
                self.with(ShlNsw, narrowed, distance / 2)
            }
            AddNsw | SubNsw | MulNsw => self.without_overflow(calc, a),
            SDiv | UDiv | SRem | URem if width > 1 => {
                let divisor = self.divisor(&ty);
                self.calc(calc, &[a, divisor])
            }
            SDivExact if width > 1 => {
                let divisor = self.divisor(&ty);
                let rest = self.calc(SRem, &[a, divisor]);
                let multiple = self.calc(Sub, &[a, rest]);
                self.calc(SDivExact, &[multiple, divisor])
            }
            ByteSwap if width.is_multiple_of(8) => self.plain(calc, a),
            SDiv | UDiv | SRem | URem | SDivExact | ByteSwap => self.calc(Freeze, &[a]),
            _ => self.plain(calc, a),
        }
    }

    fn without_overflow(&mut self, calc: Calc, a: Value) -> Value {
        let ty = self.ty(a);
        let (width, b) = (i64::from(lane_width(&ty)), self.operand(&ty));
        if width > 3 && self.dice.percent(70) {
            let shift = if calc == Calc::MulNsw { width / 2 + 1 } else { 1 };
            let narrowed = [a, b].map(|operand| self.with(Calc::AShr, operand, shift));
            return self.calc(calc, &narrowed);
        }
        let test = match calc {
            Calc::AddNsw => Calc::SAddOverflows,
            Calc::SubNsw => Calc::SSubOverflows,
            _ => Calc::SMulOverflows,
        };
        let (overflows, exact, wrapped) =
            (self.calc(test, &[a, b]), self.calc(calc, &[a, b]), self.calc(calc.unflagged(), &[a, b]));
        let fallback = self.dice.choose(&[a, wrapped]);
        self.calc(Calc::Select, &[overflows, fallback, exact])
    }

    fn conversion(&mut self, a: Value) -> Value {
        let from = self.ty(a);
        let other = self.some_type(is_number).expect("the palette has integers");
        if other != from && other.bits() == from.bits() && self.dice.percent(60) {
            return self.build().convert(Calc::Bitcast, a, other);
        }
        let lane = if self.dice.percent(20) {
            self.dice.choose(&[Type::I8, Type::I16, Type::I32])
        } else {
            other.lane().clone()
        };
        let (to, signed) = (from.with_lane(lane), self.dice.percent(50));
        let calc = match (from.lane(), to.lane()) {
            _ if from == to && from.is_int() => Calc::Freeze,
            _ if from == to => return self.build().convert(Calc::Bitcast, a, Type::Int(from.bits().unwrap_or(0))),
            (Type::Int(from), Type::Int(to)) if to < from => Calc::Trunc,
            (Type::Int(_), Type::Int(_)) => [Calc::ZExt, Calc::SExt][usize::from(signed)],
            (Type::Int(_), _) => [Calc::UToF, Calc::SToF][usize::from(signed)],
            (&Type::Float(float), &Type::Int(width)) => return self.float_to_integer(a, float, width, signed),
            _ => Calc::FConvert,
        };
        self.build().convert(calc, a, to)
    }

    pub(super) fn float_to_integer(&mut self, a: Value, float: Float, width: u32, signed: bool) -> Value {
        let from = self.ty(a);
        let to = from.with_lane(Type::Int(width));
        let exponent = (width - u32::from(signed)).min(127);
        let limit =
            eval_calc(Calc::UToF, &Type::I128, &Type::Float(float), &[1 << exponent]).expect("it is not poison");
        let limit = self.build().bit_pattern(&from, limit);
        let magnitude = self.calc(Calc::FAbs, &[a]);
        let fits = self.calc(Calc::FLt, &[magnitude, limit]);
        let converted = if !signed {
            self.build().convert(Calc::FToU, magnitude, to.clone())
        } else if self.function.target.holds(&from) && to == self.word() && float.bits() <= width {
            // Near the limit such a float is whole, so no rounding takes it past that.
            let calc = self.dice.choose(&[
                Calc::FToS,
                Calc::FToS,
                Calc::FloorToS,
                Calc::CeilToS,
                Calc::RoundToS,
                Calc::RintToS,
            ]);
            self.build().convert(calc, a, to.clone())
        } else {
            self.build().convert(Calc::FToS, a, to.clone())
        };
        let otherwise = self.splat(&to, 0);
        self.calc(Calc::Select, &[fits, converted, otherwise])
    }

    fn aggregate_operation(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let index = self.dice.below(ty.member_count().max(1));
        let Some((member, _)) = ty.member(index) else { return self.calc(Calc::Freeze, &[a]) };
        match self.dice.below(5) {
            0..3 => self.build().value(Op::Extract(index as u32), &[a], member),
            3 => {
                let new = self.operand(&member);
                self.build().value(Op::Insert(index as u32), &[a, new], ty)
            }
            // Clang builds an aggregate by filling an undefined one.
            _ => {
                let empty = self.build().value(Op::Undef, &[], ty.clone());
                ty.members().zip(0..).fold(empty, |partial, ((member, _), index)| {
                    let new = self.operand(&member);
                    self.build().value(Op::Insert(index), &[partial, new], ty.clone())
                })
            }
        }
    }
}
