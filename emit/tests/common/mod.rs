//! Runs the frame pass on allocated `.eir`, with the checker behind it.
#![allow(dead_code, reason = "each test binary uses a part")]

use eggress_emit::{Options, frame};
use eggress_ir::machine::Function;
use eggress_ir::{Body, Header, Objective, text};

/// One target line for each combination of register widths and of what a call keeps.
pub const TARGETS: [&str; 10] = [
    "rv64gc",
    "rv64gc lp64f",
    "rv64gc lp64",
    "rv64imafc",
    "rv64imac",
    "rv32gc",
    "rv32gc ilp32f",
    "rv32gc ilp32",
    "rv32imafc",
    "rv32i",
];

/// `body` is what stands between the braces of a function after `alloc`.
pub fn allocated(target: &str, attributes: &str, body: &str) -> (Header, Function) {
    let source = format!("target {target}\nmachine @f personality(@p) {attributes} after(alloc) {{\n{body}\n}}");
    let mut module = text::parse(source.as_bytes()).unwrap_or_else(|error| panic!("{error:?} in\n{source}"));
    let parsed = module.functions.remove(0);
    let Body::Machine(function) = parsed.body else { unreachable!() };
    (parsed.header, function)
}

pub fn framed(body: &str, objective: Objective) -> (Header, Function) {
    checked_frame(allocated("rv64gc", "", body), objective)
}

pub fn checked_frame((header, mut function): (Header, Function), objective: Objective) -> (Header, Function) {
    frame(&mut function, &header.attributes, &Options { objective, ..Options::default() }).unwrap();
    eggress_verify::check_allocation(None, &function).unwrap_or_else(|fault| panic!("{fault} in\n{function}"));
    if let Some(interval) = header.attributes.probe_interval {
        eggress_verify::check_probes(&function, interval).unwrap_or_else(|fault| panic!("{fault} in\n{function}"));
    }
    (header, function)
}
