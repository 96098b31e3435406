//! Lets a library user add rows and cost terms to the placement model, in good_lp's own expressions.
//!
//! The user speaks first. The model is then built with a decision of its own at each point that was mentioned.

use eggress_ir::machine::Function;
use eggress_ir::machine::points::{Numbering, Point};
use eggress_ir::target::Class;
use eggress_ir::{Block, Value};
use eggress_solve::good_lp::{
    Constraint, Expression, IntoAffineExpression, ProblemVariables, Variable, VariableDefinition, variable,
};
use hashbrown::HashMap;

use super::graph::Mentions;
use super::model::Model;
use crate::Error;
use crate::cost::{Bank, Part};
use crate::liveness::RangeId;
use crate::problem::Problem;
use crate::program::Sum;

/// It is called once for each register file that has values.
pub type Extend<'a> = dyn Fn(&mut Extension) + 'a;

#[derive(Clone, Copy)]
enum Meaning {
    Decision(RangeId, Point, Part),
    Saves(Block),
}

/// Additions to the placement model of one register file of one function.
///
/// The expressions that it hands out are 0 where a value is not live, or is of the other file.
pub struct Extension<'a> {
    problem: &'a Problem<'a>,
    variables: ProblemVariables,
    /// Of the variables that stand for something in the model. The others are the user's own.
    meanings: HashMap<Variable, Meaning>,
    rows: Vec<Constraint>,
    cost: Expression,
}

impl<'a> Extension<'a> {
    pub(super) fn new(problem: &'a Problem<'a>) -> Self {
        let (variables, meanings, rows, cost) = Default::default();
        Self { problem, variables, meanings, rows, cost }
    }

    /// The function that is being allocated.
    pub fn function(&self) -> &'a Function {
        self.problem.function
    }

    /// The register class that is being placed.
    pub fn class(&self) -> Class {
        self.problem.class
    }

    /// The function's points, loops and weights.
    pub fn points(&self) -> &'a Numbering {
        self.problem.layout
    }

    /// Whether a value of this register file is live at a point.
    pub fn is_live(&self, value: Value, point: Point) -> bool {
        self.problem.live.range_at(value, point).is_some()
    }

    /// 1 if the value is in a register.
    pub fn in_register(&mut self, value: Value, point: Point) -> Expression {
        self.decision(value, point, Part::Register)
    }

    /// 1 if the value is in a register of this bank.
    pub fn in_bank(&mut self, value: Value, point: Point, bank: Bank) -> Expression {
        self.decision(value, point, Part::In(bank))
    }

    /// 1 if the value's slot holds it in the point's block.
    pub fn stored(&mut self, value: Value, point: Point) -> Expression {
        self.decision(value, point, Part::Stored)
    }

    /// How many callee-saved registers are saved while a block runs.
    pub fn saves(&mut self, block: Block) -> Expression {
        self.stand_in(Meaning::Saves(block))
    }

    /// A variable of your own. It needs finite bounds.
    pub fn variable(&mut self, definition: VariableDefinition) -> Variable {
        self.variables.add(definition)
    }

    /// Adds a constraint to the model.
    pub fn require(&mut self, row: Constraint) {
        self.rows.push(row);
    }

    /// Adds to the objective.
    pub fn charge(&mut self, cost: impl IntoAffineExpression) {
        self.cost += cost;
    }

    fn decision(&mut self, value: Value, point: Point, part: Part) -> Expression {
        let range = self.problem.live.range_at(value, point);
        range.map(|range| self.stand_in(Meaning::Decision(range, point, part))).unwrap_or_default()
    }

    fn stand_in(&mut self, meaning: Meaning) -> Expression {
        let variable = self.variables.add(variable());
        self.meanings.insert(variable, meaning);
        variable.into()
    }

    pub(super) fn mentions(&self) -> Mentions {
        let mut mentions = Mentions::default();
        for meaning in self.meanings.values() {
            if let &Meaning::Decision(range, point, _) = meaning {
                mentions.points[range].push(point);
            }
        }
        mentions
    }

    pub(super) fn add_to(self, model: &mut Model) -> Result<(), Error> {
        let problem = self.problem;
        let mut sums = HashMap::new();
        for (index, (variable, definition)) in self.variables.iter_variables_with_def().enumerate() {
            let (lower, upper) = (definition.get_min(), definition.get_max());
            let sum: Sum = match self.meanings.get(&variable) {
                Some(&Meaning::Decision(range, point, part)) => {
                    model.flag(model.graph.end(problem, range, point), range, part).sum()
                }
                Some(&Meaning::Saves(block)) => {
                    let zone = problem.layout.zone_at(problem.layout.points[block].start);
                    super::capacity::saves_in(problem, zone, &mut model.saves, &mut model.program).into()
                }
                None if !(lower.is_finite() && upper.is_finite() && lower <= upper) => {
                    return Err(Error::Placement(format!("an added variable has the bounds {lower} and {upper}")));
                }
                None if definition.is_integer() => {
                    model.program.variable(lower.ceil(), upper.floor(), true, || format!("added{index}")).into()
                }
                None => model.program.variable(lower, upper, false, || format!("added{index}")).into(),
            };
            sums.insert(variable, sum);
        }
        let translate = |expression: &Expression| {
            let refuse = || Error::Placement("an added row or cost has a foreign variable, or is not finite".into());
            let finite = |number: f64| number.is_finite().then_some(number).ok_or_else(refuse);
            let mut total = Sum::one() * finite(expression.constant())?;
            for (variable, factor) in expression.linear_coefficients() {
                total = total + sums.get(&variable).ok_or_else(refuse)?.clone() * finite(factor)?;
            }
            Ok::<Sum, Error>(total)
        };
        model.program.charge(translate(&self.cost)?, 1.0);
        for row in &self.rows {
            let sum = translate(row.expression())?;
            if row.is_equality() { model.program.equal(sum, 0.0) } else { model.program.at_most(sum, 0.0) }
        }
        Ok(())
    }
}
