//! Reorders vector instructions where their groups overflow the file.
//!
//! A few groups fill it, so the order decides how many are spilled. Each register by which the excess over the file grows
//! must be stored and loaded again, and a beam search finds the order in which it grows least.

use eggress_ir::Value;
use eggress_ir::machine::{Function, Inst, Order};
use eggress_ir::rvv::Trait;
use eggress_ir::target::Effect;
use hashbrown::{HashMap, HashSet};

use crate::survey::Survey;

/// One bit for each instruction of a stretch.
type Set = u128;

const BEAM: usize = 128;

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
    /// The registers that do not fit, after the last instruction.
    excess: u32,
    /// By how much that has grown in all.
    spilled: u32,
    /// The last `vtype`, and how often it has changed.
    vtype: Option<(u8, i8)>,
    changes: u32,
    /// The registers that are live.
    taken: u32,
}

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..Set::BITS as usize).filter(move |index| set >> index & 1 == 1)
}

/// Whether an instruction that [can move](keeps_place) touches memory, and then whether it may pass another that loads.
fn access(inst: &Inst) -> Option<bool> {
    match (inst.rvv(), inst.opcode.info().effect) {
        (Some(rvv), _) => (!rvv.is_pure()).then_some(rvv.row.is(Trait::Loads)),
        (_, Effect::Pure) => None,
        (_, effect) => Some(effect == Effect::Load && inst.plain.is_some()),
    }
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
        let (mut ranges, mut ancestors) = (HashMap::new(), Vec::<Set>::new());
        let (mut accesses, mut last_store): (Set, Set) = (0, 0);
        let fresh = |value| Range { units: units(value), definer: 0, users: 0, outlives: live_after.contains(&value) };
        for (index, inst) in insts.iter().enumerate() {
            let mut parents = 0;
            if let Some(only_loads) = access(inst) {
                parents = if only_loads { last_store } else { accesses };
                (accesses, last_store) = (accesses | 1 << index, if only_loads { last_store } else { 1 << index });
            }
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

    /// The registers that an instruction's result needs while its sources are still there, given what is done once it has run.
    fn beside_sources(&self, index: usize, done: Set) -> u32 {
        let Some(rvv) = self.insts[index].rvv().filter(|rvv| !rvv.has_dest) else { return 0 };
        let unlike = || {
            rvv.operands().sources.into_iter().filter(|&kind| kind.is_vector() && Some(kind) != rvv.row.info().result)
        };
        if unlike().next().is_none() && !rvv.row.is(Trait::Apart) {
            return 0;
        }
        let own = |range: &&Range| range.definer == 1 << index;
        let dies = |range: &&Range| range.users >> index & 1 == 1 && !range.outlives && range.users & !done == 0;
        let can_share = unlike().any(|kind| rvv.overlap(kind).is_some());
        let shared = self.ranges.iter().filter(dies).map(|range| range.units).max().filter(|_| can_share);
        self.ranges.iter().filter(own).map(|range| range.units).sum::<u32>().saturating_sub(shared.unwrap_or(0))
    }

    /// Runs one more vector instruction, after the scalar ones that it needs.
    fn extend(&self, partial: &Partial, index: usize) -> Partial {
        let done = partial.done | self.ancestors[index] | 1 << index;
        let taken = self.taken(done);
        let peak = taken.max(self.taken(partial.done) + self.beside_sources(index, done));
        let typed = self.insts[index].rvv().filter(|rvv| !rvv.row.is(Trait::RatioOnly) && !rvv.row.is(Trait::NoLength));
        let vtype = typed.map(|rvv| (rvv.sew, rvv.lmul)).or(partial.vtype);
        Partial {
            done,
            order: partial.order.iter().copied().chain(members(done & !partial.done)).collect(),
            excess: taken.saturating_sub(self.room),
            spilled: partial.spilled + peak.saturating_sub(self.room + partial.excess),
            vtype,
            changes: partial.changes + u32::from(vtype != partial.vtype),
            taken,
        }
    }

    /// `None` unless it is better than the order that there is.
    fn best(&self) -> Option<Vec<usize>> {
        let vectors = (0..self.insts.len())
            .filter(|&index| self.insts[index].rvv().is_some())
            .fold(0, |set: Set, index| set | 1 << index);
        let old = members(vectors).fold(Partial::default(), |partial, index| self.extend(&partial, index));
        let mut beam = Vec::from_iter((old.spilled > 0).then(Partial::default));
        for _ in members(vectors) {
            let grow = |partial: &Partial| -> Vec<Partial> {
                let done = partial.done;
                let ready = members(vectors & !done).filter(move |&index| self.ancestors[index] & vectors & !done == 0);
                ready.map(|index| self.extend(partial, index)).collect()
            };
            let (mut next, mut seen): (Vec<Partial>, _) = (beam.iter().flat_map(grow).collect(), HashSet::new());
            next.sort_by_key(|partial| (partial.spilled, partial.taken, partial.changes));
            beam = next.into_iter().filter(|partial| seen.insert(partial.done)).take(BEAM).collect();
        }
        let best = beam.into_iter().next().filter(|best| best.spilled < old.spilled)?;
        Some(best.order.into_iter().chain((0..self.insts.len()).filter(|index| best.done >> index & 1 == 0)).collect())
    }
}
