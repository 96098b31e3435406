//! The control flow of a machine function. No edge that it makes is critical.

use std::sync::Arc;

use eggress_ir::machine::{Imm, Inst, Operand};
use eggress_ir::target::{Class, Cond, Opcode};
use eggress_ir::{Block, Edge, Landing, Value};

use super::simple::call_site;
use super::{Maker, ZERO, argument_registers};
use crate::generate::recipe::{Shape, Statement};

impl Maker {
    pub(super) fn statement(&mut self, statement: &Statement) {
        self.dice = statement.dice();
        match statement.shape {
            Shape::Simple => self.simple(statement.amount),
            Shape::Choice => self.choice(statement),
            Shape::Loop | Shape::Tangle => self.cycle(statement),
            Shape::Exit => self.exit(statement.amount),
            Shape::Function => {
                self.call(statement.amount);
                statement.bodies[0].iter().for_each(|inner| self.statement(inner));
            }
        }
    }

    fn jump(&mut self, target: Block, args: Vec<Value>) {
        self.emit(Opcode::J, [], Imm::None);
        self.function.blocks[self.block].edges = vec![Edge::new(target, args)];
    }

    /// Ends the block, and gives the new block at the end of each of its edges.
    fn fork(&mut self, terminator: Inst, edges: usize) -> Vec<Block> {
        self.push(terminator);
        let targets: Vec<Block> = (0..edges).map(|_| self.add_block(&[])).collect();
        let weighted = |&target| Edge { target, args: Vec::new(), weight: self.dice.choose(&[1, 1, 4, 30]) };
        self.function.blocks[self.block].edges = targets.iter().map(weighted).collect();
        targets
    }

    fn branch(&mut self) -> Vec<Block> {
        let operands = [self.integer_operand(), self.integer_operand()];
        let condition = Imm::Cond(self.dice.choose(Cond::ALL));
        self.fork(Inst::new(Opcode::Branch, operands, condition), 2)
    }

    /// Continues in `block`, and offers its parameters but the first `hidden`.
    fn enter(&mut self, block: Block, hidden: usize) {
        self.block = block;
        for &param in &self.function.blocks[block].params[hidden..] {
            self.values.add(&mut self.dice, param);
        }
    }

    fn jump_table(&mut self, arms: usize) -> Vec<Block> {
        let (source, [index, first, second]) = (self.pick(Class::Int), [(); 3].map(|()| self.fresh(Class::Int)));
        self.emit(Opcode::Andi, [Operand::def(index), Operand::using(source)], Imm::Int(7));
        let table = Imm::Table((0..8).map(|entry| entry % arms as u32).collect());
        let operands = [Operand::early_def(first), Operand::def(second), Operand::using(index)];
        self.fork(Inst::new(Opcode::JumpTable, operands, table), arms)
    }

    fn choice(&mut self, statement: &Statement) {
        let invokes = self.dice.percent(25) && statement.bodies.len() == 2;
        let arms = if invokes {
            let args = self.arguments(statement.amount);
            let site = call_site(Some(Arc::new(Landing { clauses: Vec::new(), cleanup: true })));
            self.fork(Inst::new(Opcode::Invoke, args, site).with_clobbers(self.function.target.caller_saved()), 2)
        } else if statement.bodies.len() == 2 {
            self.branch()
        } else {
            self.jump_table(statement.bodies.len())
        };
        let classes = self.classes(statement.amount.min(4));
        let join = self.add_block(&classes);
        for (edge, (arm, body)) in arms.into_iter().zip(&statement.bodies).enumerate() {
            let mark = self.values.mark();
            self.block = arm;
            if invokes {
                self.receive(argument_registers(
                    if edge == 0 { self.results } else { &[Class::Int; 2] }.iter().copied(),
                ));
            }
            self.body(body, mark, |maker| maker.pick_all(&classes), |maker, args| maker.jump(join, args));
        }
        self.enter(join, 0);
    }

    /// A loop through each body in turn. The first parameter of each counts down.
    fn cycle(&mut self, statement: &Statement) {
        let counter = self.fresh(Class::Int);
        let trips = Imm::Int(1 + self.dice.below(3) as i64);
        self.emit(Opcode::Li, [Operand::def(counter)], trips);
        let carried = self.classes(statement.amount.min(6));
        let classes = [&[Class::Int], &carried[..]].concat();
        let heads: Vec<Block> = statement.bodies.iter().map(|_| self.add_block(&classes)).collect();
        let after = self.add_block(&carried);
        let doors = if heads.len() == 1 { vec![self.block] } else { self.branch() };
        for (door, &head) in doors.into_iter().zip(&heads) {
            self.block = door;
            let args = [vec![counter], self.pick_all(&carried)].concat();
            self.jump(head, args);
        }
        for (index, body) in statement.bodies.iter().enumerate() {
            let mark = self.values.mark();
            self.enter(heads[index], 1);
            let (count, left) = (self.function.blocks[heads[index]].params[0], self.fresh(Class::Int));
            let end = |maker: &mut Self, args: Vec<Value>| {
                maker.emit(Opcode::Addi, [Operand::def(left), Operand::using(count)], Imm::Int(-1));
                let test = Inst::new(Opcode::Branch, [Operand::using(left), ZERO], Imm::Cond(Cond::Ne));
                let ways = maker.fork(test, 2);
                maker.block = ways[0];
                maker.jump(heads[(index + 1) % heads.len()], [&[left], &args[..]].concat());
                maker.block = ways[1];
                maker.jump(after, args);
            };
            self.body(body, mark, |maker| maker.pick_all(&carried), end);
        }
        self.enter(after, 0);
    }

    fn exit(&mut self, amount: u8) {
        let ways = self.branch();
        self.block = ways[0];
        let has_stack =
            !self.function.slots.is_empty() || self.function.insts().any(|inst| inst.opcode == Opcode::Alloca);
        if self.dice.percent(40) && !has_stack {
            let classes = self.classes(amount);
            let args = self.pick_all(&classes);
            self.emit(Opcode::Tail, self.in_argument_registers(&args), call_site(None));
        } else {
            let results = self.result_values();
            self.ret(&results);
        }
        self.block = ways[1];
    }
}
