//! One `riscv_func.func`: its names, its blocks, and the edges between them.
//!
//! A move only gives a value a second name, since placing copies is the allocator's job. A pinned name becomes a
//! fixed-register constraint on each instruction that defines or uses it.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{self, Imm, Inst, Operand, Role};
use eggress_ir::target::{Class, Cond, Opcode, Reg, RegSet, Target};
use eggress_ir::validate::{self, Position};
use eggress_ir::{Block, BlockData, Body, ENTRY, Edge, Function, Header, Pass, Placement, Symbol, Value};
use hashbrown::HashMap;

use super::instructions::Stack;
use super::syntax::{self, Attribute, Name, Operation, Register, Typed};
use super::{Symbols, unknown};
use crate::Result;
use crate::span::Span;

/// Where the contents of a name are.
#[derive(Clone, Copy)]
pub enum Home {
    Value(Value),
    /// zero, sp, gp or tp.
    Reserved(Reg),
}

/// A block and its arguments.
pub type Destination<'a> = (Block, &'a [Home]);

pub struct Translator<'m, 's> {
    pub symbols: &'m Symbols,
    pub function: machine::Function,
    pub block: Block,
    /// Of the operation being translated.
    pub span: Span,
    /// Where each instruction came from, for the faults that only validation finds.
    spans: SecondaryMap<Block, Vec<Span>>,
    names: HashMap<Name<'s>, (Home, Register)>,
    /// The names in order of definition, so that a region's can be forgotten.
    defined: Vec<Name<'s>>,
    /// What this block has put in pinned registers since its last call, for operations that read them implicitly.
    pub held: HashMap<Reg, Home>,
    pub stack: Stack,
}

pub fn register(typed: &Typed) -> Result<Register> {
    typed.ty.ok_or_else(|| typed.span.unsupported("a value that is not a `!riscv.reg` or a `!riscv.freg`"))
}

/// The registers in which these are passed: the pinned ones, or else the next of each file.
pub fn argument_registers(target: Target, values: &[Typed]) -> Result<Vec<Reg>> {
    let mut counts = [0, 0];
    let place = |typed: &Typed| {
        let Register { class, pinned } = register(typed)?;
        if class == Class::Float && target.abi.float().is_none() {
            return Err(typed.span.unsupported(format!("passing a `!riscv.freg` under `{}`", target.abi)));
        }
        let count = &mut counts[class.file()];
        let positional = (*count < 8).then(|| Reg::argument(class, *count));
        *count = count.saturating_add(1);
        let found = pinned.or(positional).filter(|&reg| target.caller_saved().contains(reg));
        found.ok_or_else(|| typed.span.unsupported("passing a value other than in a caller-saved register"))
    };
    values.iter().map(place).collect()
}

pub fn read<'s>(target: Target, symbol: &Symbol, operation: &Operation<'s>, symbols: &Symbols) -> Result<Function> {
    let [blocks] = &operation.regions[..] else { return Err(operation.span.invalid("a function has one region")) };
    let mut translator = Translator {
        symbols,
        function: machine::Function { target, ..machine::Function::default() },
        block: ENTRY,
        span: operation.span,
        spans: SecondaryMap::new(),
        names: HashMap::new(),
        defined: Vec::new(),
        held: HashMap::new(),
        stack: Stack::default(),
    };
    translator.body(blocks)?;
    let Translator { mut function, spans, stack, .. } = translator;
    stack.finish(&mut function);

    let align = operation.integer("p2align").ok().map(|log| 1 << log.clamp(0, 32));
    let passes = [Pass::Abi, Pass::CallConv, Pass::Legalize, Pass::Select].into_iter().collect();
    let header =
        Header { passes, placement: Placement { align, ..Placement::default() }, ..Header::new(symbol.clone()) };
    let mut function = Function { header, body: Body::Machine(function) };
    validate::function(&function).map_err(|error| match error.position {
        Position::Inst(block, index) => spans[block][index].invalid(error.cause),
        _ => operation.span.invalid(error.cause),
    })?;
    if let Body::Machine(body) = &mut function.body {
        body.compact();
    }
    Ok(function)
}

impl<'s> Translator<'_, 's> {
    /// A block is translated only once an edge leads to it, so its dominators come first.
    fn body(&mut self, blocks: &[syntax::Block<'s>]) -> Result<()> {
        let mut labels = HashMap::new();
        for block in blocks {
            self.span.require(labels.insert(block.name, (block, None)).is_none(), "two blocks have one name")?;
        }
        self.new_block(&[])?;
        let params = argument_registers(self.function.target, &blocks[0].params)?;
        let received: Vec<_> = params.iter().map(|reg| self.function.values.push(reg.class())).collect();
        let operands = received.iter().zip(params).map(|(&value, reg)| Operand::def(value).fixed(reg));
        self.push(Inst::new(Opcode::Receive, operands, Imm::None));
        self.name_all(&blocks[0].params, &received)?;

        let mut waiting = vec![(&blocks[0], ENTRY)];
        while let Some((source, block)) = waiting.pop() {
            if block != ENTRY {
                self.enter(block, &source.params)?;
            }
            let last = self.operations(source)?;
            let mut targets = Vec::new();
            for &(name, span) in &last.successors {
                span.require(name != blocks[0].name, "nothing may branch to the entry block")?;
                let (source, made) = labels.get_mut(name).ok_or_else(|| span.invalid("this block is not defined"))?;
                if made.is_none() {
                    waiting.push((source, *made.insert(self.new_block(&source.params)?)));
                }
                targets.extend(*made);
            }
            self.terminator(last, &targets)?;
        }
        Ok(())
    }

    /// Translates all of a block but its last operation, and returns that.
    pub fn operations<'o>(&mut self, block: &'o syntax::Block<'s>) -> Result<&'o Operation<'s>> {
        let (last, body) = block.operations.split_last().ok_or_else(|| self.span.invalid("a block is empty"))?;
        for operation in body {
            self.span = operation.span;
            match operation.name {
                "riscv_scf.for" | "riscv_scf.rof" => self.counted_loop(operation)?,
                "riscv_scf.while" => self.while_loop(operation)?,
                _ => self.instruction(operation)?,
            }
        }
        self.span = last.span;
        Ok(last)
    }

    fn terminator(&mut self, operation: &Operation<'s>, targets: &[Block]) -> Result<()> {
        let mut homes = self.homes(&operation.operands)?;
        let misshapen = || operation.span.invalid("the operands or the successors of this branch are wrong");
        match (operation.name.strip_prefix("riscv_cf."), targets) {
            (None, []) if operation.name == "riscv_func.return" => {
                let operands = self.passed(&operation.operands)?;
                self.push(Inst::new(Opcode::Ret, operands, Imm::None));
                Ok(())
            }
            (None, _) if super::instructions::mnemonic(operation).is_some() => {
                Err(operation.span.invalid("a block must end in a branch or a return"))
            }
            (None, _) => Err(unknown(operation)),
            (Some("j" | "branch"), &[target]) => self.jump((target, &homes)),
            (Some(test), &[taken, otherwise]) => {
                let (cond, compared) = if test == "bnez" { (Some(Cond::Ne), 1) } else { (Cond::from_name(test), 2) };
                let Some(Attribute::Integers(sizes)) = operation.attribute("operandSegmentSizes") else {
                    return Err(operation.lacks("an array", "operandSegmentSizes"));
                };
                let args = homes.split_off(compared.min(homes.len()));
                let split = sizes.get(compared).and_then(|&size| args.split_at_checked(size.try_into().ok()?));
                let (taken_args, other_args) = split.filter(|_| homes.len() == compared).ok_or_else(misshapen)?;
                let pair = [homes[0], homes.get(1).copied().unwrap_or(Home::Reserved(Reg::ZERO))];
                self.branch(cond.ok_or_else(|| unknown(operation))?, pair, (taken, taken_args), (otherwise, other_args))
            }
            _ => Err(misshapen()),
        }
    }

    pub fn push(&mut self, inst: Inst) {
        self.spans[self.block].push(self.span);
        self.function.blocks[self.block].insts.push(inst);
    }

    pub fn new_block(&mut self, params: &[Typed]) -> Result<Block> {
        let params = params.iter().map(|param| Ok(self.function.values.push(register(param)?.class)));
        let params = params.collect::<Result<_>>()?;
        Ok(self.function.blocks.push(BlockData { params, ..BlockData::default() }))
    }

    /// Continues in `block`, whose parameters get these names.
    pub fn enter(&mut self, block: Block, params: &[Typed<'s>]) -> Result<()> {
        self.block = block;
        self.held.clear();
        self.name_all(params, &self.function.blocks[block].params.clone())
    }

    pub fn jump(&mut self, (target, args): Destination) -> Result<()> {
        let args = args.iter().map(|&arg| self.value(arg)).collect::<Result<_>>()?;
        self.push(Inst::new(Opcode::J, [], Imm::None));
        self.function.blocks[self.block].edges = vec![Edge::new(target, args)];
        Ok(())
    }

    /// Each edge gets a block of its own, so none is critical. Those that stay empty cost nothing.
    pub fn branch(
        &mut self,
        cond: Cond,
        compared: [Home; 2],
        taken: Destination,
        otherwise: Destination,
    ) -> Result<()> {
        let operands = [self.operand(compared[0], None)?, self.operand(compared[1], None)?];
        self.push(Inst::new(Opcode::Branch, operands, Imm::Cond(cond)));
        let from = self.block;
        for target in [taken, otherwise] {
            self.block = self.new_block(&[])?;
            self.function.blocks[from].edges.push(Edge::new(self.block, Vec::new()));
            self.jump(target)?;
        }
        Ok(())
    }

    pub fn name(&mut self, typed: &Typed<'s>, home: Home) -> Result<()> {
        let ty = register(typed)?;
        let home = match (ty.pinned, home) {
            (Some(Reg::ZERO), _) => Home::Reserved(Reg::ZERO),
            (Some(pinned), Home::Reserved(reserved)) if pinned == reserved => home,
            (Some(pinned), _) if !self.function.target.allocatable().contains(pinned) => {
                return Err(typed.span.unsupported(format!("writing `{pinned}`")));
            }
            _ => home,
        };
        self.held.extend(ty.pinned.map(|pinned| (pinned, home)));
        self.defined.push(typed.name);
        typed.span.require(self.names.insert(typed.name, (home, ty)).is_none(), "this value is defined twice")
    }

    pub fn name_all(&mut self, names: &[Typed<'s>], values: &[Value]) -> Result<()> {
        names.iter().zip(values).try_for_each(|(typed, &value)| self.name(typed, Home::Value(value)))
    }

    /// Runs `translate`, and forgets the names that it defines.
    pub fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.defined.len();
        let result = translate(self);
        for name in self.defined.drain(outer..) {
            self.names.remove(&name);
        }
        result
    }

    pub fn home(&self, typed: &Typed<'s>) -> Result<Home> {
        let undefined = || typed.span.invalid(format!("`{}` is not defined before this use", typed.name.0));
        let &(home, ty) = self.names.get(&typed.name).ok_or_else(undefined)?;
        typed.span.require(ty == register(typed)?, "this value was defined with another type")?;
        Ok(home)
    }

    pub fn homes(&self, uses: &[Typed<'s>]) -> Result<Vec<Home>> {
        uses.iter().map(|typed| self.home(typed)).collect()
    }

    /// A value that the allocator can place, which for a reserved register is a copy.
    pub fn value(&mut self, home: Home) -> Result<Value> {
        let source = self.operand(home, None)?;
        Ok(source.value.unwrap_or_else(|| self.compute(Opcode::Addi, [source], Imm::Int(0))))
    }

    /// An instruction that defines one integer.
    pub fn compute(&mut self, opcode: Opcode, uses: impl IntoIterator<Item = Operand>, imm: Imm) -> Value {
        let value = self.function.values.push(Class::Int);
        self.push(Inst::new(opcode, std::iter::once(Operand::def(value)).chain(uses), imm));
        value
    }

    pub fn operand(&mut self, home: Home, fixed: Option<Reg>) -> Result<Operand> {
        Ok(match (home, fixed.filter(|&reg| RegSet::ALLOCATABLE.contains(reg))) {
            (Home::Reserved(Reg::SP), _) => {
                let help = "eggress lays out the frame, so `sp` may only be the base of a load or a store";
                return Err(self.span.unsupported("this use of `sp`").with_help(help));
            }
            (_, Some(reg)) => Operand::using(self.value(home)?).fixed(reg),
            (Home::Value(value), None) => Operand::using(value),
            (Home::Reserved(reg), None) => Operand::bare(reg, Role::Use),
        })
    }

    /// The arguments of a call, or the results of a function, in their registers.
    pub fn passed(&mut self, uses: &[Typed<'s>]) -> Result<Vec<Operand>> {
        let places = uses.iter().zip(argument_registers(self.function.target, uses)?);
        places.map(|(typed, reg)| self.operand(self.home(typed)?, Some(reg))).collect()
    }
}
