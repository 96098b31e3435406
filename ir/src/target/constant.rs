//! The instructions that build a 64-bit constant in one register.

use smallvec::{SmallVec, smallvec};

use super::{Opcode, Target, Xlen, fits_imm12};

/// An instruction and its immediate. The first step reads `zero` (or nothing), and the others the step before.
pub type Step = (Opcode, i64);

impl Target {
    /// The [steps](constant_steps) for a value that is sign-extended from the width of a register.
    pub fn constant_steps(self, value: i64) -> SmallVec<[Step; 8]> {
        let mut steps = constant_steps(value);
        for step in steps.iter_mut().filter(|step| step.0 == Opcode::Addiw && self.xlen() == Xlen::Rv32) {
            step.0 = Opcode::Addi;
        }
        steps
    }
}

/// A short sequence for `value` on RV64, of at most eight steps. On RV32 it takes as many.
pub fn constant_steps(value: i64) -> SmallVec<[Step; 8]> {
    let mut best = shifting_left(value);
    let mut consider = |start: i64, last: Step| {
        if best.len() > 2 {
            let mut steps = shifting_left(start);
            steps.push(last);
            if steps.len() < best.len() {
                best = steps;
            }
        }
    };
    if value > 0 {
        // Build the value at the top of the register, with whichever fill is cheaper below it.
        let zeros = value.leading_zeros();
        consider(value << zeros | ((1 << zeros) - 1), (Opcode::Srli, zeros.into()));
        consider(value << zeros, (Opcode::Srli, zeros.into()));
    }
    if value != 0 {
        consider(value >> value.trailing_zeros(), (Opcode::Slli, value.trailing_zeros().into()));
    }
    consider(!value, (Opcode::Xori, -1));
    best
}

/// Builds the upper bits, shifts them into place, and adds the low twelve.
fn shifting_left(value: i64) -> SmallVec<[Step; 8]> {
    if fits_imm12(value) {
        return smallvec![(Opcode::Addi, value)];
    }
    let low = value << 52 >> 52;
    let rest = value.wrapping_sub(low);
    let is_word = |value: i64| i32::try_from(value).is_ok();
    let mut steps = if is_word(value) || is_word(rest) {
        smallvec![(Opcode::Lui, rest >> 12 & 0xfffff)]
    } else {
        let mut shift = rest.trailing_zeros();
        // `lui` supplies twelve of the zeros for free.
        if shift > 12 && !fits_imm12(rest >> shift) && is_word(rest >> (shift - 12)) {
            shift -= 12;
        }
        let mut steps = shifting_left(rest >> shift);
        steps.push((Opcode::Slli, shift.into()));
        steps
    };
    if low != 0 {
        steps.push((if is_word(value) { Opcode::Addiw } else { Opcode::Addi }, low));
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(steps: &[Step]) -> i64 {
        steps.iter().fold(0, |x: i64, &(opcode, imm)| match opcode {
            Opcode::Lui => i64::from((imm << 12) as i32),
            Opcode::Addi => x.wrapping_add(imm),
            Opcode::Addiw => i64::from(x.wrapping_add(imm) as i32),
            Opcode::Xori => x ^ imm,
            Opcode::Slli => x << imm,
            Opcode::Srli => (x as u64 >> imm) as i64,
            other => panic!("{other} builds no constant"),
        })
    }

    #[test]
    fn the_steps_build_the_value() {
        for pattern in [1, -1, 0x7ff, 0x800, 0x7fff_f800, 0x1234_5678_9abc_def1, -0x0fed_cba9_8765_4321i64] {
            for (rotation, delta) in (0..64).flat_map(|rotation| [-2049, -1, 0, 1, 2048].map(|d| (rotation, d))) {
                let value = pattern.rotate_left(rotation).wrapping_add(delta);
                assert_eq!(run(&constant_steps(value)), value);
            }
        }
    }

    #[test]
    fn masks_take_two_steps() {
        assert!((1..64).all(|bits| constant_steps((u64::MAX >> bits) as i64).len() <= 2));
    }
}
