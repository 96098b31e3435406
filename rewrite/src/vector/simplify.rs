//! Spells out the operations that have no instruction, in terms of those that have. Types stay as long as they are.
//!
//! The lanes of masks are moved as bytes. A rearrangement that no slide or gather makes goes through the stack.

use eggress_ir::rvv::{Row, Rvv};
use eggress_ir::typed::{Access, Builder, Calc, Function, Inst, Op, VectorOp};
use eggress_ir::{ENTRY, Scalable, Type, Value};

use super::{ALL, Sources, bits, is_generic};
use crate::Error;
use crate::flow::expand;

pub fn run(function: &mut Function) -> Result<(), Error> {
    if let Some(ty) =
        function.values.values().find(|ty| ty.holds_scalable() && !(ty.is_scalable() && ty.lane().is_vector_lane()))
    {
        return Err(Error::Unsupported(format!("a value of type {ty}")));
    }
    let is_remainder = |inst: &Inst| inst.op == Op::Calc(Calc::FRem) && is_generic(function, inst);
    if function.insts().any(is_remainder) {
        return Err(Error::Unsupported("`frem` on a scalable vector".into()));
    }
    loop {
        let sources = Sources::new(function);
        let room = function
            .insts()
            .filter(|inst| needs_stack(function, &sources, inst))
            .map(|inst| function.values[inst.args[0]].size() * inst.args.len() as u64)
            .max();
        let (stack, mut changed) = (room.map(|bytes| allocate(function, bytes)), false);
        expand(function, is_generic, |builder, inst, _| {
            let types: Vec<Type> = inst.results.iter().map(|&result| builder.ty(result).clone()).collect();
            let results = (Simplifier { out: builder, sources: &sources, stack }).simplify(inst, &types);
            changed |= results.is_some();
            results.unwrap_or_else(|| builder.inst(inst.op.clone(), &inst.args, types).to_vec())
        });
        if !changed {
            return Ok(());
        }
    }
}

/// Takes `vscale` times so many bytes of stack, at the entry.
pub fn allocate(function: &mut Function, bytes: u64) -> Value {
    let rest = std::mem::take(&mut function.blocks[ENTRY].insts);
    let mut builder = Builder::new(function, ENTRY);
    let size = builder.scaled(bytes);
    let address = builder.value(Op::Alloca(16), &[size], Type::I64);
    function.blocks[ENTRY].insts.extend(rest);
    address
}

fn lanes(ty: &Type) -> u32 {
    ty.as_scalable().map_or(0, |vector| vector.lanes)
}

fn needs_stack(function: &Function, sources: &Sources, inst: &Inst) -> bool {
    use VectorOp::*;
    let (Op::Vector(op), Some(&first)) = (&inst.op, inst.args.first()) else { return false };
    let ty = &function.values[first];
    let is_aligned_part = |part: Value| {
        let (count, start) = (lanes(&function.values[part]), sources.constant(inst.args[inst.args.len() - 1]));
        let divides = |number: i64| number >= 0 && number % i64::from(count) == 0;
        count.is_power_of_two()
            && divides(lanes(ty).into())
            && start.is_some_and(|start| divides(start) && start < lanes(ty).into())
    };
    *ty.lane() != Type::I1
        && match op {
            Interleave | Deinterleave => true,
            Extract | Splice => ty.class().is_none(),
            // Its indices would need sixteen registers.
            Reverse => ty.class().is_none() || lanes(ty) == 64,
            ExtractPart => !is_aligned_part(inst.results[0]),
            InsertPart => !is_aligned_part(inst.args[1]),
            _ => false,
        }
}

struct Simplifier<'a, 'f> {
    out: &'a mut Builder<'f>,
    sources: &'a Sources,
    /// Room for the operands of any instruction that [needs it](needs_stack).
    stack: Option<Value>,
}

impl Simplifier<'_, '_> {
    fn ty(&self, value: Value) -> Type {
        self.out.ty(value).clone()
    }

    /// The results, unless the instruction can stay.
    fn simplify(&mut self, inst: &Inst, types: &[Type]) -> Option<Vec<Value>> {
        let args = &inst.args[..];
        Some(vec![match inst.op {
            Op::Zero if types[0].as_scalable()?.fields == 1 => self.out.bit_pattern(&types[0], 0),
            Op::Load(access) => {
                let loaded = self.load(args[0], &types[0], access);
                // Vector loads may otherwise pass each other.
                if !access.is_plain() {
                    self.out.effect(Op::Asm(Default::default()), &[]);
                }
                loaded
            }
            Op::Store(access) => {
                self.store(args[0], args[1], access);
                return Some(Vec::new());
            }
            Op::Calc(calc) => self.calc(calc.unflagged(), args, &types[0])?,
            Op::Vector(op) if needs_stack(self.out.function, self.sources, inst) => {
                return Some(self.through_stack(op, args, types));
            }
            Op::Vector(op) => return self.vector(op, args, types),
            _ => return None,
        }])
    }

    /// The operands of an access to `count` lanes of a vector, or to all.
    fn place(&mut self, address: Value, ty: &Type, count: Option<Value>) -> [Value; 3] {
        [address, self.out.int(ty.with_lane(Type::I1), ALL), count.unwrap_or_else(|| self.out.word(ALL))]
    }

    /// The fields of a tuple, each with its first register and its address.
    fn fields(&mut self, address: Value, tuple: &Scalable) -> Vec<(Type, i8, Value)> {
        let size = Type::scalable(tuple.element.clone(), tuple.lanes).size().max(8);
        let field = |index: u8| {
            let offset = self.out.scaled(size * u64::from(index));
            (
                Type::scalable(Type::I8, size as u32),
                (size / 8) as i8 * index as i8,
                self.out.calc(Calc::Add, &[address, offset]),
            )
        };
        (0..tuple.fields).map(field).collect()
    }

    /// The type in which a vector is read and written: as bytes, if its lanes may be misaligned.
    fn in_memory(ty: &Type, access: Access) -> Type {
        if u64::from(access.align) < ty.lane().align() {
            Type::scalable(Type::I8, ty.size() as u32)
        } else {
            ty.clone()
        }
    }

    fn load(&mut self, address: Value, ty: &Type, access: Access) -> Value {
        let vector = ty.as_scalable().expect("the load is of a vector");
        if vector.fields > 1 {
            let undefined = self.out.value(Op::Undef, &[], ty.clone());
            return self.fields(address, vector).into_iter().fold(undefined, |tuple, (field, imm, address)| {
                let loaded = self.load(address, &field, access);
                self.out.value(
                    Op::Rvv(Rvv { imm, has_dest: true, ..Rvv::untyped("set") }),
                    &[tuple, loaded],
                    ty.clone(),
                )
            });
        }
        if vector.element == Type::I1 {
            let rvv = Rvv::new(Row::named("vlm.v"), 8, vector.lanes.min(64));
            return self.out.value(Op::Rvv(rvv), &[address], ty.clone());
        }
        let stored = Self::in_memory(ty, access);
        let place = self.place(address, &stored, None);
        let loaded = self.out.value(Op::Vector(VectorOp::Load), &place, stored);
        self.out.bitcast(loaded, ty)
    }

    fn store(&mut self, address: Value, value: Value, access: Access) {
        let ty = self.ty(value);
        let vector = ty.as_scalable().expect("the store is of a vector");
        if vector.fields > 1 {
            for (field, imm, address) in self.fields(address, vector) {
                let part = self.out.value(Op::Rvv(Rvv { imm, ..Rvv::untyped("get") }), &[value], field);
                self.store(address, part, access);
            }
        } else if vector.element == Type::I1 {
            self.out.effect(Op::Rvv(Rvv::new(Row::named("vsm.v"), 8, vector.lanes.min(64))), &[value, address]);
        } else {
            let stored = Self::in_memory(&ty, access);
            let ([address, mask, count], value) =
                (self.place(address, &stored, None), self.out.bitcast(value, &stored));
            self.out.effect(Op::Vector(VectorOp::Store), &[address, mask, count, value]);
        }
    }

    fn calc(&mut self, calc: Calc, args: &[Value], ty: &Type) -> Option<Value> {
        use Calc::*;
        let (a, from, to) = (args[0], self.out.lane_bits(args[0]), ty.lane().bits()?);
        let out = &mut *self.out;
        Some(match calc {
            Freeze => a,
            Select if !out.ty(a).is_scalable() => {
                let mask = out.splat(&ty.with_lane(Type::I1), a);
                out.select(mask, args[1], args[2])
            }
            Select if to == 1 => {
                let unless = out.not(a);
                let sides = [[a, args[1]], [unless, args[2]]].map(|side| out.calc(And, &side));
                out.calc(Or, &sides)
            }
            Select | Bitcast | And | Or | Xor => return None,
            ZExt | SExt if from == 1 => {
                let arms = [if calc == ZExt { 1 } else { -1 }, 0].map(|arm| out.int(ty.clone(), arm));
                out.select(a, arms[0], arms[1])
            }
            Trunc if to == 1 => {
                let low = out.calc_with(And, a, 1);
                out.calc_with(Ne, low, 0)
            }
            Trunc if from > 2 * to => {
                let halved = out.resize(a, from / 2, false);
                out.resize(halved, to, false)
            }
            SToF | UToF if 2 * from < to => {
                let widened = out.resize(a, to / 2, calc == SToF);
                out.convert(calc, widened, ty.clone())
            }
            FToS | FToU if from > 2 * to => {
                let halved = out.convert_lanes(FToS, a, Type::Int(from / 2));
                out.resize(halved, to, false)
            }
            _ if from == 1 => bits::on_masks(out, calc, args),
            Floor | Ceil | FTrunc | Round | Rint => self.round(calc, a, ty),
            _ => bits::expand(self.out, calc, args, self.sources.constant(args[args.len() - 1]))?,
        })
    }

    /// By way of an integer, for the magnitudes at which a float can have a fraction.
    fn round(&mut self, calc: Calc, value: Value, ty: &Type) -> Value {
        use Calc::*;
        let &Type::Float(format) = ty.lane() else { unreachable!("the operand is a float") };
        let ways = [(Floor, FloorToS), (Ceil, CeilToS), (Round, RoundToS), (Rint, RintToS)];
        let convert = ways.into_iter().find(|way| way.0 == calc).map_or(FToS, |way| way.1);
        let out = &mut *self.out;
        let integer = out.convert_lanes(convert, value, Type::Int(format.bits()));
        let back = out.convert(SToF, integer, ty.clone());
        let bias = format.infinity() >> (format.fraction_bits() + 1);
        let limit = out.bit_pattern(ty, (bias + u128::from(format.fraction_bits())) << format.fraction_bits());
        let (magnitude, signed) = (out.calc(FAbs, &[value]), out.calc(CopySign, &[back, value]));
        let has_fraction = out.calc(FLt, &[magnitude, limit]);
        // This makes a NaN the canonical one.
        let whole = out.calc(FMax, &[value, value]);
        out.select(has_fraction, signed, whole)
    }

    fn vector(&mut self, op: VectorOp, args: &[Value], types: &[Type]) -> Option<Vec<Value>> {
        use VectorOp::*;
        let on_masks = types.first().is_some_and(|ty| *ty.lane() == Type::I1);
        Some(vec![match op {
            Merge if self.sources.is_all(args[3]) => self.out.select(args[0], args[1], args[2]),
            Splat | ReduceOr => return None,
            ReduceAnd if on_masks => {
                let negated = [args[0], args[1]].map(|arg| self.out.not(arg));
                let any = self.out.value(Op::Vector(ReduceOr), &[&negated, &args[2..]].concat(), Type::I1);
                self.out.not(any)
            }
            _ if on_masks => {
                let is_signed = matches!(op, ReduceSMin | ReduceSMax);
                let mut bytes = args.to_vec();
                let data = if op.reduces_by().is_some() { 0..2 } else { usize::from(op == Merge)..args.len() };
                for arg in &mut bytes[data] {
                    if *self.out.ty(*arg).lane() == Type::I1 {
                        *arg = self.out.resize(*arg, 8, is_signed);
                    }
                }
                let results = self.out.inst(Op::Vector(op), &bytes, types.iter().map(|ty| ty.with_lane(Type::I8)));
                return Some(results.into_iter().map(|result| self.out.resize(result, 1, false)).collect());
            }
            Insert if self.sources.constant(args[2]) != Some(0) => {
                let indices = types[0].with_lane(Type::I32);
                let (step, index) =
                    (self.out.value(Op::Vector(Step), &[], indices.clone()), self.out.resize(args[2], 32, false));
                let [index, lane] =
                    [(&indices, index), (&types[0], args[1])].map(|(ty, scalar)| self.out.splat(ty, scalar));
                let is_there = self.out.calc(Calc::Eq, &[step, index]);
                self.out.select(is_there, lane, args[0])
            }
            _ => return None,
        }])
    }

    fn through_stack(&mut self, op: VectorOp, args: &[Value], types: &[Type]) -> Vec<Value> {
        use VectorOp::*;
        let (start, ty) = (self.stack.expect("there is room"), self.ty(args[0]));
        let (size, all) = (ty.lane().size() as i64, self.out.scaled(lanes(&ty).into()));
        let aligned = Access::aligned(size as u64);
        // The address of a lane. An index past the end gives poison, but must not reach outside the room.
        let lane = |this: &mut Self, index: Value, most: Value| {
            let index = this.out.calc(Calc::Freeze, &[index]);
            let index = this.out.calc(Calc::UMin, &[index, most]);
            let offset = this.out.calc_with(Calc::Mul, index, size);
            this.out.calc(Calc::Add, &[start, offset])
        };
        let part = |this: &mut Self, first: Value, part: &Type| {
            let (scale, most) = (this.out.scaled(1), this.out.scaled((lanes(&ty) - lanes(part)).into()));
            let index = this.out.calc(Calc::Mul, &[first, scale]);
            lane(this, index, most)
        };
        let place = self.place(start, &ty, None);
        let stored = if op == Interleave { args } else { &args[..1] };
        self.out.effect(Op::Vector(Store), &[&place, stored].concat());
        let from = match op {
            Extract => {
                let last = self.out.offset(all, -1);
                lane(self, args[1], last)
            }
            ExtractPart => part(self, args[1], &types[0]),
            InsertPart => {
                let to = part(self, args[2], &self.ty(args[1]));
                self.store(to, args[1], aligned);
                start
            }
            Splice => {
                let to = lane(self, args[3], all);
                self.store(to, args[1], aligned);
                lane(self, args[2], all)
            }
            Reverse => {
                let count = self.out.calc(Calc::UMin, &[args[1], all]);
                let last = self.out.offset(count, -1);
                let from = lane(self, last, all);
                let ([from, mask, count], stride) = (self.place(from, &ty, Some(count)), self.out.word(-size));
                return vec![self.out.value(Op::Vector(LoadStrided), &[from, mask, count, stride], ty)];
            }
            _ => start,
        };
        if op == Extract {
            return vec![self.out.load(types[0].clone(), from, aligned)];
        }
        let place = self.place(from, &types[0], None);
        self.out.inst(Op::Vector(Load), &place, types.to_vec()).to_vec()
    }
}
