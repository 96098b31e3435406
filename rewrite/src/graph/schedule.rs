//! Placing the chosen nodes in the skeleton.
//!
//! The [placer](super::place) chooses the blocks. Within a block the source's order holds, since that is what the
//! front end has tuned for register pressure.

use cranelift_entity::SecondaryMap;
use egg::Id;
use eggress_ir::analysis::Dominators;
use eggress_ir::debug::Loc;

use eggress_ir::{Block, ENTRY, Objective, Value};

use super::extract::{Costs, Extraction};
use super::place::{BlockList, Placer};
use super::{Body, Effect, Kind, Node, PhiId, Point};
use crate::Error;

#[derive(Clone, Copy)]
pub enum Step<'g> {
    Value(Id, &'g Node),
    Effect(&'g Effect),
}

impl Step<'_> {
    /// Where the step is in the source. A constant is nowhere, and neither is code that has moved up out of its block:
    /// a debugger would seem to jump ahead to it.
    pub fn loc(&self, body: &Body, block: Block) -> Option<Loc> {
        let point = match *self {
            Step::Effect(effect) => effect.point,
            Step::Value(_, node) if node.operands().is_empty() => return None,
            Step::Value(id, _) => body.class(id).origin,
        };
        body.locs[point].filter(|_| body.setup.explains || body.flow.dominators.dominates(body.points[point], block))
    }
}

pub struct Schedule<'g> {
    extraction: Extraction<'g>,
    live: Vec<bool>,
    pub phis: SecondaryMap<Block, Vec<PhiId>>,
    pub steps: SecondaryMap<Block, Vec<Step<'g>>>,
}

/// The blocks that use each class, for the live ones.
type Uses = Vec<BlockList>;

impl<'g> Schedule<'g> {
    pub fn new(body: &'g Body, costs: Costs, objective: Objective) -> Result<Self, Error> {
        let placer = Placer::new(&body.flow, objective);
        let extraction = Extraction::new(body, costs, &placer)?;
        let mut this =
            Self { extraction, live: vec![false; body.len()], phis: SecondaryMap::new(), steps: SecondaryMap::new() };
        let (live, uses) = this.mark(body)?;
        let mut placed = this.place(body, &placer, uses)?;
        let mut pending = vec![false; body.len()];
        for &block in body.flow.cfg.rpo() {
            this.steps[block] = this.order(body, block, std::mem::take(&mut placed[block]), &live, &mut pending);
        }
        Ok(this)
    }

    /// The node chosen for a live class.
    pub fn node(&self, body: &Body, id: Id) -> &'g Node {
        self.extraction.choice(body.find(id)).expect("a live class has a choice").node
    }

    pub fn is_live(&self, body: &Body, id: Id) -> bool {
        self.live[usize::from(body.find(id))]
    }

    /// Finds what the effects need. Returns the skeleton's live points, and where the skeleton and phis use each class.
    fn mark(&mut self, body: &'g Body) -> Result<(SecondaryMap<Point, bool>, Uses), Error> {
        let (mut live, mut uses) = (SecondaryMap::<Point, bool>::new(), vec![BlockList::new(); body.len()]);
        let mut stack = Vec::new();
        let mut need = |stack: &mut Vec<Id>, id: Id, block: Block| {
            uses[usize::from(body.find(id))].push(block);
            stack.push(body.find(id));
        };
        let mut removable = SecondaryMap::<Point, Option<&Effect>>::new();
        for (block, effect) in body.blocks.iter().flat_map(|(block, data)| data.effects.iter().map(move |e| (block, e)))
        {
            if effect.is_removable() {
                removable[effect.point] = Some(effect);
            } else {
                live[effect.point] = true;
                effect.args.iter().for_each(|&arg| need(&mut stack, arg, block));
            }
        }
        while let Some(class) = stack.pop() {
            if std::mem::replace(&mut self.live[usize::from(class)], true) {
                continue;
            }
            let Some(choice) = self.extraction.choice(class) else { return Err(self.no_choice(body, class)) };
            match choice.node.kind {
                Kind::Phi(id) => {
                    let phi = body.phi(id);
                    self.phis[phi.block].push(id);
                    let sources = body.flow.cfg.predecessors(phi.block);
                    phi.operands.iter().zip(sources).for_each(|(&operand, source)| need(&mut stack, operand, source));
                }
                Kind::Def(point, _) => {
                    live[point] = true;
                    let args = removable[point].take().map_or(&[][..], |effect| &effect.args);
                    args.iter().for_each(|&arg| need(&mut stack, arg, body.points[point]));
                }
                _ => stack.extend(choice.node.operands()),
            }
        }
        self.phis.values_mut().for_each(|phis| phis.sort());
        Ok((live, uses))
    }

    /// Names the operation, at or under `class`, that no rule lowered.
    fn no_choice(&self, body: &Body, mut class: Id) -> Error {
        let lacks = |id: &Id| self.extraction.choice(body.find(*id)).is_none();
        for _ in 0..body.len() {
            let Some(operand) = body.definition(class).operands().iter().copied().find(lacks) else { break };
            class = operand;
        }
        Error::Internal(format!("no rule lowers `{}`", body.definition(class)))
    }

    /// Chooses the blocks, users before their operands.
    fn place(&self, body: &Body, placer: &Placer, mut uses: Uses) -> Result<SecondaryMap<Block, Vec<Id>>, Error> {
        let mut placed = SecondaryMap::<Block, Vec<Id>>::new();
        for &class in self.extraction.order.iter().rev() {
            let users = std::mem::take(&mut uses[usize::from(class)]);
            let (Some(choice), false) = (self.extraction.choice(class), users.is_empty()) else { continue };
            let early = choice.available.map_or(ENTRY, |point| body.points[point]);
            if !users.iter().all(|&user| body.flow.dominators.dominates(early, user)) {
                return Err(Error::Internal(format!("`{}` does not dominate its uses", choice.node)));
            }
            if !matches!(choice.node.kind, Kind::Def(..) | Kind::Phi(_)) {
                let blocks =
                    placer.place(users, early, choice.available.map(|_| body.points[body.class(class).origin]));
                blocks.iter().for_each(|&block| placed[block].push(class));
                choice
                    .node
                    .operands()
                    .iter()
                    .for_each(|&operand| uses[usize::from(operand)].extend_from_slice(&blocks));
            }
        }
        Ok(placed)
    }

    fn order(
        &self,
        body: &'g Body,
        block: Block,
        classes: Vec<Id>,
        live: &SecondaryMap<Point, bool>,
        pending: &mut [bool],
    ) -> Vec<Step<'g>> {
        let effects = &body.blocks[block].effects;
        let end = effects.last().expect("a block has a terminator").point;
        let due = |class: Id| {
            let (origin, choice) = (body.class(class).origin, self.extraction.choice(class));
            match choice.and_then(|choice| choice.available) {
                Some(available) if body.points[origin] == block && !self.steps_a_phi(body, class) => {
                    origin.max(available)
                }
                _ => end,
            }
        };
        classes.iter().for_each(|&class| pending[usize::from(class)] = true);
        let mut queue: Vec<(Point, Id)> = classes.into_iter().map(|class| (due(class), class)).collect();
        queue.sort_unstable();
        let (mut queue, mut steps, mut stack) = (queue.into_iter().peekable(), Vec::new(), Vec::new());
        for effect in effects.iter().filter(|effect| live[effect.point]) {
            let before = std::iter::from_fn(|| queue.next_if(|&(due, _)| due < effect.point || effect.point == end));
            for root in before.map(|entry| entry.1).chain(effect.args.iter().map(|&arg| body.find(arg))) {
                stack.push((root, false));
                while let Some((class, operands_done)) = stack.pop() {
                    let node = self.node(body, class);
                    if operands_done {
                        steps.push(Step::Value(class, node));
                    } else if std::mem::take(&mut pending[usize::from(class)]) {
                        stack.push((class, true));
                        stack.extend(node.operands().iter().rev().map(|&operand| (operand, false)));
                    }
                }
            }
            steps.push(Step::Effect(effect));
        }
        steps
    }

    /// Whether a class is a phi's next value, made from that phi. It comes as late as it can, after the phi's other
    /// uses, so that the two can share a register.
    fn steps_a_phi(&self, body: &Body, class: Id) -> bool {
        /// Scanning a wider phi for each of its users would be quadratic.
        const MAX_OPERANDS: usize = 8;
        let operands = self.node(body, class).operands();
        let constant = |&id: &Id| self.extraction.choice(id).is_some_and(|choice| choice.available.is_none());
        operands.iter().filter(|id| !constant(id)).count() == 1
            && operands.iter().any(|&operand| {
                let Kind::Phi(phi) = self.node(body, operand).kind else { return false };
                body.phi(phi).operands.iter().take(MAX_OPERANDS).any(|&next| body.find(next) == class)
            })
    }
}

/// The value of each class, while blocks are written in preorder of the dominator tree.
pub struct Values<'g> {
    body: &'g Body,
    dominators: &'g Dominators,
    values: Vec<Option<(Value, Block)>>,
}

impl<'g> Values<'g> {
    pub fn new(body: &'g Body) -> Self {
        Self { body, dominators: &body.flow.dominators, values: vec![None; body.len()] }
    }

    pub fn define(&mut self, id: Id, value: Value, block: Block) {
        self.values[usize::from(self.body.find(id))] = Some((value, block));
    }

    pub fn get(&self, id: Id, user: Block) -> Value {
        let (value, block) = self.values[usize::from(self.body.find(id))].expect("an operand is scheduled first");
        assert!(self.dominators.dominates(block, user), "a value is scheduled where it dominates its uses");
        value
    }
}
