//! The assignment ILP, for the webs around the copies that colouring left.
//!
//! - Variables: binary `y[web, register]`, and `same[web, web, register]` between 0 and 1.
//! - Rows: each web has one register; webs that share a point share no register; `same` is at most the `y` of each web.
//! - Objective: the weight of the affinities, less that of those whose ends are in the same register.
//!
//! The other webs keep their registers, and no register is saved that was not saved before.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use eggress_ir::target::{Reg, RegSet};
use eggress_ir::{Effort, Objective};
use eggress_solve::is_closed;
use hashbrown::HashMap;

use super::pieces::{Affinity, End};
use super::webs::{WebId, Webs};
use crate::program::{Budget, Program, Sum, Var};
use crate::{Error, Model, Outcome, Report, Status};

struct Limits {
    /// The model is worth its time only if it might spare this much, per call of the function.
    min_gain: f64,
    webs: usize,
}

const DEFAULT: Limits = Limits { min_gain: 4.0, webs: 24 };
const MAX: Limits = Limits { min_gain: 0.0, webs: 120 };

/// The bound looks no further into a web than this for an overlap, which keeps it linear.
const MAX_OVERLAP_POINTS: usize = 1_000;

type Choices = BTreeMap<(WebId, Reg), Var>;

pub fn improve(webs: &mut Webs, report: &mut Report) -> Result<(), Error> {
    let options = webs.problem.options;
    let (bound, seeds) = unavoidable(webs);
    let mut outcome = Outcome { status: Status::Greedy, objective: cost(webs), bound, ..Outcome::default() };
    let limits = if options.effort == Effort::Max { MAX } else { DEFAULT };
    // The model does not see which registers are compressible, so it could undo more bytes than it saves.
    let applies = options.solves() && options.objective == Objective::Speed;
    if applies && !is_closed(outcome.objective, bound) && outcome.objective - bound >= limits.min_gain {
        let (free, is_whole) = neighbourhood(webs, seeds, limits.webs);
        solve(webs, &free, is_whole, &mut outcome, report)?;
    }
    if is_closed(outcome.objective, outcome.bound) {
        (outcome.status, outcome.bound) = (Status::Optimal, outcome.objective);
    }
    report.assignment = outcome;
    Ok(())
}

fn cost(webs: &Webs) -> f64 {
    webs.unmet().fold(0.0, |sum, affinity| sum + affinity.weight)
}

/// The weight of the copies that no choice of registers spares, and the webs of the others, the heaviest first.
fn unavoidable(webs: &Webs) -> (f64, Vec<WebId>) {
    let web = |end: End| end.piece().map(|piece| webs.web_of(piece));
    let choices = |end: End| match end {
        End::Piece(piece, _) => webs.all[webs.web_of(piece)].allowed,
        End::Reg(reg) => RegSet::of(reg),
    };
    let mut known = HashMap::new();
    let mut overlaps = |ends: [End; 2]| {
        let [Some(a), Some(b)] = ends.map(web) else { return false };
        let (small, large) = if webs.all[a].length < webs.all[b].length { (a, b) } else { (b, a) };
        let holds = |point| webs.all[large].reg.and_then(|reg| webs.owner(point, reg)) == Some(large);
        *known.entry((a, b)).or_insert_with(|| webs.extents(small).flatten().take(MAX_OVERLAP_POINTS).any(holds))
    };
    let (mut bound, mut seeds) = (0.0, Vec::new());
    for &Affinity { ends, weight, .. } in webs.unmet() {
        if (choices(ends[0]) & choices(ends[1])).is_empty() || overlaps(ends) {
            bound += weight;
        } else {
            seeds.extend(ends.into_iter().filter_map(web).map(|web| (weight, web)));
        }
    }
    seeds.sort_by(|a, b| b.0.total_cmp(&a.0));
    (bound, seeds.into_iter().map(|seed| seed.1).collect())
}

/// The webs nearest to the seeds by affinity or overlap, and whether they are all that is connected to the seeds.
fn neighbourhood(webs: &Webs, seeds: Vec<WebId>, limit: usize) -> (BTreeSet<WebId>, bool) {
    let mut free = BTreeSet::new();
    for seed in seeds {
        let mut queue = std::collections::VecDeque::from([seed]);
        while let Some(web) = queue.pop_front() {
            if free.len() == limit && !free.contains(&web) {
                return (free, false);
            }
            if free.insert(web) {
                let owners = |reg| webs.extents(web).flatten().filter_map(move |point| webs.owner(point, reg));
                let wanted: RegSet = webs.neighbours(web).filter_map(|(end, _)| webs.reg_of(end)).collect();
                let mut near: Vec<_> =
                    webs.neighbours(web).filter_map(|(end, _)| Some(webs.web_of(end.piece()?))).collect();
                near.extend(wanted.iter().chain((webs.problem.registers - wanted).iter()).flat_map(owners));
                near.dedup();
                queue.extend(near);
            }
        }
    }
    (free, true)
}

fn solve(
    webs: &mut Webs,
    free: &BTreeSet<WebId>,
    is_whole: bool,
    outcome: &mut Outcome,
    report: &mut Report,
) -> Result<(), Error> {
    let old: Vec<_> = free.iter().map(|&web| (web, webs.all[web].reg, webs.paid_for(web))).collect();
    old.iter().for_each(|&(web, ..)| webs.set(web, None));
    let mut program = Program::new(webs.problem.options.keep_programs);
    let (mut choices, mut start) = (Choices::new(), Vec::new());
    for &(web, held, paid) in &old {
        let mut one = Sum::default();
        for reg in (webs.free_for(web) & paid).iter() {
            let var = program.integer(1.0, || format!("y_{web}_{reg}"));
            start.push(f64::from(held == Some(reg)));
            choices.insert((web, reg), var);
            one = one + var.into();
        }
        program.equal(one, 1.0);
    }
    add_conflicts(webs, free, &choices, &mut program);
    add_affinities(webs, &choices, &mut program, &mut start);

    report.keep(&program, "assignment", webs.problem.class);
    (outcome.variables, outcome.rows) = program.size();
    // The model has a size of its own, whatever that of the function.
    let budget = &mut Budget::new(webs.problem.options, Model::Split, 0);
    let solution = program.solve_whole(|_| None, Some(start), budget)?;
    let values = solution.values.expect("the start is a solution");
    for (&(web, reg), _) in choices.iter().filter(|&(_, &var)| values[var.index()] > 0.5) {
        webs.set(web, Some(reg));
    }
    (outcome.status, outcome.objective) = (Status::Feasible, cost(webs));
    if is_whole {
        outcome.bound = outcome.bound.max(solution.bound);
    }
    Ok(())
}

fn add_conflicts(webs: &Webs, free: &BTreeSet<WebId>, choices: &Choices, program: &mut Program) {
    let mut pieces: Vec<_> = free.iter().flat_map(|&web| webs.extents(web).map(move |points| (points, web))).collect();
    pieces.sort_by_key(|(points, _)| points.start);
    let (mut cliques, mut live) = (BTreeSet::new(), Vec::new());
    for (index, (points, web)) in pieces.iter().enumerate() {
        live.retain(|&(end, _)| end > points.start);
        live.push((points.end, *web));
        if pieces.get(index + 1).is_none_or(|next| live.iter().any(|&(end, _)| end <= next.0.start)) {
            cliques.insert(live.iter().map(|&(_, web)| web).collect::<BTreeSet<_>>());
        }
    }
    let is_maximal = |clique: &&BTreeSet<WebId>| cliques.iter().filter(|other| clique.is_subset(other)).count() == 1;
    for clique in cliques.iter().filter(is_maximal) {
        for reg in webs.problem.registers.iter() {
            program.at_most(clique.iter().filter_map(|&web| choices.get(&(web, reg)).copied()).collect(), 1.0);
        }
    }
}

/// The free webs have no registers while this runs.
fn add_affinities(webs: &Webs, choices: &Choices, program: &mut Program, start: &mut Vec<f64>) {
    let mut pairs = BTreeMap::<(WebId, WebId), f64>::new();
    for &Affinity { ends, weight, .. } in webs.pieces.affinities.values() {
        let side = |end: End| end.piece().map(|piece| webs.web_of(piece)).filter(|&web| webs.all[web].reg.is_none());
        match (ends.map(side), ends.map(|end| webs.reg_of(end))) {
            ([Some(a), Some(b)], _) if a == b => continue,
            ([Some(a), Some(b)], _) => *pairs.entry((a.min(b), a.max(b))).or_default() += weight,
            ([Some(web), _], [_, Some(reg)]) | ([_, Some(web)], [Some(reg), _]) => {
                program.charge(choices.get(&(web, reg)).copied().into_iter().collect(), -weight);
            }
            (_, [a, b]) if a == b => continue,
            _ => {}
        }
        program.charge(Sum::one(), weight);
    }
    for ((a, b), weight) in pairs {
        for reg in webs.problem.registers.iter() {
            let (Some(&in_a), Some(&in_b)) = (choices.get(&(a, reg)), choices.get(&(b, reg))) else { continue };
            let same = program.continuous(|| format!("same_{a}_{b}_{reg}"));
            start.push(start[in_a.index()].min(start[in_b.index()]));
            program.charge(same.into(), -weight);
            for end in [in_a, in_b] {
                program.at_most(Sum::from(same) - end.into(), 0.0);
            }
        }
    }
}
