//! What a term of a rule stands for: a scalar, an aggregate or a state of memory.
//!
//! Memory is an array from addresses to *cells*: a byte, and above it a bit that says whether it is poison.

use eggress_ir::Type;

use crate::meaning::{Bits, Scalar, scalar_width};

pub const CELL_BITS: u32 = 9;

/// Enough for the distance between two accesses that overlap, since no type of a proof has more than 16 bytes.
const NEAR_BITS: u32 = 8;

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Scalar),
    Members(Vec<Value>),
    Memory(Memory),
}

#[derive(Clone, Debug)]
pub struct Memory {
    /// The unknown array that it started as, or none if it started as zeros.
    pub base: Option<u32>,
    /// Each store's address and bytes, oldest first.
    pub stores: Vec<(Bits, Image)>,
    /// Whether the address of a store was poison.
    pub poison: Bits,
}

/// The bits of a value as they lie in memory, and a mask of those that are poison.
#[derive(Clone, Debug)]
pub struct Image {
    pub bits: Bits,
    pub poison: Bits,
}

/// How many bits a value's image has.
pub fn extent(ty: &Type) -> u32 {
    scalar_width(ty)
}

impl Value {
    /// A value of any type from its scalars, each given its type and its first bit.
    pub fn build(ty: &Type, at: u32, scalar: &mut dyn FnMut(&Type, u32) -> Scalar) -> Self {
        if !ty.is_aggregate() {
            return Value::Scalar(scalar(ty, at));
        }
        Value::Members(ty.members().map(|(member, offset)| Self::build(&member, at + offset as u32, scalar)).collect())
    }

    pub fn defined(bits: Bits) -> Self {
        Value::Scalar(Scalar::defined(bits))
    }

    pub fn scalars(&self) -> Vec<&Scalar> {
        match self {
            Value::Scalar(scalar) => vec![scalar],
            Value::Members(members) => members.iter().flat_map(Value::scalars).collect(),
            Value::Memory(_) => Vec::new(),
        }
    }

    /// All of its scalars as one, the first lowest.
    pub fn joined(&self) -> Scalar {
        let join =
            |low: Scalar, high: Scalar| Scalar { bits: high.bits.concat(&low.bits), poison: low.poison | high.poison };
        self.scalars().into_iter().cloned().reduce(join).expect("a rule's values are not empty")
    }

    pub fn members(&self) -> &[Value] {
        if let Value::Members(members) = self { members } else { &[] }
    }

    pub fn map(&self, change: &mut dyn FnMut(&Scalar) -> Scalar) -> Self {
        match self {
            Value::Scalar(scalar) => Value::Scalar(change(scalar)),
            Value::Members(members) => Value::Members(members.iter().map(|member| member.map(change)).collect()),
            Value::Memory(_) => self.clone(),
        }
    }

    /// The same value, but poison if `poison` holds.
    pub fn or_poison(&self, poison: &Bits) -> Self {
        self.map(&mut |scalar| Scalar { bits: scalar.bits.clone(), poison: &scalar.poison | poison })
    }

    pub fn choose(condition: &Bits, then: &Value, otherwise: &Value) -> Self {
        let mut others = otherwise.scalars().into_iter();
        then.map(&mut |then| {
            let other = others.next().expect("the arms have one type");
            Scalar {
                bits: condition.choose(&then.bits, &other.bits),
                poison: condition.choose(&then.poison, &other.poison),
            }
        })
    }

    /// Its image, in which `padding` fills what lies between the scalars.
    pub fn image(&self, ty: &Type, padding: &Bits) -> Image {
        let mut image = Image { bits: padding.clone(), poison: padding.constant(0) };
        let mut scalars = self.scalars().into_iter();
        Value::build(ty, 0, &mut |_, at| {
            let scalar = scalars.next().expect("the value has this type");
            image.bits = replaced(&image.bits, at, &scalar.bits);
            image.poison = replaced(&image.poison, at, &scalar.poison.sext(scalar.bits.width()));
            scalar.clone()
        });
        image
    }
}

/// `whole` with `part` in place of its bits from `at` on.
fn replaced(whole: &Bits, at: u32, part: &Bits) -> Bits {
    let end = at + part.width();
    let upper = if end < whole.width() { whole.extract(end, whole.width() - end).concat(part) } else { part.clone() };
    if at > 0 { upper.concat(&whole.extract(0, at)) } else { upper }
}

impl Image {
    pub fn map(&self, change: impl Fn(&Bits) -> Bits) -> Self {
        Self { bits: change(&self.bits), poison: change(&self.poison) }
    }

    /// The value at its start. Beyond its end lie zeros.
    pub fn read(&self, ty: &Type) -> Value {
        let Image { bits, poison } = self.map(|bits| bits.zext(extent(ty)));
        Value::build(ty, 0, &mut |ty, at| Scalar {
            bits: bits.extract(at, extent(ty)),
            poison: !poison.extract(at, extent(ty)).is(0),
        })
    }
}

/// Whether two ranges of bytes have one in common. Addresses wrap.
pub fn overlap(a: &Bits, a_bytes: u64, b: &Bits, b_bytes: u64) -> Bits {
    (a - b + a.constant(i128::from(a_bytes) - 1)).ult(&a.constant(i128::from(a_bytes + b_bytes) - 1))
}

impl Memory {
    /// `base` gives the cell of an unknown array at an address.
    pub fn load(&self, address: &Bits, ty: &Type, base: &dyn Fn(u32, &Bits) -> Bits) -> Value {
        // One wide comparison for each store. Within reach of it, the low bits of the distance tell the bytes apart.
        let distance = |(start, image): &(Bits, Image)| {
            (
                overlap(address, ty.store_size(), start, (image.bits.width() / 8).into()),
                (address - start).zext(NEAR_BITS),
            )
        };
        let distances: Vec<(Bits, Bits)> = self.stores.iter().map(distance).collect();
        let byte = |index: u64| {
            let index = i128::from(index);
            let mut cell =
                self.base.map_or(Bits::new(0, CELL_BITS), |array| base(array, &(address + address.constant(index))));
            for ((_, image), (is_near, distance)) in self.stores.iter().zip(&distances) {
                let mut stored = cell.clone();
                for byte in 0..image.bits.width() / 8 {
                    let Image { bits, poison } = image.map(|bits| bits.extract(byte * 8, 8));
                    stored = distance.is(i128::from(byte) - index).choose(&(!poison.is(0)).concat(&bits), &stored);
                }
                cell = is_near.choose(&stored, &cell);
            }
            Image { bits: cell.zext(8), poison: cell.is_negative().sext(8) }
        };
        let join = |low: Image, high: Image| Image {
            bits: high.bits.concat(&low.bits),
            poison: high.poison.concat(&low.poison),
        };
        let image = (0..ty.store_size()).map(byte).reduce(join).expect("a rule's values are not empty");
        image.read(ty).or_poison(&self.poison)
    }
}
