//! The interpreter for typed SSA: the reference semantics. This file has control flow and calls.
//!
//! Before `callconv` a call passes values. After it, a call goes through the registers and stack cells that it names.

mod operations;
mod vectors;

use std::rc::Rc;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use eggress_ir::target::Reg;
use eggress_ir::typed::{Call, Extension, Function, Inst, Op, Param, Signature};
use eggress_ir::{Block, Body, ENTRY, Pass, Slot, Symbol, Type, Value};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::convention::Registers;
use super::world::{Callee, World, not_defined, refuse_scalable};
use super::{Image, Stop, undefined};
use crate::meaning::Datum;

struct Frame<'m> {
    function: &'m Function,
    /// If it has scalable vectors: the type of each value, with the lanes that those have on this machine.
    concrete: Option<Rc<PrimaryMap<Value, Type>>>,
    values: SecondaryMap<Value, Datum>,
    slots: SecondaryMap<Slot, u64>,
    block: Block,
    index: usize,
    /// The stack pointer to restore on return.
    base: u64,
    entry: Entry,
}

/// Where a function finds its stack arguments.
#[derive(Clone, Copy)]
struct Entry {
    sp: u64,
    /// The address of the first unnamed argument.
    unnamed: u64,
}

impl<'m> Frame<'m> {
    fn inst(&self) -> &'m Inst {
        &self.function.blocks[self.block].insts[self.index]
    }

    /// An operand on which control or an address depends.
    fn word(&self, value: Value) -> Result<u64, Stop> {
        self.values[value]
            .word()
            .map_or_else(|| undefined(format!("{value} is poison, and decides a branch or an address")), Ok)
    }

    fn assign(&mut self, names: &[Value], values: impl IntoIterator<Item = Datum>) {
        names.iter().zip(values).for_each(|(&name, value)| self.values[name] = value);
    }

    fn read(&self, names: &[Value]) -> SmallVec<[Datum; 4]> {
        names.iter().map(|&name| self.values[name].clone()).collect()
    }

    fn follow(&mut self, edge: usize, params: impl IntoIterator<Item = Datum>) {
        (self.block, self.index) = (self.function.blocks[self.block].edges[edge].target, 0);
        self.assign(&self.function.blocks[self.block].params, params);
    }

    fn take(&mut self, edge: usize) {
        self.follow(edge, self.read(&self.function.blocks[self.block].edges[edge].args));
    }

    /// Goes on after the current call.
    fn resume(&mut self, results: Vec<Datum>) {
        if matches!(self.inst().op, Op::Invoke(..)) {
            return self.follow(0, results);
        }
        self.assign(&self.inst().results, results);
        self.index += 1;
    }
}

struct Interpreter<'w, 'm> {
    world: &'w mut World<'m>,
    /// Whether the module has been through `callconv`.
    placed: bool,
    frames: Vec<Frame<'m>>,
    /// For each function that has run, the slots that hold no object at its entry.
    scoped_slots: HashMap<*const Function, Vec<Slot>>,
}

pub fn call_with_values<'m>(
    world: &mut World<'m>,
    entry: &'m eggress_ir::Function,
    args: &[Image],
) -> Result<Vec<Image>, Stop> {
    let mut interpreter = Interpreter { world, placed: false, frames: Vec::new(), scoped_slots: HashMap::new() };
    let function = interpreter.body(entry)?;
    let args = interpreter.world.decode(&function.signature.params, args);
    interpreter.call_defined(function, &function.signature, args)?;
    let results = interpreter.run()?;
    interpreter.images(&function.signature.results, &results)
}

pub fn call_with_registers<'m>(
    world: &mut World<'m>,
    entry: &'m eggress_ir::Function,
    registers: &mut Registers,
) -> Result<(), Stop> {
    let base = world.memory.sp();
    let mut interpreter = Interpreter { world, placed: true, frames: Vec::new(), scoped_slots: HashMap::new() };
    let function = interpreter.body(entry)?;
    interpreter.receive(function, registers, base)?;
    let results = interpreter.run()?;
    let results = interpreter.images(&function.signature.results, &results)?;
    world.plan(&function.signature)?.reply(&mut world.memory, registers, &results)
}

impl<'m> Interpreter<'_, 'm> {
    fn body(&self, function: &'m eggress_ir::Function) -> Result<&'m Function, Stop> {
        match &function.body {
            Body::Typed(body) if function.header.passes.contains(Pass::CallConv) == self.placed => Ok(body),
            _ => Err(Stop::Unsupported("a module whose functions are at different stages".into())),
        }
    }

    fn images(&mut self, params: &[Param], values: &[Datum]) -> Result<Vec<Image>, Stop> {
        let image = |(param, value): (&Param, &Datum)| match value {
            // The extension of poison is poison, so the compiled code could not keep the promise.
            Datum::Poison if param.extension != Extension::None && !self.placed => {
                undefined("poison is passed where the convention asks for an extended integer")
            }
            _ => Ok(self.world.image(&param.ty, value)),
        };
        params.iter().zip(values).map(image).collect()
    }

    fn frame(&mut self) -> &mut Frame<'m> {
        self.frames.last_mut().expect("a function is running")
    }

    fn push(&mut self, function: &'m Function, args: Vec<Datum>, base: u64, entry: Entry) -> Result<(), Stop> {
        let values = SecondaryMap::with_capacity(function.values.len());
        let vectors = self.world.memory.vectors;
        let has_scalable = self.world.memory.has_vectors && function.values.values().any(Type::holds_scalable);
        let concrete = has_scalable.then(|| Rc::new(function.values.values().map(|ty| vectors.concrete(ty)).collect()));
        let mut frame =
            Frame { function, concrete, values, slots: SecondaryMap::new(), block: ENTRY, index: 0, base, entry };
        // Even a function with no slots takes stack, so endless recursion ends.
        self.world.memory.push(0, 16)?;
        for (slot, data) in &function.slots {
            frame.slots[slot] = self.world.memory.push(data.size, data.align)?;
        }
        let started = |inst: &Inst| if let Op::LifetimeStart(slot) = inst.op { Some(slot) } else { None };
        for &slot in
            &*self.scoped_slots.entry(function).or_insert_with(|| function.insts().filter_map(started).collect())
        {
            self.world.memory.set_alive(frame.slots[slot], false)?;
        }
        frame.assign(function.params(), args);
        self.frames.push(frame);
        Ok(())
    }

    /// Starts a function whose arguments lie where the convention puts them.
    fn receive(&mut self, function: &'m Function, registers: &Registers, base: u64) -> Result<(), Stop> {
        let (plan, memory) = (self.world.plan(&function.signature)?, &mut self.world.memory);
        let images = plan.arguments(memory, registers)?;
        let unnamed = if function.signature.named.is_some() { plan.unnamed(memory, registers)? } else { 0 };
        let args = self.world.decode(&function.signature.params, &images);
        self.push(function, args, base, Entry { sp: registers[Reg::SP], unnamed })
    }

    fn call_defined(&mut self, function: &'m Function, site: &Signature, args: Vec<Datum>) -> Result<(), Stop> {
        let (base, own) = (self.world.memory.sp(), &function.signature);
        let agree =
            |own: &[Param], site: &[Param]| own.len() <= site.len() && own.iter().zip(site).all(|(a, b)| a.ty == b.ty);
        if !(self.placed || agree(&own.params, &site.params) && agree(&site.results, &own.results)) {
            return undefined("a call does not have its callee's types");
        }
        if !self.placed && own.named.is_none() {
            return self.push(function, args, base, Entry { sp: base, unnamed: 0 });
        }
        let images = self.images(&site.params, &args)?;
        let registers = self.world.plan(site)?.send(&mut self.world.memory, &images)?;
        self.receive(function, &registers, base)
    }

    /// The results, or the exception if it throws.
    fn call_elsewhere(
        &mut self,
        symbol: &Symbol,
        call: &Arc<Call>,
        args: &[Datum],
        may_throw: bool,
    ) -> Result<Result<Vec<Datum>, [u64; 2]>, Stop> {
        refuse_scalable(&call.signature)?;
        let images = self.images(&call.signature.params, args)?;
        let world = &mut *self.world;
        let outcome = if self.placed || world.routine(symbol).is_some() {
            let (base, plan) = (world.memory.sp(), world.plan(&call.signature)?);
            let sent = plan.send(&mut world.memory, &images)?;
            let mut registers = sent.clone();
            let threw = world.call_elsewhere(symbol, &mut registers, &|| call.clone(), may_throw)?;
            let outcome = if threw {
                Err([registers[Reg::A0], registers[Reg::A1]])
            } else {
                Ok(plan.results(&mut world.memory, &sent, &registers)?)
            };
            world.memory.set_sp(base)?;
            outcome
        } else {
            let outside = world.outside.as_mut().ok_or_else(|| not_defined(symbol))?;
            let source = outside.describe(symbol, &|| call.clone())?;
            outside.call(&mut world.memory, symbol, &source, images, may_throw)?
        };
        Ok(outcome.map(|results| self.world.decode(&call.signature.results, &results)))
    }

    fn call(&mut self, inst: &Inst, call: &Arc<Call>) -> Result<(), Stop> {
        let frame = self.frames.last().expect("a function is running");
        let mut args = frame.read(&inst.args[1..]).into_vec();
        let address = if let Op::CallMethod(_) = inst.op {
            let Some(method) = frame.values[inst.args[0]].bits() else { return undefined("a call of a poison method") };
            let (space, memory) = (self.world.memory.space, &mut self.world.memory);
            let (pointer, adjustment) = (space.wrap(method as u64), (method >> space.xlen.bits()) as i64);
            let this = space.offset(frame.word(inst.args[1])?, adjustment);
            args[0] = Datum::Narrow(this);
            if pointer % 2 == 0 {
                pointer
            } else {
                let table = memory.load_word(this)?;
                memory.load_word(space.offset(table, pointer as i64 - 1))?
            }
        } else {
            frame.word(inst.args[0])?
        };
        match self.world.callee(address)? {
            Callee::Defined(function) => self.call_defined(self.body(function)?, &call.signature, args)?,
            Callee::Elsewhere(symbol) => match self.call_elsewhere(&symbol, call, &args, inst.op.is_terminator())? {
                Ok(results) => self.frame().resume(results),
                Err(exception) => self.frame().follow(1, exception.map(Datum::Narrow)),
            },
        }
        Ok(())
    }

    /// Hands a callee's results to its caller.
    fn deliver(&mut self, callee: &Signature, mut results: Vec<Datum>) -> Result<(), Stop> {
        if self.placed {
            let site = &self.frame().inst().op.call().expect("a caller is at its call").signature;
            let images = self.images(&callee.results, &results)?;
            let (sender, receiver) = (self.world.plan(callee)?, self.world.plan(site)?);
            let memory = &mut self.world.memory;
            let mut registers = Registers::junk(memory);
            sender.reply(memory, &mut registers, &images)?;
            let images = receiver.results(memory, &registers, &registers)?;
            results = self.world.decode(&site.results, &images);
        }
        self.frame().resume(results);
        Ok(())
    }

    /// Runs until the first frame returns, and gives its results.
    fn run(&mut self) -> Result<Vec<Datum>, Stop> {
        loop {
            self.world.tick()?;
            let frame = self.frames.last_mut().expect("a function is running");
            let inst = frame.inst();
            match &inst.op {
                Op::Jump => frame.take(0),
                Op::Branch => frame.take(usize::from(frame.word(inst.args[0])? == 0)),
                Op::Switch(cases) => {
                    let key = frame.word(inst.args[0])?;
                    frame
                        .take(cases.binary_search_by_key(&key, |case| case.0).map_or(0, |case| cases[case].1 as usize));
                }
                Op::JumpTable(table) => match table.get(frame.word(inst.args[0])? as usize) {
                    Some(&edge) => frame.take(edge as usize),
                    None => return undefined("an index is past the end of its jump table"),
                },
                Op::JumpIndirect(labels) => frame.take(self.world.edge_to(labels, frame.word(inst.args[0])?)?),
                Op::Return => {
                    let (results, signature) = (frame.read(&inst.args).into_vec(), &frame.function.signature);
                    operations::release(self.world, frame.base)?;
                    self.frames.pop();
                    if self.frames.is_empty() {
                        return Ok(results);
                    }
                    self.deliver(signature, results)?;
                }
                Op::Call(call) | Op::CallMethod(call) | Op::Invoke(call, _) => self.call(inst, call)?,
                Op::Unreachable => return undefined("unreachable code is reached"),
                Op::Trap => return Err(Stop::Trapped),
                _ => {
                    operations::execute(self.world, frame, &inst.op, inst)?;
                    frame.index += 1;
                }
            }
        }
    }
}
