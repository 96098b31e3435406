//! The stays of a placement as pieces to be coloured, and the affinities between them.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::target::Reg;
use smallvec::SmallVec;

use super::encoding::soft_tie;
use crate::cost::Bank;
use crate::layout::{Point, Points, WRITE};
use crate::liveness::{Birth, RangeId, Target};
use crate::placement::Placement;
use crate::problem::Problem;
use crate::sets::Partition;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PieceId(u32);
entity_impl!(PieceId, "piece");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AffinityId(u32);
entity_impl!(AffinityId, "affinity");

/// A stretch of a live range that gets one register.
pub struct Piece {
    pub range: RangeId,
    pub points: Points,
    pub bank: Bank,
    pub affinities: SmallVec<[AffinityId; 4]>,
}

#[derive(Clone, Copy)]
pub enum End {
    Piece(PieceId, Point),
    Reg(Reg),
}

/// A cost that is spared if both ends have the same register.
pub struct Affinity {
    pub ends: [End; 2],
    pub weight: f64,
    /// It stands for a shorter encoding and not for a move, so it is only a preference.
    pub is_soft: bool,
}

impl End {
    pub fn piece(self) -> Option<PieceId> {
        if let End::Piece(piece, _) = self { Some(piece) } else { None }
    }
}

impl Affinity {
    pub fn pieces(&self) -> Option<[PieceId; 2]> {
        Some([self.ends[0].piece()?, self.ends[1].piece()?])
    }
}

#[derive(Default)]
pub struct Pieces {
    pub all: PrimaryMap<PieceId, Piece>,
    pub affinities: PrimaryMap<AffinityId, Affinity>,
}

impl Pieces {
    pub fn new(problem: &Problem, placement: &Placement) -> Self {
        let live = &problem.live;
        let mut pieces = Self::default();
        let mut first = SecondaryMap::<RangeId, usize>::with_capacity(live.ranges.len());
        for range in live.ranges.keys() {
            first[range] = pieces.all.len();
            for stay in placement.stays[range].iter() {
                let (points, bank) = (stay.points.clone(), stay.place);
                pieces.all.push(Piece { range, points, bank, affinities: SmallVec::new() });
            }
        }
        let end = |range: RangeId, point: Point| match live.ranges[range].birth {
            Birth::Fixed(reg) if point == live.ranges[range].points.start => Some(End::Reg(reg)),
            _ => Some(End::Piece(PieceId::new(first[range] + placement.stays[range].position(point)?), point)),
        };
        for (id, range) in live.ranges.iter() {
            for start in placement.stays[id].iter().map(|stay| stay.points.start).filter(|&at| at > range.points.start)
            {
                pieces.join(end(id, start - 1), end(id, start), problem.price_at(id, start).copy, false);
            }
            for read in live.touches(id).iter().filter(|touch| touch.is_operand).map(|touch| touch.point) {
                if let Some((def, weight)) = soft_tie(problem, range.value, read) {
                    let def = live.ranges_of(def).next().and_then(|def| end(def, read + WRITE));
                    pieces.join(end(id, read), def, weight, true);
                }
            }
        }
        for transfer in &live.transfers {
            let to = match transfer.to {
                Target::Range(to) => end(to, live.ranges[to].points.start),
                Target::Reg(reg) => Some(End::Reg(reg)),
            };
            pieces.join(end(transfer.from, transfer.source), to, problem.price(transfer).copy, false);
        }
        pieces
    }

    fn join(&mut self, from: Option<End>, to: Option<End>, weight: f64, is_soft: bool) {
        let (Some(from), Some(to)) = (from, to) else { return };
        let id = self.affinities.push(Affinity { ends: [from, to], weight, is_soft });
        for piece in [from, to].into_iter().filter_map(End::piece) {
            self.all[piece].affinities.push(id);
        }
    }

    /// Ends a piece before the read point `site`, and returns the rest as a new piece.
    pub fn cut(&mut self, problem: &Problem, head: PieceId, site: Point) -> PieceId {
        let Piece { range, ref mut points, bank, ref mut affinities } = self.all[head];
        let (mut attached, points) = (std::mem::take(affinities), site..std::mem::replace(&mut points.end, site));
        let tail = self.all.push(Piece { range, points, bank, affinities: SmallVec::new() });
        attached.dedup();
        for id in attached {
            for end in &mut self.affinities[id].ends {
                if let End::Piece(piece, point) = end
                    && *piece == head
                {
                    *piece = if *point < site { head } else { tail };
                    self.all[*piece].affinities.push(id);
                }
            }
        }
        let weight = problem.price_at(range, site).copy;
        self.join(Some(End::Piece(head, site - 1)), Some(End::Piece(tail, site)), weight, false);
        tail
    }

    /// Joins the pieces of one bank along their affinities, the heaviest first, as far as they do not overlap.
    pub fn coalesce(&self, problem: &Problem) -> Partition {
        let mut sets = Partition::new(self.all.len());
        let mut between_values = Vec::new();
        let value = |piece: PieceId| problem.live.ranges[self.all[piece].range].value;
        for affinity in self.affinities.values().filter(|affinity| !affinity.is_soft) {
            match affinity.pieces().filter(|&[a, b]| self.all[a].bank == self.all[b].bank) {
                Some([a, b]) if value(a) == value(b) => _ = sets.unite(a.index(), b.index()),
                Some([a, b]) => between_values.push((affinity.weight, (a.index(), b.index()))),
                None => {}
            }
        }
        sets.coalesce(between_values, self.all.iter().map(|(id, piece)| (id.index(), piece.points.clone())));
        sets
    }
}
