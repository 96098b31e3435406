//! Each solver that the tests have, on a knapsack whose optimum a table gives.

use eggress_solve::good_lp::{self, Expression, variable};
use eggress_solve::{Backend, Limit, Program, Reply, Solver, is_closed};

const AMPLE: Limit = Limit { iterations: 1_000_000, nodes: 100_000 };
const CONSTANT: f64 = 5_000.0;

fn solvers() -> impl Iterator<Item = Solver> {
    [Solver::Highs, Solver::Microlp, Solver::Cbc].into_iter().filter(|solver| solver.is_built())
}

/// The program, which starts with nothing packed, and its optimum.
fn knapsack(items: usize) -> (Program, f64) {
    let capacity = 31 * items + 1;
    let mut program = Program { objective: CONSTANT.into(), ..Program::default() };
    let (mut load, mut best) = (Expression::default(), vec![0; capacity + 1]);
    for item in 0..items {
        let weight = 40 + item * 37 % 53;
        let worth = weight + 10 + item % 3;
        let packed = program.variables.add(variable().binary().initial(0));
        program.objective.add_mul(-(worth as f64), packed);
        load.add_mul(weight as f64, packed);
        (weight..=capacity).rev().for_each(|room| best[room] = best[room].max(best[room - weight] + worth));
    }
    program.rows.push(load.leq(capacity as f64));
    (program, CONSTANT - best[capacity] as f64)
}

#[test]
fn an_ample_limit_proves_the_optimum() {
    let (program, optimum) = knapsack(12);
    for solver in solvers() {
        let answer = program.solve(solver, AMPLE).unwrap();
        assert_eq!(answer.found.unwrap().objective, optimum, "{solver}");
        assert!(is_closed(optimum, answer.bound), "{solver}");
        let relaxed = program.relax(solver, AMPLE).unwrap().bound;
        assert!(relaxed.is_finite() && relaxed < optimum, "{solver}");
    }
}

#[test]
fn a_tight_limit_leaves_a_true_gap_and_the_same_answer_each_time() {
    let (program, optimum) = knapsack(40);
    for solver in solvers() {
        let answers = [(); 2].map(|()| program.solve(solver, Limit { iterations: 3, nodes: 1 }).unwrap());
        let [first, second] = answers.map(|answer| (answer.found.unwrap().objective, answer.bound));
        assert_eq!(first, second, "{solver}");
        assert!(first.1 <= optimum + 1e-6 && (optimum..=CONSTANT).contains(&first.0), "{solver}: {first:?}");
    }
}

#[cfg(feature = "highs")]
#[test]
fn iterations_stop_a_search_that_has_nodes_left() {
    let (program, _) = knapsack(40);
    let [short, long] =
        [5, AMPLE.iterations].map(|iterations| program.branch(Solver::Highs, Limit { iterations, ..AMPLE }).unwrap());
    assert!(short.iterations < long.iterations);
    assert!(!is_closed(short.found.unwrap().objective, short.bound));
}

#[test]
fn a_contradiction_has_no_solution() {
    let mut program = Program::default();
    let [a, b] = [(); 2].map(|()| program.variables.add(variable().binary().initial(0)));
    program.objective = a + b;
    program.rows.push((a + b).geq(3));
    assert!(solvers().all(|solver| program.solve(solver, AMPLE).unwrap().found.is_none()));
}

struct ThroughGoodLp;

impl Backend for ThroughGoodLp {
    fn name(&self) -> &'static str {
        "plain"
    }

    fn run(&self, program: &Program, _: Limit) -> Result<Reply, String> {
        Reply::of(program, program.using(good_lp::microlp))
    }
}

#[test]
fn a_solver_without_a_bound_proves_nothing() {
    let (program, optimum) = knapsack(12);
    let answer = program.solve(Solver::Other(&ThroughGoodLp), AMPLE).unwrap();
    assert_eq!((answer.found.unwrap().objective, answer.bound), (optimum, f64::NEG_INFINITY));
}

struct PacksEverything;

impl Backend for PacksEverything {
    fn name(&self) -> &'static str {
        "careless"
    }

    fn run(&self, program: &Program, _: Limit) -> Result<Reply, String> {
        Ok(Reply { values: Some(vec![1.0; program.variables.len()]), is_optimal: true, ..Reply::default() })
    }
}

#[test]
fn a_solution_that_breaks_a_row_is_not_believed() {
    let answer = knapsack(12).0.solve(Solver::Other(&PacksEverything), AMPLE).unwrap();
    assert_eq!((answer.found.unwrap().objective, answer.bound), (CONSTANT, f64::NEG_INFINITY));
}
