//! The generators make valid programs whose behaviour is defined, and so does each step of shrinking.

use eggress_ir::validate;
use eggress_verify::{Case, Inputs, MachineProgram, Oracle, TypedProgram};
use quickcheck::{Arbitrary, Gen};

fn all_valid_and_defined<A: Arbitrary>(build: fn(&A) -> Case) {
    let mut source = Gen::from_size_and_seed(16, 1);
    for _ in 0..1000 {
        let program = A::arbitrary(&mut source);
        for Case { module, seed, .. } in program.shrink().step_by(29).chain([program]).map(|program| build(&program)) {
            validate::module(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
            let oracle = Oracle::new(&module, module.functions.len() - 1, Inputs { seed, pointers: false });
            let oracle = oracle.unwrap_or_else(|stop| panic!("{stop}\n{module}"));
            oracle.check(&module).unwrap_or_else(|difference| panic!("{difference}\n{module}"));
        }
    }
}

#[test]
fn machine_programs_are_valid_and_defined() {
    all_valid_and_defined(MachineProgram::build);
}

#[test]
fn typed_programs_are_valid_and_defined() {
    all_valid_and_defined(TypedProgram::build);
}
