//! Matching rules against the e-graph.
//!
//! A commutative operation matches with its operands in either order, so the graph needs no commuted copies. That,
//! the types, and one dispatch per node where egg's patterns make one search per rule, is why the matcher is our own.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::rule::{Expr, Form, Operation, Query, Term};
use eggress_ir::target::Target;
use eggress_ir::typed::{Calc, Op};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::types::{Stage, is_well_typed};
use super::{MAX_VARIABLES, Rule};
use crate::facts::{mask, sign_extend};
use crate::graph::{Explorer, Graph, Ids, Kind, Lowered, Node};

/// Matching looks at this many of a class's nodes. Only classes that very many expressions reduce to have more.
const MAX_NODES_MATCHED: usize = 24;

type Bindings = [Option<Id>; MAX_VARIABLES];
type Goals<'r> = SmallVec<[(&'r Term, Id); 8]>;

/// Rules, indexed by the operation at the root of their left side.
pub struct Table {
    name: &'static str,
    pub(super) rules: Vec<Rule>,
    by_root: HashMap<Operation, Vec<usize>>,
    for_constants: Vec<usize>,
}

impl Table {
    /// It holds those of the rules that are enabled on the target.
    pub fn new<'r>(name: &'static str, rules: impl IntoIterator<Item = &'r Rule>, target: Target) -> Self {
        let rules: Vec<Rule> = rules.into_iter().filter(|rule| rule.is_enabled(target)).cloned().collect();
        let (mut by_root, mut for_constants) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, rule) in rules.iter().enumerate() {
            match &rule.equation.left.form {
                Form::Node(kind, _) => by_root.entry(*kind).or_default().push(index),
                _ => for_constants.push(index),
            }
        }
        Self { name, rules, by_root, for_constants }
    }

    /// What the first rule that applies makes of a node.
    pub fn lower(&self, graph: &mut Graph, node: &Node) -> Lowered {
        let mut matches = self.matches(graph, node, None).into_iter();
        matches.find_map(|(rule, bindings)| Some((rule.name(), rule.build(graph, &bindings, node.ty.clone())?)))
    }

    /// Whether the left side and the guard of any rule fit a node.
    pub fn applies(&self, graph: &Graph, node: &Node) -> bool {
        !self.matches(graph, node, None).is_empty()
    }

    fn matches(&self, graph: &Graph, node: &Node, id: Option<Id>) -> Vec<(&Rule, Bindings)> {
        let candidates = match node.kind {
            Kind::Op(Op::Const(_)) => Some(&self.for_constants),
            Kind::Op(Op::Calc(_)) | Kind::Condition | Kind::Location => {
                node.kind.operation().and_then(|root| self.by_root.get(&root))
            }
            _ => None,
        };
        let mut found = Vec::new();
        for rule in candidates.into_iter().flatten().map(|&index| &self.rules[index]) {
            if rule.types[rule.equation.left.ty].admits(&node.ty, stage(graph)) {
                let mut search = Search { graph, rule, bindings: [None; MAX_VARIABLES], found: &mut found };
                match (&rule.equation.left.form, id) {
                    (Form::Node(_, terms), _) => search.operands(terms, node, &mut Goals::new()),
                    (_, id) => search.solve(&mut id.map(|id| (&rule.equation.left, id)).into_iter().collect()),
                }
            }
        }
        found
    }
}

impl Explorer for Table {
    fn name(&self) -> &'static str {
        self.name
    }

    fn explore(&self, graph: &mut Graph, id: Id) -> bool {
        let node = graph.node(id);
        if graph.constant(id).is_some()
            && !matches!(node.kind, Kind::Op(Op::Const(_)) | Kind::Condition | Kind::Location)
        {
            return false;
        }
        let mut changed = false;
        for (rule, bindings) in self.matches(graph, node, Some(id)) {
            if let Some(new) = rule.build(graph, &bindings, graph.ty(id).clone()) {
                changed |= graph.unite(rule.name(), id, new);
            }
        }
        changed
    }
}

fn stage(graph: &Graph) -> Stage {
    Stage { target: graph.target(), legal: graph.is_legal() }
}

struct Search<'a, 'r> {
    graph: &'a Graph,
    rule: &'r Rule,
    bindings: Bindings,
    found: &'a mut Vec<(&'r Rule, Bindings)>,
}

impl<'r> Search<'_, 'r> {
    fn operands(&mut self, terms: &'r [Term], node: &Node, goals: &mut Goals<'r>) {
        let base = goals.len();
        goals.extend(terms.iter().zip(node.args.iter().copied()));
        self.solve(goals);
        if node.calc().is_some_and(Calc::is_commutative) && node.args[0] != node.args[1] {
            (goals[base].1, goals[base + 1].1) = (node.args[1], node.args[0]);
            self.solve(goals);
        }
        goals.truncate(base);
    }

    /// Finds every way to meet the goals, and leaves them as they were.
    fn solve(&mut self, goals: &mut Goals<'r>) {
        let Some((term, id)) = goals.pop() else {
            if self
                .rule
                .equation
                .guard
                .as_ref()
                .is_none_or(|guard| eval(self.graph, guard, &self.bindings).is_some_and(|v| v != 0))
            {
                self.found.push((self.rule, self.bindings));
            }
            return;
        };
        let (graph, class) = (self.graph, self.graph.class(id));
        let constant = class.facts.constant();
        match &term.form {
            _ if !self.rule.types[term.ty].admits(&class.ty, stage(graph)) => {}
            Form::Constant(_) if constant.is_none() => {}
            &(Form::Any(variable) | Form::Constant(variable)) => match self.bindings[variable] {
                Some(bound) if bound == graph.find(id) => self.solve(goals),
                Some(_) => {}
                None => {
                    self.bindings[variable] = Some(graph.find(id));
                    self.solve(goals);
                    self.bindings[variable] = None;
                }
            },
            &Form::Computed(Expr::Number(number))
                if constant.is_some_and(|value| value == sign_extend(number as u64, graph.bits(id))) =>
            {
                self.solve(goals);
            }
            // A constant's other nodes lie all over the function, and nothing better can be made of them.
            Form::Node(kind, terms) if constant.is_none() && !is_wide_constant(graph, id) => {
                for node in
                    graph.nodes(id).iter().take(MAX_NODES_MATCHED).filter(|node| node.kind.operation() == Some(*kind))
                {
                    self.operands(terms, node, goals);
                }
            }
            _ => {}
        }
        goals.push((term, id));
    }
}

/// Whether legalisation has split a class into constant words. Such a class can hold `sub` of itself, and a lowering
/// that matched that would define its result by that same result.
fn is_wide_constant(graph: &Graph, id: Id) -> bool {
    let definition = graph.definition(id);
    definition.kind == Kind::Parts && definition.args.iter().all(|&part| graph.constant(part).is_some())
}

fn eval(graph: &Graph, expr: &Expr, bindings: &Bindings) -> Option<i128> {
    expr.eval(graph.target().isa, &|question| {
        let &Expr::Query(query, variable) = question else { return None };
        let class = graph.class(bindings[variable].expect("the parser admits only bound variables"));
        let (facts, width) = (class.facts, class.ty.bits().unwrap_or(0));
        Some(match query {
            Query::Width => width.into(),
            Query::Depth => class.depth.into(),
            Query::Known => facts.constant().is_some().into(),
            _ if width > 64 => return None,
            Query::Signed => facts.constant()?.into(),
            Query::Unsigned => (facts.constant()? as u64 & mask(width)).into(),
            Query::Maybe => (facts.maybe() & mask(width)).into(),
            Query::Significant => (65 - facts.signs).into(),
        })
    })
}

impl Rule {
    /// Adds the right side to the graph, unless a constant in it is undefined or a conversion does not exist.
    fn build(&self, graph: &mut Graph, bindings: &Bindings, result: Type) -> Option<Id> {
        let mut types: SmallVec<[Option<Type>; 4]> = self.types.iter().map(|var| var.known(stage(graph))).collect();
        for (variable, id) in self.equation.variables.iter().zip(bindings) {
            let actual = graph.ty((*id)?);
            if types[variable.ty].get_or_insert_with(|| actual.clone()) != actual {
                return None;
            }
        }
        if *types[self.equation.left.ty].get_or_insert_with(|| result.clone()) != result {
            return None;
        }
        let mut bindings = *bindings;
        for (index, term) in self.equation.lets.iter().enumerate() {
            bindings[self.equation.variables.len() + index] = Some(build_term(graph, term, &bindings, &types)?);
        }
        build_term(graph, &self.equation.right, &bindings, &types)
    }
}

fn build_term(graph: &mut Graph, term: &Term, bindings: &Bindings, types: &[Option<Type>]) -> Option<Id> {
    let ty = types[term.ty].clone()?;
    match &term.form {
        &(Form::Any(variable) | Form::Constant(variable)) => bindings[variable],
        Form::Computed(expr) => eval(graph, expr, bindings).map(|value| graph.int(ty, value)),
        Form::Node(kind, terms) => {
            let mut args: Ids =
                terms.iter().map(|term| build_term(graph, term, bindings, types)).collect::<Option<_>>()?;
            let operands: SmallVec<[&Type; 4]> = args.iter().map(|&arg| graph.ty(arg)).collect();
            if !is_well_typed(*kind, &operands, &ty, graph.target()) {
                return None;
            }
            drop(operands);
            let kind = match *kind {
                Operation::Calc(calc) => {
                    graph.order_operands(calc, &mut args);
                    calc.into()
                }
                Operation::Machine(opcode) => Kind::Machine(opcode),
                Operation::Test(cond) => Kind::Test(cond),
                Operation::Condition => Kind::Condition,
                Operation::Location => Kind::Location,
                _ => Kind::At,
            };
            Some(graph.add(kind, ty, &args))
        }
    }
}

impl Kind {
    fn operation(&self) -> Option<Operation> {
        Some(match *self {
            Kind::Op(Op::Calc(calc)) => Operation::Calc(calc),
            Kind::Machine(opcode) => Operation::Machine(opcode),
            Kind::Test(cond) => Operation::Test(cond),
            Kind::Condition => Operation::Condition,
            Kind::Location => Operation::Location,
            Kind::At => Operation::At,
            _ => return None,
        })
    }
}
