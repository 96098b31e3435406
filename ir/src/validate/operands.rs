//! One machine instruction against the instruction table.

use super::{Check, asm, count, landing};
use crate::Header;
use crate::machine::{Constraint, Function, Imm, Inst, Operand, Role};
use crate::rvv::Rvv;
use crate::target::{Class, Effect, Extension, Immediate, Opcode, Reg, RegSet, Syntax, Xlen};

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub header: &'a Header,
    pub function: &'a Function,
    pub allocated: bool,
    pub framed: bool,
}

impl Context<'_> {
    pub fn inst(&self, inst: &Inst, edges: usize) -> Check {
        let target = self.function.target;
        ensure!(target.has_opcode(inst.opcode), "`{}` has no `{}`", target.isa, inst.opcode);
        let classes = inst.operands.iter().map(|operand| self.operand(inst, operand)).collect::<Check<Vec<_>>>()?;
        let has_floats = target.has(Extension::F) || !classes.contains(&Class::Float);
        ensure!(has_floats, "`{}` has no floating-point registers", target.isa);
        let has_vectors = target.has_vectors() || classes.iter().all(|class| class.group().is_none());
        ensure!(has_vectors, "`{}` has no vector registers", target.isa);
        ensure!(inst.plain.is_none() || inst.opcode.access_bytes().is_some(), "only a load or a store is `plain`");
        self.immediate(inst)?;
        constraints(inst, &classes)?;
        if inst.opcode.info().syntax != Syntax::Variadic {
            return self.tabled(inst, &classes);
        }
        let defs = inst.operands.iter().take_while(|operand| operand.is_def()).count();
        ensure!(!inst.operands[defs..].iter().any(|operand| operand.is_def()), "definitions come before uses");
        let mut fixed = &inst.operands[..];
        match (inst.opcode, &inst.imm) {
            (_, Imm::Asm(statement)) => return asm::check(statement, &classes[..defs], &classes[defs..], edges),
            (_, &Imm::Vector(rvv)) => return self.vector(inst, rvv, classes.split_at(defs)),
            (Opcode::Moves, _) => return count("operand", classes.len(), 0),
            (Opcode::Receive, _) => count("use", classes.len() - defs, 0)?,
            (Opcode::Call, _) => {}
            _ => count("definition", defs, 0)?,
        }
        if let Imm::Call(site) = &inst.imm {
            ensure!(site.landing.is_some() == (inst.opcode == Opcode::Invoke), "exactly an `invoke` has a landing");
            site.landing.as_ref().map_or(Ok(()), |pad| landing(pad, self.header))?;
            if site.callee.is_none() {
                ensure!(classes[defs..].last() == Some(&Class::Int), "without a symbol, the last use is the callee");
                fixed = &fixed[..fixed.len() - 1];
            }
        }
        let is_fixed =
            |operand: &Operand| operand.value.is_none() || matches!(operand.constraint, Constraint::Fixed(_));
        ensure!(fixed.iter().all(is_fixed), "the operands of `{}` need fixed registers", inst.opcode);
        Ok(())
    }

    /// A vector instruction states no constraints, since its row implies them.
    fn vector(&self, inst: &Inst, rvv: Rvv, (results, operands): (&[Class], &[Class])) -> Check {
        let is_plain = inst.operands.iter().all(|operand| operand.constraint == Constraint::Any);
        ensure!(is_plain && inst.clobbers.is_empty(), "a vector instruction takes no constraints");
        let (results, scratch) = results.split_at(results.len().saturating_sub(rvv.swaps_rounding().into()));
        let is_early = || inst.operands[results.len()].role == Role::EarlyDef;
        ensure!(!rvv.swaps_rounding() || (scratch == [Class::Int] && is_early()), "`{rvv}` needs an early scratch");
        rvv.check(results, operands)
    }

    /// Checks an operand by itself, and gives its class.
    fn operand(&self, inst: &Inst, operand: &Operand) -> Check<Class> {
        let Some(value) = operand.value else {
            let reg = operand.reg.ok_or("an operand has neither a value nor a register")?;
            let free =
                self.function.target.registers().contains(reg) && !(operand.is_def() && inst.clobbers.contains(reg));
            ensure!(self.framed || !free, "{reg} is the allocator's; use a value with `fixed({reg})`");
            ensure!(operand.constraint == Constraint::Any, "a bare register takes no constraint");
            return Ok(reg.class());
        };
        let class = self.function.values[value];
        ensure!(!self.allocated || class.group().is_none(), "after `alloc` a vector operand is a bare register");
        match operand.reg {
            Some(reg) => {
                ensure!(self.allocated, "{value} has a register before `alloc`; use `fixed({reg})`");
                ensure!(reg.class() == class, "{value} is of class {class}, so it cannot lie in {reg}");
            }
            None => ensure!(!self.allocated, "{value} has no register after `alloc`"),
        }
        Ok(class)
    }

    fn tabled(&self, inst: &Inst, classes: &[Class]) -> Check {
        let info = inst.opcode.info();
        let defs = info.defs.iter().map(|&class| (class, true));
        let mut expected: Vec<_> = defs.chain(info.uses.iter().map(|&class| (class, false))).collect();
        let mut early = match inst.opcode {
            Opcode::CmpxchgW | Opcode::CmpxchgD => 0..2,
            Opcode::JumpTable => 0..1,
            _ => 0..0,
        };
        if info.syntax == Syntax::Memory && matches!(inst.imm, Imm::Symbol(..) | Imm::Pool(_)) {
            expected.pop();
            if info.defs != [Class::Int] {
                expected.push((Class::Int, true));
                early = 1..2;
            }
        }
        count("operand", classes.len(), expected.len())?;
        for (index, (operand, &(class, is_def))) in inst.operands.iter().zip(&expected).enumerate() {
            let role = if is_def { "definition" } else { "use" };
            ensure!(
                (classes[index], operand.is_def()) == (class, is_def),
                "operand {index} must be a {role} of class {class}"
            );
            ensure!(!early.contains(&index) || operand.role == Role::EarlyDef, "operand {index} must be `early`");
        }
        let last = inst.operands.last();
        if matches!(inst.opcode, Opcode::Select | Opcode::Fselect) {
            ensure!(
                last.is_some_and(|last| last.constraint == Constraint::Tied(0)),
                "the last operand must be `tied(0)`"
            );
        }
        if matches!(inst.imm, Imm::Slot(..)) && !self.framed {
            ensure!(last == Some(&Operand::bare(Reg::SP, Role::Use)), "the base of a slot must be `sp`");
        }
        Ok(())
    }

    fn immediate(&self, inst: &Inst) -> Check {
        let (imm, info, xlen) = (&inst.imm, inst.opcode.info(), self.function.target.xlen());
        let in_range =
            matches!((imm, info.immediate.range(xlen)), (Imm::Int(value), Some(range)) if range.contains(value));
        let (fits, expected) = match info.immediate {
            Immediate::None => (*imm == Imm::None, "no immediate"),
            Immediate::Shift if xlen == Xlen::Rv64 => (in_range, "a shift amount below 64"),
            Immediate::Shift | Immediate::Shift32 => (in_range, "a shift amount below 32"),
            Immediate::Unsigned20 => (in_range, "an unsigned 20-bit immediate"),
            Immediate::Signed12 if inst.opcode == Opcode::Addi => {
                (in_range || matches!(imm, Imm::Slot(..)), "a signed 12-bit immediate or a slot")
            }
            Immediate::Signed12 => (in_range, "a signed 12-bit immediate"),
            Immediate::Offset(_) => {
                let pooled = matches!(imm, Imm::Pool(_)) && info.effect == Effect::Load;
                let fits = in_range || pooled || matches!(imm, Imm::Slot(..) | Imm::Symbol(..));
                (fits, "a signed 12-bit offset, a slot or a symbol")
            }
            Immediate::Integer => {
                let fits = matches!(*imm, Imm::Int(value) if xlen == Xlen::Rv64 || i32::try_from(value).is_ok());
                (fits, "an integer that a register holds")
            }
            Immediate::Alignment => (matches!(*imm, Imm::Int(align @ 1..) if align.count_ones() == 1), "an alignment"),
            Immediate::Rounding => (matches!(imm, Imm::Rounding(_)), "a rounding mode"),
            Immediate::Ordering => (matches!(imm, Imm::Ordering(_)), "an ordering"),
            Immediate::Condition => (matches!(imm, Imm::Cond(_)), "a condition"),
            Immediate::Address => (matches!(imm, Imm::Symbol(..)), "a symbol"),
            Immediate::Symbol => (matches!(imm, Imm::Symbol(_, 0)), "a symbol with no offset"),
            Immediate::Object => (matches!(imm, Imm::Object(_)), "a slot with no offset"),
            Immediate::Table => (matches!(imm, Imm::Table(_)), "a table"),
            Immediate::Labels => (matches!(imm, Imm::Labels(_)), "labels"),
            Immediate::Callee => (matches!(imm, Imm::Call(_)), "a callee"),
            Immediate::Template => (matches!(imm, Imm::Asm(_)), "a template"),
            Immediate::Vector => (matches!(imm, Imm::Vector(_)), "a vector instruction"),
            Immediate::Moves => (matches!(imm, Imm::Moves(_)), "moves"),
        };
        ensure!(fits, "`{}` takes {expected}", inst.opcode);
        if let Imm::Slot(slot, _) | Imm::Object(slot) = *imm {
            ensure!(self.function.slots.is_valid(slot), "there is no slot {slot}");
        }
        Ok(())
    }
}

/// Checks that some assignment of registers could meet the constraints.
fn constraints(inst: &Inst, classes: &[Class]) -> Check {
    let mut fixed_defs = RegSet::EMPTY;
    let mut fixed_uses = [None; Reg::COUNT];
    let mut tied = [false; 256];
    for (operand, &class) in inst.operands.iter().zip(classes) {
        match operand.constraint {
            Constraint::Any => {}
            Constraint::Fixed(reg) => {
                ensure!(reg.class() == class, "an operand of class {class} cannot be fixed to {reg}");
                if operand.is_def() {
                    ensure!(!fixed_defs.contains(reg), "two definitions are fixed to {reg}");
                    fixed_defs.insert(reg);
                } else {
                    let holder = *fixed_uses[reg.index()].get_or_insert(operand.value);
                    ensure!(holder == operand.value, "two values are fixed to {reg}");
                }
            }
            Constraint::Tied(def) => {
                let def = usize::from(def);
                let target = inst.operands.get(def).filter(|target| target.is_def() && !operand.is_def());
                ensure!(target.is_some(), "a tie leads from a use to a definition");
                ensure!(classes[def] == class, "a tie cannot cross register files");
                ensure!(!std::mem::replace(&mut tied[def], true), "two uses are tied to operand {def}");
            }
        }
    }
    Ok(())
}
