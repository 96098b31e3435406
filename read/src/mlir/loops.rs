//! Flattens `riscv_scf`'s loops. Carried values become block arguments, which the allocator ties as it does any others.

use eggress_ir::machine::Imm;
use eggress_ir::target::{Cond, Opcode, Reg};

use super::function::{Home, Translator};
use super::syntax::{Block, Operation};
use crate::Result;

fn single_block<'o, 's>(operation: &Operation, region: &'o [Block<'s>]) -> Result<&'o Block<'s>> {
    if let [block] = region { Ok(block) } else { Err(operation.span.invalid("each region of a loop has one block")) }
}

impl<'s> Translator<'_, 's> {
    /// Translates a loop's block into `block`, and returns the operands of its terminator, which must be `last`.
    fn region(&mut self, block: eggress_ir::Block, source: &Block<'s>, last: &str) -> Result<Vec<Home>> {
        self.scoped(|this| {
            this.enter(block, &source.params)?;
            let terminator = this.operations(source)?;
            terminator.span.require(terminator.name == last, &format!("this region must end in `{last}`"))?;
            this.homes(&terminator.operands)
        })
    }

    /// `for` counts up while below its stop, and `rof` down while above it. Both test before the first round.
    pub fn counted_loop(&mut self, operation: &Operation<'s>) -> Result<()> {
        let misshapen = || operation.span.invalid("a loop has a start, a stop, a step, a body and a counter in it");
        let [region] = &operation.regions[..] else { return Err(misshapen()) };
        let source = single_block(operation, region)?;
        let mut operands = self.homes(&operation.operands)?;
        if let Ok(step) = operation.integer("step_attr") {
            let step = Home::Value(self.compute(Opcode::Li, [], Imm::Int(step)));
            operands.insert(operands.len().min(2), step);
        }
        let &[start, stop, step, ref initial @ ..] = &operands[..] else { return Err(misshapen()) };
        let (body, exit) = (self.new_block(&source.params)?, self.new_block(&operation.results)?);
        let &counter = self.function.blocks[body].params.first().ok_or_else(misshapen)?;
        let upwards = operation.name == "riscv_scf.for";
        let repeat_while_short = |this: &mut Self, count: Home, carried: &[Home]| {
            let compared = if upwards { [count, stop] } else { [stop, count] };
            this.branch(Cond::Lt, compared, (body, &[&[count], carried].concat()), (exit, carried))
        };
        repeat_while_short(self, start, initial)?;
        let yielded = self.region(body, source, "riscv_scf.yield")?;
        let operands = [self.operand(Home::Value(counter), None)?, self.operand(step, None)?];
        let next = self.compute(if upwards { Opcode::Add } else { Opcode::Sub }, operands, Imm::None);
        repeat_while_short(self, Home::Value(next), &yielded)?;
        self.enter(exit, &operation.results)
    }

    pub fn while_loop(&mut self, operation: &Operation<'s>) -> Result<()> {
        let [test, body] = &operation.regions[..] else {
            return Err(operation.span.invalid("`while` has two regions"));
        };
        let (test, body) = (single_block(operation, test)?, single_block(operation, body)?);
        let (head, round, exit) =
            (self.new_block(&test.params)?, self.new_block(&body.params)?, self.new_block(&operation.results)?);
        self.jump((head, &self.homes(&operation.operands)?))?;
        let tested = self.region(head, test, "riscv_scf.condition")?;
        let (&condition, passed) = tested.split_first().ok_or_else(|| self.span.invalid("the condition is missing"))?;
        self.branch(Cond::Ne, [condition, Home::Reserved(Reg::ZERO)], (round, passed), (exit, passed))?;
        let yielded = self.region(round, body, "riscv_scf.yield")?;
        self.jump((head, &yielded))?;
        self.enter(exit, &operation.results)
    }
}
