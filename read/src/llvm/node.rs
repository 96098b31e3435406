//! The nodes of debug information, such as `!DILocation(line: 3, scope: !7)`.

use smallvec::SmallVec;

use super::lexer::{Token, unquote};
use super::parser::Parser;
use crate::Result;
use crate::span::Span;

/// Where a node is defined, which identifies it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(u32);

enum Field<'s> {
    Node(NodeId),
    /// The first token of any other value.
    Token(&'s [u8]),
}

pub struct Node<'s> {
    pub kind: &'s str,
    pub span: Span,
    fields: SmallVec<[(&'s [u8], Field<'s>); 8]>,
}

impl<'s> Node<'s> {
    fn field(&self, name: &str) -> Option<&Field<'s>> {
        self.fields.iter().find(|field| field.0 == name.as_bytes()).map(|field| &field.1)
    }

    pub fn node(&self, name: &str) -> Option<NodeId> {
        if let Some(&Field::Node(node)) = self.field(name) { Some(node) } else { None }
    }

    pub fn required(&self, name: &str) -> Result<NodeId> {
        self.node(name).ok_or_else(|| self.span.invalid(format!("this node needs a `{name}`")))
    }

    fn token(&self, name: &str) -> &'s [u8] {
        if let Some(&Field::Token(text)) = self.field(name) { text } else { b"" }
    }

    /// Empty if the field is left out.
    pub fn word(&self, name: &str) -> &'s str {
        str::from_utf8(self.token(name)).unwrap_or_default()
    }

    /// Zero if the field is left out.
    pub fn number(&self, name: &str) -> u32 {
        self.word(name).parse().unwrap_or(0)
    }

    /// `None` if the field is left out or empty. DWARF ends a string at its first zero.
    pub fn text(&self, name: &str) -> Option<Vec<u8>> {
        let quoted = Some(self.token(name)).filter(|token| token.starts_with(b"\""))?;
        let text: Vec<u8> = unquote(quoted).iter().copied().take_while(|&byte| byte != 0).collect();
        Some(text).filter(|text| !text.is_empty())
    }

    /// Whether any of the node's fields has this word among its flags.
    pub fn has_flag(&self, flag: &str, parser: &Parser) -> bool {
        parser.slice(self.span).split(|byte| !byte.is_ascii_alphanumeric()).any(|word| word == flag.as_bytes())
    }
}

impl<'s> Parser<'s> {
    /// Moves past a node that is written or named here.
    pub fn node_id(&mut self) -> Result<NodeId> {
        let span = self.span;
        if self.token != Token::MetadataId {
            return self.skip_metadata().map(|()| NodeId(span.start));
        }
        let id: u32 = self.number(Token::MetadataId)?;
        self.metadata
            .get(&id)
            .map(|&start| NodeId(start))
            .ok_or_else(|| span.invalid(format!("`!{id}` is not defined")))
    }

    /// Runs `parse` where a node is defined.
    pub fn at_node<T>(&mut self, NodeId(start): NodeId, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.detour(start, |parser| {
            parser.eat_word("distinct");
            parse(parser)
        })
    }

    pub fn node(&mut self, id: NodeId) -> Result<Node<'s>> {
        self.at_node(id, |parser| {
            let (start, kind) = (parser.span, parser.metadata_name()?);
            let fields = parser.list(Token::OpenParen, Self::field)?.into();
            Ok(Node { kind, span: parser.since(start), fields })
        })
    }

    fn field(&mut self) -> Result<(&'s [u8], Field<'s>)> {
        let label = self.expect(Token::Label)?;
        let value = match self.token {
            Token::MetadataId | Token::MetadataName | Token::Bang => Field::Node(self.node_id()?),
            Token::Stray => return Err(self.expected("a value")),
            _ => Field::Token(self.text()),
        };
        while !matches!(self.token, Token::Comma | Token::CloseParen | Token::End) {
            match self.token.closer() {
                Some(_) => self.skip_group(self.token),
                None => self.advance(),
            }
        }
        Ok((&label[..label.len() - 1], value))
    }
}
