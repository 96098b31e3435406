//! Where everything lies in the frame, and which register reaches it.
//!
//! ```text
//!        on sp                on s0
//!   | incoming         |  | incoming         |
//!   +------------------+  +------------------+ <- sp at entry
//!   | varargs          |  | varargs          |
//!   | cold, large      |  | saves, emergency | <- s0 is just above these
//!   | hot, small       |  | slots, the hot   |
//!   | saves, emergency |  | nearest the base |
//!   | outgoing         |  | outgoing         |
//!   +------------------+  +------------------+ <- sp after the prologue
//! ```
//!
//! In both, the saves and the emergency place lie within a 12-bit offset of a pointer, however large the frame is. A
//! frame whose s0 only links the chain of frames has its saves at the top too, but reaches all else from sp.
//!
//! With a canary, the locals lie above the spill slots in the order of their ranks, and the canary is the highest.

use eggress_ir::Rank;
use eggress_ir::machine::{Function, Imm, SlotData, SlotKind};
use eggress_ir::target::{Opcode, Reg, RegSet, Target, fits_imm12};

use super::shape::{STACK_ALIGN, Shape};
use super::sharing::Area;
use crate::Error;

pub struct Layout {
    pub target: Target,
    pub shape: Shape,
    pub saved: RegSet,
    /// From the stack pointer at entry down to the one that the prologue leaves, realignment aside.
    pub size: i64,
    /// How much of `size` is allocated before the saves.
    pub top: i64,
    /// Where the saved registers end, above the stack pointer at the time of the saves.
    saves_end: i64,
    /// A register and an offset from it, where a register can wait while it serves to reach a far address.
    pub emergency: Option<(Reg, i64)>,
}

impl Layout {
    /// Also records each slot's offset in `function`.
    pub fn new(function: &mut Function, shape: Shape, saved: RegSet, areas: &[Area]) -> Result<Self, Error> {
        let target = function.target;
        let areas = in_order(function, shape, areas);
        let saves = save_depths(target, saved).last().map_or(0, |(_, depth)| depth);
        let fixed = shape.varargs + saves + shape.outgoing + 2 * STACK_ALIGN;
        let padded = areas.iter().fold(fixed, |sum, area| sum.saturating_add(area.size + area.align));
        if padded >> (target.xlen().bits() - 1) != 0 {
            let xlen = target.xlen();
            return Err(Error::Unsupported(format!("a stack frame of about {padded} bytes is too large for {xlen}")));
        }
        let far = may_be_far(function, padded.max(shape.realign.unwrap_or(0)));
        let word = target.xlen().bytes();
        let widest = saved.iter().map(|reg| target.register_bytes(reg.class())).fold(word, u64::max);
        // The emergency place lies with the saves, unless those are out of the base's reach.
        let apart = if far && shape.has_frame_pointer() && !shape.anchored { word } else { 0 };
        let near = (saves.next_multiple_of(word) + word * u64::from(far) - apart).next_multiple_of(widest);
        let end = place(function, &areas, shape.outgoing + if shape.has_frame_pointer() { apart } else { near });
        for slot in function.slots.values_mut().filter(|slot| slot.kind == SlotKind::Outgoing) {
            slot.offset = Some(0);
        }

        let aligned = |bytes: u64| (bytes.next_multiple_of(STACK_ALIGN) + shape.varargs) as i64;
        let emergency =
            far.then_some(if shape.anchored { (Reg::FP, -(near as i64)) } else { (Reg::SP, shape.outgoing as i64) });
        if shape.has_frame_pointer() {
            let size = aligned(end + near);
            let top = if fits_imm12(size) { size } else { aligned(near) };
            Ok(Self { target, shape, saved, size, top, saves_end: top - shape.varargs as i64, emergency })
        } else {
            let size = aligned(end);
            Ok(Self { target, shape, saved, size, top: size, saves_end: (shape.outgoing + near) as i64, emergency })
        }
    }

    pub fn save_offset(&self, reg: Reg) -> i64 {
        let (_, depth) =
            save_depths(self.target, self.saved).find(|save| save.0 == reg).expect("the register is saved");
        self.saves_end - depth as i64
    }

    /// The register and the offset of a slot's start, in a block where the frame is `allocated` or not.
    pub fn address(&self, slot: SlotData, allocated: bool) -> (Reg, i64) {
        let (pointer, entry) = match (self.shape.anchored, allocated) {
            (true, _) => (Reg::FP, self.shape.varargs as i64),
            (false, true) => (Reg::SP, self.size),
            (false, false) => (Reg::SP, 0),
        };
        let offset = || slot.offset.expect("a slot in use has an area");
        match (slot.kind, self.shape.base()) {
            (SlotKind::Incoming, _) => (pointer, entry),
            (SlotKind::VarArgs, _) => (pointer, entry - slot.size as i64),
            (SlotKind::Outgoing, _) => (Reg::SP, 0),
            (_, Reg::FP) => (Reg::FP, entry - self.size + offset()),
            (_, base) => (base, offset()),
        }
    }
}

/// The areas from low addresses to high.
fn in_order<'a>(function: &Function, shape: Shape, areas: &'a [Area]) -> Vec<&'a Area> {
    let density = |area: &Area| area.weight / area.size.max(1) as f64;
    let mut areas: Vec<&Area> = areas.iter().collect();
    areas.sort_by(|a, b| density(b).total_cmp(&density(a)));
    if shape.base() == Reg::FP {
        areas.reverse();
    }
    if areas.iter().any(|area| area.rank == Rank::Canary) {
        areas.sort_by_key(|area| (function.slots[area.slots[0]].kind == SlotKind::Local, area.rank));
    }
    areas
}

/// Records the slots' offsets, from `bottom` up, and returns where they end.
fn place(function: &mut Function, areas: &[&Area], bottom: u64) -> u64 {
    // Even an empty object has an address of its own.
    let bytes = |area: &Area| area.size.max(1);
    let (mut starts, mut end) = (Vec::new(), bottom);
    for area in areas {
        let start = end.next_multiple_of(area.align);
        starts.push(start);
        end = start + bytes(area);
    }
    // The padding goes below the objects that a canary guards, so that it sees a short overflow too.
    if areas.last().is_some_and(|area| area.rank == Rank::Canary) {
        for index in (0..areas.len() - 1).rev().take_while(|&index| areas[index].rank != Rank::Plain) {
            starts[index] = (starts[index + 1] - bytes(areas[index])) & !(areas[index].align - 1);
        }
    }
    for (area, start) in areas.iter().zip(starts) {
        area.slots.iter().for_each(|&slot| function.slots[slot].offset = Some(start as i64));
    }
    end
}

/// How far below the end of the saves each register lies. `ra` comes first and s0 second, as a frame record needs.
fn save_depths(target: Target, saved: RegSet) -> impl Iterator<Item = (Reg, u64)> {
    saved.iter().scan(0, move |depth: &mut u64, reg| {
        let bytes = target.register_bytes(reg.class());
        *depth = depth.next_multiple_of(bytes) + bytes;
        Some((reg, *depth))
    })
}

/// Whether an immediate can exceed twelve bits, in a frame of at most `size` bytes.
fn may_be_far(function: &Function, size: u64) -> bool {
    let far = |extra: u64| size.saturating_add(extra) >= 2048;
    far(0)
        || function.insts().any(|inst| match (inst.opcode, &inst.imm) {
            (_, &Imm::Slot(slot, offset)) => {
                !(0..=function.slots[slot].size as i64).contains(&offset)
                    || (function.slots[slot].kind == SlotKind::Incoming && far(offset.unsigned_abs()))
            }
            (Opcode::Alloca, &Imm::Int(align)) => far(align.unsigned_abs()),
            _ => false,
        })
}
