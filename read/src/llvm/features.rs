//! A function's `"target-features"`: its extensions, among switches that tune the code or change it.

use eggress_ir::target::{Extension, Isa};

use super::treatment::Place;
use crate::Result;
use crate::span::Span;

#[derive(Debug, Default)]
pub struct Features {
    pub span: Span,
    /// The list names the whole ISA, as a compiler's does. Otherwise it amends the module's.
    pub is_whole: bool,
    added: Vec<String>,
    /// These can be declared only with the version that the module's ISA gives them.
    experimental: Vec<String>,
    removed: Vec<Extension>,
    /// Before LLVM 17, Zicsr and Zifencei were part of the base, and had no names.
    names_csr: bool,
    pub fast_unaligned: bool,
    pub no_relax: bool,
}

/// Tuning switches have a dash in their names, or are named after a core or a profile.
fn is_extension(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    match name.len() {
        1 => "imafdqcbvh".contains(name),
        _ => is_plain && name.starts_with(['z', 's', 'x']) && !name.starts_with("sifive"),
    }
}

/// Whether `spelt` is `name`, perhaps with a version such as `1p0`.
fn is_spelling(spelt: &str, name: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_version =
        |text: &str| text.split_once('p').is_some_and(|(major, minor)| is_number(major) && is_number(minor));
    spelt.strip_prefix(name).is_some_and(|rest| rest.is_empty() || is_version(rest))
}

impl Features {
    pub fn parse(list: &str, span: Span) -> Result<Self> {
        let mut features = Self { span, ..Self::default() };
        for (sign, name) in list.split(',').filter_map(|feature| feature.split_at_checked(1)) {
            let is_on = sign == "+";
            if is_on {
                Place::Feature.admit(name, span)?;
            }
            features.is_whole |= matches!(name, "32bit" | "64bit" | "relax") || (is_on && matches!(name, "i" | "m"));
            features.names_csr |= matches!(name, "zicsr" | "zifencei");
            let bare = name.strip_prefix("experimental-").unwrap_or(name);
            let used = Extension::from_name(bare);
            match name {
                "unaligned-scalar-mem" | "fast-unaligned-access" => features.fast_unaligned = is_on,
                "relax" => features.no_relax = !is_on,
                _ if !is_extension(bare) => {}
                _ if !is_on => features.removed.extend(used.filter(|&used| used != Extension::I)),
                _ if bare != name && used.is_none() => features.experimental.push(bare.into()),
                _ => {
                    features.removed.retain(|&removed| Some(removed) != used);
                    features.added.push(bare.into());
                }
            }
        }
        Ok(features)
    }

    /// The ISA of a function with these features, in a module whose own is `module`.
    pub fn isa(&self, module: Isa) -> Isa {
        let (base, known) = (Isa::base(module.xlen), module.names());
        let spelling = |name: &str| known.iter().copied().find(|spelt| is_spelling(spelt, name));
        let mut names: Vec<&str> = self.added.iter().map(|name| spelling(name).unwrap_or(name)).collect();
        names.extend(self.experimental.iter().filter_map(|name| spelling(name)));
        if !self.is_whole {
            names.extend(&known);
        } else if !self.names_csr {
            names.extend(["zicsr", "zifencei"]);
        }
        // An extension goes with one that it needs, but an abbreviation leaves its other parts.
        let is_lost = |name: &&str| self.removed.iter().any(|&removed| base.with([*name]).has(removed));
        let isa = base.with(names);
        if self.removed.iter().any(|&removed| isa.has(removed)) {
            return base.with(isa.names().into_iter().filter(|name| !is_lost(name)));
        }
        isa
    }
}
