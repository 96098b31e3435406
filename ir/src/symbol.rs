//! Names that the linker sees. A symbol carries its own binding, so a function compiles without its module.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

crate::named_enum! {
    /// How definitions of one name in several modules combine.
    #[derive(Default)]
    pub enum Linkage {
        #[default]
        External = "external",
        /// Local to the object file.
        Internal = "internal",
        /// Local, and absent from the symbol table.
        Private = "private",
        /// A definition that another may replace, or a declaration that may stay null.
        Weak = "weak",
        Common = "common",
    }
}

crate::named_enum! {
    /// Who can see a symbol beyond the linked program.
    #[derive(Default)]
    pub enum Visibility {
        #[default]
        Default = "default",
        Hidden = "hidden",
        Protected = "protected",
    }
}

crate::named_enum! {
    /// How code finds a thread-local variable.
    pub enum TlsModel {
        GeneralDynamic = "general_dynamic",
        InitialExec = "initial_exec",
        LocalExec = "local_exec",
    }
}

/// A name, and how it binds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SymbolInfo {
    /// Any bytes.
    pub name: Vec<u8>,
    /// How definitions in several modules combine.
    pub linkage: Linkage,
    /// Who can see it beyond the linked program.
    pub visibility: Visibility,
    /// Resolves within the linked image, so it is reached pc-relative and not through the GOT.
    pub dso_local: bool,
    /// A shared library exports this definition, yet its own code must reach this one, and does so by a second name.
    pub local_alias: bool,
    /// How it is reached, if it is thread-local.
    pub tls: Option<TlsModel>,
    /// What to say if a call of it survives.
    pub forbidden: Option<Forbidden>,
}

/// What the user is told about each call of a function that is left after optimisation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forbidden {
    /// Whether a call is an error or a warning.
    pub severity: Severity,
    /// What the source has to say about it.
    pub message: Vec<u8>,
}

crate::named_enum! {
    /// What it means to call a forbidden function.
    pub enum Severity {
        Warning = "warning",
        Error = "error",
    }
}

/// A shared [`SymbolInfo`], compared by name.
#[derive(Clone)]
pub struct Symbol(Arc<SymbolInfo>);

impl Symbol {
    /// A symbol that is cheap to clone.
    pub fn new(info: SymbolInfo) -> Self {
        Self(Arc::new(info))
    }

    /// A symbol with default binding, such as a library function.
    pub fn external(name: impl Into<Vec<u8>>) -> Self {
        Self::new(SymbolInfo { name: name.into(), ..SymbolInfo::default() })
    }
}

impl Deref for Symbol {
    type Target = SymbolInfo;

    fn deref(&self) -> &SymbolInfo {
        &self.0
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Symbol {}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The name as it appears in messages and reports.
impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.name))
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{self}")
    }
}
