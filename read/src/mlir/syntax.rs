//! MLIR's generic form. Types and attributes that the RISC-V dialects have no use for are skipped.

use eggress_ir::Diagnostic;
use eggress_ir::limits::NESTING;
use eggress_ir::target::{Class, Reg};
use logos::{Lexer, Logos};

use crate::Result;
use crate::span::Span;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false, skip br"[ \t\r\n]+")]
enum Token {
    #[regex(br"//[^\r\n]*", allow_greedy = true)]
    Comment,
    #[regex(br"%[-a-zA-Z0-9_$.]+")]
    Value,
    #[regex(br"\^[-a-zA-Z0-9_$.]+")]
    Block,
    /// A keyword, or the name of a type, an attribute or a symbol with its sigil.
    #[regex(br"[!#@]?[a-zA-Z_][a-zA-Z0-9_$.]*")]
    Word,
    #[regex(br"-?[0-9]+|-?0x[0-9a-fA-F]+")]
    Integer,
    #[token(b"\"", string_end)]
    String,
    /// Punctuation, which the parser tells apart by its text, and anything else.
    #[token(b"->")]
    Mark,
    End,
}

/// Moves past the closing quote. A string that has none is no token.
fn string_end(lexer: &mut Lexer<Token>) -> bool {
    let mut escaped = false;
    let length = lexer.remainder().iter().position(|&byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    });
    lexer.bump(length.map_or(lexer.remainder().len(), |length| length + 1));
    length.is_some()
}

pub struct Operation<'s> {
    pub name: &'s str,
    /// Of its name.
    pub span: Span,
    pub results: Vec<Typed<'s>>,
    pub operands: Vec<Typed<'s>>,
    pub successors: Vec<(&'s str, Span)>,
    /// The properties too.
    attributes: Vec<(&'s str, Attribute)>,
    pub regions: Vec<Vec<Block<'s>>>,
}

pub struct Block<'s> {
    pub name: &'s str,
    pub params: Vec<Typed<'s>>,
    pub operations: Vec<Operation<'s>>,
}

/// `%name#index`
pub type Name<'s> = (&'s str, u32);

/// A definition or a use of a value.
#[derive(Clone, Copy)]
pub struct Typed<'s> {
    pub name: Name<'s>,
    pub span: Span,
    /// `None` for a type that is no register.
    pub ty: Option<Register>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub class: Class,
    pub pinned: Option<Reg>,
}

pub enum Attribute {
    Integer(i64),
    Integers(Vec<i64>),
    /// Or a symbol's name.
    String(Vec<u8>),
    Other,
}

impl Operation<'_> {
    pub fn attribute(&self, key: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn lacks(&self, what: &str, key: &str) -> Diagnostic {
        self.span.invalid(format!("this operation needs {what} `{key}`"))
    }

    pub fn string(&self, key: &str) -> Result<&[u8]> {
        let Some(Attribute::String(text)) = self.attribute(key) else { return Err(self.lacks("a string", key)) };
        Ok(text)
    }

    pub fn integer(&self, key: &str) -> Result<i64> {
        let Some(&Attribute::Integer(value)) = self.attribute(key) else { return Err(self.lacks("an integer", key)) };
        Ok(value)
    }
}

struct Parser<'s> {
    lexer: Lexer<'s, Token>,
    token: Token,
    span: Span,
    /// Empty at the end, and for a token that is not UTF-8.
    text: &'s str,
    depth: usize,
}

/// The top-level operations.
pub fn parse(source: &[u8], start: u32) -> Result<Vec<Operation<'_>>> {
    let mut parser =
        Parser { lexer: Token::lexer(source), token: Token::End, span: Span::default(), text: "", depth: 0 };
    parser.lexer.bump(start as usize);
    parser.advance();
    let mut operations = Vec::new();
    while parser.token != Token::End {
        if parser.text.starts_with("#loc") {
            parser.advance();
            parser.expect("=")?;
            parser.location()?;
        } else {
            operations.push(parser.operation()?);
        }
    }
    Ok(operations)
}

impl<'s> Parser<'s> {
    fn advance(&mut self) {
        let next = self.lexer.find(|token| *token != Ok(Token::Comment));
        self.token = next.map_or(Token::End, |token| token.unwrap_or(Token::Mark));
        self.span = Span::new(self.lexer.span());
        self.text = str::from_utf8(self.lexer.slice()).unwrap_or_default();
    }

    fn expected(&self, what: &str) -> Diagnostic {
        if self.token == Token::End || (self.token == Token::Mark && self.text.starts_with('"')) {
            return Span { end: self.span.start, ..self.span }.truncated(format!("expected {what}, but the file ends"));
        }
        self.span.invalid(format!("expected {what}"))
    }

    fn eat(&mut self, text: &str) -> bool {
        (self.text == text).then(|| self.advance()).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn take(&mut self, token: Token, what: &str) -> Result<(&'s str, Span)> {
        let taken = (self.text, self.span);
        (self.token == token).then(|| self.advance()).ok_or_else(|| self.expected(what))?;
        Ok(taken)
    }

    /// Items separated by commas, up to and including `close`.
    fn until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list, if its opening bracket is here.
    fn optional<T>(&mut self, [open, close]: [&str; 2], item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat(open) { self.until(close, item) } else { Ok(Vec::new()) }
    }

    /// Skips to the next comma or closing bracket outside any brackets.
    fn skip_item(&mut self) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.text {
                _ if self.token == Token::End => return Err(self.expected("a closing bracket")),
                "," | ")" | "]" | "}" | ">" if depth == 0 => return Ok(()),
                "(" | "[" | "{" | "<" => depth += 1,
                ")" | "]" | "}" | ">" => depth -= 1,
                _ => {}
            }
            self.advance();
        }
    }

    fn location(&mut self) -> Result<()> {
        if self.eat("loc") {
            self.expect("(")?;
            self.until(")", Self::skip_item)?;
        }
        Ok(())
    }

    fn integer(&mut self) -> Result<i64> {
        let (text, span) = self.take(Token::Integer, "an integer")?;
        let digits = text.trim_start_matches('-');
        let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        let magnitude = magnitude.map_err(|_| span.invalid("this integer does not fit 64 bits"))? as i64;
        Ok(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        let quoted = self.lexer.slice();
        self.take(Token::String, "a string")?;
        let (mut bytes, mut rest) = (Vec::new(), &quoted[1..quoted.len() - 1]);
        while let [first, after @ ..] = rest {
            let hex = || u8::from_str_radix(str::from_utf8(after.get(..2)?).ok()?, 16).ok();
            let (byte, length) = match (first, after) {
                (b'\\', [b'n', ..]) => (b'\n', 2),
                (b'\\', [b't', ..]) => (b'\t', 2),
                (b'\\', &[escaped, ..]) => hex().map_or((escaped, 2), |byte| (byte, 3)),
                _ => (*first, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        Ok(bytes)
    }

    fn ty(&mut self) -> Result<Option<Register>> {
        let class = match self.text {
            "!riscv.reg" => Some(Class::Int),
            "!riscv.freg" => Some(Class::Float),
            _ => None,
        };
        self.take(Token::Word, "a type")?;
        let Some(class) = class else { return self.optional(["<", ">"], Self::skip_item).map(|_| None) };
        let names = self.optional(["<", ">"], |parser| parser.take(Token::Word, "a register"))?;
        // xDSL's endless registers stand for no real one.
        let name = names.first().filter(|(name, _)| !name.starts_with("j_") && !name.starts_with("fj_"));
        let pinned = name.map(|&(name, span)| {
            let register = Reg::from_name(name).filter(|register| register.class() == class);
            register.ok_or_else(|| span.invalid(format!("`{name}` is no {class} register")))
        });
        Ok(Some(Register { class, pinned: pinned.transpose()? }))
    }

    fn types(&mut self) -> Result<Vec<Option<Register>>> {
        if self.eat("(") { self.until(")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    fn attribute(&mut self) -> Result<(&'s str, Attribute)> {
        let (key, _) = self.take(if self.token == Token::String { Token::String } else { Token::Word }, "a name")?;
        let value = match self.eat("=").then_some((self.token, self.text)) {
            Some((Token::Integer, _)) => self.integer().map_or(Attribute::Other, Attribute::Integer),
            Some((Token::String, _)) => Attribute::String(self.string()?),
            Some((_, "@")) if self.eat("@") => Attribute::String(self.string()?),
            Some((_, symbol)) if symbol.starts_with('@') => Attribute::String(symbol[1..].into()),
            Some((_, "array")) if key == "operandSegmentSizes" && self.eat("array") => {
                ["<", "i32", ":"].into_iter().try_for_each(|text| self.expect(text))?;
                Attribute::Integers(self.until(">", Self::integer)?)
            }
            _ => Attribute::Other,
        };
        self.skip_item()?;
        Ok((key.trim_matches('"'), value))
    }

    /// A value's name, and the number that follows `separator`.
    fn value(&mut self, separator: &str) -> Result<(&'s str, Span, Option<u32>)> {
        let (name, span) = self.take(Token::Value, "a value")?;
        let number = self.eat(separator).then(|| self.integer()).transpose()?;
        Ok((name, span, number.map(|number| number as u32)))
    }

    fn operation(&mut self) -> Result<Operation<'s>> {
        let groups = if self.token == Token::Value { self.until("=", |parser| parser.value(":"))? } else { Vec::new() };
        if self.token == Token::Word {
            let help = "print the module in generic form, with `xdsl-opt --print-op-generic`";
            return Err(self.span.unsupported("custom syntax").with_help(help));
        }
        let (name, span) = self.take(Token::String, "an operation")?;
        self.expect("(")?;
        let uses = self.until(")", |parser| parser.value("#"))?;
        let successors = self.optional(["[", "]"], |parser| parser.take(Token::Block, "a block"))?;
        let mut attributes = Vec::new();
        if self.eat("<") {
            attributes = self.optional(["{", "}"], Self::attribute)?;
            self.expect(">")?;
        }
        let regions = self.optional(["(", ")"], Self::region)?;
        attributes.extend(self.optional(["{", "}"], Self::attribute)?);
        self.expect(":")?;
        let operand_types = self.types()?;
        self.expect("->")?;
        let result_types = self.types()?;
        self.location()?;

        let defined: u64 = groups.iter().map(|(.., count)| u64::from(count.unwrap_or(1))).sum();
        let matching = uses.len() == operand_types.len() && defined == result_types.len() as u64;
        span.require(matching, "the operands and results do not match the operation's type")?;
        let typed = |((name, span), ty)| Typed { name, span, ty };
        let uses = uses.into_iter().map(|(name, span, index)| ((name, index.unwrap_or(0)), span));
        let definitions = groups
            .into_iter()
            .flat_map(|(name, span, count)| (0..count.unwrap_or(1)).map(move |index| ((name, index), span)));
        let (operands, results) =
            (uses.zip(operand_types).map(typed).collect(), definitions.zip(result_types).map(typed).collect());
        Ok(Operation { name: name.trim_matches('"'), span, results, operands, successors, attributes, regions })
    }

    fn region(&mut self) -> Result<Vec<Block<'s>>> {
        if self.depth == NESTING {
            return Err(self.span.limit(format!("regions nest deeper than the limit of {NESTING}")));
        }
        self.expect("{")?;
        self.depth += 1;
        let mut blocks = Vec::new();
        while !self.eat("}") {
            let mut block = Block { name: "", params: Vec::new(), operations: Vec::new() };
            if self.token == Token::Block {
                (block.name, _) = self.take(Token::Block, "a block")?;
                block.params = self.optional(["(", ")"], Self::parameter)?;
                self.expect(":")?;
            }
            while self.token != Token::Block && self.text != "}" {
                block.operations.push(self.operation()?);
            }
            blocks.push(block);
        }
        self.depth -= 1;
        Ok(blocks)
    }

    fn parameter(&mut self) -> Result<Typed<'s>> {
        let (name, span) = self.take(Token::Value, "a value")?;
        self.expect(":")?;
        let ty = self.ty()?;
        self.location()?;
        Ok(Typed { name: (name, 0), span, ty })
    }
}
