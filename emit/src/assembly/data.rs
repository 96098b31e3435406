//! Global variables: their bytes, and the section that suits them.

use eggress_ir::target::Target;
use eggress_ir::{Constant, Global, Linkage, Symbol, Type};

use super::names;
use super::section::{Kind, Owner};
use super::text::{Text, number_directive, put};

enum Piece<'a> {
    Bytes(Vec<u8>),
    Number { size: u64, value: u64 },
    Address { size: u64, symbol: &'a Symbol, base: Option<&'a Symbol>, offset: i64 },
}

impl Piece<'_> {
    fn size(&self) -> u64 {
        match self {
            Piece::Bytes(bytes) => bytes.len() as u64,
            Piece::Number { size, .. } | Piece::Address { size, .. } => *size,
        }
    }
}

/// The parts of a global that are not zero, each with its offset, in order.
pub struct Image<'a> {
    global: &'a Global,
    pieces: Vec<(u64, Piece<'a>)>,
}

impl<'a> Image<'a> {
    pub fn new(global: &'a Global) -> Self {
        let mut image = Self { global, pieces: Vec::new() };
        image.add(&global.init, &global.ty, 0);
        image
    }

    /// Recurses as deep as the type nests, which the readers limit.
    fn add(&mut self, constant: &'a Constant, ty: &Type, bit: u64) {
        let size = ty.store_size();
        let address = |symbol, base, offset| (bit / 8, Piece::Address { size, symbol, base, offset });
        match constant {
            Constant::Zero | Constant::Bits(0) => {}
            &Constant::Bits(value) if bit.is_multiple_of(8) && matches!(ty.bits(), Some(8 | 16 | 32 | 64)) => {
                self.pieces.push((bit / 8, Piece::Number { size, value }));
            }
            Constant::Bits(value) => self.add_bits(&value.to_le_bytes(), bit),
            Constant::Bytes(bytes) => self.add_bits(bytes, bit),
            Constant::Aggregate(members) if let Type::Method(xlen) = ty => {
                let starts = [bit, bit + u64::from(xlen.bits())];
                members.iter().zip(starts).for_each(|(member, bit)| self.add(member, &xlen.word(), bit));
            }
            Constant::Aggregate(members) => {
                members.iter().zip(ty.members()).for_each(|(member, (ty, start))| self.add(member, &ty, bit + start));
            }
            Constant::Address { symbol, offset } => self.pieces.push(address(symbol, None, *offset)),
            Constant::Difference { symbol, base, offset } => self.pieces.push(address(symbol, Some(base), *offset)),
        }
    }

    /// Bit-fields and narrow vector lanes start anywhere, and may share their first byte with the member before.
    fn add_bits(&mut self, bytes: &[u8], bit: u64) {
        let (mut shifted, mut carry) = (Vec::with_capacity(bytes.len() + 1), 0);
        for &byte in bytes.iter().chain(&[0]) {
            let [low, high] = (u16::from(byte) << (bit % 8)).to_le_bytes();
            shifted.push(low | std::mem::replace(&mut carry, high));
        }
        let Some(last) = shifted.iter().rposition(|&byte| byte != 0) else { return };
        shifted.truncate(last + 1);
        match self.pieces.last_mut() {
            Some((start, Piece::Bytes(run))) if *start + run.len() as u64 > bit / 8 => {
                *run.last_mut().expect("a run is not empty") |= shifted[0];
                run.extend(&shifted[1..]);
            }
            _ => self.pieces.push((bit / 8, Piece::Bytes(shifted))),
        }
    }

    fn align(&self) -> u64 {
        self.global.placement.align.unwrap_or_else(|| self.global.ty.align())
    }

    pub fn kind(&self, target: Target) -> Kind {
        let Global { symbol, placement, ty, .. } = self.global;
        let has = |difference: bool| {
            let mut pieces = self.pieces.iter();
            pieces.any(|(_, piece)| matches!(piece, Piece::Address { base, .. } if base.is_some() == difference))
        };
        let in_zero_section = self.pieces.is_empty() && placement.section.is_none();
        let is_small = (1..=target.small_data.into()).contains(&ty.size());
        match (symbol.tls.is_some(), self.global.constant, in_zero_section) {
            (true, _, true) => return Kind::ThreadZero,
            (true, _, false) => return Kind::ThreadData,
            (false, false, true) => return if is_small { Kind::SmallZero } else { Kind::Zero },
            (false, false, false) => return if is_small { Kind::SmallData } else { Kind::Data },
            (false, true, _) if has(false) => return Kind::of_addresses(target),
            (false, true, _) => {}
        }
        let free = placement.section.is_none()
            && placement.comdat.is_none()
            && !(placement.retain || placement.exclude)
            && placement.associated.is_none();
        if !(self.global.mergeable && free && names::is_local(symbol)) || has(true) {
            Kind::Constant
        } else if self.is_string() {
            Kind::Strings(1)
        } else if matches!(ty.size(), 4 | 8 | 16 | 32) && self.align() <= ty.size() {
            Kind::Pool(ty.size())
        } else {
            Kind::Constant
        }
    }

    /// Whether the only zero byte is the last.
    fn is_string(&self) -> bool {
        let text = match &self.pieces[..] {
            [] => &[][..],
            [(0, Piece::Bytes(text))] => text,
            _ => return false,
        };
        self.align() == 1 && text.len() as u64 + 1 == self.global.ty.size() && !text.contains(&0)
    }

    pub fn write(&self, text: &mut Text, owner: Owner, kind: Kind) {
        let Global { symbol, ty, .. } = self.global;
        if symbol.linkage == Linkage::Common {
            names::bind(text, symbol, false);
            names::set_type(text, symbol, "object");
            text.raw("\t.comm\t").symbol(symbol);
            return put!(text, ", {}, {}", ty.size().max(1), self.align());
        }
        owner.open(text, kind);
        names::define(text, symbol, "object", self.align(), &[]);
        let mut end = 0;
        for (start, piece) in &self.pieces {
            text.zeros(start - end);
            write_piece(text, piece);
            end = start + piece.size();
        }
        text.zeros(ty.size() - end);
        names::set_size(text, symbol, ty.size());
    }
}

fn write_piece(text: &mut Text, piece: &Piece) {
    match *piece {
        Piece::Bytes(ref bytes) => text.bytes(bytes),
        Piece::Number { size, value } => put!(text, "{}{value}", number_directive(size)),
        Piece::Address { size, symbol, base, offset } => {
            text.raw(number_directive(size)).symbol(symbol);
            if let Some(base) = base {
                text.raw("-").symbol(base);
            }
            text.offset(offset).end();
        }
    }
}
