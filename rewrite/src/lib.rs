//! The passes of eggress that work on typed SSA: expansion, promotion, ABI lowering, optimisation, legalisation and instruction
//! selection. Each takes a function through an e-graph; `docs/rewriting.md` describes how.

mod abi;
mod callconv;
mod expand;
mod facts;
mod flow;
mod freeze;
mod graph;
mod legalize;
mod masks;
mod optimize;
mod passes;
mod pattern;
mod pool;
mod promote;
mod select;

use std::collections::BTreeMap;
use std::sync::Arc;

use eggress_ir::target::{Core, CostModel, Target};
use eggress_ir::{Body, Effort, Function, Objective, Pass};

pub use abi::lower_global;
use passes::Passes;
pub use pattern::{Rule, builtin_rules, parse_rules};
pub use pool::pool_globals;

#[derive(Clone, Debug)]
pub struct Options {
    /// Whether slots are promoted: by `promote`, and by the passes after it as they expose more.
    pub promote: bool,
    /// Whether the optional built-in rules run.
    pub algebra: bool,
    pub objective: Objective,
    pub effort: Effort,
    /// The core whose costs count, in place of each function's own.
    pub core: Option<Arc<Core>>,
    /// More optional rules. Nothing here checks that they are sound.
    pub rules: Vec<Rule>,
    /// The names of those among them that are used without a proof, for the report.
    pub trusted: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            promote: true,
            algebra: true,
            objective: Objective::default(),
            effort: Effort::default(),
            core: None,
            rules: Vec::new(),
            trusted: Vec::new(),
        }
    }
}

impl Options {
    fn costs(&self, target: Target) -> CostModel<'_> {
        CostModel { target, objective: self.objective, core: self.core.as_deref().unwrap_or(target.tune.core()) }
    }
}

/// What the passes did to one function.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub slots: usize,
    pub slots_promoted: usize,
    /// How often each rule united two classes.
    pub fired: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("{0}")]
    Internal(String),
}

/// Runs one of the passes up to `select` on a valid function that has been through the pass that it requires. The
/// caller records the pass in the header.
pub fn run(pass: Pass, function: &mut Function, options: &Options, stats: &mut Stats) -> Result<(), Error> {
    let Body::Typed(typed) = &mut function.body else { return Ok(()) };
    // No other pass knows what this one lowers, so it runs ahead of whichever comes first.
    expand::run(&mut function.header, typed)?;
    if let Some(machine) =
        (Passes { header: &function.header, options, stats, observe: &mut |_| {} }).run(pass, typed)?
    {
        function.body = Body::Machine(machine);
    }
    Ok(())
}

/// The first e-graph that a pass saturates, in Graphviz's language; if it needs none, the function as it is.
pub fn dot(pass: Pass, function: &Function, options: &Options) -> Result<String, Error> {
    let Body::Typed(typed) = &function.body else {
        return Err(Error::Unsupported("drawing machine IR as an e-graph".into()));
    };
    let (header, typed) = (&mut function.header.clone(), &mut typed.clone());
    expand::run(header, typed)?;
    let mut drawing = None;
    let observe = &mut |body: &graph::Body| _ = drawing.get_or_insert_with(|| body.to_dot());
    Passes { header, options, stats: &mut Stats::default(), observe }.run(pass, &mut typed.clone())?;
    let plain = || graph::Body::import(typed, flow::Flow::new(typed).into(), false, &mut graph::Verbatim);
    drawing.map_or_else(|| Ok(plain()?.to_dot()), Ok)
}
