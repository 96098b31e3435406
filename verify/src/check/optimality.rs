//! Optimality: what the allocator reports of tiny functions is true.

use eggress_ir::machine::{self, Imm, Location, Move, Origin, Source};
use eggress_ir::target::{Effect, Opcode, Reg, RegSet};
use eggress_ir::{Body, Function, Module, Pass};

use super::{Added, Allocation, Compiler, Failure, Figures, Method, Verdict};
use crate::cheapest_placement;

/// The most statements in a generated function.
pub const PROGRAM_SIZE: usize = 4;

/// The solvers' own tolerances are near this, relative to the cost.
const TOLERANCE: f64 = 1e-5;

/// Allocates a machine function in every way, and tests each claim of the reports.
pub fn check(function: &Function, compiler: &impl Compiler) -> Verdict {
    claims(function, compiler).unwrap_or_else(|verdict| verdict)
}

fn ensure(holds: bool, claim: &str, symptom: impl FnOnce() -> String) -> Result<(), Verdict> {
    if holds { Ok(()) } else { Err(Verdict::Failed(Failure { stage: claim.into(), symptom: symptom() })) }
}

fn slack(cost: f64) -> f64 {
    TOLERANCE * cost.abs().max(1.0)
}

fn code(function: &Function) -> Result<&machine::Function, Verdict> {
    match &function.body {
        Body::Machine(body) => Ok(body),
        Body::Typed(_) => Err(Verdict::Discarded("not machine code".into())),
    }
}

fn claims(function: &Function, compiler: &impl Compiler) -> Result<Verdict, Verdict> {
    let greedy = allocate(function, compiler, Method::Greedy)?;
    let other = allocate(function, compiler, Method::Microlp)?;
    let report = allocate(function, compiler, compiler.usual_solver())?;
    if let Some(words) = &report.unproved {
        return Err(Verdict::Discarded(format!("reported as {words}")));
    }
    let [cost, other_cost, greedy_cost] = [&report, &other, &greedy].map(|report| report.placement.objective);
    let agree = other.unproved.is_some() || (cost - other_cost).abs() <= slack(cost);
    ensure(agree, "the solvers' agreement", || {
        format!("{} gives {cost}, and microlp {other_cost}", compiler.usual_solver())
    })?;
    ensure(cost <= greedy_cost + slack(cost), "the lead over greedy", || format!("{cost} is above {greedy_cost}"))?;

    let body = code(function)?;
    let registers = compiler.allocatable(body, &function.header.attributes);
    let cheapest = cheapest_placement(body, registers, compiler.prices(), cost + slack(cost));
    let cheapest = cheapest.map_err(|too_large| Verdict::Discarded(too_large.to_string()))?;
    ensure(
        cheapest.is_some_and(|cheapest| cheapest >= cost - slack(cost)),
        "the exhaustive search",
        || match cheapest {
            Some(cheapest) => format!("a placement costs {cheapest}, and {cost} is called optimal"),
            None => format!("no placement is as cheap as the reported {cost}"),
        },
    )?;
    let features = [
        ("spilled", report.added.spills > 0),
        ("needed the solver", report.placement.variables > 0),
        ("beat greedy", cost < greedy_cost - slack(cost)),
        ("had branches", body.blocks.len() > 1),
    ];
    Ok(Verdict::Passed(features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()))
}

/// Runs `alloc` and `frame`, and checks the bounds and the counts.
fn allocate<C: Compiler>(function: &Function, compiler: &C, method: Method) -> Result<Allocation, Verdict> {
    let mut module = Module { target: function.body.target(), functions: vec![function.clone()], ..Module::default() };
    let mut reports = [C::new_report(function)];
    let mut run = |pass, module: &mut Module| {
        compiler.run(pass, module, &mut reports, &|_| method).map_err(|error| match C::refusal(&error) {
            Some(_) => Verdict::Discarded(error.to_string()),
            None => Verdict::Failed(Failure { stage: format!("`{pass}`"), symptom: error.to_string() }),
        })
    };
    run(Pass::Alloc, &mut module)?;
    let moves = count_moves(code(&module.functions[0])?);
    run(Pass::Frame, &mut module)?;
    let figures = C::figures(&reports[0]);
    let allocation = figures.allocation.clone().ok_or(Verdict::Discarded("already allocated".into()))?;
    for outcome in [allocation.placement, allocation.assignment] {
        ensure(outcome.bound <= outcome.objective + slack(outcome.objective), "the bound", || format!("{outcome:?}"))?;
    }
    ensure(moves == allocation.added, "the counts", || format!("{moves:?} is reported as {:?}", allocation.added))?;
    recount(code(&module.functions[0])?, &figures)?;
    Ok(allocation)
}

fn count_moves(function: &machine::Function) -> Added {
    let moves = function.insts().filter_map(|inst| if let Imm::Moves(moves) = &inst.imm { Some(moves) } else { None });
    let moves: Vec<&Move> = moves.flatten().collect();
    let count = |counts: fn(&Move) -> bool| moves.iter().filter(|part| counts(part)).count();
    Added {
        spills: count(|part| matches!(part.to, Location::Slot(_))),
        reloads: count(|part| matches!(part.from, Source::At(Location::Slot(_)))),
        remats: count(|part| matches!(part.from, Source::Remat(_))),
        copies: count(|part| matches!((&part.to, &part.from), (Location::Reg(_), Source::At(Location::Reg(_))))),
    }
}

/// Added the added instructions of the final code by their opcodes, where the report goes by their origins.
fn recount(function: &machine::Function, report: &Figures) -> Result<(), Verdict> {
    let added = || function.insts().filter(|inst| inst.operands.iter().all(|operand| operand.value.is_none()));
    let own = || added().filter(|inst| !matches!(inst.origin, Origin::Save | Origin::Restore | Origin::Frame));
    let with_effect = |effect| own().filter(|inst| inst.opcode.info().effect == effect).count();
    let copies = own().filter(|inst| matches!(inst.opcode, Opcode::Mv | Opcode::FmvS | Opcode::FmvD)).count();
    let counts =
        Added { spills: with_effect(Effect::Store), reloads: with_effect(Effect::Load), copies, ..report.added };
    ensure(counts == report.added, "the counts", || format!("{counts:?} is reported as {:?}", report.added))?;

    let preserved = function.target.callee_saved() | RegSet::of(Reg::RA);
    let saves = added().filter(|inst| inst.origin == Origin::Save).filter_map(|inst| inst.operands[0].reg);
    let writers = function.insts().filter(|inst| inst.origin != Origin::Restore);
    let writers = writers.filter(|inst| !matches!(inst.opcode, Opcode::Receive | Opcode::Ret | Opcode::Tail));
    let written = writers.flat_map(|inst| {
        inst.operands.iter().filter(|def| def.is_def()).filter_map(|def| def.reg).chain(inst.clobbers.iter())
    });
    let (saved, written) = (saves.collect::<RegSet>(), written.collect::<RegSet>() & preserved);
    ensure(saved == report.saved && (saved - written).is_empty(), "the saves", || {
        format!("the code saves {saved:?} and writes {written:?}, and the report says {:?}", report.saved)
    })
}
