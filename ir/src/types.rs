//! Types, and their layout in memory under the psABI.

use std::sync::Arc;

use crate::target::{Class, Group, Xlen};

crate::named_enum! {
    /// The IEEE 754 binary formats.
    pub enum Float {
        Half = "f16",
        Single = "f32",
        Double = "f64",
        Quad = "f128",
    }
}

impl Float {
    /// The width of the format.
    pub const fn bits(self) -> u32 {
        16 << self as u32
    }

    /// The bits of the significand that are stored.
    pub const fn fraction_bits(self) -> u32 {
        [10, 23, 52, 112][self as usize]
    }

    /// The bits of the sign alone.
    pub const fn sign(self) -> u128 {
        1 << (self.bits() - 1)
    }

    /// The bits of positive infinity.
    pub const fn infinity(self) -> u128 {
        self.sign() - (1 << self.fraction_bits())
    }

    /// The bits of the canonical NaN.
    pub const fn quiet_nan(self) -> u128 {
        self.infinity() | 1 << (self.fraction_bits() - 1)
    }
}

/// The type of a value, or of something in memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// An integer of this many bits.
    Int(u32),
    /// An IEEE 754 float.
    Float(Float),
    /// Occurs only inside aggregates, where the calling convention tells it from an integer. As a value it is a word.
    Ptr(Xlen),
    /// Lanes of an integer or float type. In memory the lanes are packed bit by bit, as in LLVM.
    Vector(Arc<Sequence>),
    /// Lanes whose number depends on the machine. It has no members, and its size is that for `vscale` = 1.
    Scalable(Arc<Scalable>),
    /// Elements in a row.
    Array(Arc<Sequence>),
    /// A struct or a union.
    Record(Arc<Record>),
    /// A real and an imaginary part.
    Complex(Float),
    /// A C++ pointer to a data member.
    DataMember(Xlen),
    /// A C++ pointer to a member function.
    Method(Xlen),
}

/// The contents of an array or a vector.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sequence {
    /// The type of each.
    pub element: Type,
    /// How many there are.
    pub len: u64,
}

/// `vscale × lanes` elements, where `vscale` is VLEN ÷ 64. A tuple has several such fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scalable {
    /// The type of a lane.
    pub element: Type,
    /// How many there are for `vscale` = 1.
    pub lanes: u32,
    /// More than one for a tuple.
    pub fields: u8,
}

/// Whose rules lay out and pass a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Language {
    /// C's.
    #[default]
    C,
    /// An empty record has size 1.
    Cxx,
    /// A C++ type that is not trivially copied, and so always passed by reference.
    CxxNonTrivial,
}

/// A record as its source declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordSpec {
    /// Its fields, in order.
    pub fields: Vec<Field>,
    /// They all start at its first byte.
    pub union: bool,
    /// No padding aligns them.
    pub packed: bool,
    /// An explicit minimum alignment.
    pub align: Option<u64>,
    /// Whose rules lay it out and pass it.
    pub language: Language,
}

/// A field of a record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    /// The declared type.
    pub ty: Type,
    /// The width of a bit-field. Zero only aligns the next field.
    pub width: Option<u32>,
}

impl From<Type> for Field {
    fn from(ty: Type) -> Self {
        Self { ty, width: None }
    }
}

/// A record with its layout.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Record {
    /// What its source declares.
    pub spec: RecordSpec,
    /// Where each field starts, in bits.
    pub bit_offsets: Vec<u64>,
    /// Its bytes, with the padding at its end.
    pub size: u64,
    /// What its address is a multiple of.
    pub align: u64,
}

impl Record {
    /// Lays the fields out by the psABI's rules. Readers bound the sizes, so nothing here overflows.
    pub fn new(spec: RecordSpec) -> Self {
        let (mut end, mut align) = (0u64, spec.align.unwrap_or(1));
        let mut bit_offsets = Vec::with_capacity(spec.fields.len());
        for field in &spec.fields {
            let unit = field.ty.align() * 8;
            let next = if spec.union { 0 } else { end };
            let start = match field.width {
                Some(0) => next.next_multiple_of(unit),
                Some(width) if spec.packed || next % unit + u64::from(width) <= field.ty.size() * 8 => next,
                None if spec.packed => next.next_multiple_of(8),
                _ => next.next_multiple_of(unit),
            };
            if !spec.packed && field.width != Some(0) {
                align = align.max(field.ty.align());
            }
            end = end.max(start + field.width.map_or(field.ty.size() * 8, u64::from));
            bit_offsets.push(start);
        }
        // C++ gives distinct objects distinct addresses, except that a zero-length array member keeps size 0.
        let empty_class = spec.language != Language::C && spec.fields.iter().all(|field| field.width == Some(0));
        let size = end.div_ceil(8).max(u64::from(empty_class)).next_multiple_of(align);
        Self { spec, bit_offsets, size, align }
    }
}

impl Type {
    /// A truth value.
    pub const I1: Type = Type::Int(1);
    /// A byte.
    pub const I8: Type = Type::Int(8);
    /// A 16-bit integer.
    pub const I16: Type = Type::Int(16);
    /// A 32-bit integer.
    pub const I32: Type = Type::Int(32);
    /// A 64-bit integer.
    pub const I64: Type = Type::Int(64);
    /// A 128-bit integer.
    pub const I128: Type = Type::Int(128);
    /// A half.
    pub const F16: Type = Type::Float(Float::Half);
    /// A single.
    pub const F32: Type = Type::Float(Float::Single);
    /// A double.
    pub const F64: Type = Type::Float(Float::Double);
    /// A quad.
    pub const F128: Type = Type::Float(Float::Quad);

    /// `len` elements in a row.
    pub fn array(element: Type, len: u64) -> Type {
        Type::Array(Arc::new(Sequence { element, len }))
    }

    /// `len` lanes.
    pub fn vector(element: Type, len: u64) -> Type {
        Type::Vector(Arc::new(Sequence { element, len }))
    }

    /// A scalable vector that is no tuple.
    pub fn scalable(element: Type, lanes: u32) -> Type {
        Type::Scalable(Arc::new(Scalable { element, lanes, fields: 1 }))
    }

    /// `None` for any other type.
    pub fn as_scalable(&self) -> Option<&Scalable> {
        if let Type::Scalable(vector) = self { Some(vector) } else { None }
    }

    /// Whether it is a scalable vector, or a tuple of such.
    pub fn is_scalable(&self) -> bool {
        self.as_scalable().is_some()
    }

    /// For a vector of a fixed length, the scalable type that holds it on every machine, since `vscale` is at least 2.
    pub fn container(&self) -> Type {
        let Type::Vector(lanes) = self else { return self.clone() };
        Type::scalable(lanes.element.clone(), lanes.len.div_ceil(2).next_power_of_two() as u32)
    }

    /// Whether vector registers can hold lanes of this type.
    pub fn is_vector_lane(&self) -> bool {
        matches!(self, Type::Int(1 | 8 | 16 | 32 | 64) | Type::Float(Float::Single | Float::Double))
    }

    /// Whether it or one of its members is scalable.
    pub fn holds_scalable(&self) -> bool {
        match self {
            Type::Array(items) => items.element.holds_scalable(),
            Type::Record(record) => record.spec.fields.iter().any(|field| field.ty.holds_scalable()),
            _ => self.is_scalable(),
        }
    }

    /// The kind of register that could hold it. A scalable vector has one if a group or a tuple of groups holds it exactly.
    pub fn class(&self) -> Option<Class> {
        let Type::Scalable(vector) = self else { return Some(if self.is_float() { Class::Float } else { Class::Int }) };
        let bits = vector.element.bits().filter(|_| vector.element.is_vector_lane())?;
        let size = (vector.lanes <= 64 && vector.lanes.is_power_of_two()).then(|| (bits * vector.lanes / 64).max(1))?;
        Group::new(size as u8, vector.fields).map(Class::Vector)
    }

    /// A struct or a union, laid out by the psABI.
    pub fn record(spec: RecordSpec) -> Type {
        Type::Record(Arc::new(Record::new(spec)))
    }

    /// A plain C struct.
    pub fn tuple(fields: impl IntoIterator<Item = Type>) -> Type {
        Type::record(RecordSpec { fields: fields.into_iter().map(Field::from).collect(), ..RecordSpec::default() })
    }

    /// The type that a value read from a field of this type has.
    pub fn as_value(&self) -> Type {
        if let Type::Ptr(xlen) = self { xlen.word() } else { self.clone() }
    }

    /// The width of an integer, a float or a vector.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Type::Int(bits) => Some(*bits),
            Type::Float(float) => Some(float.bits()),
            Type::Ptr(xlen) => Some(xlen.bits()),
            Type::Vector(lanes) => lanes.element.bits()?.checked_mul(lanes.len.try_into().ok()?),
            _ => None,
        }
    }

    /// The distance between array elements, in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Type::Array(items) => items.element.size() * items.len,
            Type::Record(record) => record.size,
            Type::Scalable(vector) => {
                let bytes = (u64::from(vector.element.bits().unwrap_or(0)) * u64::from(vector.lanes)).div_ceil(8);
                if vector.fields > 1 { bytes.max(8) * u64::from(vector.fields) } else { bytes }
            }
            Type::Complex(float) => u64::from(float.bits() / 4),
            Type::DataMember(xlen) => xlen.bytes(),
            Type::Method(xlen) => 2 * xlen.bytes(),
            _ => self.store_size().next_multiple_of(self.align()),
        }
    }

    /// The bytes that a load or a store touches.
    pub fn store_size(&self) -> u64 {
        self.bits().map_or_else(|| self.size(), |bits| u64::from(bits.div_ceil(8)))
    }

    /// What its address is a multiple of.
    pub fn align(&self) -> u64 {
        match self {
            Type::Int(_) | Type::Float(_) => self.store_size().next_power_of_two().min(16),
            Type::Ptr(xlen) | Type::DataMember(xlen) | Type::Method(xlen) => xlen.bytes(),
            Type::Vector(_) => self.store_size().next_power_of_two(),
            Type::Scalable(vector) => vector.element.align(),
            Type::Array(items) => items.element.align(),
            Type::Record(record) => record.align,
            Type::Complex(float) => u64::from(float.bits() / 8),
        }
    }

    /// Whether it is a scalar integer.
    pub fn is_int(&self) -> bool {
        matches!(self, Type::Int(_))
    }

    /// Whether it is a scalar float.
    pub fn is_float(&self) -> bool {
        matches!(self, Type::Float(_))
    }

    /// Whether values of this type are made of members: a vector, an array, a record or a complex number.
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Type::Vector(_) | Type::Array(_) | Type::Record(_) | Type::Complex(_))
    }

    /// Whether it is a pointer, which only a field can be.
    pub fn is_ptr(&self) -> bool {
        matches!(self, Type::Ptr(_))
    }

    /// Whether it is a union.
    pub fn is_union(&self) -> bool {
        matches!(self, Type::Record(record) if record.spec.union)
    }

    /// Whether one register of RV64GC holds this type. [`Target::holds`](crate::target::Target::holds) replaces it.
    pub fn is_legal(&self) -> bool {
        matches!(self, Type::Int(64) | Type::Float(Float::Single | Float::Double))
    }

    /// A vector's lane type; any other type is its own lane.
    pub fn lane(&self) -> &Type {
        match self {
            Type::Vector(lanes) => &lanes.element,
            Type::Scalable(vector) => &vector.element,
            _ => self,
        }
    }

    /// This type with its lanes replaced by `lane`.
    pub fn with_lane(&self, lane: Type) -> Type {
        match self {
            Type::Vector(lanes) => Type::vector(lane, lanes.len),
            Type::Scalable(vector) => Type::scalable(lane, vector.lanes),
            _ => lane,
        }
    }

    /// How many members `pack` takes and `extract` can name.
    ///
    /// A union is its bytes: it has one member, the integer of its size (or none if it is empty), and its fields are
    /// reached through memory.
    pub fn member_count(&self) -> u64 {
        match self {
            Type::Vector(items) | Type::Array(items) => items.len,
            Type::Record(record) if record.spec.union => record.size.min(1),
            Type::Record(record) => record.spec.fields.len() as u64,
            Type::Complex(_) => 2,
            _ => 0,
        }
    }

    /// The value type of a member, and its offset in bits. A bit-field of width `n` is an `in`, and one of width 0
    /// an empty struct.
    pub fn member(&self, index: u64) -> Option<(Type, u64)> {
        if index >= self.member_count() {
            return None;
        }
        Some(match self {
            Type::Vector(lanes) => (lanes.element.as_value(), index * u64::from(lanes.element.bits()?)),
            Type::Array(items) => (items.element.as_value(), index * items.element.size() * 8),
            Type::Record(record) if record.spec.union => (Type::Int((record.size * 8).try_into().ok()?), 0),
            Type::Record(record) => {
                let field = &record.spec.fields[index as usize];
                let ty = match field.width {
                    None => field.ty.as_value(),
                    Some(0) => Type::tuple([]),
                    Some(width) => Type::Int(width),
                };
                (ty, record.bit_offsets[index as usize])
            }
            Type::Complex(float) => (Type::Float(*float), index * u64::from(float.bits())),
            _ => return None,
        })
    }

    /// Every [`member`](Self::member), in order.
    pub fn members(&self) -> impl Iterator<Item = (Type, u64)> + '_ {
        (0..self.member_count()).map_while(|index| self.member(index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bit_field(ty: Type, width: u32) -> Field {
        Field { ty, width: Some(width) }
    }

    #[test]
    fn bit_fields_do_not_straddle_their_unit_unless_packed() {
        let fields = vec![Type::I8.into(), bit_field(Type::I32, 25), bit_field(Type::I64, 0), Type::I8.into()];
        let plain = Record::new(RecordSpec { fields: fields.clone(), ..RecordSpec::default() });
        assert_eq!((plain.bit_offsets, plain.size, plain.align), (vec![0, 32, 64, 64], 12, 4));
        let packed = Record::new(RecordSpec { fields, packed: true, ..RecordSpec::default() });
        assert_eq!((packed.bit_offsets, packed.size, packed.align), (vec![0, 8, 64, 64], 9, 1));
    }

    #[test]
    fn an_empty_struct_has_a_size_only_in_cxx() {
        assert_eq!(Type::tuple([]).size(), 0);
        assert_eq!(Type::record(RecordSpec { language: Language::Cxx, ..RecordSpec::default() }).size(), 1);
    }

    #[test]
    fn odd_integers_round_up_as_in_llvm() {
        let layout = |bits| (Type::Int(bits).store_size(), Type::Int(bits).size(), Type::Int(bits).align());
        assert_eq!([layout(1), layout(24), layout(72), layout(136)], [(1, 1, 1), (3, 4, 4), (9, 16, 16), (17, 32, 16)]);
    }
}
