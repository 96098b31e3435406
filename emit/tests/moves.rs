//! Random parallel moves, up to every register being taken, in near and far frames of every target. The checker is the oracle.

mod common;

use std::fmt::Write;

use eggress_ir::Objective;
use eggress_ir::machine::Origin;
use eggress_ir::target::{Class, Extension, Reg, RegSet, Target, Transfers};
use quickcheck::{Arbitrary, Gen};

const CASES: u64 = 600;

fn below(random: &mut Gen, bound: usize) -> usize {
    usize::arbitrary(random) % bound
}

/// A function that fills registers and slots, moves the values about, and then uses each where it should be.
fn shuffle(target: Target, random: &mut Gen) -> String {
    let has_floats = target.has(Extension::F);
    let class = if has_floats { *random.choose(Class::ALL).unwrap() } else { Class::Int };
    let Transfers { load, store: consume, .. } = target.transfers(class);
    let produce = format!("{load} zero, 0");
    let constant = if class == Class::Int { "li 77" } else { "fmv.w.x zero" };
    let mut regs: Vec<Reg> = (target.allocatable() & RegSet::of_class(class)).iter().collect();
    if bool::arbitrary(random) {
        regs.truncate(1 + below(random, regs.len()));
    }
    // Enough slots to push some past twelve bits, now and then.
    let slots = *random.choose(&[0, 1, 3, 9, 300, 600]).unwrap();
    let places: Vec<String> =
        regs.iter().map(Reg::to_string).chain((0..slots).map(|slot| format!("${slot}"))).collect();
    let (count, first) = (places.len(), regs[0]);
    // A float elsewhere in the function keeps the frame pass from knowing that a slot holds an integer.
    let float = count + usize::from(class == Class::Int);
    let floats = if has_floats { format!(" floats(%{float})") } else { String::new() };
    let mut text = format!("values({}){floats}\n", count + 2);
    for slot in 0..slots {
        let bytes = if bool::arbitrary(random) { 8 } else { target.register_bytes(class) };
        writeln!(text, "${slot} = slot spill size({bytes}) align({bytes})").unwrap();
    }
    for (value, place) in places.iter().enumerate().rev() {
        match regs.get(value) {
            Some(reg) => writeln!(text, "%{value}:{reg} = {produce}"),
            None => writeln!(text, "%{value}:{first} = {produce}\nmoves {place} <- {first}"),
        }
        .unwrap();
    }
    // A permutation, with some sources then repeated or replaced by the constant, which is value `count`.
    let mut sources: Vec<usize> = (0..count).collect();
    (1..count).for_each(|index| sources.swap(index, below(random, index + 1)));
    for _ in 0..below(random, 4) {
        let from = if bool::arbitrary(random) { count } else { below(random, count) };
        sources[below(random, count)] = from;
    }
    let part = |(to, &from): (&String, &usize)| match places.get(from) {
        Some(from) => format!("{to} <- {from}"),
        None => format!("{to} <- (%{count} = {constant})"),
    };
    writeln!(text, "moves {}", places.iter().zip(&sources).map(part).collect::<Vec<_>>().join(", ")).unwrap();
    for (index, (place, value)) in places.iter().zip(sources).enumerate() {
        match regs.get(index) {
            Some(reg) => writeln!(text, "{consume} %{value}:{reg}, zero, 0"),
            None => writeln!(text, "moves {first} <- {place}\n{consume} %{value}:{first}, zero, 0"),
        }
        .unwrap();
    }
    text + "ret"
}

#[test]
fn every_value_arrives() {
    let mut borrowed = 0;
    for seed in 0..CASES {
        let line = common::TARGETS[seed as usize % common::TARGETS.len()];
        let target = common::allocated(line, "", "values(0)\nret").1.target;
        let body = shuffle(target, &mut Gen::from_size_and_seed(100, seed));
        let (_, function) = common::checked_frame(common::allocated(line, "", &body), Objective::Speed);
        let borrows = function.insts().any(|inst| inst.origin == Origin::Frame && inst.opcode.access_bytes().is_some());
        borrowed += u64::from(borrows);
    }
    assert!(borrowed > CASES / 10, "only {borrowed} cases ran out of registers");
}
