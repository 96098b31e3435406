//! The `debug` item, and a function's `locations`.

use cranelift_entity::{EntityRef, PrimaryMap};

use super::{Parser, Result, Span};
use crate::Diagnostic;
use crate::debug::{DWARF_VERSIONS, FileId, Loc, Location, SourceLanguage, Subprogram, SubprogramId, Unit};

impl Parser<'_> {
    /// What follows the keyword.
    pub(super) fn debug_unit(&mut self) -> Result<Unit> {
        let language = self.one_of("`c`, `cxx` or `rust`", SourceLanguage::from_name)?;
        let (start, version) = (self.span(), self.field("dwarf", Self::integer)?);
        if !DWARF_VERSIONS.contains(&version) {
            return Err(Diagnostic::unsupported(self.since(&start), "DWARF has the versions 2 to 5"));
        }
        let (producer, directory) =
            (self.field("producer", Self::debug_name)?, self.field("directory", Self::debug_name)?);
        let start = self.span();
        self.expect("files")?;
        let files: PrimaryMap<FileId, Vec<u8>> = self.list("()", Self::debug_name)?.into_iter().collect();
        if files.is_empty() || files.values().any(Vec::is_empty) {
            return Err(Diagnostic::invalid(self.since(&start), "expected the path of at least one file, and of each"));
        }
        self.expect("subprograms")?;
        let subprograms = self.list("()", |p| p.subprogram(files.len()))?.into_iter().collect();
        Ok(Unit { version, language, producer, directory, files, subprograms })
    }

    /// `"scope" "name" linkage("mangled") file(0) line(3) external`
    fn subprogram(&mut self, files: usize) -> Result<Subprogram> {
        let (mut scopes, mut name) = (Vec::new(), self.debug_name()?);
        while self.bytes().starts_with(b"\"") {
            scopes.push(std::mem::replace(&mut name, self.debug_name()?));
        }
        Ok(Subprogram {
            scopes,
            name,
            linkage_name: self.attribute("linkage", Self::debug_name)?,
            file: FileId::new(self.field("file", |p| p.index_below(files))?),
            line: self.field("line", Self::integer)?,
            external: self.eat("external"),
        })
    }

    /// `(3:1 file(0) in(0), 9:12 file(1) in(1) inlined_at(0))`
    pub(super) fn locations(&mut self) -> Result<Vec<Location>> {
        let mut count = 0;
        self.list("()", |p| {
            let line = p.integer()?;
            p.expect(":")?;
            let location = Location {
                line,
                column: p.integer()?,
                file: FileId::new(p.field("file", |p| p.index_below(i32::MAX as usize))?),
                subprogram: SubprogramId::new(p.field("in", |p| p.index_below(i32::MAX as usize))?),
                inlined_at: p.attribute("inlined_at", |p| p.index_below(count))?.map(|index| Loc::new(index as u32)),
            };
            count += 1;
            Ok(location)
        })
    }

    /// `name(item)`
    fn field<T>(&mut self, name: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(name)?;
        self.parenthesised(item)
    }

    pub(super) fn index_below(&mut self, count: usize) -> Result<usize> {
        let (span, index) = (self.span(), self.integer::<u32>()? as usize);
        if index < count { Ok(index) } else { Err(Diagnostic::invalid(span, "the table has no such entry")) }
    }

    fn debug_name(&mut self) -> Result<Vec<u8>> {
        let (span, name) = (self.span(), self.string()?);
        if name.contains(&0) { Err(Diagnostic::invalid(span, "this name cannot hold a zero byte")) } else { Ok(name) }
    }
}

/// Items come in any order, so this has to wait until all are read.
pub(super) fn check_locations(locations: &[Location], unit: Option<&Unit>, span: &Span) -> Result {
    let is_known = |at: &Location| {
        unit.is_some_and(|unit| unit.files.is_valid(at.file) && unit.subprograms.is_valid(at.subprogram))
    };
    match locations.iter().position(|location| !is_known(location)) {
        Some(index) => Err(Diagnostic::invalid(
            span.clone(),
            format!("location {index} names a file or a subprogram that the module's `debug` item does not list"),
        )),
        None => Ok(()),
    }
}
