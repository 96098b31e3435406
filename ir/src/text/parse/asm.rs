//! Inline assembly, landing pads and vector instructions, which typed and machine instructions write alike.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::Diagnostic;
use crate::rvv::{Row, Rvv};
use crate::target::{Class, Reg};
use crate::{AsmInput, AsmOutput, AsmPiece, Clause, InlineAsm, Landing};

impl Parser<'_> {
    pub(super) fn inline_asm(&mut self) -> Result<InlineAsm> {
        let mut asm = InlineAsm::default();
        self.expect("{")?;
        while !self.eat("}") {
            if self.eat("out") {
                asm.outputs.extend(self.list("()", Self::asm_output)?);
            } else if self.eat("in") {
                asm.inputs.extend(self.list("()", Self::asm_input)?);
            } else if self.text() == "clobbers" {
                // Inside the braces a line break ends nothing.
                self.tokens[self.next].starts_line = false;
                asm.clobbers = asm.clobbers | self.clobbers()?;
            } else {
                asm.template.push(self.asm_piece()?);
            }
        }
        Ok(asm)
    }

    fn asm_piece(&mut self) -> Result<AsmPiece> {
        Ok(if self.at(Kind::Symbol) {
            AsmPiece::Symbol(self.symbol()?, self.offset()?)
        } else if self.eat("#") {
            AsmPiece::Operand(self.integer()?)
        } else if self.eat("label") {
            AsmPiece::Label(self.parenthesised(Self::integer)?)
        } else if self.eat("unique") {
            AsmPiece::Unique
        } else {
            AsmPiece::Text(self.string()?)
        })
    }

    fn asm_output(&mut self) -> Result<AsmOutput> {
        let (early, fixed) = (self.eat("early"), self.keyword(Reg::from_name));
        let class = fixed.map_or_else(|| self.class(), |reg| Ok(reg.class()))?;
        Ok(AsmOutput { class, fixed, early })
    }

    fn asm_input(&mut self) -> Result<AsmInput> {
        if let Some(output) = self.attribute("tied", Self::integer)? {
            return Ok(AsmInput::Tied(output));
        }
        self.keyword(Reg::from_name).map_or_else(|| self.class().map(AsmInput::Any), |reg| Ok(AsmInput::Fixed(reg)))
    }

    pub(super) fn class(&mut self) -> Result<Class> {
        self.one_of("`int`, `float`, a group such as `m2`, or a register", Class::from_name)
    }

    /// A vector instruction with its properties, and any comma after it.
    pub(super) fn rvv(&mut self) -> Result<Rvv> {
        let mut rvv = Rvv::new(self.one_of("a vector instruction", Row::from_name)?, 8, 8);
        self.list("()", |p| {
            let (span, word) = (p.span(), p.take(Kind::Word, "a property, such as `e32`")?);
            let number = (p.text() == "(").then(|| p.parenthesised(Self::integer)).transpose()?;
            let unknown = || Diagnostic::invalid(p.since(&span), "a vector instruction has no such property");
            rvv.with_property(word, number).map(|changed| rvv = changed).ok_or_else(unknown)
        })?;
        self.eat(",");
        Ok(rvv)
    }

    pub(super) fn landing(&mut self) -> Result<Landing> {
        let mut landing = Landing::default();
        self.expect("landing")?;
        self.list("()", |p| {
            if let Some(index) = p.attribute("catch", Self::integer)? {
                landing.clauses.push(Clause::Catch(index));
            } else if p.eat("filter") {
                landing.clauses.push(Clause::Filter(p.list("()", Self::integer)?));
            } else if p.eat("cleanup") {
                landing.cleanup = true;
            } else {
                return Err(p.expected("`catch`, `filter` or `cleanup`"));
            }
            Ok(())
        })?;
        Ok(landing)
    }
}
