//! Loads, stores, copies and fills, as accesses that the machine has.
//!
//! An access is split where it may be misaligned: RV64GC allows a core to trap and emulate that, a hundred times
//! slower.

use egg::Id;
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

impl Legalize {
    /// The results of an instruction, if it is one of these.
    pub(super) fn memory(&self, body: &mut Body, op: &Op, args: &[Id], results: &[Type]) -> Result<Option<Ids>, Error> {
        match *op {
            Op::Load(access) => {
                let access = refine(body, access, args[0]);
                let cells = self.cells(&results[0], access);
                let pieces: Vec<_> = cells.iter().map(|cell| (load(body, args[0], cell, access), cell.0 * 8)).collect();
                return Ok(Some(smallvec![body.assemble(&pieces, results[0].clone())]));
            }
            Op::Store(access) => {
                let access = refine(body, access, args[0]);
                for (offset, ty) in self.cells(body.ty(args[1]), access) {
                    let piece = body.slice(args[1], offset * 8, ty.clone());
                    let register = parts(body, piece)[0];
                    store(body, args[0], &(offset, ty), register, access);
                }
            }
            Op::MemCopy { destination, source, overlap } => {
                let (destination, source) = (refine(body, destination, args[0]), refine(body, source, args[1]));
                let Some(cells) = self.inline_cells(body, args[2], destination.align.min(source.align), 2) else {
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
                let Some(cells) = self.inline_cells(body, args[2], access.align, 1) else {
                    let byte = body.resize(args[1], 32, false);
                    call(body, "memset", &[args[0], byte, args[2]], None, Effects::Writes)?;
                    return Ok(Some(Ids::new()));
                };
                let (byte, widest) = (body.resize(args[1], 64, false), cells.first().and_then(|cell| cell.1.bits()));
                let pattern = body.with_constant(Calc::Mul, byte, 0x0101_0101_0101_0101 >> (64 - widest.unwrap_or(8)));
                cells.iter().for_each(|cell| store(body, args[0], cell, pattern, access));
            }
            _ => return Ok(None),
        }
        Ok(Some(Ids::new()))
    }

    fn cells(&self, ty: &Type, access: Access) -> Vec<Cell> {
        let mut cells = Vec::new();
        for (offset, ty) in chunks(ty) {
            let mut split: Vec<Cell> = self.split(offset, ty.store_size(), access.align).collect();
            if let ([only], true) = (&mut split[..], ty.is_legal() && access.atomic.is_none()) {
                only.1 = ty;
            }
            cells.extend(split);
        }
        cells
    }

    /// The widest aligned integers that cover a range, at an address with this alignment.
    fn split(&self, mut offset: u64, bytes: u64, align: u32) -> impl Iterator<Item = Cell> {
        let (end, fast_unaligned) = (offset + bytes, self.fast_unaligned);
        std::iter::from_fn(move || {
            let aligned = if fast_unaligned { 8 } else { Access::aligned(align.into()).at(offset).align.min(8) };
            let size = u64::from(aligned).min(1 << (end - offset).checked_ilog2()?);
            offset += size;
            Some((offset - size, Type::Int(size as u32 * 8)))
        })
    }

    /// The cells of a copy or fill that is short enough to do in line, at `accesses` per cell.
    fn inline_cells(&self, body: &Body, length: Id, align: u32, accesses: usize) -> Option<Vec<Cell>> {
        // For speed, about what a call costs before it moves anything; for size, about the bytes that it takes.
        let budget = if self.objective == Objective::Size { 6 } else { 32 } / accesses;
        let bytes = u64::try_from(body.constant(length)?).ok()?;
        Some(self.split(0, bytes, align).take(budget + 1).collect::<Vec<_>>()).filter(|cells| cells.len() <= budget)
    }
}

/// Adds the alignment that the address is known to have.
fn refine(body: &Body, access: Access, address: Id) -> Access {
    Access { align: access.align.max(1 << body.class(address).facts.zeros.trailing_ones().min(3)), ..access }
}

fn load(body: &mut Body, base: Id, (offset, ty): &Cell, access: Access) -> Id {
    let (address, access) = (body.offset(base, *offset), access.at(*offset));
    let op = match *ty {
        Type::Int(bits @ ..64) => Op::LoadNarrow { bits: bits as u8, signed: bits == 32, access },
        _ => Op::Load(access),
    };
    let register = body.effect(op, &[address], &[super::register_type(ty)])[0];
    from_register(body, register, ty)
}

fn store(body: &mut Body, base: Id, (offset, ty): &Cell, register: Id, access: Access) {
    let (address, access) = (body.offset(base, *offset), access.at(*offset));
    let op = match *ty {
        Type::Int(bits @ ..64) => Op::StoreNarrow { bits: bits as u8, access },
        _ => Op::Store(access),
    };
    body.effect(op, &[address, register], &[]);
}
