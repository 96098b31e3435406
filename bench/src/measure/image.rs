//! The code and the symbols of an ELF file.

use std::ops::Range;

use eggress_ir::target::Xlen;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use super::decode::Word;

pub struct Image<'a> {
    pub xlen: Xlen,
    pub entry: u64,
    /// Each section of code, with its address.
    pub sections: Vec<(u64, &'a [u8])>,
    /// In the order of their addresses.
    pub functions: Vec<Function>,
    /// The other symbols, with their addresses.
    pub labels: Vec<(&'a [u8], u64)>,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub addresses: Range<u64>,
}

impl<'a> Image<'a> {
    pub fn read(elf: &'a [u8]) -> object::Result<Self> {
        let file = object::File::parse(elf)?;
        let (mut functions, mut labels, mut sections) = (Vec::new(), Vec::new(), Vec::new());
        for symbol in file.symbols() {
            let (name, address) = (symbol.name_bytes()?, symbol.address());
            if symbol.kind() == SymbolKind::Text && symbol.is_definition() {
                let name = String::from_utf8_lossy(name).into();
                functions.push(Function { name, addresses: address..address + symbol.size() });
            } else {
                labels.push((name, address));
            }
        }
        functions.sort_by_key(|function| function.addresses.start);
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            sections.push((section.address(), section.data()?));
        }
        let xlen = if file.is_64() { Xlen::Rv64 } else { Xlen::Rv32 };
        Ok(Self { xlen, entry: file.entry(), sections, functions, labels })
    }

    pub fn code_bytes(&self) -> u64 {
        self.sections.iter().map(|(_, code)| code.len() as u64).sum()
    }

    /// From the first byte of code to the last.
    pub fn extent(&self) -> Range<u64> {
        let start = self.sections.iter().map(|&(start, _)| start).min();
        let end = self.sections.iter().map(|(start, code)| start + code.len() as u64).max();
        start.unwrap_or(0)..end.unwrap_or(0)
    }

    fn word(&self, address: u64) -> Option<Word> {
        let rest = |&(start, code): &(u64, &'a [u8])| code.get(usize::try_from(address.checked_sub(start)?).ok()?..);
        let rest = self.sections.iter().filter_map(rest).find(|rest| !rest.is_empty())?;
        let bits = match *rest {
            [a, b, ..] if a & 3 != 3 => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d, ..] => u32::from_le_bytes([a, b, c, d]),
            _ => return None,
        };
        Some(Word { bits, xlen: self.xlen })
    }

    /// The instructions that follow each other from an address on, each with its own.
    pub fn words(&self, start: u64) -> impl Iterator<Item = (u64, Word)> {
        let at = |address| Some((address, self.word(address)?));
        std::iter::successors(at(start), move |&(address, word)| at(address + word.bytes()))
    }
}
