//! Writes the decisions into the function: each operand's register, the spill slots, and the `moves`.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use eggress_ir::machine::{Function, Imm, Inst, Location, Move, SlotData, Source};
use eggress_ir::target::{Opcode, Reg};
use eggress_ir::{Slot, Value};

use crate::Counts;
use crate::cost::Storing;
use crate::layout::{Layout, Point, WRITE};
use crate::liveness::{Birth, RangeId, Target};
use crate::operands::{Need, need, pinned};
use crate::problem::Problem;
use crate::sets::Partition;
use crate::stays::Stays;

/// The final decisions for one register file.
pub struct Allocation {
    /// These include the births of fixed definitions.
    pub registers: SecondaryMap<RangeId, Stays<Reg>>,
    pub stored: SecondaryMap<RangeId, bool>,
}

impl Allocation {
    /// With only the fixed definitions in their registers.
    pub fn new(problem: &Problem, stored: SecondaryMap<RangeId, bool>) -> Self {
        let mut registers = SecondaryMap::<RangeId, Stays<Reg>>::with_capacity(problem.live.ranges.len());
        for (id, range) in problem.live.ranges.iter() {
            if let Birth::Fixed(reg) = range.birth {
                registers[id].push(range.points.start..range.points.start + 1, reg);
            }
        }
        Self { registers, stored }
    }
}

/// The changes to a function, gathered from both register files.
pub struct Edits {
    slots: PrimaryMap<Slot, SlotData>,
    /// Each move with its site: a read point, a block's entry, or the write point of a `j`.
    moves: Vec<(Point, Move)>,
    /// The register of a value at an instruction that uses or defines it.
    operands: Vec<(Point, Value, Reg)>,
}

impl Edits {
    pub fn new(function: &Function) -> Self {
        Self { slots: function.slots.clone(), moves: Vec::new(), operands: Vec::new() }
    }

    pub fn add(&mut self, problem: &Problem, allocation: &Allocation) {
        let Allocation { registers, stored } = allocation;
        let ranges = &problem.live.ranges;
        let slots = self.add_slots(problem, stored);
        let slot = |range: RangeId| Location::Slot(slots[ranges[range].value].expect("a stored value has a slot"));
        let source = |range: RangeId, point: Point, to: Location| {
            let price = problem.price_at(range, point);
            let remat_is_cheaper = price.restore < problem.layout.weight_at(point) * problem.weights.copy;
            match registers[range].at(point).map(Location::Reg) {
                Some(from) if from == to || !remat_is_cheaper => Source::At(from),
                _ if problem.is_constant(range) => {
                    let birth = problem.live.birth_of(ranges[range].value).points.start;
                    Source::Remat(Box::new(problem.inst_at(birth).clone()))
                }
                _ => Source::At(slot(range)),
            }
        };
        let mut carry = |range, point, site, to| {
            let from = source(range, point, to);
            if from != Source::At(to) {
                self.moves.push((site, Move { to, from }));
            }
        };
        for (id, range) in ranges.iter() {
            for stay in registers[id].iter().filter(|stay| stay.points.start > range.points.start) {
                carry(id, stay.points.start - 1, stay.points.start, Location::Reg(stay.place));
            }
            if stored[id] && range.is_computed() {
                carry(id, range.after_birth() - 1, range.after_birth(), slot(id));
            }
            let def = matches!(range.birth, Birth::Def | Birth::Constant).then_some(range.points.start);
            let uses = problem.live.touches(id).iter().filter(|touch| touch.is_operand).map(|touch| touch.point);
            let mentions = def.into_iter().chain(uses);
            self.operands.extend(mentions.filter_map(|point| Some((point, range.value, registers[id].at(point)?))));
        }
        for transfer in &problem.live.transfers {
            let mut carry = |to| carry(transfer.from, transfer.source, transfer.site, to);
            match transfer.to {
                Target::Reg(reg) => carry(Location::Reg(reg)),
                Target::Range(to) => {
                    if let Some(reg) = registers[to].at(ranges[to].points.start) {
                        carry(Location::Reg(reg));
                    }
                    let is_there = || stored[transfer.from] && slot(transfer.from) == slot(to);
                    if stored[to] && !ranges[to].is_computed() && !is_there() {
                        carry(slot(to));
                    }
                }
            }
        }
    }

    /// Gives each stored value a slot. An argument shares its parameter's where it can, so that the edge is free.
    fn add_slots(
        &mut self,
        problem: &Problem,
        stored: &SecondaryMap<RangeId, bool>,
    ) -> SecondaryMap<Value, Option<Slot>> {
        let ranges = &problem.live.ranges;
        let mut pairs = Vec::new();
        for transfer in problem.live.transfers.iter().filter(|transfer| stored[transfer.from]) {
            let Target::Range(to) = transfer.to else { continue };
            let price = problem.price(transfer);
            if stored[to] && ranges[to].birth == Birth::Param && price.storing != Storing::Never {
                pairs.push((price.store, (ranges[transfer.from].value.index(), ranges[to].value.index())));
            }
        }
        let mut sharers = Partition::new(problem.function.values.len());
        let in_memory = || ranges.iter().filter(|&(id, _)| stored[id]).map(|(_, range)| range);
        if !pairs.is_empty() && !problem.function.calls_returns_twice() {
            let extents = in_memory().map(|range| {
                let start = if range.is_computed() { range.after_birth() } else { range.points.start };
                (range.value.index(), start..range.points.end)
            });
            sharers.coalesce(pairs, extents);
        }
        let spill = SlotData::spill(problem.function.target, problem.class);
        let mut slots = SecondaryMap::<Value, Option<Slot>>::new();
        for range in in_memory() {
            let first = Value::new(sharers.find(range.value.index()));
            slots[range.value] = Some(*slots[first].get_or_insert_with(|| self.slots.push(spill)));
        }
        slots
    }

    pub fn apply(mut self, function: &mut Function, layout: &Layout) -> Counts {
        function.slots = self.slots;
        for (point, value, reg) in self.operands {
            let (block, index) = layout.locate(function, point);
            let operands = &mut function.blocks[block].insts[index].operands;
            operands
                .iter_mut()
                .filter(|operand| operand.value == Some(value))
                .for_each(|operand| operand.reg = Some(reg));
        }
        let counts = count(self.moves.iter().map(|(_, part)| part));
        self.moves.sort_by_key(|&(site, _)| site);
        let mut moves = self.moves.into_iter().peekable();
        for &block in layout.cfg.rpo() {
            let insts = &mut function.blocks[block].insts;
            let old = std::mem::replace(insts, Vec::with_capacity(insts.len()));
            for (read, mut inst) in layout.reads(block, old.len()).zip(old) {
                let last_site = if inst.opcode == Opcode::J { read + WRITE } else { read };
                while let Some(site) = moves.peek().map(|&(site, _)| site).filter(|&site| site <= last_site) {
                    let parts = std::iter::from_fn(|| moves.next_if(|next| next.0 == site)).map(|(_, part)| part);
                    insts.push(Inst::new(Opcode::Moves, [], Imm::Moves(parts.collect())));
                }
                if !(inst.is_rematerialisable() && inst.operands[0].reg.is_none()) {
                    honour_constraints(&mut inst);
                    insts.push(inst);
                }
            }
        }
        counts
    }
}

fn honour_constraints(inst: &mut Inst) {
    for index in 0..inst.operands.len() {
        let operand = inst.operands[index];
        inst.operands[index].reg = if operand.is_def() {
            pinned(&operand).or(operand.reg)
        } else {
            match need(inst, &operand) {
                Need::Any => operand.reg,
                Need::Fixed(reg) => Some(reg),
                Need::Tied(def) => inst.operands[def].reg,
            }
        };
    }
}

fn count<'a>(moves: impl Iterator<Item = &'a Move>) -> Counts {
    let mut counts = Counts::default();
    for Move { to, from } in moves {
        let is_spill = matches!(to, Location::Slot(_));
        counts.spills += usize::from(is_spill);
        match from {
            Source::At(Location::Reg(_)) => counts.copies += usize::from(!is_spill),
            Source::At(Location::Slot(_)) => counts.reloads += 1,
            Source::Remat(_) => counts.remats += 1,
        }
    }
    counts
}
