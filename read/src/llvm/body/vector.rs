//! The intrinsics that LLVM's vectorisers write, as [`VectorOp`]s.
//!
//! Those operations take only scalable vectors. One of a fixed length gets into and out of such a vector through memory.

use eggress_ir::typed::{Access, Calc, Op, VectorOp};
use eggress_ir::{Type, Value};

use super::Translator;
use super::call::CallSite;
use super::intrinsics::wrong_types;
use crate::Result;
use crate::llvm::operation::Kind;

/// The count that stands for every lane.
const ALL: i64 = -1;

/// Whether this module reads the intrinsic.
pub fn concerns(name: &str, site: &CallSite) -> bool {
    let name = name.strip_prefix("experimental.").unwrap_or(name);
    let is_scalable = || site.args.iter().map(|arg| &arg.operand.ty).chain(&site.result).any(Type::holds_scalable);
    matches!(name, "vscale" | "get.vector.length" | "get.active.lane.mask" | "stepvector" | "cttz.elts")
        || name.starts_with("vp.")
        || name.starts_with("masked.")
        || (name.starts_with("vector.") && is_scalable())
}

/// One call, as it is being read.
struct Reading<'c, 's> {
    site: &'c CallSite<'s>,
    /// With each vector in a scalable one.
    args: Vec<Value>,
    results: Vec<Type>,
    /// The lanes of its vectors, if that is a constant, or else [`ALL`].
    lanes: i64,
}

impl<'s> Translator<'_, 's> {
    /// `extractelement`, `insertelement` or a splat by `shufflevector`.
    pub fn scalable_lanes(&mut self, kind: &Kind, mut args: Vec<Value>, ty: Type) -> Value {
        let last = args.pop().expect("each has a second operand");
        if let Kind::Shuffle(_) = kind {
            let first = self.out.word(0);
            let lane = self.out.value(Op::Vector(VectorOp::Extract), &[args[0], first], ty.lane().clone());
            return self.out.splat(&ty, lane);
        }
        args.push(self.word_of(last));
        self.out.value(Op::Vector(if args.len() == 2 { VectorOp::Extract } else { VectorOp::Insert }), &args, ty)
    }

    /// A constant stays one, for the operations that need that.
    fn word_of(&mut self, value: Value) -> Value {
        let last = self.out.function.blocks[self.out.block].insts.iter().rev().take(8);
        let constant = last
            .filter(|inst| inst.results[..] == [value])
            .find_map(|inst| if let Op::Const(bits) = inst.op { Some(bits) } else { None });
        if let Some(bits) = constant { self.out.word(bits as i64) } else { self.out.resize_to_word(value, false) }
    }

    pub fn vector_intrinsic(&mut self, name: &str, site: &CallSite<'s>) -> Result<Option<Value>> {
        let name = name.strip_prefix("experimental.").unwrap_or(name);
        let result = site.result.as_ref().map(Type::as_value);
        let types = || site.args.iter().map(|arg| &arg.operand.ty).chain(&result);
        let is_usable = |ty: &Type| !matches!(ty, Type::Vector(_)) || ty.lane().is_vector_lane();
        if !self.out.function.target.has_vectors() || !types().all(is_usable) {
            return Err(self.unknown_intrinsic(site));
        }
        let lanes = types().find(|ty| matches!(ty, Type::Vector(_))).map_or(ALL, |ty| ty.member_count() as i64);
        let args = self.values(site.args.iter().map(|arg| &arg.operand))?;
        let args = args.into_iter().map(|arg| self.make_scalable(arg)).collect();
        let results = match &result {
            Some(ty @ Type::Record(_)) => ty.members().map(|(member, _)| member).collect(),
            _ => result.iter().map(Type::container).collect(),
        };
        let values = self.vector_values(name, Reading { site, args, results, lanes })?;
        Ok(match (result, &values[..]) {
            (Some(ty @ Type::Vector(_)), &[only]) => Some(self.make_fixed(only, &ty)),
            (Some(ty @ Type::Int(bits)), &[only]) if self.ty(only).is_int() && self.ty(only) != ty => {
                Some(self.out.resize(only, bits, false))
            }
            (Some(ty @ Type::Record(_)), _) if values.len() as u64 == ty.member_count() => {
                Some(self.out.value(Op::Pack, &values, ty))
            }
            _ => values.first().copied(),
        })
    }

    fn make_scalable(&mut self, value: Value) -> Value {
        let Type::Vector(lanes) = self.ty(value) else { return value };
        let is_mask = lanes.element == Type::I1;
        let stored = if is_mask { self.out.resize(value, 8, false) } else { value };
        let ty = self.ty(stored).container();
        let place = [self.out.spill(stored), self.out.int(ty.with_lane(Type::I1), 1), self.out.word(lanes.len as i64)];
        let loaded = self.out.value(Op::Vector(VectorOp::Load), &place, ty);
        if is_mask { self.out.calc_with(Calc::Ne, loaded, 0) } else { loaded }
    }

    fn make_fixed(&mut self, value: Value, ty: &Type) -> Value {
        let stored = if *ty.lane() == Type::I1 { self.out.resize(value, 8, false) } else { value };
        let (whole, in_memory) = (self.ty(stored), ty.with_lane(self.ty(stored).lane().clone()));
        let address = self.out.temporary(in_memory.size(), in_memory.align());
        let (mask, count) = (self.out.int(whole.with_lane(Type::I1), 1), self.out.word(ty.member_count() as i64));
        self.out.effect(Op::Vector(VectorOp::Store), &[address, mask, count, stored]);
        let loaded = self.out.load(in_memory.clone(), address, Access::aligned(in_memory.align()));
        self.out.convert_lanes(Calc::Trunc, loaded, ty.lane().clone())
    }

    /// Appends an operation, if it takes these types.
    fn checked(
        &mut self,
        call: &Reading<'_, 's>,
        op: VectorOp,
        args: &[Value],
        results: &[Type],
    ) -> Result<Vec<Value>> {
        let types: Vec<&Type> = args.iter().map(|&arg| self.out.ty(arg)).collect();
        if !op.accepts(&types, &results.iter().collect::<Vec<_>>()) {
            return Err(wrong_types(call.site));
        }
        Ok(self.out.inst(Op::Vector(op), args, results.to_vec()).to_vec())
    }

    /// An integer argument as a word. Any other is left for the operation to refuse.
    fn count(&mut self, value: Value) -> Value {
        if self.ty(value).is_int() { self.word_of(value) } else { value }
    }

    fn vector_values(&mut self, name: &str, mut call: Reading<'_, 's>) -> Result<Vec<Value>> {
        use VectorOp::*;
        // Up to LLVM 21, a masked access has its alignment among its arguments.
        let alignment_at = 1 + usize::from(call.results.is_empty());
        if name.starts_with("masked.") && call.args.len() == 4 {
            call.args.remove(alignment_at);
        }
        self.require_aligned(&call)?;
        let (args, results, word) = (call.args.clone(), &call.results[..], [Type::I64]);
        let all = self.out.word(call.lanes);
        let (op, args) = match (name, &args[..]) {
            ("vscale", []) => return self.checked(&call, Scale, &[], &word),
            ("get.vector.length", &[wanted, lanes, _])
                if call.site.args[2].operand.literal().is_some_and(|is_scalable| is_scalable != 0) =>
            {
                let args = [self.count(wanted), self.count(lanes)];
                return self.checked(&call, Length, &args, &word);
            }
            ("cttz.elts", &[mask, _]) if call.lanes == ALL => return self.checked(&call, FirstSet, &[mask], &word),
            ("get.active.lane.mask", &[base, end])
                if results.len() == 1 && self.ty(base).is_int() && self.ty(base) == self.ty(end) =>
            {
                let [base, end] = [base, end].map(|bound| self.word_of(bound));
                let ty = results[0].with_lane(Type::I64);
                let (step, left) = (
                    self.checked(&call, Step, &[], std::slice::from_ref(&ty))?[0],
                    self.out.calc(Calc::USubSat, &[end, base]),
                );
                let left = self.out.splat(&ty, left);
                return Ok(vec![self.out.calc(Calc::Ult, &[step, left])]);
            }
            ("stepvector", []) => (Step, Vec::new()),
            ("vp.load", &[address, mask, count]) => (Load, vec![address, mask, self.count(count)]),
            ("vp.gather", &[address, mask, count]) => (Gather, vec![address, mask, self.count(count)]),
            ("vp.store", &[data, address, mask, count]) => (Store, vec![address, mask, self.count(count), data]),
            ("vp.scatter", &[data, address, mask, count]) => (Scatter, vec![address, mask, self.count(count), data]),
            ("vp.strided.load", &[address, stride, mask, count]) if self.ty(stride).is_int() => {
                (LoadStrided, vec![address, mask, self.count(count), self.out.resize_to_word(stride, true)])
            }
            ("vp.strided.store", &[data, address, stride, mask, count]) if self.ty(stride).is_int() => {
                (StoreStrided, vec![address, mask, self.count(count), self.out.resize_to_word(stride, true), data])
            }
            ("masked.load" | "masked.gather", &[address, mask, otherwise]) => {
                let op = if name == "masked.load" { Load } else { Gather };
                let loaded = self.checked(&call, op, &[address, mask, all], results)?;
                (Merge, vec![mask, loaded[0], otherwise, all])
            }
            ("masked.store", &[data, address, mask]) => (Store, vec![address, mask, all, data]),
            ("masked.scatter", &[data, address, mask]) => (Scatter, vec![address, mask, all, data]),
            ("vp.merge", &[mask, then, otherwise, count]) => (Merge, vec![mask, then, otherwise, self.count(count)]),
            ("vp.select", &[mask, then, otherwise, _]) => (Merge, vec![mask, then, otherwise, all]),
            ("vp.splat", &[lane, _, _]) => (Splat, vec![lane]),
            ("vp.reverse", &[vector, _, count]) => (Reverse, vec![vector, self.count(count)]),
            ("vector.reverse", &[vector]) => (Reverse, vec![vector, all]),
            ("vp.splice", &[first, second, start, _, count, _]) => {
                let count = self.count(count);
                (Splice, vec![first, second, self.splice_start(&call, start, count)?, count])
            }
            ("vector.splice", &[first, second, start])
                if let Some(lanes) = self.ty(first).as_scalable().map(|vector| vector.lanes) =>
            {
                let count = self.out.scaled(lanes.into());
                (Splice, vec![first, second, self.splice_start(&call, start, count)?, count])
            }
            ("vector.extract", &[whole, _]) if call.lanes != ALL && call.site.args[1].operand.literal() == Some(0) => {
                return Ok(vec![whole]);
            }
            ("vector.insert", &[whole, part, _])
                if call.lanes != ALL && call.site.args[2].operand.literal() == Some(0) =>
            {
                let (ty, start) = (self.ty(whole), self.out.word(0));
                let is_longer = self.ty(part).size() > ty.size();
                let (op, args) =
                    if is_longer { (ExtractPart, &[part, start][..]) } else { (InsertPart, &[whole, part, start][..]) };
                let resized = self.checked(&call, op, args, std::slice::from_ref(&ty))?[0];
                (Merge, vec![self.out.int(ty.with_lane(Type::I1), 1), resized, whole, all])
            }
            ("vector.extract", &[whole, start]) if call.lanes == ALL => (ExtractPart, vec![whole, self.count(start)]),
            ("vector.insert", &[whole, part, start]) if call.lanes == ALL => {
                (InsertPart, vec![whole, part, self.count(start)])
            }
            _ if name.starts_with("vector.interleave") => (Interleave, args),
            _ if name.starts_with("vector.deinterleave") => (Deinterleave, args),
            _ if let Some((way, operation)) = name.split_once(".reduce.") => {
                return self.reduce(&call, operation, way == "vp");
            }
            (_, [operands @ .., _, _]) if let Some(calc) = self.predicated(name, operands, results) => {
                // The lanes that are turned off are poison, and no vector operation traps.
                return Ok(vec![self.out.calc(calc, operands)]);
            }
            _ => return Err(self.unknown_intrinsic(call.site)),
        };
        self.checked(&call, op, &args, results)
    }

    /// The operation of an intrinsic such as `vp.sdiv`.
    fn predicated(&self, name: &str, operands: &[Value], results: &[Type]) -> Option<Calc> {
        use eggress_ir::typed::Shape;
        let (calc, [result]) = (Calc::from_name(name.strip_prefix("vp.")?)?, results) else { return None };
        let suits = if result.lane().is_int() { Shape::Int } else { Shape::Float };
        let are_alike =
            operands.len() == calc.arity() && operands.iter().all(|&operand| self.out.ty(operand) == result);
        (calc.shape() == suits && are_alike && result.is_scalable()).then_some(calc)
    }

    /// A vector access traps unless its lanes are aligned.
    fn require_aligned(&self, call: &Reading<'_, 's>) -> Result<()> {
        let data = call.results.first().or(call.args.first().map(|&first| self.out.ty(first)));
        let stated = call.site.args.iter().find_map(|arg| arg.attributes.align);
        if stated.zip(data).is_some_and(|(align, data)| align < data.lane().align())
            && !self.out.function.target.fast_unaligned
        {
            return Err(call.site.span.unsupported("a predicated access to misaligned lanes"));
        }
        Ok(())
    }

    /// A negative offset counts from the end of the first vector.
    fn splice_start(&mut self, call: &Reading<'_, 's>, offset: Value, count: Value) -> Result<Value> {
        let literal =
            call.site.args[2].operand.literal().filter(|_| self.ty(offset).is_int() && self.ty(count).is_int());
        let offset = literal.ok_or_else(|| wrong_types(call.site))?;
        Ok(if offset < 0 { self.out.offset(count, offset) } else { self.out.word(offset) })
    }

    fn reduce(&mut self, call: &Reading<'_, 's>, operation: &str, is_predicated: bool) -> Result<Vec<Value>> {
        let op = VectorOp::from_name(&format!("vector.reduce_{operation}"))
            .ok_or_else(|| self.unknown_intrinsic(call.site))?;
        let ([lane], Some(&vector)) =
            (&call.results[..], call.args.iter().find(|&&arg| self.out.ty(arg).is_scalable()))
        else {
            return Err(wrong_types(call.site));
        };
        if self.ty(vector).lane() != lane {
            return Err(wrong_types(call.site));
        }
        let args = match call.args[..] {
            [start, vector, mask, count] if is_predicated => vec![start, vector, mask, self.count(count)],
            [start, vector] => vec![start, vector],
            _ => vec![self.out.neutral(op, lane), vector],
        };
        self.checked(call, op, &args, &call.results)
    }
}
