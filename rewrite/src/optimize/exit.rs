//! The tests that end a loop after a number of trips that is known on entry.

use cranelift_entity::SecondaryMap;
use eggress_ir::typed::{Calc, Op};
use eggress_ir::{Block, Value};

use super::affine::{Affine, Evolution, Linear};
use crate::facts::Facts;

/// No loop runs this often: it would take years. A counter that misses its bound gets no further than this,
/// which on RV32 is everywhere.
const MAX_TRIPS: u128 = 1 << 56;

/// An exit that is taken on the first trip on which `counter` equals `bound`, or would be but for `clamp`.
pub struct Exit {
    pub block: Block,
    pub counter: Value,
    bound: Linear,
    /// The test is `<`, so the bound counts only if it is not below the start.
    clamp: Option<Calc>,
    /// The test sees only the low 32 bits of the counter, through this value.
    pub truncated: Option<Value>,
    /// The test that gives the branch's condition.
    pub test: Calc,
    /// On no trip is the counter further than this from where it would end the loop, in either direction.
    pub reach: u128,
}

impl Exit {
    /// How far the counter goes before the exit is taken.
    pub fn distance(&self, evolution: &mut Evolution) -> Linear {
        let Affine { base: start, stride, .. } = evolution.forms[&self.counter].clone();
        if let Some(clamp) = self.clamp {
            let ends = [evolution.materialize(&start), evolution.materialize(&self.bound)];
            return Linear::of(evolution.make(clamp, &ends)).plus(-1, &start);
        }
        let distance = self.bound.plus(-1, &start);
        if self.truncated.is_none() {
            return distance;
        }
        // The low halves first agree after less than 2^32 steps, which are of 1 or -1.
        let signed = |linear: &Linear| Linear::default().plus(stride.constant, linear);
        let operands = [signed(&distance), Linear::constant(u32::MAX.into())].map(|sum| evolution.materialize(&sum));
        signed(&Linear::of(evolution.make(Calc::And, &operands)))
    }
}

/// The test that ends `block`, if it leaves the loop when a counter reaches an invariant.
pub fn find_exit(
    evolution: &mut Evolution,
    block: Block,
    counts: &SecondaryMap<Value, u32>,
    facts: &SecondaryMap<Value, Facts>,
) -> Option<Exit> {
    let data = &evolution.function.blocks[block];
    let condition = Some(data.terminator()).filter(|inst| inst.op == Op::Branch)?.args[0];
    let stays = [0, 1].map(|edge| evolution.flow.loops.contains(evolution.header, data.edges[edge].target));
    let (calc, &[a, b]) = evolution.calc(condition).filter(|_| counts[condition] == 1 && stays[0] != stays[1])? else {
        return None;
    };
    // The test of equality that leaves the loop when its operands are equal.
    let test = if stays[0] { Calc::Ne } else { Calc::Eq };
    if calc == test
        && let Some(exit) = truncated_exit(evolution, block, test, [a, b], counts)
    {
        return Some(exit);
    }
    let (counter, other) = if evolution.forms.contains_key(&a) { (a, b) } else { (b, a) };
    let (form, narrow) = (evolution.forms.get(&counter)?.clone(), evolution.width(counter)? < evolution.xlen());
    let mut bound = evolution.invariant(other, form.unsigned)?;
    let clamp = match calc {
        _ if calc == test => None,
        Calc::Slt | Calc::Sle | Calc::Ult | Calc::Ule => {
            let signed = matches!(calc, Calc::Slt | Calc::Sle);
            // As the condition for going on: is the counter below the bound or above it, and may it equal it?
            let (below, inclusive) = ((counter == a) == stays[0], matches!(calc, Calc::Sle | Calc::Ule) == stays[0]);
            // Any other stride could step over the bound.
            let meets_bound = form.stride == Linear::constant(if below { 1 } else { -1 });
            // The extension must keep the order that the test sees.
            let keeps_order = !narrow || signed != form.unsigned;
            // A word may have no value past its bound.
            if !meets_bound || !keeps_order || (inclusive && !narrow) {
                return None;
            }
            bound = bound.plus(i64::from(inclusive), &form.stride);
            Some(
                [[Calc::UMin, Calc::UMax], [Calc::SMin, Calc::SMax]][usize::from(signed || narrow)][usize::from(below)],
            )
        }
        _ => return None,
    };
    let gap = magnitude(&form.base, facts).saturating_add(magnitude(&bound, facts));
    let reach = match clamp {
        // It stays within its type, or is poison, on which the branch may not depend.
        _ if narrow => 1 << evolution.width(counter)?,
        // It stays between the start and the bound.
        Some(Calc::SMin | Calc::SMax) => gap,
        // It may miss the bound, or move away from it.
        _ => gap.saturating_add(magnitude(&form.stride, facts).saturating_mul(MAX_TRIPS)),
    };
    Some(Exit { block, counter, bound, clamp, truncated: None, test, reach })
}

/// The greatest absolute value that a sum can have.
fn magnitude(linear: &Linear, facts: &SecondaryMap<Value, Facts>) -> u128 {
    let term = |&(value, times): &(Value, i64)| {
        let (least, greatest) = facts[value].range();
        u128::from(least.unsigned_abs().max(greatest.unsigned_abs())) * u128::from(times.unsigned_abs())
    };
    linear.terms.iter().map(term).fold(linear.constant.unsigned_abs().into(), u128::saturating_add)
}

/// Clang widens an `int` counter, but often compares its low half with the `int` bound.
fn truncated_exit(
    evolution: &mut Evolution,
    block: Block,
    test: Calc,
    [a, b]: [Value; 2],
    counts: &SecondaryMap<Value, u32>,
) -> Option<Exit> {
    let (truncated, counter, other) = [(a, b), (b, a)].into_iter().find_map(|(narrow, other)| {
        let (Calc::Trunc, &[wide]) = evolution.calc(narrow)? else { return None };
        let by_one = matches!(evolution.forms.get(&wide)?.stride.as_constant()?, 1 | -1);
        (by_one && counts[narrow] == 1 && evolution.width(narrow)? == 32).then_some((narrow, wide, other))
    })?;
    let bound = evolution.invariant(other, false)?;
    Some(Exit { block, counter, bound, clamp: None, truncated: Some(truncated), test, reach: 1 << 32 })
}
