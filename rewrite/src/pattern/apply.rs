//! Tables of rules, and how they are applied to the e-graph.

use egg::Id;
use eggress_ir::rule::{Form, Operation, Term};
use eggress_ir::target::Target;
use eggress_ir::typed::{Calc, Extension, Op};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Rule;
use super::search::{Match, find_matches};
use super::sieve::Sieve;
use crate::graph::{Advance, Explorer, Graph, Kind, LoadRules, Lowered, Node};

/// Rules, indexed by the operation at the root of their left side.
pub struct Table {
    name: &'static str,
    pub(super) rules: Vec<Rule>,
    by_root: HashMap<Operation, Vec<(usize, Sieve)>>,
    for_constants: Vec<(usize, Sieve)>,
    /// Whether a rule whose left side can make poison only stands in for it, and is not taken as an equation.
    is_wary: bool,
}

impl Table {
    /// It holds those of the rules that are enabled on the target.
    pub fn new<'r>(name: &'static str, rules: impl IntoIterator<Item = &'r Rule>, target: Target) -> Self {
        let rules: Vec<Rule> = rules.into_iter().filter(|rule| rule.is_enabled(target)).cloned().collect();
        let (mut by_root, mut for_constants) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, rule) in rules.iter().enumerate() {
            match rule.equation.left.operation() {
                Some(root) => by_root.entry(root).or_default().push((index, Sieve::of_pattern(&rule.equation.left))),
                None => for_constants.push((index, Sieve::default())),
            }
        }
        Self { name, rules, by_root, for_constants, is_wary: false }
    }

    /// A table of the user's rules. A proof lets the right side be defined where the left is poison, and a union would
    /// let the left stand for the right too.
    pub fn own(rules: &[Rule], target: Target) -> Self {
        Self { is_wary: true, ..Self::new("user", rules, target) }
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
        for rule in self.candidates(graph, node) {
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

    fn candidates<'t>(&'t self, graph: &Graph, node: &Node) -> impl Iterator<Item = &'t Rule> + use<'t> {
        let listed = match node.kind {
            Kind::Op(Op::Const(_)) => &self.for_constants[..],
            _ => node.operation().and_then(|root| self.by_root.get(&root)).map_or(&[][..], Vec::as_slice),
        };
        let held = if listed.is_empty() { Sieve::default() } else { Sieve::of_node(graph, node) };
        let commutes = node.calc().is_some_and(Calc::is_commutative);
        listed.iter().filter(move |(_, needed)| needed.passes(held, commutes)).map(|&(index, _)| &self.rules[index])
    }

    fn matches(&self, graph: &Graph, node: &Node, id: Option<Id>) -> SmallVec<[Match<'_>; 1]> {
        let mut found = SmallVec::new();
        self.candidates(graph, node).for_each(|rule| find_matches(graph, rule, node, id, &mut found));
        found
    }
}

/// Whether an operation is poison unless a promise holds.
fn is_promise(term: &Term) -> bool {
    match term.operation() {
        Some(Operation::Calc(calc)) => calc != calc.unflagged() || matches!(calc, Calc::AssumeSExt | Calc::AssumeZExt),
        Some(Operation::Narrow(extension)) => extension != Extension::None,
        _ => false,
    }
}

/// Whether an operation is poison for some values of a variable. The machine has a result for those.
fn is_partial(term: &Term) -> bool {
    use Calc::*;
    let Form::Node(Operation::Calc(calc), args) = &term.form else { return false };
    match calc {
        Shl | LShr | AShr | SDiv | UDiv | SRem | URem => matches!(args[1].form, Form::Any(_) | Form::Node(..)),
        _ => matches!(calc, FToS | FToU),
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
        for found in &self.matches(graph, node, Some(id)) {
            let left = &found.rule.equation.left;
            let refines =
                self.is_wary && left.walk().any(|term| is_promise(term) || (!graph.is_legal() && is_partial(term)));
            // Legal code is not written back through a refinement.
            if refines && graph.is_legal() {
                continue;
            }
            let ty = graph.ty(id).clone();
            if let Some(mut new) = found.build(graph, ty.clone()).filter(|&new| graph.find(new) != graph.find(id)) {
                if refines {
                    new = graph.add(Kind::Refinement(id), ty, &[new]);
                }
                changed |= graph.unite(found.rule.name(), id, new);
            }
        }
        changed
    }
}

impl LoadRules for Table {
    fn step(&self, graph: &Graph, load: &Node) -> Option<Advance> {
        self.candidates(graph, load).find_map(|rule| {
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
