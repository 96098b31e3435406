//! Calls, inline assembly and terminators.

use std::sync::Arc;

use super::inst::Draft;
use super::operand::Operand;
use super::{BodyParser, Definition};
use crate::target::Class;
use crate::text::parse::Result;
use crate::text::parse::labels::{Target, jump_table, numbered_cases};
use crate::text::parse::signature::Passing;
use crate::typed::{Call, Effects, Op, Tail};
use crate::{AsmInput, Diagnostic, Edge, InlineAsm, Type, Value};

impl<'s> BodyParser<'_, 's> {
    pub(super) fn control(&mut self, name: &str, results: &[Definition]) -> Result<Option<Draft>> {
        let start = self.parser.span();
        let (mut targets, mut implied) = (Vec::new(), Vec::new());
        let (op, args) = match name {
            "call" | "call_method" => {
                let (call, args) = self.call(results)?;
                implied.extend(call.signature.results.iter().map(|result| result.ty.clone()));
                (if name == "call" { Op::Call(call) } else { Op::CallMethod(call) }, args)
            }
            "invoke" => {
                let ((call, args), landing) = (self.call(&[])?, self.parser.landing()?);
                targets = self.more_targets()?;
                (Op::Invoke(call, Arc::new(landing)), args)
            }
            "asm" => self.inline_asm().map(|(asm, args)| (Op::Asm(asm), args))?,
            "asm_goto" => {
                let (asm, args) = self.inline_asm()?;
                targets = self.more_targets()?;
                (Op::AsmGoto(asm), args)
            }
            "jump" => {
                targets.push(self.target()?);
                (Op::Jump, Vec::new())
            }
            "branch" => {
                let condition = self.value(Some(&self.truth.clone()))?;
                targets = self.more_targets()?;
                (Op::Branch, vec![condition])
            }
            "switch" => {
                let value = self.value(None)?;
                targets = self.more_targets()?;
                (Op::Switch(numbered_cases(&targets, self.builder.ty(value))?.into()), vec![value])
            }
            "jump_table" => {
                let index = self.word()?;
                targets = self.more_targets()?;
                (Op::JumpTable(jump_table(&targets, self.parser.since(&start))?.into()), vec![index])
            }
            "jump_indirect" => {
                let address = self.word()?;
                self.parser.expect(",")?;
                self.parser.expect("labels")?;
                let labels = self.parser.list("()", |p| p.symbol())?;
                targets = self.more_targets()?;
                (Op::JumpIndirect(labels.into()), vec![address])
            }
            "label" => (Op::Label(self.parser.symbol()?), Vec::new()),
            "return" => {
                let (operands, results) = (self.operands()?, self.builder.function.signature.results.clone());
                (Op::Return, self.resolve_all(operands, |index| Some(results.get(index)?.ty.clone()))?)
            }
            "trap" => (Op::Trap, Vec::new()),
            "unreachable" => (Op::Unreachable, Vec::new()),
            _ => return Ok(None),
        };
        if !matches!(op, Op::Switch(_) | Op::JumpTable(_)) && targets.iter().any(|target| !target.cases.is_empty()) {
            return Err(Diagnostic::invalid(self.parser.since(&start), format!("`{name}` has no cases")));
        }
        for target in targets {
            let edge = self.edge(target)?;
            self.builder.function.blocks[self.builder.block].edges.push(edge);
        }
        Ok(Some(Draft { op, args, implied }))
    }

    fn target(&mut self) -> Result<Target<Operand>> {
        self.parser.target(&self.scope.blocks, |parser| parser.operand(&self.scope))
    }

    /// The edges that follow an operand.
    fn more_targets(&mut self) -> Result<Vec<Target<Operand>>> {
        let mut targets = Vec::new();
        while self.parser.eat(",") {
            targets.push(self.target()?);
        }
        Ok(targets)
    }

    fn edge(&mut self, target: Target<Operand>) -> Result<Edge> {
        let params = self.builder.function.blocks[target.block].params.iter().take(target.args.len());
        let types: Vec<Type> = params.map(|&param| self.builder.ty(param).clone()).collect();
        // An argument too many is for validation to report.
        let args = self.resolve_all(target.args, |index| Some(types.get(index).cloned().unwrap_or(Type::I64)))?;
        Ok(Edge { target: target.block, args, weight: target.weight })
    }

    /// A call and its operands, the callee first.
    fn call(&mut self, results: &[Definition]) -> Result<(Arc<Call>, Vec<Value>)> {
        let (start, callee) = (self.parser.span(), self.operand()?);
        let known = callee.symbol().and_then(|symbol| self.parser.signatures.get(symbol)).cloned();
        let (operands, mut stated) = self.parser.signature(|parser| parser.operand(&self.scope))?;
        if let Some(known) = &known {
            let (expected, found) = (known.params.len(), operands.len());
            if found < expected || (found > expected && known.named.is_none()) {
                let message = format!("the callee has {expected} parameters, but the call passes {found}");
                return Err(Diagnostic::invalid(self.parser.since(&start), message));
            }
        } else if stated.results.is_none() {
            stated.results = results.iter().map(|result| Some((result.ty.clone()?, Passing::default()))).collect();
        }
        let callee = self.resolve(callee, Some(&self.builder.word_type()))?;
        let mut args = self.resolve_all(operands, |index| Some(known.as_ref()?.params.get(index)?.ty.clone()))?;
        let mut call =
            Call::from(stated.complete(args.iter().map(|&arg| self.builder.ty(arg).clone()), known.as_deref()));
        self.parser.attributes(|p| {
            if !p.at_end() {
                call.tail = p.keyword(Tail::from_name).unwrap_or(call.tail);
                call.effects = p.keyword(Effects::from_name).unwrap_or(call.effects);
            }
            call.returns_twice |= p.flag("returns_twice");
            call.cold |= p.flag("cold");
            call.throws |= p.flag("throws");
            call.vector_cc |= p.flag("vector_cc");
            p.set(&mut call.kcfi, "kcfi", |p| p.integer())
        })?;
        args.insert(0, callee);
        Ok((Arc::new(call), args))
    }

    fn inline_asm(&mut self) -> Result<(Arc<InlineAsm>, Vec<Value>)> {
        let asm = self.parser.inline_asm()?;
        let word = self.builder.word_type();
        let expected = |input: &AsmInput| (*input == AsmInput::Any(Class::Int)).then_some(&word);
        let args = asm.inputs.iter().map(|input| self.next_value(expected(input))).collect::<Result<_>>()?;
        Ok((Arc::new(asm), args))
    }
}
