//! List scheduling under several priorities, of which the one that the core finishes first is kept.

use eggress_ir::target::{Timing, Unit};

use super::graph::{Graph, Index, Node, WINDOW};
use super::pipeline::{Cycle, Pipeline};
use super::pressure::{Counts, Demand, Pressure};
use super::setting::Setting;

/// What counts against taking an instruction next. Ties go to the old order.
#[derive(Clone, Copy)]
struct Priority {
    /// For each cycle until it can start.
    wait: i32,
    /// For each cycle of its height, in its favour.
    height: i32,
    /// For each cycle of its latency, which shorter instructions behind it must wait for on an in-order core.
    latency: i32,
    /// For each register that it takes.
    growth: i32,
    /// For each instruction that it passes.
    distance: i32,
}

const PRIORITIES: [Priority; 10] = [
    Priority { wait: 1000, height: 0, latency: 0, growth: 0, distance: 0 },
    Priority { wait: 1000, height: 4, latency: 0, growth: 1, distance: 0 },
    Priority { wait: 1000, height: 4, latency: 40, growth: 1, distance: 0 },
    Priority { wait: 1000, height: 4, latency: 0, growth: 40, distance: 0 },
    Priority { wait: 1000, height: 0, latency: 40, growth: 10, distance: 1 },
    Priority { wait: 12, height: 8, latency: 0, growth: 1, distance: 0 },
    Priority { wait: 32, height: 4, latency: 8, growth: 8, distance: 1 },
    Priority { wait: 1000, height: 4, latency: -8, growth: 4, distance: 2 },
    Priority { wait: 16, height: 2, latency: 0, growth: 8, distance: 4 },
    Priority { wait: 64, height: 8, latency: 24, growth: 0, distance: 0 },
];

/// An order in the making.
#[derive(Clone)]
struct Attempt<'g> {
    graph: &'g Graph<'g>,
    pipeline: Pipeline,
    setting: Option<Setting>,
    pressure: Option<Pressure<'g>>,
    order: Vec<Index>,
    starts: Vec<Option<Cycle>>,
    /// The same, but one that is no code starts with the code before it.
    issued: Vec<Cycle>,
    /// How many predecessors of each node are still to be taken.
    waiting: Vec<u32>,
    /// The nodes that are not taken, from the first of them to `unseen`.
    window: Vec<Index>,
    unseen: Index,
}

impl<'g> Attempt<'g> {
    fn new(graph: &'g Graph, demand: Option<&'g Demand>) -> Self {
        let mut attempt = Self {
            graph,
            pipeline: Pipeline::new(graph.core),
            setting: None,
            pressure: demand.map(Pressure::new),
            order: Vec::with_capacity(graph.nodes.len()),
            starts: vec![None; graph.nodes.len()],
            issued: vec![0; graph.nodes.len()],
            waiting: graph.nodes.iter().map(|node| node.predecessor_count).collect(),
            window: Vec::new(),
            unseen: 0,
        };
        attempt.fill_window();
        attempt
    }

    /// A barrier has the window to itself.
    fn fill_window(&mut self) {
        let nodes = &self.graph.nodes;
        while self.unseen < nodes.len()
            && self.window.first().is_none_or(|&first| {
                !nodes[first].is_barrier && !nodes[self.unseen].is_barrier && self.unseen - first < WINDOW
            })
        {
            self.window.push(self.unseen);
            self.unseen += 1;
        }
    }

    fn inputs_ready(&self, node: &Node) -> Cycle {
        node.inputs.iter().filter_map(|&(input, delay)| Some(self.starts[input]? + delay)).max().unwrap_or(0)
    }

    /// Takes the node at this place in the window.
    fn take(&mut self, place: usize) {
        let index = self.window.remove(place);
        let node = &self.graph.nodes[index];
        if let Some(pressure) = &mut self.pressure {
            pressure.take(index, &self.window[..place], |user| self.starts.get(user).is_some_and(Option::is_some));
        }
        let mut start = self.inputs_ready(node);
        if let Some(timing) = node.timing {
            let (simple, mut ready) = (self.graph.core.timing(Unit::Alu), 0);
            if let Some((setting, changes)) = node.setting.map(|setting| setting.after(self.setting)) {
                self.setting = Some(setting);
                ready = if changes { self.pipeline.start(Timing { latency: 1, ..simple }, 0) + 1 } else { 0 };
            }
            for rest in (0..node.lead).rev() {
                let is_late = if rest == 0 { timing == simple } else { true } && simple.reads_late;
                ready = self.pipeline.start(simple, ready) + simple.latency - if is_late { simple.bypass } else { 0 };
            }
            start = self.pipeline.start(timing, ready.max(start));
        }
        (self.starts[index], self.issued[index]) = (Some(start), self.pipeline.cycle);
        node.successors.iter().for_each(|&next| self.waiting[next] -= 1);
        self.order.push(index);
        self.fill_window();
    }

    /// The places in the window that can be taken next, each with what counts against it.
    fn choices(&self, priority: Priority) -> impl Iterator<Item = (i32, usize)> {
        let mut room: Counts = [i32::MAX; _];
        self.window.iter().enumerate().filter_map(move |(place, &index)| {
            let passed_room = room;
            if let Some(pressure) = &self.pressure {
                room.iter_mut().zip(pressure.room_before(index)).for_each(|(least, here)| *least = here.min(*least));
            }
            if self.waiting[index] > 0 {
                return None;
            }
            let growth = self.pressure.as_ref().map(|pressure| pressure.growth(index)).unwrap_or_default();
            if growth.iter().zip(passed_room).any(|(&growth, room)| growth > room.max(0)) {
                return None;
            }
            let node = &self.graph.nodes[index];
            let timing = node.timing.unwrap_or(self.graph.core.timing(Unit::Alu));
            let resets = node.setting.is_some_and(|setting| setting.after(self.setting).1);
            let start = self
                .pipeline
                .earliest(timing, self.inputs_ready(node).max(if resets { self.pipeline.finish + 1 } else { 0 }));
            let against = priority.wait * (start - self.pipeline.cycle).min(1 << 12) as i32
                - priority.height * node.height.min(1 << 20) as i32
                + priority.latency * timing.latency as i32
                + priority.growth * growth.iter().sum::<i32>()
                + priority.distance * place as i32;
            Some((against, place))
        })
    }

    /// Without a priority, the rest keep their old order.
    fn complete(mut self, priority: Option<Priority>) -> Self {
        while !self.window.is_empty() {
            let best = priority.filter(|_| self.window.len() > 1).and_then(|priority| self.choices(priority).min());
            self.take(best.map_or(0, |(_, place)| place));
        }
        self
    }

    /// Of two orders that take equally long, the one that moves less is the better.
    fn cost(&self) -> (u32, usize) {
        let moved = self.order.iter().enumerate().map(|(new, &old)| new.abs_diff(old)).sum();
        (self.pipeline.slots() + self.pipeline.finish, moved)
    }
}

/// In a good order, the cycle at which one node starts, and that at which the last has.
pub fn estimate(graph: &Graph, node: Index) -> (f64, f64) {
    let attempts = PRIORITIES[..3].iter().map(|&priority| Attempt::new(graph, None).complete(Some(priority)));
    let best = attempts.min_by_key(Attempt::cost).expect("there are priorities");
    (best.starts[node].unwrap_or(0).into(), f64::from(best.pipeline.slots()) / f64::from(graph.core.width))
}

/// The cycles of a good order.
pub fn cycles(graph: &Graph, demand: &Demand) -> f64 {
    let attempts = PRIORITIES[..3].iter().map(|&priority| Attempt::new(graph, Some(demand)).complete(Some(priority)));
    let slots = attempts.map(|attempt| attempt.pipeline.slots()).min().expect("there are priorities");
    f64::from(slots) / f64::from(graph.core.width)
}

/// The order that comes nearest to starting each node in the cycle given, and the cycles in which they then do start.
pub fn follow(graph: &Graph, demand: &Demand, wanted: impl Fn(Index) -> Cycle) -> (Vec<Index>, Vec<Cycle>) {
    // Within a cycle, those go first that would otherwise wait for a longer one, or find their port taken.
    let rank = |index: Index| {
        let timing = graph.nodes[index].timing.unwrap_or_default();
        (wanted(index), if graph.core.in_order { timing.latency } else { 0 }, timing.ports.count_ones())
    };
    let mut attempt = Attempt::new(graph, Some(demand));
    while !attempt.window.is_empty() {
        let places = attempt.choices(PRIORITIES[0]).map(|(_, place)| place);
        let place = places.min_by_key(|&place| rank(attempt.window[place]));
        attempt.take(place.expect("the first in the window can always be taken"));
    }
    (attempt.order, attempt.issued)
}

/// How many of the best choices at each step are played out to the end, when there is work to spare.
const BRANCHES: usize = 3;

/// The best order that is found. `work` bounds how many nodes may be placed in playing choices out.
pub fn best_order(graph: &Graph, demand: Option<&Demand>, mut work: usize) -> Vec<Index> {
    let mut prefix = Attempt::new(graph, demand);
    let attempts = PRIORITIES.iter().map(|&priority| (prefix.clone().complete(Some(priority)), priority));
    let (mut best, priority) = attempts.min_by_key(|(attempt, _)| attempt.cost()).expect("there are priorities");
    while work > 0 && !prefix.window.is_empty() {
        let mut choices: Vec<_> = prefix.choices(priority).collect();
        choices.sort_unstable();
        let planned = |best: &Attempt, place: usize| prefix.window[place] == best.order[prefix.order.len()];
        for &(_, place) in choices.iter().take(BRANCHES) {
            let needed = graph.nodes.len() - prefix.order.len();
            if !planned(&best, place) && work >= needed {
                work -= needed;
                let mut other = prefix.clone();
                other.take(place);
                best = std::cmp::min_by_key(best, other.complete(Some(priority)), Attempt::cost);
            }
        }
        let next = (0..prefix.window.len()).find(|&place| planned(&best, place));
        prefix.take(next.expect("the best order continues the prefix"));
    }
    std::cmp::min_by_key(Attempt::new(graph, demand).complete(None), best, Attempt::cost).order
}
