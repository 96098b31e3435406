//! The operations across a vector's lanes, spelled out lane by lane.

use eggress_ir::typed::{Access, Builder, Calc};
use eggress_ir::{Type, Value};

use super::propagating_extremum;

/// Combines any start value and then the lanes of the last argument, in order, by the operation with this name.
pub fn reduce(builder: &mut Builder, name: &str, args: &[Value]) -> Value {
    let (&vector, start) = args.split_last().expect("a reduction has a vector");
    let mut items = start.to_vec();
    items.extend((0..builder.ty(vector).member_count() as u32).map(|lane| builder.member(vector, lane)));
    let combine = |sum, lane| match name {
        "fminimum" => propagating_extremum(builder, Calc::FMin, sum, lane),
        "fmaximum" => propagating_extremum(builder, Calc::FMax, sum, lane),
        _ => builder.calc(Calc::from_name(name).expect("a reduction names an operation"), &[sum, lane]),
    };
    items.into_iter().reduce(combine).expect("a vector has a lane")
}

pub fn extract_lane(builder: &mut Builder, vector: Value, index: Value) -> Value {
    let Stacked { ty, lane, .. } = Stacked::new(builder, vector, index);
    let loaded = builder.load(ty.lane().clone(), lane, Access::aligned(ty.lane().align()));
    builder.convert_lanes(Calc::Trunc, loaded, builder.ty(vector).lane().clone())
}

pub fn insert_lane(builder: &mut Builder, vector: Value, value: Value, index: Value) -> Value {
    let Stacked { ty, start, lane } = Stacked::new(builder, vector, index);
    let access = Access::aligned(ty.lane().align());
    let widened = builder.convert_lanes(Calc::ZExt, value, ty.lane().clone());
    builder.store(lane, widened, access);
    let changed = builder.load(ty, start, access);
    builder.convert_lanes(Calc::Trunc, changed, builder.ty(value).clone())
}

/// A vector on the stack, with its lanes widened so that each has an address.
struct Stacked {
    ty: Type,
    start: Value,
    /// The address of the lane at the index. An index past the end gives poison, but must not reach outside the copy.
    lane: Value,
}

impl Stacked {
    fn new(builder: &mut Builder, vector: Value, index: Value) -> Self {
        let ty = builder.ty(vector).clone();
        let stride = ty.lane().size();
        let stored = if ty.lane().is_int() { builder.resize(vector, stride as u32 * 8, false) } else { vector };
        let start = builder.temporary(stride * ty.member_count(), ty.lane().align());
        builder.store(start, stored, Access::aligned(ty.lane().align()));
        let index = builder.resize_to_word(index, false);
        let index = builder.calc(Calc::Freeze, &[index]);
        let index = builder.calc_with(Calc::UMin, index, ty.member_count() as i64 - 1);
        let offset = builder.calc_with(Calc::Mul, index, stride as i64);
        Self { ty: builder.ty(stored).clone(), start, lane: builder.calc(Calc::Add, &[start, offset]) }
    }
}
