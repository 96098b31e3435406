//! The syntax of global variables, aliases and function headers.

use eggress_ir::{Linkage, Placement, TlsModel, Visibility};

use super::attributes::Attributes;
use super::lexer::{Name, Token};
use super::metadata::Attachments;
use super::operand::Operand;
use super::operation::Opcode;
use super::parser::Parser;
use super::types::{Form, TypeSyntax};
use crate::Result;
use crate::span::Span;

/// What every global says about its symbol.
#[derive(Clone, Copy, Default)]
pub struct Binding {
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub tls: Option<TlsModel>,
    /// The definition that counts is in another module.
    pub elsewhere: bool,
    /// The linkage says that no initialiser follows.
    bare: bool,
    pub unnamed_address: bool,
}

pub struct Item<'s> {
    pub name: Name<'s>,
    pub span: Span,
    pub binding: Binding,
    pub placement: Placement,
    pub attachments: Attachments<'s>,
    pub content: Content<'s>,
}

pub enum Content<'s> {
    Variable { init: Option<Operand<'s>>, constant: bool },
    Alias { target: Operand<'s>, size: Option<u64>, indirect: bool },
    Function(Box<Prototype<'s>>),
}

pub struct Prototype<'s> {
    pub result: Parameter<'s>,
    pub params: Vec<Parameter<'s>>,
    /// How many parameters a variadic function names.
    pub named: Option<u32>,
    pub attributes: Attributes,
    /// Data that lies just before the entry.
    pub prefix: Option<Operand<'s>>,
    pub personality: Option<Operand<'s>>,
    /// Where the first token of the body is.
    pub body: Option<u32>,
}

pub struct Parameter<'s> {
    pub ty: TypeSyntax<'s>,
    pub attributes: Attributes,
    pub name: Option<Name<'s>>,
    /// Where the name stands, or would.
    pub span: Span,
}

impl<'s> Parser<'s> {
    fn binding(&mut self) -> Result<Binding> {
        let mut binding = Binding::default();
        loop {
            match self.word {
                "private" => binding.linkage = Linkage::Private,
                "internal" => binding.linkage = Linkage::Internal,
                "weak" | "weak_odr" | "linkonce" | "linkonce_odr" => binding.linkage = Linkage::Weak,
                "common" => binding.linkage = Linkage::Common,
                "external" => binding.bare = true,
                "extern_weak" => (binding.linkage, binding.bare) = (Linkage::Weak, true),
                "available_externally" => binding.elsewhere = true,
                "dso_local" => binding.dso_local = true,
                "hidden" => binding.visibility = Visibility::Hidden,
                "protected" => binding.visibility = Visibility::Protected,
                "unnamed_addr" => binding.unnamed_address = true,
                "appending" | "dso_preemptable" | "default" | "local_unnamed_addr" | "externally_initialized" => {}
                "thread_local" => {
                    self.advance();
                    binding.tls = Some(self.tls_model()?);
                    continue;
                }
                _ => return self.address_space().map(|()| binding),
            }
            self.advance();
        }
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if self.token != Token::OpenParen {
            return Ok(TlsModel::GeneralDynamic);
        }
        self.parenthesised(|parser| {
            let model = match parser.word {
                "localdynamic" => TlsModel::GeneralDynamic,
                "initialexec" => TlsModel::InitialExec,
                "localexec" => TlsModel::LocalExec,
                _ => return Err(parser.expected("a thread-local model")),
            };
            parser.advance();
            Ok(model)
        })
    }

    /// Parses a section, a comdat or an alignment, and says whether there was one.
    fn placement(&mut self, name: &Name<'s>, placement: &mut Placement) -> Result<bool> {
        if self.eat_word("section") {
            placement.section = Some(self.string()?.into_owned()).filter(|section| !section.is_empty());
        } else if self.eat_word("comdat") {
            let group = match self.token {
                Token::OpenParen => self.parenthesised(|parser| parser.name(Token::Comdat))?,
                _ => name.clone(),
            };
            placement.comdat = Some(group.text.into_owned());
        } else if self.eat_word("align") {
            placement.align = Some(self.alignment()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// `@name = ...`
    pub fn global(&mut self) -> Result<Item<'s>> {
        let (span, name) = (self.span, self.name(Token::Global)?);
        self.expect(Token::Equals)?;
        let mut binding = self.binding()?;
        let keyword = self.word;
        if !matches!(keyword, "global" | "constant" | "alias" | "ifunc") {
            return Err(self.expected("`global`, `constant`, `alias` or `ifunc`"));
        }
        self.advance();
        let ty = self.type_syntax()?;
        let content = if let "alias" | "ifunc" = keyword {
            self.alias(&ty, keyword == "ifunc")?
        } else {
            binding.elsewhere |= binding.bare;
            let ty = (!binding.bare).then(|| self.types.resolve(&ty)).transpose()?;
            Content::Variable { init: ty.map(|ty| self.operand(ty)).transpose()?, constant: keyword == "constant" }
        };
        let (mut placement, mut attachments) = (Placement::default(), Attachments::default());
        while self.eat(Token::Comma) {
            if self.token == Token::MetadataName {
                self.attachment(&mut attachments)?;
            } else if self.word.starts_with("no_sanitize_") || self.word == "sanitize_address_dyninit" {
                self.advance();
            } else if !self.placement(&name, &mut placement)? {
                return Err(self.unknown_property());
            }
        }
        self.attributes()?;
        Ok(Item { name, span, binding, placement, attachments, content })
    }

    fn unknown_property(&self) -> eggress_ir::Diagnostic {
        match self.word {
            "" => self.expected("a section, a comdat or an alignment"),
            word => self.span.unsupported(format!("the property `{word}`")),
        }
    }

    fn alias(&mut self, ty: &TypeSyntax<'s>, indirect: bool) -> Result<Content<'s>> {
        let size = if let Form::Function { .. } = ty.form { None } else { Some(self.types.resolve(ty)?.size()) };
        self.expect(Token::Comma)?;
        // Only here is a constant expression written without its type.
        let untyped = Opcode::from_name(self.word).is_some();
        let target = if untyped { self.operand(self.pointer_type())? } else { self.typed_operand()? };
        Ok(Content::Alias { target, size, indirect })
    }

    /// From `define` or `declare` to the body, if there is one.
    pub fn function_header(&mut self) -> Result<Item<'s>> {
        let defined = self.word == "define";
        self.advance();
        let mut attachments = Attachments::default();
        self.function_attachments(&mut attachments)?;
        let mut binding = self.binding()?;
        binding.elsewhere |= !defined;
        let result = Parameter { attributes: self.attributes()?, ty: self.type_syntax()?, name: None, span: self.span };
        let (span, name) = (self.span, self.name(Token::Global)?);
        let like_variable = binding.tls.is_some() || binding.linkage == Linkage::Common;
        span.require(!like_variable, "only a variable can be thread-local or common")?;
        let (params, named) = self.parameters(|parser| {
            let (ty, attributes) = (parser.type_syntax()?, parser.attributes()?);
            let span = parser.span;
            let name = (parser.token == Token::Local).then(|| parser.name(Token::Local)).transpose()?;
            Ok(Parameter { ty, attributes, name, span })
        })?;
        let _ = self.eat_word("unnamed_addr") || self.eat_word("local_unnamed_addr");
        let attributes = self.attributes()?;
        let mut placement = Placement { align: attributes.align, ..Placement::default() };
        while self.placement(&name, &mut placement)? {}
        let prefix = self.eat_word("prefix").then(|| self.typed_operand()).transpose()?;
        if let "partition" | "gc" | "prologue" = self.word {
            return Err(self.unknown_property());
        }
        let personality = self.eat_word("personality").then(|| self.typed_operand()).transpose()?;
        self.function_attachments(&mut attachments)?;
        let body = defined.then(|| self.expect(Token::OpenBrace).map(|_| self.span.start)).transpose()?;
        let content =
            Content::Function(Box::new(Prototype { result, params, named, attributes, prefix, personality, body }));
        Ok(Item { name, span, binding, placement, attachments, content })
    }
}
