//! Division by a constant, as a theorem about integers.
//!
//! Let `m = reciprocal(d, s)`, so that `m·d = 2^s + e` with `0 ≤ e < d`. If `s = precision(d, n, _)`, then also
//! `e·2^n ≤ 2^s`. It follows that `x·m` lies within `2^s` above `⌊x/d⌋·2^s` for each `x` up to `2^n` (Granlund and
//! Montgomery, 1994). The solver proves that once, for all `d`, `s` and `n`, as [`THEOREM`]. A rule's proof then takes
//! its conclusions as lemmas, and has only linear arithmetic left to do, once for each shift.

use eggress_ir::rule::{Expr, Function};

use super::claim::Evaluator;
use super::guard::{are_equal, difference, exact, is_less, is_power_of_two, product, scaled, sum};
use super::terms::subterms;
use crate::meaning::{Bits, Operator};

/// A `precision` is less than 128.
pub const SHIFT_BITS: u32 = 7;

/// It has no solution even in real numbers. `P` is `2^s`, `N` is `2^n`, and `x = q·d + r`.
pub const THEOREM: &str = "\
(set-logic QF_NRA)
(declare-const d Real) (declare-const m Real) (declare-const e Real) (declare-const P Real)
(declare-const N Real) (declare-const x Real) (declare-const q Real) (declare-const r Real)
(assert (and (<= 1 d) (<= 1 N P) (= (* m d) (+ P e)) (<= 0 e (- d 1)) (<= (* e N) P)))
(assert (and (<= 0 x N) (= x (+ (* q d) r)) (<= 0 r (- d 1))))
(assert (not (and
  (<= (* q P) (* x m) (* (+ q 1) P))
  (=> (< x N) (< (* x m) (* (+ q 1) P)))
  (=> (and (< 0 x) (< 0 e)) (< (* q P) (* x m)))
  (=> (<= x (- N 1)) (<= (+ (* x m) m) (* N m)))
  (<= (* x m) (* N m))
  (< 0 m) (<= m P)
  (=> (<= 2 d) (<= (* 2 m) (+ P 1)))
  (=> (< P (* 2 N d)) (< m (+ (* 2 N) 1))))))
(check-sat)
";

/// Something that holds of the least shift: the one before it was out of range, or left an error that is more than
/// `2^(shift - 1 - bits)`, and yet less than the divisor.
pub fn is_least_shift(divisor: &Bits, bits: &Bits, least: &Bits, shift: &Bits) -> Bits {
    let spare = difference(&difference(shift, bits), &exact(1));
    are_equal(shift, bits) | are_equal(shift, least) | is_less(&scaled(&exact(1), &spare), divisor)
}

impl Evaluator<'_> {
    /// The theorem's conclusions about `m`, which is the result of `expr`, and each division on the left.
    pub fn reciprocal_lemmas(&mut self, expr: &Expr, m: &Bits, d: &Bits, s: &Bits) -> Vec<Bits> {
        let one = exact(1);
        let power = scaled(&one, s);
        let is_at_most = |a: &Bits, b: &Bits| !is_less(b, a);
        let Expr::Apply(_, args) = expr else { return Vec::new() };
        let precision = match &args[1] {
            Expr::Apply(Function::Precision, inner) if inner[0] == args[0] => inner,
            _ => {
                let error = difference(&product(m, d), &power);
                return vec![is_at_most(&exact(0), &error) & is_less(&error, d)];
            }
        };
        let n = self.expression(&precision[1]).bits;
        let limit = scaled(&one, &n);
        let is_tight = is_less(&n, s) & is_less(&scaled(&one, &difference(&difference(s, &n), &one)), d);
        let mut lemmas = vec![
            is_less(&exact(0), m) & is_at_most(m, &power),
            is_at_most(&exact(2), d).implies(&is_at_most(&sum(m, m), &sum(&power, &one))),
            is_tight.implies(&is_at_most(m, &sum(&limit, &limit))),
        ];
        let left: Vec<Bits> =
            self.left.iter().flat_map(|left| left.scalars()).map(|scalar| scalar.bits.clone()).collect();
        for quotient in subterms(&left) {
            let Some(term) = quotient.as_term().filter(|term| term.operator == Operator::UDiv) else { continue };
            let [x, divisor, q] = [&term.args[0], &term.args[1], &quotient].map(|bits| bits.zext(bits.width() + 1));
            let (exceeding, floor) = (product(&x, m), scaled(&q, s));
            let ceiling = sum(&floor, &power);
            // Only a power of two divides 2^s, and so leaves no error.
            let has_error = is_less(&exact(0), &x) & !is_power_of_two(d);
            let mut conclusion = is_at_most(&floor, &exceeding)
                & is_at_most(&exceeding, &ceiling)
                & is_less(&x, &limit).implies(&is_less(&exceeding, &ceiling))
                & has_error.implies(&is_less(&floor, &exceeding));
            if n.number().is_some() {
                let most = scaled(m, &n);
                conclusion = conclusion
                    & is_at_most(&exceeding, &most)
                    & is_less(&x, &limit).implies(&is_at_most(&sum(&exceeding, m), &most));
            }
            lemmas.push((are_equal(&divisor, d) & is_at_most(&x, &limit)).implies(&conclusion));
        }
        lemmas
    }
}
