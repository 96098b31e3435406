//! LLVM's types. A type is parsed first and resolved only where its layout matters, because under typed pointers a
//! struct may mention itself, and a declaration may mention types that cannot be compiled.
//!
//! A pointer keeps the type [`Type::Ptr`] until it becomes a value, so that mixing it up with `i64` is an error.

use std::rc::Rc;
use std::sync::Arc;

use eggress_ir::limits::{INT_BITS, NESTING, SCALABLE_LANES, TYPE_BYTES, TYPE_FIELDS, VALUE_MEMBERS};
use eggress_ir::target::{Target, Xlen};
use eggress_ir::{Diagnostic, Field, RecordSpec, Scalable, Type};
use hashbrown::HashMap;

use super::lexer::{Name, Token};
use super::parser::Parser;
use crate::Result;
use crate::span::Span;

const TUPLE: &str = "riscv.vector.tuple";

pub struct TypeSyntax<'s> {
    pub form: Form<'s>,
    pub span: Span,
}

pub enum Form<'s> {
    Scalar(Type),
    Void,
    Named(Name<'s>),
    Array(u64, Box<TypeSyntax<'s>>),
    Vector(u64, Box<TypeSyntax<'s>>),
    /// Lanes, their type, and the fields of a tuple.
    Scalable(u64, Box<TypeSyntax<'s>>, u8),
    Struct {
        fields: Vec<TypeSyntax<'s>>,
        packed: bool,
    },
    /// `named` is the number of fixed parameters of a variadic function.
    Function {
        result: Box<TypeSyntax<'s>>,
        named: Option<u32>,
    },
    /// A type that may be mentioned but not used.
    Refused(Box<Diagnostic>),
}

enum Definition<'s> {
    Parsed(Rc<TypeSyntax<'s>>),
    Resolving,
    Resolved(Type),
}

/// Stands for a type in constant space: arrays and structs are interned, so their address identifies them.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Flat(Type),
    Interned(usize),
}

impl Identity {
    fn of(ty: &Type) -> Self {
        match ty {
            Type::Array(items) => Self::Interned(Arc::as_ptr(items).addr()),
            Type::Record(record) => Self::Interned(Arc::as_ptr(record).addr()),
            _ => Self::Flat(ty.clone()),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Composite {
    Array(u64),
    Struct { packed: bool },
}

/// The quantities that the limits bound.
#[derive(Clone, Copy)]
struct Extent {
    depth: usize,
    fields: u64,
    scalars: u64,
    /// Its alignment in LLVM, which for a wide integer on RV32 is less than the psABI's.
    align: u64,
}

#[derive(Default)]
pub struct Types<'s> {
    /// Integers are aligned to at most 8 bytes, as on RV32.
    has_loose_integers: bool,
    /// Some type so far is a scalable vector.
    pub has_scalable: bool,
    named: HashMap<Name<'s>, Definition<'s>>,
    interned: HashMap<(Composite, Vec<Identity>), Type>,
    extents: HashMap<Identity, Extent>,
}

impl<'s> Types<'s> {
    /// The type of an object in memory.
    pub fn resolve(&mut self, syntax: &TypeSyntax<'s>) -> Result<Type> {
        self.resolve_at(syntax, 0)
    }

    /// The type of a value.
    pub fn resolve_value(&mut self, syntax: &TypeSyntax<'s>) -> Result<Type> {
        let ty = self.resolve(syntax)?;
        if ty.is_aggregate() && self.extent(&ty).scalars > VALUE_MEMBERS {
            return Err(too_many_scalars(syntax.span));
        }
        Ok(ty)
    }

    /// The type of a function's result; `None` for `void`.
    pub fn resolve_result(&mut self, syntax: &TypeSyntax<'s>) -> Result<Option<Type>> {
        if let Form::Void = syntax.form { Ok(None) } else { self.resolve_value(syntax).map(Some) }
    }

    fn resolve_at(&mut self, syntax: &TypeSyntax<'s>, depth: usize) -> Result<Type> {
        let span = syntax.span;
        // A named struct takes two steps for each level: one to its definition, and one to its field.
        if depth > 2 * NESTING {
            return Err(too_deep(span));
        }
        match &syntax.form {
            Form::Scalar(ty) => Ok(ty.clone()),
            Form::Void => Err(span.invalid("`void` has no values")),
            Form::Function { .. } => Err(span.invalid("a function type has no values; use `ptr`")),
            Form::Refused(diagnostic) => Err(Diagnostic::clone(diagnostic)),
            Form::Named(name) => {
                let definition =
                    self.named.get_mut(name).ok_or_else(|| span.invalid(format!("type `%{name}` is not defined")))?;
                let parsed = match definition {
                    Definition::Resolved(ty) => return Ok(ty.clone()),
                    Definition::Resolving => return Err(span.invalid(format!("type `%{name}` contains itself"))),
                    Definition::Parsed(parsed) => parsed.clone(),
                };
                *definition = Definition::Resolving;
                let resolved = self.resolve_at(&parsed, depth + 1);
                self.named
                    .insert(name.clone(), resolved.clone().map_or(Definition::Parsed(parsed), Definition::Resolved));
                resolved
            }
            Form::Vector(len, lane) => {
                let lane = self.resolve_at(lane, depth + 1)?.as_value();
                span.require(*len > 0 && !lane.is_aggregate(), "a vector has one or more scalar lanes")?;
                let ty = Type::vector(lane, *len);
                if *len > VALUE_MEMBERS || ty.bits().is_none() { Err(too_many_scalars(span)) } else { Ok(ty) }
            }
            Form::Scalable(lanes, lane, fields) => {
                let element = self.resolve_at(lane, depth + 1)?.as_value();
                span.require(
                    *lanes > 0 && element.bits().is_some() && !element.is_aggregate(),
                    "a vector has one or more scalar lanes",
                )?;
                if !matches!(element, Type::Int(1 | 8 | 16 | 32 | 64) | Type::F32 | Type::F64) {
                    return Err(span.unsupported(format!("a scalable vector of `{}`", show(&element))));
                }
                let too_long = || span.limit(format!("this vector has more lanes than the limit of {SCALABLE_LANES}"));
                let lanes = u32::try_from(*lanes).ok().filter(|&lanes| lanes <= SCALABLE_LANES).ok_or_else(too_long)?;
                self.has_scalable = true;
                Ok(Type::Scalable(Arc::new(Scalable { element, lanes, fields: *fields })))
            }
            Form::Array(len, element) => {
                let element = self.resolve_at(element, depth + 1)?;
                self.intern(Composite::Array(*len), vec![element], span)
            }
            Form::Struct { fields, packed } => {
                let fields = fields.iter().map(|field| self.resolve_at(field, depth + 1)).collect::<Result<_>>()?;
                self.intern(Composite::Struct { packed: *packed }, fields, span)
            }
        }
    }

    fn extent(&self, ty: &Type) -> Extent {
        let align = if self.has_loose_integers && ty.is_int() { ty.align().min(8) } else { ty.align() };
        let flat = Extent { depth: 0, fields: 1, scalars: ty.member_count().max(1), align };
        self.extents.get(&Identity::of(ty)).copied().unwrap_or(flat)
    }

    /// The distance between neighbours in an array.
    fn stride(&self, ty: &Type) -> u64 {
        ty.store_size().next_multiple_of(self.extent(ty).align)
    }

    /// Whether an array or a struct has the size and the offsets that LLVM gives it, where its members do.
    fn has_llvm_layout(&self, ty: &Type, composite: Composite, align: u64) -> bool {
        let Type::Record(record) = ty else {
            return member_type(ty, 0).is_none_or(|element| self.stride(element) == element.size());
        };
        let (mut end, packed) = (0u64, composite == Composite::Struct { packed: true });
        let is_in_place = |(field, &bit): (&Field, &u64)| {
            let start = end.next_multiple_of(if packed { 1 } else { self.extent(&field.ty).align });
            end = start + self.stride(&field.ty);
            start * 8 == bit
        };
        record.spec.fields.iter().zip(&record.bit_offsets).all(is_in_place)
            && end.next_multiple_of(align) == record.size
    }

    /// Equal types share one allocation, which makes comparing them quick however large they are.
    fn intern(&mut self, composite: Composite, parts: Vec<Type>, span: Span) -> Result<Type> {
        let key = (composite, parts.iter().map(Identity::of).collect());
        if let Some(ty) = self.interned.get(&key) {
            return Ok(ty.clone());
        }
        let copies = if let Composite::Array(len) = composite { len } else { 1 };
        let (mut extent, mut bytes) = (Extent { depth: 1, fields: 1, scalars: 0, align: 1 }, 0u64);
        for part in &parts {
            let inner = self.extent(part);
            extent.depth = extent.depth.max(inner.depth + 1);
            extent.fields += inner.fields;
            if composite != (Composite::Struct { packed: true }) {
                extent.align = extent.align.max(inner.align);
            }
            extent.scalars = extent.scalars.saturating_add(inner.scalars.max(1).saturating_mul(copies));
            bytes = bytes.saturating_add(part.size().saturating_mul(copies)).saturating_add(part.align() - 1);
        }
        if extent.depth > NESTING {
            return Err(too_deep(span));
        }
        if extent.fields > TYPE_FIELDS {
            return Err(span.limit(format!("this type has more fields than the limit of {TYPE_FIELDS}")));
        }
        if bytes > TYPE_BYTES {
            return Err(span.limit(format!("this type is larger than the limit of {TYPE_BYTES} bytes")));
        }
        let mut ty = match composite {
            Composite::Array(len) => Type::array(parts[0].clone(), len),
            Composite::Struct { packed } => {
                let fields = parts.into_iter().map(Field::from).collect();
                Type::record(RecordSpec { fields, packed, ..RecordSpec::default() })
            }
        };
        let is_wrong = |ty: &Type| self.has_loose_integers && !self.has_llvm_layout(ty, composite, extent.align);
        if let (true, Type::Record(record)) = (is_wrong(&ty), &ty) {
            // Packing undoes the wider alignment, and is right if LLVM has no padding between the fields either.
            ty = Type::record(RecordSpec { packed: true, align: Some(extent.align), ..record.spec.clone() });
        }
        if is_wrong(&ty) {
            let help = "a padding member or an `aligned(16)` attribute gives it one that is supported";
            return Err(span.unsupported("this layout of an integer of more than 64 bits on RV32").with_help(help));
        }
        self.extents.insert(Identity::of(&ty), extent);
        self.interned.insert(key, ty.clone());
        Ok(ty)
    }
}

fn too_deep(span: Span) -> Diagnostic {
    span.limit(format!("types nest deeper than the limit of {NESTING}"))
}

fn too_many_scalars(span: Span) -> Diagnostic {
    span.limit(format!("a value of this type has more scalars than the limit of {VALUE_MEMBERS}"))
}

/// The type of an aggregate's member. Unlike [`Type::member`], it keeps pointers.
pub fn member_type(ty: &Type, index: u64) -> Option<&Type> {
    match ty {
        Type::Vector(items) | Type::Array(items) => (index < items.len).then_some(&items.element),
        Type::Record(record) => record.spec.fields.get(usize::try_from(index).ok()?).map(|field| &field.ty),
        _ => None,
    }
}

/// A type in LLVM's syntax, for a message. Nested structs are cut short.
pub fn show(ty: &Type) -> String {
    let inner = |ty: &Type| if let Type::Record(_) = ty { "{ ... }".to_owned() } else { show(ty) };
    match ty {
        Type::Int(bits) => format!("i{bits}"),
        Type::Float(float) => ["half", "float", "double", "fp128"][*float as usize].to_owned(),
        Type::Vector(lanes) => format!("<{} x {}>", lanes.len, inner(&lanes.element)),
        Type::Scalable(vector) => {
            let field = format!("<vscale x {} x {}>", vector.lanes, inner(&vector.element));
            if vector.fields > 1 { format!("target(\"{TUPLE}\", {field}, {})", vector.fields) } else { field }
        }
        Type::Array(items) => format!("[{} x {}]", items.len, inner(&items.element)),
        Type::Record(record) => {
            let fields: Vec<_> = record.spec.fields.iter().map(|field| inner(&field.ty)).collect();
            let body = format!("{{ {} }}", fields.join(", "));
            if record.spec.packed { format!("<{body}>") } else { body }
        }
        _ => "ptr".to_owned(),
    }
}

/// Refuses something of type `found` in a place that takes `expected`.
pub fn require_type(span: Span, found: &Type, expected: &Type) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(span.invalid(format!("this has type `{}`, but `{}` is expected", show(found), show(expected))))
}

/// The type that a word names by itself.
pub fn simple_type<'s>(word: &str, span: Span, xlen: Xlen) -> Option<Form<'s>> {
    let refused = |diagnostic| Form::Refused(Box::new(diagnostic));
    Some(match word {
        "ptr" => Form::Scalar(Type::Ptr(xlen)),
        "void" => Form::Void,
        "half" => Form::Scalar(Type::F16),
        "float" => Form::Scalar(Type::F32),
        "double" => Form::Scalar(Type::F64),
        "fp128" => Form::Scalar(Type::F128),
        "opaque" => refused(span.invalid("an opaque type is used where its layout is needed")),
        "bfloat" | "x86_fp80" | "ppc_fp128" | "x86_mmx" | "x86_amx" | "token" | "label" | "metadata" | "target" => {
            refused(span.unsupported(format!("a value of type `{word}`")))
        }
        _ => {
            let digits = word.strip_prefix('i').filter(|digits| digits.starts_with(|c: char| c.is_ascii_digit()))?;
            match digits.parse() {
                Ok(0) => refused(span.invalid("an integer has at least one bit")),
                Ok(bits @ ..=INT_BITS) => Form::Scalar(Type::Int(bits)),
                _ => refused(span.limit(format!("this integer is wider than the limit of {INT_BITS} bits"))),
            }
        }
    })
}

impl<'s> Parser<'s> {
    pub fn set_target(&mut self, target: Target) {
        (self.target, self.types.has_loose_integers) = (target, target.xlen() == Xlen::Rv32);
    }

    /// `%name = type ...`
    pub fn type_definition(&mut self) -> Result<()> {
        let (span, name) = (self.span, self.name(Token::Local)?);
        self.expect(Token::Equals)?;
        self.expect_word("type")?;
        let definition = Definition::Parsed(Rc::new(self.type_syntax()?));
        span.require(self.types.named.insert(name, definition).is_none(), "this type is defined twice")
    }

    pub fn stride(&self, ty: &Type) -> u64 {
        self.types.stride(ty)
    }

    pub fn object_type(&mut self) -> Result<Type> {
        let syntax = self.type_syntax()?;
        let ty = self.types.resolve(&syntax)?;
        if self.types.has_scalable && ty.holds_scalable() && !ty.is_scalable() {
            let help = "clang 20 and later write tuples of vectors in a form that is supported";
            return Err(syntax.span.unsupported("a struct of scalable vectors in memory").with_help(help));
        }
        Ok(ty)
    }

    pub fn value_type(&mut self) -> Result<Type> {
        let syntax = self.type_syntax()?;
        self.types.resolve_value(&syntax)
    }

    pub fn type_syntax(&mut self) -> Result<TypeSyntax<'s>> {
        let start = self.span;
        let mut form = self.base_type()?;
        loop {
            self.address_space()?;
            if self.eat(Token::Star) {
                form = Form::Scalar(self.pointer_type());
            } else if self.token == Token::OpenParen && !matches!(form, Form::Function { .. }) {
                let result = Box::new(TypeSyntax { form, span: self.since(start) });
                let (_, named) = self.parameters(Self::type_syntax)?;
                form = Form::Function { result, named };
            } else {
                return Ok(TypeSyntax { form, span: self.since(start) });
            }
        }
    }

    /// A list in parentheses, and its length if it ends in `...`.
    pub fn parameters<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<(Vec<T>, Option<u32>)> {
        let (mut items, mut named) = (Vec::new(), None);
        self.list(Token::OpenParen, |parser| {
            parser.span.require(named.is_none(), "nothing may follow `...`")?;
            if parser.eat(Token::Ellipsis) {
                named = Some(items.len() as u32);
            } else {
                items.push(item(parser)?);
            }
            Ok(())
        })?;
        Ok((items, named))
    }

    fn base_type(&mut self) -> Result<Form<'s>> {
        let start = self.span;
        match self.token {
            Token::Local => Ok(Form::Named(self.name(Token::Local)?)),
            Token::OpenBrace => {
                Ok(Form::Struct { fields: self.list(Token::OpenBrace, Self::type_syntax)?, packed: false })
            }
            Token::OpenBracket => {
                self.advance();
                self.sequence(Form::Array, Token::CloseBracket)
            }
            Token::OpenAngle => {
                self.advance();
                if self.token == Token::OpenBrace {
                    let fields = self.list(Token::OpenBrace, Self::type_syntax)?;
                    self.expect(Token::CloseAngle)?;
                    Ok(Form::Struct { fields, packed: true })
                } else if self.eat_word("vscale") {
                    self.expect_word("x")?;
                    self.sequence(|lanes, lane| Form::Scalable(lanes, lane, 1), Token::CloseAngle)
                } else {
                    self.sequence(Form::Vector, Token::CloseAngle)
                }
            }
            _ => {
                let form = simple_type(self.word, start, self.target.xlen()).ok_or_else(|| self.expected("a type"))?;
                if self.eat_word("target") {
                    if let Ok(tuple) = self.detour(self.span.start, |parser| parser.parenthesised(Self::tuple_type)) {
                        self.skip_group(Token::OpenParen);
                        return Ok(tuple);
                    }
                    self.skip_group(Token::OpenParen);
                } else {
                    self.advance();
                }
                Ok(form)
            }
        }
    }

    /// What `target(...)` holds for a tuple of vectors.
    fn tuple_type(&mut self) -> Result<Form<'s>> {
        let (span, name) = (self.span, self.string()?);
        self.expect(Token::Comma)?;
        let field = self.type_syntax()?;
        self.expect(Token::Comma)?;
        match (field.form, self.number(Token::Integer)?) {
            (Form::Scalable(lanes, lane, 1), fields @ 2..=8) if *name == *TUPLE.as_bytes() => {
                Ok(Form::Scalable(lanes, lane, fields))
            }
            _ => Err(span.invalid("this is no tuple of vectors")),
        }
    }

    fn sequence(&mut self, form: fn(u64, Box<TypeSyntax<'s>>) -> Form<'s>, close: Token) -> Result<Form<'s>> {
        let len = self.number(Token::Integer)?;
        self.expect_word("x")?;
        let element = self.type_syntax()?;
        self.expect(close)?;
        Ok(form(len, Box::new(element)))
    }
}
