//! The target of a module, and the little metadata that bears on the code. The rest is skipped unread.

use eggress_ir::Diagnostic;

use super::CLANG_COMMAND;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::span::Span;

/// How every version of LLVM starts the layout of LP64 RISC-V.
const DATA_LAYOUT: &[u8] = b"e-m:e-p:64:64-i64:64-i128:128";

#[derive(Clone, Copy, Default)]
pub struct ModuleFlags {
    position_independent: bool,
    executable: bool,
}

impl ModuleFlags {
    /// Whether the code may end up in a shared library.
    pub fn shared(self) -> bool {
        self.position_independent && !self.executable
    }
}

/// What follows an instruction's operands.
#[derive(Default)]
pub struct Trailer {
    pub align: Option<u64>,
    /// Where the `!prof` node is written or named.
    pub profile: Option<u32>,
}

fn foreign(span: Span, what: &str, name: &[u8]) -> Diagnostic {
    span.unsupported(format!("the {what} `{}`", name.escape_ascii()))
        .with_help(format!("eggress compiles for RV64GC and LP64D; make the IR with `{CLANG_COMMAND}`"))
}

impl<'s> Parser<'s> {
    /// `target triple = "..."` or `target datalayout = "..."`.
    pub fn target(&mut self) -> Result<()> {
        self.advance();
        let triple = self.eat_word("triple");
        if !triple {
            self.expect_word("datalayout")?;
        }
        self.expect(Token::Equals)?;
        let (span, text) = (self.span, self.string()?);
        match triple {
            _ if text.is_empty() => Ok(()),
            true if text.split(|&byte| byte == b'-').next() != Some(b"riscv64") => Err(foreign(span, "target", &text)),
            false if !text.starts_with(DATA_LAYOUT) => Err(foreign(span, "data layout", &text)),
            _ => Ok(()),
        }
    }

    /// `!name = !{...}`
    pub fn named_metadata(&mut self, flags: &mut ModuleFlags) -> Result<()> {
        let name = self.expect(Token::MetadataName)?;
        self.expect(Token::Equals)?;
        if name != b"!llvm.module.flags" {
            return self.skip_metadata();
        }
        self.expect(Token::Bang)?;
        self.list(Token::OpenBrace, |parser| parser.inside_node(|parser| parser.module_flag(flags))).map(drop)
    }

    /// `i32 1, !"key", value`
    fn module_flag(&mut self, flags: &mut ModuleFlags) -> Result<()> {
        self.typed_operand()?;
        self.expect(Token::Comma)?;
        let key = self.metadata_string()?;
        self.expect(Token::Comma)?;
        let span = self.span;
        match &key[..] {
            b"PIC Level" => flags.position_independent = self.typed_operand()?.literal() != Some(0),
            b"PIE Level" => flags.executable = self.typed_operand()?.literal() != Some(0),
            b"target-abi" => {
                let abi = self.metadata_string()?;
                if !abi.is_empty() && abi != b"lp64d" {
                    return Err(foreign(self.since(span), "ABI", &abi));
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn metadata_string(&mut self) -> Result<Vec<u8>> {
        self.expect(Token::Bang)?;
        Ok(self.string()?.into_owned())
    }

    /// Runs `parse` on the first element of the tuple that is written or named here, and moves past it.
    pub fn inside_node<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let span = self.span;
        let start = if self.token == Token::MetadataId {
            let id: u32 = self.number(Token::MetadataId)?;
            *self.metadata.get(&id).ok_or_else(|| span.invalid(format!("`!{id}` is not defined")))?
        } else {
            self.skip_metadata()?;
            span.start
        };
        self.detour(start, |parser| {
            parser.eat_word("distinct");
            parser.expect(Token::Bang)?;
            parser.expect(Token::OpenBrace)?;
            parse(parser)
        })
    }

    /// `!0`, `!"text"`, `!{...}` or `!DIExpression(...)`.
    pub fn skip_metadata(&mut self) -> Result<()> {
        if self.eat(Token::MetadataName) {
            self.skip_group(Token::OpenParen);
        } else if !self.eat(Token::MetadataId) {
            self.expect(Token::Bang)?;
            if !self.eat(Token::String) {
                self.skip_group(Token::OpenBrace);
            }
        }
        Ok(())
    }

    /// Skips the attachments of a function, which have no commas.
    pub fn skip_attachments(&mut self) -> Result<()> {
        while self.token == Token::MetadataName && self.peek() != Token::Equals {
            self.advance();
            self.skip_metadata()?;
        }
        Ok(())
    }

    pub fn trailer(&mut self) -> Result<Trailer> {
        let mut trailer = Trailer::default();
        while self.eat(Token::Comma) {
            if self.eat_word("align") {
                trailer.align = Some(self.alignment()?);
            } else if self.word == "addrspace" {
                self.address_space()?;
            } else {
                if self.expect(Token::MetadataName)? == b"!prof" {
                    trailer.profile = Some(self.span.start);
                }
                self.skip_metadata()?;
            }
        }
        Ok(trailer)
    }

    /// Reads a terminator's trailer for its `count` branch weights. They are only a hint, so odd ones are all zero.
    pub fn branch_weights(&mut self, count: usize) -> Result<Vec<u32>> {
        let weights = |parser: &mut Self| {
            let mut weights = Vec::new();
            if parser.metadata_string()? == b"branch_weights" {
                while weights.len() < count && parser.eat(Token::Comma) {
                    if parser.token == Token::Bang {
                        parser.metadata_string()?;
                    } else {
                        weights.extend(parser.typed_operand()?.literal().map(|weight| weight as u32));
                    }
                }
            }
            Ok(weights)
        };
        let found = match self.trailer()?.profile {
            Some(start) => self.detour(start, |parser| parser.inside_node(weights))?,
            None => Vec::new(),
        };
        Ok(if found.len() == count { found } else { vec![0; count] })
    }
}
