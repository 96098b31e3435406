//! The parser: a cursor over the tokens, and the small forms that every part of the grammar uses.

mod asm;
mod attributes;
mod data;
mod debug;
mod labels;
mod lexer;
mod machine;
mod module;
mod number;
mod signature;
mod target;
mod typed;
mod types;

use std::rc::Rc;

use hashbrown::HashMap;

use self::lexer::{Kind, Token};
use crate::debug::Loc;
use crate::target::{Reg, RegSet, Target};
use crate::typed::Signature;
use crate::{Diagnostic, Module, Symbol};

type Span = std::ops::Range<usize>;
type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// Reads a module. Whatever it returns has passed [`validate`](crate::validate).
pub fn parse(source: &[u8]) -> Result<Module> {
    parse_for(source, Target::default())
}

/// As [`parse`], with the target that the module is for unless it has a `target` line.
pub fn parse_for(source: &[u8], target: Target) -> Result<Module> {
    let tokens = lexer::tokens(source)?;
    let (types, symbols, signatures) = Default::default();
    Parser { source, tokens, next: 0, target, locations: None, types, symbols, signatures }.module()
}

struct Parser<'s> {
    source: &'s [u8],
    tokens: Vec<Token>,
    next: usize,
    /// The module's, or within a body that function's.
    target: Target,
    /// Within a body, the length of the function's table of locations, if it has one.
    locations: Option<usize>,
    types: HashMap<&'s str, Rc<types::Written<'s>>>,
    symbols: HashMap<Vec<u8>, Symbol>,
    /// What a call by name may leave out.
    signatures: HashMap<Symbol, Rc<Signature>>,
}

impl<'s> Parser<'s> {
    fn token(&self) -> Token {
        self.tokens[self.next]
    }

    fn span(&self) -> Span {
        self.token().span()
    }

    /// From the start of `first` to the end of the last token taken.
    fn since(&self, first: &Span) -> Span {
        first.start..self.tokens[self.next.saturating_sub(1)].span().end.max(first.start)
    }

    fn bytes(&self) -> &'s [u8] {
        &self.source[self.span()]
    }

    /// The text of a token that is `distance` ahead. Only a string can fail to be ASCII, and it is never a keyword.
    fn ahead(&self, distance: usize) -> &'s str {
        let token = self.tokens[(self.next + distance).min(self.tokens.len() - 1)];
        str::from_utf8(&self.source[token.span()]).unwrap_or_default()
    }

    fn text(&self) -> &'s str {
        self.ahead(0)
    }

    fn advance(&mut self) {
        self.next = (self.next + 1).min(self.tokens.len() - 1);
    }

    /// Whether the statement or the item has no more tokens.
    fn at_end(&self) -> bool {
        self.token().starts_line || self.bytes() == b"}"
    }

    fn end(&self) -> Result {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        const LONGEST_QUOTE: usize = 40;
        let found = match self.token().kind {
            Kind::End => "the end of the file".into(),
            _ => format!("`{:.LONGEST_QUOTE$}`", String::from_utf8_lossy(self.bytes())),
        };
        Diagnostic::invalid(self.span(), format!("expected {what}, found {found}"))
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.bytes() == text.as_bytes();
        if found {
            self.advance();
        }
        found
    }

    /// As `eat`, for something optional that could also start the next line.
    fn flag(&mut self, text: &str) -> bool {
        !self.at_end() && self.eat(text)
    }

    fn expect(&mut self, text: &str) -> Result {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn at(&self, kind: Kind) -> bool {
        self.token().kind == kind
    }

    fn take(&mut self, kind: Kind, what: &str) -> Result<&'s str> {
        if !self.at(kind) {
            return Err(self.expected(what));
        }
        let text = self.text();
        self.advance();
        Ok(text)
    }

    /// Takes the next word if `from_name` knows it.
    fn keyword<T>(&mut self, from_name: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        from_name(self.text()).inspect(|_| self.advance())
    }

    fn one_of<T>(&mut self, what: &str, from_name: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.keyword(from_name).ok_or_else(|| self.expected(what))
    }

    /// Items between brackets, with commas between them and perhaps after the last.
    fn list<T>(&mut self, brackets: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && self.text() != close {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Items with commas between them, up to the end of the statement.
    fn items<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while if items.is_empty() { !self.at_end() && self.text() != "loc" } else { self.eat(",") } {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn parenthesised<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let item = item(self)?;
        self.expect(")").map(|()| item)
    }

    /// `name(item)`, if it is next.
    fn attribute<T>(&mut self, name: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.flag(name).then(|| self.parenthesised(item)).transpose()
    }

    /// Calls `attempt` until it takes no token, so that attributes may come in any order.
    fn attributes(&mut self, mut attempt: impl FnMut(&mut Self) -> Result) -> Result {
        loop {
            let before = self.next;
            attempt(self)?;
            if self.next == before {
                return Ok(());
            }
        }
    }

    /// Stores `name(item)`, if it is next and was not stated before.
    fn set<T>(&mut self, place: &mut Option<T>, name: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result {
        if place.is_none() {
            *place = self.attribute(name, item)?;
        }
        Ok(())
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        if self.at(Kind::String) { self.quoted(0) } else { Err(self.expected("a string")) }
    }

    /// The contents of the string that starts `skip` bytes into this token.
    fn quoted(&mut self, skip: usize) -> Result<Vec<u8>> {
        let (bytes, end) = (self.bytes(), self.span().end - 1);
        let (mut rest, mut contents) = (&bytes[skip + 1..bytes.len() - 1], Vec::new());
        let digit = |byte: u8| char::from(byte).to_digit(16);
        while !rest.is_empty() {
            let (byte, length) = match *rest {
                [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                    ((high * 16 + low) as u8, 3)
                }
                [b'\\', ..] => {
                    let error = Diagnostic::invalid(end - rest.len()..end - rest.len() + 2, "unknown escape");
                    return Err(error.with_help(r#"the escapes are \\, \", \n, \t, and \ with two hexadecimal digits"#));
                }
                _ => (rest[0], 1),
            };
            contents.push(byte);
            rest = &rest[length..];
        }
        self.advance();
        Ok(contents)
    }

    fn symbol_name(&mut self) -> Result<Vec<u8>> {
        if self.bytes().starts_with(b"@\"") {
            return self.quoted(1);
        }
        self.take(Kind::Symbol, "a symbol, such as `@name`").map(|text| text[1..].into())
    }

    /// A symbol that no item binds is external.
    fn symbol(&mut self) -> Result<Symbol> {
        let name = self.symbol_name()?;
        Ok(self.symbols.entry(name).or_insert_with_key(|name| Symbol::external(name.clone())).clone())
    }

    fn register(&mut self) -> Result<Reg> {
        self.one_of("a register", Reg::from_name)
    }

    fn loc(&mut self) -> Result<Option<Loc>> {
        let count = self.locations.unwrap_or(usize::MAX);
        Ok(self.attribute("loc", |p| p.index_below(count))?.map(|index| Loc::new(index as u32)))
    }

    fn clobbers(&mut self) -> Result<RegSet> {
        if !self.flag("clobbers") {
            return Ok(RegSet::EMPTY);
        }
        let sets = self.list("()", |p| {
            if p.eat("caller_saved") { Ok(p.target.caller_saved()) } else { p.register().map(RegSet::of) }
        })?;
        Ok(sets.into_iter().fold(RegSet::EMPTY, |all, set| all | set))
    }
}
