//! The machines that random cases are for.

use eggress_ir::target::{Abi, CodeModel, Extension, Isa, Relocation, Target, Tune, Xlen};

use crate::Dice;

/// A set of targets: all that have this ISA and this ABI, where one is given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Targets {
    /// The ISA, if it is fixed.
    pub isa: Option<Isa>,
    /// The ABI, if it is fixed.
    pub abi: Option<Abi>,
}

impl Targets {
    /// Those with the ISA and the ABI of `target`.
    pub fn like(target: Target) -> Self {
        Self { isa: Some(target.isa), abi: Some(target.abi) }
    }

    /// The ABIs that the set has. There is none if its ISA and its ABI do not go together.
    pub fn abis(self) -> Vec<Abi> {
        let suits = |abi: Abi| self.isa.is_none_or(|isa| Target { abi, ..Target::linux(isa) }.check().is_ok());
        Abi::ALL.iter().copied().filter(|&abi| self.abi.is_none_or(|own| own == abi) && suits(abi)).collect()
    }

    /// Any target of the set, which must not be empty. Most have most extensions, and the ABI that suits them best.
    pub fn draw(self, dice: &mut Dice) -> Target {
        let isa = self.isa.unwrap_or_else(|| self.draw_isa(dice));
        let abis = Self { isa: Some(isa), ..self }.abis();
        Target {
            abi: if dice.percent(70) { abis[abis.len() - 1] } else { dice.choose(&abis) },
            relocation: dice.choose(Relocation::ALL),
            code_model: dice.choose(CodeModel::ALL),
            fast_unaligned: dice.percent(15),
            tune: dice.choose(&Tune::all().collect::<Vec<_>>()),
            ..Target::linux(isa)
        }
    }

    /// Those of the set that have vector registers, if there are any. The other extensions are drawn here.
    pub(crate) fn with_vectors(self, dice: &mut Dice) -> Option<Self> {
        let on_rv64 = Self { abi: self.abi.or(Some(Abi::Lp64)), ..self };
        let isa = self.isa.unwrap_or_else(|| on_rv64.draw_isa(dice).with(["v"]));
        Target::linux(isa).has_vectors().then_some(Self { isa: Some(isa), ..self })
    }

    fn draw_isa(self, dice: &mut Dice) -> Isa {
        use Extension::{A, C, D, F, M};
        let xlen = self.abi.map_or_else(|| dice.choose(Xlen::ALL), Abi::xlen);
        let mut extensions = dice.choose::<&[_]>(&[&[], &[], &[F], &[D], &[D], &[D], &[D]]).to_vec();
        extensions.extend(self.abi.map(Abi::extension));
        let has_floats = extensions.iter().any(|extension| matches!(extension, F | D));
        let newer_share = dice.choose(&[0, 50, 100]);
        for extension in scalar_extensions() {
            let share = match extension {
                F | D => 0,
                M | A | C => 80,
                _ if Isa::base(xlen).with([extension.name()]).has(F) && !has_floats => 0,
                _ => newer_share,
            };
            extensions.extend(dice.percent(share).then_some(extension));
        }
        Isa::base(xlen).with(extensions.into_iter().map(Extension::name))
    }
}

/// V is not drawn like the others, since it brings other programs with it.
fn scalar_extensions() -> impl Iterator<Item = Extension> {
    Extension::ALL.iter().copied().filter(|&extension| extension != Extension::V)
}

/// What a summary says of a case's target.
pub fn features(target: Target) -> Vec<String> {
    let is_usual = |extension| Isa::general(target.xlen()).has(extension);
    let unusual = Extension::ALL.iter().filter(|&&extension| target.has(extension) != is_usual(extension));
    let extensions =
        unusual.map(|&extension| format!("{} {extension}", if is_usual(extension) { "without" } else { "with" }));
    extensions.chain([format!("for {}", target.abi)]).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn drawn(targets: Targets) -> Vec<Target> {
        (0..300).map(|seed| targets.draw(&mut Dice::new(seed))).collect()
    }

    #[test]
    fn every_abi_is_drawn_and_every_extension_comes_and_goes() {
        let all = drawn(Targets::default());
        assert!(all.iter().all(|target| target.check().is_ok()));
        assert_eq!(all.iter().map(|target| target.abi).collect::<BTreeSet<_>>().len(), Abi::ALL.len());
        for extension in scalar_extensions().skip(1) {
            let count = all.iter().filter(|target| target.has(extension)).count();
            assert!((30..270).contains(&count), "{count} have {extension}");
        }
    }

    #[test]
    fn what_is_given_is_kept() {
        let isa = "rv32imafc".parse().unwrap();
        assert!(drawn(Targets { isa: Some(isa), abi: None }).iter().all(|target| target.isa == isa));
        let single = drawn(Targets { isa: None, abi: Some(Abi::Lp64f) });
        assert!(single.iter().all(|target| target.abi == Abi::Lp64f && target.check().is_ok()));
    }
}
