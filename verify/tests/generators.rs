//! The generators make valid programs, and so does each step of shrinking.

use eggress_ir::validate;
use eggress_verify::{Case, MachineProgram};
use quickcheck::{Arbitrary, Gen};

fn all_valid<A: Arbitrary>(build: fn(&A) -> Case) {
    let mut source = Gen::from_size_and_seed(20, 1);
    for _ in 0..1000 {
        let program = A::arbitrary(&mut source);
        for module in program.shrink().step_by(13).chain([program]).map(|program| build(&program).module) {
            validate::module(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
        }
    }
}

#[test]
fn machine_programs_are_valid() {
    all_valid(MachineProgram::build);
}
