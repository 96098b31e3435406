//! What the source promises about the memory that a load or a store reaches.

/// The numbers mean something only within one function, and zero says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Aliasing {
    /// The object that the access lies in.
    pub object: Object,
    /// A value that was stored as one class of types is never loaded as another.
    pub class: u16,
    /// Within a class, nor is one that was stored as one field of a struct loaded as another.
    pub field: u16,
    /// A bit for each scope that the access is in.
    pub scopes: u16,
    /// It meets no access that is in one of these scopes.
    pub outside: u16,
}

/// What an address is derived from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Object {
    /// It may be any.
    #[default]
    Unknown,
    /// Any parameter of the function.
    Argument,
    /// The variable with this number.
    Global(u16),
    /// One that no other object's address reaches: a local, fresh memory, or a `restrict` parameter's.
    Own(u16),
}

impl Aliasing {
    /// Whether two accesses, of which one is a store, have no byte in common.
    pub fn is_apart_from(self, other: Self) -> bool {
        use Object::*;
        if self.scopes & other.outside != 0 || other.scopes & self.outside != 0 {
            return true;
        }
        match (self.object, other.object) {
            (Unknown, _) | (_, Unknown) | (Argument, Argument | Global(_)) | (Global(_), Argument) => false,
            (one, other) => one != other,
        }
    }

    /// Whether a load never reads what an earlier store wrote. Types say nothing of the other orders, since a store may
    /// give memory a new type.
    pub fn cannot_read(self, store: Self) -> bool {
        let differ = |a: u16, b: u16| a != 0 && b != 0 && a != b;
        self.is_apart_from(store)
            || differ(self.class, store.class)
            || (self.class == store.class && differ(self.field, store.field))
    }
}
