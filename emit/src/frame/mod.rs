//! The frame pass: from an allocation to code that runs.
//!
//! Apart from the loop `probe`, it adds only ordinary instructions, so the checker and the simulator need to know little
//! of it. Their shapes, with the loads, stores and copies of RV64GC:
//!
//! | Purpose | Code |
//! |---|---|
//! | Parallel move | `mv`, `fmv.d`, `sd`, `ld`, `fsd`, `fld` and rematerialisations; a cycle passes through a free register or a new spill slot |
//! | Frame on sp | `addi sp, sp, -size` and the reverse, and `sd`/`ld` for each saved register, each on the edges around the blocks that need it |
//! | Frame on s0, entry | `addi sp, sp, -top`; saves; `addi s0, sp, top - varargs`; `addi sp, sp, -rest`; to realign, `andi sp, sp, -align`, and `mv s1, sp` if there is also an `alloca` |
//! | Frame on s0, exit | `addi sp, s0, varargs - top`; restores; `addi sp, sp, top` |
//! | Frame on sp with a record | As on s0, but the exit starts with `addi sp, sp, rest` |
//! | Probed entry | sp falls in steps, with `sd zero` between; or for a large or realigned rest, `addi t, sp, -rest`, `andi t` and `probe` |
//! | Probed `alloca` | As the next, but on the result's register in place of sp, and with `probe` before the last |
//! | `alloca` | `sub sp, sp, size`; to realign, `addi sp` and `andi sp`; `addi result, sp, outgoing` |
//! | `stack_save`, `stack_restore`, `frame_address` | `mv result, sp`; `mv sp, value`; `mv result, s0` |
//! | Far offset | `addi t, base, part` or `li t, part` and `add t, t, base`; then the instruction, on `t` |
//! | Far change of sp | Two `addi`, or `li t, amount` and `add` or `and` |
//! | No free `t` | `sd t` before and `ld t` after, in a place that needs no far offset |

mod build;
mod far;
mod layout;
mod lifetimes;
mod moves;
mod probes;
mod prologue;
mod shape;
mod sharing;
mod shrink_wrap;

use eggress_ir::Attributes;
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::{Opcode, Reg, RegSet};

use crate::registers::writes;
use crate::{Error, Options, assembly};
use layout::Layout;
use shape::Shape;

/// What `frame` made of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameReport {
    /// The size of the fixed frame.
    pub bytes: u64,
    /// The function also allocates stack as it runs.
    pub dynamic: bool,
    /// The callee-saved registers, and `ra`, that some path saves.
    pub saved: RegSet,
}

/// The registers that allocation must leave to the frame and to far jumps.
pub fn reserved_registers(function: &Function, attributes: &Attributes) -> RegSet {
    let mut reserved = Shape::of(function, attributes).pointers();
    if attributes.frame_pointer.is_some() {
        reserved.insert(Reg::FP);
    }
    if assembly::may_need_far_jumps(function) {
        reserved.insert(Reg::T6);
    }
    if attributes.naked { reserved | preserved(function) } else { reserved }
}

/// What the caller expects back.
fn preserved(function: &Function) -> RegSet {
    function.target.callee_saved() | RegSet::of(Reg::RA)
}

/// The caller-saved registers that a framed function changes, apart from what the callee of a `tail` does. The function
/// must be too small for far jumps, which take a register of their own.
pub fn clobbered_registers(function: &Function) -> RegSet {
    let changes = |inst: &Inst| if inst.opcode == Opcode::Tail { RegSet::of(Reg::T1) } else { writes(inst) };
    function.insts().fold(RegSet::EMPTY, |set, inst| set | changes(inst)) & function.target.caller_saved()
}

/// Resolves the parallel moves, places the slots, and adds the prologue and the epilogues.
pub fn frame(function: &mut Function, attributes: &Attributes, options: &Options) -> Result<FrameReport, Error> {
    let cfg = Cfg::new(&function.blocks);
    let loops = Loops::new(&cfg);
    let frequency = frequencies(&function.blocks, &cfg, &loops);
    moves::resolve(function, &cfg);

    let shape = Shape::of(function, attributes);
    let written = function.insts().fold(RegSet::EMPTY, |set, inst| set | writes(inst));
    if let Some(reg) = (written & shape.pointers()).first() {
        return Err(Error::Unsupported(format!("the code changes {reg}, which its stack frame needs as a pointer")));
    }
    // A naked function that leaves only through its assembly answers for the registers itself.
    let saves_nothing = attributes.naked && !function.insts().any(prologue::returns);
    let saved = if saves_nothing { RegSet::EMPTY } else { written & preserved(function) } | shape.always_saved();

    let sharing = sharing::share_slots(function, &cfg, |block| options.price(frequency[block]));
    let layout = Layout::new(function, shape, saved, &sharing.areas)?;
    if attributes.naked && layout.size > 0 {
        let purpose =
            saved.first().map_or("its locals, spills or stack arguments".into(), |reg| format!("saving {reg}"));
        return Err(Error::Unsupported(format!("the function is `naked`, but needs a stack frame for {purpose}")));
    }
    let active = shrink_wrap::regions(function, &layout, &sharing.occupied, &cfg, &loops, |block| {
        options.price(frequency[block])
    });
    prologue::insert(function, &layout, &active)?;
    far::legalise(function, &cfg, layout.emergency);
    Ok(FrameReport { bytes: layout.size as u64, dynamic: shape.dynamic, saved })
}
