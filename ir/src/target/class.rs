//! What kind of register a value needs.

use std::fmt;

/// The vector registers of one value: `fields` groups in a row, each of `size` registers and aligned to that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(u8);

impl Group {
    /// A single register.
    pub const ONE: Group = Group(0x11);

    /// `None` unless the size is a power of two, and there are at most eight registers in all.
    pub const fn new(size: u8, fields: u8) -> Option<Group> {
        let exists = size.is_power_of_two() && fields > 0 && size.saturating_mul(fields) <= 8;
        if exists { Some(Group(size << 4 | fields)) } else { None }
    }

    /// The registers of each field.
    pub const fn size(self) -> u8 {
        self.0 >> 4
    }

    /// More than one for a tuple.
    pub const fn fields(self) -> u8 {
        self.0 & 15
    }

    /// Its registers in all.
    pub const fn units(self) -> u8 {
        self.size() * self.fields()
    }

    /// One of its fields.
    pub const fn field(self) -> Group {
        Group(self.0 & !15 | 1)
    }

    /// Reads `m4` or `m2x3`.
    pub fn from_name(name: &str) -> Option<Group> {
        let numbers = name.strip_prefix('m')?;
        let (size, fields) = numbers.split_once('x').unwrap_or((numbers, "1"));
        Group::new(size.parse().ok()?, fields.parse().ok()?)
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "m{}", self.size())?;
        if self.fields() > 1 { write!(f, "x{}", self.fields()) } else { Ok(()) }
    }
}

/// A register file, and for vectors also the shape of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// An integer register.
    Int,
    /// A float register.
    Float,
    /// A group of vector registers.
    Vector(Group),
}

impl Class {
    /// The classes of the two scalar files. Vector registers are allocated ahead of those.
    pub const ALL: &[Class] = &[Class::Int, Class::Float];

    /// How many register files there are.
    pub const FILES: usize = 3;

    /// The number of its register file.
    pub const fn file(self) -> usize {
        match self {
            Class::Int => 0,
            Class::Float => 1,
            Class::Vector(_) => 2,
        }
    }

    /// `None` for a scalar class.
    pub const fn group(self) -> Option<Group> {
        if let Class::Vector(group) = self { Some(group) } else { None }
    }

    /// How many registers a value takes.
    pub const fn units(self) -> u8 {
        if let Class::Vector(group) = self { group.units() } else { 1 }
    }

    /// That of its register file.
    pub const fn name(self) -> &'static str {
        ["int", "float", "vector"][self.file()]
    }

    /// Reads `int`, `float`, or the name of a group.
    pub fn from_name(name: &str) -> Option<Class> {
        Class::ALL.iter().copied().find(|class| class.name() == name).or(Group::from_name(name).map(Class::Vector))
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Class::Vector(group) = self { group.fmt(f) } else { f.pad(self.name()) }
    }
}
