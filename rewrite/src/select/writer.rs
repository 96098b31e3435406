//! Writes a schedule as machine IR: blocks, edges and pure nodes.

use cranelift_entity::SecondaryMap;
use egg::Id;
use eggress_ir::debug::Loc;
use eggress_ir::machine::{Function, Imm, Inst, Operand, Role, SlotData, SlotKind};
use eggress_ir::target::{Class, Cond, Opcode, Reg, Rounding, Syntax, constant_steps};
use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Block, BlockData, ENTRY, Edge, Slot, Symbol, TlsModel, Type, Value};

use super::MAX_CONSTANT_STEPS;
use super::call::Entry;
use super::halves::Passage;
use crate::Error;
use crate::graph::{Body, Kind, Node, Schedule, Step, Values};

pub struct Writer<'g> {
    pub body: &'g Body,
    pub schedule: &'g Schedule<'g>,
    pub function: Function,
    pub values: Values<'g>,
    pub block: Block,
    /// Where the step that is being written is in the source.
    loc: Option<Loc>,
    pub entry: Entry,
    pub passage: Passage,
    /// The fixed registers in which a block's parameters arrive.
    pub arrivals: SecondaryMap<Block, Vec<Reg>>,
    slots: SecondaryMap<Slot, Option<Slot>>,
    /// The definitions that are a single instruction with no operand.
    cheap: SecondaryMap<Value, Option<Inst>>,
}

pub const SP: Operand = Operand::bare(Reg::SP, Role::Use);

pub fn class_of(ty: &Type) -> Class {
    ty.class().expect("a register holds each legal type")
}

pub fn write<'g>(body: &'g Body, schedule: &'g Schedule<'g>) -> Result<Function, Error> {
    let mut writer = Writer {
        body,
        schedule,
        function: Function {
            target: body.target(),
            blocks: body.flow.weighted.keys().map(|_| BlockData::default()).collect(),
            ..Function::default()
        },
        values: Values::new(body),
        block: ENTRY,
        loc: None,
        entry: Entry::default(),
        passage: Passage::default(),
        arrivals: SecondaryMap::new(),
        slots: SecondaryMap::new(),
        cheap: SecondaryMap::new(),
    };
    let positions = body.flow.edge_positions();
    for &block in body.flow.dominators.preorder() {
        (writer.block, writer.loc) = (block, None);
        writer.function.blocks[block].params =
            schedule.phis[block].iter().map(|&phi| writer.define(body.phi(phi).id)).collect();
        writer.receive();
        let steps = &schedule.steps[block];
        for (index, step) in steps.iter().enumerate() {
            writer.loc = step.loc(body, block);
            match *step {
                Step::Value(id, node) => writer.node(id, node),
                Step::Effect(effect) => writer.effect(effect, &steps[index + 1..])?,
            }
            if writer.function.blocks[block].insts.last().is_some_and(|inst| inst.opcode == Opcode::Tail) {
                break;
            }
        }
        writer.edges(&positions[block]);
    }
    Ok(writer.function)
}

impl Writer<'_> {
    pub fn push(&mut self, inst: Inst) {
        if inst.is_rematerialisable() && inst.cost() == 1 {
            self.cheap[inst.defs().next().expect("it defines a value")] = Some(inst.clone());
        }
        self.function.blocks[self.block].insts.push(Inst { loc: self.loc, ..inst });
    }

    pub fn emit(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Operand>, imm: Imm) {
        self.push(Inst::new(opcode, operands, imm));
    }

    /// A new value for a class, in the register file that its type asks for.
    pub fn define(&mut self, id: Id) -> Value {
        let value = self.function.values.push(class_of(self.body.ty(id)));
        self.values.define(id, value, self.block);
        value
    }

    pub fn scratch(&mut self) -> Operand {
        Operand::early_def(self.function.values.push(Class::Int))
    }

    /// An operand that reads a class. Zero needs no value.
    pub fn read(&self, id: Id) -> Operand {
        if self.body.constant(id) == Some(0) && self.body.ty(id).is_int() {
            return Operand::bare(Reg::ZERO, Role::Use);
        }
        Operand::using(self.values.get(id, self.block))
    }

    /// A value that will be moved to a register of its own. A constant is as cheap to build there, and then has no
    /// live range for the allocator to plan.
    pub fn movable(&mut self, value: Value) -> Value {
        let Some(mut inst) = self.cheap[value].clone() else { return value };
        let copy = self.function.values.push(self.function.values[value]);
        inst.operands[0] = Operand::def(copy);
        self.push(inst);
        copy
    }

    pub fn argument(&mut self, id: Id) -> Operand {
        Operand::using(self.movable(self.values.get(id, self.block)))
    }

    /// The base and the immediate of `base + offset`.
    pub fn address(&mut self, base: Id, offset: Id) -> (Operand, Imm) {
        let offset = self.immediate(offset);
        match self.schedule.node(self.body, base).kind {
            Kind::Op(Op::SlotAddress(slot)) => (SP, Imm::Slot(self.slot(slot), offset)),
            _ => (self.read(base), Imm::Int(offset)),
        }
    }

    pub fn test(&self, id: Id) -> ([Operand; 2], Cond) {
        let node = self.schedule.node(self.body, id);
        let Kind::Test(cond) = node.kind else { unreachable!("only a test meets a condition's request") };
        ([self.read(node.args[0]), self.read(node.args[1])], cond)
    }

    fn immediate(&self, id: Id) -> i64 {
        self.body.constant(id).expect("an immediate is a constant")
    }

    pub fn slot(&mut self, slot: Slot) -> Slot {
        let typed = self.body.slots[slot];
        let data = SlotData { rank: typed.rank, ..SlotData::new(SlotKind::Local, typed.size, typed.align) };
        *self.slots[slot].get_or_insert_with(|| self.function.slots.push(data))
    }

    fn node(&mut self, id: Id, node: &Node) {
        let (args, none) = (&node.args, Vec::new());
        let (opcode, inputs, imm) = match &node.kind {
            Kind::Test(_) | Kind::At => return,
            // An assumption has served its purpose.
            Kind::Op(Op::Calc(Calc::AssumeSExt | Calc::AssumeZExt)) => {
                return self.values.define(id, self.values.get(args[0], self.block), self.block);
            }
            &Kind::Op(Op::Rvv(rvv)) => return self.vector(rvv, args, &[id]),
            &Kind::Op(Op::Calc(calc)) => return self.pass_double(id, calc, args),
            &Kind::Op(Op::Const(bits)) if node.ty.is_float() => {
                (if node.ty == Type::F32 { Opcode::Flw } else { Opcode::Fld }, vec![self.scratch()], Imm::Pool(bits))
            }
            &Kind::Op(Op::Const(bits)) => match self.immediate(id) {
                value if constant_steps(value).len() > MAX_CONSTANT_STEPS => (Opcode::Ld, none, Imm::Pool(bits)),
                value => (Opcode::Li, none, Imm::Int(value)),
            },
            Kind::Op(Op::Address(symbol)) => (address_opcode(symbol), none, Imm::Symbol(symbol.clone(), 0)),
            Kind::Op(Op::TlsIndex(symbol)) => (Opcode::LaTlsGd, none, Imm::Symbol(symbol.clone(), 0)),
            &Kind::Op(Op::SlotAddress(slot)) => (Opcode::Addi, vec![SP], Imm::Slot(self.slot(slot), 0)),
            Kind::Machine(Opcode::Addi) => {
                let (base, imm) = self.address(args[0], args[1]);
                (Opcode::Addi, vec![base], imm)
            }
            &Kind::Machine(opcode @ (Opcode::Select | Opcode::Fselect)) => {
                let ([a, b], cond) = self.test(args[0]);
                let [then, otherwise] = [args[1], args[2]].map(|arm| Operand::using(self.values.get(arm, self.block)));
                (opcode, vec![a, b, then, otherwise.tied(0)], Imm::Cond(cond))
            }
            &Kind::Machine(opcode) => {
                let imm = match opcode.info().syntax {
                    Syntax::Imm => Imm::Int(self.immediate(args[args.len() - 1])),
                    Syntax::Rounded => Imm::Rounding(Rounding::ALL[self.immediate(args[1]) as usize]),
                    _ => Imm::None,
                };
                (opcode, node.operands().iter().map(|&arg| self.read(arg)).collect(), imm)
            }
            _ => unreachable!("`{node}` has no cost, so it is never chosen"),
        };
        let result = Operand::def(self.define(id));
        self.emit(opcode, [result].into_iter().chain(inputs), imm);
    }

    /// Gives the current block its edges, each with a block of its own where it would be critical.
    fn edges(&mut self, positions: &[usize]) {
        let (source, flow) = (self.block, &self.body.flow);
        let jumps = self.function.blocks[source].terminator().opcode == Opcode::J;
        for (edge, &position) in flow.weighted[source].edges.iter().zip(positions) {
            let phis = &self.schedule.phis[edge.target];
            if !jumps && flow.cfg.incoming(edge.target).len() == 1 && phis.is_empty() {
                self.function.blocks[source].edges.push(edge.clone());
                continue;
            }
            if jumps {
                self.function.blocks[source].insts.pop();
            } else {
                self.block = self.function.blocks.push(BlockData::default());
                self.function.blocks[source].edges.push(Edge { target: self.block, ..edge.clone() });
            }
            let args = phis
                .iter()
                .map(|&phi| self.movable(self.values.get(self.body.phi(phi).operands[position], source)))
                .collect();
            self.emit(Opcode::J, [], Imm::None);
            self.function.blocks[self.block].edges.push(Edge::new(edge.target, args));
        }
    }
}

fn address_opcode(symbol: &Symbol) -> Opcode {
    match symbol.tls {
        Some(TlsModel::LocalExec) => Opcode::LaTlsLe,
        Some(_) => Opcode::LaTlsIe,
        None if symbol.dso_local => Opcode::Lla,
        None => Opcode::LaGot,
    }
}
