//! `.eir`, the text form of every stage. `docs/eir.md` is its reference.
//!
//! [`parse`] reads it and [`Display`](std::fmt::Display) prints it. Printing then parsing gives the same module.
//! Printing never panics, even on an ill-formed function.
//!
//! ```
//! let module = eggress_ir::text::parse(b"func @answer() -> i64 { return 42 }")?;
//! assert_eq!(module.functions[0].to_string(), "func @answer() -> i64 {\n^0:\n  %0: i64 = const 42\n  return %0\n}\n");
//! # Ok::<(), eggress_ir::Diagnostic>(())
//! ```

mod parse;
mod print;

pub use parse::{parse, parse_for};

use crate::Type;
use crate::typed::{Convention, Extension};

/// The extension of a parameter that states none: the psABI's, where the type alone decides it.
fn default_extension(ty: &Type, convention: Convention) -> Extension {
    match (convention, ty) {
        (Convention::Source, Type::Int(1)) => Extension::Zero,
        (Convention::Source, Type::Int(32)) => Extension::Sign,
        _ => Extension::None,
    }
}
