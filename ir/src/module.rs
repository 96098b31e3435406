//! A translation unit: data, functions, and what the linker needs to know about them.

use crate::debug::{Location, Unit};
use crate::target::Target;
use crate::{Attributes, PassSet, Symbol, Type, machine, typed};

/// A translation unit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    /// The machine that it is for.
    pub target: Target,
    /// Symbols that are used here and defined elsewhere. One with default binding may be left out.
    pub declarations: Vec<Symbol>,
    /// The variables that it defines.
    pub globals: Vec<Global>,
    /// Other names for what it defines.
    pub aliases: Vec<Alias>,
    /// What runs before or after `main`.
    pub constructors: Vec<Constructor>,
    /// The functions that it defines.
    pub functions: Vec<Function>,
    /// Top-level assembly, copied to the output.
    pub asm: Vec<u8>,
    /// Text for the object file.
    pub notes: Vec<Note>,
    /// What a debugger is told.
    pub debug: Option<Unit>,
}

/// A string that the object file carries for the linker, or for whoever asks where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// What the text is.
    pub kind: NoteKind,
    /// The text.
    pub text: Vec<u8>,
}

crate::named_enum! {
    /// What a [`Note`] says.
    pub enum NoteKind {
        /// The name of the source file.
        Source = "source",
        /// The compiler that made the input.
        Producer = "producer",
        CommandLine = "command_line",
        /// A library that the linker should add.
        Library = "library",
        /// These come in pairs: an option of the linker, and its value.
        LinkerOption = "linker_option",
    }
}

/// Where a definition goes in the object file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The section, if not the usual one.
    pub section: Option<Vec<u8>>,
    /// The group of sections that the linker keeps or drops as one. It keeps only the first group of each name.
    pub comdat: Option<Vec<u8>>,
    /// The linker keeps this group even beside others of its name.
    pub keep_duplicates: bool,
    /// In bytes; without it, the natural alignment.
    pub align: Option<u64>,
    /// Survives the linker's garbage collection.
    pub retain: bool,
    /// The linker keeps it only as long as this definition, and orders it likewise.
    pub associated: Option<Symbol>,
    /// It is for tools that read the object file, and the linker leaves it out.
    pub exclude: bool,
}

/// A variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// Its name and binding.
    pub symbol: Symbol,
    /// Its type.
    pub ty: Type,
    /// What it holds at the start.
    pub init: Constant,
    /// Nothing writes it.
    pub constant: bool,
    /// Its address is not significant, so the linker may merge it with equal constants.
    pub mergeable: bool,
    /// Where it goes in the object file.
    pub placement: Placement,
}

/// An initialiser. Its [`Type`] gives the layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constant {
    /// The zero of any type. For a member pointer that is null.
    Zero,
    /// An integer or a float of at most 64 bits, zero-extended; for a data-member pointer, the member's offset.
    Bits(u64),
    /// The leading bytes of a value of any type, as they lie in memory. The rest is zero.
    Bytes(Vec<u8>),
    /// One constant per [member](Type::member). A `method` is `{ptr, adj}`, as in the Itanium ABI.
    Aggregate(Vec<Constant>),
    /// `symbol + offset`, in 64 or 32 bits.
    Address {
        /// What is pointed to.
        symbol: Symbol,
        /// The bytes to add.
        offset: i64,
    },
    /// `symbol - base + offset`, in 64 bits or fewer.
    Difference {
        /// What is pointed to.
        symbol: Symbol,
        /// What the distance is measured from.
        base: Symbol,
        /// The bytes to add.
        offset: i64,
    },
}

/// Another name for a place in something that the module defines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    /// The new name and its binding.
    pub symbol: Symbol,
    /// What it names.
    pub target: Symbol,
    /// How many bytes into that it points.
    pub offset: i64,
    /// The size of an aliased object; `None` for a function.
    pub size: Option<u64>,
    /// An `ifunc`: `target` is its resolver.
    pub indirect: bool,
}

/// A function that runs before `main`, or after it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constructor {
    /// The function.
    pub function: Symbol,
    /// Lower runs earlier; 65535 is the default.
    pub priority: u32,
    /// Runs at exit.
    pub destructor: bool,
    /// The COMDAT group with which it is discarded.
    pub comdat: Option<Vec<u8>>,
}

/// A function, at any stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// What no pass changes the form of.
    pub header: Header,
    /// Its code.
    pub body: Body,
}

/// What a function has besides its code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// Its name and binding.
    pub symbol: Symbol,
    /// Where it goes in the object file.
    pub placement: Placement,
    /// How it handles exceptions, if it does.
    pub unwinding: Option<Unwinding>,
    /// What it asks of its code.
    pub attributes: Attributes,
    /// The private symbols that stand for places in the code. One that no instruction defines is the function's start.
    pub labels: Vec<Symbol>,
    /// The places in the source that its instructions name, if it has any. The first is where its body opens.
    pub locations: Vec<Location>,
    /// The passes that the function has been through.
    pub passes: PassSet,
}

impl Header {
    /// The header of a plain function that has been through no pass.
    pub fn new(symbol: Symbol) -> Self {
        Self {
            symbol,
            placement: Placement::default(),
            unwinding: None,
            attributes: Attributes::default(),
            labels: Vec::new(),
            locations: Vec::new(),
            passes: PassSet::default(),
        }
    }
}

/// A function's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// Before `select`.
    Typed(typed::Function),
    /// After it.
    Machine(machine::Function),
}

impl Body {
    /// The machine that it is for.
    pub fn target(&self) -> Target {
        match self {
            Body::Typed(function) => function.target,
            Body::Machine(function) => function.target,
        }
    }
}

/// What a function with landing pads gives to the unwinder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unwinding {
    /// The routine that the unwinder asks.
    pub personality: Symbol,
    /// The types that clauses name; `None` catches everything. Entry `i` has selector `i + 1`.
    pub types: Vec<Option<Symbol>>,
}

/// The exceptions for which an `invoke` enters its landing pad.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Landing {
    /// What it catches, in order.
    pub clauses: Vec<Clause>,
    /// It runs even for an exception that no clause takes.
    pub cleanup: bool,
}

/// The numbers are indices into [`Unwinding::types`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Clause {
    /// Takes the type with this index in [`Unwinding::types`].
    Catch(u32),
    /// Takes any exception that is of none of these types.
    Filter(Vec<u32>),
}
