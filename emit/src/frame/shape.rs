//! What a frame must be like, which is known before allocation and decides the registers that it takes.

use eggress_ir::machine::{Constraint, Function, Inst, SlotKind};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Attributes, FramePointer};

use super::probes::Probing;

pub const STACK_ALIGN: u64 = 16;

/// More outgoing arguments than this would push the saves out of sp's reach.
const MAX_OUTGOING_ON_SP: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Shape {
    /// sp moves after the prologue.
    pub dynamic: bool,
    /// The strictest alignment of a slot, if that is more than the stack's own.
    pub realign: Option<u64>,
    /// The code relies on s0 to point into the frame.
    pub anchored: bool,
    /// s0 points just above a frame record, which is `ra` and the caller's s0.
    chained: bool,
    pub probing: Option<Probing>,
    pub outgoing: u64,
    pub varargs: u64,
}

impl Shape {
    pub fn of(function: &Function, attributes: &Attributes) -> Self {
        let has = |wanted: &[Opcode]| function.insts().any(|inst| wanted.contains(&inst.opcode));
        let slots = |kind| function.slots.values().filter(move |slot| slot.kind == kind);
        let room = |kind| slots(kind).map(|slot| slot.size).max().unwrap_or(0).next_multiple_of(STACK_ALIGN);
        let dynamic = has(&[Opcode::Alloca, Opcode::StackRestore]);
        let realign = slots(SlotKind::Local).map(|slot| slot.align).max().filter(|&align| align > STACK_ALIGN);
        let (outgoing, asks_address) = (room(SlotKind::Outgoing), has(&[Opcode::FrameAddress]));

        // While a loop moves sp, only s0 can tell an unwinder where the frame is.
        let probing = attributes.probe_interval.map(Probing::new);
        let locals = slots(SlotKind::Local).fold(0, |sum: u64, slot| sum.saturating_add(slot.size));
        let may_loop = probing.is_some_and(|probing| probing.wants_loop(locals)) && !function.insts().any(takes_s0);

        let anchored = dynamic || realign.is_some() || asks_address || outgoing > MAX_OUTGOING_ON_SP || may_loop;
        let chained = match attributes.frame_pointer.filter(|_| !attributes.naked) {
            None => asks_address,
            Some(FramePointer::Reserved) => anchored,
            Some(FramePointer::NonLeaf) => anchored || has(&[Opcode::Call, Opcode::Invoke]),
            Some(FramePointer::All) => true,
        };
        Self { dynamic, realign, anchored, chained, probing, outgoing, varargs: room(SlotKind::VarArgs) }
    }

    pub fn has_frame_pointer(self) -> bool {
        self.anchored || self.chained
    }

    /// The register through which locals and spills are reached.
    pub fn base(self) -> Reg {
        match (self.dynamic, self.realign) {
            (true, Some(_)) => Reg::S1,
            (_, None) if self.anchored => Reg::FP,
            _ => Reg::SP,
        }
    }

    /// The registers besides sp through which the code reaches the frame.
    pub fn pointers(self) -> RegSet {
        if self.anchored { RegSet::from_iter([Reg::FP, self.base()]) - RegSet::of(Reg::SP) } else { RegSet::EMPTY }
    }

    pub fn always_saved(self) -> RegSet {
        if self.chained { self.pointers() | RegSet::from_iter([Reg::RA, Reg::FP]) } else { self.pointers() }
    }
}

fn takes_s0(inst: &Inst) -> bool {
    inst.clobbers.contains(Reg::FP)
        || inst.operands.iter().any(|operand| operand.constraint == Constraint::Fixed(Reg::FP))
}
