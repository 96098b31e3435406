//! The first walk over the file: it matches brackets, and finds where each top-level entity and each block starts.

use eggress_ir::Diagnostic;
use eggress_ir::limits::NESTING;

use super::CLANG_COMMAND;
use super::lexer::{Name, Token};
use super::parser::Parser;
use crate::Result;
use crate::span::Span;

/// In the order in which they are read, so that each kind can use those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Triple,
    DataLayout,
    SourceName,
    NamedMetadata,
    Type,
    Attributes,
    Comdat,
    Assembly,
    Global,
    Function,
    /// Has no bearing on the program, or is read on demand.
    Skipped,
}

pub struct Entity {
    pub kind: Kind,
    /// From its first token to the first token of the next entity.
    pub span: Span,
    /// The labels in a function's body.
    pub labels: Vec<Span>,
}

/// `blockaddress(@function, %label)`
pub struct BlockAddress<'s> {
    pub function: Name<'s>,
    pub label: Name<'s>,
    pub span: Span,
}

impl<'s> Parser<'s> {
    /// The entities that have to be read, sorted by kind.
    pub fn outline(&mut self) -> Result<Vec<Entity>> {
        if self.token != Token::End && self.entity_kind().is_none() {
            let help =
                format!("this does not look like LLVM IR; if it is C or C++, make IR of it with `{CLANG_COMMAND}`");
            return Err(self.expected("a definition or a declaration").with_help(help));
        }
        let mut entities = Vec::new();
        let mut last_metadata = None;
        while let Some(kind) = self.entity_kind() {
            let start = self.span.start;
            if self.token == Token::MetadataId {
                let (span, id) = (self.span, self.number(Token::MetadataId)?);
                span.require(self.metadata.insert(id, self.span.end).is_none(), "this metadata is defined twice")?;
            }
            self.advance();
            let labels = self.skip_entity(&mut last_metadata)?;
            if kind != Kind::Skipped {
                entities.push(Entity { kind, span: Span { start, end: self.span.start }, labels });
            }
        }
        // Metadata comes last and in order, so the highest number is the one that a cut file lacks.
        if let Some((id, span)) = last_metadata.filter(|(id, _)| !self.metadata.contains_key(id)) {
            return Err(span.truncated(format!("`!{id}` is not defined")));
        }
        entities.sort_by_key(|entity| entity.kind);
        Ok(entities)
    }

    /// The kind of entity that starts here, if any does.
    fn entity_kind(&mut self) -> Option<Kind> {
        let named = match (self.token, self.word) {
            (_, "define" | "declare") => return Some(Kind::Function),
            (_, "attributes") => return Some(Kind::Attributes),
            (_, "module") if self.peek() == Token::Word => return Some(Kind::Assembly),
            (_, "uselistorder" | "uselistorder_bb") => return Some(Kind::Skipped),
            (_, "target") if self.peek() == Token::Word => {
                let triple = self.detour(self.span.end, |parser| parser.word == "triple");
                return Some(if triple { Kind::Triple } else { Kind::DataLayout });
            }
            (Token::Local, _) => Kind::Type,
            (Token::Global, _) => Kind::Global,
            (Token::Comdat, _) => Kind::Comdat,
            (Token::MetadataName, _) => Kind::NamedMetadata,
            (_, "source_filename") => Kind::SourceName,
            (Token::MetadataId | Token::Summary, _) => Kind::Skipped,
            _ => return None,
        };
        (self.peek() == Token::Equals).then_some(named)
    }

    /// Moves to the next entity, and returns the labels on the way.
    fn skip_entity(&mut self, last_metadata: &mut Option<(u32, Span)>) -> Result<Vec<Span>> {
        let mut labels = Vec::new();
        let mut open: Vec<(Token, Span)> = Vec::new();
        let unclosed = |closer: Token| format!("this bracket has no matching {}", closer.description());
        loop {
            match (self.token, open.last()) {
                (Token::End, Some(&(closer, span))) => {
                    let what = String::from_utf8_lossy(self.slice(span));
                    return Err(self.expected(&format!("{} to match an earlier `{what}`", closer.description())));
                }
                (Token::End, None) => return Ok(labels),
                (_, None) if self.entity_kind().is_some() => return Ok(labels),
                (Token::Word, Some(&(closer, span))) if self.word == "define" => {
                    return Err(span.invalid(unclosed(closer)));
                }
                (Token::Word, _) if self.word == "blockaddress" => {
                    // One that is ill formed is reported when it is read as an operand.
                    let found = self.detour(self.span.end, Self::block_address);
                    self.block_addresses.extend(found.ok());
                }
                (Token::Label, _) if open.len() == 1 => labels.push(self.span),
                (Token::MetadataId, _) => {
                    let (span, id) = (self.span, self.number(Token::MetadataId)?);
                    if last_metadata.is_none_or(|(last, _)| id > last) {
                        *last_metadata = Some((id, span));
                    }
                    continue;
                }
                (Token::Stray, _) if self.text().contains(&b'"') => return Err(self.unclosed_string()),
                (token, innermost) if token.is_closer() => match innermost {
                    Some(&(closer, _)) if closer == token => drop(open.pop()),
                    Some(&(closer, span)) if open.iter().any(|&(outer, _)| outer == token) => {
                        return Err(span.invalid(unclosed(closer)));
                    }
                    _ => return Err(self.span.invalid("this bracket closes nothing")),
                },
                (token, _) => open.extend(token.closer().map(|closer| (closer, self.span))),
            }
            if open.len() > NESTING {
                return Err(self.span.limit(format!("brackets nest deeper than the limit of {NESTING}")));
            }
            self.advance();
        }
    }

    fn block_address(&mut self) -> Result<BlockAddress<'s>> {
        self.parenthesised(|parser| {
            let function = parser.name(Token::Global)?;
            parser.expect(Token::Comma)?;
            Ok(BlockAddress { function, span: parser.span, label: parser.name(Token::Local)? })
        })
    }

    fn unclosed_string(&self) -> Diagnostic {
        Span { end: self.span.start + 1, ..self.span }.truncated("this string has no closing quote")
    }
}
