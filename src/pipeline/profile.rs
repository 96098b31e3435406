//! Profiles, which are made and used before the first pass.

use std::sync::Arc;

use eggress_ir::Module;
use eggress_profile::{Fit, Profile};

use super::Warning;
use crate::{Error, Result};

/// What a compile does with a profile.
#[derive(Clone, Debug, Default)]
pub enum Profiling {
    /// Nothing.
    #[default]
    Off,
    /// The program appends its counts to the file at this path.
    Generate(Vec<u8>),
    /// It weighs branches by these counts.
    Use(Arc<Profile>),
}

impl Profiling {
    /// Gives the warnings, each with the index of its function. Those that lack counts share one.
    pub(super) fn prepare(&self, module: &mut Module) -> Result<Vec<(usize, Warning)>> {
        let fits: Vec<Fit> = match self {
            Profiling::Off => Vec::new(),
            Profiling::Generate(path) => {
                eggress_profile::instrument(module, path).map_err(|refusal| Error::Failed(refusal.to_string()))?;
                Vec::new()
            }
            Profiling::Use(profile) => module.functions.iter_mut().map(|function| profile.apply(function)).collect(),
        };
        let those = |wanted| fits.iter().enumerate().filter(move |&(_, &fit)| fit == wanted).map(|(index, _)| index);
        let mut warnings: Vec<_> = those(Fit::Stale).map(|index| (index, Warning::StaleProfile)).collect();
        warnings
            .extend(those(Fit::Absent).next().map(|first| (first, Warning::Unprofiled(those(Fit::Absent).count()))));
        warnings.extend(those(Fit::Late).next().map(|first| (first, Warning::LateProfile)));
        Ok(warnings)
    }
}
