//! Exhaustive minimisation of a sum of small terms over variables with small domains.
//!
//! It gives each variable every value in turn. Two partial choices that agree on all the variables that later terms
//! read have the same future, so only the cheaper is kept; nothing else is left out but what exceeds the budget.

use hashbrown::HashMap;
use smallvec::SmallVec;

/// The search was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too many placements to search")]
pub struct TooLarge;

/// The partial choices that one search may visit: some tens of milliseconds.
const MAX_CHOICES: usize = 400_000;

/// A partial choice packs the variables that still matter into one integer.
type Packed = u128;
const VARIABLE_BITS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(usize);

struct Term {
    variables: Vec<Variable>,
    /// Takes the variables' values. Infinity forbids them.
    cost: Box<Cost>,
}

type Cost = dyn Fn(&[u8]) -> f64;

#[derive(Default)]
pub struct Problem {
    /// How many values each variable has, and the terms of which it is the last.
    variables: Vec<(usize, Vec<Term>)>,
}

impl Problem {
    pub fn variable(&mut self, values: usize) -> Variable {
        self.variables.push((values, Vec::new()));
        Variable(self.variables.len() - 1)
    }

    /// Adds a cost, which is never negative, on at least one variable.
    pub fn charge(&mut self, variables: &[Variable], cost: impl Fn(&[u8]) -> f64 + 'static) {
        let last = variables.iter().max().expect("a term has a variable");
        self.variables[last.0].1.push(Term { variables: variables.to_vec(), cost: Box::new(cost) });
    }

    pub fn require(&mut self, variables: &[Variable], holds: impl Fn(&[u8]) -> bool + 'static) {
        self.charge(variables, move |values| if holds(values) { 0.0 } else { f64::INFINITY });
    }

    /// The least total cost, if it is within the budget.
    pub fn minimum(&self, budget: f64) -> Result<Option<f64>, TooLarge> {
        let mut last_read: Vec<usize> = (0..self.variables.len()).collect();
        for (step, (_, terms)) in self.variables.iter().enumerate() {
            terms.iter().flat_map(|term| &term.variables).for_each(|variable| last_read[variable.0] = step);
        }
        let mut free: Vec<u32> = (0..Packed::BITS / VARIABLE_BITS).map(|field| field * VARIABLE_BITS).collect();
        let (mut shifts, mut visited) = (Vec::new(), 0);
        let field: Packed = (1 << VARIABLE_BITS) - 1;
        let mut choices = HashMap::from([(0, 0.0)]);
        for (step, (values, terms)) in self.variables.iter().enumerate() {
            visited += choices.len();
            shifts
                .push(free.pop().filter(|_| visited <= MAX_CHOICES && *values <= 1 << VARIABLE_BITS).ok_or(TooLarge)?);
            let finished: Vec<u32> =
                (0..=step).filter(|&other| last_read[other] == step).map(|other| shifts[other]).collect();
            let kept = finished.iter().fold(Packed::MAX, |kept, shift| kept & !(field << shift));
            let mut next = HashMap::<Packed, f64>::with_capacity(choices.len());
            for (&choice, &so_far) in &choices {
                for choice in (0..*values as Packed).map(|value| choice | value << shifts[step]) {
                    let read = |variable: &Variable| (choice >> shifts[variable.0] & field) as u8;
                    let cost =
                        |term: &Term| (term.cost)(&term.variables.iter().map(read).collect::<SmallVec<[u8; 16]>>());
                    let total = so_far + terms.iter().map(cost).sum::<f64>();
                    if total <= budget {
                        next.entry(choice & kept).and_modify(|best| *best = best.min(total)).or_insert(total);
                    }
                }
            }
            choices = next;
            free.extend(finished);
        }
        Ok(choices.into_values().next())
    }
}
