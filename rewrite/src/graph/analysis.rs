//! The e-class analysis, and the tables that stand beside the e-graph.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use egg::{Analysis, DidMerge, EGraph, Id};
use eggress_ir::target::Target;
use eggress_ir::typed::Op;
use eggress_ir::{Block, Type};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::journal::Journal;
use super::memory::Memory;
use super::states::States;
use super::{Kind, Node, PhiId, Point};
use crate::facts::{Facts, leaf_facts, mask, tracked_width, transfer};
use crate::flow::Flow;
use crate::parts;
use crate::stats::Graphs;

/// What is known about the values of an e-class.
#[derive(Clone, Debug)]
pub struct Class {
    /// Their type.
    pub ty: Type,
    /// The data of [your own analysis](parts::Analysis), or 0.
    pub own: u64,
    pub(crate) facts: Facts,
    /// The node that lowering rules look at: where the class's rewrites have led so far.
    pub(crate) definition: Id,
    pub(super) rewritten: bool,
    /// Where the source first computes the value. Code comes out in this order where nothing else decides.
    pub(crate) origin: Point,
    /// The depth of the innermost loop in which the value changes.
    pub depth: u32,
}

impl Class {
    /// The sign-extended value, if it is a constant of at most 64 bits.
    pub fn constant(&self) -> Option<i64> {
        self.facts.constant()
    }

    /// The bits that may be set, in the value's sign extension to 64 bits.
    pub fn maybe(&self) -> u64 {
        self.facts.maybe()
    }
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub block: Block,
    /// The phi's own node.
    pub id: Id,
    /// In the order of the block's incoming edges.
    pub operands: Vec<Id>,
}

/// The built-in analysis, with what stands beside the graph.
pub struct Context {
    /// The machine.
    pub target: Target,
    pub(crate) flow: Arc<Flow>,
    pub(crate) phis: PrimaryMap<PhiId, Phi>,
    pub(crate) states: States,
    pub(crate) memory: Memory,
    /// Whether tests give words, as they do after legalisation.
    pub legal: bool,
    /// The origin of the nodes that are added now, and the loop depth there.
    pub(crate) origin: Point,
    pub(crate) depth: u32,
    /// How often each rule has united two classes.
    pub(crate) fired: HashMap<&'static str, u64>,
    /// How many nodes the lowering rules have seen, and those among them that wait for an operand.
    pub(super) lowered: usize,
    pub(super) waiting: Vec<Id>,
    /// The size at which optional rules stop.
    pub(super) node_limit: usize,
    pub(super) own: Option<Arc<dyn parts::Analysis>>,
    pub(super) journal: Option<Journal>,
    /// Why optional rules stopped, if they were stopped.
    pub(super) stops: Graphs,
}

impl Context {
    pub(super) fn new(target: Target, flow: Arc<Flow>) -> Self {
        Self {
            target,
            flow,
            phis: PrimaryMap::new(),
            states: States::default(),
            memory: Memory::default(),
            legal: false,
            origin: Point::from_u32(0),
            depth: 0,
            fired: HashMap::new(),
            lowered: 0,
            waiting: Vec::new(),
            node_limit: usize::MAX,
            own: None,
            journal: None,
            stops: Graphs::default(),
        }
    }
}

impl Analysis<Node> for Context {
    type Data = Class;

    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, id: Id) -> Class {
        let facts = match node.kind {
            Kind::Op(Op::Calc(calc)) => {
                let args: SmallVec<[Facts; 3]> = node.args.iter().map(|&arg| egraph[arg].data.facts).collect();
                transfer(calc, &egraph[node.args[0]].data.ty, &node.ty, &args)
            }
            Kind::Op(ref op) => leaf_facts(op, &node.ty),
            Kind::Refinement(_) => egraph[node.args[0]].data.facts,
            _ => Facts::of_type(&node.ty),
        };
        let context = &egraph.analysis;
        let depth = match node.kind {
            Kind::Def(..) | Kind::Phi(_) | Kind::Read(..) => context.depth,
            _ => node.args.iter().map(|&arg| egraph[arg].data.depth).max().unwrap_or(0).min(context.depth),
        };
        let own = context.own.as_ref().map_or(0, |analysis| analysis.make(egraph, node));
        Class { own, depth, ty: node.ty.clone(), facts, definition: id, rewritten: false, origin: context.origin }
    }

    fn remake(egraph: &mut EGraph<Node, Self>, node: &Node, id: Id) -> Class {
        let Class { facts, own, .. } = Self::make(egraph, node, id);
        Class { facts, own, ..egraph[id].data.clone() }
    }

    fn merge(&mut self, a: &mut Class, b: Class) -> DidMerge {
        if (!b.rewritten, b.definition) < (!a.rewritten, a.definition) {
            (a.definition, a.rewritten) = (b.definition, b.rewritten);
        }
        (a.origin, a.depth) = (a.origin.min(b.origin), a.depth.min(b.depth));
        let before = (a.facts, a.own);
        a.facts = a.facts.both(b.facts);
        a.own = self.own.as_ref().map_or(0, |analysis| analysis.merge(a.own, b.own));
        DidMerge((a.facts, a.own) != before, (a.facts, a.own) != (b.facts, b.own))
    }

    /// Constant folding: a class whose bits are all known gets that constant as its definition.
    fn modify(egraph: &mut EGraph<Node, Self>, id: Id) {
        let class = &egraph[id].data;
        let (Some(value), Some(width)) = (class.facts.constant(), tracked_width(&class.ty)) else { return };
        if matches!(egraph.id_to_node(class.definition).kind, Kind::Op(Op::Const(_))) {
            return;
        }
        let node = Node::new(Kind::Op(Op::Const(value as u64 & mask(width))), class.ty.clone(), &[]);
        let folded = egraph
            .analysis
            .journal
            .is_some()
            .then(|| ("fold", egraph.id_to_node(class.definition).clone(), node.clone()));
        if let Some(journal) = &mut egraph.analysis.journal {
            journal.unions.extend(folded);
        }
        let constant = egraph.add(node);
        let definition = egraph[constant].data.definition;
        for id in [id, constant] {
            (egraph[id].data.definition, egraph[id].data.rewritten) = (definition, true);
        }
        if egraph.union(id, constant) {
            *egraph.analysis.fired.entry("fold").or_default() += 1;
        }
    }
}
