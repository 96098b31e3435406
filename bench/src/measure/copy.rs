//! A copy of a linked program that reports where each of its jumps leads. It needs nothing of QEMU, and is many times
//! faster than QEMU's log.
//!
//! The file gains a segment with a second text. There, an instruction that neither jumps nor reads the program counter
//! is as it was. One that reads the counter is given the original's value, so every address that the program sees is
//! an original one, and jump tables, function pointers and the unwinder all work. A jump puts its original target in t0
//! and enters `dispatch` in `runtime.S`, which reports it, and finds its copy in a table.
//!
//! The first text stays, but may no longer be executed. So a program that escapes, as into a signal handler, fails and
//! is never miscounted. The copy also gives up on a second thread or process, and on code that is made at run time.

use std::fs;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use eggress_host::toolchain::Tool;
use eggress_ir::target::Xlen;
use object::elf::{PF_R, PF_W, PF_X, PT_GNU_STACK, PT_LOAD, PT_NOTE, PT_RISCV_ATTRIBUTES};

use super::decode::{ECALL, Flow, SP, Word, ZERO, opcode};
use super::image::Image;
use super::tally::{BlockId, Tally};
use crate::process::{Failure, Workplace};

const RUNTIME: &str = include_str!("runtime.S");

/// The entries of the runtime, from its start.
const DISPATCH: u32 = 0;
const SYSTEM_CALL: u32 = 4;
const START: u32 = 8;

/// The borrowed registers, and where their values wait, from sp.
const T0: u32 = 5;
const T1: u32 = 6;
const WAITING: [(u32, i32); 2] = [(T0, -8), (T1, -16)];

/// The largest page of any host. QEMU is slow to write to a page that holds code.
const PAGE: u32 = 1 << 16;

/// Half of what a pipe holds, so that the program runs on while its report is read.
const BUFFER_BYTES: u32 = 1 << 15;

/// Below this, `lui` and `addi` make any address, and the segment has room.
const MAX_ADDRESS: u64 = 3 << 29;
const MAX_CODE_BYTES: u64 = 1 << 24;

/// So many instructions are followed by their ways in, which must be within the reach of a `jal`.
const CHUNK: usize = 256;

/// The copy of a program, which reports to the file of this number. `None` if its layout leaves no room.
pub fn make(elf: &[u8], image: &Image, file: i32, workplace: &Workplace) -> Result<Option<Vec<u8>>, Failure> {
    let mut headers = Headers::new(elf, image.xlen);
    let code = image.extent();
    let Some(spare) = headers.spare() else { return Ok(None) };
    if headers.end() > MAX_ADDRESS || code.end - code.start > MAX_CODE_BYTES {
        return Ok(None);
    }
    let code = code.start as u32..code.end as u32;
    let runtime = (headers.end() as u32).next_multiple_of(PAGE);
    let buffer = runtime + PAGE;
    let (cursor, table) = (buffer + BUFFER_BYTES, buffer + PAGE);
    let names = [
        ("ENTRY", image.entry as u32),
        ("CODE", code.start),
        ("CODE_BYTES", code.end - code.start),
        ("BUFFER", buffer),
        ("CURSOR", cursor),
        ("TABLE", table),
        ("FILE", file.cast_unsigned()),
    ];
    let mut segment = Segment { xlen: image.xlen, start: runtime, bytes: assemble(image.xlen, &names, workplace)? };
    // The table has four bytes for every two of code.
    segment.bytes.resize((table - runtime) as usize + 2 * code.len().next_multiple_of(2), 0);
    segment.set(cursor, buffer);
    for &(start, section) in &image.sections {
        let words: Vec<_> = image.words(start).take_while(|word| word.0 < start + section.len() as u64).collect();
        words.chunks(CHUNK).for_each(|chunk| segment.chunk(chunk, table, code.start));
        // Sections need not touch.
        segment.leave(words.last().map_or(0, |(address, word)| (address + word.bytes()) as u32));
    }
    headers.add(spare, &segment);
    Ok(Some(headers.elf))
}

/// Tallies what a copy reports. Each address starts a block, which runs to the next jump.
pub fn read(report: impl Read, code: Range<u64>, tally: &mut Tally) -> io::Result<()> {
    let mut blocks: Vec<Option<BlockId>> = vec![None; (code.end - code.start).div_ceil(2) as usize];
    let (mut report, mut bytes) = (BufReader::with_capacity(BUFFER_BYTES as usize, report), [0; 4]);
    loop {
        match report.read_exact(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            other => other?,
        }
        let address = u64::from(u32::from_le_bytes(bytes) & !1);
        // At any other address the copy gives up.
        if code.contains(&address) {
            let known = &mut blocks[(address - code.start) as usize / 2];
            let block = *known.get_or_insert_with(|| tally.define(address, usize::MAX));
            tally.enter(block);
        }
    }
}

fn assemble(xlen: Xlen, names: &[(&str, u32)], workplace: &Workplace) -> Result<Vec<u8>, Failure> {
    let object = workplace.scratch.join("runtime.o");
    let mut clang = std::process::Command::new(Tool::Clang.path()?);
    clang.args([format!("--target=riscv{}", xlen.bits()), format!("-march={xlen}i")]);
    clang.args(names.iter().map(|(name, value)| format!("-D{name}={value}")));
    workplace.filter(clang.args(["-mno-relax", "-xassembler-with-cpp", "-c", "-", "-o"]).arg(&object), RUNTIME)?;
    Ok(Image::read(&fs::read(object)?)?.sections.iter().flat_map(|(_, code)| *code).copied().collect())
}

/// The new segment, which starts with the runtime.
struct Segment {
    xlen: Xlen,
    start: u32,
    bytes: Vec<u8>,
}

impl Segment {
    fn here(&self) -> u32 {
        self.start + self.bytes.len() as u32
    }

    fn set(&mut self, address: u32, value: u32) {
        self.bytes[(address - self.start) as usize..][..4].copy_from_slice(&value.to_le_bytes());
    }

    /// Copies instructions, and then gives each a way in, which `dispatch` reaches through t0.
    fn chunk(&mut self, words: &[(u64, Word)], table: u32, code: u32) {
        let mut places = Vec::new();
        for &(address, word) in words {
            places.push((address as u32, self.here()));
            self.instruction(address as u32, word);
        }
        self.jump(self.here() + 4 + 8 * places.len() as u32);
        for (original, copy) in places {
            self.set(table + 2 * (original - code), self.here());
            self.restore_t0();
            self.jump(copy);
        }
    }

    fn instruction(&mut self, address: u32, word: Word) {
        let next = address + word.bytes() as u32;
        match word.flow() {
            Flow::Next if word.opcode() == opcode::AUIPC => {
                let value = i64::from(address) + i64::from((word.bits & !0xfff).cast_signed());
                if value < MAX_ADDRESS.cast_signed() {
                    self.constant(word.field(7, 5), value as u32);
                } else {
                    self.leave(0);
                }
            }
            Flow::Next => self.bytes.extend(word.encoding()),
            Flow::Branch { test, offset } => {
                /// An offset of 28 bytes, as a branch encodes it.
                const PAST_ONE_EXIT: u32 = 28 << 7;
                self.put(test | PAST_ONE_EXIT);
                self.leave(next);
                self.leave(address.wrapping_add_signed(offset));
            }
            Flow::Jump { link, offset } => {
                self.constant(link, next);
                self.leave(address.wrapping_add_signed(offset));
            }
            Flow::Indirect { link, base, offset } => {
                self.borrow();
                self.immediate(opcode::OP_IMM, 0, T0, base, offset);
                match WAITING.iter().find(|&&(register, _)| register == link) {
                    Some(&(_, place)) => {
                        self.constant(T1, next);
                        self.save(T1, place);
                    }
                    None => self.constant(link, next),
                }
                self.enter(DISPATCH);
            }
            Flow::SystemCall => {
                self.borrow();
                // Past these two pairs of instructions.
                self.constant(T0, self.here() + 16);
                self.enter(SYSTEM_CALL);
                self.restore_t0();
                self.put(ECALL);
                self.leave(next);
            }
        }
    }

    /// Goes to the copy of an original address, in 24 bytes.
    fn leave(&mut self, original: u32) {
        self.borrow();
        self.constant(T0, original);
        self.enter(DISPATCH);
    }

    fn borrow(&mut self) {
        WAITING.into_iter().for_each(|(register, place)| self.save(register, place));
    }

    fn enter(&mut self, entry: u32) {
        self.put(opcode::LUI | T1 << 7 | self.start);
        self.immediate(opcode::JALR, 0, ZERO, T1, entry.cast_signed());
    }

    fn constant(&mut self, register: u32, value: u32) {
        let upper = value.wrapping_add(0x800) & !0xfff;
        self.put(opcode::LUI | register << 7 | upper);
        self.immediate(opcode::OP_IMM, 0, register, register, value.wrapping_sub(upper).cast_signed());
    }

    fn save(&mut self, register: u32, place: i32) {
        let (high, low) = (place.cast_unsigned() >> 5, place.cast_unsigned() & 31);
        self.put(opcode::STORE | low << 7 | self.xlen.bytes().ilog2() << 12 | SP << 15 | register << 20 | high << 25);
    }

    fn restore_t0(&mut self) {
        self.immediate(opcode::LOAD, self.xlen.bytes().ilog2(), T0, SP, WAITING[0].1);
    }

    fn immediate(&mut self, opcode: u32, function: u32, destination: u32, source: u32, value: i32) {
        self.put(opcode | destination << 7 | function << 12 | source << 15 | value.cast_unsigned() << 20);
    }

    fn jump(&mut self, target: u32) {
        let offset = target.wrapping_sub(self.here());
        let part = |low: u32, width: u32| offset >> low & ((1 << width) - 1);
        self.put(opcode::JAL | part(12, 8) << 12 | part(11, 1) << 20 | part(1, 10) << 21 | part(20, 1) << 31);
    }

    fn put(&mut self, word: u32) {
        self.bytes.extend(word.to_le_bytes());
    }
}

/// The program headers of an ELF file that has been parsed before.
struct Headers {
    elf: Vec<u8>,
    /// The size of an address, on which the place of most fields depends.
    word: usize,
    /// Where each header starts.
    starts: Vec<usize>,
}

/// A field's offset and size.
type Field = (usize, usize);

impl Headers {
    const ENTRY: usize = 24;
    const TYPE: Field = (0, 4);
    /// The fields that are as wide as an address, by their position in words.
    const OFFSET: usize = 1;
    const VIRTUAL: usize = 2;
    const PHYSICAL: usize = 3;
    const FILE_SIZE: usize = 4;
    const MEMORY_SIZE: usize = 5;

    fn new(elf: &[u8], xlen: Xlen) -> Self {
        let word = xlen.bytes() as usize;
        let mut headers = Self { elf: elf.into(), word, starts: Vec::new() };
        let [first, size, count] =
            [(word, word), (3 * word + 6, 2), (3 * word + 8, 2)].map(|field| headers.get(Self::ENTRY, field) as usize);
        headers.starts = (0..count).map(|index| first + index * size).collect();
        headers
    }

    fn wide(&self, position: usize) -> Field {
        (position * self.word, self.word)
    }

    fn get(&self, start: usize, (offset, size): Field) -> u64 {
        self.elf[start + offset..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn set(&mut self, start: usize, (offset, size): Field, value: u64) {
        self.elf[start + offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    fn of_type(&self, wanted: u32) -> Vec<usize> {
        self.starts.iter().copied().filter(|&start| self.get(start, Self::TYPE) == u64::from(wanted)).collect()
    }

    /// A header that the program can do without.
    fn spare(&self) -> Option<usize> {
        [PT_RISCV_ATTRIBUTES, PT_NOTE, PT_GNU_STACK].into_iter().find_map(|kind| self.of_type(kind.0).pop())
    }

    /// The first address above the program.
    fn end(&self) -> u64 {
        let end = |start| self.get(start, self.wide(Self::VIRTUAL)) + self.get(start, self.wide(Self::MEMORY_SIZE));
        self.of_type(PT_LOAD.0).into_iter().map(end).max().unwrap_or(0)
    }

    /// Makes `segment` the only one that may be executed, and the place to start.
    fn add(&mut self, spare: usize, segment: &Segment) {
        let (flags, align) = if self.word == 8 { ((4, 4), self.wide(6)) } else { (self.wide(6), self.wide(7)) };
        for start in self.of_type(PT_LOAD.0) {
            self.set(start, flags, self.get(start, flags) & !u64::from(PF_X.0));
        }
        let offset = self.elf.len().next_multiple_of(PAGE as usize);
        self.elf.resize(offset, 0);
        self.elf.extend(&segment.bytes);
        let (address, size) = (segment.start.into(), segment.bytes.len() as u64);
        let fields = [
            (Self::TYPE, PT_LOAD.0.into()),
            (flags, (PF_R.0 | PF_W.0 | PF_X.0).into()),
            (self.wide(Self::OFFSET), offset as u64),
            (self.wide(Self::VIRTUAL), address),
            (self.wide(Self::PHYSICAL), address),
            (self.wide(Self::FILE_SIZE), size),
            (self.wide(Self::MEMORY_SIZE), size),
            (align, PAGE.into()),
        ];
        fields.into_iter().for_each(|(field, value)| self.set(spare, field, value));
        self.set(Self::ENTRY, self.wide(0), address + u64::from(START));
    }
}
