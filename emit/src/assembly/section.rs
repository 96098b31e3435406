//! Sections: their names, flags and groups.

use eggress_ir::{Placement, Symbol};

use super::names::{is_plain, quote};
use super::text::{Text, put};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Code,
    Data,
    Zero,
    Constant,
    /// Constant once the dynamic linker has filled in its addresses.
    Relocated,
    ThreadData,
    ThreadZero,
    /// Strings of units of this size, which the linker merges.
    Strings(u64),
    /// Constants of this size, which the linker merges.
    Pool(u64),
    Exceptions,
}

impl Kind {
    fn name(self) -> String {
        match self {
            Kind::Code => ".text".into(),
            Kind::Data => ".data".into(),
            Kind::Zero => ".bss".into(),
            Kind::Constant => ".rodata".into(),
            Kind::Relocated => ".data.rel.ro".into(),
            Kind::ThreadData => ".tdata".into(),
            Kind::ThreadZero => ".tbss".into(),
            Kind::Strings(unit) => format!(".rodata.str{unit}.{unit}"),
            Kind::Pool(size) => format!(".rodata.cst{size}"),
            Kind::Exceptions => ".gcc_except_table".into(),
        }
    }

    fn flags(self) -> &'static str {
        match self {
            Kind::Code => "ax",
            Kind::Data | Kind::Zero | Kind::Relocated => "aw",
            Kind::Constant | Kind::Exceptions => "a",
            Kind::ThreadData | Kind::ThreadZero => "awT",
            Kind::Strings(_) => "aMS",
            Kind::Pool(_) => "aM",
        }
    }
}

/// Whether `name` is `family` or one of its subsections, such as `.bss.x`.
pub fn in_family(name: &[u8], family: &str) -> bool {
    name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

/// The ELF type that a section has by its name.
fn section_type(name: &[u8]) -> &'static str {
    let known = [
        (".bss", "nobits"),
        (".sbss", "nobits"),
        (".tbss", "nobits"),
        (".init_array", "init_array"),
        (".fini_array", "fini_array"),
        (".preinit_array", "preinit_array"),
        (".note", "note"),
    ];
    known.into_iter().find(|(family, _)| in_family(name, family)).map_or("progbits", |(_, ty)| ty)
}

/// Opens the section for what `owner` defines.
pub fn open(text: &mut Text, kind: Kind, placement: &Placement, owner: &Symbol) {
    let name = placement.section.clone().unwrap_or_else(|| {
        let mut name = kind.name().into_bytes();
        if (placement.comdat.is_some() || placement.retain) && is_plain(&owner.name) {
            name.push(b'.');
            name.extend(&owner.name);
        }
        name
    });
    open_named(text, &name, kind, placement);
}

/// Opens the section for data that only `owner`'s code uses, and that the linker must discard along with that code.
pub fn open_beside(text: &mut Text, kind: Kind, placement: &Placement, owner: &Symbol) {
    open(text, kind, &Placement { comdat: placement.comdat.clone(), ..Placement::default() }, owner);
}

pub fn open_shared(text: &mut Text, kind: Kind) {
    open_named(text, kind.name().as_bytes(), kind, &Placement::default());
}

pub fn open_named(text: &mut Text, name: &[u8], kind: Kind, placement: &Placement) {
    let group = if placement.comdat.is_some() { "G" } else { "" };
    let retain = if placement.retain { "R" } else { "" };
    text.raw("\t.section\t").raw(quote(name));
    text.format(format_args!(",\"{}{group}{retain}\",@{}", kind.flags(), section_type(name)));
    if let Kind::Strings(size) | Kind::Pool(size) = kind {
        text.format(format_args!(",{size}"));
    }
    if let Some(comdat) = &placement.comdat {
        text.raw(",").raw(quote(comdat)).raw(",comdat");
    }
    // Sections of one name can differ in their flags only if they are told apart.
    put!(text, "{}", if placement.retain { ",unique,1" } else { "" });
}
