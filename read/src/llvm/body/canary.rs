//! `-fstack-protector`: a secret word just above each local array, checked before the function returns.
//!
//! Each canary is part of its array's slot, so it does not matter how the frame is laid out.

use eggress_ir::typed::{Access, Calc, Effects, Op, Tail};
use eggress_ir::{Block, ENTRY, Edge, Slot, Type, Value};

use super::Translator;
use crate::llvm::attributes::Protection;

const CANARY_BYTES: u64 = 8;

/// Volatile, so that no store is forwarded to the check.
const ACCESS: Access = Access { align: CANARY_BYTES as u32, volatile: true, atomic: None };

pub fn contains_array(ty: &Type) -> bool {
    match ty {
        Type::Array(_) => true,
        Type::Record(_) => ty.members().any(|(member, _)| contains_array(&member)),
        _ => false,
    }
}

impl Translator<'_, '_> {
    /// Runs on the finished body.
    pub fn add_canaries(&mut self) {
        let protection = self.prototype.attributes.protection;
        if protection == Protection::None {
            return;
        }
        let mut canaries = Vec::new();
        for slot in std::mem::take(&mut self.arrays) {
            let data = &mut self.out.function.slots[slot];
            let offset = data.size.next_multiple_of(CANARY_BYTES);
            (data.size, data.align) = (offset + CANARY_BYTES, data.align.max(CANARY_BYTES));
            canaries.push((slot, offset));
        }
        // Every slot lies between the dynamic area and the saved registers.
        let is_dynamic = self.out.function.insts().any(|inst| matches!(inst.op, Op::Alloca(_)));
        if canaries.is_empty() && (is_dynamic || protection == Protection::Always) {
            canaries.push((self.slot(CANARY_BYTES, CANARY_BYTES), 0));
        }
        if canaries.is_empty() {
            return;
        }

        self.out.block = ENTRY;
        let body = std::mem::take(&mut self.out.function.blocks[ENTRY].insts);
        let secret = self.secret();
        for &canary in &canaries {
            let address = self.canary_address(canary);
            self.out.store(address, secret, ACCESS);
        }
        self.out.function.blocks[ENTRY].insts.extend(body);

        let blocks = &self.out.function.blocks;
        let returns = |block: &Block| blocks[*block].insts.last().is_some_and(|inst| inst.op == Op::Return);
        for block in blocks.keys().filter(returns).collect::<Vec<_>>() {
            self.check_canaries(block, &canaries);
        }
    }

    fn secret(&mut self) -> Value {
        let address = self.out.value(Op::Address(self.scope.library_function("__stack_chk_guard")), &[], Type::I64);
        self.out.load(Type::I64, address, ACCESS)
    }

    fn canary_address(&mut self, (slot, offset): (Slot, u64)) -> Value {
        let start = self.slot_address(slot);
        self.out.offset(start, offset as i64)
    }

    /// Inserts the check before a block's return, or before the `musttail` call that stands for it.
    fn check_canaries(&mut self, block: Block, canaries: &[(Slot, u64)]) {
        let insts = &mut self.out.function.blocks[block].insts;
        let jump = insts.iter().position(|inst| inst.op.call().is_some_and(|call| call.tail == Tail::Must));
        let ending = insts.split_off(jump.unwrap_or(insts.len() - 1));
        self.out.block = block;
        let (secret, smashed) = (self.secret(), self.out.function.add_block([]));
        for &canary in canaries {
            let address = self.canary_address(canary);
            let found = self.out.load(Type::I64, address, ACCESS);
            let (intact, next) = (self.out.calc(Calc::Eq, &[found, secret]), self.out.function.add_block([]));
            self.out.branch(intact, Edge::new(next, Vec::new()), Edge::new(smashed, Vec::new()));
            self.out.block = next;
        }
        self.out.function.blocks[self.out.block].insts = ending;
        self.out.block = smashed;
        self.library_call("__stack_chk_fail", &[], None, Effects::Writes);
        self.out.effect(Op::Unreachable, &[]);
    }
}
