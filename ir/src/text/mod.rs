//! `.eir`, the text form of every stage. `docs/eir.md` is its reference.
//!
//! [`Display`](std::fmt::Display) prints it. Printing never panics, even on an ill-formed function.

mod print;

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
