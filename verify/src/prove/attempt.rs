//! Deciding one rule at one typing.
//!
//! Most rules go straight to the solver, as bit vectors. A wide product or quotient makes a circuit that it cannot
//! reason about, and a wide shift by an unknown amount one that takes it long. So there are cheaper arguments. Each is
//! sound, and each can fail to convince:
//!
//! 1. The operation does not matter, since both sides apply it to equal operands.
//! 2. Both sides are affine in a variable, and agree where it is 0 and where it is 1.
//! 3. The claim holds in [linear arithmetic](super::integers).
//! 4. It holds in each of some [cases](super::case).
//!
//! Whatever solution the solver offers is run on numbers. Only if the sides then differ is it a counterexample.

use eggress_host::Result;
use eggress_ir::rule::Instance;
use eggress_ir::typed::Calc;
use hashbrown::HashMap;

use super::case::{Case, Goal};
use super::claim::{Claim, Pins, Unknown};
use super::integers::Simplex;
use super::reciprocal::THEOREM;
use super::sample::Sampler;
use super::solver::{Answer, Script, Solver};
use super::terms::{Degree, degree, subterms};
use super::value::Value;
use super::{SmtQuery, bitvectors, integers};
use crate::meaning::{Bits, Operator};

/// The solver's work on a problem that states the whole truth. It takes a second or two.
const FULL_WORK: u64 = 4_000_000;

/// The same with floats, whose circuits are larger.
const FLOAT_WORK: u64 = 40_000_000;

/// Its work on what it finds at once or never.
const QUICK_WORK: u64 = 400_000;

/// z3's older simplex is several times as fast on numbers this large, but often fails to use that they are whole.
const LINEAR: [(Encoding, u64); 2] =
    [(Encoding::Integers(Simplex::Older), QUICK_WORK), (Encoding::Integers(Simplex::Newer), QUICK_WORK)];

/// Products and quotients of at most this many bits need no short cut.
const EASY_WIDTH: u32 = 8;

/// Past this width, no amount of work makes up for a short cut.
const HOPELESS_WIDTH: u32 = 32;

/// Each affine variable doubles the cases.
const MAX_AFFINE_VARIABLES: usize = 4;

/// For how many values of its constants a rule is proved, if it cannot be for all.
const SAMPLED_CONSTANTS: usize = 16;

pub enum Outcome {
    Proved,
    Refuted(Pins),
    Open,
}

#[derive(Clone, Copy)]
enum Encoding {
    Exact,
    Opaque,
    Integers(Simplex),
}

/// The work on one rule. Its typings on different machines often pose the same problems.
pub struct Attempt<'a> {
    solver: &'a Solver,
    answers: HashMap<String, (u64, Answer)>,
    /// Each distinct problem, if they are wanted.
    pub queries: Option<Vec<SmtQuery>>,
}

impl<'a> Attempt<'a> {
    pub fn new(solver: &'a Solver, keeps_queries: bool) -> Self {
        Self { solver, answers: HashMap::new(), queries: keeps_queries.then(Vec::new) }
    }

    fn ask(&mut self, script: &Script, work: u64, subject: impl FnOnce() -> String) -> Result<Answer> {
        if let Some((spent, answer)) = self.answers.get(&script.text)
            && (*spent >= work || !matches!(answer, Answer::Unknown))
        {
            return Ok(answer.clone());
        }
        let answer = self.solver.solve(script, work)?;
        if let Some(queries) = &mut self.queries {
            queries.push(SmtQuery(format!("; {}\n; z3 answered {answer}\n{}", subject(), script.text)));
        }
        self.answers.insert(script.text.clone(), (work, answer.clone()));
        Ok(answer)
    }

    /// Total pins that the solver takes to satisfy `assertions`, or else whether it showed that there are none.
    fn solution(
        &mut self,
        case: &Case,
        assertions: &[Bits],
        encoding: Encoding,
        work: u64,
    ) -> Result<Result<Pins, bool>> {
        if assertions.iter().any(|assertion| assertion.number() == Some(0)) {
            return Ok(Err(true));
        }
        let script = match encoding {
            Encoding::Exact => bitvectors::script(assertions, false),
            Encoding::Opaque => bitvectors::script(assertions, true),
            Encoding::Integers(simplex) => integers::script(assertions, simplex),
        };
        let values = match self.ask(&script, work, || case.to_string())? {
            Answer::Solution(values) => values,
            answer => return Ok(Err(matches!(answer, Answer::Impossible))),
        };
        let (values, cells) = values.split_at(script.unknowns.len());
        let mut pins = Pins { is_total: true, ..case.pins.clone() };
        let unknowns = script.unknowns.iter().map(|&(number, _)| case.claim.unknowns[number as usize].0);
        pins.values.extend(unknowns.zip(values.iter().copied()));
        pins.cells.extend(script.cells.iter().zip(cells.chunks(2)).map(|(cell, found)| ((cell.0, found[0]), found[1])));
        Ok(Ok(pins))
    }

    /// Tries to show that the case has no counterexample, in each encoding until one settles it.
    fn exclude(&mut self, case: &Case, steps: &[(Encoding, u64)]) -> Result<Outcome> {
        for &(encoding, work) in steps {
            match self.solution(case, &case.negation, encoding, work)? {
                Err(true) => return Ok(Outcome::Proved),
                Ok(pins) if Claim::new(case.instance, &pins).fails() => return Ok(Outcome::Refuted(pins)),
                _ => {}
            }
        }
        Ok(Outcome::Open)
    }

    /// Whether the rule may apply at all.
    pub fn can_apply(&mut self, instance: &Instance) -> Result<bool> {
        let case = Case::whole(instance);
        Ok(!matches!(self.solution(&case, &case.claim.premises, Encoding::Exact, FULL_WORK)?, Err(true)))
    }

    pub fn decide(&mut self, instance: &Instance) -> Result<Outcome> {
        self.decide_case(&Case::whole(instance))
    }

    fn decide_case(&mut self, case: &Case) -> Result<Outcome> {
        if let Some(shifts) = case.by_precision() {
            let theorem = Script { text: THEOREM.into(), ..Script::default() };
            if self.solver.theorem.get().is_none() || self.queries.is_some() {
                let answer = self.ask(&theorem, FLOAT_WORK, || "division by a reciprocal".into())?;
                self.solver.theorem.get_or_init(|| answer);
            }
            if !matches!(self.solver.theorem.get(), Some(Answer::Impossible)) {
                return Ok(Outcome::Open);
            }
            return self.each(case, shifts, |this, case| this.exclude(case, &LINEAR));
        }
        let terms = subterms(&case.negation);
        let has_floats = terms.iter().any(|bits| operator(bits).is_on_floats());
        let has_products = terms
            .iter()
            .any(|bits| matches!(operator(bits), Operator::Mul | Operator::UDiv) && bits.width() > EASY_WIDTH);
        if has_products
            && case.is_whole()
            && let outcome @ (Outcome::Proved | Outcome::Refuted(_)) = self.by_affinity(case)?
        {
            return Ok(outcome);
        }
        if let Some(powers) = case.by_power_of_two().filter(|_| has_products) {
            return self.each(case, powers, Self::decide_case);
        }
        let is_linear = terms.iter().all(integers::is_arithmetic);
        let first =
            if has_floats || has_products { (Encoding::Opaque, QUICK_WORK) } else { (Encoding::Exact, FULL_WORK) };
        let quick = [(Encoding::Integers(Simplex::Older), QUICK_WORK / 4), first];
        let starts_linear = is_linear && (has_products || !case.is_whole());
        let outcome = self.exclude(case, &quick[usize::from(!starts_linear)..])?;
        if !matches!(outcome, Outcome::Open) {
            return Ok(outcome);
        }
        if let Some(parts) = case.by_condition().or_else(|| case.by_amount()) {
            return self.each(case, parts, Self::decide_case);
        }
        // With a wide product of two unknowns, the solver may still find a counterexample, but hardly a proof.
        let is_hopeless = terms.iter().filter_map(Bits::as_term).any(|term| {
            matches!(term.operator, Operator::Mul | Operator::UDiv | Operator::Float(Calc::FMul | Calc::FDiv, _))
                && term.args.iter().all(|arg| arg.number().is_none() && arg.width() > HOPELESS_WIDTH)
        });
        let work = if has_floats { FLOAT_WORK } else { FULL_WORK } / if is_hopeless { 8 } else { 1 };
        self.exclude(case, &[&LINEAR[..usize::from(is_linear) * 2], &[(Encoding::Exact, work)]].concat())
    }

    /// Decides the case with each of some pins, until one is not proved.
    fn each(
        &mut self,
        case: &Case,
        parts: Vec<Pins>,
        decide: fn(&mut Self, &Case) -> Result<Outcome>,
    ) -> Result<Outcome> {
        for pins in parts {
            match decide(self, &Case::new(case.instance, pins, case.goal.clone()))? {
                Outcome::Proved => {}
                other => return Ok(other),
            }
        }
        Ok(Outcome::Proved)
    }

    fn by_affinity(&mut self, case: &Case) -> Result<Outcome> {
        let Claim { left: Value::Scalar(left), right: Value::Scalar(right), premises, unknowns, .. } = &case.claim
        else {
            return Ok(Outcome::Open);
        };
        let is_affine = |&number: &u32| {
            let is_variable = |variable: usize| !case.instance.equation.variables[variable].is_constant();
            matches!(unknowns[number as usize].0, Unknown::Scalar(variable, _) if is_variable(variable))
                && degree(&left.bits, number).max(degree(&right.bits, number)) == Degree::Affine
        };
        let affine: Vec<u32> = (0..unknowns.len() as u32).filter(is_affine).take(MAX_AFFINE_VARIABLES).collect();
        if affine.is_empty() {
            return Ok(Outcome::Open);
        }
        // The sides must agree at 0 and at 1 even where a premise about the variable rules those out.
        let is_free = |premise| affine.iter().all(|&number| degree(premise, number) == Degree::Free);
        let agreement = Case::new(case.instance, Pins::default(), Goal::Agree(premises.iter().map(is_free).collect()));
        let corner = |corner: u128| {
            let values =
                affine.iter().enumerate().map(|(bit, &number)| (unknowns[number as usize].0, corner >> bit & 1));
            Pins { values: values.collect(), ..Pins::default() }
        };
        match self.each(&agreement, (0..1 << affine.len()).map(corner).collect(), Self::decide_case)? {
            Outcome::Proved => self.decide_case(&Case::new(case.instance, Pins::default(), Goal::Unbroken)),
            other => Ok(other),
        }
    }

    /// Fixes the rule's constants, and what its guard knows, at some values that it accepts, and decides it for all
    /// values of its other variables. Gives a counterexample, or for how many it was proved.
    pub fn sample_constants(
        &mut self,
        instance: &Instance,
        sampler: &mut Sampler,
        tries: u64,
    ) -> Result<Result<usize, Pins>> {
        let is_constant = |unknown: &Unknown| match *unknown {
            Unknown::Scalar(variable, _) => instance.equation.variables[variable].is_constant(),
            _ => false,
        };
        let (mut seen, mut proved) = (Vec::new(), 0);
        for _ in 0..tries {
            let mut pins = sampler.next();
            if seen.len() == SAMPLED_CONSTANTS || !pins.values.keys().any(is_constant) {
                break;
            }
            let applies = Claim::new(instance, &pins).applies();
            pins.values.retain(|unknown, _| is_constant(unknown));
            if !applies || seen.contains(&pins.values) {
                continue;
            }
            seen.push(pins.values.clone());
            let case = Case::new(instance, Pins { is_total: false, ..pins }, Goal::Sound);
            let steps = [(Encoding::Integers(Simplex::Older), QUICK_WORK / 4), (Encoding::Exact, QUICK_WORK / 2)];
            match self.exclude(&case, &steps)? {
                Outcome::Refuted(pins) => return Ok(Err(pins)),
                outcome => proved += usize::from(matches!(outcome, Outcome::Proved)),
            }
        }
        Ok(Ok(proved))
    }
}

fn operator(bits: &Bits) -> Operator {
    bits.as_term().expect("a subterm is no number").operator
}
