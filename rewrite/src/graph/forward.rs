//! The search for the value of a load of unpromoted memory.
//!
//! It walks back along the states, and at each store asks the rules of `memory.rules` whether the load passes it or has
//! its value. It adds no node for the steps between. Two equations are its own, because they depend on the control flow:
//!
//! - `read(seen(m, p, v), p) = v`: an earlier load of the cell, which dominates this one.
//! - `read(join(m₁, m₂), p) = phi(read(m₁, p), read(m₂, p))`, if each of those has a value at hand.
//!
//! For the last, the block that enters a loop may load the value. A cell that the loop does not write is then loaded once,
//! and one that it does write is carried in a register. Extraction takes the earliest form of a value, so that rule
//! itself weighs the new load against the old.

use std::sync::Arc;

use egg::Id;
use eggress_ir::typed::{Access, Op};
use eggress_ir::{Aliasing, Block, ENTRY};
use smallvec::smallvec;

use super::alias::Cell;
use super::{Effect, Explorer, Graph, Kind, Node, Point};

/// How many states one load looks back through. More would mostly lengthen live ranges.
const MAX_STEPS: usize = 96;
/// How many nodes of an address are examined to learn where it is available.
const MAX_ADDRESS_NODES: usize = 16;
/// A load moves ahead of its loop if it runs this many times as often as the loop is entered.
const WORTH_HOISTING: f64 = 2.0;

pub struct Forwarding {
    pub rules: Arc<dyn LoadRules>,
    /// Whether other rules match loads. They get to see each at the store that it cannot pass.
    pub has_rivals: bool,
}

/// Rules whose left side is a load of a store.
pub trait LoadRules: Send + Sync {
    /// What the first that applies makes of a load, if it needs no new node to say.
    fn step(&self, graph: &Graph, load: &Node) -> Option<Advance>;
}

pub enum Advance {
    /// The load gives this, by the rule with this name.
    Value(&'static str, Id),
    /// It gives what it would before the store.
    Past,
}

/// Where a cell's contents come from.
#[derive(Clone, Copy)]
enum Source {
    /// With what was promised of the access that stored or found it.
    Value(Id, Aliasing),
    Join(Block),
    /// A new load at the end of this block.
    Hoisted(Block),
}

/// The search for one load's value.
struct Search<'g> {
    graph: &'g Graph,
    rules: &'g dyn LoadRules,
    cell: Cell,
    address: Id,
    /// The rule that gave the latest value.
    rule: &'static str,
    /// The first store that the load could not pass.
    obstacle: Option<Id>,
    steps: usize,
    /// A loop whose own loads are passed over, so that they all find the same value ahead of it.
    invariant_in: Option<Block>,
    /// The joins on the way, each with a source for every edge.
    joins: Vec<(Block, Vec<Source>)>,
}

impl Explorer for Forwarding {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn explore(&self, graph: &mut Graph, id: Id) -> bool {
        let node = graph.node(id).clone();
        let (Kind::Read(point, access), &[state, address]) = (node.kind, &node.args[..]) else { return false };
        if graph.memory().forwarded.contains(&point) || graph.constant(id).is_some() {
            return false;
        }
        let cell = graph.cell(address, &node.ty, access.aliasing);
        let around = graph.egraph.analysis.flow.loops.innermost(graph.memory().points[point]);
        let mut obstacle = None;
        // A rule can make a read of another cell. That is no load of the function, to be moved or to be called dead.
        let is_load = !self.has_rivals || graph.nodes(id).iter().any(|node| node.kind == Kind::Def(point, 0));
        let mut attempt = |invariant_in| {
            let mut search = Search::new(graph, &*self.rules, cell.clone(), address, invariant_in);
            let nearest = search.source(state);
            obstacle = search.obstacle;
            let source =
                search.follow_joins(nearest.filter(|source| is_load || matches!(source, Source::Value(..)))?, point)?;
            Some((source, if search.joins.is_empty() { search.rule } else { "load-join" }, search.joins))
        };
        let Some((source, rule, joins)) = around.and_then(|_| attempt(around)).or_else(|| attempt(None)) else {
            let Some(obstacle) = obstacle.filter(|_| self.has_rivals) else { return false };
            let nearer = graph.add(Kind::Read(point, access), node.ty, &[obstacle, address]);
            return graph.unite("load-past-store", id, nearer);
        };
        let value = graph.build_phis(source, &joins, address, access, &cell);
        if is_load {
            graph.context().memory.forwarded.insert(point);
        }
        graph.unite(rule, graph.class(id).definition, value)
    }
}

impl<'g> Search<'g> {
    fn new(graph: &'g Graph, rules: &'g dyn LoadRules, cell: Cell, address: Id, invariant_in: Option<Block>) -> Self {
        Self {
            graph,
            rules,
            cell,
            address,
            rule: "load-load",
            obstacle: None,
            steps: 0,
            invariant_in,
            joins: Vec::new(),
        }
    }

    /// `first`, if the load at `point` has a source on every edge of the joins behind it. Those are then in `joins`.
    fn follow_joins(&mut self, first: Source, point: Point) -> Option<Source> {
        let (graph, flow) = (self.graph, &self.graph.egraph.analysis.flow);

        let Source::Join(join) = first else { return Some(first) };
        let available = graph.available_in(self.address)?;
        // Only so does the address mean the same on both sides of a join.
        let is_steady = |join| available != join && flow.dominators.dominates(available, join);
        let around = flow.loops.innermost(graph.memory().points[point]);
        let mut pending = vec![join];
        while let Some(join) = pending.pop() {
            if self.joins.iter().any(|known| known.0 == join) {
                continue;
            }
            if !is_steady(join) {
                return None;
            }
            let mut sources = Vec::new();
            for from in flow.cfg.predecessors(join) {
                let found = self.source(graph.memory().ends[from]?);
                let enters = Some(join) == around && !flow.loops.contains(join, from);
                sources.push(match found {
                    Some(Source::Join(_)) | None if enters && self.may_hoist(point, join, from) => {
                        Source::Hoisted(from)
                    }
                    _ => found?,
                });
            }
            pending.extend(
                sources.iter().filter_map(|source| if let Source::Join(next) = *source { Some(next) } else { None }),
            );
            self.joins.push((join, sources));
        }
        Some(first)
    }

    /// What the cell holds in a state, as far as the chain tells without a join.
    fn source(&mut self, mut state: Id) -> Option<Source> {
        let (graph, flow) = (self.graph, &self.graph.egraph.analysis.flow);
        while self.steps < MAX_STEPS {
            self.steps += 1;
            let node = graph.node(state);
            let aliasing = match node.kind {
                Kind::Join(block) => return Some(Source::Join(block)),
                Kind::Write(aliasing) | Kind::Seen(aliasing) => aliasing,
                _ => return None,
            };
            let (block, is_same) = (
                graph.memory().points[graph.class(state).origin],
                graph.is_same_cell(&self.cell, &graph.cell_of_node(node)),
            );
            if node.kind == Kind::Seen(aliasing) {
                if is_same && self.invariant_in.is_none_or(|header| !flow.loops.contains(header, block)) {
                    self.rule = "load-load";
                    return Some(Source::Value(node.args[2], aliasing));
                }
                state = node.args[0];
                continue;
            }
            // Addresses that are one base plus one offset are equal, whether or not the algebra has said so yet.
            let address = if is_same { node.args[1] } else { self.address };
            let kind =
                Kind::Read(graph.class(state).origin, Access { aliasing: self.cell.aliasing, ..Access::aligned(1) });
            match self.rules.step(graph, &Node::new(kind, self.cell.ty.clone(), &[state, address])) {
                Some(Advance::Value(rule, value)) => {
                    self.rule = rule;
                    return Some(Source::Value(value, aliasing));
                }
                Some(Advance::Past) => state = node.args[0],
                None => {
                    self.obstacle.get_or_insert(state);
                    return None;
                }
            }
        }
        None
    }

    /// Whether the load at `point` pays at the end of `from`, and surely follows when that enters its loop.
    fn may_hoist(&self, point: Point, header: Block, from: Block) -> bool {
        let (memory, flow) = (self.graph.memory(), &self.graph.egraph.analysis.flow);
        let home = memory.points[point];
        let runs_first = home == header && memory.barriers[home].is_none_or(|barrier| barrier > point);
        runs_first
            && !memory.spare_points[from].is_empty()
            && flow.frequency[home] >= flow.frequency[from] * WORTH_HOISTING
    }
}

impl Graph {
    /// A block from which on a value is available, though perhaps not the earliest.
    pub(super) fn available_in(&self, value: Id) -> Option<Block> {
        let (dominators, mut latest) = (&self.egraph.analysis.flow.dominators, ENTRY);
        let mut stack = vec![value];
        for _ in 0..MAX_ADDRESS_NODES {
            let Some(next) = stack.pop() else { return Some(latest) };
            let node = self.definition(next);
            let block = match node.kind {
                Kind::Def(point, _) => self.memory().points[point],
                Kind::Phi(phi) => self.phi(phi).block,
                Kind::Op(_) => {
                    stack.extend(&node.args);
                    continue;
                }
                _ => return None,
            };
            if dominators.dominates(latest, block) {
                latest = block;
            } else if !dominators.dominates(block, latest) {
                return None;
            }
        }
        None
    }

    /// The value of `first`, with a phi for each join.
    fn build_phis(
        &mut self,
        first: Source,
        joins: &[(Block, Vec<Source>)],
        address: Id,
        access: Access,
        cell: &Cell,
    ) -> Id {
        let mut phis = Vec::new();
        for &(block, _) in joins {
            let key = self.context().phis.next_key();
            phis.push((block, key, self.add_phi(block, cell.ty.clone(), Vec::new())));
        }
        let value = |graph: &mut Self, source| match source {
            Source::Value(value, _) => value,
            Source::Join(block) => phis.iter().find(|phi| phi.0 == block).expect("the search lists each join").2,
            Source::Hoisted(block) => graph.hoist(block, address, access, cell),
        };
        for ((_, sources), &(_, key, _)) in joins.iter().zip(&phis) {
            self.context().phis[key].operands = sources.iter().map(|&source| value(self, source)).collect();
        }
        value(self, first)
    }

    /// Loads the cell at the end of a block.
    fn hoist(&mut self, block: Block, address: Id, access: Access, cell: &Cell) -> Id {
        let context = self.context();
        let point = context.memory.spare_points[block].remove(0);
        let (origin, depth) = (context.origin, context.depth);
        (context.origin, context.depth) = (point, context.flow.loops.depth(block));
        let value = self.add(Kind::Def(point, 0), cell.ty.clone(), &[]);
        let before = self.memory().ends[block].expect("the block is reachable");
        let after = self.add_state(Kind::Seen(access.aliasing), &[before, address, value]);
        let context = self.context();
        (context.origin, context.depth, context.memory.ends[block]) = (origin, depth, Some(after));
        let load = Effect { op: Op::Load(access), args: smallvec![address], results: smallvec![value], point };
        context.memory.hoisted.push((block, load));
        value
    }

    /// Whether a cell is known to hold a value in a state, and as the type that a store of it would give it.
    pub fn holds(&self, rules: &dyn LoadRules, state: Id, cell: &Cell, address: Id, value: Id) -> bool {
        // Types say what a load may read, and not what the bytes are.
        let untyped = Cell { aliasing: Aliasing { class: 0, field: 0, ..cell.aliasing }, ..cell.clone() };
        let found = Search::new(self, rules, untyped, address, None).source(state);
        matches!(found, Some(Source::Value(held, aliasing)) if self.find(held) == self.find(value) && aliasing == cell.aliasing)
    }
}
