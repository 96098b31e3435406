//! The output buffer. It holds bytes, since names and inline assembly need not be UTF-8.

use std::fmt;
use std::io::Write;

use eggress_ir::Symbol;

use super::names;

/// Keeps lines short enough to read.
const BYTES_PER_LINE: usize = 64;

/// A run of zeros at least this long is written as its length.
const MIN_ZERO_RUN: usize = 8;

/// The directive for a number of this many bytes.
pub fn number_directive(size: u64) -> &'static str {
    match size {
        1 => "\t.byte\t",
        2 => "\t.half\t",
        4 => "\t.word\t",
        _ => "\t.quad\t",
    }
}

#[derive(Default)]
pub struct Text(pub Vec<u8>);

/// Appends a line, formatted as by `format!`.
macro_rules! put {
    ($text:expr, $($format:tt)*) => {
        $text.format(format_args!($($format)*)).end()
    };
}
pub(super) use put;

impl Text {
    pub fn format(&mut self, arguments: fmt::Arguments) -> &mut Self {
        self.0.write_fmt(arguments).expect("a vector takes any bytes");
        self
    }

    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn symbol(&mut self, symbol: &Symbol) -> &mut Self {
        self.raw(names::spell(symbol))
    }

    /// As an operand of an instruction.
    pub fn address(&mut self, symbol: &Symbol, offset: i64) -> &mut Self {
        self.raw(names::spell_in_code(symbol)).offset(offset)
    }

    pub fn offset(&mut self, offset: i64) -> &mut Self {
        if offset == 0 { self } else { self.format(format_args!("{offset:+}")) }
    }

    /// Any bytes, in quotes.
    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.raw("\"");
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.raw([b'\\', byte]),
                b' '..=b'~' => self.raw([byte]),
                _ => self.raw([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            };
        }
        self.raw("\"")
    }

    pub fn zeros(&mut self, count: u64) {
        if count > 0 {
            put!(self, "\t.zero\t{count}");
        }
    }

    pub fn bytes(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
            if zeros >= MIN_ZERO_RUN {
                self.zeros(zeros as u64);
                bytes = &bytes[zeros..];
            } else {
                let line;
                (line, bytes) = bytes.split_at(bytes.len().min(BYTES_PER_LINE));
                self.raw("\t.ascii\t").string(line).end();
            }
        }
    }

    pub fn end(&mut self) {
        self.0.push(b'\n');
    }

    /// Adds a comment to the line that was last ended.
    pub fn comment(&mut self, text: &str) {
        self.0.pop();
        self.raw("\t# ").raw(text).end();
    }

    pub fn align(&mut self, bytes: u64) {
        if bytes > 1 {
            put!(self, "\t.p2align\t{}", bytes.ilog2());
        }
    }
}
