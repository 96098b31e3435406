//! Each kind of fault is injected into the pipeline, and must be caught with a small counterexample.

use std::sync::Arc;

use eggress::alloc::{self, Allocator};
use eggress::check::{Counterexample, Tally, Verdict, equivalence, optimality, search};
use eggress::ir::machine::{Constraint, Function, Imm, Inst, Location, Origin, Role};
use eggress::ir::target::{Class, Opcode, Reg, RegSet};
use eggress::ir::typed::{self, Op};
use eggress::ir::{Body, Module, Pass};
use eggress::verify::{Case, Dice, Inputs, MachineProgram, Oracle, TinyProgram, TypedProgram, check_allocation};
use eggress::{FunctionReport, Options, emit, run_pass};
use quickcheck::{Arbitrary, Gen};

use crate::{machine_code, passed, verdict};

const CASES: u64 = 5000;
const SIZE: usize = 8;
/// Shrinking can stop at a nest of loops that makes the fault show, each of whose edges takes a jump.
const SMALL: usize = 30;

fn assert_caught(outcome: Result<Tally, Box<Counterexample>>) -> Counterexample {
    let found = *outcome.expect_err("the fault was not caught");
    assert!(found.case.instructions() <= SMALL, "it did not shrink:\n{}", found.case.module);
    found
}

enum Fault<'a> {
    /// The allocator sees each instruction with a constraint taken away.
    Overlooked(fn(&mut Inst)),
    AfterAlloc(fn(&mut Function)),
    AfterFrame(&'a (dyn Fn(&mut Function) + Sync)),
}

fn insts(function: &mut Function) -> impl Iterator<Item = &mut Inst> {
    function.blocks.values_mut().flat_map(|block| &mut block.insts)
}

/// The case after `alloc` and `frame`, with the fault and without the pipeline's own check.
fn compiled_with(fault: &Fault, case: &Case) -> Module {
    let mut module = case.module.clone();
    let function = &mut module.functions[0];
    [Pass::Alloc, Pass::Frame].into_iter().for_each(|pass| function.header.passes.insert(pass));
    let attributes = function.header.attributes.clone();
    let body = machine_code(function);
    let (mut original, registers) = (body.clone(), case.registers - emit::reserved_registers(body, &attributes));
    if let Fault::Overlooked(weaken) = fault {
        insts(body).for_each(weaken);
    }
    alloc::allocate(body, &alloc::Options { allocator: Allocator::Greedy, registers, ..Default::default() }).unwrap();
    let stays = |inst: &&mut Inst| inst.opcode != Opcode::Moves && !inst.is_rematerialisable();
    for (inst, original) in insts(body).filter(stays).zip(insts(&mut original).filter(stays)) {
        inst.clobbers = original.clobbers;
        for (operand, original) in inst.operands.iter_mut().zip(&original.operands) {
            (operand.role, operand.constraint) = (original.role, original.constraint);
        }
    }
    if let Fault::AfterAlloc(damage) = fault {
        damage(body);
    }
    emit::frame(body, &attributes, &emit::Options::default()).unwrap();
    if let Fault::AfterFrame(damage) = fault {
        damage(body);
    }
    module
}

fn by_checker(case: &Case, mut compiled: Module) -> Verdict {
    let mut source = case.module.clone();
    let before = machine_code(&mut source.functions[0]);
    verdict("the checker", check_allocation(Some(before), machine_code(&mut compiled.functions[0])))
}

fn by_simulator(case: &Case, compiled: &Module) -> Verdict {
    let oracle = Oracle::new(&case.module, 0, Inputs { seed: case.seed, pointers: false }).unwrap();
    verdict("the simulator", oracle.check(compiled))
}

/// The checker and the simulator must each find the fault alone.
fn assert_both_catch(fault: &Fault) {
    let build = MachineProgram::build;
    assert_caught(search(CASES, 5, SIZE, build, |case| by_checker(case, compiled_with(fault, case))));
    assert_caught(search(CASES, 5, SIZE, build, |case| by_simulator(case, &compiled_with(fault, case))));
}

fn drop_first(function: &mut Function, origin: Origin) {
    let holding = function
        .blocks
        .values_mut()
        .find_map(|block| block.insts.iter().position(|inst| inst.origin == origin).map(|index| (block, index)));
    if let Some((block, index)) = holding {
        block.insts.remove(index);
    }
}

#[test]
fn a_dropped_reload_spill_save_or_restore() {
    for origin in [Origin::Reload, Origin::Spill, Origin::Save, Origin::Restore] {
        assert_both_catch(&Fault::AfterFrame(&|function| drop_first(function, origin)));
    }
}

#[test]
fn a_broken_tie() {
    assert_both_catch(&Fault::Overlooked(|inst| {
        let tied = inst.operands.iter_mut().filter(|operand| matches!(operand.constraint, Constraint::Tied(_)));
        tied.for_each(|operand| operand.constraint = Constraint::Any);
    }));
}

#[test]
fn an_ignored_early_clobber() {
    assert_both_catch(&Fault::Overlooked(|inst| {
        let early = inst.operands.iter_mut().filter(|operand| operand.role == Role::EarlyDef);
        early.filter(|_| matches!(inst.imm, Imm::Asm(_))).for_each(|operand| operand.role = Role::Def);
    }));
}

#[test]
fn an_ignored_clobber_across_a_call() {
    assert_both_catch(&Fault::Overlooked(|inst| {
        if inst.opcode == Opcode::Call {
            inst.clobbers = inst.clobbers & RegSet::of(Reg::RA);
        }
    }));
}

#[test]
fn two_live_values_in_one_register() {
    assert_both_catch(&Fault::AfterFrame(&|function| {
        let operands = || function.insts().flat_map(|inst| &inst.operands).filter(|operand| operand.value.is_some());
        let fixed: RegSet = operands()
            .filter(|operand| operand.constraint != Constraint::Any)
            .flat_map(|operand| operand.reg)
            .collect();
        let used: RegSet = operands().flat_map(|operand| operand.reg).collect();
        let free: Vec<Reg> = ((used - fixed) & RegSet::of_class(Class::Int) & RegSet::CALLER_SAVED).iter().collect();
        if let [kept, merged, ..] = free[..] {
            let operands = insts(function).flat_map(|inst| &mut inst.operands);
            operands.filter(|operand| operand.reg == Some(merged)).for_each(|operand| operand.reg = Some(kept));
        }
    }));
}

#[test]
fn two_live_values_in_one_slot() {
    assert_both_catch(&Fault::AfterFrame(&|function| {
        let mut accesses = insts(function).filter(|inst| matches!(inst.origin, Origin::Spill | Origin::Reload));
        if let Some(first) = accesses.next() {
            accesses.for_each(|inst| inst.imm = first.imm.clone());
        }
    }));
}

#[test]
fn a_swapped_parallel_move() {
    assert_both_catch(&Fault::AfterAlloc(|function| {
        for inst in insts(function) {
            if let Imm::Moves(moves) = &mut inst.imm
                && let [first, second, ..] = &mut moves[..]
                && matches!((first.to, second.to), (Location::Reg(a), Location::Reg(b)) if a.class() == b.class())
            {
                std::mem::swap(&mut first.to, &mut second.to);
            }
        }
    }));
}

/// Drops, repeats or moves one instruction, or changes one register or offset.
fn mutate(function: &mut Function, dice: &mut Dice) {
    let blocks: Vec<_> = function.blocks.keys().collect();
    let insts = &mut function.blocks[dice.choose(&blocks)].insts;
    let (index, last) = (dice.below(insts.len() as u64) as usize, insts.len() - 1);
    let inst = &mut insts[index];
    match (dice.below(5), &mut inst.imm) {
        (0, _) if index < last => drop(insts.remove(index)),
        (1, _) if index < last => insts.extend_from_within(index..=index),
        (2, _) if index + 1 < last => insts.swap(index, index + 1),
        (3, Imm::Int(offset)) => *offset += dice.choose(&[-16, -8, 8, 16]),
        _ => {
            let chosen = dice.below(inst.operands.len().max(1) as u64) as usize;
            if let Some(reg) = inst.operands.get_mut(chosen).and_then(|operand| operand.reg.as_mut()) {
                *reg = Reg::new(reg.class(), dice.below(32) as u8);
            }
        }
    }
    if insts.len() > last + 1 {
        insts[index..].rotate_right(1);
    }
}

#[test]
fn the_checker_accepts_no_mutant_that_the_simulator_rejects() {
    let test = |case: &Case| {
        let right = compiled_with(&Fault::AfterFrame(&|_| ()), case);
        let (mut dice, mut features) = (Dice::new(case.seed), Vec::new());
        for _ in 0..30 {
            let mut mutant = right.clone();
            mutate(machine_code(&mut mutant.functions[0]), &mut dice);
            if mutant != right && matches!(by_checker(case, mutant.clone()), Verdict::Passed(_)) {
                if let Verdict::Failed(failure) = by_simulator(case, &mutant) {
                    return verdict("a mutant", Err(format!("{failure}\n{mutant}")));
                }
                features = vec!["had a harmless mutant"];
            }
        }
        Verdict::Passed(features)
    };
    let tally = passed(search(2000, 6, 12, MachineProgram::build, test));
    assert!(tally.share("had a harmless mutant") > 0.3, "{tally}");
}

/// `check equivalence` must blame `pass`, when `damage` comes before it or after it.
fn assert_equivalence_blames(pass: Pass, before: bool, options: &Options, damage: fn(&mut Body)) {
    let run = |current, function: &mut eggress::ir::Function, options: &Options, report: &mut FunctionReport| {
        if current == pass && before {
            damage(&mut function.body);
        }
        // Other passes use the rules too, and must not meet an unsound one.
        let usual = Options::default();
        run_pass(current, function, if current == pass { options } else { &usual }, report)?;
        if current == pass && !before {
            damage(&mut function.body);
        }
        Ok(())
    };
    let found =
        assert_caught(search(CASES, 7, SIZE, TypedProgram::build, |case| equivalence::check(case, options, &run)));
    assert_eq!(found.failure.stage, format!("`{pass}`"), "{}", found.failure);
}

#[test]
fn a_missing_sign_extension() {
    assert_equivalence_blames(Pass::Select, false, &Options::default(), |body| {
        let Body::Machine(function) = body else { return };
        let extensions = insts(function).filter(|inst| (inst.opcode, &inst.imm) == (Opcode::Addiw, &Imm::Int(0)));
        extensions.for_each(|inst| inst.opcode = Opcode::Addi);
    });
}

#[test]
fn an_unsound_rewrite() {
    let mut options = Options::default();
    options.rewrite.rules = eggress::rewrite::parse_rules("lax: (or ?x ?y) => ?x").unwrap();
    assert_equivalence_blames(Pass::Optimize, true, &options, |_| ());
}

#[test]
fn a_promoted_escaping_slot() {
    // Calls get the address of a copy of each slot, so promotion does not see the slot itself escape.
    assert_equivalence_blames(Pass::Promote, true, &Options::default(), |body| {
        let Body::Typed(function) = body else { return };
        let slot =
            |inst: &typed::Inst| if let Op::SlotAddress(slot) = inst.op { Some((inst.results[0], slot)) } else { None };
        let addresses: Vec<_> = function.insts().filter_map(slot).collect();
        for (address, slot) in addresses {
            let (copy, decoy) =
                (function.slots.push(function.slots[slot]), function.values.push(eggress::ir::Type::I64));
            function.blocks[eggress::ir::ENTRY].insts.insert(0, typed::Inst::new(Op::SlotAddress(copy), &[], &[decoy]));
            let calls =
                function.blocks.values_mut().flat_map(|block| &mut block.insts).filter(|inst| inst.op.call().is_some());
            calls.flat_map(|call| &mut call.args).filter(|arg| **arg == address).for_each(|arg| *arg = decoy);
        }
    });
}

#[test]
fn a_fault_in_the_assembly_text() {
    let compile = |module| {
        let compiled = eggress::compile(module, &Options::new(Default::default(), eggress::ir::Effort::Fast)).unwrap();
        Ok(String::from_utf8(compiled.assembly).unwrap().replace("\txor\t", "\tor\t").into_bytes())
    };
    let source = b"func @test(%x: i64) -> i64 { %y = or %x, 0x12345 \n %z = xor %y, 0x54321 \n return %z }";
    let verdict = eggress::verify::check::emulation::check(&eggress::ir::text::parse(source).unwrap(), 0, 0, &compile);
    assert!(matches!(&verdict, Verdict::Failed(failure) if failure.stage == "QEMU"), "{verdict:?}");
}

#[test]
fn a_heuristic_that_calls_itself_optimal() {
    let boast = |function: &mut Function, options: &alloc::Options| {
        let mut report =
            alloc::allocate(function, &alloc::Options { allocator: Allocator::Greedy, ..options.clone() })?;
        (report.model, report.placement.status) = (alloc::Reduction::Exact, alloc::Status::Optimal);
        Ok(report)
    };
    let options = Options { allocate: Arc::new(boast), ..Options::default() };
    let check = |case: &Case| optimality::check(case, &options);
    let found = assert_caught(search(CASES, 8, optimality::PROGRAM_SIZE, TinyProgram::build, check));
    assert!(found.failure.symptom.contains("is called optimal"), "{}", found.failure);
}

#[test]
fn a_false_bound_on_a_function_too_large_to_search() {
    // As if a restriction of the model had been taken for a relaxation: the bound is that of a costlier placement.
    let boast = |function: &mut Function, options: &alloc::Options| {
        if function.insts().count() <= 40 || options.model == alloc::Model::Exact {
            return alloc::allocate(function, options);
        }
        let mut report =
            alloc::allocate(function, &alloc::Options { allocator: Allocator::Greedy, ..options.clone() })?;
        report.placement.bound = report.placement.objective;
        Ok(report)
    };
    let options = Options { allocate: Arc::new(boast), ..Options::default() };
    let is_caught = |seed| {
        let case =
            MachineProgram::arbitrary(&mut Gen::from_size_and_seed(optimality::LARGE_PROGRAM_SIZE, seed)).build();
        matches!(optimality::check(&case, &options), Verdict::Failed(failure) if failure.stage == "the bound")
    };
    assert!((0..10).any(is_caught));
}
