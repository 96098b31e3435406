//! The flags that choose how to compile. Every command that compiles shares them.

use std::fmt::Display;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use eggress_alloc::{Allocator, Model, Solver, Weights};
use eggress_ir::target::{Core, RegSet, Tune};
use eggress_ir::{Effort, Objective};
use eggress_rewrite::parts::IlpExtractor;

use super::check::rules::admit;
use super::registers;

use crate::input::Source;
use crate::profile::Profile;
use crate::{Error, Options, Profiling, Result};

/// A parser that takes the name of one of these choices, and shows them all in the help.
pub(crate) fn one_of<T: Copy + Display + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |chosen: String| *all.iter().find(|&&choice| name(choice) == chosen).expect("clap checked it");
    PossibleValuesParser::new(all.iter().map(move |&choice| name(choice))).map(find)
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Compilation")]
pub(crate) struct CompileOptions {
    /// What to minimise
    #[arg(long, default_value_t, value_parser = one_of(Objective::ALL, Objective::name))]
    objective: Objective,

    /// How hard to try: `fast` does only the mandatory rewrites, and allocates greedily
    #[arg(long, default_value_t, value_parser = one_of(Effort::ALL, Effort::name))]
    effort: Effort,

    /// The core to optimise for, by name or as a file, in place of the one that the input names
    #[arg(long, value_name = "CORE")]
    tune: Option<PathBuf>,

    /// The register allocator
    #[arg(long, default_value_t, value_parser = one_of(Allocator::ALL, Allocator::name))]
    allocator: Allocator,

    /// The solver of the integer programs; all but the first two are commands on the PATH
    #[arg(long, default_value_t, value_parser = one_of(Solver::ALL, Solver::name))]
    solver: Solver,

    /// `split` solves placement and then assignment; `exact` does so without reductions; `single` solves both at once, in small functions
    #[arg(long, default_value_t, value_parser = one_of(Model::ALL, Model::name))]
    model: Model,

    /// The allocatable registers: a count (`8`, `int=8,float=4`), names (`a0-a5,s1`) or `all`
    #[arg(long, default_value = "all", value_name = "SET", value_parser = registers::parse)]
    regs: RegSet,

    /// The costs of what allocation adds [default: by the core; copy=1,load=2,store=2 on the generic one]
    #[arg(long, value_name = "NAME=COST,...", value_parser = weights)]
    weights: Option<Weights>,

    /// Optimisations to leave out
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',')]
    disable: Vec<Optimisation>,

    /// A file of further rewrite rules, each of which is proved before use
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,

    /// Count how often each branch is taken; the program adds its counts to this file when it exits
    #[arg(long, value_name = "FILE")]
    profile_generate: Option<PathBuf>,

    /// Optimise for the counts in this file, in place of guessing which code is hot
    #[arg(long, value_name = "FILE", conflicts_with = "profile_generate")]
    profile_use: Option<PathBuf>,
    /// Also use those of the rules that are neither proved nor refuted; the report names them
    #[arg(long, requires = "rules")]
    trust_rules: bool,

    /// Built-in rules to leave out
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    disable_rule: Vec<String>,

    /// How to choose among a value's equal forms
    #[arg(long, default_value = "greedy", value_name = "KIND")]
    extractor: ExtractorKind,

    /// The most iterations of the optional rules [default: 2, or 4 at `--effort max`]
    #[arg(long, value_name = "N")]
    egraph_iterations: Option<NonZeroUsize>,

    /// The size of an e-graph at which optional rules stop [default: three times its first size, plus 1000]
    #[arg(long, value_name = "N")]
    egraph_nodes: Option<NonZeroUsize>,

    /// Give each function a section of its own, so that the linker can drop those that are unused
    #[arg(long)]
    function_sections: bool,

    /// Give each variable a section of its own
    #[arg(long)]
    data_sections: bool,

    /// Mark spills, reloads, copies and saves with comments in the assembly
    #[arg(long)]
    comments: bool,

    /// Check that the IR is well formed after each pass
    #[arg(long)]
    validate: bool,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
enum ExtractorKind {
    /// Bottom-up, one class at a time
    Greedy,
    /// The cheapest choice for the whole function, by an integer program
    Ilp,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
enum Optimisation {
    /// Moving stack slots into values
    Promote,
    /// The optional algebraic rewrites
    Algebra,
    /// Ordering instructions for the core's pipeline
    Schedule,
    /// Reaching small variables from one base
    Pool,
    /// Keeping values across a call in the registers that a local callee spares
    Clobbers,
    /// Setting `frm` around a vector conversion towards zero, in place of the `rtz` forms at which QEMU 7.2 aborts
    Erratum,
}

impl CompileOptions {
    /// The files that these options read.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.iter().chain(&self.profile_use).chain(self.tune.iter().filter(|name| built_in(name).is_none()))
    }

    pub fn resolve(&self) -> Result<Options> {
        if !self.solver.is_built() {
            return Err(Error::Usage(
                "this eggress was built without the `highs` feature; use `--solver microlp`".into(),
            ));
        }
        let mut options = Options { validate: self.validate, ..Options::new(self.objective, self.effort) };
        options.alloc.allocator = self.allocator;
        options.alloc.solver = self.solver;
        options.schedule.solver = self.solver;
        options.alloc.model = self.model;
        options.alloc.registers = self.regs;
        options.alloc.weights = self.weights.unwrap_or_default();
        options.rewrite.promote = !self.disable.contains(&Optimisation::Promote);
        options.rewrite.algebra = !self.disable.contains(&Optimisation::Algebra);
        options.rewrite.avoids_static_rounding = !self.disable.contains(&Optimisation::Erratum);
        options.schedule.for_pipeline &= !self.disable.contains(&Optimisation::Schedule);
        options.weights_follow_core = self.weights.is_none();
        options.schedule.core = self.tune.as_deref().map(core).transpose()?.map(Arc::new);
        options.rewrite.core = options.schedule.core.clone();
        options.pool_globals &= !self.disable.contains(&Optimisation::Pool);
        options.callee_clobbers = !self.disable.contains(&Optimisation::Clobbers);
        options.emit.function_sections = self.function_sections;
        options.emit.data_sections = self.data_sections;
        options.emit.comments = self.comments;
        if let Some(path) = &self.profile_generate {
            options.profiling = Profiling::Generate(path.as_os_str().as_encoded_bytes().into());
        }
        if let Some(path) = &self.profile_use {
            let profile = Profile::parse(&fs::read(path).map_err(Error::io("read", path))?);
            let profile = profile.map_err(|why| Error::Failed(format!("{}: {why}", path.display())))?;
            options.profiling = Profiling::Use(Arc::new(profile));
        }
        options.rewrite.iterations = self.egraph_iterations.map(NonZeroUsize::get);
        options.rewrite.nodes = self.egraph_nodes.map(NonZeroUsize::get);
        if self.extractor == ExtractorKind::Ilp {
            options.rewrite.parts.extractor = Some(Arc::new(IlpExtractor { solver: self.solver }));
        }
        for name in &self.disable_rule {
            if eggress_rewrite::builtin_rules().iter().all(|rule| rule.name() != name) {
                return Err(Error::Usage(format!("there is no built-in rule `{name}`")));
            }
            options.rewrite.disabled.push(name.clone());
        }
        for path in &self.rules {
            admit(path, self.trust_rules, &mut options.rewrite)?;
        }
        Ok(options)
    }
}

fn built_in(name: &Path) -> Option<Tune> {
    name.to_str().and_then(Tune::from_name)
}

fn core(name: &Path) -> Result<Core> {
    if let Some(tune) = built_in(name) {
        return Ok(tune.core().clone());
    }
    if !name.exists() {
        let names: Vec<_> = Tune::all().map(|tune| tune.to_string()).collect();
        return Err(Error::Usage(format!(
            "`{}` is neither a file nor one of the cores {}",
            name.display(),
            names.join(", ")
        )));
    }
    let source = Source::open(name)?;
    Core::parse(&String::from_utf8_lossy(&source.text)).map_err(|diagnostic| source.refusal(diagnostic))
}

fn weights(text: &str) -> Result<Weights, String> {
    let mut weights = Weights::default();
    for item in text.split(',') {
        let (name, cost) = item.split_once('=').ok_or_else(|| format!("`{item}` is not of the form NAME=COST"))?;
        let weight = match name {
            "copy" => &mut weights.copy,
            "load" => &mut weights.load,
            "store" => &mut weights.store,
            _ => return Err(format!("`{name}` is not `copy`, `load` or `store`")),
        };
        let positive = cost.parse().ok().filter(|cost: &f64| cost.is_finite() && *cost > 0.0);
        *weight = positive.ok_or_else(|| format!("`{cost}` is not a positive number"))?;
    }
    if weights.load < weights.copy { Err("a load may not cost less than a copy".into()) } else { Ok(weights) }
}
