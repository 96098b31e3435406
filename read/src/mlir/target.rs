//! Which machine a module is for. The dialects name none, so that follows from the caller's choice and the operations.

use eggress_ir::target::{Abi, Extension, Isa, Opcode, Target, Xlen};

use super::instructions::mnemonic;
use super::syntax::Operation;
use crate::span::Span;
use crate::{Defaults, Result};

/// The width is the caller's, or else RV32 unless there are `rv64` operations. The extensions are the caller's, or else
/// the general ones and those that the operations need.
pub fn choose(operations: &[Operation], defaults: &Defaults) -> Result<Target> {
    let mut all = Vec::new();
    flatten(operations, &mut all);
    let given = defaults.isa.map(|isa| isa.xlen).or(defaults.abi.map(Abi::xlen));
    let wide = all.iter().find(|operation| dialect_width(operation) == Some(Xlen::Rv64));
    let xlen = given.or(wide.map(|_| Xlen::Rv64)).unwrap_or(Xlen::Rv32);
    let needed = all.iter().map(|operation| needs(operation).0.name());
    let mut target = Target::linux(defaults.isa.unwrap_or_else(|| Isa::general(xlen).with(needed)));
    target.abi = defaults.abi.unwrap_or(target.abi);
    target.relocation = defaults.relocation.unwrap_or(target.relocation);
    target.code_model = defaults.code_model.unwrap_or(target.code_model);
    target.check().map_err(|cause| Span::default().unsupported(cause))?;

    for operation in &all {
        let ((extension, width), name, isa) = (needs(operation), operation.name.escape_debug(), target.isa);
        if let Some(other) = dialect_width(operation).or(width).filter(|&width| width != xlen) {
            let help = match (given, wide) {
                (Some(_), _) => format!("it needs `--march {other}gc` or the like"),
                (None, Some(wide)) => format!("the module is for RV64 because it holds `{}`", wide.name.escape_debug()),
                (None, None) => "xDSL's lowering writes RV32 code; if this is RV64 code, give `--march rv64gc`".into(),
            };
            return Err(operation.span.unsupported(format!("`{name}` on `{isa}`")).with_help(help));
        }
        if !target.has(extension) {
            let help = format!("it needs the extension `{extension}`");
            return Err(operation.span.unsupported(format!("`{name}` on `{isa}`")).with_help(help));
        }
    }
    Ok(target)
}

fn flatten<'o, 's>(operations: &'o [Operation<'s>], all: &mut Vec<&'o Operation<'s>>) {
    for operation in operations {
        all.push(operation);
        operation.regions.iter().flatten().for_each(|block| flatten(&block.operations, all));
    }
}

fn dialect_width(operation: &Operation) -> Option<Xlen> {
    Xlen::from_name(operation.name.split_once('.')?.0)
}

/// The extension that has an operation's instruction, and the only width that has it, if not both.
fn needs(operation: &Operation) -> (Extension, Option<Xlen>) {
    let mnemonic = mnemonic(operation).map_or("", |(mnemonic, _)| mnemonic);
    match (Opcode::from_name(mnemonic), mnemonic) {
        (Some(opcode), _) => (opcode.info().extension, opcode.info().xlen),
        (None, "mulhsu") => (Extension::M, None),
        (None, "sext.w" | "zext.w") => (Extension::I, Some(Xlen::Rv64)),
        // Snitch's packed floats fill 64 bits.
        _ if mnemonic.starts_with("vf") => (Extension::D, None),
        _ if mnemonic.starts_with('f') => (Extension::F, None),
        _ => (Extension::I, None),
    }
}
