//! Choosing one node for each class. `docs/rewriting.md` works through an example.
//!
//! A node is *available* from the latest point at which one of its operands is; a class, from the earliest of its
//! nodes. Availability comes before cost, because a cheaper node that is available later might not dominate a use.
//! Phis and skeleton results are leaves, so the choices are made bottom-up and form no cycle.
//!
//! Two nodes that are available equally early are compared by the code that only one of them needs. Work weighs less
//! if it can move to a less frequent block, or if the source shares it with another user.
//!
//! Another [`Extractor`](super::Extractor) may then revise those choices.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use egg::Id;
use eggress_ir::ENTRY;
use smallvec::SmallVec;

use super::picture::Picture;
use super::place::Placer;
use super::{Body, Graph, Kind, Node, Point, Problem};
use crate::Error;
use crate::stats::Graphs;

/// The cost of a node by itself, or `None` if the pass's output may not contain it.
pub type Costs<'a> = &'a dyn Fn(&Graph, &Node) -> Option<f32>;

/// How many classes a comparison looks at. Rules are shallow, so two candidates meet well within this.
const COMPARISON_BUDGET: usize = 48;

/// What is charged for a class that another user may pay for anyway.
const SHARED_DISCOUNT: f32 = 0.4;

#[derive(Clone, Copy)]
pub struct Choice<'g> {
    pub node: &'g Node,
    /// `None` for a constant, which is available everywhere.
    pub available: Option<Point>,
    cost: f32,
}

struct Candidate<'g> {
    class: Id,
    node: &'g Node,
    cost: f32,
    missing: u32,
}

#[derive(Clone, Default)]
struct State<'g> {
    best: Option<Choice<'g>>,
    /// The candidates that still wait for an operand.
    unready: u32,
    users: SmallVec<[u32; 4]>,
    /// The class's place in `order`, once it is decided.
    rank: Option<u32>,
    shared: bool,
}

pub struct Extraction<'g> {
    states: Vec<State<'g>>,
    /// The decided classes, operands first.
    pub order: Vec<Id>,
}

/// Where a node is available, given the choices for its operands.
pub fn availability(body: &Body, extraction: &Extraction, node: &Node) -> Option<Point> {
    match node.kind {
        Kind::Def(point, _) => Some(point),
        Kind::Phi(phi) => body.blocks[body.phi(phi).block].start,
        _ => node.operands().iter().map(|&arg| extraction.choice(arg)?.available).max().flatten(),
    }
}

impl<'g> Extraction<'g> {
    /// Makes the choices, and leaves the body's findings.
    pub fn new(body: &'g Body, usual_costs: Costs, placer: &Placer) -> Result<Self, Error> {
        let (setup, context, mut findings) = (&body.setup, &body.egraph.analysis, body.findings.borrow_mut());
        let (nodes, classes) = (body.egraph.total_number_of_nodes(), body.egraph.number_of_classes());
        findings.figures = Graphs { count: 1, nodes, classes, ..context.stops };
        let wrong_cost = Cell::new(None);
        let own_costs = |graph: &Graph, node: &Node| {
            let cost = (setup.parts.cost.as_ref()?)(&graph.egraph, node, usual_costs(graph, node)?);
            if !(0.0..f32::INFINITY).contains(&cost) {
                wrong_cost.set(Some(format!("the cost function prices `{node}` at {cost}")));
            }
            Some(cost)
        };
        let costs = if setup.parts.cost.is_some() { &own_costs } else { usual_costs };
        let mut this = Self::bottom_up(body, costs, placer);
        if let Some(complaint) = wrong_cost.take() {
            return Err(Error::Part(complaint));
        }
        if setup.parts.extractor.is_none() && setup.picture.is_none() && !setup.explains {
            return Ok(this);
        }
        let problem = Problem::new(body, &this, costs, placer);
        let mut choices = problem.usual();
        if let Some(extractor) = &setup.parts.extractor {
            let failure = |cause: &str| Error::Part(format!("the extractor failed: {cause}"));
            let extracted = extractor.extract(&problem).map_err(|cause| failure(&cause))?;
            let order = problem.order(&extracted.choices).map_err(failure)?;
            let figures = &mut findings.figures;
            (figures.usual_cost, figures.cost) = (problem.cost(&choices), problem.cost(&extracted.choices));
            (figures.optimal, choices) = (extracted.is_optimal.into(), extracted.choices);
            this.order = order.iter().map(|&class| problem.classes[class].id).collect();
            for class in order {
                let best =
                    this.state(problem.classes[class].id).best.as_mut().expect("a class of the problem has a choice");
                best.node = problem.classes[class].candidates[choices[class]].node;
            }
        }
        findings.picture =
            setup.picture.map(|format| Picture { body, costs, problem: &problem, choices: &choices }.write(format));
        findings.remarks =
            context.journal.as_ref().map_or_else(Vec::new, |journal| body.remarks(journal, &problem, &choices));
        Ok(this)
    }

    fn bottom_up(body: &'g Body, costs: Costs, placer: &Placer) -> Self {
        let mut this = Self { states: vec![State::default(); body.len()], order: Vec::new() };
        body.shared.iter().for_each(|&id| this.state(body.find(id)).shared = true);
        let mut candidates = Vec::new();
        for class in body.egraph.classes() {
            for node in class.nodes.iter().filter(|node| !node.args.contains(&class.id)) {
                let Some(cost) = costs(body, node) else { continue };
                node.operands().iter().for_each(|&arg| this.state(arg).users.push(candidates.len() as u32));
                this.state(class.id).unready += 1;
                candidates.push(Candidate { class: class.id, node, cost, missing: node.operands().len() as u32 });
            }
        }
        let mut ready: Vec<usize> = (0..candidates.len()).filter(|&index| candidates[index].missing == 0).collect();
        // A class is decided when all its candidates are ready. Cycles in the graph stall that; then the earliest
        // class that has any goes ahead, since nothing that it waits for can be available sooner.
        let mut stalled = BinaryHeap::new();
        loop {
            let class = if let Some(index) = ready.pop() {
                let Candidate { class, node, cost, .. } = candidates[index];
                let available = availability(body, &this, node);
                let home = body.points[body.class(class).origin];
                let weight = |choice: Choice| {
                    placer.relative_cost(home, choice.available.map_or(ENTRY, |point| body.points[point]))
                };
                if !this.offer(class, Choice { node, available, cost }, weight) {
                    stalled.push(Reverse((available, body.class(class).origin, class)));
                    continue;
                }
                class
            } else if let Some(Reverse((.., class))) = stalled.pop() {
                class
            } else {
                return this;
            };
            if this.state(class).rank.is_none() {
                this.state(class).rank = Some(this.order.len() as u32);
                this.order.push(class);
                for user in std::mem::take(&mut this.state(class).users) {
                    candidates[user as usize].missing -= 1;
                    if candidates[user as usize].missing == 0 {
                        ready.push(user as usize);
                    }
                }
            }
        }
    }

    fn state(&mut self, class: Id) -> &mut State<'g> {
        &mut self.states[usize::from(class)]
    }

    /// The choice for a canonical class, if it has an allowed node.
    pub fn choice(&self, class: Id) -> Option<Choice<'g>> {
        self.states[usize::from(class)].best
    }

    /// Returns whether the class has nothing more to wait for.
    fn offer(&mut self, class: Id, new: Choice<'g>, weight: impl Fn(Choice) -> f32) -> bool {
        if self.state(class).rank.is_some() {
            return true;
        }
        let better = |old: Choice| {
            new.available < old.available
                || (new.available == old.available && self.extra_cost(new, old, &weight) < 0.0)
        };
        if self.choice(class).is_none_or(better) {
            self.state(class).best = Some(new);
        }
        self.state(class).unready -= 1;
        self.state(class).unready == 0
    }

    /// How much more `a` costs than `b`, with the operands that each alone needs.
    fn extra_cost(&self, a: Choice, b: Choice, weight: &impl Fn(Choice) -> f32) -> f32 {
        const BOTH: u8 = 3;
        // Sorted by rank, each with the set of sides that need it. The last has no user left in the list.
        let mut frontier: SmallVec<[(u32, u8); 16]> = SmallVec::new();
        let need = |frontier: &mut SmallVec<[(u32, u8); 16]>, node: &Node, sides: u8| {
            for rank in node.operands().iter().filter_map(|&arg| self.states[usize::from(arg)].rank) {
                match frontier.binary_search_by_key(&rank, |entry| entry.0) {
                    Ok(index) => frontier[index].1 |= sides,
                    Err(index) => frontier.insert(index, (rank, sides)),
                }
            }
        };
        need(&mut frontier, a.node, 1);
        need(&mut frontier, b.node, 2);
        let mut extra = (a.cost - b.cost) * weight(a);
        for _ in 0..COMPARISON_BUDGET {
            if frontier.iter().all(|entry| entry.1 == BOTH) {
                break;
            }
            let Some((rank, sides)) = frontier.pop() else { break };
            let state = &self.states[usize::from(self.order[rank as usize])];
            let choice = state.best.expect("a decided class has a choice");
            let cost = choice.cost * weight(choice) * if state.shared { SHARED_DISCOUNT } else { 1.0 };
            extra += cost * (f32::from(sides & 1) - f32::from(sides >> 1));
            // What lies under a common operand matters only if a side still reaches it by another way.
            if sides != BOTH || frontier.iter().any(|entry| entry.1 != BOTH) {
                need(&mut frontier, choice.node, sides);
            }
        }
        extra
    }
}
