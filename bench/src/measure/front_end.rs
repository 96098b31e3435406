//! What `llvm-mca` leaves out of a processor: the prediction of branches, and the cache of instructions.
//!
//! Both are typical ones, and the same for every core.

/// A two-bit saturating counter. It starts just on the side of yes.
#[derive(Clone, Copy, Default)]
struct Vote(i8);

impl Vote {
    fn says_yes(self) -> bool {
        self.0 >= 0
    }

    fn learn(&mut self, yes: bool) {
        self.0 = (self.0 + if yes { 1 } else { -1 }).clamp(-2, 1);
    }
}

/// McFarling's tournament of a counter for each branch against gshare. An indirect jump is expected to go where it last
/// went after the same branches.
pub struct Predictor {
    /// The last branches' outcomes, the newest lowest.
    history: u16,
    by_address: Vec<Vote>,
    by_history: Vec<Vote>,
    prefers_history: Vec<Vote>,
    targets: Vec<u64>,
}

impl Predictor {
    const HISTORY_BITS: u32 = 10;

    pub fn new() -> Self {
        let entries = 1 << u16::BITS;
        let [by_address, by_history, prefers_history] = [(); 3].map(|()| vec![Vote::default(); entries]);
        Self { history: 0, by_address, by_history, prefers_history, targets: vec![0; entries] }
    }

    /// The entries for an address alone, and for it with the history.
    fn entries(&self, address: u64) -> (usize, usize) {
        let own = (address / 2) as u16;
        (own.into(), (own ^ (self.history << (u16::BITS - Self::HISTORY_BITS))).into())
    }

    pub fn misses_branch(&mut self, address: u64, taken: bool) -> bool {
        let (own, shared) = self.entries(address);
        let (by_address, by_history) = (self.by_address[own].says_yes(), self.by_history[shared].says_yes());
        let guess = if self.prefers_history[own].says_yes() { by_history } else { by_address };
        if by_address != by_history {
            self.prefers_history[own].learn(by_history == taken);
        }
        self.by_address[own].learn(taken);
        self.by_history[shared].learn(taken);
        self.history = self.history << 1 | u16::from(taken);
        guess != taken
    }

    pub fn misses_jump(&mut self, address: u64, target: u64) -> bool {
        let (_, shared) = self.entries(address);
        std::mem::replace(&mut self.targets[shared], target) != target
    }
}

/// 32 KiB in four ways. Each set has its most recent line first.
pub struct Cache([[u64; 4]; 128]);

impl Cache {
    const LINE_BYTES: u64 = 64;

    pub fn new() -> Self {
        Self([[u64::MAX; 4]; 128])
    }

    /// Fetches the code from `start` up to `end`, and says how many lines were missing.
    pub fn fetch(&mut self, start: u64, end: u64) -> u64 {
        let mut misses = 0;
        for line in start / Self::LINE_BYTES..end.div_ceil(Self::LINE_BYTES) {
            let set = &mut self.0[line as usize % 128];
            if set[0] != line {
                let way = set.iter().position(|&held| held == line);
                misses += u64::from(way.is_none());
                set.copy_within(..way.unwrap_or(3), 1);
                set[0] = line;
            }
        }
        misses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_learnt_and_noise_is_not() {
        let misses = |taken: &mut dyn FnMut(u32) -> bool| {
            let mut predictor = Predictor::new();
            (0..10_000).filter(|&round| predictor.misses_branch(0x1000, taken(round))).count()
        };
        let mut random = fastrand::Rng::with_seed(1);
        assert!(misses(&mut |round| round % 5 == 0) < 20);
        assert!(misses(&mut |_| random.bool()) > 4500);
    }

    #[test]
    fn a_loop_misses_in_each_round_only_if_it_is_too_large() {
        let second_round = |bytes| {
            let mut cache = Cache::new();
            cache.fetch(0, bytes);
            cache.fetch(0, bytes)
        };
        assert_eq!([second_round(32 << 10), second_round(40 << 10)], [0, 640]);
    }
}
