//! Loads, stores, copies and fills, as accesses that the machine has.
//!
//! An access is split where it may be misaligned: the ISA allows a core to trap and emulate that, a hundred times
//! slower. A load that would fall into four pieces or more reads the two aligned words around it. Each of those holds a byte
//! of the value, so it lies on a page that may be read.

use egg::Id;
use eggress_ir::target::{System, Target};
use eggress_ir::typed::{Access, Calc, Effects, Op};
use eggress_ir::{Objective, Type};
use smallvec::smallvec;

use super::Legalize;
use super::libcall::call;
use super::parts::{from_register, parts};
use crate::Error;
use crate::graph::{Body, Ids, chunks};

/// A byte offset, and the legal or narrow integer type of one machine access there.
type Cell = (u64, Type);

/// The most cells that are done in line, for each objective. For speed that is about what a call costs before it moves
/// anything, and for size about the bytes that it takes. Neither is below LLVM's, since a `memcpy` written in C may rely
/// on short copies making no call.
#[derive(Clone, Copy)]
struct Budget {
    speed: usize,
    size: usize,
}

const COPIED: Budget = Budget { speed: 16, size: 4 };
const FILLED: Budget = Budget { speed: 32, size: 6 };

impl Legalize {
    /// The results of an instruction, if it is one of these.
    pub(super) fn memory(&self, body: &mut Body, op: &Op, args: &[Id], results: &[Type]) -> Result<Option<Ids>, Error> {
        match *op {
            Op::Load(access) => return Ok(Some(smallvec![load_value(body, args[0], &results[0], access)])),
            Op::Store(access) => store_value(body, args[0], args[1], access),
            Op::MemCopy { destination, source, overlap } => {
                let (destination, source) = (refine(body, destination, args[0]), refine(body, source, args[1]));
                let Some(cells) = self.inline_cells(body, args[2], destination.align.min(source.align), COPIED) else {
                    call(body, if overlap { "memmove" } else { "memcpy" }, args, None, Effects::Writes)?;
                    return Ok(Some(Ids::new()));
                };
                for group in cells.chunks(if overlap { cells.len().max(1) } else { 1 }) {
                    let values: Ids = group.iter().map(|cell| load(body, args[1], cell, source)).collect();
                    for (cell, value) in group.iter().zip(values) {
                        let register = parts(body, value)[0];
                        store(body, args[0], cell, register, destination);
                    }
                }
            }
            Op::MemSet(access) => {
                let access = refine(body, access, args[0]);
                let Some(cells) = self.inline_cells(body, args[2], access.align, FILLED) else {
                    let byte = body.resize(args[1], 32, false);
                    call(body, "memset", &[args[0], byte, args[2]], None, Effects::Writes)?;
                    return Ok(Some(Ids::new()));
                };
                let xlen = body.xlen();
                let (byte, widest) = (body.resize(args[1], xlen, false), cells.first().and_then(|cell| cell.1.bits()));
                let pattern = body.with_constant(Calc::Mul, byte, 0x0101_0101_0101_0101 >> (64 - widest.unwrap_or(8)));
                cells.iter().for_each(|cell| store(body, args[0], cell, pattern, access));
            }
            _ => return Ok(None),
        }
        Ok(Some(Ids::new()))
    }

    /// The cells of a copy or fill that is short enough to do in line.
    fn inline_cells(&self, body: &Body, length: Id, align: u32, budget: Budget) -> Option<Vec<Cell>> {
        let budget = if self.objective == Objective::Size { budget.size } else { budget.speed };
        let bytes = u64::try_from(body.constant(length)?).ok()?;
        let cells: Vec<Cell> = split(body.target(), 0, bytes, align).take(budget + 1).collect();
        (cells.len() <= budget).then_some(cells)
    }
}

pub fn load_value(body: &mut Body, address: Id, ty: &Type, access: Access) -> Id {
    let access = refine(body, access, address);
    let mut pieces = Vec::new();
    for (offset, ty) in chunks(ty) {
        let (bytes, at) = (ty.store_size(), access.at(offset));
        if let Some(word) = straddled_word(body.target(), bytes, at) {
            let starts = (offset..offset + bytes).step_by(word as usize);
            pieces.extend(starts.map(|start| (load_straddling(body, address, start, word, access), start * 8)));
        } else {
            let cells = chunk_cells(body.target(), offset, ty, access);
            pieces.extend(cells.iter().map(|cell| (load(body, address, cell, access), cell.0 * 8)));
        }
    }
    body.assemble(&pieces, ty.clone())
}

pub fn store_value(body: &mut Body, address: Id, value: Id, access: Access) {
    let access = refine(body, access, address);
    for (offset, ty) in cells(body.target(), body.ty(value), access) {
        let piece = body.slice(value, offset * 8, ty.clone());
        let register = parts(body, piece)[0];
        store(body, address, &(offset, ty), register, access);
    }
}

fn cells(target: Target, ty: &Type, access: Access) -> Vec<Cell> {
    chunks(ty).into_iter().flat_map(|(offset, ty)| chunk_cells(target, offset, ty, access)).collect()
}

fn chunk_cells(target: Target, offset: u64, ty: Type, access: Access) -> Vec<Cell> {
    let is_aligned = target.fast_unaligned || u64::from(access.at(offset).align) >= ty.size();
    if target.holds(&ty) && is_aligned && access.atomic.is_none() {
        return vec![(offset, ty)];
    }
    split(target, offset, ty.store_size(), access.align).collect()
}

/// The size of the aligned words from which a misaligned load of so many bytes is best cut, if any.
fn straddled_word(target: Target, bytes: u64, access: Access) -> Option<u64> {
    // Without pages, memory protection may change every four bytes.
    let widest = if target.system == System::Linux { target.xlen().bytes() } else { 4 };
    let suits = |&word: &u64| bytes.is_multiple_of(word) && u64::from(access.align) * 4 <= word;
    [widest, 4].into_iter().find(suits).filter(|_| access.is_plain() && !target.fast_unaligned)
}

/// The `word` bytes at `address + offset`. If they are aligned after all, both loads read them and neither is shifted.
fn load_straddling(body: &mut Body, mut address: Id, mut offset: u64, word: u64, access: Access) -> Id {
    // Whole words of the offset go to the loads, so that neighbours share the rest.
    if let (Some(Calc::Add | Calc::AddNsw), &[base, step]) =
        (body.definition(address).calc(), &body.definition(address).args[..])
        && let Some(step) = body.constant(step)
    {
        (address, offset) = (base, offset.wrapping_add(step as u64));
    }
    let (first, bits) = (body.offset(address, offset % word), word as u32 * 8);
    let last = body.offset(address, offset % word + word - 1);
    let [low, high] = [first, last].map(|byte| {
        let aligned = body.with_constant(Calc::And, byte, -(word as i64));
        load(body, aligned, &(offset - offset % word, Type::Int(bits)), Access { align: word as u32, ..access })
    });
    let (first, zero) = (body.resize(first, bits, false), body.int(Type::Int(bits), 0));
    let down = body.with_constant(Calc::Shl, first, 3);
    let up = body.calc(Calc::Sub, &[zero, down]);
    let halves = [(Calc::LShr, low, down), (Calc::Shl, high, up)].map(|(shift, half, amount)| {
        let amount = body.with_constant(Calc::And, amount, i64::from(bits) - 1);
        body.calc(shift, &[half, amount])
    });
    body.calc(Calc::Or, &halves)
}

/// The widest aligned integers that cover a range, at an address with this alignment.
fn split(target: Target, mut offset: u64, bytes: u64, align: u32) -> impl Iterator<Item = Cell> {
    let (end, word) = (offset + bytes, target.xlen().bytes());
    std::iter::from_fn(move || {
        let aligned = if target.fast_unaligned { word } else { Access::aligned(align.into()).at(offset).align.into() };
        let size = aligned.min(word).min(1 << (end - offset).checked_ilog2()?);
        offset += size;
        Some((offset - size, Type::Int(size as u32 * 8)))
    })
}

/// Adds the alignment that the address is known to have.
fn refine(body: &Body, access: Access, address: Id) -> Access {
    Access { align: access.align.max(1 << body.class(address).facts.zeros.trailing_ones().min(3)), ..access }
}

fn load(body: &mut Body, base: Id, (offset, ty): &Cell, access: Access) -> Id {
    let (address, access) = (body.offset(base, *offset), access.at(*offset));
    let op = match *ty {
        Type::Int(bits) if bits < body.xlen() => Op::LoadNarrow { bits: bits as u8, signed: bits == 32, access },
        _ => Op::Load(access),
    };
    let register_type = super::register_type(ty, body.target());
    let register = body.effect(op, &[address], &[register_type])[0];
    from_register(body, register, ty)
}

fn store(body: &mut Body, base: Id, (offset, ty): &Cell, register: Id, access: Access) {
    let (address, access) = (body.offset(base, *offset), access.at(*offset));
    let op = match *ty {
        Type::Int(bits) if bits < body.xlen() => Op::StoreNarrow { bits: bits as u8, access },
        _ => Op::Store(access),
    };
    body.effect(op, &[address, register], &[]);
}
