//! Puts a fixed vector together in registers. Readers write a splat, a constant and a shuffle alike as lanes that are taken
//! out and packed, so each is found here by where its lanes come from.

use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op, VectorOp};
use eggress_ir::{Type, Value};
use hashbrown::HashMap;

use super::{Form, instruction, is_candidate, leading, view};
use crate::flow::Definitions;

#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Any,
    Constant(u64),
    Scalar(Value),
    /// A vector, and the number of one of its lanes.
    Of(Value, u32),
}

/// What supplies some lanes of a vector. Each has an entry for every lane, which is `None` where it supplies nothing.
pub enum Part {
    Constants(Vec<Option<u64>>),
    Splat(Value, Vec<Option<()>>),
    Scalars(Vec<Option<Value>>),
    Shuffle(Value, Vec<Option<u32>>),
}

impl Part {
    pub fn inputs(&self) -> Vec<Value> {
        match self {
            Part::Constants(_) => Vec::new(),
            Part::Splat(value, _) | Part::Shuffle(value, _) => vec![*value],
            Part::Scalars(scalars) => scalars.iter().flatten().copied().collect(),
        }
    }

    /// One for each lane that it supplies, and zero for any other.
    fn mask(&self) -> Vec<Option<u64>> {
        fn bits<T>(lanes: &[Option<T>]) -> Vec<Option<u64>> {
            lanes.iter().map(|lane| Some(lane.is_some().into())).collect()
        }
        match self {
            Part::Constants(lanes) => bits(lanes),
            Part::Splat(_, lanes) => bits(lanes),
            Part::Scalars(lanes) => bits(lanes),
            Part::Shuffle(_, lanes) => bits(lanes),
        }
    }
}

/// The first value and the step, if the lanes that matter follow from those.
pub fn progression<T: Copy + Into<u64>>(lanes: &[Option<T>]) -> Option<(i64, i64)> {
    let mut known = (0..).zip(lanes).filter_map(|(index, lane): (i64, _)| Some((index, (*lane)?.into() as i64)));
    let (at, value) = known.next().unwrap_or_default();
    let step = known.clone().next().map_or(0, |(next, other)| other.wrapping_sub(value) / (next - at));
    let first = value.wrapping_sub(at.wrapping_mul(step));
    known.all(|(index, value)| value == first.wrapping_add(index.wrapping_mul(step))).then_some((first, step))
}

pub fn is_in_place(indices: &[Option<u32>]) -> bool {
    (0..).zip(indices).all(|(lane, index)| index.is_none_or(|index| index == lane))
}

/// The lanes of each vector that is put together.
pub struct Assemblies<'f> {
    function: &'f Function,
    lanes: HashMap<Value, Vec<Lane>>,
}

impl<'f> Assemblies<'f> {
    pub fn new(function: &'f Function, cfg: &Cfg, form: &dyn Fn(&Inst) -> Option<Form>) -> Self {
        let (definitions, mut this) = (Definitions::new(function), Self { function, lanes: HashMap::new() });
        let insts = cfg.rpo().iter().flat_map(|&block| &function.blocks[block].insts);
        for inst in insts.filter(|inst| form(inst) == Some(Form::Assembly)) {
            let scalar = |value: Value| match definitions.get(value).map(|inst| (&inst.op, &inst.args[..])) {
                Some((&Op::Const(bits), _)) => Lane::Constant(bits),
                Some((Op::Zero, _)) => Lane::Constant(0),
                Some((Op::Undef, _)) => Lane::Any,
                Some((&Op::Extract(lane), &[vector])) if is_candidate(&function.values[vector]) => {
                    this.lane(vector, lane)
                }
                _ => Lane::Scalar(value),
            };
            let lane = |index: u32| match inst.op {
                Op::Pack => scalar(inst.args[index as usize]),
                Op::Insert(at) if at == index => scalar(inst.args[1]),
                Op::Insert(_) => this.lane(inst.args[0], index),
                Op::Zero => Lane::Constant(0),
                _ => Lane::Any,
            };
            let lanes = (0..function.values[inst.results[0]].member_count() as u32).map(lane).collect();
            this.lanes.insert(inst.results[0], lanes);
        }
        this
    }

    fn lane(&self, vector: Value, index: u32) -> Lane {
        self.lanes.get(&vector).map_or(Lane::Of(vector, index), |lanes| lanes[index as usize])
    }

    /// Each lane that matters is in exactly one.
    pub fn parts(&self, vector: Value) -> Vec<Part> {
        let (lanes, mut parts) = (&self.lanes[&vector], Vec::new());
        for (index, &lane) in lanes.iter().enumerate() {
            let Lane::Of(source, _) = lane else { continue };
            let of_source = |lane: &Lane| match *lane {
                Lane::Of(other, at) if other == source => Some(at),
                _ => None,
            };
            if lanes[..index].iter().all(|lane| of_source(lane).is_none()) {
                parts.push(Part::Shuffle(source, lanes.iter().map(of_source).collect()));
            }
        }
        let constants: Vec<_> =
            lanes.iter().map(|lane| if let Lane::Constant(bits) = *lane { Some(bits) } else { None }).collect();
        parts.extend(constants.iter().any(Option::is_some).then_some(Part::Constants(constants)));
        let scalars: Vec<_> =
            lanes.iter().map(|lane| if let Lane::Scalar(value) = *lane { Some(value) } else { None }).collect();
        if let Some(&first) = scalars.iter().flatten().next() {
            let is_splat = scalars.iter().flatten().all(|&other| other == first);
            parts.push(if is_splat {
                Part::Splat(first, scalars.iter().map(|lane| lane.map(drop)).collect())
            } else {
                Part::Scalars(scalars)
            });
        }
        parts
    }

    pub fn build(&self, builder: &mut Builder, vector: Value) -> Value {
        let (ty, mut whole) = (self.function.values[vector].container(), None);
        // Slides and gathers move no single bits.
        let moved = if *ty.lane() == Type::I1 { ty.with_lane(Type::I8) } else { ty.clone() };
        for part in self.parts(vector) {
            let built = match &part {
                Part::Constants(lanes) => constant(builder, &ty, lanes),
                Part::Splat(scalar, _) => builder.splat(&ty, *scalar),
                Part::Scalars(scalars) => slide_in(builder, &moved, scalars),
                Part::Shuffle(source, indices) if is_in_place(indices) => self.resized(builder, *source, &ty),
                Part::Shuffle(source, indices) => self.shuffle(builder, *source, &moved, indices),
            };
            let built = builder.convert_lanes(Calc::Trunc, built, ty.lane().clone());
            whole = Some(whole.map_or(built, |others| {
                let mask = constant(builder, &ty.with_lane(Type::I1), &part.mask());
                builder.select(mask, built, others)
            }));
        }
        whole.unwrap_or_else(|| builder.value(Op::Undef, &[], ty))
    }

    /// A vector in a container with as many lanes as `ty` has.
    fn resized(&self, builder: &mut Builder, source: Value, ty: &Type) -> Value {
        if builder.ty(source) == ty {
            return source;
        }
        let count = builder.word(self.function.values[source].member_count() as i64);
        let source = leading(builder, source, count);
        view(builder, source, ty.clone())
    }

    fn shuffle(&self, builder: &mut Builder, source: Value, ty: &Type, indices: &[Option<u32>]) -> Value {
        let count = builder.word(self.function.values[source].member_count() as i64);
        let source = builder.convert_lanes(Calc::ZExt, source, ty.lane().clone());
        let longer = std::cmp::max_by_key(builder.ty(source).clone(), ty.clone(), Type::size);
        let source = leading(builder, source, count);
        let (source, count) = (view(builder, source, longer.clone()), builder.word(indices.len() as i64));
        let (name, operand) = match progression(indices) {
            Some((lane, 0)) => ("vrgather.vx", builder.word(lane)),
            Some((first @ 0.., 1)) => ("vslidedown.vx", builder.word(first)),
            _ => {
                let indices: Vec<_> = indices.iter().map(|index| index.map(u64::from)).collect();
                let numbers = longer.with_lane(Type::Int(builder.lane_bits(source)));
                ("vrgather.vv", constant(builder, &numbers, &indices))
            }
        };
        let shuffled = instruction(builder, name, &[source, operand], count, longer);
        view(builder, shuffled, ty.clone())
    }
}

/// Slides each scalar in from the top.
fn slide_in(builder: &mut Builder, ty: &Type, scalars: &[Option<Value>]) -> Value {
    let (count, mut known) = (builder.word(scalars.len() as i64), scalars.iter().skip_while(|scalar| scalar.is_none()));
    let first = known.next().copied().flatten().expect("there is a scalar");
    let lane = builder.convert_lanes(Calc::ZExt, first, ty.lane().clone());
    let start = builder.splat(ty, lane);
    known.fold(start, |vector, scalar| {
        let scalar = scalar.unwrap_or(first);
        if ty.lane().is_float() {
            return instruction(builder, "vfslide1down.vf", &[vector, scalar], count, ty.clone());
        }
        let word = builder.resize(scalar, 64, *builder.ty(scalar) == Type::I32);
        instruction(builder, "vslide1down.vx", &[vector, word], count, ty.clone())
    })
}

/// The words of a constant's image.
pub fn words(lanes: &[Option<u64>], bits: u32) -> Vec<u64> {
    let word = |lanes: &[Option<u64>]| (0..).zip(lanes).map(|(index, lane)| lane.unwrap_or(0) << (index * bits)).sum();
    lanes.chunks(64 / bits as usize).map(word).collect()
}

fn constant(builder: &mut Builder, ty: &Type, lanes: &[Option<u64>]) -> Value {
    let bits = ty.lane().bits().expect("a lane has a width");
    match progression(lanes) {
        Some((value, 0)) => return builder.bit_pattern(ty, u128::from(value as u64)),
        Some((first, step)) if ty.lane().is_int() && bits > 1 => {
            let numbers = builder.value(Op::Vector(VectorOp::Step), &[], ty.clone());
            let scaled = if step == 1 { numbers } else { builder.calc_with(Calc::Mul, numbers, step) };
            return if first == 0 { scaled } else { builder.calc_with(Calc::Add, scaled, first) };
        }
        _ => {}
    }
    let mut words = words(lanes, bits);
    words.truncate(if words.iter().all(|&word| word == words[0]) { 1 } else { words.len() });
    let words: Vec<_> = words.into_iter().map(|word| Some(builder.word(word as i64))).collect();
    let carrier = Type::scalable(Type::I64, ty.class().map_or(1, |class| class.units().into()));
    let image = slide_in(builder, &carrier, &words);
    let count = builder.word((lanes.len() as u64 * u64::from(bits)).div_ceil(64) as i64);
    let image = leading(builder, image, count);
    view(builder, image, ty.clone())
}
