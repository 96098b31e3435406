//! The straight-line statements of a machine function.

use std::sync::Arc;

use eggress_ir::machine::{CallSite, Constraint, Imm, Inst, Operand, Role, SlotData, SlotKind};
use eggress_ir::target::{Class, Cond, Extension, Opcode, Reg, RegSet};
use eggress_ir::typed::Ordering;
use eggress_ir::{AsmInput, Landing, Symbol, Value};

use super::{Cell, Maker, SP, ZERO, argument_registers, has_floats};
use crate::generate::asm;

pub(super) fn call_site(landing: Option<Arc<Landing>>) -> Imm {
    Imm::Call(Arc::new(CallSite {
        callee: Some(Symbol::external("outside")),
        returns_twice: false,
        vector_cc: false,
        landing,
        kcfi: None,
    }))
}

impl Maker {
    pub(super) fn simple(&mut self, amount: u8) {
        match self.dice.below(if self.tiny { 31 } else { 40 }) {
            0..15 => self.arithmetic(),
            15..19 => {
                let class = self.class();
                let value = self.offered(class);
                self.constant(value);
            }
            19..23 => self.select(),
            23..27 => self.assembly(),
            27..31 => self.call(amount),
            31..34 => self.new_cell(),
            34..37 => self.access_cell(),
            37 => self.stack_parameter(),
            38 if self.function.target.has(Extension::A) => self.compare_exchange(),
            _ => self.dynamic_stack(),
        }
    }

    fn arithmetic(&mut self) {
        use Opcode::*;
        let target = self.function.target;
        let floats = match target.register_bytes(Class::Float) {
            _ if !has_floats(target) => &[][..],
            4 => &[FaddS, FsubS, FmaddS, FnegS, FmvXW, FcvtSW, FltS],
            _ => &[FaddD, FsubD, FmaddD, FnegD, FmvXD, FcvtDW, FltD],
        };
        let all = [Add, Add, Sub, Sub, Xor, Mul, Addw, Sltu, Mv].iter().chain(floats);
        let opcode = self.dice.choose(&all.copied().filter(|&opcode| target.has_opcode(opcode)).collect::<Vec<_>>());
        let uses = self.pick_all(opcode.info().uses);
        let result = Operand::def(self.offered(opcode.info().defs[0]));
        self.emit(opcode, [result].into_iter().chain(uses.into_iter().map(Operand::using)), Imm::None);
    }

    fn select(&mut self) {
        let class = self.class();
        let (a, b) = (self.integer_operand(), if self.tiny { ZERO } else { self.integer_operand() });
        let [then, otherwise] = [(); 2].map(|()| Operand::using(self.pick(class)));
        let operands = [Operand::def(self.offered(class)), a, b, then, otherwise.tied(0)];
        let condition = Imm::Cond(self.dice.choose(Cond::ALL));
        self.emit(if class == Class::Int { Opcode::Select } else { Opcode::Fselect }, operands, condition);
    }

    fn assembly(&mut self) {
        let asm = asm::random(&mut self.dice, self.registers.spare, has_floats(self.function.target));
        let input = |&input| {
            let operand = Operand::using(self.pick(asm::input_class(&asm, input)));
            match input {
                AsmInput::Any(_) => operand,
                AsmInput::Fixed(reg) => operand.fixed(reg),
                AsmInput::Tied(output) => operand.tied(output),
            }
        };
        let inputs: Vec<Operand> = asm.inputs.iter().map(input).collect();
        let mut operands = Vec::new();
        for output in &asm.outputs {
            let role = if output.early { Role::EarlyDef } else { Role::Def };
            let constraint = output.fixed.map_or(Constraint::Any, Constraint::Fixed);
            operands.push(Operand::new(self.offered(output.class), role, constraint));
        }
        operands.extend(inputs);
        let clobbers = asm.clobbers;
        self.push(Inst::new(Opcode::Asm, operands, Imm::Asm(Arc::new(asm))).with_clobbers(clobbers));
    }

    /// Picks arguments, and stores one on the stack now and then.
    pub(super) fn arguments(&mut self, amount: u8) -> Vec<Operand> {
        if self.dice.percent(20) && amount > 3 && !self.tiny {
            let (value, slot) = (self.pick(Class::Int), self.argument_slot(SlotKind::Outgoing));
            self.emit(self.transfers(Class::Int).store, [Operand::using(value), SP], Imm::Slot(slot, 16));
        }
        let classes = self.classes(amount);
        let args = self.pick_all(&classes);
        self.in_argument_registers(&args)
    }

    pub(super) fn call(&mut self, amount: u8) {
        let (indirect, sparing, results) = (self.dice.percent(15), self.dice.percent(15), self.dice.below(3));
        let mut uses = self.arguments(amount);
        let mut site = call_site(None);
        if indirect {
            let callee = self.fresh(Class::Int);
            self.emit(Opcode::LaGot, [Operand::def(callee)], Imm::Symbol(Symbol::external("outside"), 0));
            uses.truncate(3);
            uses.push(Operand::using(callee));
            site = Imm::Call(Arc::default());
        }
        let result_regs: Vec<Reg> = argument_registers(self.classes(results as u8)).collect();
        // A callee in the same module may be known to spare some registers.
        let caller_saved = self.function.target.caller_saved();
        let spared: RegSet = caller_saved.iter().filter(|_| sparing && self.dice.percent(50)).collect();
        let written: RegSet = result_regs.iter().copied().chain([Reg::RA, Reg::T1]).collect();
        let defs: Vec<_> = result_regs.iter().map(|&reg| Operand::def(self.offered(reg.class())).fixed(reg)).collect();
        let call = Inst::new(Opcode::Call, defs.into_iter().chain(uses), site);
        self.push(call.with_clobbers((caller_saved - spared) | written));
    }

    /// The base operand and the offset of a cell.
    fn place(cell: Cell) -> (Operand, Imm) {
        match cell {
            Cell::InSlot(slot, offset) => (SP, Imm::Slot(slot, offset)),
            Cell::Behind(pointer) => (Operand::using(pointer), Imm::Int(0)),
        }
    }

    /// Writes as much of a new cell as any load reads.
    fn initialise(&mut self, cell: Cell) {
        let target = self.function.target;
        let is_float_wider = has_floats(target) && target.register_bytes(Class::Float) > target.xlen().bytes();
        self.store(cell, if is_float_wider { Class::Float } else { Class::Int });
    }

    fn store(&mut self, cell: Cell, class: Class) {
        let (base, offset) = Self::place(cell);
        let value = Operand::using(self.pick(class));
        self.emit(self.transfers(class).store, [value, base], offset);
    }

    fn load(&mut self, cell: Cell) {
        let (class, (base, offset)) = (self.class(), Self::place(cell));
        let value = Operand::def(self.offered(class));
        self.emit(self.transfers(class).load, [value, base], offset);
    }

    fn new_cell(&mut self) {
        let size = self.dice.choose(&[8, 8, 16, 64, 2040, 5000]);
        let align = self.dice.choose(&[8, 8, 8, 16, 64]);
        let slot = self.function.slots.push(SlotData::new(SlotKind::Local, size, align));
        let mut cell = Cell::InSlot(slot, self.dice.choose(&[0, size as i64 - 8]));
        if self.dice.percent(50) {
            let (pointer, (base, offset)) = (self.fresh(Class::Int), Self::place(cell));
            self.emit(Opcode::Addi, [Operand::def(pointer), base], offset);
            cell = Cell::Behind(pointer);
        }
        self.initialise(cell);
        self.cells.add(&mut self.dice, cell);
    }

    fn access_cell(&mut self) {
        match self.cells.pick(&mut self.dice, |_| true) {
            Some(cell) if self.dice.percent(75) => self.load(cell),
            Some(cell) => {
                let class = self.class();
                self.store(cell, class);
            }
            None => self.new_cell(),
        }
    }

    fn stack_parameter(&mut self) {
        let slot = self.argument_slot(SlotKind::Incoming);
        self.load(Cell::InSlot(slot, 8));
    }

    fn compare_exchange(&mut self) {
        let [address, scratch] = [(); 2].map(|()| self.fresh(Class::Int));
        self.emit(Opcode::Lla, [Operand::def(address)], Imm::Symbol(self.output.clone(), 0));
        let [expected, new] = [(); 2].map(|()| self.pick(Class::Int));
        let defs = [self.offered(Class::Int), scratch].map(Operand::early_def);
        let operands = defs.into_iter().chain([address, expected, new].map(Operand::using));
        let opcode =
            if self.function.target.has_opcode(Opcode::CmpxchgD) { Opcode::CmpxchgD } else { Opcode::CmpxchgW };
        self.emit(opcode, operands, Imm::Ordering(Ordering::SeqCst));
    }

    fn dynamic_stack(&mut self) {
        let [mark, size, pointer]: [Value; 3] = [(); 3].map(|()| self.fresh(Class::Int));
        let (scoped, align) = (self.dice.percent(50), self.dice.choose(&[16, 16, 64]));
        if scoped {
            self.emit(Opcode::StackSave, [Operand::def(mark)], Imm::None);
        }
        self.emit(Opcode::Li, [Operand::def(size)], Imm::Int(32));
        self.emit(Opcode::Alloca, [Operand::def(pointer), Operand::using(size)], Imm::Int(align));
        self.initialise(Cell::Behind(pointer));
        if scoped {
            self.load(Cell::Behind(pointer));
            self.emit(Opcode::StackRestore, [Operand::using(mark)], Imm::None);
        } else {
            self.cells.add(&mut self.dice, Cell::Behind(pointer));
        }
    }
}
