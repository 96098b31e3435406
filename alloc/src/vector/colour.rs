//! Gives each [bundle](super::webs) its first register: greedily, or for the hottest by an integer program.
//!
//! The program has a variable for each bundle and each aligned place. At each moment a register holds at most one web, a
//! source lies in its result only where the specification lets it, and the objective is the weighted size of the copies.
//! A bundle may also go without a place, at the price of moving it at each use.

use std::collections::{BTreeMap, BTreeSet};

use eggress_ir::Effort;
use eggress_solve::good_lp::{Expression, Solution, Variable, variable};
use eggress_solve::{Limit, Program};

use super::webs::{Bundle, Web, Webs};
use super::{Units, by_preference, span};
use crate::{Error, Options};

/// So many bundles go into the program.
const MAX_SOLVED: usize = 32;

/// What a web without a place is taken to cost at each use, in copies.
const HOMELESS: f64 = 2.0;

pub struct Colouring<'w> {
    webs: &'w Webs,
    file: Units,
    /// The first register of each web.
    pub colours: Vec<Option<u8>>,
    /// The registers that are taken at each moment.
    taken: Vec<Units>,
    /// Whether some webs could not be kept apart.
    pub has_collisions: bool,
}

impl Web {
    /// The weighted size of the copies that it needs if it starts here.
    fn copies(&self, start: u8) -> f64 {
        let unmet = self.wishes.iter().filter(|wish| wish.1 >> start & 1 == 0);
        let in_the_way = self.avoid.iter().filter(|avoid| avoid.1 & span(start, self.size) != 0);
        f64::from(self.size)
            * (unmet.map(|wish| wish.0).sum::<f64>() + 2.0 * in_the_way.map(|avoid| avoid.0).sum::<f64>())
    }

    fn heat(&self) -> f64 {
        f64::from(self.size) * self.wishes.iter().map(|wish| wish.0).sum::<f64>()
    }

    /// Whether it shares registers with a web that it [may overlap](Web::overlaps), but not in the one way that is allowed.
    fn clashes(&self, start: u8, other: &Web, there: u8, distance: i32) -> bool {
        span(start, self.size) & span(there, other.size) != 0 && i32::from(there) - i32::from(start) != distance
    }
}

impl<'w> Colouring<'w> {
    fn new(webs: &'w Webs, file: Units) -> Self {
        Self { webs, file, colours: vec![None; webs.all.len()], taken: vec![0; webs.points], has_collisions: false }
    }

    pub fn greedy(webs: &'w Webs, file: Units) -> Self {
        Self::new(webs, file).completed(webs.bundles())
    }

    /// `None` if the solver finds nothing within its limit.
    pub fn solved(webs: &'w Webs, file: Units, options: &Options) -> Result<Option<Self>, Error> {
        let (mut this, mut bundles) = (Self::new(webs, file), webs.bundles());
        bundles.sort_by(|a, b| this.total(b, Web::heat).total_cmp(&this.total(a, Web::heat)));
        let rest = bundles.split_off(bundles.len().min(MAX_SOLVED));
        let (program, choices) = this.program(&bundles);
        let Some(found) = program.solve(options.solver, limit(options))?.found else { return Ok(None) };
        for (bundle, choices) in bundles.iter().zip(choices) {
            choices
                .into_iter()
                .filter(|choice| found.value(choice.1) > 0.5)
                .for_each(|(base, _)| this.place(bundle, base));
        }
        Ok(Some(this.completed(rest)))
    }

    fn total(&self, bundle: &Bundle, of: impl Fn(&Web) -> f64) -> f64 {
        bundle.iter().map(|member| of(&self.webs.all[member.0])).sum()
    }

    fn members<'b>(&self, bundle: &'b Bundle, base: u8) -> impl Iterator<Item = (&'w Web, u8)> + use<'w, 'b> {
        let webs = self.webs;
        bundle.iter().map(move |&(web, offset)| (&webs.all[web], base + offset))
    }

    fn width(&self, bundle: &Bundle) -> u8 {
        self.members(bundle, 0).map(|(web, start)| start + web.size).max().unwrap_or(1)
    }

    /// The places at which each web of a bundle is aligned and within the file.
    fn bases(&self, bundle: &Bundle) -> Vec<u8> {
        let fits = |(web, start): (&Web, u8)| start % web.size == 0 && span(start, web.size) & !self.file == 0;
        by_preference(Units::MAX >> (self.width(bundle) - 1))
            .filter(|&base| self.members(bundle, base).all(fits))
            .collect()
    }

    fn copies(&self, bundle: &Bundle, base: u8) -> f64 {
        self.members(bundle, base).map(|(web, start)| web.copies(start)).sum()
    }

    fn collisions(&self, bundle: &Bundle, base: u8) -> usize {
        let count = |(web, start): (&Web, u8)| {
            let clashes = |&&(other, distance): &&(usize, i32)| {
                self.colours[other].is_some_and(|there| web.clashes(start, &self.webs.all[other], there, distance))
            };
            let shared = web.points.iter().filter(|&&point| self.taken[point] & span(start, web.size) != 0);
            shared.count() + web.overlaps.iter().filter(clashes).count()
        };
        self.members(bundle, base).map(count).sum()
    }

    fn place(&mut self, bundle: &Bundle, base: u8) {
        for &(web, offset) in bundle {
            let Web { size, ref points, .. } = self.webs.all[web];
            self.colours[web] = Some(base + offset);
            points.iter().for_each(|&point| self.taken[point] |= span(base + offset, size));
        }
    }

    /// Colours more bundles: those that want one register first, and then the widest.
    fn completed(mut self, mut bundles: Vec<Bundle>) -> Self {
        let bound = |web: &Web| web.wishes.iter().filter(|wish| wish.1.count_ones() == 1).map(|wish| wish.0).sum();
        bundles.sort_by_cached_key(|bundle| {
            std::cmp::Reverse(((self.total(bundle, bound) * 1024.0) as u64, self.width(bundle)))
        });
        for bundle in &bundles {
            let judged = self
                .bases(bundle)
                .into_iter()
                .map(|base| (self.collisions(bundle, base), self.copies(bundle, base), base));
            if let Some((collisions, _, base)) = judged.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))) {
                self.has_collisions |= collisions > 0;
                self.place(bundle, base);
            }
        }
        self
    }

    /// With the variable for each base of each bundle.
    fn program(&self, bundles: &[Bundle]) -> (Program, Vec<Vec<(u8, Variable)>>) {
        let (mut program, mut choices) = (Program::default(), Vec::new());
        // For each web the registers at which it may start, and for each moment its webs.
        let mut starts = BTreeMap::<usize, Vec<(u8, Variable)>>::new();
        let mut crowds = BTreeMap::<usize, Vec<usize>>::new();
        for bundle in bundles {
            let own: Vec<_> =
                self.bases(bundle).into_iter().map(|base| (base, program.variables.add(variable().binary()))).collect();
            let homeless = HOMELESS * self.total(bundle, Web::heat) + 1.0;
            program.objective +=
                own.iter().map(|&(base, is)| (self.copies(bundle, base) - homeless) * is).sum::<Expression>()
                    + homeless;
            program.rows.push(own.iter().map(|choice| choice.1).sum::<Expression>().leq(1));
            for &(web, offset) in bundle {
                starts.insert(web, own.iter().map(|&(base, is)| (base + offset, is)).collect());
                self.webs.all[web].points.iter().for_each(|&point| crowds.entry(point).or_default().push(web));
            }
            choices.push(own);
        }
        let all = &self.webs.all;
        for crowd in crowds.into_values().filter(|crowd| crowd.len() > 1).collect::<BTreeSet<_>>() {
            let grain = crowd.iter().map(|&web| all[web].size).min().unwrap_or(1);
            for register in (0..32).step_by(grain.into()) {
                let covers = |&web: &usize| {
                    starts[&web].iter().filter(move |(start, _)| span(*start, all[web].size) >> register & 1 == 1)
                };
                program.rows.push(crowd.iter().flat_map(covers).map(|choice| choice.1).sum::<Expression>().leq(1));
            }
        }
        for (&web, own) in &starts {
            for &(other, distance) in
                all[web].overlaps.iter().filter(|other| web < other.0 && starts.contains_key(&other.0))
            {
                for &(start, is) in own {
                    let clashing = starts[&other]
                        .iter()
                        .filter(|(there, _)| all[web].clashes(start, &all[other], *there, distance));
                    program.rows.extend(clashing.map(|choice| (is + choice.1).leq(1)));
                }
            }
        }
        (program, choices)
    }
}

/// The work that colouring may take. It proves no bound, so it needs less than a placement.
fn limit(options: &Options) -> Limit {
    match options.effort {
        Effort::Max => Limit { iterations: 1_000_000, nodes: 1_000 },
        _ => Limit { iterations: 20_000, nodes: 20 },
    }
}
