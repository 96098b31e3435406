//! Ordinary code of a size at which something could grow with its square.

use eggress::ir::machine::Origin;
use eggress::ir::{Body, Effort, Objective, text};
use eggress::{Compiled, Options, compile};

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

fn compiled(source: &str, effort: Effort) -> Compiled {
    compile(text::parse(source.as_bytes()).unwrap(), &Options::new(Objective::Speed, effort)).unwrap()
}

#[test]
fn a_large_loop_does_not_keep_all_its_constants_live() {
    let step = |index| {
        format!(
            "%c{index} = call @poll() -> i1\nbranch %c{index}, ^t{index}, ^s{index}\n\
             ^t{index}:\ncall @note(@text{index})\njump ^s{index}\n^s{index}:\n"
        )
    };
    let source = format!(
        "func @f() {{\njump ^top\n^top:\n{}%again = call @poll() -> i1\nbranch %again, ^top, ^done\n^done:\nreturn\n}}",
        each(400, step)
    );
    for effort in [Effort::Fast, Effort::Default] {
        // Only `ra` is saved, so no address waits in a register across the calls.
        assert_eq!(compiled(&source, effort).report.functions[0].frame.saved.len(), 1, "{effort}");
    }
}

#[test]
fn the_exits_to_one_clean_up_share_their_moves() {
    const STEPS: usize = 60;
    let step = |index| {
        let arguments = each(STEPS, |other| if other <= index { format!(", %p{other}") } else { ", 0".into() });
        format!(
            "%p{index} = call @take() -> i64\n%c{index} = eq %p{index}, 7\n\
             branch %c{index}, ^out(0{arguments}), ^s{index}\n^s{index}:\n"
        )
    };
    let source = format!(
        "func @f() -> i64 {{\n{}jump ^out(1{})\n^out(%status: i64{}):\n{}return %status\n}}",
        each(STEPS, step),
        each(STEPS, |index| format!(", %p{index}")),
        each(STEPS, |index| format!(", %q{index}: i64")),
        each(STEPS, |index| format!("call @give(%q{index})\n")),
    );
    let assembly = String::from_utf8(compiled(&source, Effort::Default).assembly).unwrap();
    let stores = assembly.matches("\tsd\t").count();
    assert!(stores < 5 * STEPS, "{stores} stores");
}

#[test]
fn constants_reach_their_slots_without_borrowing_a_register_for_each() {
    const VALUES: usize = 60;
    let source = format!(
        "machine @f {{\n{}j ^loop({})\n^loop({}):\n{}j ^loop({2})\n}}",
        each(VALUES, |index| format!("%k{index} = li {}\n", index + 1)),
        each(VALUES, |index| format!("%k{index}, ")).trim_end_matches(", "),
        each(VALUES, |index| format!("%v{index}, ")).trim_end_matches(", "),
        each(VALUES, |index| format!("sd %v{index}, %v{index}, 0\n")),
    );
    let module = compiled(&source, Effort::Default).module;
    let Body::Machine(body) = &module.functions[0].body else { panic!("it was compiled") };
    let borrowings = body.insts().filter(|inst| inst.origin == Origin::Frame && inst.opcode.access_bytes().is_some());
    assert!(borrowings.count() <= 2, "{body}");
}

/// Its relaxation gives each of twenty like variables a share of the callee-saved registers.
#[test]
fn a_large_interpreter_gets_a_tight_bound() {
    const HANDLERS: usize = 2_000;
    const VARIABLES: usize = 20;
    let handler = |index: usize| {
        let (a, b) = (index * 7 % VARIABLES, (index * 11 + index / VARIABLES) % VARIABLES);
        let work = if index.is_multiple_of(5) { format!("call @g(%r{a}) -> i64") } else { format!("lshr %r{a}, 3") };
        let next = each(VARIABLES, |other| if other == b { format!(", %n{index}") } else { format!(", %r{other}") });
        format!("^h{index}:\n%w{index} = {work}\n%n{index} = add %w{index}, %r{b}\njump ^next(%p{next})\n")
    };
    let source = format!(
        "func @f(%start: ptr, %x: i64) {{\njump ^next(%start{})\n^next(%p: ptr{}):\n%op: i64 = load %p volatile\n\
         switch %op, ^done{}\n{}^done:\nreturn\n}}",
        each(VARIABLES, |index| format!(", {index}")),
        each(VARIABLES, |index| format!(", %r{index}: i64")),
        each(HANDLERS, |index| format!(", case({index}) ^h{index}")),
        each(HANDLERS, handler),
    );
    let report = compiled(&source, Effort::Default).report.functions.remove(0);
    let placement = report.allocation.unwrap().placement;
    assert!(placement.rows > 100_000 && placement.objective <= 1.05 * placement.bound, "{placement:?}");
}
