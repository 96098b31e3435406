//! The passes, and the record that a function keeps of those it has been through.

crate::named_enum! {
    /// The passes, in pipeline order.
    pub enum Pass {
        Expand = "expand",
        Vectors = "vectors",
        Promote = "promote",
        Abi = "abi",
        CallConv = "callconv",
        Optimize = "optimize",
        Legalize = "legalize",
        Select = "select",
        Schedule = "schedule",
        Alloc = "alloc",
        Frame = "frame",
        Reorder = "reorder",
    }
}

impl Pass {
    /// The pass that must have run before this one.
    pub fn requires(self) -> Option<Pass> {
        match self {
            Pass::Expand | Pass::Vectors | Pass::Promote | Pass::Abi | Pass::Optimize => None,
            Pass::CallConv => Some(Pass::Abi),
            Pass::Legalize => Some(Pass::CallConv),
            Pass::Select => Some(Pass::Legalize),
            Pass::Schedule | Pass::Alloc => Some(Pass::Select),
            Pass::Frame => Some(Pass::Alloc),
            Pass::Reorder => Some(Pass::Frame),
        }
    }
}

/// A set of passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PassSet(u16);

impl PassSet {
    /// Whether the pass itself is in the set.
    pub fn contains(self, pass: Pass) -> bool {
        self.0 >> pass as u8 & 1 == 1
    }

    /// Adds a pass.
    pub fn insert(&mut self, pass: Pass) {
        self.0 |= 1 << pass as u8;
    }

    /// The passes, in the order of the pipeline.
    pub fn iter(self) -> impl Iterator<Item = Pass> {
        Pass::ALL.iter().copied().filter(move |&pass| self.contains(pass))
    }

    /// Whether `pass` has nothing left to do: it ran, or it is optional and a later pass has closed its window.
    pub fn covers(self, pass: Pass) -> bool {
        let closer = if pass < Pass::Legalize { Pass::Legalize } else { pass.max(Pass::Alloc) };
        self.contains(pass) || self.contains(closer)
    }
}

impl FromIterator<Pass> for PassSet {
    fn from_iter<I: IntoIterator<Item = Pass>>(passes: I) -> Self {
        Self(passes.into_iter().fold(0, |set, pass| set | 1 << pass as u8))
    }
}
