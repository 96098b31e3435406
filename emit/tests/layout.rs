//! The order of the blocks, and the jumps that remain between them.

mod common;

use eggress_emit::{Options, function_assembly};
use eggress_ir::{Body, Objective, text};

/// The mnemonics of the function's assembly.
fn mnemonics(body: &str, objective: Objective) -> String {
    let (header, function) = common::framed(body, objective);
    let text = String::from_utf8(
        function_assembly(&header, &function, 0, None, &Options { objective, ..Options::default() }).text,
    )
    .unwrap();
    let words = text.lines().filter_map(|line| line.split('\t').nth(1)).filter(|word| !word.starts_with('.'));
    words.collect::<Vec<_>>().join(" ")
}

fn while_loop(body: &str) -> String {
    format!(
        "values(1)
        ^0: j ^1
        ^1: %0:a0 = ld zero, 0
            branch %0:a0, zero, beq, ^3 weight(1), ^2 weight(31)
        ^2: {body}
            j ^1
        ^3: ret"
    )
}

#[test]
fn one_branch_closes_a_loop() {
    let body = while_loop("sd zero, zero, 0");
    assert_eq!(mnemonics(&body, Objective::Size), "j sd ld bnez ret");
    assert_eq!(mnemonics(&body, Objective::Speed), "ld beqz sd ld bnez ret");
}

#[test]
fn a_branch_grows_exactly_when_its_target_is_out_of_reach() {
    // Each store takes four bytes, as does the load.
    let ending = |stores| mnemonics(&while_loop(&"sd zero, zero, 0\n".repeat(stores)), Objective::Size);
    assert!(ending(1022).ends_with("ld bnez ret"));
    assert!(ending(1023).ends_with("ld beqz j ret"));
    assert_eq!(mnemonics(&while_loop(r#"asm {".space 2000000"}"#), Objective::Size), "jump ld beqz jump ret");
}

const DIAMOND: &str = "values(1)
    ^0: %0:a0 fixed(a0) = receive
        branch %0:a0, zero, beq, ^1 weight(1), ^2 weight(2)
    ^1: sb zero, zero, 0
        sw zero, zero, 0
        j ^3
    ^2: sh zero, zero, 0
        sw zero, zero, 0
        j ^3
    ^3: sd zero, zero, 0
        ret";

#[test]
fn tails_are_copied_for_speed_and_shared_for_size() {
    assert_eq!(mnemonics(DIAMOND, Objective::Speed), "beqz sh sw sd ret sb sw sd ret");
    assert_eq!(mnemonics(DIAMOND, Objective::Size), "beqz sh sw sd ret sb j");
}

#[test]
fn empty_blocks_vanish_and_an_empty_cycle_still_spins() {
    let body = "values(1)
        ^0: %0:a0 fixed(a0) = receive
            branch %0:a0, zero, beq, ^1, ^2
        ^1: j ^3
        ^2: j ^3
        ^3: j ^4
        ^4: j ^3";
    assert_eq!(mnemonics(body, Objective::Speed), "j");
}

#[test]
fn selects_share_a_branch_until_one_changes_the_test() {
    let body = "values(7)
        %0:a0 fixed(a0), %1:a1 fixed(a1), %2:a2 fixed(a2), %3:a3 fixed(a3) = receive
        %4:a1 = select %0:a0, zero, %3:a3, %1:a1 tied(0), blt
        %5:a0 = select %0:a0, zero, %3:a3, %0:a0 tied(0), blt
        %6:a2 = select %5:a0, zero, %3:a3, %2:a2 tied(0), blt
        ret";
    assert_eq!(mnemonics(body, Objective::Speed), "bge mv mv bge mv ret");
}

#[test]
fn each_computed_goto_keeps_its_own_jump() {
    let interpreter = "declare private @first\ndeclare private @second\ndeclare private @last\ndeclare private @gone
        machine @f labels(@first, @second, @last, @gone) after(alloc) {
        values(1)
        ^0: j ^1
        ^1: %0:a0 = ld zero, 0
            jump_indirect %0:a0, labels(@first, @second, @last), ^2, ^3, ^4
        ^2: sd zero, zero, 0
            j ^1
        ^3: sd zero, zero, 8
            j ^1
        ^4: ret }";
    let jumps = |objective| {
        let parsed = text::parse(interpreter.as_bytes()).unwrap().functions.remove(0);
        let Body::Machine(function) = parsed.body else { unreachable!() };
        let (header, function) = common::checked_frame((parsed.header, function), objective);
        let text = function_assembly(&header, &function, 0, None, &Options { objective, ..Options::default() }).text;
        let text = String::from_utf8(text).unwrap();
        for label in ["first:\n\tsd\tzero, 0", "second:\n\tsd\tzero, 8", "last:\n\tret", "gone:\n"] {
            assert_eq!(text.matches(label).count(), 1, "{label} in\n{text}");
        }
        text.matches("\tjr\t").count()
    };
    assert_eq!([jumps(Objective::Speed), jumps(Objective::Size)], [3, 1]);
}
