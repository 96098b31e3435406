//! What each pass does, in terms of trips through the e-graph.

use std::sync::Arc;

use eggress_ir::analysis::Cfg;
use eggress_ir::target::CostModel;
use eggress_ir::typed::{Function, Op, Shape};
use eggress_ir::{Effort, Header, Pass, machine};

use crate::flow::{Flow, simplify_cfg};
use crate::graph::{
    Body, Explorer, Forwarding, Graph, Lowered, Lowering, Node, Verbatim, lower_aggregate, lower_load, typed_cost,
};
use crate::optimize::Trips;
use crate::pattern::{Table, Tables};
use crate::promote::{Plan, Promotion};
use crate::{Error, Options, Stats, abi, callconv, freeze, legalize, masks, optimize, select};

/// Each round of promotion follows one more level of pointers to slots. Real code has three or four.
const MAX_PROMOTION_ROUNDS: usize = 16;

pub struct Passes<'a> {
    pub header: &'a Header,
    pub options: &'a Options,
    pub stats: &'a mut Stats,
    /// Sees each saturated graph.
    pub observe: &'a mut dyn FnMut(&Body),
}

/// The structural rules. They are always on, so that what one lowering packs, another unpacks.
fn lower_structure(graph: &mut Graph, node: &Node) -> Lowered {
    lower_load(graph, node).or_else(|| lower_aggregate(graph, node)).or_else(|| callconv::lower_carrier(graph, node))
}

impl Passes<'_> {
    /// Runs a pass on a typed function. `select` gives the machine function.
    pub fn run(&mut self, pass: Pass, function: &mut Function) -> Result<Option<machine::Function>, Error> {
        self.stats.slots = self.stats.slots.max(self.stats.slots_promoted + function.slots.len());
        match pass {
            Pass::Promote if self.options.promote => self.promote(function)?,
            Pass::Abi if abi::prepare(function) => self.abi(function)?,
            Pass::CallConv => {
                let plan = self.plan(function);
                *function = self.restructure(function, &plan, &mut callconv::CallConv::new(function))?;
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

    /// Promoting a slot that holds another's address can free that one too.
    fn promote(&mut self, function: &mut Function) -> Result<(), Error> {
        for _ in 0..MAX_PROMOTION_ROUNDS {
            let plan = Plan::new(function, &Cfg::new(&function.blocks));
            if plan.promoted == 0 {
                break;
            }
            *function = self.restructure(function, &plan, &mut Verbatim)?;
        }
        Ok(())
    }

    /// One trip with the structural rules.
    fn restructure(&mut self, function: &Function, plan: &Plan, inner: &mut dyn Lowering) -> Result<Function, Error> {
        let mut body = self.import(function, plan, inner)?;
        body.lower(lower_structure);
        self.export(&mut body, function, typed_cost)
    }

    fn import(&mut self, function: &Function, plan: &Plan, inner: &mut dyn Lowering) -> Result<Body, Error> {
        self.stats.slots_promoted += plan.promoted;
        Body::import(function, Arc::new(Flow::new(function)), false, &mut Promotion { plan, inner })
    }

    fn abi(&mut self, function: &mut Function) -> Result<(), Error> {
        let mut body = self.import(function, &self.plan(function), &mut Verbatim)?;
        body.lower(|graph, node| lower_structure(graph, node).or_else(|| abi::lower_member(graph, node)));
        let plain = |node: &Node| node.calc().is_none_or(|calc| calc.shape() != Shape::Member);
        *function = self
            .export(&mut body, function, |costs, graph, node| typed_cost(costs, graph, node).filter(|_| plain(node)))?;
        // A known method decides its call's branch.
        simplify_cfg(function);
        self.promote_again(function)
    }

    /// Runs the algebra and `more` if they are on, the rules of `memory`, and the user's.
    fn explore(&self, body: &mut Body, more: Option<Arc<Table>>, memory: Option<Forwarding>) {
        let (algebra, target) = (Tables::of(body.target()).algebra.clone(), body.target());
        let built_in = [algebra].into_iter().chain(more).filter(|_| self.simplifies());
        let mut tables: Vec<_> = built_in.map(|table| table as Arc<dyn Explorer>).collect();
        tables.extend(memory.map(|rules| Arc::new(rules) as Arc<dyn Explorer>));
        if !self.options.rules.is_empty() {
            tables.push(Arc::new(Table::new("user", &self.options.rules, target)));
        }
        if !tables.is_empty() {
            body.note_sharing();
            body.simplify(&tables, if self.options.effort == Effort::Max { 4 } else { 2 });
        }
    }

    fn legalize(&mut self, function: &mut Function) -> Result<(), Error> {
        legalize::prepare(self.header, function, self.options.objective);
        freeze::withdraw_promises(function);
        let mut lowering = legalize::Legalize { objective: self.options.objective };
        let mut body = Body::import(function, Arc::new(Flow::new(function)), false, &mut lowering)?;
        let (tables, spares_floats) = (Tables::of(function.target), self.header.attributes.no_implicit_float);
        body.lower(move |graph, node| {
            let expand = if spares_floats { &tables.expand_without_floats } else { &tables.expand };
            lower_structure(graph, node)
                .or_else(|| tables.masks.lower(graph, node))
                .or_else(|| legalize::lower_illegal(&tables, expand, graph, node))
        });
        body.context().legal = true;
        self.explore(&mut body, None, None);
        let tables = Tables::of(function.target);
        *function = self.export(&mut body, function, |costs, graph, node| {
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
        let mut body = Body::import(function, Arc::new(Flow::new(function)), self.simplifies(), &mut select::Requests)?;
        body.context().legal = true;
        let (tables, costs) = (Tables::of(function.target), self.options.costs(function.target));
        self.explore(&mut body, Some(tables.strength.clone()), None);
        body.cover(tables.select.clone());
        select::finish(self.record(&mut body), costs)
    }

    fn export(
        &mut self,
        body: &mut Body,
        source: &Function,
        cost: impl Fn(CostModel, &Graph, &Node) -> Option<f32>,
    ) -> Result<Function, Error> {
        let costs = self.options.costs(source.target);
        self.record(body).export(source, &|graph, node| cost(costs, graph, node), costs.objective)
    }

    fn record<'b>(&mut self, body: &'b mut Body) -> &'b Body {
        for (rule, count) in body.context().fired.drain() {
            match self.stats.fired.get_mut(rule) {
                Some(total) => *total += count,
                None => _ = self.stats.fired.insert(rule.to_owned(), count),
            }
        }
        (self.observe)(body);
        body
    }
}

impl Trips for Passes<'_> {
    fn simplify(&mut self, function: &mut Function) -> Result<bool, Error> {
        let mut body = Body::import(function, Arc::new(Flow::new(function)), true, &mut Verbatim)?;
        // First, while the selects are as the source has them.
        let tables = Tables::of(function.target);
        body.cover(tables.masks.clone());
        body.thread_memory();
        self.explore(&mut body, None, Some(Forwarding));
        let has_hoisted = body.place_hoisted_loads();
        body.drop_dead_stores();
        *function = self.export(&mut body, function, |costs, graph, node| {
            Some(typed_cost(costs, graph, node)? + masks::penalty(&tables, graph, node))
        })?;
        Ok(has_hoisted)
    }

    fn promote_again(&mut self, function: &mut Function) -> Result<(), Error> {
        if self.promotes() && !function.slots.is_empty() { self.promote(function) } else { Ok(()) }
    }
}
