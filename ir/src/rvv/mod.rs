//! One instruction of the vector extension, as typed and machine IR both hold it.
//!
//! An [`Rvv`] names a [row](Row) of the table, and says all that `vtype`, `vl` and the rounding modes must hold for it. Its
//! operands are, as far as it has them: the old destination, the row's sources, the mask, and the length.

mod table;
mod text;

use smallvec::SmallVec;

pub use table::{Info, Kind, Row, Trait};

use crate::Type;
use crate::target::{Class, Group};

/// How many elements an instruction asks for. It gets as many as `vsetvli` gives for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Length {
    /// As many as the group holds.
    Max,
    /// Fewer than 32.
    Fixed(u8),
    /// The last operand says.
    Operand,
    /// Whatever `vl` holds. Every instruction has this once `vsetvli` is placed, and so does one that ignores `vl`.
    Current,
}

/// A vector instruction, without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rvv {
    /// Which one it is.
    pub row: Row,
    /// SEW: the bits of an element.
    pub sew: u8,
    /// The logarithm of LMUL, from −3 to 3.
    pub lmul: i8,
    /// How many elements it works on.
    pub length: Length,
    /// Its first operand is the destination's old value.
    pub has_dest: bool,
    /// It takes a mask.
    pub masked: bool,
    /// The elements past the length keep their old values. Otherwise they hold anything.
    pub keeps_tail: bool,
    /// So do those that the mask turns off.
    pub keeps_masked: bool,
    /// The fields of a segment; 1 for any other instruction.
    pub fields: u8,
    /// The width of its offsets or indices, or 0.
    pub index_bits: u8,
    /// A value for `frm` or `vxrm`. Without one, `frm` stays as it is.
    pub rounding: Option<u8>,
    /// Its immediate, or the register at which `get` or `set` starts.
    pub imm: i8,
}

/// The operands of an instruction, by their roles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs<T> {
    /// The old value of the destination.
    pub dest: Option<T>,
    /// Without any immediate.
    pub sources: SmallVec<[T; 3]>,
    /// The mask that turns elements off.
    pub mask: Option<T>,
    /// The length that is asked for.
    pub length: Option<T>,
}

impl<T: Copy> Inputs<T> {
    /// Sources alone.
    pub fn of(sources: &[T]) -> Self {
        Self { dest: None, sources: sources.into(), mask: None, length: None }
    }

    /// In the order of the operands.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.dest.into_iter().chain(self.sources.iter().copied()).chain(self.mask).chain(self.length)
    }
}

impl Rvv {
    /// The `imm` of a `spill` or `reload` that saves or restores a register of the caller's.
    pub const FOR_CALLER: i8 = 1;

    /// Unmasked and on every element, of which there are `lanes` for each 64 bits of a register.
    pub fn new(row: Row, sew: u32, lanes: u32) -> Self {
        Self {
            row,
            sew: sew as u8,
            lmul: (sew * lanes).ilog2() as i8 - 6,
            length: if row.is(Trait::NoLength) { Length::Current } else { Length::Max },
            has_dest: false,
            masked: false,
            keeps_tail: false,
            keeps_masked: false,
            fields: 1,
            index_bits: 0,
            rounding: None,
            imm: 0,
        }
    }

    /// The instruction that a rule means by a row, given the types of a lane of its result and of its
    /// [operands](Row::rule_operands). `None` if it does not take those.
    pub fn on_lanes(row: Row, result: &Type, operands: &[&Type], lanes: u32) -> Option<Self> {
        let (gives_floats, takes_floats) = row.floats();
        let sources = row.rule_operands()?.into_iter().zip(operands).map(|(kind, &ty)| (kind, ty, takes_floats));
        let typed: Vec<_> = [(row.info().result?, result, gives_floats)].into_iter().chain(sources).collect();
        let implied = |&(kind, ty, _): &(Kind, &Type, bool)| match kind {
            Kind::Elements(scale) => Some((ty.bits()? << 3) >> (scale + 3)),
            _ => None,
        };
        let sew = Some(typed.iter().find_map(implied).unwrap_or(8)).filter(|sew| matches!(sew, 8 | 16 | 32 | 64))?;
        let rvv = Self { has_dest: row.is(Trait::Accumulates), ..Self::new(row, sew, lanes) };
        let fits = |&(kind, ty, is_float): &(Kind, &Type, bool)| match kind {
            Kind::Int => ty.is_int() && ty.bits() >= Some(sew),
            Kind::Float => ty.is_float() && ty.bits() == Some(sew),
            Kind::Elements(_) => ty.bits() == rvv.element_bits(kind) && *ty != Type::I1 && (ty.is_float() || !is_float),
            _ => *ty == Type::I1,
        };
        typed.iter().all(|each| each.1.is_vector_lane() && fits(each)).then_some(rvv)
    }

    /// One of the rows that do not depend on `vtype`.
    pub fn untyped(name: &str) -> Self {
        Self::new(Row::named(name), 8, 8)
    }

    /// The logarithm of SEW ÷ LMUL. Instructions with one ratio have the same number of elements.
    pub fn ratio(&self) -> i8 {
        self.sew.ilog2() as i8 - self.lmul
    }

    /// Whether it only computes its results from its operands.
    pub fn is_pure(&self) -> bool {
        !self.row.is(Trait::Loads) && !self.row.is(Trait::Stores) && !self.row.is_added()
    }

    /// The kinds of its operands, in order.
    pub fn operands(&self) -> Inputs<Kind> {
        let info = self.row.info();
        Inputs {
            dest: info.result.filter(|_| self.has_dest),
            sources: info.sources.iter().copied().filter(|&kind| kind != Kind::Immediate).collect(),
            mask: self.masked.then_some(Kind::Mask),
            length: (self.length == Length::Operand).then_some(Kind::Int),
        }
    }

    /// The kinds of its results, in order.
    pub fn results(&self) -> impl Iterator<Item = Kind> + use<> {
        self.row.info().result.into_iter().chain(self.row.is(Trait::Shortens).then_some(Kind::Int))
    }

    /// Whether it sets `frm` for itself alone. As a machine instruction it then has one more result, which holds the old
    /// mode meanwhile.
    pub fn swaps_rounding(&self) -> bool {
        self.row.is(Trait::RoundsFloat) && self.rounding.is_some()
    }

    /// Sorts operands into their roles.
    pub fn split<T: Copy>(&self, operands: &[T]) -> Inputs<T> {
        let (kinds, mut rest) = (self.operands(), operands.iter().copied());
        Inputs {
            dest: kinds.dest.and_then(|_| rest.next()),
            sources: rest.by_ref().take(kinds.sources.len()).collect(),
            mask: kinds.mask.and_then(|_| rest.next()),
            length: kinds.length.and_then(|_| rest.next()),
        }
    }

    /// The instruction that takes these operands. Without a length among them, it keeps one that needs none.
    pub fn taking<T>(self, inputs: &Inputs<T>) -> Self {
        let length = if inputs.length.is_some() { Length::Operand } else { self.length };
        Self { has_dest: inputs.dest.is_some(), masked: inputs.mask.is_some(), length, ..self }
    }

    /// The bits of an element of an operand, if it has elements.
    pub fn element_bits(&self, kind: Kind) -> Option<u32> {
        match kind {
            Kind::Elements(scale) | Kind::First(scale) => Some((u32::from(self.sew) << (scale + 3)) >> 3),
            Kind::Indices => Some(self.index_bits.into()),
            Kind::Mask | Kind::Carry => Some(1),
            _ => None,
        }
    }

    /// The class of an operand. `None` for whole registers, and for a group that cannot exist.
    pub fn class(&self, kind: Kind) -> Option<Class> {
        let group = |fields: u8| {
            let bits = self.element_bits(kind).filter(|bits| (8..=64).contains(bits) && bits.is_power_of_two())?;
            Group::new(1 << (bits.ilog2() as i8 - self.ratio()).max(0), fields)
        };
        match kind {
            Kind::Elements(_) => group(self.fields).map(Class::Vector),
            Kind::Indices => group(1).map(Class::Vector),
            Kind::Mask | Kind::Carry | Kind::First(_) => Some(Class::Vector(Group::ONE)),
            Kind::Int | Kind::Address => Some(Class::Int),
            Kind::Float => Some(Class::Float),
            Kind::Immediate | Kind::Whole => None,
        }
    }

    /// How many registers into the destination a source of another width may start, if it may lie there at all. The
    /// specification then makes the tail and the masked elements agnostic, so the old destination must not matter.
    pub fn overlap(&self, source: Kind) -> Option<u8> {
        let result = self.row.info().result.filter(|kind| matches!(kind, Kind::Elements(_) | Kind::Mask))?;
        if self.has_dest
            || self.fields > 1
            || self.row.is(Trait::Apart)
            || !matches!(source, Kind::Elements(_) | Kind::Indices)
        {
            return None;
        }
        let (from, to) = (self.element_bits(source)?, self.element_bits(result)?);
        if to < from {
            return Some(0);
        }
        let fills_registers = from.ilog2() as i8 >= self.ratio();
        (to > from && fills_registers).then_some(self.class(result)?.units() - self.class(source)?.units())
    }

    /// Says why the instruction does not exist, or does not go with results and operands of these classes.
    pub fn check(&self, results: &[Class], operands: &[Class]) -> Result<(), String> {
        let (row, name) = (self.row, self.row.name());
        let require = |holds: bool, what: &str| if holds { Ok(()) } else { Err(format!("`{name}` {what}")) };
        require(matches!(self.sew, 8 | 16 | 32 | 64) && self.lmul.abs() <= 3 && self.ratio() <= 6, "has no such type")?;
        require(!self.masked || !row.is(Trait::Unmasked), "takes no mask")?;
        require(self.has_dest || !row.is(Trait::Accumulates), "needs a destination")?;
        require(!self.has_dest || row.info().result.is_some_and(Kind::is_vector), "has no destination")?;
        require(self.fields == 1 || row.is(Trait::Loads) || row.is(Trait::Stores), "has no fields")?;
        require(self.length == Length::Current || !row.is(Trait::NoLength), "takes no length")?;
        require(!matches!(self.length, Length::Fixed(32..)), "takes a fixed length below 32")?;
        require((if row.is(Trait::Unsigned) { 0..32 } else { -16..16 }).contains(&self.imm), "takes five bits")?;
        let rounds = match self.rounding {
            None => !row.is(Trait::RoundsFixed),
            Some(mode) => (row.is(Trait::RoundsFixed) && mode < 4) || (row.is(Trait::RoundsFloat) && mode < 5),
        };
        require(rounds, "does not round so")?;
        let fits = |(kind, &found): (Kind, &Class)| match kind {
            Kind::Whole => found.group().is_some(),
            _ => self.class(kind) == Some(found),
        };
        let match_up = |kinds: Vec<Kind>, classes: &[Class]| {
            kinds.len() == classes.len() && kinds.into_iter().zip(classes).all(fits)
        };
        require(match_up(self.results().collect(), results), "does not give these results")?;
        require(match_up(self.operands().iter().collect(), operands), "does not take these operands")?;
        let holds = |whole: Class, part: Class| self.imm >= 0 && whole.units() >= self.imm as u8 + part.units();
        match name {
            "get" => require(!self.has_dest && holds(operands[0], results[0]), "reaches past its group"),
            "set" => require(holds(results[0], operands[operands.len() - 1]), "reaches past its group")
                .and(require(!self.has_dest || operands[0] == results[0], "keeps the class of its destination")),
            "copy" => require(operands[0] == results[0], "keeps the class"),
            _ => Ok(()),
        }
    }
}
