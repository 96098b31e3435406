//! The operations that neither end a block nor have regions. Those that eggress has no opcode for become one line of
//! inline assembly, so that they are allocated like the rest.

use eggress_ir::machine::{CallSite, Constraint, Function, Imm, Inst, Operand, Role, SlotData, SlotKind};
use eggress_ir::target::{Class, Effect, Extension, Opcode, Reg, RegSet, Rounding, Syntax, Xlen, fits_imm12};
use eggress_ir::{AsmInput, AsmOutput, AsmPiece, InlineAsm, Slot, Symbol};

use super::function::{Home, Translator, argument_registers, register};
use super::syntax::{Attribute, Operation, Typed};
use super::{XdslInstruction, unknown};
use crate::Result;

/// Linux takes a system call's number here.
const SYSCALL_NUMBER: Reg = Reg::argument(Class::Int, 7);

/// The memory that the program addresses from `sp` as it was at entry.
#[derive(Default)]
pub struct Stack {
    /// xDSL keeps scratch data below `sp`, where a signal or a call may overwrite it. It gets a real slot.
    below: Option<Slot>,
    /// The caller's stack arguments.
    above: Option<Slot>,
}

impl Stack {
    fn place(&mut self, function: &mut Function, offset: i64, bytes: u8) -> Imm {
        let (slot, kind, reach) = match offset {
            ..0 => (&mut self.below, SlotKind::Local, offset.unsigned_abs()),
            _ => (&mut self.above, SlotKind::Incoming, offset as u64 + u64::from(bytes)),
        };
        let slot = *slot.get_or_insert_with(|| function.slots.push(SlotData::new(kind, 0, 8)));
        function.slots[slot].size = function.slots[slot].size.max(reach.next_multiple_of(8));
        Imm::Slot(slot, offset)
    }

    /// Counts offsets from the start of the slot below `sp`, now that its size is known.
    pub fn finish(self, function: &mut Function) {
        for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if let Imm::Slot(slot, offset @ ..0) = &mut inst.imm {
                *offset += function.slots[*slot].size as i64;
            }
        }
    }
}

/// The mnemonic of an operation that is one instruction, and what xDSL says of it.
pub fn mnemonic<'s>(operation: &Operation<'s>) -> Option<(&'s str, XdslInstruction)> {
    let (dialect, mnemonic) = operation.name.split_once('.')?;
    matches!(dialect, "riscv" | "rv32" | "rv64" | "riscv_snitch")
        .then_some((mnemonic, XdslInstruction::find(mnemonic)?))
}

/// `mnemonic` with the operands that `shown` picks and an immediate, as inline assembly.
fn assembly(
    mnemonic: &[u8],
    operands: Vec<Operand>,
    classes: &[Class],
    shown: &[usize],
    immediate: Option<i64>,
) -> Inst {
    let mut asm = InlineAsm { template: vec![AsmPiece::Text(mnemonic.to_vec())], ..InlineAsm::default() };
    for (position, &index) in shown.iter().enumerate() {
        asm.template.push(AsmPiece::Text(if position == 0 { " " } else { ", " }.into()));
        asm.template.push(AsmPiece::Operand(index as u32));
    }
    asm.template.extend(immediate.map(|immediate| AsmPiece::Text(format!(", {immediate}").into())));
    for (operand, &class) in operands.iter().zip(classes) {
        match (operand.is_def(), operand.constraint) {
            (true, Constraint::Fixed(reg)) => asm.outputs.push(AsmOutput { class, fixed: Some(reg), early: false }),
            (true, _) => asm.outputs.push(AsmOutput { class, fixed: None, early: false }),
            (false, Constraint::Any) => asm.inputs.push(AsmInput::Any(class)),
            (false, Constraint::Fixed(reg)) => asm.inputs.push(AsmInput::Fixed(reg)),
            (false, Constraint::Tied(output)) => asm.inputs.push(AsmInput::Tied(output)),
        }
    }
    Inst::new(Opcode::Asm, operands, Imm::Asm(asm.into()))
}

impl<'s> Translator<'_, 's> {
    pub fn instruction(&mut self, operation: &Operation<'s>) -> Result<()> {
        match operation.name {
            "riscv.label" | "riscv.comment" => Ok(()),
            "riscv.mv" | "riscv.fmv.s" | "riscv.fmv.d" | "riscv.parallel_mov" => self.moves(operation),
            "rv32.get_register" | "rv64.get_register" | "riscv.get_float_register" => {
                operation.results.iter().try_for_each(|result| self.get_register(result))
            }
            "riscv_func.call" => self.call(operation),
            "riscv_func.syscall" => self.syscall(operation),
            "riscv.ecall" => self.ecall(),
            "riscv.custom_assembly_instruction" => {
                self.opaque(operation, operation.string("instruction_name")?, None, false)
            }
            "riscv_func.return" | "riscv_scf.yield" | "riscv_scf.condition" => {
                Err(operation.span.invalid("this operation must be the last in its block"))
            }
            _ => {
                let (mnemonic, description) = mnemonic(operation).ok_or_else(|| unknown(operation))?;
                if let ("li", Some(Attribute::String(name))) = (mnemonic, operation.attribute("immediate")) {
                    let symbol = self.symbol(name);
                    let opcode = if symbol.dso_local { Opcode::Lla } else { Opcode::LaGot };
                    return self.tabled(operation, opcode, Imm::Symbol(symbol, 0));
                }
                let immediate = description.immediate.map(|_| operation.integer("immediate")).transpose()?;
                let Some(opcode) = Opcode::from_name(mnemonic) else {
                    return self.opaque(operation, mnemonic.as_bytes(), immediate, description.tied);
                };
                let imm = match (opcode, immediate) {
                    // These types are signless, so the upper half of their range may be written either way.
                    (Opcode::Lui, Some(negative @ -0x80000..0)) => Imm::Int(negative & 0xfffff),
                    (Opcode::Li, Some(high @ 0x8000_0000..=0xffff_ffff))
                        if self.function.target.xlen() == Xlen::Rv32 =>
                    {
                        Imm::Int((high as i32).into())
                    }
                    (_, Some(immediate)) => Imm::Int(immediate),
                    _ if opcode.info().syntax == Syntax::Rounded => Imm::Rounding(Rounding::Dynamic),
                    _ => Imm::None,
                };
                self.tabled(operation, opcode, imm)
            }
        }
    }

    fn symbol(&self, name: &[u8]) -> Symbol {
        self.symbols.get(name).cloned().unwrap_or_else(|| Symbol::external(name))
    }

    fn moves(&mut self, operation: &Operation<'s>) -> Result<()> {
        let classes = |values: &[Typed]| values.iter().map(|it| Ok(register(it)?.class)).collect::<Result<Vec<_>>>();
        let matching = classes(&operation.operands)? == classes(&operation.results)?;
        operation.span.require(matching, "a move has one result for each operand, in the same register file")?;
        let sources = self.homes(&operation.operands)?;
        operation.results.iter().zip(sources).try_for_each(|(result, home)| self.name(result, home))
    }

    fn get_register(&mut self, result: &Typed<'s>) -> Result<()> {
        let ty = register(result)?;
        let home = match ty.pinned {
            Some(reg) if !RegSet::ALLOCATABLE.contains(reg) => Home::Reserved(reg),
            Some(reg) => *self.held.get(&reg).ok_or_else(|| {
                result.span.unsupported(format!("reading `{reg}` where this block has not defined it"))
            })?,
            // The contents are unspecified, so zero will do.
            None if ty.class == Class::Int => Home::Reserved(Reg::ZERO),
            None => {
                let value = self.function.values.push(Class::Float);
                let operands = [Operand::def(value), Operand::bare(Reg::ZERO, Role::Use)];
                let opcode = if self.function.target.has(Extension::D) { Opcode::FcvtDW } else { Opcode::FmvWX };
                self.push(Inst::new(opcode, operands, Imm::None));
                Home::Value(value)
            }
        };
        self.name(result, home)
    }

    fn use_of(&mut self, typed: &Typed<'s>) -> Result<Operand> {
        self.operand(self.home(typed)?, register(typed)?.pinned)
    }

    /// Names the results, and puts their definitions before `uses`.
    fn with_results(&mut self, results: &[Typed<'s>], uses: Vec<Operand>) -> Result<Vec<Operand>> {
        let mut operands = Vec::new();
        for result in results {
            let ty = register(result)?;
            let value = self.function.values.push(ty.class);
            self.name(result, Home::Value(value))?;
            let pinned = ty.pinned.filter(|&reg| reg != Reg::ZERO);
            operands.push(pinned.map_or(Operand::def(value), |reg| Operand::def(value).fixed(reg)));
        }
        operands.extend(uses);
        Ok(operands)
    }

    fn tabled(&mut self, operation: &Operation<'s>, opcode: Opcode, mut imm: Imm) -> Result<()> {
        let mut inputs = operation.operands.clone();
        // xDSL puts a store's base first, and machine IR last.
        if opcode.info().effect == Effect::Store {
            inputs.reverse();
        }
        let mut stack_base = None;
        if let (Some(bytes), Some(base), &Imm::Int(offset)) = (opcode.access_bytes(), inputs.last(), &imm)
            && matches!(self.home(base)?, Home::Reserved(Reg::SP))
            && fits_imm12(offset)
        {
            operation.span.require(offset >= 0 || offset + i64::from(bytes) <= 0, "this access straddles `sp`")?;
            imm = self.stack.place(&mut self.function, offset, bytes);
            stack_base = inputs.pop().map(|_| Operand::bare(Reg::SP, Role::Use));
        }
        let uses = inputs.iter().map(|input| self.use_of(input)).chain(stack_base.map(Ok)).collect::<Result<_>>()?;
        let operands = self.with_results(&operation.results, uses)?;
        self.push(Inst::new(opcode, operands, imm));
        Ok(())
    }

    fn opaque(&mut self, operation: &Operation<'s>, mnemonic: &[u8], immediate: Option<i64>, tied: bool) -> Result<()> {
        let mut uses = Vec::new();
        for (index, input) in operation.operands.iter().enumerate() {
            uses.push(match index {
                0 if tied => Operand::using(self.value(self.home(input)?)?).tied(0),
                _ => self.use_of(input)?,
            });
        }
        let operands = self.with_results(&operation.results, uses)?;
        let all = operation.results.iter().chain(&operation.operands);
        let classes = all.map(|typed| Ok(register(typed)?.class)).collect::<Result<Vec<_>>>()?;
        let shown: Vec<_> = (0..operands.len()).filter(|&index| !tied || index != operation.results.len()).collect();
        self.push(assembly(mnemonic, operands, &classes, &shown, immediate));
        Ok(())
    }

    fn call(&mut self, operation: &Operation<'s>) -> Result<()> {
        let site = CallSite { callee: Some(self.symbol(operation.string("callee")?)), ..CallSite::default() };
        let (args, target) = (self.passed(&operation.operands)?, self.function.target);
        self.held.retain(|&reg, _| !target.caller_saved().contains(reg));
        let mut operands = self.with_results(&operation.results, args)?;
        for (result, reg) in operands.iter_mut().zip(argument_registers(target, &operation.results)?) {
            *result = result.fixed(reg);
        }
        self.push(Inst::new(Opcode::Call, operands, Imm::Call(site.into())).with_clobbers(target.caller_saved()));
        Ok(())
    }

    fn syscall(&mut self, operation: &Operation<'s>) -> Result<()> {
        operation.span.require(operation.operands.len() < 7, "a system call has at most six arguments")?;
        let number = self.compute(Opcode::Li, [], Imm::Int(operation.integer("syscall_num")?));
        let args = (0..).map(|position| Reg::argument(Class::Int, position));
        self.held = self.homes(&operation.operands)?.into_iter().zip(args).map(|(home, reg)| (reg, home)).collect();
        self.held.insert(SYSCALL_NUMBER, Home::Value(number));
        self.ecall()?;
        let returned = self.held[&Reg::A0];
        operation.results.iter().try_for_each(|result| self.name(result, returned))
    }

    /// Takes whatever the block has put in a0 to a7, and leaves its result in a0.
    fn ecall(&mut self) -> Result<()> {
        let result = self.function.values.push(Class::Int);
        let mut operands = vec![Operand::def(result).fixed(Reg::A0)];
        for reg in (0..8).map(|position| Reg::argument(Class::Int, position)) {
            if let Some(&home) = self.held.get(&reg) {
                operands.push(self.operand(home, Some(reg))?);
            }
        }
        self.held.insert(Reg::A0, Home::Value(result));
        let classes = vec![Class::Int; operands.len()];
        self.push(assembly(b"ecall", operands, &classes, &[], None));
        Ok(())
    }
}
