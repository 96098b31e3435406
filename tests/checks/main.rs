//! The properties behind `eggress check`, each on a fixed seed, and the evidence that they can fail.

mod commands;
mod faults;
mod properties;
mod simulator;
mod stages;

use eggress::check::{Counterexample, Failure, Tally, Verdict};
use eggress::ir::{Body, Function, machine};

fn machine_code(function: &mut Function) -> &mut machine::Function {
    match &mut function.body {
        Body::Machine(body) => body,
        Body::Typed(_) => panic!("the function has not been through `select`"),
    }
}

fn verdict(stage: &str, outcome: Result<(), impl ToString>) -> Verdict {
    match outcome {
        Ok(()) => Verdict::Passed(Vec::new()),
        Err(error) => Verdict::Failed(Failure { stage: stage.into(), symptom: error.to_string() }),
    }
}

fn passed(outcome: Result<Tally, Box<Counterexample>>) -> Tally {
    let tally =
        outcome.unwrap_or_else(|found| panic!("{}\n{:?}\n{}", found.failure, found.case.registers, found.case.module));
    assert!(tally.discarded() * 10 < tally.cases, "{tally}");
    tally
}
