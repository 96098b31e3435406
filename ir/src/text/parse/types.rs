//! Types, and paths to their fields. The names of types and of fields exist only here.

use std::rc::Rc;

use hashbrown::HashMap;

use super::lexer::Kind;
use super::{Parser, Result, Span};
use crate::{Diagnostic, Field, Float, Language, RecordSpec, Scalable, Type, limits};

/// A type with what the text says besides, and the measures that [`limits`] bound.
pub struct Written<'s> {
    ty: Type,
    /// A record's fields, or the one element of a sequence.
    parts: Vec<Rc<Written<'s>>>,
    field_names: HashMap<&'s str, usize>,
    depth: usize,
    fields: u64,
    members: u64,
}

impl<'s> Written<'s> {
    fn new(ty: Type, parts: Vec<Rc<Self>>) -> Self {
        let total = |measure: fn(&Self) -> u64| parts.iter().fold(0u64, |sum, part| sum.saturating_add(measure(part)));
        let members = match &ty {
            Type::Array(items) | Type::Vector(items) => items.len.saturating_mul(parts[0].members),
            Type::Record(record) if !record.spec.union => total(|part| part.members),
            _ => ty.size() / 16,
        };
        Self {
            depth: parts.iter().map(|part| part.depth + 1).max().unwrap_or(0),
            fields: total(|part| part.fields) + 1,
            members: members.saturating_add(1),
            field_names: HashMap::new(),
            ty,
            parts,
        }
    }
}

fn within<T: PartialOrd + std::fmt::Display>(measure: T, limit: T, unit: &str, span: Span) -> Result {
    if measure > limit {
        Err(Diagnostic::limit(span, format!("this type has more than {limit} {unit}")))
    } else {
        Ok(())
    }
}

impl<'s> Parser<'s> {
    /// `type !Name = ...`, after the keyword.
    pub(super) fn type_definition(&mut self) -> Result {
        let (span, name) = (self.span(), self.take(Kind::TypeName, "a type name, such as `!Pair`")?);
        self.expect("=")?;
        let written = self.written()?;
        match self.types.insert(name, written) {
            Some(_) => Err(Diagnostic::invalid(span, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// The type of something in memory.
    pub(super) fn ty(&mut self) -> Result<Type> {
        Ok(self.written()?.ty.as_value())
    }

    pub(super) fn value_type(&mut self) -> Result<Type> {
        let (start, written) = (self.span(), self.written()?);
        within(written.members, limits::VALUE_MEMBERS, "members, so it must stay in memory", self.since(&start))?;
        Ok(written.ty.as_value())
    }

    /// `: type`, if it is next.
    pub(super) fn annotation(&mut self) -> Result<Option<Type>> {
        self.eat(":").then(|| self.value_type()).transpose()
    }

    /// A path such as `!Shape.corners.2.x`, as an offset in bytes.
    pub(super) fn field_offset(&mut self) -> Result<u64> {
        let (mut written, mut offset) = (self.written()?, 0);
        loop {
            let (span, step) = (self.span(), &self.take(Kind::Member, "a field, such as `.name` or `.0`")?[1..]);
            let missing = || Diagnostic::invalid(span.clone(), format!("this type has no field `{step}`"));
            let index = written.field_names.get(step).copied().or_else(|| step.parse().ok()).ok_or_else(missing)?;
            (offset, written) = match &written.ty {
                Type::Array(items) if (index as u64) < items.len => {
                    (offset + index as u64 * items.element.size(), written.parts[0].clone())
                }
                Type::Record(record) => {
                    if record.spec.fields.get(index).ok_or_else(missing)?.width.is_some() {
                        let error = Diagnostic::invalid(span, "a bit-field has no address");
                        return Err(error.with_help("load the whole struct, and use `extract` or `insert`"));
                    }
                    (offset + record.bit_offsets[index] / 8, written.parts[index].clone())
                }
                _ => return Err(missing()),
            };
            if !self.at(Kind::Member) {
                return Ok(offset);
            }
        }
    }

    fn written(&mut self) -> Result<Rc<Written<'s>>> {
        let start = self.span();
        if self.at(Kind::TypeName) {
            let name = self.take(Kind::TypeName, "a type")?;
            let unknown = || Diagnostic::invalid(start, format!("`{name}` is not defined above"));
            return self.types.get(name).cloned().ok_or_else(unknown);
        }
        let written = match self.text() {
            "struct" | "union" => self.record()?,
            "[" => self.array()?,
            "<" => self.vector()?,
            _ => Written::new(self.scalar()?, Vec::new()),
        };
        within(written.depth, limits::NESTING, "levels", self.since(&start))?;
        within(written.fields, limits::TYPE_FIELDS, "fields", self.since(&start))?;
        within(written.ty.size(), limits::TYPE_BYTES, "bytes", self.since(&start))?;
        Ok(Rc::new(written))
    }

    fn scalar(&mut self) -> Result<Type> {
        if self.eat("complex") {
            return self.parenthesised(|p| p.one_of("a float type", Float::from_name)).map(Type::Complex);
        }
        let (span, xlen) = (self.span(), self.target.xlen());
        let ty = self.one_of("a type", |word| match word {
            "ptr" => Some(Type::Ptr(xlen)),
            "data_member" => Some(Type::DataMember(xlen)),
            "method" => Some(Type::Method(xlen)),
            _ if word.starts_with('i') => word[1..].parse().ok().filter(|&bits| bits > 0).map(Type::Int),
            _ => Float::from_name(word).map(Type::Float),
        })?;
        within(ty.bits().unwrap_or(0), limits::INT_BITS, "bits", span).map(|()| ty)
    }

    fn array(&mut self) -> Result<Written<'s>> {
        let start = self.span();
        self.expect("[")?;
        let len: u64 = self.integer()?;
        self.expect("x")?;
        let element = self.written()?;
        self.expect("]")?;
        within(len.saturating_mul(element.ty.size()), limits::TYPE_BYTES, "bytes", self.since(&start))?;
        Ok(Written::new(Type::array(element.ty.clone(), len), vec![element]))
    }

    fn vector(&mut self) -> Result<Written<'s>> {
        let start = self.span();
        self.expect("<")?;
        if self.eat("vscale") {
            return self.scalable(start);
        }
        let len: u64 = self.integer()?;
        self.expect("x")?;
        let lane = self.scalar()?.as_value();
        self.expect(">")?;
        let Some(bits) = lane.bits().filter(|_| len > 0) else {
            return Err(Diagnostic::invalid(self.since(&start), "a vector has one or more integer or float lanes"));
        };
        within(len.saturating_mul(bits.into()), u32::MAX.into(), "bits", self.since(&start))?;
        Ok(Written::new(Type::vector(lane.clone(), len), vec![Rc::new(Written::new(lane, Vec::new()))]))
    }

    /// What follows `<vscale`.
    fn scalable(&mut self, start: Span) -> Result<Written<'s>> {
        self.expect("x")?;
        let lanes: u32 = self.integer()?;
        self.expect("x")?;
        let (element, fields) = (self.scalar()?.as_value(), self.attribute("fields", Self::integer)?.unwrap_or(1));
        self.expect(">")?;
        if element.bits().is_none() || lanes == 0 || !(1..=8).contains(&fields) {
            return Err(Diagnostic::invalid(
                self.since(&start),
                "a vector has integer or float lanes, in 1 to 8 fields",
            ));
        }
        within(lanes, limits::SCALABLE_LANES, "lanes", self.since(&start))?;
        Ok(Written::new(Type::Scalable(Scalable { element, lanes, fields }.into()), Vec::new()))
    }

    fn record(&mut self) -> Result<Written<'s>> {
        let (start, mut spec) = (self.span(), RecordSpec { union: self.text() == "union", ..RecordSpec::default() });
        self.advance();
        self.attributes(|p| {
            spec.packed |= p.eat("packed");
            if p.eat("cxx") {
                spec.language = spec.language.max(Language::Cxx);
            }
            if p.eat("nontrivial") {
                spec.language = Language::CxxNonTrivial;
            }
            p.set(&mut spec.align, "align", Self::alignment)
        })?;
        let (mut field_names, mut bytes) = (HashMap::new(), 0);
        let parts = self.list("{}", |p| {
            if p.at(Kind::Word) && p.ahead(1) == ":" {
                if field_names.insert(p.text(), spec.fields.len()).is_some() {
                    return Err(Diagnostic::invalid(p.span(), "two fields have this name"));
                }
                p.next += 2;
            }
            let (field, part, width) = (p.span(), p.written()?, p.attribute("bits", Self::integer)?);
            if width.is_some_and(|width| !matches!(part.ty, Type::Int(bits) if width <= bits)) {
                return Err(Diagnostic::invalid(p.since(&field), "a bit-field needs an integer type at least as wide"));
            }
            // Checked before the layout is computed, which could overflow.
            bytes += if spec.union { 0 } else { part.ty.size().max(part.ty.align()) };
            within(bytes, limits::TYPE_BYTES, "bytes", p.since(&start))?;
            spec.fields.push(Field { ty: part.ty.clone(), width });
            Ok(part)
        })?;
        Ok(Written { field_names, ..Written::new(Type::record(spec), parts) })
    }
}
