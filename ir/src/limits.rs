//! What readers refuse at once, so that later stages need no guards against overflow or runaway cost.

/// The size of an input file, in bytes.
pub const FILE_BYTES: usize = 1 << 30;

/// How deep types and constants nest. Code that follows their structure may recurse.
pub const NESTING: usize = 256;

/// The width of an integer. Multiplying and dividing take time quadratic in it.
pub const INT_BITS: u32 = 1 << 16;

/// The size of a type or a stack slot, in bytes. Offsets in bits then stay far from overflow.
pub const TYPE_BYTES: u64 = 1 << 40;

/// The fields in a type with every named part spelt out. A few lines can define a type with exponentially many.
pub const TYPE_FIELDS: u64 = 1 << 20;

/// The members, at all depths, of a value that is not in memory. Each becomes a value of its own.
pub const VALUE_MEMBERS: u64 = 1 << 17;

/// The lanes of a scalable vector, for `vscale` = 1.
pub const SCALABLE_LANES: u32 = 1024;
