//! Attributes of functions, calls, parameters and globals. A keyword that is not known to be harmless is refused.

use eggress_ir::Type;
use eggress_ir::target::Xlen;
use eggress_ir::typed::{Effects, Extension, Param};

use super::lexer::Token;
use super::operation::Opcode;
use super::parser::Parser;
use super::types::simple_type;
use crate::Result;
use crate::span::Span;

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
    pub cold: bool,
    pub returns_twice: bool,
    pub fast_unaligned: bool,
    pub no_tail_calls: bool,
    /// Calls of the C library stay as they are.
    pub keeps_calls: bool,
    pub protection: Protection,
}

/// Which functions get a stack canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    #[default]
    None,
    WithArrays,
    Always,
}

impl Attributes {
    /// Adds the attributes that belong to a function as a whole.
    pub fn merge(&mut self, other: &Attributes) {
        self.effects = self.effects.max(other.effects);
        self.cold |= other.cold;
        self.returns_twice |= other.returns_twice;
        self.fast_unaligned |= other.fast_unaligned;
        self.no_tail_calls |= other.no_tail_calls;
        self.keeps_calls |= other.keeps_calls;
        self.protection = self.protection.max(other.protection);
    }

    pub fn param(&self, ty: &Type) -> Param {
        let extension = if matches!(ty, Type::Int(..64)) { self.extension } else { Extension::None };
        Param { extension, ..ty.as_value().into() }
    }
}

pub fn is_fast_math_flag(word: &str) -> bool {
    matches!(word, "fast" | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc")
}

/// Promises, hints, and requests that the middle end has already served or that no correct program can observe.
#[rustfmt::skip]
fn is_harmless(word: &str) -> bool {
    is_fast_math_flag(word) || word.starts_with("sanitize_") || matches!(word,
        "noundef" | "nonnull" | "noalias" | "nocapture" | "captures" | "dereferenceable" | "dereferenceable_or_null"
        | "writeonly" | "writable" | "initializes" | "dead_on_unwind" | "dead_on_return" | "returned" | "immarg"
        | "range" | "nofpclass" | "sret" | "byref" | "inreg" | "noext" | "allocalign" | "allocptr"
        | "ccc" | "fastcc" | "coldcc"
        | "nounwind" | "noreturn" | "willreturn" | "mustprogress" | "norecurse" | "nosync" | "nofree" | "nocallback"
        | "argmemonly" | "inaccessiblememonly" | "inaccessiblemem_or_argmemonly" | "speculatable" | "convergent"
        | "allocsize" | "allockind" | "builtin" | "nocreateundeforpoison" | "nodivergencesource"
        | "alwaysinline" | "inlinehint" | "noinline" | "noduplicate" | "nomerge" | "nooutline" | "hot"
        | "optnone" | "optdebug" | "optforfuzzing" | "uwtable" | "nonlazybind" | "noredzone" | "naked"
        | "noimplicitfloat" | "null_pointer_is_valid" | "vscale_range" | "nocf_check" | "jumptable"
        | "noprofile" | "skipprofile" | "nosanitize_bounds" | "nosanitize_coverage"
        | "disable_sanitizer_instrumentation" | "nossp"
        | "coro_only_destroy_when_complete" | "coro_elide_safe")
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

/// String attributes that ask for code or placement that eggress does not give. LLVM ignores those it does not know.
const REFUSED_KEYS: [&str; 14] = [
    "interrupt",
    "split-stack",
    "patchable-function",
    "patchable-function-entry",
    "patchable-function-prefix",
    "instrument-function-entry",
    "instrument-function-entry-inlined",
    "instrument-function-exit",
    "instrument-function-exit-inlined",
    "implicit-section-name",
    "bss-section",
    "data-section",
    "rodata-section",
    "relro-section",
];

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
            "cold" => attributes.cold = true,
            "returns_twice" => attributes.returns_twice = true,
            "nobuiltin" | "strictfp" | "optsize" | "minsize" => attributes.keeps_calls = true,
            "ssp" | "sspstrong" => attributes.protection = Protection::WithArrays,
            "sspreq" => attributes.protection = Protection::Always,
            _ if is_harmless(word) => self.skip_group(Token::OpenParen),
            _ if word.ends_with("cc") => return Err(span.unsupported(format!("the calling convention `{word}`"))),
            _ => {
                let help = "it may change what the program means, so it cannot be ignored";
                return Err(span.unsupported(format!("the attribute `{word}`")).with_help(help));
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
        match (&*String::from_utf8_lossy(&key), &*String::from_utf8_lossy(&value)) {
            ("target-features", features) => {
                if let Some(feature) = features.split(',').find(|feature| feature.starts_with("+reserve-x")) {
                    return Err(span.unsupported(format!("the target feature `{feature}`")));
                }
                attributes.fast_unaligned = features
                    .split(',')
                    .any(|feature| matches!(feature, "+unaligned-scalar-mem" | "+fast-unaligned-access"));
            }
            (key, _) if key.starts_with("no-builtin") => attributes.keeps_calls = true,
            ("disable-tail-calls", "true") => attributes.no_tail_calls = true,
            ("patchable-function-entry" | "patchable-function-prefix", "0") => {}
            (key, _) if REFUSED_KEYS.contains(&key) => return Err(span.unsupported(format!("the attribute `{key}`"))),
            _ => {}
        }
        Ok(())
    }
}
