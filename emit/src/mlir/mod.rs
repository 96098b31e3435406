//! Writes framed machine IR in xDSL's RISC-V dialects, in MLIR's generic form.
//!
//! Every value is pinned to its register, and a block's arguments are the registers that are live into it.

mod function;

use std::fmt::Write;

use eggress_ir::{Body, Module, Pass};

use crate::Error;

type Result<T> = std::result::Result<T, Error>;

/// The MLIR of a module that has been through [`Pass::Frame`].
pub fn mlir(module: &Module) -> Result<String> {
    if !(module.globals.is_empty() && module.aliases.is_empty() && module.constructors.is_empty()) {
        return Err(inexpressible("global variables, aliases or constructors"));
    }
    let mut text = String::from("\"builtin.module\"() ({\n^module:\n");
    for line in String::from_utf8_lossy(&module.asm).lines() {
        writeln!(text, "  {}", directive(line)).expect("a string takes any text");
    }
    for function in &module.functions {
        match &function.body {
            Body::Machine(body) if function.header.passes.contains(Pass::Frame) => {
                text += &function::write(&function.header, body)?;
            }
            _ => return Err(inexpressible("a function that has no frame yet")),
        }
    }
    Ok(text + "}) : () -> ()\n")
}

fn inexpressible(what: &str) -> Error {
    Error::Unsupported(format!("xDSL's dialects cannot express {what}; write assembly instead"))
}

fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' | ..b' ' | 0x7f.. => format!("\\{byte:02X}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// An operation that xDSL prints as this line of assembly.
fn directive(line: &str) -> String {
    if let Some(label) = line.strip_suffix(':') {
        return format!("\"riscv.label\"() {{label = {}}} : () -> ()", quoted(label));
    }
    let (name, value) = line.split_once(' ').unwrap_or((line, ""));
    format!("\"riscv.directive\"() {{directive = {}, value = {}}} : () -> ()", quoted(name), quoted(value))
}
