//! The data and the stack, with the bounds of each object in them.

use std::ops::Range;

use eggress_ir::target::Xlen;
use hashbrown::HashSet;

use super::{Stop, VectorMachine, undefined};
use crate::Dice;
use crate::meaning::zero_extend;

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

/// Linux's usual limit.
const STACK_BYTES: u64 = 8 << 20;
/// Every run holds its own copy of the data.
const DATA_BYTES: u64 = 1 << 30;
/// Left between objects, so that a step past the end of one is not in the next.
const GAP: u64 = 8;

/// The code lies in this many bytes below the data, so that a distance between the two fits 32 bits.
pub const CODE_BYTES: u64 = 1 << 30;
/// A canary's secret may lie this far to either side of tp.
const THREAD_REACH: u64 = 1 << 20;

/// Where things lie. Each address has a bit in the top byte or beyond 32 bits, so that a wrong extension shows.
#[derive(Clone, Copy)]
pub struct AddressSpace {
    pub xlen: Xlen,
    pub data_start: u64,
    /// All around it are read-only secrets, for canaries.
    pub thread_pointer: u64,
    stack_end: u64,
}

impl AddressSpace {
    pub fn new(xlen: Xlen) -> Self {
        let (data_start, thread_pointer, stack_end) = match xlen {
            Xlen::Rv32 => (0x9000_0000, 0xd400_0000, 0xe5a0_0000),
            Xlen::Rv64 => (0x10_0000_0000, 0x20_0000_0000, 0x7fff_f000_0000),
        };
        Self { xlen, data_start, thread_pointer, stack_end }
    }

    pub fn is_stack(self, address: u64) -> bool {
        (self.stack_end - STACK_BYTES..=self.stack_end).contains(&address)
    }

    /// The bits of a number that a word holds.
    pub fn wrap(self, number: u64) -> u64 {
        zero_extend(number, self.xlen.bits())
    }

    pub fn offset(self, address: u64, offset: i64) -> u64 {
        self.wrap(address.wrapping_add_signed(offset))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bounds {
    /// Each access lies in one object.
    Exact,
    /// Objects are rounded out to four bytes, which is how narrow atomic operations reach them. For reading they are
    /// rounded out to a register, as a misaligned load needs.
    Words,
    /// As `Words`, and the stack is one object from the stack pointer upwards.
    Frames,
}

struct StackObject {
    bytes: Range<u64>,
    /// False outside its lifetime.
    is_alive: bool,
}

pub struct Memory {
    pub space: AddressSpace,
    pub vectors: VectorMachine,
    /// Whether any function can touch vector registers.
    pub has_vectors: bool,
    pub junk: Junk,
    pub bounds: Bounds,
    /// Compiled code may read a slot outside its lifetime, if it then ignores the junk.
    pub may_read_dead_slots: bool,
    pub data: Vec<u8>,
    /// In ascending order, each with whether it may be written.
    globals: Vec<(Range<u64>, bool)>,
    /// The bytes just below the end of the stack.
    stack: Vec<u8>,
    /// In descending order.
    slots: Vec<StackObject>,
    sp: u64,
    secret: [u8; 8],
    /// The addresses of the bytes that hold poison.
    pub poison: HashSet<u64>,
}

impl Memory {
    pub fn new(xlen: Xlen, junk: Junk) -> Self {
        let space = AddressSpace::new(xlen);
        Self {
            space,
            vectors: VectorMachine::default(),
            has_vectors: false,
            junk,
            bounds: Bounds::Words,
            may_read_dead_slots: false,
            data: Vec::new(),
            globals: Vec::new(),
            stack: Vec::new(),
            slots: Vec::new(),
            sp: space.stack_end,
            secret: *b"a secret",
            poison: HashSet::new(),
        }
    }

    /// Adds a zeroed object to the data.
    pub fn define(&mut self, size: u64, align: u64, writable: bool) -> Result<u64, Stop> {
        let start = (self.data.len() as u64 + GAP).next_multiple_of(align.max(GAP));
        let end = start.saturating_add(size);
        if end > DATA_BYTES {
            return Err(Stop::Exhausted("memory"));
        }
        self.data.resize(end.next_multiple_of(GAP) as usize, 0);
        let base = self.space.data_start;
        self.globals.push((base + start..base + end, writable));
        Ok(base + start)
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
        if !self.space.is_stack(sp) {
            return Err(Stop::Exhausted("stack"));
        }
        let depth = (self.space.stack_end - sp) as usize;
        if depth > self.stack.len() {
            self.stack.splice(0..0, std::iter::repeat_n(0, depth.max(self.stack.len())));
        }
        if sp < self.sp {
            let start = self.stack.len() - depth;
            self.junk.fill(&mut self.stack[start..start + (self.sp - sp) as usize]);
        } else if !self.poison.is_empty() {
            self.poison.retain(|&byte| !self.space.is_stack(byte) || byte >= sp);
        }
        self.slots.truncate(self.slots.partition_point(|slot| slot.bytes.start >= sp));
        self.sp = sp;
        Ok(())
    }

    /// Adds an object to the stack. Its place varies with the junk, so that a program which depends on it shows.
    pub fn push(&mut self, size: u64, align: u64) -> Result<u64, Stop> {
        let start = self.sp.saturating_sub(size.saturating_add(GAP + self.junk.word() % 32)) / align * align;
        self.set_sp(start & !7)?;
        self.slots.push(StackObject { bytes: start..start + size, is_alive: true });
        Ok(start)
    }

    /// Starts or ends the lifetime of the object that was pushed at `start`. Either way its contents are lost.
    pub fn set_alive(&mut self, start: u64, is_alive: bool) -> Result<(), Stop> {
        let index = self.slots.partition_point(|slot| slot.bytes.start > start);
        self.slots[index].is_alive = true;
        self.scramble(start, self.slots[index].bytes.end - start)?;
        self.slots[index].is_alive = is_alive;
        Ok(())
    }

    /// Fills some bytes with junk.
    pub fn scramble(&mut self, address: u64, size: u64) -> Result<(), Stop> {
        let mut junk = std::mem::replace(&mut self.junk, Junk::Zeros);
        let filled = self.writable(address, size).map(|bytes| junk.fill(bytes));
        self.junk = junk;
        filled
    }

    pub fn is_valid(&self, address: u64, size: u64, writing: bool) -> bool {
        let end = address.saturating_add(size);
        let slack = match self.bounds {
            Bounds::Exact => 0,
            _ if writing => 3,
            _ => self.space.xlen.bytes() - 1,
        };
        let holds = |object: &Range<u64>| object.start & !slack <= address && end <= (object.end + slack) & !slack;
        if !self.space.is_stack(address) {
            let after = self.globals.partition_point(|(object, _)| object.start <= address);
            return after > 0 && holds(&self.globals[after - 1].0) && (self.globals[after - 1].1 || !writing);
        }
        if self.bounds == Bounds::Frames {
            return holds(&(self.sp..self.space.stack_end));
        }
        let slot = self.slots.get(self.slots.partition_point(|slot| slot.bytes.start & !slack > address));
        slot.is_some_and(|slot| holds(&slot.bytes) && (slot.is_alive || (self.may_read_dead_slots && !writing)))
    }

    fn bytes(&mut self, address: u64, size: u64, writing: bool) -> Result<&mut [u8], Stop> {
        if size == 0 {
            return Ok(&mut []);
        }
        if !writing && size <= 8 && address.abs_diff(self.space.thread_pointer) <= THREAD_REACH {
            return Ok(&mut self.secret[..size as usize]);
        }
        if !self.is_valid(address, size, writing) {
            let verb = if writing { "write" } else { "read" };
            return undefined(format!("a {verb} of {size} bytes at {address:#x} is in no object that allows it"));
        }
        let stack_start = self.space.stack_end - self.stack.len() as u64;
        let (bytes, start) = if self.space.is_stack(address) {
            (&mut self.stack, stack_start)
        } else {
            (&mut self.data, self.space.data_start)
        };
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

    pub fn load_word(&mut self, address: u64) -> Result<u64, Stop> {
        self.load(address, self.space.xlen.bytes())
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
