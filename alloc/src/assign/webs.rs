//! Webs, the registers that they hold, and what a register is worth to a web.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::target::{Reg, RegSet};
use smallvec::SmallVec;

use super::encoding::narrow_gain;
use super::pieces::{Affinity, End, PieceId, Pieces};
use crate::layout::{Point, Points, Zone};
use crate::problem::Problem;

/// Weights within this factor count as equally hot, so that most of a loop is coloured in program order.
const HEAT_STEP: f64 = 4.0;

/// A register that some other zone saves already has its place in the frame, and its saves may merge.
const SECOND_SAVE_SHARE: f64 = 0.75;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WebId(u32);
entity_impl!(WebId, "web");

/// Pieces that do not overlap, and get one register.
pub struct Web {
    pub pieces: SmallVec<[PieceId; 2]>,
    /// How many points they cover.
    pub length: usize,
    pub reg: Option<Reg>,
    /// The registers that no instruction blocks anywhere in the web.
    pub allowed: RegSet,
    /// The innermost zone around it.
    pub zone: Zone,
    /// The weight of its hottest block.
    pub heat: f64,
    /// What it gains by having a compressible register.
    pub narrow_gain: f64,
    /// Hot webs first, and equally hot ones in program order.
    pub rank: (Reverse<i32>, Point),
    /// It has had its turn, and cannot be left without a register any more.
    pub is_settled: bool,
}

pub struct Webs<'a> {
    pub problem: &'a Problem<'a>,
    pub pieces: Pieces,
    /// A web that was split keeps no pieces.
    pub all: PrimaryMap<WebId, Web>,
    web_of: SecondaryMap<PieceId, WebId>,
    busy: Vec<RegSet>,
    /// By point and register number. Valid where the register is busy.
    owners: Vec<[WebId; 32]>,
    /// How many webs hold each register that needs a save: by zone, and in all.
    users: SecondaryMap<Zone, [u32; 32]>,
    total_users: [u32; 32],
    in_use: SecondaryMap<Zone, RegSet>,
}

fn number(reg: Reg) -> usize {
    reg.index() % 32
}

impl<'a> Webs<'a> {
    pub fn new(problem: &'a Problem<'a>, pieces: Pieces) -> Self {
        let count = problem.layout.point_count();
        let coalesced = pieces.coalesce(problem);
        let mut webs = Self {
            problem,
            web_of: SecondaryMap::with_capacity(pieces.all.len()),
            pieces,
            all: PrimaryMap::new(),
            busy: vec![RegSet::EMPTY; count],
            owners: vec![[WebId::default(); 32]; count],
            users: SecondaryMap::new(),
            total_users: [0; 32],
            in_use: SecondaryMap::new(),
        };
        for set in coalesced.sets() {
            webs.add(set.into_iter().map(PieceId::new).collect());
        }
        webs
    }

    /// Makes a web, with no register, of pieces that belong to none.
    pub fn add(&mut self, pieces: SmallVec<[PieceId; 2]>) -> WebId {
        let layout = self.problem.layout;
        let mut zone = layout.zone_at(self.pieces.all[pieces[0]].points.start);
        let (mut allowed, mut heat, mut rank) = (self.problem.registers, 0.0, (Reverse(i32::MIN), 0));
        for &piece in &pieces {
            self.web_of[piece] = self.all.next_key();
            let points = self.pieces.all[piece].points.clone();
            let weight = layout.weight_at(points.start);
            heat = weight.max(heat);
            rank = rank.min((Reverse(weight.log(HEAT_STEP).round() as i32), points.start));
            zone = layout.common_zone(zone, layout.zone_at(points.start));
            allowed = self.problem.blocked.registers[points].iter().fold(allowed, |allowed, &taken| allowed - taken);
        }
        let narrow_gain = pieces.iter().map(|&piece| narrow_gain(self.problem, &self.pieces.all[piece])).sum();
        let length = pieces.iter().map(|&piece| self.pieces.all[piece].points.len()).sum();
        self.all.push(Web { pieces, length, reg: None, allowed, zone, heat, narrow_gain, rank, is_settled: false })
    }

    pub fn web_of(&self, piece: PieceId) -> WebId {
        self.web_of[piece]
    }

    pub fn extents(&self, web: WebId) -> impl Iterator<Item = Points> + '_ {
        self.all[web].pieces.iter().map(|&piece| self.pieces.all[piece].points.clone())
    }

    pub fn reg_of(&self, end: End) -> Option<Reg> {
        match end {
            End::Piece(piece, _) => self.all[self.web_of[piece]].reg,
            End::Reg(reg) => Some(reg),
        }
    }

    /// The affinities whose ends have different registers.
    pub fn unmet(&self) -> impl Iterator<Item = &Affinity> {
        self.pieces
            .affinities
            .values()
            .filter(|affinity| self.reg_of(affinity.ends[0]) != self.reg_of(affinity.ends[1]))
    }

    /// The far end and the weight of each affinity that leaves a web.
    pub fn neighbours(&self, web: WebId) -> impl Iterator<Item = (End, f64)> + '_ {
        let attached = self.all[web].pieces.iter().flat_map(|&piece| &self.pieces.all[piece].affinities);
        attached.filter_map(move |&id| {
            let Affinity { ends, weight, .. } = self.pieces.affinities[id];
            Some((ends.into_iter().find(|end| end.piece().is_none_or(|piece| self.web_of[piece] != web))?, weight))
        })
    }

    /// The registers that nothing blocks or holds at any of these points.
    pub fn free_at(&self, points: Points) -> RegSet {
        points.fold(self.problem.registers, |free, at| free - self.problem.blocked.registers[at] - self.busy[at])
    }

    pub fn free_for(&self, web: WebId) -> RegSet {
        let busy = self.extents(web).flat_map(|points| &self.busy[points]);
        busy.fold(self.all[web].allowed, |free, &busy| free - busy)
    }

    pub fn owner(&self, point: Point, reg: Reg) -> Option<WebId> {
        self.busy[point].contains(reg).then(|| self.owners[point][number(reg)])
    }

    /// The registers that a web can have without causing a save.
    pub fn paid_for(&self, web: WebId) -> RegSet {
        let zones = self.problem.layout.enclosing(self.all[web].zone);
        zones.fold(self.problem.registers - self.problem.saved, |paid, zone| paid | self.in_use[zone])
    }

    /// Whether the web alone makes its zone save its register.
    pub fn is_sole_saver(&self, web: WebId) -> bool {
        self.all[web].reg.is_some_and(|reg| self.users[self.all[web].zone][number(reg)] == 1)
    }

    /// What each register would add to the cost of the assignment, for a web that has none.
    pub fn costs(&self, web: WebId) -> impl Fn(Reg) -> f64 + '_ {
        let mut spared = [0.0; 32];
        for reg in (RegSet::COMPRESSIBLE & self.problem.registers).iter() {
            spared[number(reg)] = self.all[web].narrow_gain;
        }
        for (end, weight) in self.neighbours(web) {
            if let Some(reg) = self.reg_of(end) {
                spared[number(reg)] += weight;
            }
        }
        let paid = self.paid_for(web);
        let save = self.problem.layout.zones[self.all[web].zone].weight * self.problem.save_cost();
        move |reg| match (paid.contains(reg), self.total_users[number(reg)]) {
            (true, _) => -spared[number(reg)],
            (false, 0) => save - spared[number(reg)],
            (false, _) => save * SECOND_SAVE_SHARE - spared[number(reg)],
        }
    }

    /// The cheapest free register for a web that has none, and its cost.
    pub fn best_free(&self, web: WebId) -> Option<(Reg, f64)> {
        let (cost, free) = (self.costs(web), self.free_for(web));
        let choices = preference(free, self.problem.function.target.callee_saved())
            .into_iter()
            .flat_map(RegSet::iter)
            .map(|reg| (reg, cost(reg)));
        choices.reduce(|best, next| if next.1 < best.1 { next } else { best })
    }

    /// Takes a web's register away, if it has one, and gives it another, which must be free.
    pub fn set(&mut self, id: WebId, reg: Option<Reg>) {
        let old = std::mem::replace(&mut self.all[id].reg, reg);
        let web = &self.all[id];
        for points in web.pieces.iter().map(|&piece| self.pieces.all[piece].points.clone()) {
            if let Some(old) = old {
                self.busy[points.clone()].iter_mut().for_each(|busy| busy.remove(old));
            }
            if let Some(reg) = reg {
                self.busy[points.clone()].iter_mut().for_each(|busy| busy.insert(reg));
                self.owners[points].iter_mut().for_each(|owners| owners[number(reg)] = id);
            }
        }
        for (reg, change) in [(old, -1), (reg, 1)] {
            let Some(reg) = reg.filter(|&reg| self.problem.saved.contains(reg)) else { continue };
            for count in [&mut self.users[web.zone][number(reg)], &mut self.total_users[number(reg)]] {
                *count = count.wrapping_add_signed(change);
            }
            match self.users[web.zone][number(reg)] {
                0 => self.in_use[web.zone].remove(reg),
                _ => self.in_use[web.zone].insert(reg),
            }
        }
    }
}

/// The order among equally cheap registers: compressible ones that need no save anywhere come first. `ra` is last
/// because a path without calls would have to save it.
fn preference(free: RegSet, callee_saved: RegSet) -> [RegSet; 4] {
    let ra = free & RegSet::of(Reg::RA);
    let unsaved = free - callee_saved - ra;
    [unsaved & RegSet::COMPRESSIBLE, unsaved - RegSet::COMPRESSIBLE, free & callee_saved, ra]
}
