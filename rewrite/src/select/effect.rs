//! Writes the skeleton's instructions as machine IR.

use std::sync::Arc;

use egg::Id;
use eggress_ir::machine::{Imm, Inst, Operand, Role};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::typed::{Access, Op, Ordering, Rmw};
use eggress_ir::{AsmInput, InlineAsm, Type};

use super::writer::Writer;
use crate::Error;
use crate::graph::{Effect, Step};

/// The load and the store for a legal type.
pub fn access_opcodes(ty: &Type) -> (Opcode, Opcode) {
    match *ty {
        Type::I32 => (Opcode::Lw, Opcode::Sw),
        Type::F32 => (Opcode::Flw, Opcode::Fsw),
        Type::F64 => (Opcode::Fld, Opcode::Fsd),
        _ => (Opcode::Ld, Opcode::Sd),
    }
}

impl Writer<'_> {
    /// `rest` is what follows in the block.
    pub fn effect(&mut self, effect: &Effect, rest: &[Step]) -> Result<(), Error> {
        use Opcode::*;
        let by_size = |bits: u8, opcodes: [Opcode; 3]| opcodes[bits.ilog2() as usize - 3];
        match effect.op {
            Op::Load(access) => self.access(access_opcodes(self.body.ty(effect.results[0])).0, effect, access),
            Op::Store(access) => self.access(access_opcodes(self.body.ty(effect.args[1])).1, effect, access),
            Op::LoadNarrow { bits, signed: true, access } => self.access(by_size(bits, [Lb, Lh, Lw]), effect, access),
            Op::LoadNarrow { bits, access, .. } => self.access(by_size(bits, [Lbu, Lhu, Lwu]), effect, access),
            Op::StoreNarrow { bits, access } => self.access(by_size(bits, [Sb, Sh, Sw]), effect, access),
            Op::AtomicRmw { op, bits, ordering, .. } => {
                let operands = [
                    Operand::def(self.define(effect.results[0])),
                    self.read(effect.args[1]),
                    self.read(effect.args[0]),
                ];
                self.emit(amo_opcode(op, bits)?, operands, Imm::Ordering(ordering));
            }
            Op::CompareExchange { bits, ordering, .. } => {
                let defs = [Operand::early_def(self.define(effect.results[0])), self.scratch()];
                let operands: Vec<_> = defs.into_iter().chain(effect.args.iter().map(|&arg| self.read(arg))).collect();
                self.emit(if bits == 32 { CmpxchgW } else { CmpxchgD }, operands, Imm::Ordering(ordering));
            }
            Op::Fence(Ordering::Relaxed) => {}
            Op::Fence(ordering) => self.emit(Fence, [], Imm::Ordering(ordering)),
            Op::Alloca(align) => self.plain(Alloca, effect, Imm::Int(align as i64)),
            Op::StackSave => self.plain(StackSave, effect, Imm::None),
            Op::StackRestore => self.plain(StackRestore, effect, Imm::None),
            Op::FrameAddress => self.plain(FrameAddress, effect, Imm::None),
            Op::Rvv(rvv) => self.vector(rvv, &effect.args, &effect.results),
            Op::Trap => self.plain(Unimp, effect, Imm::None),
            Op::Jump => self.plain(J, effect, Imm::None),
            Op::Unreachable => self.plain(Unreachable, effect, Imm::None),
            Op::Branch => {
                let (operands, cond) = self.test(effect.args[0]);
                self.emit(Branch, operands, Imm::Cond(cond));
            }
            Op::JumpTable(ref table) => {
                let operands =
                    [self.scratch(), Operand { role: Role::Def, ..self.scratch() }, self.read(effect.args[0])];
                self.emit(JumpTable, operands, Imm::Table(table.clone()));
            }
            Op::JumpIndirect(ref labels) => self.plain(JumpIndirect, effect, Imm::Labels(labels.clone())),
            Op::Label(ref label) => self.plain(Label, effect, Imm::Symbol(label.clone(), 0)),
            Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => {
                let (opcode, slot) =
                    (if effect.op == Op::LifetimeStart(slot) { LifetimeStart } else { LifetimeEnd }, self.slot(slot));
                self.plain(opcode, effect, Imm::Object(slot));
            }
            Op::VarArgs | Op::ReturnAddress | Op::EntryStack => self.read_entry(effect),
            Op::Call(_) | Op::Invoke(..) => self.call(effect, rest)?,
            Op::Return => self.ret(&effect.args),
            Op::Asm(ref asm) => self.asm(asm, effect),
            Op::AsmGoto(ref asm) => self.asm_goto(asm, &effect.args)?,
            ref op => return Err(Error::Internal(format!("{op:?} is not legal"))),
        }
        Ok(())
    }

    /// An instruction whose operands are the effect's results and arguments.
    fn plain(&mut self, opcode: Opcode, effect: &Effect, imm: Imm) {
        let mut operands: Vec<_> = effect.results.iter().map(|&result| Operand::def(self.define(result))).collect();
        operands.extend(effect.args.iter().map(|&arg| self.read(arg)));
        self.emit(opcode, operands, imm);
    }

    /// A load or a store, with the fences of the psABI's mapping for atomics.
    fn access(&mut self, opcode: Opcode, effect: &Effect, access: Access) {
        let at = self.schedule.node(self.body, effect.args[0]);
        let (base, imm) = self.address(at.args[0], at.args[1]);
        let loaded = effect.results.first().map(|&result| Operand::def(self.define(result)));
        let (before, after) = match (access.atomic, loaded) {
            (Some(Ordering::SeqCst), Some(_)) => (Some(Ordering::SeqCst), Some(Ordering::Acquire)),
            (Some(Ordering::SeqCst), None) => (Some(Ordering::Release), Some(Ordering::SeqCst)),
            (Some(ordering), Some(_)) => (None, ordering.acquires().then_some(Ordering::Acquire)),
            (ordering, _) => (ordering.is_some_and(Ordering::releases).then_some(Ordering::Release), None),
        };
        let fence = |ordering| Inst::new(Opcode::Fence, [], Imm::Ordering(ordering));
        let operands = [loaded.unwrap_or_else(|| self.read(effect.args[1])), base];
        let inst = Inst { plain: access.is_plain().then_some(access.aliasing), ..Inst::new(opcode, operands, imm) };
        before.map(fence).into_iter().chain([inst]).chain(after.map(fence)).for_each(|inst| self.push(inst));
    }

    fn asm(&mut self, asm: &Arc<InlineAsm>, effect: &Effect) {
        let inputs = self.asm_inputs(asm, &effect.args, Operand::tied);
        let mut operands = Vec::new();
        for (output, &result) in asm.outputs.iter().zip(&effect.results) {
            let def =
                if output.early { Operand::early_def(self.define(result)) } else { Operand::def(self.define(result)) };
            operands.push(output.fixed.map_or(def, |reg| def.fixed(reg)));
        }
        self.push(
            Inst::new(Opcode::Asm, operands.into_iter().chain(inputs), Imm::Asm(asm.clone()))
                .with_clobbers(asm.clobbers),
        );
    }

    /// A terminator cannot define values, so the outputs take fixed registers, which each target receives.
    fn asm_goto(&mut self, asm: &Arc<InlineAsm>, args: &[Id]) -> Result<(), Error> {
        let pinned =
            asm.inputs.iter().filter_map(|input| if let AsmInput::Fixed(reg) = input { Some(*reg) } else { None });
        let taken: RegSet =
            pinned.chain(asm.outputs.iter().filter_map(|output| output.fixed)).chain([Reg::RA]).collect();
        let target = self.function.target;
        let mut free = target.allocatable() - asm.clobbers - taken;
        let mut outputs = Vec::new();
        for output in &asm.outputs {
            let choices = free & RegSet::of_class(output.class);
            let reg = output.fixed.or((choices & target.caller_saved()).first()).or(choices.first());
            outputs.push(reg.ok_or_else(|| {
                Error::Unsupported("an `asm goto` with more outputs than there are registers".into())
            })?);
            free.remove(outputs[outputs.len() - 1]);
        }
        let inputs = self.asm_inputs(asm, args, |operand, output| operand.fixed(outputs[usize::from(output)]));
        let operands = outputs.iter().map(|&reg| Operand::bare(reg, Role::Def)).chain(inputs);
        let clobbers = asm.clobbers | outputs.iter().copied().collect();
        self.push(Inst::new(Opcode::AsmGoto, operands, Imm::Asm(asm.clone())).with_clobbers(clobbers));
        for target in self.body.flow.weighted[self.block].successors() {
            self.arrivals[target] = outputs.clone();
        }
        Ok(())
    }

    fn asm_inputs(&mut self, asm: &InlineAsm, args: &[Id], tie: impl Fn(Operand, u8) -> Operand) -> Vec<Operand> {
        let input = |(input, &arg): (&AsmInput, &Id)| match *input {
            AsmInput::Any(_) => Operand::using(self.values.get(arg, self.block)),
            AsmInput::Fixed(reg) => self.argument(arg).fixed(reg),
            AsmInput::Tied(output) => tie(self.argument(arg), output),
        };
        asm.inputs.iter().zip(args).map(input).collect()
    }
}

fn amo_opcode(op: Rmw, bits: u32) -> Result<Opcode, Error> {
    let name = match op {
        Rmw::SMin => "min",
        Rmw::SMax => "max",
        Rmw::UMin => "minu",
        Rmw::UMax => "maxu",
        _ => op.name(),
    };
    let mnemonic = format!("amo{name}.{}", if bits == 32 { 'w' } else { 'd' });
    Opcode::from_name(&mnemonic).ok_or_else(|| Error::Internal(format!("there is no `{mnemonic}`")))
}
