//! The vector operations that move data between lanes, spelled out lane by lane.

use eggress_ir::typed::{Access, Calc, Op};
use eggress_ir::{Type, Value};

use super::Translator;

impl Translator<'_, '_> {
    /// A value of type `ty` that has `value` in every lane, unless `value` is a vector already.
    pub fn splat(&mut self, ty: &Type, value: Value) -> Value {
        if !ty.is_aggregate() || self.out.ty(value).is_aggregate() {
            return value;
        }
        self.out.value(Op::Pack, &vec![value; ty.member_count() as usize], ty.clone())
    }

    pub fn lanes(&mut self, vector: Value) -> Vec<Value> {
        (0..self.out.ty(vector).member_count() as u32).map(|lane| self.member(vector, lane)).collect()
    }

    /// Applies a scalar translation to each lane. Scalar arguments go to every lane.
    pub fn map_lanes(&mut self, args: &[Value], mut scalar: impl FnMut(&mut Self, &[Value]) -> Value) -> Value {
        let ty = self.ty(args[0]);
        if !ty.is_aggregate() {
            return scalar(self, args);
        }
        let mut results = Vec::new();
        for lane in 0..ty.member_count() as u32 {
            let pick = |&arg: &Value| if self.out.ty(arg).is_aggregate() { self.member(arg, lane) } else { arg };
            let lanes: Vec<_> = args.iter().map(pick).collect();
            results.push(scalar(self, &lanes));
        }
        self.out.value(Op::Pack, &results, ty.with_lane(self.ty(results[0])))
    }

    pub fn shuffle(&mut self, low: Value, high: Value, mask: &[Option<u32>], ty: Type) -> Value {
        let len = self.out.ty(low).member_count() as u32;
        let pick = |lane: &Option<u32>| match *lane {
            Some(lane) => self.member(if lane < len { low } else { high }, lane % len),
            None => self.out.value(Op::Undef, &[], ty.lane().clone()),
        };
        let lanes: Vec<_> = mask.iter().map(pick).collect();
        self.out.value(Op::Pack, &lanes, ty)
    }

    pub fn extract_lane(&mut self, vector: Value, index: Value, known: Option<i64>) -> Value {
        if let Some(lane) = self.known_lane(vector, known) {
            return self.member(vector, lane);
        }
        let (stored, _, address) = self.address_lane(vector, index);
        let lane = self.out.load(stored.lane().clone(), address, Access::aligned(stored.lane().align()));
        self.convert(Calc::Trunc, lane, self.ty(vector).lane().clone())
    }

    pub fn insert_lane(&mut self, vector: Value, lane: Value, index: Value, known: Option<i64>) -> Value {
        if let Some(index) = self.known_lane(vector, known) {
            return self.insert_member(vector, &[index], lane);
        }
        let (stored, base, address) = self.address_lane(vector, index);
        let access = Access::aligned(stored.lane().align());
        let widened = self.convert(Calc::ZExt, lane, stored.lane().clone());
        self.out.store(address, widened, access);
        let changed = self.out.load(stored, base, access);
        self.convert(Calc::Trunc, changed, self.ty(lane))
    }

    fn known_lane(&self, vector: Value, index: Option<i64>) -> Option<u32> {
        u32::try_from(index?).ok().filter(|&lane| u64::from(lane) < self.out.ty(vector).member_count())
    }

    /// Copies a vector to the stack, with lanes widened so that each has an address. Returns the type of the copy, its
    /// address, and that of one lane. An index past the end gives poison, but must not reach outside the copy.
    fn address_lane(&mut self, vector: Value, index: Value) -> (Type, Value, Value) {
        let ty = self.ty(vector);
        let stride = ty.lane().size();
        let stored = if ty.lane().is_int() { self.resize(vector, stride as u32 * 8, false) } else { vector };
        let base = self.temporary(stride * ty.member_count(), ty.lane().align());
        self.out.store(base, stored, Access::aligned(ty.lane().align()));
        let index = self.resize(index, 64, false);
        let index = self.out.calc(Calc::Freeze, &[index]);
        let index = self.calc_with(Calc::UMin, index, ty.member_count() as i64 - 1);
        let offset = self.calc_with(Calc::Mul, index, stride as i64);
        (self.ty(stored), base, self.out.calc(Calc::Add, &[base, offset]))
    }
}
