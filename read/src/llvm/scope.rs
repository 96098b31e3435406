//! The global names of a module, and the symbols that they stand for.

use std::cell::{Cell, RefCell};

use eggress_ir::{Linkage, Symbol, SymbolInfo, TlsModel, Visibility};
use hashbrown::HashMap;

use super::header::{Binding, Item};
use super::lexer::Name;
use super::metadata::ModuleFlags;
use crate::Result;
use crate::span::Span;

pub struct Scope<'m, 's> {
    items: HashMap<&'m Name<'s>, &'m Item<'s>>,
    /// By the name in the object file. `@"\01f"` and `@f` share one.
    symbols: HashMap<Vec<u8>, Symbol>,
    /// For each function, the numbers that stand for its labels' addresses.
    label_numbers: RefCell<HashMap<Name<'s>, HashMap<Name<'s>, u64>>>,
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

fn symbol_info(name: Vec<u8>, binding: Binding, flags: ModuleFlags) -> SymbolInfo {
    let Binding { linkage, visibility, .. } = binding;
    let local = binding.dso_local
        || matches!(linkage, Linkage::Internal | Linkage::Private)
        || visibility != Visibility::Default;
    // A weak reference may stay null, which no pc-relative address reaches.
    let dso_local = local && !(binding.elsewhere && linkage == Linkage::Weak);
    let possible = match (flags.shared(), dso_local) {
        (true, _) => TlsModel::GeneralDynamic,
        (false, false) => TlsModel::InitialExec,
        (false, true) => TlsModel::LocalExec,
    };
    SymbolInfo {
        name,
        linkage,
        visibility,
        dso_local,
        tls: binding.tls.map(|asked| asked.max(possible)),
        forbidden: None,
    }
}

impl<'m, 's> Scope<'m, 's> {
    pub fn new(items: &'m [Item<'s>], flags: ModuleFlags) -> Result<Self> {
        let mut scope = Self {
            items: HashMap::new(),
            symbols: HashMap::new(),
            label_numbers: RefCell::default(),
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
            let symbol = Symbol::new(symbol_info(name.clone(), item.binding, flags));
            if scope.symbols.try_insert(name, symbol).is_err() && !item.binding.elsewhere {
                return Err(twice(item));
            }
        }
        Ok(scope)
    }

    pub fn item(&self, name: &Name<'s>, span: Span) -> Result<&'m Item<'s>> {
        self.items.get(name).copied().ok_or_else(|| {
            span.invalid(format!("`@{name}` is not defined"))
                .with_help("declare or define it; if a compiler wrote this file, it may be truncated")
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

    /// What stands for the address of a label. A function's numbers are dense from 1, so they index a jump table.
    pub fn label_number(&self, function: &Name<'s>, label: &Name<'s>) -> u64 {
        let mut functions = self.label_numbers.borrow_mut();
        let labels = functions.entry(function.clone()).or_default();
        let next = labels.len() as u64 + 1;
        *labels.entry(label.clone()).or_insert(next)
    }
}

impl Item<'_> {
    /// Whether this is one of LLVM's own functions or variables, for which there is no symbol.
    pub fn is_intrinsic(&self) -> bool {
        self.name.text.starts_with(b"llvm.")
    }
}
