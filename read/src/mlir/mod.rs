//! xDSL's RISC-V dialects in MLIR's generic form, at the point where xDSL would allocate registers.
//!
//! The [`syntax`] is parsed without regard to dialects. Each [`function`] then becomes machine IR as it stands after
//! `select`, with its structured [`loops`] flattened and its [`instructions`] kept as they are.

mod function;
mod instructions;
mod loops;
mod syntax;
mod target;

use eggress_ir::{Diagnostic, Linkage, Module, Symbol, SymbolInfo, XdslInstruction};
use hashbrown::HashMap;

use self::syntax::Operation;
use crate::span::text_start;
use crate::{Defaults, Result, on_own_stack};

/// The functions and data labels that a module defines.
type Symbols = HashMap<Vec<u8>, Symbol>;

/// Reads a module of xDSL's RISC-V dialects into machine IR that is ready for register allocation. It is for
/// RV32 and ILP32D, unless it has `rv64` operations.
///
/// ```
/// let text = r#"
///     "riscv_func.func"() ({
///     ^entry(%x: !riscv.reg<a0>):
///       "riscv_func.return"(%x) : (!riscv.reg<a0>) -> ()
///     }) {sym_name = "same"} : () -> ()"#;
/// let module = eggress_read::read_mlir(text.as_bytes()).unwrap();
/// assert_eq!(module.functions[0].header.symbol.name, b"same");
/// ```
pub fn read_mlir(source: &[u8]) -> Result<Module> {
    read_mlir_for(source, &Defaults::default())
}

/// As [`read_mlir`], for the ISA and the ABI that `defaults` gives. An operation that the ISA lacks is refused.
pub fn read_mlir_for(source: &[u8], defaults: &Defaults) -> Result<Module> {
    on_own_stack(|| {
        let operations = syntax::parse(source, text_start(source)?)?;
        let (target, mut contents) = (target::choose(&operations, defaults)?, Contents::default());
        contents.collect(&operations)?;
        let functions =
            contents.functions.iter().map(|(symbol, body)| function::read(target, symbol, body, &contents.symbols));
        Ok(Module { target, functions: functions.collect::<Result<_>>()?, asm: contents.data, ..Module::default() })
    })
}

#[derive(Default)]
struct Contents<'o, 's> {
    symbols: Symbols,
    functions: Vec<(Symbol, &'o Operation<'s>)>,
    /// Sections, labels and directives, as assembly.
    data: Vec<u8>,
}

impl<'o, 's> Contents<'o, 's> {
    fn collect(&mut self, operations: &'o [Operation<'s>]) -> Result<()> {
        for operation in operations {
            let nested = operation.regions.iter().flatten();
            match operation.name {
                "builtin.module" | "riscv.comment" => {}
                "riscv_func.func" if nested.clone().next().is_none() => {}
                "riscv_func.func" => {
                    let private = operation.string("sym_visibility").is_ok_and(|visibility| visibility == b"private");
                    let linkage = if private { Linkage::Internal } else { Linkage::External };
                    let symbol = self.define(operation, operation.string("sym_name")?, linkage)?;
                    self.functions.push((symbol, operation));
                    continue;
                }
                "riscv.assembly_section" => self.line(&[b".section ", operation.string("directive")?]),
                "riscv.label" => {
                    let label = operation.string("label")?;
                    // As an internal symbol it could be renamed, and the text of its definition cannot.
                    self.define(operation, label, Linkage::External)?;
                    self.line(&[label, b":"]);
                }
                "riscv.directive" => {
                    self.line(&[operation.string("directive")?, b" ", operation.string("value").unwrap_or_default()]);
                }
                _ => return Err(unknown(operation)),
            }
            nested.into_iter().try_for_each(|block| self.collect(&block.operations))?;
        }
        Ok(())
    }

    fn line(&mut self, parts: &[&[u8]]) {
        self.data.extend(parts.concat());
        self.data.push(b'\n');
    }

    fn define(&mut self, operation: &Operation, name: &[u8], linkage: Linkage) -> Result<Symbol> {
        let symbol = Symbol::new(SymbolInfo { name: name.to_vec(), linkage, dso_local: true, ..SymbolInfo::default() });
        let fresh = self.symbols.insert(name.to_vec(), symbol.clone()).is_none();
        operation.span.require(fresh, "this name is defined twice")?;
        Ok(symbol)
    }
}

fn unknown(operation: &Operation) -> Diagnostic {
    let error = operation.span.unsupported(format!("the operation `{}` here", operation.name.escape_debug()));
    if operation.name.starts_with("riscv") || operation.name.starts_with("rv") {
        return error;
    }
    error.with_help(
        "lower it first, with `xdsl-opt --print-op-generic -p convert-func-to-riscv-func,convert-memref-to-riscv,\
         convert-scf-to-riscv-scf,convert-arith-to-riscv,reconcile-unrealized-casts,canonicalize`",
    )
}
