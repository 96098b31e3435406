//! Small functions whose best allocation is known.

mod common;

use eggress_alloc::{Allocator, Counts, Options, Outcome, Reduction, Report, Status, Weights};
use eggress_ir::ENTRY;
use eggress_ir::machine::{Constraint, Function};
use eggress_ir::target::{Reg, RegSet};

const CALL: &str = "call @g clobbers(caller_saved)";

fn parse(code: &str) -> Function {
    let text = format!("machine @f {{\n{code}\n}}");
    common::body(&eggress_ir::text::parse(text.as_bytes()).expect("the test parses")).clone()
}

fn attempt(code: &str, options: &Options) -> Result<(Function, Report), String> {
    common::checked(&parse(code), options)
}

fn report(code: &str) -> Report {
    attempt(code, &Options::default()).unwrap().1
}

fn only(names: &[&str]) -> Options {
    Options { registers: names.iter().filter_map(|name| Reg::from_name(name)).collect(), ..Options::default() }
}

fn saves(function: &Function) -> RegSet {
    function.insts().flat_map(|inst| &inst.operands).filter_map(|operand| operand.reg).collect::<RegSet>()
        & RegSet::CALLEE_SAVED
}

#[test]
fn a_loop_carries_its_values_without_a_move() {
    let report = report(
        "%p fixed(a0), %n fixed(a1) = receive
         j ^loop(%p)
         ^loop(%i): %next = addi %i, 1
         branch %next, %n, bne, ^back, ^exit
         ^back: j ^loop(%next)
         ^exit: ret %next fixed(a0)",
    );
    assert_eq!(report.counts, Counts::default());
    assert_eq!((report.placement.status, report.placement.variables), (Status::Optimal, 0));
}

#[test]
fn a_tied_input_is_copied_only_if_it_stays_live() {
    let code = |other| {
        format!(
            "%a fixed(a0), %b fixed(a1) = receive
             %s = select %a, %b, %b, %a tied(0), bltu
             %r = add %s, {other}
             ret %r fixed(a0)"
        )
    };
    assert_eq!(report(&code("%b")).counts.copies, 0);
    assert_eq!(report(&code("%a")).counts.copies, 1);
}

#[test]
fn a_value_is_spilled_around_a_cold_call_and_preserved_across_a_hot_one() {
    let code = |call, skip| {
        format!(
            "%p fixed(a0) = receive
             j ^loop
             ^loop: %x = ld %p, 0
             branch %x, zero, beq, ^call weight({call}), ^skip weight({skip})
             ^call: {CALL}
             j ^latch
             ^skip: j ^latch
             ^latch: %y = ld %p, 8
             branch %y, zero, beq, ^back weight(9), ^exit weight(1)
             ^back: j ^loop
             ^exit: ret"
        )
    };
    let (cold, report) = attempt(&code(1, 999), &Options::default()).unwrap();
    assert_eq!((saves(&cold).len(), report.counts.spills, report.counts.reloads), (0, 1, 1));
    let (hot, report) = attempt(&code(1, 1), &Options::default()).unwrap();
    assert_eq!((saves(&hot).len(), report.counts.spills, report.placement.objective), (1, 0, 5.0));
}

#[test]
fn a_constant_is_rematerialised_after_a_call() {
    let report = report(&format!("%c = li 8\n sd %c, %c, 0\n {CALL}\n sd %c, %c, 0\n ret"));
    assert_eq!((report.placement.objective, report.counts.spills), (2.0, 0));
}

#[test]
fn a_fixed_register_is_honoured_outside_the_allocatable_set() {
    let code = "%a fixed(a0) = receive\n %b = addi %a, 1\n ret %b fixed(a0), %b fixed(a1)";
    assert_eq!(attempt(code, &only(&["t0"])).unwrap().1.counts.copies, 3);
}

#[test]
fn impossible_demands_are_refused() {
    let add = "%a fixed(a0), %b fixed(a1) = receive\n %c = add %a, %b\n ret";
    let refusal = |code, options: &Options| attempt(code, options).unwrap_err();
    assert!(refusal(add, &only(&["t0"])).contains("`add` needs 2 int registers at once, and only 1"));
    assert!(refusal(add, &only(&[])).contains("only 0"));
    let mut clash = parse("%a fixed(a0), %b fixed(a1) = receive\n ret %a fixed(a0), %b fixed(a1)");
    clash.blocks[ENTRY].terminator_mut().operands[1].constraint = Constraint::Fixed(Reg::A0);
    assert!(common::checked(&clash, &Options::default()).unwrap_err().contains("two values need the same register"));
    let weights = Weights { load: f64::NAN, ..Weights::default() };
    assert!(refusal(add, &Options { weights, ..Options::default() }).contains("weigh"));
}

#[test]
fn the_model_is_written_with_readable_names() {
    let code = format!("%a fixed(a0) = receive\n {CALL}\n ret %a fixed(a0)");
    let report = attempt(&code, &Options { keep_programs: true, ..Options::default() }).unwrap().1;
    assert_eq!(report.programs[0].name, "placement.int");
    assert!(
        ["Minimize", "preserved_v0_b0_p1", "stored_v0_b0_p0", "k_zone0"]
            .iter()
            .all(|word| report.programs[0].text.contains(word))
    );
}

/// Loads `count` values, each of which is stored `distance` loads later, with a call after every fourth.
fn window(count: usize, distance: usize) -> String {
    let step = |index: usize| {
        let store = index.checked_sub(distance).map(|old| format!("sd %v{old}, %p, 0\n")).unwrap_or_default();
        format!("%v{index} = ld %p, 0\n{store}{}\n", if index.is_multiple_of(4) { CALL } else { "" })
    };
    format!("%p fixed(a0) = receive\n{}ret", (0..count).map(step).collect::<String>())
}

#[test]
fn functions_of_any_size_get_a_useful_bound() {
    // The last has too many live values for the exact model.
    for (code, is_exact) in [(window(8, 4), true), (window(200, 20), true), (window(1000, 500), false)] {
        let (report, greedy) =
            (report(&code), attempt(&code, &Options { allocator: Allocator::Greedy, ..Options::default() }).unwrap().1);
        let Outcome { objective, bound, status, .. } = report.placement;
        assert_eq!(report.model == Reduction::Exact, is_exact);
        assert_eq!(status == Status::Optimal, bound == objective);
        assert!(objective <= greedy.placement.objective && objective <= 1.1 * bound, "{report:?}");
    }
}

#[test]
fn a_default_report_claims_nothing() {
    let report = Report::default();
    assert_eq!((report.placement.status, report.assignment.status), (Status::External, Status::External));
    assert_eq!(report.model, Reduction::None);
}

#[test]
fn scheduling_spares_the_copy_of_a_loop_variable() {
    let sunk = "%next = addi %i, -1\n branch %i, zero, bne, ^back weight(9), ^exit weight(1)";
    let rebased = "%next = addi %i, 8\n sd %next, %i, 0\n branch %next, zero, bne, ^back weight(9), ^exit weight(1)";
    let commuted = "%x = ld %p, 0\n %next = select %x, zero, %i, %p tied(0), beq\n branch %x, zero, bne, ^back, ^exit";
    for body in [sunk, rebased, commuted] {
        let mut function = parse(&format!(
            "%n fixed(a0), %p fixed(a1) = receive
             j ^loop(%n)
             ^loop(%i): {body}
             ^back: j ^loop(%next)
             ^exit: ret"
        ));
        let copies = |function: &Function| common::checked(function, &Options::default()).unwrap().1.counts.copies;
        assert!(copies(&function) > 0, "{function}");
        eggress_schedule::prepare(&mut function, Default::default());
        assert_eq!(copies(&function), 0, "{function}");
    }
}

#[test]
fn scheduling_keeps_fewer_values_across_a_call() {
    let sunk = format!("%x = addi %a, 1\n {CALL}\n sd %x, %a, 0");
    let hoisted = format!("{CALL}\n %x = add %a, %b\n sd %x, %x, 0");
    for body in [sunk, hoisted] {
        let mut function = parse(&format!("%a fixed(a0), %b fixed(a1) = receive\n {body}\n ret"));
        let cost = |function: &Function| common::checked(function, &Options::default()).unwrap().1.placement.objective;
        assert_eq!(cost(&function), 8.0);
        eggress_schedule::prepare(&mut function, Default::default());
        assert_eq!(cost(&function), 4.0);
    }
}
