//! Input files: which language each is in, and its way to a [`Module`].

mod excerpt;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use eggress_host::clang::{self, Requests};
use eggress_ir::target::{Abi, Isa, Target, Xlen};
use eggress_ir::{Diagnostic, Module, limits, named_enum};

pub use eggress_read::Defaults;
pub use excerpt::Located;
pub(crate) use excerpt::printable;

use crate::{Error, Result, toolchain};

named_enum! {
    /// The languages that can be read.
    pub enum Format {
        Llvm = "ll",
        Eir = "eir",
        Mlir = "mlir",
    }
}

/// Whether clang takes a file of this name for C or C++.
pub fn is_c_family(path: &Path) -> bool {
    let extensions = "c i cc cp cpp cxx c++ C CC CPP CXX C++ ii cppm ccm cxxm c++m iim";
    extensions.split(' ').any(|known| known == extension(path))
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

/// The target of `.eir` without a target line.
pub(crate) fn default_target(&Defaults { isa, abi, .. }: &Defaults) -> Target {
    let target = Target::linux(isa.unwrap_or_else(|| Isa::general(abi.map_or(Xlen::Rv64, Abi::xlen))));
    Target { abi: abi.unwrap_or(target.abi), ..target }
}

/// The text of a module.
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// The text.
    pub text: Vec<u8>,
    /// Its language.
    pub format: Format,
}

impl Source {
    /// Reads a file, or standard input for `-`. Its extension gives the format, or failing that its first words.
    /// Bitcode goes through `llvm-dis`.
    pub fn open(path: &Path) -> Result<Self> {
        let stdin = path == Path::new("-");
        let text = if stdin { read_bounded(io::stdin()) } else { read_file(path) }.map_err(Error::io("read", path))?;
        let name = if stdin { "<stdin>".into() } else { path.display().to_string() };
        if toolchain::is_bitcode(&text) {
            return Ok(Self::from_clang(Path::new(&name), toolchain::disassemble(&text)?));
        }
        Ok(Self { name, format: Format::from_name(extension(path)).unwrap_or_else(|| guess(&text)), text })
    }

    /// As [`open`](Self::open), but a C or C++ file goes through clang, with `-O2` and then these flags.
    pub fn open_any(path: &Path, clang_flags: &[String]) -> Result<Self> {
        Ok(Self::open_with(path, clang_flags)?.0)
    }

    /// As [`open_any`](Self::open_any), with what the flags ask of the back end.
    pub fn open_with(path: &Path, clang_flags: &[String]) -> Result<(Self, Requests)> {
        if is_c_family(path) {
            let flags: Vec<&str> = ["-O2"].into_iter().chain(clang_flags.iter().map(String::as_str)).collect();
            let (text, requests) = clang::front_end(path, &flags)?;
            Ok((Self::from_clang(path, text), requests))
        } else if let Some(flag) = clang_flags.first() {
            Err(Error::Usage(format!("`{flag}` is a flag for clang, and {} is not C or C++", path.display())))
        } else {
            Ok((Self::open(path)?, Requests::default()))
        }
    }

    /// The IR that clang made of a file.
    pub fn from_clang(path: &Path, text: Vec<u8>) -> Self {
        Self { name: format!("<IR of {}>", path.display()), text, format: Format::Llvm }
    }

    /// Reads the module.
    pub fn parse(&self) -> Result<Module> {
        self.parse_for(&Defaults::default())
    }

    /// As [`parse`](Self::parse), with what to assume where the text names no target.
    pub fn parse_for(&self, defaults: &Defaults) -> Result<Module> {
        let module = match self.format {
            Format::Llvm => eggress_read::read_llvm_for(&self.text, defaults),
            Format::Mlir => eggress_read::read_mlir_for(&self.text, defaults),
            Format::Eir => eggress_ir::text::parse_for(&self.text, default_target(defaults)),
        };
        module.map_err(|diagnostic| self.refusal(diagnostic))
    }

    /// The error for a fault in this text.
    pub fn refusal(&self, diagnostic: Diagnostic) -> Error {
        Error::Input(Box::new(Located::new(&self.name, &self.text, diagnostic)))
    }

    /// Points a pass's refusal of a function at that function's definition, if it can be found.
    pub fn locate(&self, error: Error) -> Error {
        let Error::Pass { function, .. } = &error else { return error };
        let name = [b"@", &function.name[..]].concat();
        let mut start = 0;
        for line in self.text.split_inclusive(|&byte| byte == b'\n').filter(|_| !error.is_internal()) {
            let defines = ["define ", "func ", "machine "].iter().any(|word| line.starts_with(word.as_bytes()));
            if let Some(at) = line.iter().position(|&byte| byte == b'@').filter(|_| defines)
                && matches!(line[at..].strip_prefix(&name[..]), Some([b'(' | b' ', ..]))
            {
                return self.refusal(Diagnostic::unsupported(start + at..start + at + name.len(), error.to_string()));
            }
            start += line.len();
        }
        error
    }
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("the limit is {} bytes", limits::FILE_BYTES))
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limits::FILE_BYTES as u64 { Err(too_large()) } else { read_bounded(file) }
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    if reader.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut text)? > limits::FILE_BYTES {
        return Err(too_large());
    }
    Ok(text)
}

/// The format, by the first line that is not a `//` comment. The LLVM reader explains whatever is neither.
fn guess(text: &[u8]) -> Format {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let Some(line) = lines.find(|line| !line.starts_with(b"//")) else { return Format::Eir };
    let line = String::from_utf8_lossy(line);
    match line.split_once(' ').unwrap_or_default() {
        ("func" | "machine" | "global" | "type" | "asm" | "alias" | "ifunc" | "constructor" | "destructor", _) => {
            Format::Eir
        }
        ("note" | "debug", _) => Format::Eir,
        // LLVM goes on with `triple` or `datalayout`.
        ("target", rest) if rest.trim_start().starts_with("rv") => Format::Eir,
        // LLVM has a result type before the name, where `.eir` has at most a binding.
        ("declare", rest) if eggress_ir::text::parse(format!("declare {}@x", before_name(rest)).as_bytes()).is_ok() => {
            Format::Eir
        }
        (operation, _) if operation.starts_with('"') || operation == "builtin.module" => Format::Mlir,
        _ => Format::Llvm,
    }
}

fn before_name(text: &str) -> &str {
    text.split('@').next().unwrap_or(text)
}
