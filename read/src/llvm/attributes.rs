//! Attributes of functions, calls, parameters and globals. Those that are not read here are [refused, or are
//! hints](super::treatment).

use std::rc::Rc;

use eggress_ir::target::Xlen;
use eggress_ir::typed::{Effects, Extension, Param};
use eggress_ir::{Forbidden, FramePointer, Severity, Type};

use super::features::Features;
use super::lexer::Token;
use super::operation::Opcode;
use super::parser::Parser;
use super::treatment::Place;
use super::types::simple_type;
use crate::Result;
use crate::span::Span;
use eggress_ir::target::Tune;

/// Those that bear on the code. Which of them mean anything depends on where they stand.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub extension: Extension,
    pub align: Option<u64>,
    /// The argument points to an object of this type, of which the callee gets a copy.
    pub by_value: Option<Type>,
    /// What a pointer operand of inline assembly points to.
    pub element: Option<Type>,
    pub effects: Effects,
    /// The memory that this pointer reaches is reached by no other.
    pub no_alias: bool,
    pub cold: bool,
    pub vector_cc: bool,
    pub returns_twice: bool,
    pub no_return: bool,
    pub no_unwind: bool,
    /// What a trap calls in place of stopping.
    pub trap_function: Option<Rc<str>>,
    pub forbidden: Option<Rc<Forbidden>>,
    pub features: Option<Rc<Features>>,
    /// From `tune-cpu`, or else from `target-cpu`.
    pub tune: Option<Tune>,
    pub no_tail_calls: bool,
    /// Calls of the C library stay as they are.
    pub keeps_calls: bool,
    pub protection: Protection,
    pub buffer_size: Option<u64>,
    pub naked: bool,
    pub no_implicit_float: bool,
    pub unwind_table: bool,
    pub no_jump_tables: bool,
    pub frame_pointer: Option<FramePointer>,
    pub probes: bool,
    pub probe_size: Option<u64>,
    pub frame_limit: Option<u64>,
}

/// Which functions get a stack canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    #[default]
    None,
    /// `ssp`: those with a large array of characters, or an `alloca`.
    Buffers,
    /// `sspstrong`: those with any array, or an object whose address is taken.
    Strong,
    /// `sspreq`
    Always,
}

/// What LLVM takes `"stack-protector-buffer-size"` and `"stack-probe-size"` to be if they are not stated.
const BUFFER_SIZE: u64 = 8;
const PROBE_SIZE: u64 = 4096;

/// The stack pointer moves in steps of this.
const STACK_ALIGN: u64 = 16;

impl Attributes {
    /// Adds the attributes that belong to a function as a whole.
    pub fn merge(&mut self, other: &Attributes) {
        self.effects = self.effects.max(other.effects);
        self.cold |= other.cold;
        self.returns_twice |= other.returns_twice;
        self.no_return |= other.no_return;
        self.no_unwind |= other.no_unwind;
        self.trap_function = self.trap_function.take().or_else(|| other.trap_function.clone());
        self.forbidden = self.forbidden.take().or_else(|| other.forbidden.clone());
        self.tune = self.tune.or(other.tune);
        self.features = self.features.take().or_else(|| other.features.clone());
        self.no_tail_calls |= other.no_tail_calls;
        self.keeps_calls |= other.keeps_calls;
        self.protection = self.protection.max(other.protection);
        self.buffer_size = self.buffer_size.or(other.buffer_size);
        self.naked |= other.naked;
        self.no_implicit_float |= other.no_implicit_float;
        self.unwind_table |= other.unwind_table;
        self.no_jump_tables |= other.no_jump_tables;
        self.frame_pointer = self.frame_pointer.max(other.frame_pointer);
        self.probes |= other.probes;
        self.probe_size = self.probe_size.or(other.probe_size);
        self.frame_limit = self.frame_limit.or(other.frame_limit);
    }

    /// To the stack protector, an array of at least this many bytes is large.
    pub fn buffer_size(&self) -> u64 {
        self.buffer_size.unwrap_or(BUFFER_SIZE)
    }

    /// What a function with these attributes asks of its code, but for its canary and its prefix.
    pub fn of_code(&self) -> eggress_ir::Attributes {
        let probe_steps = self.probe_size.unwrap_or(PROBE_SIZE) / STACK_ALIGN;
        eggress_ir::Attributes {
            naked: self.naked,
            no_implicit_float: self.no_implicit_float,
            frame_pointer: self.frame_pointer,
            probe_interval: self.probes.then_some(probe_steps.max(1) * STACK_ALIGN),
            no_jump_tables: self.no_jump_tables,
            frame_limit: self.frame_limit,
            no_unwind_table: self.no_unwind && !self.unwind_table,
            no_relax: self.features.as_ref().is_some_and(|features| features.no_relax),
            ..Default::default()
        }
    }

    pub fn param(&self, ty: &Type) -> Param {
        let extension = if matches!(ty, Type::Int(..64)) { self.extension } else { Extension::None };
        Param { extension, ..ty.as_value().into() }
    }
}

pub fn is_fast_math_flag(word: &str) -> bool {
    matches!(word, "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc")
}

/// The words that can follow a list of attributes.
#[rustfmt::skip]
fn ends_attributes(word: &str) -> bool {
    simple_type(word, Span::default(), Xlen::Rv64).is_some() || Opcode::from_name(word).is_some() || matches!(word,
        "true" | "false" | "null" | "undef" | "poison" | "zeroinitializer" | "splat" | "blockaddress"
        | "dso_local_equivalent" | "no_cfi" | "to" | "section" | "partition" | "comdat" | "gc" | "prefix" | "prologue"
        | "personality" | "define" | "declare" | "attributes" | "module" | "source_filename"
        | "tail" | "musttail" | "notail" | "call" | "invoke" | "callbr" | "load" | "store" | "fence" | "alloca"
        | "va_arg" | "atomicrmw" | "cmpxchg" | "ret" | "br" | "switch" | "indirectbr" | "resume" | "unreachable")
}

impl Parser<'_> {
    /// `attributes #0 = { ... }`
    pub fn attribute_group(&mut self) -> Result<()> {
        self.advance();
        let id = self.number(Token::AttributeGroup)?;
        self.expect(Token::Equals)?;
        self.expect(Token::OpenBrace)?;
        let attributes = self.attributes()?;
        self.attribute_groups.entry(id).or_default().merge(&attributes);
        self.expect(Token::CloseBrace).map(drop)
    }

    pub fn attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        loop {
            match self.token {
                Token::AttributeGroup => {
                    let (span, id) = (self.span, self.number::<u32>(Token::AttributeGroup)?);
                    let group = self.attribute_groups.get(&id);
                    attributes.merge(group.ok_or_else(|| span.truncated(format!("`#{id}` is not defined")))?);
                }
                Token::String => self.string_attribute(&mut attributes)?,
                Token::Word if self.word == "addrspace" => self.address_space()?,
                Token::Word if !ends_attributes(self.word) => self.keyword_attribute(&mut attributes)?,
                _ => return Ok(attributes),
            }
        }
    }

    fn keyword_attribute(&mut self, attributes: &mut Attributes) -> Result<()> {
        let (span, word) = (self.span, self.word);
        self.advance();
        match word {
            "signext" => attributes.extension = Extension::Sign,
            "zeroext" => attributes.extension = Extension::Zero,
            "align" if self.token == Token::OpenParen => attributes.align = Some(self.parenthesised(Self::alignment)?),
            "align" => attributes.align = Some(self.alignment()?),
            "byval" => attributes.by_value = Some(self.parenthesised(Self::object_type)?),
            "elementtype" => {
                // A memory operand may point to anything; only one that goes through a register needs the type.
                let syntax = self.parenthesised(Self::type_syntax)?;
                attributes.element = self.types.resolve_value(&syntax).ok();
            }
            "readnone" => attributes.effects = Effects::None,
            "readonly" => attributes.effects = Effects::Reads,
            "memory" => attributes.effects = self.memory_effects()?,
            "noalias" => attributes.no_alias = true,
            "cold" => attributes.cold = true,
            "riscv_vector_cc" => attributes.vector_cc = true,
            "returns_twice" => attributes.returns_twice = true,
            "nobuiltin" | "strictfp" | "optsize" | "minsize" => attributes.keeps_calls = true,
            "ssp" => attributes.protection = attributes.protection.max(Protection::Buffers),
            "sspstrong" => attributes.protection = attributes.protection.max(Protection::Strong),
            "sspreq" => attributes.protection = Protection::Always,
            "noreturn" => attributes.no_return = true,
            "nounwind" => attributes.no_unwind = true,
            "naked" => attributes.naked = true,
            "noimplicitfloat" => attributes.no_implicit_float = true,
            _ => {
                let convention = || span.unsupported(format!("the calling convention `{word}`"));
                Place::Keyword
                    .admit(word, span)
                    .map_err(|error| if word.ends_with("cc") { convention() } else { error })?;
                attributes.unwind_table |= word == "uwtable";
                self.skip_group(Token::OpenParen);
            }
        }
        Ok(())
    }

    /// `(read, argmem: readwrite)`: the strongest access to any location.
    fn memory_effects(&mut self) -> Result<Effects> {
        let accesses = self.list(Token::OpenParen, |parser| {
            parser.eat(Token::Label);
            Ok(match parser.expect(Token::Word)? {
                b"none" => Effects::None,
                b"read" => Effects::Reads,
                _ => Effects::Writes,
            })
        })?;
        Ok(accesses.into_iter().min().unwrap_or_default())
    }

    fn string_attribute(&mut self, attributes: &mut Attributes) -> Result<()> {
        let (span, key) = (self.span, self.string()?);
        let value = if self.eat(Token::Equals) { self.string()? } else { Default::default() };
        let text = String::from_utf8_lossy(&value);
        let number = || text.parse::<u32>().map(u64::from).map_err(|_| span.invalid("this attribute needs a number"));
        let forbidden = |severity| Some(Rc::new(Forbidden { severity, message: value.to_vec() }));
        match (&*String::from_utf8_lossy(&key), &*text) {
            ("target-features", list) => attributes.features = Some(Rc::new(Features::parse(list, span)?)),
            ("tune-cpu", name) => attributes.tune = Some(Tune::from_name(name).unwrap_or_default()),
            ("target-cpu", name) => attributes.tune = attributes.tune.or(Tune::from_name(name)),
            ("frame-pointer", which) => attributes.frame_pointer = frame_pointer(which, span)?,
            ("probe-stack", _) => attributes.probes = true,
            ("stack-probe-size", _) => attributes.probe_size = Some(number()?),
            ("stack-protector-buffer-size", _) => attributes.buffer_size = Some(number()?),
            ("warn-stack-size", _) => attributes.frame_limit = Some(number()?),
            ("dontcall-error", _) => attributes.forbidden = forbidden(Severity::Error),
            ("dontcall-warn", _) if attributes.forbidden.is_none() => {
                attributes.forbidden = forbidden(Severity::Warning)
            }
            ("trap-func-name", name) if !name.is_empty() => attributes.trap_function = Some(name.into()),
            ("no-jump-tables", "true") => attributes.no_jump_tables = true,
            ("disable-tail-calls", "true") => attributes.no_tail_calls = true,
            (key, _) if key.starts_with("no-builtin") => attributes.keeps_calls = true,
            (key, value) => Place::Key.admit_with(key, value, span)?,
        }
        Ok(())
    }
}

fn frame_pointer(which: &str, span: Span) -> Result<Option<FramePointer>> {
    match which {
        "none" => Ok(None),
        "reserved" => Ok(Some(FramePointer::Reserved)),
        "non-leaf" | "non-leaf-no-reserve" => Ok(Some(FramePointer::NonLeaf)),
        "all" => Ok(Some(FramePointer::All)),
        _ => Err(span.unsupported(format!("the kind of frame pointer `{}`", which.escape_debug()))),
    }
}
