use eggress_ir::{Diagnostic, DiagnosticKind, Module};

pub type Reader = fn(&[u8]) -> Result<Module, Diagnostic>;

/// Asserts that `marked` is refused at the place between `«` and `»`, with `words` in the message or the help.
#[track_caller]
pub fn assert_refused(read: Reader, kind: DiagnosticKind, marked: &str, words: &str) {
    let (before, rest) = marked.split_once('«').expect("the place is marked");
    let (place, after) = rest.split_once('»').expect("the place is marked");
    let source = [before, place, after].concat();
    let Err(error) = read(source.as_bytes()) else { panic!("this was accepted: {marked}") };
    let said = format!("{error}; {}", error.help.as_deref().unwrap_or_default());
    assert!(said.contains(words), "`{said}` lacks `{words}`");
    assert_eq!((&source[error.span.clone()], error.span.start, error.kind), (place, before.len(), kind), "{said}");
}
