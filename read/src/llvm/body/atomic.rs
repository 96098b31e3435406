//! Atomic operations.

use eggress_ir::Type;
use eggress_ir::typed::{Calc, Op, Ordering, Rmw};

use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::lexer::Token;

fn update(word: &str) -> Option<Rmw> {
    match word {
        "xchg" => Some(Rmw::Swap),
        "min" => Some(Rmw::SMin),
        "max" => Some(Rmw::SMax),
        "swap" | "smin" | "smax" => None,
        _ => Rmw::from_name(word),
    }
}

impl Translator<'_, '_> {
    fn ordering(&mut self) -> Result<Ordering> {
        // The scope of the whole system includes every narrower one.
        if self.parser.eat_word("syncscope") {
            self.parser.skip_group(Token::OpenParen);
        }
        let ordering = match self.parser.word {
            "unordered" | "monotonic" => Ordering::Relaxed,
            word => Ordering::from_name(word).ok_or_else(|| self.parser.expected("an ordering"))?,
        };
        self.parser.advance();
        Ok(ordering)
    }

    /// Parses the ordering of an access to a `ty`.
    pub fn atomic_ordering(&mut self, ty: &Type) -> Result<Ordering> {
        let whole = ty.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
        self.parser.span.require(whole, "an atomic access needs a scalar whose size in bytes is a power of two")?;
        self.ordering()
    }

    /// Parses an update's trailer, and says whether the object may be misaligned.
    fn is_misaligned(&mut self, ty: &Type) -> Result<bool> {
        Ok(self.parser.trailer()?.align.is_some_and(|align| align < ty.size()))
    }

    pub fn fence(&mut self) -> Result<()> {
        let ordering = self.ordering()?;
        self.out.effect(Op::Fence(ordering), &[]);
        Ok(())
    }

    pub(super) fn compare_exchange(&mut self) -> Result<Outcome> {
        self.parser.eat_word("weak");
        self.parser.eat_word("volatile");
        let address = self.pointer()?;
        let (expected, new) = (self.parser.next_operand()?, self.parser.next_operand()?);
        let ty = expected.ty.clone();
        expected.require_kind(ty.as_value().is_int(), "an integer or a pointer")?;
        new.require(&ty)?;
        let ordering = match (self.atomic_ordering(&ty)?, self.ordering()?) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (success, failure) => success.max(failure),
        };
        let misaligned = self.is_misaligned(&ty)?;
        let (expected, new) = (self.value(&expected)?, self.value(&new)?);
        let op = Op::CompareExchange { bits: self.out.lane_bits(expected), ordering, misaligned };
        let old = self.out.value(op, &[address, expected, new], ty.as_value());
        let exchanged = self.out.calc(Calc::Eq, &[old, expected]);
        let ty = Type::tuple([ty, Type::I1]);
        let result = self.out.value(Op::Pack, &[old, exchanged], ty.clone());
        Ok(self.outcome(ty, result))
    }

    pub(super) fn read_modify_write(&mut self) -> Result<Outcome> {
        self.parser.eat_word("volatile");
        let op = update(self.parser.word).ok_or_else(|| self.parser.expected("an atomic operation"))?;
        self.parser.advance();
        let (address, operand) = (self.pointer()?, self.parser.next_operand()?);
        let ty = operand.ty.as_value();
        match op {
            Rmw::Swap => {}
            _ if op.is_float() => operand.require_kind(ty.lane().is_float(), "a float")?,
            _ => operand.require_kind(operand.ty.is_int(), "an integer")?,
        }
        let (ordering, misaligned) = (self.atomic_ordering(&ty)?, self.is_misaligned(&ty)?);
        let (value, bits) = (self.value(&operand)?, ty.size() as u32 * 8);
        let old = self.out.value(Op::AtomicRmw { op, bits, ordering, misaligned }, &[address, value], ty);
        Ok(self.outcome(operand.ty, old))
    }
}
