//! Local search: gives a web the register that it wants, and finds others for the webs in its way.

use eggress_ir::target::{Reg, RegSet};
use smallvec::SmallVec;

use super::pieces::End;
use super::webs::{Web, WebId, Webs};

/// Moving more webs than this out of one register seldom succeeds.
const MAX_RIVALS: usize = 6;

/// Longer webs stay where they are. Each attempt to move one takes time in proportion to its length.
const MAX_LENGTH: usize = 6_000;

/// How many times a displaced web may displace others in turn.
const DEPTH: usize = 1;

/// The search looks at no more points than this for each point of the function, which keeps it linear.
const WORK_PER_POINT: usize = 400;

/// Smaller gains are rounding errors.
const MIN_GAIN: f64 = 1e-6;

pub struct Search {
    /// The earlier register of each web that the attempt in hand has changed.
    journal: Vec<(WebId, Option<Reg>)>,
    work_left: usize,
}

impl Search {
    pub fn new(webs: &Webs) -> Self {
        Self { journal: Vec::new(), work_left: WORK_PER_POINT * webs.problem.layout.point_count() }
    }

    /// Moves a web to whichever of `choices` changes the cost least, if that change is below `limit`. An unsettled web
    /// in the way may lose its register.
    pub fn relocate(&mut self, webs: &mut Webs, web: WebId, choices: RegSet, limit: f64) -> bool {
        let mut best = (limit, Vec::new());
        for reg in (choices & webs.all[web].allowed).iter() {
            if self.work_left == 0 || webs.all[web].length > MAX_LENGTH {
                break;
            }
            let release = self.release(webs, web);
            let change = self.take(webs, web, reg, DEPTH, RegSet::EMPTY).map(|change| release + change);
            if let Some(change) = change.filter(|&change| change < best.0) {
                best = (change, self.journal.iter().map(|&(moved, _)| (moved, webs.all[moved].reg)).collect());
            }
            self.undo(webs, 0);
        }
        best.1.iter().for_each(|&(moved, _)| webs.set(moved, None));
        best.1.iter().for_each(|&(moved, reg)| webs.set(moved, reg));
        !best.1.is_empty()
    }

    /// Tries to get rid of each copy, the heaviest first, then of each uncompressed form, and then of each save.
    pub fn improve(&mut self, webs: &mut Webs) {
        let mut copies: Vec<_> = webs.unmet().map(|affinity| (affinity.weight, affinity.ends)).collect();
        copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (near, far) in copies.into_iter().flat_map(|(_, [a, b])| [(b, a), (a, b)]) {
            if let (End::Piece(piece, _), Some(wanted)) = (near, webs.reg_of(far))
                && webs.reg_of(near) != Some(wanted)
            {
                self.relocate(webs, webs.web_of(piece), RegSet::of(wanted), -MIN_GAIN);
            }
        }
        let is_wide =
            |web: &Web| web.narrow_gain > 0.0 && web.reg.is_some_and(|reg| !RegSet::COMPRESSIBLE.contains(reg));
        let mut wide: Vec<WebId> = webs.all.keys().filter(|&web| is_wide(&webs.all[web])).collect();
        wide.sort_by(|&a, &b| webs.all[b].narrow_gain.total_cmp(&webs.all[a].narrow_gain));
        for web in wide {
            self.relocate(webs, web, RegSet::COMPRESSIBLE, -MIN_GAIN);
        }
        for web in webs.all.keys().rev() {
            if let Some(reg) = webs.all[web].reg.filter(|_| webs.is_sole_saver(web)) {
                self.relocate(webs, web, webs.paid_for(web) - RegSet::of(reg), -MIN_GAIN);
            }
        }
    }

    /// Returns the change in cost.
    fn release(&mut self, webs: &mut Webs, web: WebId) -> f64 {
        self.work_left = self.work_left.saturating_sub(webs.all[web].length);
        let Some(reg) = webs.all[web].reg else { return 0.0 };
        self.set(webs, web, None);
        -webs.costs(web)(reg)
    }

    /// Returns the change in cost. On failure the caller must undo.
    fn take(&mut self, webs: &mut Webs, web: WebId, reg: Reg, depth: usize, locked: RegSet) -> Option<f64> {
        let rivals = self.rivals(webs, web, reg)?;
        let mut change = rivals.iter().map(|&rival| self.release(webs, rival)).sum::<f64>() + webs.costs(web)(reg);
        self.set(webs, web, Some(reg));
        let locked = locked | RegSet::of(reg);
        for rival in rivals {
            let (mark, choices) = (self.journal.len(), webs.all[rival].allowed - locked);
            change += if let Some((reg, cost)) = webs.best_free(rival) {
                self.set(webs, rival, Some(reg));
                cost
            } else if !webs.all[rival].is_settled {
                // It will probably be split.
                webs.all[rival].heat * webs.problem.weights.copy
            } else {
                let depth = depth.checked_sub(1)?;
                choices.iter().find_map(|reg| {
                    self.undo(webs, mark);
                    self.take(webs, rival, reg, depth, locked)
                })?
            };
        }
        Some(change)
    }

    fn rivals(&mut self, webs: &Webs, web: WebId, reg: Reg) -> Option<SmallVec<[WebId; MAX_RIVALS]>> {
        let mut rivals = SmallVec::new();
        for point in webs.extents(web).flatten() {
            self.work_left = self.work_left.checked_sub(1)?;
            if let Some(rival) = webs.owner(point, reg).filter(|rival| !rivals.contains(rival)) {
                (rivals.len() < MAX_RIVALS && webs.all[rival].length <= MAX_LENGTH).then(|| rivals.push(rival))?;
            }
        }
        Some(rivals)
    }

    fn set(&mut self, webs: &mut Webs, web: WebId, reg: Option<Reg>) {
        self.journal.push((web, webs.all[web].reg));
        webs.set(web, reg);
    }

    fn undo(&mut self, webs: &mut Webs, mark: usize) {
        self.journal.drain(mark..).rev().for_each(|(web, reg)| webs.set(web, reg));
    }
}
