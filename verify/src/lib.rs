//! What shows that eggress keeps a program's meaning.
//!
//! [`check_allocation`] runs on every compile.

mod checker;

pub use checker::{Fault, Violation, check_allocation};
