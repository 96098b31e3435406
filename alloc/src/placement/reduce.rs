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

/// The share of its weight on which a cluster may have a use for a volatile register, and still give it up.
const MERGED_LEAK: f64 = 0.1;
const COARSE_LEAK: f64 = 0.5;

/// How much heavier than all the reloads after a gap a link within it must be, to be merged over.
const MERGED_HEAVY: f64 = 1.1;
const COARSE_HEAVY: f64 = 0.5;

/// Each round can open the way for more merging, but a fourth finds little.
const ROUNDS: usize = 3;

/// Weights that differ by less than this share count as equal.
const SLACK: f64 = 0.02;

/// A store is worth a decision on an edge that carries less than this share of its blocks' weight.
const MERGED_STORE_SHARE: f64 = 0.6;
const COARSE_STORE_SHARE: f64 = 0.25;

/// What spans must agree in to be merged.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Kind {
    domain: Domain,
    is_idle: bool,
    /// Hot, short of registers, far from the value's uses, and absent in the greedy placement. It will hardly get one.
    is_hopeless: bool,
    heat: i32,
    zone: Zone,
}

impl Kind {
    fn casts_shadow(self) -> bool {
        self.is_hopeless || !self.domain.volatile
    }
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
            Kind { domain: span.domain, is_idle: span.is_idle, is_hopeless: false, heat, zone }
        });
        let mut clusters = Self { sets: Partition::new(graph.spans.len()), kinds: kinds.collect() };
        if reduction <= Reduction::Exact {
            return clusters;
        }
        clusters.merge_heavy(graph, if is_coarse { COARSE_HEAVY } else { MERGED_HEAVY });
        for _ in 0..ROUNDS {
            clusters.extend_shadows(graph, if is_coarse { COARSE_LEAK } else { MERGED_LEAK });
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

    /// Between its uses, a value is never moved on a link that costs more than reloading it at all of them.
    fn merge_heavy(&mut self, graph: &Graph, factor: f64) {
        let is_gap = |end: &Option<usize>| end.is_some_and(|span| graph.spans[SpanId::new(span)].domain.absent);
        let mut gaps = Partition::new(self.kinds.len());
        let (mut inner, mut exits) = (Vec::new(), Vec::new());
        for link in &graph.links {
            match self.ends(link).map(|end| Some(end).filter(is_gap).flatten()) {
                [Some(from), Some(to)] if can_merge(link) => {
                    gaps.unite(from, to);
                    inner.push((from, to, link.price.restore));
                }
                [Some(from), _] => exits.push((from, link.price.restore)),
                _ => {}
            }
        }
        let mut reloads = vec![0.0; self.kinds.len()];
        exits.into_iter().for_each(|(span, cost)| reloads[gaps.find(span)] += cost);
        for (from, to, cost) in inner {
            if cost >= factor * reloads[gaps.find(from)] {
                let [a, b] = [from, to].map(|span| self.kinds[self.sets.find(span)]);
                let (volatile, preserved) =
                    (a.domain.volatile && b.domain.volatile, a.domain.preserved && b.domain.preserved);
                let (domain, is_idle) = (Domain { volatile, preserved, absent: true }, a.is_idle && b.is_idle);
                let is_hopeless = !is_idle && graph.spans[SpanId::new(to)].is_spilled;
                self.kinds[self.sets.unite(from, to)] =
                    Kind { domain, is_idle, is_hopeless, ..if a.heat < b.heat { b } else { a } };
            }
        }
    }

    /// A volatile register is of little use where all but a `leak` of the way in comes from clobbers, or where registers
    /// are scarce and as much of the way out leads to clobbers, with no use in between. Such clusters give it up.
    /// A hopeless cluster counts as a clobber, and those in its shadow become like it.
    fn extend_shadows(&mut self, graph: &Graph, leak: f64) {
        let links = graph.links.iter().map(|link| (self.ends(link), can_merge(link), link.price.restore));
        let links: Vec<_> = links.filter(|&([from, to], merges, _)| from != to || !merges).collect();
        // The weight into each cluster, and out of it.
        let mut flow = vec![[0.0; 2]; self.kinds.len()];
        for &([from, to], _, weight) in &links {
            to.into_iter().for_each(|to| flow[to][0] += weight);
            from.into_iter().for_each(|from| flow[from][1] += weight);
        }
        for (near, far) in [(0, 1), (1, 0)] {
            let onward = links.iter().filter(|link| link.1);
            let mut onward: Vec<_> =
                onward.filter_map(|&(ends, _, weight)| Some((ends[near]?, ends[far]?, weight))).collect();
            onward.sort_by_key(|link| link.0);
            // For each cluster, the shaded weight on its near side, and a hopeless neighbour there.
            let mut shade = vec![(0.0, None); flow.len()];
            let mut shadowed: Vec<_> = (0..flow.len()).filter(|&cluster| self.kinds[cluster].casts_shadow()).collect();
            while let Some(cluster) = shadowed.pop() {
                let links = &onward[onward.partition_point(|link| link.0 < cluster)..];
                for &(_, next, weight) in links.iter().take_while(|link| link.0 == cluster) {
                    let caster = Some(self.kinds[cluster]).filter(|kind| kind.is_hopeless);
                    shade[next] = (shade[next].0 + weight, shade[next].1.or(caster));
                    let kind = &mut self.kinds[next];
                    // Where there is room, a reload before a branch can be cheaper than one on each of its edges.
                    let may_give_up = !kind.is_idle || (near == 0 && flow[next][0] >= flow[next][1] * (1.0 - SLACK));
                    if !kind.domain.absent || !may_give_up || shade[next].0 < flow[next][near] * (1.0 - leak) {
                        continue;
                    }
                    shadowed.extend((!kind.casts_shadow()).then_some(next));
                    match shade[next].1.filter(|caster| kind.domain.volatile || !caster.domain.volatile) {
                        Some(hopeless) if !kind.is_hopeless && kind.domain.preserved >= hopeless.domain.preserved => {
                            *kind = hopeless
                        }
                        _ if kind.is_hopeless => {}
                        _ => (kind.domain.volatile, kind.is_idle) = (false, false),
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
        let share = if reduction > Reduction::Merged { COARSE_STORE_SHARE } else { MERGED_STORE_SHARE };
        if is_uneventful || layout.weight_at(transfer.site) >= share * birth.min(blocks) {
            sets.unite(transfer.from.index(), to.index());
        }
    }
    sets
}
