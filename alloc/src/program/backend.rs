//! One run of one solver, through good_lp. Every limit counts work, so that the answer is the same each time.

use cranelift_entity::EntityRef;
use good_lp::{Expression, ProblemVariables, Solver as Backend, SolverModel, variable};

use super::Program;
use crate::Solver;

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// Ignores integrality. Only the optimum is an answer.
    Relaxed,
    /// Branch and bound over at most this many nodes, from a known solution if there is one.
    Integer { nodes: u32, start: Option<&'a [f64]> },
}

pub struct Answer {
    pub values: Vec<f64>,
    /// How far below the answer's objective the optimum may lie.
    pub gap: f64,
}

impl Program<'_> {
    pub(super) fn run(&self, mode: Mode) -> Option<Answer> {
        match self.options.solver {
            _ if self.columns.is_empty() => Some(Answer { values: Vec::new(), gap: 0.0 }),
            #[cfg(feature = "highs")]
            Solver::Highs => self.run_highs(mode),
            #[cfg(not(feature = "highs"))]
            Solver::Highs => None,
            Solver::Microlp => self.run_microlp(mode),
        }
    }

    fn translate<B: Backend>(&self, backend: B, mode: Mode) -> B::Model {
        let mut variables = ProblemVariables::new();
        let mut objective = Expression::with_capacity(self.columns.len());
        let mut columns = Vec::with_capacity(self.columns.len());
        for (var, column) in self.columns.iter() {
            let mut definition = variable().clamp(column.lower, column.upper);
            if let Mode::Integer { .. } = mode
                && column.is_integer
            {
                definition = definition.integer();
            }
            columns.push(variables.add(definition));
            objective.add_mul(column.cost, columns[var.index()]);
        }
        let mut model = variables.minimise(objective).using(backend);
        for row in &self.rows {
            let mut sum = Expression::with_capacity(row.terms.len());
            self.terms(row).iter().for_each(|&(var, factor)| sum.add_mul(factor, columns[var.index()]));
            model.add_constraint(if row.is_equality { sum.eq(row.limit) } else { sum.leq(row.limit) });
        }
        model
    }

    /// good_lp's own `solve` hides the dual bound, so this goes on with the model inside.
    #[cfg(feature = "highs")]
    fn run_highs(&self, mode: Mode) -> Option<Answer> {
        use highs::{HighsModelStatus, HighsSolutionStatus};

        /// The dual simplex needs fewer iterations than this, unless it is stalling.
        const ITERATIONS_PER_ROW: usize = 4;
        const MIN_ITERATIONS: usize = 1_000;

        let mut model = self.translate(good_lp::highs, mode).try_into_inner().ok()?;
        // Functions are compiled in parallel already.
        model.set_option("threads", 1);
        // `restrict` has done what pays. Given a start, HiGHS's own presolve can also call a worse solution optimal.
        model.set_option("presolve", "off");
        match mode {
            Mode::Relaxed => {
                let iterations = (ITERATIONS_PER_ROW * self.rows.len()).max(MIN_ITERATIONS);
                model.set_option("simplex_iteration_limit", iterations as i32);
            }
            Mode::Integer { nodes, start } => {
                model.set_option("mip_max_nodes", nodes as i32);
                model.set_option("mip_rel_gap", 0.0);
                // Rounding the relaxation has given a good solution already. These would spend most of the time.
                for heuristic in ["feasibility_jump", "rins", "rens", "root_reduced_cost"] {
                    model.set_option(format!("mip_heuristic_run_{heuristic}"), false);
                }
                model.set_option("mip_pscost_minreliable", 0);
                if start.is_some() {
                    model.try_set_solution(start, None, None, None).ok()?;
                }
            }
        }
        let solved = model.try_solve().ok()?;
        let gap = match mode {
            _ if solved.status() == HighsModelStatus::Optimal => 0.0,
            Mode::Integer { .. } if solved.primal_solution_status() == HighsSolutionStatus::Feasible => {
                solved.objective_value() - solved.double_info_value(c"mip_dual_bound").ok()?
            }
            _ => return None,
        };
        Some(Answer { values: solved.get_solution().columns().to_vec(), gap })
    }

    /// good_lp's own `solve` has no limit on nodes, so this goes on with the problem inside.
    fn run_microlp(&self, mode: Mode) -> Option<Answer> {
        let model = self.translate(good_lp::microlp, mode);
        let problem = model.as_inner();
        let mut options = microlp::SolveOptions::default();
        if let Mode::Integer { nodes, start } = mode {
            options.node_limit = Some(nodes.into());
            // microlp's variables are its column numbers, which only a problem can hand out.
            let mut numbering = microlp::Problem::new(microlp::OptimizationDirection::Minimize);
            let numbered = |&value: &f64| (numbering.add_binary_var(0.0), value);
            options.warm_start = start.map(|start| start.iter().map(numbered).collect());
        }
        let solution = problem.solve_with(options).ok()?.into_solution().ok()?;
        let gap = match (solution.status(), solution.stats().best_bound) {
            (microlp::SolutionStatus::Optimal, _) => 0.0,
            (microlp::SolutionStatus::Feasible, bound) => solution.objective() - bound.unwrap_or(f64::NEG_INFINITY),
        };
        Some(Answer { values: solution.iter().map(|(_, value)| value).collect(), gap })
    }
}
