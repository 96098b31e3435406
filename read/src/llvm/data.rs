//! Constants that the assembler and the linker must be able to work out: initialisers, aliases and immediates.

use eggress_ir::typed::Calc;
use eggress_ir::{Constant, Diagnostic, Symbol, Type};

use super::literal::{sign_extend, zero_extend};
use super::operand::{Operand, Term};
use super::operation::{Kind, Operation};
use super::scope::Scope;
use crate::Result;

/// Far more than any use of prefix data needs.
const MAX_PREFIX_BYTES: u64 = 1 << 16;

/// `plus - minus + offset`, modulo the width of its type.
#[derive(Default)]
pub struct Relocatable {
    pub plus: Option<Symbol>,
    pub minus: Option<Symbol>,
    pub offset: i64,
}

impl Relocatable {
    fn number(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    fn as_number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.offset)
    }

    fn negate(self) -> Self {
        Self { plus: self.minus, minus: self.plus, offset: self.offset.wrapping_neg() }
    }

    fn add(self, other: Self) -> Option<Self> {
        let (mut plus, mut minus) = ([self.plus, other.plus], [self.minus, other.minus]);
        for added in &mut plus {
            if let Some(subtracted) = minus.iter_mut().find(|subtracted| added.is_some() && *subtracted == added) {
                (*added, *subtracted) = (None, None);
            }
        }
        let single = |[a, b]: [Option<Symbol>; 2]| (a.is_none() || b.is_none()).then(|| a.or(b));
        Some(Self { plus: single(plus)?, minus: single(minus)?, offset: self.offset.wrapping_add(other.offset) })
    }
}

fn not_relocatable(operand: &Operand) -> Diagnostic {
    operand.span.unsupported("a constant that no relocation can express")
}

/// The bytes in memory of `constant`, which is the value of the prefix data `operand`.
pub fn plain_bytes(constant: &Constant, operand: &Operand) -> Result<Vec<u8>> {
    fn store(constant: &Constant, ty: &Type, place: &mut [u8]) -> Option<()> {
        let size = ty.store_size() as usize;
        match constant {
            Constant::Zero => {}
            Constant::Bits(bits) => place[..size].copy_from_slice(&bits.to_le_bytes()[..size]),
            Constant::Bytes(bytes) => place[..bytes.len()].copy_from_slice(bytes),
            Constant::Aggregate(members) if !matches!(ty, Type::Vector(_)) => {
                for (member, (ty, bit)) in members.iter().zip(ty.members()) {
                    store(member, &ty, &mut place[bit as usize / 8..])?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    if operand.ty.size() > MAX_PREFIX_BYTES {
        return Err(operand.span.limit(format!("prefix data is larger than the limit of {MAX_PREFIX_BYTES} bytes")));
    }
    let mut bytes = vec![0; operand.ty.size() as usize];
    let refusal = || operand.span.unsupported("prefix data that holds an address or a vector");
    store(constant, &operand.ty, &mut bytes).ok_or_else(refusal)?;
    Ok(bytes)
}

impl<'s> Scope<'_, 's> {
    pub fn initialiser(&self, operand: &Operand<'s>) -> Result<Constant> {
        Ok(match &operand.term {
            Term::Zero | Term::Undef => Constant::Zero,
            Term::Bits(limbs) if limbs.len() == 1 => Constant::Bits(limbs[0]),
            Term::Bits(limbs) => {
                let bytes = limbs.iter().flat_map(|limb| limb.to_le_bytes());
                Constant::Bytes(bytes.take(operand.ty.store_size() as usize).collect())
            }
            Term::Bytes(bytes) => Constant::Bytes(bytes.clone()),
            Term::Aggregate(members) => {
                Constant::Aggregate(members.iter().map(|member| self.initialiser(member)).collect::<Result<_>>()?)
            }
            Term::Splat(lane) => Constant::Aggregate(vec![self.initialiser(lane)?; operand.ty.member_count() as usize]),
            _ => {
                let Relocatable { plus, minus, offset } = self.relocatable(operand)?;
                match (plus, minus, operand.ty.bits()) {
                    (None, None, Some(bits)) => Constant::Bits(zero_extend(offset as u64, bits)),
                    (Some(symbol), None, Some(32 | 64)) => Constant::Address { symbol, offset },
                    (Some(symbol), Some(base), Some(8 | 16 | 32 | 64)) => Constant::Difference { symbol, base, offset },
                    _ => return Err(not_relocatable(operand)),
                }
            }
        })
    }

    /// A symbol and an offset from it.
    pub fn address(&self, operand: &Operand<'s>) -> Result<(Symbol, i64)> {
        match self.relocatable(operand)? {
            Relocatable { plus: Some(symbol), minus: None, offset } => Ok((symbol, offset)),
            _ => Err(operand.span.invalid("expected the address of a global")),
        }
    }

    /// A symbol, or `None` for a null pointer.
    pub fn optional_symbol(&self, operand: &Operand<'s>) -> Result<Option<Symbol>> {
        match self.relocatable(operand)? {
            Relocatable { plus, minus: None, offset: 0 } => Ok(plus),
            _ => Err(operand.span.invalid("expected a global or `null`")),
        }
    }

    /// The value of an integer or pointer constant of at most 64 bits.
    pub fn relocatable(&self, operand: &Operand<'s>) -> Result<Relocatable> {
        let bits = operand.ty.bits().filter(|&bits| bits <= 64 && operand.ty.as_value().is_int());
        let bits = bits.ok_or_else(|| not_relocatable(operand))?;
        let value = match &operand.term {
            Term::Local(_) => return Err(operand.span.invalid("expected a constant")),
            Term::Global(name) => {
                Relocatable { plus: Some(self.symbol(name, operand.span)?), ..Relocatable::default() }
            }
            Term::BlockAddress(names) => {
                let is_here = self
                    .item(&names.0, operand.span)
                    .map(|item| item.prototype().is_some() && !item.binding.elsewhere)?;
                operand.span.require(is_here, "a label must be in a function that this module defines")?;
                Relocatable { plus: Some(self.label(&names.0, &names.1)), ..Relocatable::default() }
            }
            Term::Operation(operation) => {
                let operands = operation.operands.iter().map(|operand| self.relocatable(operand));
                fold(operation, operands.collect::<Result<_>>()?).ok_or_else(|| not_relocatable(operand))?
            }
            _ => Relocatable::number(operand.literal().unwrap_or(0)),
        };
        Ok(Relocatable { offset: sign_extend(value.offset as u64, bits), ..value })
    }
}

fn fold(operation: &Operation, operands: Vec<Relocatable>) -> Option<Relocatable> {
    let mut operands = operands.into_iter();
    let first = operands.next()?;
    let from = operation.operands[0].ty.bits()?;
    match &operation.kind {
        Kind::Resize | Kind::Calc(Calc::Trunc) if operation.ty.bits()? <= from => Some(first),
        Kind::Resize | Kind::Calc(Calc::ZExt) => {
            Some(Relocatable::number(zero_extend(first.as_number()? as u64, from) as i64))
        }
        Kind::Calc(calc) => match calc.unflagged() {
            Calc::SExt => first.as_number().map(Relocatable::number),
            Calc::Add => first.add(operands.next()?),
            Calc::Sub => first.add(operands.next()?.negate()),
            Calc::Mul => Some(Relocatable::number(first.as_number()?.wrapping_mul(operands.next()?.as_number()?))),
            _ => None,
        },
        Kind::Address { scales, offset, .. } => {
            operands.zip(scales).try_fold(first.add(Relocatable::number(*offset))?, |sum, (index, &scale)| {
                sum.add(if scale == 1 { index } else { Relocatable::number(index.as_number()?.wrapping_mul(scale)) })
            })
        }
        _ => None,
    }
}
