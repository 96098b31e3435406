//! What the test files share.

use eggress_alloc::{Options, Report, allocate};
use eggress_ir::machine::Function;
use eggress_ir::{Body, Module};
use eggress_verify::check_allocation;

pub fn body(module: &Module) -> &Function {
    let Body::Machine(function) = &module.functions[0].body else { panic!("the tests are in machine IR") };
    function
}

/// Allocates, and has the independent checker look at the framed result.
pub fn checked(before: &Function, options: &Options) -> Result<(Function, Report), String> {
    let registers = options.registers - eggress_emit::reserved_registers(before, &Default::default());
    let mut after = before.clone();
    let report = allocate(&mut after, &Options { registers, ..options.clone() }).map_err(|error| error.to_string())?;
    let mut framed = after.clone();
    eggress_emit::frame(&mut framed, &Default::default(), &eggress_emit::Options::default())
        .map_err(|error| error.to_string())?;
    check_allocation(Some(before), &framed).map_err(|violation| format!("{violation}\n{after}"))?;
    Ok((after, report))
}
