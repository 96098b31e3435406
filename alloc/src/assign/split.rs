//! The repair for a web that finds no register. It always makes progress.
//!
//! A web of several pieces falls apart at its lightest affinities, and a piece is cut where its last register runs
//! out. What remains lies within one instruction. Placement left room at each point, so a single point always finds a
//! register, and a piece that spans the instruction takes one that is free across it from its single-point users.

use eggress_ir::target::Reg;
use smallvec::smallvec;

use super::pieces::PieceId;
use super::webs::{WebId, Webs};
use crate::Error;
use crate::layout::{ACROSS, Point, STEP, WRITE, read_of};
use crate::sets::Partition;

/// Returns the webs that now need a register.
pub fn split(webs: &mut Webs, web: WebId) -> Result<Vec<WebId>, Error> {
    let [piece] = webs.all[web].pieces[..] else { return Ok(fall_apart(webs, web)) };
    let points = webs.pieces.all[piece].points.clone();
    let mut free = webs.problem.registers;
    let runs_out = points.clone().find(|&point| {
        free = free & webs.free_at(point..point + 1);
        free.is_empty()
    });
    let read = read_of(runs_out.unwrap_or(points.start));
    let site = if read > points.start { read } else { read + STEP };
    if site < points.end {
        webs.all[web].pieces.clear();
        let tail = webs.pieces.cut(webs.problem, piece, site);
        return Ok(vec![webs.add(smallvec![piece]), webs.add(smallvec![tail])]);
    }
    let across = webs.free_at(read + ACROSS..read + ACROSS + 1).first().filter(|_| points.len() == STEP);
    let reg = across.ok_or_else(|| Error::Internal(format!("placement left no register at point {}", points.start)))?;
    let evicted = [read, read + WRITE].into_iter().filter_map(|point| evict(webs, point, reg)).collect();
    webs.set(web, Some(reg));
    Ok(evicted)
}

/// Joins the pieces again, by their heaviest affinities first, as long as each part has a free register.
fn fall_apart(webs: &mut Webs, web: WebId) -> Vec<WebId> {
    let mut pieces = std::mem::take(&mut webs.all[web].pieces);
    pieces.sort_unstable();
    let mut free: Vec<_> = pieces.iter().map(|&piece| webs.free_at(webs.pieces.all[piece].points.clone())).collect();
    let mut inner = Vec::new();
    for &id in pieces.iter().flat_map(|&piece| &webs.pieces.all[piece].affinities) {
        let affinity = &webs.pieces.affinities[id];
        if let Some([Ok(a), Ok(b)]) = affinity.pieces().map(|ends| ends.map(|end| pieces.binary_search(&end))) {
            inner.push((affinity.weight, a, b));
        }
    }
    inner.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut parts = Partition::new(pieces.len());
    for (_, a, b) in inner {
        let common = free[parts.find(a)] & free[parts.find(b)];
        if !common.is_empty() {
            free[parts.unite(a, b)] = common;
        }
    }
    parts.sets().map(|part| webs.add(part.into_iter().map(|index| pieces[index]).collect())).collect()
}

/// Frees a register at a read or a write point. Its owner keeps it everywhere else. Returns the web for that point.
fn evict(webs: &mut Webs, point: Point, reg: Reg) -> Option<WebId> {
    let owner = webs.owner(point, reg)?;
    webs.set(owner, None);
    let mut kept = std::mem::take(&mut webs.all[owner].pieces);
    let holds_point = |&piece: &PieceId| webs.pieces.all[piece].points.contains(&point);
    let mut piece = kept.swap_remove(kept.iter().position(holds_point).expect("an owner covers its point"));
    let points = webs.pieces.all[piece].points.clone();
    if points.start < point {
        kept.push(piece);
        piece = webs.pieces.cut(webs.problem, piece, point);
    } else if points.end > point + 1 {
        kept.push(webs.pieces.cut(webs.problem, piece, point + 1));
    }
    if !kept.is_empty() {
        let rest = webs.add(kept);
        webs.all[rest].is_settled = true;
        webs.set(rest, Some(reg));
    }
    Some(webs.add(smallvec![piece]))
}
