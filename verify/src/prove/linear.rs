//! Linear arithmetic over the integers, written as SMT-LIB.
//!
//! A [`Number`] is a sum of multiples of *atoms*, the solver's variables. What is not linear becomes a new atom: a
//! choice, the floor of a quotient, or the product of two atoms. Products are multiplied out here, and of each the solver
//! learns only a few linear facts. It may therefore find solutions that are none, but it misses none.

use std::collections::BTreeMap;
use std::fmt::Write;

use hashbrown::HashMap;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, Zero};

use super::solver::Script;

#[derive(Clone, Debug, Default)]
pub struct Number {
    /// The factor of each atom.
    terms: BTreeMap<usize, BigInt>,
    constant: BigInt,
    /// Bounds on the value, both included.
    pub low: BigInt,
    pub high: BigInt,
}

struct Atom {
    low: BigInt,
    high: BigInt,
    /// The condition and the arms, if it is a choice.
    choice: Option<(String, Number, Number)>,
}

#[derive(Default)]
pub struct Linear {
    pub script: Script,
    atoms: Vec<Atom>,
    /// The atom of each expression that has one.
    named: HashMap<String, usize>,
    /// The factors of each product, and its atom.
    products: Vec<(usize, usize, usize)>,
}

pub fn power(exponent: u32) -> BigInt {
    BigInt::one() << exponent
}

fn literal(value: &BigInt) -> String {
    if value.is_negative() { format!("(- {})", -value) } else { value.to_string() }
}

impl From<BigInt> for Number {
    fn from(value: BigInt) -> Self {
        Self { terms: BTreeMap::new(), low: value.clone(), high: value.clone(), constant: value }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let term = |(atom, factor): (_, &BigInt)| {
            if factor.is_one() { format!("a{atom}") } else { format!("(* {} a{atom})", literal(factor)) }
        };
        let constant = (self.terms.is_empty() || !self.constant.is_zero()).then(|| literal(&self.constant));
        match &self.terms.iter().map(term).chain(constant).collect::<Vec<_>>()[..] {
            [only] => f.write_str(only),
            parts => write!(f, "(+ {})", parts.join(" ")),
        }
    }
}

impl Number {
    pub fn plus(&self, other: &Number) -> Number {
        let mut terms = self.terms.clone();
        for (atom, factor) in &other.terms {
            *terms.entry(*atom).or_default() += factor;
        }
        terms.retain(|_, factor| !factor.is_zero());
        Number {
            terms,
            constant: &self.constant + &other.constant,
            low: &self.low + &other.low,
            high: &self.high + &other.high,
        }
    }

    pub fn minus(&self, other: &Number) -> Number {
        self.plus(&other.times(&BigInt::from(-1)))
    }

    pub fn times(&self, factor: &BigInt) -> Number {
        let terms = self.terms.iter().filter(|_| !factor.is_zero()).map(|(atom, old)| (*atom, old * factor)).collect();
        let (a, b) = (&self.low * factor, &self.high * factor);
        Number { terms, constant: &self.constant * factor, low: a.clone().min(b.clone()), high: a.max(b) }
    }

    /// The same number, which is also known to lie within these bounds.
    pub fn within(self, low: BigInt, high: BigInt) -> Number {
        Number { low: self.low.max(low), high: self.high.min(high), ..self }
    }
}

fn bounds_of_product(a: &Number, b: &Number) -> (BigInt, BigInt) {
    let mut corners = [&a.low * &b.low, &a.low * &b.high, &a.high * &b.low, &a.high * &b.high];
    corners.sort();
    let [low, _, _, high] = corners;
    (low, high)
}

impl Linear {
    pub fn line(&mut self, line: std::fmt::Arguments) {
        let _ = writeln!(self.script.text, "{line}");
    }

    fn value(&self, atom: usize) -> Number {
        let Atom { low, high, .. } = &self.atoms[atom];
        Number { terms: [(atom, BigInt::one())].into(), constant: BigInt::ZERO, low: low.clone(), high: high.clone() }
    }

    /// The atom for a key, and whether it is new. Nothing but its bounds is stated yet.
    pub fn atom(&mut self, key: String, low: BigInt, high: BigInt) -> (Number, bool) {
        let (atom, is_new) = (*self.named.entry(key).or_insert(self.atoms.len()), self.atoms.len());
        if atom == is_new {
            self.line(format_args!(
                "(declare-const a{atom} Int) (assert (<= {} a{atom} {}))",
                literal(&low),
                literal(&high)
            ));
            self.atoms.push(Atom { low, high, choice: None });
        }
        (self.value(atom), atom == is_new)
    }

    /// An atom that equals an expression.
    pub fn equal_to(&mut self, expression: String, low: BigInt, high: BigInt) -> (Number, bool) {
        let (atom, is_new) = self.atom(expression.clone(), low, high);
        if is_new {
            self.line(format_args!("(assert (= {atom} {expression}))"));
        }
        (atom, is_new)
    }

    pub fn choose(&mut self, condition: &str, then: &Number, otherwise: &Number) -> Number {
        let (low, high) = ((&then.low).min(&otherwise.low).clone(), (&then.high).max(&otherwise.high).clone());
        let (atom, is_new) = self.equal_to(format!("(ite {condition} {then} {otherwise})"), low, high);
        if let Some(last) = self.atoms.last_mut().filter(|_| is_new) {
            last.choice = Some((condition.into(), then.clone(), otherwise.clone()));
        }
        atom
    }

    /// The quotient by a positive number, rounded down.
    pub fn floor(&mut self, number: &Number, divisor: &BigInt) -> Number {
        let (low, high) = (number.low.div_floor(divisor), number.high.div_floor(divisor));
        if low == high {
            return low.into();
        }
        // Multiples of the divisor come out whole, so that equal remainders share an atom.
        let (whole, rest) = number.constant.div_mod_floor(divisor);
        let (mut whole, mut rest) = (Number::from(whole), Number::from(rest));
        for (&atom, factor) in &number.terms {
            match factor.div_mod_floor(divisor) {
                (quotient, remainder) if remainder.is_zero() => whole = whole.plus(&self.value(atom).times(&quotient)),
                _ => rest = rest.plus(&self.value(atom).times(factor)),
            }
        }
        let (least, most) = (rest.low.div_floor(divisor), rest.high.div_floor(divisor));
        if least == most {
            return whole.plus(&least.into()).within(low, high);
        }
        let (quotient, is_new) = self.atom(format!("(div {rest} {divisor})"), least, most);
        if is_new {
            self.line(format_args!("(assert (<= 0 {} {}))", rest.minus(&quotient.times(divisor)), divisor - 1));
        }
        whole.plus(&quotient).within(low, high)
    }

    /// The low bits, as an unsigned number.
    pub fn wrap(&mut self, number: &Number, width: u32) -> Number {
        let excess = self.floor(number, &power(width)).times(&power(width));
        number.minus(&excess).within(BigInt::ZERO, power(width) - 1)
    }

    pub fn product(&mut self, a: &Number, b: &Number) -> Number {
        let mut sum = b.times(&a.constant);
        for (&left, factor) in &a.terms {
            sum = sum.plus(&self.value(left).times(&(factor * &b.constant)));
            for (&right, other) in &b.terms {
                sum = sum.plus(&self.product_of_atoms(left.min(right), left.max(right)).times(&(factor * other)));
            }
        }
        let is_natural = |number: &Number| !number.low.is_negative() && !number.terms.is_empty();
        if is_natural(a) && is_natural(b) {
            self.line(format_args!("(assert (and (<= 0 {sum} {}) (<= {sum} {})))", a.times(&b.high), b.times(&a.high)));
        }
        let (low, high) = bounds_of_product(a, b);
        sum.within(low, high)
    }

    fn product_of_atoms(&mut self, a: usize, b: usize) -> Number {
        for (choice, other) in [(b, a), (a, b)] {
            if let Some((condition, then, otherwise)) = self.atoms[choice].choice.clone() {
                let other = self.value(other);
                let (then, otherwise) = (self.product(&then, &other), self.product(&otherwise, &other));
                return self.choose(&condition, &then, &otherwise);
            }
        }
        let (low, high) = bounds_of_product(&self.value(a), &self.value(b));
        let (product, is_new) = self.equal_to(format!("(product a{a} a{b})"), low, high);
        if !is_new {
            return product;
        }
        self.line(format_args!("(assert (= {product} (product a{b} a{a})))"));
        let earlier = self.products.clone();
        for (factor, other) in [(a, b), (b, a)] {
            self.line(format_args!(
                "(assert (and (=> (= a{factor} 0) (= {product} 0)) (=> (= a{factor} 1) (= {product} a{other})) \
                 (=> (= a{factor} (- 1)) (= {product} (- a{other}))) \
                 (=> (and (<= 1 a{factor}) (<= 0 a{other})) (<= a{other} {product}))))"
            ));
            // Products with a common factor are ordered as their other factors are.
            for &(x, y, atom) in earlier.iter().filter(|&&(x, y, _)| x == factor || y == factor) {
                let rival = x + y - factor;
                self.line(format_args!(
                    "(assert (=> (<= 0 a{factor}) (and (=> (<= a{other} a{rival}) (<= {product} a{atom})) \
                     (=> (<= a{rival} a{other}) (<= a{atom} {product})))))"
                ));
            }
        }
        self.products.push((a, b, self.atoms.len() - 1));
        product
    }
}
