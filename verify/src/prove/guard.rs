//! Guards and computed constants, over unknowns.
//!
//! An integer is signed [`Bits`] that are as wide as its value needs, so that most of them are far from the 128 bits at
//! which they overflow. On numbers, the compiler's own evaluation gives the result.

use eggress_ir::rule::{Expr, Function, MEMORY, Query};

use super::claim::{Evaluator, Unknown, expression_number};
use super::reciprocal;
use super::value::overlap;
use crate::meaning::Bits;

#[derive(Clone)]
pub struct Integer {
    pub bits: Bits,
    pub is_defined: Bits,
}

/// A number in as few bits as hold it.
pub fn exact(number: i128) -> Bits {
    Bits::new(number as u128, 129 - (number ^ number >> 127).leading_zeros())
}

fn unsigned(bits: &Bits) -> Bits {
    bits.zext(bits.width() + 1)
}

/// Both in one width, with room for `extra` more bits.
fn aligned(a: &Bits, b: &Bits, extra: u32) -> (Bits, Bits) {
    let width = a.width().max(b.width()) + extra;
    (a.sext(width), b.sext(width))
}

pub fn is_less(a: &Bits, b: &Bits) -> Bits {
    let (a, b) = aligned(a, b, 0);
    a.slt(&b)
}

pub fn are_equal(a: &Bits, b: &Bits) -> Bits {
    let (a, b) = aligned(a, b, 0);
    a.equals(&b)
}

pub fn sum(a: &Bits, b: &Bits) -> Bits {
    let (a, b) = aligned(a, b, 1);
    a + b
}

pub fn difference(a: &Bits, b: &Bits) -> Bits {
    let (a, b) = aligned(a, b, 1);
    a - b
}

pub fn product(a: &Bits, b: &Bits) -> Bits {
    let width = a.width() + b.width();
    a.sext(width) * b.sext(width)
}

/// `a` times 2^`n`, where `n` is from 0 to 127.
pub fn scaled(a: &Bits, n: &Bits) -> Bits {
    let width = (a.width() + n.number().map_or(127, |n| n.min(127) as u32)).max(8);
    a.sext(width) << n.zext(7).zext(width)
}

pub fn is_power_of_two(a: &Bits) -> Bits {
    let a = a.sext(a.width().max(2));
    a.constant(0).slt(&a) & (&a & (&a - a.constant(1))).is(0)
}

fn is_within(a: &Bits, low: i128, high: i128) -> Bits {
    !is_less(a, &exact(low)) & !is_less(&exact(high), a)
}

impl Integer {
    fn new(bits: Bits) -> Self {
        Self { bits, is_defined: Bits::truth(true) }
    }

    fn number(number: Option<i128>) -> Self {
        Self { bits: exact(number.unwrap_or(0)), is_defined: Bits::truth(number.is_some()) }
    }

    /// The value or that there is none, if that is settled.
    pub fn settled(&self) -> Option<Option<i128>> {
        let value = self.bits.sext(128).number()? as i128;
        Some((self.is_defined.number()? == 1).then_some(value))
    }
}

/// A function that the solver can compute, of operands that are defined. `None` for the others.
pub fn computed(function: Function, a: &Bits, b: &Bits) -> Option<Integer> {
    use Function::*;
    let both = |operator: fn(Bits, Bits) -> Bits| {
        let (a, b) = aligned(a, b, 0);
        operator(a, b)
    };
    let amount = |n: &Bits, width: u32| n.sext(8).zext(width);
    let mut is_defined = Bits::truth(true);
    let mut provided = |condition: Bits, bits: Bits| {
        is_defined = condition;
        bits
    };
    let bits = match function {
        Eq => unsigned(&are_equal(a, b)),
        Ne => unsigned(&!are_equal(a, b)),
        Lt => unsigned(&is_less(a, b)),
        Le => unsigned(&!is_less(b, a)),
        Gt => unsigned(&is_less(b, a)),
        Ge => unsigned(&!is_less(a, b)),
        Not => unsigned(&a.is(0)),
        Fits12 => unsigned(&is_within(a, -2048, 2047)),
        Pow2 => unsigned(&is_power_of_two(a)),
        BitOr => both(|a, b| a | b),
        BitXor => both(|a, b| a ^ b),
        BitAnd => both(|a, b| a & b),
        Complement => !a,
        Add => sum(a, b),
        Sub => difference(a, b),
        Mul => product(a, b),
        Div => {
            let (a, b) = aligned(a, b, 1);
            provided(!b.is(0), a.sdiv(&b))
        }
        Shl => provided(is_within(b, 0, 126), scaled(a, b)),
        Shr => provided(is_within(b, 0, 126), a.sext(a.width().max(8)).ashr(&amount(b, a.width().max(8)))),
        Mask => provided(is_within(a, 0, 126), difference(&scaled(&exact(1), a), &exact(1))),
        SExt => {
            let unused = Bits::new(128, 128) - amount(b, 128);
            provided(is_within(b, 1, 126), (a.sext(128) << &unused).ashr(&unused))
        }
        Length => provided(!a.is_negative(), a.length(9)),
        Ctz => a.is(0).choose(&Bits::new(128, 9), &a.trailing_zeros(9)),
        Or | And | Steps | Reciprocal | Precision | Inverse => return None,
    };
    let kept = bits.sext(bits.width().min(128));
    let fits = if bits.width() > 128 { kept.sext(bits.width()).equals(&bits) } else { Bits::truth(true) };
    Some(Integer { bits: kept, is_defined: is_defined & fits })
}

impl Evaluator<'_> {
    /// The value of an expression. The rule applies only where it has one.
    pub fn defined(&mut self, expr: &Expr) -> Bits {
        let Integer { bits, is_defined } = self.expression(expr);
        self.premises.push(is_defined);
        bits
    }

    pub fn expression(&mut self, expr: &Expr) -> Integer {
        let (function, args) = match expr {
            &Expr::Query(query, variable) => return self.query(query, variable),
            &Expr::Apart(a, b) => return self.apart(a, b),
            Expr::Apply(function, args) => (*function, args.iter().map(|arg| self.expression(arg)).collect::<Vec<_>>()),
            _ => return Integer::number(expr.eval(self.instance.target.isa, &|_| None)),
        };
        if let Some(numbers) = args.iter().map(Integer::settled).collect::<Option<Vec<_>>>() {
            return Integer::number(function.apply(|index| numbers[index]));
        }
        let (a, b) = (&args[0], &args[args.len() - 1]);
        if let Function::Or | Function::And = function {
            let decides = if function == Function::Or { !a.bits.is(0) } else { a.bits.is(0) };
            let holds = decides.choose(&Bits::truth(function == Function::Or), &!b.bits.is(0));
            return Integer { bits: unsigned(&holds), is_defined: &a.is_defined & (decides | &b.is_defined) };
        }
        let mut result = computed(function, &a.bits, &b.bits).unwrap_or_else(|| self.described(expr, function, &args));
        if let Function::Ctz | Function::Length = function {
            result.bits = self.assumed(Unknown::Result(expression_number(self.instance, expr)), result.bits);
        }
        Integer { is_defined: args.iter().fold(result.is_defined, |all, arg| all & &arg.is_defined), ..result }
    }

    /// The result of a function that takes a loop: an unknown, of which lemmas say what is true. Taking it to be
    /// defined everywhere only asks more of the rule.
    fn described(&mut self, expr: &Expr, function: Function, args: &[Integer]) -> Integer {
        let result = Unknown::Result(expression_number(self.instance, expr));
        let a = &args[0].bits;
        match function {
            Function::Steps => Integer::new(sum(&unsigned(&self.unknown(result, 3)), &exact(1))),
            Function::Inverse => {
                let inverse = self.unknown(result, 64);
                self.lemmas.push(a.zext(1).implies(&(a.sext(64) * &inverse).is(1)));
                Integer::new(unsigned(&inverse))
            }
            Function::Precision => {
                let shift = unsigned(&self.unknown(result, reciprocal::SHIFT_BITS));
                let is_defined = is_less(&exact(0), a) & is_within(&args[1].bits, 0, 127);
                let is_enough = !is_less(&shift, &args[1].bits) & !is_less(&shift, &args[2].bits);
                let is_least = reciprocal::is_least_shift(a, &args[1].bits, &args[2].bits, &shift);
                Integer { is_defined: is_defined & is_enough & is_least, bits: shift }
            }
            _ => {
                let factor = unsigned(&self.unknown(result, 127));
                let (shift, fits) = (&args[1].bits, is_less(&exact(1), a) | is_less(&args[1].bits, &exact(127)));
                let is_defined = is_less(&exact(0), a) & is_within(shift, 0, 127) & fits;
                let has_result = &is_defined & &args[0].is_defined & &args[1].is_defined;
                let lemmas = self.reciprocal_lemmas(expr, &factor, a, shift);
                self.lemmas.extend(lemmas.iter().map(|lemma| has_result.implies(lemma)));
                Integer { bits: factor, is_defined }
            }
        }
    }

    /// The analysis may say so only if it is true.
    fn apart(&mut self, a: usize, b: usize) -> Integer {
        let bytes = |variable: usize| {
            let access = self.accesses.iter().find(|access| access.0 == variable);
            access.expect("the parser admits only addresses").1
        };
        // Either order says it all, but the solver needs the one in which a load has it.
        let meets = |a: usize, b: usize| {
            overlap(&self.variables[a].joined().bits, bytes(a), &self.variables[b].joined().bits, bytes(b))
        };
        let is_true = !meets(a, b) & !meets(b, a);
        Integer::new(unsigned(&(is_true & self.unknown(Unknown::Apart(a, b), 1))))
    }

    /// What the compiler may answer. It may know less than is true, and of poison it may claim anything.
    fn query(&mut self, query: Query, variable: usize) -> Integer {
        let equation = &self.instance.equation;
        let ty = &self.instance.types[equation.type_of(variable)];
        let width = ty.bits().unwrap_or(0);
        let is_constant = equation.variables.get(variable).is_some_and(|variable| variable.is_constant());
        let has_facts = (ty.is_int() || ty.is_float()) && *ty != MEMORY && width <= 64;
        let mut is_known = || match (is_constant, has_facts) {
            (false, true) => self.unknown(Unknown::IsKnown(variable), 1),
            _ => Bits::truth(is_constant),
        };
        let is_defined = match query {
            Query::Width => return Integer::number(Some(width.into())),
            Query::Known => return Integer::new(unsigned(&is_known())),
            Query::Depth => return Integer::new(unsigned(&self.unknown(Unknown::Depth(variable), 32))),
            _ if !has_facts => return Integer::number(None),
            Query::Signed | Query::Unsigned => is_known(),
            Query::Maybe | Query::Significant => Bits::truth(true),
        };
        let value = self.variables[variable].joined().bits;
        let fewest = || value.is_negative().choose(&!&value, &value).length(9) + Bits::new(1, 9);
        let bits = match query {
            Query::Signed => value.clone(),
            Query::Significant if is_constant => fewest(),
            Query::Significant => fewest() + self.unknown(Unknown::Slack(variable), 6).zext(9),
            Query::Maybe if !is_constant => unsigned(&(&value | self.unknown(Unknown::Doubt(variable), width))),
            _ => unsigned(&value),
        };
        // No more bits are significant than the type has.
        let is_possible =
            if query == Query::Significant { is_within(&bits, 1, width.into()) } else { Bits::truth(true) };
        Integer { bits, is_defined: is_defined & is_possible }
    }
}
