//! Integers of several limbs.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::typed::Calc::{self, *};
use smallvec::smallvec;

use super::parts::{from_limbs, parts};

use crate::graph::{Graph, Ids, Lowered, Node};

/// Rewrites the operations that are simplest on other typed values: high products, and wide counts and reversals.
pub fn expand(graph: &mut Graph, calc: Calc, node: &Node) -> Lowered {
    let (width, x, xlen) = (node.ty.bits()?, node.args[0], graph.xlen());
    if matches!(calc, MulHs | MulHu) {
        let factors = [x, node.args[1]].map(|factor| graph.resize(factor, (width * 2).max(xlen), calc == MulHs));
        let product = graph.calc(Mul, &factors);
        let high = graph.with_constant(LShr, product, width.into());
        return Some(("wide-high-product", graph.resize(high, width, false)));
    }
    if width <= xlen || !matches!(calc, Clz | Ctz | Popcount | ByteSwap | BitReverse) {
        return None;
    }
    let excess = i64::from(width.next_multiple_of(xlen) - width);
    let mut limbs = parts(graph, x);
    if matches!(calc, ByteSwap | BitReverse) {
        let reversed: Ids = limbs.iter().rev().map(|&limb| graph.calc(calc, &[limb])).collect();
        let whole = from_limbs(graph, reversed, &Type::Int(width.next_multiple_of(xlen)));
        let shifted = graph.with_constant(LShr, whole, excess);
        return Some(("wide-reverse", graph.resize(shifted, width, false)));
    }
    // The limb that decides a count is the last in this order that is not zero.
    if calc == Ctz {
        limbs.reverse();
    }
    let mut count = graph.word(if calc == Popcount { 0 } else { width.into() });
    for (index, &limb) in limbs.iter().enumerate() {
        let own = graph.calc(calc, &[limb]);
        count = if calc == Popcount {
            graph.calc(Add, &[count, own])
        } else {
            let skipped = (limbs.len() - 1 - index) as i64 * i64::from(xlen) - if calc == Clz { excess } else { 0 };
            let (decides, total) = (graph.with_constant(Ne, limb, 0), graph.with_constant(Add, own, skipped));
            blend(graph, decides, total, count)
        };
    }
    Some(("wide-count", graph.resize(count, width, false)))
}

/// Whether choices between such integers are made by masks. Past 64 bits they all are, which covers the many cases in
/// which LLVM finds a way around a branch.
pub fn is_masked(graph: &Graph, limbs: &[Id]) -> bool {
    limbs.len() as u32 * graph.xlen() > 64
}

/// A select between integers, in a form that never becomes a branch.
pub fn blend(graph: &mut Graph, condition: Id, then: Id, otherwise: Id) -> Id {
    if [then, otherwise].iter().any(|&arm| matches!(graph.constant(arm), Some(0 | -1))) {
        return graph.calc(Select, &[condition, then, otherwise]);
    }
    let zero = graph.int(graph.ty(then).clone(), 0);
    let halves = [[condition, then, zero], [condition, zero, otherwise]].map(|args| graph.calc(Select, &args));
    graph.calc(Or, &halves)
}

/// A binary operation on limbs. For a signed one, the top limbs are sign-extended.
pub fn operation(graph: &mut Graph, calc: Calc, a: &[Id], b: &[Id]) -> Option<Ids> {
    let pairwise =
        |graph: &mut Graph, calc| a.iter().zip(b).map(|(&a, &b)| graph.word_op(calc, &[a, b])).collect::<Ids>();
    Some(match calc {
        And | Or | Xor => pairwise(graph, calc),
        Add | Sub => add(graph, calc, a, b),
        Mul => multiply(graph, a, b),
        Shl | LShr | AShr => shift(graph, calc, a, b[0]),
        Eq | Ne => {
            let difference = pairwise(graph, Xor).into_iter().reduce(|a, b| graph.word_op(Or, &[a, b]))?;
            let zero = graph.word(0);
            smallvec![graph.word_op(calc, &[difference, zero])]
        }
        Slt | Sle | Ult | Ule => {
            let mut result = graph.word_op(if matches!(calc, Slt | Ult) { Ult } else { Ule }, &[a[0], b[0]]);
            for index in 1..a.len() {
                let less = if index + 1 == a.len() && matches!(calc, Slt | Sle) { Slt } else { Ult };
                let [equal, less] = [Eq, less].map(|test| graph.word_op(test, &[a[index], b[index]]));
                let is_known = [a, b].iter().any(|limbs| graph.constant(limbs[index]).is_some());
                result = if is_known || is_masked(graph, a) {
                    let tied = graph.word_op(And, &[equal, result]);
                    graph.word_op(Or, &[less, tied])
                } else {
                    graph.word_op(Select, &[equal, result, less])
                };
            }
            smallvec![result]
        }
        _ => return None,
    })
}

fn add(graph: &mut Graph, calc: Calc, a: &[Id], b: &[Id]) -> Ids {
    let with_carry = |graph: &mut Graph, x: Id, y: Id| {
        let result = graph.word_op(calc, &[x, y]);
        (result, graph.word_op(Ult, &if calc == Add { [result, x] } else { [x, y] }))
    };
    let mut carry = None;
    let limb = |(&a, &b)| {
        let (mut result, mut out) = with_carry(graph, a, b);
        if let Some(carry) = carry {
            let (total, second) = with_carry(graph, result, carry);
            (result, out) = (total, graph.word_op(Or, &[out, second]));
        }
        carry = Some(out);
        result
    };
    a.iter().zip(b).map(limb).collect()
}

fn multiply(graph: &mut Graph, a: &[Id], b: &[Id]) -> Ids {
    let is_extension = |graph: &mut Graph, limbs: &[Id]| {
        let sign = graph.with_constant(AShr, limbs[0], i64::from(graph.xlen()) - 1);
        limbs.len() == 2 && graph.find(limbs[1]) == sign
    };
    if is_extension(graph, a) && is_extension(graph, b) {
        return [Mul, MulHs].into_iter().map(|half| graph.word_op(half, &[a[0], b[0]])).collect();
    }
    let mut product: Ids = a.iter().map(|&limb| graph.word_op(Mul, &[limb, b[0]])).collect();
    for (row, &factor) in b.iter().enumerate() {
        // Each row's low halves belong at its own position, and its high halves one limb up.
        for (half, start) in [(Mul, row), (MulHu, row + 1)].into_iter().filter(|&(_, start)| start > 0) {
            let halves: Ids = a[..a.len() - start].iter().map(|&limb| graph.word_op(half, &[limb, factor])).collect();
            let sum = add(graph, Add, &product[start..], &halves);
            product[start..].copy_from_slice(&sum);
        }
    }
    product
}

/// Moves whole limbs by each upper bit of the amount, and then bits by its low ones.
fn shift(graph: &mut Graph, calc: Calc, limbs: &[Id], amount: Id) -> Ids {
    let (count, xlen) = (limbs.len(), i64::from(graph.xlen()));
    let fill = if calc == AShr { graph.with_constant(AShr, limbs[count - 1], xlen - 1) } else { graph.word(0) };
    // In this order, bits move towards the front.
    let mut limbs: Ids = if calc == Shl { limbs.iter().rev().copied().collect() } else { limbs.into() };
    for step in (0..).map(|bit| 1 << bit).take_while(|&step| step < count) {
        let wanted = graph.with_constant(And, amount, step as i64 * xlen);
        for index in 0..count {
            let moved = limbs.get(index + step).copied().unwrap_or(fill);
            limbs[index] = match graph.constant(wanted) {
                Some(0) => limbs[index],
                Some(_) => moved,
                None if is_masked(graph, &limbs) => blend(graph, wanted, moved, limbs[index]),
                None => graph.word_op(Select, &[wanted, moved, limbs[index]]),
            };
        }
    }
    let bits = graph.with_constant(And, amount, xlen - 1);
    let (forward, backward) = if calc == Shl { (Shl, LShr) } else { (LShr, Shl) };
    if graph.constant(bits) != Some(0) {
        let rest = graph.with_constant(Xor, bits, xlen - 1);
        for index in 0..count - 1 {
            // By `xlen - bits` in two steps, since bits may be 0.
            let once = graph.with_constant(backward, limbs[index + 1], 1);
            let halves = [graph.word_op(forward, &[limbs[index], bits]), graph.word_op(backward, &[once, rest])];
            limbs[index] = graph.word_op(Or, &halves);
        }
        limbs[count - 1] = graph.word_op(calc, &[limbs[count - 1], bits]);
    }
    if calc == Shl {
        limbs.reverse();
    }
    limbs
}
