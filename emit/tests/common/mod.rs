//! Runs the frame pass on allocated `.eir`, with the checker behind it.

use eggress_emit::{Options, frame};
use eggress_ir::machine::Function;
use eggress_ir::{Body, Header, Objective, text};

/// `body` is what stands between the braces of a function after `alloc`.
pub fn framed(body: &str, objective: Objective) -> (Header, Function) {
    let source = format!("machine @f personality(@p) after(alloc) {{\n{body}\n}}");
    let mut module = text::parse(source.as_bytes()).unwrap_or_else(|error| panic!("{error:?} in\n{source}"));
    let parsed = module.functions.remove(0);
    let Body::Machine(mut function) = parsed.body else { unreachable!() };
    frame(&mut function, &Options { objective, ..Options::default() }).unwrap();
    eggress_verify::check_allocation(None, &function).unwrap_or_else(|fault| panic!("{fault} in\n{function}"));
    (parsed.header, function)
}
