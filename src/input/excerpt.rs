//! A diagnostic with the part of the source that it points at.

use std::fmt;
use std::ops::Range;

use codespan_reporting::diagnostic::{self, Label};
use codespan_reporting::files::{self, Files};
use codespan_reporting::term::{self, Chars, Config, WriteStyle};
use eggress_ir::Diagnostic;

/// How many bytes of the line to show on each side of the place. A line of IR can hold megabytes of data.
const CONTEXT: usize = 100;

/// A diagnostic, with the lines of input that it is about.
#[derive(Debug)]
pub struct Located {
    /// What messages call the input.
    pub file: String,
    /// Counted from 1, as is the column, which counts characters.
    pub line: usize,
    /// The position in the line.
    pub column: usize,
    /// What is the matter.
    pub diagnostic: Diagnostic,
    excerpt: String,
    /// The part of the excerpt to underline.
    marked: Range<usize>,
}

impl Located {
    /// Finds a diagnostic's place in the text.
    pub fn new(file: &str, source: &[u8], diagnostic: Diagnostic) -> Self {
        let (before, after) = source.split_at(diagnostic.span.start.min(source.len()));
        let is_break = |byte: &u8| *byte == b'\n';
        let left = before.rsplit(is_break).next().unwrap_or(before);
        let left = left.strip_prefix("\u{feff}".as_bytes()).unwrap_or(left);
        let right = after.split(is_break).next().unwrap_or(after).trim_ascii_end();
        let (shown_left, shown_right) =
            (&left[left.len().saturating_sub(CONTEXT)..], &right[..right.len().min(CONTEXT)]);
        let (within, beyond) = shown_right.split_at(diagnostic.span.len().min(shown_right.len()));
        let ellipsis = |line: &[u8]| if line.len() > CONTEXT { "..." } else { "" };
        let (lead, within) = (format!("{}{}", ellipsis(left), printable(shown_left)), printable(within));
        Self {
            file: file.into(),
            line: before.iter().filter(|byte| is_break(byte)).count() + 1,
            column: String::from_utf8_lossy(left).chars().count() + 1,
            diagnostic,
            excerpt: format!("{lead}{within}{}{}", printable(beyond), ellipsis(right)),
            marked: lead.len()..lead.len() + within.len(),
        }
    }

    /// Writes the message, the place, and the line with a mark under the fault.
    pub fn render(&self, writer: &mut impl WriteStyle) -> Result<(), files::Error> {
        let report = diagnostic::Diagnostic::error()
            .with_message(printable(self.diagnostic.message.as_bytes()))
            .with_label(Label::primary((), self.marked.clone()))
            .with_notes_iter(self.diagnostic.help.iter().map(|help| format!("help: {help}")));
        term::emit_to_write_style(writer, &Config { chars: Chars::ascii(), ..Config::default() }, self, &report)
    }
}

/// Text that cannot steer a terminal.
pub(crate) fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.diagnostic)
    }
}

impl std::error::Error for Located {}

/// The excerpt as a file of one line, which knows where it stood.
impl<'a> Files<'a> for Located {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.file)
    }

    fn source(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.excerpt)
    }

    fn line_index(&'a self, (): (), _: usize) -> Result<usize, files::Error> {
        Ok(0)
    }

    fn line_number(&'a self, (): (), _: usize) -> Result<usize, files::Error> {
        Ok(self.line)
    }

    fn column_number(&'a self, (): (), _: usize, _: usize) -> Result<usize, files::Error> {
        Ok(self.column)
    }

    fn line_range(&'a self, (): (), line: usize) -> Result<Range<usize>, files::Error> {
        if line == 0 { Ok(0..self.excerpt.len()) } else { Err(files::Error::LineTooLarge { given: line, max: 0 }) }
    }
}
