//! After every pass, a module can be written, read back, put through the pass again, and compiled on.

use std::error::Error;

use eggress::alloc::Allocator;
use eggress::check::{equivalence, search};
use eggress::ir::{Module, Pass, text};
use eggress::verify::{AnyProgram, Case};
use eggress::{Options, compile, run_passes};

use crate::{passed, verdict};

type Outcome = Result<(), Box<dyn Error>>;

/// Tests `property` on random modules, after no pass, after the first, and so on to the last.
fn after_every_pass(cases: u64, property: impl Fn(&Case, &[Pass], &Module, &Options) -> Outcome + Sync) {
    let test = |case: &Case| -> Outcome {
        let mut options = equivalence::varied(&Options::default(), case.seed).0;
        options.alloc.registers = case.registers;
        // Solving is most of the time, so it is sampled.
        options.alloc.allocator = if case.instructions() < 30 { Allocator::Ilp } else { Allocator::Greedy };
        let mut module = case.module.clone();
        (0..=Pass::ALL.len()).map(|count| &Pass::ALL[..count]).try_for_each(|passes| {
            run_passes(&mut module, passes, &options)?;
            property(case, passes, &module, &options).map_err(|error| format!("after {passes:?}: {error}").into())
        })
    };
    passed(search(cases, 4, equivalence::PROGRAM_SIZE, AnyProgram::build, |case| verdict("a pass", test(case))));
}

fn reread(module: &Module) -> Result<Module, Box<dyn Error>> {
    text::parse(module.to_string().as_bytes()).map_err(|error| format!("{error}, in\n{module}").into())
}

fn same(left: String, right: String) -> Outcome {
    if left == right { Ok(()) } else { Err(format!("these differ:\n{left}\n{right}").into()) }
}

/// Every field, but for where in a text the values were named.
fn in_full(mut module: Module) -> String {
    for function in &mut module.functions {
        if let eggress::ir::Body::Typed(body) = &mut function.body {
            body.names = Default::default();
        }
    }
    format!("{:?}", (&module.functions, &module.globals))
}

#[test]
fn printing_then_parsing_gives_the_same_module() {
    after_every_pass(400, |_, _, module, _| {
        let again = reread(module)?;
        same(module.to_string(), again.to_string())?;
        same(in_full(module.clone()), in_full(again))
    });
}

#[test]
fn every_pass_is_idempotent() {
    after_every_pass(200, |_, passes, module, options| {
        let mut again = reread(module)?;
        run_passes(&mut again, passes, options)?;
        same(module.to_string(), again.to_string())
    });
}

#[test]
fn stopping_and_resuming_gives_the_same_assembly() {
    after_every_pass(150, |case, _, module, options| {
        let [resumed, unbroken] = [reread(module)?, case.module.clone()].map(|module| compile(module, options));
        same(String::from_utf8(resumed?.assembly)?, String::from_utf8(unbroken?.assembly)?)
    });
}
