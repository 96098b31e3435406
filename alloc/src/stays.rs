//! Where one live range is in a register.

use smallvec::SmallVec;

use crate::layout::{Point, Points};

/// A stretch that a value spends in one bank or one register. It starts with its range, or at a read point.
#[derive(Clone)]
pub struct Stay<T> {
    pub points: Points,
    pub place: T,
}

/// Disjoint stays, in order. Those that touch differ in their place.
#[derive(Clone)]
pub struct Stays<T>(SmallVec<[Stay<T>; 1]>);

impl<T> Default for Stays<T> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T> std::ops::Deref for Stays<T> {
    type Target = [Stay<T>];

    fn deref(&self) -> &[Stay<T>] {
        &self.0
    }
}

impl<T: Copy + Eq> Stays<T> {
    /// Appends a stay.
    pub fn push(&mut self, points: Points, place: T) {
        match self.0.last_mut() {
            Some(last) if (last.points.end, last.place) == (points.start, place) => last.points.end = points.end,
            _ => self.0.push(Stay { points, place }),
        }
    }

    pub fn position(&self, point: Point) -> Option<usize> {
        let index = self.partition_point(|stay| stay.points.end <= point);
        self.get(index).is_some_and(|stay| stay.points.start <= point).then_some(index)
    }

    pub fn at(&self, point: Point) -> Option<T> {
        self.position(point).map(|index| self[index].place)
    }
}
