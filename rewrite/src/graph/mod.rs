//! A function as an e-graph.
//!
//! Control flow and effects form a [skeleton](Body) outside the graph; values and the states of memory live inside it.
//! Each pass [imports](import) a function, [saturates](saturate) it, [extracts](extract) one node per class, and
//! [schedules](schedule) those into the skeleton again.

mod aggregate;
mod alias;
mod analysis;

mod export;
mod extract;
mod forward;
mod ilp;
mod import;
mod journal;
mod memory;
mod node;
mod phi;
mod picture;
mod place;
mod problem;
mod saturate;
mod schedule;
mod states;
mod stores;

use egg::{EGraph, Id};
use eggress_ir::target::Target;
use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Block, Type};

pub use aggregate::{chunks, lower_aggregate, skip_inserts};
use analysis::Phi;
pub use analysis::{Class, Context};
pub use export::typed_cost;
pub use forward::{Advance, Forwarding, LoadRules};
pub use ilp::IlpExtractor;
pub use import::{Body, Effect, Ids, Lowering, Setup, Verbatim};
pub use node::{FieldId, Kind, Node, PhiId, Point};
pub use picture::Format;
pub use problem::{Alternatives, Candidate, Extracted, Extractor, Problem};
pub use saturate::{Explorer, Lowered, Lowerer, Saturation};
pub use schedule::{Schedule, Step, Values};

use crate::facts::{Facts, mask, tracked_width};

pub struct Graph {
    egraph: EGraph<Node, Context>,
}

impl Graph {
    pub fn context(&mut self) -> &mut Context {
        &mut self.egraph.analysis
    }

    pub fn find(&self, id: Id) -> Id {
        self.egraph.find(id)
    }

    pub fn class(&self, id: Id) -> &Class {
        &self.egraph[id].data
    }

    pub fn nodes(&self, id: Id) -> &[Node] {
        &self.egraph[id].nodes
    }

    pub fn definition(&self, id: Id) -> &Node {
        self.egraph.id_to_node(self.class(id).definition)
    }

    pub fn ty(&self, id: Id) -> &Type {
        &self.class(id).ty
    }

    /// The width of a scalar or a vector.
    pub fn bits(&self, id: Id) -> u32 {
        self.ty(id).bits().expect("a scalar has a width")
    }

    /// The sign-extended value of a constant of at most 64 bits.
    pub fn constant(&self, id: Id) -> Option<i64> {
        self.class(id).facts.constant()
    }

    pub fn phi(&self, phi: PhiId) -> &Phi {
        &self.egraph.analysis.phis[phi]
    }

    pub fn target(&self) -> Target {
        self.egraph.analysis.target
    }

    /// The width of an address.
    pub fn xlen(&self) -> u32 {
        self.target().xlen().bits()
    }

    pub fn word_type(&self) -> Type {
        self.target().word()
    }

    pub fn is_legal(&self) -> bool {
        self.egraph.analysis.legal
    }

    pub fn add(&mut self, kind: impl Into<Kind>, ty: Type, args: &[Id]) -> Id {
        let node = Node::new(kind.into(), ty, args);
        let noted = self.context().journal.is_some().then(|| node.clone());
        let id = self.egraph.add(node);
        if let Some(journal) = &mut self.context().journal {
            journal.latest = noted.map(|node| (node, id));
        }
        id
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Id]) -> Id {
        self.add(Kind::Op(op), ty, args)
    }

    /// An operation other than a conversion, with the type that it has before legalisation.
    pub fn calc(&mut self, calc: Calc, args: &[Id]) -> Id {
        let ty = calc.result(self.ty(args[if calc == Calc::Select { 2 } else { 0 }]));
        self.add(calc, ty.expect("a conversion needs its result type"), args)
    }

    /// Puts a commutative operation's operands in one order, a constant last, so that equal sums meet in one node.
    pub fn order_operands(&self, calc: Calc, args: &mut [Id]) {
        if calc.is_commutative() {
            args.sort_unstable_by_key(|&arg| (self.constant(arg).is_some(), self.find(arg)));
        }
    }

    /// An operation that gives a word.
    pub fn word_op(&mut self, calc: Calc, args: &[Id]) -> Id {
        self.add(calc, self.word_type(), args)
    }

    /// A binary operation whose second operand is a constant of the first one's type.
    pub fn with_constant(&mut self, calc: Calc, left: Id, right: i64) -> Id {
        let right = self.int(self.ty(left).clone(), right.into());
        self.calc(calc, &[left, right])
    }

    /// A scalar of any width, from its sign-extended bits.
    pub fn int(&mut self, ty: Type, value: i128) -> Id {
        if let Some(width) = tracked_width(&ty) {
            return self.op(Op::Const(value as u64 & mask(width)), ty, &[]);
        }
        let count = ty.bits().expect("a scalar has a width").div_ceil(64);
        let limbs: Ids = (0..count).map(|limb| self.int(Type::I64, value >> (limb * 64).min(127))).collect();
        self.op(Op::Join, ty, &limbs)
    }

    pub fn word(&mut self, value: i64) -> Id {
        self.int(self.word_type(), value.into())
    }

    pub fn offset(&mut self, address: Id, bytes: u64) -> Id {
        if bytes == 0 { address } else { self.with_constant(Calc::Add, address, bytes as i64) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, id: Id, bits: u32, signed: bool) -> Id {
        let calc = match self.bits(id) {
            from if from == bits => return id,
            from if from > bits => Calc::Trunc,
            _ if signed => Calc::SExt,
            _ => Calc::ZExt,
        };
        self.add(calc, Type::Int(bits), &[id])
    }

    pub fn bitcast(&mut self, id: Id, ty: Type) -> Id {
        if *self.ty(id) == ty { id } else { self.add(Calc::Bitcast, ty, &[id]) }
    }

    pub fn extract(&mut self, aggregate: Id, index: u32) -> Id {
        let (ty, _) = self.ty(aggregate).member(index.into()).expect("the aggregate has this member");
        self.op(Op::Extract(index), ty, &[aggregate])
    }

    pub fn add_phi(&mut self, block: Block, ty: Type, operands: Vec<Id>) -> Id {
        let id = self.add(Kind::Phi(self.egraph.analysis.phis.next_key()), ty, &[]);
        self.context().phis.push(Phi { block, id, operands });
        id
    }

    /// A phi in the same block as another, whose operands are made from that one's.
    pub fn map_phi(&mut self, phi: PhiId, ty: Type, mut map: impl FnMut(&mut Self, Id) -> Id) -> Id {
        let Phi { block, operands, .. } = self.phi(phi).clone();
        let operands = operands.into_iter().map(|operand| map(self, operand)).collect();
        self.add_phi(block, ty, operands)
    }

    /// Adds what is known about a class from outside the graph.
    pub fn learn(&mut self, id: Id, facts: Facts) {
        let class = self.class(id);
        let facts = class.facts.both(facts);
        if facts != class.facts {
            self.egraph.set_analysis_data(id, Class { facts, ..class.clone() });
        }
    }

    /// Records that `rule` rewrote the node `old` to the class `new`. Returns whether that is news.
    pub fn unite(&mut self, rule: &'static str, old: Id, new: Id) -> bool {
        if self.find(old) == self.find(new) {
            return false;
        }
        if let Some(mut journal) = self.context().journal.take() {
            let made = journal
                .latest
                .take()
                .filter(|latest| latest.1 == new)
                .map_or_else(|| self.definition(new).clone(), |latest| latest.0);
            journal.unions.push((rule, self.node(old).clone(), made));
            self.context().journal = Some(journal);
        }
        let stays = self.class(old).definition != old || self.constant(old).is_some();
        let definition = self.class(if stays { old } else { new }).definition;
        for id in [old, new] {
            let class = &mut self.egraph[id].data;
            (class.definition, class.rewritten) = (definition, true);
        }
        *self.context().fired.entry(rule).or_default() += 1;
        self.egraph.union(old, new)
    }
}
