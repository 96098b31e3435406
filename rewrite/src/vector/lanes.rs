//! Chooses the instructions for operations that make, move or combine lanes.

use eggress_ir::rvv::Length;
use eggress_ir::typed::{Calc, Inst, VectorOp};
use eggress_ir::{Type, Value};

use super::lower::{Draft, Lowerer, piece_lanes};
use crate::Error;

impl Lowerer<'_, '_> {
    pub fn across_lanes(&mut self, op: VectorOp, inst: &Inst, lanes: u32) -> Result<(), Error> {
        use VectorOp::*;
        let (args, result) = (&inst.args[..], inst.results[0]);
        if !self.ty(result).is_scalable() {
            let scalar = self.scalar_result(op, args, lanes)?;
            self.define_whole(result, scalar);
            return Ok(());
        }
        let (bits, count) = (self.out.lane_bits(result), self.count_of(result, lanes));
        let ty = Type::scalable(self.ty(result).lane().clone(), lanes);
        let first_piece = |this: &Self| {
            this.sources.constant(args[args.len() - 1]).map_or(0, |start| start as usize / lanes as usize)
        };
        let pieces = match op {
            Splat => vec![self.splat(args[0], lanes); count],
            Step => {
                let first = self.emit(Draft::new("vid.v", bits, lanes, &[]), ty.clone());
                let later = |index: usize| {
                    let before = self.scaled(index as u64 * u64::from(lanes));
                    self.emit(Draft::new("vadd.vx", bits, lanes, &[first, before]), ty.clone())
                };
                [first].into_iter().chain((1..count).map(later)).collect()
            }
            // Any other lane than the first has become a select.
            Insert => {
                let mut pieces = self.cut(args[0], lanes);
                pieces[0] = self.with_first(Some(pieces[0]), args[1], &ty);
                pieces
            }
            ExtractPart => self.cut(args[0], lanes)[first_piece(self)..][..count].to_vec(),
            InsertPart => {
                let (mut pieces, part) = (self.cut(args[0], lanes), self.cut(args[1], lanes));
                pieces[first_piece(self)..][..part.len()].copy_from_slice(&part);
                pieces
            }
            Merge => self.merge(args, &ty, lanes),
            Reverse => vec![self.reverse(args[0], args[1], &ty, lanes)],
            Splice => {
                let [first, second] = [args[0], args[1]].map(|arg| self.cut(arg, lanes)[0]);
                let kept = self.out.calc(Calc::Sub, &[args[3], args[2]]);
                let low = self.emit(Draft::new("vslidedown.vx", bits, lanes, &[first, args[2]]), ty.clone());
                vec![self.emit(Draft::new("vslideup.vx", bits, lanes, &[second, kept]).onto(low), ty)]
            }
            _ => return Err(Error::Internal(format!("`{op}` is left"))),
        };
        self.define(result, lanes, pieces);
        Ok(())
    }

    fn scalar_result(&mut self, op: VectorOp, args: &[Value], lanes: u32) -> Result<Value, Error> {
        Ok(match op {
            VectorOp::Scale => self.scaled(1),
            VectorOp::Length => match self.sources.constant(args[1]) {
                Some(lanes @ 1..=64) if lanes.count_ones() == 1 => {
                    self.emit(Draft::new("vsetvl", 8, lanes as u32, &[]).within(None, Some(args[0])), Type::I64)
                }
                _ => {
                    let scale = self.scaled(1);
                    let most = self.out.calc(Calc::Mul, &[scale, args[1]]);
                    self.out.calc(Calc::UMin, &[args[0], most])
                }
            },
            VectorOp::Extract => {
                let mut vector = self.cut(args[0], lanes)[0];
                if self.sources.constant(args[1]) != Some(0) {
                    let slide = Draft::new("vslidedown.vx", self.out.lane_bits(vector), lanes, &[vector, args[1]]);
                    vector = self.emit(slide.with(|rvv| rvv.length = Length::Fixed(1)), self.ty(vector));
                }
                self.first_lane(vector)
            }
            VectorOp::FirstSet => {
                let pieces = self.cut(args[0], lanes);
                let mut found = self.scaled(pieces.len() as u64 * u64::from(lanes));
                for (index, &piece) in pieces.iter().enumerate().rev() {
                    let first = self.emit(Draft::new("vfirst.m", 8, lanes, &[piece]), Type::I64);
                    let before = self.scaled(index as u64 * u64::from(lanes));
                    let (is_clear, place) =
                        (self.out.calc_with(Calc::Slt, first, 0), self.out.calc(Calc::Add, &[before, first]));
                    found = self.out.select(is_clear, found, place);
                }
                found
            }
            _ => self.reduce(op.reduces_by().ok_or_else(|| Error::Internal(format!("`{op}` is left")))?, args, lanes),
        })
    }

    /// The type of a piece's first register.
    fn first_register(&self, piece: Value) -> Type {
        let ty = self.ty(piece);
        Type::scalable(ty.lane().clone(), piece_lanes(&ty).min(64 / self.out.lane_bits(piece)))
    }

    fn first_lane(&mut self, piece: Value) -> Value {
        let (ty, bits) = (self.first_register(piece), self.out.lane_bits(piece));
        let (register, lanes) = (self.get(piece, 0, ty.clone()), piece_lanes(&ty));
        if ty.lane().is_float() {
            return self.emit(Draft::new("vfmv.f.s", bits, lanes, &[register]), ty.lane().clone());
        }
        let word = self.emit(Draft::new("vmv.x.s", bits, lanes, &[register]), Type::I64);
        self.out.resize(word, bits, true)
    }

    /// A piece whose first lane is a scalar, and whose others are those of `rest`.
    fn with_first(&mut self, rest: Option<Value>, scalar: Value, ty: &Type) -> Value {
        let name = if ty.lane().is_float() { "vfmv.s.f" } else { "vmv.s.x" };
        let (bits, register) = (self.out.lane_bits(scalar), self.scalar(scalar));
        let mut draft = Draft::new(name, bits, piece_lanes(ty), &[register]);
        (draft.inputs.dest, draft.rvv.keeps_tail) = (rest, rest.is_some());
        self.emit(draft, ty.clone())
    }

    fn merge(&mut self, args: &[Value], ty: &Type, lanes: u32) -> Vec<Value> {
        let (masks, then, otherwise) = (self.masks(args[0], lanes), self.cut(args[1], lanes), self.cut(args[2], lanes));
        let bits = self.out.lane_bits(args[1]);
        let piece = |index: usize| {
            let draft = match masks[index] {
                Some(mask) => Draft::new("vmerge.vvm", bits, lanes, &[otherwise[index], then[index], mask]),
                None => Draft::new("vmv.v.v", bits, lanes, &[then[index]]),
            };
            let length = self.length(args[3], index, masks.len(), lanes);
            self.emit(draft.onto(otherwise[index]).within(None, length).with(|rvv| rvv.keeps_tail = true), ty.clone())
        };
        (0..masks.len()).map(piece).collect()
    }

    fn reverse(&mut self, vector: Value, count: Value, ty: &Type, lanes: u32) -> Value {
        let (piece, bits, length) =
            (self.cut(vector, lanes)[0], self.out.lane_bits(vector), self.length(count, 0, 1, lanes));
        // A byte cannot number every lane.
        let (index_bits, name) = if bits == 8 { (16, "vrgatherei16.vv") } else { (bits, "vrgather.vv") };
        let (indices, end) = (ty.with_lane(Type::Int(index_bits)), length.unwrap_or_else(|| self.scaled(lanes.into())));
        let (step, last) =
            (self.emit(Draft::new("vid.v", index_bits, lanes, &[]), indices.clone()), self.out.offset(end, -1));
        let backwards =
            self.emit(Draft::new("vrsub.vx", index_bits, lanes, &[step, last]).within(None, length), indices);
        let gather = Draft::new(name, bits, lanes, &[piece, backwards]).within(None, length);
        self.emit(gather.with(|rvv| rvv.index_bits = if bits == 8 { 16 } else { 0 }), ty.clone())
    }

    fn reduce(&mut self, operation: &str, args: &[Value], lanes: u32) -> Value {
        let calc = Calc::from_name(operation).expect("a reduction names an operation");
        let (start, mut pieces, bits) = (args[0], self.cut(args[1], lanes), self.out.lane_bits(args[1]));
        let (mut masks, mut lengths) = (vec![None; pieces.len()], vec![None; pieces.len()]);
        if let &[_, _, mask, count] = args {
            masks = self.masks(mask, lanes);
            lengths = (0..pieces.len()).map(|index| self.length(count, index, pieces.len(), lanes)).collect();
        } else if calc != Calc::FAdd {
            pieces = pieces.into_iter().reduce(|a, b| self.out.calc(calc, &[a, b])).into_iter().collect();
        }
        if bits == 1 {
            return (0..pieces.len()).fold(start, |any, index| {
                let count = Draft::new("vcpop.m", 8, lanes, &[pieces[index]]).within(masks[index], lengths[index]);
                let set = self.emit(count, Type::I64);
                let is_set = self.out.calc_with(Calc::Ne, set, 0);
                self.out.calc(Calc::Or, &[any, is_set])
            });
        }
        let name = match calc {
            Calc::Add => "vredsum",
            Calc::And => "vredand",
            Calc::Or => "vredor",
            Calc::Xor => "vredxor",
            Calc::SMin => "vredmin",
            Calc::SMax => "vredmax",
            Calc::UMin => "vredminu",
            Calc::UMax => "vredmaxu",
            Calc::FAdd => "vfredosum",
            Calc::FMin => "vfredmin",
            _ => "vfredmax",
        };
        let register = self.first_register(pieces[0]);
        let mut sum = self.with_first(None, start, &register);
        for (index, &piece) in pieces.iter().enumerate() {
            let draft =
                Draft::new(&format!("{name}.vs"), bits, lanes, &[piece, sum]).within(masks[index], lengths[index]);
            // With a length of zero the instruction writes nothing.
            let may_be_idle =
                lengths[index].is_some_and(|length| self.sources.constant(length).is_none_or(|count| count == 0));
            sum = self.emit(if may_be_idle { draft.onto(sum) } else { draft }, register.clone());
        }
        self.first_lane(sum)
    }
}
