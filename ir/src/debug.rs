//! Where instructions come from in the source.

use std::num::NonZeroU32;

/// An entry of the function's table of source locations. Passes only carry it along, so it never changes the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loc(NonZeroU32);

impl Loc {
    pub fn new(index: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}
