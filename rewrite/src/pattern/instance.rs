//! A rule on concrete types and values, so that it can be tested by itself against outside semantics.

use eggress_ir::Type;
use eggress_ir::rule::{Operation, Outcome, Semantics, Variable};
use eggress_ir::target::{Cond, Opcode, Target};
use eggress_ir::typed::{Calc, Op};
use smallvec::SmallVec;

use super::expr::{Expr, Operand};
use super::types::{Stage, exists};
use super::{Form, Rule, Term};
use crate::facts::{Facts, sign_extend, transfer};
use crate::graph::Kind;

/// A rule with a type for each of its terms.
#[derive(Clone, Debug)]
pub struct Instance {
    pub rule: Rule,
    pub target: Target,
    types: Vec<Type>,
}

/// A value, with some of what is true about it.
type Known = (u128, Facts);

/// Why a term has no value.
#[derive(Clone, Copy)]
enum Stop {
    Poison,
    NotApplicable,
    WrongFacts(Calc),
}

impl Rule {
    /// Every well-typed way to give the rule types among `candidates`, before legalisation and after it. There is
    /// none on a machine for which the rule is not enabled.
    pub fn instances(&self, candidates: &[Type], target: Target) -> Vec<Instance> {
        let mut found: Vec<Vec<Type>> = Vec::new();
        for stage in [false, true].map(|legal| Stage { target, legal }) {
            let mut typings = vec![Vec::new()];
            for var in &self.0.types {
                let choices = var.known(stage).map_or_else(|| candidates.to_vec(), |ty| vec![ty]);
                let extend = |typing: &Vec<Type>| {
                    let admitted = choices.iter().filter(|ty| var.admits(ty, stage));
                    admitted.map(|ty| [&typing[..], std::slice::from_ref(ty)].concat()).collect::<Vec<_>>()
                };
                typings = typings.iter().flat_map(extend).collect();
            }
            typings.retain(|typing| !found.contains(typing));
            found.extend(typings);
        }
        let is_well_typed = |term: &Term, types: &[Type]| match &term.form {
            Form::Node(Kind::Op(Op::Calc(calc)), args) => exists(*calc, &types[args[0].ty], &types[term.ty], target),
            _ => true,
        };
        found.retain(|types| self.is_enabled(target) && self.0.terms().all(|term| is_well_typed(term, types)));
        found.into_iter().map(|types| Instance { rule: self.clone(), target, types }).collect()
    }
}

impl Instance {
    pub fn variables(&self) -> Vec<Variable> {
        let variable = |(name, ty): &(String, usize)| Variable { name: name.clone(), ty: self.types[*ty].clone() };
        self.rule.0.variables.iter().map(variable).collect()
    }

    pub fn result(&self) -> &Type {
        &self.types[self.rule.0.left.ty]
    }

    /// Compares the sides on `values`, one per variable. The compiler seldom knows all of a `?` variable's bits:
    /// those in `forget` are hidden from the guard and from the analysis.
    pub fn test(&self, values: &[u128], forget: u64, semantics: Semantics) -> Outcome {
        let rule = &self.rule.0;
        let known = |((name, ty), &value): (&(String, usize), &u128)| {
            let ty = &self.types[*ty];
            let exact = exact_facts(value, ty);
            let hidden = if name.starts_with('#') { 0 } else { forget };
            let signs = if hidden & 1 == 0 { exact.signs } else { 1 };
            (value, Facts::new(exact.zeros & !hidden, exact.ones & !hidden, signs).both(Facts::of_type(ty)))
        };
        let mut bound: Vec<Result<Known, Stop>> = rule.variables.iter().zip(values).map(known).map(Ok).collect();
        if rule.guard.as_ref().is_some_and(|guard| self.compute(guard, &bound).is_none_or(|holds| holds == 0)) {
            return Outcome::Vacuous;
        }
        let left = match self.eval(&rule.left, &bound, semantics) {
            Ok((left, _)) => left,
            Err(Stop::WrongFacts(calc)) => return Outcome::WrongFacts(calc),
            Err(_) => return Outcome::Vacuous,
        };
        for term in &rule.lets {
            bound.push(self.eval(term, &bound, semantics));
        }
        match self.eval(&rule.right, &bound, semantics) {
            Ok((right, _)) if right == left => Outcome::Holds,
            Ok((right, _)) => Outcome::Differs { left, right: Some(right) },
            Err(Stop::Poison) => Outcome::Differs { left, right: None },
            Err(Stop::NotApplicable) => Outcome::Vacuous,
            Err(Stop::WrongFacts(calc)) => Outcome::WrongFacts(calc),
        }
    }

    fn compute(&self, expr: &Expr, bound: &[Result<Known, Stop>]) -> Option<i128> {
        let rule = &self.rule.0;
        expr.eval(self.target.isa, &|index| {
            let ty = rule.variables.get(index).map_or_else(|| rule.lets[index - rule.variables.len()].ty, |v| v.1);
            let (value, facts) = bound[index].unwrap_or((0, Facts::UNKNOWN));
            // A rule must be sound at any depth.
            Some(Operand { facts, width: self.types[ty].bits().unwrap_or(0), depth: value.count_ones() % 3 })
        })
    }

    fn eval(&self, term: &Term, bound: &[Result<Known, Stop>], semantics: Semantics) -> Result<Known, Stop> {
        let ty = &self.types[term.ty];
        let (kind, terms) = match &term.form {
            &(Form::Any(index) | Form::Constant(index)) => return bound[index],
            Form::Computed(expr) => {
                let value = self.compute(expr, bound).ok_or(Stop::NotApplicable)? as u128;
                let value = value & u128::MAX >> (128 - ty.bits().unwrap_or(128));
                return Ok((value, exact_facts(value, ty)));
            }
            Form::Node(kind, terms) => (kind, terms),
        };
        if matches!(kind, Kind::Op(Op::Calc(Calc::Select)) | Kind::Machine(Opcode::Select | Opcode::Fselect)) {
            let (condition, _) = self.eval(&terms[0], bound, semantics)?;
            return self.eval(&terms[if condition != 0 { 1 } else { 2 }], bound, semantics);
        }
        let (mut args, mut facts) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
        for term in terms {
            let known = self.eval(term, bound, semantics)?;
            args.push((known.0, &self.types[term.ty]));
            facts.push(known.1);
        }
        let extended = |bits: u128| sign_extend(bits as u64, self.target.xlen().bits()) as u64;
        let test = |cond: Cond, b: u128| Some(cond.holds(extended(args[0].0), extended(b)).into());
        let value = match *kind {
            Kind::Op(Op::Calc(calc)) => {
                let value = semantics(Operation::Calc(calc), &args, ty).ok_or(Stop::Poison)?;
                let (claimed, exact) = (transfer(calc, args[0].1, ty, &facts), exact_facts(value, ty));
                return if claimed.either(exact) == claimed {
                    Ok((value, claimed))
                } else {
                    Err(Stop::WrongFacts(calc))
                };
            }
            Kind::Machine(opcode) => semantics(Operation::Machine(opcode), &args, ty),
            Kind::Test(cond) => test(cond, args[1].0),
            Kind::Condition => test(Cond::Ne, 0),
            Kind::At => semantics(Operation::Machine(Opcode::Addi), &args, ty),
            _ => Some(args[0].0),
        };
        Ok((value.ok_or(Stop::Poison)?, Facts::of_type(ty)))
    }
}

fn exact_facts(value: u128, ty: &Type) -> Facts {
    ty.bits().filter(|&bits| bits <= 64).map_or(Facts::UNKNOWN, |bits| Facts::exactly(sign_extend(value as u64, bits)))
}
