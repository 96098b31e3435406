//! Where a live range may change its state. Each place that is left out makes the model smaller.
//!
//! The plain cuts lie around each instruction that concerns the value, or at which registers are short. Between those,
//! nothing competes for a volatile register and every move weighs the same, so one state does as well as any sequence.
//!
//! The reduced cuts are far fewer, and still keep an optimal placement, because any placement can be brought into this
//! form at no cost:
//!
//! 1. A value that is absent somewhere between two reads is absent from the first until just before the second.
//! 2. A copy out of the preserved bank comes as early as it can, and a copy into it as late: next to a call, or at an
//!    end of the block. At an end it stands on the edges, unless they weigh more than the block.
//! 3. A value stays in its register between two uses where registers are not short, if two copies cost no more than
//!    to restore it.
//! 4. Between two calls, a value that is not read stays preserved or absent. If it left the preserved bank for a while,
//!    at two copies, the longest-lived of the others that come from the first call could leave instead, at one.

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;
use eggress_ir::target::Opcode;
use hashbrown::HashMap;

use super::pressure::Pressure;
use crate::cost::Storing;
use crate::layout::{Point, Points, STEP, read_of};
use crate::liveness::{Birth, RangeId, Target};
use crate::problem::Problem;

/// Sums of weights that differ by less than this share differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// The start and the end of the instruction at a point.
pub fn around(point: Point) -> [Point; 2] {
    [read_of(point), read_of(point) + STEP]
}

pub fn plain(problem: &Problem, pressure: &Pressure, id: RangeId, cuts: &mut Vec<Point>) {
    let range = &problem.live.ranges[id];
    cuts.extend([range.after_birth(), read_of(range.points.end - 1)]);
    for touch in problem.live.touches(id) {
        cuts.extend(around(touch.point));
        cuts.push(touch.point + 1);
    }
    let mut rest = range.after_birth()..range.points.end;
    while let Some(point) = pressure.tight.first_in(&rest) {
        cuts.extend(around(point));
        rest.start = around(point)[1].min(rest.end);
    }
}

pub struct Reducer<'a> {
    problem: &'a Problem<'a>,
    pressure: &'a Pressure,
    /// Calls of every kind fall under step 4, which can lose the optimum.
    is_coarse: bool,
    /// The weight of the transfers into each range.
    arriving: SecondaryMap<RangeId, f64>,
    /// The weight of the moves that would read a range at a point, if it were absent.
    leaving: HashMap<(RangeId, Point), f64>,
}

impl<'a> Reducer<'a> {
    pub fn new(problem: &'a Problem<'a>, pressure: &'a Pressure, is_coarse: bool) -> Self {
        let (mut arriving, mut leaving) = (SecondaryMap::new(), HashMap::new());
        for transfer in &problem.live.transfers {
            let weight = problem.layout.weight_at(transfer.site);
            if let Target::Range(to) = transfer.to {
                arriving[to] += weight;
            }
            let reads = if problem.price(transfer).storing == Storing::OtherSlot { 2.0 } else { 1.0 };
            *leaving.entry((transfer.from, transfer.source)).or_default() += reads * weight;
        }
        Self { problem, pressure, is_coarse, arriving, leaving }
    }

    fn outweighs_block(&self, weight: f64, point: Point) -> bool {
        weight > self.problem.layout.weight_at(point) * (1.0 + ROUNDING)
    }

    /// Whether one move ahead of the instruction at a point can be cheaper than those that follow the point.
    fn pays_to_move_before(&self, id: RangeId, point: Point) -> bool {
        let lives_on = point + 1 < self.problem.live.ranges[id].points.end;
        lives_on || self.leaving.get(&(id, point)).is_some_and(|&weight| self.outweighs_block(weight, point))
    }

    pub fn cuts(&self, id: RangeId, may_be_preserved: bool, cuts: &mut Vec<Point>) {
        let (range, pressure) = (&self.problem.live.ranges[id], self.pressure);
        let price = self.problem.price_at(id, range.points.start);
        let copies_suffice = !may_be_preserved || price.restore >= 2.0 * price.copy;
        let is_at_entry = matches!(range.birth, Birth::LiveIn | Birth::Param);
        if is_at_entry && may_be_preserved && self.outweighs_block(self.arriving[id], range.points.start) {
            cuts.push(range.after_birth());
        }
        // Where the gap in hand starts, and whether the value must be in a register just before.
        let (mut start, mut is_held) = match range.birth {
            Birth::Def => (range.after_birth(), true),
            _ => (range.free_points().start, false),
        };
        let touches = self.problem.live.touches(id).iter().map(|touch| (touch.point, touch.is_operand));
        for (point, is_operand) in touches.chain([(range.points.end - 1, false)]) {
            if point < start {
                continue;
            }
            let end = match is_operand {
                true => point,
                false if self.pays_to_move_before(id, point) => read_of(point).max(start),
                false => point + 1,
            };
            let neighbourhood = read_of(start.saturating_sub(1))..around(point)[1];
            let is_calm = !pressure.tight.meets(&(start..end)) && !pressure.clobbered.meets(&neighbourhood);
            if !(is_held && is_operand && is_calm && copies_suffice) {
                cuts.extend([start, end]);
                if may_be_preserved {
                    self.cut_at_calls(id, start..end, cuts);
                }
            }
            (start, is_held) = (point + 1, is_operand);
        }
        cuts.push(start);
    }

    /// Cuts before and after each run of calls in a gap between reads.
    fn cut_at_calls(&self, id: RangeId, gap: Points, cuts: &mut Vec<Point>) {
        let pressure = self.pressure;
        let price = self.problem.price_at(id, gap.start);
        let full_copy = self.problem.layout.weight_at(gap.start) * self.problem.weights.copy;
        let mut rest = gap.clone();
        while let Some(first) = pressure.clobbered.first_in(&rest) {
            let run_end = match pressure.irregular.first_in(&(read_of(first)..gap.end)) {
                _ if self.is_coarse => gap.end,
                _ if 2.0 * price.copy < full_copy => first,
                irregular => irregular.map_or(gap.end, read_of),
            };
            let last = pressure.clobbered.last_in(&(first..run_end.max(first))).unwrap_or(first);
            rest.start = around(last)[1].min(gap.end);
            cuts.extend([read_of(first).max(gap.start), rest.start]);
        }
    }

    /// The blocks that only carry an edge's moves. All of those can stand on the way out, so a value in such a block
    /// needs no state of its own.
    pub fn passages(&self) -> SecondaryMap<Block, bool> {
        let Problem { function, layout, live, .. } = self.problem;
        let mut passages = SecondaryMap::new();
        for &block in layout.cfg.rpo() {
            if let ([only], &[(source, _)]) = (&function.blocks[block].insts[..], layout.cfg.incoming(block)) {
                let branch = function.blocks[source].terminator();
                let is_plain = branch.clobbers.is_empty() && branch.operands.iter().all(|operand| !operand.is_def());
                passages[block] = only.opcode == Opcode::J && branch.opcode != Opcode::J && is_plain;
            }
        }
        for (id, range) in live.ranges.iter() {
            let block = layout.block_at(range.points.start);
            passages[block] = passages[block] && !self.pays_to_move_before(id, range.points.end - 1);
        }
        passages
    }
}
