//! Stack objects, loads, stores and `va_arg`.

use eggress_ir::limits::TYPE_BYTES;
use eggress_ir::typed::{Access, Calc, Op, SlotData};
use eggress_ir::{ENTRY, Slot, Type, Value};

use super::canary::contains_array;
use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::attributes::Protection;
use crate::llvm::lexer::Token;
use crate::llvm::literal::zero_extend;

/// The size of one argument in a variadic function's list.
pub const CELL_BYTES: u64 = 8;

impl Translator<'_, '_> {
    pub fn slot(&mut self, size: u64, align: u64) -> Slot {
        // Distinct objects have distinct addresses, even if they are empty.
        self.out.function.slots.push(SlotData::new(size.max(1), align))
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.out.value(Op::SlotAddress(slot), &[], Type::I64)
    }

    /// The address of a fresh slot.
    pub fn temporary(&mut self, size: u64, align: u64) -> Value {
        let slot = self.slot(size, align);
        self.slot_address(slot)
    }

    /// The address of a fresh slot that holds `value`.
    pub fn spill(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let address = self.temporary(ty.size(), ty.align());
        self.out.store(address, value, Access::aligned(ty.align()));
        address
    }

    /// Parses `ptr %p`.
    pub fn pointer(&mut self) -> Result<Value> {
        let pointer = self.parser.typed_operand()?;
        pointer.require(&self.parser.pointer_type())?;
        self.value(&pointer)
    }

    pub(super) fn alloca(&mut self) -> Result<Outcome> {
        if let word @ ("inalloca" | "swifterror") = self.parser.word {
            return Err(self.parser.span.unsupported(format!("`{word}`")));
        }
        let ty = self.parser.object_type()?;
        let counted = self.parser.token == Token::Comma
            && self.parser.detour(self.parser.span.end, |parser| parser.word.starts_with('i'));
        let count = counted.then(|| self.parser.next_operand()).transpose()?;
        let align = self.parser.trailer()?.align.unwrap_or_else(|| ty.align());
        let fixed_count = match &count {
            Some(count) => {
                count.require_kind(count.ty.is_int(), "an integer")?;
                count.literal().zip(count.ty.bits()).map(|(count, bits)| zero_extend(count as u64, bits))
            }
            None => Some(1),
        };
        let fixed_size = fixed_count.and_then(|count| count.checked_mul(ty.size()));
        let address = if let Some(size @ ..=TYPE_BYTES) = fixed_size.filter(|_| self.current == ENTRY) {
            let slot = self.slot(size, align);
            if self.prototype.attributes.protection != Protection::None && (count.is_some() || contains_array(&ty)) {
                self.arrays.push(slot);
            }
            self.slot_address(slot)
        } else {
            let mut size = self.out.word(ty.size() as i64);
            if let Some(count) = &count {
                let count = self.value(count)?;
                let count = self.resize(count, 64, false);
                size = self.out.calc(Calc::Mul, &[count, size]);
            }
            self.out.value(Op::Alloca(align), &[size], Type::I64)
        };
        Ok(self.outcome(self.parser.pointer_type(), address))
    }

    /// Parses what follows the operands of a load or a store.
    fn access(&mut self, ty: &Type, atomic: bool, volatile: bool) -> Result<Access> {
        let atomic = atomic.then(|| self.atomic_ordering(ty)).transpose()?;
        let align = self.parser.trailer()?.align.unwrap_or_else(|| ty.align());
        Ok(Access { volatile, atomic, ..Access::aligned(align) })
    }

    pub(super) fn load(&mut self) -> Result<Outcome> {
        let (atomic, volatile) = (self.parser.eat_word("atomic"), self.parser.eat_word("volatile"));
        let ty = self.parser.value_type()?;
        self.parser.expect(Token::Comma)?;
        let address = self.pointer()?;
        let access = self.access(&ty, atomic, volatile)?;
        let value = match atomic {
            true => self.atomic_load(&ty.as_value(), address, access),
            false => self.out.load(ty.as_value(), address, access),
        };
        Ok(self.outcome(ty, value))
    }

    pub fn store(&mut self) -> Result<()> {
        let (atomic, volatile) = (self.parser.eat_word("atomic"), self.parser.eat_word("volatile"));
        let operand = self.parser.typed_operand()?;
        let value = self.value(&operand)?;
        self.parser.expect(Token::Comma)?;
        let address = self.pointer()?;
        let access = self.access(&operand.ty, atomic, volatile)?;
        match atomic {
            true => self.atomic_store(address, value, access),
            false => self.out.store(address, value, access),
        }
        Ok(())
    }

    /// A `va_list` points to the next cell. A scalar of two cells starts at an even one.
    pub(super) fn variadic_argument(&mut self) -> Result<Outcome> {
        let list = self.pointer()?;
        self.parser.expect(Token::Comma)?;
        let (span, ty) = (self.parser.span, self.parser.value_type()?);
        if ty.is_aggregate() || ty.size() > 2 * CELL_BYTES {
            return Err(self.parser.since(span).unsupported("`va_arg` of an aggregate or a very wide integer"));
        }
        let (cell, size) = (Access::aligned(CELL_BYTES), ty.size().max(CELL_BYTES) as i64);
        let mut address = self.out.load(Type::I64, list, cell);
        if ty.size() > CELL_BYTES {
            address = self.calc_with(Calc::Add, address, size - 1);
            address = self.calc_with(Calc::And, address, -size);
        }
        let next = self.out.offset(address, size);
        self.out.store(list, next, cell);
        let value = self.out.load(ty.as_value(), address, cell);
        Ok(self.outcome(ty, value))
    }
}
