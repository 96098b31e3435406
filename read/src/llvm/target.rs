//! Works out a module's target from what the file says, and then from what the caller does.

use eggress_ir::Diagnostic;
use eggress_ir::target::{Abi, CodeModel, Isa, Relocation, System, Target, Xlen};

use super::CLANG_COMMAND;
use super::features::Features;
use super::flags::ModuleFlags;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::span::Span;

/// What the caller knows about the target.
#[derive(Clone, Copy, Debug, Default)]
pub struct Defaults {
    /// For input that names none.
    pub isa: Option<Isa>,
    /// For input that names none.
    pub abi: Option<Abi>,
    /// Holds whatever the input says.
    pub relocation: Option<Relocation>,
    /// Holds whatever the input says.
    pub code_model: Option<CodeModel>,
}

/// How every version of LLVM starts the layout, for each width.
const DATA_LAYOUTS: [(&str, Xlen); 2] =
    [("e-m:e-p:32:32-i64:64-n32", Xlen::Rv32), ("e-m:e-p:64:64-i64:64-i128:128", Xlen::Rv64)];

/// The systems and environments whose code is the psABI's and no more. Others keep the canary's secret or
/// thread-local variables in places of their own.
const SYSTEMS: [&str; 9] = ["linux", "gnu", "musl", "freebsd", "netbsd", "rtems", "unknown", "none", "elf"];

/// What the triple and the data layout say.
#[derive(Default)]
pub struct Machine {
    xlen: Option<Xlen>,
    is_bare: bool,
    span: Span,
}

pub fn foreign(span: Span, what: &str, name: &str) -> Diagnostic {
    span.unsupported(format!("the {what} `{}`", name.escape_debug())).with_help(format!(
        "eggress compiles for RV32 and RV64, on Linux and bare metal, with the ABIs ilp32, ilp32f, ilp32d, lp64, lp64f \
         and lp64d; make the IR with a command such as `{CLANG_COMMAND}`"
    ))
}

impl Parser<'_> {
    /// `target triple = "..."` or `target datalayout = "..."`.
    pub fn target_line(&mut self, machine: &mut Machine) -> Result<()> {
        self.advance();
        let is_triple = self.eat_word("triple");
        if !is_triple {
            self.expect_word("datalayout")?;
        }
        self.expect(Token::Equals)?;
        let (span, text) = (self.span, self.string()?);
        match &*String::from_utf8_lossy(&text) {
            "" => Ok(()),
            triple if is_triple => machine.set_triple(triple, span),
            layout => machine.set_layout(layout, span),
        }
    }
}

impl Machine {
    fn set_triple(&mut self, triple: &str, span: Span) -> Result<()> {
        let parts: Vec<&str> = triple.split('-').collect();
        let is_known = |part: &&str| part.is_empty() || SYSTEMS.iter().any(|system| part.starts_with(system));
        let xlen = match parts[0] {
            "riscv32" => Some(Xlen::Rv32),
            "riscv64" => Some(Xlen::Rv64),
            _ => None,
        };
        if xlen.is_none() || !parts.iter().skip(2).all(is_known) {
            return Err(foreign(span, "target", triple));
        }
        let is_bare = !parts.contains(&"linux") && parts.iter().any(|part| matches!(*part, "elf" | "none"));
        *self = Self { xlen, is_bare, span };
        Ok(())
    }

    fn set_layout(&mut self, layout: &str, span: Span) -> Result<()> {
        let fits =
            |&&(start, xlen): &&(&str, Xlen)| layout.starts_with(start) && self.xlen.is_none_or(|own| own == xlen);
        let &(_, xlen) = DATA_LAYOUTS.iter().find(fits).ok_or_else(|| foreign(span, "data layout", layout))?;
        if self.xlen.replace(xlen).is_none() {
            self.span = span;
        }
        Ok(())
    }

    /// The width of a pointer, which must be known before any type is.
    pub fn xlen(&self, flags: &ModuleFlags, defaults: &Defaults) -> Xlen {
        let named = |isa: Option<Isa>, abi: Option<Abi>| isa.map(|isa| isa.xlen).or(abi.map(Abi::xlen));
        self.xlen.or(named(flags.isa, flags.abi)).or(named(defaults.isa, defaults.abi)).unwrap_or(Xlen::Rv64)
    }

    /// Older compilers name the ISA only in each function. The module then has the least of those.
    pub fn target<'f>(
        &self,
        flags: &ModuleFlags,
        functions: impl Iterator<Item = &'f Features>,
        defaults: &Defaults,
    ) -> Result<Target> {
        let xlen = self.xlen(flags, defaults);
        let whole = functions.filter(|features| features.is_whole).map(|features| features.isa(Isa::base(xlen)));
        let named = flags.isa.or_else(|| whole.min_by_key(|isa| isa.names().len()));
        let isa = named.or(defaults.isa).unwrap_or_else(|| Isa::general(xlen));
        if isa.xlen != xlen {
            return Err(self.span.invalid(format!("this module is for {xlen}, so its ISA cannot be `{isa}`")));
        }
        let (system, usual) =
            if self.is_bare { (System::BareMetal, Relocation::Static) } else { (System::Linux, Relocation::Pic) };
        let target = Target {
            isa,
            abi: flags.abi.or(defaults.abi).unwrap_or_else(|| Abi::natural(isa)),
            system,
            relocation: defaults.relocation.or(flags.relocation()).unwrap_or(usual),
            code_model: defaults.code_model.unwrap_or(flags.code_model),
            small_data: flags.small_data,
            fast_unaligned: false,
            tune: Default::default(),
        };
        let span = flags.abi_span.unwrap_or(self.span);
        target.check().map_err(|cause| Diagnostic::unsupported(span.range(), cause))?;
        Ok(target)
    }
}
