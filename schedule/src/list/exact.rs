//! The order of a block and its use of registers, as one integer program.
//!
//! `s[i, t]` says that instruction `i` has started by cycle `t`. The program minimises the cycle in which the last starts:
//!
//! - `s[j, t] ≤ s[i, t − d]` if `j` must start `d` cycles after `i`.
//! - In each cycle no more start than the core is wide, and no more hold a set of ports than it has members.
//! - On an in-order core, none starts later than another and finishes sooner.
//! - After each cycle the live values fit in the registers. Their ranges in one block are intervals, so names then exist.
//!
//! Every order that fits the registers is a solution, so the solver's bound holds for all of them.

use std::collections::BTreeSet;

use eggress_ir::target::Timing;
use eggress_solve::good_lp::{Expression, IntoAffineExpression, Solution, Variable, variable};
use eggress_solve::{Error, Found, Limit, Program, Solver, TOLERANCE};

use super::graph::{Graph, Index};
use super::pipeline::Cycle;
use super::pressure::Demand;

const LIMIT: Limit = Limit { iterations: 20_000, nodes: 100 };

pub struct Solved {
    /// The cycle in which each node starts.
    pub starts: Vec<Cycle>,
    /// In no order does the last start sooner.
    pub bound: Cycle,
}

/// The variables of one node: one for each cycle in which it may start, but for the last.
struct Window {
    earliest: Cycle,
    started: Vec<Variable>,
}

struct Model<'g> {
    graph: &'g Graph<'g>,
    /// When each node starts in the best order so far. No better one goes past the last of these.
    known: &'g [Cycle],
    horizon: Cycle,
    program: Program,
    windows: Vec<Window>,
}

pub fn solve(graph: &Graph, demand: &Demand, known: &[Cycle], solver: Solver) -> Result<Solved, Error> {
    let horizon = known.iter().copied().max().unwrap_or(0);
    let mut model = Model { graph, known, horizon, program: Program::default(), windows: Vec::new() };
    let dependences = dependences(graph);
    model.add_windows(&dependences);
    for cycle in 0..=horizon {
        for &(before, after, delay) in &dependences {
            let earlier = cycle.checked_sub(delay).map_or(0.into(), |earlier| model.started(before, earlier));
            model.at_most(model.started(after, cycle) - earlier, 0);
        }
        model.limit_issue(cycle);
        model.limit_registers(demand, cycle);
    }
    if graph.core.in_order {
        model.finish_in_order();
    }
    let last = graph.nodes.len() - 1;
    model.program.objective = (0..horizon).map(|cycle| 1 - model.started(last, cycle)).sum();

    let answer = model.program.solve(solver, LIMIT)?;
    let start = |window: &Window, found: &Found| {
        window.earliest + window.started.iter().filter(|&&started| found.value(started) < 0.5).count() as Cycle
    };
    let starts = answer.found.map(|found| model.windows.iter().map(|window| start(window, &found)).collect());
    let bound = (answer.bound - TOLERANCE * f64::from(horizon)).ceil().clamp(0.0, horizon.into()) as Cycle;
    Ok(Solved { starts: starts.unwrap_or_else(|| known.to_vec()), bound: bound.max(model.windows[last].earliest) })
}

/// Each pair of nodes in their required order, with the cycles between their starts. Sorted by the later one.
fn dependences(graph: &Graph) -> Vec<(Index, Index, Cycle)> {
    let (mut all, mut barrier) = (Vec::new(), None);
    for (index, node) in graph.nodes.iter().enumerate() {
        all.extend(node.successors.iter().map(|&next| (index, next, 0)));
        all.extend(node.inputs.iter().filter(|_| node.timing.is_some()).map(|&(input, delay)| (input, index, delay)));
        if node.is_barrier {
            all.extend((barrier.replace(index).unwrap_or(0)..index).map(|before| (before, index, 0)));
        } else {
            all.extend(barrier.map(|before| (before, index, 0)));
        }
    }
    all.sort_unstable_by_key(|&(before, after, delay)| (after, before, Cycle::MAX - delay));
    all.dedup_by_key(|&mut (before, after, _)| (before, after));
    all
}

impl Model<'_> {
    fn add_windows(&mut self, dependences: &[(Index, Index, Cycle)]) {
        let count = self.graph.nodes.len();
        let (mut earliest, mut latest) = (vec![0; count], vec![self.horizon; count]);
        for &(before, after, delay) in dependences {
            earliest[after] = earliest[after].max(earliest[before] + delay);
        }
        for &(before, after, delay) in dependences.iter().rev() {
            latest[before] = latest[before].min(latest[after].saturating_sub(delay));
        }
        for index in 0..count {
            let started: Vec<_> =
                (earliest[index]..latest[index]).map(|cycle| self.flag(self.known[index] <= cycle)).collect();
            self.program.rows.extend(started.windows(2).map(|pair| (pair[0] - pair[1]).leq(0)));
            self.windows.push(Window { earliest: earliest[index], started });
        }
    }

    /// A new variable, with its value in the known order.
    fn flag(&mut self, initial: bool) -> Variable {
        self.program.variables.add(variable().binary().initial(u8::from(initial)))
    }

    fn at_most(&mut self, sum: Expression, limit: i32) {
        if (&sum).linear_coefficients().next().is_some() {
            self.program.rows.push(sum.leq(limit));
        }
    }

    /// Whether a node has started by the end of a cycle.
    fn started(&self, index: Index, cycle: Cycle) -> Expression {
        let window = &self.windows[index];
        let Some(offset) = cycle.checked_sub(window.earliest) else { return 0.into() };
        window.started.get(offset as usize).map_or(1.into(), |&started| started.into())
    }

    /// Whether it starts within the `span` cycles that end with this one.
    fn starts_within(&self, index: Index, cycle: Cycle, span: Cycle) -> Expression {
        self.started(index, cycle) - cycle.checked_sub(span).map_or(0.into(), |before| self.started(index, before))
    }

    /// The nodes that are code.
    fn timed(&self) -> Vec<(Index, Timing)> {
        self.graph.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.timing?))).collect()
    }

    fn limit_issue(&mut self, cycle: Cycle) {
        let timed = self.timed();
        self.at_most(
            timed.iter().map(|&(index, _)| self.starts_within(index, cycle, 1)).sum(),
            self.graph.core.width as i32,
        );
        for ports in timed.iter().map(|(_, timing)| timing.ports).collect::<BTreeSet<_>>() {
            let confined = timed.iter().filter(|(_, timing)| timing.ports & !ports == 0);
            let holders = confined.map(|&(index, timing)| self.starts_within(index, cycle, timing.hold)).sum();
            self.at_most(holders, ports.count_ones() as i32);
        }
    }

    fn finish_in_order(&mut self) {
        let timed = self.timed();
        // For each latency and cycle, whether an instruction with that latency starts then.
        let mut used: Vec<(Cycle, Cycle, Variable)> = Vec::new();
        for latency in timed.iter().map(|(_, timing)| timing.latency).collect::<BTreeSet<_>>() {
            let members: Vec<_> =
                timed.iter().filter(|(_, timing)| timing.latency == latency).map(|node| node.0).collect();
            for cycle in 0..=self.horizon {
                let any = self.flag(members.iter().any(|&index| self.known[index] == cycle));
                members.iter().for_each(|&index| self.at_most(self.starts_within(index, cycle, 1) - any, 0));
                let overtakers =
                    used.iter().filter(|&&(short, later, _)| later > cycle && later + short < cycle + latency);
                self.program.rows.extend(overtakers.map(|&(.., other)| (any + other).leq(1)));
                used.push((latency, cycle, any));
            }
        }
    }

    fn limit_registers(&mut self, demand: &Demand, cycle: Cycle) {
        for (class, room) in demand.room_at_start().into_iter().enumerate() {
            let ranges: Vec<_> = demand.ranges().iter().filter(|range| range.class == class).collect();
            if ranges.iter().filter(|range| range.definer.is_some()).map(|range| range.size).sum::<i32>() <= room {
                continue;
            }
            // By how many the live values outnumber those at the start.
            let mut growth = Expression::from(0);
            for range in ranges {
                growth += range.definer.map_or(0.into(), |definer| self.started(definer, cycle) * range.size);
                if !demand.outlives(range) {
                    let is_dead = self.flag(range.users.iter().all(|&user| self.known[user] <= cycle));
                    range.users.iter().for_each(|&user| self.at_most(is_dead - self.started(user, cycle), 0));
                    growth -= is_dead * range.size;
                }
            }
            self.at_most(growth, room);
        }
    }
}
