//! Switches become jump tables, bit tests and a search tree over both.

use cranelift_entity::SecondaryMap;
use eggress_ir::typed::{Builder, Calc, Function, Op};
use eggress_ir::{Block, Edge, Objective, Type, Value};

use crate::facts::sign_extend;
use crate::flow::expand;

/// A table costs about seven instructions, which fewer comparisons than this do not.
const MIN_TABLE_RANGES: usize = 6;
/// A table may have this many entries per range. An entry takes four bytes, and a comparison about eight.
const ENTRIES_PER_RANGE_FOR_SPEED: u64 = 12;
const ENTRIES_PER_RANGE_FOR_SIZE: u64 = 3;
/// A table may have this many unused entries at its start.
const MAX_PADDING: i64 = 4;
/// This many clusters are tested in turn, the likeliest first.
const MAX_CHAIN: usize = 3;

/// Consecutive values with one edge.
#[derive(Clone, Copy)]
struct Range {
    low: i64,
    high: i64,
    edge: u32,
    weight: f64,
}

/// Ranges that one test decides.
type Cluster<'r> = &'r [Range];

pub fn expand_switches(function: &mut Function, objective: Objective, may_use_tables: bool) {
    let xlen = function.target.xlen().bits();
    let entries_per_range = match objective {
        _ if !may_use_tables => 0,
        Objective::Speed => ENTRIES_PER_RANGE_FOR_SPEED,
        Objective::Size => ENTRIES_PER_RANGE_FOR_SIZE,
    };
    let mut dead = SecondaryMap::<Block, bool>::new();
    function.blocks.iter().for_each(|(block, data)| dead[block] = data.insts[0].op == Op::Unreachable);
    expand(
        function,
        |_, inst| matches!(inst.op, Op::Switch(_)),
        |builder, inst, edges| {
            let Op::Switch(cases) = &inst.op else { return Vec::new() };
            // The search is signed, on the value as `legalize` keeps it.
            let width = builder.ty(inst.args[0]).bits().expect("an integer has a width");
            let signed = width >= 32;
            let value = builder.resize(inst.args[0], width.next_multiple_of(xlen), signed);
            let bounds =
                if signed { (i64::MIN >> (64 - width), i64::MAX >> (64 - width)) } else { (0, (1 << width) - 1) };
            let key = |bits: u64| if signed { sign_extend(bits, width) } else { bits as i64 };
            let (ranges, default_weight) =
                ranges(cases.iter().map(|&(bits, edge)| (key(bits), edge)).collect(), &edges);
            let exhaustive = dead[edges[0].target];
            let weighted = edges.iter().any(|edge| edge.weight > 0);
            let mut search = Search { builder, value, edges, exhaustive, weighted };
            search.tree(
                &clusters(&ranges, entries_per_range, xlen),
                bounds,
                if exhaustive { 0.0 } else { default_weight },
            );
            Vec::new()
        },
    );
}

/// The ranges in order, and the default's weight.
fn ranges(mut cases: Vec<(i64, u32)>, edges: &[Edge]) -> (Vec<Range>, f64) {
    cases.retain(|&(_, edge)| edge != 0);
    cases.sort_unstable();
    let mut sharing = vec![0u32; edges.len()];
    cases.iter().for_each(|&(_, edge)| sharing[edge as usize] += 1);
    let weight = |edge: u32| f64::from(edges[edge as usize].weight.max(1)) / f64::from(sharing[edge as usize].max(1));
    let range = |run: &[(i64, u32)]| {
        let (low, edge) = run[0];
        Range { low, high: run[run.len() - 1].0, edge, weight: weight(edge) * run.len() as f64 }
    };
    (cases.chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == b.0).map(range).collect(), weight(0))
}

fn span(cluster: Cluster) -> u64 {
    cluster[cluster.len() - 1].high.abs_diff(cluster[0].low)
}

fn weight(clusters: &[Cluster]) -> f64 {
    clusters.iter().flat_map(|cluster| cluster.iter()).map(|range| range.weight).sum()
}

/// Whether one mask can tell a cluster's values from the rest.
fn is_bit_test(cluster: Cluster, xlen: u32) -> bool {
    cluster.len() >= 3 && span(cluster) < xlen.into() && cluster.iter().all(|range| range.edge == cluster[0].edge)
}

/// Halves the ranges at their widest gap until each part is dense or single.
fn clusters(ranges: &[Range], entries_per_range: u64, xlen: u32) -> Vec<Cluster<'_>> {
    let (mut done, mut stack) = (Vec::new(), vec![ranges]);
    while let Some(part) = stack.pop() {
        if part.len() >= MIN_TABLE_RANGES && span(part) < entries_per_range * part.len() as u64
            || is_bit_test(part, xlen)
        {
            done.push(part);
        } else if part.len() < 3 {
            done.extend(part.chunks(1));
        } else {
            // In a long list only the middle is searched, which keeps the depth logarithmic.
            let margin = if part.len() > 256 { part.len() / 4 } else { 1 };
            let gap = |&index: &usize| (part[index].low.abs_diff(part[index - 1].high), index.min(part.len() - index));
            let (low, high) = part.split_at((margin..=part.len() - margin).max_by_key(gap).unwrap_or(1));
            stack.extend([high, low]);
        }
    }
    done
}

struct Search<'a, 'f> {
    builder: &'a mut Builder<'f>,
    value: Value,
    edges: Vec<Edge>,
    /// The default cannot be taken.
    exhaustive: bool,
    /// The front end gave weights.
    weighted: bool,
}

impl Search<'_, '_> {
    /// Terminates the current block with a search, for a value within `bounds`.
    fn tree(&mut self, clusters: &[Cluster], mut bounds: (i64, i64), default_weight: f64) {
        if clusters.len() > MAX_CHAIN {
            let (low, high) = clusters.split_at(clusters.len() / 2);
            let (pivot, first, second) = (high[0][0].low, self.new_edge(), self.new_edge());
            let blocks = [first.target, second.target];
            let below = self.compare(Calc::Slt, self.value, pivot);
            self.branch(
                below,
                (first, weight(low) + default_weight / 2.0),
                (second, weight(high) + default_weight / 2.0),
                true,
            );
            self.builder.block = blocks[0];
            self.tree(low, (bounds.0, pivot - 1), default_weight / 2.0);
            self.builder.block = blocks[1];
            return self.tree(high, (pivot, bounds.1), default_weight / 2.0);
        }
        let mut chain = clusters.to_vec();
        chain.sort_by(|a, b| weight(&[b]).total_cmp(&weight(&[a])));
        for (index, &cluster) in chain.iter().enumerate() {
            let (high, rest) = (cluster[cluster.len() - 1].high, &chain[index + 1..]);
            // Starting a table at zero spares the subtraction, if no later cluster has the values in between.
            let pads = cluster.len() > 1
                && (1..=MAX_PADDING).contains(&cluster[0].low)
                && (high < self.xlen().into() || !is_bit_test(cluster, self.xlen()))
                && rest.iter().all(|other| other[0].low > high || other[other.len() - 1].high < 0);
            let low = if pads { 0 } else { cluster[0].low };
            let offset =
                if low == 0 { self.value } else { self.builder.calc_with(Calc::Add, self.value, low.wrapping_neg()) };
            if (low <= bounds.0 && high == bounds.1) || (self.exhaustive && rest.is_empty()) {
                return self.dispatch(cluster, low, offset, default_weight);
            }
            let inside = match (low, high) {
                _ if low == high => self.compare(Calc::Eq, self.value, low),
                _ if low <= bounds.0 => self.compare(Calc::Sle, self.value, high),
                _ => self.compare(Calc::Ule, offset, high.wrapping_sub(low)),
            };
            let next = if rest.is_empty() { self.edges[0].clone() } else { self.new_edge() };
            let hit = if let [range] = cluster { self.edges[range.edge as usize].clone() } else { self.new_edge() };
            let targets: [Block; 2] = [hit.target, next.target];
            self.branch(inside, (hit, weight(&[cluster])), (next, weight(rest) + default_weight), cluster.len() > 1);
            if cluster.len() > 1 {
                self.builder.block = targets[0];
                self.dispatch(cluster, low, offset, default_weight);
            }
            if rest.is_empty() {
                return;
            }
            self.builder.block = targets[1];
            if low <= bounds.0 {
                bounds.0 = high + 1;
            }
        }
        self.builder.terminate(Op::Jump, &[], vec![Edge { weight: 0, ..self.edges[0].clone() }]);
    }

    /// Terminates the current block, for a value up to the end of a cluster that lies `offset` above `low`.
    fn dispatch(&mut self, cluster: Cluster, low: i64, offset: Value, default_weight: f64) {
        let (first, offset) =
            (self.edges[cluster[0].edge as usize].clone(), self.builder.resize_to_word(offset, false));
        let entries =
            cluster.iter().flat_map(|range| (range.low..=range.high).map(|value| (value.abs_diff(low), range.edge)));
        if cluster.len() == 1 {
            self.builder.terminate(Op::Jump, &[], vec![Edge { weight: 0, ..first }]);
        } else if is_bit_test(cluster, self.xlen()) {
            let mask = self.builder.word(entries.fold(0, |mask, (bit, _)| mask | 1 << bit));
            let shifted = self.builder.calc(Calc::LShr, &[mask, offset]);
            let member = self.builder.convert(Calc::Trunc, shifted, Type::I1);
            self.branch(member, (first, weight(&[cluster])), (self.edges[0].clone(), default_weight), false);
        } else {
            let mut table = vec![0; cluster[cluster.len() - 1].high.abs_diff(low) as usize + 1];
            entries.for_each(|(index, edge)| table[index as usize] = edge);
            let mut used = table.clone();
            used.sort_unstable();
            used.dedup();
            let table = table.iter().map(|edge| used.partition_point(|other| other < edge) as u32).collect();
            let edges = used.iter().map(|&edge| self.edges[edge as usize].clone()).collect();
            self.builder.terminate(Op::JumpTable(table), &[offset], edges);
        }
    }

    fn xlen(&self) -> u32 {
        self.builder.function.target.xlen().bits()
    }

    fn new_edge(&mut self) -> Edge {
        Edge::new(self.builder.function.add_block([]), Vec::new())
    }

    fn compare(&mut self, test: Calc, value: Value, constant: i64) -> Value {
        self.builder.calc_with(test, value, constant)
    }

    /// Unless the weights are the front end's or `counted` from many cases, the usual estimates are the better guess:
    /// they know which edge leaves a loop.
    fn branch(&mut self, condition: Value, taken: (Edge, f64), otherwise: (Edge, f64), counted: bool) {
        let scale = if self.weighted || counted { 65536.0 / (taken.1 + otherwise.1) } else { 0.0 };
        let [taken, otherwise] =
            [taken, otherwise].map(|(edge, weight)| Edge { weight: (weight * scale).ceil() as u32, ..edge });
        self.builder.branch(condition, taken, otherwise);
    }
}
