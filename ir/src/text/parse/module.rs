//! The items of a module. Three sweeps let them come in any order: the target and bindings, then items, then function bodies.

use std::rc::Rc;

use super::debug::check_locations;
use super::lexer::Kind;
use super::typed::Definition;
use super::{Parser, Result, Span};
use crate::target::Target;
use crate::typed::Signature;
use crate::{
    Alias, Constructor, Diagnostic, Forbidden, Function, Header, Linkage, Module, Note, NoteKind, Pass, Severity,
    Symbol, SymbolInfo, TlsModel, Unwinding, Visibility,
};

const DEFAULT_PRIORITY: u32 = 65535;

/// A function whose body is still to be read.
struct Pending<'s> {
    header: Header,
    target: Target,
    span: Span,
    /// Absent from a machine function.
    typed: Option<(Vec<Definition<'s>>, Rc<Signature>)>,
    /// The index of the opening brace.
    body: usize,
}

impl<'s> Parser<'s> {
    pub(super) fn module(mut self) -> Result<Module> {
        self.bind_symbols()?;
        let (mut module, mut pending) = (Module { target: self.target, ..Module::default() }, Vec::new());
        self.next = 0;
        while !self.at(Kind::End) {
            self.item(&mut module, &mut pending)?;
            self.end()?;
        }
        for Pending { header, span, .. } in &pending {
            check_locations(&header.locations, module.debug.as_ref(), span)?;
        }
        module.functions = pending.into_iter().map(|function| self.function(function)).collect::<Result<_>>()?;
        Ok(module)
    }

    fn bind_symbols(&mut self) -> Result {
        let mut has_target = false;
        while !self.at(Kind::End) {
            let start = self.span();
            if self.token().starts_line && self.eat("target") {
                if std::mem::replace(&mut has_target, true) {
                    return Err(Diagnostic::invalid(start, "a module has one `target` line"));
                }
                self.target = self.target_line()?;
                continue;
            }
            let binds = matches!(self.text(), "declare" | "global" | "alias" | "ifunc" | "func" | "machine");
            if !(binds && self.token().starts_line) {
                self.next = self.token().skip as usize;
                continue;
            }
            self.advance();
            let (start, symbol) = (self.span(), Symbol::new(self.binding()?));
            if let Some(earlier) = self.symbols.insert(symbol.name.clone(), symbol) {
                return Err(Diagnostic::invalid(
                    self.since(&start),
                    format!("@{earlier} is defined or declared twice"),
                ));
            }
        }
        Ok(())
    }

    /// A symbol's attributes and its name.
    fn binding(&mut self) -> Result<SymbolInfo> {
        let mut info = SymbolInfo::default();
        self.attributes(|p| {
            info.linkage = p.keyword(Linkage::from_name).unwrap_or(info.linkage);
            info.visibility = p.keyword(Visibility::from_name).unwrap_or(info.visibility);
            info.dso_local |= p.eat("dso_local");
            info.local_alias |= p.eat("local_alias");
            if let Some(severity) = p.keyword(Severity::from_name) {
                info.forbidden = Some(Forbidden { severity, message: p.parenthesised(Self::string)? });
            }
            p.set(&mut info.tls, "tls", |p| p.one_of("a thread-local storage model", TlsModel::from_name))
        })?;
        info.dso_local |= matches!(info.linkage, Linkage::Internal | Linkage::Private);
        let (span, name) = (self.span(), self.symbol_name()?);
        if name.is_empty() || name.contains(&0) {
            return Err(Diagnostic::invalid(span, "a symbol's name cannot be empty or hold a zero byte"));
        }
        Ok(SymbolInfo { name, ..info })
    }

    fn bound_symbol(&mut self) -> Result<Symbol> {
        let name = self.binding()?.name;
        Ok(self.symbols[&name].clone())
    }

    fn item(&mut self, module: &mut Module, pending: &mut Vec<Pending<'s>>) -> Result {
        let (keyword, unknown) = (self.text(), self.expected("an item, such as `func`, `global` or `type`"));
        self.advance();
        match keyword {
            "target" => drop(self.target_line()?),
            "type" => self.type_definition()?,
            "asm" => module.asm.extend(self.string()?),
            "debug" if module.debug.is_none() => module.debug = Some(self.debug_unit()?),
            "note" => {
                let kind = self.one_of("a kind of note, such as `source` or `library`", NoteKind::from_name)?;
                module.notes.push(Note { kind, text: self.string()? });
            }
            "declare" => module.declarations.push(self.declaration()?),
            "global" => {
                let symbol = self.bound_symbol()?;
                module.globals.push(self.global(symbol)?);
            }
            "alias" | "ifunc" => module.aliases.push(self.alias(keyword == "ifunc")?),
            "constructor" | "destructor" => module.constructors.push(self.constructor(keyword == "destructor")?),
            "func" | "machine" => pending.push(self.function_header(keyword == "machine")?),
            _ => return Err(unknown),
        }
        Ok(())
    }

    fn declaration(&mut self) -> Result<Symbol> {
        let symbol = self.bound_symbol()?;
        if self.text() == "(" {
            let (types, stated) = self.signature(Self::value_type)?;
            self.signatures.insert(symbol.clone(), Rc::new(stated.complete(types, None)));
        }
        Ok(symbol)
    }

    fn alias(&mut self, indirect: bool) -> Result<Alias> {
        let (symbol, size) = (self.bound_symbol()?, self.attribute("size", Self::size)?);
        self.expect("=")?;
        Ok(Alias { symbol, target: self.symbol()?, offset: self.offset()?, size, indirect })
    }

    fn constructor(&mut self, destructor: bool) -> Result<Constructor> {
        let (function, mut priority, mut comdat) = (self.symbol()?, None, None);
        self.attributes(|p| {
            p.set(&mut priority, "priority", Self::integer).and(p.set(&mut comdat, "comdat", Self::string))
        })?;
        Ok(Constructor { function, priority: priority.unwrap_or(DEFAULT_PRIORITY), destructor, comdat })
    }

    fn function_header(&mut self, machine: bool) -> Result<Pending<'s>> {
        let (start, mut header) = (self.span(), Header::new(self.bound_symbol()?));
        let typed = if machine {
            record(&mut header, Pass::Select);
            None
        } else {
            let (params, stated) = self.signature(Self::parameter)?;
            let signature = Rc::new(stated.complete(params.iter().filter_map(|param| param.ty.clone()), None));
            self.signatures.insert(header.symbol.clone(), signature.clone());
            Some((params, signature))
        };
        let mut target = self.target;
        self.attributes(|p| p.function_attribute(&mut header).and_then(|()| p.target_attribute(&mut target)))?;
        let (span, body, skip) = (self.since(&start), self.next, self.token().skip);
        self.expect("{")?;
        self.next = skip as usize;
        Ok(Pending { header, target, span, typed, body })
    }

    fn function_attribute(&mut self, header: &mut Header) -> Result {
        self.code_attribute(&mut header.attributes)?;
        if self.flag("locations") {
            header.locations = self.locations()?;
        }
        if self.flag("labels") {
            header.labels.extend(self.list("()", Self::symbol)?);
        }
        if let Some(personality) = self.attribute("personality", Self::symbol)? {
            let caught = |p: &mut Self| (!p.eat("null")).then(|| p.symbol()).transpose();
            let types = if self.flag("catches") { self.list("()", caught)? } else { Vec::new() };
            header.unwinding = Some(Unwinding { personality, types });
        }
        if self.flag("after") {
            self.list("()", |p| p.one_of("a pass", Pass::from_name).map(|pass| record(header, pass)))?;
        }
        self.placement(&mut header.placement)
    }

    fn function(&mut self, Pending { header, target, span, typed, body }: Pending<'s>) -> Result<Function> {
        (self.next, self.target) = (body + 1, target);
        self.locations = Some(header.locations.len()).filter(|&count| count > 0);
        match typed {
            Some((params, signature)) => self.typed_function(header, span, params, (*signature).clone()),
            None => self.machine_function(header, span),
        }
    }
}

/// Records a pass together with those that it needs.
fn record(header: &mut Header, pass: Pass) {
    std::iter::successors(Some(pass), |pass| pass.requires()).for_each(|pass| header.passes.insert(pass));
}
