//! The machine instructions that do not change control flow.

use eggress_ir::machine::{Constraint, Imm, Inst, Location, Move, Operand, Origin, Role, SlotKind, Source};
use eggress_ir::rvv::Trait;
use eggress_ir::target::{Class, Effect, Opcode, Reg, RegSet};
use smallvec::SmallVec;

use super::Simulator;
use crate::execute::{Stop, assembly, undefined};
use crate::meaning::{boxed, eval_opcode, sign_extend, zero_extend};

/// What a run of machine code executed. A pseudo-instruction counts as one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All that ran.
    pub instructions: u64,
    /// The sum of [`Inst::cost`].
    pub cost: u64,
    /// Those that read memory.
    pub loads: u64,
    /// Those that wrote it.
    pub stores: u64,
    /// The loads and stores that touch the stack.
    pub stack_accesses: u64,
    /// Those that called.
    pub calls: u64,
    by_origin: [u64; Origin::ALL.len()],
}

impl Counts {
    /// Those that are there for one reason, such as spills.
    pub fn with_origin(&self, origin: Origin) -> u64 {
        self.by_origin[origin as usize]
    }

    pub(super) fn add(&mut self, inst: &Inst) {
        let is_mark =
            matches!(inst.opcode, Opcode::Receive | Opcode::Label | Opcode::LifetimeStart | Opcode::LifetimeEnd);
        let (effect, is_code) = (inst.opcode.info().effect, u64::from(!is_mark));
        self.instructions += is_code;
        self.by_origin[inst.origin as usize] += is_code;
        self.cost += u64::from(inst.cost());
        self.loads += u64::from(effect == Effect::Load || inst.rvv().is_some_and(|rvv| rvv.row.is(Trait::Loads)));
        self.stores += u64::from(effect == Effect::Store || inst.rvv().is_some_and(|rvv| rvv.row.is(Trait::Stores)));
        self.calls += u64::from(matches!(inst.imm, Imm::Call(_)));
    }
}

impl Simulator<'_, '_> {
    /// What a register of this class holds after it is given a word.
    pub(super) fn held(&self, class: Class, word: u64) -> u64 {
        let bits = self.target().register_bytes(class) as u32 * 8;
        if class == Class::Int { zero_extend(word, bits) } else { boxed(word, bits) }
    }

    pub(super) fn write(&mut self, operand: &Operand, word: u64) -> Result<(), Stop> {
        match (operand.reg, operand.value) {
            (Some(Reg::ZERO), _) | (None, None) => {}
            _ if self.units(operand).is_some() => {
                return Err(Stop::Unsupported("inline assembly with a vector operand".into()));
            }
            (Some(Reg::SP), _) => self.set_sp(self.held(Class::Int, word))?,
            (Some(reg), _) => self.registers[reg] = self.held(reg.class(), word),
            (None, Some(value)) => self.frame.values[value] = self.held(self.frame.function.values[value], word),
        }
        Ok(())
    }

    fn set_sp(&mut self, sp: u64) -> Result<(), Stop> {
        self.registers[Reg::SP] = sp;
        self.world.memory.set_sp(sp)
    }

    /// Reads the uses as the instruction would: after its early definitions, and a tied one from its result's register.
    pub(super) fn read_uses(&mut self, inst: &Inst) -> Result<SmallVec<[u64; 8]>, Stop> {
        for (index, early) in inst.operands.iter().enumerate().filter(|(_, operand)| operand.role == Role::EarlyDef) {
            if inst.operands.iter().all(|operand| operand.constraint != Constraint::Tied(index as u8)) {
                let junk = self.world.memory.junk.word();
                self.write(early, junk)?;
            }
        }
        let read = |operand: &Operand| {
            let tied =
                if let Constraint::Tied(def) = operand.constraint { inst.operands[def as usize].reg } else { None };
            match (tied.or(operand.reg), operand.value) {
                (Some(reg), _) if reg.class().group().is_some() => 0,
                (Some(reg), _) => self.registers[reg],
                (None, value) => value.map_or(0, |value| self.frame.values[value]),
            }
        };
        Ok(inst.operands.iter().filter(|operand| !operand.is_def()).map(read).collect())
    }

    /// Destroys the clobber set and writes the definitions. Those past `results` are scratch.
    pub(super) fn write_defs(&mut self, inst: &Inst, results: &[u64]) -> Result<(), Stop> {
        self.clobber(inst.clobbers);
        for (index, def) in inst.operands.iter().filter(|operand| operand.is_def()).enumerate() {
            let word = results.get(index).copied().unwrap_or_else(|| self.world.memory.junk.word());
            self.write(def, word)?;
        }
        Ok(())
    }

    pub(super) fn execute(&mut self, inst: &Inst, uses: &[u64]) -> Result<(), Stop> {
        let result = match (inst.opcode, &inst.imm) {
            (Opcode::Receive, _) => {
                self.receive(inst);
                return Ok(());
            }
            (_, Imm::Moves(moves)) => return self.parallel_move(moves),
            (_, &Imm::Vector(rvv)) => return self.vector(inst, rvv, uses),
            (Opcode::Asm, Imm::Asm(asm)) => {
                self.clobber_vectors(RegSet::VECTORS - inst.clobbers);
                let outputs = assembly::outputs(self.world, asm, uses)?;
                return self.write_defs(inst, &outputs);
            }
            (Opcode::Unimp, _) => return Err(Stop::Trapped),
            // After `frame`, the slots that share a place overwrite each other for real.
            (_, &Imm::Object(slot)) if !self.frame.framed => {
                return self.world.memory.scramble(self.frame.slots[slot], self.frame.function.slots[slot].size);
            }
            (Opcode::Fence | Opcode::Label | Opcode::LifetimeStart | Opcode::LifetimeEnd, _) => return Ok(()),
            (_, Imm::Ordering(_)) => self.atomic(inst.opcode, uses)?,
            (Opcode::Alloca, &Imm::Int(align)) => {
                let top = self.registers[Reg::SP] + self.frame.outgoing;
                let start = top.wrapping_sub(uses[0]) & !(align.max(16) as u64 - 1);
                self.set_sp(start.wrapping_sub(self.frame.outgoing))?;
                start
            }
            (Opcode::StackSave, _) => self.registers[Reg::SP],
            (Opcode::StackRestore | Opcode::Probe, _) => return self.set_sp(uses[0]),
            (Opcode::FrameAddress, _) => self.frame.entry[Reg::SP],
            (opcode, _) if opcode.info().effect == Effect::Store => {
                let (address, size) = self.access(inst, uses);
                self.world.memory.store(address, size, uses[0])?;
                return self.write_defs(inst, &[]);
            }
            _ => self.evaluate(inst, uses)?,
        };
        self.write_defs(inst, &[result])
    }

    /// The address that an instruction's immediate and base name.
    fn address(&mut self, imm: &Imm, base: Option<&u64>) -> u64 {
        let (base, offset) = match *imm {
            Imm::Symbol(ref symbol, offset) => (self.world.address(symbol), offset),
            Imm::Slot(slot, offset) if self.frame.function.slots[slot].kind == SlotKind::Outgoing => {
                (self.registers[Reg::SP], offset)
            }
            Imm::Slot(slot, offset) => (self.frame.slots[slot], offset),
            Imm::Int(offset) if let Some(&base) = base => (base, offset),
            _ => (0, 0),
        };
        self.world.memory.space.offset(base, offset)
    }

    /// The address and the size of a load or a store.
    fn access(&mut self, inst: &Inst, uses: &[u64]) -> (u64, u64) {
        let address = self.address(&inst.imm, uses.last());
        self.world.counts.stack_accesses += u64::from(self.world.memory.space.is_stack(address));
        (address, inst.opcode.access_bytes().map_or(0, u64::from))
    }

    /// The result of a pure instruction or a load.
    fn evaluate(&mut self, inst: &Inst, uses: &[u64]) -> Result<u64, Stop> {
        let opcode = inst.opcode;
        if opcode.info().effect != Effect::Load {
            return match inst.imm {
                Imm::Symbol(..) | Imm::Slot(..) => Ok(self.address(&inst.imm, None)),
                _ => eval_opcode(self.target().xlen(), opcode, &inst.imm, uses)
                    .ok_or_else(|| Stop::Unsupported(format!("`{opcode}`"))),
            };
        }
        let (address, size) = self.access(inst, uses);
        let word = match inst.imm {
            Imm::Pool(bits) => zero_extend(bits, size as u32 * 8),
            _ => self.world.memory.load(address, size)?,
        };
        Ok(match opcode {
            Opcode::Lb | Opcode::Lh | Opcode::Lw => sign_extend(word, size as u32 * 8),
            _ if opcode.info().defs[0] == Class::Float => boxed(word, size as u32 * 8),
            _ => word,
        })
    }

    fn atomic(&mut self, opcode: Opcode, uses: &[u64]) -> Result<u64, Stop> {
        use Opcode::*;
        let bits = if opcode.name().ends_with(".w") { 32 } else { 64 };
        let (size, exchanges) = (u64::from(bits / 8), matches!(opcode, CmpxchgW | CmpxchgD));
        let address = uses[if exchanges { 0 } else { 1 }];
        if !address.is_multiple_of(size) {
            return undefined("an atomic access is misaligned");
        }
        let (old, given) = (sign_extend(self.world.memory.load(address, size)?, bits), sign_extend(uses[0], bits));
        let new = match opcode {
            // The loop compares whole registers.
            _ if exchanges && self.held(Class::Int, old) != uses[1] => return Ok(old),
            _ if exchanges => uses[2],
            AmoaddW | AmoaddD => old.wrapping_add(given),
            AmoandW | AmoandD => old & given,
            AmoorW | AmoorD => old | given,
            AmoxorW | AmoxorD => old ^ given,
            AmominW | AmominD => (old as i64).min(given as i64) as u64,
            AmomaxW | AmomaxD => (old as i64).max(given as i64) as u64,
            AmominuW | AmominuD => old.min(given),
            AmomaxuW | AmomaxuD => old.max(given),
            _ => given,
        };
        self.world.memory.store(address, size, new)?;
        Ok(old)
    }

    fn parallel_move(&mut self, moves: &[Move]) -> Result<(), Stop> {
        let words = moves.iter().map(|part| self.read_source(part)).collect::<Result<SmallVec<[u64; 8]>, _>>()?;
        for (part, word) in moves.iter().zip(words) {
            match part.to {
                Location::Reg(reg) => self.registers[reg] = self.held(reg.class(), word),
                Location::Slot(slot) => {
                    self.world.memory.store(self.frame.slots[slot], self.moved_bytes(part), word)?
                }
            }
        }
        Ok(())
    }

    fn read_source(&mut self, part: &Move) -> Result<u64, Stop> {
        match &part.from {
            Source::At(Location::Reg(reg)) => Ok(self.registers[*reg]),
            Source::At(Location::Slot(slot)) => self.world.memory.load(self.frame.slots[*slot], self.moved_bytes(part)),
            Source::Remat(inst) => {
                self.require(inst.opcode)?;
                self.evaluate(inst, &[0; 4][..inst.operands.len() - 1])
            }
        }
    }

    /// As many as both ends hold.
    fn moved_bytes(&self, part: &Move) -> u64 {
        let bytes = |location| match location {
            Location::Reg(reg) => self.target().register_bytes(reg.class()),
            Location::Slot(slot) => self.frame.function.slots[slot].size.min(8),
        };
        if let Source::At(from) = part.from { bytes(from).min(bytes(part.to)) } else { bytes(part.to) }
    }
}
