//! The language-specific data area (LSDA), which tells a personality routine where each call unwinds to.

use std::collections::BTreeMap;

use eggress_ir::target::Target;
use eggress_ir::{Clause, Landing, Linkage, Placement, Symbol, SymbolInfo, Unwinding, Visibility};

use super::code::Label;
use super::names;
use super::section::{Kind, Owner};
use super::text::{Text, number_directive, put};

/// `DW_EH_PE_indirect | DW_EH_PE_pcrel | DW_EH_PE_sdata4`
const INDIRECT_RELATIVE: u8 = 0x9b;
/// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`
const RELATIVE: u8 = 0x1b;
/// `DW_EH_PE_udata4`. Linker relaxation changes distances in code, so they need a fixed width.
const WORD: u8 = 0x03;
/// `DW_EH_PE_omit`
const OMITTED: u8 = 0xff;

/// The code from `start` to the next site, in which all calls unwind alike.
pub struct Site<'a> {
    pub start: Label,
    /// `None` lets an exception pass on to the caller.
    pub handler: Option<(Label, &'a Landing)>,
}

fn personality_pointer(personality: &Symbol) -> Symbol {
    let name = [b"DW.ref.", &personality.name[..]].concat();
    // Files share one pointer to an external routine.
    let linkage = if names::is_local(personality) { Linkage::Private } else { Linkage::Weak };
    Symbol::new(SymbolInfo { name, linkage, visibility: Visibility::Hidden, ..SymbolInfo::default() })
}

pub fn write_personality_pointer(text: &mut Text, personality: &Symbol, target: Target) {
    let word = target.xlen().bytes();
    let pointer = personality_pointer(personality);
    let comdat = (!names::is_local(&pointer)).then(|| pointer.name.clone());
    let placement = Placement { comdat, ..Placement::default() };
    Owner { symbol: &pointer, placement: &placement, number: 0, is_apart: false }.open(text, Kind::Data);
    names::define(text, &pointer, "object", word, &[]);
    text.raw(number_directive(word)).symbol(personality).end();
    names::set_size(text, &pointer, word);
}

/// The directives that attach the table at `table` to the open function.
pub fn announce(text: &mut Text, unwinding: &Unwinding, table: Label) {
    text.format(format_args!("\t.cfi_personality {INDIRECT_RELATIVE}, "));
    text.symbol(&personality_pointer(&unwinding.personality)).end();
    put!(text, "\t.cfi_lsda {RELATIVE}, {table}");
}

/// The first site starts the function, and `end` ends it.
pub fn write_table(
    text: &mut Text,
    owner: Owner,
    target: Target,
    unwinding: &Unwinding,
    table: Label,
    sites: &[Site],
    end: Label,
) {
    let mut actions = Actions::default();
    let chains: Vec<u32> =
        sites.iter().map(|site| site.handler.map_or(0, |(_, landing)| actions.chain(landing))).collect();
    // GNU as takes no label in a LEB128 number, so the lengths are counted here.
    let site_bytes: u32 = chains.iter().map(|&chain| 3 * 4 + leb128_bytes(chain.into())).sum();
    let type_bytes = 4 * unwinding.types.len() as u32;
    let to_types_end = 1 + leb128_bytes(site_bytes.into()) + site_bytes + actions.record_bytes + type_bytes;
    owner.open_beside(text, Kind::Exceptions);
    put!(text, "{table}:\n\t.byte\t{OMITTED}, {INDIRECT_RELATIVE}\n\t.uleb128\t{to_types_end}");
    put!(text, "\t.byte\t{WORD}\n\t.uleb128\t{site_bytes}");
    let function = sites[0].start;
    let ends = sites[1..].iter().map(|site| site.start).chain([end]);
    for ((Site { start, handler }, end), chain) in sites.iter().zip(ends).zip(chains) {
        let pad = handler.map_or(function, |(pad, _)| pad);
        put!(text, "\t.word\t{start}-{function}, {end}-{start}, {pad}-{function}\n\t.uleb128\t{chain}");
    }
    actions.records.iter().for_each(|number| put!(text, "\t.sleb128\t{number}"));
    for (index, ty) in unwinding.types.iter().enumerate().rev() {
        match ty {
            Some(_) => put!(text, "\t.word\t{table}_type{index}-."),
            None => put!(text, "\t.word\t0"),
        }
    }
    actions.filters.iter().for_each(|selector| put!(text, "\t.uleb128\t{selector}"));
    for (index, ty) in unwinding.types.iter().enumerate() {
        if let Some(ty) = ty {
            let word = target.xlen().bytes();
            owner.open_beside(text, Kind::of_addresses(target));
            text.align(word);
            text.format(format_args!("{table}_type{index}:\n{}", number_directive(word))).symbol(ty).end();
        }
    }
}

#[derive(Default)]
struct Actions<'a> {
    /// Pairs of a selector and the distance to the next pair of the chain.
    records: Vec<i64>,
    record_bytes: u32,
    /// Lists of selectors, each ending in zero.
    filters: Vec<u32>,
    filter_bytes: u32,
    known: BTreeMap<&'a Landing, u32>,
}

impl<'a> Actions<'a> {
    /// One more than the offset of the landing's first record, or zero if it only cleans up.
    fn chain(&mut self, landing: &'a Landing) -> u32 {
        if landing.clauses.is_empty() {
            return 0;
        }
        if let Some(&start) = self.known.get(landing) {
            return start;
        }
        let start = self.record_bytes + 1;
        let mut selectors: Vec<i64> = landing.clauses.iter().map(|clause| self.selector(clause)).collect();
        selectors.extend(landing.cleanup.then_some(0));
        for (index, &selector) in selectors.iter().enumerate() {
            self.records.extend([selector, i64::from(index + 1 < selectors.len())]);
            let magnitude = if selector < 0 { !selector } else { selector };
            self.record_bytes += leb128_bytes(magnitude as u64 * 2) + 1;
        }
        self.known.insert(landing, start);
        start
    }

    fn selector(&mut self, clause: &Clause) -> i64 {
        match clause {
            Clause::Catch(index) => i64::from(index + 1),
            Clause::Filter(indices) => {
                let start = self.filter_bytes;
                for selector in indices.iter().map(|index| index + 1).chain([0]) {
                    self.filters.push(selector);
                    self.filter_bytes += leb128_bytes(selector.into());
                }
                -1 - i64::from(start)
            }
        }
    }
}

fn leb128_bytes(value: u64) -> u32 {
    value.max(1).ilog2() / 7 + 1
}
