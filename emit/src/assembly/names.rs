//! How symbols are spelt, so that any name stays one name in both assemblers.
//!
//! Inside quotes both take every byte as it is, except for `\"` and `\\`. Neither can spell a newline, so that becomes
//! the two characters `\n`, as it does when LLVM writes assembly.

use std::borrow::Cow;

use eggress_ir::{Linkage, Symbol, Visibility};

use super::section::in_family;
use super::text::Text;

/// Starts the names that stay out of the symbol table. The writer's own labels have a digit in place of the last dot.
const LOCAL_PREFIX: &[u8] = b".L.";

/// The assemblers define a symbol for each section that the writer may open.
const SECTION_PREFIXES: [&str; 16] = [
    ".text",
    ".data",
    ".bss",
    ".rodata",
    ".sdata",
    ".sbss",
    ".srodata",
    ".ctors",
    ".dtors",
    ".kcfi_traps",
    ".tdata",
    ".tbss",
    ".init_array",
    ".fini_array",
    ".gcc_except_table",
    ".eh_frame",
];

pub fn is_plain(name: &[u8]) -> bool {
    name.first().is_some_and(|&first| first.is_ascii_alphabetic() || b"_.".contains(&first))
        && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
}

/// Whether the assemblers give this name a meaning of their own, or cannot hold it.
pub fn is_reserved(name: &[u8]) -> bool {
    matches!(name, [] | [b'.'] | [b'.', b'L', ..])
        || name.contains(&0)
        || SECTION_PREFIXES.iter().any(|family| in_family(name, family))
}

pub fn is_local(symbol: &Symbol) -> bool {
    matches!(symbol.linkage, Linkage::Internal | Linkage::Private)
}

/// A name that no other file sees can be changed freely.
fn is_renamed(symbol: &Symbol) -> bool {
    symbol.linkage == Linkage::Private
        || (is_local(symbol) && (is_reserved(&symbol.name) || symbol.name.contains(&b'\n')))
}

pub fn spell(symbol: &Symbol) -> Cow<'_, [u8]> {
    if is_renamed(symbol) { private_label(symbol).into() } else { quote(&symbol.name) }
}

/// How code names a symbol that it reaches directly. No linker lets another definition take the place of a label.
pub fn spell_in_code(symbol: &Symbol) -> Cow<'_, [u8]> {
    if symbol.local_alias { [&private_label(symbol)[..], b"$local"].concat().into() } else { spell(symbol) }
}

fn private_label(symbol: &Symbol) -> Vec<u8> {
    let mut label = LOCAL_PREFIX.to_vec();
    for &byte in &symbol.name {
        if byte.is_ascii_alphanumeric() || b"_.".contains(&byte) {
            label.push(byte);
        } else {
            label.extend(format!("${byte:02x}").bytes());
        }
    }
    label
}

pub fn needs_quotes(symbol: &Symbol) -> bool {
    !is_renamed(symbol) && !is_plain(&symbol.name)
}

pub fn quote(name: &[u8]) -> Cow<'_, [u8]> {
    if is_plain(name) {
        return name.into();
    }
    let mut quoted = vec![b'"'];
    for &byte in name {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(br"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'"');
    quoted.into()
}

/// States the binding and the visibility of a symbol, where they are not the defaults.
pub fn bind(text: &mut Text, symbol: &Symbol, defined: bool) {
    match symbol.linkage {
        Linkage::Internal | Linkage::Private => return,
        Linkage::Weak => text.raw("\t.weak\t").symbol(symbol).end(),
        Linkage::External | Linkage::Common if defined => text.raw("\t.globl\t").symbol(symbol).end(),
        Linkage::External | Linkage::Common => {}
    }
    if symbol.visibility != Visibility::Default {
        text.format(format_args!("\t.{}\t", symbol.visibility)).symbol(symbol).end();
    }
}

/// Starts a definition here. `kind` is the ELF symbol type.
/// `prefix` lies just before it.
pub fn define(text: &mut Text, symbol: &Symbol, kind: &str, align: u64, prefix: &[u8]) {
    bind(text, symbol, true);
    set_type(text, symbol, kind);
    text.align(align);
    text.zeros((prefix.len() as u64).next_multiple_of(align) - prefix.len() as u64);
    text.bytes(prefix);
    text.symbol(symbol).raw(":").end();
    if symbol.local_alias {
        text.raw(spell_in_code(symbol)).raw(":").end();
    }
}

pub fn set_type(text: &mut Text, symbol: &Symbol, kind: &str) {
    text.raw("\t.type\t").symbol(symbol).raw(", @").raw(kind).end();
}

pub fn set_size(text: &mut Text, symbol: &Symbol, size: impl std::fmt::Display) {
    text.raw("\t.size\t").symbol(symbol).format(format_args!(", {size}")).end();
}
