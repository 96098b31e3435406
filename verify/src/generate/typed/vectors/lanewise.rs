//! Operations that work lane by lane, alone and in the combinations that fold into one instruction.

use eggress_ir::typed::{Calc, Op, Shape};
use eggress_ir::{Type, Value};

use super::LANES;
use crate::generate::typed::Maker;
use crate::generate::typed::arithmetic::with_shape;

impl Maker<'_> {
    /// An operation on a vector of either kind. A conversion may give one that is longer than any group.
    pub(super) fn lanewise(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        match (self.dice.below(10), ty.lane()) {
            (0, _) => {
                let (condition, other) = (self.condition(), self.operand(&ty));
                self.calc(Calc::Select, &[condition, a, other])
            }
            (1 | 2, _) => self.use_of_test(a),
            (3 | 4, _) => {
                let lane = self.dice.choose(&LANES);
                self.converted(a, lane)
            }
            (5, Type::Int(_)) => self.masking(a),
            (_, Type::Int(_)) => self.integer_operation(a),
            _ => {
                let calcs: Vec<Calc> =
                    with_shape(Shape::Float).into_iter().filter(|&calc| calc != Calc::FRem).collect();
                let calc = self.dice.choose(&calcs);
                self.plain(calc, a)
            }
        }
    }

    fn converted(&mut self, a: Value, lane: Type) -> Value {
        let is_signed = self.dice.percent(50);
        match (self.ty(a).lane(), &lane) {
            (Type::Int(_), &Type::Int(bits)) => self.build().resize(a, bits, is_signed),
            (Type::Int(_), _) => self.build().convert_lanes(if is_signed { Calc::SToF } else { Calc::UToF }, a, lane),
            (&Type::Float(format), &Type::Int(bits)) => self.float_to_integer(a, format, bits, is_signed),
            _ => self.build().convert_lanes(Calc::FConvert, a, lane),
        }
    }

    /// A vector of this type that is made from a narrower one, or a splat of a small scalar.
    fn extended(&mut self, ty: &Type, narrow: &Type) -> Value {
        let source =
            if self.dice.percent(25) { self.operand(narrow) } else { self.pick(&ty.with_lane(narrow.clone())) };
        let wide = self.converted(source, ty.lane().clone());
        self.build().splat(ty, wide)
    }

    pub(super) fn idiom(&mut self, ty: &Type) -> Value {
        use Calc::*;
        if ty.lane().is_float() {
            let mut operand = || {
                let value = if self.dice.percent(40) { self.extended(ty, &Type::F32) } else { self.operand(ty) };
                if self.dice.percent(30) { self.calc(FNeg, &[value]) } else { value }
            };
            let args = [operand(), operand(), operand()];
            let calc = self.dice.choose(&[Fma, Fma, FAdd, FSub, FMul]);
            return self.calc(calc, &args[..calc.arity()]);
        }
        let bits = ty.lane().bits().expect("a lane has a width").max(16);
        let (ty, narrow) = (ty.with_lane(Type::Int(bits)), (bits / self.dice.choose(&[2, 2, 4])).max(8));
        let [a, b] = [(); 2].map(|()| self.extended(&ty, &Type::Int(narrow)));
        let (other, calc, small) =
            (self.operand(&ty), self.dice.choose(&[Add, Sub, Mul]), self.dice.below(bits.into()) as i64);
        let combined = self.calc(calc, &[a, b]);
        let result = match self.dice.below(7) {
            0 | 1 => {
                let sum = self.dice.choose(&[Add, Add, Sub]);
                self.calc(sum, &[other, combined])
            }
            2 => self.calc(Abs, &[combined]),
            3 => self.with(Shl, a, small),
            4 => {
                let rounded = self.with(Add, combined, small % 2);
                self.with(LShr, rounded, 1)
            }
            5 => {
                let half = 1i64 << (bits / 2 - 1);
                let (low, top) = self.dice.choose(&[(0, 2 * half - 1), (-half, half - 1)]);
                let raised = self.with(SMax, other, low);
                self.with(SMin, raised, top)
            }
            _ => {
                let shift = self.dice.choose(&[LShr, AShr]);
                self.with(shift, combined, small)
            }
        };
        let half = ty.with_lane(Type::Int(bits / 2));
        if self.dice.percent(50) { self.build().value(Op::Calc(Trunc), &[result], half) } else { result }
    }
}
