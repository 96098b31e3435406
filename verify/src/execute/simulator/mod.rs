//! The simulator for machine IR. This file has control flow, calls and frames.
//!
//! Before `alloc`, operands are values, and only calls go through registers. Before `frame`, the simulator lays out the
//! slots and saves the callee-saved registers itself. After `frame` it does neither, and checks that the code did. At
//! every stage a call leaves junk in the registers that it clobbers, and stack that is given up is junk when next used.

mod operations;
mod vectors;

use std::rc::Rc;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Constraint, Function, Imm, Inst, Operand, SlotKind};
use eggress_ir::target::{Class, Extension, Opcode, Reg, RegSet, Target};
use eggress_ir::typed::{Call, Param, Place, Signature};
use eggress_ir::{Block, Body, ENTRY, Pass, Slot, Type, Value};
use smallvec::SmallVec;

pub use operations::Counts;

use super::convention::Registers;
use super::world::{Callee, World};
use super::{Stop, undefined};
use crate::meaning::{condition_holds, zero_extend};

const RESULT_REGISTERS: [Reg; 4] = [Reg::A0, Reg::A1, Reg::argument(Class::Float, 0), Reg::argument(Class::Float, 1)];

struct Frame<'m> {
    function: &'m Function,
    allocated: bool,
    framed: bool,
    values: SecondaryMap<Value, u64>,
    vectors: SecondaryMap<Value, Option<Rc<[u8]>>>,
    controls: vectors::Controls,
    /// It has the vector calling convention.
    keeps_vectors: bool,
    slots: SecondaryMap<Slot, u64>,
    /// The room for stack arguments at the bottom of a frame that the simulator laid out.
    outgoing: u64,
    block: Block,
    index: usize,
    /// The registers at entry. The callee-saved ones are canaries.
    entry: Registers,
}

impl<'m> Frame<'m> {
    fn inst(&self) -> &'m Inst {
        &self.function.blocks[self.block].insts[self.index]
    }

    fn take(&mut self, edge: usize) {
        let edge = &self.function.blocks[self.block].edges[edge];
        if !self.allocated {
            let args: SmallVec<[_; 8]> =
                edge.args.iter().map(|&arg| (self.values[arg], self.vectors[arg].clone())).collect();
            for (&param, arg) in self.function.blocks[edge.target].params.iter().zip(args) {
                (self.values[param], self.vectors[param]) = arg;
            }
        }
        (self.block, self.index) = (edge.target, 0);
    }
}

struct Simulator<'w, 'm> {
    world: &'w mut World<'m>,
    registers: &'w mut Registers,
    frame: Frame<'m>,
    callers: Vec<Frame<'m>>,
}

fn fixed(operand: &Operand) -> Option<Reg> {
    if let Constraint::Fixed(reg) = operand.constraint { Some(reg) } else { None }
}

/// A parameter that is all of a register or a cell.
fn in_place(target: Target, place: Place) -> Param {
    let ty = match place {
        Place::Reg(reg) if reg.class() == Class::Float && target.has(Extension::D) => Type::F64,
        Place::Reg(reg) if reg.class() == Class::Float => Type::F32,
        _ => target.word(),
    };
    Param { place: Some(place), ..ty.into() }
}

fn fixed_params(target: Target, inst: &Inst, defs: bool) -> impl Iterator<Item = Param> {
    let regs = inst.operands.iter().filter(move |operand| operand.is_def() == defs).filter_map(fixed);
    regs.filter(|&reg| reg != Reg::RA && reg != Reg::T1).map(move |reg| in_place(target, Place::Reg(reg)))
}

pub fn entry_signature(function: &Function) -> Signature {
    let target = function.target;
    let incoming = function.slots.values().filter(|slot| slot.kind == SlotKind::Incoming).map(|slot| slot.size).max();
    let offsets = (0..incoming.unwrap_or(0) as u32).step_by(target.xlen().bytes() as usize);
    let cells = offsets.map(|offset| in_place(target, Place::Stack(offset)));
    let first = |opcode| function.insts().find(|inst| inst.opcode == opcode).into_iter();
    Signature {
        params: first(Opcode::Receive).flat_map(|inst| fixed_params(target, inst, true)).chain(cells).collect(),
        results: first(Opcode::Ret).flat_map(|inst| fixed_params(target, inst, false)).collect(),
        ..Signature::default()
    }
}

/// The registers in which a call's results may come back.
fn result_registers(call: &Inst) -> SmallVec<[Reg; 4]> {
    match call.opcode {
        Opcode::Call => call.operands.iter().filter(|operand| operand.is_def()).filter_map(fixed).collect(),
        _ => RESULT_REGISTERS.into(),
    }
}

/// What a call instruction shows of its callee's signature.
fn call_site(target: Target, call: &Inst) -> Arc<Call> {
    let results = result_registers(call).into_iter().map(|reg| in_place(target, Place::Reg(reg))).collect();
    Arc::new(Signature { params: fixed_params(target, call, false).collect(), results, ..Signature::default() }.into())
}

fn return_address(depth: usize) -> u64 {
    0x1_0000 + 4 * depth as u64
}

/// Runs a function on these registers, and leaves its results in them.
pub fn call<'m>(world: &mut World<'m>, entry: &'m eggress_ir::Function, registers: &mut Registers) -> Result<(), Stop> {
    registers[Reg::RA] = return_address(0);
    let frame = start(world, entry, registers)?;
    let mut simulator = Simulator { world, registers, frame, callers: Vec::new() };
    while simulator.step()? {}
    Ok(())
}

fn start<'m>(
    world: &mut World<'m>,
    callee: &'m eggress_ir::Function,
    registers: &mut Registers,
) -> Result<Frame<'m>, Stop> {
    let Body::Machine(function) = &callee.body else {
        return Err(Stop::Unsupported("a module whose functions are at different stages".into()));
    };
    let [allocated, framed] = [Pass::Alloc, Pass::Frame].map(|pass| callee.header.passes.contains(pass));
    let (values, slots, entry) = (SecondaryMap::new(), SecondaryMap::new(), registers.clone());
    let (vectors, controls, keeps_vectors) =
        (SecondaryMap::new(), Default::default(), callee.header.attributes.vector_cc);
    let mut frame = Frame {
        function,
        allocated,
        framed,
        values,
        vectors,
        controls,
        keeps_vectors,
        slots,
        outgoing: 0,
        block: ENTRY,
        index: 0,
        entry,
    };
    let top = registers[Reg::SP];
    world.memory.set_sp(top)?;
    if !framed {
        let largest = |kind| function.slots.values().filter(|slot| slot.kind == kind).map(|slot| slot.size).max();
        let mut low = top - largest(SlotKind::VarArgs).unwrap_or(0);
        for (slot, data) in &function.slots {
            frame.slots[slot] = match data.kind {
                SlotKind::Incoming | SlotKind::Outgoing => top,
                SlotKind::VarArgs => top - data.size,
                SlotKind::Local | SlotKind::Spill => {
                    low = low.saturating_sub(data.size) / data.align * data.align;
                    low
                }
            };
        }
        frame.outgoing = largest(SlotKind::Outgoing).unwrap_or(0).next_multiple_of(16);
        registers[Reg::SP] = low.saturating_sub(frame.outgoing + 16) & !15;
        world.memory.set_sp(registers[Reg::SP])?;
    }
    Ok(frame)
}

impl Simulator<'_, '_> {
    fn target(&self) -> Target {
        self.frame.function.target
    }

    /// Stops as a machine does at an instruction that it lacks.
    fn require(&self, opcode: Opcode) -> Result<(), Stop> {
        let target = self.target();
        if target.has_opcode(opcode) && (opcode != Opcode::FcvtHD || target.has(Extension::D)) {
            return Ok(());
        }
        Err(Stop::Broken(format!("`{opcode}` is not an instruction of `{}`", target.isa)))
    }

    /// Executes one instruction, and says whether the run goes on.
    fn step(&mut self) -> Result<bool, Stop> {
        self.world.tick()?;
        let (inst, xlen) = (self.frame.inst(), self.target().xlen());
        self.require(inst.opcode)?;
        self.world.counts.add(inst);
        let uses = self.read_uses(inst)?;
        match (inst.opcode, &inst.imm) {
            (Opcode::J, _) => self.frame.take(0),
            (Opcode::Branch, &Imm::Cond(cond)) => {
                self.frame.take(usize::from(!condition_holds(xlen, cond, uses[0], uses[1])));
            }
            (Opcode::JumpIndirect, Imm::Labels(labels)) => self.frame.take(self.world.edge_to(labels, uses[0])?),
            (Opcode::JumpTable, Imm::Table(table)) => {
                let Some(&edge) = table.get(uses[0] as usize) else {
                    return undefined("an index is past the end of its jump table");
                };
                self.write_defs(inst, &[])?;
                self.frame.take(edge as usize);
            }
            (Opcode::Ret, _) => {
                self.leave(inst, &uses)?;
                return self.return_to_caller();
            }
            (Opcode::Call | Opcode::Invoke | Opcode::Tail, Imm::Call(site)) => {
                let address =
                    site.callee.as_ref().map_or_else(|| uses[uses.len() - 1], |name| self.world.address(name));
                return self.call(inst, address, &uses);
            }
            (Opcode::Unreachable, _) => return undefined("unreachable code is reached"),
            _ => {
                self.execute(inst, &uses)?;
                self.frame.index += 1;
            }
        }
        Ok(true)
    }

    /// Before allocation, puts the uses in their fixed registers.
    fn pass(&mut self, inst: &Inst, uses: &[u64]) {
        for (operand, &word) in inst.operands.iter().filter(|operand| !operand.is_def()).zip(uses) {
            match fixed(operand).filter(|_| !self.frame.allocated) {
                Some(group) if group.class().group().is_some() => {
                    self.write_group(&Operand::bare(group, operand.role), self.read_group(operand))
                }
                Some(reg) => self.registers[reg] = word,
                None => {}
            }
        }
    }

    /// Before allocation, takes the definitions from their fixed registers.
    fn receive(&mut self, inst: &Inst) {
        let allocated = self.frame.allocated;
        for operand in inst.operands.iter().filter(|operand| operand.is_def() && !allocated) {
            match operand.value.zip(fixed(operand)) {
                Some((_, group)) if group.class().group().is_some() => {
                    self.write_group(operand, self.registers.group(group).to_vec())
                }
                Some((value, reg)) => self.frame.values[value] = self.registers[reg],
                None => {}
            }
        }
    }

    /// Ends the frame, at a `ret` or a `tail`.
    fn leave(&mut self, inst: &Inst, uses: &[u64]) -> Result<(), Stop> {
        self.pass(inst, uses);
        let target = self.target();
        let float_bits = target.abi.float().map_or(64, |float| float.bits());
        for reg in target.callee_saved().iter().chain([Reg::RA, Reg::SP]) {
            let kept_bits = if reg.class() == Class::Float { float_bits } else { 64 };
            if self.frame.framed && zero_extend(self.registers[reg] ^ self.frame.entry[reg], kept_bits) != 0 {
                return Err(Stop::Broken(format!("{reg} is not restored")));
            }
            self.registers[reg] = self.frame.entry[reg];
        }
        for reg in RegSet::VECTORS_KEPT.iter().filter(|_| self.frame.keeps_vectors) {
            if self.frame.allocated && self.registers.group(reg) != self.frame.entry.group(reg) {
                return Err(Stop::Broken(format!("{reg} is not restored")));
            }
            self.registers.group_mut(reg).copy_from_slice(self.frame.entry.group(reg));
        }
        self.world.memory.set_sp(self.registers[Reg::SP])
    }

    fn call(&mut self, inst: &Inst, address: u64, uses: &[u64]) -> Result<bool, Stop> {
        let is_tail = inst.opcode == Opcode::Tail;
        if is_tail {
            self.leave(inst, uses)?;
        } else {
            self.pass(inst, uses);
            self.registers[Reg::RA] = return_address(self.callers.len() + 1);
        }
        if !self.registers[Reg::SP].is_multiple_of(16) {
            return Err(Stop::Broken("sp is not a multiple of 16 at a call".into()));
        }
        match self.world.callee(address)? {
            Callee::Defined(function) => {
                let caller = std::mem::replace(&mut self.frame, start(self.world, function, self.registers)?);
                self.callers.extend((!is_tail).then_some(caller));
            }
            Callee::Elsewhere(_) if inst.operands.iter().any(|operand| self.units(operand).is_some()) => {
                return Err(Stop::Unsupported("a vector that crosses the module's boundary".into()));
            }
            Callee::Elsewhere(symbol) => {
                let (may_throw, target) = (inst.opcode == Opcode::Invoke, self.target());
                let threw =
                    self.world.call_elsewhere(&symbol, self.registers, &|| call_site(target, inst), may_throw)?;
                if is_tail {
                    return self.return_to_caller();
                }
                self.resume(threw);
            }
        }
        Ok(true)
    }

    fn return_to_caller(&mut self) -> Result<bool, Stop> {
        let Some(caller) = self.callers.pop() else { return Ok(false) };
        self.frame = caller;
        self.resume(false);
        Ok(true)
    }

    /// Goes on after the current call.
    fn resume(&mut self, threw: bool) {
        let call = self.frame.inst();
        self.clobber(call.clobbers - result_registers(call).into_iter().collect());
        let results = call.operands.iter().filter(|operand| operand.is_def()).filter_map(|def| def.reg.or(fixed(def)));
        self.clobber_vectors(match &call.imm {
            // The results of an `invoke` are named only where they are received.
            _ if call.opcode == Opcode::Invoke && !threw => RegSet::VECTORS - RegSet::VECTORS_KEPT,
            Imm::Call(site) if site.vector_cc && !threw => results.collect::<RegSet>() | RegSet::VECTORS_KEPT,
            _ => results.collect(),
        });
        self.receive(call);
        if call.opcode == Opcode::Invoke {
            self.frame.take(threw.into());
        } else {
            self.frame.index += 1;
        }
    }

    fn clobber(&mut self, regs: RegSet) {
        for reg in (regs - RegSet::VECTORS).iter() {
            let junk = self.world.memory.junk.word();
            self.registers[reg] = self.held(reg.class(), junk);
        }
    }
}
