//! Why a reader refuses its input.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The input is ill-formed.
    Invalid,
    /// The input may be right, but eggress does not compile it.
    Unsupported,
    /// The input is past a documented limit.
    Limit,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    pub message: String,
    /// Byte offsets into the source.
    pub span: Range<usize>,
    /// What the user can do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn invalid(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Invalid, message: message.into(), span, help: None }
    }

    pub fn unsupported(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Unsupported, ..Self::invalid(span, message) }
    }

    pub fn limit(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Limit, ..Self::invalid(span, message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
