//! Everything in the output file that is not a function.

use std::collections::BTreeSet;

use eggress_ir::target::Target;
use eggress_ir::{Alias, Constructor, Function, Module, Placement, Symbol};
use hashbrown::HashMap;

use super::data::Image;
use super::function::FunctionAssembly;
use super::section::{self, Kind, Owner, kind_by_name};
use super::text::{Text, number_directive, put};
use super::{dwarf, exceptions, names, notes};
use crate::{Error, Options};

const DEFAULT_PRIORITY: u32 = 65535;

/// Joins the texts of the module's functions, from [`function_assembly`](super::function_assembly), with its data.
pub fn module_assembly(module: &Module, functions: Vec<FunctionAssembly>, options: &Options) -> Result<Vec<u8>, Error> {
    check_names(module)?;
    let mut text = Text(Vec::with_capacity(functions.iter().map(|function| function.text.len()).sum()));
    notes::write_preamble(&mut text, module);
    let scopes: Vec<&[_]> =
        functions.iter().map(|function| &function.scopes[..]).filter(|own| !own.is_empty()).collect();
    let debug = module.debug.as_ref().filter(|_| !scopes.is_empty());
    if let Some(unit) = debug {
        dwarf::write_preamble(&mut text, module, unit);
    }
    if !module.asm.is_empty() {
        text.raw("\t.text\n").raw(&module.asm).end();
    }
    for symbol in &module.declarations {
        names::bind(&mut text, symbol, false);
    }
    for (function, body) in module.functions.iter().zip(&functions) {
        write_function(&mut text, function, &body.text, module.target);
    }
    write_globals(&mut text, module, options);
    module.aliases.iter().for_each(|alias| write_alias(&mut text, alias));
    let mut constructors: Vec<&Constructor> = module.constructors.iter().collect();
    if options.ctors_sections {
        // These sections run in the opposite direction.
        constructors.reverse();
    }
    constructors.iter().for_each(|constructor| write_constructor(&mut text, constructor, module.target, options));
    let unwindings = module.functions.iter().filter_map(|function| function.header.unwinding.as_ref());
    for personality in unwindings.map(|unwinding| &unwinding.personality).collect::<BTreeSet<_>>() {
        exceptions::write_personality_pointer(&mut text, personality, module.target);
    }
    if let Some(unit) = debug {
        dwarf::write_unit(&mut text, unit, module.target.xlen().bytes(), &scopes);
    }
    module.notes.iter().for_each(|note| notes::write_note(&mut text, note));
    put!(text, "\t.section\t.note.GNU-stack,\"\",@progbits");
    Ok(text.0)
}

/// Puts the function's text under the assembler's options that it needs beyond the module's.
fn write_function(text: &mut Text, function: &Function, body: &[u8], module: Target) {
    let (isa, no_relax) = (function.body.target().isa, function.header.attributes.no_relax);
    if isa == module.isa && !no_relax {
        text.raw(body);
        return;
    }
    put!(text, "\n\t.option\tpush");
    if isa != module.isa {
        put!(text, "\t.option\tarch, {isa}");
    }
    if no_relax {
        put!(text, "\t.option\tnorelax");
    }
    put!(text.raw(body), "\t.option\tpop");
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

fn write_globals(text: &mut Text, module: &Module, options: &Options) {
    let images: Vec<Image> = module.globals.iter().map(Image::new).collect();
    let kinds: Vec<Kind> = images.iter().map(|image| image.kind(module.target)).collect();
    // A named section has one set of flags, which must suit everything in it.
    let mut named = HashMap::<&[u8], Kind>::new();
    for (global, &kind) in module.globals.iter().zip(&kinds) {
        if let Some(name) = &global.placement.section {
            let joint = named.entry(name).or_insert(kind);
            *joint = kind_by_name(name).unwrap_or(if kind == Kind::Constant { *joint } else { kind });
        }
    }
    let code_sections = module.functions.iter().filter_map(|function| function.header.placement.section.as_deref());
    named.extend(code_sections.map(|name| (name, Kind::Code)));

    // clang links a section only to a symbol that it has met.
    let mut order: Vec<usize> = (0..images.len()).collect();
    order.sort_by_key(|&index| module.globals[index].placement.associated.is_some());
    for index in order {
        let (global, number) = (&module.globals[index], module.functions.len() + index);
        let owner =
            Owner { symbol: &global.symbol, placement: &global.placement, number, is_apart: options.data_sections };
        images[index].write(text, owner, global.placement.section.as_deref().map_or(kinds[index], |name| named[name]));
    }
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
    text.raw("\t.set\t").symbol(&alias.symbol).raw(", ").symbol(&alias.target).offset(alias.offset).end();
    if alias.symbol.local_alias {
        let name = names::spell_in_code(&alias.symbol);
        text.raw("\t.set\t").raw(name).raw(", ").address(&alias.target, alias.offset).end();
    }
    if let Some(size) = alias.size {
        names::set_size(text, &alias.symbol, size);
    }
}

fn write_constructor(text: &mut Text, constructor: &Constructor, target: Target, options: &Options) {
    let Constructor { priority, destructor, .. } = *constructor;
    let (family, rank) = if options.ctors_sections {
        (if destructor { ".dtors" } else { ".ctors" }, DEFAULT_PRIORITY.saturating_sub(priority))
    } else {
        (if destructor { ".fini_array" } else { ".init_array" }, priority)
    };
    let name = if priority == DEFAULT_PRIORITY { family.to_owned() } else { format!("{family}.{rank:05}") };
    let placement = Placement { comdat: constructor.comdat.clone(), ..Placement::default() };
    section::open(text, name.as_bytes(), Kind::Data, &placement, None);
    text.align(target.xlen().bytes());
    text.raw(number_directive(target.xlen().bytes())).symbol(&constructor.function).end();
}
