//! The types in a rule. Each term has a type variable, and the operations' shapes unify them.

use std::sync::Arc;

use eggress_ir::Type;
use eggress_ir::rule::Operation;
use eggress_ir::target::{Class, Opcode, Target};
use eggress_ir::typed::{Calc, Shape};

#[derive(Clone, Debug, Default)]
pub struct TypeVar {
    pub fixed: Option<Type>,
    pub class: Option<Class>,
    /// The type of a test: `i1` before legalisation, and a word after it.
    pub boolean: bool,
    /// The integer that is as wide as a register.
    pub word: bool,
    /// The only widths that an integer may have.
    pub widths: Option<Arc<[u32]>>,
}

/// Where a rule is to apply.
#[derive(Clone, Copy)]
pub struct Stage {
    pub target: Target,
    pub legal: bool,
}

impl TypeVar {
    pub fn fixed(ty: Type) -> Self {
        Self { class: Some(if ty.is_int() { Class::Int } else { Class::Float }), fixed: Some(ty), ..Self::default() }
    }

    fn of(class: Class) -> Self {
        Self { class: Some(class), ..Self::default() }
    }

    pub fn word() -> Self {
        Self { word: true, ..Self::of(Class::Int) }
    }

    fn register(class: Class) -> Self {
        if class == Class::Int { Self::word() } else { Self::of(class) }
    }

    /// The type, if no match is needed to tell.
    pub fn known(&self, Stage { target, legal }: Stage) -> Option<Type> {
        let is_word = self.word || (self.boolean && legal);
        self.fixed.clone().or(is_word.then(|| target.word())).or(self.boolean.then_some(Type::I1))
    }

    pub fn is_determined(&self) -> bool {
        self.fixed.is_some() || self.word || self.boolean
    }

    pub fn admits(&self, ty: &Type, Stage { target, legal }: Stage) -> bool {
        let class = match ty {
            Type::Int(bits) if self.widths.as_ref().is_none_or(|widths| widths.contains(bits)) => Class::Int,
            Type::Float(_) => Class::Float,
            _ => return false,
        };
        (!legal || target.holds(ty))
            && self.class.is_none_or(|wanted| wanted == class)
            && self.fixed.as_ref().is_none_or(|fixed| fixed == ty)
            && (!self.boolean || *ty == if legal { target.word() } else { Type::I1 })
            && (!self.word || *ty == target.word())
    }
}

/// A union-find over type variables.
#[derive(Default)]
pub struct Inference {
    parents: Vec<usize>,
    pub vars: Vec<TypeVar>,
}

/// The types in a rule contradict each other.
pub struct Mismatch;

impl Inference {
    pub fn fresh(&mut self, var: TypeVar) -> usize {
        self.parents.push(self.vars.len());
        self.vars.push(var);
        self.vars.len() - 1
    }

    pub fn find(&self, mut var: usize) -> usize {
        while self.parents[var] != var {
            var = self.parents[var];
        }
        var
    }

    pub fn unify(&mut self, a: usize, b: usize) -> Result<(), Mismatch> {
        fn merge<T: PartialEq>(a: Option<T>, b: Option<T>) -> Result<Option<T>, Mismatch> {
            if a.is_some() && b.is_some() && a != b { Err(Mismatch) } else { Ok(a.or(b)) }
        }
        let (a, b) = (self.find(a), self.find(b));
        let (x, y) = (self.vars[a].clone(), self.vars[b].clone());
        let (fixed, class) = (merge(x.fixed, y.fixed)?, merge(x.class, y.class)?);
        self.vars[a] = TypeVar { fixed, class, boolean: x.boolean || y.boolean, word: x.word || y.word, widths: None };
        self.parents[b] = a;
        Ok(())
    }

    fn require(&mut self, vars: &[usize], wanted: TypeVar) -> Result<(), Mismatch> {
        let wanted = self.fresh(wanted);
        vars.iter().try_for_each(|&var| self.unify(wanted, var))
    }

    /// Applies what an operation demands of its result and its operands.
    pub fn constrain(&mut self, operation: Operation, result: usize, args: &[usize]) -> Result<(), Mismatch> {
        let all = [&[result], args].concat();
        let boolean = TypeVar { boolean: true, ..TypeVar::of(Class::Int) };
        match operation {
            Operation::Calc(calc) => match calc.shape() {
                Shape::Int => self.require(&all, TypeVar::of(Class::Int)),
                Shape::Float => self.require(&all, TypeVar::of(Class::Float)),
                Shape::IntTest => self.require(args, TypeVar::of(Class::Int)).and(self.require(&[result], boolean)),
                Shape::FloatTest => self.require(args, TypeVar::of(Class::Float)).and(self.require(&[result], boolean)),
                Shape::Select => {
                    self.require(&args[..1], boolean).and(self.require(&[result, args[1], args[2]], TypeVar::default()))
                }
                Shape::Same => self.unify(result, args[0]),
                Shape::Word => self.require(&all, TypeVar::word()),
                Shape::Convert => self.require(args, TypeVar::default()),
                Shape::Member => Err(Mismatch),
            },
            Operation::Machine(Opcode::Select | Opcode::Fselect) => {
                self.require(&args[..1], TypeVar::word())?;
                self.require(&[result, args[1], args[2]], TypeVar::default())
            }
            Operation::Machine(opcode) => {
                let classes = opcode.info().defs.iter().chain(opcode.info().uses).chain(&[Class::Int]);
                all.iter().zip(classes).try_for_each(|(&var, &class)| self.require(&[var], TypeVar::register(class)))
            }
            _ => self.require(&all, TypeVar::word()),
        }
    }
}

/// Whether a machine has an operation between these types. The rest of its typing is done by unification.
pub fn is_well_typed(operation: Operation, args: &[&Type], to: &Type, target: Target) -> bool {
    let Operation::Calc(calc) = operation else { return true };
    let from = args[0];
    calc.exists_on(target, from, to)
        && match calc.shape() {
            Shape::Convert => from != to && calc.converts(from, to),
            _ => calc != Calc::ByteSwap || to.bits().is_some_and(|bits| bits % 8 == 0),
        }
}
