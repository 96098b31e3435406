//! Stretches of executed code, spread evenly over a run whose length is not known beforehand.
//!
//! The run is cut into periods, and one stretch is taken at a random place in each, so that no loop's rhythm can bias
//! them. When there are too many, periods join in pairs, and each pair keeps one of its stretches.

use super::decode::Word;

/// Long enough to fill the window of a core that runs out of order.
const LENGTH: usize = 200;

/// A long run ends with between half as many and this many.
const MAX_STRETCHES: usize = 1024;

#[derive(Default)]
pub struct Stretch {
    /// The `vsetvl` that is in force at the start.
    pub vector_type: Option<Word>,
    pub insts: Vec<(u64, Word)>,
}

pub struct Sampler {
    /// One for each period that is past.
    stretches: Vec<Stretch>,
    open: Stretch,
    /// In instructions, like `next`, which is the first that is wanted.
    period: u64,
    next: u64,
    random: fastrand::Rng,
}

impl Sampler {
    pub fn new() -> Self {
        let (stretches, open) = Default::default();
        Self { stretches, open, period: LENGTH as u64, next: 0, random: fastrand::Rng::with_seed(1) }
    }

    /// Sees a block that starts after `before` instructions of the run, under this `vsetvl`.
    #[inline]
    pub fn see(&mut self, before: u64, block: &[(u64, Word)], vector_type: Option<Word>) {
        while self.next < before + block.len() as u64 {
            let (skipped, rest) = block.split_at((self.next - before) as usize);
            if self.open.insts.is_empty() {
                self.open.vector_type = last_vector_type(skipped).or(vector_type);
            }
            let taken = rest.len().min(LENGTH - self.open.insts.len());
            self.open.insts.extend(&rest[..taken]);
            self.next += taken as u64;
            if self.open.insts.len() == LENGTH {
                self.close();
            }
        }
    }

    fn close(&mut self) {
        self.stretches.push(std::mem::take(&mut self.open));
        if self.stretches.len() == MAX_STRETCHES {
            let keep_one = |pair: &mut [Stretch]| std::mem::take(&mut pair[usize::from(self.random.bool())]);
            self.stretches = self.stretches.chunks_mut(2).map(keep_one).collect();
            self.period *= 2;
        }
        self.next = self.stretches.len() as u64 * self.period + self.random.u64(..=self.period - LENGTH as u64);
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        self.stretches.extend(Some(self.open).filter(|open| !open.insts.is_empty()));
        self.stretches
    }
}

pub fn last_vector_type(insts: &[(u64, Word)]) -> Option<Word> {
    insts.iter().map(|&(_, word)| word).rfind(|word| word.sets_vector_type())
}

#[cfg(test)]
mod tests {
    use eggress_ir::target::Xlen;

    use super::*;

    #[test]
    fn each_part_of_a_run_gets_its_share() {
        let mut sampler = Sampler::new();
        for before in (0..3_000_000).step_by(10) {
            let address = u64::from(before >= 1_000_000);
            sampler.see(before, &[(address, Word { bits: 1, xlen: Xlen::Rv64 }); 10], None);
        }
        let stretches = sampler.finish();
        let early = stretches.iter().filter(|stretch| stretch.insts[0].0 == 0).count();
        assert!(stretches.len() >= MAX_STRETCHES / 2 && early.abs_diff(stretches.len() / 3) <= 1, "{early}");
    }
}
