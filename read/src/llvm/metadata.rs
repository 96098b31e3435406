//! Metadata nodes and attachments. A node is read only when something asks for it.

use super::lexer::Token;
use super::node::NodeId;
use super::operand::Operand;
use super::parser::Parser;
use super::treatment::Place;
use crate::Result;

/// What is attached to a function or a variable.
#[derive(Default)]
pub struct Attachments<'s> {
    pub kcfi_type: Vec<Operand<'s>>,
    pub sanitizer_type: Vec<Operand<'s>>,
    pub associated: Option<Operand<'s>>,
    pub exclude: bool,
    pub subprogram: Option<NodeId>,
    pub entry_count: Option<u64>,
}

/// What follows an instruction's operands.
#[derive(Default)]
pub struct Trailer {
    pub align: Option<u64>,
    /// Where the `!prof` node is written or named.
    pub profile: Option<u32>,
    pub tbaa: Option<NodeId>,
    /// `!alias.scope` and `!noalias`.
    pub scopes: Option<NodeId>,
    pub outside: Option<NodeId>,
}

impl<'s> Parser<'s> {
    /// `!name`, without the mark.
    pub fn metadata_name(&mut self) -> Result<&'s str> {
        let name = self.ascii();
        self.expect(Token::MetadataName).map(|_| &name[1..])
    }

    fn attachment_name(&mut self) -> Result<&'s str> {
        let (span, name) = (self.span, self.metadata_name()?);
        Place::Attachment.admit(name, span).map(|()| name)
    }

    pub fn metadata_string(&mut self) -> Result<Vec<u8>> {
        self.expect(Token::Bang)?;
        Ok(self.string()?.into_owned())
    }

    /// Runs `parse` on the first element of the tuple that is written or named here, and moves past it.
    pub fn inside_node<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let node = self.node_id()?;
        self.at_tuple(node, parse)
    }

    /// Runs `parse` on the first element of a tuple.
    pub fn at_tuple<T>(&mut self, node: NodeId, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.at_node(node, |parser| {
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

    /// The attachments of a function, which have no commas.
    pub fn function_attachments(&mut self, attachments: &mut Attachments<'s>) -> Result<()> {
        while self.token == Token::MetadataName && self.peek() != Token::Equals {
            self.attachment(attachments)?;
        }
        Ok(())
    }

    /// `!name !0` on a function or a variable.
    pub fn attachment(&mut self, attachments: &mut Attachments<'s>) -> Result<()> {
        match self.attachment_name()? {
            "dbg" => attachments.subprogram = Some(self.node_id()?),
            "prof" => attachments.entry_count = self.inside_node(Self::entry_count)?,
            "kcfi_type" => attachments.kcfi_type = self.inside_node(Self::metadata_constants)?,
            "func_sanitize" => attachments.sanitizer_type = self.inside_node(Self::metadata_constants)?,
            "associated" => attachments.associated = self.inside_node(Self::metadata_constants)?.pop(),
            name => {
                attachments.exclude |= name == "exclude";
                self.skip_metadata()?;
            }
        }
        Ok(())
    }

    /// The count in a function's profile, if that was measured. All ones stands for no count.
    fn entry_count(&mut self) -> Result<Option<u64>> {
        if self.metadata_string()? != b"function_entry_count" || !self.eat(Token::Comma) {
            return Ok(None);
        }
        Ok(self.typed_operand()?.literal().map(|count| count as u64).filter(|&count| count != u64::MAX))
    }

    /// The elements of a tuple of constants. One that the optimiser has deleted is `null`, and is left out.
    fn metadata_constants(&mut self) -> Result<Vec<Operand<'s>>> {
        let mut constants = Vec::new();
        while self.token != Token::CloseBrace {
            if !self.eat_word("null") {
                constants.push(self.typed_operand()?);
            }
            self.eat(Token::Comma);
        }
        Ok(constants)
    }

    pub fn trailer(&mut self) -> Result<Trailer> {
        let mut trailer = Trailer::default();
        while self.eat(Token::Comma) {
            if self.eat_word("align") {
                trailer.align = Some(self.alignment()?);
            } else if self.word == "addrspace" {
                self.address_space()?;
            } else {
                let (name, start) = (self.attachment_name()?, self.span.start);
                match name {
                    "dbg" if self.debug.is_some() => self.location = Some(self.node_id()?),
                    "tbaa" => trailer.tbaa = self.node_id().ok(),
                    "alias.scope" => trailer.scopes = self.node_id().ok(),
                    "noalias" => trailer.outside = self.node_id().ok(),
                    _ => self.skip_metadata()?,
                }
                if name == "prof" {
                    trailer.profile = Some(start);
                }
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
