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
//! In both, the saves and the emergency place lie within a 12-bit offset of a pointer, however large the frame is.

use eggress_ir::machine::{Function, Imm, SlotData, SlotKind};
use eggress_ir::target::{Opcode, Reg, RegSet, Target, fits_imm12};
use eggress_ir::{Attributes, FramePointer};

use super::sharing::Area;
use crate::Error;

pub const STACK_ALIGN: u64 = 16;

/// More outgoing arguments than this would push the saves out of sp's reach.
const MAX_OUTGOING_ON_SP: u64 = 1024;

/// What a frame must be like. Allocation does not change it.
#[derive(Clone, Copy)]
pub struct Shape {
    /// sp moves after the prologue.
    pub dynamic: bool,
    /// The strictest alignment of a slot, if that is more than the stack's own.
    pub realign: Option<u64>,
    /// The program asks for the frame's address, and may follow the chain of frames from it.
    chained: bool,
    pub outgoing: u64,
    pub varargs: u64,
}

impl Shape {
    pub fn of(function: &Function, attributes: &Attributes) -> Self {
        let has = |wanted: &[Opcode]| function.insts().any(|inst| wanted.contains(&inst.opcode));
        let slots = |kind| function.slots.values().filter(move |slot| slot.kind == kind);
        let room = |kind| slots(kind).map(|slot| slot.size).max().unwrap_or(0).next_multiple_of(STACK_ALIGN);
        Self {
            dynamic: has(&[Opcode::Alloca, Opcode::StackRestore]),
            realign: slots(SlotKind::Local).map(|slot| slot.align).max().filter(|&align| align > STACK_ALIGN),
            chained: has(&[Opcode::FrameAddress]) || attributes.frame_pointer == Some(FramePointer::All),
            outgoing: room(SlotKind::Outgoing),
            varargs: room(SlotKind::VarArgs),
        }
    }

    pub fn has_frame_pointer(self) -> bool {
        self.dynamic || self.realign.is_some() || self.chained || self.outgoing > MAX_OUTGOING_ON_SP
    }

    /// The register through which locals and spills are reached.
    pub fn base(self) -> Reg {
        match (self.dynamic, self.realign) {
            (true, Some(_)) => Reg::S1,
            (false, Some(_)) => Reg::SP,
            _ if self.has_frame_pointer() => Reg::FP,
            _ => Reg::SP,
        }
    }

    /// The registers besides sp that point into the frame.
    pub fn pointers(self) -> RegSet {
        if self.has_frame_pointer() {
            RegSet::from_iter([Reg::FP, self.base()]) - RegSet::of(Reg::SP)
        } else {
            RegSet::EMPTY
        }
    }

    pub fn always_saved(self) -> RegSet {
        if self.chained { self.pointers() | RegSet::of(Reg::RA) } else { self.pointers() }
    }
}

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
        let data = |area: &Area| function.slots[area.slots[0]];
        let density = |area: &Area| area.weight / data(area).size.max(1) as f64;
        let mut areas: Vec<&Area> = areas.iter().collect();
        areas.sort_by(|a, b| density(b).total_cmp(&density(a)));
        if shape.base() == Reg::FP {
            areas.reverse();
        }
        let saves = save_depths(target, saved).last().map_or(0, |(_, depth)| depth);
        let fixed = shape.varargs + saves + shape.outgoing + 2 * STACK_ALIGN;
        let padded = areas.iter().fold(fixed, |sum, area| sum.saturating_add(data(area).size + data(area).align));
        if padded >> (target.xlen().bits() - 1) != 0 {
            let xlen = target.xlen();
            return Err(Error::Unsupported(format!("a stack frame of about {padded} bytes is too large for {xlen}")));
        }
        let far = may_be_far(function, padded);
        let word = target.xlen().bytes();
        let widest = saved.iter().map(|reg| target.register_bytes(reg.class())).fold(word, u64::max);
        let near = (saves.next_multiple_of(word) + word * u64::from(far)).next_multiple_of(widest);
        let mut end = shape.outgoing + if shape.has_frame_pointer() { 0 } else { near };
        for area in areas {
            let SlotData { size, align, .. } = function.slots[area.slots[0]];
            let start = end.next_multiple_of(align);
            area.slots.iter().for_each(|&slot| function.slots[slot].offset = Some(start as i64));
            // Even an empty object has an address of its own.
            end = start + size.max(1);
        }
        for slot in function.slots.values_mut().filter(|slot| slot.kind == SlotKind::Outgoing) {
            slot.offset = Some(0);
        }

        let aligned = |bytes: u64| (bytes.next_multiple_of(STACK_ALIGN) + shape.varargs) as i64;
        if shape.has_frame_pointer() {
            let size = aligned(end + near);
            let top = if fits_imm12(size) { size } else { aligned(near) };
            let (saves_end, emergency) = (top - shape.varargs as i64, far.then_some((Reg::FP, -(near as i64))));
            Ok(Self { target, shape, saved, size, top, saves_end, emergency })
        } else {
            let size = aligned(end);
            let emergency = far.then_some((Reg::SP, shape.outgoing as i64));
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
        let (pointer, entry) = match (self.shape.has_frame_pointer(), allocated) {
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
