//! A C compiler's command line, as far as standing in for one needs to understand it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::input::is_c_family;
use crate::{Error, Result};

/// Clang's options whose value may be the next argument, which is then no input file.
const TAKE_A_VALUE: &str = "-A -B -D -F -I -L -MF -MJ -MQ -MT -T -U -Xassembler -Xclang -Xlinker -Xpreprocessor -e \
    -idirafter -imacros -include -include-pch -iprefix -iquote -isysroot -isystem -iwithprefix -iwithprefixbefore -l \
    -mllvm -target -u -z --param --sysroot --serialize-diagnostics";

/// With any of these, clang stops short of a back end.
const NO_CODE: [&str; 8] = ["-E", "-M", "-MM", "-fsyntax-only", "-emit-llvm", "-###", "--version", "--precompile"];

/// Response files may name others, but not for ever.
const MOST_RESPONSE_FILES: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub enum Argument {
    /// An option, with its value if that is a word of its own.
    Flag(Vec<String>),
    /// A file, with the language that `-x` gave it.
    Input(PathBuf, Option<String>),
}

#[derive(Debug, Default)]
pub struct Arguments {
    /// What clang gets, in order, since order matters to the linker.
    pub list: Vec<Argument>,
    pub output: Option<PathBuf>,
    /// Each `--eggress-NAME`, as `--NAME`.
    pub own: Vec<String>,
}

impl Argument {
    /// The path and the stated language, if this is a file that our back end compiles.
    pub fn source(&self) -> Option<(&Path, Option<&str>)> {
        let Argument::Input(path, language) = self else { return None };
        let ours = match language.as_deref() {
            None => {
                is_c_family(path) || path.extension().is_some_and(|extension| extension == "ll" || extension == "bc")
            }
            Some(language) => matches!(language, "c" | "c++" | "cpp-output" | "c++-cpp-output" | "ir"),
        };
        ours.then_some((path, language.as_deref()))
    }

    pub fn words(&self) -> Vec<String> {
        match self {
            Argument::Flag(words) => words.clone(),
            Argument::Input(path, language) => {
                vec!["-x".into(), language.clone().unwrap_or("none".into()), path.display().to_string()]
            }
        }
    }
}

impl Arguments {
    pub fn parse(words: Vec<String>) -> Result<Self> {
        let (mut parsed, mut language, mut words) = (Self::default(), None, expand(words)?.into_iter());
        while let Some(word) = words.next() {
            let mut next = || words.next().ok_or_else(|| Error::Usage(format!("`{word}` needs a value")));
            let mut value = |joined: &str| if joined.is_empty() { next() } else { Ok(joined.into()) };
            if let Some(own) = word.strip_prefix("--eggress-") {
                parsed.own.push(format!("--{own}"));
            } else if let Some(joined) = word.strip_prefix("-o") {
                parsed.output = Some(value(joined)?.into());
            } else if let Some(joined) = word.strip_prefix("-x") {
                language = Some(value(joined)?).filter(|language| language != "none");
            } else if TAKE_A_VALUE.split(' ').any(|option| option == word) {
                parsed.list.push(Argument::Flag(vec![word.clone(), next()?]));
            } else if word.starts_with("-flto") {
                // Link-time optimisation would hand the code to LLVM's back end.
            } else if word.starts_with('-') && word != "-" {
                parsed.list.push(Argument::Flag(vec![word]));
            } else {
                parsed.list.push(Argument::Input(word.into(), language.clone()));
            }
        }
        Ok(parsed)
    }

    pub fn flags(&self) -> impl Iterator<Item = &[String]> {
        self.list
            .iter()
            .filter_map(|argument| if let Argument::Flag(words) = argument { Some(&words[..]) } else { None })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.list
            .iter()
            .filter_map(|argument| if let Argument::Input(path, _) = argument { Some(&**path) } else { None })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags().any(|words| words[0] == flag)
    }

    /// The last flag that starts so.
    pub fn last(&self, prefix: &str) -> Option<&str> {
        self.flags().map(|words| &*words[0]).filter(|flag| flag.starts_with(prefix)).last()
    }

    pub fn needs_back_end(&self) -> bool {
        self.list.iter().any(|argument| argument.source().is_some()) && !NO_CODE.iter().any(|flag| self.has(flag))
    }
}

/// Replaces each `@file` with the words in that file, which may name sources.
fn expand(mut words: Vec<String>) -> Result<Vec<String>> {
    for _ in 0..MOST_RESPONSE_FILES {
        let is_response = |word: &String| word.strip_prefix('@').is_some_and(|path| Path::new(path).is_file());
        let Some(index) = words.iter().position(is_response) else { return Ok(words) };
        let path = PathBuf::from(&words[index][1..]);
        let text = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
        let unclosed = || Error::Usage(format!("a quote in {} is never closed", path.display()));
        words.splice(index..=index, shlex::split(&text.replace("\r\n", "\n")).ok_or_else(unclosed)?);
    }
    Err(Error::Usage(format!("more than {MOST_RESPONSE_FILES} response files; does one name itself?")))
}
