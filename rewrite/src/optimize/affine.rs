//! The values of a loop that grow by a fixed amount each time around, as `base + trip * stride` in a word.
//!
//! A narrow value stands for its extension. That is affine only where nothing wraps, which the `nsw` operations
//! promise, and which an unsigned counter's own test can show.

use cranelift_entity::SecondaryMap;
use eggress_ir::target::Extension;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use eggress_ir::{Block, Type, Value};
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::facts::sign_extend;
use crate::flow::Flow;

/// Longer sums are not worth following, and products of them would grow without bound.
const MAX_TERMS: usize = 6;

/// How many operations deep an invariant is searched for a constant.
const MAX_SPREAD: u32 = 3;

/// A sum of multiples of words that the loop does not change. Its numbers count only modulo the size of a word.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Linear {
    pub terms: SmallVec<[(Value, i64); 2]>,
    pub constant: i64,
}

impl Linear {
    pub fn constant(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub fn of(value: Value) -> Self {
        Self { terms: [(value, 1)].into_iter().collect(), constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// `self + factor * other`.
    pub fn plus(&self, factor: i64, other: &Linear) -> Linear {
        let mut terms = self.terms.clone();
        for &(value, multiple) in &other.terms {
            let index = terms.binary_search_by_key(&value, |term| term.0).unwrap_or_else(|index| {
                terms.insert(index, (value, 0));
                index
            });
            terms[index].1 = terms[index].1.wrapping_add(multiple.wrapping_mul(factor));
        }
        terms.retain(|term| term.1 != 0);
        Linear { terms, constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Affine {
    pub base: Linear,
    pub stride: Linear,
    /// A narrow value stands for its zero extension, not its sign extension.
    pub unsigned: bool,
}

/// Where a value comes from.
#[derive(Clone)]
pub struct Source {
    pub block: Block,
    pub inst: Option<Inst>,
}

pub type Sources = SecondaryMap<Value, Option<Source>>;

/// The analysis of one natural loop. It appends what it needs of invariants to the preheader.
pub struct Evolution<'a> {
    pub function: &'a mut Function,
    pub flow: &'a Flow,
    pub sources: &'a Sources,
    pub header: Block,
    pub preheader: Block,
    /// The values that change, in the order of their definitions.
    pub order: Vec<Value>,
    pub forms: HashMap<Value, Affine>,
    /// The next values of the counters.
    pub steps: Vec<Value>,
    made: HashMap<(Calc, SmallVec<[Value; 2]>), Value>,
}

impl<'a> Evolution<'a> {
    pub fn new(
        function: &'a mut Function,
        flow: &'a Flow,
        sources: &'a Sources,
        header: Block,
        preheader: Block,
    ) -> Self {
        let mut this = Self {
            function,
            flow,
            sources,
            header,
            preheader,
            order: Vec::new(),
            forms: HashMap::new(),
            steps: Vec::new(),
            made: HashMap::new(),
        };
        for (index, param) in this.function.blocks[header].params.clone().into_iter().enumerate() {
            let form = this.counter(index, param);
            this.record(param, form);
        }
        for &block in flow.loops.blocks(header) {
            for index in 0..this.function.blocks[block].insts.len() {
                if let Inst { op: Op::Calc(calc), args, results, .. } = this.function.blocks[block].insts[index].clone()
                {
                    let form = this.derive(calc, &args, results[0]);
                    this.record(results[0], form);
                }
            }
        }
        this
    }

    fn record(&mut self, value: Value, form: Option<Affine>) {
        if let Some(form) = form.filter(|form| form.base.terms.len() + form.stride.terms.len() <= MAX_TERMS) {
            self.order.push(value);
            self.forms.insert(value, form);
        }
    }

    pub fn calc(&self, value: Value) -> Option<(Calc, &'a [Value])> {
        let inst = self.sources[value].as_ref()?.inst.as_ref()?;
        if let Op::Calc(calc) = inst.op { Some((calc, &inst.args)) } else { None }
    }

    /// The width of a word, or of an integer so narrow that no sum or difference of two extensions wraps.
    pub fn width(&self, value: Value) -> Option<u32> {
        let Type::Int(bits) = self.function.values[value] else { return None };
        (bits == self.xlen() || (8..=self.xlen() / 2).contains(&bits)).then_some(bits)
    }

    pub fn xlen(&self) -> u32 {
        self.function.target.xlen().bits()
    }

    pub fn constant(&self, value: Value, unsigned: bool) -> Option<i64> {
        let Op::Const(bits) = self.sources[value].as_ref()?.inst.as_ref()?.op else { return None };
        Some(if unsigned { bits as i64 } else { sign_extend(bits, self.width(value)?) })
    }

    /// The extension of a value that the loop does not change.
    pub fn invariant(&mut self, value: Value, unsigned: bool) -> Option<Linear> {
        if let Some(constant) = self.constant(value, unsigned) {
            return Some(Linear::constant(constant));
        }
        let width = self.width(value)?;
        if self.sources[value].as_ref().is_some_and(|source| self.flow.loops.contains(self.header, source.block)) {
            return None;
        }
        // A constant that is added outside the loop can still become an offset inside it. A sum commutes with an
        // extension only if it does not wrap.
        if let Some(linear) =
            self.spread(value, MAX_SPREAD).filter(|linear| width == self.xlen() && linear.constant != 0)
        {
            return Some(linear);
        }
        let (value, constant) = match self.calc(value) {
            Some((calc, &[inner, other]))
                if (calc == Calc::Add && width == self.xlen()) || (calc == Calc::AddNsw && !unsigned) =>
            {
                self.constant(other, false).map_or((value, 0), |constant| (inner, constant))
            }
            _ => (value, 0),
        };
        let wide = if width == self.xlen() {
            value
        } else {
            self.make(if unsigned { Calc::ZExt } else { Calc::SExt }, &[value])
        };
        Some(Linear { constant, ..Linear::of(wide) })
    }

    /// An invariant word as a sum, if it is a multiple of another with a constant added, perhaps added to a third. Rows
    /// such as `a[i]` and `a[i + 1]` then differ by a constant.
    fn spread(&self, value: Value, depth: u32) -> Option<Linear> {
        let (calc, &[a, b]) = self.calc(value).filter(|_| depth > 0 && self.width(value) == Some(self.xlen()))? else {
            return None;
        };
        let inner = |value| self.spread(value, depth - 1).unwrap_or_else(|| Linear::of(value));
        match (calc.unflagged(), self.constant(b, false)) {
            (Calc::Add, Some(constant)) => Some(Linear::of(a).plus(1, &Linear::constant(constant))),
            (Calc::Add, None) => Some(inner(a).plus(1, &inner(b))),
            (Calc::Mul, Some(factor)) => Some(Linear::default().plus(factor, &inner(a))),
            (Calc::Shl, Some(amount @ 0..63)) => Some(Linear::default().plus(1 << amount, &inner(a))),
            _ => None,
        }
    }

    /// The form of a header parameter that every back edge advances alike.
    fn counter(&mut self, index: usize, param: Value) -> Option<Affine> {
        let narrow = self.width(param)? < self.xlen();
        let (mut start, mut steps, mut next) = (None, Vec::new(), Vec::new());
        for &(source, edge) in self.flow.cfg.incoming(self.header) {
            let arg = self.function.blocks[source].edges[edge as usize].args[index];
            if source == self.preheader {
                start = Some(arg);
                continue;
            }
            next.push(arg);
            let (calc, &[a, b]) = self.calc(arg)? else { return None };
            let (sign, step) = match calc.unflagged() {
                Calc::Add if a == param || b == param => (1, if a == param { b } else { a }),
                Calc::Sub if a == param => (-1, b),
                _ => return None,
            };
            steps.push((
                Linear::default().plus(sign, &self.invariant(step, false)?),
                narrow && calc == calc.unflagged(),
            ));
        }
        let (stride, unsigned) = steps.pop().filter(|last| steps.iter().all(|step| step == last))?;
        // A narrow counter that promises nothing may wrap, unless its own test stops it first.
        if unsigned && !(stride == Linear::constant(1) && self.is_tested_first(param)) {
            return None;
        }
        let base = self.invariant(start?, unsigned)?;
        self.steps.extend(next);
        Some(Affine { base, stride, unsigned })
    }

    /// Whether the loop goes on only while `param` is below something, so that adding 1 cannot wrap.
    fn is_tested_first(&self, param: Value) -> bool {
        let header = &self.function.blocks[self.header];
        header.terminator().op == Op::Branch
            && matches!(self.calc(header.terminator().args[0]), Some((Calc::Ult, &[tested, _])) if tested == param)
            && !self.flow.loops.contains(self.header, header.edges[1].target)
    }

    fn derive(&mut self, calc: Calc, args: &[Value], result: Value) -> Option<Affine> {
        let width = self.width(result)?;
        let changing = args.iter().find_map(|arg| self.forms.get(arg))?;
        if matches!(calc, Calc::SExt | Calc::ZExt) {
            let extends = width == self.xlen() && changing.unsigned == (calc == Calc::ZExt);
            return extends.then(|| Affine { unsigned: false, ..changing.clone() });
        }
        // Clang writes the index `-1 - i` so. It never wraps.
        if calc == Calc::Xor && !changing.unsigned && self.constant(args[1], false) == Some(-1) {
            let (base, stride) =
                (Linear::constant(-1).plus(-1, &changing.base), Linear::default().plus(-1, &changing.stride));
            return Some(Affine { base, stride, unsigned: false });
        }
        // Words wrap just as forms do. A narrow result that wraps is not its form, so it must then be poison.
        if width < self.xlen() && calc == calc.unflagged() {
            return None;
        }
        let &[a, b] = args else { return None };
        let [a, b] = [a, b].map(|arg| match self.forms.get(&arg) {
            Some(form) => Some(form.clone()).filter(|form| !form.unsigned),
            None => self.invariant(arg, false).map(|base| Affine { base, ..Affine::default() }),
        });
        let (a, b, zero) = (a?, b?, Linear::default());
        let sum = |sign| (a.base.plus(sign, &b.base), a.stride.plus(sign, &b.stride));
        let mut scale = |form: &Affine, by: &Linear| (self.product(&form.base, by), self.product(&form.stride, by));
        let (base, stride) = match calc.unflagged() {
            Calc::Add => sum(1),
            Calc::Sub => sum(-1),
            Calc::Mul if b.stride == zero => scale(&a, &b.base),
            Calc::Mul if a.stride == zero => scale(&b, &a.base),
            Calc::Shl if b.stride == zero => {
                scale(&a, &Linear::constant(1 << b.base.as_constant().filter(|n| (0..63).contains(n))?))
            }
            _ => return None,
        };
        (stride != zero).then_some(Affine { base, stride, unsigned: false })
    }

    fn product(&mut self, a: &Linear, b: &Linear) -> Linear {
        let variable = Linear { constant: 0, ..b.clone() };
        let mut sum = Linear::default().plus(b.constant, a).plus(a.constant, &variable);
        for (&(x, m), &(y, n)) in a.terms.iter().flat_map(|x| b.terms.iter().map(move |y| (x, y))) {
            sum = sum.plus(m.wrapping_mul(n), &Linear::of(self.make(Calc::Mul, &[x.min(y), x.max(y)])));
        }
        sum
    }

    /// Runs `write` with a builder that inserts before a block's terminator.
    pub fn at_end<T>(&mut self, block: Block, write: impl FnOnce(&mut Builder) -> T) -> T {
        let terminator = self.function.blocks[block].insts.pop();
        let result = write(&mut Builder::new(self.function, block));
        self.function.blocks[block].insts.extend(terminator);
        result
    }

    /// An operation that gives a word, in the preheader.
    pub fn make(&mut self, calc: Calc, args: &[Value]) -> Value {
        if let Some(&made) = self.made.get(&(calc, args.into())) {
            return made;
        }
        let made = self.at_end(self.preheader, |builder| builder.value(Op::Calc(calc), args, builder.word_type()));
        self.made.insert((calc, args.into()), made);
        made
    }

    /// The value, safe from the poison that this function's arithmetic can give. Freezing an argument would cost its
    /// extension, and its bits cancel all the same.
    fn frozen(&mut self, value: Value) -> Value {
        if self.is_argument(value) { value } else { self.make(Calc::Freeze, &[value]) }
    }

    /// Whether the value is a parameter of the function, at any width.
    fn is_argument(&self, mut value: Value) -> bool {
        use Calc::*;
        let extension = self.made.iter().find(|&((calc, _), &made)| made == value && matches!(calc, SExt | ZExt));
        value = extension.map_or(value, |((_, args), _)| args[0]);
        while let Some((SExt | ZExt | Trunc | AssumeSExt | AssumeZExt, args)) = self.calc(value) {
            value = args[0];
        }
        self.function.params().contains(&value)
    }

    /// Computes a sum in the preheader. Its terms are frozen, since they are meant to cancel against those of other
    /// sums, and poison in one value must not spread to another or to the loop's test.
    pub fn materialize(&mut self, linear: &Linear) -> Value {
        let terms: Vec<_> = linear.terms.iter().map(|&(value, times)| (self.frozen(value), times)).collect();
        self.at_end(self.preheader, |builder| {
            let mut sum = builder.word(0);
            for positive in [true, false] {
                for &(value, multiple) in terms.iter().filter(|term| (term.1 > 0) == positive) {
                    let term = scale(builder, value, multiple.unsigned_abs());
                    sum = builder.calc(if positive { Calc::Add } else { Calc::Sub }, &[sum, term]);
                }
            }
            builder.offset(sum, linear.constant)
        })
    }
}

/// A multiple of a word. It is made of shifts if one will do, or if the machine cannot multiply.
fn scale(builder: &mut Builder, value: Value, factor: u64) -> Value {
    let target = builder.function.target;
    if target.has(Extension::M) && !factor.is_power_of_two() {
        let factor = builder.word(factor as i64);
        return builder.calc(Calc::Mul, &[value, factor]);
    }
    let mut sum = None;
    for bit in (0..target.xlen().bits()).filter(|bit| factor >> bit & 1 == 1) {
        let amount = builder.word(bit.into());
        let term = if bit == 0 { value } else { builder.calc(Calc::Shl, &[value, amount]) };
        sum = Some(sum.map_or(term, |sum| builder.calc(Calc::Add, &[sum, term])));
    }
    sum.unwrap_or_else(|| builder.word(0))
}
