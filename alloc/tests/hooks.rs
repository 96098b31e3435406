//! What a library user adds or supplies is honoured, or refused by name.

use eggress_alloc::good_lp::variable;
use eggress_alloc::{
    Bank, Error, Extension, Options, Reduction, Report, Status, allocate, allocate_extended, allocate_placed,
};
use eggress_ir::machine::Function;
use eggress_ir::machine::points::Point;
use eggress_ir::target::Opcode;
use eggress_ir::{Body, ENTRY, Value};
use eggress_verify::{MachineProgram, check_allocation};
use quickcheck::{Arbitrary, Gen};

/// Left alone, this needs no move.
fn function() -> Function {
    let text =
        "machine @f {\n%p fixed(a0) = receive\n%x = ld %p, 0\n%y = ld %p, 8\nsd %y, %p, 16\nsd %x, %p, 24\nret\n}";
    let Body::Machine(body) = eggress_ir::text::parse(text.as_bytes()).unwrap().functions.remove(0).body else {
        panic!()
    };
    body
}

/// `%x`, and the read points of the two stores.
fn landmarks(model: &Extension) -> (Value, [Point; 2]) {
    let insts = |opcode| model.points().insts(model.function()).filter(move |(_, inst)| inst.opcode == opcode);
    let stores: Vec<Point> = insts(Opcode::Sd).map(|(point, _)| point).collect();
    (insts(Opcode::Ld).next().unwrap().1.defs().next().unwrap(), [stores[0], stores[1]])
}

fn extended(extend: impl Fn(&mut Extension, Value, [Point; 2])) -> Result<Report, Error> {
    allocate_extended(&mut function(), &Options::default(), |model| {
        let (x, stores) = landmarks(model);
        extend(model, x, stores);
    })
}

#[test]
fn a_row_holds_where_registers_are_plentiful() {
    let report = extended(|model, x, [first, _]| {
        let held = model.in_register(x, first);
        model.require(held.eq(0));
    })
    .unwrap();
    assert_eq!((report.counts.spills, report.counts.reloads), (1, 1));
    assert_eq!((report.placement.status, report.placement.objective), (Status::Optimal, 4.0));
}

#[test]
fn a_cost_is_weighed_against_the_others() {
    for (rent, objective, spills) in [(3.0, 3.0, 0), (5.0, 4.0, 1)] {
        let report = extended(|model, x, [first, _]| {
            let (held, pays) = (model.in_register(x, first), model.variable(variable().binary()));
            model.require(held.leq(pays));
            model.charge(rent * pays);
        })
        .unwrap();
        assert_eq!((report.placement.objective, report.counts.spills), (objective, spills));
    }
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    let absent_operand = extended(|model, x, [_, second]| {
        let held = model.in_register(x, second);
        model.require(held.eq(0));
    });
    assert!(absent_operand.unwrap_err().to_string().contains("none exists"));
    let unsaved = extended(|model, x, [first, _]| {
        let (preserved, saves) = (model.in_bank(x, first, Bank::Preserved), model.saves(ENTRY));
        model.require((preserved - saves).geq(1));
    });
    assert!(unsaved.unwrap_err().to_string().contains("none exists"));
    let unbounded = extended(|model, _, _| _ = model.variable(variable()));
    assert!(unbounded.unwrap_err().to_string().contains("bounds"));

    let within_an_instruction = allocate_placed(&mut function(), &Options::default(), |draft| {
        let p = draft.function().values.keys().next().unwrap();
        let across = draft.points().points[ENTRY].start + 2;
        draft.hold(p, std::slice::from_ref(&(across..across + 1)), Bank::Preserved);
    });
    assert!(within_an_instruction.unwrap_err().to_string().contains("within an instruction"));
}

#[test]
fn a_supplied_placement_is_emitted_and_judged() {
    let mut with_a_gap = 0;
    for seed in 0..60 {
        let case = MachineProgram::arbitrary(&mut Gen::from_size_and_seed(6, seed)).build();
        let Body::Machine(before) = &case.module.functions[0].body else { unreachable!() };
        let registers = case.registers - eggress_emit::reserved_registers(before, &Default::default());
        let (mut after, options) = (before.clone(), Options { registers, ..Options::default() });
        let report = allocate_placed(&mut after, &options, |draft| {
            for value in draft.function().values.keys().filter(|value| value.as_u32() % 3 != 0) {
                let live = draft.live(value);
                _ = draft.hold(value, &live, Bank::Volatile) || draft.hold(value, &live, Bank::Preserved);
            }
        })
        .unwrap();
        eggress_emit::frame(&mut after, &Default::default(), &Default::default()).unwrap();
        check_allocation(Some(before), &after).unwrap();
        let best = allocate(&mut before.clone(), &options).unwrap().placement.objective;
        assert!(report.model == Reduction::None && report.placement.bound <= best * (1.0 + 1e-5), "seed {seed}");
        with_a_gap += usize::from(report.placement.status == Status::Feasible);
    }
    assert!(with_a_gap > 30);
}
