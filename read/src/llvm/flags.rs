//! Named metadata: the module's flags, and its notes for the linker.

use eggress_ir::debug::DWARF_VERSIONS;
use eggress_ir::target::{Abi, CodeModel, Isa, Relocation};
use eggress_ir::{Diagnostic, Note, NoteKind};

use super::lexer::Token;
use super::parser::Parser;
use super::target::foreign;
use super::treatment::Place;
use crate::Result;
use crate::span::Span;

/// The alignment of the stack pointer in every ABI that eggress follows.
const STACK_ALIGN: i64 = 16;

pub struct ModuleFlags {
    pub isa: Option<Isa>,
    pub abi: Option<Abi>,
    pub abi_span: Option<Span>,
    position_independent: bool,
    executable: bool,
    pub code_model: CodeModel,
    pub small_data: u32,
    pub dwarf_version: u16,
    /// The canary's secret lies at `guard_offset` from tp, and not in `guard_symbol`.
    pub guard_in_thread: bool,
    pub guard_offset: i32,
    pub guard_symbol: String,
}

impl Default for ModuleFlags {
    fn default() -> Self {
        Self {
            isa: None,
            abi: None,
            abi_span: None,
            position_independent: false,
            executable: false,
            code_model: CodeModel::Medlow,
            small_data: 0,
            dwarf_version: 4,
            guard_in_thread: false,
            guard_offset: 0,
            guard_symbol: "__stack_chk_guard".into(),
        }
    }
}

impl ModuleFlags {
    pub fn relocation(&self) -> Option<Relocation> {
        if self.executable { Some(Relocation::Pie) } else { self.position_independent.then_some(Relocation::Pic) }
    }

    fn set_number(&mut self, key: &str, value: i64, span: Span) -> Result<()> {
        let out_of_range = |_| span.invalid("this number is out of range");
        match (key, value) {
            ("PIC Level", _) => self.position_independent = value != 0,
            ("PIE Level", _) => self.executable = value != 0,
            ("Code Model", 1) => self.code_model = CodeModel::Medlow,
            ("Code Model", 3) => self.code_model = CodeModel::Medany,
            ("Code Model", _) => {
                let name = if value == 4 { "large".into() } else { value.to_string() };
                return Err(span.unsupported(format!("the code model `{name}`")).with_help("use `-mcmodel=medany`"));
            }
            ("Dwarf Version", _) => {
                let version = value.try_into().ok().filter(|version| DWARF_VERSIONS.contains(version));
                self.dwarf_version = version.ok_or_else(|| span.unsupported(format!("version {value} of DWARF")))?;
            }
            ("SmallDataLimit", _) => self.small_data = value.try_into().map_err(out_of_range)?,
            ("stack-protector-guard-offset", _) => self.guard_offset = value.try_into().map_err(out_of_range)?,
            ("override-stack-alignment", _) if value > STACK_ALIGN => {
                return Err(span.unsupported(format!("a stack alignment of {value} (`-mstack-alignment`)")));
            }
            _ => {}
        }
        Ok(())
    }

    fn set_text(&mut self, key: &str, value: &str, span: Span) -> Result<()> {
        match (key, value) {
            (_, "") | ("stack-protector-guard", "global") | ("stack-protector-guard-reg", "tp") => {}
            ("target-abi", _) => {
                self.abi = Some(Abi::from_name(value).ok_or_else(|| foreign(span, "ABI", value))?);
                self.abi_span = Some(span);
            }
            ("riscv-isa", _) => {
                let isa: Isa = value.parse().map_err(|cause: String| Diagnostic::unsupported(span.range(), cause))?;
                // A module that was linked from several lists the ISA of each.
                self.isa = Some(self.isa.map_or(isa, |earlier| earlier.with(isa.names())));
            }
            ("stack-protector-guard", "tls") => self.guard_in_thread = true,
            ("stack-protector-guard-symbol", _) => self.guard_symbol = value.into(),
            ("stack-protector-guard" | "stack-protector-guard-reg", _) => {
                return Err(span.unsupported(format!("`-m{key}={}`", value.escape_debug())));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Parser<'_> {
    /// `!name = !{...}`
    pub fn named_metadata(&mut self, flags: &mut ModuleFlags, notes: &mut Vec<Note>) -> Result<()> {
        let (span, name) = (self.span, self.metadata_name()?);
        self.expect(Token::Equals)?;
        let kind = match name {
            "llvm.module.flags" => return self.each_node(|parser| parser.module_flag(flags)),
            "llvm.dbg.cu" => return self.compile_units(),
            "llvm.ident" => NoteKind::Producer,
            "llvm.commandline" => NoteKind::CommandLine,
            "llvm.dependent-libraries" => NoteKind::Library,
            "llvm.linker.options" => NoteKind::LinkerOption,
            _ => return Place::Named.admit(name, span).and_then(|()| self.skip_metadata()),
        };
        self.each_node(|parser| {
            let (span, texts) = (parser.span, parser.metadata_strings()?);
            span.require(kind != NoteKind::LinkerOption || texts.len() == 2, "expected an option and its value")?;
            notes.extend(texts.into_iter().map(|text| Note { kind, text }));
            Ok(())
        })
    }

    /// Runs `parse` inside each tuple of `!{!0, !1}`.
    fn each_node(&mut self, mut parse: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(Token::Bang)?;
        self.list(Token::OpenBrace, |parser| parser.inside_node(&mut parse)).map(drop)
    }

    /// The elements of a tuple of strings.
    fn metadata_strings(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        while self.token != Token::CloseBrace {
            strings.push(self.metadata_string()?);
            self.eat(Token::Comma);
        }
        Ok(strings)
    }

    /// `i32 1, !"key", value`
    fn module_flag(&mut self, flags: &mut ModuleFlags) -> Result<()> {
        self.typed_operand()?;
        self.expect(Token::Comma)?;
        let (start, key) = (self.span, self.metadata_string()?);
        let (key_span, key) = (self.since(start), String::from_utf8_lossy(&key));
        self.expect(Token::Comma)?;
        let start = self.span;
        if self.word.starts_with('i') {
            let value = self.typed_operand()?.literal().unwrap_or(0);
            Place::Flag.admit_with(&key, &value.to_string(), key_span)?;
            return flags.set_number(&key, value, self.since(start));
        }
        Place::Flag.admit(&key, key_span)?;
        let texts = match self.token {
            Token::Bang if self.peek() == Token::String => vec![self.metadata_string()?],
            _ if key == "riscv-isa" => self.inside_node(Self::metadata_strings)?,
            _ => Vec::new(),
        };
        texts.iter().try_for_each(|text| flags.set_text(&key, &String::from_utf8_lossy(text), self.since(start)))
    }
}
