//! Scalars of illegal types, as the integer registers that hold them.
//!
//! The canonical form is zero-extended, low word first, except that RV64 keeps 32 bits sign-extended, as the psABI and
//! the W instructions do. A float that no register holds is kept as its bits.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::typed::{Calc, Op};
use smallvec::smallvec;

use super::wide;
use crate::facts::{Facts, mask};
use crate::graph::{Graph, Ids, Kind, Lowered, Node};

/// The registers of a scalar, if its rewrites have come that far.
fn known_parts(graph: &mut Graph, id: Id) -> Option<Ids> {
    if graph.target().holds(graph.ty(id)) {
        return Some(smallvec![id]);
    }
    if let Some(value) = graph.constant(id) {
        let starts = (0..graph.bits(id)).step_by(graph.xlen() as usize);
        let words = starts.map(|start| graph.word(value >> start)).collect();
        return Some(canonical(graph, words, graph.bits(id)));
    }
    let definition = graph.definition(id);
    (definition.kind == Kind::Parts).then(|| definition.args.clone())
}

/// The registers of a scalar, in canonical form.
pub fn parts(graph: &mut Graph, id: Id) -> Ids {
    known_parts(graph, id).unwrap_or_else(|| {
        let count = graph.bits(id).div_ceil(graph.xlen());
        (0..count).map(|index| graph.add(Kind::Part(index), graph.word_type(), &[id])).collect()
    })
}

/// The registers of an integer, with the top one extended to a whole word.
pub fn extended(graph: &mut Graph, id: Id, signed: bool) -> Ids {
    let (parts, width) = (parts(graph, id), graph.bits(id));
    if signed == (width == 32) { parts } else { extend_top(graph, parts, width, signed) }
}

fn canonical(graph: &mut Graph, limbs: Ids, width: u32) -> Ids {
    extend_top(graph, limbs, width, width == 32)
}

fn extend_top(graph: &mut Graph, mut limbs: Ids, width: u32, signed: bool) -> Ids {
    let (top, bits) = (limbs.len() - 1, (width - 1) % graph.xlen() + 1);
    if bits == graph.xlen() {
        return limbs;
    }
    let facts = graph.class(limbs[top]).facts;
    if signed && facts.signs <= 64 - bits {
        limbs[top] = graph.with_constant(Calc::SExtLow, limbs[top], bits.into());
    } else if !signed && facts.maybe() > mask(bits) {
        limbs[top] = graph.with_constant(Calc::And, limbs[top], mask(bits) as i64);
    }
    limbs
}

/// A scalar from registers whose excess bits may hold anything.
pub fn from_limbs(graph: &mut Graph, limbs: Ids, ty: &Type) -> Id {
    if graph.target().holds(ty) {
        return limbs[0];
    }
    let limbs = canonical(graph, limbs, ty.bits().expect("a scalar has a width"));
    graph.add(Kind::Parts, ty.clone(), &limbs)
}

pub fn from_register(graph: &mut Graph, register: Id, ty: &Type) -> Id {
    from_limbs(graph, smallvec![register], ty)
}

/// The rules that lower a node with an illegal type or operand.
pub fn lower(graph: &mut Graph, node: &Node) -> Lowered {
    let (width, xlen) = (node.ty.bits()?, graph.xlen());
    let (count, per_limb) = (width.div_ceil(xlen), (64 / xlen) as usize);
    let (rule, limbs) = match node.kind {
        Kind::Part(index) => return Some(("legal-part", known_parts(graph, node.args[0])?[index as usize])),
        Kind::Phi(phi) => {
            let limb = |index: u32| {
                let limb =
                    graph.map_phi(phi, graph.word_type(), |graph, operand| parts(graph, operand)[index as usize]);
                match width - index * xlen {
                    bits if bits >= xlen => {}
                    _ if width == 32 => graph.learn(limb, Facts::of_type(&node.ty)),
                    bits => graph.learn(limb, Facts::at_most(mask(bits))),
                }
                limb
            };
            ("legal-phi", (0..count).map(limb).collect())
        }
        Kind::Op(Op::Zero | Op::Undef) if graph.target().holds(&node.ty) => {
            return Some(("legal-zero", graph.int(node.ty.clone(), 0)));
        }
        Kind::Op(Op::Zero | Op::Undef) => ("legal-zero", (0..count).map(|_| graph.word(0)).collect()),
        Kind::Op(Op::Join) => {
            ("legal-join", node.args.iter().flat_map(|&limb| parts(graph, limb)).take(count as usize).collect())
        }
        Kind::Op(Op::Limb(index)) => {
            let words = parts(graph, node.args[0]).into_iter().chain([graph.word(0)]);
            ("legal-limb", words.skip(index as usize * per_limb).take(per_limb).collect())
        }
        Kind::Op(Op::Calc(calc)) => ("legal-operation", operation(graph, calc.unflagged(), &node.args, &node.ty)?),
        _ => return None,
    };
    Some((rule, from_limbs(graph, limbs, &node.ty)))
}

/// The result's registers. Excess bits may hold anything.
fn operation(graph: &mut Graph, calc: Calc, args: &[Id], ty: &Type) -> Option<Ids> {
    use Calc::*;
    let (width, operand, target, xlen) = (ty.bits()?, graph.ty(args[0]).clone(), graph.target(), graph.xlen());
    let signed = matches!(calc, SDiv | SRem | AShr | Slt | Sle | SMin | SMax | SExt | SToF);
    let word_form =
        [(Shl, ShlW), (LShr, LShrW), (AShr, AShrW), (SDiv, SDivW), (UDiv, UDivW), (SRem, SRemW), (URem, URemW)];
    // Plain shifts by constants combine with more rules, and selection finds the W forms again.
    let plain_shift = matches!(calc, Shl | AShr) && graph.constant(args[1]).is_some();
    let calc = word_form
        .iter()
        .find(|form| form.0 == calc && (width, xlen) == (32, 64) && !plain_shift)
        .map_or(calc, |form| form.1);
    let mut operands: Vec<Ids> = Vec::new();
    for (index, &arg) in args.iter().enumerate() {
        let is_amount = calc == AShr && index == 1;
        let extend = (signed && !is_amount) || matches!(calc, ZExt | UToF);
        operands.push(if extend { extended(graph, arg, signed) } else { parts(graph, arg) });
    }
    let (a, b) = (&operands[0], &operands[operands.len() - 1]);
    let single = |graph: &mut Graph, calc: Calc, ty: &Type| {
        let mut args: Ids = operands.iter().map(|parts| parts[0]).collect();
        graph.order_operands(calc, &mut args);
        smallvec![graph.add(calc, super::register_type(ty, target), &args)]
    };
    Some(match calc {
        Trunc | ZExt | SExt => {
            let top = a[a.len() - 1];
            let fill = if signed && (a.len() as u32) * xlen < width {
                graph.with_constant(AShr, top, i64::from(xlen) - 1)
            } else {
                graph.word(0)
            };
            a.iter().copied().chain(std::iter::repeat(fill)).take(width.div_ceil(xlen) as usize).collect()
        }
        Bitcast if *ty == Type::F32 && target.holds(ty) => single(graph, WordToSingle, ty),
        Bitcast if operand == Type::F32 && target.holds(&operand) => single(graph, SingleToWord, ty),
        Bitcast if *ty == Type::F64 && target.holds(ty) => smallvec![graph.add(WordsToDouble, Type::F64, a)],
        Bitcast if operand == Type::F64 && target.holds(&operand) => {
            [DoubleLow, DoubleHigh].into_iter().map(|half| graph.word_op(half, a)).collect()
        }
        FConvert if operand == Type::F16 => single(graph, HalfToSingle, ty),
        FConvert => single(graph, FloatToHalf, ty),
        Bitcast | Freeze => a.clone(),
        FToS if width == 32 => single(graph, FToSW, ty),
        FToU if width == 32 => single(graph, FToUW, ty),
        FToU if width < xlen => single(graph, FToS, ty),
        Select => {
            // A choice between two unknown truth values is logic.
            let is_logic = width == 1 && args[1..].iter().all(|&arm| graph.constant(arm).is_none());
            let is_masked = is_logic || wide::is_masked(graph, b);
            let limb = |(&then, &otherwise)| {
                if is_masked {
                    wide::blend(graph, a[0], then, otherwise)
                } else {
                    graph.calc(Select, &[a[0], then, otherwise])
                }
            };
            operands[1].iter().zip(b).map(limb).collect()
        }
        FNeg | FAbs | CopySign => {
            let (mut limbs, top, sign) = (a.clone(), a.len() - 1, 1 << ((width - 1) % xlen));
            limbs[top] = if calc == FNeg {
                graph.with_constant(Xor, a[top], sign)
            } else {
                graph.with_constant(And, a[top], !sign)
            };
            if calc == CopySign {
                let sign = graph.with_constant(And, b[top], sign);
                limbs[top] = graph.word_op(Or, &[limbs[top], sign]);
            }
            limbs
        }
        _ if a.len() == 1 && (width <= xlen || ty.is_float()) => single(graph, calc, ty),
        _ => wide::operation(graph, calc, a, b)?,
    })
}
