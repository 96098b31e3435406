//! The types in a rule. Each term has a type variable, and the operations' shapes unify them.

use std::sync::Arc;

use eggress_ir::Type;
use eggress_ir::rule::{MEMORY, Operation};
use eggress_ir::rvv::{Kind, Row, Rvv};
use eggress_ir::target::{Class, Opcode, Target};
use eggress_ir::typed::{Calc, Extension, Shape};

use crate::graph::Graph;

#[derive(Clone, Debug, Default)]
pub struct TypeVar {
    pub fixed: Option<Type>,
    pub class: Option<Class>,
    /// The type of a test: `i1` before legalisation, and a word after it.
    pub boolean: bool,
    /// The integer that is as wide as a register.
    pub word: bool,
    /// The pair of words that a pointer to a method becomes.
    pub method: bool,
    /// The integer whose width follows from that of another type.
    pub as_wide_as: Option<Scaled>,
    pub reach: Reach,
    /// The only widths that an integer may have.
    pub widths: Option<Arc<[u32]>>,
}

/// The bits of the type with a number, times a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaled {
    pub other: usize,
    pub power: i8,
}

impl Scaled {
    pub fn of(self, other: &Type) -> Option<Type> {
        let bits = other.bits()?;
        match self.power {
            0 => Some(Type::Int(bits)),
            1 => (bits <= 64).then_some(Type::Int(2 * bits)),
            _ => bits.is_multiple_of(2).then_some(Type::Int(bits / 2)),
        }
    }
}

/// Whether a type may be an aggregate. Of two demands, the later in this list wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// No operation says. Such a rule is for scalars.
    #[default]
    Unstated,
    Any,
    Scalar,
}

/// Where a rule is to apply.
#[derive(Clone, Copy)]
pub struct Stage {
    pub target: Target,
    pub legal: bool,
}

impl Stage {
    pub fn of(graph: &Graph) -> Self {
        Self { target: graph.target(), legal: graph.is_legal() }
    }
}

fn method(target: Target) -> Type {
    Type::tuple([Type::Ptr(target.xlen()), Type::Ptr(target.xlen())])
}

impl TypeVar {
    pub fn fixed(ty: Type) -> Self {
        Self { fixed: Some(ty.clone()), ..Self::of(if ty.is_int() { Class::Int } else { Class::Float }) }
    }

    pub fn of(class: Class) -> Self {
        Self { class: Some(class), ..Self::reaching(Reach::Scalar) }
    }

    pub fn reaching(reach: Reach) -> Self {
        Self { reach, ..Self::default() }
    }

    pub fn word() -> Self {
        Self { word: true, ..Self::of(Class::Int) }
    }

    pub fn method() -> Self {
        Self { method: true, ..Self::reaching(Reach::Any) }
    }

    fn memory() -> Self {
        Self { fixed: Some(MEMORY), ..Self::default() }
    }

    fn register(class: Class) -> Self {
        if class == Class::Int { Self::word() } else { Self::of(class) }
    }

    /// The type, if no match is needed to tell.
    pub fn known(&self, Stage { target, legal }: Stage) -> Option<Type> {
        let is_word = self.word || (self.boolean && legal);
        let named = self.fixed.clone().or(is_word.then(|| target.word())).or(self.boolean.then_some(Type::I1));
        named.or_else(|| self.method.then(|| method(target)))
    }

    pub fn is_determined(&self) -> bool {
        self.fixed.is_some() || self.word || self.boolean || self.method || self.as_wide_as.is_some()
    }

    pub fn admits(&self, ty: &Type, Stage { target, legal }: Stage) -> bool {
        let class = match ty {
            _ if self.method => return !legal && *ty == method(target),
            Type::Int(0) => return self.fixed == Some(MEMORY),
            Type::Int(bits) if self.widths.as_ref().is_some_and(|widths| !widths.contains(bits)) => return false,
            Type::Int(_) => Class::Int,
            Type::Float(_) => Class::Float,
            _ => return self.reach == Reach::Any && !legal,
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
        let both = TypeVar {
            fixed: merge(x.fixed, y.fixed)?,
            class: merge(x.class, y.class)?,
            as_wide_as: merge(x.as_wide_as, y.as_wide_as)?,
            boolean: x.boolean || y.boolean,
            word: x.word || y.word,
            method: x.method || y.method,
            reach: x.reach.max(y.reach),
            widths: None,
        };
        let is_value_too = both.fixed == Some(MEMORY) && both.reach != Reach::Unstated;
        if is_value_too || (both.method && both.reach == Reach::Scalar) {
            return Err(Mismatch);
        }
        (self.vars[a], self.parents[b]) = (both, a);
        Ok(())
    }

    /// Makes all of `vars` one type, of this kind.
    fn require(&mut self, vars: &[usize], wanted: TypeVar) -> Result<(), Mismatch> {
        let wanted = self.fresh(wanted);
        vars.iter().try_for_each(|&var| self.unify(wanted, var))
    }

    fn require_each(&mut self, vars: &[usize], reach: Reach) -> Result<(), Mismatch> {
        vars.iter().try_for_each(|&var| self.require(&[var], TypeVar::reaching(reach)))
    }

    /// Applies what an operation demands of its result and its operands.
    pub fn constrain(&mut self, operation: Operation, result: usize, mut args: &[usize]) -> Result<(), Mismatch> {
        if operation.has_position() {
            self.require(&args[args.len() - 1..], TypeVar::fixed(Type::I64))?;
            args = &args[..args.len() - 1];
        }
        let all = [&[result], args].concat();
        match operation {
            Operation::Calc(calc) => self.constrain_calc(calc, result, args),
            Operation::Machine(Opcode::Select | Opcode::Fselect) => {
                self.require(&args[..1], TypeVar::word())?;
                self.require(&[result, args[1], args[2]], TypeVar::reaching(Reach::Scalar))
            }
            Operation::Machine(opcode) => {
                let classes = opcode.info().defs.iter().chain(opcode.info().uses).chain(&[Class::Int]);
                all.iter().zip(classes).try_for_each(|(&var, &class)| self.require(&[var], TypeVar::register(class)))
            }
            Operation::Splat => self.require(&all, TypeVar::reaching(Reach::Scalar)),
            Operation::Vector(row) => self.constrain_row(row, &all),
            Operation::Condition | Operation::Test(_) | Operation::Location | Operation::At => {
                self.require(&all, TypeVar::word())
            }
            Operation::Load | Operation::Store => {
                let (value, states) =
                    if let [state, _, value] = *args { (value, [state, result]) } else { (result, [args[0]; 2]) };
                self.require(&states, TypeVar::memory())?;
                self.require(&args[1..2], TypeVar::word())?;
                self.require_each(&[value], Reach::Any)
            }
            Operation::Fresh => self.require(&all, TypeVar::memory()),
            Operation::Phi => self.unify(result, args[0]),
            Operation::Insert => self.unify(result, args[0]).and(self.require_each(&all, Reach::Any)),
            Operation::Zero
            | Operation::Undef
            | Operation::Pack
            | Operation::Extract
            | Operation::Slice
            | Operation::Assemble => self.require_each(&all, Reach::Any),
            Operation::Widen(_) | Operation::Narrow(_) => self.require_each(&all, Reach::Scalar),
        }
    }

    /// Elements of one width have one type, except across a conversion.
    fn constrain_row(&mut self, row: Row, all: &[usize]) -> Result<(), Mismatch> {
        let kinds: Vec<Kind> = row.info().result.into_iter().chain(row.rule_operands().unwrap_or_default()).collect();
        let converts = row.floats().0 != row.floats().1;
        for (&var, kind) in all.iter().zip(&kinds) {
            let first = all[kinds.iter().position(|other| other == kind).expect("it is among them")];
            match kind {
                Kind::Mask | Kind::Carry => self.require(&[var], TypeVar::fixed(Type::I1))?,
                Kind::Elements(_) if !converts => self.unify(first, var)?,
                _ => {}
            }
        }
        self.require_each(all, Reach::Scalar)
    }

    fn constrain_calc(&mut self, calc: Calc, result: usize, args: &[usize]) -> Result<(), Mismatch> {
        let (all, boolean) = ([&[result], args].concat(), TypeVar { boolean: true, ..TypeVar::of(Class::Int) });
        let (operands, outcome) = match (calc.shape(), calc) {
            (Shape::Int, _) => return self.require(&all, TypeVar::of(Class::Int)),
            (Shape::Float, _) => return self.require(&all, TypeVar::of(Class::Float)),
            (Shape::Word, _) | (_, Calc::DataMember | Calc::MemberAddress) => {
                return self.require(&all, TypeVar::word());
            }
            (Shape::Same, _) => return self.unify(result, args[0]),
            (Shape::Select, _) => {
                return self
                    .require(&args[..1], boolean)
                    .and(self.require(&[result, args[1], args[2]], TypeVar::default()));
            }
            (_, Calc::ToDerived | Calc::ToBase) => {
                return self
                    .require(&all[..2], TypeVar::reaching(Reach::Any))
                    .and(self.require(&all[2..], TypeVar::word()));
            }
            (Shape::IntTest, _) => (TypeVar::of(Class::Int), boolean),
            (Shape::FloatTest, _) => (TypeVar::of(Class::Float), boolean),
            (Shape::Convert, _) => (TypeVar::reaching(Reach::Scalar), TypeVar::reaching(Reach::Scalar)),
            (_, Calc::DirectMethod | Calc::VirtualMethod) => (TypeVar::word(), TypeVar::method()),
            (_, Calc::MethodIsVirtual) => (TypeVar::method(), boolean),
            (Shape::Member, _) => (TypeVar::reaching(Reach::Any), boolean),
        };
        self.require(args, operands).and(self.require(&[result], outcome))
    }
}

/// Whether a machine has an operation between these types. The rest of its typing is done by unification.
pub fn is_well_typed(operation: Operation, args: &[&Type], to: &Type, target: Target) -> bool {
    let has_member = |aggregate: &Type, ty: &Type| match aggregate {
        Type::Vector(items) | Type::Array(items) => items.element.as_value() == *ty,
        _ => aggregate.members().any(|member| member.0 == *ty),
    };
    // Whether the calling convention ever passes a scalar in a carrier.
    let carries = |carrier: &Type, scalar: &Type, extension| match extension {
        Extension::None if *carrier == Type::F32 => *scalar == Type::F16,
        Extension::None => *carrier == target.word() && scalar.bits() <= carrier.bits(),
        _ => *carrier == target.word() && scalar.is_int() && scalar.bits() < carrier.bits(),
    };
    match operation {
        Operation::Calc(calc) => {
            calc.exists_on(target, args[0], to)
                && match calc.shape() {
                    Shape::Convert => args[0] != to && calc.converts(args[0], to),
                    Shape::Member => *args[0] == target.word() || *args[0] == method(target),
                    _ => calc != Calc::ByteSwap || to.bits().is_some_and(|bits| bits % 8 == 0),
                }
        }
        Operation::Pack => {
            to.member_count() == args.len() as u64 && to.members().zip(args).all(|(member, ty)| member.0 == **ty)
        }
        Operation::Vector(row) => Rvv::on_lanes(row, to, args, 1).is_some(),
        Operation::Extract => has_member(args[0], to),
        Operation::Insert => has_member(to, args[1]),
        Operation::Widen(extension) => carries(to, args[0], extension),
        Operation::Narrow(extension) => carries(args[0], to, extension),
        _ => true,
    }
}
