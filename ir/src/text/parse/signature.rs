//! Signatures, as definitions, declarations and calls write them.

use super::{Parser, Result};
use crate::Type;
use crate::text::default_extension;
use crate::typed::{Convention, Extension, Param, Place, Signature};

/// How the text says that a value is passed.
#[derive(Clone, Copy, Default)]
pub struct Passing {
    extension: Option<Extension>,
    place: Option<Place>,
}

/// A signature with whatever the text leaves out still open.
pub struct Stated {
    params: Vec<Passing>,
    named: Option<u32>,
    pub results: Option<Vec<(Type, Passing)>>,
    convention: Option<Convention>,
}

impl Stated {
    /// Fills the gaps from `known`, the callee's own signature, or else with defaults.
    pub fn complete(self, types: impl IntoIterator<Item = Type>, known: Option<&Signature>) -> Signature {
        let unknown = Signature::default();
        let known = known.unwrap_or(&unknown);
        let convention = self.convention.unwrap_or(known.convention);
        let complete = |stated: Vec<(Type, Passing)>, known: &[Param]| {
            let param = |(index, (ty, passing)): (usize, (Type, Passing))| {
                let extension = default_extension(&ty, convention);
                let Param { ty, extension, place } =
                    known.get(index).cloned().unwrap_or(Param { extension, ..ty.into() });
                Param { ty, extension: passing.extension.unwrap_or(extension), place: passing.place.or(place) }
            };
            stated.into_iter().enumerate().map(param).collect()
        };
        Signature {
            params: complete(types.into_iter().zip(self.params).collect(), &known.params),
            results: self.results.map_or_else(|| known.results.clone(), |stated| complete(stated, &known.results)),
            named: self.named.or(known.named),
            convention,
        }
    }
}

impl Parser<'_> {
    /// `(items) -> results convention(c)`, where `item` reads a type, a definition or an operand.
    pub(super) fn signature<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<(Vec<T>, Stated)> {
        let (mut items, mut params, mut named) = (Vec::new(), Vec::new(), None);
        self.list("()", |p| {
            if named.is_none() && p.eat("...") {
                named = Some(items.len() as u32);
            } else {
                items.push(item(p)?);
                params.push(p.passing()?);
            }
            Ok(())
        })?;
        let result = |p: &mut Self| Ok((p.value_type()?, p.passing()?));
        let results = match self.eat("->") {
            true if self.text() == "(" => Some(self.list("()", result)?),
            true => Some(vec![result(self)?]),
            false => None,
        };
        let convention = self.attribute("convention", |p| p.one_of("`source` or `llvm`", Convention::from_name))?;
        Ok((items, Stated { params, named, results, convention }))
    }

    fn passing(&mut self) -> Result<Passing> {
        let extension = self.extension();
        let place = match self.flag("in") {
            true if self.eat("stack") => Some(Place::Stack(self.parenthesised(Self::integer)?)),
            true => Some(Place::Reg(self.register()?)),
            false => None,
        };
        Ok(Passing { extension, place })
    }

    fn extension(&mut self) -> Option<Extension> {
        let names = [("sext", Extension::Sign), ("zext", Extension::Zero), ("anyext", Extension::None)];
        names.into_iter().find(|(name, _)| self.flag(name)).map(|(_, extension)| extension)
    }
}
