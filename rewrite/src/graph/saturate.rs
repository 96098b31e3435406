//! Running rules on egg's `Runner`.
//!
//! Each family of rules is one egg `Rewrite`, whose applier drains a worklist: it visits the nodes oldest first, and
//! after each one the nodes that rewriting it has added. Operands are thus done before their users, and a chain of a
//! thousand rewrites takes one iteration, not a thousand.

use std::sync::Arc;
use std::time::Duration;

use egg::{
    Applier, EGraph, Id, PatternAst, Rewrite, Runner, SearchMatches, Searcher, SimpleScheduler, StopReason, Subst,
    Symbol, Var,
};

use eggress_ir::typed::Op;

use super::phi::simplify_phis;
use super::{Class, Context, Graph, Kind, Node};

/// The name of a lowering rule that applies to a node, and the class that it gives.
pub type Lowered = Option<(&'static str, Id)>;

pub type Lowerer = dyn Fn(&mut Graph, &Node) -> Lowered + Send + Sync;

/// A family of rules that add equivalents.
pub trait Explorer: Send + Sync {
    fn name(&self) -> &'static str;

    /// Unites the node that was added as `id` with everything that the rules make of it. Returns whether that is news.
    fn explore(&self, graph: &mut Graph, id: Id) -> bool;
}

/// Optional rules that saturate together, and their limits.
pub struct Saturation<'a> {
    pub tables: Vec<Arc<dyn Explorer>>,
    /// Mandatory rules, for what the others make.
    pub lowering: Option<Arc<Lowerer>>,
    pub rewrites: &'a [Arc<Rewrite<Node, Context>>],
    pub iterations: usize,
    /// In place of the usual limit on growth.
    pub nodes: Option<usize>,
}

/// Optional rules may grow the graph to this many times its size, plus the allowance for small functions.
const GROWTH_FACTOR: usize = 3;
const GROWTH_ALLOWANCE: usize = 1000;

#[derive(Clone)]
enum Sweep {
    /// Replaces each node's definition, for as long as any applies.
    Lower(Arc<Lowerer>),
    /// Adds every equivalent that a table has for each node.
    Explore(Arc<dyn Explorer>),
    Phis,
}

impl Graph {
    /// Runs mandatory rules to saturation, with no limit.
    pub fn lower(&mut self, rules: Arc<Lowerer>) {
        self.run(&[Sweep::Lower(rules), Sweep::Phis], &[], usize::MAX);
    }

    /// Runs optional rules, within a limit on the graph's growth.
    pub fn simplify(&mut self, Saturation { tables, lowering, rewrites, iterations, nodes }: Saturation) {
        let limit = nodes.unwrap_or(self.len() * GROWTH_FACTOR + GROWTH_ALLOWANCE);
        self.context().node_limit = limit;
        let sweeps = tables.into_iter().map(Sweep::Explore).chain(lowering.map(Sweep::Lower)).chain([Sweep::Phis]);
        let is_saturated = self.run(&sweeps.collect::<Vec<_>>(), rewrites, iterations);
        let is_full = self.len() >= limit;
        let context = self.context();
        context.node_limit = usize::MAX;
        context.stops.out_of_nodes |= u64::from(is_full);
        context.stops.out_of_iterations =
            (context.stops.out_of_iterations | u64::from(!is_saturated)) & !context.stops.out_of_nodes;
    }

    /// Runs a table once over every node, new ones included, with no limit.
    pub fn cover(&mut self, table: Arc<dyn Explorer>) {
        self.run(&[Sweep::Explore(table)], &[], 1);
    }

    /// Returns whether the last iteration changed nothing.
    fn run(&mut self, sweeps: &[Sweep], others: &[Arc<Rewrite<Node, Context>>], iterations: usize) -> bool {
        let rewrite = |sweep: &Sweep| {
            let name = match sweep {
                Sweep::Lower(_) => "lower",
                Sweep::Explore(table) => table.name(),
                Sweep::Phis => "phis",
            };
            Rewrite::new(name, WholeGraph, sweep.clone()).expect("a sweep has no variables")
        };
        let rewrites: Vec<_> = sweeps.iter().map(rewrite).collect();
        let runner: Runner<Node, Context> = Runner::new(Context::new(self.target(), self.context().flow.clone()));
        // egg's default limits would leave lowering unfinished, and its clock would make the output vary. Sweeps
        // keep to the limit on nodes by themselves.
        let node_limit = if others.is_empty() { usize::MAX } else { self.context().node_limit };
        let runner = runner
            .with_egraph(take(&mut self.egraph))
            .with_scheduler(SimpleScheduler)
            .with_iter_limit(iterations)
            .with_node_limit(node_limit)
            .with_time_limit(Duration::MAX);
        let Runner { egraph, iterations, stop_reason, .. } =
            runner.run(others.iter().map(Arc::as_ref).chain(&rewrites));
        self.egraph = egraph;
        for (name, &count) in iterations.iter().flat_map(|iteration| &iteration.applied) {
            if others.iter().any(|other| other.name == *name) {
                *self.context().fired.entry(name.as_str()).or_default() += count as u64;
            }
        }
        matches!(stop_reason, Some(StopReason::Saturated))
    }

    /// How many nodes have ever been added.
    pub(super) fn len(&self) -> usize {
        self.egraph.nodes().len()
    }

    /// Visits the nodes of `first`, each followed by those that its visit adds. Returns whether any visit was news.
    fn drain(&mut self, first: impl Iterator<Item = Id>, mut visit: impl FnMut(&mut Self, Id) -> bool) -> bool {
        let (mut fresh, mut changed) = (self.len(), false);
        let mut step = |graph: &mut Self, id| {
            let Class { origin, depth, .. } = *graph.class(id);
            (graph.context().origin, graph.context().depth) = (origin, depth);
            changed |= graph.len() < graph.egraph.analysis.node_limit && visit(graph, id);
        };
        for id in first {
            step(self, id);
            while fresh < self.len() {
                step(self, fresh.into());
                fresh += 1;
            }
        }
        changed
    }

    fn sweep(&mut self, sweep: &Sweep) -> bool {
        match sweep {
            Sweep::Phis => simplify_phis(self),
            Sweep::Explore(table) => self.drain((0..self.len()).map(Id::from), |graph, id| table.explore(graph, id)),
            Sweep::Lower(rules) => {
                // These rules are mandatory, even beside optional ones.
                let (mut changed, limit) = (false, std::mem::replace(&mut self.context().node_limit, usize::MAX));
                loop {
                    let unseen = (self.context().lowered..self.len()).map(Id::from);
                    let waiting = std::mem::take(&mut self.context().waiting);
                    let progress =
                        self.drain(waiting.into_iter().chain(unseen), |graph, id| graph.lower_node(&**rules, id));
                    self.context().lowered = self.len();
                    if !progress {
                        self.context().node_limit = limit;
                        return changed;
                    }
                    changed = true;
                }
            }
        }
    }

    fn lower_node(&mut self, rules: &Lowerer, id: Id) -> bool {
        if self.class(id).definition != id {
            return false;
        }
        let node = self.egraph.id_to_node(id).clone();
        let lowered = rules(self, &node);
        if lowered.is_none() && matches!(node.kind, Kind::Part(_) | Kind::Op(Op::Extract(_)) | Kind::Load) {
            self.context().waiting.push(id);
        }
        lowered.is_some_and(|(rule, new)| self.unite(rule, id, new))
    }

    /// The node that was added as `id`.
    pub fn node(&self, id: Id) -> &Node {
        self.egraph.id_to_node(id)
    }
}

fn take(egraph: &mut EGraph<Node, Context>) -> EGraph<Node, Context> {
    std::mem::replace(egraph, EGraph::new(Context::new(egraph.analysis.target, egraph.analysis.flow.clone())))
}

/// Matches once per iteration; the applier finds its own work.
struct WholeGraph;

impl Searcher<Node, Context> for WholeGraph {
    fn search_eclass_with_limit(
        &self,
        _: &EGraph<Node, Context>,
        eclass: Id,
        _: usize,
    ) -> Option<SearchMatches<'_, Node>> {
        Some(SearchMatches { eclass, substs: vec![Subst::default()], ast: None })
    }

    fn search_with_limit(&self, egraph: &EGraph<Node, Context>, _: usize) -> Vec<SearchMatches<'_, Node>> {
        egraph.classes().take(1).filter_map(|class| self.search_eclass(egraph, class.id)).collect()
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}

impl Applier<Node, Context> for Sweep {
    fn apply_one(
        &self,
        egraph: &mut EGraph<Node, Context>,
        eclass: Id,
        _: &Subst,
        _: Option<&PatternAst<Node>>,
        _: Symbol,
    ) -> Vec<Id> {
        let mut graph = Graph { egraph: take(egraph) };
        let changed = graph.sweep(self);
        *egraph = graph.egraph;
        if changed { vec![eclass] } else { Vec::new() }
    }
}
