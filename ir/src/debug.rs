//! Where instructions come from in the source.
//!
//! An instruction holds a [`Loc`], which indexes its function's [`Location`]s. Those name the files and the
//! subprograms of the module's [`Unit`]. Passes only carry a `Loc` along, so it never changes the code.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use cranelift_entity::{PrimaryMap, entity_impl};

/// The versions that can be written.
pub const DWARF_VERSIONS: RangeInclusive<u16> = 2..=5;

/// An index into [`Header::locations`](crate::Header::locations).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loc(NonZeroU32);

impl Loc {
    /// The place with this index.
    pub fn new(index: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index))
    }

    /// Its index in the function's table.
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// An index into [`Unit::files`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

/// An index into [`Unit::subprograms`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubprogramId(u32);
entity_impl!(SubprogramId, "subprogram");

/// A place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The file that it is in.
    pub file: FileId,
    /// From 1, as is the column. Zero stands for none in particular.
    pub line: u32,
    /// The position in the line.
    pub column: u32,
    /// The function whose text it is in.
    pub subprogram: SubprogramId,
    /// The call that was replaced by the subprogram's body. It comes earlier in the table.
    pub inlined_at: Option<Loc>,
}

/// What a debugger is told about the whole module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// One of [`DWARF_VERSIONS`].
    pub version: u16,
    /// The language of the source.
    pub language: SourceLanguage,
    /// The name and version of the front end.
    pub producer: Vec<u8>,
    /// Where relative paths start.
    pub directory: Vec<u8>,
    /// Paths. The first is the main source file.
    pub files: PrimaryMap<FileId, Vec<u8>>,
    /// The functions of the source.
    pub subprograms: PrimaryMap<SubprogramId, Subprogram>,
}

crate::named_enum! {
    /// It tells a debugger how names are mangled and qualified.
    pub enum SourceLanguage {
        C = "c",
        Cxx = "cxx",
        Rust = "rust",
    }
}

/// A function of the source, whose code may be in any number of places.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subprogram {
    /// The namespaces and classes around it, from the outermost. One that has no name is empty.
    pub scopes: Vec<Vec<u8>>,
    /// Its name in the source.
    pub name: Vec<u8>,
    /// The mangled name, if that differs.
    pub linkage_name: Option<Vec<u8>>,
    /// The file that defines it.
    pub file: FileId,
    /// The line on which it begins.
    pub line: u32,
    /// Other files can name it.
    pub external: bool,
}
