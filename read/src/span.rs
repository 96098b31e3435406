//! Places in the source, and the diagnostics that point at them.

use std::ops::Range;

use eggress_ir::Diagnostic;
use eggress_ir::limits::FILE_BYTES;

use crate::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn invalid(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::invalid(self.range(), message)
    }

    pub fn unsupported(self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unsupported(self.range(), format!("{what} is not supported"))
    }

    pub fn limit(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::limit(self.range(), message)
    }

    /// For something that is missing because the file stops early.
    pub fn truncated(self, message: impl Into<String>) -> Diagnostic {
        self.invalid(message).with_help("the file looks truncated; write or copy it again")
    }

    /// Refuses the input unless `holds`.
    pub fn require(self, holds: bool, message: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(message)) }
    }
}

/// Where the text starts, after any byte-order mark.
pub fn text_start(source: &[u8]) -> Result<u32> {
    if source.len() > FILE_BYTES {
        return Err(Span::default().limit(format!("the file is larger than the limit of {FILE_BYTES} bytes")));
    }
    match source {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Span::default().unsupported("UTF-16").with_help("save it as UTF-8")),
        [0xef, 0xbb, 0xbf, ..] => Ok(3),
        _ => Ok(0),
    }
}
