//! Vector instructions on the contents of whole registers, for the interpreter and the simulator alike.
//!
//! An element that the specification leaves agnostic gets junk, which is harsher than any machine.

mod across;
mod transfer;

use eggress_ir::Type;
use eggress_ir::rvv::{Inputs, Kind, Length, Rvv, Trait};
use smallvec::{SmallVec, smallvec};

use super::memory::Memory;
use super::{Stop, assembly};
use crate::meaning::{Bits, Lanewise, read_bits, unboxed, write_bits};

/// The choices that the specification leaves to a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorMachine {
    /// The bits of a register: a power of two from 128 to 65,536.
    pub vlen: u32,
    /// Asked for more than a group and less than two, it grants half, and not the whole group.
    pub evens_out: bool,
}

impl Default for VectorMachine {
    fn default() -> Self {
        Self { vlen: 128, evens_out: false }
    }
}

impl VectorMachine {
    /// No seed gives longer registers.
    pub(crate) const MAX_DRAWN_VLEN: u32 = 512;

    /// The machine for a run with this seed. One with an even seed grants what QEMU does.
    pub(crate) fn for_seed(seed: u64) -> Self {
        Self { vlen: [128, 256, 128, 128, Self::MAX_DRAWN_VLEN][(seed % 5) as usize], evens_out: seed % 2 == 1 }
    }

    pub(crate) fn bytes(self) -> usize {
        self.vlen as usize / 8
    }

    pub(crate) fn scale(self) -> u64 {
        u64::from(self.vlen / 64)
    }

    /// What `vsetvli` gives, where a group holds `most` elements.
    pub(crate) fn grant(self, wanted: u64, most: u64) -> u64 {
        if self.evens_out && (most + 1..2 * most).contains(&wanted) { wanted.div_ceil(2) } else { wanted.min(most) }
    }

    /// VLMAX.
    pub(crate) fn most(self, rvv: Rvv) -> u64 {
        u64::from(self.vlen) >> rvv.ratio()
    }

    /// The `vl` of an instruction that states its own.
    pub(crate) fn length(self, rvv: Rvv, inputs: &Inputs<&Contents>) -> u64 {
        let wanted = if let Length::Fixed(count) = rvv.length {
            count.into()
        } else {
            inputs.length.map_or(u64::MAX, Contents::word)
        };
        self.grant(wanted, self.most(rvv))
    }

    /// The type with a fixed number of lanes in place of each scalable vector. A tuple is the bytes of its registers.
    pub(crate) fn concrete(self, ty: &Type) -> Type {
        match ty {
            Type::Scalable(tuple) if tuple.fields > 1 => Type::vector(Type::I8, ty.size() * self.scale()),
            Type::Scalable(vector) => Type::vector(vector.element.clone(), u64::from(vector.lanes) * self.scale()),
            _ if ty.holds_scalable() => Type::tuple(ty.members().map(|(member, _)| self.concrete(&member))),
            _ => ty.clone(),
        }
    }
}

/// What a scalar register holds, or a group.
#[derive(Clone, Debug)]
pub enum Contents {
    Word(u64),
    Group(Vec<u8>),
}

impl Contents {
    pub fn word(&self) -> u64 {
        if let Self::Word(word) = self { *word } else { 0 }
    }

    pub fn bytes(&self) -> &[u8] {
        if let Self::Group(bytes) = self { bytes } else { &[] }
    }
}

/// An instruction as it runs.
struct Run<'r, 'c> {
    memory: &'r mut Memory,
    rvv: Rvv,
    vl: u64,
    inputs: &'r Inputs<&'c Contents>,
    /// The destination, which starts with its old contents.
    out: Vec<u8>,
}

/// The results. `units` is the number of registers of a vector among them.
pub fn execute(
    memory: &mut Memory,
    rvv: Rvv,
    vl: u64,
    inputs: &Inputs<&Contents>,
    units: u8,
) -> Result<SmallVec<[Contents; 2]>, Stop> {
    let (register, name) = (memory.vectors.bytes(), rvv.row.name());
    let mut out = inputs.dest.map_or_else(|| vec![0; usize::from(units) * register], |dest| dest.bytes().to_vec());
    if inputs.dest.is_none() {
        memory.junk.fill(&mut out);
    }
    let (mut run, start) = (Run { memory, rvv, vl, inputs, out }, rvv.imm.max(0) as usize * register);
    let source = || inputs.sources[0].bytes();
    match name {
        "vsetvl" => return Ok(smallvec![Contents::Word(vl)]),
        "vlenb" => return Ok(smallvec![Contents::Word(register as u64)]),
        "vmv.x.s" | "vfmv.f.s" | "vcpop.m" | "vfirst.m" => return Ok(smallvec![Contents::Word(run.scalar())]),
        "undefined" => {}
        "get" | "copy" => run.out = source()[start..][..run.out.len()].to_vec(),
        "set" => run.out[start..][..source().len()].copy_from_slice(source()),
        _ if rvv.row.is(Trait::Loads) || rvv.row.is(Trait::Stores) => run.transfer()?,
        // Not even the tail changes.
        _ if vl == 0 => {}
        _ if rvv.row.is_lanewise() && name != "vid.v" => run.lanewise()?,
        _ => run.across_lanes()?,
    }
    let group = rvv.row.info().result.map(|_| Contents::Group(run.out));
    Ok(group.into_iter().chain(rvv.row.is(Trait::Shortens).then_some(Contents::Word(run.vl))).collect())
}

impl Run<'_, '_> {
    /// An element of a source, in the assembler's order. A scalar is the same at every index.
    fn source(&self, position: usize, index: u64) -> Bits {
        let kinds = &self.rvv.row.info().sources;
        let contents =
            || self.inputs.sources[kinds[..position].iter().filter(|&&kind| kind != Kind::Immediate).count()];
        let format = if self.rvv.sew == 32 { eggress_ir::Float::Single } else { eggress_ir::Float::Double };
        match (kinds[position], self.rvv.element_bits(kinds[position])) {
            (_, Some(bits)) => Bits::new(read_bits(contents().bytes(), index * u64::from(bits), bits).into(), bits),
            (Kind::Immediate, _) => Bits::new(self.rvv.imm as u128, 64),
            (Kind::Float, _) => unboxed(&Bits::new(contents().word().into(), 64), format),
            _ => Bits::new(contents().word().into(), 64),
        }
    }

    fn number(&self, position: usize, index: u64) -> u64 {
        self.source(position, index).number().expect("registers hold numbers") as u64
    }

    fn is_active(&self, index: u64) -> bool {
        self.inputs.mask.is_none_or(|mask| read_bits(mask.bytes(), index, 1) == 1)
    }

    fn result_bits(&self) -> u32 {
        self.rvv.results().next().and_then(|kind| self.rvv.element_bits(kind)).expect("the result has elements")
    }

    /// Where an element of a field of the result starts, in bits.
    fn position(&self, field: u8, index: u64) -> u64 {
        8 * (self.out.len() / usize::from(self.rvv.fields)) as u64 * u64::from(field)
            + index * u64::from(self.result_bits())
    }

    /// Writes an element, or for `None` treats it as masked off.
    fn put(&mut self, field: u8, index: u64, value: Option<u64>) {
        let (position, bits) = (self.position(field, index), self.result_bits());
        if let Some(value) = value.or_else(|| (!self.rvv.keeps_masked).then(|| self.memory.junk.word())) {
            write_bits(&mut self.out, position, bits, value);
        }
    }

    /// Treats the elements from this one on as the tail. That of a mask is always agnostic.
    fn end_at(&mut self, index: u64) {
        if self.inputs.dest.is_none() || (self.rvv.keeps_tail && self.result_bits() > 1) {
            return;
        }
        for field in 0..self.rvv.fields {
            let end = self.position(field + 1, 0);
            for position in (self.position(field, index)..end).step_by(64) {
                write_bits(&mut self.out, position, (end - position).min(64) as u32, self.memory.junk.word());
            }
        }
    }

    /// Gives each active element from `first` on its value, and deals with all the others after it.
    fn fill(&mut self, first: u64, mut element: impl FnMut(&Self, u64) -> u64) {
        for index in first..self.vl {
            let value = self.is_active(index).then(|| element(self, index));
            self.put(0, index, value);
        }
        self.end_at(self.vl);
    }

    fn lanewise(&mut self) -> Result<(), Stop> {
        let meaning = Lanewise::new(self.rvv).ok_or_else(assembly::other_rounding_mode)?;
        let (count, bits) = (self.rvv.row.info().sources.len(), self.result_bits());
        self.fill(0, |run, index| {
            let sources: SmallVec<[Bits; 3]> = (0..count).map(|position| run.source(position, index)).collect();
            let dest = Bits::new(read_bits(&run.out, index * u64::from(bits), bits).into(), bits);
            meaning.eval(Some(&dest), &sources).number().expect("numbers give a number") as u64
        });
        Ok(())
    }
}
