//! Operations that move or combine the lanes of scalable vectors, masks included.

use eggress_ir::typed::{Calc, Op, VectorOp};
use eggress_ir::{Type, Value};

use super::lanes_of;
use crate::generate::typed::Maker;

impl Maker<'_> {
    pub(super) fn across_lanes(&mut self, ty: &Type) -> Value {
        use VectorOp::*;
        let (a, b, lanes) = (self.pick(ty), self.operand(ty), lanes_of(ty));
        match self.dice.below(12) {
            0 => {
                let index = self.lane_index(ty);
                self.vector_op(Extract, &[a, index], ty.lane())
            }
            1 => {
                let args = [a, self.operand(ty.lane()), self.lane_index(ty)];
                self.vector_op(Insert, &args, ty)
            }
            2..5 => self.part_of(a),
            5 => {
                let (all, count) = (self.splat(&ty.with_lane(Type::I1), -1), self.count(ty));
                let reversed = self.vector_op(Reverse, &[a, count], ty);
                self.completed(reversed, all, count)
            }
            6 => {
                let (start, count) = (self.lane_index(ty), self.build().scaled(lanes.into()));
                self.vector_op(Splice, &[a, b, start, count], ty)
            }
            7 => {
                let fields = self.dice.choose(&[2, 2, 3]);
                let whole = self.vector_op(
                    Interleave,
                    &[a, b, a][..fields],
                    &Type::scalable(ty.lane().clone(), lanes * fields as u32),
                );
                let changed = self.plain(if ty.lane().is_float() { Calc::FAdd } else { Calc::Xor }, whole);
                let parts = self.build().inst(Op::Vector(Deinterleave), &[changed], vec![ty.clone(); fields]);
                self.offer(parts[0]);
                parts[1]
            }
            8 => {
                let mask = self.pick(&ty.with_lane(Type::I1));
                self.vector_op(FirstSet, &[mask], &Type::I64)
            }
            9 => {
                let (mask, count, changed) = (self.mask(ty), self.count(ty), self.lanewise(a));
                self.completed(changed, mask, count)
            }
            _ => self.reduction(a),
        }
    }

    /// One that every machine has.
    fn lane_index(&mut self, ty: &Type) -> Value {
        let least = 2 * u64::from(lanes_of(ty));
        let any = self.dice.below(least);
        let known = self.dice.choose(&[0, any]);
        if self.dice.percent(60) { self.splat(&Type::I64, known as i64) } else { self.below(&Type::I64, least) }
    }

    /// Takes out or replaces a part, which may start within a register.
    fn part_of(&mut self, whole: Value) -> Value {
        let ty = self.ty(whole);
        let lanes = (lanes_of(&ty) >> self.dice.choose(&[1, 1, 2, 3])).max(1);
        let step = if self.dice.percent(85) { lanes } else { 1 };
        let start = self.dice.below((lanes_of(&ty) - lanes + 1).into()) as u32 / step * step;
        let (part, start) = (Type::scalable(ty.lane().clone(), lanes), self.splat(&Type::I64, start.into()));
        if self.dice.percent(50) {
            return self.vector_op(VectorOp::ExtractPart, &[whole, start], &part);
        }
        let part = self.operand(&part);
        self.vector_op(VectorOp::InsertPart, &[whole, part, start], &ty)
    }

    pub(super) fn reduction(&mut self, vector: Value) -> Value {
        let ty = self.ty(vector);
        let suits = |op: &VectorOp| op.reduces_by().is_some_and(|name| name.starts_with('f') == ty.lane().is_float());
        let op = self.dice.choose(&VectorOp::ALL.iter().copied().filter(suits).collect::<Vec<_>>());
        let mut args = vec![self.operand(ty.lane()), vector];
        if self.dice.percent(50) {
            args.extend([self.mask(&ty), self.count(&ty)]);
        }
        self.vector_op(op, &args, ty.lane())
    }
}
