//! The tree from which a program is built, and how it shrinks.

use quickcheck::{Arbitrary, Gen};

use crate::Dice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A few instructions in a line.
    Simple,
    /// Runs one of its bodies, of which it has two or more.
    Choice,
    /// Runs its body a bounded number of times.
    Loop,
    /// A bounded cycle of two bodies, entered at either: irreducible flow.
    Tangle,
    /// Leaves the function or the loop, on some condition.
    Exit,
    /// A function with this body, and a call of it.
    Function,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub shape: Shape,
    /// Makes all the statement's choices, so that dropping one statement leaves the others much as they were.
    pub seed: u64,
    /// How many arguments, loop-carried values or the like it has. It shrinks to zero.
    pub amount: u8,
    pub bodies: Vec<Vec<Statement>>,
}

/// Bounds the steps that nested loops take.
const MAX_DEPTH: u32 = 3;

impl Statement {
    /// A function of up to `Gen::size` statements.
    pub fn arbitrary(source: &mut Gen) -> Self {
        // The generator favours a few edge values of one integer, so one would repeat programs.
        let mut dice = Dice::keyed([(); 4].map(|()| u64::arbitrary(source)));
        let count = 1 + dice.below(source.size().max(1) as u64);
        Self::with_shape(&mut dice, Shape::Function, count, 0)
    }

    fn with_shape(dice: &mut Dice, shape: Shape, count: u64, depth: u32) -> Self {
        let bodies = match shape {
            Shape::Simple | Shape::Exit => 0,
            Shape::Loop | Shape::Function => 1,
            Shape::Tangle => 2,
            Shape::Choice => dice.choose(&[2, 2, 2, 3, 5]),
        };
        let body = |dice: &mut Dice| {
            let (mut left, mut body) = ((count + dice.below(bodies)) / bodies, Vec::new());
            while left > 0 {
                let nests = [Shape::Choice, Shape::Choice, Shape::Loop, Shape::Loop, Shape::Tangle, Shape::Function];
                let (shape, inner) = match dice.below(20) {
                    0..5 if depth < MAX_DEPTH => (dice.choose(&nests), dice.below(left.min(7))),
                    5 => (Shape::Exit, 0),
                    _ => (Shape::Simple, 0),
                };
                body.push(Self::with_shape(dice, shape, inner, depth + 1));
                left -= 1 + inner;
            }
            body
        };
        let bodies = (0..bodies).map(|_| body(dice)).collect();
        Self { shape, seed: dice.word(), amount: dice.choose(&[0, 1, 1, 2, 2, 3, 3, 4, 6, 12]), bodies }
    }

    pub fn dice(&self) -> Dice {
        Dice::new(self.seed)
    }

    /// Every smaller statement that one change gives, the boldest changes first.
    pub fn shrinks(&self) -> Vec<Self> {
        let mut smaller = Vec::new();
        let mut splice = |which: usize, range: std::ops::Range<usize>, replacement: Vec<Self>| {
            let mut copy = self.clone();
            copy.bodies[which].splice(range, replacement);
            smaller.push(copy);
        };
        for (which, body) in self.bodies.iter().enumerate() {
            let lengths = std::iter::successors(Some(body.len()), |&length| (length > 1).then_some(length / 2));
            for length in lengths.filter(|&length| length > 0) {
                for start in (0..=body.len() - length).rev().step_by(length) {
                    splice(which, start..start + length, Vec::new());
                }
            }
            for (index, statement) in body.iter().enumerate() {
                statement.bodies.iter().for_each(|inner| splice(which, index..index + 1, inner.clone()));
                statement.shrinks().into_iter().for_each(|inner| splice(which, index..index + 1, vec![inner]));
            }
        }
        if self.shape == Shape::Choice && self.bodies.len() > 2 {
            smaller.extend((0..self.bodies.len()).map(|dropped| {
                let mut copy = self.clone();
                copy.bodies.remove(dropped);
                copy
            }));
        }
        smaller.extend((0..self.amount).map(|amount| Self { amount, ..self.clone() }));
        smaller
    }
}
