//! From typed SSA to an e-graph with its skeleton.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use egg::{EGraph, Id};
use eggress_ir::debug::Loc;
use eggress_ir::typed::{Calc, Function, Inst, Names, Op, Signature, SlotData};
use eggress_ir::{Block, ENTRY, Slot, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::journal::Journal;
use super::memory::MAX_HOISTED;
use super::{Context, Format, Graph, Kind, Point};
use crate::Error;
use crate::facts::{Facts, function_facts, leaf_facts};
use crate::flow::Flow;
use crate::parts::Parts;
use crate::stats::{Graphs, Remark};

pub type Ids = SmallVec<[Id; 4]>;

/// An instruction of the skeleton.
#[derive(Clone, Debug)]
pub struct Effect {
    pub op: Op,
    pub args: Ids,
    pub results: Ids,
    pub point: Point,
}

#[derive(Clone, Debug, Default)]
pub struct SkeletonBlock {
    /// The parameters that no edge supplies: the function's, or what an `invoke` or `asm goto` defines.
    pub params: Vec<Id>,
    pub effects: Vec<Effect>,
    pub start: Option<Point>,
}

/// What a trip is to do beyond the usual.
#[derive(Clone, Default)]
pub struct Setup {
    pub parts: Parts,
    pub explains: bool,
    pub picture: Option<Format>,
    /// The text that the values have their names from, if those are to be kept.
    pub source: Option<Arc<[u8]>>,
}

/// What a trip has to report.
#[derive(Default)]
pub struct Findings {
    pub figures: Graphs,
    pub remarks: Vec<Remark>,
    pub picture: Option<String>,
}

/// A function's graph and skeleton. Its edges are those of the function that it came from.
pub struct Body {
    graph: Graph,
    pub flow: Arc<Flow>,

    pub signature: Signature,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub blocks: SecondaryMap<Block, SkeletonBlock>,
    /// The block of each point.
    pub(super) points: PrimaryMap<Point, Block>,
    /// Where each point is in the source.
    pub(super) locs: SecondaryMap<Point, Option<Loc>>,
    /// That of the instruction that is being imported.
    loc: Option<Loc>,
    /// The classes that have several users.
    pub(super) shared: Vec<Id>,
    /// The block that is being imported.
    pub block: Block,
    pub(super) setup: Setup,
    /// The class of each of the function's values, if their names are wanted.
    pub(super) values: Vec<(Value, Id)>,
    pub(super) names: Names,
    /// Extraction, which only reads the graph, leaves them here.
    pub findings: RefCell<Findings>,
}

/// How a pass changes the skeleton on its way in. It states what it needs as nodes, which its rules then lower.
pub trait Lowering {
    /// The values of the current block's parameters that no edge supplies.
    fn params(&mut self, body: &mut Body, types: &[Type]) -> Vec<Id> {
        types.iter().map(|ty| body.param(ty.clone())).collect()
    }

    /// The values of an instruction's results.
    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
        Ok(body.inst(inst.op.clone(), args, results))
    }
}

/// Changes nothing.
pub struct Verbatim;

impl Lowering for Verbatim {}

impl Body {
    /// With `seed`, phis start with the facts that a pass over the whole function finds.
    pub fn import(function: &Function, setup: Setup, seed: bool, lowering: &mut dyn Lowering) -> Result<Self, Error> {
        let flow = Arc::new(Flow::new(function));
        let (own, journal) = (setup.parts.analysis.clone(), setup.explains.then(Journal::default));
        let mut body = Body {
            graph: Graph {
                egraph: EGraph::new(Context { own, journal, ..Context::new(function.target, flow.clone()) }),
            },
            flow: flow.clone(),
            signature: function.signature.clone(),
            slots: function.slots.clone(),
            blocks: SecondaryMap::with_capacity(function.blocks.len()),
            points: PrimaryMap::new(),
            locs: SecondaryMap::new(),
            loc: None,
            shared: Vec::new(),
            block: ENTRY,
            setup,
            values: Vec::new(),
            names: Names::default(),
            findings: RefCell::default(),
        };
        let facts = seed.then(|| function_facts(function, &flow.cfg));
        let types = |values: &[Value]| values.iter().map(|&v| function.values[v].clone()).collect::<SmallVec<[_; 2]>>();
        let mut ids = SecondaryMap::<Value, Id>::with_capacity(function.values.len());
        let mut phis = Vec::new();
        for &block in flow.dominators.preorder() {
            let data = &function.blocks[block];
            (body.block, body.loc) = (block, None);
            body.context().depth = flow.loops.depth(block);
            body.blocks[block].start = Some(body.advance());
            let source = flow.cfg.predecessors(block).next();
            if source.is_none_or(|source| function.blocks[source].terminator().op.defines_successor_params()) {
                let params = lowering.params(&mut body, &types(&data.params));
                data.params.iter().zip(params).for_each(|(&param, id)| ids[param] = id);
            } else {
                for (index, &param) in data.params.iter().enumerate() {
                    phis.push((body.context().phis.next_key(), block, index));
                    ids[param] = body.add_phi(block, function.values[param].clone(), Vec::new());
                    body.learn(ids[param], facts.as_ref().map_or(Facts::UNKNOWN, |facts| facts[param]));
                }
            }
            for inst in &data.insts {
                body.loc = inst.loc;
                if inst.op == Op::Jump && flow.loops.is_header(data.edges[0].target) {
                    body.context().memory.spare_points[block] = (0..MAX_HOISTED).map(|_| body.advance()).collect();
                }
                body.advance();
                let args: Ids = inst.args.iter().map(|&arg| ids[arg]).collect();
                let results = lowering.inst(&mut body, inst, &args, &types(&inst.results))?;
                if let Some((journal, loc)) = body.context().journal.as_mut().zip(inst.loc) {
                    journal.sources.extend(results.first().map(|&id| (loc, id)));
                }
                inst.results.iter().zip(results).for_each(|(&result, id)| ids[result] = id);
            }
        }
        for (phi, block, index) in phis {
            let arg = |&(source, edge): &(Block, u32)| ids[function.blocks[source].edges[edge as usize].args[index]];
            body.context().phis[phi].operands = flow.cfg.incoming(block).iter().map(arg).collect();
        }
        if body.setup.picture.is_some() || body.setup.source.is_some() {
            let blocks = flow.dominators.preorder().iter().map(|&block| &function.blocks[block]);
            let values =
                blocks.flat_map(|block| block.params.iter().chain(block.insts.iter().flat_map(|inst| &inst.results)));
            body.names = function.names.clone();
            body.values = values.map(|&value| (value, ids[value])).collect();
        }
        Ok(body)
    }

    /// Notes which classes have several users, before optional rules add forms that may have none. A constant counts
    /// only if they lie in one block, since it is built anew in each.
    pub fn note_sharing(&mut self) {
        let mut last_user = vec![None; self.len()];
        let effects =
            self.blocks.iter().flat_map(|(block, data)| data.effects.iter().map(move |effect| (block, effect)));
        let mut stack: Vec<(Id, Block)> =
            effects.flat_map(|(block, effect)| effect.args.iter().map(move |&arg| (arg, block))).collect();
        while let Some((id, user)) = stack.pop() {
            let (id, node) = (self.graph.find(id), self.graph.definition(id));
            let (earlier, home) = (last_user[usize::from(id)].replace(user), self.points[self.graph.class(id).origin]);
            match (earlier, &node.kind) {
                (_, Kind::Condition | Kind::Location) => stack.push((node.args[0], user)),
                (None, &Kind::Phi(phi)) => {
                    stack.extend(self.graph.phi(phi).operands.iter().map(|&operand| (operand, home)))
                }
                (None, _) => stack.extend(node.operands().iter().map(|&operand| (operand, home))),
                (Some(earlier), Kind::Op(Op::Const(_))) if earlier != user => {}
                _ => self.shared.push(id),
            }
        }
    }

    fn advance(&mut self) -> Point {
        let point = self.points.push(self.block);
        (self.context().origin, self.locs[point]) = (point, self.loc);
        point
    }

    /// Appends a parameter to the current block.
    pub fn param(&mut self, ty: Type) -> Id {
        let block = &self.blocks[self.block];
        let def = Kind::Def(block.start.expect("the block has begun"), block.params.len() as u32);
        let id = self.add(def, ty, &[]);
        self.blocks[self.block].params.push(id);
        id
    }

    /// Appends an instruction to the skeleton.
    pub fn effect(&mut self, op: Op, args: &[Id], results: &[Type]) -> Ids {
        let point = self.advance();
        let define = |(index, ty): (usize, &Type)| {
            let id = self.graph.add(Kind::Def(point, index as u32), ty.clone(), &[]);
            self.graph.learn(id, leaf_facts(&op, ty));
            id
        };
        let results: Ids = results.iter().enumerate().map(define).collect();
        self.blocks[self.block].effects.push(Effect { op, args: args.into(), results: results.clone(), point });
        results
    }

    /// Adds an instruction to the graph if it may move, and else to the skeleton.
    pub fn inst(&mut self, op: Op, args: &[Id], results: &[Type]) -> Ids {
        // The library's wide divisions trap on zero, so they may not run where the source does not.
        let traps = matches!(op, Op::Calc(Calc::SDiv | Calc::SDivExact | Calc::UDiv | Calc::SRem | Calc::URem))
            && results[0].lane().bits() > Some(self.xlen());
        if !op.is_pure() || traps {
            return self.effect(op, args, results);
        }
        let mut args = Ids::from(args);
        match op {
            Op::SlotAddress(slot) => return smallvec![self.slot_address(slot)],
            Op::Calc(calc) => self.order_operands(calc, &mut args),
            _ => {}
        }
        smallvec![self.op(op, results[0].clone(), &args)]
    }

    pub fn slot_address(&mut self, slot: Slot) -> Id {
        let (word, align) = (self.word_type(), self.slots[slot].align);
        let id = self.op(Op::SlotAddress(slot), word, &[]);
        self.learn(id, Facts::new(align - 1, 0, 1));
        id
    }
}

impl Deref for Body {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

impl DerefMut for Body {
    fn deref_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}
