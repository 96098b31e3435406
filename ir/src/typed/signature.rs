//! What callers and callees agree on.

use crate::Type;
use crate::target::{Reg, Xlen};

/// The types that a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    /// At a call this includes the unnamed arguments.
    pub params: Vec<Param>,
    /// At most one before `callconv`.
    pub results: Vec<Param>,
    /// For a variadic function, how many of `params` are named.
    pub named: Option<u32>,
    /// How they are passed.
    pub convention: Convention,
}

crate::named_enum! {
    /// How arguments are classified.
    #[derive(Default)]
    pub enum Convention {
        /// The psABI's, on source-level types.
        #[default]
        Source = "source",
        /// The same as LLVM applies it to what clang has already lowered: an aggregate is the list of its scalars.
        Llvm = "llvm",
    }
}

/// A parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// How it fills its register.
    pub extension: Extension,
    /// Set by `callconv`, which leaves only types that a register holds.
    pub place: Option<Place>,
}

impl From<Type> for Param {
    fn from(ty: Type) -> Self {
        Self { ty, extension: Extension::None, place: None }
    }
}

/// How a narrow integer fills its register. C's `unsigned int` is `Sign`, as the psABI demands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Extension {
    /// The upper bits are unspecified.
    #[default]
    None,
    /// The upper bits copy its sign.
    Sign,
    /// The upper bits are clear.
    Zero,
}

/// Where an argument or a result is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// In a register.
    Reg(Reg),
    /// A cell as wide as a word, this many bytes above the stack pointer at the call.
    Stack(u32),
}

impl Signature {
    /// A signature in the psABI's convention, with no extensions.
    pub fn new(params: impl IntoIterator<Item = Type>, result: Option<Type>) -> Self {
        let (params, results) = (params.into_iter().map(Param::from), result.into_iter().map(Param::from));
        Self { params: params.collect(), results: results.collect(), ..Self::default() }
    }

    /// How many bytes of stack the placed parameters take.
    pub fn stack_bytes(&self, xlen: Xlen) -> u32 {
        let cell = xlen.bytes() as u32;
        let end = |param: &Param| if let Some(Place::Stack(offset)) = param.place { offset + cell } else { 0 };
        self.params.iter().map(end).max().unwrap_or(0)
    }
}

/// What a call says of its callee.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Call {
    /// Its types.
    pub signature: Signature,
    /// Whether the call may become a jump.
    pub tail: Tail,
    /// What it may do to memory.
    pub effects: Effects,
    /// Like `setjmp`.
    pub returns_twice: bool,
    /// The call is rarely reached.
    pub cold: bool,
    /// The callee leaves only by unwinding, so this is the last chance to check the canary.
    pub throws: bool,
    /// An indirect call traps unless the four bytes before its callee hold this hash of a function type.
    pub kcfi: Option<u32>,
    /// The callee keeps v1 to v7 and v24 to v31.
    pub vector_cc: bool,
}

impl From<Signature> for Call {
    fn from(signature: Signature) -> Self {
        Self { signature, ..Self::default() }
    }
}

crate::named_enum! {
    /// Whether a call becomes a jump.
    #[derive(Default)]
    pub enum Tail {
        #[default]
        No = "notail",
        /// The callee does not touch the caller's frame, so the call may become a jump.
        May = "tail",
        /// The call must become a jump.
        Must = "musttail",
    }
}

crate::named_enum! {
    /// What a callee may do to the memory that its caller can see.
    #[derive(Default)]
    pub enum Effects {
        #[default]
        Writes = "writes",
        Reads = "reads",
        None = "readnone",
    }
}
