//! Random machine functions, as `select` would leave them, with every kind of operand constraint.

mod flow;
mod simple;

use eggress_ir::machine::{Function, Imm, Inst, Operand, Role, SlotData, SlotKind};
use eggress_ir::target::{Class, Opcode, Reg, Target, Transfers};
use eggress_ir::{Block, BlockData, Body, Constant, ENTRY, Float, Header, Module, Pass, Slot, Symbol, Type};
use eggress_ir::{Unwinding, Value};
use quickcheck::{Arbitrary, Gen};

use super::recipe::Statement;
use super::scope::Scope;
use super::{Case, ENTRY_NAME, RegisterFile, local_symbol, variable};
use crate::meaning::sign_extend;
use crate::{Dice, Targets};

/// A machine function that ends, and whose behaviour depends on no address.
#[derive(Clone, Debug)]
pub struct MachineProgram(Statement);

impl Arbitrary for MachineProgram {
    fn arbitrary(source: &mut Gen) -> Self {
        Self(Statement::arbitrary(source))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        Box::new(self.0.shrinks().into_iter().map(Self))
    }
}

impl MachineProgram {
    /// The program, on any machine.
    pub fn build(&self) -> Case {
        self.build_for(Targets::default())
    }

    /// The program, on one of these machines.
    pub fn build_for(&self, targets: Targets) -> Case {
        self.build_as(false, targets)
    }

    fn build_as(&self, tiny: bool, targets: Targets) -> Case {
        let mut dice = self.0.dice();
        let target = targets.draw(&mut dice);
        let registers = if tiny {
            RegisterFile::new(&mut dice, target, TINY_REGISTERS, 0)
        } else {
            RegisterFile::random(&mut dice, target)
        };
        let other = if has_floats(target) { &[Class::Float] } else { &[Class::Int] };
        let results = dice.choose(&[&[Class::Int][..], other, &[Class::Int, Class::Int], &[]]);
        let mut maker = Maker {
            function: Function { target, ..Function::default() },
            block: ENTRY,
            dice,
            registers,
            tiny,
            results,
            values: Scope::default(),
            cells: Scope::default(),
            output: local_symbol("shown"),
            shown: 0,
        };
        maker.add_block(&[]);
        maker.receive_parameters(self.0.amount);
        maker.body(&self.0.bodies[0], 0, Maker::result_values, |maker, results| maker.ret(&results));
        maker.function.compact();

        let mut header = Header::new(local_symbol(ENTRY_NAME));
        header.passes = [Pass::Abi, Pass::CallConv, Pass::Legalize, Pass::Select].into_iter().collect();
        if maker.function.insts().any(|inst| inst.opcode == Opcode::Invoke) {
            header.unwinding = Some(Unwinding { personality: Symbol::external("personality"), types: Vec::new() });
        }
        let module = Module {
            target,
            globals: vec![variable(maker.output, Type::array(Type::I64, maker.shown + 1), Constant::Zero)],
            functions: vec![eggress_ir::Function { header, body: Body::Machine(maker.function) }],
            ..Module::default()
        };
        Case { module, registers: registers.all, seed: self.0.seed }
    }
}

/// A [`MachineProgram`] with three registers of each class, small enough for an exhaustive search.
#[derive(Clone, Debug)]
pub struct TinyProgram(MachineProgram);

const TINY_REGISTERS: usize = 3;
const TINY_AMOUNT: u8 = 2;
/// The search gives up on many functions that are longer.
const TINY_INSTRUCTIONS: usize = 18;

impl Arbitrary for TinyProgram {
    fn arbitrary(source: &mut Gen) -> Self {
        loop {
            let program = Self(MachineProgram::arbitrary(source));
            if program.build().instructions() <= TINY_INSTRUCTIONS {
                return program;
            }
        }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        Box::new(self.0.shrink().map(Self))
    }
}

impl TinyProgram {
    /// The program, on any machine.
    pub fn build(&self) -> Case {
        self.build_for(Targets::default())
    }

    /// The program, on one of these machines.
    pub fn build_for(&self, targets: Targets) -> Case {
        self.0.build_as(true, targets)
    }
}

/// Eight bytes of the stack that have been written.
#[derive(Clone, Copy)]
enum Cell {
    InSlot(Slot, i64),
    Behind(Value),
}

struct Maker {
    function: Function,
    block: Block,
    /// The current statement's.
    dice: Dice,
    registers: RegisterFile,
    /// Keeps to few live values, and to the instructions that need few registers and no slot.
    tiny: bool,
    results: &'static [Class],
    values: Scope<Value>,
    cells: Scope<Cell>,
    /// The array in which values are shown, and how much of it is taken.
    output: Symbol,
    shown: u64,
}

const ZERO: Operand = Operand::bare(Reg::ZERO, Role::Use);
const SP: Operand = Operand::bare(Reg::SP, Role::Use);

/// The argument registers in the order of `classes`, which has at most eight of each.
fn argument_registers(classes: impl IntoIterator<Item = Class>) -> impl Iterator<Item = Reg> {
    classes.into_iter().scan([0, 0], |next, class| {
        next[class.file()] += 1;
        Some(Reg::argument(class, next[class.file()] - 1))
    })
}

/// Whether the ABI passes whole floating-point registers. Otherwise a program keeps to integers.
fn has_floats(target: Target) -> bool {
    target.abi.float().is_some_and(|float| u64::from(float.bits()) == 8 * target.register_bytes(Class::Float))
}

impl Maker {
    fn push(&mut self, inst: Inst) {
        self.function.blocks[self.block].insts.push(inst);
    }

    fn emit(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Operand>, imm: Imm) {
        self.push(Inst::new(opcode, operands, imm));
    }

    fn add_block(&mut self, classes: &[Class]) -> Block {
        let params = classes.iter().map(|&class| self.fresh(class)).collect();
        self.function.blocks.push(BlockData { params, ..BlockData::default() })
    }

    fn fresh(&mut self, class: Class) -> Value {
        self.function.values.push(class)
    }

    /// A new value that later statements may use.
    fn offered(&mut self, class: Class) -> Value {
        let value = self.fresh(class);
        self.values.add(&mut self.dice, value);
        value
    }

    fn class(&mut self) -> Class {
        if self.dice.percent(33) && has_floats(self.function.target) { Class::Float } else { Class::Int }
    }

    fn transfers(&self, class: Class) -> Transfers {
        self.function.target.transfers(class)
    }

    fn classes(&mut self, count: u8) -> Vec<Class> {
        let mut classes: Vec<Class> = Vec::new();
        for _ in 0..if self.tiny { count.min(TINY_AMOUNT) } else { count } {
            let class = self.class();
            classes.extend((classes.iter().filter(|&&other| other == class).count() < 8).then_some(class));
        }
        classes
    }

    fn constant(&mut self, value: Value) {
        let bits = self.dice.word();
        if self.function.values[value] == Class::Int {
            let width = self.function.target.xlen().bits();
            let constant = sign_extend(Dice::new(bits).integer(width), width);
            return self.emit(Opcode::Li, [Operand::def(value)], Imm::Int(constant as i64));
        }
        let (scratch, load) = (self.fresh(Class::Int), self.transfers(Class::Float).load);
        let format = if load == Opcode::Fld { Float::Double } else { Float::Single };
        let pool = Imm::Pool(Dice::new(bits).float(format) as u64);
        self.emit(load, [Operand::def(value), Operand::early_def(scratch)], pool);
    }

    fn pick(&mut self, class: Class) -> Value {
        let mut dice = Dice::new(self.dice.word());
        self.values.pick(&mut dice, |&value| self.function.values[value] == class).unwrap_or_else(|| {
            let value = self.fresh(class);
            std::mem::swap(&mut self.dice, &mut dice);
            self.constant(value);
            self.dice = dice;
            value
        })
    }

    fn pick_all(&mut self, classes: &[Class]) -> Vec<Value> {
        classes.iter().map(|&class| self.pick(class)).collect()
    }

    /// A use of any integer, now and then the zero register.
    fn integer_operand(&mut self) -> Operand {
        if self.dice.percent(15) { ZERO } else { Operand::using(self.pick(Class::Int)) }
    }

    /// The function's one slot of this kind.
    fn argument_slot(&mut self, kind: SlotKind) -> Slot {
        let known = self.function.slots.iter().find(|(_, slot)| slot.kind == kind).map(|(slot, _)| slot);
        known.unwrap_or_else(|| self.function.slots.push(SlotData::new(kind, 24, 8)))
    }

    fn receive(&mut self, regs: impl IntoIterator<Item = Reg>) {
        let defs: Vec<_> = regs.into_iter().map(|reg| Operand::def(self.offered(reg.class())).fixed(reg)).collect();
        self.emit(Opcode::Receive, defs, Imm::None);
    }

    fn receive_parameters(&mut self, count: u8) {
        let return_address = self.dice.percent(5).then_some(Reg::RA);
        let classes = self.classes(count);
        self.receive(argument_registers(classes).chain(return_address));
    }

    fn result_values(&mut self) -> Vec<Value> {
        self.pick_all(self.results)
    }

    fn in_argument_registers(&self, values: &[Value]) -> Vec<Operand> {
        let regs = argument_registers(values.iter().map(|&value| self.function.values[value]));
        values.iter().zip(regs).map(|(&value, reg)| Operand::using(value).fixed(reg)).collect()
    }

    fn ret(&mut self, results: &[Value]) {
        self.emit(Opcode::Ret, self.in_argument_registers(results), Imm::None);
    }

    fn show(&mut self, value: Value) {
        let (scratch, place) = (self.fresh(Class::Int), Imm::Symbol(self.output.clone(), self.shown as i64 * 8));
        self.shown += 1;
        let store = self.transfers(self.function.values[value]).store;
        self.emit(store, [Operand::using(value), Operand::early_def(scratch)], place);
    }

    /// Builds statements, `choose`s values to go on with, shows the values since `mark`, and `end`s the block.
    fn body(
        &mut self,
        statements: &[Statement],
        mark: usize,
        choose: impl FnOnce(&mut Self) -> Vec<Value>,
        end: impl FnOnce(&mut Self, Vec<Value>),
    ) {
        let (dice, cells) = (self.dice.clone(), self.cells.mark());
        statements.iter().for_each(|statement| self.statement(statement));
        self.dice = dice;
        let chosen = choose(self);
        self.values.close(mark).into_iter().for_each(|value| self.show(value));
        self.cells.close(cells);
        end(self, chosen);
    }
}
