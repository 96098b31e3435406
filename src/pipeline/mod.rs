//! The pipeline. It is the only place where the stages meet.

mod callees;
mod explain;
mod options;
mod profile;
mod report;
mod vectors;
mod warnings;

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use eggress_ir::target::RegSet;
use eggress_ir::{Body, Effort, Function, Header, Module, Pass, machine, validate};
use rayon::prelude::*;

pub(crate) use callees::callees_first;
pub use explain::explain;
pub use options::{Allocate, Options, OwnPass, Transform, When};
pub use profile::Profiling;
pub use report::{FunctionReport, Report};
pub use warnings::{ForbiddenCall, Warning};

use crate::{Cause, Error, Result};

/// What [`compile`] gives.
pub struct Compiled {
    /// The module after the last pass.
    pub module: Module,
    /// The module's assembly.
    pub assembly: Vec<u8>,
    /// What the passes found.
    pub report: Report,
}

/// Compiles a module to assembly, from whatever stage each of its functions has reached.
///
/// Functions compile in parallel, on the current rayon pool. The assembly is the same for any number of threads.
pub fn compile(mut module: Module, options: &Options) -> Result<Compiled> {
    let report = run_passes(&mut module, Pass::ALL, options)?;
    Ok(Compiled { assembly: assembly(&module, options)?, module, report })
}

/// Runs passes over a whole module. It fails in the same way for any number of threads.
pub fn run_passes(module: &mut Module, passes: &[Pass], options: &Options) -> Result<Report> {
    let warnings = options.profiling.prepare(module)?;
    if passes.contains(&Pass::Expand) && options.pool_globals && !options.emit.data_sections {
        eggress_rewrite::pool_globals(module);
    }
    if passes.contains(&Pass::Abi) {
        module.globals.iter_mut().for_each(eggress_rewrite::lower_global);
    }
    let mut reports: Vec<_> = module.functions.iter().map(FunctionReport::new).collect();
    warnings.into_iter().for_each(|(function, warning)| reports[function].warnings.push(warning));
    let (early, late) = passes.split_at(passes.iter().position(|&pass| pass == Pass::Alloc).unwrap_or(passes.len()));
    run_in_parallel(module.functions.iter_mut().zip(&mut reports), early, options)?;
    if !late.is_empty() {
        callees_first(module, options, |module, round| {
            let all = module.functions.iter_mut().zip(&mut reports).enumerate();
            run_in_parallel(all.filter(|job| round.binary_search(&job.0).is_ok()).map(|job| job.1), late, options)
        })?;
    }
    if passes.contains(&Pass::Frame) {
        check_calls(module, &reports)?;
    }
    Ok(Report { functions: reports, trusted_rules: options.rewrite.trusted.clone() })
}

/// Of several failures, it reports that of the first function.
fn run_in_parallel<'m>(
    jobs: impl Iterator<Item = (&'m mut Function, &'m mut FunctionReport)>,
    passes: &[Pass],
    options: &Options,
) -> Result<()> {
    // The largest functions start first, so that none is left to run alone at the end.
    let mut queue: Vec<_> = jobs.enumerate().collect();
    queue.sort_by_cached_key(|(_, (function, _))| Reverse(instruction_count(function)));
    let failures = queue.into_iter().par_bridge().filter_map(|(index, (function, report))| {
        Some((index, passes.iter().try_for_each(|&pass| run_pass(pass, function, options, report)).err()?))
    });
    failures.min_by_key(|failure| failure.0).map_or(Ok(()), |failure| Err(failure.1))
}

fn check_calls(module: &Module, reports: &[FunctionReport]) -> Result<()> {
    eggress_verify::check_calls(module).map_err(|hidden| {
        let function = hidden.caller.clone();
        let is_ours = reports.iter().any(|report| report.name == function && report.allocation.is_some());

        Error::Pass { function, pass: Pass::Frame, cause: Box::new(Cause::rejection(is_ours, hidden)) }
    })
}

/// Runs one pass, unless the function has been through it. Use one `report` for all the passes of a function.
///
/// It sees only this function, so calls keep their clobber sets. After an error the function is in no particular state.
pub fn run_pass(pass: Pass, function: &mut Function, options: &Options, report: &mut FunctionReport) -> Result<()> {
    if function.header.passes.covers(pass) {
        return Ok(());
    }
    let start = Instant::now();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        check_order(pass, function)?;
        run_own(When::Before(pass), function, options)?;
        transform(pass, function, options, report)?;
        function.header.passes.insert(pass);
        run_own(When::After(pass), function, options)?;
        if options.validate { Ok(validate::function(function)?) } else { Ok(()) }
    }));
    report.times.push((pass, start.elapsed()));
    let failure = |cause| Error::Pass { function: function.header.symbol.clone(), pass, cause: Box::new(cause) };
    outcome.unwrap_or(Err(Cause::Panic)).map_err(failure)
}

/// Later passes trust their input, so what yours leave is always validated.
fn run_own(now: When, function: &mut Function, options: &Options) -> Result<(), Cause> {
    for own in options.passes.iter().filter(|own| own.when == now) {
        let failure = |cause| Cause::Own { name: own.name.clone(), cause };
        (own.run)(function).map_err(failure)?;
        validate::function(function).map_err(|error| failure(error.into()))?;
    }
    Ok(())
}

/// What each pass does.
fn transform(pass: Pass, function: &mut Function, options: &Options, report: &mut FunctionReport) -> Result<(), Cause> {
    match (pass, &mut function.body) {
        (Pass::Schedule, Body::Machine(_)) if options.alloc.effort == Effort::Fast => {}
        (Pass::Schedule, Body::Machine(body)) => {
            eggress_schedule::prepare(body, options.alloc.objective);
            apply_order(&eggress_schedule::fit_vectors(body, options.alloc.registers), body)?;
            if options.schedule.for_pipeline {
                let registers = allocatable(body, &function.header, options);
                for hoist in eggress_schedule::hoist(body, registers, &options.schedule) {
                    eggress_verify::check_hoist(body, &hoist).map_err(|violation| Cause::rejection(true, violation))?;
                    hoist.apply(body);
                }
                let scheduled = eggress_schedule::schedule(body, registers, &options.schedule)?;
                apply_order(&scheduled.order, body)?;
                report.schedule = scheduled.bounds;
            }
        }
        (Pass::Alloc, Body::Machine(body)) => {
            report.instructions = body.insts().count();
            let vectors = vectors::allocate(body, &function.header, options)?;
            report.vectors = vectors.as_ref().map(|vectors| vectors.placement);
            report.selected = Some(body.clone());
            let alloc = allocator_options(body, &function.header, options);
            let mut allocation = (options.allocate)(body, &alloc)?;
            vectors.into_iter().for_each(|vectors| allocation.add(vectors));
            report.allocation = Some(allocation);
        }
        (Pass::Frame, Body::Machine(body)) => {
            let alloc = allocator_options(body, &function.header, options);
            report.frame = eggress_emit::frame(body, &function.header.attributes, &options.emit)?;
            report.count_origins(body);
            let before = report.selected.as_ref().filter(|_| alloc.effort != Effort::Fast);
            // That objective is counted on the transfers themselves.
            let of_vectors = report.vectors.map_or(0.0, |vectors| vectors.objective);
            report.emitted = before.map(|before| eggress_alloc::emitted_cost(before, body, &alloc) + of_vectors);
            report.warnings.extend(warnings::find(&function.header, body, report.frame.bytes)?);
            let selected = report.selected.take();
            let rejection = |violation| Cause::rejection(selected.is_some(), violation);
            eggress_verify::check_allocation(selected.as_ref(), body).map_err(rejection)?;
            if let Some(interval) = function.header.attributes.probe_interval {
                eggress_verify::check_probes(body, interval).map_err(rejection)?;
            }
        }
        (Pass::Reorder, Body::Machine(_)) if !options.schedule.for_pipeline => {}
        (Pass::Reorder, Body::Machine(body)) => apply_order(&eggress_schedule::reorder(body, &options.schedule), body)?,
        _ => eggress_rewrite::run(pass, function, &options.rewrite, &mut report.rewriting)?,
    }
    Ok(())
}

fn allocator_options(body: &machine::Function, header: &Header, options: &Options) -> eggress_alloc::Options {
    let registers = allocatable(body, header, options);
    eggress_alloc::Options { registers, weights: options.weights(body), ..options.alloc.clone() }
}

fn allocatable(body: &machine::Function, header: &Header, options: &Options) -> RegSet {
    options.alloc.registers - eggress_emit::reserved_registers(body, &header.attributes)
}

fn apply_order(order: &machine::Order, body: &mut machine::Function) -> Result<(), Cause> {
    eggress_verify::check_order(body, order).map_err(|violation| Cause::rejection(true, violation))?;
    order.apply(body);
    Ok(())
}

fn check_order(pass: Pass, function: &Function) -> Result<(), Cause> {
    let required = std::iter::successors(pass.requires(), |pass| pass.requires());
    let mut missing: Vec<Pass> = required.filter(|&pass| !function.header.passes.contains(pass)).collect();
    missing.reverse();
    if missing.is_empty() { Ok(()) } else { Err(Cause::TooEarly(missing)) }
}

/// Writes the assembly for a module that has been through every pass.
///
/// # Panics
///
/// If a function has not been through `frame`.
pub fn assembly(module: &Module, options: &Options) -> Result<Vec<u8>> {
    let write = |(index, function): (usize, &Function)| {
        eggress_emit::function_assembly(&function.header, framed(function), index, module.debug.as_ref(), &options.emit)
    };
    let texts = module.functions.par_iter().enumerate().map(write).collect();
    Ok(eggress_emit::module_assembly(module, texts, &options.emit)?)
}

fn framed(function: &Function) -> &machine::Function {
    match &function.body {
        Body::Machine(body) if function.header.passes.contains(Pass::Frame) => body,
        _ => panic!("@{} has not been through `frame`", function.header.symbol),
    }
}

fn instruction_count(function: &Function) -> usize {
    match &function.body {
        Body::Typed(body) => body.insts().count(),
        Body::Machine(body) => body.insts().count(),
    }
}
