//! One run of the solver, through good_lp, paid for from the budget.

use cranelift_entity::EntityRef;
use eggress_solve::good_lp::{Expression, Solution, Variable, variable};

use super::{Budget, Program, Sense};
use crate::Error;

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// Ignores integrality.
    Relaxed,
    /// Branch and bound, from a known solution if there is one.
    Integer(Option<&'a [f64]>),
}

pub struct Answer {
    pub values: Option<Vec<f64>>,
    pub bound: f64,
}

impl Program {
    pub(super) fn run(&self, mode: Mode, budget: &mut Budget) -> Result<Answer, Error> {
        let (program, variables) = self.translate(mode);
        let limit = budget.limit(self, mode);
        let answer = program.branch(budget.solver, limit)?;
        budget.pay_solver(self, mode, Some(answer.iterations).filter(|_| budget.solver.counts_iterations()));
        let values = answer.found.map(|found| variables.iter().map(|&variable| found.value(variable)).collect());
        Ok(Answer { values, bound: answer.bound })
    }

    /// Also returns good_lp's variable for each of ours.
    fn translate(&self, mode: Mode) -> (eggress_solve::Program, Vec<Variable>) {
        let mut program = eggress_solve::Program { objective: self.constant.into(), ..Default::default() };
        let start = if let Mode::Integer(start) = mode { start } else { None };
        let mut variables = Vec::with_capacity(self.columns.len());
        for (var, column) in self.columns.iter() {
            let mut definition = variable().clamp(column.lower, column.upper);
            if column.is_integer && matches!(mode, Mode::Integer(_)) {
                definition = definition.integer();
            }
            if let Some(start) = start {
                definition = definition.initial(start[var.index()]);
            }
            variables.push(program.variables.add(definition));
            program.objective.add_mul(column.cost, variables[var.index()]);
        }
        for row in &self.rows {
            let mut sum = Expression::with_capacity(row.terms.len() + 1);
            self.terms(row).iter().for_each(|&(var, factor)| sum.add_mul(factor, variables[var.index()]));
            if let Sense::Soft(cost) = row.sense {
                let mut definition = variable().min(0);
                if let Some(start) = start {
                    definition = definition.initial(self.excess(row, start).max(0.0));
                }
                let excess = program.variables.add(definition);
                program.objective.add_mul(cost, excess);
                sum -= excess;
            }
            program.rows.push(if row.sense == Sense::Equal { sum.eq(row.limit) } else { sum.leq(row.limit) });
        }
        (program, variables)
    }
}
