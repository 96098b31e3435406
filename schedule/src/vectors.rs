//! Reorders vector instructions where their groups overflow the file.
//!
//! A few groups fill it, so the order decides how many are spilled. A beam search finds the one with the least excess,
//! summed over its instructions.

use eggress_ir::Value;
use eggress_ir::machine::{Function, Inst, Order};
use eggress_ir::rvv::Trait;
use eggress_ir::target::Effect;
use hashbrown::{HashMap, HashSet};

use crate::survey::Survey;

/// One bit for each instruction of a stretch.
type Set = u128;

const BEAM: usize = 64;

/// A vector value that the stretch defines or reads.
struct Range {
    units: u32,
    definer: Set,
    users: Set,
    outlives: bool,
}

/// Instructions of which none keeps its place.
struct Stretch<'f> {
    insts: &'f [Inst],
    /// All that must come before each.
    ancestors: Vec<Set>,
    ranges: Vec<Range>,
    /// The registers that the values which only pass through leave.
    room: u32,
}

#[derive(Clone, Default)]
struct Partial {
    done: Set,
    order: Vec<usize>,
    excess: u32,
    /// How often `vtype` changes.
    changes: u32,
}

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..Set::BITS as usize).filter(move |index| set >> index & 1 == 1)
}

pub fn touches_memory(inst: &Inst) -> bool {
    inst.rvv()
        .map_or(inst.opcode.info().effect != Effect::Pure, |rvv| rvv.row.is(Trait::Loads) || rvv.row.is(Trait::Stores))
}

fn keeps_place(inst: &Inst) -> bool {
    let is_ordered = matches!(inst.opcode.info().effect, Effect::Ordered | Effect::Terminator);
    let writes_bare = inst.operands.iter().any(|operand| operand.is_def() && operand.value.is_none());
    inst.rvv().is_none() && (is_ordered || writes_bare || !inst.clobbers.is_empty())
}

pub fn order(function: &Function, survey: &Survey, file: u32) -> Order {
    let (mut order, live_out) = (Order::default(), survey.live_out(function));
    for (block, data) in function.blocks.iter().filter(|(_, data)| data.insts.iter().any(|inst| inst.rvv().is_some())) {
        let units = |value: Value| function.values[value].group().map_or(0, |group| u32::from(group.units()));
        let mut live: HashSet<Value> = live_out[block].iter().copied().collect();
        let (mut positions, mut end): (Vec<u32>, _) = ((0..data.insts.len() as u32).collect(), data.insts.len());
        let runs = data.insts.chunk_by(|a, b| !keeps_place(a) && !keeps_place(b));
        for insts in runs.flat_map(|run| run.chunks(Set::BITS as usize)).rev() {
            let start = end - insts.len();
            if let Some(better) = Stretch::new(insts, &live, units, file).best() {
                positions.splice(start..end, better.into_iter().map(|index| (start + index) as u32));
            }
            live.extend(insts.iter().flat_map(Inst::uses));
            insts.iter().flat_map(Inst::defs).for_each(|value| _ = live.remove(&value));
            end = start;
        }
        order.set(block, positions);
    }
    order
}

impl<'f> Stretch<'f> {
    fn new(insts: &'f [Inst], live_after: &HashSet<Value>, units: impl Fn(Value) -> u32, file: u32) -> Self {
        let (mut ranges, mut ancestors, mut last_access) = (HashMap::new(), Vec::<Set>::new(), 0);
        let fresh = |value| Range { units: units(value), definer: 0, users: 0, outlives: live_after.contains(&value) };
        for (index, inst) in insts.iter().enumerate() {
            let mut parents = if touches_memory(inst) { std::mem::replace(&mut last_access, 1 << index) } else { 0 };
            for value in inst.uses() {
                let range = ranges.entry(value).or_insert_with(|| fresh(value));
                (range.users, parents) = (range.users | 1 << index, parents | range.definer);
            }
            ranges.extend(inst.defs().map(|value| (value, Range { definer: 1 << index, ..fresh(value) })));
            ancestors.push(members(parents).fold(parents, |all, parent| all | ancestors[parent]));
        }
        let passing: u32 =
            live_after.iter().filter(|value| !ranges.contains_key(*value)).map(|&value| units(value)).sum();
        let ranges = ranges.into_values().filter(|range| range.units > 0).collect();
        Self { insts, ancestors, ranges, room: file.saturating_sub(passing) }
    }

    fn taken(&self, done: Set) -> u32 {
        let is_live = |range: &&Range| range.definer & !done == 0 && (range.outlives || range.users & !done != 0);
        self.ranges.iter().filter(is_live).map(|range| range.units).sum()
    }

    fn extend(&self, partial: &Partial, index: usize) -> Partial {
        let (rvv, done) = (self.insts[index].rvv(), partial.done | self.ancestors[index] | 1 << index);
        // A result of another width cannot take the place of an operand that dies.
        let is_apart = rvv.is_some_and(|rvv| {
            !rvv.has_dest
                && rvv.operands().sources.iter().any(|&kind| kind.is_vector() && Some(kind) != rvv.row.info().result)
        });
        let results: u32 =
            self.ranges.iter().filter(|range| range.definer == 1 << index).map(|range| range.units).sum();
        let during = self.taken(done).max(if is_apart { self.taken(partial.done) + results } else { 0 });
        let vtype = |index: &usize| {
            self.insts[*index]
                .rvv()
                .filter(|rvv| !rvv.row.is(Trait::RatioOnly) && !rvv.row.is(Trait::NoLength))
                .map(|rvv| (rvv.sew, rvv.lmul))
        };
        let changes = vtype(&index).is_some_and(|new| partial.order.iter().rev().find_map(vtype) != Some(new));
        Partial {
            done,
            order: partial.order.iter().copied().chain(members(done & !partial.done)).collect(),
            excess: partial.excess + during.saturating_sub(self.room),
            changes: partial.changes + u32::from(changes),
        }
    }

    /// `None` unless it is better than the order that there is.
    fn best(&self) -> Option<Vec<usize>> {
        let vectors = (0..self.insts.len())
            .filter(|&index| self.insts[index].rvv().is_some())
            .fold(0, |set: Set, index| set | 1 << index);
        let old = members(vectors).fold(Partial::default(), |partial, index| self.extend(&partial, index));
        let mut beam = Vec::from_iter((old.excess > 0).then(Partial::default));
        for _ in members(vectors) {
            let grow = |partial: &Partial| -> Vec<Partial> {
                let done = partial.done;
                let ready = members(vectors & !done).filter(move |&index| self.ancestors[index] & vectors & !done == 0);
                ready.map(|index| self.extend(partial, index)).collect()
            };
            let (mut next, mut seen): (Vec<Partial>, _) = (beam.iter().flat_map(grow).collect(), HashSet::new());
            next.sort_by_cached_key(|partial| (partial.excess, self.taken(partial.done), partial.changes));
            beam = next.into_iter().filter(|partial| seen.insert(partial.done)).take(BEAM).collect();
        }
        let best = beam.into_iter().next().filter(|best| best.excess < old.excess)?;
        Some(best.order.into_iter().chain((0..self.insts.len()).filter(|index| best.done >> index & 1 == 0)).collect())
    }
}
