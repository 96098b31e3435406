//! What a program executes, and what that may cost on a core.
//!
//! [`Emulator`] has QEMU run a program, and learns each block that it enters: from a [`copy`] of the program that
//! reports on itself, or else from QEMU's [`log`]. A [`tally`] counts the blocks, simulates the front end of a
//! processor, and samples stretches of code, which [`cycles`] gives to `llvm-mca`.

mod copy;
pub mod cycles;
mod decode;
mod disassemble;
mod emulator;
mod front_end;
mod image;
pub mod listing;
mod log;
mod sample;
mod tally;

pub use decode::Counts;
pub use disassemble::Disassembly;
pub use emulator::{Emulator, Invocation};
pub use image::{Function, Image};
