//! The text of the instructions that ran, from `llvm-mc`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use eggress_host::toolchain::Tool;
use eggress_ir::target::Isa;

use super::decode::Word;
use super::tally::Execution;
use crate::process::{Failure, Workplace};

/// By encoding.
pub struct Disassembly(BTreeMap<Vec<u8>, String>);

/// One of LLVM's tools for machine code, told of a program's ISA. Its libraries may use all of G and C.
pub fn machine_tool(tool: Tool, triple_option: &str, isa: Isa) -> Result<Command, Failure> {
    let bits = isa.xlen.bits();
    let features = isa.with(["g", "c"]).names().into_iter().map(|name| format!(",+{name}")).collect::<String>();
    let mut command = tool.command()?;
    command.args([format!("{triple_option}=riscv{bits}"), format!("-mattr=+{bits}bit{features}")]);
    Ok(command)
}

impl Disassembly {
    pub fn new(execution: &Execution, isa: Isa, workplace: &Workplace) -> Result<Self, Failure> {
        let words: BTreeSet<_> = execution.insts.values().map(|inst| inst.word).collect();
        let line = |word: Word| word.encoding().iter().map(|byte| format!("{byte:#04x} ")).collect::<String>() + "\n";
        let mut mc = machine_tool(Tool::LlvmMc, "-triple", isa)?;
        let text = workplace
            .filter(mc.args(["-disassemble", "-show-encoding"]), &String::from_iter(words.into_iter().map(line)))?;
        // A line reads `addi a0, a0, 1  # encoding: [0x05,0x05]`.
        let parse = |line: &str| {
            let (text, bytes) = line.split_once("# encoding: [")?;
            let byte = |text: &str| u8::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            let bytes = bytes.strip_suffix(']')?.split(',').map(byte).collect::<Option<_>>()?;
            Some((bytes, text.trim().replace('\t', " ")))
        };
        Ok(Self(text.lines().filter_map(parse).collect()))
    }

    /// `None` if LLVM does not know the instruction.
    pub fn text(&self, word: Word) -> Option<&str> {
        self.0.get(&word.encoding()).map(String::as_str)
    }
}

pub fn mnemonic(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}
