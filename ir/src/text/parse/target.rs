//! The `target` line, and what a function adds to it.

use super::lexer::Kind;
use super::{Parser, Result};
use crate::Diagnostic;
use crate::target::{Abi, CodeModel, Isa, Relocation, System, Target, Tune};

impl Parser<'_> {
    /// What follows the keyword.
    pub(super) fn target_line(&mut self) -> Result<Target> {
        let start = self.span();
        let mut target = Target::linux(self.isa()?);
        while !self.at_end() {
            if let Some(abi) = self.keyword(Abi::from_name) {
                target.abi = abi;
            } else if let Some(system) = self.keyword(System::from_name) {
                target.system = system;
            } else if let Some(relocation) = self.keyword(Relocation::from_name) {
                target.relocation = relocation;
            } else if let Some(model) = self.keyword(CodeModel::from_name) {
                target.code_model = model;
            } else if let Some(bytes) = self.attribute("small_data", Self::integer)? {
                target.small_data = bytes;
            } else {
                return Err(self.expected("one of the six ABIs, a system, a relocation model or a code model"));
            }
        }
        target.check().map_err(|cause| Diagnostic::unsupported(self.since(&start), cause))?;
        Ok(target)
    }

    pub(super) fn target_attribute(&mut self, target: &mut Target) -> Result {
        target.fast_unaligned |= self.flag("fast_unaligned");
        if let Some(tune) = self.attribute("tune", Self::tune)? {
            target.tune = tune;
        }
        let start = self.span();
        if let Some(isa) = self.attribute("isa", Self::isa)? {
            target.isa = isa;
            target.check().map_err(|cause| Diagnostic::unsupported(self.since(&start), cause))?;
        }
        Ok(())
    }

    fn tune(&mut self) -> Result<Tune> {
        let (span, name) = (self.span(), self.string()?);
        Tune::from_name(&String::from_utf8_lossy(&name))
            .ok_or_else(|| Diagnostic::unsupported(span, "this is not a built-in core"))
    }

    fn isa(&mut self) -> Result<Isa> {
        let (span, text) = (self.span(), self.take(Kind::Word, "an ISA, such as `rv64gc`")?);
        text.parse().map_err(|cause: String| Diagnostic::unsupported(span, cause))
    }
}
