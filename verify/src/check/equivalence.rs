//! Equivalence: the output of each stage behaves as the input does.

use eggress_ir::analysis::{Cfg, Loops};
use eggress_ir::machine::Constraint;
use eggress_ir::{Body, Function, Module, Pass};

use super::{Compiler, Failure, Figures, Method, Verdict};
use crate::{Case, Dice, Difference, Inputs, Oracle, Stop};

/// The most statements in a generated program. Each is a handful of instructions.
pub const PROGRAM_SIZE: usize = 12;

/// How many inputs each generated program runs on.
pub const INPUTS: u64 = 2;

/// The name of the stage that reads LLVM IR.
pub const READER: &str = "the reader";

/// The most machine instructions that a function may have for HiGHS and for microlp to be tried on it.
#[derive(Clone, Copy)]
struct Reach {
    highs: usize,
    microlp: usize,
}

/// Past this, microlp takes too long.
const FULL_REACH: Reach = Reach { highs: usize::MAX, microlp: 300 };

/// With so few registers, solving a typical program takes ten times as long as all the rest of its check. So most
/// generated cases try them only on small functions.
fn sampled_reach(seed: u64) -> Reach {
    if Dice::keyed((seed, "reach")).below(32) == 0 { FULL_REACH } else { Reach { highs: 48, microlp: 32 } }
}

/// Compiles a generated case, and runs its entry function after each pass. `compiler` must keep to the case's registers.
///
/// `read` is what the reader made of the case as LLVM IR, if it is to go in that way.
pub fn check<C: Compiler>(case: &Case, read: Option<&Module>, compiler: &C) -> Verdict {
    let inputs = (0..INPUTS).map(|offset| Inputs { seed: case.seed.wrapping_add(offset), pointers: false });
    match Stages::within(sampled_reach(case.seed), read.unwrap_or(&case.module), compiler) {
        Ok(compiled) => compiled.after_reader(read).compare(&case.module, case.module.functions.len() - 1, inputs),
        Err((stage, error)) => match C::refusal(&error) {
            Some(cause) => Verdict::Discarded(cause),
            None => Verdict::Failed(Failure { stage, symptom: error.to_string() }),
        },
    }
}

/// A module after each pass, with each allocator for the last two.
#[derive(Default)]
pub struct Stages {
    modules: Vec<(String, Module)>,
    /// Those of the last allocator.
    figures: Vec<Figures>,
    methods: Vec<Method>,
}

fn size(function: &Function) -> usize {
    if let Body::Machine(body) = &function.body { body.insts().count() } else { 0 }
}

impl Stages {
    /// Compiles a module in every way.
    pub fn new<C: Compiler>(source: &Module, compiler: &C) -> Result<Self, C::Error> {
        Self::within(FULL_REACH, source, compiler).map_err(|(_, error)| error)
    }

    /// Puts first what the reader made of the source, if that is what was compiled.
    pub fn after_reader(mut self, read: Option<&Module>) -> Self {
        self.modules.splice(0..0, read.map(|module| (READER.into(), module.clone())));
        self
    }

    /// An error comes with the name of its stage.
    fn within<C: Compiler>(reach: Reach, source: &Module, compiler: &C) -> Result<Self, (String, C::Error)> {
        let (mut stages, mut module) = (Self::default(), source.clone());
        let mut reports: Vec<_> = source.functions.iter().map(C::new_report).collect();
        let (early, late) = Pass::ALL.split_at(Pass::Alloc as usize);
        for &pass in early {
            let run = |module: &mut Module| compiler.run(pass, module, &mut reports, &|_| Method::Greedy);
            stages.advance(&mut module, pass, format!("`{pass}`"), run)?;
        }

        let smallest = module.functions.iter().map(size).min().unwrap_or(0);
        let ways = [(Method::Greedy, usize::MAX), (Method::Microlp, reach.microlp), (Method::Highs, reach.highs)];
        for (method, most) in ways.into_iter().filter(|&(method, most)| smallest <= most && compiler.offers(method)) {
            let (mut module, mut reports) = (module.clone(), reports.clone());
            let choose = |function: &Function| if size(function) <= most { method } else { Method::Greedy };
            for &pass in late {
                let run = |module: &mut Module| compiler.run(pass, module, &mut reports, &choose);
                stages.advance(&mut module, pass, format!("`{pass}` ({method})"), run)?;
            }
            stages.methods.push(method);
            stages.figures = reports.iter().map(C::figures).collect();
        }
        Ok(stages)
    }

    fn advance<E>(
        &mut self,
        module: &mut Module,
        pass: Pass,
        name: String,
        run: impl FnOnce(&mut Module) -> Result<(), E>,
    ) -> Result<(), (String, E)> {
        if !module.functions.iter().all(|function| function.header.passes.covers(pass)) {
            run(module).map_err(|error| (name.clone(), error))?;
            self.modules.push((name, module.clone()));
        }
        Ok(())
    }

    /// Runs one function at every stage, on each input for which the source defines what it does.
    pub fn compare(&self, source: &Module, function: usize, inputs: impl Iterator<Item = Inputs>) -> Verdict {
        let (mut passed, mut obstacle) = (false, String::new());
        for inputs in inputs {
            let oracle = match Oracle::new(source, function, inputs) {
                Ok(oracle) => oracle,
                Err(stop) => {
                    obstacle =
                        if let Stop::Undefined(_) = stop { "undefined behaviour".into() } else { stop.to_string() };
                    continue;
                }
            };
            match self.modules.iter().find_map(|(stage, module)| Some((stage, oracle.check(module).err()?))) {
                None => passed = true,
                Some((_, Difference::Stopped(stop @ Stop::Unsupported(_)))) => obstacle = stop.to_string(),
                Some(_) if oracle.depends_on_fusion() => obstacle = "depends on which products are fused".into(),
                Some(_) if !oracle.is_reliable() => {
                    obstacle = "depends on an address or on uninitialised memory".into()
                }
                Some((stage, difference)) => {
                    let symptom = format!("on the input with seed {}, {difference}", inputs.seed);
                    return Verdict::Failed(Failure { stage: stage.clone(), symptom });
                }
            }
        }
        if passed { Verdict::Passed(self.features(source, function)) } else { Verdict::Discarded(obstacle) }
    }

    fn features(&self, source: &Module, function: usize) -> Vec<&'static str> {
        let last = self.modules.last().map_or(source, |(_, module)| module);
        let Body::Machine(code) = &last.functions[function].body else { return Vec::new() };
        let figures = &self.figures[function];
        let tied = code
            .insts()
            .flat_map(|inst| &inst.operands)
            .any(|operand| matches!(operand.constraint, Constraint::Tied(_)));
        let vectors = || code.insts().filter_map(|inst| inst.rvv());
        let features = [
            ("spilled", figures.added.spills > 0),
            ("rematerialised", figures.added.remats > 0),
            ("tied", tied),
            ("were on vectors", vectors().next().is_some()),
            ("spilled vectors", vectors().any(|rvv| rvv.row.name() == "spill")),
            ("saved", !figures.saved.is_empty()),
            ("had loops", !Loops::new(&Cfg::new(&code.blocks)).headers().is_empty()),
            ("went through HiGHS", self.methods.contains(&Method::Highs)),
            ("went through microlp", self.methods.contains(&Method::Microlp)),
            ("went in as LLVM IR", self.modules.first().is_some_and(|(stage, _)| stage == READER)),
            ("promoted slots", figures.slots_promoted > 0),
        ];
        features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
    }
}
