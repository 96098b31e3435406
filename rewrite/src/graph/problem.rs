//! Extraction as a problem that any [`Extractor`] can solve.

use egg::Id;
use eggress_ir::ENTRY;

use super::extract::{Costs, Extraction, availability};
use super::place::Placer;
use super::{Body, Effect, Kind, Node};
use crate::parts::EGraph;

/// Chooses a node for each class.
pub trait Extractor: Send + Sync {
    /// An error ends the compile, with its message.
    fn extract(&self, problem: &Problem) -> Result<Extracted, String>;
}

/// An extractor's answer.
#[derive(Clone, Debug)]
pub struct Extracted {
    /// For each class, the index of a candidate. Following their operands must lead into no cycle.
    pub choices: Vec<usize>,
    /// Whether no other choices [cost](Problem::cost) less.
    pub is_optimal: bool,
}

/// Dominance is settled here: a class offers only the nodes that are available as early as it can be, so any choices
/// without a cycle dominate their uses.
pub struct Problem<'g> {
    /// The saturated graph.
    pub egraph: &'g EGraph,
    /// The classes that have a node that the pass allows. The operands of a usual choice come before it.
    pub classes: Vec<Alternatives<'g>>,
    /// The classes that the function's effects use, as indices into `classes`.
    pub roots: Vec<usize>,
}

/// The ways to compute one class.
pub struct Alternatives<'g> {
    /// The class in the graph.
    pub id: Id,
    /// There is at least one.
    pub candidates: Vec<Candidate<'g>>,
    /// The index of the default extractor's choice.
    pub usual: usize,
}

/// One way to compute a class.
pub struct Candidate<'g> {
    /// The node in the graph.
    pub node: &'g Node,
    /// Its own cost, times how often the cheapest block that can hold it runs.
    pub cost: f64,
    /// The classes that it is computed from, as indices into [`Problem::classes`].
    pub operands: Vec<usize>,
    /// Those that it needs besides, and through which a cycle may go: a phi's operands, or a load's address.
    pub needs: Vec<usize>,
}

impl Candidate<'_> {
    /// Every class that must be computed if this is chosen.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().chain(&self.needs).copied()
    }
}

impl Effect {
    /// Whether it goes if nothing uses its results.
    pub(super) fn is_removable(&self) -> bool {
        use eggress_ir::typed::Op;
        matches!(self.op, Op::Load(access) | Op::LoadNarrow { access, .. } if access.is_plain())
            || matches!(self.op, Op::StackSave | Op::Calc(_))
    }
}

impl<'g> Problem<'g> {
    pub(super) fn new(body: &'g Body, usual: &Extraction<'g>, costs: Costs, placer: &Placer) -> Self {
        let mut indices = vec![None; body.len()];
        usual.order.iter().enumerate().for_each(|(index, &id)| indices[usize::from(id)] = Some(index));
        let index = |id: &Id| indices[usize::from(body.find(*id))];
        let effects = || body.blocks.values().flat_map(|block| &block.effects);
        let removable: hashbrown::HashMap<_, _> =
            effects().filter(|effect| effect.is_removable()).map(|effect| (effect.point, &effect.args[..])).collect();
        let alternatives = |&id: &Id| {
            let choice = usual.choice(id).expect("a class in the order has a choice");
            let early = choice.available.map_or(ENTRY, |point| body.points[point]);
            let weight = placer.least_weight(body.points[body.class(id).origin], early);
            let candidate = |node: &'g Node| {
                let needs = match node.kind {
                    Kind::Phi(phi) => &body.phi(phi).operands[..],
                    Kind::Def(point, _) => removable.get(&point).copied().unwrap_or_default(),
                    _ => &[],
                };
                let operands = node.operands().iter().map(index).collect::<Option<_>>()?;
                let is_allowed = !node.args.contains(&id) && availability(body, usual, node) == choice.available;
                let cost = f64::from(costs(body, node).filter(|_| is_allowed)?) * weight;
                Some(Candidate { node, cost, operands, needs: needs.iter().filter_map(index).collect() })
            };
            let candidates: Vec<_> = body.nodes(id).iter().filter_map(candidate).collect();
            let usual = candidates.iter().position(|candidate| candidate.node == choice.node);
            Alternatives { id, usual: usual.expect("the usual choice is a candidate"), candidates }
        };
        let roots = effects().filter(|effect| !effect.is_removable()).flat_map(|effect| &effect.args).filter_map(index);
        Self { egraph: &body.egraph, classes: usual.order.iter().map(alternatives).collect(), roots: roots.collect() }
    }

    /// The default extractor's choices.
    pub fn usual(&self) -> Vec<usize> {
        self.classes.iter().map(|class| class.usual).collect()
    }

    /// For each class, whether the roots need it under these choices.
    pub fn needed(&self, choices: &[usize]) -> Vec<bool> {
        let (mut needed, mut pending) = (vec![false; self.classes.len()], self.roots.clone());
        while let Some(class) = pending.pop() {
            if !std::mem::replace(&mut needed[class], true) {
                pending.extend(self.classes[class].candidates[choices[class]].inputs());
            }
        }
        needed
    }

    /// The sum over the needed classes. One that several others share counts once.
    pub fn cost(&self, choices: &[usize]) -> f64 {
        let needed = self.needed(choices).into_iter().enumerate().filter(|&(_, is_needed)| is_needed);
        needed.map(|(class, _)| self.classes[class].candidates[choices[class]].cost).sum()
    }

    /// The needed classes, each after its operands, or why the choices are no solution.
    pub fn order(&self, choices: &[usize]) -> Result<Vec<usize>, &'static str> {
        let is_candidate = |(class, &choice): (&Alternatives, &usize)| choice < class.candidates.len();
        if choices.len() != self.classes.len() || !self.classes.iter().zip(choices).all(is_candidate) {
            return Err("it must choose one candidate for each class");
        }
        let (needed, mut graph) = (self.needed(choices), petgraph::graphmap::DiGraphMap::<usize, ()>::new());
        for class in (0..choices.len()).filter(|&class| needed[class]) {
            graph.add_node(class);
            for &operand in &self.classes[class].candidates[choices[class]].operands {
                graph.add_edge(operand, class, ());
            }
        }
        petgraph::algo::toposort(&graph, None).map_err(|_| "its choices form a cycle")
    }
}
