//! Solvers that are commands. good_lp writes the file, runs the command and reads its solution.
//!
//! This adds the arguments that limit the work and allow no gap. good_lp calls every solution that it reads optimal, so
//! a proof is believed only if the command prints its own words for one.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use good_lp::solvers::lp_solvers::LpSolver;
use good_lp::{IntoAffineExpression, Solution as _};
use lp_solvers::lp_format::LpProblem;
use lp_solvers::solvers::{
    CbcSolver, Cplex, GlpkSolver, GurobiSolver, Solution, SolverProgram, SolverWithSolutionParsing, Status,
};

use crate::{Found, Limit, Program, Reply};

/// GLPK prints six digits, and good_lp reads the others' in single precision.
const PRECISION: f64 = 1e-5;

pub fn cbc(program: &Program, Limit { iterations, nodes }: Limit) -> Result<Reply, String> {
    // With a limit on iterations, CBC's search drops the nodes that reach it, and still reports an optimum.
    let (settings, proof) = if program.has_integers() {
        (format!("maxNodes {nodes} ratioGap 0 increment 1e-7"), "Optimal solution found")
    } else {
        (format!("maxIterations {}", iterations.min(i32::MAX as u64)), "Optimal objective")
    };
    run(program, CbcSolver::new(), 1, settings.split(' '), &[proof])
}

pub fn gurobi(program: &Program, Limit { iterations, nodes }: Limit) -> Result<Reply, String> {
    let settings = format!("IterationLimit={iterations} NodeLimit={nodes} MIPGap=0 Threads=1");
    run(program, GurobiSolver::new(), 0, settings.split(' '), &["Optimal solution found", "Optimal objective"])
}

pub fn cplex(program: &Program, Limit { iterations, nodes }: Limit) -> Result<Reply, String> {
    let settings = format!(
        "set simplex limits iterations {iterations},set mip limits nodes {nodes},set mip tolerances mipgap 0,\
         set threads 1"
    );
    run(program, Cplex::default(), 2, settings.split(','), &["Integer optimal solution", " - Optimal:"])
}

pub fn glpk(program: &Program) -> Result<Reply, String> {
    let proof = if program.has_integers() { "INTEGER OPTIMAL SOLUTION FOUND" } else { "OPTIMAL LP SOLUTION FOUND" };
    run(program, GlpkSolver::new(), 0, std::iter::empty(), &[proof])
}

fn run<'a, S: SolverProgram + SolverWithSolutionParsing + Clone>(
    program: &Program,
    solver: S,
    position: usize,
    settings: impl Iterator<Item = &'a str>,
    proofs: &[&str],
) -> Result<Reply, String> {
    let (settings, is_optimal) = (settings.map(OsString::from).collect(), &Cell::new(false));
    let limited = Limited { solver, position, settings, proofs, is_optimal };
    let reply = Reply::of(program, program.using(LpSolver(limited)))?;
    // A search that stops before its first solution may be read as infeasible, so that is no proof either.
    let optimum = reply.values.as_ref().filter(|_| is_optimal.get()).and_then(|values| program.check(values));
    Ok(Reply { bound: optimum.map(|optimum| optimum.objective - printing_error(program, &optimum)), ..reply })
}

/// By how much the objective may be off, because fractions were printed with few digits.
fn printing_error(program: &Program, solution: &Found) -> f64 {
    let terms = (&program.objective).linear_coefficients().map(|(variable, cost)| (solution.value(variable), cost));
    terms.filter(|(value, _)| value.fract() != 0.0).map(|(value, cost)| PRECISION * (value * cost).abs()).sum()
}

#[derive(Clone)]
struct Limited<'a, S> {
    solver: S,
    /// Where the settings go among the arguments.
    position: usize,
    settings: Vec<OsString>,
    proofs: &'a [&'a str],
    is_optimal: &'a Cell<bool>,
}

impl<S: SolverProgram> SolverProgram for Limited<'_, S> {
    fn command_name(&self) -> &str {
        self.solver.command_name()
    }

    fn arguments(&self, lp_file: &Path, solution_file: &Path) -> Vec<OsString> {
        let mut arguments = self.solver.arguments(lp_file, solution_file);
        arguments.splice(self.position..self.position, self.settings.iter().cloned());
        arguments
    }

    fn parse_stdout_status(&self, stdout: &[u8]) -> Option<Status> {
        let text = String::from_utf8_lossy(stdout);
        self.is_optimal.set(self.proofs.iter().any(|proof| text.contains(proof)));
        self.solver.parse_stdout_status(stdout)
    }

    fn solution_suffix(&self) -> Option<&str> {
        Some(".sol")
    }
}

impl<S: SolverWithSolutionParsing> SolverWithSolutionParsing for Limited<'_, S> {
    fn read_specific_solution<'p, P: LpProblem<'p>>(
        &self,
        file: &File,
        problem: Option<&'p P>,
    ) -> Result<Solution, String> {
        self.solver.read_specific_solution(file, problem)
    }
}
