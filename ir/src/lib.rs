//! The representations that every stage of eggress shares.
//!
//! A [`Module`] holds data and functions. A function's body starts as [`typed`] SSA, and instruction selection turns
//! it into [`machine`] IR. Both are flat graphs of blocks with arguments, so one set of [`analysis`] serves both.
//! [`target`] describes the machine, [`text`] is the `.eir` form of every stage, and [`validate`] checks well-formedness.

#![deny(missing_docs)]

mod aliasing;
pub mod analysis;
mod asm;
mod attributes;
mod block;
pub mod debug;
mod diagnostic;
mod goal;
pub mod limits;
pub mod machine;
mod module;
mod pass;
pub mod rule;
pub mod rvv;
mod symbol;
pub mod target;
pub mod text;
pub mod typed;
mod types;
pub mod validate;
mod xdsl;

pub use aliasing::{Aliasing, Object};
pub use asm::{AsmInput, AsmOutput, AsmPiece, InlineAsm};
pub use attributes::{Attributes, FramePointer, Guard, Protector, Rank};
pub use block::{Block, BlockData, Blocks, ENTRY, Edge, Slot, Value, remove_unreachable_blocks};
pub use diagnostic::{Diagnostic, DiagnosticKind};
pub use goal::{Effort, Objective};
pub use module::{
    Alias, Body, Clause, Constant, Constructor, Function, Global, Header, Landing, Module, Note, NoteKind, Placement,
    Unwinding,
};
pub use pass::{Pass, PassSet};
pub use symbol::{Forbidden, Linkage, Severity, Symbol, SymbolInfo, TlsModel, Visibility};
pub use types::{Field, Float, Language, Record, RecordSpec, Scalable, Sequence, Type};
pub use xdsl::XdslInstruction;

/// Declares a field-less enum together with the name that each variant has in text.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis enum $name { $($(#[$doc])* #[doc = concat!("\n\nWritten `", $text, "`.")] $variant),* }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in text.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }

            /// The variant that has this name.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
