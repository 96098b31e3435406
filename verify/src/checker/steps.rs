//! Reads the instructions as steps on locations. An added instruction counts for what it does, whatever its origin says.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::machine::{Function, Imm, Inst, Origin};
use eggress_ir::target::{Effect, Opcode, Reg, RegSet, Target};
use eggress_ir::{Block, Value};

use super::address::{Address, Base, BlockEntries, Known, Registers, STACK_ALIGN};
use super::layout::Layout;
use super::location::{Location, Widths};
use super::program::Program;
use super::{Fault, Graph, Site, Violation, constraints, lifetimes};

#[derive(Clone, Copy)]
pub enum Step {
    Copy {
        to: Location,
        from: Location,
    },
    /// Three of these swap two registers.
    Xor {
        to: Reg,
        from: [Reg; 2],
    },
    Constant(Reg, i64),
    Define(Reg, Value),
    Clobber(RegSet),
    /// The location holds anything.
    Spoil(Location),
    /// The registers hold what an `invoke` or an `asm_goto` left in them.
    Deliver(RegSet),
    /// The stack grew over these cells, so they hold anything.
    Grow {
        from: Address,
        to: Address,
    },
    Receive(Reg, Value),
    Use(Reg, Value),
    /// The function is left, so the callee-saved registers and `ra` must be as they were.
    Leave,
}

pub struct Steps {
    pub widths: Widths,
    list: Vec<(Step, u32)>,
    ranges: SecondaryMap<Block, Range<usize>>,
    cells: BTreeMap<Address, Location>,
    /// The values that are integer constants.
    pub integers: SecondaryMap<Value, Option<i64>>,
}

impl Steps {
    /// A block's steps, each with the index of its instruction.
    pub fn of(&self, block: Block) -> &[(Step, u32)] {
        &self.list[self.ranges[block].clone()]
    }

    pub fn location_count(&self) -> usize {
        Location::cell(self.cells.len()).index()
    }

    /// The cells that a move of the stack pointer from `from` down to `to` may uncover.
    pub fn uncovered(&self, from: Address, to: Address) -> impl Iterator<Item = Location> + '_ {
        let start = if from.base == to.base { to } else { Address { base: Base::Entry, offset: i64::MIN } };
        let near = self.cells.range(start..).take_while(move |(cell, _)| from.base != to.base || **cell < from);
        near.filter(move |(cell, _)| !from.at_most(**cell)).flat_map(|(_, &cell)| self.widths.cell_halves(cell))
    }
}

struct Reader<'f> {
    target: Target,
    steps: Steps,
    program: Program<'f>,
    layout: Layout<'f>,
    site: Site,
    /// The stack pointer after the program's last instruction. Nothing of the program lies below it.
    floor: Option<Address>,
}

pub fn read(
    before: Option<&Function>,
    after: &Function,
    graph: &Graph,
    entries: &BlockEntries,
) -> Result<Steps, Violation> {
    let program = Program::new(before, after);
    let mut integers = SecondaryMap::new();
    for (value, inst) in program.constants.iter() {
        if let Some(Inst { opcode: Opcode::Li, imm: Imm::Int(integer), .. }) = inst {
            integers[value] = Some(*integer);
        }
    }
    let mut reader = Reader {
        target: after.target,
        steps: Steps {
            widths: Widths::of(after.target),
            list: Vec::new(),
            ranges: SecondaryMap::new(),
            cells: BTreeMap::new(),
            integers,
        },
        program,
        layout: Layout::new(before.unwrap_or(after)),
        site: Site { block: graph.order[0], index: 0 },
        floor: None,
    };
    for &block in &graph.order {
        let registers = entries[block].clone().expect("the addresses reach every reached block");
        reader.block(after, block, registers).map_err(|fault| reader.site.violation(fault))?;
    }
    lifetimes::check(after, graph, &reader.layout.finish()?)?;
    Ok(reader.steps)
}

impl Reader<'_> {
    fn push(&mut self, step: Step) {
        self.steps.list.push((step, self.site.index));
    }

    fn block(&mut self, function: &Function, block: Block, mut registers: Registers) -> Result<(), Fault> {
        let start = self.steps.list.len();
        self.program.start_block(block);
        self.floor = registers.sp();
        let insts = &function.blocks[block].insts;
        for (index, inst) in insts.iter().enumerate() {
            self.site = Site { block, index: index as u32 };
            if (inst.opcode.info().effect == Effect::Terminator) != (index + 1 == insts.len()) {
                return Err(Fault::Changed("the block does not end at its terminator"));
            }
            constraints::check(function, inst)?;
            let is_added = inst.origin != Origin::Program
                && inst.opcode != Opcode::Vector
                && inst.operands.iter().all(|operand| operand.value.is_none());
            if is_added {
                self.added(inst, &registers)?;
            } else {
                self.own(inst, &registers)?;
            }
            let old_sp = registers.sp();
            registers.step(inst);
            if registers.sp() != old_sp {
                self.moved_sp(old_sp, registers.sp())?;
            }
            if !is_added {
                self.floor = registers.sp();
            }
        }
        self.steps.ranges[block] = start..self.steps.list.len();
        self.program.end_block()
    }

    fn moved_sp(&mut self, from: Option<Address>, to: Option<Address>) -> Result<(), Fault> {
        let to = to.ok_or(Fault::StackPointer("takes an unknown value"))?;
        if !to.is_multiple_of(STACK_ALIGN) {
            return Err(Fault::StackPointer("is not a multiple of 16"));
        }
        if let Some(from) = from.filter(|from| !from.at_most(to)) {
            self.push(Step::Grow { from, to });
        }
        Ok(())
    }

    /// An instruction of the program, or a rematerialisation.
    fn own(&mut self, inst: &Inst, registers: &Registers) -> Result<(), Fault> {
        if let Some((slot, start)) = self.program.next(inst, registers)? {
            self.layout.slot(slot, start, registers.sp(), self.site)?;
        }
        let operands =
            || inst.operands.iter().filter_map(|operand| Some((operand.is_def(), operand.reg?, operand.value)));
        for (is_def, reg, value) in operands() {
            if let (false, Some(value)) = (is_def, value) {
                self.push(Step::Use(reg, value));
            }
        }
        if !matches!(inst.opcode, Opcode::Receive | Opcode::Ret | Opcode::Tail) {
            self.layout.runs_with(registers.sp());
        }
        let mut clobbers = inst.clobbers;
        match inst.opcode {
            Opcode::Ret | Opcode::Tail if registers.sp() != Some(Address::ENTRY) => {
                return Err(Fault::StackPointer("is not as it was at entry"));
            }
            Opcode::Ret | Opcode::Tail => self.push(Step::Leave),
            Opcode::Call | Opcode::Invoke if registers.sp().is_none() => {
                return Err(Fault::StackPointer("differs between the paths to this call"));
            }
            Opcode::Call | Opcode::Invoke => {
                clobbers.insert(Reg::RA);
                for reg in self.steps.widths.half_kept.iter() {
                    self.push(Step::Spoil(Location::from(reg).other_half()));
                }
            }
            _ => {}
        }
        let delivers = matches!(inst.opcode, Opcode::Invoke | Opcode::AsmGoto);
        if !clobbers.is_empty() {
            self.push(if delivers { Step::Deliver(clobbers) } else { Step::Clobber(clobbers) });
        }
        for (_, reg, value) in operands().filter(|&(is_def, reg, _)| is_def && reg != Reg::ZERO) {
            self.push(match value {
                Some(value) if inst.opcode == Opcode::Receive => Step::Receive(reg, value),
                Some(value) => Step::Define(reg, value),
                None if delivers => Step::Deliver(RegSet::of(reg)),
                None => Step::Clobber(RegSet::of(reg)),
            });
        }
        Ok(())
    }

    /// An instruction on bare registers, which must do nothing that the program could see.
    fn added(&mut self, inst: &Inst, registers: &Registers) -> Result<(), Fault> {
        let info = inst.opcode.info();
        let classes = inst.operands.iter().filter_map(|operand| Some(operand.reg?.class()));
        if !classes.eq(info.defs.iter().chain(info.uses).copied()) || !inst.clobbers.is_empty() {
            return Err(Fault::Changed("an added instruction has the wrong operands"));
        }
        let reg = |index: usize| inst.operands[index].reg.expect("the constraints are checked");
        let transfers = inst.operands.first().map(|_| self.target.transfers(reg(0).class()));
        let step = match (inst.opcode, registers.result(inst)) {
            (opcode, _) if transfers.is_some_and(|whole| [whole.load, whole.store].contains(&opcode)) => {
                return self.transfer(reg(0), inst, registers);
            }
            (Opcode::Probe, limit) => {
                let lowers =
                    matches!((limit, registers.sp()), (Some(Known::Stack(to)), Some(from)) if to.at_most(from));
                return if lowers { Ok(()) } else { Err(Fault::StackPointer("is not lowered by a probe")) };
            }
            _ if info.effect != Effect::Pure => return Err(Fault::Changed("an instruction with an effect was added")),
            _ if reg(0) == Reg::ZERO => return Ok(()),
            (opcode, _)
                if matches!(opcode, Opcode::FmvXD | Opcode::FmvDX)
                    || transfers.is_some_and(|whole| whole.copy == opcode) =>
            {
                let widths = self.steps.widths;
                widths
                    .halves(reg(0))
                    .zip(widths.halves(reg(1)))
                    .for_each(|(to, from)| self.push(Step::Copy { to, from }));
                return Ok(());
            }
            (Opcode::Xor, _) => Step::Xor { to: reg(0), from: [reg(1), reg(2)] },
            (_, Some(Known::Constant(integer))) => Step::Constant(reg(0), integer),
            _ => Step::Clobber(RegSet::of(reg(0))),
        };
        self.push(step);
        Ok(())
    }

    /// A load or a store of all of `reg`.
    fn transfer(&mut self, reg: Reg, inst: &Inst, registers: &Registers) -> Result<(), Fault> {
        let address = registers.address(inst).filter(|address| !address.is_dynamic());
        let address = address.ok_or(Fault::Cell("has no fixed stack address"))?;
        if !registers.sp().is_some_and(|sp| sp.at_most(address)) {
            return Err(Fault::Cell("is below the stack pointer"));
        }
        if !address.is_multiple_of(self.target.register_bytes(reg.class()) as i64) {
            return Err(Fault::Cell("is misaligned"));
        }
        let widths = self.steps.widths;
        if inst.origin == Origin::Frame && reg == Reg::ZERO {
            // A probe may fall in a slot's place, so long as the slot cannot have been used yet.
            let end = address.plus(self.target.xlen().bytes() as i64);
            if !self.floor.is_some_and(|floor| end.at_most(floor)) {
                return Err(Fault::Changed("a probe falls on stack that is in use"));
            }
            self.push(Step::Grow { from: end, to: address });
            return Ok(());
        }
        for (half, part) in widths.halves(reg).enumerate() {
            let cell = self.cell(address.plus(half as i64 * widths.cell_bytes));
            let cell = if half == 0 { cell } else { cell.other_half() };
            if inst.opcode.info().effect == Effect::Store {
                self.push(Step::Copy { to: cell, from: part });
                if !widths.wide.is_empty() {
                    self.push(Step::Spoil(cell.other_half()));
                }
            } else if reg != Reg::ZERO {
                self.push(Step::Copy { to: part, from: cell });
            }
        }
        Ok(())
    }

    fn cell(&mut self, address: Address) -> Location {
        let next = Location::cell(self.steps.cells.len());
        *self.steps.cells.entry(address).or_insert_with(|| {
            self.layout.cell(address, self.steps.widths.cell_bytes, self.site);
            next
        })
    }
}
