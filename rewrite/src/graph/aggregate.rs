//! The rules on aggregates that no pattern can state, because they walk a type's layout or take any number of operands.
//! `aggregates.rules` has the others.
//!
//! Promotion, the calling convention and legalisation all state their needs as `Extract`, `Slice` and `Assemble`, so
//! what one of them packs, another's unpacking cancels.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::typed::{Calc, Op};

use super::{Graph, Ids, Kind, Lowered, Node};

/// A value and the bit at which it lies.
pub type Piece = (Id, u64);

/// Every lane of a vector gets extracted, and each would walk past the insertions of all the others.
const PACKED_CHAIN: usize = 32;

impl Graph {
    pub fn slice(&mut self, value: Id, bit: u64, ty: Type) -> Id {
        if bit == 0 && *self.ty(value) == ty { value } else { self.add(Kind::Slice(bit), ty, &[value]) }
    }

    /// The pieces are in order and do not overlap.
    pub fn assemble(&mut self, pieces: &[Piece], ty: Type) -> Id {
        match *pieces {
            [(only, 0)] if *self.ty(only) == ty => only,
            _ => {
                let values: Ids = pieces.iter().map(|piece| piece.0).collect();
                self.add(Kind::Assemble(pieces.iter().map(|piece| piece.1).collect()), ty, &values)
            }
        }
    }
}

/// A longer chain of inserts is passed in one step, where the pattern would add a node for each.
const LONG_CHAIN: usize = 4;

/// A shortcut that comes before the patterns.
pub fn skip_inserts(graph: &mut Graph, node: &Node) -> Lowered {
    let Kind::Op(Op::Extract(index)) = node.kind else { return None };
    let (mut aggregate, mut skipped) = (node.args[0], 0);
    while let Node { kind: Kind::Op(Op::Insert(other)), args, .. } = graph.definition(aggregate)
        && *other != index
    {
        (aggregate, skipped) = (args[0], skipped + 1);
        if skipped == PACKED_CHAIN && matches!(graph.ty(aggregate), Type::Vector(_)) {
            return Some(("extract-inserts", pack_inserts(graph, node.args[0])[index as usize]));
        }
    }
    (skipped > LONG_CHAIN).then(|| ("extract-inserts", graph.extract(aggregate, index)))
}

/// What is left when no pattern applies.
pub fn lower_aggregate(graph: &mut Graph, node: &Node) -> Lowered {
    match &node.kind {
        &Kind::Op(Op::Extract(index)) => {
            let aggregate = graph.definition(node.args[0]);
            (aggregate.kind == Kind::Op(Op::Pack)).then(|| ("extract-pack", aggregate.args[index as usize]))
        }
        Kind::Slice(_) if !node.ty.is_aggregate() && !graph.ty(node.args[0]).is_aggregate() => None,
        &Kind::Slice(bit) => Some(slice(graph, node.args[0], bit, &node.ty)),
        Kind::Assemble(bits) => {
            let pieces: Vec<Piece> = node.args.iter().copied().zip(bits.iter().copied()).collect();
            Some(("assemble", read(graph, &pieces, 0, &node.ty)))
        }
        _ => None,
    }
}

/// The lanes of a vector that a chain of insertions has built. The vector becomes their `Pack`.
fn pack_inserts(graph: &mut Graph, vector: Id) -> Ids {
    let (ty, definition) = (graph.ty(vector).clone(), graph.class(vector).definition);
    let (mut inserted, mut base) = (vec![None; ty.member_count() as usize], vector);
    while let Node { kind: Kind::Op(Op::Insert(index)), args, .. } = graph.definition(base) {
        inserted[*index as usize].get_or_insert(args[1]);
        base = args[0];
    }
    let lanes: Ids =
        (0..).zip(inserted).map(|(index, lane)| lane.unwrap_or_else(|| graph.extract(base, index))).collect();
    let pack = graph.op(Op::Pack, ty, &lanes);
    graph.unite("extract-inserts", definition, pack);
    lanes
}

/// How many bits of memory a value covers.
fn extent(ty: &Type) -> u64 {
    ty.bits().map_or_else(|| ty.size() * 8, u64::from)
}

fn has_padding(ty: &Type) -> bool {
    if let (Type::Vector(_) | Type::Array(_), Some((member, _))) = (ty, ty.member(0)) {
        // All are alike, and this is asked for each of them.
        return extent(&member) * ty.member_count() < extent(ty) || has_padding(&member);
    }
    ty.is_aggregate()
        && (ty.members().map(|(member, _)| extent(&member)).sum::<u64>() < extent(ty)
            || ty.members().any(|(member, _)| has_padding(&member)))
}

fn slice(graph: &mut Graph, value: Id, bit: u64, ty: &Type) -> (&'static str, Id) {
    let whole = graph.ty(value).clone();
    if !whole.is_aggregate() {
        return ("slice-into-members", read(graph, &[(value, 0)], bit, ty));
    }
    // What arrives in a register and leaves in a register of the same shape need not be unpacked in between.
    // Not so with padding: the value does not determine such a register, so equal values would equate unequal ones.
    let same_piece = graph.nodes(value).iter().find_map(|node| {
        let Kind::Assemble(bits) = &node.kind else { return None };
        Some(node.args[bits.binary_search(&bit).ok()?]).filter(|&piece| graph.ty(piece) == ty)
    });
    if let Some(piece) = same_piece.filter(|_| bit + extent(ty) <= extent(&whole) && !has_padding(&whole)) {
        return ("slice-assemble", piece);
    }
    // Members lie in order, so the first that matters is found by bisection.
    let member = |index| whole.member(index).expect("the index is in range");
    let (mut first, mut end) = (0, whole.member_count());
    while first < end {
        let middle = (first + end) / 2;
        let (ty, start) = member(middle);
        if start + extent(&ty) <= bit { first = middle + 1 } else { end = middle }
    }
    let touched = (first..whole.member_count()).take_while(|&index| member(index).1 < bit + extent(ty));
    let pieces: Vec<Piece> = touched.map(|index| (graph.extract(value, index as u32), member(index).1)).collect();
    ("slice-members", read(graph, &pieces, bit, ty))
}

/// The value of type `ty` at `bit`, in memory that holds `pieces`.
fn read(graph: &mut Graph, pieces: &[Piece], bit: u64, ty: &Type) -> Id {
    let end = bit + extent(ty);
    let pieces = &pieces[pieces.partition_point(|&(piece, start)| start + extent(graph.ty(piece)) <= bit)..];
    let pieces = &pieces[..pieces.partition_point(|&(_, start)| start < end)];
    if let [(only, start)] = *pieces {
        let inside = start <= bit && end <= start + extent(graph.ty(only));
        if (start, graph.ty(only)) == (bit, ty) || (inside && graph.ty(only).is_aggregate()) {
            return graph.slice(only, bit - start, ty.clone());
        }
    }
    if ty.is_aggregate() {
        let members: Ids = ty.members().map(|(member, offset)| read(graph, pieces, bit + offset, &member)).collect();
        return graph.op(Op::Pack, ty.clone(), &members);
    }
    let width = (end - bit) as u32;
    let mut sum = None;
    for &(piece, start) in pieces.iter() {
        let (low, high) = (start.max(bit), end.min(start + extent(graph.ty(piece))));
        if low == high {
            continue;
        }
        let overlap = (high - low) as u32;
        let part = if graph.ty(piece).is_aggregate() {
            graph.slice(piece, low - start, Type::Int(overlap))
        } else {
            let bits = graph.bitcast(piece, Type::Int(graph.bits(piece)));
            let shifted = shift(graph, Calc::LShr, bits, low - start);
            graph.resize(shifted, overlap, false)
        };
        let part = graph.resize(part, width, false);
        let part = shift(graph, Calc::Shl, part, low - bit);
        sum = Some(sum.map_or(part, |sum| graph.calc(Calc::Or, &[sum, part])));
    }
    let sum = sum.unwrap_or_else(|| graph.int(Type::Int(width), 0));
    graph.bitcast(sum, ty.clone())
}

fn shift(graph: &mut Graph, calc: Calc, value: Id, amount: u64) -> Id {
    if amount == 0 { value } else { graph.with_constant(calc, value, amount as i64) }
}

/// The scalars that cover a type's bytes, apart from padding, each with its byte offset. Members that share a byte,
/// or do not fill their last one, come as one integer.
pub fn chunks(ty: &Type) -> Vec<(u64, Type)> {
    fn walk(ty: &Type, bit: u64, out: &mut Vec<(u64, Type)>) {
        if ty.is_aggregate() {
            return ty.members().for_each(|(member, offset)| walk(&member, bit + offset, out));
        }
        let (mut start, end) = (bit / 8, (bit + extent(ty)).div_ceil(8));
        if let Some((shared, _)) = out.pop_if(|(offset, last)| *offset + last.store_size() > start) {
            start = shared;
        }
        let bits = (end - start) * 8;
        out.push((start, if bits == extent(ty) { ty.clone() } else { Type::Int(bits as u32) }));
    }
    let mut out = Vec::new();
    walk(ty, 0, &mut out);
    out
}
