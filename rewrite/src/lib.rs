//! The passes of eggress that work on typed SSA: expansion, promotion, ABI lowering, optimisation, legalisation and instruction
//! selection. Each takes a function through an e-graph; `docs/rewriting.md` describes how.

#![deny(missing_docs)]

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
pub mod parts;
mod passes;
mod pattern;
mod pool;
mod promote;
mod select;
mod stats;
mod vector;

use std::sync::Arc;

use eggress_ir::target::{Core, CostModel, Target};
use eggress_ir::{Body, Effort, Function, Header, Objective, Pass, typed};

pub use abi::lower_global;
pub use graph::Format;
use passes::Passes;
pub use pattern::{Rule, builtin_rules, parse_rules};
pub use pool::pool_globals;
pub use stats::{Event, Graphs, Remark, Stats};

/// How to rewrite.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether slots are promoted: by `promote`, and by the passes after it as they expose more.
    pub promote: bool,
    /// Whether the optional built-in rules run.
    pub algebra: bool,
    /// Whether vector conversions keep clear of the encodings at which QEMU 7.2 aborts, for two more instructions each.
    pub avoids_static_rounding: bool,
    /// What extraction minimises.
    pub objective: Objective,
    /// How much is tried.
    pub effort: Effort,
    /// The core whose costs count, in place of each function's own.
    pub core: Option<Arc<Core>>,
    /// More optional rules. Nothing here checks that they are sound.
    pub rules: Vec<Rule>,
    /// The names of those among them that are used without a proof, for the report.
    pub trusted: Vec<String>,
    /// The names of built-in rules to leave out.
    pub disabled: Vec<String>,
    /// The most iterations of the optional rules, in place of 2, or 4 at the greatest effort.
    pub iterations: Option<usize>,
    /// The size of a graph at which they stop, in place of three times its first size plus 1,000.
    pub nodes: Option<usize>,
    /// Your own rewrites, analysis, costs and extractor.
    pub parts: parts::Parts,
    /// Whether to leave [`Stats::remarks`] about the instructions that have a place in the source.
    pub explain: bool,
    /// The text that the module was read from. With it, values keep their names, for [`picture`].
    pub source: Option<Arc<[u8]>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            promote: true,
            algebra: true,
            avoids_static_rounding: true,
            objective: Objective::default(),
            effort: Effort::default(),
            core: None,
            rules: Vec::new(),
            trusted: Vec::new(),
            disabled: Vec::new(),
            iterations: None,
            nodes: None,
            parts: parts::Parts::default(),
            explain: false,
            source: None,
        }
    }
}

impl Options {
    fn costs(&self, target: Target) -> CostModel<'_> {
        CostModel { target, objective: self.objective, core: self.core.as_deref().unwrap_or(target.core()) }
    }
}

/// Why a pass did not finish.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The input asks for this.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// A part that was replaced, or a rule that was left out, is at fault.
    #[error("{0}")]
    Part(String),
    /// The fault is eggress's own.
    #[error("{0}")]
    Internal(String),
}

/// Runs one of the passes up to `select` on a valid function that has been through the pass that it requires. The
/// caller records the pass in the header.
pub fn run(pass: Pass, function: &mut Function, options: &Options, stats: &mut Stats) -> Result<(), Error> {
    let Body::Typed(typed) = &mut function.body else { return Ok(()) };
    prepare(pass, &mut function.header, typed, options, stats)?;
    if let Some(machine) = Passes::new(pass, &function.header, typed.target, options, stats).run(typed)? {
        function.body = Body::Machine(machine);
    }
    Ok(())
}

/// No other pass knows what `expand` and `vectors` lower, so those run ahead of whichever comes first.
fn prepare(
    pass: Pass,
    header: &mut Header,
    function: &mut typed::Function,
    options: &Options,
    stats: &mut Stats,
) -> Result<(), Error> {
    if pass == Pass::Expand && !header.attributes.no_implicit_float {
        vector::fixed::run(function);
    }
    expand::run(header, function)?;
    if pass > Pass::Vectors && function.target.has_vectors() {
        Passes::new(Pass::Vectors, header, function.target, options, stats).run(function)?;
    }
    Ok(())
}

/// The first e-graph that a pass saturates, with the choices made in it. If it needs none, that of the function as it is.
pub fn picture(pass: Pass, function: &Function, options: &Options, format: Format) -> Result<String, Error> {
    let Body::Typed(typed) = &function.body else {
        return Err(Error::Unsupported("drawing machine IR as an e-graph".into()));
    };
    let (header, typed) = (&mut function.header.clone(), &mut typed.clone());
    prepare(pass, header, typed, options, &mut Stats::default())?;
    Passes::new(pass, header, typed.target, options, &mut Stats::default()).picture(typed, format)
}

/// As [`picture`], for Graphviz.
pub fn dot(pass: Pass, function: &Function, options: &Options) -> Result<String, Error> {
    picture(pass, function, options, Format::Dot)
}
