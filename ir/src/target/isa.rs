//! Which instructions a machine has: the width of its registers, and its extensions.

use std::fmt;
use std::str::FromStr;

use symbol_table::GlobalSymbol;

use crate::Type;

crate::named_enum! {
    /// The width of an integer register, and of an address.
    pub enum Xlen {
        Rv32 = "rv32",
        Rv64 = "rv64",
    }
}

impl Xlen {
    /// The bits in a register.
    pub const fn bits(self) -> u32 {
        32 << self as u32
    }

    /// The bytes in a register.
    pub const fn bytes(self) -> u64 {
        4 << self as u32
    }

    /// The type of an address, and of every integer after legalisation.
    pub const fn word(self) -> Type {
        Type::Int(self.bits())
    }

    /// The width whose [`word`](Self::word) this type is.
    pub fn of_word(ty: &Type) -> Option<Xlen> {
        Xlen::ALL.iter().copied().find(|xlen| xlen.word() == *ty)
    }
}

crate::named_enum! {
    /// The extensions whose instructions eggress writes.
    pub enum Extension {
        /// The base, which every machine has.
        I = "i",
        M = "m",
        A = "a",
        F = "f",
        D = "d",
        C = "c",
 V = "v",
        Zicond = "zicond",
        Zfhmin = "zfhmin",
        Zba = "zba",
        Zbb = "zbb",
        Zbs = "zbs",
    }
}

/// Names that bring others with them. Those marked `false` are only abbreviations, and are not declared themselves.
const IMPLICATIONS: [(&str, bool, &[&str]); 6] = [
    ("g", false, &["m", "a", "d", "zicsr", "zifencei"]),
    ("b", false, &["zba", "zbb", "zbs"]),
    ("d", true, &["f"]),
    ("v", true, &["d"]),
    ("zfh", true, &["zfhmin"]),
    ("zfhmin", true, &["f"]),
];

/// Parts of an extension that newer compilers name beside it, and that older assemblers do not know.
const PARTS: [(&str, Extension); 6] = [
    ("zmmul", Extension::M),
    ("zaamo", Extension::A),
    ("zalrsc", Extension::A),
    ("zca", Extension::C),
    ("zcd", Extension::C),
    ("zcf", Extension::C),
];

/// The order of the one-letter extensions in an ISA string. It also orders the `z` ones, by their second letter.
const LETTER_ORDER: &str = "imafdqlcbkjtpvh";

/// What an ISA string such as `rv64gc_zbb` says. Parsing and printing go by that form.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Isa {
    /// The width of the registers.
    pub xlen: Xlen,
    /// A bit for each [`Extension`].
    used: u32,
    /// The names of the other extensions, in order and with `_` between them. They are only declared, for inline
    /// assembly.
    declared: GlobalSymbol,
}

impl Isa {
    /// The base alone.
    pub fn base(xlen: Xlen) -> Self {
        Self { xlen, used: 1 << Extension::I as u32, declared: "".into() }
    }

    /// RV32GC or RV64GC.
    pub fn general(xlen: Xlen) -> Self {
        Self::base(xlen).with(["g", "c"])
    }

    /// Whether code may use an extension.
    pub const fn has(self, extension: Extension) -> bool {
        self.used >> extension as u32 & 1 == 1
    }

    /// Adds extensions by name, with those that they imply. A name that eggress does not know may end in a version.
    pub fn with<'n>(self, names: impl IntoIterator<Item = &'n str>) -> Self {
        let mut pending: Vec<&str> = names.into_iter().collect();
        let (mut isa, mut declared) = (self, self.declared_names().collect::<Vec<_>>());
        while let Some(name) = pending.pop() {
            let row = IMPLICATIONS.iter().find(|row| row.0 == name);
            pending.extend(row.map_or(&[][..], |row| row.2));
            match Extension::from_name(name) {
                Some(extension) => isa.used |= 1 << extension as u32,
                None if row.is_none_or(|row| row.1) => declared.push(name),
                None => {}
            }
        }
        declared.retain(|name| !PARTS.iter().any(|&(part, whole)| part == *name && isa.has(whole)));
        declared.sort_by_key(|name| canonical_order(name));
        declared.dedup();
        Self { declared: declared.join("_").into(), ..isa }
    }

    /// Every extension, in the order of an ISA string.
    pub fn names(self) -> Vec<&'static str> {
        let used = Extension::ALL.iter().filter(|&&extension| self.has(extension)).map(|extension| extension.name());
        let mut names: Vec<&str> = used.chain(self.declared_names()).collect();
        names.sort_by_key(|name| canonical_order(name));
        names
    }

    /// The same instructions as far as code generation goes, which is all that a table of rules depends on.
    pub fn without_declarations(self) -> Self {
        Self { declared: "".into(), ..self }
    }

    fn declared_names(self) -> impl Iterator<Item = &'static str> {
        self.declared.as_str().split_terminator('_')
    }
}

fn canonical_order(name: &str) -> (usize, usize, &str) {
    let position = |index: usize| name.chars().nth(index).and_then(|letter| LETTER_ORDER.find(letter));
    match "zsx".find(name.chars().next().unwrap_or_default()) {
        None => (0, position(0).unwrap_or(usize::MAX), name),
        Some(0) => (1, position(1).unwrap_or(usize::MAX), name),
        Some(prefix) => (1 + prefix, 0, name),
    }
}

/// `zbb` for `zbb1p0`.
fn without_version(name: &str) -> &str {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let major = name.trim_end_matches(is_digit).strip_suffix('p').filter(|major| major.ends_with(is_digit));
    major.map_or(name, |major| major.trim_end_matches(is_digit))
}

impl FromStr for Isa {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{}` is not an ISA string such as `rv64gc` or `rv32imac_zbb`", text.escape_debug());
        let (xlen, rest) = text.split_at_checked(4).ok_or_else(malformed)?;
        let xlen = Xlen::from_name(xlen).ok_or_else(malformed)?;
        if rest.starts_with('e') {
            return Err(format!("`{xlen}e`, the base with 16 registers, is not supported"));
        }
        let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
        if !rest.starts_with(['i', 'g']) || !rest.chars().all(is_plain) {
            return Err(malformed());
        }
        let mut names = Vec::new();
        for part in rest.split('_') {
            let (mut letters, long) = part.split_at(part.find(['z', 's', 'x']).unwrap_or(part.len()));
            while !letters.is_empty() {
                let (letter, after) = letters.split_at(1);
                if letter != "g" && !LETTER_ORDER.contains(letter) {
                    return Err(malformed());
                }
                names.push(letter);
                letters = after_version(after);
            }
            // An assembler wants the version of an experimental extension, so only a familiar name loses it.
            let bare = without_version(long);
            let is_familiar = Extension::from_name(bare).is_some()
                || PARTS.iter().any(|part| part.0 == bare)
                || IMPLICATIONS.iter().any(|row| row.0 == bare || row.2.contains(&bare));
            names.extend((!long.is_empty()).then_some(if is_familiar { bare } else { long }));
        }
        Ok(Self::base(xlen).with(names))
    }
}

/// What follows a leading version such as `2p1`.
fn after_version(text: &str) -> &str {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    let minor = rest.strip_prefix('p').filter(|minor| rest.len() < text.len() && minor.starts_with(is_digit));
    minor.map_or(rest, |minor| minor.trim_start_matches(is_digit))
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const GENERAL: [&str; 7] = ["i", "m", "a", "f", "d", "zicsr", "zifencei"];
        let mut names = self.names();
        if GENERAL.iter().all(|name| names.contains(name)) {
            names.retain(|name| !GENERAL.contains(name));
            names.insert(0, "g");
        }
        write!(f, "{}", self.xlen)?;
        names.iter().try_for_each(|name| write!(f, "{}{name}", if name.len() > 1 { "_" } else { "" }))
    }
}

impl fmt::Debug for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_isa_string_has_one_canonical_form() {
        for (text, canonical) in [
            ("rv64gc", "rv64gc"),
            ("rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_zicsr2p0_zifencei2p0_zmmul1p0_zaamo1p0_zca1p0", "rv64gc"),
            ("rv32id", "rv32ifd"),
            ("rv32icb_xtheadba_svinval_zicfilp1p0_zmmul", "rv32ic_zicfilp1p0_zmmul_zba_zbb_zbs_svinval_xtheadba"),
            ("rv64gcvzfh_zvl128b", "rv64gcv_zfh_zfhmin_zvl128b"),
        ] {
            let isa: Isa = text.parse().unwrap();
            assert_eq!(isa.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(isa));
        }
    }

    #[test]
    fn other_strings_are_refused() {
        for text in ["", "rv64", "rv128i", "rv32e", "rv64mi", "rv64iy", "rv64i\"", "rva22u64"] {
            assert!(text.parse::<Isa>().is_err(), "{text}");
        }
    }
}
