//! Random functions go through the allocator and the frame pass into the independent checker.

mod common;

use eggress_alloc::{Allocator, Model, Options, Reduction, Report, Solver, Status};
use eggress_ir::Objective;
use eggress_verify::{MachineProgram, minimise};
use quickcheck::{Arbitrary, Gen};

fn checked(program: &MachineProgram, options: &Options) -> Result<Report, String> {
    let case = program.build();
    Ok(common::checked(common::body(&case.module), &Options { registers: case.registers, ..options.clone() })?.1)
}

/// The reports for seeded programs, each of which the checker has passed.
fn reports(size: usize, cases: u64, options: &Options) -> Vec<Report> {
    let report = |seed| {
        let program = MachineProgram::arbitrary(&mut Gen::from_size_and_seed(size, seed));
        checked(&program, options).unwrap_or_else(|_| {
            let smallest = minimise(program, |program| checked(program, options).is_err());
            panic!("seed {seed}: {}", checked(&smallest, options).unwrap_err())
        })
    };
    (0..cases).map(report).collect()
}

fn greedy() -> Options {
    Options { allocator: Allocator::Greedy, ..Options::default() }
}

#[test]
fn greedy_allocations_are_right() {
    let reports = reports(30, 1000, &greedy());
    assert!(reports.iter().all(|report| (report.placement.status, report.model) == (Status::Greedy, Reduction::None)));
    assert!(reports.iter().filter(|report| report.counts.spills > 0).count() > 300);
}

#[test]
fn the_ilp_is_right_and_never_costlier_than_greedy() {
    let (solved, greedy) = (reports(12, 150, &Options::default()), reports(12, 150, &greedy()));
    let pairs = || solved.iter().zip(&greedy).map(|(solved, greedy)| (solved.placement, greedy.placement));
    for (solved, greedy) in pairs() {
        assert!(solved.bound <= solved.objective && solved.objective <= greedy.objective * (1.0 + 1e-5));
    }
    assert!(pairs().filter(|(solved, greedy)| solved.objective < 0.99 * greedy.objective).count() > 50);
    assert!(solved.iter().filter(|report| report.placement.status == Status::Optimal).count() > 135);
    assert!(solved.iter().any(|report| report.placement.rows > 1_000), "none was large enough for prices");
}

#[test]
fn allocating_for_size_is_right() {
    let reports = reports(10, 60, &Options { objective: Objective::Size, ..Options::default() });
    assert!(reports.iter().any(|report| report.counts.spills > 0));
}

#[test]
fn the_solvers_agree() {
    let usual = reports(5, 100, &Options::default());
    for (solver, cases) in [(Solver::Microlp, 100), (Solver::Cbc, 30)] {
        let others = reports(5, cases, &Options { solver, ..Options::default() });
        let pairs = others.iter().zip(&usual).map(|(a, b)| [a.placement, b.placement]);
        let proved: Vec<_> =
            pairs.filter(|pair| pair.iter().all(|outcome| outcome.status == Status::Optimal)).collect();
        assert!(proved.len() as u64 > cases * 9 / 10, "{solver}");
        for [a, b] in proved.iter().map(|pair| pair.map(|outcome| outcome.objective)) {
            assert!((a - b).abs() <= 1e-5 * a.max(1.0), "{solver}: {a} against {b}");
        }
    }
}

#[test]
fn the_single_model_is_right() {
    let reports = reports(2, 16, &Options { model: Model::Single, ..Options::default() });
    let is_proved = |report: &&Report| (report.model, report.placement.status) == (Reduction::Single, Status::Optimal);
    assert!(reports.iter().filter(is_proved).count() > 12);
}
