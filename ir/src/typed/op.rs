//! The operations of typed SSA. Operands are listed in brackets.

use std::sync::Arc;

use super::{Calc, Call, Intrinsic, VectorOp};
use crate::rvv::Rvv;
use crate::target::Target;
use crate::{Aliasing, InlineAsm, Landing, Slot, Symbol, TlsModel};

/// What a typed instruction does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    /// The bits of an integer or float of at most 64 bits, zero-extended. Wider constants are built with `Join`.
    Const(u64),
    /// The zero of any type. For a member pointer that is null.
    Zero,
    /// A value of any type on which the program does not depend. It compiles to all zero bits.
    Undef,
    /// The address of a symbol; for a thread-local one, in this thread.
    Address(Symbol),
    /// The argument that `__tls_get_addr` takes for a symbol.
    TlsIndex(Symbol),
    /// The address of a stack slot.
    SlotAddress(Slot),
    /// A pure operation that carries no data.
    Calc(Calc),
    /// \[members\] to an aggregate.
    Pack,
    /// \[aggregate\] to one member.
    Extract(u32),
    /// \[aggregate, member\] to the aggregate with that member replaced.
    Insert(u32),
    /// \[`i64` limbs, low first\] to an integer or float wider than 64 bits. Excess bits are dropped.
    Join,
    /// \[integer or float wider than 64 bits\] to one `i64` limb. The top limb is zero-extended.
    Limb(u32),

    /// \[address\] to a value of any type. Padding is not read.
    Load(Access),
    /// \[address, value\]. Padding keeps no particular contents. An integer fills its last byte with zeros.
    Store(Access),
    /// \[address\] to a word that extends 8, 16 or 32 bits of memory, fewer than its own.
    LoadNarrow {
        /// How many are read.
        bits: u8,
        /// Whether they are extended with their sign.
        signed: bool,
        /// What is promised of the access.
        access: Access,
    },
    /// \[address, word\]: stores the low 8, 16 or 32 bits.
    StoreNarrow {
        /// How many are written.
        bits: u8,
        /// What is promised of the access.
        access: Access,
    },
    /// \[destination, source, length\]. Unless `overlap`, the areas are disjoint or identical.
    MemCopy {
        /// What is promised of the writes.
        destination: Access,
        /// What is promised of the reads.
        source: Access,
        /// Whether the areas may overlap in part.
        overlap: bool,
    },
    /// \[destination, `i8` value, length\].
    MemSet(Access),
    /// \[address, operand\] to the old value. `bits` is the width in memory. It is the type's own, except that after
    /// legalisation a 32-bit operation takes and gives sign-extended words. The address is a multiple of the width,
    /// unless `misaligned`.
    AtomicRmw {
        /// How the old value and the operand combine.
        op: Rmw,
        /// The width in memory.
        bits: u32,
        /// How it orders other accesses.
        ordering: Ordering,
        /// Whether the address may be no multiple of the width.
        misaligned: bool,
    },
    /// \[address, expected, new\] to the old value, all integers; the rest as above. It never fails spuriously, and stores nothing if it
    /// fails.
    CompareExchange {
        /// The width in memory.
        bits: u32,
        /// How it orders other accesses.
        ordering: Ordering,
        /// Whether the address may be no multiple of the width.
        misaligned: bool,
    },
    /// Orders the accesses around it.
    Fence(Ordering),
    /// \[size\] to the address of fresh stack, with this alignment.
    Alloca(u64),
    /// To a mark that `StackRestore` takes.
    StackSave,
    /// \[mark\]: frees what was allocated since.
    StackRestore,
    /// To the address of the first unnamed argument. The others follow in cells as wide as a word, as the psABI lays them out.
    VarArgs,
    /// To the frame pointer, which lies just above the frame record. It makes the function keep one.
    FrameAddress,
    /// To the stack pointer at entry, which DWARF calls the canonical frame address.
    EntryStack,
    /// To the address that the function returns to.
    ReturnAddress,
    /// \[callee address, arguments\] to the results.
    Call(Arc<Call>),
    /// \[`method`, object address, further arguments\]. The signature's first parameter is the adjusted `this`.
    CallMethod(Arc<Call>),
    /// \[inputs\] to the outputs. Each operand is an integer of at most 64 bits or an `f32` or `f64`, of its class.
    Asm(Arc<InlineAsm>),
    /// Stops the program.
    Trap,
    /// From here on the slot holds an object, with no particular contents. A slot that has such a mark anywhere holds
    /// none at entry. It is undefined behaviour to access a slot that holds none, and slots that never hold one at the
    /// same time may have the same address.
    LifetimeStart(Slot),
    /// From here on the slot holds no object.
    LifetimeEnd(Slot),
    /// Defines one of the function's labels as this place in the code.
    Label(Symbol),

    /// An operation that `expand` lowers, like the next three.
    Intrinsic(Intrinsic),
    /// A `Calc` or an `Intrinsic` on floats that runs once, in its place, in the rounding mode of that moment, and that
    /// raises the flags that IEEE 754 gives it and no others.
    Strict(Box<Op>),
    /// As `MemCopy` without overlap, but never by a call.
    InlineCopy {
        /// What is promised of the writes.
        destination: Access,
        /// What is promised of the reads.
        source: Access,
    },
    /// As `MemSet`, but never by a call.
    InlineFill(Access),

    /// An operation on scalable vectors, which `vectors` lowers to the next.
    Vector(VectorOp),
    /// An instruction of the vector extension. Its scalars are words, `f32` or `f64`.
    Rvv(Rvv),

    /// Takes its only edge.
    Jump,
    /// \[condition\]: edge 0 if it holds, else edge 1. The condition is as for `select`.
    Branch,
    /// \[integer of at most 64 bits\]: the edge of the matching case, else edge 0.
    Switch(Cases),
    /// \[word\]: the edge that this entry of the table names. An index past the end is undefined behaviour.
    JumpTable(Arc<[u32]>),
    /// \[address\]: the edge whose label has that address. Any other address is undefined behaviour. It defines the
    /// labels, one for each edge; only before `expand` may several jumps name the same one.
    JumpIndirect(Arc<[Symbol]>),
    /// \[results\].
    Return,
    /// It is undefined behaviour to get here.
    Unreachable,
    /// As `Call`. Edge 0 is the return: its target's parameters are the results. Edge 1 is the landing pad: its
    /// parameters are the exception's address and the selector, both words. Neither edge has arguments, and neither
    /// target has another predecessor.
    Invoke(Arc<Call>, Arc<Landing>),
    /// As `Asm`. Edge 0 falls through and the others are labels. Each target has the outputs as its parameters, and
    /// no other predecessor. No edge has arguments.
    AsmGoto(Arc<InlineAsm>),
}

/// Pairs of a zero-extended value and an edge number, sorted by value.
pub type Cases = Arc<[(u64, u32)]>;

/// What is known or demanded of an access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    /// What the address is known to be a multiple of.
    pub align: u32,
    /// It must happen as it is written.
    pub volatile: bool,
    /// Its ordering, if it is atomic.
    pub atomic: Option<Ordering>,
    /// Which other accesses it can meet.
    pub aliasing: Aliasing,
}

impl Access {
    /// A plain access, of which only the alignment is known.
    pub fn aligned(align: u64) -> Self {
        Self { align: align.min(1 << 31) as u32, volatile: false, atomic: None, aliasing: Aliasing::default() }
    }

    /// Whether the access may be removed, merged or split.
    pub fn is_plain(self) -> bool {
        !self.volatile && self.atomic.is_none()
    }

    /// The same access, `offset` bytes further.
    pub fn at(self, offset: u64) -> Self {
        Self { align: 1 << (u64::from(self.align) | offset).trailing_zeros(), ..self }
    }
}

crate::named_enum! {
    /// C11's memory orders.
    pub enum Ordering {
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcqRel = "acq_rel",
        SeqCst = "seq_cst",
    }
}

impl Ordering {
    /// Whether later accesses stay after it.
    pub fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
    }

    /// What is left of it for a compare-and-exchange that fails, and so only loads.
    pub fn on_failure(self) -> Ordering {
        match self {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcqRel => Ordering::Acquire,
            other => other,
        }
    }

    /// Whether earlier accesses stay before it.
    pub fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
    }
}

crate::named_enum! {
    /// How an atomic update combines the old value with its operand.
    pub enum Rmw {
        Swap = "swap",
        Add = "add",
        Sub = "sub",
        And = "and",
        Nand = "nand",
        Or = "or",
        Xor = "xor",
        SMin = "smin",
        SMax = "smax",
        UMin = "umin",
        UMax = "umax",
        FAdd = "fadd",
        FSub = "fsub",
        FMin = "fmin",
        FMax = "fmax",
        FMinimum = "fminimum",
        FMaximum = "fmaximum",
        /// Adds one, or gives zero if the old value is the operand or more.
        IncrementWrapping = "uinc_wrap",
        /// Subtracts one, or gives the operand if the old value is zero or above it.
        DecrementWrapping = "udec_wrap",
        /// Subtracts the operand, unless that is the larger.
        SubtractIfPossible = "usub_cond",
        USubSat = "usub_sat",
    }
}

impl Rmw {
    /// Whether it works on floats.
    pub fn is_float(self) -> bool {
        matches!(self, Rmw::FAdd | Rmw::FSub | Rmw::FMin | Rmw::FMax | Rmw::FMinimum | Rmw::FMaximum)
    }

    /// Whether the A extension has an instruction for it.
    pub fn is_native(self) -> bool {
        use Rmw::*;
        matches!(self, Swap | Add | And | Or | Xor | SMin | SMax | UMin | UMax)
    }
}

impl Op {
    /// Whether the result depends on the operands alone, so that the operation may move, merge or vanish.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_)
                | Zero
                | Undef
                | Address(_)
                | TlsIndex(_)
                | SlotAddress(_)
                | Calc(_)
                | Pack
                | Extract(_)
                | Insert(_)
                | Join
                | Limb(_)
                | Vector(VectorOp::Splat)
        ) || matches!(self, Rvv(rvv) if rvv.is_pure())
    }

    /// Whether the operation may remain after legalisation, given legal types. For a `Calc`, the rules of selection
    /// have the last word.
    pub fn is_legal(&self, target: Target) -> bool {
        use Op::*;
        let has_atomics = target.has(crate::target::Extension::A);
        match self {
            Calc(calc) => calc.is_legal(),
            Address(symbol) => symbol.tls != Some(TlsModel::GeneralDynamic),
            AtomicRmw { op, misaligned, .. } => has_atomics && op.is_native() && !misaligned,
            CompareExchange { misaligned, .. } => has_atomics && !misaligned,
            Zero | Undef | Pack | Extract(_) | Insert(_) | Join | Limb(_) => false,
            MemCopy { .. } | MemSet(_) | CallMethod(_) | Switch(_) | Vector(_) => false,
            _ => !self.needs_expansion(),
        }
    }

    /// Whether the operation exists only before `expand`.
    pub fn needs_expansion(&self) -> bool {
        matches!(self, Op::Intrinsic(_) | Op::Strict(_) | Op::InlineCopy { .. } | Op::InlineFill(_))
    }

    /// Whether the operation only marks a slot's lifetime, and so becomes no code.
    pub fn is_lifetime_marker(&self) -> bool {
        matches!(self, Op::LifetimeStart(_) | Op::LifetimeEnd(_))
    }

    /// Whether it ends a block.
    pub fn is_terminator(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Jump | Branch | Switch(_) | JumpTable(_) | JumpIndirect(_) | Return | Unreachable | Invoke(..) | AsmGoto(_)
        )
    }

    /// Whether this terminator defines its successors' parameters itself, in place of edge arguments.
    pub fn defines_successor_params(&self) -> bool {
        matches!(self, Op::Invoke(..) | Op::AsmGoto(_))
    }

    /// What it says of its callee, if it is any kind of call.
    pub fn call(&self) -> Option<&Arc<Call>> {
        match self {
            Op::Call(call) | Op::CallMethod(call) | Op::Invoke(call, _) => Some(call),
            _ => None,
        }
    }
}
