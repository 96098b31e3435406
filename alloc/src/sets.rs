//! Disjoint sets, and coalescing on top of them.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::layout::{Point, Points};

/// A partition of `0..len`. Each set is named by its least member.
pub struct Partition(Vec<u32>);

impl Partition {
    pub fn new(len: usize) -> Self {
        Self((0..len as u32).collect())
    }

    pub fn find(&mut self, member: usize) -> usize {
        let mut member = member;
        while self.0[member] as usize != member {
            self.0[member] = self.0[self.0[member] as usize];
            member = self.0[member] as usize;
        }
        member
    }

    /// Returns the name of the joined set.
    pub fn unite(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b) as u32;
        a.min(b)
    }

    /// The members of each set.
    pub fn sets(mut self) -> impl Iterator<Item = SmallVec<[usize; 2]>> {
        let mut sets = vec![SmallVec::new(); self.0.len()];
        (0..sets.len()).for_each(|member| sets[self.find(member)].push(member));
        sets.into_iter().filter(|set| !set.is_empty())
    }

    /// Unites pairs, the heaviest first, unless a set would hold a point twice. `extents` gives each member's points.
    pub fn coalesce(&mut self, mut pairs: Vec<(f64, (usize, usize))>, extents: impl Iterator<Item = (usize, Points)>) {
        if pairs.is_empty() {
            return;
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut held: HashMap<usize, BTreeMap<Point, Point>> =
            pairs.iter().flat_map(|&(_, (a, b))| [a, b]).map(|member| (self.find(member), BTreeMap::new())).collect();
        for (member, points) in extents.filter(|(_, points)| !points.is_empty()) {
            if let Some(set) = held.get_mut(&self.find(member)) {
                set.insert(points.start, points.end);
            }
        }
        for (_, (a, b)) in pairs {
            let mut roots = [self.find(a), self.find(b)];
            roots.sort_by_key(|root| held[root].len());
            let [small, large] = roots;
            let overlaps = |(start, end): (&Point, &Point)| {
                held[&large].range(..end).next_back().is_some_and(|(_, last)| last > start)
            };
            if small != large && !held[&small].iter().any(overlaps) {
                let mut joined = held.remove(&large).unwrap_or_default();
                joined.extend(held.remove(&small).unwrap_or_default());
                held.insert(self.unite(a, b), joined);
            }
        }
    }
}
