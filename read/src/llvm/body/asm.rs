//! Inline assembly and `asm goto`. Each operand becomes text in the template, or one or more registers.

use eggress_ir::target::{Class, Extension, Reg, RegSet, Target};
use eggress_ir::typed::{Access, Calc, Op};
use eggress_ir::{AsmInput, AsmOutput, Block, Diagnostic, Edge, InlineAsm, Type, Value};

use super::asm_template::{Constraint, Printed, Template, parse_constraints};
use super::call::{Argument, CallSite, Callee};
use super::values::Home;
use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::data::Relocatable;
use crate::llvm::lexer::Token;
use crate::llvm::operand::Term;
use crate::llvm::parser::Parser;
use crate::llvm::types::{member_type, show};
use crate::span::Span;

/// No statement can write more registers than the machine has.
const MAX_OUTPUTS: usize = 64;

/// The upper half of the single that holds a half.
const HALF_BOX: i64 = 0xffff_0000;

pub struct AsmSyntax {
    template: Vec<u8>,
    constraints: String,
    pub unwinds: bool,
}

/// An output operand that goes through registers.
struct Output {
    /// Its place in the constraint string.
    operand: usize,
    ty: Type,
    class: Class,
    /// Among the statement's register outputs.
    registers: std::ops::Range<usize>,
    /// Where it is stored, unless it is part of the call's result.
    address: Option<Value>,
}

/// A statement as its operands are added.
#[derive(Default)]
struct Statement {
    asm: InlineAsm,
    inputs: Vec<Value>,
    /// One for each register output.
    output_types: Vec<Type>,
    outputs: Vec<Output>,
    /// Moves into and out of registers that are never allocated, and so cannot be constraints.
    moves_in: Vec<(Reg, usize)>,
    moves_out: Vec<(Reg, usize)>,
}

impl Statement {
    /// Returns the number of the input.
    fn input(&mut self, constraint: AsmInput, value: Value) -> usize {
        self.asm.inputs.push(constraint);
        self.inputs.push(value);
        self.inputs.len() - 1
    }

    fn fill_template(&mut self, text: &[u8], printed: &[Printed]) -> Result<(), String> {
        let (mut template, outputs) = (Template::default(), self.asm.outputs.len());
        for &(register, input) in &self.moves_in {
            template.text(format!("mv {register}, "));
            template.register(outputs + input);
            template.text("\n\t");
        }
        template.fill(text, printed, outputs)?;
        for &(register, output) in &self.moves_out {
            template.text("\n\tmv ");
            template.register(output);
            template.text(format!(", {register}"));
        }
        self.asm.template = template.0;
        Ok(())
    }
}

/// The types of the registers that hold a value: one float, or its words. A half lies in a single.
fn register_types(ty: &Type, class: Class, fixed: bool, target: Target, span: Span) -> Result<Vec<Type>> {
    let xlen = target.xlen().bits();
    match (class, ty.bits()) {
        (Class::Vector(_), _) if ty.class() == Some(class) => Ok(vec![ty.clone()]),
        (Class::Float, Some(16)) if target.has(Extension::Zfhmin) => Ok(vec![Type::F32]),
        (Class::Float, Some(32)) if target.holds(&Type::F32) => Ok(vec![Type::F32]),
        (Class::Float, Some(64)) if target.holds(&Type::F64) => Ok(vec![Type::F64]),
        (Class::Int, Some(bits)) if bits <= xlen || !fixed => Ok(vec![target.word(); bits.div_ceil(xlen) as usize]),
        _ => Err(span.unsupported(format!("an operand of type `{}` in this register class", show(ty)))),
    }
}

fn is_reserved(register: &Reg) -> bool {
    !(RegSet::ALLOCATABLE | RegSet::VECTORS).contains(*register)
}

fn unmet(constraint: &Constraint, span: Span) -> Diagnostic {
    span.unsupported(format!("the constraint `{}` with this operand", constraint.codes.escape_debug()))
}

impl Parser<'_> {
    /// Parses what follows `asm`.
    pub fn inline_asm(&mut self) -> Result<AsmSyntax> {
        self.eat_word("sideeffect");
        self.eat_word("alignstack");
        let unwinds = self.eat_word("unwind");
        let template = self.string()?.into_owned();
        self.expect(Token::Comma)?;
        Ok(AsmSyntax { template, constraints: String::from_utf8_lossy(&self.string()?).into_owned(), unwinds })
    }
}

impl<'s> Translator<'_, 's> {
    pub fn asm(&mut self, syntax: &AsmSyntax, site: &CallSite<'s>) -> Result<Option<Value>> {
        let statement = self.statement(syntax, site, &[])?;
        let registers = self.out.inst(Op::Asm(statement.asm.into()), &statement.inputs, statement.output_types);
        Ok(self.take_outputs(&statement.outputs, &registers, site))
    }

    /// Every edge brings its own copy of the outputs, so the result lives in a slot.
    pub(super) fn asm_goto(&mut self) -> Result<Option<Outcome>> {
        let site = self.parser.call_site()?;
        let Callee::Asm(syntax) = &site.callee else { return Err(site.span.unsupported("`callbr` of a function")) };
        self.parser.expect_word("to")?;
        let (next, labels) = (self.target()?, self.target_list()?);
        let statement = self.statement(syntax, &site, &labels)?;
        if statement.output_types.iter().any(Type::is_scalable) {
            return Err(site.span.unsupported("an `asm goto` with a vector output"));
        }
        let slot = site.result.as_ref().map(|ty| self.slot(ty.size(), ty.align()));
        let block = self.out.block;
        let mut edges = Vec::new();
        for target in std::iter::once(next).chain(labels) {
            self.out.block = self.out.function.add_block(statement.output_types.iter().cloned());
            if !edges.is_empty() && !statement.inputs.is_empty() {
                self.jumps.from_assembly.entry(target).or_default().push(self.out.block);
            }
            edges.push(Edge::new(self.out.block, Vec::new()));
            let registers = self.out.function.blocks[self.out.block].params.clone();
            if let Some((result, slot)) = self.take_outputs(&statement.outputs, &registers, &site).zip(slot) {
                let address = self.slot_address(slot);
                self.out.store(address, result, Access::aligned(self.out.ty(result).align()));
            }
            self.jump(target);
        }
        self.out.block = block;
        self.leave(Op::AsmGoto(statement.asm.into()), &statement.inputs, edges);
        Ok(site.result.zip(slot).map(|(ty, slot)| Outcome { ty, home: Home::Slot(slot), block }))
    }

    fn statement(&mut self, syntax: &AsmSyntax, site: &CallSite<'s>, labels: &[Block]) -> Result<Statement> {
        let (constraints, clobbers) = parse_constraints(&syntax.constraints);
        let mut statement = Statement::default();
        let count = |test: fn(&&Constraint) -> bool| constraints.iter().filter(test).count();
        let (results, label_count) = (count(|c| c.output && !c.indirect && !c.label), count(|c| c.label));
        let result_types: Vec<_> = match &site.result {
            Some(ty @ Type::Record(_)) if results > 1 => (0..).map_while(|index| member_type(ty, index)).collect(),
            result => result.iter().collect(),
        };
        let matching = result_types.len() == results
            && site.args.len() == constraints.len() - results - label_count
            && label_count <= labels.len();
        site.span.require(matching, "the constraints do not match the arguments, the result and the labels")?;

        let (mut args, mut result_types, mut edges) = (site.args.iter(), result_types.into_iter(), 1..);
        let tied: hashbrown::HashSet<_> = constraints.iter().filter_map(Constraint::tied_to).collect();
        let counted = "the operands were counted";
        let mut printed = Vec::new();
        for (operand, constraint) in constraints.iter().enumerate() {
            printed.push(if constraint.label {
                Printed::Label(edges.next().expect(counted))
            } else if constraint.output && !constraint.indirect {
                let ty = result_types.next().expect(counted);
                add_output(&mut statement, constraint, (operand, ty, None), self.out.function.target, site.span)?
            } else if constraint.indirect {
                let arg = args.next().expect(counted);
                let in_memory = constraint.allows("moAX") && !(tied.contains(&operand) && constraint.allows("rfX"));
                self.indirect_operand(&mut statement, constraint, operand, arg, in_memory)?
            } else {
                self.direct_input(&mut statement, constraint, args.next().expect(counted), labels)?
            });
        }
        // A register that is both an operand and a clobber is an operand, as in LLVM.
        let fixed_outputs: RegSet = statement.asm.outputs.iter().filter_map(|output| output.fixed).collect();
        let target = self.out.function.target;
        let vectors = if target.has_vectors() { RegSet::VECTORS } else { RegSet::EMPTY };
        statement.asm.clobbers = (clobbers & (target.registers() | vectors)) - fixed_outputs;
        let filled = statement.fill_template(&syntax.template, &printed);
        filled.map_err(|escape| site.span.unsupported(format!("`{escape}` in this template")))?;
        Ok(statement)
    }

    fn indirect_operand(
        &mut self,
        statement: &mut Statement,
        constraint: &Constraint,
        operand: usize,
        arg: &Argument<'s>,
        in_memory: bool,
    ) -> Result<Printed> {
        arg.operand.require(&self.parser.pointer_type())?;
        let (address, span) = (self.value(&arg.operand)?, arg.operand.span);
        if in_memory {
            return Ok(Printed::Memory(statement.input(AsmInput::Any(Class::Int), address)));
        }
        let ty = arg.attributes.element.as_ref().ok_or_else(|| span.invalid("this operand needs an `elementtype`"))?;
        if constraint.output {
            return add_output(statement, constraint, (operand, ty, Some(address)), self.out.function.target, span);
        }
        let value = self.out.load(ty.as_value(), address, Access::aligned(1));
        self.register_input(statement, constraint, value, span)
    }

    fn direct_input(
        &mut self,
        statement: &mut Statement,
        constraint: &Constraint,
        arg: &Argument<'s>,
        labels: &[Block],
    ) -> Result<Printed> {
        let operand = &arg.operand;
        match (&operand.term, self.scope.relocatable(operand)) {
            // Up to clang 14, the labels of an `asm goto` are passed as arguments too.
            (Term::BlockAddress(names), _)
                if constraint.allows("isSX")
                    && let Some(edge) = labels.iter().position(|&label| self.blocks[label].name == names.1) =>
            {
                self.jumps.printed.insert(labels[edge]);
                return Ok(Printed::Label(edge as u32 + 1));
            }
            (_, Ok(Relocatable { plus: None, minus: None, offset })) => {
                let number = if operand.ty == Type::I1 { offset & 1 } else { offset };
                if constraint.allows_number(number) {
                    return Ok(Printed::Number(number));
                }
            }
            (_, Ok(Relocatable { plus: Some(symbol), minus: None, offset })) if constraint.allows("isSX") => {
                return Ok(Printed::Symbol(symbol, offset));
            }
            _ => {}
        }
        let value = self.value(operand)?;
        if constraint.allows("moA") && !constraint.allows("rf") && !operand.ty.is_scalable() {
            let address = self.out.spill(value);
            return Ok(Printed::Memory(statement.input(AsmInput::Any(Class::Int), address)));
        }
        self.register_input(statement, constraint, value, operand.span)
    }

    fn register_input(
        &mut self,
        statement: &mut Statement,
        constraint: &Constraint,
        value: Value,
        span: Span,
    ) -> Result<Printed> {
        let (ty, first) = (self.ty(value), statement.inputs.len());
        if let Some(operand) = constraint.tied_to() {
            let output = statement.outputs.iter().find(|output| output.operand == operand);
            let output = output.ok_or_else(|| span.invalid("this operand is tied to no output in a register"))?;
            let registers = output.registers.clone();
            let taken = statement.asm.inputs.contains(&AsmInput::Tied(registers.start as u8));
            span.require(!taken, "another operand is tied to the same output")?;
            let types = register_types(&ty, output.class, false, self.out.function.target, span)?;
            for (register, part) in registers.clone().zip(self.split_into(value, &types)) {
                statement.input(AsmInput::Tied(register as u8), part);
            }
            if let Some(&(reserved, _)) = statement.moves_out.iter().find(|&&(_, output)| output == registers.start) {
                statement.moves_in.push((reserved, first));
                return Ok(Printed::Register(reserved));
            }
            return Ok(Printed::Input(first));
        }
        let (class, fixed) =
            constraint.register(&ty, self.out.function.target).ok_or_else(|| unmet(constraint, span))?;
        let types = register_types(&ty, class, fixed.is_some(), self.out.function.target, span)?;
        let reserved = fixed.filter(is_reserved);
        for part in self.split_into(value, &types) {
            statement.input(fixed.filter(|_| reserved.is_none()).map_or(AsmInput::Any(class), AsmInput::Fixed), part);
        }
        statement.moves_in.extend(reserved.map(|register| (register, first)));
        Ok(reserved.map_or(Printed::Input(first), Printed::Register))
    }

    /// The contents of the registers that hold a value.
    fn split_into(&mut self, value: Value, types: &[Type]) -> Vec<Value> {
        if types[0].is_int() {
            return self.out.split_into_words(value);
        }
        if self.ty(value) == types[0] {
            return vec![value];
        }
        let mut bits = self.out.integer_bits(value);
        if self.out.lane_bits(bits) == 16 {
            let widened = self.out.resize(bits, 32, false);
            bits = self.out.calc_with(Calc::Or, widened, HALF_BOX);
        }
        vec![self.out.bitcast(bits, &types[0])]
    }

    fn join_into(&mut self, registers: &[Value], ty: &Type) -> Value {
        if self.out.ty(registers[0]) == ty {
            return registers[0];
        }
        let words: Vec<Value> = registers.iter().map(|&register| self.out.integer_bits(register)).collect();
        self.out.join_words(&words, ty)
    }

    /// Stores the indirect outputs, and returns the call's result.
    fn take_outputs(&mut self, outputs: &[Output], registers: &[Value], site: &CallSite<'s>) -> Option<Value> {
        let mut results = Vec::new();
        for output in outputs {
            let value = self.join_into(&registers[output.registers.clone()], &output.ty);
            match output.address {
                Some(address) => self.out.store(address, value, Access::aligned(1)),
                None => results.push(value),
            }
        }
        let ty = site.result.clone()?;
        Some(if let [only] = results[..] { only } else { self.out.value(Op::Pack, &results, ty) })
    }
}

fn add_output(
    statement: &mut Statement,
    constraint: &Constraint,
    (operand, ty, address): (usize, &Type, Option<Value>),
    target: Target,
    span: Span,
) -> Result<Printed> {
    let (class, fixed) = constraint.register(ty, target).ok_or_else(|| unmet(constraint, span))?;
    let types = register_types(ty, class, fixed.is_some(), target, span)?;
    let registers = statement.asm.outputs.len()..statement.asm.outputs.len() + types.len();
    span.require(registers.end <= MAX_OUTPUTS, "these outputs need more registers than there are")?;
    let reserved = fixed.filter(is_reserved);
    let output = AsmOutput { class, fixed: fixed.filter(|_| reserved.is_none()), early: constraint.early };
    let taken = fixed.is_some() && statement.asm.outputs.iter().any(|other| other.fixed == fixed);
    span.require(!taken, "two outputs name the same register")?;
    statement.asm.outputs.resize(registers.end, output);
    statement.output_types.extend(types);
    statement.moves_out.extend(reserved.map(|register| (register, registers.start)));
    let printed = reserved.map_or(Printed::Output(registers.start), Printed::Register);
    statement.outputs.push(Output { operand, ty: ty.as_value(), class, registers, address });
    Ok(printed)
}
