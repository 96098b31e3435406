//! Stack objects, loads, stores and `va_arg`.

use eggress_ir::limits::TYPE_BYTES;
use eggress_ir::typed::{Access, Calc, Op, SlotData};
use eggress_ir::{ENTRY, Rank, Slot, Type, Value};
use hashbrown::HashMap;

use super::{Outcome, Translator};
use crate::Result;

use crate::llvm::lexer::Token;
use crate::llvm::literal::zero_extend;
use crate::llvm::operand::{Operand, Term};

/// What the source allocates on the stack.
#[derive(Default)]
pub struct Objects {
    /// By its address, each object's slot, unless it is allocated as the function runs.
    slots: HashMap<Value, Option<Slot>>,
    /// One of them is what the stack protector takes for an array.
    pub has_array: bool,
    /// A lifetime marker is on a pointer that may be to any of them.
    has_unclear_lifetime: bool,
}

impl<'s> Translator<'_, 's> {
    pub fn slot(&mut self, size: u64, align: u64) -> Slot {
        // Distinct objects have distinct addresses, even if they are empty.
        self.out.function.slots.push(SlotData::new(size.max(1), align))
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.out.value(Op::SlotAddress(slot), &[], self.out.word_type())
    }

    pub fn mark_lifetime(&mut self, marker: fn(Slot) -> Op, object: &Operand<'s>) -> Result<()> {
        let address = self.value(object)?;
        match self.objects.slots.get(&address) {
            Some(&Some(slot)) => self.out.effect(marker(slot), &[]),
            Some(None) => {}
            None => {
                self.objects.has_unclear_lifetime |=
                    self.blocks[self.current].reached && matches!(object.term, Term::Local(_))
            }
        }
        Ok(())
    }

    /// Without markers, every object lives as long as the function runs, which is always safe.
    pub fn finish_lifetimes(&mut self) {
        if self.objects.has_unclear_lifetime {
            self.out
                .function
                .blocks
                .values_mut()
                .for_each(|block| block.insts.retain(|inst| !inst.op.is_lifetime_marker()));
        }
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
        let (stride, rank) = (self.parser.stride(&ty), self.rank(&ty, fixed_count));
        self.objects.has_array |= rank != Rank::Plain;
        let fixed_size = fixed_count.and_then(|count| count.checked_mul(stride)).filter(|_| !ty.is_scalable());
        let slot =
            fixed_size.filter(|&size| size <= TYPE_BYTES && self.current == ENTRY).map(|size| self.slot(size, align));
        let address = if let Some(slot) = slot {
            self.out.function.slots[slot].rank = rank;
            self.slot_address(slot)
        } else {
            let mut size = if ty.is_scalable() { self.out.scaled(stride) } else { self.out.word(stride as i64) };
            if let Some(count) = &count {
                let count = self.value(count)?;
                let count = self.out.resize_to_word(count, false);
                size = self.out.calc(Calc::Mul, &[count, size]);
            }
            self.out.value(Op::Alloca(align), &[size], self.out.word_type())
        };
        self.objects.slots.insert(address, slot);
        self.provenance.own(address);
        Ok(self.outcome(self.parser.pointer_type(), address))
    }

    /// Parses what follows the operands of a load or a store.
    fn access(&mut self, ty: &Type, atomic: bool, volatile: bool) -> Result<Access> {
        let atomic = atomic.then(|| self.atomic_ordering(ty)).transpose()?;
        let trailer = self.parser.trailer()?;
        let mut aliasing = trailer.tbaa.map(|tag| self.tags.aliasing(self.parser, tag)).unwrap_or_default();
        aliasing.scopes = self.alias_scopes.inside(self.parser, trailer.scopes);
        aliasing.outside = self.alias_scopes.outside(self.parser, trailer.outside);
        Ok(Access { volatile, atomic, aliasing, ..Access::aligned(trailer.align.unwrap_or_else(|| ty.align())) })
    }

    pub(super) fn load(&mut self) -> Result<Outcome> {
        let (atomic, volatile) = (self.parser.eat_word("atomic"), self.parser.eat_word("volatile"));
        let ty = self.parser.value_type()?;
        self.parser.expect(Token::Comma)?;
        let address = self.pointer()?;
        let access = self.access(&ty, atomic, volatile)?;
        let value = self.out.load(ty.as_value(), address, access);
        Ok(self.outcome(ty, value))
    }

    pub fn store(&mut self) -> Result<()> {
        let (atomic, volatile) = (self.parser.eat_word("atomic"), self.parser.eat_word("volatile"));
        let operand = self.parser.typed_operand()?;
        let value = self.value(&operand)?;
        self.parser.expect(Token::Comma)?;
        let address = self.pointer()?;
        let access = self.access(&operand.ty, atomic, volatile)?;
        self.out.store(address, value, access);
        Ok(())
    }

    /// A `va_list` points to the next cell. A scalar of two cells starts at an even one.
    pub(super) fn variadic_argument(&mut self) -> Result<Outcome> {
        let list = self.pointer()?;
        self.parser.expect(Token::Comma)?;
        let (span, ty) = (self.parser.span, self.parser.value_type()?);
        let (word, cell_bytes) = (self.out.word_type(), self.parser.target.xlen().bytes());
        if ty.is_aggregate() || ty.is_scalable() || ty.size() > 2 * cell_bytes {
            return Err(self.parser.since(span).unsupported("`va_arg` of an aggregate or of more than two words"));
        }
        let (cell, size) = (Access::aligned(cell_bytes), ty.size().max(cell_bytes) as i64);
        let mut address = self.out.load(word, list, cell);
        if ty.size() > cell_bytes {
            address = self.out.calc_with(Calc::Add, address, size - 1);
            address = self.out.calc_with(Calc::And, address, -size);
        }
        let next = self.out.offset(address, size);
        self.out.store(list, next, cell);
        let value = self.out.load(ty.as_value(), address, cell);
        Ok(self.outcome(ty, value))
    }
}
