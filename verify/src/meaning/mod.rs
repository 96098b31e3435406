//! What each pure operation means, apart from any program.
//!
//! Each [`Calc`](eggress_ir::typed::Calc) and each pure instruction, scalar or vector, has one meaning, on [`Bits`]. The executors run it on
//! numbers, and the prover on unknowns, so the tests against QEMU also vouch for the proofs.

mod atomic;
mod bits;
mod calc;
mod datum;
mod element;
mod estimate;
mod float;
mod integer;
mod intrinsic;
mod libm;
mod opcode;
mod scalar;

pub use atomic::updated;
pub use bits::{Bits, Operator, Term};
pub use calc::{apply, eval_calc};
pub use datum::{Datum, read_bits, scalar_width, write_bits};
pub use element::Lanewise;
pub use integer::Wrap;
pub use intrinsic::{apply_intrinsic, depends_on_fusion};
pub use opcode::{boxed, condition, condition_holds, eval_instruction, eval_opcode, in_register, unboxed};
pub use scalar::{Scalar, eval_scalar};

/// Sign-extends the low 1 to 64 bits of a word.
pub fn sign_extend(word: u64, bits: u32) -> u64 {
    ((word << (64 - bits)) as i64 >> (64 - bits)) as u64
}

/// The low 1 to 64 bits of a word.
pub fn zero_extend(word: u64, bits: u32) -> u64 {
    word & u64::MAX >> (64 - bits)
}
