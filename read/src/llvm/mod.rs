//! LLVM IR text, as clang 14 to 22 write it.
//!
//! Anything may be used before it is defined, so reading takes three steps. The [`outline`] finds where each top-level
//! entity starts. The [`header`]s of globals and functions then give the [`scope`] its symbols. Last, initialisers
//! become [`data`] and each function's [`body`] is translated as it is parsed.

mod alias_scopes;
mod attributes;
mod body;
mod data;
mod debug;
mod features;
mod flags;
mod header;
mod lexer;
mod literal;
mod metadata;
mod module;
mod node;
mod operand;
mod operation;
mod outline;
mod parser;
mod scope;
mod target;
mod tbaa;
mod treatment;
mod types;

use eggress_ir::Module;

pub use self::target::Defaults;
use crate::span::{Span, text_start};
use crate::{Result, on_own_stack};

/// How to get input that this reader takes.
const CLANG_COMMAND: &str = "clang --target=riscv64-linux-gnu -march=rv64gc -mabi=lp64d -S -emit-llvm";

/// Reads a module of LLVM IR text into typed SSA.
///
/// ```
/// let module = eggress_read::read_llvm(b"define i32 @answer() { ret i32 42 }").unwrap();
/// assert_eq!(module.functions[0].header.symbol.name, b"answer");
///
/// let error = eggress_read::read_llvm(b"define i32 @answer() { ret i32 %x }").unwrap_err();
/// assert_eq!((error.message.as_str(), error.span), ("`%x` is not defined", 31..33));
/// ```
pub fn read_llvm(source: &[u8]) -> Result<Module> {
    read_llvm_for(source, &Defaults::default())
}

/// As [`read_llvm`], with what the caller knows about the target.
pub fn read_llvm_for(source: &[u8], defaults: &Defaults) -> Result<Module> {
    if source.starts_with(b"BC\xc0\xde") || source.starts_with(b"\xde\xc0\x17\x0b") {
        let help = format!("turn it into text with `llvm-dis`, or compile with `{CLANG_COMMAND}`");
        return Err(Span::default().unsupported("LLVM bitcode").with_help(help));
    }
    on_own_stack(|| {
        let mut parser = parser::Parser::new(source, text_start(source)?);
        let entities = parser.outline()?;
        module::read(&mut parser, &entities, defaults)
    })
}
