//! What `optimize` leaves of loads and stores. `tests/programs.rs` executes the same file.

mod common;

use common::{eggress, stdout};

/// For each block of a function, `L` for each load and `S` for each store.
fn accesses(function: &str) -> Vec<String> {
    let text =
        stdout(eggress().args(["opt", "--passes", "optimize", "--function", function, "tests/files/memory.eir"]));
    let body = text.split("\nfunc ").find(|part| part.starts_with(&format!("@{function}("))).unwrap();
    let letter = |word: &str| match word {
        "load" => Some('L'),
        "store" => Some('S'),
        _ => None,
    };
    body.split("\n^").skip(1).map(|block| block.split_whitespace().filter_map(letter).collect()).collect()
}

#[test]
fn values_are_forwarded_and_dead_stores_go() {
    assert_eq!(accesses("forward"), ["SS"]);
    assert_eq!(accesses("arms"), ["", "L", "L", ""]);
}

#[test]
fn a_cell_stays_in_a_register_across_a_loop() {
    assert_eq!(accesses("carried"), ["LL", "", "S"]);
}

#[test]
fn what_may_differ_or_not_run_stays() {
    assert_eq!(accesses("blocked"), ["SSL"]);
    assert_eq!(accesses("moving"), ["", "LS", ""]);
    assert_eq!(accesses("guarded"), ["", "", "L", ""]);
}
