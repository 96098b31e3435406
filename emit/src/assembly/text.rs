//! The output buffer. It holds bytes, since names and inline assembly need not be UTF-8.

use std::fmt;
use std::io::Write;

use eggress_ir::Symbol;

use super::names;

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

    pub fn address(&mut self, symbol: &Symbol, offset: i64) -> &mut Self {
        self.symbol(symbol).offset(offset)
    }

    pub fn offset(&mut self, offset: i64) -> &mut Self {
        if offset == 0 { self } else { self.format(format_args!("{offset:+}")) }
    }

    pub fn end(&mut self) {
        self.0.push(b'\n');
    }

    pub fn align(&mut self, bytes: u64) {
        if bytes > 1 {
            put!(self, "\t.p2align\t{}", bytes.ilog2());
        }
    }
}
