//! What the machine has no instruction for, and what is still better done in line than by a call.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::target::Extension;
use eggress_ir::typed::Calc::{self, *};

use super::wide;
use crate::graph::{Graph, Lowered, Node};

pub fn expand(graph: &mut Graph, calc: Calc, node: &Node) -> Lowered {
    match (calc.unflagged(), &node.args[..]) {
        (FMin | FMax, &[a, b]) => Some(("soft-extremum", extremum(graph, calc, a, b))),
        (Mul, &[a, b]) if !graph.target().has(Extension::M) => {
            let (x, factor) = [(a, b), (b, a)].into_iter().find_map(|(x, other)| Some((x, graph.constant(other)?)))?;
            Some(("soft-multiply", multiply(graph, x, factor)))
        }
        _ => None,
    }
}

/// The minimum or maximum of two floats, by their bits. The library's `fmin` will not do: it need not order the zeros,
/// and it does not ignore a signalling NaN.
fn extremum(graph: &mut Graph, calc: Calc, a: Id, b: Id) -> Id {
    let (ty, width) = (graph.ty(a).clone(), graph.bits(a));
    let &Type::Float(format) = &ty else { unreachable!("vectors have become lanes") };
    let int = Type::Int(width);
    let magnitude_mask = graph.int(int.clone(), i128::MAX >> (128 - width));
    let infinity = graph.int(int.clone(), format.infinity() as i128);
    let [a, b] = [a, b].map(|operand| graph.bitcast(operand, int.clone()));
    let [a_is_nan, b_is_nan] = [a, b].map(|bits| {
        let magnitude = graph.calc(And, &[bits, magnitude_mask]);
        graph.calc(Ult, &[infinity, magnitude])
    });
    // With the magnitudes of negative numbers inverted, floats are in the order of signed integers.
    let [a_key, b_key] = [a, b].map(|bits| {
        let sign = graph.with_constant(AShr, bits, i64::from(width) - 1);
        let flipped = graph.calc(And, &[sign, magnitude_mask]);
        graph.calc(Xor, &[bits, flipped])
    });
    let a_wins = graph.calc(Slt, &if calc == FMin { [a_key, b_key] } else { [b_key, a_key] });
    let winner = wide::blend(graph, a_wins, a, b);
    let a_is_number = wide::blend(graph, b_is_nan, a, winner);
    let nan = graph.int(int, format.quiet_nan() as i128);
    let a_is_missing = wide::blend(graph, b_is_nan, nan, b);
    let result = wide::blend(graph, a_is_nan, a_is_missing, a_is_number);
    graph.bitcast(result, ty)
}

/// Adds a shift of `x` for each run of ones in the factor, and subtracts one where a longer run starts.
fn multiply(graph: &mut Graph, x: Id, factor: i64) -> Id {
    let (mut rest, mut product) = (i128::from(factor), graph.int(graph.ty(x).clone(), 0));
    while rest != 0 && rest.trailing_zeros() < graph.bits(x) {
        let position = rest.trailing_zeros();
        let starts_run = rest >> position & 3 == 3;
        let term = graph.with_constant(Shl, x, position.into());
        product = graph.calc(if starts_run { Sub } else { Add }, &[product, term]);
        rest += if starts_run { 1 } else { -1 } << position;
    }
    product
}

/// The quotient or the remainder for a divisor that is a power of two, as shifts and masks.
pub fn divide_by_power(graph: &mut Graph, calc: Calc, x: Id, divisor: Id) -> Option<Id> {
    let power = graph.constant(divisor).filter(|&divisor| divisor > 1 && divisor.count_ones() == 1)?;
    let (width, shift) = (i64::from(graph.bits(x)), i64::from(power.trailing_zeros()));
    Some(match calc {
        UDiv => graph.with_constant(LShr, x, shift),
        URem => graph.with_constant(And, x, power - 1),
        SDiv | SRem => {
            // A negative dividend first gains the divisor less one, so that the shift rounds towards zero.
            let sign = graph.with_constant(AShr, x, width - 1);
            let bias = graph.with_constant(LShr, sign, width - shift);
            let biased = graph.calc(Add, &[x, bias]);
            if calc == SDiv {
                graph.with_constant(AShr, biased, shift)
            } else {
                let multiple = graph.with_constant(And, biased, -power);
                graph.calc(Sub, &[x, multiple])
            }
        }
        _ => return None,
    })
}
