//! Reads the top-level entities, and puts the module together.

use eggress_ir::debug::Unit;
use eggress_ir::target::{Isa, Target};
use eggress_ir::typed::{Inst, Op};
use eggress_ir::{
    Alias, Body, Constructor, ENTRY, Function, Global, Module, Note, NoteKind, Placement, Symbol, validate,
};
use hashbrown::{HashMap, HashSet};

use super::body;

use super::flags::ModuleFlags;
use super::header::{Content, Item};
use super::lexer::Token;

use super::operand::Operand;
use super::outline::{Entity, Kind};
use super::parser::Parser;
use super::scope::Scope;
use super::target::{Defaults, Machine};
use crate::Result;

/// For each comdat, whether the linker keeps only one copy of it.
type Comdats = HashMap<Vec<u8>, bool>;

pub fn read(parser: &mut Parser, entities: &[Entity], defaults: &Defaults) -> Result<Module> {
    let mut module = Module::default();
    let (mut machine, mut flags, mut comdats) = (Machine::default(), ModuleFlags::default(), Comdats::new());
    let (mut items, mut item_entities) = (Vec::new(), Vec::new());
    let first_typed = entities.partition_point(|entity| entity.kind < Kind::Type);
    for (index, entity) in entities.iter().enumerate() {
        if index == first_typed {
            // Types need only the width. The rest of the target may have to come from the functions' headers.
            parser.set_target(Target::linux(Isa::general(machine.xlen(&flags, defaults))));
        }
        parser.seek(entity.span.start);
        match entity.kind {
            Kind::Triple | Kind::DataLayout => parser.target_line(&mut machine)?,
            Kind::SourceName => module.notes.push(source_name(parser)?),
            Kind::NamedMetadata => parser.named_metadata(&mut flags, &mut module.notes)?,
            Kind::Type => parser.type_definition()?,
            Kind::Attributes => parser.attribute_group()?,
            Kind::Comdat => comdat(parser, &mut comdats)?,
            Kind::Assembly => assembly(parser, &mut module.asm)?,
            Kind::Global | Kind::Function => {
                let mut item = if entity.kind == Kind::Global { parser.global()? } else { parser.function_header()? };
                resolve_comdat(&mut item, &comdats)?;
                let has_body = matches!(&item.content, Content::Function(prototype) if prototype.body.is_some());
                items.push(item);
                item_entities.push(entity);
                if has_body {
                    continue;
                }
            }
            Kind::Skipped => continue,
        }
        expect_end(parser, entity)?;
    }

    let features = items.iter().filter_map(|item| item.prototype()?.attributes.features.as_deref());
    module.target = machine.target(&flags, features, defaults)?;
    parser.set_target(module.target);
    let scope = Scope::new(&items, std::mem::take(&mut parser.block_addresses), module.target, &flags)?;
    let retained = special_variables(&scope, &items, &mut module)?;
    let defined: HashSet<Symbol> =
        items.iter().filter(|item| !item.binding.elsewhere).map(|item| scope.symbol_of(item)).collect();
    let mut declared = HashSet::new();
    for (item, entity) in items.iter().zip(item_entities) {
        if item.is_intrinsic() || item.placement.section.as_deref() == Some(b"llvm.metadata") {
            continue;
        }
        let symbol = scope.symbol_of(item);
        if item.binding.elsewhere {
            if !defined.contains(&symbol) && declared.insert(symbol.clone()) {
                module.declarations.push(symbol);
            }
            continue;
        }
        let associated = item.attachments.associated.as_ref().map(|other| scope.optional_symbol(other)).transpose()?;
        let placement = Placement {
            retain: retained.contains(&symbol),
            associated: associated.flatten().filter(|other| defined.contains(other) && *other != symbol),
            exclude: item.attachments.exclude,
            ..item.placement.clone()
        };
        match &item.content {
            Content::Variable { init, constant } => {
                let init = init.as_ref().expect("a variable that is defined here has an initialiser");
                let (ty, init) = (init.ty.as_value(), scope.initialiser(init)?);
                let mergeable = *constant && item.binding.unnamed_address;
                let global = Global { symbol, ty, init, constant: *constant, mergeable, placement };
                validate::global(&global).map_err(|error| item.span.invalid(error.cause))?;
                module.globals.push(global);
            }
            &Content::Alias { ref target, size, indirect } => {
                let (span, (target, offset)) = (target.span, scope.address(target)?);
                span.require(
                    defined.contains(&target) && target != symbol,
                    "an alias needs another definition to name",
                )?;
                module.aliases.push(Alias { symbol, target, offset, size, indirect });
            }
            Content::Function(prototype) => {
                parser.open_locations(item.attachments.subprogram)?;
                let mut function = body::read(parser, &scope, item, prototype, entity)?;
                expect_end(parser, entity)?;
                function.header.placement = placement;
                function.header.locations = parser.close_locations();
                module.declarations.extend(function.header.labels.iter().cloned());
                module.functions.push(function);
            }
        }
    }
    if scope.walks_frames.get() {
        module.functions.iter_mut().for_each(keep_frame_record);
    }
    module.debug = parser.debug.take().map(|debug| Unit { version: flags.dwarf_version, ..debug.unit });
    Ok(module)
}

/// Asking for the frame's address makes a function link its frame into the chain.
fn keep_frame_record(function: &mut Function) {
    let Body::Typed(body) = &mut function.body else { return };
    let unused = body.values.push(body.target.word());
    body.blocks[ENTRY].insts.insert(0, Inst::new(Op::FrameAddress, &[], &[unused]));
    body.compact();
}

fn expect_end(parser: &Parser, entity: &Entity) -> Result<()> {
    if parser.span.start == entity.span.end { Ok(()) } else { Err(parser.expected("a definition or a declaration")) }
}

/// `source_filename = "..."`
fn source_name(parser: &mut Parser) -> Result<Note> {
    parser.advance();
    parser.expect(Token::Equals)?;
    Ok(Note { kind: NoteKind::Source, text: parser.string()?.into_owned() })
}

/// `$name = comdat any`
fn comdat(parser: &mut Parser, comdats: &mut Comdats) -> Result<()> {
    let name = parser.name(Token::Comdat)?;
    parser.expect(Token::Equals)?;
    parser.expect_word("comdat")?;
    let merged = match parser.word {
        "any" => true,
        "nodeduplicate" => false,
        "" => return Err(parser.expected("a kind of comdat")),
        kind => return Err(parser.span.unsupported(format!("a comdat of kind `{kind}`"))),
    };
    parser.advance();
    comdats.insert(name.text.into_owned(), merged);
    Ok(())
}

fn resolve_comdat(item: &mut Item, comdats: &Comdats) -> Result<()> {
    if let Some(group) = &item.placement.comdat {
        let undefined = || item.span.invalid(format!("comdat `${}` is not defined", group.escape_ascii()));
        item.placement.keep_duplicates = !*comdats.get(group).ok_or_else(undefined)?;
    }
    Ok(())
}

/// `module asm "..."`
fn assembly(parser: &mut Parser, text: &mut Vec<u8>) -> Result<()> {
    parser.advance();
    parser.expect_word("asm")?;
    text.extend_from_slice(&parser.string()?);
    text.push(b'\n');
    Ok(())
}

/// Reads the arrays through which a module lists its constructors, and returns the symbols that it wants kept.
fn special_variables<'s>(scope: &Scope<'_, 's>, items: &[Item<'s>], module: &mut Module) -> Result<HashSet<Symbol>> {
    let mut retained = HashSet::new();
    for item in items.iter().filter(|item| item.is_intrinsic()) {
        let Content::Variable { init: Some(list), .. } = &item.content else { continue };
        for entry in list.members() {
            match &item.name.text[..] {
                b"llvm.used" => retained.extend(scope.optional_symbol(entry)?),
                b"llvm.global_ctors" => module.constructors.extend(constructor(scope, entry, false)?),
                b"llvm.global_dtors" => module.constructors.extend(constructor(scope, entry, true)?),
                b"llvm.compiler.used" | b"llvm.global.annotations" => {}
                _ => return Err(item.span.unsupported(format!("the special variable `@{}`", item.name))),
            }
        }
    }
    Ok(retained)
}

/// `{ i32 priority, ptr function, ptr key }`. It is discarded with its key's comdat.
fn constructor<'s>(scope: &Scope<'_, 's>, entry: &Operand<'s>, destructor: bool) -> Result<Option<Constructor>> {
    let [priority, function, key] = entry.members() else {
        return Err(entry.span.invalid("expected a priority, a function and a key"));
    };
    let priority = priority.literal().ok_or_else(|| priority.span.invalid("expected a priority"))?;
    let priority = (priority as u32).min(u16::MAX.into());
    let comdat = scope.optional_symbol(key)?.map(|key| key.name.clone());
    Ok(scope.optional_symbol(function)?.map(|function| Constructor { function, priority, destructor, comdat }))
}
