//! What a function asks of its code and its frame, beyond what it computes.

use crate::Symbol;

/// What a function asks of its code, beyond its meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The body is inline assembly that sees to its own frame, so it gets no prologue.
    pub naked: bool,
    /// When it must keep a frame pointer.
    pub frame_pointer: Option<FramePointer>,
    /// The stack grows by at most this many bytes between two accesses, so that it cannot step over a guard page.
    pub probe_interval: Option<u64>,
    /// Its stack canary.
    pub protector: Option<Protector>,
    /// Its switches may not become tables.
    pub no_jump_tables: bool,
    /// Work on integers stays out of the floating-point registers, which may be switched off.
    pub no_implicit_float: bool,
    /// A larger frame gets a warning.
    pub frame_limit: Option<u64>,
    /// The bytes just before the entry, where sanitizers look for the function's type.
    pub prefix: Vec<u8>,
    /// Nothing unwinds through it at run time, so only a debugger is told about its frame.
    pub no_unwind_table: bool,
    /// The linker must leave its instructions as they are.
    pub no_relax: bool,
    /// It keeps v1 to v7 and v24 to v31 for its caller, and its symbol says so.
    pub vector_cc: bool,
    /// How often it was called in a profiled run. With this its edges' weights are measured, and without it guessed.
    pub entry_count: Option<u64>,
}

crate::named_enum! {
    /// Which functions link a frame record into the chain that starts at s0. In the others, s0 is left alone.
    pub enum FramePointer {
        Reserved = "reserved",
        NonLeaf = "non_leaf",
        All = "all",
    }
}

/// A request for a canary: a secret word above the function's objects, which is checked before it returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protector {
    /// Otherwise only a function that has an `alloca`, or takes the address of an object, gets one.
    pub always: bool,
    /// Where the secret comes from.
    pub guard: Guard,
}

/// Where the secret is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard {
    /// A variable.
    Global(Symbol),
    /// At this offset from tp.
    Thread(i32),
}

crate::named_enum! {
    /// In a frame with a canary, slots lie in this order from low addresses to high, all above the spill slots. What
    /// is likeliest to overflow then reaches the canary before anything else.
    #[derive(Default)]
    pub enum Rank {
        #[default]
        Plain = "plain",
        /// Its address is taken.
        Addressed = "addressed",
        SmallArray = "small_array",
        LargeArray = "large_array",
        Canary = "canary",
    }
}
