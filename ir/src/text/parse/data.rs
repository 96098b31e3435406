//! Globals and their initialisers.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::{Constant, Diagnostic, Global, Placement, Symbol, Type, validate};

impl Parser<'_> {
    /// What follows the name of a global.
    pub(super) fn global(&mut self, symbol: Symbol) -> Result<Global> {
        let start = self.tokens[self.next - 1].span();
        self.expect(":")?;
        let (ty, mut constant, mut mergeable, mut placement) = (self.ty()?, false, false, Placement::default());
        self.attributes(|p| {
            constant |= p.flag("constant");
            mergeable |= p.flag("mergeable");
            p.placement(&mut placement)
        })?;
        self.expect("=")?;
        let global = Global { symbol, init: self.initialiser(&ty)?, ty, constant, mergeable, placement };
        validate::global(&global).map_err(|error| Diagnostic::invalid(self.since(&start), error.cause))?;
        Ok(global)
    }

    pub(super) fn placement(&mut self, placement: &mut Placement) -> Result {
        placement.retain |= self.flag("retain");
        placement.exclude |= self.flag("exclude");
        placement.keep_duplicates |= self.flag("keep_duplicates");
        self.set(&mut placement.associated, "associated", Self::symbol)?;
        self.set(&mut placement.align, "align", Self::alignment)?;
        self.set(&mut placement.section, "section", Self::string)?;
        self.set(&mut placement.comdat, "comdat", Self::string)
    }

    fn initialiser(&mut self, ty: &Type) -> Result<Constant> {
        if self.eat("zero") || self.eat("null") {
            Ok(Constant::Zero)
        } else if self.at(Kind::String) {
            self.string().map(Constant::Bytes)
        } else if self.at(Kind::Symbol) {
            self.address()
        } else if self.text() == "{" {
            self.members(ty).map(Constant::Aggregate)
        } else if let Type::Method(_) = ty {
            self.method().map(|pointer| Constant::Aggregate(vec![pointer, Constant::Zero]))
        } else if !self.at_number() {
            Err(self.expected("an initialiser"))
        } else if ty.store_size() <= 8 {
            self.number()?.word(ty).map(Constant::Bits)
        } else {
            Ok(Constant::Bytes(self.number()?.bits(ty)?.to_bytes_le()))
        }
    }

    fn address(&mut self) -> Result<Constant> {
        let symbol = self.symbol()?;
        if self.ahead(1).starts_with('@') && self.eat("-") {
            return Ok(Constant::Difference { symbol, base: self.symbol()?, offset: self.offset()? });
        }
        Ok(Constant::Address { symbol, offset: self.offset()? })
    }

    fn members(&mut self, ty: &Type) -> Result<Vec<Constant>> {
        let mut index = 0;
        self.list("{}", |p| {
            let member =
                if let Type::Method(xlen) = ty { Some(xlen.word()) } else { ty.member(index).map(|(ty, _)| ty) };
            let excess = || Diagnostic::invalid(p.span(), format!("{ty} has no member {index}"));
            let member = member.ok_or_else(excess)?;
            index += 1;
            p.initialiser(&member)
        })
    }

    /// The `ptr` half of a constant pointer to a method.
    fn method(&mut self) -> Result<Constant> {
        if self.eat("direct_method") {
            self.parenthesised(Self::address)
        } else if self.eat("virtual_method") {
            Ok(Constant::Bits(self.parenthesised(Self::size)? + 1))
        } else {
            Err(self.expected("`null`, `direct_method(@f)`, `virtual_method(offset)` or `{ptr, adj}`"))
        }
    }
}
