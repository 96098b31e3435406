//! Machine IR: the target's instructions on virtual registers, in three stages.
//!
//! **After `select`** it is SSA. No edge is critical: a terminator with several edges leads only to blocks that have
//! no other predecessor and no parameters. The entry block has no parameters either; it starts with `receive`.
//!
//! **After `alloc`** every operand also has its register, and `moves` instructions carry values between registers
//! and spill slots. Values, block parameters and edge arguments stay, as the statement of what the code must do: at a
//! jump, each argument already lies where the target expects its parameter. The definition of a
//! [rematerialisable](Inst::is_rematerialisable) value may be gone, its copies in `moves` standing for it. Nothing
//! else is dropped, added or reordered, and the blocks are the same.
//!
//! Vector values are gone by then. `alloc` gives those bare registers first, and writes out their spills and each
//! `vsetvli`, so that an allocator of the scalar files sees no vector value.
//!
//! **After `frame`** there are no `moves`, slots are offsets from a register, and the prologue and epilogues are in
//! place. Each added instruction has an [`Origin`], and operands that are bare registers, except that a
//! rematerialisation names the value that it defines.

mod inst;
mod moves;
mod order;
pub mod points;

use cranelift_entity::{PrimaryMap, SecondaryMap};

pub use inst::{CallSite, Constraint, Imm, Inst, Operand, Origin, Role};
pub use moves::{Location, Move, Source};
pub use order::{Hoist, Order};

use crate::target::{Class, Target};
use crate::{Blocks, Rank, Slot, Value};

/// A function in machine instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// The machine that it is for.
    pub target: Target,
    /// Its code.
    pub blocks: Blocks<Inst>,
    /// The register class of each value.
    pub values: PrimaryMap<Value, Class>,
    /// Its stack slots.
    pub slots: PrimaryMap<Slot, SlotData>,
}

/// A piece of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// What it holds.
    pub kind: SlotKind,
    /// Its bytes.
    pub size: u64,
    /// What its address is a multiple of.
    pub align: u64,
    /// How near to the canary it lies.
    pub rank: Rank,
    /// Set by `frame`: how far above the stack pointer that the prologue leaves the slot starts. `Incoming` and
    /// `VarArgs` slots, which lie at fixed places from the stack pointer at entry, have none.
    pub offset: Option<i64>,
}

crate::named_enum! {
    /// What a slot holds.
    pub enum SlotKind {
        /// The program's own memory.
        Local = "local",
        /// Holds one register, from its start.
        Spill = "spill",
        /// The stack arguments of this function, from the stack pointer at entry upwards.
        Incoming = "incoming",
        /// Where a variadic function stores its unnamed register arguments. It ends at the stack pointer at entry.
        VarArgs = "varargs",
        /// The stack arguments of calls, from the current stack pointer upwards.
        Outgoing = "outgoing",
    }
}

impl SlotData {
    /// A spill slot that holds any register of any target.
    pub const SPILL: SlotData = SlotData::new(SlotKind::Spill, 8, 8);

    /// The smallest spill slot for a register of this class.
    pub const fn spill(target: Target, class: Class) -> Self {
        Self::new(SlotKind::Spill, target.register_bytes(class), target.register_bytes(class))
    }

    /// A slot that has no place in the frame yet.
    pub const fn new(kind: SlotKind, size: u64, align: u64) -> Self {
        Self { kind, size, align, rank: Rank::Plain, offset: None }
    }
}

impl Function {
    /// Every instruction, block by block.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    /// Whether the function calls something like `setjmp`. If so, no two values may share a spill slot: a value can
    /// be live at the second return though no path in the graph says so.
    pub fn calls_returns_twice(&self) -> bool {
        self.insts().any(|inst| matches!(&inst.imm, Imm::Call(site) if site.returns_twice))
    }

    /// Drops unreachable blocks, and numbers the values in the order of their definitions. For use before `alloc`.
    pub fn compact(&mut self) {
        crate::remove_unreachable_blocks(&mut self.blocks);
        let classes = std::mem::take(&mut self.values);
        let mut renamed = SecondaryMap::<Value, Option<Value>>::with_capacity(classes.len());
        for block in self.blocks.values() {
            for value in block.params.iter().copied().chain(block.insts.iter().flat_map(Inst::defs)) {
                renamed[value] = Some(self.values.push(classes[value]));
            }
        }
        for block in self.blocks.values_mut() {
            let operands = block.insts.iter_mut().flat_map(|inst| &mut inst.operands[..]);
            let args = block.edges.iter_mut().flat_map(|edge| &mut edge.args);
            for value in operands.filter_map(|operand| operand.value.as_mut()).chain(args).chain(&mut block.params) {
                *value = renamed[*value].expect("a used value has a definition");
            }
        }
    }
}
