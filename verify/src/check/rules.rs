//! The soundness of each pattern rule by itself, against the reference semantics.

use std::fmt::Write;

use eggress_ir::machine::Imm;
use eggress_ir::rule::{Operation, Outcome, Semantics, Variable};
use eggress_ir::target::{Extension, Isa, Rounding, Syntax, Target, Xlen};
use eggress_ir::{Float, Type};

use crate::meaning::sign_extend;
use crate::{Dice, eval_calc, eval_opcode};

/// An instance whose variables have at most this many bits in all is tried on every value.
const EXHAUSTIVE_BITS: u32 = 17;

/// Enough that the narrowest guard of the built-in rules holds many times.
pub const DEFAULT_CASES: u64 = 50_000;

/// 4 bits make rules of three and four variables exhaustive; 24 and 100 stand for the odd widths.
const WIDTHS: [u32; 9] = [1, 4, 8, 16, 24, 32, 64, 100, 128];

/// The upper half of a register that holds an `f32`.
const NAN_BOX: u64 = 0xffff_ffff << 32;

/// A rewrite rule, as far as testing it needs to know.
pub trait Rule {
    fn name(&self) -> &str;

    fn text(&self) -> &str;

    /// Every well-typed way to give the rule types among `candidates`. There is none on a target that disables it.
    fn instances(&self, candidates: &[Type], target: Target) -> Vec<impl Instance>;
}

/// A rule with a type for each of its terms.
pub trait Instance {
    fn variables(&self) -> Vec<Variable>;

    fn result(&self) -> &Type;

    /// Compares the sides on `values`, one for each variable. The bits in `forget` are hidden from the rule's guard.
    fn test(&self, values: &[u128], forget: u64, semantics: Semantics) -> Outcome;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Rules at particular types, on particular machines.
    pub instances: u64,
    pub exhaustive: u64,
    /// The cases in which a rule applied and both sides agreed.
    pub held: u64,
}

impl Coverage {
    pub fn plus(self, other: Self) -> Self {
        Self {
            instances: self.instances + other.instances,
            exhaustive: self.exhaustive + other.exhaustive,
            held: self.held + other.held,
        }
    }

    pub fn summary(self, rules: usize) -> String {
        let Self { instances, exhaustive, held } = self;
        let plural = if rules == 1 { "" } else { "s" };
        format!(
            "{rules} rule{plural}, no counterexample\n{instances:>9}  typings\n{exhaustive:>9}    tried on every value\n{held:>9}  cases in which a rule applied\n"
        )
    }
}

/// Tests a rule at every type, on every machine that it can tell apart. An error says how it is unsound, or that it
/// never applied.
pub fn check_rule(rule: &impl Rule, cases: u64, seed: u64) -> Result<Coverage, String> {
    let types: Vec<Type> =
        WIDTHS.map(Type::Int).into_iter().chain(Float::ALL.iter().map(|&float| Type::Float(float))).collect();
    let fail = |why: &str| format!("the rule `{}` {why}", rule.name());
    let (mut coverage, mentioned) = (Coverage::default(), mentioned_numbers(rule));
    for isa in machines(rule) {
        for (number, instance) in rule.instances(&types, Target::linux(isa)).iter().enumerate() {
            let dice = Dice::keyed((seed, rule.name(), isa.to_string(), number));
            let tried = check_instance(instance, isa, cases, dice, &mentioned);
            coverage = coverage.plus(tried.map_err(|why| fail(&why))?);
        }
    }
    match coverage {
        Coverage { instances: 0, .. } => Err(fail("is enabled on no machine")),
        Coverage { held: 0, .. } => Err(fail("never applied, so nothing shows that it is sound")),
        _ => Ok(coverage),
    }
}

/// Both widths, with and without each extension that the rule names. They have every other extension that they can, so
/// as to have the rule's instructions.
fn machines(rule: &impl Rule) -> Vec<Isa> {
    let is_named = |extension: &&Extension| words(rule).any(|word| word == extension.name());
    let mut absences: Vec<Vec<Extension>> = vec![Vec::new()];
    for &extension in Extension::ALL.iter().filter(is_named).filter(|&&extension| extension != Extension::I) {
        absences.extend(absences.iter().map(|absent| [&absent[..], &[extension]].concat()).collect::<Vec<_>>());
    }
    let machine = |xlen, absent: &[Extension]| {
        let is_allowed = |name: &&str| !absent.iter().any(|&other| Isa::base(xlen).with([*name]).has(other));
        Isa::base(xlen).with(Extension::ALL.iter().map(|extension| extension.name()).filter(is_allowed))
    };
    Xlen::ALL.iter().rev().flat_map(|&xlen| absences.iter().map(move |absent| machine(xlen, absent))).collect()
}

fn check_instance(
    instance: &impl Instance,
    isa: Isa,
    cases: u64,
    mut dice: Dice,
    mentioned: &[u128],
) -> Result<Coverage, String> {
    let semantics: Semantics = &|operation, args, result| meaning(isa.xlen, operation, args, result);
    let types: Vec<Type> = instance.variables().into_iter().map(|variable| variable.ty).collect();
    let bits: u32 = types.iter().map(width).sum();
    let exhaustive = bits <= EXHAUSTIVE_BITS;
    let (mut values, mut held) = (vec![0; types.len()], 0);
    for case in 0..if exhaustive { 1 << bits } else { cases } {
        let mut rest = u128::from(case);
        for (value, ty) in values.iter_mut().zip(&types) {
            *value = if exhaustive { rest } else { sample(&mut dice, ty, mentioned) } & u128::MAX >> (128 - width(ty));
            rest >>= width(ty).min(127);
        }
        // With all bits known every guard has its best chance; with some hidden, the analysis is tried too.
        let hidden = dice.integer(64) & dice.word();
        for forget in [0, hidden].into_iter().take(1 + usize::from(case % 2 == 0)) {
            match instance.test(&values, forget, semantics) {
                Outcome::Holds => held += 1,
                Outcome::Vacuous => {}
                _ => return Err(format!("{}, on `{isa}`", describe(instance, values, forget, semantics))),
            }
        }
    }
    Ok(Coverage { instances: 1, exhaustive: exhaustive.into(), held })
}

/// The names and numbers of a rule. A variable keeps its sigil, and an instruction its dots.
fn words(rule: &impl Rule) -> impl Iterator<Item = &str> {
    rule.text().split(|letter: char| !letter.is_ascii_alphanumeric() && !"?#._".contains(letter))
}

fn width(ty: &Type) -> u32 {
    ty.bits().expect("a rule's types are scalars")
}

/// The numbers in a rule's text, with their neighbours and negations. Chance would not find the `1000` in a guard.
fn mentioned_numbers(rule: &impl Rule) -> Vec<u128> {
    let parse = |word: &str| word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u128::from_str_radix(hex, 16));
    let numbers = words(rule).filter_map(|word| parse(word).ok());
    numbers.flat_map(|n| [n, n.wrapping_sub(1), n.wrapping_add(1), n.wrapping_neg()]).collect()
}

/// Often a mentioned number, a shift amount or a run of ones, since those are what guards ask for.
fn sample(dice: &mut Dice, ty: &Type, mentioned: &[u128]) -> u128 {
    let bits = width(ty);
    match (ty, dice.below(8)) {
        (_, 3) if !mentioned.is_empty() => dice.choose(mentioned),
        (&Type::Float(float), _) => dice.float(float),
        (_, 0) => dice.below(u64::from(bits) + 1).into(),
        (_, 1) => (u128::MAX >> (127 - dice.below(bits.into()))) << dice.below(bits.into()),
        (_, 2) => u128::MAX >> (127 - dice.below(bits.into())),
        _ if bits > 64 => u128::from(dice.integer(64)) << 64 | u128::from(dice.integer(64)),
        _ => dice.integer(bits).into(),
    }
}

/// Clears as many of a counterexample's bits as it can spare, and says what goes wrong.
fn describe(instance: &impl Instance, mut values: Vec<u128>, forget: u64, semantics: Semantics) -> String {
    let fails =
        |values: &[u128]| !matches!(instance.test(values, forget, semantics), Outcome::Holds | Outcome::Vacuous);
    for (index, bit) in (0..values.len()).flat_map(|index| (0..128).rev().map(move |bit| (index, bit))) {
        let before = values[index];
        values[index] &= !(1 << bit);
        if !fails(&values) {
            values[index] = before;
        }
    }
    let mut text = format!("fails at {}", instance.result());
    for (variable, value) in instance.variables().iter().zip(&values) {
        let _ = write!(text, ", {} = {} {value:#x}", variable.name, variable.ty);
    }
    match instance.test(&values, forget, semantics) {
        Outcome::Differs { left, right: Some(right) } => {
            format!("{text}: the left side is {left:#x} and the right {right:#x}")
        }
        Outcome::WrongFacts(calc) => format!("{text}: the known bits of `{calc}` are wrong"),
        _ => format!("{text}: only the right side is poison, or no instruction"),
    }
}

fn meaning(xlen: Xlen, operation: Operation, args: &[(u128, &Type)], result: &Type) -> Option<u128> {
    let opcode = match operation {
        Operation::Calc(calc) => {
            let values = [0, 1, 2].map(|index| args.get(index).map_or(0, |arg| arg.0));
            return eval_calc(calc, args[0].1, result, &values[..args.len()]);
        }
        Operation::Machine(opcode) => opcode,
    };
    let register = |&(value, ty): &(u128, &Type)| value as u64 | if *ty == Type::F32 { NAN_BOX } else { 0 };
    let (registers, last) = (args.iter().map(register).collect::<Vec<_>>(), args[args.len() - 1].0 as i64);
    let imm = match opcode.info().syntax {
        Syntax::Imm => {
            let imm = sign_extend(last as u64, xlen.bits()) as i64;
            Imm::Int(opcode.info().immediate.range(xlen)?.contains(&imm).then_some(imm)?)
        }
        Syntax::Rounded => Imm::Rounding(*Rounding::ALL.get(last as usize)?),
        _ => Imm::None,
    };
    let value = eval_opcode(xlen, opcode, &imm, &registers[..opcode.info().uses.len()])?;
    if *result == Type::F32 { (value >= NAN_BOX).then_some((value & !NAN_BOX).into()) } else { Some(value.into()) }
}
