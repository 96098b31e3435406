//! Equivalence and optimality hold, and the cases are not vacuous.

use eggress::check::{equivalence, optimality, search};
use eggress::ir::target::Abi;
use eggress::verify::{AnyProgram, Case, MachineProgram, TinyProgram, TypedProgram};
use eggress::{Options, run_pass};

use crate::passed;

fn equivalent(case: &Case) -> eggress::check::Verdict {
    let check = if case.seed.is_multiple_of(4) { equivalence::check } else { equivalence::check_from_llvm };
    check(case, &equivalence::varied(&Options::default(), case.seed).0, &run_pass)
}

#[test]
fn every_stage_keeps_the_meaning_of_random_programs() {
    let tally = passed(search(4000, 1, equivalence::PROGRAM_SIZE, AnyProgram::build, equivalent));
    for (feature, share) in [
        ("spilled", 0.3),
        ("tied", 0.1),
        ("went through microlp", 0.1),
        ("saved", 0.3),
        ("had loops", 0.1),
        ("promoted slots", 0.1),
        ("went in as LLVM IR", 0.05),
    ] {
        assert!(tally.share(feature) >= share, "too few cases {feature}: {tally}");
    }
    for abi in Abi::ALL {
        assert!(tally.targets[&format!("for {abi}")] >= 100, "too few cases for {abi}: {tally}");
    }
}

#[test]
fn assembled_programs_do_under_qemu_what_the_interpreter_does() {
    let emulated =
        |case: &Case| equivalence::check_under_qemu(case, case.module.functions.len() - 1, &Options::default());
    let outcome = search(50, 4, equivalence::PROGRAM_SIZE, TypedProgram::build, emulated);
    let tally = outcome.unwrap_or_else(|found| panic!("{}\n{}", found.failure, found.case.module));
    assert!(tally.share("ran under QEMU") > 0.2, "{tally}");
}

#[test]
fn allocation_and_frame_keep_the_meaning_of_large_machine_functions() {
    let tally = passed(search(300, 2, 50, MachineProgram::build, equivalent));
    assert!(tally.share("spilled") > 0.5, "{tally}");
}

#[test]
fn optimal_placements_are_the_cheapest() {
    let check = |case: &Case| optimality::check(case, &Options::default());
    let tally = passed(search(500, 3, optimality::PROGRAM_SIZE, TinyProgram::build, check));
    assert!(tally.share("spilled") > 0.1 && tally.share("beat greedy") > 0.0, "{tally}");
    assert!(tally.share("were searched exhaustively") > 0.8, "{tally}");
}

#[test]
fn the_bounds_of_reduced_functions_are_true() {
    let check = |case: &Case| optimality::check(case, &Options::default());
    let tally = passed(search(30, 4, optimality::LARGE_PROGRAM_SIZE, MachineProgram::build, check));
    assert!(tally.share("were reduced") > 0.6 && tally.share("were proved optimal unreduced") > 0.8, "{tally}");
}
