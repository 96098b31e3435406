//! Where the slots and cells lie, as the code's own accesses show it.

use cranelift_entity::PrimaryMap;
use eggress_ir::Slot;
use eggress_ir::machine::{Function, SlotData, SlotKind};
use eggress_ir::target::Xlen;
use hashbrown::HashMap;

use super::address::{Address, Base};
use super::{Fault, Site, Violation};

struct Area {
    start: Address,
    bytes: i64,
    /// `None` for a cell.
    slot: Option<Slot>,
    site: Site,
}

impl Area {
    fn name(&self) -> String {
        self.slot.map_or_else(|| format!("the cell at {}", self.start.offset), |slot| format!("slot {slot}"))
    }
}

pub struct Layout<'f> {
    xlen: Xlen,
    slots: &'f PrimaryMap<Slot, SlotData>,
    starts: HashMap<Slot, Address>,
    areas: Vec<Area>,
}

impl<'f> Layout<'f> {
    pub fn new(function: &'f Function) -> Self {
        Self { xlen: function.target.xlen(), slots: &function.slots, starts: HashMap::new(), areas: Vec::new() }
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

    /// Checks that the areas lie one above the other, and end at the stack pointer at entry or below.
    pub fn finish(mut self) -> Result<(), Violation> {
        self.areas.sort_by_key(|area| (area.start.base == Base::Entry, area.start.offset));
        let outgoing = |area: &Area| area.slot.is_some_and(|slot| self.slots[slot].kind == SlotKind::Outgoing);
        let mut highest: Option<&Area> = None;
        for area in &self.areas {
            let end = area.start.plus(area.bytes);
            if !end.at_most(Address::ENTRY) {
                return Err(area.site.violation(Fault::Overlap(area.name(), "the caller's frame".into())));
            }
            if let Some(below) = highest.filter(|below| !below.start.plus(below.bytes).at_most(area.start)) {
                if !(outgoing(below) && outgoing(area)) {
                    return Err(area.site.violation(Fault::Overlap(area.name(), below.name())));
                }
                if end.at_most(below.start.plus(below.bytes)) {
                    continue;
                }
            }
            highest = Some(area);
        }
        Ok(())
    }
}
