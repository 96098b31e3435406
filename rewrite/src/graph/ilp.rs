//! Optimal extraction, as an integer program.
//!
//! A binary `x[n]` says that candidate `n` is chosen, and the sum of `x[n]·cost[n]` is minimised, so what is shared is paid once.
//!
//! - A class that is surely needed chooses one candidate, and any other at most one.
//! - If a class chooses a candidate that uses class `d`, then `d` chooses one.
//! - Among classes that could form a cycle, each has a rank, which a choice must keep above those of its operands.
//!
//! A class that is surely needed ties nothing together, so the program falls into many small parts. Each is solved by
//! itself, starting from the usual choices.

use eggress_solve::good_lp::{Expression, Solution, Variable, variable};
use eggress_solve::{Limit, Program, Solver, is_closed};
use hashbrown::HashMap;
use petgraph::graphmap::DiGraphMap;
use petgraph::unionfind::UnionFind;

use super::{Extracted, Extractor, Problem};

/// The work on one part. One that is not settled by then keeps the best choices so far.
const LIMIT: Limit = Limit { iterations: 200_000, nodes: 2_000 };

/// What `--extractor ilp` uses.
#[derive(Clone, Copy, Debug, Default)]
pub struct IlpExtractor {
    /// The solver of its programs.
    pub solver: Solver,
}

struct Model<'p> {
    problem: &'p Problem<'p>,
    is_certain: Vec<bool>,
    usually_needed: Vec<bool>,
    /// The number and the size of each class's strongly connected component.
    cycles: HashMap<usize, (usize, usize)>,
}

/// The classes that the roots reach through the inputs that `follows` accepts of each.
fn reached(problem: &Problem, follows: impl Fn(usize, usize) -> bool) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; problem.classes.len()], problem.roots.clone());
    while let Some(class) = pending.pop() {
        if !std::mem::replace(&mut reached[class], true) {
            let inputs = problem.classes[class].candidates.iter().flat_map(|candidate| candidate.inputs());
            pending.extend(inputs.filter(|&input| follows(class, input)));
        }
    }
    reached
}

impl Extractor for IlpExtractor {
    fn extract(&self, problem: &Problem) -> Result<Extracted, String> {
        let candidates = |class: usize| &problem.classes[class].candidates;
        let is_unavoidable = |class, input| {
            candidates(class).len() == 1
                || candidates(class).iter().all(|candidate| candidate.inputs().any(|other| other == input))
        };
        let (is_certain, is_possible) = (reached(problem, is_unavoidable), reached(problem, |_, _| true));
        let possible = || (0..problem.classes.len()).filter(|&class| is_possible[class]);

        let (mut parts, mut uses) = (UnionFind::new(problem.classes.len()), DiGraphMap::<usize, ()>::new());
        for (class, candidate) in
            possible().flat_map(|class| candidates(class).iter().map(move |candidate| (class, candidate)))
        {
            candidate.inputs().filter(|&input| !is_certain[input]).for_each(|input| _ = parts.union(class, input));
            candidate.operands.iter().for_each(|&operand| _ = uses.add_edge(class, operand, ()));
        }
        let mut cycles = HashMap::new();
        for (number, cycle) in
            petgraph::algo::kosaraju_scc(&uses).into_iter().enumerate().filter(|(_, cycle)| cycle.len() > 1)
        {
            cycle.iter().for_each(|&class| _ = parts.union(cycle[0], class));
            cycles.extend(cycle.iter().map(|&class| (class, (number, cycle.len()))));
        }

        let mut extracted = Extracted { choices: problem.usual(), is_optimal: true };
        let model = Model { problem, is_certain, usually_needed: problem.needed(&extracted.choices), cycles };
        let mut classes: Vec<usize> = possible().collect();
        classes.sort_by_key(|&class| parts.find(class));
        for part in classes.chunk_by(|&a, &b| parts.equiv(a, b)) {
            match *part {
                _ if part.iter().all(|&class| candidates(class).len() == 1) => {}
                [class] => {
                    let cost = |choice: usize| candidates(class)[choice].cost;
                    let cheaper = |best, other| if cost(other) < cost(best) { other } else { best };
                    extracted.choices[class] = (0..candidates(class).len()).fold(extracted.choices[class], cheaper);
                }
                _ => model.solve(part, self.solver, &mut extracted).map_err(|error| error.to_string())?,
            }
        }
        Ok(extracted)
    }
}

impl Model<'_> {
    /// `part` is in the problem's order.
    fn solve(&self, part: &[usize], solver: Solver, extracted: &mut Extracted) -> Result<(), eggress_solve::Error> {
        let (classes, mut program) = (&self.problem.classes, Program::default());
        let candidates = || part.iter().flat_map(|&class| &classes[class].candidates);
        // A solver's tolerances are absolute, and a rare block's costs tiny.
        let unit = candidates().map(|candidate| candidate.cost).fold(f64::MIN_POSITIVE, f64::max) / 1000.0;
        let (mut chosen, mut ranks, mut ranked) =
            (HashMap::<usize, Vec<Variable>>::new(), HashMap::new(), HashMap::new());
        let mut usual_cost = 0.0;
        for &class in part {
            for (index, candidate) in classes[class].candidates.iter().enumerate() {
                let start = f64::from(self.usually_needed[class] && index == classes[class].usual);
                let x = program.variables.add(variable().binary().initial(start));
                program.objective += x * (candidate.cost / unit);
                usual_cost += start * candidate.cost / unit;
                chosen.entry(class).or_default().push(x);
            }
            if let Some(&(cycle, size)) = self.cycles.get(&class) {
                let earlier: &mut f64 = ranked.entry(cycle).or_default();
                ranks.insert(class, program.variables.add(variable().clamp(0.0, size as f64 - 1.0).initial(*earlier)));
                *earlier += 1.0;
            }
        }
        let is_needed = |class: usize| chosen[&class].iter().sum::<Expression>();
        for &class in part {
            program.rows.push(if self.is_certain[class] { is_needed(class).eq(1) } else { is_needed(class).leq(1) });
            let options = || classes[class].candidates.iter().zip(&chosen[&class]);
            let mut inputs: Vec<usize> = options().flat_map(|(candidate, _)| candidate.inputs()).collect();
            inputs.sort_unstable();
            inputs.dedup();
            for input in inputs.into_iter().filter(|&input| input != class) {
                if !self.is_certain[input] {
                    let users = options().filter(|(candidate, _)| candidate.inputs().any(|other| other == input));
                    program.rows.push(users.map(|(_, &x)| x).sum::<Expression>().leq(is_needed(input)));
                }
                if let Some(&(_, size)) =
                    self.cycles.get(&class).filter(|&cycle| self.cycles.get(&input) == Some(cycle))
                {
                    let users: Expression =
                        options().filter(|(candidate, _)| candidate.operands.contains(&input)).map(|(_, &x)| x).sum();
                    program.rows.push((ranks[&class] - ranks[&input] - users * size as f64).geq(1.0 - size as f64));
                }
            }
        }
        let answer = program.solve(solver, LIMIT)?;
        let best = answer.found.as_ref().map_or(usual_cost, |found| found.objective);
        extracted.is_optimal &= is_closed(best, answer.bound);
        // Among equals, the usual choices stay.
        let Some(found) = answer.found.filter(|found| !is_closed(usual_cost, found.objective)) else { return Ok(()) };
        for &class in part {
            if let Some(choice) = chosen[&class].iter().position(|&x| found.value(x) > 0.5) {
                extracted.choices[class] = choice;
            }
        }
        Ok(())
    }
}
