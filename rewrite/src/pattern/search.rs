//! Matching a rule's left side against the e-graph.
//!
//! A commutative operation matches with its operands in either order, so the graph needs no commuted copies. That,
//! the types, and one dispatch per node where egg's patterns make one search per rule, is why the matcher is our own.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::rule::{Expr, Form, MEMORY, Operation, Query, RESULT, Term};
use eggress_ir::typed::{Calc, Op, Shape, VectorOp};
use smallvec::SmallVec;

use super::types::Stage;
use super::{MAX_VARIABLES, Rule};
use crate::facts::{Facts, mask, sign_extend};
use crate::graph::{Graph, Kind, Node};

/// Matching looks at this many of a class's nodes. Only classes that very many expressions reduce to have more.
pub const MAX_NODES_MATCHED: usize = 24;

/// What a term of the left side stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Class(Id),
    /// An index or a bit's position, which is part of its node's operation.
    Position(u32),
    /// The operands of the phi that defines this class, one for each edge.
    Edges(Id),
}

#[derive(Clone)]
pub struct Match<'r> {
    pub rule: &'r Rule,
    pub bindings: [Option<Bound>; MAX_VARIABLES],
    /// The loads and stores that matched, the outermost first.
    pub accesses: Vec<Node>,
}

type Goals<'r> = SmallVec<[(&'r Term, Bound); 8]>;

/// Adds each way in which a rule fits a node. `id` is the node's class, if it has one.
pub fn find_matches<'r>(
    graph: &Graph,
    rule: &'r Rule,
    node: &Node,
    id: Option<Id>,
    found: &mut SmallVec<[Match<'r>; 1]>,
) {
    let (left, stage) = (&rule.equation.left, Stage::of(graph));
    if (node.ty.is_scalable() || !rule.equation.on_lanes) && rule.types[left.ty].admits(rule.view(&node.ty), stage) {
        let current = Match { rule, bindings: [None; MAX_VARIABLES], accesses: Vec::new() };
        let mut search = Search { graph, stage, result: &node.ty, current, found };
        match (&left.form, id) {
            (Form::Node(Operation::Phi, terms), Some(id)) => {
                search.solve(&mut [(&terms[0], Bound::Edges(id))].into_iter().collect())
            }
            (Form::Node(Operation::Phi, _), None) | (Form::Constant(_), None) => {}
            (Form::Node(_, terms), _) => search.operands(terms, node, &mut Goals::new()),
            (_, id) => search.solve(&mut id.map(|id| (left, Bound::Class(id))).into_iter().collect()),
        }
    }
}

struct Search<'a, 'r> {
    graph: &'a Graph,
    stage: Stage,
    result: &'a Type,
    current: Match<'r>,
    found: &'a mut SmallVec<[Match<'r>; 1]>,
}

impl<'r> Search<'_, 'r> {
    fn operands(&mut self, terms: &'r [Term], node: &Node, goals: &mut Goals<'r>) {
        let (base, position) = (goals.len(), node.position());
        if terms.len() != node.args.len() + usize::from(position.is_some()) {
            return;
        }
        for (term, &arg) in terms.iter().zip(&node.args) {
            goals.push((term, Bound::Class(arg)));
        }
        if let Some(position) = position {
            goals.push((&terms[node.args.len()], Bound::Position(position)));
        }
        let is_access = matches!(node.kind, Kind::Read(..) | Kind::Write(_));
        if is_access {
            self.current.accesses.push(node.clone());
        }
        self.solve(goals);
        if is_access {
            self.current.accesses.pop();
        }
        if node.calc().is_some_and(Calc::is_commutative) && node.args[0] != node.args[1] {
            (goals[base].1, goals[base + 1].1) = (goals[base + 1].1, goals[base].1);
            self.solve(goals);
        }
        goals.truncate(base);
    }

    /// Finds every way to meet the goals, and leaves them as they were.
    fn solve(&mut self, goals: &mut Goals<'r>) {
        let Some((term, subject)) = goals.pop() else {
            let guard = self.current.rule.equation.guard.as_ref();
            if guard
                .is_none_or(|guard| self.current.eval(self.graph, guard, self.result).is_some_and(|holds| holds != 0))
            {
                self.found.push(self.current.clone());
            }
            return;
        };
        match (subject, &term.form) {
            (Bound::Class(id), _) => self.class(term, id, goals),
            (_, &(Form::Any(variable) | Form::Constant(variable))) => self.bind(variable, subject, goals),
            (Bound::Position(found), &Form::Computed(Expr::Number(number))) if number == found.into() => {
                self.solve(goals)
            }
            _ => {}
        }
        goals.push((term, subject));
    }

    fn bind(&mut self, variable: usize, subject: Bound, goals: &mut Goals<'r>) {
        match self.current.bindings[variable] {
            Some(bound) if bound == subject => self.solve(goals),
            Some(_) => {}
            None => {
                self.current.bindings[variable] = Some(subject);
                self.solve(goals);
                self.current.bindings[variable] = None;
            }
        }
    }

    fn class(&mut self, term: &'r Term, id: Id, goals: &mut Goals<'r>) {
        let (graph, var) = (self.graph, &self.current.rule.types[term.ty]);
        let is_memory = var.fixed == Some(MEMORY);
        let id = if is_memory { graph.last_change(id) } else { id };
        let class = graph.class(id);
        let constant = class.facts.constant();
        match &term.form {
            _ if !is_memory && !var.admits(self.current.rule.view(&class.ty), self.stage) => {}
            Form::Constant(_) if constant.is_none() => {}
            &(Form::Any(variable) | Form::Constant(variable)) => {
                self.bind(variable, Bound::Class(graph.find(id)), goals)
            }
            &Form::Computed(Expr::Number(number))
                if constant.is_some_and(|value| value == sign_extend(number as u64, graph.bits(id))) =>
            {
                self.solve(goals);
            }
            Form::Node(Operation::Phi, _) if graph.definition(id).operation() != Some(Operation::Phi) => {}
            Form::Node(Operation::Phi, terms) => {
                goals.push((&terms[0], Bound::Edges(graph.find(id))));
                self.solve(goals);
                goals.pop();
            }
            // An aggregate can equal a term that is built of itself. Only its definition surely leads further down.
            Form::Node(operation, terms) if class.ty.is_aggregate() && !is_member_operation(*operation) => {
                let definition = graph.definition(id);
                if definition.operation() == Some(*operation) {
                    self.operands(terms, definition, goals);
                }
            }
            // A constant's other nodes lie all over the function, and nothing better can be made of them.
            Form::Node(operation, terms) if constant.is_none() && !is_wide_constant(graph, id) => {
                for node in
                    graph.nodes(id).iter().take(MAX_NODES_MATCHED).filter(|node| node.operation() == Some(*operation))
                {
                    self.operands(terms, node, goals);
                }
            }
            _ => {}
        }
    }
}

fn is_member_operation(operation: Operation) -> bool {
    matches!(operation, Operation::Calc(calc) if calc.shape() == Shape::Member)
}

/// Whether legalisation has split a class into constant words. Such a class can hold `sub` of itself, and a lowering
/// that matched that would define its result by that same result.
fn is_wide_constant(graph: &Graph, id: Id) -> bool {
    let definition = graph.definition(id);
    definition.kind == Kind::Parts && definition.args.iter().all(|&part| graph.constant(part).is_some())
}

impl Match<'_> {
    pub fn class(&self, variable: usize) -> Option<Id> {
        if let Bound::Class(id) = self.bindings[variable]? { Some(id) } else { None }
    }

    /// `result` is the type of the left side.
    pub fn eval(&self, graph: &Graph, expr: &Expr, result: &Type) -> Option<i128> {
        expr.eval(graph.target().isa, &|question| match *question {
            Expr::Query(_, RESULT) => Some(self.rule.view(result).bits().unwrap_or(0).into()),
            Expr::Query(query, variable) => match self.bindings[variable]? {
                Bound::Class(id) => {
                    let class = graph.class(id);
                    answer(query, class.facts, self.rule.view(&class.ty).bits().unwrap_or(0), class.depth)
                }
                Bound::Position(position) => answer(query, Facts::exactly(position.into()), 64, 0),
                Bound::Edges(_) => None,
            },
            Expr::Apart(a, b) => Some(self.are_apart(graph, a, b).unwrap_or(false).into()),
            _ => None,
        })
    }

    fn are_apart(&self, graph: &Graph, a: usize, b: usize) -> Option<bool> {
        let at =
            |variable| self.accesses.iter().find(|access| Some(graph.find(access.args[1])) == self.class(variable));
        let (a, b) = (at(a)?, at(b)?);
        // Types say only that a load sees nothing of an earlier store. That is all that a rule about this load can use.
        let is_root = |access| {
            std::ptr::eq(access, &self.accesses[0]) && self.rule.equation.left.operation() == Some(Operation::Load)
        };
        let (first, second) = (graph.cell_of_node(a), graph.cell_of_node(b));
        let is_store = |access: &Node| matches!(access.kind, Kind::Write(_)) && self.accesses.len() == 2;
        Some(match () {
            _ if is_root(a) && is_store(b) => graph.cannot_read(&first, &second),
            _ if is_root(b) && is_store(a) => graph.cannot_read(&second, &first),
            _ => graph.are_apart(&first, &second),
        })
    }
}

fn answer(query: Query, facts: Facts, width: u32, depth: u32) -> Option<i128> {
    Some(match query {
        Query::Width => width.into(),
        Query::Depth => depth.into(),
        Query::Known => facts.constant().is_some().into(),
        _ if !(1..=64).contains(&width) => return None,
        Query::Signed => facts.constant()?.into(),
        Query::Unsigned => (facts.constant()? as u64 & mask(width)).into(),
        Query::Maybe => (facts.maybe() & mask(width)).into(),
        Query::Significant => (65 - facts.signs).into(),
    })
}

impl Node {
    /// What rules call this node.
    pub(super) fn operation(&self) -> Option<Operation> {
        Some(match &self.kind {
            &Kind::Op(Op::Calc(calc)) => Operation::Calc(calc),
            Kind::Op(Op::Vector(VectorOp::Splat)) => Operation::Splat,
            Kind::Op(Op::Zero) => Operation::Zero,
            Kind::Op(Op::Undef) => Operation::Undef,
            Kind::Op(Op::Pack) => Operation::Pack,
            Kind::Op(Op::Extract(_)) => Operation::Extract,
            Kind::Op(Op::Insert(_)) => Operation::Insert,
            Kind::Phi(_) | Kind::MemPhi(..) => Operation::Phi,
            Kind::Load | Kind::Read(..) => Operation::Load,
            Kind::Store | Kind::Write(_) => Operation::Store,
            Kind::Fresh => Operation::Fresh,
            Kind::Slice(_) if self.position().is_some() => Operation::Slice,
            Kind::Assemble(_) if self.position().is_some() => Operation::Assemble,
            &Kind::Widen(extension) => Operation::Widen(extension),
            &Kind::Narrow(extension) => Operation::Narrow(extension),
            &Kind::Machine(opcode) => Operation::Machine(opcode),
            &Kind::Test(cond) => Operation::Test(cond),
            Kind::Condition => Operation::Condition,
            Kind::Location => Operation::Location,
            Kind::At => Operation::At,
            _ => return None,
        })
    }

    /// What rules write as the last operand, though the node holds it itself.
    fn position(&self) -> Option<u32> {
        match &self.kind {
            &Kind::Op(Op::Extract(index) | Op::Insert(index)) => Some(index),
            &Kind::Slice(bit) => bit.try_into().ok(),
            Kind::Assemble(bits) if let [0, bit] = bits[..] => bit.try_into().ok(),
            _ => None,
        }
    }
}
