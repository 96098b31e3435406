//! What the passes report about one function.

use std::collections::BTreeMap;

use eggress_ir::Pass;
use eggress_ir::debug::Loc;

/// What the passes did to one function.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// The stack slots that it had.
    pub slots: usize,
    /// Those among them that became values.
    pub slots_promoted: usize,
    /// How often each rule united two classes.
    pub fired: BTreeMap<String, u64>,
    /// The e-graphs of each pass.
    pub graphs: BTreeMap<Pass, Graphs>,
    /// What became of each value, if [`Options::explain`](crate::Options::explain) is set.
    pub remarks: Vec<(Pass, Remark)>,
}

/// Figures about some e-graphs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Graphs {
    /// How many there were.
    pub count: u64,
    /// The nodes of the largest.
    pub nodes: usize,
    /// The classes of the one with the most.
    pub classes: usize,
    /// Those in which optional rules were stopped by the limit on iterations.
    pub out_of_iterations: u64,
    /// Those in which they were stopped by the limit on nodes. All the others were saturated.
    pub out_of_nodes: u64,
    /// With another extractor: the cost of what the default one proposed.
    pub usual_cost: f64,
    /// With another extractor: the cost of what it chose.
    pub cost: f64,
    /// With another extractor: the graphs for which it says that no choice is cheaper.
    pub optimal: u64,
}

impl Graphs {
    /// Takes in the figures of more graphs.
    pub fn add(&mut self, more: Graphs) {
        self.count += more.count;
        self.nodes = self.nodes.max(more.nodes);
        self.classes = self.classes.max(more.classes);
        self.out_of_iterations += more.out_of_iterations;
        self.out_of_nodes += more.out_of_nodes;
        self.usual_cost += more.usual_cost;
        self.cost += more.cost;
        self.optimal += more.optimal;
    }
}

/// One thing that happened to a value.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// That of the instruction that the value stems from.
    pub loc: Loc,
    /// What happened.
    pub event: Event,
}

/// What can happen to a value in an e-graph.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A rule made a node on the way to the chosen one.
    Rewritten {
        /// Its name.
        rule: &'static str,
        /// The node that it matched.
        from: String,
        /// The node that it made.
        to: String,
    },
    /// It equals the value of the instruction at another place, or a parameter or a phi, which stands for it from now on.
    Merged(Option<Loc>),
    /// Nothing that was chosen uses it, or any part of it.
    Unused,
}
