//! The pipeline as the [`Compiler`] that the checks test.

use eggress_alloc::{Allocator, Counts, Model, Outcome, Solver, Status, Weights};
use eggress_ir::target::RegSet;
use eggress_ir::{Attributes, Effort, Function, Module, Pass, machine};
use eggress_verify::Prices;
use eggress_verify::check::{Added, Allocation, Compiler, Figures, Method, Solution};

use crate::pipeline::callees_first;
use crate::{Error, FunctionReport, Options, Result};

/// What runs a pass: [`run_pass`](crate::run_pass), or a wrapper of it with a change that is to be checked.
pub type RunPass<'a> = dyn Fn(Pass, &mut Function, &Options, &mut FunctionReport) -> Result<()> + Sync + 'a;

pub(super) struct Subject<'a> {
    pub options: &'a Options,
    pub run: &'a RunPass<'a>,
}

impl Subject<'_> {
    fn options_for(&self, method: Method) -> Options {
        let mut options = self.options.clone();
        (options.alloc.allocator, options.alloc.solver) = match method {
            Method::Greedy => (Allocator::Greedy, Solver::default()),
            Method::Microlp => (Allocator::Ilp, Solver::Microlp),
            Method::Highs => (Allocator::Ilp, Solver::Highs),
            Method::Unreduced => (Allocator::Ilp, Solver::default()),
        };
        if method == Method::Unreduced {
            options.alloc.model = Model::Exact;
        }
        options
    }
}

impl Compiler for Subject<'_> {
    type Report = FunctionReport;
    type Error = Error;

    fn new_report(function: &Function) -> FunctionReport {
        FunctionReport::new(function)
    }

    fn figures(report: &FunctionReport) -> Figures {
        Figures {
            slots_promoted: report.rewriting.slots_promoted,
            allocation: report.allocation.as_ref().map(allocation),
            added: added(report.counts),
            saved: report.frame.saved,
            emitted: report.emitted,
        }
    }

    fn refusal(error: &Error) -> Option<String> {
        match error {
            _ if error.is_internal() => None,
            Error::Pass { cause, .. } => Some(cause.to_string()),
            _ => Some(error.to_string()),
        }
    }

    fn offers(&self, method: Method) -> bool {
        let solves = self.options.alloc.effort != Effort::Fast;
        match method {
            Method::Greedy => true,
            Method::Microlp | Method::Unreduced => solves,
            Method::Highs => solves && cfg!(feature = "highs"),
        }
    }

    fn usual_solver(&self) -> Method {
        match Solver::default() {
            Solver::Highs => Method::Highs,
            _ => Method::Microlp,
        }
    }

    fn prices(&self, function: &machine::Function) -> Prices {
        let Weights { copy, load, store } = self.options.weights(function);
        Prices { copy, load, store }
    }

    fn run(
        &self,
        pass: Pass,
        module: &mut Module,
        reports: &mut [FunctionReport],
        method: &dyn Fn(&Function) -> Method,
    ) -> Result<()> {
        if pass == Pass::Abi {
            module.globals.iter_mut().for_each(eggress_rewrite::lower_global);
        }
        let mut run_on = |module: &mut Module, round: &[usize]| {
            round.iter().try_for_each(|&index| {
                let function = &mut module.functions[index];
                let options = self.options_for(method(function));
                (self.run)(pass, function, &options, &mut reports[index])
            })
        };
        match pass {
            Pass::Alloc => callees_first(module, self.options, run_on),
            _ => run_on(module, &Vec::from_iter(0..module.functions.len())),
        }
    }

    fn allocatable(&self, function: &machine::Function, attributes: &Attributes) -> RegSet {
        self.options.alloc.registers - eggress_emit::reserved_registers(function, attributes)
    }
}

fn allocation(report: &eggress_alloc::Report) -> Allocation {
    let solution = |Outcome { objective, bound, variables, .. }| Solution { objective, bound, variables };
    Allocation {
        placement: solution(report.placement),
        assignment: solution(report.assignment),
        is_optimal: report.placement.status == Status::Optimal,
        added: added(report.counts),
    }
}

fn added(Counts { spills, reloads, remats, copies }: Counts) -> Added {
    Added { spills, reloads, remats, copies }
}
