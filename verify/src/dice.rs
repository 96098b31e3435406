//! Repeatable random choices from a 64-bit seed.

use std::hash::{DefaultHasher, Hash, Hasher};

use eggress_ir::Float;

/// A SplitMix64 stream. It is cheap enough that each statement of a generated program has its own.
#[derive(Clone, Debug)]
pub struct Dice(u64);

impl Dice {
    /// The stream for a seed.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A stream that depends on `key` alone.
    pub fn keyed(key: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Any 64 bits.
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number from 0 up to, but not including, `limit`.
    pub fn below(&mut self, limit: u64) -> u64 {
        self.word() % limit
    }

    /// True with this chance in a hundred.
    pub fn percent(&mut self, chance: u64) -> bool {
        self.below(100) < chance
    }

    /// One of some items, of which there must be at least one.
    pub fn choose<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    /// An integer of 1 to 64 bits, zero-extended, and often at the edge of a range.
    pub fn integer(&mut self, bits: u32) -> u64 {
        let power = 1u64 << self.below(bits.into());
        let nudge = self.below(3).wrapping_sub(1);
        let value = match self.below(10) {
            0 => nudge,
            1 | 2 => self.below(24),
            3 => self.below(24).wrapping_neg(),
            4 => power.wrapping_add(nudge),
            5 => power.wrapping_neg().wrapping_add(nudge),
            6 => self
                .choose(&[1 << (bits - 1), 0x80, 0x800, 0x8000, 1 << 31, 1 << 32, -0x800i64 as u64])
                .wrapping_add(nudge),
            7 => (self.word() as i64 >> self.below(64)) as u64,
            _ => self.word(),
        };
        value & u64::MAX >> (64 - bits)
    }

    /// The bits of a float: often a small multiple of a half, near an integer limit, or special.
    pub fn float(&mut self, float: Float) -> u128 {
        let exponent_bits = [5, 8, 11, 15][float as usize];
        let fraction_bits = float.bits() - 1 - exponent_bits;
        let (bias, top) = ((1 << (exponent_bits - 1)) - 1, (1 << exponent_bits) - 1);
        let exponent = match self.below(10) {
            0 => self.choose(&[0, 0, 1, top - 1, top, top]),
            1 => self.below(top),
            2 | 3 => (bias + self.choose(&[7, 15, 30, 31, 32, 52, 62, 63, 64, 127, fraction_bits.into()])).min(top - 1),
            _ => bias - 2 + self.below(9),
        };
        let noise = u128::from(self.word()) << 64 | u128::from(self.word());
        let fraction = self.choose(&[0, u128::MAX, noise, noise, noise & 7 << 125, noise & 7 << 125]);
        let head = self.below(2) << exponent_bits | exponent;
        u128::from(head) << fraction_bits | fraction >> (128 - fraction_bits)
    }
}
