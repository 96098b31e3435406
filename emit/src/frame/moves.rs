//! Turns each parallel move into a sequence of copies, spills, reloads and rematerialisations.

use cranelift_entity::PrimaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Imm, Inst, Location, Move, Origin, SlotData, Source};
use eggress_ir::target::{Class, Opcode, Reg, RegSet, Target};
use eggress_ir::{Slot, Value};

use super::build::{copy, load, store};
use crate::registers::{expand_insts, in_register, reads, scavenge, writes};

pub fn resolve(function: &mut Function, cfg: &Cfg) {
    let Function { target, blocks, slots, values } = function;
    let has_floats = values.values().any(|&class| class == Class::Float);
    let is_moves = |inst: &Inst| inst.opcode == Opcode::Moves;
    expand_insts(blocks, cfg, is_moves, |inst, live_after, code| {
        let (read, written) = (reads(&inst), writes(&inst));
        let busy = live_after | read | written;
        let Imm::Moves(moves) = inst.imm else { unreachable!("`moves` holds its moves") };
        let (mut transfers, mut remats) = (Vec::new(), Vec::new());
        for Move { to, from } in moves {
            match from {
                Source::At(from) if from == to => {}
                Source::At(from) => transfers.push((to, from)),
                Source::Remat(definition) => remats.push((to, *definition)),
            }
        }
        let mut sequencer = Sequencer { target: *target, has_floats, busy, borrowed: None, slots, code };
        // With no register to spare, one that gets a constant can carry other things first.
        let is_crowded = scavenge(*target, Class::Int, busy).is_none();
        let filled_last: RegSet = remats.iter().filter_map(|&(to, _)| in_register(to).filter(|_| is_crowded)).collect();
        sequencer.busy = busy - (filled_last - read);
        sequencer.transfer_all(transfers);
        // Constants read no location, so they can wait until every source has been read.
        // Their scratch register then depends only on the target, so the edges into one block get the same code.
        sequencer.busy = (live_after | written) - filled_last;
        if is_crowded {
            remats.sort_by_key(|&(to, _)| in_register(to).is_some());
        }
        sequencer.rematerialise_all(remats, values);
    });
}

struct Sequencer<'a> {
    target: Target,
    has_floats: bool,
    /// The registers that hold a value at some time during the move.
    busy: RegSet,
    /// The last register that was borrowed, and the length of `code` once it was given back.
    borrowed: Option<(Reg, usize)>,
    slots: &'a mut PrimaryMap<Slot, SlotData>,
    code: &'a mut Vec<Inst>,
}

impl Sequencer<'_> {
    /// Takes pairs of destination and source.
    fn transfer_all(&mut self, mut moves: Vec<(Location, Location)>) {
        moves.sort_unstable();
        // For each move, the move that overwrites its source, and how many moves have yet to read its destination.
        let overwriter: Vec<_> =
            moves.iter().map(|(_, from)| moves.binary_search_by_key(from, |&(to, _)| to).ok()).collect();
        let mut readers = vec![0; moves.len()];
        overwriter.iter().flatten().for_each(|&index| readers[index] += 1);
        let mut done = vec![false; moves.len()];
        for start in 0..moves.len() {
            let mut next = Some(start);
            while let Some(index) = next.filter(|&index| !done[index] && readers[index] == 0) {
                self.transfer(moves[index].0, moves[index].1);
                done[index] = true;
                next = overwriter[index].inspect(|&freed| readers[freed] -= 1);
            }
        }
        // Only cycles remain. Registers sort first, so a cycle starts at one if it has any.
        for start in 0..moves.len() {
            if done[start] {
                continue;
            }
            let (last_to, last_from) = moves[start];
            let class = self.carrier(last_to, last_from);
            let busy = self.busy;
            let parked = match scavenge(self.target, class, busy) {
                Some(reg) => {
                    self.busy.insert(reg);
                    Location::Reg(reg)
                }
                None => Location::Slot(self.new_slot(class)),
            };
            self.transfer(parked, last_from);
            let mut next = overwriter[start];
            while let Some(index) = next.filter(|&index| index != start) {
                self.transfer(moves[index].0, moves[index].1);
                done[index] = true;
                next = overwriter[index];
            }
            self.transfer(last_to, parked);
            self.busy = busy;
        }
    }

    fn new_slot(&mut self, class: Class) -> Slot {
        self.slots.push(SlotData::spill(self.target, class))
    }

    /// The class of a register that keeps all of what goes from `from` to `to`. A slot does not say what it holds, so
    /// between two slots that is the widest class that fits both.
    fn carrier(&self, to: Location, from: Location) -> Class {
        let room = match (to, from) {
            (Location::Reg(reg), _) | (_, Location::Reg(reg)) => return reg.class(),
            (Location::Slot(to), Location::Slot(from)) => self.slots[to].size.min(self.slots[from].size),
        };
        let [int, float] = [Class::Int, Class::Float].map(|class| self.target.register_bytes(class));
        let may_be_wider = self.has_floats && int < float && float <= room;
        if int > room || may_be_wider { Class::Float } else { Class::Int }
    }

    fn transfer(&mut self, to: Location, from: Location) {
        let (target, class) = (self.target, self.carrier(to, from));
        let reload = |reg, slot| load(target, reg, Reg::SP, Imm::Slot(slot, 0), Origin::Reload);
        match (to, from) {
            (Location::Reg(to), Location::Reg(from)) => self.code.push(copy(target, to, from, Origin::Copy)),
            (Location::Reg(to), Location::Slot(from)) => self.code.push(reload(to, from)),
            (Location::Slot(to), Location::Reg(from)) => {
                self.code.push(store(target, from, Reg::SP, Imm::Slot(to, 0), Origin::Spill));
            }
            (Location::Slot(to), Location::Slot(from)) => self.fill_slot(to, class, |reg| reload(reg, from)),
        }
    }

    fn rematerialise_all(&mut self, remats: Vec<(Location, Inst)>, classes: &PrimaryMap<Value, Class>) {
        for (to, mut definition) in remats {
            let class = classes[definition.defs().next().expect("a rematerialisation defines a value")];
            let into = |reg| {
                definition.operands[0].reg = Some(reg);
                definition.with_origin(Origin::Remat)
            };
            match to {
                Location::Reg(reg) => self.code.push(into(reg)),
                Location::Slot(slot) => self.fill_slot(slot, class, into),
            }
        }
    }

    /// Stores what `produce` leaves in a register, borrowing one if none is free.
    fn fill_slot(&mut self, slot: Slot, class: Class, produce: impl FnOnce(Reg) -> Inst) {
        let free = scavenge(self.target, class, self.busy);
        let reg = free.unwrap_or(Reg::argument(class, 0));
        let work = [produce(reg), store(self.target, reg, Reg::SP, Imm::Slot(slot, 0), Origin::Spill)];
        if free.is_some() {
            self.code.extend(work);
        } else {
            // A register that was borrowed just before stays so.
            let is_borrowed = self.borrowed == Some((reg, self.code.len()));
            let give_back = self.code.pop_if(|_| is_borrowed).unwrap_or_else(|| {
                let kept = Imm::Slot(self.new_slot(class), 0);
                self.code.push(store(self.target, reg, Reg::SP, kept.clone(), Origin::Frame));
                load(self.target, reg, Reg::SP, kept, Origin::Frame)
            });
            self.code.extend(work);
            self.code.push(give_back);
            self.borrowed = Some((reg, self.code.len()));
        }
    }
}
