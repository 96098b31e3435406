//! What is known of a function before a change: where each value is defined, used and live.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::points::{Numbering, Point, Points, WRITE, read_of};
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::Opcode;
use eggress_ir::{Block, Objective, Value};
use smallvec::SmallVec;

pub struct Survey {
    pub layout: Numbering,
    /// The read point of the instruction that defines a value. A parameter has that of its block's `receive`.
    pub birth: SecondaryMap<Value, Point>,
    /// The read point of each instruction that uses a value, or that jumps with it. In order, each once.
    pub uses: SecondaryMap<Value, Vec<Point>>,
    /// Values that edges join have the same one.
    pub family: SecondaryMap<Value, Option<Value>>,
    /// Where each value is live, in order.
    live: SecondaryMap<Value, SmallVec<[Points; 1]>>,
}

impl Survey {
    pub fn new(function: &Function, objective: Objective) -> Self {
        let layout = Numbering::new(function, objective);
        let (mut birth, mut uses) = (SecondaryMap::new(), SecondaryMap::<Value, Vec<Point>>::new());
        for (block, data) in &function.blocks {
            data.params.iter().for_each(|&param| birth[param] = read_of(layout.points[block].start));
        }
        for (read, inst) in layout.insts(function) {
            inst.defs().for_each(|value| birth[value] = read);
            for value in inst.uses().chain(passed(function, &layout, read, inst)) {
                if uses[value].last() != Some(&read) {
                    uses[value].push(read);
                }
            }
        }
        let (mut live, mut ends) = (SecondaryMap::new(), SecondaryMap::new());
        for value in function.values.keys() {
            live[value] = live_ranges(&layout, birth[value], &uses[value], &mut ends);
        }
        Self { layout, birth, uses, family: families(function), live }
    }

    /// The values that outlive each block.
    pub fn live_out(&self, function: &Function) -> SecondaryMap<Block, Vec<Value>> {
        let mut live_out = SecondaryMap::<Block, Vec<Value>>::new();
        for (block, data) in &function.blocks {
            live_out[block].extend(data.edges.iter().flat_map(|edge| &edge.args));
        }
        for (value, ranges) in self.live.iter() {
            for points in ranges.iter().filter(|points| !points.is_empty()) {
                let block = self.layout.block_at(points.start);
                live_out[block].extend((points.end == self.layout.points[block].end).then_some(value));
            }
        }
        for values in live_out.values_mut() {
            values.sort_unstable();
            values.dedup();
        }
        live_out
    }

    fn is_live(&self, value: Value, point: Point) -> bool {
        let ranges = &self.live[value];
        ranges.get(ranges.partition_point(|points| points.end <= point)).is_some_and(|points| points.contains(&point))
    }

    /// Whether a value is still needed once the instruction with this read point is about to run.
    pub fn is_live_before(&self, value: Value, read: Point) -> bool {
        self.is_live(value, read - 1)
    }

    pub fn is_live_after(&self, value: Value, read: Point) -> bool {
        self.is_live(value, read + WRITE)
    }
}

/// Traces a value back from its uses to its birth. `ends` is scratch space, which is empty before and after.
fn live_ranges(
    layout: &Numbering,
    birth: Point,
    uses: &[Point],
    ends: &mut SecondaryMap<Block, Option<Point>>,
) -> SmallVec<[Points; 1]> {
    let home = layout.block_at(birth);
    let mut work: SmallVec<[_; 8]> = uses.iter().map(|&read| (layout.block_at(read), read + 1)).collect();
    let mut reached = SmallVec::<[Block; 2]>::new();
    while let Some((block, end)) = work.pop() {
        if ends[block].is_none() {
            reached.push(block);
            let above = layout.cfg.predecessors(block).filter(|_| block != home);
            work.extend(above.map(|above| (above, layout.points[above].end)));
        }
        ends[block] = ends[block].max(Some(end));
    }
    let start = |block| if block == home { birth + WRITE } else { layout.points[block].start };
    let mut ranges: SmallVec<[Points; 1]> =
        reached.into_iter().filter_map(|block| Some(start(block)..ends[block].take()?)).collect();
    ranges.sort_unstable_by_key(|points| points.start);
    ranges
}

/// Names each family by its first value.
fn families(function: &Function) -> SecondaryMap<Value, Option<Value>> {
    let mut joined = SecondaryMap::<Value, SmallVec<[Value; 2]>>::new();
    for edge in function.blocks.values().flat_map(|block| &block.edges) {
        for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
            joined[arg].push(param);
            joined[param].push(arg);
        }
    }
    let (mut family, mut work) = (SecondaryMap::<Value, Option<Value>>::new(), Vec::new());
    for first in function.values.keys() {
        work.push(first);
        while let Some(value) = work.pop() {
            if family[value].is_none() {
                family[value] = Some(first);
                work.extend(&joined[value]);
            }
        }
    }
    family
}

/// The arguments with which an instruction jumps.
pub fn passed<'a>(
    function: &'a Function,
    layout: &Numbering,
    read: Point,
    inst: &Inst,
) -> impl Iterator<Item = Value> + use<'a> {
    let edges = &function.blocks[layout.block_at(read)].edges;
    let jumps = inst.opcode == Opcode::J;
    edges.iter().filter(move |_| jumps).flat_map(|edge| edge.args.iter().copied())
}
