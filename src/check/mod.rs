//! The checks of [`eggress_verify::check`], applied to this pipeline. `docs/checks.md` says what each establishes.

pub mod equivalence;
pub mod optimality;
pub mod rules;
mod subject;
mod watchdog;

pub use eggress_verify::check::{Counterexample, Failure, Tally, Verdict, search};
pub use subject::RunPass;
pub use watchdog::Watchdog;
