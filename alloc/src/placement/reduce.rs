//! The lossy reductions: which spans must share a state, and which ranges must be stored together.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::graph::{Domain, End, Graph, Link, SpanId};
use crate::Reduction;
use crate::cost::Storing;
use crate::layout::Zone;
use crate::liveness::{Birth, RangeId, Target};
use crate::problem::Problem;
use crate::sets::Partition;

/// Spans count as equally hot if their weights have the same rounded logarithm to this base.
const MERGED_BASE: f64 = 8.0;
const COARSE_BASE: f64 = 64.0;

/// Each round can open the way for more merging, but a third finds little.
const ROUNDS: usize = 2;

/// Weights that differ by less than this share count as equal.
const SLACK: f64 = 0.02;

/// A store is worth a decision on an edge that carries less than this share of its blocks' weight.
const STORE_SHARE: f64 = 0.8;

/// What spans must agree in to be merged.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    domain: Domain,
    is_idle: bool,
    heat: i32,
    zone: Zone,
}

/// Sets of spans that share a state.
pub struct Clusters {
    sets: Partition,
    /// By the name of the set.
    kinds: Vec<Kind>,
}

/// The clusters on one side of a cluster.
#[derive(Clone, Copy, Default)]
struct Side {
    /// One of them, if there is any.
    neighbour: Option<usize>,
    /// There are several, or a link that cannot be merged over.
    is_mixed: bool,
    weight: f64,
}

impl Side {
    fn add(&mut self, neighbour: Option<usize>, weight: f64) {
        self.is_mixed |= neighbour.is_none() || self.neighbour.is_some_and(|known| Some(known) != neighbour);
        (self.neighbour, self.weight) = (neighbour, self.weight + weight);
    }

    /// The only neighbour, if moving next to it would cost as much as moving on the other side.
    fn dominant(self, other: Side) -> Option<usize> {
        self.neighbour.filter(|_| !self.is_mixed && self.weight >= other.weight * (1.0 - SLACK))
    }
}

impl Clusters {
    pub fn new(problem: &Problem, graph: &Graph, reduction: Reduction) -> Self {
        let is_coarse = reduction > Reduction::Merged;
        let kinds = graph.spans.values().map(|span| {
            let weight = problem.layout.weight_at(span.points.start);
            let heat = weight.log(if is_coarse { COARSE_BASE } else { MERGED_BASE }).round() as i32;
            let zone = if is_coarse { Zone::default() } else { problem.layout.zone_at(span.points.start) };
            Kind { domain: span.domain, is_idle: span.is_idle, heat, zone }
        });
        let mut clusters = Self { sets: Partition::new(graph.spans.len()), kinds: kinds.collect() };
        if reduction <= Reduction::Exact {
            return clusters;
        }
        clusters.extend_shadows(graph);
        for _ in 0..ROUNDS {
            clusters.absorb_idle(graph);
            clusters.merge_alike(graph);
        }
        clusters
    }

    /// The first span of a span's cluster.
    pub fn of(&mut self, span: SpanId) -> SpanId {
        SpanId::new(self.sets.find(span.index()))
    }

    pub fn domain(&self, cluster: SpanId) -> Domain {
        self.kinds[cluster.index()].domain
    }

    fn ends(&mut self, link: &Link) -> [Option<usize>; 2] {
        [link.from, link.to]
            .map(|end| if let End::Span(span) = end { Some(self.sets.find(span.index())) } else { None })
    }

    /// A volatile register is of no use where every way in comes from a clobber, or where registers are scarce and every
    /// way out leads to one, with no use in between. Such spans become like those across the clobber.
    fn extend_shadows(&mut self, graph: &Graph) {
        let mut flow = vec![[0.0; 2]; self.kinds.len()];
        let mut ends = Vec::with_capacity(graph.links.len());
        for link in &graph.links {
            let [from, to] = self.ends(link);
            to.into_iter().for_each(|to| flow[to][0] += link.price.restore);
            from.into_iter().for_each(|from| flow[from][1] += link.price.restore * link.price.luck.floor());
            ends.push(([from, to], can_merge(link)));
        }
        for (near, far) in [(0, 1), (1, 0)] {
            // For each span, how many of its links on the near side may still carry a volatile value.
            let mut open = vec![0u32; self.kinds.len()];
            ends.iter().filter_map(|(ends, _)| ends[far]).for_each(|span| open[span] += 1);
            let onward = ends.iter().filter(|(_, merges)| *merges);
            let mut onward: Vec<_> = onward.filter_map(|(ends, _)| Some((ends[near]?, ends[far]?))).collect();
            onward.sort_unstable();
            let mut shadowed: Vec<_> = (0..open.len()).filter(|&span| !self.kinds[span].domain.volatile).collect();
            while let Some(span) = shadowed.pop() {
                let links = &onward[onward.partition_point(|link| link.0 < span)..];
                for &(_, next) in links.iter().take_while(|link| link.0 == span) {
                    open[next] -= 1;
                    let kind = &mut self.kinds[next];
                    // A reload before a branch can be cheaper than one on each of its edges.
                    let gains_nothing =
                        if near == 0 { flow[next][0] >= flow[next][1] * (1.0 - SLACK) } else { !kind.is_idle };
                    if open[next] == 0 && kind.domain.volatile && kind.domain.absent && gains_nothing {
                        (kind.domain.volatile, kind.is_idle) = (false, false);
                        shadowed.push(next);
                    }
                }
            }
        }
    }

    fn merge_alike(&mut self, graph: &Graph) {
        for link in graph.links.iter().filter(|link| can_merge(link)) {
            if let [Some(from), Some(to)] = self.ends(link)
                && self.kinds[from] == self.kinds[to]
            {
                self.sets.unite(from, to);
            }
        }
    }

    /// An idle cluster with one way in, or one way out, loses nothing but room by keeping that neighbour's state.
    fn absorb_idle(&mut self, graph: &Graph) {
        let mut sides = vec![[Side::default(); 2]; self.kinds.len()];
        for link in &graph.links {
            let [from, to] = self.ends(link);
            if from == to && can_merge(link) {
                continue;
            }
            if let Some(to) = to {
                sides[to][0].add(from.filter(|_| can_merge(link)), link.price.restore);
            }
            if let Some(from) = from {
                // What is delivered to a fixed use or copied to a parameter does not take the value's own way.
                let weight = if link.price.luck == 1.0 { link.price.restore } else { 0.0 };
                sides[from][1].add(to.filter(|_| can_merge(link)), weight);
            }
        }
        let idle: Vec<bool> = self.kinds.iter().map(|kind| kind.is_idle).collect();
        for (cluster, &[before, after]) in sides.iter().enumerate().filter(|&(cluster, _)| idle[cluster]) {
            if let Some(host) = before.dominant(after).or(after.dominant(before)) {
                let kind = self.kinds[self.sets.find(host)];
                self.kinds[self.sets.unite(cluster, host)] = kind;
            }
        }
    }
}

/// Whether the link is free when both ends are in the same state.
fn can_merge(link: &Link) -> bool {
    link.price.luck == 1.0 && link.price.storing != Storing::OtherSlot
}

/// Sets of ranges that are stored, or not, together.
pub fn stored_together(problem: &Problem, graph: &Graph, clusters: &mut Clusters, reduction: Reduction) -> Partition {
    let (live, layout) = (&problem.live, problem.layout);
    let mut sets = Partition::new(live.ranges.len());
    // The cluster of each range that has only one.
    let mut sole = SecondaryMap::<RangeId, Option<Option<SpanId>>>::new();
    for (id, span) in graph.spans.iter() {
        let cluster = Some(clusters.of(id));
        sole[span.range] = Some(cluster.filter(|_| sole[span.range].is_none_or(|known| known == cluster)));
    }
    for transfer in live.transfers.iter().filter(|_| reduction > Reduction::Exact) {
        let Target::Range(to) = transfer.to else { continue };
        let range = &live.ranges[to];
        if range.birth != Birth::LiveIn || !problem.can_store(transfer.from) {
            continue;
        }
        // A store at the birth covers everything, so no edge that is as hot as the birth is worth one.
        let birth = layout.weight_at(live.birth_of(range.value).points.start);
        let blocks = layout.weight_at(transfer.source).max(layout.weight_at(range.points.start));
        let is_uneventful = sole[to].flatten().is_some() && sole[to] == sole[transfer.from];
        if reduction > Reduction::Merged
            || is_uneventful
            || layout.weight_at(transfer.site) >= STORE_SHARE * birth.min(blocks)
        {
            sets.unite(transfer.from.index(), to.index());
        }
    }
    sets
}
