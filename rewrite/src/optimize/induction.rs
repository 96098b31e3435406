//! Strength reduction and widening of induction variables, in innermost loops and in those just around them.
//!
//! The *roots* are the [affine](super::affine) values that something else uses. Those with one stride form a family,
//! which can be served by one new counter, the *leader*: each root is then the leader, plus an invariant, plus a
//! constant that a load or a store adds for free. An array that every trip touches gets a counter of its own.
//! A test that ends the loop can move to a leader too, after which
//! the old counter dies. Every choice of families is costed, and the cheapest wins.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Loops};
use eggress_ir::target::{Extension, fits_imm12};
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use eggress_ir::{Block, Type, Value};
use hashbrown::{HashMap, HashSet};

use super::affine::{Evolution, Linear, Source, Sources};
use super::exit::{Exit, find_exit};
use crate::facts::{Facts, function_facts};
use crate::flow::{Aliases, Flow, add_preheaders};
use crate::freeze;

/// How many families are considered, the heaviest first.
const MAX_FAMILIES: usize = 5;
/// What one more value that lives through the loop is taken to cost per trip, where registers are plenty, and where
/// calls or an inner loop want them.
const REGISTER_COST: [f64; 2] = [0.1, 0.35];

/// The instructions that a product takes without the M extension.
const MULTIPLY_BY_CALL: f64 = 20.0;

/// An address whose stride has no more trailing zeros cannot go around the address space without meeting a hole.
const MAX_WALK_ALIGNMENT: u32 = 16;

struct Root {
    value: Value,
    /// Uses per trip as an address, and as anything else.
    as_address: f64,
    otherwise: f64,
    /// It serves as an address on every trip.
    always_accessed: bool,
}

struct Family {
    stride: Linear,
    /// Indices of roots, by the variable part of their base. The first group leads.
    groups: Vec<Vec<usize>>,
}

/// Reduces the loops that hold others to exactly this depth. Returns whether anything changed. The e-graph then drops what
/// is dead.
pub fn reduce_strength(function: &mut Function, nested: u32) -> bool {
    let loops = Loops::new(&Cfg::new(&function.blocks));
    if !loops.headers().iter().any(|&header| nesting(&loops, header) == nested) {
        return false;
    }
    // A narrow counter that overflows is poison, and as a leader it then leaves its type.
    freeze::allow_overflow(function);
    add_preheaders(function);
    let flow = Flow::new(function);
    let (counts, facts) = (function.use_counts(), function_facts(function, &flow.cfg));
    let mut sources = Sources::new();
    for (block, data) in function.blocks.iter() {
        data.params.iter().for_each(|&param| sources[param] = Some(Source { block, inst: None }));
        for (inst, &result) in data.insts.iter().flat_map(|inst| inst.results.iter().map(move |result| (inst, result)))
        {
            sources[result] = Some(Source { block, inst: inst.op.is_pure().then(|| inst.clone()) });
        }
    }
    let (mut aliases, mut changed) = (Aliases::default(), false);
    for &header in flow.loops.headers() {
        let is_due = nesting(&flow.loops, header) == nested;
        let preheader =
            flow.dominators.parent(header).filter(|&above| function.blocks[above].terminator().op == Op::Jump);
        if let (true, Some(preheader)) = (is_due && flow.loops.is_natural(header, &flow.dominators), preheader) {
            changed |= Loop::new(Evolution::new(function, &flow, &sources, header, preheader), &counts, &facts)
                .reduce(&mut aliases);
        }
    }
    aliases.apply(function);
    changed
}

/// How deeply other loops nest in one.
fn nesting(loops: &Loops, header: Block) -> u32 {
    loops.blocks(header).iter().map(|&block| loops.depth(block) - loops.depth(header)).max().unwrap_or(0)
}

/// Whether this is a load or a store of at least one byte.
fn touches_memory(function: &Function, inst: &Inst) -> bool {
    let moved = match inst.op {
        Op::Load(_) => inst.results[0],
        Op::Store(_) => inst.args[1],
        _ => return false,
    };
    function.values[moved].store_size() > 0
}

/// A call, inline assembly, a trap or an access to a device may be the last thing that a program does.
fn always_continues(op: &Op) -> bool {
    match op {
        Op::Load(access) | Op::Store(access) | Op::MemSet(access) => !access.volatile,
        Op::MemCopy { destination, source, .. } => !destination.volatile && !source.volatile,
        Op::Jump | Op::Branch | Op::Switch(_) => true,
        _ => op.is_pure() || op.is_lifetime_marker(),
    }
}

/// A new parameter of the header, which each back edge advances.
fn add_counter(evolution: &mut Evolution, start: &Linear, stride: Value) -> Value {
    let (first, header) = (evolution.materialize(start), evolution.header);
    let counter = evolution.function.values.push(evolution.function.target.word());
    evolution.function.blocks[header].params.push(counter);
    for &(source, edge) in evolution.flow.cfg.incoming(header) {
        let arg = if source == evolution.preheader {
            first
        } else {
            evolution.at_end(source, |builder| builder.calc(Calc::Add, &[counter, stride]))
        };
        evolution.function.blocks[source].edges[edge as usize].args.push(arg);
    }
    counter
}

struct Loop<'a> {
    evolution: Evolution<'a>,
    roots: Vec<Root>,
    exit: Option<Exit>,
    is_crowded: bool,
    /// Nothing but `exit` ends the loop.
    closed: bool,
}

impl<'a> Loop<'a> {
    fn new(
        mut evolution: Evolution<'a>,
        counts: &SecondaryMap<Value, u32>,
        facts: &SecondaryMap<Value, Facts>,
    ) -> Self {
        let (flow, header) = (evolution.flow, evolution.header);
        let blocks = flow.loops.blocks(header);
        let latches = flow.cfg.predecessors(header).filter(|&source| source != evolution.preheader);
        let last = latches.reduce(|a, b| flow.dominators.common(a, b)).unwrap_or(header);
        let every_trip = |block| flow.dominators.dominates(block, last);
        let exit = blocks
            .iter()
            .rev()
            .filter(|&&block| every_trip(block))
            .find_map(|&block| find_exit(&mut evolution, block, counts, facts));
        let (function, forms) = (&*evolution.function, &evolution.forms);
        let exit_test = exit.as_ref().map(|exit| function.blocks[exit.block].terminator().args[0]);
        let truncated = exit.as_ref().and_then(|exit| exit.truncated);
        let mut uses: HashMap<Value, (u32, Root)> = HashMap::new();
        let mut note = |value: Value, weight: f64, address: Option<Block>| {
            let blank = Root { value, as_address: 0.0, otherwise: 0.0, always_accessed: false };
            let (count, root) = uses.entry(value).or_insert((0, blank));
            *count += 1;
            *if address.is_some() { &mut root.as_address } else { &mut root.otherwise } += weight;
            root.always_accessed |= address.is_some_and(every_trip);
        };
        for &block in blocks {
            let (data, weight) = (&function.blocks[block], flow.frequency[block] / flow.frequency[header]);
            for inst in &data.insts {
                let absorbed = inst.results.first().is_some_and(|result| {
                    forms.contains_key(result)
                        || Some(*result) == exit_test
                        || Some(*result) == truncated
                        || (counts[*result] == 1 && evolution.steps.contains(result))
                });
                for (index, &arg) in inst.args.iter().enumerate().filter(|(_, arg)| forms.contains_key(*arg)) {
                    let is_address = index == 0 && touches_memory(function, inst);
                    note(arg, if absorbed { 0.0 } else { weight }, is_address.then_some(block));
                }
            }
            for edge in data.edges.iter().filter(|edge| flow.loops.contains(header, edge.target)) {
                for (&arg, param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                    note(arg, if forms.contains_key(param) { 0.0 } else { weight }, None);
                }
            }
        }
        let root = |value: &Value| {
            let blank = Root { value: *value, as_address: 0.0, otherwise: 0.0, always_accessed: false };
            let (count, mut root) = uses.remove(value).unwrap_or((0, blank));
            // The other uses come after the loop, once per entry.
            root.otherwise +=
                if count < counts[*value] { flow.frequency[evolution.preheader] / flow.frequency[header] } else { 0.0 };
            (root.as_address + root.otherwise > 0.0).then_some(root)
        };
        let roots = evolution.order.iter().filter_map(root).collect();
        let ops = || blocks.iter().flat_map(|&block| &function.blocks[block].insts).map(|inst| &inst.op);
        let is_innermost = nesting(&flow.loops, header) == 0;
        let is_crowded = !is_innermost || ops().any(|op| op.call().is_some());
        let exits = blocks
            .iter()
            .flat_map(|&block| function.blocks[block].successors())
            .filter(|&next| !flow.loops.contains(header, next));
        let closed = exits.count() == 1 && is_innermost && ops().all(always_continues);
        Self { closed, evolution, roots, exit, is_crowded }
    }

    fn reduce(&mut self, aliases: &mut Aliases) -> bool {
        let families = self.families();
        let chosen = |set: usize| {
            families.iter().enumerate().filter(move |(index, _)| set >> index & 1 == 1).map(|entry| entry.1)
        };
        let costs: Vec<f64> = (0..1 << families.len()).map(|set| self.cost(&chosen(set).collect::<Vec<_>>())).collect();
        let best = (0..costs.len()).fold(0, |best, set| if costs[set] < costs[best] - 0.05 { set } else { best });
        for family in chosen(best) {
            self.rewrite(family, aliases);
        }
        best != 0
    }

    fn families(&self) -> Vec<Family> {
        let mut by_stride = BTreeMap::<&Linear, BTreeMap<_, Vec<usize>>>::new();
        for (index, root) in self.roots.iter().enumerate() {
            let form = &self.evolution.forms[&root.value];
            by_stride.entry(&form.stride).or_default().entry(&form.base.terms).or_default().push(index);
        }
        let weight = |group: &Vec<usize>| {
            group.iter().map(|&root| self.roots[root].as_address + self.roots[root].otherwise).sum::<f64>()
        };
        let family = |(stride, groups): (&Linear, BTreeMap<_, Vec<usize>>)| {
            let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
            // A root that is no address is best served with no offset.
            groups
                .iter_mut()
                .for_each(|group| group.sort_by(|&a, &b| self.roots[b].otherwise.total_cmp(&self.roots[a].otherwise)));
            groups.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            Family { stride: stride.clone(), groups }
        };
        let mut families: Vec<Family> = by_stride.into_iter().map(family).collect();
        families.sort_by(|a, b| weight(&b.groups[0]).total_cmp(&weight(&a.groups[0])));
        families.truncate(MAX_FAMILIES);
        families
    }

    /// How many of a leader's strides make one of the exit counter's, if the test may move to that leader.
    fn exit_ratio(&self, family: &Family) -> Option<i64> {
        let exit = self.exit.as_ref()?;
        let (own, other) = (self.evolution.forms[&exit.counter].stride.as_constant()?, family.stride.as_constant()?);
        let ratio = (other.checked_rem(own)? == 0).then(|| other / own)?;
        // The moved test sees `ratio` times the counter's distance from its end. That is zero too early if all the
        // distance lies in the top bits, which an even ratio shifts out.
        let lost_bits = ratio.trailing_zeros();
        let stays_near = exit.reach < 1 << self.evolution.xlen().saturating_sub(lost_bits);
        // From such a trip to the last, an address of this family would go once around the whole address space.
        let cannot_wrap = self.closed
            && other.trailing_zeros() <= MAX_WALK_ALIGNMENT
            && family.groups.iter().flatten().any(|&root| self.roots[root].always_accessed);
        (ratio != 0 && (lost_bits == 0 || stays_near || cannot_wrap)).then_some(ratio)
    }

    /// Instructions per trip, if these families get leaders.
    fn cost(&self, chosen: &[&Family]) -> f64 {
        let Evolution { flow, forms, sources, header, .. } = &self.evolution;
        let has = |extension| self.evolution.function.target.has(extension);
        let register = REGISTER_COST[usize::from(self.is_crowded)];
        let (mut cost, mut served) = (0.0, vec![false; self.roots.len()]);
        for family in chosen {
            for (position, group) in family.groups.iter().enumerate() {
                let uses: f64 =
                    group.iter().map(|&root| self.roots[root].as_address + self.roots[root].otherwise).sum();
                cost += register + if position == 0 { 1.0 } else { uses.min(1.0) };
                let anchor = forms[&self.roots[group[0]].value].base.constant;
                for &index in group {
                    let root = &self.roots[index];
                    let offset = forms[&root.value].base.constant.wrapping_sub(anchor);
                    let is_leader = offset == 0 || (position == 0 && family.stride == Linear::constant(offset));
                    cost += if is_leader {
                        0.0
                    } else {
                        (root.otherwise + if fits_imm12(offset) { 0.0 } else { root.as_address }).min(1.0)
                    };
                    served[index] = true;
                }
            }
        }
        // What the other roots need stays.
        let mut live: HashSet<Value> =
            self.roots.iter().zip(served).filter(|entry| !entry.1).map(|entry| entry.0.value).collect();
        let folds: HashSet<Value> =
            self.roots.iter().filter(|root| root.otherwise == 0.0).map(|root| root.value).collect();
        if !chosen.iter().any(|family| self.exit_ratio(family).is_some()) {
            live.extend(self.exit.as_ref().map(|exit| exit.counter));
            cost += f64::from(u8::from(self.exit.as_ref().is_some_and(|exit| exit.truncated.is_some())));
        }
        let mut invariants = HashSet::new();
        for value in self.evolution.order.iter().rev().copied() {
            let Some(source) = sources[value].as_ref().filter(|_| live.contains(&value)) else { continue };
            let Some((calc, args)) = self.evolution.calc(value) else {
                cost += 1.0 + register;
                continue;
            };
            let is_constant = |arg: &Value| {
                sources[*arg]
                    .as_ref()
                    .and_then(|source| source.inst.as_ref())
                    .is_some_and(|inst| matches!(inst.op, Op::Const(_)))
            };
            let from_counter = args.iter().find(|arg| self.evolution.calc(**arg).is_none() && forms.contains_key(*arg));
            let is_step = from_counter
                .is_some_and(|counter| forms[counter].base.plus(1, &forms[counter].stride) == forms[&value].base);
            let own = match calc.unflagged() {
                Calc::Add | Calc::Sub if is_step => 0.0,
                Calc::Add if is_constant(&args[1]) && folds.contains(&value) => 0.0,
                Calc::SExt if self.evolution.width(args[0]) == Some(32) => 0.0,
                // Zba adds a scaled or zero-extended index in one instruction.
                Calc::Shl if has(Extension::Zba) && matches!(self.evolution.constant(args[1], false), Some(1..=3)) => {
                    0.0
                }
                Calc::ZExt if has(Extension::Zba) && self.evolution.width(args[0]) == Some(32) => 0.0,
                Calc::Mul if !has(Extension::M) => MULTIPLY_BY_CALL,
                Calc::Mul | Calc::ZExt | Calc::SExt => 2.0,
                _ => 1.0,
            };
            cost += own * (flow.frequency[source.block] / flow.frequency[*header]).min(1.0);
            for &arg in args.iter().filter(|arg| !is_constant(arg) && !is_step || forms.contains_key(*arg)) {
                if forms.contains_key(&arg) {
                    live.insert(arg)
                } else {
                    invariants.insert(arg)
                };
            }
        }
        cost + register * invariants.len() as f64
    }

    fn rewrite(&mut self, family: &Family, aliases: &mut Aliases) {
        let ratio = self.exit_ratio(family);
        let evolution = &mut self.evolution;
        let header = evolution.header;
        let start = evolution.forms[&self.roots[family.groups[0][0]].value].base.clone();
        let stride = evolution.materialize(&family.stride);
        let leader = add_counter(evolution, &start, stride);
        if let Some((ratio, exit)) = ratio.and_then(|ratio| Some((ratio, self.exit.take()?))) {
            let distance = exit.distance(evolution);
            // At the bottom of the loop it is the next value that is at hand.
            let ahead = i64::from(evolution.function.blocks[exit.block].successors().any(|next| next == header));
            let end = evolution.materialize(&start.plus(ahead, &family.stride).plus(ratio, &distance));
            let condition = evolution.at_end(exit.block, |builder| {
                let current = if ahead == 1 { builder.calc(Calc::Add, &[leader, stride]) } else { leader };
                builder.calc(exit.test, &[current, end])
            });
            evolution.function.blocks[exit.block].terminator_mut().args[0] = condition;
        }
        // The roots' new definitions go first in the header; placement sinks them to their uses.
        let mut parts = Vec::new();
        for group in &family.groups {
            let anchor = evolution.forms[&self.roots[group[0]].value].base.clone();
            // A step costs as much as a sum on every trip does, and no load has to wait for it.
            let has_own = anchor != start && group.iter().any(|&root| self.roots[root].always_accessed);
            let (counter, from) =
                if has_own { (add_counter(evolution, &anchor, stride), &anchor) } else { (leader, &start) };
            let distance = evolution.materialize(&anchor.plus(-1, from));
            for value in group.iter().map(|&root| self.roots[root].value) {
                let form = &evolution.forms[&value];
                parts.push((
                    value,
                    [counter, distance],
                    form.base.constant.wrapping_sub(anchor.constant),
                    form.unsigned,
                ));
            }
        }
        let rest: Vec<Inst> = std::mem::take(&mut evolution.function.blocks[header].insts);
        let mut builder = Builder::new(evolution.function, header);
        for (value, terms, offset, unsigned) in parts {
            let sum = builder.calc(Calc::Add, &terms);
            let mut new = builder.offset(sum, offset);
            if let Type::Int(bits) = *builder.ty(value)
                && *builder.ty(value) != builder.word_type()
            {
                let width = builder.word(bits.into());
                let fits = builder.calc(if unsigned { Calc::AssumeZExt } else { Calc::AssumeSExt }, &[new, width]);
                new = builder.resize(fits, bits, false);
            }
            aliases.set(value, new);
        }
        evolution.function.blocks[header].insts.extend(rest);
    }
}
