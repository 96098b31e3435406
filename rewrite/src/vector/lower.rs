//! Cuts each vector into *pieces* that one register group holds. An operation that works lane by lane is repeated for each
//! piece and left to the rules; any other becomes instructions.
//!
//! An operation works in the longest pieces that suit all its types. Its operands are cut or joined to that length on the
//! spot, and the e-graph later shares what is done twice.

use eggress_ir::analysis::Cfg;
use eggress_ir::rvv::{Inputs, Row, Rvv};
use eggress_ir::target::Rounding;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use eggress_ir::{ENTRY, Type, Value};
use hashbrown::HashMap;

use super::{Sources, is_generic};
use crate::Error;
use crate::flow::Aliases;

/// The bits of a register, for `vscale` = 1.
const REGISTER_BITS: u32 = 64;

pub struct Lowerer<'f, 's> {
    pub out: Builder<'f>,
    pub sources: &'s Sources,
    /// The pieces of each vector, for each length in which its definition made them.
    pieces: HashMap<(Value, u32), Vec<Value>>,
    aliases: Aliases,
}

/// An instruction that is being put together.
pub struct Draft {
    pub rvv: Rvv,
    pub inputs: Inputs<Value>,
}

impl Draft {
    /// On elements of `sew` bits, as many as a piece has.
    pub fn new(name: &str, sew: u32, lanes: u32, sources: &[Value]) -> Self {
        Self { rvv: Rvv::new(Row::named(name), sew.max(8), lanes), inputs: Inputs::of(sources) }
    }

    pub fn onto(mut self, dest: Value) -> Self {
        self.inputs.dest = Some(dest);
        self
    }

    pub fn within(mut self, mask: Option<Value>, length: Option<Value>) -> Self {
        (self.inputs.mask, self.inputs.length) = (mask, length);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Rvv)) -> Self {
        change(&mut self.rvv);
        self
    }
}

/// The lanes of the longest pieces into which a vector falls evenly.
pub fn piece_lanes(ty: &Type) -> u32 {
    let Some(vector) = ty.as_scalable() else { return u32::MAX };
    let most = 8 * REGISTER_BITS / vector.element.bits().unwrap_or(8).max(8);
    (1 << vector.lanes.trailing_zeros()).min(most)
}

fn piece_count(ty: &Type, lanes: u32) -> usize {
    ty.as_scalable().map_or(1, |vector| (vector.lanes / lanes) as usize)
}

pub fn run(function: &mut Function) -> Result<(), Error> {
    let (cfg, sources) = (Cfg::new(&function.blocks), Sources::new(function));
    let mut lowerer = Lowerer {
        out: Builder::new(function, ENTRY),
        sources: &sources,
        pieces: HashMap::new(),
        aliases: Aliases::default(),
    };
    for &block in cfg.rpo() {
        lowerer.out.block = block;
        let params = std::mem::take(&mut lowerer.out.function.blocks[block].params);
        let has_edges = cfg.predecessors(block).any(|from| lowerer.passes_arguments(from));
        params.iter().filter(|_| !has_edges).try_for_each(|&param| lowerer.require_whole(param))?;
        lowerer.out.function.blocks[block].params =
            params.into_iter().flat_map(|param| lowerer.parameter(param)).collect();
        for inst in std::mem::take(&mut lowerer.out.function.blocks[block].insts) {
            lowerer.out.loc = inst.loc;
            lowerer.inst(inst)?;
        }
    }
    lowerer.aliases.apply(function);
    Ok(())
}

impl Lowerer<'_, '_> {
    pub fn ty(&self, value: Value) -> Type {
        self.out.ty(value).clone()
    }

    fn passes_arguments(&self, block: eggress_ir::Block) -> bool {
        self.out.function.blocks[block].edges.iter().any(|edge| !edge.args.is_empty())
    }

    fn is_whole(&self, value: Value) -> bool {
        self.out.ty(value).class().is_some()
    }

    fn require_whole(&self, value: Value) -> Result<(), Error> {
        let refusal = || {
            Error::Unsupported(format!(
                "passing or keeping a value of type {}, which no registers hold",
                self.ty(value)
            ))
        };
        if self.is_whole(value) { Ok(()) } else { Err(refusal()) }
    }

    fn parameter(&mut self, param: Value) -> Vec<Value> {
        if self.is_whole(param) {
            return vec![param];
        }
        let (ty, values) = (self.ty(param), &mut self.out.function.values);
        let lanes = piece_lanes(&ty);
        let pieces: Vec<_> =
            (0..piece_count(&ty, lanes)).map(|_| values.push(Type::scalable(ty.lane().clone(), lanes))).collect();
        self.pieces.insert((param, lanes), pieces.clone());
        pieces
    }

    fn inst(&mut self, inst: Inst) -> Result<(), Error> {
        if !is_generic(self.out.function, &inst) {
            inst.args.iter().chain(&inst.results).try_for_each(|&value| self.require_whole(value))?;
            let mut edges = if inst.op.is_terminator() {
                self.out.function.blocks[self.out.block].edges.clone()
            } else {
                Vec::new()
            };
            for edge in &mut edges {
                let pieces = |&arg: &Value| {
                    if self.is_whole(arg) { vec![arg] } else { self.cut(arg, piece_lanes(&self.ty(arg))) }
                };
                edge.args = edge.args.iter().flat_map(pieces).collect();
            }
            if inst.op.is_terminator() {
                self.out.function.blocks[self.out.block].edges = edges;
            }
            self.out.push(inst);
            return Ok(());
        }
        let types: Vec<Type> = inst.args.iter().chain(&inst.results).map(|&value| self.ty(value)).collect();
        let lanes = types.iter().map(piece_lanes).min().expect("it has a vector");
        let result = types.get(inst.args.len());
        match (&inst.op, result) {
            (Op::Undef | Op::Zero, Some(ty)) if ty.as_scalable().is_some_and(|vector| vector.fields > 1) => {
                self.require_whole(inst.results[0])?;
                let tuple = self.tuple_of(ty, inst.op == Op::Zero);
                self.define_whole(inst.results[0], tuple);
            }
            _ if types.iter().any(|ty| ty.as_scalable().is_some_and(|vector| vector.fields > 1)) => {
                return Err(Error::Unsupported("an operation on a whole tuple of vectors".into()));
            }
            (Op::Undef, Some(ty)) => {
                let piece = self.undefined(Type::scalable(ty.lane().clone(), lanes));
                self.define(inst.results[0], lanes, vec![piece; piece_count(ty, lanes)]);
            }
            (&Op::Calc(Calc::Bitcast), Some(ty)) => self.bitcast(inst.args[0], inst.results[0], ty)?,
            (&Op::Calc(calc), _) => {
                let pieces = self.calc(calc.unflagged(), &inst.args, inst.results[0], lanes);
                self.define(inst.results[0], lanes, pieces);
            }
            (&Op::Vector(op), _) if op.touches_memory() => self.access(op, &inst, lanes),
            (&Op::Vector(op), _) => self.across_lanes(op, &inst, lanes)?,
            _ => return Err(Error::Unsupported(format!("`{inst}` on a scalable vector"))),
        }
        Ok(())
    }

    /// The pieces of the result.
    fn calc(&mut self, calc: Calc, args: &[Value], result: Value, lanes: u32) -> Vec<Value> {
        use Calc::*;
        let mut args = args.to_vec();
        // The matcher tries both orders only of integers.
        let is_negated = |value| self.sources.calc(value).is_some_and(|found| found.0 == FNeg);
        let is_splat = |value| self.sources.splat(value).is_some();
        if matches!(calc, FAdd | FMul | FMin | FMax | FEq | Fma)
            && (is_splat(args[0]) || (calc == Fma && is_negated(args[1])))
        {
            args.swap(0, 1);
        }
        let operands: Vec<Vec<Value>> = args.iter().map(|&arg| self.cut(arg, lanes)).collect();
        let ty = Type::scalable(self.ty(result).lane().clone(), lanes);
        let modes = [
            (FloorToS, Some(Rounding::Down)),
            (CeilToS, Some(Rounding::Up)),
            (RoundToS, Some(Rounding::NearestAway)),
            (RintToS, None),
        ];
        let piece = |index: usize| {
            let args: Vec<Value> = operands.iter().map(|pieces| pieces[index]).collect();
            let Some(&(_, mode)) = modes.iter().find(|mode| mode.0 == calc) else {
                return self.out.value(Op::Calc(calc), &args, ty.clone());
            };
            let convert = Draft::new("vfcvt.x.f.v", self.out.lane_bits(args[0]), lanes, &args);
            self.emit(convert.with(|rvv| rvv.rounding = mode.map(|mode| mode as u8)), ty.clone())
        };
        (0..operands[0].len()).map(piece).collect()
    }

    /// A tuple that holds zeros, or anything.
    fn tuple_of(&mut self, ty: &Type, is_zero: bool) -> Value {
        let (undefined, zero) = (self.undefined(ty.clone()), self.out.word(0));
        let register = self.emit(Draft::new("vmv.v.x", 8, 8, &[zero]), Type::scalable(Type::I8, 8));
        let units = if is_zero { ty.class().map_or(0, |class| class.units()) } else { 0 };
        (0..units).fold(undefined, |tuple, unit| self.set(tuple, unit.into(), register))
    }

    fn bitcast(&mut self, value: Value, result: Value, ty: &Type) -> Result<(), Error> {
        let (from, lanes) = (self.ty(value), piece_lanes(ty));
        let pieces = self.cut(value, piece_lanes(&from));
        let piece = Type::scalable(ty.lane().clone(), lanes);
        if pieces.len() != piece_count(ty, lanes) {
            return Err(Error::Unsupported(format!("reinterpreting {from} as {ty}")));
        }
        let pieces = pieces.into_iter().map(|old| self.get(old, 0, piece.clone())).collect();
        self.define(result, lanes, pieces);
        Ok(())
    }

    /// Gives an old value that is a scalar, or that one group holds, its new one.
    pub fn define_whole(&mut self, old: Value, new: Value) {
        self.aliases.set(old, new);
    }

    pub fn define(&mut self, old: Value, lanes: u32, pieces: Vec<Value>) {
        let natural = piece_lanes(&self.ty(old));
        let joined = if lanes == natural { pieces.clone() } else { self.regroup(pieces.clone(), natural) };
        if let [whole] = joined[..] {
            self.define_whole(old, whole);
        }
        self.pieces.extend([((old, lanes), pieces), ((old, natural), joined)]);
    }

    /// An old vector in pieces of so many lanes.
    pub fn cut(&mut self, old: Value, lanes: u32) -> Vec<Value> {
        let ty = self.ty(old);
        if let Some(pieces) = self.pieces.get(&(old, lanes)) {
            return pieces.clone();
        }
        if let Some(scalar) = self.sources.splat(old) {
            return vec![self.splat(scalar, lanes); piece_count(&ty, lanes)];
        }
        let pieces = self.pieces.get(&(old, piece_lanes(&ty))).cloned().unwrap_or(vec![old]);
        self.regroup(pieces, lanes)
    }

    pub fn count_of(&self, old: Value, lanes: u32) -> usize {
        piece_count(self.out.ty(old), lanes)
    }

    /// The same lanes in longer or shorter pieces.
    pub fn regroup(&mut self, pieces: Vec<Value>, lanes: u32) -> Vec<Value> {
        let ty = self.ty(pieces[0]);
        let (old, bits) = (piece_lanes(&ty), self.out.lane_bits(pieces[0]));
        if old == lanes {
            return pieces;
        }
        let piece = Type::scalable(ty.lane().clone(), lanes);
        if bits == 1 {
            let bytes = pieces.into_iter().map(|mask| self.mask_to_bytes(mask)).collect();
            let (bytes, zero) = (self.regroup(bytes, lanes), self.out.word(0));
            return bytes
                .into_iter()
                .map(|bytes| self.emit(Draft::new("vmsne.vx", 8, lanes, &[bytes, zero]), piece.clone()))
                .collect();
        }
        if lanes < old {
            let starts =
                pieces.iter().flat_map(|&whole| (0..old).step_by(lanes as usize).map(move |start| (whole, start)));
            return starts.map(|(whole, start)| self.part(whole, start, &piece)).collect();
        }
        pieces.chunks((lanes / old) as usize).map(|parts| self.join(parts, &piece)).collect()
    }

    fn mask_to_bytes(&mut self, mask: Value) -> Value {
        let (lanes, zero, one) = (piece_lanes(&self.ty(mask)), self.out.int(Type::I8, 0), self.out.word(1));
        let zeros = self.splat(zero, lanes);
        self.emit(Draft::new("vmerge.vxm", 8, lanes, &[zeros, one, mask]), Type::scalable(Type::I8, lanes))
    }

    /// The part of a piece that starts at `vscale` times this lane. One that starts within a register slides down.
    fn part(&mut self, whole: Value, start: u32, ty: &Type) -> Value {
        let bits = self.out.lane_bits(whole);
        let in_register = REGISTER_BITS / bits;
        if start.is_multiple_of(in_register) {
            return self.get(whole, start / in_register, ty.clone());
        }
        let register = self.get(whole, start / in_register, Type::scalable(ty.lane().clone(), in_register));
        let offset = self.scaled((start % in_register).into());
        self.emit(Draft::new("vslidedown.vx", bits, in_register, &[register, offset]), ty.clone())
    }

    fn join(&mut self, parts: &[Value], ty: &Type) -> Value {
        let (bits, lanes) = (self.out.lane_bits(parts[0]), piece_lanes(&self.ty(parts[0])));
        let in_register = REGISTER_BITS / bits;
        let (mut whole, each) = (self.undefined(ty.clone()), (in_register / lanes).max(1));
        for (index, sharers) in (0..).zip(parts.chunks(each as usize)) {
            let mut register = sharers[0];
            for (position, &part) in (1..).zip(&sharers[1..]) {
                let offset = self.scaled(u64::from(position * lanes));
                let slide = Draft::new("vslideup.vx", bits, in_register, &[part, offset]).onto(register);
                register = self.emit(slide, Type::scalable(ty.lane().clone(), in_register));
            }
            whole = self.set(whole, index * each * lanes / in_register, register);
        }
        whole
    }

    pub fn emit(&mut self, draft: Draft, ty: Type) -> Value {
        self.emit_all(draft, Some(ty))[0]
    }

    pub fn emit_all(&mut self, draft: Draft, types: Option<Type>) -> Vec<Value> {
        let args: Vec<_> = draft.inputs.iter().collect();
        self.out.inst(Op::Rvv(draft.rvv.taking(&draft.inputs)), &args, types).to_vec()
    }

    /// `vscale` times a constant.
    pub fn scaled(&mut self, factor: u64) -> Value {
        let bytes = self.out.value(Op::Rvv(Rvv::untyped("vlenb")), &[], Type::I64);
        if factor.is_multiple_of(8) {
            return self.out.calc_with(Calc::Mul, bytes, factor as i64 / 8);
        }
        let scale = self.out.calc_with(Calc::LShr, bytes, 3 - i64::from(factor.trailing_zeros()));
        self.out.calc_with(Calc::Mul, scale, (factor >> factor.trailing_zeros()) as i64)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.out.value(Op::Rvv(Rvv::untyped("undefined")), &[], ty)
    }

    /// The registers of a group from this one on, as a value of another type.
    pub fn get(&mut self, whole: Value, register: u32, ty: Type) -> Value {
        self.out.value(Op::Rvv(Rvv { imm: register as i8, ..Rvv::untyped("get") }), &[whole], ty)
    }

    pub fn set(&mut self, whole: Value, register: u32, part: Value) -> Value {
        let rvv = Rvv { imm: register as i8, has_dest: true, ..Rvv::untyped("set") };
        self.out.value(Op::Rvv(rvv), &[whole, part], self.ty(whole))
    }

    /// A scalar as an instruction takes it. That reads only a lane's bits, so the extension is the one that costs nothing.
    pub fn scalar(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.is_int() { self.out.resize(value, 64, ty == Type::I32) } else { value }
    }

    pub fn splat(&mut self, scalar: Value, lanes: u32) -> Value {
        self.out.splat(&Type::scalable(self.ty(scalar), lanes), scalar)
    }

    /// Each piece's mask, or none if it leaves no lane out.
    pub fn masks(&mut self, mask: Value, lanes: u32) -> Vec<Option<Value>> {
        if self.sources.is_all(mask) {
            return vec![None; self.count_of(mask, lanes)];
        }
        self.cut(mask, lanes).into_iter().map(Some).collect()
    }

    /// How many lanes of one piece a count reaches, or none for all.
    pub fn length(&mut self, count: Value, piece: usize, pieces: usize, lanes: u32) -> Option<Value> {
        if self.sources.is_all(count) {
            return None;
        }
        let mut left = count;
        if piece > 0 {
            let before = self.scaled(piece as u64 * u64::from(lanes));
            left = self.out.calc(Calc::USubSat, &[count, before]);
        }
        // `vsetvli` may give less than a whole group when it is asked for a little more.
        if piece + 1 < pieces {
            let most = self.scaled(lanes.into());
            left = self.out.calc(Calc::UMin, &[left, most]);
        }
        Some(left)
    }
}
