//! Command lines as text: response files, and the quoting of clang's `-###`. Words are bytes, as file names are.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Replaces each `@file` with the words in that file, and gives the files too. As in clang, a word that names no file
/// stays as it is.
pub fn expand(words: Vec<OsString>) -> Result<(Vec<OsString>, Vec<PathBuf>)> {
    let (mut expanded, mut files) = (Vec::new(), Vec::new());
    // The command line, and then each response file that is being read, with the words that it has left.
    let mut open = vec![(PathBuf::new(), words.into_iter())];
    while let Some((_, rest)) = open.last_mut() {
        let Some(word) = rest.next() else {
            open.pop();
            continue;
        };
        let Some(path) = strip(&word, "@").map(PathBuf::from).filter(|path| path.exists()) else {
            expanded.push(word);
            continue;
        };
        if open.iter().any(|(outer, _)| *outer == path) {
            return Err(Error::Usage(format!("the response file {} includes itself", path.display())));
        }
        let text = fs::read(&path).map_err(Error::io("read", &path))?;
        files.push(path.clone());
        open.push((path, split(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text)).into_iter()));
    }
    Ok((expanded, files))
}

/// GCC's and clang's rules, which are not a shell's: a backslash escapes in either kind of quotes, and `#` is a letter.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            (_, Some(open)) if byte == open => quote = None,
            (b'"' | b'\'', None) => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// A word in double quotes, which both a shell and a response file read back.
pub fn quoted(word: &OsStr) -> Vec<u8> {
    let mut text = vec![b'"'];
    for &byte in word.as_bytes() {
        if b"\"\\$`".contains(&byte) {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text.push(b'"');
    text
}

/// Reads the command that `-###` printed at the start of `text`, each word after a space and in quotes, and gives the
/// lines that follow it. A word may hold line breaks.
pub fn printed_command(mut text: &[u8]) -> Option<(Vec<OsString>, &[u8])> {
    let mut words = Vec::new();
    while let Some(rest) = text.strip_prefix(b" \"") {
        let (mut word, mut bytes) = (Vec::new(), rest.iter());
        loop {
            match *bytes.next()? {
                b'"' => break,
                b'\\' => word.push(*bytes.next()?),
                byte => word.push(byte),
            }
        }
        words.push(OsString::from_vec(word));
        text = bytes.as_slice();
    }
    Some((words, text.strip_prefix(b"\n")?)).filter(|(words, _)| !words.is_empty())
}

/// What follows a prefix.
pub fn strip<'w>(word: &'w OsStr, prefix: &str) -> Option<&'w OsStr> {
    word.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes)
}

/// Whether a word is `pattern`, or starts as it does if that ends in `*`.
pub fn matches(word: &OsStr, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or(word == pattern, |prefix| strip(word, prefix).is_some())
}

/// Whether a word matches one of some patterns, which spaces separate.
pub fn among(word: &OsStr, patterns: &str) -> bool {
    patterns.split_whitespace().any(|pattern| matches(word, pattern))
}

/// The words as they are, or in a response file in `folder` if the system might not take so many.
pub fn fitted(words: &[OsString], folder: &Path) -> Result<Vec<OsString>> {
    /// Linux takes twice this for one word, and at least as much for all of them with the environment.
    const MOST_BYTES: usize = 64 << 10;
    if words.iter().map(|word| word.len() + size_of::<usize>()).sum::<usize>() <= MOST_BYTES {
        return Ok(words.into());
    }
    let path = folder.join("arguments.rsp");
    let lines: Vec<_> = words.iter().map(|word| quoted(word)).collect();
    fs::write(&path, lines.join(&b'\n')).map_err(Error::io("write", &path))?;
    Ok(vec![[OsStr::new("@"), path.as_os_str()].into_iter().collect()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_is_not_a_shell_script() {
        assert_eq!(split(b"-DA='x\\'y z' #b \"\"\r\n c\\ d 'open"), ["-DA=x'y z", "#b", "", "c d", "open"]);
    }

    #[test]
    fn quoted_words_read_back() {
        let words = [&b"a \"b\" \\ $c"[..], b"line\n \"break\"", b"\xff", b""].map(OsStr::from_bytes);
        let line: Vec<u8> = words.iter().flat_map(|word| [b" ".to_vec(), quoted(word)]).flatten().collect();
        assert_eq!(split(&line), words);
        let printed = [&line[..], b"\nrest"].concat();
        assert_eq!(printed_command(&printed), Some((words.map(OsString::from).into(), &b"rest"[..])));
    }
}
