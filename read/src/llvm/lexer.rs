//! The tokens of LLVM IR, and the names and strings in them.

use std::borrow::Cow;
use std::fmt;

use logos::{Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false, skip br"[ \t\r\n\x0c]+")]
pub enum Token {
    #[regex(br";[^\r\n]*", allow_greedy = true)]
    #[token(b"/*", block_comment)]
    Comment,
    #[regex(br#"%([-a-zA-Z$._0-9]+|"[^"]*")"#)]
    Local,
    #[regex(br#"@([-a-zA-Z$._0-9]+|"[^"]*")"#)]
    Global,
    #[regex(br#"\$([-a-zA-Z$._0-9]+|"[^"]*")"#)]
    Comdat,
    #[regex(br#"([-a-zA-Z$._0-9]+|"[^"]*"):"#)]
    Label,
    #[regex(br"![0-9]+")]
    MetadataId,
    #[regex(br"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")]
    MetadataName,
    #[regex(br"#[0-9]+")]
    AttributeGroup,
    #[regex(br"#dbg_[a-z_]+")]
    DebugRecord,
    /// An entry of a ThinLTO summary.
    #[regex(br"\^[0-9]+")]
    Summary,
    #[regex(br"-?[0-9]+")]
    Integer,
    #[regex(br"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    #[regex(br"0x[KLMHR]?[0-9a-fA-F]+")]
    Float,
    #[regex(br"[a-zA-Z_][a-zA-Z_0-9]*")]
    Word,
    #[regex(br#""[^"]*""#)]
    String,
    #[regex(br#"c"[^"]*""#)]
    Bytes,
    #[token(b"(")]
    OpenParen,
    #[token(b")")]
    CloseParen,
    #[token(b"[")]
    OpenBracket,
    #[token(b"]")]
    CloseBracket,
    #[token(b"{")]
    OpenBrace,
    #[token(b"}")]
    CloseBrace,
    #[token(b"<")]
    OpenAngle,
    #[token(b">")]
    CloseAngle,
    #[token(b",")]
    Comma,
    #[token(b"=")]
    Equals,
    #[token(b"*")]
    Star,
    #[token(b"!")]
    Bang,
    #[token(b"...")]
    Ellipsis,
    /// Text that is no token.
    Stray,
    End,
}

fn block_comment(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder();
    lexer.bump(rest.windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |end| end + 2));
}

impl Token {
    /// The bracket that closes this one.
    pub fn closer(self) -> Option<Token> {
        match self {
            Token::OpenParen => Some(Token::CloseParen),
            Token::OpenBracket => Some(Token::CloseBracket),
            Token::OpenBrace => Some(Token::CloseBrace),
            Token::OpenAngle => Some(Token::CloseAngle),
            _ => None,
        }
    }

    pub fn is_closer(self) -> bool {
        matches!(self, Token::CloseParen | Token::CloseBracket | Token::CloseBrace | Token::CloseAngle)
    }

    /// What a message says was expected.
    pub fn description(self) -> &'static str {
        match self {
            Token::Local => "a `%` name",
            Token::Global => "a `@` name",
            Token::Comdat => "a `$` name",
            Token::Label => "a label",
            Token::MetadataId | Token::MetadataName | Token::Bang => "metadata",
            Token::AttributeGroup => "an attribute group",
            Token::Integer => "an integer",
            Token::String | Token::Bytes => "a string",
            Token::OpenParen => "`(`",
            Token::CloseParen => "`)`",
            Token::OpenBracket => "`[`",
            Token::CloseBracket => "`]`",
            Token::OpenBrace => "`{`",
            Token::CloseBrace => "`}`",
            Token::OpenAngle => "`<`",
            Token::CloseAngle => "`>`",
            Token::Comma => "`,`",
            Token::Equals => "`=`",
            _ => "something else",
        }
    }
}

/// A name without its sigil and quotes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name<'s> {
    pub text: Cow<'s, [u8]>,
    /// `%0` is not `%"0"`.
    pub numbered: bool,
}

impl<'s> Name<'s> {
    pub fn new(text: &'s [u8]) -> Self {
        if text.starts_with(b"\"") {
            Self { text: unquote(text), numbered: false }
        } else {
            Self { text: text.into(), numbered: text.iter().all(u8::is_ascii_digit) }
        }
    }

    pub fn from_number(number: u64) -> Self {
        Self { text: number.to_string().into_bytes().into(), numbered: true }
    }

    pub fn number(&self) -> Option<u64> {
        self.numbered.then(|| str::from_utf8(&self.text).ok()?.parse().ok())?
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", String::from_utf8_lossy(&self.text).escape_debug())
    }
}

/// The bytes between a pair of quotes. The only escapes are `\\` and two hexadecimal digits.
pub fn unquote(quoted: &[u8]) -> Cow<'_, [u8]> {
    let mut rest = &quoted[1..quoted.len() - 1];
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, length) = match *rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
            [] => return bytes.into(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
