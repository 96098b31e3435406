//! The options of every stage, together.

use std::error::Error;
use std::sync::Arc;

use eggress_alloc::Weights;
use eggress_ir::{Effort, Function, Objective, Pass, machine};

/// A register allocator. It must leave the function as [`machine`] describes it after `alloc`; the checker sees to it.
pub type Allocate = dyn Fn(&mut machine::Function, &eggress_alloc::Options) -> Result<eggress_alloc::Report, eggress_alloc::Error>
    + Send
    + Sync;

/// What a pass of your own does to a function.
pub type Transform = dyn Fn(&mut Function) -> Result<(), Box<dyn Error + Send + Sync>> + Send + Sync;

/// A point in the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Just before this pass, if the function still has to go through it.
    Before(Pass),
    /// Just after it. After `frame`, no checker sees what you change.
    After(Pass),
}

/// A pass of your own. It must leave the function well formed, and at the stage at which it found it.
#[derive(Clone)]
pub struct OwnPass {
    /// What errors call it.
    pub name: String,
    /// Where it runs.
    pub when: When,
    /// What it does.
    pub run: Arc<Transform>,
}

/// How to compile.
#[derive(Clone)]
pub struct Options {
    /// For the passes up to `select`.
    pub rewrite: eggress_rewrite::Options,
    /// For `schedule` and `reorder`.
    pub schedule: eggress_schedule::Options,
    /// For `alloc`.
    pub alloc: eggress_alloc::Options,
    /// For `frame` and the assembly.
    pub emit: eggress_emit::Options,
    /// [`eggress_alloc::allocate`], unless you plug in your own.
    pub allocate: Arc<Allocate>,
    /// A call to a function that is local to the module clobbers only what that really writes.
    pub callee_clobbers: bool,
    /// While the allocator's weights are the default ones, those of each function's core take their place.
    pub weights_follow_core: bool,
    /// Small variables lie side by side, unless each is to have its own section.
    pub pool_globals: bool,
    /// Whether branches are counted, or their counts used.
    pub profiling: super::Profiling,
    /// Runs [`eggress_ir::validate`] after each pass.
    pub validate: bool,
    /// Passes of your own. Those at one point run in this order.
    pub passes: Vec<OwnPass>,
}

impl Options {
    /// The defaults, with every stage set to one goal.
    pub fn new(objective: Objective, effort: Effort) -> Self {
        Self {
            rewrite: eggress_rewrite::Options { objective, effort, ..Default::default() },
            schedule: eggress_schedule::Options {
                effort,
                for_pipeline: objective == Objective::Speed && effort != Effort::Fast,
                ..Default::default()
            },
            alloc: eggress_alloc::Options { objective, effort, ..Default::default() },
            emit: eggress_emit::Options { objective, ..Default::default() },
            allocate: Arc::new(eggress_alloc::allocate),
            callee_clobbers: true,
            weights_follow_core: true,
            pool_globals: effort != Effort::Fast,
            profiling: super::Profiling::Off,
            validate: false,
            passes: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn weights(&self, function: &machine::Function) -> Weights {
        if !self.weights_follow_core || self.alloc.weights != Weights::default() {
            return self.alloc.weights;
        }
        let transfer = self.schedule.core(function).transfer_cost();
        Weights { copy: 1.0, load: transfer, store: transfer }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Objective::default(), Effort::default())
    }
}
