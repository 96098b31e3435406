//! A cursor over the tokens, which can be moved to any place in the file. Other modules add the grammar.

use std::borrow::Cow;
use std::str::FromStr;

use eggress_ir::target::Target;
use eggress_ir::{Diagnostic, Type};
use hashbrown::HashMap;
use logos::{Lexer, Logos};

use super::attributes::Attributes;
use super::debug::Debug;
use super::lexer::{Name, Token, unquote};
use super::node::NodeId;
use super::outline::BlockAddress;
use super::types::Types;
use crate::Result;
use crate::span::Span;

/// LLVM's own bound.
const MAX_ALIGNMENT: u64 = 1 << 32;

/// How much of a token a message quotes.
const QUOTED_BYTES: usize = 40;

pub struct Parser<'s> {
    lexer: Lexer<'s, Token>,
    pub token: Token,
    pub span: Span,
    /// The text of the token if it is a word, else empty.
    pub word: &'s str,
    previous_end: u32,
    /// The module's.
    pub target: Target,
    pub types: Types<'s>,
    pub attribute_groups: HashMap<u32, Attributes>,
    /// Where each numbered metadata node starts. Few are ever parsed.
    pub metadata: HashMap<u32, u32>,
    /// Every `blockaddress` in the file.
    pub block_addresses: Vec<BlockAddress<'s>>,
    /// Present if the module asks for debug information.
    pub debug: Option<Debug>,
    /// The `!dbg` of the instruction that is being read.
    pub location: Option<NodeId>,
}

fn next_token(lexer: &mut Lexer<Token>) -> Token {
    lexer.find(|token| *token != Ok(Token::Comment)).map_or(Token::End, |token| token.unwrap_or(Token::Stray))
}

impl<'s> Parser<'s> {
    pub fn new(source: &'s [u8], start: u32) -> Self {
        let mut parser = Self {
            lexer: Token::lexer(source),
            token: Token::End,
            span: Span::default(),
            word: "",
            previous_end: 0,
            target: Target::default(),
            types: Types::default(),
            attribute_groups: HashMap::new(),
            metadata: HashMap::new(),
            block_addresses: Vec::new(),
            debug: None,
            location: None,
        };
        parser.seek(start);
        parser
    }

    pub fn pointer_type(&self) -> Type {
        Type::Ptr(self.target.xlen())
    }

    pub fn seek(&mut self, offset: u32) {
        self.lexer = Token::lexer(self.lexer.source());
        self.lexer.bump(offset as usize);
        self.advance();
    }

    /// Runs `parse` at another place, and comes back.
    pub fn detour<T>(&mut self, offset: u32, parse: impl FnOnce(&mut Self) -> T) -> T {
        let (start, previous_end) = (self.span.start, self.previous_end);
        self.seek(offset);
        let result = parse(self);
        self.seek(start);
        self.previous_end = previous_end;
        result
    }

    pub fn advance(&mut self) {
        self.previous_end = self.span.end;
        self.token = next_token(&mut self.lexer);
        self.span = Span::new(self.lexer.span());
        self.word = if self.token == Token::Word { self.ascii() } else { "" };
    }

    /// The token after the current one.
    pub fn peek(&self) -> Token {
        next_token(&mut self.lexer.clone())
    }

    pub fn slice(&self, span: Span) -> &'s [u8] {
        &self.lexer.source()[span.range()]
    }

    pub fn text(&self) -> &'s [u8] {
        self.slice(self.span)
    }

    /// The text of a word or a number.
    pub fn ascii(&self) -> &'s str {
        str::from_utf8(self.text()).unwrap_or_default()
    }

    /// From `start` to the last token consumed.
    pub fn since(&self, start: Span) -> Span {
        Span { start: start.start, end: self.previous_end.max(start.start) }
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        if self.token == Token::End {
            let end = Span { start: self.previous_end, end: self.previous_end };
            return end.truncated(format!("expected {what}, found the end of the file"));
        }
        let text = self.text();
        let found = text[..text.len().min(QUOTED_BYTES)].escape_ascii().to_string().replace("\\\"", "\"");
        self.span.invalid(format!("expected {what}, found `{found}`"))
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.word == word && self.eat(Token::Word)
    }

    /// Eats a comma that leads to another operand, and not to a metadata attachment.
    pub fn eat_operand_comma(&mut self) -> bool {
        self.token == Token::Comma && self.peek() != Token::MetadataName && self.eat(Token::Comma)
    }

    pub fn expect(&mut self, token: Token) -> Result<&'s [u8]> {
        let text = self.text();
        if self.eat(token) { Ok(text) } else { Err(self.expected(token.description())) }
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// A name with a sigil.
    pub fn name(&mut self, token: Token) -> Result<Name<'s>> {
        Ok(Name::new(&self.expect(token)?[1..]))
    }

    pub fn string(&mut self) -> Result<Cow<'s, [u8]>> {
        Ok(unquote(self.expect(Token::String)?))
    }

    /// An integer, or the number in `#0` or `!0`.
    pub fn number<T: FromStr>(&mut self, token: Token) -> Result<T> {
        let (span, text) = (self.span, self.ascii());
        self.expect(token)?;
        text.trim_start_matches(['#', '!']).parse().map_err(|_| span.invalid("this number is out of range"))
    }

    pub fn alignment(&mut self) -> Result<u64> {
        let span = self.span;
        let align: u64 = self.number(Token::Integer)?;
        span.require(align.is_power_of_two() && align <= MAX_ALIGNMENT, "an alignment is a power of two up to 2^32")?;
        Ok(align)
    }

    /// Items between brackets, separated by commas.
    pub fn list<T>(&mut self, open: Token, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let close = open.closer().expect("a list opens with a bracket");
        self.expect(open)?;
        let mut items = Vec::new();
        if self.token != close {
            items.push(item(self)?);
            while self.eat(Token::Comma) {
                items.push(item(self)?);
            }
        }
        self.expect(close)?;
        Ok(items)
    }

    pub fn parenthesised<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(Token::OpenParen)?;
        let inside = parse(self)?;
        self.expect(Token::CloseParen)?;
        Ok(inside)
    }

    /// Skips a bracketed group if one opens here.
    pub fn skip_group(&mut self, open: Token) {
        let mut depth = usize::from(self.eat(open));
        while depth > 0 && self.token != Token::End {
            depth = depth + usize::from(self.token.closer().is_some()) - usize::from(self.token.is_closer());
            self.advance();
        }
    }

    /// Accepts `addrspace(0)`, or nothing.
    pub fn address_space(&mut self) -> Result<()> {
        let start = self.span;
        if self.eat_word("addrspace") && self.parenthesised(|parser| parser.number::<u32>(Token::Integer))? != 0 {
            return Err(self.since(start).unsupported("an address space other than 0"));
        }
        Ok(())
    }
}
