//! Moves instructions within their blocks where that can only lower the pressure.
//!
//! One whose inputs all live on anyway sinks to its first use. One that is the last use of two inputs rises to where
//! they were last needed before.

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::machine::points::{Point, read_of};
use eggress_ir::machine::{Function, Inst};

use crate::is_movable;
use crate::survey::Survey;

pub fn lower_pressure(function: &mut Function, survey: &Survey) {
    let mut has_sunk = SecondaryMap::<Value, bool>::new();
    for (block, data) in function.blocks.iter_mut() {
        let points = &survey.layout.points[block];
        let mut placed = Vec::with_capacity(data.insts.len());
        // Read points are three apart, so there is a place just before each and just after it.
        for (read, inst) in survey.layout.reads(block, data.insts.len()).zip(data.insts.drain(..)) {
            let Some(result) = inst.defs().next().filter(|_| is_movable(&inst) && inst.uses().next().is_some()) else {
                placed.push((read, inst));
                continue;
            };
            let terminator = read_of(points.end - 1);
            let first_use = survey.uses[result].first().map_or(read, |&first| first.min(terminator));
            has_sunk[result] = first_use > read && inst.uses().all(|input| survey.is_live_before(input, first_use));
            let place = if has_sunk[result] {
                first_use - 1
            } else if inst.uses().any(|input| has_sunk[input]) {
                read
            } else {
                last_needed(survey, &inst, read).map_or(read, |anchor| anchor.max(read_of(points.start)) + 1)
            };
            placed.push((place, inst));
        }
        placed.sort_by_key(|&(place, _)| place);
        data.insts.extend(placed.into_iter().map(|(_, inst)| inst));
    }
}

/// If two inputs die here, the last earlier instruction that defines any input or uses one of those that die.
fn last_needed(survey: &Survey, inst: &Inst, read: Point) -> Option<Point> {
    let dying = || inst.uses().filter(|&input| !survey.is_live_after(input, read));
    let first = dying().next()?;
    dying().find(|&other| other != first)?;
    let earlier_use =
        |input: Value| survey.uses[input][..survey.uses[input].partition_point(|&at| at < read)].last().copied();
    let births = inst.uses().map(|input| survey.birth[input]);
    births.chain(dying().filter_map(earlier_use)).max()
}
