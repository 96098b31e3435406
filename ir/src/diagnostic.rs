//! Why a reader refuses its input.

use std::ops::Range;

/// Whose fault a refusal is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The input is ill-formed.
    Invalid,
    /// The input may be right, but eggress does not compile it.
    Unsupported,
    /// The input is past a documented limit.
    Limit,
}

/// Why some text is refused, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Diagnostic {
    /// Whether the text is wrong, unsupported or too large.
    pub kind: DiagnosticKind,
    /// What is the matter.
    pub message: String,
    /// Byte offsets into the source.
    pub span: Range<usize>,
    /// What the user can do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// The text is wrong.
    pub fn invalid(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Invalid, message: message.into(), span, help: None }
    }

    /// The text is right, and asks for what eggress lacks.
    pub fn unsupported(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Unsupported, ..Self::invalid(span, message) }
    }

    /// The text exceeds one of the [limits](crate::limits).
    pub fn limit(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { kind: DiagnosticKind::Limit, ..Self::invalid(span, message) }
    }

    /// Adds advice.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
