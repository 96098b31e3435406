//! Optimality: what the allocator reports is true.
//!
//! A tiny function's cheapest placement comes from an exhaustive search. A larger one is solved again on the unreduced
//! model, and no placement from any method may cost less than any method's bound.

use eggress_ir::machine::{self, Imm, Location, Move, Origin, Source};
use eggress_ir::target::{Effect, Opcode, Reg, RegSet};
use eggress_ir::{Body, Function, Module, Pass};

use super::{Added, Allocation, Compiler, Failure, Figures, Method, Verdict};
use crate::cheapest_placement;

/// The most statements in a generated tiny function, and in a large one.
pub const PROGRAM_SIZE: usize = 4;
/// The most statements in a program that is too large to search.
pub const LARGE_PROGRAM_SIZE: usize = 14;

/// The exhaustive search and microlp are tried on functions of up to this many instructions.
const SMALL: usize = 40;

/// Emitted code within this share of the objective counts as matching it.
const MATCHING: f64 = 0.05;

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
    let body = code(function)?;
    let is_small = body.insts().count() <= SMALL;
    let methods = [compiler.usual_solver(), Method::Greedy, Method::Unreduced, Method::Microlp];
    let run = |&method: &Method| Ok((method, allocate(function, compiler, method)?));
    let runs: Vec<_> = methods[..3 + usize::from(is_small)].iter().map(run).collect::<Result<_, Verdict>>()?;
    let [(report, emitted), (greedy, _), (unreduced, _)] = [0, 1, 2].map(|index| &runs[index].1);
    let (cost, greedy_cost) = (report.placement.objective, greedy.placement.objective);

    let was_searched = is_small && search(function, compiler, report)?;
    for (method, (claim, _)) in &runs {
        for (other, (found, _)) in &runs {
            let (bound, objective) = (claimed_bound(claim), found.placement.objective);
            ensure(bound <= objective + slack(objective), "the bound", || {
                format!("{method} claims that nothing costs less than {bound}, and {other} finds {objective}")
            })?;
        }
    }
    ensure(cost <= greedy_cost + slack(cost), "the lead over greedy", || format!("{cost} is above {greedy_cost}"))?;

    let features = [
        ("spilled", report.added.spills > 0),
        ("needed the solver", report.placement.variables > 0),
        ("beat greedy", cost < greedy_cost - slack(cost)),
        ("had branches", body.blocks.len() > 1),
        ("were searched exhaustively", was_searched),
        ("were reduced", report.placement.variables < unreduced.placement.variables),
        ("were proved optimal", report.is_optimal),
        ("were proved optimal unreduced", unreduced.is_optimal),
        (
            "emitted within 5% of the objective",
            emitted.is_some_and(|emitted| (emitted - cost).abs() <= MATCHING * cost),
        ),
    ];
    Ok(Verdict::Passed(features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()))
}

/// To call a placement optimal is to claim its cost as a bound.
fn claimed_bound(report: &Allocation) -> f64 {
    if report.is_optimal { report.placement.objective } else { report.placement.bound }
}

/// Holds a report against the cheapest placement. Returns whether the search could find that.
fn search(function: &Function, compiler: &impl Compiler, report: &Allocation) -> Result<bool, Verdict> {
    let (body, cost, bound) = (code(function)?, report.placement.objective, claimed_bound(report));
    let registers = compiler.allocatable(body, &function.header.attributes);
    let Ok(cheapest) = cheapest_placement(body, registers, compiler.prices(body), cost + slack(cost)) else {
        return Ok(false);
    };
    let holds = cheapest.is_some_and(|cheapest| cheapest >= bound - slack(bound));
    ensure(holds, "the exhaustive search", || match cheapest {
        Some(cheapest) if report.is_optimal => format!("a placement costs {cheapest}, and {cost} is called optimal"),
        Some(cheapest) => format!("a placement costs {cheapest}, and {bound} is called a bound"),
        None => format!("no placement is as cheap as the reported {cost}"),
    })?;
    Ok(true)
}

/// Runs `alloc` and `frame`, and checks the bounds and the counts. Also returns the emitted cost.
fn allocate<C: Compiler>(
    function: &Function,
    compiler: &C,
    method: Method,
) -> Result<(Allocation, Option<f64>), Verdict> {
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
    Ok((allocation, figures.emitted))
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

/// Counts the added instructions of the final code by their opcodes, where the report goes by their origins.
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
