//! Loads, stores, copies and fills, as accesses that the machine has.
//!
//! An access is split where it may be misaligned: the ISA allows a core to trap and emulate that, a hundred times
//! slower.

use egg::Id;
use eggress_ir::target::Target;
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
    let cells = cells(body.target(), ty, access);
    let pieces: Vec<_> = cells.iter().map(|cell| (load(body, address, cell, access), cell.0 * 8)).collect();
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
    let mut cells = Vec::new();
    for (offset, ty) in chunks(ty) {
        let is_aligned = target.fast_unaligned || u64::from(access.at(offset).align) >= ty.size();
        if target.holds(&ty) && is_aligned && access.atomic.is_none() {
            cells.push((offset, ty));
        } else {
            cells.extend(split(target, offset, ty.store_size(), access.align));
        }
    }
    cells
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
