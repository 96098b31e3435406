//! Assignment: names a register for each stay of a placement, with as few executed copies as it can.
//!
//! Stays that a move would join are coalesced into webs, which are coloured greedily, the hottest first. A web that
//! finds no register displaces others or is split. Local search, and then the second ILP, go after the copies that
//! remain.

mod encoding;
mod model;
mod pieces;
mod recolour;
mod split;
mod webs;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use eggress_ir::Objective;
use eggress_ir::target::Reg;

use self::pieces::{End, Pieces};
use self::recolour::Search;
use self::webs::{WebId, Webs};
use crate::placement::Placement;
use crate::problem::Problem;
use crate::write::Allocation;
use crate::{Error, Report};

/// Rounds of local search for size, where a tie that is met often makes the next one possible.
const SIZE_ROUNDS: usize = 2;

pub fn assign(problem: &Problem, placement: Placement, report: &mut Report) -> Result<Allocation, Error> {
    let mut webs = Webs::new(problem, Pieces::new(problem, &placement));
    let mut search = Search::new(&webs);
    reserve(&mut webs);
    colour(&mut webs, &mut search)?;
    for _ in 0..if problem.options.objective == Objective::Size { SIZE_ROUNDS } else { 1 } {
        search.improve(&mut webs);
    }
    model::improve(&mut webs, report)?;
    let mut allocation = Allocation::new(problem, placement.stored);
    let mut pieces: Vec<_> = webs.pieces.all.iter().collect();
    pieces.sort_by_key(|(_, piece)| (piece.range, piece.points.start));
    for (id, piece) in pieces {
        let reg = webs.all[webs.web_of(id)].reg.expect("colouring leaves no web without a register");
        allocation.registers[piece.range].push(piece.points.clone(), reg);
    }
    Ok(allocation)
}

/// Lets the webs with the least choice, and then those with a fixed register to match, pick before the others.
fn reserve(webs: &mut Webs) {
    let unsaved = webs.problem.registers - webs.problem.saved;
    let mut preserved: Vec<WebId> =
        webs.all.keys().filter(|&web| (webs.all[web].allowed & unsaved).is_empty()).collect();
    preserved.sort_by_key(|&web| webs.all[web].rank);
    preserved.sort_by(|&a, &b| webs.all[b].narrow_gain.total_cmp(&webs.all[a].narrow_gain));
    for web in preserved {
        webs.set(web, webs.best_free(web).map(|(reg, _)| reg));
    }
    let mut hinted = Vec::new();
    for affinity in webs.pieces.affinities.values() {
        if let [End::Piece(piece, _), End::Reg(reg)] | [End::Reg(reg), End::Piece(piece, _)] = affinity.ends {
            hinted.push((webs.web_of(piece), reg, affinity.weight));
        }
    }
    hinted.sort_by_key(|&(web, reg, _)| (web, reg));
    let total = |same: &[(WebId, Reg, f64)]| (same[0].0, same[0].1, same.iter().map(|hint| hint.2).sum::<f64>());
    let mut hinted: Vec<_> = hinted.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(total).collect();
    hinted.sort_by(|a, b| b.2.total_cmp(&a.2));
    for (web, reg, _) in hinted {
        if webs.all[web].reg.is_none() && webs.all[web].allowed.contains(reg) && webs.free_for(web).contains(reg) {
            webs.set(web, Some(reg));
        }
    }
}

fn colour(webs: &mut Webs, search: &mut Search) -> Result<(), Error> {
    let mut queue: BinaryHeap<_> = webs.all.iter().map(|(id, web)| Reverse((web.rank, id))).collect();
    while let Some(Reverse((_, web))) = queue.pop() {
        if webs.all[web].reg.is_none() && !webs.all[web].pieces.is_empty() {
            if let Some((reg, _)) = webs.best_free(web) {
                webs.set(web, Some(reg));
            } else if !search.relocate(webs, web, webs.all[web].allowed, f64::INFINITY) {
                let parts = split::split(webs, web)?;
                queue.extend(parts.into_iter().map(|part| Reverse((webs.all[part].rank, part))));
            }
        }
        webs.all[web].is_settled = true;
    }
    Ok(())
}
