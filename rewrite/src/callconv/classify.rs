//! Where the psABI's conventions put arguments and results.

use eggress_ir::target::{Class, Reg, RegSet, Target};
use eggress_ir::typed::{Convention, Extension, Param, Place, Signature};
use eggress_ir::{Language, Type};

use crate::Error;

const ARGUMENT_REGISTERS: u8 = 8;
const RESULT_REGISTERS: usize = 2;
/// v8 to v23.
const VECTOR_ARGUMENTS: std::ops::Range<u8> = 8..24;

/// The first mask goes in v0, and any other vector in the lowest free group.
pub fn take_vector_register(taken: &mut RegSet, ty: &Type) -> Option<Reg> {
    let class = ty.class()?;
    let starts = VECTOR_ARGUMENTS.step_by(class.group()?.size().into());
    let groups =
        starts.filter(|start| start + class.units() <= VECTOR_ARGUMENTS.end).map(|start| Reg::new(class, start));
    let mut choices = (*ty.lane() == Type::I1).then_some(Reg::V0).into_iter().chain(groups);
    choices.find(|&reg| !taken.contains(reg)).inspect(|&reg| taken.insert(reg))
}

/// A part of a value that takes one register or one stack cell.
#[derive(Clone, Debug)]
pub struct Item {
    /// Where the part lies in the value, in bits.
    pub bit: u64,
    pub ty: Type,
    pub mode: Mode,
    /// What carries it.
    pub param: Param,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Direct(Extension),
    /// The address of a copy.
    Reference,
    /// The address of a vector's lanes, each in a word. LLVM passes long integer vectors so.
    Cells,
}

#[derive(Clone, Debug)]
pub struct Classification {
    pub params: Vec<Vec<Item>>,
    /// The result's type and its parts. A result by reference has one part, which is the first lowered parameter.
    pub result: Option<(Type, Vec<Item>)>,
    pub lowered: Signature,
}

impl Classification {
    pub fn new(signature: &Signature, target: Target) -> Self {
        let mut assigner = Assigner::new(signature.convention, target);
        let result = signature.results.first().map(|result| {
            let mut items = Assigner::new(signature.convention, target).argument(result, true);
            if items.len() > RESULT_REGISTERS || items.iter().any(Item::is_indirect) {
                items = vec![assigner.reference(0, &result.ty, Mode::Reference)];
            }
            (result.ty.clone(), items)
        });
        let named = signature.named.map_or(signature.params.len(), |named| named as usize);
        let params: Vec<_> =
            signature.params.iter().enumerate().map(|(i, param)| assigner.argument(param, i < named)).collect();
        let (hidden, results): (Vec<_>, Vec<_>) =
            result.iter().flat_map(|result| &result.1).partition(|item| item.is_indirect());
        let lowered = Signature {
            named: signature.named.map(|_| (hidden.len() + params[..named].iter().map(Vec::len).sum::<usize>()) as u32),
            params: hidden.into_iter().chain(params.iter().flatten()).map(|item| item.param.clone()).collect(),
            results: results.into_iter().map(|item| item.param.clone()).collect(),
            convention: signature.convention,
        };
        Self { params, result, lowered }
    }

    /// Refuses a signature with a vector that has no register.
    pub fn check(&self) -> Result<(), Error> {
        if self.lowered.params.iter().all(|param| param.place.is_some()) {
            return Ok(());
        }
        Err(Error::Unsupported("a `musttail` call with a vector for which v8 to v23 have no room".into()))
    }

    /// The result's type, if the caller passes a buffer for it.
    pub fn buffer(&self) -> Option<&Type> {
        self.result.as_ref().filter(|(_, items)| items.iter().any(Item::is_indirect)).map(|(ty, _)| ty)
    }
}

impl Item {
    pub fn is_indirect(&self) -> bool {
        !matches!(self.mode, Mode::Direct(_))
    }
}

/// Hands out registers and stack cells, in order.
struct Assigner {
    target: Target,
    /// The bytes in an integer register, and in a stack cell.
    word: u64,

    convention: Convention,
    ints: u8,
    floats: u8,
    stack: u32,
    /// The vector registers that are taken.
    vectors: RegSet,
}

impl Assigner {
    fn new(convention: Convention, target: Target) -> Self {
        Self { target, word: target.xlen().bytes(), convention, ints: 0, floats: 0, stack: 0, vectors: RegSet::EMPTY }
    }

    fn argument(&mut self, param: &Param, named: bool) -> Vec<Item> {
        let mut items = Vec::new();
        match self.convention {
            _ if param.ty.is_scalable() => items.push(self.vector(&param.ty, named)),
            Convention::Llvm => self.flattened(0, &param.ty, param.extension, named, &mut items),
            Convention::Source if is_non_trivial(&param.ty) => {
                items.push(self.reference(0, &param.ty, Mode::Reference))
            }
            Convention::Source => {
                match float_fields(&param.ty, self.target).filter(|fields| named && self.has_room(fields)) {
                    Some(fields) => {
                        items.extend(fields.iter().map(|(bit, ty)| self.scalar(*bit, ty, Extension::None, true)))
                    }
                    None => self.by_size(0, &param.ty, param.extension, named, &mut items),
                }
            }
        }
        items
    }

    /// A vector that gets no register has no place: `vectors` has turned all that it could into references.
    fn vector(&mut self, ty: &Type, named: bool) -> Item {
        let reg = named.then(|| take_vector_register(&mut self.vectors, ty)).flatten();
        let param = Param { place: reg.map(Place::Reg), ..ty.clone().into() };
        Item { bit: 0, ty: ty.clone(), mode: Mode::Direct(Extension::None), param }
    }

    fn has_room(&self, fields: &[(u64, Type)]) -> bool {
        let floats = fields.iter().filter(|(_, ty)| ty.is_float()).count() as u8;
        self.floats + floats <= ARGUMENT_REGISTERS && self.ints + fields.len() as u8 - floats <= ARGUMENT_REGISTERS
    }

    /// LLVM's treatment of an IR type: each scalar by itself.
    fn flattened(&mut self, bit: u64, ty: &Type, extension: Extension, named: bool, items: &mut Vec<Item>) {
        match ty {
            Type::Vector(lanes) if lanes.element.is_int() && lanes.len > 2 && lanes.element.size() <= self.word => {
                items.push(self.reference(bit, ty, Mode::Cells));
            }
            _ if ty.is_aggregate() => {
                if matches!(ty, Type::Vector(_)) && (ty.size(), named) == (2 * self.word, false) {
                    self.align_pair(false);
                }
                ty.members().for_each(|(member, at)| self.flattened(bit + at, &member, Extension::None, named, items));
            }
            _ if ty.size() <= self.word || (named && self.has_float_register(ty)) => {
                items.push(self.scalar(bit, ty, extension, named))
            }
            _ => self.by_size(bit, ty, extension, named, items),
        }
    }

    /// The integer convention.
    fn by_size(&mut self, bit: u64, ty: &Type, extension: Extension, named: bool, items: &mut Vec<Item>) {
        match ty.size() {
            0 => {}
            size if size > 2 * self.word => items.push(self.reference(bit, ty, Mode::Reference)),
            size if size <= self.word && !ty.is_aggregate() => items.push(self.scalar(bit, ty, extension, false)),
            size => {
                if ty.align() >= 2 * self.word {
                    self.align_pair(named);
                }
                let xlen = self.target.xlen().bits();
                for at in (0..size * 8).step_by(xlen as usize) {
                    let bits = if let Type::Int(bits) = ty { (bits - at as u32).min(xlen) } else { xlen };
                    items.push(self.scalar(bit + at, &Type::Int(bits), extension, false));
                }
            }
        }
    }

    /// A value aligned to two words is so on the stack too; if unnamed, it starts at an even register.
    fn align_pair(&mut self, named: bool) {
        if !named {
            self.ints = self.ints.next_multiple_of(2);
        }
        if self.ints == ARGUMENT_REGISTERS {
            self.stack = self.stack.next_multiple_of(2 * self.word as u32);
        }
    }

    fn reference(&mut self, bit: u64, ty: &Type, mode: Mode) -> Item {
        Item { ty: ty.clone(), mode, ..self.scalar(bit, &self.target.word(), Extension::None, false) }
    }

    fn has_float_register(&self, ty: &Type) -> bool {
        is_hard_float(ty, self.target) && self.floats < ARGUMENT_REGISTERS
    }

    /// A scalar that one register can take.
    fn scalar(&mut self, bit: u64, ty: &Type, extension: Extension, may_use_float: bool) -> Item {
        let next = |counter: &mut u8, class| Place::Reg(Reg::argument(class, std::mem::replace(counter, *counter + 1)));
        let (carrier, place) = if may_use_float && self.has_float_register(ty) {
            (if *ty == Type::F16 { Type::F32 } else { ty.clone() }, next(&mut self.floats, Class::Float))
        } else if self.ints < ARGUMENT_REGISTERS {
            (self.target.word(), next(&mut self.ints, Class::Int))
        } else {
            let cell = Place::Stack(self.stack);
            self.stack += self.word as u32;
            (if self.target.holds(ty) { ty.clone() } else { self.target.word() }, cell)
        };
        let param = Param { place: Some(place), ..carrier.into() };
        let extension = if ty.is_int() { extension } else { Extension::None };
        Item { bit, ty: ty.clone(), mode: Mode::Direct(extension), param }
    }
}

/// Whether the ABI passes this type in a floating-point register.
fn is_hard_float(ty: &Type, target: Target) -> bool {
    matches!(*ty, Type::Float(format) if Some(format) <= target.abi.float())
}

fn is_non_trivial(ty: &Type) -> bool {
    match ty {
        Type::Array(items) => is_non_trivial(&items.element),
        Type::Record(record) => {
            record.spec.language == Language::CxxNonTrivial
                || record.spec.fields.iter().any(|field| is_non_trivial(&field.ty))
        }
        _ => false,
    }
}

/// The one or two scalars with their bit offsets, if the floating-point convention applies to a type.
fn float_fields(ty: &Type, target: Target) -> Option<Vec<(u64, Type)>> {
    let mut fields = Vec::new();
    flatten(ty, 0, &mut fields)?;
    let fits = |ty: &Type| if ty.is_int() { ty.size() <= target.xlen().bytes() } else { is_hard_float(ty, target) };
    (fields.iter().any(|(_, ty)| ty.is_float()) && fields.iter().all(|(_, ty)| fits(ty))).then_some(fields)
}

fn flatten(ty: &Type, bit: u64, fields: &mut Vec<(u64, Type)>) -> Option<()> {
    match ty {
        _ if is_empty(ty) => {}
        Type::Int(_) | Type::Float(_) if fields.len() < 2 => fields.push((bit, ty.clone())),
        Type::Complex(_) => ty.members().try_for_each(|(part, at)| flatten(&part, bit + at, fields))?,
        // An array of empty C++ records is not empty, and has nothing to flatten either.
        Type::Array(items) if !is_empty(&items.element) => {
            (0..items.len)
                .try_for_each(|index| flatten(&items.element, bit + index * items.element.size() * 8, fields))?;
        }
        Type::Record(record) if !record.spec.union => {
            for (field, (member, at)) in record.spec.fields.iter().zip(ty.members()) {
                flatten(if field.width.is_some() { &member } else { &field.ty }, bit + at, fields)?;
            }
        }
        _ => return None,
    }
    Some(())
}

fn is_empty(ty: &Type) -> bool {
    match ty {
        Type::Record(record) => record.spec.fields.iter().all(|field| field.width == Some(0) || is_empty(&field.ty)),
        Type::Array(items) => match &items.element {
            _ if items.len == 0 => true,
            // Only a direct member is ignored in C++, even if a zero-length array in it leaves it without a size.
            Type::Record(record) if record.spec.language != Language::C => false,
            element => is_empty(element),
        },
        _ => false,
    }
}
