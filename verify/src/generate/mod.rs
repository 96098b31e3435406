//! Random programs for quickcheck.
//!
//! What is generated and shrunk is a [`recipe`]: a tree of statements, each with its own seed. Every recipe builds a
//! valid program that ends, so shrinking may drop any part of it.

mod asm;
mod machine;
mod recipe;
mod reduce;
mod scope;
mod typed;

use eggress_ir::target::{Class, Reg, RegSet, Target};
use eggress_ir::{Body, Constant, Global, Module, Placement, Symbol, SymbolInfo, Type};
use quickcheck::{Arbitrary, Gen};

pub use machine::{MachineProgram, TinyProgram};
pub use reduce::reduce;
pub use typed::{TypedProgram, initialiser};

use crate::{Dice, Targets};

/// The function of a generated module that is to be run.
pub const ENTRY_NAME: &str = "test";

/// A generated program, and what to compile and run it with.
#[derive(Clone, Debug)]
pub struct Case {
    /// The program. Its last function is the one to run.
    pub module: Module,
    /// The registers that the allocator may use.
    pub registers: RegSet,
    /// Chooses the arguments.
    pub seed: u64,
}

impl Case {
    /// How many its functions have.
    pub fn instructions(&self) -> usize {
        let count = |body: &Body| match body {
            Body::Typed(function) => function.insts().count(),
            Body::Machine(function) => function.insts().count(),
        };
        self.module.functions.iter().map(|function| count(&function.body)).sum()
    }
}

/// Mostly a typed program. A machine one puts more constraints on the allocator than selection does.
#[derive(Clone, Debug)]
pub enum AnyProgram {
    /// One that starts before the first pass.
    Typed(TypedProgram),
    /// One that starts after `select`.
    Machine(MachineProgram),
}

impl Arbitrary for AnyProgram {
    fn arbitrary(source: &mut Gen) -> Self {
        match source.choose(&[true, true, true, true, false]) {
            Some(true) => Self::Typed(Arbitrary::arbitrary(source)),
            _ => Self::Machine(Arbitrary::arbitrary(source)),
        }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        match self {
            Self::Typed(program) => Box::new(program.shrink().map(Self::Typed)),
            Self::Machine(program) => Box::new(program.shrink().map(Self::Machine)),
        }
    }
}

impl AnyProgram {
    /// The program, on any machine.
    pub fn build(&self) -> Case {
        self.build_for(Targets::default())
    }

    /// The program, on one of these machines.
    pub fn build_for(&self, targets: Targets) -> Case {
        match self {
            Self::Typed(program) => program.build_for(targets),
            Self::Machine(program) => program.build_for(targets),
        }
    }
}

/// Shrinks a counterexample until none of its shrinks `fails`.
pub fn minimise<A: Arbitrary>(mut example: A, fails: impl Fn(&A) -> bool) -> A {
    while let Some(smaller) = example.shrink().find(&fails) {
        example = smaller;
    }
    example
}

/// The allocatable registers of a case.
#[derive(Clone, Copy)]
struct RegisterFile {
    all: RegSet,
    /// The registers that assembly may clobber or name and still leave room for any instruction.
    spare: RegSet,
}

/// The most registers that one instruction needs: a compare-and-exchange, and a fused multiply-add.
const LEAST_INTEGER_REGISTERS: usize = 5;
const LEAST_FLOAT_REGISTERS: usize = 3;

impl RegisterFile {
    /// `integers` integer registers and the fewest float ones, and `extra` more of each.
    fn new(dice: &mut Dice, target: Target, integers: usize, extra: usize) -> Self {
        let frame_pointers = RegSet::of(Reg::FP) | RegSet::of(Reg::S1);
        let (mut core, mut all) = (RegSet::EMPTY, RegSet::EMPTY);
        for (class, least) in [(Class::Int, integers), (Class::Float, LEAST_FLOAT_REGISTERS)] {
            let mut regs: Vec<Reg> = (target.allocatable() & RegSet::of_class(class)).iter().collect();
            regs.sort_by_cached_key(|_| dice.word());
            core = core | regs.iter().copied().filter(|&reg| !frame_pointers.contains(reg)).take(least).collect();
            all = all | regs.into_iter().filter(|&reg| !core.contains(reg)).take(extra).collect();
        }
        Self { all: all | core, spare: target.allocatable() - core - frame_pointers }
    }

    fn random(dice: &mut Dice, target: Target) -> Self {
        let extra = dice.choose(&[0, 0, 0, 0, 1, 2, 5, 32]);
        Self::new(dice, target, LEAST_INTEGER_REGISTERS, extra)
    }
}

pub fn local_symbol(name: impl Into<Vec<u8>>) -> Symbol {
    Symbol::new(SymbolInfo { name: name.into(), dso_local: true, ..SymbolInfo::default() })
}

pub fn variable(symbol: Symbol, ty: Type, init: Constant) -> Global {
    Global { symbol, ty, init, constant: false, mergeable: false, placement: Placement::default() }
}
