//! `eggress check optimality`: what the allocator reports of tiny functions is true.

use std::path::{Path, PathBuf};

use clap::Args;
use eggress_alloc::{Allocator, Counts, Reduction, Report, Solver, Status, Weights};
use eggress_ir::machine::{self, Imm, Location, Move, Origin, Source};
use eggress_ir::target::{Effect, Opcode, Reg, RegSet};
use eggress_ir::{Body, Effort, Function, Module, Objective, Pass};
use eggress_verify::{Case, Prices, TinyProgram, cheapest_placement};

use super::{Failure, Tally, Verdict, search};
use crate::cli::options::CompileOptions;
use crate::{Error, FunctionReport, Options, Result, input, run_pass, run_passes};

/// The most statements in a generated function.
pub const PROGRAM_SIZE: usize = 4;

/// The solvers' own tolerances are near this, relative to the cost.
const TOLERANCE: f64 = 1e-5;

#[derive(Args)]
pub(crate) struct OptimalityArgs {
    /// A module of tiny functions to check, in place of generated ones
    file: Option<PathBuf>,

    /// How many functions to try
    #[arg(long, default_value_t = 500, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,

    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,

    /// Where to write a counterexample [default: optimality-S.eir]
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    out: Option<PathBuf>,

    #[command(flatten)]
    options: CompileOptions,
}

impl OptimalityArgs {
    pub fn run(self) -> Result<()> {
        let options = self.options.resolve()?;
        if options.alloc.objective != Objective::Speed || options.alloc.effort == Effort::Fast {
            return Err(Error::Usage(
                "the search knows only the costs of `--objective speed`, and needs a solver".into(),
            ));
        }
        if let Some(path) = &self.file {
            return check_file(path, &options);
        }
        match search(self.cases, self.seed, PROGRAM_SIZE, TinyProgram::build, |case| check(case, &options)) {
            Ok(tally) => tally.publish(),
            Err(found) => {
                Err(found.save(&self.out.unwrap_or_else(|| format!("optimality-{}.eir", self.seed).into()), &[]))
            }
        }
    }
}

fn check_file(path: &Path, options: &Options) -> Result<()> {
    let source = input::Source::open_any(path, &[])?;
    let mut module: Module = source.parse()?;
    run_passes(&mut module, &Pass::ALL[..Pass::Alloc as usize], options).map_err(|error| source.locate(error))?;
    let mut tally = Tally::default();
    for function in &module.functions {
        if let Some(failure) = tally.add(claims(function, options).unwrap_or_else(|verdict| verdict)) {
            return Err(Error::Failed(format!("@{} fails at {failure}", function.header.symbol)));
        }
    }
    tally.publish()
}

/// Allocates a generated machine function in every way, and tests each claim of the reports.
pub fn check(case: &Case, options: &Options) -> Verdict {
    let mut options = options.clone();
    options.alloc.registers = case.registers;
    claims(&case.module.functions[0], &options).unwrap_or_else(|verdict| verdict)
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

fn claims(function: &Function, options: &Options) -> Result<Verdict, Verdict> {
    let greedy = allocate(function, options, Allocator::Greedy, Solver::default())?;
    let other = allocate(function, options, Allocator::Ilp, Solver::Microlp)?;
    let report = allocate(function, options, Allocator::Ilp, Solver::default())?;
    let is_proved = |report: &Report| (report.model, report.placement.status) == (Reduction::Exact, Status::Optimal);
    if !is_proved(&report) {
        return Err(Verdict::Discarded(format!("reported as {} and {}", report.placement.status, report.model)));
    }
    let [cost, other_cost, greedy_cost] = [&report, &other, &greedy].map(|report| report.placement.objective);
    let agree = !is_proved(&other) || (cost - other_cost).abs() <= slack(cost);
    ensure(agree, "the solvers' agreement", || {
        format!("{} gives {cost}, and microlp {other_cost}", Solver::default())
    })?;
    ensure(cost <= greedy_cost + slack(cost), "the lead over greedy", || format!("{cost} is above {greedy_cost}"))?;

    // The placement is that of the instructions as `prepare` orders them.
    let (body, Weights { copy, load, store }) = (&mut code(function)?.clone(), options.alloc.weights);
    eggress_alloc::prepare(body, &options.alloc).map_err(|error| Verdict::Discarded(error.to_string()))?;
    let registers = options.alloc.registers - eggress_emit::reserved_registers(body);
    let cheapest = cheapest_placement(body, registers, Prices { copy, load, store }, cost + slack(cost));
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
        ("spilled", report.counts.spills > 0),
        ("needed the solver", report.placement.variables > 0),
        ("beat greedy", cost < greedy_cost - slack(cost)),
        ("had branches", body.blocks.len() > 1),
    ];
    Ok(Verdict::Passed(features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()))
}

/// Runs `alloc` and `frame`, and checks the bounds and the counts.
fn allocate(function: &Function, options: &Options, allocator: Allocator, solver: Solver) -> Result<Report, Verdict> {
    let (mut function, mut options) = (function.clone(), options.clone());
    (options.alloc.allocator, options.alloc.solver) = (allocator, solver);
    let mut report = FunctionReport::new(&function);
    let mut run = |pass, function: &mut Function| {
        run_pass(pass, function, &options, &mut report).map_err(|error| match error.is_internal() {
            true => Verdict::Failed(Failure { stage: format!("`{pass}`"), symptom: error.to_string() }),
            false => Verdict::Discarded(error.to_string()),
        })
    };
    run(Pass::Alloc, &mut function)?;
    let moves = count_moves(code(&function)?);
    run(Pass::Frame, &mut function)?;
    let allocation = report.allocation.clone().ok_or(Verdict::Discarded("already allocated".into()))?;
    for outcome in [allocation.placement, allocation.assignment] {
        ensure(outcome.bound <= outcome.objective + slack(outcome.objective), "the bound", || format!("{outcome:?}"))?;
    }
    ensure(moves == allocation.counts, "the counts", || format!("{moves:?} is reported as {:?}", allocation.counts))?;
    recount(code(&function)?, &report)?;
    Ok(allocation)
}

fn count_moves(function: &machine::Function) -> Counts {
    let moves = function.insts().filter_map(|inst| if let Imm::Moves(moves) = &inst.imm { Some(moves) } else { None });
    let moves: Vec<&Move> = moves.flatten().collect();
    let count = |counts: fn(&Move) -> bool| moves.iter().filter(|part| counts(part)).count();
    Counts {
        spills: count(|part| matches!(part.to, Location::Slot(_))),
        reloads: count(|part| matches!(part.from, Source::At(Location::Slot(_)))),
        remats: count(|part| matches!(part.from, Source::Remat(_))),
        copies: count(|part| matches!((&part.to, &part.from), (Location::Reg(_), Source::At(Location::Reg(_))))),
    }
}

/// Counts the added instructions of the final code by their opcodes, where the report goes by their origins.
fn recount(function: &machine::Function, report: &FunctionReport) -> Result<(), Verdict> {
    let added = || function.insts().filter(|inst| inst.operands.iter().all(|operand| operand.value.is_none()));
    let own = || added().filter(|inst| !matches!(inst.origin, Origin::Save | Origin::Restore | Origin::Frame));
    let with_effect = |effect| own().filter(|inst| inst.opcode.info().effect == effect).count();
    let copies = own().filter(|inst| matches!(inst.opcode, Opcode::Mv | Opcode::FmvD)).count();
    let counts =
        Counts { spills: with_effect(Effect::Store), reloads: with_effect(Effect::Load), copies, ..report.counts };
    ensure(counts == report.counts, "the counts", || format!("{counts:?} is reported as {:?}", report.counts))?;

    let preserved = RegSet::CALLEE_SAVED | RegSet::of(Reg::RA);
    let saves = added().filter(|inst| inst.origin == Origin::Save).filter_map(|inst| inst.operands[0].reg);
    let writers = function.insts().filter(|inst| inst.origin != Origin::Restore);
    let writers = writers.filter(|inst| !matches!(inst.opcode, Opcode::Receive | Opcode::Ret | Opcode::Tail));
    let written = writers.flat_map(|inst| {
        inst.operands.iter().filter(|def| def.is_def()).filter_map(|def| def.reg).chain(inst.clobbers.iter())
    });
    let (saved, written) = (saves.collect::<RegSet>(), written.collect::<RegSet>() & preserved);
    ensure(saved == report.frame.saved && (saved - written).is_empty(), "the saves", || {
        format!("the code saves {saved:?} and writes {written:?}, and the report says {:?}", report.frame.saved)
    })
}
