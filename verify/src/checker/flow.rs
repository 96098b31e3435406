//! Shows that each location holds what is expected of it, on every path.
//!
//! The locations are put into SSA form: each write gives a [`Node`], a copy passes its node on, and a `Phi` stands
//! where writes meet. A claim "node `n` is value `v`" then holds if
//!
//! - `n` is the definition of `v`; or
//! - `n` is a phi, `v` is a parameter of the same block, and each input is that edge's argument; or
//! - `n` is a phi below the block of `v`, and each input is `v`; or
//! - `v` is a parameter of a block below `n`, and `n` is each of its arguments.
//!
//! A claim met again while it is being shown is assumed, which is induction on the length of the path. The work is
//! proportional to the phis, and not to blocks times live values.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::machine::Function;
use eggress_ir::target::{Reg, RegSet};
use eggress_ir::{Block, ENTRY, Value};
use hashbrown::HashSet;

use super::location::Location;
use super::steps::{Step, Steps};
use super::{Fault, Graph, Site, Violation};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct NodeId(u32);
entity_impl!(NodeId);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Node {
    Junk,
    /// What arrived in a register from the caller (`None`), or from a block's terminator.
    Arrived(Reg, Option<Block>),
    Value(Value),
    Constant(i64),
    Xor(NodeId, NodeId),
    /// Its inputs start at this index of `Flow::inputs`, one for each incoming edge.
    Phi(Block, usize),
}

const JUNK: NodeId = NodeId(0);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Expected {
    Value(Value),
    Entry(Reg),
}

struct Flow<'f> {
    function: &'f Function,
    graph: &'f Graph,
    steps: &'f Steps,
    nodes: PrimaryMap<NodeId, Node>,
    phis: SecondaryMap<Block, Vec<(Location, NodeId)>>,
    inputs: Vec<NodeId>,
    current: Vec<NodeId>,
    /// How to restore `current` on leaving a subtree of the dominator tree.
    undo: Vec<(Location, NodeId)>,
    /// The node for which each value that `receive` defines is another name.
    received: SecondaryMap<Value, Option<NodeId>>,
    /// The claims that are not plain at sight.
    claims: Vec<(NodeId, Expected, Reg, Site)>,
}

pub fn prove(function: &Function, graph: &Graph, steps: &Steps) -> Result<(), Violation> {
    let mut flow = Flow {
        function,
        graph,
        steps,
        nodes: PrimaryMap::from_iter([Node::Junk]),
        phis: SecondaryMap::new(),
        inputs: Vec::new(),
        current: vec![JUNK; steps.location_count()],
        undo: Vec::new(),
        received: SecondaryMap::new(),
        claims: Vec::new(),
    };
    flow.write(Reg::ZERO, Node::Constant(0));
    function.target.registers().iter().for_each(|reg| flow.write(reg, Node::Arrived(reg, None)));
    flow.place_phis();
    flow.walk()?;
    flow.settle_claims()
}

impl Flow<'_> {
    fn read(&self, location: impl Into<Location>) -> NodeId {
        self.current[location.into().index()]
    }

    /// What all of a register holds, which is junk if its halves differ.
    fn whole(&self, reg: Reg) -> NodeId {
        let node = self.read(reg);
        if self.steps.widths.halves(reg).all(|half| self.read(half) == node) { node } else { JUNK }
    }

    fn set(&mut self, location: impl Into<Location>, node: NodeId) {
        let location = location.into();
        let old = std::mem::replace(&mut self.current[location.index()], node);
        if old != node {
            self.undo.push((location, old));
        }
    }

    fn write(&mut self, reg: Reg, node: Node) {
        let node = self.nodes.push(node);
        self.fill(reg, node);
    }

    fn fill(&mut self, reg: Reg, node: NodeId) {
        self.steps.widths.halves(reg).for_each(|half| self.set(half, node));
    }

    /// Puts a phi in the iterated dominance frontier of each location's writes.
    fn place_phis(&mut self) {
        let Self { graph, steps, .. } = *self;
        let mut writers = vec![Vec::new(); steps.location_count()];
        for &block in graph.order.iter().filter(|&&block| !graph.frontier[block].is_empty()) {
            let mut regs = RegSet::EMPTY;
            for &(step, _) in steps.of(block) {
                match step {
                    Step::Copy { to, .. } | Step::Spoil(to) => writers[to.index()].push(block),
                    Step::Xor { to, .. } | Step::Constant(to, _) | Step::Define(to, _) => regs.insert(to),
                    Step::Clobber(set) | Step::Deliver(set) => regs = regs | set,
                    Step::Grow { from, to } => steps.uncovered(from, to).for_each(|at| writers[at.index()].push(block)),
                    Step::Receive(..) | Step::Use(..) | Step::Leave => {}
                }
            }
            regs.iter().flat_map(|reg| steps.widths.halves(reg)).for_each(|half| writers[half.index()].push(block));
        }
        for (index, mut pending) in writers.into_iter().enumerate() {
            let location = Location::new(index);
            while let Some(block) = pending.pop() {
                for &join in &graph.frontier[block] {
                    if self.phis[join].last().is_none_or(|phi| phi.0 != location) {
                        self.phis[join].push((location, self.nodes.push(Node::Phi(join, self.inputs.len()))));
                        self.inputs.resize(self.inputs.len() + graph.incoming[join].len(), JUNK);
                        pending.push(join);
                    }
                }
            }
        }
    }

    /// Runs the steps down the dominator tree, filling in the phis and collecting the claims.
    fn walk(&mut self) -> Result<(), Violation> {
        let Self { function, graph, steps, .. } = *self;
        let mut stack = vec![(ENTRY, self.undo.len())];
        while let Some((block, mark)) = stack.pop() {
            for (location, node) in self.undo.drain(mark..).rev() {
                self.current[location.index()] = node;
            }
            for index in 0..self.phis[block].len() {
                let (location, phi) = self.phis[block][index];
                self.set(location, phi);
            }
            for &(step, index) in steps.of(block) {
                self.step(step, Site { block, index })?;
            }
            for (edge, target) in function.blocks[block].successors().enumerate() {
                let key = (graph.rank[block], edge as u32);
                let position = graph.incoming[target].partition_point(|&(from, edge)| (graph.rank[from], edge) < key);
                for &(location, phi) in &self.phis[target] {
                    if let Node::Phi(_, start) = self.nodes[phi] {
                        self.inputs[start + position] = self.current[location.index()];
                    }
                }
            }
            stack.extend(graph.children[block].iter().map(|&child| (child, self.undo.len())));
        }
        Ok(())
    }

    fn step(&mut self, step: Step, site: Site) -> Result<(), Violation> {
        match step {
            Step::Copy { to, from } => self.set(to, self.read(from)),
            Step::Xor { to, from } => {
                let [a, b] = from.map(|reg| self.whole(reg));
                match (self.cancel(a, b), self.cancel(b, a)) {
                    (Some(node), _) | (_, Some(node)) => self.fill(to, node),
                    _ => self.write(to, Node::Xor(a, b)),
                }
            }
            Step::Spoil(location) => self.set(location, JUNK),
            Step::Constant(reg, integer) => self.write(reg, Node::Constant(integer)),
            Step::Define(reg, value) => self.write(reg, Node::Value(value)),
            Step::Clobber(regs) => regs.iter().for_each(|reg| self.fill(reg, JUNK)),
            Step::Deliver(regs) => regs.iter().for_each(|reg| self.write(reg, Node::Arrived(reg, Some(site.block)))),
            Step::Grow { from, to } => self.steps.uncovered(from, to).for_each(|cell| self.set(cell, JUNK)),
            Step::Receive(reg, value) => {
                let source = self.graph.incoming[site.block].first().map(|&(source, _)| source);
                if self.nodes[self.whole(reg)] != Node::Arrived(reg, source) {
                    return Err(site.violation(Fault::NotReceived(reg)));
                }
                self.received[value] = Some(self.read(reg));
            }
            Step::Use(reg, value) => self.claim(reg, Expected::Value(value), site),
            Step::Leave => {
                let preserved = self.function.target.callee_saved() | RegSet::of(Reg::RA);
                preserved.iter().for_each(|reg| self.claim(reg, Expected::Entry(reg), site));
            }
        }
        Ok(())
    }

    /// `x`, if `both` is `x ^ one`. Two pieces of junk need not be equal.
    fn cancel(&self, both: NodeId, one: NodeId) -> Option<NodeId> {
        match self.nodes[both] {
            Node::Xor(a, b) if one != JUNK && (a == one || b == one) => Some(if a == one { b } else { a }),
            _ => None,
        }
    }

    fn claim(&mut self, reg: Reg, expected: Expected, site: Site) {
        let widths = self.steps.widths;
        let lower_suffices = expected == Expected::Entry(reg) && widths.half_kept.contains(reg);
        for half in widths.halves(reg).take(if lower_suffices { 1 } else { 2 }) {
            if !self.is(self.read(half), expected) {
                self.claims.push((self.read(half), expected, reg, site));
            }
        }
    }

    fn is(&self, node: NodeId, expected: Expected) -> bool {
        match (self.nodes[node], expected) {
            (found, Expected::Entry(reg)) => found == Node::Arrived(reg, None),
            (Node::Value(found), Expected::Value(value)) => found == value,
            (Node::Constant(integer), Expected::Value(value)) => self.steps.integers[value] == Some(integer),
            (_, Expected::Value(value)) => self.received[value] == Some(node),
        }
    }

    fn settle_claims(&self) -> Result<(), Violation> {
        let Self { function, graph, .. } = *self;
        let mut parameters = SecondaryMap::<Value, Option<(Block, usize)>>::new();
        for &block in &graph.order[1..] {
            for (position, &value) in function.blocks[block].params.iter().enumerate() {
                parameters[value] = Some((block, position));
            }
        }
        let mut assumed = HashSet::new();
        let mut pending = Vec::new();
        for &(node, wanted, reg, site) in &self.claims {
            pending.push((node, wanted));
            while let Some((node, expected)) = pending.pop() {
                if self.is(node, expected) || !assumed.insert((node, expected)) {
                    continue;
                }
                let parameter = if let Expected::Value(value) = expected { parameters[value] } else { None };
                let phi = if let Node::Phi(block, start) = self.nodes[node] { Some((block, start)) } else { None };
                // Both blocks dominate the point of the claim, so the one of higher rank is the nearer.
                let blocks = parameter.iter().chain(&phi).map(|&(block, _)| block);
                let Some(nearer) = blocks.max_by_key(|&block| graph.rank[block]) else {
                    return Err(site.violation(self.fault(reg, wanted, node)));
                };
                for (position, &(source, edge)) in graph.incoming[nearer].iter().enumerate() {
                    let args = &function.blocks[source].edges[edge as usize].args;
                    pending.push((
                        phi.filter(|phi| phi.0 == nearer).map_or(node, |(_, start)| self.inputs[start + position]),
                        parameter.filter(|at| at.0 == nearer).map_or(expected, |at| Expected::Value(args[at.1])),
                    ));
                }
            }
        }
        Ok(())
    }

    fn fault(&self, reg: Reg, wanted: Expected, found: NodeId) -> Fault {
        let found = match self.nodes[found] {
            Node::Arrived(reg, _) => format!("what arrived in {reg}"),
            Node::Value(value) => value.to_string(),
            Node::Constant(integer) => format!("the number {integer}"),
            Node::Junk | Node::Xor(..) | Node::Phi(..) => "junk".into(),
        };
        match wanted {
            Expected::Value(value) => Fault::WrongValue { reg, value, found },
            Expected::Entry(_) => Fault::NotRestored { reg, found },
        }
    }
}
