//! Where the slots and cells lie, as the code's own accesses show it.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;
use eggress_ir::machine::{Function, SlotData, SlotKind};
use eggress_ir::target::Xlen;
use eggress_ir::{Rank, Slot};
use hashbrown::HashMap;

use super::address::{Address, Base, STACK_ALIGN};
use super::{Fault, Site, Violation};

struct Area {
    start: Address,
    bytes: i64,
    /// `None` for a cell.
    slot: Option<Slot>,
    site: Site,
}

impl Area {
    fn end(&self) -> Address {
        self.start.plus(self.bytes)
    }

    fn name(&self) -> String {
        self.slot.map_or_else(|| format!("the cell at {}", self.start.offset), |slot| format!("slot {slot}"))
    }
}

pub struct Layout<'f> {
    xlen: Xlen,
    slots: &'f PrimaryMap<Slot, SlotData>,
    starts: HashMap<Slot, Address>,
    areas: Vec<Area>,
    /// The stack pointers with which the program's own instructions run.
    stack_pointers: BTreeSet<Address>,
}

impl<'f> Layout<'f> {
    pub fn new(function: &'f Function) -> Self {
        Self {
            xlen: function.target.xlen(),
            slots: &function.slots,
            starts: HashMap::new(),
            areas: Vec::new(),
            stack_pointers: BTreeSet::new(),
        }
    }

    /// Records an access which implies that `slot` starts at `start`.
    pub fn slot(&mut self, slot: Slot, start: Option<Address>, sp: Option<Address>, site: Site) -> Result<(), Fault> {
        let wrong = |rule| Err(Fault::Slot { slot, rule });
        let Some((start, sp)) = start.zip(sp) else { return wrong("has no known stack address") };
        let start = start.wrapped(self.xlen);
        let SlotData { kind, size, align, .. } = self.slots[slot];
        let bytes = size as i64;
        let placed = match kind {
            SlotKind::Incoming => start == Address::ENTRY,
            SlotKind::VarArgs => start.plus(bytes) == Address::ENTRY,
            SlotKind::Outgoing => start == sp,
            SlotKind::Local | SlotKind::Spill => !start.is_dynamic() && start.is_multiple_of(align as i64),
        };
        if !placed {
            return wrong("is misplaced or misaligned");
        }
        if size > 0 && !sp.at_most(start) {
            return wrong("is below the stack pointer");
        }
        match self.starts.insert(slot, start) {
            Some(known) if known == start => {}
            Some(_) if kind != SlotKind::Outgoing => return wrong("disagrees with another about where the slot is"),
            _ if kind == SlotKind::Incoming || start.is_dynamic() || size == 0 => {}
            _ => self.areas.push(Area { start, bytes, slot: Some(slot), site }),
        }
        Ok(())
    }

    /// Records a cell, once.
    pub fn cell(&mut self, start: Address, bytes: i64, site: Site) {
        self.areas.push(Area { start, bytes, slot: None, site });
    }

    /// Records the stack pointer at an instruction of the program, other than its entry and exits.
    pub fn runs_with(&mut self, sp: Option<Address>) {
        self.stack_pointers.extend(sp);
    }

    /// A dynamic stack pointer is taken to be below every area. That holds if those from which it can start are, with
    /// the stack arguments above them.
    fn check_dynamic_stack(&self) -> Result<(), Violation> {
        if !self.stack_pointers.iter().any(|sp| sp.is_dynamic()) {
            return Ok(());
        }
        let outgoing = self.slots.values().filter(|slot| slot.kind == SlotKind::Outgoing).map(|slot| slot.size).max();
        let room = outgoing.unwrap_or(0).next_multiple_of(STACK_ALIGN as u64) as i64;
        for area in self.areas.iter().filter(|area| self.kind(area) != Some(SlotKind::Outgoing)) {
            if !self.stack_pointers.iter().all(|sp| sp.plus(room).at_most(area.start)) {
                return Err(area.site.violation(Fault::Overlap(area.name(), "the dynamic stack".into())));
            }
        }
        Ok(())
    }

    /// Checks that the areas lie one above the other, and end at the stack pointer at entry or below. Locals may overlap:
    /// it returns each pile of those.
    pub fn finish(mut self) -> Result<Vec<Vec<Slot>>, Violation> {
        self.areas.sort_by_key(|area| (area.start.base == Base::Entry, area.start.offset));
        let mut piles: Vec<Vec<&Area>> = Vec::new();
        let mut highest: Option<&Area> = None;
        for area in &self.areas {
            if !area.end().at_most(Address::ENTRY) {
                return Err(area.site.violation(Fault::Overlap(area.name(), "the caller's frame".into())));
            }
            match highest.filter(|below| !below.end().at_most(area.start)).zip(piles.last_mut()) {
                None => piles.push(vec![area]),
                Some((below, pile)) => {
                    let may_share = |kind| self.kind(below) == Some(kind) && self.kind(area) == Some(kind);
                    if !may_share(SlotKind::Outgoing) && !may_share(SlotKind::Local) {
                        return Err(area.site.violation(Fault::Overlap(area.name(), below.name())));
                    }
                    pile.push(area);
                    if area.end().at_most(below.end()) {
                        continue;
                    }
                }
            }
            highest = Some(area);
        }
        self.check_dynamic_stack()?;
        self.check_ranks(&piles)?;
        piles.retain(|pile| pile.len() > 1 && self.kind(pile[0]) == Some(SlotKind::Local));
        Ok(piles.iter().map(|pile| pile.iter().filter_map(|area| area.slot).collect()).collect())
    }

    fn kind(&self, area: &Area) -> Option<SlotKind> {
        area.slot.map(|slot| self.slots[slot].kind)
    }

    /// From the lowest local up to a canary, there must be only locals, in the order of their ranks, and none above it.
    fn check_ranks(&self, piles: &[Vec<&Area>]) -> Result<(), Violation> {
        let rank = |pile: &[&Area]| {
            let locals = pile.iter().filter_map(|area| area.slot).map(|slot| self.slots[slot]);
            locals.filter(|data| data.kind == SlotKind::Local).map(|data| data.rank).max()
        };
        if piles.iter().all(|pile| rank(pile) != Some(Rank::Canary)) {
            return Ok(());
        }
        let mut reached = None;
        for pile in piles {
            let is_past_locals = reached == Some(Rank::Canary) && rank(pile).is_none();
            if rank(pile) < reached && !is_past_locals {
                return Err(pile[0].site.violation(Fault::Rank(pile[0].name())));
            }
            reached = reached.max(rank(pile));
        }
        Ok(())
    }
}
