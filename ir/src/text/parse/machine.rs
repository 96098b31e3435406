//! The bodies of machine functions.

use std::sync::Arc;

use cranelift_entity::EntityRef;

use super::labels::{Scope, Target, jump_table};
use super::lexer::Kind;
use super::{Parser, Result, Span};
use crate::machine::{
    self, CallSite, Constraint, Imm, Inst, Location, Move, Operand, Origin, Role, SlotData, SlotKind, Source,
};
use crate::target::{Class, Cond, Immediate, Opcode, Reg, Rounding, Syntax};
use crate::typed::Ordering;
use crate::{BlockData, Body, Diagnostic, ENTRY, Edge, Function, Header, Pass, Value};

struct BodyParser<'s> {
    scope: Scope<'s>,
    function: machine::Function,
    /// `values(n)` was stated, so each value is named by its number.
    numbered: bool,
}

impl<'s> Parser<'s> {
    pub(super) fn machine_function(&mut self, header: Header, span: Span) -> Result<Function> {
        let function = machine::Function { target: self.target, ..machine::Function::default() };
        let mut body = BodyParser { scope: Scope::default(), function, numbered: false };
        body.read(self)?;
        let mut function = Function { header, body: Body::Machine(body.function) };
        body.scope.validate(&function, span)?;
        if let (Body::Machine(body), false) = (&mut function.body, function.header.passes.covers(Pass::Schedule)) {
            body.compact();
        }
        Ok(function)
    }
}

impl<'s> BodyParser<'s> {
    fn read(&mut self, p: &mut Parser<'s>) -> Result {
        let lines = p.lines();
        self.function.blocks = p.labels(&lines, &mut self.scope)?.iter().map(|_| BlockData::default()).collect();
        let mut code = Vec::new();
        for line in lines {
            p.next = line;
            if p.at(Kind::Slot) {
                self.slot(p)?;
            } else if !self.numbered && p.eat("values") {
                self.numbering(p)?;
            } else {
                code.push(line);
                continue;
            }
            p.end()?;
        }
        let mut block = ENTRY;
        for line in code {
            p.next = line;
            if let Some(label) = p.keyword(|name| self.scope.blocks.get(name)) {
                block = label;
                if p.text() == "(" {
                    self.function.blocks[block].params = p.list("()", |p| self.parameter(p))?;
                }
                p.expect(":")?;
                if p.at_end() {
                    continue;
                }
            }
            let (start, (inst, edges)) = (p.span(), self.inst(p)?);
            p.end()?;
            self.function.blocks[block].insts.push(inst);
            self.function.blocks[block].edges.extend(edges);
            self.scope.spans[block].1.push(p.since(&start));
        }
        Ok(())
    }

    fn slot(&mut self, p: &mut Parser<'s>) -> Result {
        let (span, name) = (p.span(), p.take(Kind::Slot, "a slot")?);
        p.expect("=")?;
        p.expect("slot")?;
        let kind = p.keyword(SlotKind::from_name).unwrap_or(SlotKind::Local);
        let (size, align) = if kind == SlotKind::Spill && p.at_end() { (8, 8) } else { p.slot_layout()? };
        let (rank, offset) = (p.rank()?, p.attribute("offset", Parser::integer)?);
        self.scope.slots.define(name, span, self.function.slots.push(SlotData { kind, size, align, rank, offset }))
    }

    /// `values(n) floats(...)`, after the keyword.
    fn numbering(&mut self, p: &mut Parser<'s>) -> Result {
        /// Far above any real function, and little memory.
        const MOST_VALUES: usize = 1 << 24;
        let (start, count): (_, usize) = (p.span(), p.parenthesised(Parser::integer)?);
        if count > MOST_VALUES {
            return Err(Diagnostic::limit(p.since(&start), format!("a function has at most {MOST_VALUES} values")));
        }
        (self.function.values, self.numbered) = (std::iter::repeat_n(Class::Int, count).collect(), true);
        if p.flag("floats") {
            for value in p.list("()", |p| self.value(p))? {
                self.function.values[value] = Class::Float;
            }
        }
        Ok(())
    }

    /// A value is an integer until a definition shows otherwise.
    fn value(&mut self, p: &mut Parser<'s>) -> Result<Value> {
        let (span, name) = (p.span(), p.take(Kind::Value, "a value, such as `%x`")?);
        let values = &mut self.function.values;
        if self.numbered {
            let number = name[1..].parse().ok().filter(|&number| number < values.len());
            let message = || format!("after `values({})`, a value is named by a number below that", values.len());
            return number.map(Value::new).ok_or_else(|| Diagnostic::invalid(span, message()));
        }
        if let Some(value) = self.scope.values.get(name) {
            return Ok(value);
        }
        let value = values.push(Class::Int);
        self.scope.values.define(name, span, value).map(|()| value)
    }

    fn parameter(&mut self, p: &mut Parser<'s>) -> Result<Value> {
        let value = self.value(p)?;
        if p.eat(":") {
            self.function.values[value] = p.class()?;
        }
        Ok(value)
    }

    fn operand(&mut self, p: &mut Parser<'s>, unmarked: Role) -> Result<Operand> {
        let role = if p.eat("early") {
            Role::EarlyDef
        } else if p.eat("def") {
            Role::Def
        } else {
            unmarked
        };
        let mut operand = Operand { value: None, reg: p.keyword(Reg::from_name), role, constraint: Constraint::Any };
        if operand.reg.is_none() {
            let value = *operand.value.insert(self.value(p)?);
            if p.eat(":") {
                operand.reg = p.keyword(Reg::from_name);
                self.function.values[value] = operand.reg.map_or_else(|| p.class(), |reg| Ok(reg.class()))?;
            }
        }
        if let Some(reg) = p.attribute("fixed", Parser::register)? {
            operand = operand.fixed(reg);
        } else if let Some(def) = p.attribute("tied", Parser::integer)? {
            operand = operand.tied(def);
        }
        Ok(operand)
    }

    fn inst(&mut self, p: &mut Parser<'s>) -> Result<(Inst, Vec<Edge>)> {
        let (start, mut defs) = (p.span(), Vec::new());
        while if defs.is_empty() { at_operand(p) } else { p.eat(",") } {
            defs.push(self.operand(p, Role::Def)?);
        }
        if !defs.is_empty() {
            p.expect("=")?;
        }
        let opcode = p.one_of("a machine instruction", Opcode::from_name)?;
        let imm = match opcode {
            Opcode::Call | Opcode::Tail | Opcode::Invoke => Imm::Call(Arc::default()),
            Opcode::Moves => Imm::Moves(Vec::new()),
            Opcode::Vector => Imm::Vector(p.rvv()?),
            _ => Imm::None,
        };
        let (mut inst, mut targets) = (Inst::new(opcode, defs, imm), Vec::new());
        if !matches!(p.text(), "clobbers" | "origin" | "loc" | ")") {
            p.items(|p| self.item(p, &mut inst, &mut targets))?;
        }
        if p.flag("plain") {
            let aliasing = inst.plain.insert(Default::default());
            p.attributes(|p| p.aliasing(aliasing))?;
        }
        inst.clobbers = p.clobbers()?;
        inst.origin = p.attribute("origin", |p| p.one_of("an origin", Origin::from_name))?.unwrap_or_default();
        inst.loc = p.loc()?;
        if let (Immediate::Object, &Imm::Slot(slot, 0)) = (opcode.info().immediate, &inst.imm) {
            inst.imm = Imm::Object(slot);
        }
        if opcode == Opcode::JumpTable && inst.imm == Imm::None {
            inst.imm = Imm::Table(jump_table(&targets, p.since(&start))?.into());
        } else if targets.iter().any(|target| !target.cases.is_empty()) {
            return Err(Diagnostic::invalid(p.since(&start), format!("`{opcode}` has no cases")));
        }
        if inst.imm == Imm::None && opcode.info().syntax == Syntax::Memory {
            inst.imm = Imm::Int(0);
        }
        self.infer_classes(&inst);
        let edge = |Target { block, args, weight, .. }| Edge { target: block, args, weight };
        Ok((inst, targets.into_iter().map(edge).collect()))
    }

    /// The table or a fixed register can show that a definition is no integer.
    fn infer_classes(&mut self, inst: &Inst) {
        for (index, operand) in inst.operands.iter().enumerate().filter(|(_, operand)| operand.is_def()) {
            let class = match operand.constraint {
                Constraint::Fixed(reg) => Some(reg.class()),
                _ => inst.opcode.info().defs.get(index).copied(),
            };
            if let (Some(value), Some(class)) = (operand.value, class.filter(|&class| class != Class::Int)) {
                self.function.values[value] = class;
            }
        }
    }

    /// One of the things that follow the opcode.
    fn item(&mut self, p: &mut Parser<'s>, inst: &mut Inst, targets: &mut Vec<Target<Value>>) -> Result {
        match &mut inst.imm {
            Imm::Moves(moves) => moves.push(self.one_move(p)?),
            _ if at_operand(p) => inst.operands.push(self.operand(p, Role::Use)?),
            _ if p.at_target() && inst.opcode.info().effect == crate::target::Effect::Terminator => {
                let blocks = std::mem::take(&mut self.scope.blocks);
                targets.push(p.target(&blocks, |p| self.value(p))?);
                self.scope.blocks = blocks;
            }
            Imm::Call(site) => call_item(p, Arc::make_mut(site))?,
            imm @ Imm::None => *imm = self.immediate(p)?,
            _ => return Err(p.expected("an operand")),
        }
        Ok(())
    }

    fn immediate(&self, p: &mut Parser<'s>) -> Result<Imm> {
        let named = |word: &str| {
            (Cond::from_name(word).map(Imm::Cond))
                .or_else(|| Rounding::from_name(word).map(Imm::Rounding))
                .or_else(|| Ordering::from_name(word).map(Imm::Ordering))
        };
        Ok(if p.at_number() {
            let unused = 64 - p.target.xlen().bits();
            Imm::Int((p.number()?.word(&p.target.word())? as i64) << unused >> unused)
        } else if p.at(Kind::Symbol) {
            Imm::Symbol(p.symbol()?, p.offset()?)
        } else if p.at(Kind::Slot) {
            Imm::Slot(self.scope.slots.read(p, Kind::Slot, "a slot")?, p.offset()?)
        } else if p.text() == "{" {
            Imm::Asm(Arc::new(p.inline_asm()?))
        } else if p.eat("labels") {
            Imm::Labels(p.list("()", Parser::symbol)?.into())
        } else if let Some(bits) = p.attribute("pool", Parser::integer)? {
            Imm::Pool(bits)
        } else {
            p.one_of("an operand", named)?
        })
    }

    fn one_move(&mut self, p: &mut Parser<'s>) -> Result<Move> {
        let to = self.location(p)?;
        p.expect("<-")?;
        let from = match p.text() {
            "(" => Source::Remat(Box::new(p.parenthesised(|p| self.inst(p))?.0)),
            _ => Source::At(self.location(p)?),
        };
        Ok(Move { to, from })
    }

    fn location(&self, p: &mut Parser<'s>) -> Result<Location> {
        match p.keyword(Reg::from_name) {
            Some(reg) => Ok(Location::Reg(reg)),
            None => self.scope.slots.read(p, Kind::Slot, "a register or a slot").map(Location::Slot),
        }
    }
}

fn at_operand(p: &Parser) -> bool {
    p.at(Kind::Value) || matches!(p.text(), "early" | "def") || Reg::from_name(p.text()).is_some()
}

fn call_item(p: &mut Parser, site: &mut CallSite) -> Result {
    if p.eat("returns_twice") {
        site.returns_twice = true;
    } else if p.eat("vector_cc") {
        site.vector_cc = true;
    } else if let Some(hash) = p.attribute("kcfi", Parser::integer)? {
        site.kcfi = Some(hash);
    } else if p.text() == "landing" {
        site.landing = Some(Arc::new(p.landing()?));
    } else if p.at(Kind::Symbol) && site.callee.is_none() {
        site.callee = Some(p.symbol()?);
    } else {
        return Err(p.expected("an operand"));
    }
    Ok(())
}
