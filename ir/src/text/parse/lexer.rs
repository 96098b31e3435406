//! Tokens. The lexer also matches brackets, which bounds the parser's recursion and lets it skip a body.

use logos::Logos;

use super::{Result, Span};
use crate::{Diagnostic, limits};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip r"[ \t]+")]
#[logos(skip(br"//[^\r\n]*", allow_greedy = true))]
pub enum Kind {
    #[regex(r"[\r\n]")]
    Newline,
    #[regex(r"[a-zA-Z_][a-zA-Z0-9_]*(\.[a-zA-Z0-9_]+)*")]
    Word,
    #[regex(r"%[a-zA-Z0-9_.]+")]
    Value,
    #[regex(r"\^[a-zA-Z0-9_.]+")]
    Block,
    #[regex(r"\$[a-zA-Z0-9_.]+")]
    Slot,
    #[regex(r"![a-zA-Z0-9_]+")]
    TypeName,
    #[regex(r"\.[a-zA-Z0-9_]+")]
    Member,
    #[regex(r"@[a-zA-Z0-9_.$]+")]
    #[regex(br#"@"([^"\\\n]|\\[^\n])*""#)]
    Symbol,
    #[regex(br#""([^"\\\n]|\\[^\n])*""#)]
    String,
    #[regex(r"[0-9][0-9_]*|0x[0-9a-fA-F][0-9a-fA-F_]*")]
    Int,
    #[regex(r"[0-9]+(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)")]
    Float,
    #[regex(r"[(\[{]")]
    Open,
    #[regex(r"[)\]}]")]
    Close,
    #[regex(r"[,:=+#<>-]|->|<-|\.\.\.")]
    Punctuation,
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    /// A line break precedes it, and no comma, parenthesis or square bracket continues the line before.
    pub starts_line: bool,
    start: u32,
    end: u32,
    /// The index of the next token, past all that is within this one if it opens a bracket.
    pub skip: u32,
}

impl Token {
    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }
}

/// The last token is [`Kind::End`].
pub fn tokens(source: &[u8]) -> Result<Vec<Token>> {
    if source.len() > limits::FILE_BYTES {
        return Err(Diagnostic::limit(0..0, format!("the file has more than {} bytes", limits::FILE_BYTES)));
    }
    let mut lexer = Kind::lexer(source);
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    if source.starts_with(BYTE_ORDER_MARK) {
        lexer.bump(BYTE_ORDER_MARK.len());
    }
    let (mut tokens, mut open, mut starts_line) = (Vec::<Token>::new(), Vec::<usize>::new(), true);
    for (kind, span) in lexer.spanned() {
        let first_byte = |token: &Token| source[token.start as usize];
        let kind = kind.map_err(|()| stray(source, span.start))?;
        let (innermost, skip) = (open.last().map(|&index| first_byte(&tokens[index])), tokens.len() as u32 + 1);
        match (kind, innermost, source[span.start]) {
            (Kind::Newline, ..) => {
                starts_line = matches!(innermost, None | Some(b'{')) && tokens.last().map(first_byte) != Some(b',');
                continue;
            }
            (Kind::Open, ..) if open.len() == limits::NESTING => {
                return Err(Diagnostic::limit(span, format!("brackets nest more than {} deep", limits::NESTING)));
            }
            (Kind::Open, ..) => open.push(tokens.len()),
            (_, Some(b'('), b')') | (_, Some(b'['), b']') | (_, Some(b'{'), b'}') => {
                tokens[open.pop().expect("a bracket is open")].skip = skip;
            }
            (Kind::Close, None | Some(b'{'), _) => return Err(Diagnostic::invalid(span, "nothing opens this bracket")),
            (Kind::Close, ..) => break,
            _ => {}
        }
        let (start, end) = (span.start as u32, span.end as u32);
        tokens.push(Token { kind, starts_line: std::mem::take(&mut starts_line), start, end, skip });
    }
    if let Some(&index) = open.last() {
        return Err(Diagnostic::invalid(tokens[index].span(), "this bracket is never closed"));
    }
    let end = tokens.last().map_or(0, |token| token.end);
    tokens.push(Token { kind: Kind::End, starts_line: true, start: end, end, skip: tokens.len() as u32 });
    Ok(tokens)
}

fn stray(source: &[u8], at: usize) -> Diagnostic {
    let error = |message: &str| Diagnostic::invalid(at..at + 1, message);
    match source[at..] {
        [b'"', ..] | [b'@', b'"', ..] => error("this string does not end on its line"),
        [b';', ..] => {
            error("unexpected `;`").with_help("a statement ends with its line, and a comment starts with `//`")
        }
        _ => error(&format!("unexpected `{}`", source[at].escape_ascii())),
    }
}
