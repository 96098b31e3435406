//! The data and the stack, with the bounds of each object in them.

use std::ops::Range;

use hashbrown::HashSet;

use super::{Stop, undefined};
use crate::Dice;

/// What stands for bits that a program may not depend on: padding, fresh stack, undef and clobbered registers.
#[derive(Clone, Debug)]
pub enum Junk {
    Zeros,
    Ones,
    Random(Dice),
}

impl Junk {
    pub fn random(seed: u64) -> Self {
        Self::Random(Dice::new(seed))
    }

    pub fn word(&mut self) -> u64 {
        match self {
            Self::Zeros => 0,
            Self::Ones => u64::MAX,
            Self::Random(dice) => dice.word(),
        }
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        bytes.chunks_mut(8).for_each(|chunk| chunk.copy_from_slice(&self.word().to_le_bytes()[..chunk.len()]));
    }
}

pub const DATA_START: u64 = 0x10_0000_0000;
const STACK_END: u64 = 0x7fff_f000_0000;
/// Linux's usual limit.
const STACK_BYTES: u64 = 8 << 20;
/// Every run holds its own copy of the data.
const DATA_BYTES: u64 = 1 << 30;
/// Left between objects, so that a step past the end of one is not in the next.
const GAP: u64 = 8;

pub fn is_stack(address: u64) -> bool {
    (STACK_END - STACK_BYTES..=STACK_END).contains(&address)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bounds {
    /// Each access lies in one object.
    Exact,
    /// Objects are rounded out to four bytes, which is how narrow atomic operations reach them.
    Words,
    /// As `Words`, and the stack is one object from the stack pointer upwards.
    Frames,
}

pub struct Memory {
    pub junk: Junk,
    pub bounds: Bounds,
    pub data: Vec<u8>,
    /// In ascending order, each with whether it may be written.
    globals: Vec<(Range<u64>, bool)>,
    /// The bytes just below `STACK_END`.
    stack: Vec<u8>,
    /// In descending order.
    slots: Vec<Range<u64>>,
    sp: u64,
    /// The addresses of the bytes that hold poison.
    pub poison: HashSet<u64>,
}

impl Memory {
    pub fn new(junk: Junk) -> Self {
        let (data, globals, stack, slots, poison) = Default::default();
        Self { junk, bounds: Bounds::Words, data, globals, stack, slots, sp: STACK_END, poison }
    }

    /// Adds a zeroed object to the data.
    pub fn define(&mut self, size: u64, align: u64, writable: bool) -> Result<u64, Stop> {
        let start = (self.data.len() as u64 + GAP).next_multiple_of(align.max(GAP));
        let end = start.saturating_add(size);
        if end > DATA_BYTES {
            return Err(Stop::Exhausted("memory"));
        }
        self.data.resize(end.next_multiple_of(GAP) as usize, 0);
        self.globals.push((DATA_START + start..DATA_START + end, writable));
        Ok(DATA_START + start)
    }

    /// The writable objects of the data.
    pub fn variables(&self) -> impl Iterator<Item = &Range<u64>> {
        self.globals.iter().filter(|(range, writable)| *writable && !range.is_empty()).map(|(range, _)| range)
    }

    pub fn sp(&self) -> u64 {
        self.sp
    }

    /// Moves the stack pointer. What it uncovers is junk, and what it frees is forgotten.
    pub fn set_sp(&mut self, sp: u64) -> Result<(), Stop> {
        if !is_stack(sp) {
            return Err(Stop::Exhausted("stack"));
        }
        let depth = (STACK_END - sp) as usize;
        if depth > self.stack.len() {
            self.stack.splice(0..0, std::iter::repeat_n(0, depth.max(self.stack.len())));
        }
        if sp < self.sp {
            let start = self.stack.len() - depth;
            self.junk.fill(&mut self.stack[start..start + (self.sp - sp) as usize]);
        } else if !self.poison.is_empty() {
            self.poison.retain(|&byte| !is_stack(byte) || byte >= sp);
        }
        self.slots.truncate(self.slots.partition_point(|slot| slot.start >= sp));
        self.sp = sp;
        Ok(())
    }

    /// Adds an object to the stack. Its place varies with the junk, so that a program which depends on it shows.
    pub fn push(&mut self, size: u64, align: u64) -> Result<u64, Stop> {
        let start = self.sp.saturating_sub(size.saturating_add(GAP + self.junk.word() % 32)) / align * align;
        self.set_sp(start & !3)?;
        self.slots.push(start..start + size);
        Ok(start)
    }

    pub fn is_valid(&self, address: u64, size: u64, writing: bool) -> bool {
        let end = address.saturating_add(size);
        let slack = if self.bounds == Bounds::Exact { 0 } else { 3 };
        let holds = |object: &Range<u64>| object.start & !slack <= address && end <= (object.end + slack) & !slack;
        if !is_stack(address) {
            let after = self.globals.partition_point(|(object, _)| object.start <= address);
            return after > 0 && holds(&self.globals[after - 1].0) && (self.globals[after - 1].1 || !writing);
        }
        if self.bounds == Bounds::Frames {
            return holds(&(self.sp..STACK_END));
        }
        self.slots.get(self.slots.partition_point(|slot| slot.start & !slack > address)).is_some_and(holds)
    }

    fn bytes(&mut self, address: u64, size: u64, writing: bool) -> Result<&mut [u8], Stop> {
        if size == 0 {
            return Ok(&mut []);
        }
        if !self.is_valid(address, size, writing) {
            let verb = if writing { "write" } else { "read" };
            return undefined(format!("a {verb} of {size} bytes at {address:#x} is in no object that allows it"));
        }
        let stack_start = STACK_END - self.stack.len() as u64;
        let (bytes, start) =
            if is_stack(address) { (&mut self.stack, stack_start) } else { (&mut self.data, DATA_START) };
        Ok(&mut bytes[(address - start) as usize..][..size as usize])
    }

    pub fn read(&mut self, address: u64, size: u64) -> Result<&[u8], Stop> {
        Ok(self.bytes(address, size, false)?)
    }

    /// The bytes to overwrite, which are no longer poison.
    pub fn writable(&mut self, address: u64, size: u64) -> Result<&mut [u8], Stop> {
        if !self.poison.is_empty() {
            self.poison.retain(|byte| !(address..address.saturating_add(size)).contains(byte));
        }
        self.bytes(address, size, true)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        self.writable(address, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    /// Reads one to eight bytes, zero-extended.
    pub fn load(&mut self, address: u64, size: u64) -> Result<u64, Stop> {
        Ok(self.read(address, size)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    pub fn store(&mut self, address: u64, size: u64, word: u64) -> Result<(), Stop> {
        self.write(address, &word.to_le_bytes()[..size as usize])
    }

    pub fn copy(&mut self, to: u64, from: u64, size: u64, may_overlap: bool) -> Result<(), Stop> {
        if !may_overlap && to != from && to.abs_diff(from) < size {
            return undefined("the areas of a copy overlap");
        }
        let bytes = self.read(from, size)?.to_vec();
        let offsets = self.poison.iter().map(|byte| byte.wrapping_sub(from));
        let poison: Vec<u64> = offsets.filter(|&offset| offset < size).collect();
        self.write(to, &bytes)?;
        self.poison.extend(poison.into_iter().map(|offset| to + offset));
        Ok(())
    }
}
