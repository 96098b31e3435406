//! What a compile says about each function, and its JSON form.

use std::time::Duration;

use eggress_alloc::{Counts, Outcome, Reduction};
use eggress_emit::FrameReport;
use eggress_ir::machine::{self, Origin};
use eggress_ir::{Function, Pass, Symbol};
use eggress_schedule::BlockBound;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Warning;

/// What a compile says about a module.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// In the order of the module.
    pub functions: Vec<FunctionReport>,
    /// The rules that were used without a proof.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trusted_rules: Vec<String>,
}

/// What the passes of one run found. Those that did not run leave their parts empty.
#[derive(Clone, Debug)]
pub struct FunctionReport {
    /// The function.
    pub name: Symbol,
    /// What the passes up to `select` did.
    pub rewriting: eggress_rewrite::Stats,
    /// The blocks whose order was solved as an integer program.
    pub schedule: Vec<BlockBound>,
    /// Machine instructions before allocation.
    pub instructions: usize,
    /// What `alloc` did.
    pub allocation: Option<eggress_alloc::Report>,
    /// The vector file's share of that placement, if the function uses the file.
    pub vectors: Option<Outcome>,
    /// What `frame` did.
    pub frame: FrameReport,
    /// What allocation added, counted in the final code.
    pub counts: Counts,
    /// Its [weighted cost](eggress_alloc::emitted_cost), to set beside the objective. `--effort fast` leaves it out.
    pub emitted: Option<f64>,
    /// What the user is to be told.
    pub warnings: Vec<Warning>,
    /// How long each pass took.
    pub times: Vec<(Pass, Duration)>,
    /// The function as the allocator got it, kept until the checker has compared the final code with it.
    pub(super) selected: Option<machine::Function>,
}

impl FunctionReport {
    /// A report to which no pass has added yet.
    pub fn new(function: &Function) -> Self {
        Self {
            name: function.header.symbol.clone(),
            rewriting: eggress_rewrite::Stats::default(),
            schedule: Vec::new(),
            instructions: 0,
            allocation: None,
            vectors: None,
            frame: FrameReport::default(),
            counts: Counts::default(),
            emitted: None,
            warnings: Vec::new(),
            times: Vec::new(),
            selected: None,
        }
    }

    /// The time of all passes together.
    pub fn seconds(&self) -> f64 {
        self.times.iter().map(|(_, time)| *time).sum::<Duration>().as_secs_f64()
    }

    pub(super) fn count_origins(&mut self, function: &machine::Function) {
        let count = |origin| function.insts().filter(|inst| inst.origin == origin).count();
        self.counts = Counts {
            spills: count(Origin::Spill),
            reloads: count(Origin::Reload),
            remats: count(Origin::Remat),
            copies: count(Origin::Copy),
        };
    }
}

impl Serialize for FunctionReport {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let outcome = |outcome: Outcome| {
            json!({
                "status": outcome.status.name(),
                "objective": outcome.objective,
                "bound": outcome.bound,
                "variables": outcome.variables,
                "rows": outcome.rows,
            })
        };
        let solved = |solved: &BlockBound| {
            json!({
                "block": solved.block.as_u32(),
                "cycles": solved.cycles,
                "listed": solved.listed,
                "bound": solved.bound,
            })
        };
        let allocation = self.allocation.as_ref();
        let placement = allocation.map(|allocation| allocation.placement);
        let model = allocation.map(|allocation| allocation.model);
        json!({
            "name": self.name.to_string(),
            "instructions": self.instructions,
            "slots": self.rewriting.slots,
            "slots_promoted": self.rewriting.slots_promoted,
            "model": model.filter(|&model| model != Reduction::None).map(Reduction::name),
            "status": placement.map(|placement| placement.status.name()),
            "objective": placement.map(|placement| placement.objective),
            "bound": placement.map(|placement| placement.bound),
            "bound_of": model.map(|model| if model == Reduction::Single { "single" } else { "exact" }),
            "emitted": self.emitted,
            "variables": placement.map(|placement| placement.variables),
            "rows": placement.map(|placement| placement.rows),
            "assignment": allocation.map(|allocation| outcome(allocation.assignment)),
            "vectors": self.vectors.map(outcome),
            "schedule": self.schedule.iter().map(solved).collect::<Vec<_>>(),
            "spills": self.counts.spills,
            "reloads": self.counts.reloads,
            "remats": self.counts.remats,
            "copies": self.counts.copies,
            "saved": self.frame.saved.len(),
            "frame_bytes": self.frame.bytes,
            "seconds": self.seconds(),
        })
        .serialize(serializer)
    }
}
