//! The forms of the model keep their promises, on random functions that are small enough to solve in each.

use eggress_ir::target::Class;
use eggress_ir::{Body, Effort, Objective};
use eggress_solve::is_closed;
use eggress_verify::MachineProgram;
use quickcheck::{Arbitrary, Gen};

use super::graph::Form;
use super::{greedy, ilp};
use crate::layout::Layout;
use crate::operands::Blocked;
use crate::problem::Problem;
use crate::program::Budget;
use crate::{Model, Options, Weights};

/// Calls `test` on the integer file of seeded functions, under several prices.
fn for_problems(size: usize, cases: u64, mut test: impl FnMut(u64, &Problem)) {
    let prices = [(1.0, 2.0, 2.0), (1.0, 1.0, 1.0), (1.0, 5.0, 1.5), (3.0, 4.0, 7.0)];
    for seed in 0..cases {
        let case = MachineProgram::arbitrary(&mut Gen::from_size_and_seed(size, seed)).build();
        let Body::Machine(mut function) = case.module.functions[0].body.clone() else { unreachable!() };
        eggress_ir::remove_unreachable_blocks(&mut function.blocks);
        let (copy, load, store) = prices[seed as usize % prices.len()];
        let options = Options {
            registers: case.registers,
            weights: Weights { copy, load, store },
            objective: if seed % 5 == 0 { Objective::Size } else { Objective::Speed },
            effort: Effort::Max,
            ..Options::default()
        };
        let layout = Layout::new(&function, options.objective);
        let blocked = Blocked::new(&function, &layout).unwrap();
        test(seed, &Problem::new(&function, &layout, &blocked, &options, Class::Int).unwrap());
    }
}

#[test]
fn reduced_is_exact_and_lies_between_relaxed_and_coarse() {
    let (mut compared, mut plain_rows, mut reduced_rows) = (0, 0, 0);
    for_problems(7, 80, |seed, problem| {
        let greedy = greedy::place(problem);
        let optimum = |form| {
            let model = ilp::build(problem, &greedy, form, usize::MAX).unwrap();
            let solution =
                model.program.solve_whole(|_| None, None, &mut Budget::new(problem.options, Model::Split, 0)).unwrap();
            if form != Form::Relaxed {
                let cost = model.finished_placement(problem, solution.values.as_ref()?).cost(problem);
                assert!(is_closed(cost, solution.objective) && is_closed(solution.bound, cost), "seed {seed}");
            }
            is_closed(solution.objective, solution.bound).then_some((solution.objective, model.program.size().1))
        };
        let forms = [Form::Relaxed, Form::Plain, Form::Reduced, Form::Coarse];
        if let [Some(relaxed), Some(plain), Some(reduced), Some(coarse)] = forms.map(optimum) {
            let rising = [relaxed.0, plain.0, reduced.0, plain.0, coarse.0];
            assert!(rising.is_sorted_by(|&a, &b| is_closed(a, b)), "seed {seed}: {rising:?}");
            (compared, plain_rows, reduced_rows) = (compared + 1, plain_rows + plain.1, reduced_rows + reduced.1);
        }
    });
    assert!(compared > 70 && reduced_rows * 4 < plain_rows * 3, "{compared}, {reduced_rows}, {plain_rows}");
}

#[test]
fn prices_bound_the_optimum_closely() {
    let (mut positive, mut close) = (0, 0);
    for_problems(7, 60, |seed, problem| {
        let model = ilp::build(problem, &greedy::place(problem), Form::Reduced, usize::MAX).unwrap();
        let budget = || Budget::new(&Options::default(), Model::Split, 0);
        let best = model.program.solve_whole(|_| None, None, &mut budget()).unwrap().objective;
        let bound = model.program.bound(best, &mut budget());
        assert!(is_closed(bound, best), "seed {seed}: {bound} is above {best}");
        positive += usize::from(best > 0.0);
        close += usize::from(best > 0.0 && bound >= 0.95 * best);
    });
    assert!(positive > 40 && close * 10 >= positive * 9, "{close} of {positive}");
}
