//! Where values compete for registers.

use super::graph::Form;
use crate::layout::{Point, Points, STEP};
use crate::problem::Problem;

/// A set of points, which tells in constant time whether a stretch meets it.
pub struct Marks {
    /// How many of the earlier points are marked.
    before: Vec<u32>,
}

impl Marks {
    pub fn new(count: usize, is_marked: impl Fn(Point) -> bool) -> Self {
        let mut before = vec![0; count + 1];
        (0..count).for_each(|point| before[point + 1] = before[point] + u32::from(is_marked(point)));
        Self { before }
    }

    pub fn contains(&self, point: Point) -> bool {
        self.meets(&(point..point + 1))
    }

    pub fn meets(&self, points: &Points) -> bool {
        self.before[points.start] != self.before[points.end]
    }

    pub fn first_in(&self, points: &Points) -> Option<Point> {
        self.meets(points).then(|| self.before.partition_point(|&count| count <= self.before[points.start]) - 1)
    }

    pub fn last_in(&self, points: &Points) -> Option<Point> {
        self.meets(points).then(|| self.before.partition_point(|&count| count < self.before[points.end]) - 1)
    }
}

/// Past this many live values nearly all are in memory, and the capacity rows would grow with the square of the function.
const CROWD: usize = 160;

pub struct Pressure {
    /// More values are live than fit without a save.
    pub tight: Marks,
    /// Tight points across an instruction with clobbers.
    pub clobbered: Marks,
    /// Those of them at which no volatile value survives.
    pub wiped: Marks,
    /// The other clobbered points, and those at which an instruction takes a callee-saved register for itself.
    pub irregular: Marks,
    pub crowded: Marks,
    /// The sum of the live values over the crowded instructions.
    pub crowding: usize,
}

impl Pressure {
    pub fn new(problem: &Problem, form: Form) -> Self {
        let count = problem.layout.point_count();
        let mut live = vec![0isize; count + 1];
        for points in problem.live.ranges.values().map(|range| range.free_points()) {
            live[points.start] += 1;
            live[points.end] -= 1;
        }
        (1..count).for_each(|point| live[point] += live[point - 1]);
        let tight = Marks::new(count, |point| live[point] as usize > problem.unsaved_room(point));
        let is_call = |point: Point| problem.blocked.clobbering[point] && tight.contains(point);
        let wiped = Marks::new(count, |point| is_call(point) && problem.unsaved_room(point) == 0);
        let clobbered =
            Marks::new(count, |point| if form == Form::Relaxed { wiped.contains(point) } else { is_call(point) });
        let irregular = Marks::new(count, |point| {
            clobbered.contains(point) != wiped.contains(point) || problem.forced_saves(point) > 0
        });
        let crowded = Marks::new(count, |point| live[point] as usize > CROWD);
        let crowding =
            (0..count).step_by(STEP).filter(|&point| crowded.contains(point)).map(|point| live[point] as usize).sum();
        Self { tight, clobbered, wiped, irregular, crowded, crowding }
    }
}
