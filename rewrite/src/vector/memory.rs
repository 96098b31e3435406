//! Chooses the instructions for loads and stores: contiguous, in segments, strided or indexed.

use eggress_ir::target::Group;
use eggress_ir::typed::{Calc, Inst, VectorOp};
use eggress_ir::{Scalable, Type, Value};

use super::lower::{Draft, Lowerer};

/// What all the instructions for one piece share.
#[derive(Clone, Copy)]
struct Piece {
    bits: u32,
    lanes: u32,
    mask: Option<Value>,
    length: Option<Value>,
}

impl Lowerer<'_, '_> {
    pub fn access(&mut self, op: VectorOp, inst: &Inst, lanes: u32) {
        use VectorOp::*;
        let (address, masks) = (inst.args[0], self.masks(inst.args[1], lanes));
        let given_stride = matches!(op, LoadStrided | StoreStrided).then(|| inst.args[3]);
        let stored = &inst.args[3 + usize::from(given_stride.is_some())..];
        let fields = if stored.is_empty() { &inst.results[..] } else { stored };
        let lane = self.ty(fields[0]).lane().clone();
        let (size, ty) = (lane.size() as i64, Type::scalable(lane, lanes));
        let data: Vec<_> = stored.iter().map(|&field| self.cut(field, lanes)).collect();
        let indexed = matches!(op, Gather | Scatter).then(|| self.base_and_offsets(address, lanes));
        let mut loaded = vec![Vec::new(); inst.results.len()];
        for (index, &mask) in masks.iter().enumerate() {
            let length = self.length(inst.args[2], index, masks.len(), lanes);
            let piece = Piece { bits: size as u32 * 8, lanes, mask, length };
            let data: Vec<_> = data.iter().map(|pieces| pieces[index]).collect();
            let results = if let Some((base, offsets)) = &indexed {
                let (name, offsets) = (if data.is_empty() { "vluxei" } else { "vsoxei" }, offsets[index]);
                let bits = self.out.lane_bits(offsets) as u8;
                let draft = piece.draft(name, data.first(), &[*base, offsets]).with(|rvv| rvv.index_bits = bits);
                self.emit_all(draft, data.is_empty().then(|| ty.clone()))
            } else {
                let stride = given_stride.unwrap_or_else(|| self.out.word(size * fields.len() as i64));
                let before = self.scaled(index as u64 * u64::from(lanes));
                let offset = self.out.calc(Calc::Mul, &[before, stride]);
                let start = if index == 0 { address } else { self.out.calc(Calc::Add, &[address, offset]) };
                let wanted: Vec<_> = fields.iter().map(|&field| self.sources.uses[field] > 0).collect();
                self.run_of_lanes(piece, start, (stride, given_stride.is_none()), &data, &wanted, &ty)
            };
            loaded.iter_mut().zip(results).for_each(|(pieces, result)| pieces.push(result));
        }
        inst.results.iter().zip(loaded).for_each(|(&result, pieces)| self.define(result, lanes, pieces));
    }

    /// Loads the `wanted` fields of a piece, or stores `data`. With `is_dense`, the stride leaves no gap.
    fn run_of_lanes(
        &mut self,
        piece: Piece,
        start: Value,
        (stride, is_dense): (Value, bool),
        data: &[Value],
        wanted: &[bool],
        ty: &Type,
    ) -> Vec<Value> {
        let (way, result) = if data.is_empty() { ('l', Some(ty.clone())) } else { ('s', None) };
        let size = ty.class().map_or(1, |class| class.units());
        let group = u8::try_from(wanted.len()).ok().and_then(|fields| Group::new(size, fields));
        let uses_several = wanted.iter().filter(|&&is_wanted| is_wanted).count() > 1;
        match group {
            _ if is_dense && wanted.len() == 1 => {
                self.emit_all(piece.draft(&format!("v{way}e"), data.first(), &[start]), result)
            }
            Some(group) if uses_several => self.segments(piece, start, data, group, ty),
            _ => {
                let field = |(index, &is_wanted): (usize, &bool)| {
                    if !is_wanted {
                        return vec![self.undefined(ty.clone())];
                    }
                    let address = self.out.offset(start, index as i64 * i64::from(piece.bits / 8));
                    self.emit_all(
                        piece.draft(&format!("v{way}se"), data.get(index), &[address, stride]),
                        result.clone(),
                    )
                };
                wanted.iter().enumerate().flat_map(field).collect()
            }
        }
    }

    fn segments(&mut self, piece: Piece, start: Value, data: &[Value], group: Group, ty: &Type) -> Vec<Value> {
        let tuple =
            Type::Scalable(Scalable { element: ty.lane().clone(), lanes: piece.lanes, fields: group.fields() }.into());
        let registers = (0..group.fields()).map(|field| u32::from(field * group.size()));
        if data.is_empty() {
            let loaded = self.emit(piece.draft("vle", None, &[start]).with(|rvv| rvv.fields = group.fields()), tuple);
            return registers.map(|register| self.get(loaded, register, ty.clone())).collect();
        }
        let undefined = self.undefined(tuple);
        let joined =
            registers.zip(data).fold(undefined, |joined, (register, &field)| self.set(joined, register, field));
        self.emit_all(piece.draft("vse", Some(&joined), &[start]).with(|rvv| rvv.fields = group.fields()), None)
    }

    /// A vector of addresses as one scalar and unsigned offsets, which are narrow if they can be.
    fn base_and_offsets(&mut self, addresses: Value, lanes: u32) -> (Value, Vec<Value>) {
        let (mut base, mut offsets) = (self.out.word(0), addresses);
        while let Some((Calc::Add, &[a, b])) = self.sources.calc(offsets)
            && let Some((scalar, rest)) =
                self.sources.splat(a).map(|a| (a, b)).or_else(|| Some((self.sources.splat(b)?, a)))
        {
            (base, offsets) = (self.out.calc(Calc::Add, &[base, scalar]), rest);
        }
        let (index, shift) = match self.sources.calc(offsets) {
            Some((Calc::Shl, &[index, amount])) if let Some(shift @ 0..8) = self.sources.constant(amount) => {
                (index, shift)
            }
            _ => (offsets, 0),
        };
        let (narrow, multiply) = match self.sources.calc(index) {
            Some((Calc::ZExt, &[narrow])) if self.out.lane_bits(narrow) > 1 => (narrow, "vwmulu.vx"),
            // The machine zero-extends an offset, so a signed one must have all its bits.
            Some((Calc::SExt, &[narrow])) if shift > 0 && self.out.lane_bits(narrow) == 32 => (narrow, "vwmul.vx"),
            _ => return (base, self.cut(offsets, lanes)),
        };
        let (pieces, bits) = (self.cut(narrow, lanes), self.out.lane_bits(narrow));
        if shift == 0 {
            return (base, pieces);
        }
        let (factor, wide) = (self.out.word(1 << shift), Type::scalable(Type::Int(2 * bits), lanes));
        (
            base,
            pieces
                .into_iter()
                .map(|piece| self.emit(Draft::new(multiply, bits, lanes, &[piece, factor]), wide.clone()))
                .collect(),
        )
    }
}

impl Piece {
    fn draft(self, name: &str, data: Option<&Value>, place: &[Value]) -> Draft {
        let sources: Vec<_> = data.into_iter().chain(place).copied().collect();
        Draft::new(name, self.bits, self.lanes, &sources).within(self.mask, self.length)
    }
}
