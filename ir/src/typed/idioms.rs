//! The constants and short sequences that readers and passes both build. Whatever takes a scalar here also works lane
//! by lane on a vector.

use std::sync::Arc;

use super::{Access, Builder, Calc, Call, Convention, Effects, Extension, Op, Param, Signature, SlotData, VectorOp};
use crate::rvv::{Inputs, Rvv};
use crate::{Symbol, Type, Value};

impl Builder<'_> {
    /// An integer of any width, from its sign-extended value.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        let bits = ty.lane().bits().expect("a constant has a width");
        let lane = if bits <= 64 {
            self.value(Op::Const(value as u64 & u64::MAX >> (64 - bits)), &[], ty.lane().clone())
        } else {
            let low = self.int(Type::I64, value);
            self.convert(Calc::SExt, low, ty.lane().clone())
        };
        self.splat(&ty, lane)
    }

    /// An integer or a float from its 64-bit limbs, the low one first.
    pub fn scalar(&mut self, ty: Type, limbs: &[u64]) -> Value {
        if let [bits] = limbs {
            return self.value(Op::Const(*bits), &[], ty);
        }
        let limbs: Vec<_> = limbs.iter().map(|&limb| self.int(Type::I64, limb as i64)).collect();
        self.value(Op::Join, &limbs, ty)
    }

    /// An integer or a float of at most 128 bits, from its bits.
    pub fn bit_pattern(&mut self, ty: &Type, pattern: u128) -> Value {
        let count = ty.lane().bits().expect("a scalar has a width").div_ceil(64) as usize;
        let lane = self.scalar(ty.lane().clone(), &[pattern as u64, (pattern >> 64) as u64][..count]);
        self.splat(ty, lane)
    }

    /// The width of a scalar, or of one lane.
    pub fn lane_bits(&self, value: Value) -> u32 {
        self.ty(value).lane().bits().expect("a scalar has a width")
    }

    /// An operation on a value and a constant of its type.
    pub fn calc_with(&mut self, calc: Calc, value: Value, constant: i64) -> Value {
        let constant = self.int(self.ty(value).clone(), constant);
        self.calc(calc, &[value, constant])
    }

    /// Every bit flipped.
    pub fn not(&mut self, value: Value) -> Value {
        self.calc_with(Calc::Xor, value, -1)
    }

    /// `chosen` if the condition holds, and else `other`.
    pub fn select(&mut self, condition: Value, chosen: Value, other: Value) -> Value {
        self.calc(Calc::Select, &[condition, chosen, other])
    }

    /// Whether neither is a NaN.
    pub fn ordered(&mut self, a: Value, b: Value) -> Value {
        let first = self.calc(Calc::FEq, &[a, a]);
        if a == b {
            return first;
        }
        let second = self.calc(Calc::FEq, &[b, b]);
        self.calc(Calc::And, &[first, second])
    }

    /// Converts to lanes of type `lane`, unless the value has them already.
    pub fn convert_lanes(&mut self, calc: Calc, value: Value, lane: Type) -> Value {
        let ty = self.ty(value).with_lane(lane);
        if ty == *self.ty(value) { value } else { self.convert(calc, value, ty) }
    }

    /// Truncates or extends an integer to `bits`.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let extension = if signed { Calc::SExt } else { Calc::ZExt };
        self.convert_lanes(if bits < self.lane_bits(value) { Calc::Trunc } else { extension }, value, Type::Int(bits))
    }

    /// Truncates or extends an integer to the width of an address.
    pub fn resize_to_word(&mut self, value: Value, signed: bool) -> Value {
        self.resize(value, self.function.target.xlen().bits(), signed)
    }

    /// The same bits as another type, or the value itself if it has that type.
    pub fn bitcast(&mut self, value: Value, ty: &Type) -> Value {
        if self.ty(value) == ty { value } else { self.convert(Calc::Bitcast, value, ty.clone()) }
    }

    /// A scalar or a whole vector as one integer.
    pub fn integer_bits(&mut self, value: Value) -> Value {
        let bits = self.ty(value).bits().expect("only scalars and vectors are reinterpreted");
        self.bitcast(value, &Type::Int(bits))
    }

    /// The integer registers that hold a scalar or a vector, the low one first. RV64 keeps 32 bits sign-extended.
    pub fn split_into_words(&mut self, value: Value) -> Vec<Value> {
        let (bits, step) = (self.integer_bits(value), self.function.target.xlen().bits());
        let width = self.lane_bits(bits);
        let word = |start: u32| {
            let shifted = if start == 0 { bits } else { self.calc_with(Calc::LShr, bits, start.into()) };
            self.resize_to_word(shifted, width == 32)
        };
        (0..width).step_by(step as usize).map(word).collect()
    }

    /// The reverse of [`split_into_words`](Self::split_into_words).
    pub fn join_words(&mut self, words: &[Value], ty: &Type) -> Value {
        let (width, step) = (ty.bits().expect("the type fits registers"), self.function.target.xlen().bits());
        let mut whole = self.resize(words[0], width, false);
        for (&word, index) in words[1..].iter().zip(1..) {
            let widened = self.resize(word, width, false);
            let placed = self.calc_with(Calc::Shl, widened, index * i64::from(step));
            whole = self.calc(Calc::Or, &[whole, placed]);
        }
        self.bitcast(whole, ty)
    }

    /// One member of an aggregate.
    pub fn member(&mut self, aggregate: Value, index: u32) -> Value {
        let (ty, _) = self.ty(aggregate).member(index.into()).expect("the aggregate has this member");
        self.value(Op::Extract(index), &[aggregate], ty)
    }

    /// A value of type `ty` that has `value` in every lane, unless `value` is a vector already.
    pub fn splat(&mut self, ty: &Type, value: Value) -> Value {
        if ty.is_scalable() && !self.ty(value).is_scalable() {
            return self.value(Op::Vector(VectorOp::Splat), &[value], ty.clone());
        }
        if !ty.is_aggregate() || self.ty(value).is_aggregate() {
            return value;
        }
        self.value(Op::Pack, &vec![value; ty.member_count() as usize], ty.clone())
    }

    /// Applies `scalar` to each lane of the first argument, and of any other that is a vector.
    pub fn map_lanes(&mut self, args: &[Value], mut scalar: impl FnMut(&mut Self, &[Value]) -> Value) -> Value {
        let ty = self.ty(args[0]).clone();
        if !ty.is_aggregate() {
            return scalar(self, args);
        }
        let mut results = Vec::new();
        for lane in 0..ty.member_count() as u32 {
            let pick = |&arg: &Value| if self.ty(arg).is_aggregate() { self.member(arg, lane) } else { arg };
            let lanes: Vec<_> = args.iter().map(pick).collect();
            results.push(scalar(self, &lanes));
        }
        self.value(Op::Pack, &results, ty.with_lane(self.ty(results[0]).clone()))
    }

    /// `vscale` times a constant, as a word.
    pub fn scaled(&mut self, factor: u64) -> Value {
        let scale = self.value(Op::Vector(VectorOp::Scale), &[], self.word_type());
        self.calc_with(Calc::Mul, scale, factor as i64)
    }

    /// The start from which a reduction gives the result of its lanes alone.
    pub fn neutral(&mut self, reduction: VectorOp, lane: &Type) -> Value {
        let sign = 1u128 << (lane.bits().expect("a lane has a width") - 1);
        let pattern = match (reduction, lane) {
            (VectorOp::ReduceFMin | VectorOp::ReduceFMax, Type::Float(format)) => format.quiet_nan(),
            (VectorOp::ReduceAnd | VectorOp::ReduceUMin, _) => sign | (sign - 1),
            (VectorOp::ReduceSMax | VectorOp::ReduceFAdd, _) => sign,
            (VectorOp::ReduceSMin, _) => sign - 1,
            _ => 0,
        };
        self.bit_pattern(lane, pattern)
    }

    /// A vector instruction with one result.
    pub fn rvv(&mut self, rvv: Rvv, inputs: &Inputs<Value>, ty: Type) -> Value {
        self.value(Op::Rvv(rvv.taking(inputs)), &inputs.iter().collect::<Vec<_>>(), ty)
    }

    /// The address of a fresh slot.
    pub fn temporary(&mut self, size: u64, align: u64) -> Value {
        // Distinct objects have distinct addresses, even if they are empty.
        let slot = self.function.slots.push(SlotData::new(size.max(1), align));
        self.value(Op::SlotAddress(slot), &[], self.word_type())
    }

    /// The address of a fresh slot that holds `value`.
    pub fn spill(&mut self, value: Value) -> Value {
        let ty = self.ty(value).clone();
        let address = self.temporary(ty.size(), ty.align());
        self.store(address, value, Access::aligned(ty.align()));
        address
    }

    /// Calls a function of the C library or of libgcc, before `callconv`.
    pub fn library_call(&mut self, callee: Symbol, args: &[Value], result: Option<Type>, call: Call) -> Option<Value> {
        let signature = Signature::library(args.iter().map(|&arg| self.ty(arg).clone()), result.clone());
        let callee = self.value(Op::Address(callee), &[], self.word_type());
        self.inst(Op::Call(Arc::new(Call { signature, ..call })), &[&[callee], args].concat(), result).first().copied()
    }
}

impl Signature {
    /// That of a function of the C library or of libgcc, where an `i32` is C's `int`.
    pub fn library(params: impl IntoIterator<Item = Type>, result: Option<Type>) -> Self {
        let mut signature = Signature { convention: Convention::Llvm, ..Signature::new(params, result) };
        let is_int = |param: &&mut Param| param.ty == Type::I32;
        for param in signature.params.iter_mut().chain(&mut signature.results).filter(is_int) {
            param.extension = Extension::Sign;
        }
        signature
    }
}

impl From<Effects> for Call {
    fn from(effects: Effects) -> Self {
        Self { effects, ..Self::default() }
    }
}
