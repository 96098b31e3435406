//! Expands the floating-point intrinsics that typed SSA has no operation for.

use std::sync::Arc;

use eggress_ir::typed::{Access, Calc, Call, Effects, Op};
use eggress_ir::{Edge, Float, Type, Value};

use super::Translator;

/// The fields of an IEEE 754 format.
struct Format {
    bits: u32,
    fraction_bits: u32,
}

impl Format {
    fn new(float: Float) -> Self {
        Self { bits: float.bits(), fraction_bits: [10, 23, 52, 112][float as usize] }
    }

    fn sign(&self) -> u128 {
        1 << (self.bits - 1)
    }

    fn smallest_normal(&self) -> u128 {
        1 << self.fraction_bits
    }

    fn infinity(&self) -> u128 {
        self.sign() - self.smallest_normal()
    }

    fn quiet_nan(&self) -> u128 {
        self.infinity() | self.smallest_normal() >> 1
    }

    /// Infinity if the format does not reach that far.
    fn power_of_two(&self, exponent: u32) -> u128 {
        let infinite = self.infinity() >> self.fraction_bits;
        (infinite / 2 + u128::from(exponent)).min(infinite) << self.fraction_bits
    }
}

/// The bits of an `is.fpclass` mask for zero, subnormal, normal, infinity, signalling NaN and quiet NaN, which is the
/// order of their magnitudes as integers.
const POSITIVE_CLASSES: [u32; 6] = [6, 7, 8, 9, 0, 1];
const NEGATIVE_CLASSES: [u32; 6] = [5, 4, 3, 2, 0, 1];

/// Maps `FLT_ROUNDS` to the `frm` register and back, four bits an entry: 0 and 1 swap, as do 2 and 3; 4 stays.
const ROUNDING_MODES: i64 = 0x42301;

impl Translator<'_, '_> {
    fn float(&self, value: Value) -> Float {
        match self.out.ty(value).lane() {
            Type::Float(float) => *float,
            _ => unreachable!("the intrinsic's arguments were checked"),
        }
    }

    /// LLVM fuses exactly where the hardware does.
    pub fn multiply_add(&mut self, args: &[Value]) -> Value {
        if self.out.ty(args[0]).lane().is_legal() {
            return self.out.calc(Calc::Fma, args);
        }
        let product = self.out.calc(Calc::FMul, &args[..2]);
        self.out.calc(Calc::FAdd, &[product, args[2]])
    }

    /// A call of `sqrt` is needed only where the result is no number, to set `errno`.
    pub fn square_root(&mut self, call: Arc<Call>, args: &[Value]) -> Value {
        let (root, ty) = (self.out.calc(Calc::FSqrt, &args[1..]), self.ty(args[1]));
        let is_number = self.ordered(root, root);
        let (library, done) = (self.out.function.add_block([]), self.out.function.add_block([ty.clone()]));
        self.out.branch(is_number, Edge::new(done, vec![root]), Edge::new(library, Vec::new()));
        self.out.block = library;
        let result = self.out.value(Op::Call(Arc::new(Call { cold: true, ..Arc::unwrap_or_clone(call) })), args, ty);
        self.out.jump(done, &[result]);
        self.out.block = done;
        self.out.function.blocks[done].params[0]
    }

    /// A minimum or maximum that is NaN if either operand is.
    pub fn extremum(&mut self, calc: Calc, a: Value, b: Value) -> Value {
        let (ordered, result) = (self.ordered(a, b), self.out.calc(calc, &[a, b]));
        let nan = self.bit_pattern(&self.ty(a), Format::new(self.float(a)).quiet_nan());
        self.select(ordered, result, nan)
    }

    /// Each class is a range of bit patterns, and neighbouring ranges merge into one test.
    pub fn is_class(&mut self, value: Value, mask: i64) -> Value {
        let format = Format::new(self.float(value));
        let (infinity, sign) = (format.infinity(), format.sign());
        let starts = [0, 1, format.smallest_normal(), infinity, infinity + 1, format.quiet_nan(), sign];
        let chosen = |classes: [u32; 6]| classes.map(|class| mask >> class & 1 == 1);
        let mut sides = vec![(0, chosen(POSITIVE_CLASSES)), (sign, chosen(NEGATIVE_CLASSES))];
        let (mut bits, ty) = (self.integer_bits(value), Type::Int(format.bits));
        if sides[0].1 == sides[1].1 {
            let magnitude = self.bit_pattern(&ty, sign - 1);
            bits = self.out.calc(Calc::And, &[bits, magnitude]);
            sides.pop();
        }
        let mut ranges: Vec<(u128, u128)> = Vec::new();
        for (base, classes) in sides {
            for class in (0..classes.len()).filter(|&class| classes[class]) {
                let (first, last) = (base + starts[class], base + (starts[class + 1] - 1));
                match ranges.last_mut() {
                    Some((_, end)) if *end + 1 == first => *end = last,
                    _ => ranges.push((first, last)),
                }
            }
        }
        let none = self.int(&Type::I1, 0);
        ranges.into_iter().fold(none, |found, (first, last)| {
            let (start, length) = (self.bit_pattern(&ty, first), self.bit_pattern(&ty, last - first));
            let offset = self.out.calc(Calc::Sub, &[bits, start]);
            let inside = self.out.calc(Calc::Ule, &[offset, length]);
            self.out.calc(Calc::Or, &[found, inside])
        })
    }

    pub fn saturating_convert(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let (from, format) = (self.ty(value), Format::new(self.float(value)));
        let to = from.with_lane(Type::Int(bits));
        let limit = format.power_of_two(bits - u32::from(signed));
        let (low, high) = (if signed { limit | format.sign() } else { 0 }, limit);
        let (low, high) = (self.bit_pattern(&from, low), self.bit_pattern(&from, high));
        let (largest, zero) = (self.largest(&to, signed), self.int(&to, 0));
        let smallest = self.not(largest);
        let mut result = self.out.convert(if signed { Calc::FToS } else { Calc::FToU }, value, to);
        for (operands, bound) in [([value, low], smallest), ([high, value], largest)] {
            let beyond = self.out.calc(Calc::FLe, &operands);
            result = self.select(beyond, bound, result);
        }
        let number = self.ordered(value, value);
        self.select(number, result, zero)
    }

    /// Out of range the result is unspecified, but not poison.
    pub fn round_to_int(&mut self, value: Value, round: Calc, round_and_convert: Calc, bits: u32) -> Value {
        let result = if self.out.ty(value).is_legal() {
            self.out.convert(round_and_convert, value, Type::I64)
        } else {
            let rounded = self.out.calc(round, &[value]);
            self.convert(Calc::FToS, rounded, Type::I64)
        };
        let result = self.out.calc(Calc::Freeze, &[result]);
        self.resize(result, bits, true)
    }

    /// Calls one of three functions, for `float`, `double` and `long double`, on each lane. Halves go through `float`.
    fn call_by_format(&mut self, names: [&str; 3], args: &[Value], effects: Effects) -> Value {
        let float = self.float(args[0]);
        let wide = Type::Float(float.max(Float::Single));
        let name = names[(float as usize).saturating_sub(1)];
        self.map_lanes(args, |this, lanes| {
            let widen = |&arg: &Value| match this.out.ty(arg).is_float() {
                true => this.convert(Calc::FConvert, arg, wide.clone()),
                false => arg,
            };
            let args: Vec<_> = lanes.iter().map(widen).collect();
            let result = this.library_call(name, &args, Some(wide.clone()), effects).expect("it has a result");
            this.convert(Calc::FConvert, result, Type::Float(float))
        })
    }

    /// A function of the C library, by its name for `double`.
    pub fn math(&mut self, name: &str, args: &[Value], effects: Effects) -> Value {
        self.call_by_format([&format!("{name}f"), name, &format!("{name}l")], args, effects)
    }

    pub fn integer_power(&mut self, args: &[Value]) -> Value {
        self.call_by_format(["__powisf2", "__powidf2", "__powitf2"], args, Effects::None)
    }

    pub fn scale_by_power_of_two(&mut self, value: Value, mut exponent: Value) -> Value {
        if self.lane_bits(exponent) > 32 {
            exponent = self.calc_with(Calc::SMin, exponent, i32::MAX.into());
            exponent = self.calc_with(Calc::SMax, exponent, i32::MIN.into());
        }
        let exponent = self.resize(exponent, 32, true);
        self.math("ldexp", &[value, exponent], Effects::None)
    }

    /// `frexp` or `modf`, which give a second result through a pointer: an `exponent`, or else another float.
    pub fn split(&mut self, name: &str, value: Value, exponent: Option<Type>) -> Value {
        let stored = exponent.clone().unwrap_or_else(|| Type::Float(self.float(value).max(Float::Single)));
        let buffer = self.temporary(stored.size(), stored.align());
        let first = self.math(name, &[value, buffer], Effects::Writes);
        let second = self.out.load(stored.clone(), buffer, Access::aligned(stored.align()));
        let second = self.convert(Calc::FConvert, second, exponent.unwrap_or_else(|| self.ty(value)));
        self.pair(first, second)
    }

    fn translate_rounding_mode(&mut self, mode: Value) -> Value {
        let (table, shift) = (self.out.word(ROUNDING_MODES), self.calc_with(Calc::Shl, mode, 2));
        let entry = self.out.calc(Calc::LShr, &[table, shift]);
        self.calc_with(Calc::And, entry, 7)
    }

    pub fn get_rounding(&mut self) -> Value {
        let mode = self.reading_instruction("frrm", "");
        let mode = self.translate_rounding_mode(mode);
        self.resize(mode, 32, false)
    }

    pub fn set_rounding(&mut self, mode: Value) {
        let mode = self.resize(mode, 64, false);
        let mode = self.translate_rounding_mode(mode);
        self.writing_instruction("fsrm ", Some(mode));
    }
}
