//! The six calling conventions, from the psABI: where each bit of an argument or a result lies.

use std::ops::{Index, IndexMut, Range};

use eggress_ir::target::{Abi, Class, Reg, Xlen};
use eggress_ir::typed::{Convention, Extension, Param, Place, Signature};
use eggress_ir::{Language, Type};

use super::memory::Memory;
use super::{Image, Stop};
use crate::meaning::{boxed, read_bits, sign_extend, write_bits, zero_extend};

/// Their contents, as [`eval_opcode`](crate::eval_opcode) takes them.
#[derive(Clone)]
pub struct Registers {
    scalars: [u64; 64],
    /// The bytes of v0 to v31, if the machine has those.
    vectors: Vec<u8>,
}

impl Index<Reg> for Registers {
    type Output = u64;

    fn index(&self, reg: Reg) -> &u64 {
        &self.scalars[reg.index()]
    }
}

impl IndexMut<Reg> for Registers {
    fn index_mut(&mut self, reg: Reg) -> &mut u64 {
        &mut self.scalars[reg.index()]
    }
}

impl Registers {
    pub fn junk(memory: &mut Memory) -> Self {
        let vectors = vec![0; if memory.has_vectors { 32 * memory.vectors.bytes() } else { 0 }];
        let mut registers = Self { scalars: std::array::from_fn(|_| memory.junk.word()), vectors };
        registers.scalars[..32].iter_mut().for_each(|word| *word = memory.space.wrap(*word));
        memory.junk.fill(&mut registers.vectors);
        registers[Reg::ZERO] = 0;
        registers
    }

    fn extent(&self, group: Reg) -> Range<usize> {
        let (bytes, first) = (self.vectors.len() / 32, usize::from(group.number()));
        first * bytes..(first + usize::from(group.class().units())) * bytes
    }

    pub fn group(&self, group: Reg) -> &[u8] {
        &self.vectors[self.extent(group)]
    }

    pub fn group_mut(&mut self, group: Reg) -> &mut [u8] {
        let extent = self.extent(group);
        &mut self.vectors[extent]
    }
}

/// Some bits of a value, and the register or stack cell that carries them.
struct Piece {
    at: u64,
    width: u32,
    place: Place,
    extension: Extension,
}

impl Piece {
    /// The whole word, where the bits above the piece are `junk` unless the convention says what they are.
    fn widened(&self, xlen: Xlen, bits: u64, junk: u64) -> u64 {
        let bits = zero_extend(bits, self.width);
        let word = match (self.place, self.extension) {
            (Place::Reg(reg), _) if reg.class() == Class::Float => return boxed(bits, self.width),
            (_, Extension::Sign) => sign_extend(bits, self.width),
            (_, Extension::Zero) => bits,
            (_, Extension::None) => bits | junk & !zero_extend(u64::MAX, self.width),
        };
        zero_extend(word, xlen.bits())
    }
}

#[derive(Default)]
struct Passing {
    size: u64,
    pieces: Vec<Piece>,
    /// The bytes from an offset on that are passed by reference, and where their address lies.
    references: Vec<(u64, Type, Place)>,
    /// The vector registers that hold all of it.
    group: Option<Reg>,
}

/// The next free registers and stack.
struct Cursor {
    abi: Abi,
    ints: u8,
    floats: u8,
    stack: u32,
}

const ARGUMENT_REGISTERS: u8 = 8;

impl Cursor {
    fn new(abi: Abi) -> Self {
        Self { abi, ints: 0, floats: 0, stack: 0 }
    }

    /// The size of a register, and of a cell on the stack.
    fn cell(&self) -> u32 {
        self.abi.xlen().bytes() as u32
    }

    fn register(&mut self, class: Class) -> Place {
        let next = if class == Class::Int { &mut self.ints } else { &mut self.floats };
        *next += 1;
        Place::Reg(Reg::argument(class, *next - 1))
    }

    fn word(&mut self) -> Place {
        if self.ints < ARGUMENT_REGISTERS {
            return self.register(Class::Int);
        }
        self.stack += self.cell();
        Place::Stack(self.stack - self.cell())
    }

    /// Places one source-level value, which starts at bit `at` of `passing`.
    fn place(&mut self, passing: &mut Passing, ty: &Type, at: u64, extension: Extension, named: bool) {
        let mut fields = Vec::new();
        if named && flatten(self.abi, ty, at, &mut fields).is_some() {
            let floats = fields.iter().filter(|field| field.0 == Class::Float).count() as u8;
            let ints = fields.len() as u8 - floats;
            if floats > 0 && self.floats + floats <= ARGUMENT_REGISTERS && self.ints + ints <= ARGUMENT_REGISTERS {
                let piece = |(class, at, width)| Piece { at, width, place: self.register(class), extension };
                return passing.pieces.extend(fields.into_iter().map(piece));
            }
        }
        let (word, pair) = (self.abi.xlen().bits(), 2 * self.cell());
        if ty.size() > pair.into() || is_non_trivial(ty) {
            return passing.references.push((at / 8, ty.clone(), self.word()));
        }
        if ty.align() == pair.into() && ty.size() > 0 {
            self.ints += if named { 0 } else { self.ints % 2 };
            self.stack = self.stack.next_multiple_of(if self.ints == ARGUMENT_REGISTERS { pair } else { 1 });
        }
        let width = ty.bits().unwrap_or(ty.size() as u32 * 8);
        for start in (0..width).step_by(word as usize) {
            let (at, width) = (at + u64::from(start), (width - start).min(word));
            passing.pieces.push(Piece { at, width, place: self.word(), extension });
        }
    }

    fn pass(&mut self, param: &Param, convention: Convention, named: bool) -> Result<Passing, Stop> {
        let mut passing = Passing { size: param.ty.size(), ..Passing::default() };
        if let Some(Place::Reg(reg)) = param.place
            && reg.class().group().is_some()
        {
            return Ok(Passing { group: Some(reg), ..passing });
        }
        if param.ty.holds_scalable() {
            return Err(Stop::Unsupported("a scalable vector among the arguments of a variadic function".into()));
        }
        if let Some(place) = param.place {
            let width = param.ty.size() as u32 * 8;
            passing.pieces.push(Piece { at: 0, width, place, extension: Extension::None });
            match place {
                Place::Stack(offset) => {
                    (self.ints, self.stack) = (ARGUMENT_REGISTERS, self.stack.max(offset + self.cell()))
                }
                Place::Reg(reg) if reg.class() == Class::Int => {
                    self.ints = self.ints.max((reg.index() + 1).saturating_sub(Reg::A0.index()) as u8);
                }
                Place::Reg(_) => {}
            }
            return Ok(passing);
        }
        let mut pending = vec![(param.ty.clone(), 0)];
        while let Some((ty, at)) = pending.pop() {
            match ty {
                _ if convention == Convention::Source || !ty.is_aggregate() => {
                    self.place(&mut passing, &ty, at, param.extension, named);
                }
                Type::Vector(_) => return Err(Stop::Unsupported("a vector that crosses the module's boundary".into())),
                _ => pending.extend((0..ty.member_count()).rev().flat_map(|i| ty.member(i)).map(|m| (m.0, at + m.1))),
            }
        }
        Ok(passing)
    }
}

fn is_non_trivial(ty: &Type) -> bool {
    match ty {
        Type::Array(items) => is_non_trivial(&items.element),
        Type::Record(record) => {
            let spec = &record.spec;
            spec.language == Language::CxxNonTrivial || spec.fields.iter().any(|field| is_non_trivial(&field.ty))
        }
        _ => false,
    }
}

/// Lists the class, offset and width of each field, or fails if the floating-point convention cannot take them.
fn flatten(abi: Abi, ty: &Type, at: u64, fields: &mut Vec<(Class, u64, u32)>) -> Option<()> {
    match ty {
        _ if is_non_trivial(ty) => return None,
        Type::Int(width) if *width <= abi.xlen().bits() => fields.push((Class::Int, at, *width)),
        Type::Float(float) if Some(*float) <= abi.float() => fields.push((Class::Float, at, float.bits())),
        Type::Complex(_) => ty.members().try_for_each(|(part, offset)| flatten(abi, &part, at + offset, fields))?,
        Type::Array(items) => {
            let before = fields.len();
            (0..items.len)
                .try_for_each(|index| flatten(abi, &items.element, at + index * items.element.size() * 8, fields))?;
            // C++ ignores an empty member, but not an array of them.
            let of_classes = matches!(&items.element, Type::Record(record) if record.spec.language != Language::C);
            (items.len == 0 || !of_classes || fields.len() > before).then_some(())?;
        }
        Type::Record(record) => {
            let before = fields.len();
            for (field, offset) in record.spec.fields.iter().zip(&record.bit_offsets) {
                match field.width {
                    Some(0) => {}
                    Some(width) => flatten(abi, &Type::Int(width), at + offset, fields)?,
                    None => flatten(abi, &field.ty, at + offset, fields)?,
                }
            }
            (!record.spec.union || fields.len() == before).then_some(())?;
        }
        _ => return None,
    }
    (fields.len() <= 2).then_some(())
}

/// Where the arguments and the results of one signature lie.
pub struct Plan {
    params: Vec<Passing>,
    results: Vec<Passing>,
    /// The result, if the caller passes a buffer for it in a0.
    buffer: Option<Type>,
    stack_bytes: u32,
    /// How many integer registers and bytes of stack the named arguments take.
    named: (u8, u32),
}

impl Plan {
    /// A signature that `callconv` has placed keeps its places.
    pub fn new(signature: &Signature, abi: Abi) -> Result<Self, Stop> {
        let mut cursor = Cursor::new(abi);
        let results = signature.results.iter().map(|result| cursor.pass(result, signature.convention, true));
        let results = results.collect::<Result<Vec<_>, _>>()?;
        let too_large = results.first().is_some_and(|first| !first.references.is_empty() || first.pieces.len() > 2);
        let buffer = too_large.then(|| signature.results[0].ty.clone());
        let mut cursor = Cursor { ints: too_large.into(), ..Cursor::new(abi) };
        let (mut params, mut named) = (Vec::new(), (cursor.ints, 0));
        for (index, param) in signature.params.iter().enumerate() {
            let is_named = signature.named.is_none_or(|named| index < named as usize);
            params.push(cursor.pass(param, signature.convention, is_named)?);
            named = if is_named { (cursor.ints, cursor.stack) } else { named };
        }
        Ok(Self { params, results, buffer, stack_bytes: cursor.stack, named })
    }

    /// The caller's half of a call: puts the arguments in fresh registers and stack.
    pub fn send(&self, memory: &mut Memory, args: &[Image]) -> Result<Registers, Stop> {
        let mut registers = Registers::junk(memory);
        let mut addresses = Vec::new();
        for (passing, image) in self.params.iter().zip(args) {
            for (offset, ty, place) in &passing.references {
                let copy = memory.push(ty.size(), ty.align())?;
                memory.write(copy, &image[*offset as usize..][..ty.size() as usize])?;
                addresses.push((*place, copy));
            }
        }
        if let Some(ty) = &self.buffer {
            registers[Reg::A0] = memory.push(ty.size(), ty.align())?;
        }
        // The callee's register arguments may join the stack arguments from below, as one object.
        let below = u64::from(ARGUMENT_REGISTERS) * memory.space.xlen.bytes();
        registers[Reg::SP] = memory.push(below + u64::from(self.stack_bytes), 16)? + below;
        addresses.into_iter().try_for_each(|(place, address)| put(memory, &mut registers, place, address))?;
        scatter(memory, &mut registers, &self.params, args)?;
        Ok(registers)
    }

    /// The callee's half: the arguments.
    pub fn arguments(&self, memory: &mut Memory, registers: &Registers) -> Result<Vec<Image>, Stop> {
        gather(memory, registers, &self.params, "argument")
    }

    /// Stores the registers that may hold unnamed arguments, and gives the address of the first such argument.
    pub fn unnamed(&self, memory: &mut Memory, registers: &Registers) -> Result<u64, Stop> {
        let ((ints, stack), size) = (self.named, memory.space.xlen.bytes());
        let cell = |position: u8| registers[Reg::SP] - u64::from(ARGUMENT_REGISTERS - position) * size;
        for position in ints..ARGUMENT_REGISTERS {
            memory.store(cell(position), size, registers[Reg::argument(Class::Int, position)])?;
        }
        Ok(cell(ints) + u64::from(stack))
    }

    /// The callee's half of the return. A buffer's address is still in a0.
    pub fn reply(&self, memory: &mut Memory, registers: &mut Registers, results: &[Image]) -> Result<(), Stop> {
        match self.buffer {
            Some(_) => memory.write(registers[Reg::A0], &results[0]),
            None => scatter(memory, registers, &self.results, results),
        }
    }

    /// The caller's half of the return, given the registers as it `sent` them.
    pub fn results(&self, memory: &mut Memory, sent: &Registers, returned: &Registers) -> Result<Vec<Image>, Stop> {
        match &self.buffer {
            Some(ty) => Ok(vec![memory.read(sent[Reg::A0], ty.size())?.to_vec()]),
            None => gather(memory, returned, &self.results, "result"),
        }
    }
}

fn put(memory: &mut Memory, registers: &mut Registers, place: Place, word: u64) -> Result<(), Stop> {
    match place {
        Place::Reg(reg) => registers[reg] = word,
        Place::Stack(offset) => {
            memory.store(registers[Reg::SP] + u64::from(offset), memory.space.xlen.bytes(), word)?
        }
    }
    Ok(())
}

fn get(memory: &mut Memory, registers: &Registers, place: Place) -> Result<u64, Stop> {
    match place {
        Place::Reg(reg) => Ok(registers[reg]),
        Place::Stack(offset) => memory.load_word(registers[Reg::SP] + u64::from(offset)),
    }
}

fn scatter(memory: &mut Memory, registers: &mut Registers, passings: &[Passing], images: &[Image]) -> Result<(), Stop> {
    for (passing, image) in passings.iter().zip(images) {
        if let Some(group) = passing.group {
            registers.group_mut(group)[..image.len()].copy_from_slice(image);
        }
        for piece in &passing.pieces {
            let word = piece.widened(memory.space.xlen, read_bits(image, piece.at, piece.width), memory.junk.word());
            put(memory, registers, piece.place, word)?;
        }
    }
    Ok(())
}

fn gather(memory: &mut Memory, registers: &Registers, passings: &[Passing], what: &str) -> Result<Vec<Image>, Stop> {
    let image = |(index, passing): (usize, &Passing)| {
        let mut image =
            passing.group.map_or_else(|| vec![0; passing.size as usize], |group| registers.group(group).to_vec());
        for piece in &passing.pieces {
            let word = get(memory, registers, piece.place)?;
            if word != piece.widened(memory.space.xlen, word, word) {
                return Err(Stop::Broken(format!(
                    "{what} {index} is {word:#x}, not extended from {} bits",
                    piece.width
                )));
            }
            write_bits(&mut image, piece.at, piece.width, word);
        }
        for (offset, ty, place) in &passing.references {
            let (address, size) = (get(memory, registers, *place)?, ty.store_size());
            image[*offset as usize..][..size as usize].copy_from_slice(memory.read(address, size)?);
        }
        Ok(image)
    };
    passings.iter().enumerate().map(image).collect()
}
