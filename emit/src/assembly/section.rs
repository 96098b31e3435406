//! Sections: their names, flags and groups.

use eggress_ir::target::{Relocation, Target};
use eggress_ir::{Placement, Symbol};

use super::names::{is_plain, quote, spell};
use super::text::{Text, put};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Code,
    Data,
    Zero,
    /// Near enough to gp for one instruction to reach.
    SmallData,
    SmallZero,
    Constant,
    /// Constant once the dynamic linker has filled in its addresses.
    Relocated,
    ThreadData,
    ThreadZero,
    /// Strings of units of this size, which the linker merges.
    Strings(u64),
    /// Constants of this size, which the linker merges.
    Pool(u64),
    SmallPool(u64),
    Exceptions,
    /// For tools that read the file. It is not loaded.
    Unloaded,
}

impl Kind {
    /// For constants that hold addresses.
    pub fn of_addresses(target: Target) -> Kind {
        if target.relocation == Relocation::Static { Kind::Constant } else { Kind::Relocated }
    }

    fn name(self) -> String {
        match self {
            Kind::Code => ".text".into(),
            Kind::Data => ".data".into(),
            Kind::Zero => ".bss".into(),
            Kind::SmallData => ".sdata".into(),
            Kind::SmallZero => ".sbss".into(),
            Kind::Constant | Kind::Unloaded => ".rodata".into(),
            Kind::Relocated => ".data.rel.ro".into(),
            Kind::ThreadData => ".tdata".into(),
            Kind::ThreadZero => ".tbss".into(),
            Kind::Strings(unit) => format!(".rodata.str{unit}.{unit}"),
            Kind::Pool(size) => format!(".rodata.cst{size}"),
            Kind::SmallPool(size) => format!(".srodata.cst{size}"),
            Kind::Exceptions => ".gcc_except_table".into(),
        }
    }

    fn flags(self) -> &'static str {
        match self {
            Kind::Code => "ax",
            Kind::Data | Kind::Zero | Kind::SmallData | Kind::SmallZero | Kind::Relocated => "aw",
            Kind::Constant | Kind::Exceptions => "a",
            Kind::ThreadData | Kind::ThreadZero => "awT",
            Kind::Strings(_) => "aMS",
            Kind::Pool(_) | Kind::SmallPool(_) => "aM",
            Kind::Unloaded => "",
        }
    }

    /// The size of the units that the linker merges, if it does.
    fn unit(self) -> Option<u64> {
        if let Kind::Strings(size) | Kind::Pool(size) | Kind::SmallPool(size) = self { Some(size) } else { None }
    }
}

/// Whether `name` is `family` or one of its subsections, such as `.bss.x`.
pub fn in_family(name: &[u8], family: &str) -> bool {
    name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

/// What a named section holds by its name alone.
pub fn kind_by_name(name: &[u8]) -> Option<Kind> {
    let families = [
        (&[".text"][..], Kind::Code),
        (&[".data", ".sdata", ".bss", ".sbss", ".gnu.linkonce.b", ".gnu.linkonce.sb"], Kind::Data),
        (&[".init_array", ".fini_array", ".preinit_array"], Kind::Data),
        (&[".tdata", ".tbss", ".gnu.linkonce.td", ".gnu.linkonce.tb"], Kind::ThreadData),
        (&["__llvm_covmap", "__llvm_covfun", "__llvm_covdata", "__llvm_covnames"], Kind::Unloaded),
        (&[".llvmbc", ".llvmcmd"], Kind::Unloaded),
    ];
    families.into_iter().find(|(names, _)| names.iter().any(|family| in_family(name, family))).map(|(_, kind)| kind)
}

/// The ELF type that a section has by its name. GNU as knows LLVM's own types only as numbers.
fn section_type(name: &[u8]) -> &'static str {
    let families = [
        (&[".bss", ".sbss", ".tbss", ".gnu.linkonce.b", ".gnu.linkonce.sb", ".gnu.linkonce.tb"][..], "nobits"),
        (&[".init_array"], "init_array"),
        (&[".fini_array"], "fini_array"),
        (&[".preinit_array"], "preinit_array"),
        (&[".note"], "note"),
        (&[".llvm.offloading"], "0x6fff4c0b"),
        (&[".llvm.lto"], "0x6fff4c0c"),
    ];
    let found = families.into_iter().find(|(names, _)| names.iter().any(|family| in_family(name, family)));
    found.map_or("progbits", |(_, ty)| ty)
}

/// A function or a variable, as far as its section goes.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub symbol: &'a Symbol,
    pub placement: &'a Placement,
    /// No other definition in the module has it.
    pub number: usize,
    /// The options ask for a section of its own.
    pub is_apart: bool,
}

impl Owner<'_> {
    /// Opens the section for the definition itself.
    pub fn open(self, text: &mut Text, kind: Kind) {
        let Placement { section, comdat, retain, associated, .. } = self.placement;
        // The linker treats a section as a whole, and sections of one name must be told apart to differ in flags.
        let has_own_fate = *retain || associated.is_some();
        let is_apart = comdat.is_some() || has_own_fate || (self.is_apart && kind.unit().is_none());
        let (name, is_distinct) = match section {
            Some(name) => (name.clone(), true),
            None if is_apart => self.own_name(kind),
            None => (kind.name().into_bytes(), true),
        };
        let unique = has_own_fate || (!is_distinct && comdat.is_none());
        open(text, &name, kind, self.placement, unique.then_some(self.number));
    }

    /// A name for a section of this definition alone, and whether it is sure to be no other's.
    fn own_name(self, kind: Kind) -> (Vec<u8>, bool) {
        let name = &self.symbol.name;
        let looks_merged = kind == Kind::Constant && (name.starts_with(b"cst") || name.starts_with(b"str"));
        if is_plain(name) {
            ([kind.name().as_bytes(), b".", name].concat(), !looks_merged)
        } else {
            (kind.name().into_bytes(), false)
        }
    }

    /// Opens a section for data that only this function's code uses, and that the linker must drop along with it.
    pub fn open_beside(self, text: &mut Text, kind: Kind) {
        // The unwinding table refers to every exception table, which would keep it and so its function.
        let is_linked = kind == Kind::Exceptions && self.is_apart && self.placement.comdat.is_none();
        let placement = Placement { associated: is_linked.then(|| self.symbol.clone()), ..self.group() };
        Owner { placement: &placement, ..self }.open(text, kind);
    }

    /// Opens this function's part of a table that lists places in the code.
    pub fn open_listing(self, text: &mut Text, name: &str) {
        let placement = Placement { associated: Some(self.symbol.clone()), ..self.group() };
        open(text, name.as_bytes(), Kind::Constant, &placement, Some(self.number));
    }

    fn group(self) -> Placement {
        let Placement { comdat, keep_duplicates, .. } = self.placement;
        Placement { comdat: comdat.clone(), keep_duplicates: *keep_duplicates, ..Placement::default() }
    }
}

pub fn open_shared(text: &mut Text, kind: Kind) {
    open(text, kind.name().as_bytes(), kind, &Placement::default(), None);
}

pub fn open(text: &mut Text, name: &[u8], kind: Kind, placement: &Placement, unique: Option<usize>) {
    let Placement { comdat, associated, retain, exclude, .. } = placement;
    text.raw("\t.section\t").raw(quote(name)).raw(",\"").raw(if *exclude { "e" } else { kind.flags() });
    for (holds, flag) in [(associated.is_some(), "o"), (comdat.is_some(), "G"), (*retain, "R")] {
        text.raw(if holds { flag } else { "" });
    }
    text.raw("\",@").raw(section_type(name));
    if let Some(size) = kind.unit() {
        text.format(format_args!(",{size}"));
    }
    if let Some(symbol) = associated {
        text.raw(",").raw(spell(symbol));
    }
    if let Some(group) = comdat {
        text.raw(",").raw(quote(group)).raw(if placement.keep_duplicates { "" } else { ",comdat" });
    }
    // Neither assembler takes a number after a group that is no comdat. Its name sets the section apart.
    match unique.filter(|_| !placement.keep_duplicates) {
        Some(number) => put!(text, ",unique,{}", number + 1),
        None => text.end(),
    }
}
