//! Everything in the output file that is not a function.

use std::collections::BTreeSet;

use eggress_ir::{Alias, Constructor, Module, Placement, Symbol};
use hashbrown::HashMap;

use super::data::Image;
use super::section::{self, Kind, in_family};
use super::text::{Text, put};
use super::{exceptions, names};
use crate::Error;

const DEFAULT_PRIORITY: u32 = 65535;

/// Joins the texts of the module's functions, from [`function_assembly`](super::function_assembly), with its data.
pub fn module_assembly(module: &Module, function_texts: Vec<Vec<u8>>) -> Result<Vec<u8>, Error> {
    check_names(module)?;
    let mut text = Text(Vec::with_capacity(function_texts.iter().map(Vec::len).sum()));
    put!(text, "\t.attribute\tarch, \"rv64gc\"\n\t.attribute\tstack_align, 16\n\t.option\tpic");
    if !module.asm.is_empty() {
        text.raw("\t.text\n").raw(&module.asm).end();
    }
    for symbol in &module.declarations {
        names::bind(&mut text, symbol, false);
    }
    for function in function_texts {
        text.raw(function);
    }
    write_globals(&mut text, module);
    module.aliases.iter().for_each(|alias| write_alias(&mut text, alias));
    module.constructors.iter().for_each(|constructor| write_constructor(&mut text, constructor));
    let unwindings = module.functions.iter().filter_map(|function| function.header.unwinding.as_ref());
    for personality in unwindings.map(|unwinding| &unwinding.personality).collect::<BTreeSet<_>>() {
        exceptions::write_personality_pointer(&mut text, personality);
    }
    put!(text, "\t.section\t.note.GNU-stack,\"\",@progbits");
    Ok(text.0)
}

fn check_names(module: &Module) -> Result<(), Error> {
    let refuse = |what: &str, name: &[u8], why: &str| {
        Err(Error::Unsupported(format!("assembly cannot express the {what} \"{}\": {why}", name.escape_ascii())))
    };
    let functions = module.functions.iter().map(|function| (&function.header.symbol, &function.header.placement));
    let definitions = functions.chain(module.globals.iter().map(|global| (&global.symbol, &global.placement)));
    let aliases = module.aliases.iter().map(|alias| &alias.symbol);
    let mut quoted = HashMap::<_, &Symbol>::new();
    for symbol in definitions.clone().map(|(symbol, _)| symbol).chain(aliases).chain(&module.declarations) {
        if !names::is_local(symbol) && names::is_reserved(&symbol.name) {
            return refuse("external symbol", &symbol.name, "assemblers reserve or reject that name; rename it");
        }
        if names::needs_quotes(symbol) && quoted.insert(names::spell(symbol), symbol).is_some_and(|old| old != symbol) {
            return refuse("symbol", &symbol.name, "a newline is spelt `\\n`, and both spellings occur; rename one");
        }
    }
    // The assemblers disagree on escapes in these names, so none can be used.
    let needs_escape = |name: &&Vec<u8>| name.is_empty() || name.iter().any(|byte| b"\"\\\n\0".contains(byte));
    for (_, placement) in definitions {
        if let Some(name) = placement.section.iter().find(needs_escape) {
            return refuse("section", name, "it is empty, or has a quote, a backslash, a newline or a zero byte");
        }
    }
    Ok(())
}

fn write_globals(text: &mut Text, module: &Module) {
    let images: Vec<Image> = module.globals.iter().map(Image::new).collect();
    // A named section has one set of flags, which must suit everything in it.
    let mut named = HashMap::<&[u8], Kind>::new();
    for (global, image) in module.globals.iter().zip(&images) {
        if let Some(name) = &global.placement.section {
            let kind = named.entry(name).or_insert(if is_writable(name) { Kind::Data } else { Kind::Constant });
            if image.kind() != Kind::Constant {
                *kind = image.kind();
            }
        }
    }
    let code_sections = module.functions.iter().filter_map(|function| function.header.placement.section.as_deref());
    let text_sections: Vec<&[u8]> = named.keys().copied().filter(|name| in_family(name, ".text")).collect();
    named.extend(code_sections.chain(text_sections).map(|name| (name, Kind::Code)));
    for (global, image) in module.globals.iter().zip(&images) {
        image.write(text, global.placement.section.as_deref().map_or_else(|| image.kind(), |name| named[name]));
    }
}

fn is_writable(section: &[u8]) -> bool {
    [".data", ".bss", ".sdata", ".sbss"].iter().any(|family| in_family(section, family))
}

fn write_alias(text: &mut Text, alias: &Alias) {
    let kind = match alias.size {
        _ if alias.indirect => "gnu_indirect_function",
        Some(_) if alias.symbol.tls.is_some() => "tls_object",
        Some(_) => "object",
        None => "function",
    };
    names::bind(text, &alias.symbol, true);
    names::set_type(text, &alias.symbol, kind);
    text.raw("\t.set\t").symbol(&alias.symbol).raw(", ").address(&alias.target, alias.offset).end();
    if let Some(size) = alias.size {
        names::set_size(text, &alias.symbol, size);
    }
}

fn write_constructor(text: &mut Text, constructor: &Constructor) {
    let array = if constructor.destructor { ".fini_array" } else { ".init_array" };
    let name = match constructor.priority {
        DEFAULT_PRIORITY => array.to_owned(),
        priority => format!("{array}.{priority:05}"),
    };
    let placement = Placement { comdat: constructor.comdat.clone(), ..Placement::default() };
    section::open_named(text, name.as_bytes(), Kind::Data, &placement);
    text.align(8);
    text.raw("\t.quad\t").symbol(&constructor.function).end();
}
