//! What each pass does, in terms of trips through the e-graph.

use std::sync::Arc;

use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Function, Shape};
use eggress_ir::{Effort, Header, Pass, machine};

use crate::flow::{Flow, simplify_cfg};
use crate::graph::{Body, Graph, Lowered, Lowering, Node, Verbatim, lower_aggregate, typed_cost};
use crate::optimize::Trips;
use crate::pattern::{TABLES, Table};
use crate::promote::{Plan, Promotion, lower_load};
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
                optimize::run(self, function, self.options.objective)?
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
        self.record(&mut body).export(function, &typed_cost)
    }

    fn import(&mut self, function: &Function, plan: &Plan, inner: &mut dyn Lowering) -> Result<Body, Error> {
        self.stats.slots_promoted += plan.promoted;
        Body::import(function, Arc::new(Flow::new(function)), false, &mut Promotion { plan, inner })
    }

    fn abi(&mut self, function: &mut Function) -> Result<(), Error> {
        let mut body = self.import(function, &self.plan(function), &mut Verbatim)?;
        body.lower(|graph, node| lower_structure(graph, node).or_else(|| abi::lower_member(graph, node)));
        let plain = |node: &Node| node.calc().is_none_or(|calc| calc.shape() != Shape::Member);
        *function =
            self.record(&mut body).export(function, &|graph, node| typed_cost(graph, node).filter(|_| plain(node)))?;
        // A known method decides its call's branch.
        simplify_cfg(function);
        self.promote_again(function)
    }

    /// Runs the algebra, the user's rules and one more table, if they are on.
    fn explore(&self, body: &mut Body, more: Option<&Arc<Table>>) {
        let mut tables: Vec<_> =
            [&TABLES.algebra].into_iter().chain(more).filter(|_| self.simplifies()).cloned().collect();
        if !self.options.rules.is_empty() {
            tables.push(Arc::new(Table::new("user", self.options.rules.clone())));
        }
        if !tables.is_empty() {
            body.note_sharing();
            body.simplify(&tables, if self.options.effort == Effort::Max { 4 } else { 2 });
        }
    }

    fn legalize(&mut self, function: &mut Function) -> Result<(), Error> {
        legalize::prepare(function, self.options.objective);
        freeze::withdraw_promises(function);
        let mut lowering = legalize::Legalize::new(function, self.options.objective);
        let mut body = Body::import(function, Arc::new(Flow::new(function)), false, &mut lowering)?;
        body.lower(|graph, node| {
            lower_structure(graph, node)
                .or_else(|| TABLES.masks.lower(graph, node))
                .or_else(|| legalize::lower_illegal(graph, node))
        });
        body.context().legal = true;
        self.explore(&mut body, None);
        *function = self
            .record(&mut body)
            .export(function, &|graph, node| Some(legalize::legal_cost(graph, node)? + masks::penalty(graph, node)))?;
        Ok(())
    }

    fn select(&mut self, function: &mut Function) -> Result<machine::Function, Error> {
        masks::lower(function);
        if self.options.effort != Effort::Fast {
            optimize::before_selection(function, self.options.objective);
        }
        let mut body = Body::import(function, Arc::new(Flow::new(function)), self.simplifies(), &mut select::Requests)?;
        body.context().legal = true;
        self.explore(&mut body, Some(&TABLES.strength));
        body.cover(TABLES.select.clone());
        select::finish(self.record(&mut body), self.options.objective)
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
    fn simplify(&mut self, function: &mut Function) -> Result<(), Error> {
        let mut body = Body::import(function, Arc::new(Flow::new(function)), true, &mut Verbatim)?;
        // First, while the selects are as the source has them.
        body.cover(TABLES.masks.clone());
        self.explore(&mut body, None);
        *function = self
            .record(&mut body)
            .export(function, &|graph, node| Some(typed_cost(graph, node)? + masks::penalty(graph, node)))?;
        Ok(())
    }

    fn promote_again(&mut self, function: &mut Function) -> Result<(), Error> {
        if self.promotes() && !function.slots.is_empty() { self.promote(function) } else { Ok(()) }
    }
}
