//! The global names of a module, and the symbols that they stand for.

use std::cell::Cell;

use eggress_ir::target::{Relocation, Target};
use eggress_ir::{Attributes, Diagnostic, Guard, Linkage, Symbol, SymbolInfo, TlsModel, Visibility};
use hashbrown::HashMap;

use super::data::plain_bytes;
use super::flags::ModuleFlags;
use super::header::{Binding, Content, Item, Prototype};
use super::lexer::Name;
use super::outline::BlockAddress;
use crate::Result;
use crate::span::Span;

/// A block whose address is taken.
pub struct Label<'s> {
    pub name: Name<'s>,
    pub symbol: Symbol,
    /// The first place that takes it.
    pub span: Span,
}

pub struct Scope<'m, 's> {
    target: Target,
    flags: &'m ModuleFlags,
    items: HashMap<&'m Name<'s>, &'m Item<'s>>,
    /// By the name in the object file. `@"\01f"` and `@f` share one.
    symbols: HashMap<Vec<u8>, Symbol>,
    /// By function, in the order of the text.
    labels: HashMap<Name<'s>, Vec<Label<'s>>>,
    /// By function and label.
    label_symbols: HashMap<(Name<'s>, Name<'s>), Symbol>,
    /// Some function follows the chain of frame records to its callers'.
    pub walks_frames: Cell<bool>,
}

/// The name in the object file.
fn object_name(name: &Name) -> Vec<u8> {
    if name.numbered {
        // No C identifier has a dot, and LLVM only appends numbers to clashing names.
        return [b"__unnamed.", &name.text[..], b".global"].concat();
    }
    // The mark asks for no mangling, and ELF has none.
    name.text.strip_prefix(b"\x01").unwrap_or(&name.text).to_vec()
}

fn symbol_info(item: &Item, target: Target, flags: &ModuleFlags) -> SymbolInfo {
    let Binding { linkage, visibility, elsewhere, .. } = item.binding;
    let is_local = item.binding.dso_local
        || matches!(linkage, Linkage::Internal | Linkage::Private)
        || visibility != Visibility::Default;
    // A weak reference may stay null, which no pc-relative address reaches.
    let may_be_null = elsewhere && linkage == Linkage::Weak;
    let possible = match target.relocation {
        Relocation::Pic => TlsModel::GeneralDynamic,
        _ if is_local && !may_be_null => TlsModel::LocalExec,
        _ => TlsModel::InitialExec,
    };
    // At a fixed address, the linker gives even a shared library's symbol a place in the executable.
    let is_placed = is_local || target.relocation == Relocation::Static;
    let is_exported = !elsewhere && linkage == Linkage::External && visibility == Visibility::Default;
    let is_shared = target.relocation == Relocation::Pic && flags.relocation() == Some(Relocation::Pic);
    let can_be_aliased = item.binding.tls.is_none()
        && (item.placement.comdat.is_none() || item.placement.keep_duplicates)
        && !matches!(item.content, Content::Alias { indirect: true, .. });
    SymbolInfo {
        name: object_name(&item.name),
        linkage,
        visibility,
        dso_local: is_placed && (!may_be_null || target.is_absolute()),
        local_alias: is_shared && is_local && is_exported && can_be_aliased,
        tls: item.binding.tls.map(|asked| asked.max(possible)),
        forbidden: item.prototype().and_then(|prototype| prototype.attributes.forbidden.as_deref().cloned()),
    }
}

impl<'m, 's> Scope<'m, 's> {
    pub fn new(
        items: &'m [Item<'s>],
        addresses: Vec<BlockAddress<'s>>,
        target: Target,
        flags: &'m ModuleFlags,
    ) -> Result<Self> {
        let mut scope = Self {
            target,
            flags,
            items: HashMap::new(),
            symbols: HashMap::new(),
            labels: HashMap::new(),
            label_symbols: HashMap::new(),

            walks_frames: Cell::new(false),
        };
        let twice = |item: &Item| item.span.invalid(format!("`@{}` is defined twice", item.name));
        for item in items {
            if scope.items.insert(&item.name, item).is_some() {
                return Err(twice(item));
            }
        }
        let (declared, defined): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.binding.elsewhere);
        for item in defined.into_iter().chain(declared) {
            let name = object_name(&item.name);
            item.span.require(!name.is_empty() && !name.contains(&0), "a name is not empty and has no null byte")?;
            let symbol = Symbol::new(symbol_info(item, target, flags));
            if scope.symbols.try_insert(name, symbol).is_err() && !item.binding.elsewhere {
                return Err(twice(item));
            }
        }
        addresses.into_iter().for_each(|address| scope.add_label(address));
        Ok(scope)
    }

    fn add_label(&mut self, BlockAddress { function, label, span }: BlockAddress<'s>) {
        let key = (function.clone(), label.clone());
        if self.label_symbols.contains_key(&key) {
            return;
        }
        let mut name = format!("label.{}", self.label_symbols.len()).into_bytes();
        while self.symbols.contains_key(&name) {
            name.push(b'_');
        }
        let symbol = Symbol::new(SymbolInfo { name, linkage: Linkage::Private, dso_local: true, ..Default::default() });
        self.label_symbols.insert(key, symbol.clone());
        self.labels.entry(function).or_default().push(Label { name: label, symbol, span });
    }

    /// The symbol for a `blockaddress` that the file holds.
    pub fn label(&self, function: &Name<'s>, label: &Name<'s>) -> Symbol {
        self.label_symbols[&(function.clone(), label.clone())].clone()
    }

    /// The blocks of a function whose addresses are taken anywhere in the module.
    pub fn labels(&self, function: &Name<'s>) -> &[Label<'s>] {
        self.labels.get(function).map_or(&[], Vec::as_slice)
    }

    /// Where the canary's secret is.
    pub fn guard(&self) -> Guard {
        if self.flags.guard_in_thread {
            Guard::Thread(self.flags.guard_offset)
        } else {
            Guard::Global(self.library_function(&self.flags.guard_symbol))
        }
    }

    pub fn function_target(&self, prototype: &Prototype) -> Result<Target> {
        let tuned = Target { tune: prototype.attributes.tune.unwrap_or_default(), ..self.target };
        let Some(features) = &prototype.attributes.features else { return Ok(tuned) };
        let target = Target { isa: features.isa(self.target.isa), fast_unaligned: features.fast_unaligned, ..tuned };
        target.check().map_err(|cause| Diagnostic::unsupported(features.span.range(), cause))?;
        Ok(target)
    }

    /// What a function asks of its code, but for its canary, which depends on its body.
    pub fn function_attributes(&self, item: &Item<'s>, prototype: &Prototype<'s>) -> Result<Attributes> {
        let mut attributes = prototype.attributes.of_code();
        attributes.entry_count = item.attachments.entry_count;
        attributes.no_unwind_table &= prototype.personality.is_none();
        for part in prototype.prefix.iter().chain(&item.attachments.kcfi_type).chain(&item.attachments.sanitizer_type) {
            attributes.prefix.extend(plain_bytes(&self.initialiser(part)?, part)?);
        }
        Ok(attributes)
    }

    pub fn item(&self, name: &Name<'s>, span: Span) -> Result<&'m Item<'s>> {
        self.items.get(name).copied().ok_or_else(|| {
            span.invalid(format!("`@{name}` is not defined"))
                .with_help("declare or define it; if a compiler wrote this file, it may be truncated")
        })
    }

    /// Whether this names a variable that is defined here for good. Any other name may turn out to be a second one for some
    /// variable, as a linker script's do.
    pub fn is_distinct_variable(&self, name: &Name<'s>) -> bool {
        self.items.get(name).is_some_and(|item| {
            matches!(item.content, Content::Variable { .. })
                && !item.binding.elsewhere
                && item.binding.linkage != Linkage::Weak
        })
    }

    pub fn symbol_of(&self, item: &Item) -> Symbol {
        self.symbols[&object_name(&item.name)].clone()
    }

    pub fn symbol(&self, name: &Name<'s>, span: Span) -> Result<Symbol> {
        let item = self.item(name, span)?;
        span.require(!item.is_intrinsic(), "LLVM's own functions and variables have no address")?;
        Ok(self.symbol_of(item))
    }

    /// A function of the C library or of libgcc. If the module has the name too, its binding holds.
    pub fn library_function(&self, name: &str) -> Symbol {
        self.symbols.get(name.as_bytes()).cloned().unwrap_or_else(|| Symbol::external(name))
    }
}

impl<'s> Item<'s> {
    /// Whether this is one of LLVM's own functions or variables, for which there is no symbol.
    pub fn is_intrinsic(&self) -> bool {
        // Embedded bitcode and its command line are ordinary data.
        self.name.text.strip_prefix(b"llvm.").is_some_and(|rest| !rest.starts_with(b"embedded.") && rest != b"cmdline")
    }

    pub fn prototype(&self) -> Option<&Prototype<'s>> {
        if let Content::Function(prototype) = &self.content { Some(prototype) } else { None }
    }
}
