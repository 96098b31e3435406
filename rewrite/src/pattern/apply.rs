//! Tables of rules, and how they are applied to the e-graph.

use egg::Id;
use eggress_ir::rule::{Form, Operation};
use eggress_ir::target::Target;
use eggress_ir::typed::{Extension, Op};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Rule;
use super::search::{Match, find_matches};
use crate::graph::{Advance, Explorer, Graph, Kind, LoadRules, Lowered, Node};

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
            match rule.equation.left.operation() {
                Some(root) => by_root.entry(root).or_default().push(index),
                None => for_constants.push(index),
            }
        }
        Self { name, rules, by_root, for_constants }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether the left side of a rule has an operation that passes a test, at any depth.
    pub fn matches_on(&self, test: impl Fn(Operation) -> bool) -> bool {
        self.rules.iter().flat_map(|rule| rule.equation.left.walk()).filter_map(|term| term.operation()).any(test)
    }

    /// What the first rule that applies makes of a node.
    pub fn lower(&self, graph: &mut Graph, node: &Node) -> Lowered {
        for rule in self.candidates(node) {
            let mut found = SmallVec::new();
            find_matches(graph, rule, node, None, &mut found);
            if let Some(new) = found.iter().find_map(|found| found.build(graph, node.ty.clone())) {
                return Some((rule.name(), new));
            }
        }
        None
    }

    /// Whether the left side and the guard of any rule fit a node.
    pub fn applies(&self, graph: &Graph, node: &Node) -> bool {
        !self.matches(graph, node, None).is_empty()
    }

    fn candidates<'t>(&'t self, node: &Node) -> impl Iterator<Item = &'t Rule> + use<'t> {
        let indices = match node.kind {
            Kind::Op(Op::Const(_)) => Some(&self.for_constants),
            _ => node.operation().and_then(|root| self.by_root.get(&root)),
        };
        indices.into_iter().flatten().map(|&index| &self.rules[index])
    }

    fn matches(&self, graph: &Graph, node: &Node, id: Option<Id>) -> SmallVec<[Match<'_>; 1]> {
        let mut found = SmallVec::new();
        self.candidates(node).for_each(|rule| find_matches(graph, rule, node, id, &mut found));
        found
    }
}

impl Explorer for Table {
    fn name(&self) -> &'static str {
        self.name
    }

    fn explore(&self, graph: &mut Graph, id: Id) -> bool {
        let node = graph.node(id);
        let is_wanted = match node.kind {
            Kind::Op(Op::Const(_)) | Kind::Condition | Kind::Location | Kind::Test(_) | Kind::At => true,
            // Two rules may fill the free bits differently, so only the one that lowers it has a say.
            Kind::Widen(Extension::None) => false,
            // A phi means its operands only while it defines its class.
            Kind::Phi(_) => graph.class(id).definition == id,
            _ => graph.constant(id).is_none(),
        };
        if !is_wanted {
            return false;
        }
        let mut changed = false;
        for found in self.matches(graph, node, Some(id)) {
            if let Some(new) = found.build(graph, graph.ty(id).clone()) {
                changed |= graph.unite(found.rule.name(), id, new);
            }
        }
        changed
    }
}

impl LoadRules for Table {
    fn step(&self, graph: &Graph, load: &Node) -> Option<Advance> {
        self.candidates(load).find_map(|rule| {
            let mut found = SmallVec::new();
            find_matches(graph, rule, load, None, &mut found);
            let class =
                |form: &Form| if let Form::Any(variable) = *form { found.first()?.class(variable) } else { None };
            match &rule.equation.right.form {
                Form::Node(Operation::Load, args) if class(&args[1].form)? == graph.find(load.args[1]) => {
                    let before = graph.last_change(graph.definition(load.args[0]).args[0]);
                    (class(&args[0].form)? == graph.find(before)).then_some(Advance::Past)
                }
                form => class(form)
                    .filter(|&value| *graph.ty(value) == load.ty)
                    .map(|value| Advance::Value(rule.name(), value)),
            }
        })
    }
}
