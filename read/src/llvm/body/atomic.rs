//! Atomic operations. Those that typed SSA lacks become a compare-and-exchange loop, and those on objects that are
//! misaligned or wider than a register call libatomic's generic functions.

use eggress_ir::typed::{Access, Calc, Effects, Op, Ordering, Rmw};
use eggress_ir::{Edge, Type, Value};

use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::lexer::Token;

/// `__ATOMIC_SEQ_CST`, which serves for every ordering.
const SEQUENTIALLY_CONSISTENT: i64 = 5;

/// What `atomicrmw` does to the old value.
#[derive(Clone, Copy)]
enum Update {
    Swap,
    Nand,
    Calc(Calc),
    /// A float minimum or maximum that propagates NaN.
    Extremum(Calc),
    IncrementWrapping,
    DecrementWrapping,
    SubtractIfPossible,
}

/// The update that a word names, and the operation that does it directly.
fn update(word: &str) -> Option<(Update, Option<Rmw>)> {
    Some(match word {
        "xchg" => (Update::Swap, Some(Rmw::Swap)),
        "nand" => (Update::Nand, Some(Rmw::Nand)),
        "min" => (Update::Calc(Calc::SMin), Some(Rmw::SMin)),
        "max" => (Update::Calc(Calc::SMax), Some(Rmw::SMax)),
        "add" | "sub" | "and" | "or" | "xor" | "umin" | "umax" | "fadd" | "fsub" | "fmin" | "fmax" | "usub_sat" => {
            (Update::Calc(Calc::from_name(word)?), Rmw::from_name(word))
        }
        "fminimum" => (Update::Extremum(Calc::FMin), None),
        "fmaximum" => (Update::Extremum(Calc::FMax), None),
        "uinc_wrap" => (Update::IncrementWrapping, None),
        "udec_wrap" => (Update::DecrementWrapping, None),
        "usub_cond" => (Update::SubtractIfPossible, None),
        _ => return None,
    })
}

/// Whether the machine can access the object atomically.
fn is_natural(ty: &Type, align: u64) -> bool {
    ty.size() <= align.min(8)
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

    pub fn fence(&mut self) -> Result<()> {
        let ordering = self.ordering()?;
        self.out.effect(Op::Fence(ordering), &[]);
        Ok(())
    }

    /// Calls `name(size, pointers..., orderings...)`.
    fn generic_atomic(&mut self, name: &str, ty: &Type, pointers: &[Value], orderings: usize) {
        let mut args = vec![self.out.word(ty.size() as i64)];
        args.extend(pointers);
        args.extend((0..orderings).map(|_| self.out.int(Type::I32, SEQUENTIALLY_CONSISTENT)));
        self.library_call(name, &args, None, Effects::Writes);
    }

    pub fn atomic_load(&mut self, ty: &Type, address: Value, access: Access) -> Value {
        if is_natural(ty, access.align.into()) {
            let bits = self.out.load(Type::Int(ty.size() as u32 * 8), address, access);
            return self.bitcast(bits, ty);
        }
        let buffer = self.temporary(ty.size(), ty.align());
        self.generic_atomic("__atomic_load", ty, &[address, buffer], 1);
        self.out.load(ty.clone(), buffer, Access::aligned(ty.align()))
    }

    pub fn atomic_store(&mut self, address: Value, value: Value, access: Access) {
        let ty = self.ty(value);
        if is_natural(&ty, access.align.into()) {
            let bits = self.integer_bits(value);
            self.out.store(address, bits, access);
        } else {
            let buffer = self.spill(value);
            self.generic_atomic("__atomic_store", &ty, &[address, buffer], 1);
        }
    }

    /// Returns the integer that was in memory.
    fn exchange_if_equal(&mut self, [address, expected, new]: [Value; 3], ordering: Ordering, align: u64) -> Value {
        let ty = self.ty(expected);
        if is_natural(&ty, align) {
            let bits = self.lane_bits(expected);
            return self.out.value(
                Op::CompareExchange { bits, ordering, misaligned: false },
                &[address, expected, new],
                ty,
            );
        }
        let (seen, new) = (self.spill(expected), self.spill(new));
        self.generic_atomic("__atomic_compare_exchange", &ty, &[address, seen, new], 2);
        self.out.load(ty.clone(), seen, Access::aligned(ty.align()))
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
        let align = self.parser.trailer()?.align.unwrap_or_else(|| ty.size());
        let (expected, new) = (self.value(&expected)?, self.value(&new)?);
        let old = self.exchange_if_equal([address, expected, new], ordering, align);
        let exchanged = self.out.calc(Calc::Eq, &[old, expected]);
        let ty = Type::tuple([ty, Type::I1]);
        let result = self.out.value(Op::Pack, &[old, exchanged], ty.clone());
        Ok(self.outcome(ty, result))
    }

    pub(super) fn read_modify_write(&mut self) -> Result<Outcome> {
        self.parser.eat_word("volatile");
        let word = self.parser.word;
        let (update, direct) = update(word).ok_or_else(|| self.parser.expected("an atomic operation"))?;
        self.parser.advance();
        let (address, operand) = (self.pointer()?, self.parser.next_operand()?);
        let ty = operand.ty.as_value();
        match update {
            Update::Swap => {}
            _ if word.starts_with('f') => operand.require_kind(ty.lane().is_float(), "a float")?,
            _ => operand.require_kind(operand.ty.is_int(), "an integer")?,
        }
        let ordering = self.atomic_ordering(&ty)?;
        let align = self.parser.trailer()?.align.unwrap_or_else(|| ty.size());
        let value = self.value(&operand)?;
        let old = match direct.filter(|_| is_natural(&ty, align) && !ty.is_aggregate()) {
            Some(op) => {
                let value = if op == Rmw::Swap { self.integer_bits(value) } else { value };
                let bits = self.lane_bits(value);
                self.out.value(
                    Op::AtomicRmw { op, bits, ordering, misaligned: false },
                    &[address, value],
                    self.ty(value),
                )
            }
            None => self.exchange_loop(update, address, value, ordering, align),
        };
        let old = self.bitcast(old, &ty);
        Ok(self.outcome(operand.ty, old))
    }

    /// Returns the old bits.
    fn exchange_loop(
        &mut self,
        update: Update,
        address: Value,
        operand: Value,
        ordering: Ordering,
        align: u64,
    ) -> Value {
        let ty = self.ty(operand);
        let bits = Type::Int(ty.size() as u32 * 8);
        // A torn guess only costs another round.
        let guess = self.out.load(bits.clone(), address, Access::aligned(align));
        let (again, done) = (self.out.function.add_block([bits]), self.out.function.add_block([]));
        self.out.jump(again, &[guess]);
        self.out.block = again;
        let expected = self.out.function.blocks[again].params[0];
        let old = self.bitcast(expected, &ty);
        let new = self.updated(update, old, operand);
        let new = self.integer_bits(new);
        let seen = self.exchange_if_equal([address, expected, new], ordering, align);
        let exchanged = self.out.calc(Calc::Eq, &[seen, expected]);
        self.out.branch(exchanged, Edge::new(done, Vec::new()), Edge::new(again, vec![seen]));
        self.out.block = done;
        seen
    }

    fn updated(&mut self, update: Update, old: Value, operand: Value) -> Value {
        match update {
            Update::Swap => operand,
            Update::Nand => {
                let both = self.out.calc(Calc::And, &[old, operand]);
                self.not(both)
            }
            Update::Calc(calc) => self.out.calc(calc, &[old, operand]),
            Update::Extremum(calc) => self.extremum(calc, old, operand),
            Update::IncrementWrapping => {
                let (below, next) = (self.out.calc(Calc::Ult, &[old, operand]), self.calc_with(Calc::Add, old, 1));
                let zero = self.zero(self.ty(old));
                self.select(below, next, zero)
            }
            // Zero wraps to the largest value, so one minimum serves both it and values past the bound.
            Update::DecrementWrapping => {
                let previous = self.calc_with(Calc::Sub, old, 1);
                self.out.calc(Calc::UMin, &[previous, operand])
            }
            Update::SubtractIfPossible => {
                let (below, rest) =
                    (self.out.calc(Calc::Ult, &[old, operand]), self.out.calc(Calc::Sub, &[old, operand]));
                self.select(below, old, rest)
            }
        }
    }
}
