//! Which functions get a stack canary, and which objects lie next to it, as far as LLVM decides that by their types.

use eggress_ir::{Protector, Rank, Type};

use super::Translator;
use crate::llvm::attributes::Protection;

impl Translator<'_, '_> {
    /// The rank of `count` objects of a type, where `None` is a number that is not known.
    pub fn rank(&self, ty: &Type, count: Option<u64>) -> Rank {
        let attributes = &self.prototype.attributes;
        let (is_strong, large) = (attributes.protection >= Protection::Strong, attributes.buffer_size());
        match count {
            _ if attributes.protection == Protection::None => Rank::Plain,
            Some(1) => array_rank(ty, is_strong, large),
            Some(count) if count < large && is_strong => Rank::SmallArray,
            Some(count) if count < large => Rank::Plain,
            _ => Rank::LargeArray,
        }
    }

    /// Runs on the finished body.
    pub fn protector(&self) -> Option<Protector> {
        let protection = self.prototype.attributes.protection;
        let always = self.objects.has_array || protection == Protection::Always;
        (always || protection == Protection::Strong).then(|| Protector { always, guard: self.scope.guard() })
    }
}

/// The weaker protection is only for large arrays of characters.
fn array_rank(ty: &Type, is_strong: bool, large: u64) -> Rank {
    match ty {
        Type::Array(items) if ty.size() >= large && (is_strong || items.element == Type::I8) => Rank::LargeArray,
        Type::Array(_) if is_strong => Rank::SmallArray,
        Type::Record(_) => {
            ty.members().map(|(member, _)| array_rank(&member, is_strong, large)).max().unwrap_or_default()
        }
        _ => Rank::Plain,
    }
}
