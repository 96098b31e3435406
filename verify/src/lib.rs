//! What shows that eggress keeps a program's meaning.
//!
//! [`check_allocation`] runs on every compile.

mod checker;
mod dice;
mod generate;

pub use checker::{Fault, Violation, check_allocation};
pub use dice::Dice;
pub use generate::{Case, ENTRY_NAME, MachineProgram, minimise};
