//! Which slots can be promoted, and into which fields.
//!
//! A slot qualifies if its address only ever has constants added, and serves plain loads, stores, copies and fills
//! within its bounds. It is cut wherever an access begins or ends, so every access covers whole fields.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Block, Slot, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::abi::holds_member_pointer;
use crate::flow::Definitions;
use crate::graph::{FieldId, chunks};

/// A longer copy or fill is cheaper as one than as a value per word.
const MAX_BULK_BYTES: u64 = 256;

/// How many copies in a row may pass on how a slot is cut. Beyond that the code is right, but shifts more.
const PROPAGATION_ROUNDS: usize = 3;

pub struct Field {
    pub offset: u64,
    pub ty: Type,
    /// The blocks that store to it.
    pub writers: Vec<Block>,
}

#[derive(Default)]
pub struct Plan {
    /// How many slots go.
    pub promoted: usize,
    pub fields: PrimaryMap<FieldId, Field>,
    slots: SecondaryMap<Slot, Option<Range<u32>>>,
    addresses: SecondaryMap<Value, Option<(Slot, u64)>>,
}

/// What an instruction does at one of its address operands.
struct Touch {
    operand: usize,
    bytes: u64,
    /// `None` for a copy or a fill.
    ty: Option<Type>,
    writes: bool,
}

/// The byte ranges at which a slot is accessed, each with its type if all agree on one.
type Shapes = BTreeMap<(u64, u64), Option<Type>>;

impl Plan {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut plan = Self::default();
        if function.slots.is_empty() {
            return plan;
        }
        let definitions = Definitions::new(function);
        let mut escapes = SecondaryMap::<Slot, bool>::new();
        let mut accesses = Vec::new();
        let mut copies = Vec::new();
        for &block in cfg.rpo() {
            for inst in &function.blocks[block].insts {
                if let Some(address) = plan.derive(inst, &definitions) {
                    plan.addresses[inst.results[0]] = Some(address);
                    continue;
                }
                let mut touches = touches(function, inst, &definitions);
                let first = accesses.len();
                for (operand, &arg) in inst.args.iter().enumerate() {
                    let Some((slot, offset)) = plan.addresses[arg] else { continue };
                    let room = function.slots[slot].size.checked_sub(offset);
                    match touches.iter().position(|touch| touch.operand == operand && Some(touch.bytes) <= room) {
                        Some(index) => accesses.push((slot, offset, block, touches.swap_remove(index))),
                        None => escapes[slot] = true,
                    }
                }
                if let [(to, at, _, touch), (from, source_at, ..)] = &accesses[first..] {
                    copies.extend(
                        [[(*to, *at), (*from, *source_at)], [(*from, *source_at), (*to, *at)]]
                            .map(|c| (c, touch.bytes)),
                    );
                }
            }
            let on_edges = function.blocks[block].edges.iter().flat_map(|edge| &edge.args);
            on_edges.filter_map(|&arg| plan.addresses[arg]).for_each(|(slot, _)| escapes[slot] = true);
        }
        accesses.retain(|access| !escapes[access.0]);
        copies.retain(|([to, from], _)| !escapes[to.0] && !escapes[from.0]);

        let mut shapes = SecondaryMap::<Slot, Shapes>::new();
        let mut bulk = SecondaryMap::<Slot, Vec<Range<u64>>>::new();
        for (slot, offset, _, touch) in &accesses {
            match &touch.ty {
                Some(ty) => chunks(ty).into_iter().for_each(|(at, ty)| note(&mut shapes[*slot], offset + at, ty)),
                None => bulk[*slot].push(*offset..offset + touch.bytes),
            }
        }
        for &([(to, at), (from, start)], bytes) in (0..PROPAGATION_ROUNDS).flat_map(|_| &copies) {
            let inside =
                shapes[from].range((start, 0)..(start + bytes, 0)).filter(|(range, _)| range.1 <= start + bytes);
            for ((low, high), ty) in inside.map(|(range, ty)| (*range, ty.clone())).collect::<Vec<_>>() {
                shapes[to].entry((low - start + at, high - start + at)).or_insert(ty);
            }
        }
        for slot in function.slots.keys().filter(|&slot| !escapes[slot]) {
            let first = plan.fields.len() as u32;
            plan.cut(&shapes[slot], &bulk[slot]);
            plan.slots[slot] = Some(first..plan.fields.len() as u32);
            plan.promoted += 1;
        }
        for (slot, offset, block, touch) in accesses.into_iter().filter(|access| access.3.writes) {
            for field in plan.overlapping(slot, offset, touch.bytes) {
                plan.fields[field].writers.push(block);
            }
        }
        plan
    }

    /// The slot and offset that an instruction's result is the address of.
    fn derive(&self, inst: &Inst, definitions: &Definitions) -> Option<(Slot, u64)> {
        let add = |base: Value, constant| {
            let (slot, offset) = self.addresses[base]?;
            Some((slot, offset.wrapping_add(definitions.constant(constant)?)))
        };
        match (&inst.op, &inst.args[..]) {
            (&Op::SlotAddress(slot), _) => Some((slot, 0)),
            (Op::Calc(Calc::Add | Calc::AddNsw), &[a, b]) => add(a, b).or_else(|| add(b, a)),
            _ => None,
        }
    }

    /// Adds one slot's fields.
    fn cut(&mut self, shapes: &Shapes, bulk: &[Range<u64>]) {
        // By how much the number of accesses that cover a byte changes at each cut.
        let mut cuts = BTreeMap::<u64, i64>::new();
        for (start, end) in shapes.keys().copied().chain(bulk.iter().map(|range| (range.start, range.end))) {
            *cuts.entry(start).or_default() += 1;
            *cuts.entry(end).or_default() -= 1;
        }
        let mut covering = 0;
        for ((&(mut start), change), &end) in cuts.iter().zip(cuts.keys().skip(1)) {
            covering += change;
            while covering > 0 && start < end {
                let exact = shapes.get(&(start, end)).cloned().flatten();
                let ty = exact.unwrap_or_else(|| Type::Int((end.min(start / 8 * 8 + 8) - start) as u32 * 8));
                let offset = start;
                start += ty.store_size();
                self.fields.push(Field { offset, ty, writers: Vec::new() });
            }
        }
    }

    /// The promoted slot that a value points into, and the offset.
    pub fn address(&self, value: Value) -> Option<(Slot, u64)> {
        self.addresses[value].filter(|&(slot, _)| self.slots[slot].is_some())
    }

    /// The fields that lie in a range of a promoted slot.
    pub fn overlapping(&self, slot: Slot, offset: u64, bytes: u64) -> impl DoubleEndedIterator<Item = FieldId> + use<> {
        let all = self.slots[slot].clone().unwrap_or_default();
        let fields = &self.fields.values().as_slice()[all.start as usize..all.end as usize];
        let index = |at: u64| all.start + fields.partition_point(|field| field.offset < at) as u32;
        (index(offset)..index(offset + bytes)).map(FieldId::from_u32)
    }
}

fn note(shapes: &mut Shapes, offset: u64, ty: Type) {
    let agreed = shapes.entry((offset, offset + ty.store_size())).or_insert_with(|| Some(ty.clone()));
    agreed.take_if(|agreed| *agreed != ty);
}

/// The accesses of an instruction that promotion can take over.
fn touches(function: &Function, inst: &Inst, definitions: &Definitions) -> SmallVec<[Touch; 2]> {
    let typed = |value: Value, writes| {
        let ty = &function.values[value];
        // A member pointer has no bits before `abi`.
        let touch = Touch { operand: 0, bytes: ty.store_size(), ty: Some(ty.clone()), writes };
        if holds_member_pointer(ty) { SmallVec::new() } else { smallvec![touch] }
    };
    let bulk = |operands: usize| {
        let bytes = definitions.constant(inst.args[2]).filter(|&bytes| bytes <= MAX_BULK_BYTES);
        (0..operands)
            .filter_map(|operand| Some(Touch { operand, bytes: bytes?, ty: None, writes: operand == 0 }))
            .collect()
    };
    match inst.op {
        Op::Load(access) if access.is_plain() => typed(inst.results[0], false),
        Op::Store(access) if access.is_plain() => typed(inst.args[1], true),
        Op::MemCopy { destination, source, .. } if destination.is_plain() && source.is_plain() => bulk(2),
        Op::MemSet(access) if access.is_plain() => bulk(1),
        _ => SmallVec::new(),
    }
}
