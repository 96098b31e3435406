//! Writes parameters, calls and returns as machine IR, from the places that `callconv` gave them.

use std::sync::Arc;

use egg::Id;
use eggress_ir::machine::{CallSite, Imm, Inst, Operand, SlotData, SlotKind};
use eggress_ir::target::{Class, Opcode, Reg, RegSet};
use eggress_ir::typed::{Calc, Call, Op, Param, Place, Tail};
use eggress_ir::{ENTRY, Slot, Value};

use super::effect::access_opcodes;
use super::writer::{SP, Writer};
use crate::Error;
use crate::graph::{Effect, Kind, Step};

/// What the function keeps of its state at entry.
#[derive(Default)]
pub struct Entry {
    /// The `a` registers after the named parameters, with their values.
    unnamed: Vec<(Reg, Value)>,
    /// Where the first unnamed argument lies.
    varargs: Option<(Slot, i64)>,
    return_address: Option<Value>,
    /// The frame must outlive each call, though the source may not say so: clang marks a call `tail` even if it gets a
    /// `va_list` or the frame's address.
    keeps_frame: bool,
    incoming: Option<Slot>,
    outgoing: Option<Slot>,
}

fn register(param: &Param) -> Option<Reg> {
    if let Some(Place::Reg(reg)) = param.place { Some(reg) } else { None }
}

impl Writer<'_> {
    /// Defines the current block's parameters that arrive in fixed places.
    pub fn receive(&mut self) {
        if self.block == ENTRY {
            return self.receive_arguments();
        }
        let arrivals = std::mem::take(&mut self.arrivals[self.block]);
        let params = self.body.blocks[self.block].params.iter().zip(arrivals);
        let operands: Vec<_> = params.map(|(&param, reg)| Operand::def(self.define(param)).fixed(reg)).collect();
        if !operands.is_empty() {
            self.emit(Opcode::Receive, operands, Imm::None);
        }
    }

    fn receive_arguments(&mut self) {
        let (body, signature, target) = (self.body, &self.body.signature, self.function.target);
        let word = target.xlen().bytes();
        let has = |test: fn(&Op) -> bool| {
            body.blocks.values().flat_map(|block| &block.effects).any(|effect| test(&effect.op))
        };
        let params = || body.blocks[ENTRY].params.iter().copied().zip(&signature.params);
        let in_registers = params().filter_map(|(id, param)| Some((register(param)?, id)));
        let mut received: Vec<(Reg, Value)> = in_registers.map(|(reg, id)| (reg, self.define(id))).collect();
        let starts_varargs = has(|op| *op == Op::VarArgs);
        if starts_varargs
            || (signature.named.is_some() && has(|op| op.call().is_some_and(|call| call.tail == Tail::Must)))
        {
            let named = received.iter().filter(|(reg, _)| reg.class() == Class::Int).count() as u8;
            self.entry.unnamed =
                (named..8).map(|n| (Reg::argument(Class::Int, n), self.function.values.push(Class::Int))).collect();
        }
        self.entry.keeps_frame = starts_varargs
            || has(|op| {
                matches!(op, Op::FrameAddress | Op::EntryStack) || op.call().is_some_and(|call| call.returns_twice)
            });
        self.entry.return_address = has(|op| *op == Op::ReturnAddress).then(|| self.function.values.push(Class::Int));
        received
            .extend(self.entry.unnamed.iter().copied().chain(self.entry.return_address.map(|value| (Reg::RA, value))));
        self.emit(Opcode::Receive, received.into_iter().map(|(reg, value)| Operand::def(value).fixed(reg)), Imm::None);

        if starts_varargs && self.entry.unnamed.is_empty() {
            let named = signature.stack_bytes(target.xlen());
            self.entry.varargs = Some((self.stack_area(SlotKind::Incoming, named.into()), named.into()));
        } else if starts_varargs {
            let area = self.function.slots.push(SlotData::new(
                SlotKind::VarArgs,
                self.entry.unnamed.len() as u64 * word,
                word,
            ));
            for (index, (_, value)) in self.entry.unnamed.clone().into_iter().enumerate() {
                let cell = Imm::Slot(area, index as i64 * word as i64);
                self.emit(target.transfers(Class::Int).store, [Operand::using(value), SP], cell);
            }
            self.entry.varargs = Some((area, 0));
        }
        for (id, param) in params() {
            if let (Some(Place::Stack(offset)), true) = (param.place, self.schedule.is_live(body, id)) {
                let (area, result) =
                    (self.stack_area(SlotKind::Incoming, u64::from(offset) + word), Operand::def(self.define(id)));
                self.emit(access_opcodes(&param.ty).0, [result, SP], Imm::Slot(area, offset.into()));
            }
        }
    }

    /// The function's one slot of this kind, grown to hold `bytes`.
    fn stack_area(&mut self, kind: SlotKind, bytes: u64) -> Slot {
        let area = if kind == SlotKind::Incoming { &mut self.entry.incoming } else { &mut self.entry.outgoing };
        let slot = *area.get_or_insert_with(|| self.function.slots.push(SlotData::new(kind, 0, 16)));
        self.function.slots[slot].size = self.function.slots[slot].size.max(bytes);
        slot
    }

    /// `VarArgs`, `EntryStack` and `ReturnAddress`.
    pub fn read_entry(&mut self, effect: &Effect) {
        let place = match effect.op {
            Op::VarArgs => self.entry.varargs,
            Op::EntryStack => Some((self.stack_area(SlotKind::Incoming, 0), 0)),
            _ => None,
        };
        match (place, self.entry.return_address) {
            (Some((area, offset)), _) => {
                let result = Operand::def(self.define(effect.results[0]));
                self.emit(Opcode::Addi, [result, SP], Imm::Slot(area, offset));
            }
            (.., address) => {
                self.values.define(effect.results[0], address.expect("the entry has received it"), self.block)
            }
        }
    }

    pub fn call(&mut self, effect: &Effect, rest: &[Step]) -> Result<(), Error> {
        let call = effect.op.call().expect("the effect is a call");
        let landing = if let Op::Invoke(_, landing) = &effect.op { Some(landing.clone()) } else { None };
        let is_tail = landing.is_none() && self.is_tail_call(call, effect, rest)?;
        let params = || effect.args[1..].iter().copied().zip(&call.signature.params);
        for (arg, param) in params() {
            if let Some(Place::Stack(offset)) = param.place {
                let end = u64::from(offset) + self.function.target.xlen().bytes();
                let area = self.stack_area(if is_tail { SlotKind::Incoming } else { SlotKind::Outgoing }, end);
                self.emit(access_opcodes(&param.ty).1, [self.read(arg), SP], Imm::Slot(area, offset.into()));
            }
        }
        let in_registers = params().filter_map(|(arg, param)| Some((arg, register(param)?)));
        let mut uses: Vec<Operand> = in_registers.map(|(arg, reg)| self.argument(arg).fixed(reg)).collect();
        if call.tail == Tail::Must && call.signature.named.is_some() {
            // A variadic thunk passes on whatever it was given.
            let taken: RegSet = call.signature.params.iter().filter_map(register).collect();
            let unnamed = self.entry.unnamed.iter().filter(|(reg, _)| !taken.contains(*reg));
            uses.extend(unnamed.map(|&(reg, value)| Operand::using(value).fixed(reg)));
        }
        let callee = match &self.schedule.node(self.body, effect.args[0]).kind {
            Kind::Op(Op::Address(symbol)) if symbol.tls.is_none() => Some(symbol.clone()),
            _ => {
                let address = Operand::using(self.values.get(effect.args[0], self.block));
                uses.push(if is_tail { address.fixed(Reg::T1) } else { address });
                None
            }
        };
        let results: Vec<Reg> = call.signature.results.iter().filter_map(register).collect();
        let (opcode, mut operands) = if is_tail {
            (Opcode::Tail, Vec::new())
        } else if landing.is_some() {
            let edges = &self.body.flow.weighted[self.block].edges;
            (self.arrivals[edges[0].target], self.arrivals[edges[1].target]) = (results, vec![Reg::A0, Reg::A1]);
            (Opcode::Invoke, Vec::new())
        } else {
            (
                Opcode::Call,
                effect.results.iter().zip(results).map(|(&id, reg)| Operand::def(self.define(id)).fixed(reg)).collect(),
            )
        };
        operands.extend(uses);
        let kcfi = call.kcfi.filter(|_| callee.is_none());
        let site = Imm::Call(Arc::new(CallSite {
            callee,
            returns_twice: call.returns_twice,
            landing,
            kcfi,
            vector_cc: call.vector_cc,
        }));
        self.push(Inst::new(opcode, operands, site).with_clobbers(if is_tail {
            RegSet::EMPTY
        } else {
            self.function.target.caller_saved()
        }));
        Ok(())
    }

    fn is_tail_call(&self, call: &Call, effect: &Effect, rest: &[Step]) -> Result<bool, Error> {
        let own = &self.body.signature;
        let mut effects = rest.iter().filter_map(|step| if let Step::Effect(next) = step { Some(*next) } else { None });
        let next = effects.find(|next| !next.op.is_lifetime_marker());
        let returned = next.filter(|next| next.op == Op::Return).map(|next| &next.args);
        // The callee's stack arguments go where this function's own lie.
        let fits =
            call.signature.stack_bytes(self.function.target.xlen()) <= own.stack_bytes(self.function.target.xlen());
        if call.tail == Tail::Must {
            let refusal = || {
                Error::Unsupported(
                    "a `musttail` call that needs more stack than its caller got, or that no return follows".into(),
                )
            };
            return if fits && returned.is_some() { Ok(true) } else { Err(refusal()) };
        }
        let passes_on = |(index, &value): (usize, &Id)| {
            let node = self.schedule.node(self.body, value);
            let value =
                if matches!(node.calc(), Some(Calc::AssumeSExt | Calc::AssumeZExt)) { node.args[0] } else { value };
            effect.results.get(index).is_some_and(|&result| self.body.find(result) == self.body.find(value))
                && call.signature.results[index].place == own.results[index].place
        };
        let allowed = call.tail == Tail::May && fits && !self.entry.keeps_frame;
        Ok(allowed && returned.is_some_and(|values| values.iter().enumerate().all(passes_on)))
    }

    pub fn ret(&mut self, values: &[Id]) {
        let registers = self.body.signature.results.iter().filter_map(register);
        let operands: Vec<_> =
            values.iter().zip(registers).map(|(&value, reg)| self.argument(value).fixed(reg)).collect();
        self.emit(Opcode::Ret, operands, Imm::None);
    }
}
