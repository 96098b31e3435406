//! Statements on vectors. Each defines every lane of what it offers, whatever the length of a register.
//!
//! A program's scalable vectors have one number of lanes, or twice that, and lanes of several widths. So their groups
//! are of mixed sizes.

mod across;
mod instructions;
mod lanewise;
mod memory;

use eggress_ir::target::{Class, Group, Reg, RegSet};
use eggress_ir::typed::{Calc, Op, Signature, VectorOp};
use eggress_ir::{Constant, Type, Value};

use super::Maker;
use crate::meaning::Datum;
use crate::{Dice, VectorMachine};

const LANES: [Type; 7] = [Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::F32, Type::F64];

/// The greatest `vscale` at which a program runs.
const MAX_SCALE: u64 = VectorMachine::MAX_DRAWN_VLEN as u64 / 64;

/// The scalable types of one program. A group holds each.
pub fn palette(dice: &mut Dice) -> Vec<Type> {
    let lanes = dice.choose(&[1, 2, 4, 4, 8, 8, 8, 16]);
    let mut types = vec![Type::scalable(Type::I1, lanes), Type::scalable(Type::I32, lanes)];
    for _ in 0..2 {
        let lane = dice.choose(&LANES);
        types.extend([lanes, lanes, 2 * lanes].map(|lanes| Type::scalable(lane.clone(), lanes)));
    }
    types.retain(|ty| ty.class().is_some());
    types
}

/// A vector of a fixed length that is mostly worth a register.
pub fn fixed_type(dice: &mut Dice) -> Type {
    Type::vector(dice.choose(&LANES), dice.choose(&[2, 4, 4, 6, 8, 8, 16]))
}

/// All the vector registers, or just enough for any instruction.
pub fn file(dice: &mut Dice) -> RegSet {
    let left_out = if dice.percent(50) { 1..8 } else { 0..0 };
    RegSet::VECTORS - left_out.map(|number| Reg::new(Class::Vector(Group::ONE), number)).collect()
}

pub fn passes_vectors(signature: &Signature) -> bool {
    signature.params.iter().chain(&signature.results).any(|param| param.ty.is_scalable())
}

/// The type of a variable that has room for so many vectors.
pub fn room(ty: &Type, count: u64) -> Type {
    Type::array(Type::I64, (ty.size() * MAX_SCALE * count).div_ceil(8))
}

/// Such a variable, with random lanes.
pub fn buffer(ty: &Type, count: u64, dice: &mut Dice) -> (Type, Constant) {
    let (room, lane) = (room(ty, count), if *ty.lane() == Type::I1 { &Type::I8 } else { ty.lane() });
    let lanes = (0..room.size() / lane.size()).map(|_| Datum::random(lane, dice).word().expect("a lane fits a word"));
    let bytes = lanes.flat_map(|word| word.to_le_bytes().into_iter().take(lane.size() as usize)).collect();
    (room, Constant::Bytes(bytes))
}

fn lanes_of(ty: &Type) -> u32 {
    ty.as_scalable().expect("the type is scalable").lanes
}

impl Maker<'_> {
    pub(super) fn vector_statement(&mut self, amount: u8) {
        let ty = self.dice.choose(&self.unit.vectors);
        let numbers = if *ty.lane() == Type::I1 { ty.with_lane(Type::I8) } else { ty.clone() };
        let made = match self.dice.below(20) {
            0..5 => {
                let first = self.pick(&ty);
                (0..=amount.min(2)).fold(first, |value, _| self.lanewise(value))
            }
            5..7 => self.idiom(&numbers),
            7..10 => self.across_lanes(&ty),
            10..12 => self.vector_access(&numbers),
            12 => self.strip_mined_loop(&numbers),
            13 => self.fixed_vectors(amount),
            14 => self.scalable_local(&ty),
            _ => return (0..=amount.min(3)).for_each(|_| self.vector_instruction(&numbers)),
        };
        self.offer(made);
    }

    fn vector_op(&mut self, op: VectorOp, args: &[Value], ty: &Type) -> Value {
        self.build().value(Op::Vector(op), args, ty.clone())
    }

    /// A mask for vectors like this one, which may well leave no lane out.
    fn mask(&mut self, ty: &Type) -> Value {
        let mask = ty.with_lane(Type::I1);
        if self.dice.percent(40) { self.splat(&mask, -1) } else { self.pick(&mask) }
    }

    /// A count for vectors like this one.
    fn count(&mut self, ty: &Type) -> Value {
        let lanes = u64::from(lanes_of(ty));
        match self.dice.below(4) {
            0 => self.splat(&Type::I64, -1),
            1 => {
                let known = self.dice.below(2 * lanes + 1);
                self.splat(&Type::I64, known as i64)
            }
            _ => {
                let (wanted, each) =
                    (self.below(&Type::I64, 4 * lanes.next_power_of_two()), self.splat(&Type::I64, lanes as i64));
                self.vector_op(VectorOp::Length, &[wanted, each], &Type::I64)
            }
        }
    }

    /// The lanes of a vector that took part in making it, and others in place of the rest.
    fn completed(&mut self, partial: Value, mask: Value, count: Value) -> Value {
        let ty = self.ty(partial);
        let others = self.operand(&ty);
        self.vector_op(VectorOp::Merge, &[mask, partial, others, count], &ty)
    }

    /// The address of a new variable with room for so many vectors.
    fn new_buffer(&mut self, ty: &Type, count: u64) -> Value {
        let (stored, init) = buffer(ty, count, &mut Dice::new(self.dice.word()));
        let symbol = self.unit.global(stored, init, false);
        self.address(symbol)
    }

    /// A few operations on vectors of a fixed length, shuffles among them.
    fn fixed_vectors(&mut self, amount: u8) -> Value {
        let ty = fixed_type(&mut self.dice);
        let mut value = self.pick(&ty);
        for _ in 0..=amount.min(4) {
            value = if self.dice.percent(35) { self.shuffle(value) } else { self.lanewise(value) };
        }
        if self.dice.percent(25) {
            let other = self.intrinsic(value);
            self.show(other);
        }
        if *self.ty(value).lane() == Type::I1 && self.dice.percent(60) {
            return self.build().integer_bits(value);
        }
        value
    }

    fn shuffle(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let (count, b) = (ty.member_count(), if self.dice.percent(60) { a } else { self.operand(&ty) });
        let (first, step, length) =
            (self.dice.below(count), self.dice.choose(&[0, 1, 1, 3]), self.dice.choose(&[count, count, 2, 8]));
        let lane = |index: u64| {
            let source = self.dice.choose(&[a, b]);
            if self.dice.percent(6) {
                self.operand(ty.lane())
            } else {
                self.build().member(source, ((first + index * step) % count) as u32)
            }
        };
        let lanes: Vec<Value> = (0..length).map(lane).collect();
        let packed = self.build().value(Op::Pack, &lanes, Type::vector(ty.lane().clone(), length));
        self.calc(Calc::Freeze, &[packed])
    }
}
