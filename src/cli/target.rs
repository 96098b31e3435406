//! `--march` and `--mabi`, which choose the machine for input that names none.

use std::path::Path;

use clap::Args;
use eggress_host::clang::Requests;
use eggress_ir::Module;
use eggress_ir::target::{Abi, Isa, Target};
use eggress_verify::Targets;

use super::options::one_of;
use super::requests;
use crate::input::{Defaults, Source, default_target, is_c_family};
use crate::platform::Platform;
use crate::{Error, Result};

#[derive(Args, Clone, Copy)]
pub(crate) struct TargetOptions {
    /// The ISA, such as rv32imac or rv64gc_zbb, if the input names none [default: rv64gc; rv32gc for .mlir; any for
    /// random cases]
    #[arg(long, value_name = "ISA")]
    march: Option<Isa>,

    /// The calling convention, if the input names none [default: the one that suits the ISA]
    #[arg(long, value_name = "ABI", value_parser = one_of(Abi::ALL, Abi::name))]
    mabi: Option<Abi>,
}

impl TargetOptions {
    fn defaults(self) -> Defaults {
        Defaults { isa: self.march, abi: self.mabi, ..Defaults::default() }
    }

    /// The target that the options describe, if any is given.
    pub fn chosen(self) -> Result<Option<Target>> {
        let target = default_target(&self.defaults());
        target.check().map_err(Error::Usage)?;
        Ok(Some(target).filter(|_| self.march.is_some() || self.mabi.is_some()))
    }

    /// The targets that random cases may have.
    pub fn allowed(self) -> Result<Targets> {
        self.chosen().map(|_| Targets { isa: self.march, abi: self.mabi })
    }

    /// Reads an input of any kind. One that names another target than the options do is refused.
    pub fn read(self, path: &Path, clang_flags: &[String]) -> Result<(Source, Module, Requests)> {
        let own_flags = self.chosen()?.filter(|_| is_c_family(path)).map(|target| Platform(target).clang_flags());
        let flags: Vec<String> = own_flags.iter().flatten().chain(clang_flags).cloned().collect();
        let (source, requests) = Source::open_with(path, &flags)?;
        let module = source.parse_for(&requests::defaults(&requests).unwrap_or(self.defaults()))?;
        let Target { isa, abi, .. } = module.target;
        let other_isa = self.march.filter(|given| given.without_declarations() != isa.without_declarations());
        let conflict = match (other_isa, self.mabi.filter(|&given| given != abi)) {
            (Some(given), _) => format!("`{isa}`, so `--march {given}`"),
            (_, Some(given)) => format!("`{abi}`, so `--mabi {given}`"),
            (None, None) => return Ok((source, module, requests)),
        };
        Err(Error::Failed(format!("{} is for {conflict} cannot apply", source.name)))
    }
}
