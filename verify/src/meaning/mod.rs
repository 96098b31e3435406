//! What each pure operation means, apart from any program.

mod atomic;
mod calc;
mod datum;
mod float;
mod integer;
mod intrinsic;
mod libm;
mod opcode;

pub use atomic::updated;
pub use calc::{apply, eval_calc};
pub use datum::{Datum, read_bits, write_bits};
pub use intrinsic::{apply_intrinsic, depends_on_fusion};
pub use opcode::{boxed, condition_holds, eval_opcode};

/// Sign-extends the low 1 to 64 bits of a word.
pub fn sign_extend(word: u64, bits: u32) -> u64 {
    ((word << (64 - bits)) as i64 >> (64 - bits)) as u64
}

/// The low 1 to 64 bits of a word.
pub fn zero_extend(word: u64, bits: u32) -> u64 {
    word & u64::MAX >> (64 - bits)
}
