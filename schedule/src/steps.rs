//! Keeps a loop variable and its next value from being live at once, which would cost a copy in each round.
//!
//! Given `next = op old` while `old` lives on, either `next` sinks to its uses, or, if `op` adds a constant, the later
//! uses of `old` are rebased on `next`. Whichever is estimated to run the fewest instructions is done, if any beats the
//! copy.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::machine::points::Point;
use eggress_ir::machine::{Function, Imm, Inst, Operand};
use eggress_ir::target::{Opcode, fits_imm12};

use crate::is_movable;
use crate::survey::{Survey, passed};

/// Values with more uses are left alone, so that comparing their uses pairwise stays cheap.
const MAX_USES: usize = 64;

/// A change must spare this share of the present cost. Frequencies are only estimates.
const MIN_GAIN: f64 = 0.1;

/// The instruction `next = op old`.
struct Step {
    read: Point,
    old: Value,
    next: Value,
}

/// New instructions, each of which goes before the first of the uses that it serves.
struct Plan {
    cost: f64,
    served: Vec<Vec<Point>>,
}

struct Editor<'a> {
    function: &'a mut Function,
    survey: &'a Survey,
    inserted: BTreeMap<Point, Vec<Inst>>,
    removed: BTreeSet<Point>,
    /// The survey no longer tells where these values are used.
    is_stale: SecondaryMap<Value, bool>,
}

/// Returns whether anything changed.
pub fn separate(function: &mut Function, survey: &Survey) -> bool {
    let steps: Vec<Step> = survey.layout.insts(function).filter_map(|(read, inst)| step(survey, read, inst)).collect();
    let (inserted, removed, is_stale) = Default::default();
    let mut editor = Editor { function, survey, inserted, removed, is_stale };
    let mut has_changed = false;
    for step in &steps {
        has_changed |= editor.improve(step);
    }
    for (block, data) in editor.function.blocks.iter_mut().filter(|_| has_changed) {
        for (read, inst) in survey.layout.reads(block, data.insts.len()).zip(std::mem::take(&mut data.insts)) {
            data.insts.extend(editor.inserted.remove(&read).unwrap_or_default());
            data.insts.extend((!editor.removed.contains(&read)).then_some(inst));
        }
    }
    has_changed
}

fn step(survey: &Survey, read: Point, inst: &Inst) -> Option<Step> {
    let next = inst.defs().next().filter(|_| is_movable(inst))?;
    let old = inst.uses().find(|&used| survey.family[used] == survey.family[next])?;
    let is_small = [old, next].iter().all(|&value| survey.uses[value].len() <= MAX_USES);
    (inst.uses().count() <= 2 && is_small && survey.is_live_after(old, read)).then_some(Step { read, old, next })
}

impl Editor<'_> {
    fn inst(&self, read: Point) -> &Inst {
        self.survey.layout.inst_at(self.function, read)
    }

    fn weight(&self, read: Point) -> f64 {
        self.survey.layout.weight_at(read)
    }

    fn dominates(&self, above: Point, below: Point) -> bool {
        let layout = &self.survey.layout;
        above <= below && layout.dominators.dominates(layout.block_at(above), layout.block_at(below))
    }

    /// The cost of the copy at a use, if that is a jump with the value.
    fn copy_at(&self, value: Value, read: Point) -> f64 {
        let is_passed = passed(self.function, &self.survey.layout, read, self.inst(read)).any(|arg| arg == value);
        f64::from(is_passed) * self.weight(read)
    }

    fn improve(&mut self, step: &Step) -> bool {
        let inst = self.inst(step.read).clone();
        let values = || inst.uses().chain([step.next]);
        let copies: f64 = self.survey.uses[step.next].iter().map(|&read| self.copy_at(step.next, read)).sum();
        if copies == 0.0 || values().any(|value| self.is_stale[value]) {
            return false;
        }
        let is_worthwhile = |plan: &Plan| plan.cost < copies * (1.0 - MIN_GAIN);
        let sinking = Some(self.plan_sinking(step, &inst)).filter(is_worthwhile);
        let rebasing = self.plan_rebasing(step, &inst).filter(|(plan, _)| is_worthwhile(plan));
        match (sinking, rebasing) {
            (sinking, Some((plan, increment))) if sinking.as_ref().is_none_or(|other| plan.cost <= other.cost) => {
                self.rebase(step, plan, increment);
            }
            (Some(plan), _) => {
                self.removed.insert(step.read);
                self.serve(plan, step.next, &inst);
            }
            _ => return false,
        }
        values().for_each(|value| self.is_stale[value] = true);
        true
    }

    /// A use shares an earlier instance of the step, unless that would leave it a copy to pay.
    fn plan_sinking(&self, step: &Step, inst: &Inst) -> Plan {
        let price = f64::from(inst.cost());
        let mut plan = Plan { cost: -price * self.weight(step.read), served: Vec::new() };
        for &read in &self.survey.uses[step.next] {
            let copy = self.copy_at(step.next, read);
            let overlaps = |at: Point| self.survey.is_live_before(step.old, at);
            let suits = |served: &Vec<Point>| self.dominates(served[0], read) && (copy == 0.0 || !overlaps(served[0]));
            match plan.served.iter().rposition(suits) {
                Some(index) => plan.served[index].push(read),
                None => {
                    plan.cost += price * self.weight(read) + if overlaps(read) { copy } else { 0.0 };
                    plan.served.push(vec![read]);
                }
            }
        }
        plan
    }

    /// A use that the step dominates sees the `next` of its own `old`, since the definition of `old` dominates the step.
    fn later_uses<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = Point> + 'a {
        self.survey.uses[step.old].iter().copied().filter(|&read| read > step.read && self.dominates(step.read, read))
    }

    /// The plan serves the uses that have no offset to take the difference.
    fn plan_rebasing(&self, step: &Step, inst: &Inst) -> Option<(Plan, i64)> {
        let (Opcode::Addi, &Imm::Int(increment)) = (inst.opcode, &inst.imm) else { return None };
        let mut plan = Plan { cost: 0.0, served: Vec::new() };
        for read in self.later_uses(step).filter(|&read| offset(self.inst(read), step.old, increment).is_none()) {
            plan.cost += self.weight(read);
            plan.served.push(vec![read]);
        }
        (fits_imm12(-increment) && self.later_uses(step).next().is_some()).then_some((plan, increment))
    }

    fn rebase(&mut self, step: &Step, plan: Plan, increment: i64) {
        for read in self.later_uses(step).collect::<Vec<_>>() {
            if let Some(offset) = offset(self.inst(read), step.old, increment) {
                self.rename(read, step.old, step.next).imm = Imm::Int(offset);
            }
        }
        let back = Inst::new(Opcode::Addi, [Operand::def(step.old), Operand::using(step.next)], Imm::Int(-increment));
        self.serve(plan, step.old, &back);
    }

    /// Gives each of a plan's groups of uses its own instance of the instruction that defines `value`.
    fn serve(&mut self, plan: Plan, value: Value, def: &Inst) {
        for served in plan.served {
            let (mut instance, fresh) = (def.clone(), self.function.values.push(self.function.values[value]));
            instance.operands[0].value = Some(fresh);
            self.inserted.entry(served[0]).or_default().push(instance);
            for read in served {
                // The user can no longer be judged by the survey, and so must stay where it is.
                let defs: Vec<_> = self.rename(read, value, fresh).defs().collect();
                defs.into_iter().for_each(|def| self.is_stale[def] = true);
            }
        }
    }

    /// Replaces a value in an instruction, and in the arguments with which it jumps.
    fn rename(&mut self, read: Point, from: Value, to: Value) -> &mut Inst {
        let (block, index) = self.survey.layout.locate(self.function, read);
        let data = &mut self.function.blocks[block];
        let jumps = index + 1 == data.insts.len();
        let args = data.edges.iter_mut().filter(|_| jumps).flat_map(|edge| &mut edge.args);
        let operands = data.insts[index].operands.iter_mut().filter_map(|operand| operand.value.as_mut());
        operands.chain(args).filter(|value| **value == from).for_each(|value| *value = to);
        &mut data.insts[index]
    }
}

/// The immediate with which an instruction does the same when its only use of `base` is `increment` higher. The sums
/// wrap alike, and `addiw` reads only their low halves.
fn offset(inst: &Inst, base: Value, increment: i64) -> Option<i64> {
    let adds = matches!(inst.opcode, Opcode::Addi | Opcode::Addiw) || inst.opcode.access_bytes().is_some();
    let is_base = inst.operands.last()?.value == Some(base) && inst.uses().filter(|&used| used == base).count() == 1;
    let Imm::Int(offset) = inst.imm else { return None };
    Some(offset - increment).filter(|&offset| adds && is_base && fits_imm12(offset))
}
