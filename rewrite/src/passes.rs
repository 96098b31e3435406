//! What each pass does, in terms of trips through the e-graph.

use std::sync::Arc;

use eggress_ir::analysis::Cfg;
use eggress_ir::rule::Operation;
use eggress_ir::target::{CostModel, Target};
use eggress_ir::typed::{Extension, Function, Op, Shape};
use eggress_ir::{Effort, Header, Pass, machine};

use crate::flow::simplify_cfg;
use crate::graph::{
    Body, Explorer, Format, Forwarding, Graph, Kind, Lowered, Lowerer, Lowering, Node, Saturation, Setup, Verbatim,
    lower_aggregate, skip_inserts, typed_cost,
};
use crate::optimize::Trips;
use crate::pattern::{Table, Tables};
use crate::promote::{Plan, Promotion};
use crate::{Error, Options, Stats, abi, callconv, freeze, legalize, masks, optimize, select, vector};

/// Each round of promotion follows one more level of pointers to slots. Real code has three or four.
const MAX_PROMOTION_ROUNDS: usize = 16;

pub struct Passes<'a> {
    pass: Pass,
    header: &'a Header,
    options: &'a Options,
    stats: &'a mut Stats,
    tables: Arc<Tables>,
    /// The user's rules.
    own: Arc<Table>,
    /// The form in which the first graph is wanted, and then that graph.
    format: Option<Format>,
    picture: Option<String>,
}

/// The structural rules. They are always on, so that what one lowering packs, another unpacks.
fn lower_structure(tables: &Tables, graph: &mut Graph, node: &Node) -> Lowered {
    match node.kind {
        Kind::Load
        | Kind::Op(Op::Extract(_))
        | Kind::Slice(_)
        | Kind::Assemble(_)
        | Kind::Widen(_)
        | Kind::Narrow(_) => skip_inserts(graph, node)
            .or_else(|| tables.structure.lower(graph, node))
            .or_else(|| lower_aggregate(graph, node)),
        _ => None,
    }
}

fn is_on_members(node: &Node) -> bool {
    node.calc().is_some_and(|calc| calc.shape() == Shape::Member)
}

impl<'a> Passes<'a> {
    pub fn new(pass: Pass, header: &'a Header, target: Target, options: &'a Options, stats: &'a mut Stats) -> Self {
        let (tables, own) = (Tables::without(&options.disabled, target), Arc::new(Table::own(&options.rules, target)));
        Self { pass, header, options, stats, tables, own, format: None, picture: None }
    }

    pub fn picture(mut self, function: &Function, format: Format) -> Result<String, Error> {
        self.format = Some(format);
        self.run(&mut function.clone())?;
        if self.picture.is_none() {
            let body = self.import(function, false, &mut Verbatim)?;
            self.export(body, function, typed_cost)?;
        }
        Ok(self.picture.expect("a trip leaves its picture"))
    }

    /// Runs the pass on a typed function. `select` gives the machine function.
    pub fn run(&mut self, function: &mut Function) -> Result<Option<machine::Function>, Error> {
        self.stats.slots = self.stats.slots.max(self.stats.slots_promoted + function.slots.len());
        match self.pass {
            Pass::Vectors => {
                vector::run(self, self.header, function)?;
                if self.options.avoids_static_rounding && function.target.has_vectors() {
                    vector::avoid_static_rounding(function);
                }
            }
            Pass::Promote if self.options.promote => self.promote(function)?,
            Pass::Abi if abi::prepare(function) => self.abi(function)?,
            Pass::CallConv => {
                *function = self.restructure(function, self.plan(function), callconv::CallConv::new)?;
                self.promote_again(function)?;
            }
            Pass::Optimize if self.options.effort != Effort::Fast => {
                optimize::run(self, function, self.options.objective, self.header.attributes.entry_count)?
            }
            Pass::Legalize => self.legalize(function)?,
            Pass::Select => return self.select(function).map(Some),
            _ => {}
        }
        Ok(None)
    }

    fn promotes(&self) -> bool {
        self.options.promote && self.header.passes.contains(Pass::Promote)
    }

    pub fn simplifies(&self) -> bool {
        self.options.algebra && self.options.effort != Effort::Fast
    }

    /// The slots that a pass after `promote` can promote along the way.
    fn plan(&self, function: &Function) -> Plan {
        if self.promotes() && !function.slots.is_empty() {
            Plan::new(function, &Cfg::new(&function.blocks))
        } else {
            Plan::default()
        }
    }

    /// Whether the user has rules, which then saturate with the mandatory ones of every pass.
    fn has_own_rules(&self) -> bool {
        !self.own.is_empty() || !self.options.parts.rewrites.is_empty()
    }

    /// Promoting a slot that holds another's address can free that one too. So can the user's rules, by making an
    /// index constant.
    fn promote(&mut self, function: &mut Function) -> Result<(), Error> {
        for round in 0..MAX_PROMOTION_ROUNDS {
            let (plan, promoted) = (Plan::new(function, &Cfg::new(&function.blocks)), self.stats.slots_promoted);
            let may_unlock =
                round == 0 && self.pass == Pass::Promote && self.has_own_rules() && !function.slots.is_empty();
            if plan.promoted == 0 && !may_unlock {
                break;
            }
            *function = self.restructure(function, plan, |_| Verbatim)?;
            if self.stats.slots_promoted == promoted && !may_unlock {
                break;
            }
        }
        Ok(())
    }

    /// The mandatory rules of `promote`, `abi` and `callconv`.
    fn structure(&self) -> Arc<Lowerer> {
        let (tables, own, lowers_members) = (self.tables.clone(), self.own.clone(), self.pass == Pass::Abi);
        Arc::new(move |graph, node| match node.kind {
            // The user's rules may choose what fills the free bits.
            Kind::Widen(Extension::None) => own.lower(graph, node).or_else(|| lower_structure(&tables, graph, node)),
            _ if lowers_members && is_on_members(node) => tables.members.lower(graph, node),
            _ => lower_structure(&tables, graph, node),
        })
    }

    /// One trip with the structural rules. The plan's slots go only if the rules give each of their loads a value.
    fn restructure<'f, L: Lowering>(
        &mut self,
        function: &'f Function,
        plan: Plan,
        inner: fn(&'f Function) -> L,
    ) -> Result<Function, Error> {
        let mut body = self.import(function, false, &mut Promotion { plan: &plan, inner: &mut inner(function) })?;
        body.lower(self.structure());
        let (tables, is_joint, keeps_members) = (self.tables.clone(), self.has_own_rules(), self.pass != Pass::Abi);
        if is_joint {
            body.cover(tables.masks.clone());
            self.explore(&mut body, None, None);
        }
        if body.has_unresolved_load() {
            return self.restructure(function, Plan::default(), inner);
        }
        self.stats.slots_promoted += plan.promoted;
        self.export(body, function, |costs, graph, node| {
            let cost = typed_cost(costs, graph, node).filter(|_| keeps_members || !is_on_members(node))?;
            Some(if is_joint { cost + masks::penalty(&tables, graph, node) } else { cost })
        })
    }

    /// With `seed`, phis start with what is known of them.
    fn import(&self, function: &Function, seed: bool, lowering: &mut dyn Lowering) -> Result<Body, Error> {
        let picture = self.format.filter(|_| self.picture.is_none());
        Body::import(
            function,
            Setup {
                parts: self.options.parts.clone(),
                explains: self.options.explain,
                picture,
                source: self.options.source.clone(),
            },
            seed,
            lowering,
        )
    }

    fn abi(&mut self, function: &mut Function) -> Result<(), Error> {
        *function = self.restructure(function, self.plan(function), |_| Verbatim)?;
        // A known method decides its call's branch.
        simplify_cfg(function);
        self.promote_again(function)
    }

    /// Runs the algebra and `more` if they are on, the rules of `memory`, and the user's.
    fn explore(&self, body: &mut Body, more: Option<Arc<Table>>, memory: Option<Forwarding>) {
        let built_in = [self.tables.algebra.clone()].into_iter().chain(more).filter(|_| self.simplifies());
        let mut tables: Vec<_> = built_in.map(|table| table as Arc<dyn Explorer>).collect();
        tables.extend(memory.map(|rules| Arc::new(rules) as Arc<dyn Explorer>));
        if !self.own.is_empty() {
            tables.push(self.own.clone());
        }
        if !tables.is_empty() || self.has_own_rules() {
            body.note_sharing();
            self.saturate(body, tables);
        }
    }

    fn saturate(&self, body: &mut Body, tables: Vec<Arc<dyn Explorer>>) {
        let Options { effort, iterations, nodes, parts, .. } = self.options;
        let iterations = iterations.unwrap_or(if *effort == Effort::Max { 4 } else { 2 });
        let lowering = (self.has_own_rules() && !body.is_legal()).then(|| self.structure());
        body.simplify(Saturation { tables, lowering, rewrites: &parts.rewrites, iterations, nodes: *nodes });
    }

    fn legalize(&mut self, function: &mut Function) -> Result<(), Error> {
        legalize::prepare(self.header, function, self.options.objective);
        freeze::withdraw_promises(function);
        let mut lowering = legalize::Legalize { objective: self.options.objective };
        let mut body = self.import(function, false, &mut lowering)?;
        let (tables, spares_floats) = (self.tables.clone(), self.header.attributes.no_implicit_float);
        body.lower(Arc::new(move |graph, node| {
            let expand = if spares_floats { &tables.expand_without_floats } else { &tables.expand };
            lower_structure(&tables, graph, node)
                .or_else(|| tables.masks.lower(graph, node))
                .or_else(|| legalize::lower_illegal(&tables, expand, graph, node))
        }));
        body.context().legal = true;
        self.explore(&mut body, None, None);
        let tables = self.tables.clone();
        *function = self.export(body, function, |costs, graph, node| {
            Some(legalize::legal_cost(&tables, costs, graph, node)? + masks::penalty(&tables, graph, node))
        })?;
        Ok(())
    }

    fn select(&mut self, function: &mut Function) -> Result<machine::Function, Error> {
        masks::lower(function);
        if self.options.effort != Effort::Fast {
            optimize::before_selection(function, self.options.costs(function.target));
        } else if function.insts().any(|inst| matches!(&inst.op, Op::Address(symbol) if symbol.forbidden.is_some())) {
            // Headers put such calls behind tests that are decided by now, and count on their removal.
            simplify_cfg(function);
        }
        let mut body = self.import(function, self.simplifies(), &mut select::Requests)?;
        body.context().legal = true;
        let (tables, costs) = (self.tables.clone(), self.options.costs(function.target));
        self.explore(&mut body, Some(tables.strength.clone()), None);
        body.cover(tables.select.clone());
        let is_selected = |operation| matches!(operation, Operation::Machine(_) | Operation::Test(_) | Operation::At);
        if self.own.matches_on(is_selected) || !self.options.parts.rewrites.is_empty() {
            // Only now are there instructions to match. What the rules make of them is selected in its turn.
            self.saturate(&mut body, vec![self.own.clone(), tables.select.clone()]);
            body.cover(tables.select.clone());
        }
        let selected = select::finish(&body, costs);
        self.record(body, selected)
    }

    fn export(
        &mut self,
        body: Body,
        source: &Function,
        cost: impl Fn(CostModel, &Graph, &Node) -> Option<f32>,
    ) -> Result<Function, Error> {
        let costs = self.options.costs(source.target);
        let function = body.export(source, &|graph, node| cost(costs, graph, node), costs.objective);
        self.record(body, function)
    }

    /// Takes what a trip has to report, and passes on its outcome.
    fn record<T>(&mut self, mut body: Body, outcome: Result<T, Error>) -> Result<T, Error> {
        for (rule, count) in body.context().fired.drain() {
            match self.stats.fired.get_mut(rule) {
                Some(total) => *total += count,
                None => _ = self.stats.fired.insert(rule.to_owned(), count),
            }
        }
        let findings = body.findings.into_inner();
        self.stats.graphs.entry(self.pass).or_default().add(findings.figures);
        self.stats.remarks.extend(findings.remarks.into_iter().map(|remark| (self.pass, remark)));
        self.picture = self.picture.take().or(findings.picture);
        outcome.map_err(|error| match error {
            Error::Internal(cause) if !self.options.disabled.is_empty() => {
                Error::Part(format!("{cause}, with {} disabled", self.options.disabled.join(", ")))
            }
            other => other,
        })
    }
}

impl Trips for Passes<'_> {
    fn simplify(&mut self, function: &mut Function) -> Result<bool, Error> {
        let mut body = self.import(function, true, &mut Verbatim)?;
        // First, while the selects are as the source has them.
        let tables = self.tables.clone();
        body.cover(tables.masks.clone());
        body.thread_memory();
        let has_rivals = self.own.matches_on(|operation| operation == Operation::Load);
        self.explore(&mut body, None, Some(Forwarding { rules: tables.structure.clone(), has_rivals }));
        let has_hoisted = body.place_hoisted_loads();
        body.drop_dead_stores(&*tables.structure);
        *function = self.export(body, function, |costs, graph, node| {
            Some(typed_cost(costs, graph, node)? + masks::penalty(&tables, graph, node))
        })?;
        Ok(has_hoisted)
    }

    fn promote_again(&mut self, function: &mut Function) -> Result<(), Error> {
        if self.promotes() && !function.slots.is_empty() { self.promote(function) } else { Ok(()) }
    }
}

impl vector::Trips for Passes<'_> {
    fn promoted(&mut self, function: &Function) -> Result<Option<Function>, Error> {
        if !self.options.promote {
            return Ok(None);
        }
        let (plan, before) = (Plan::new(function, &Cfg::new(&function.blocks)), self.stats.slots_promoted);
        let promoted = self.restructure(function, plan, |_| Verbatim)?;
        Ok((self.stats.slots_promoted > before).then_some(promoted))
    }

    fn choose_instructions(&mut self, function: &mut Function) -> Result<(), Error> {
        if !function.insts().any(|inst| vector::is_generic(function, inst)) {
            return Ok(());
        }
        let mut body = self.import(function, self.simplifies(), &mut Verbatim)?;
        let tables = self.tables.clone();
        if self.simplifies() || self.has_own_rules() {
            let built_in = self.simplifies().then(|| tables.vector_algebra.clone());
            body.note_sharing();
            self.saturate(&mut body, built_in.into_iter().chain([self.own.clone()]).map(|table| table as _).collect());
            body.cover(tables.vectors.clone());
        } else {
            body.lower(Arc::new(move |graph, node| tables.vectors.lower(graph, node)));
        }
        *function = self.export(body, function, |costs, graph, node| match &node.kind {
            Kind::Op(op) if node.ty.is_scalable() => vector::cost(costs, op),
            _ => typed_cost(costs, graph, node),
        })?;
        Ok(())
    }
}
