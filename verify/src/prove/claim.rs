//! What a rule claims at one typing, as truth values over its unknowns.
//!
//! Both sides are evaluated by the reference semantics. An unknown that is [pinned](Pins) is a number, and one that is
//! not is a term. So the same evaluation states the solver's problem, tries a random case, and confirms a counterexample.

use std::collections::BTreeMap;

use eggress_ir::Type;
use eggress_ir::rule::{Expr, Form, Instance, MEMORY, Operation, Term};
use eggress_ir::rvv::{Row, Rvv, Trait};
use eggress_ir::target::{Class, Opcode, Rounding, Syntax};
use eggress_ir::typed::{Calc, Extension, Shape};

use super::bitwise::{BitPicker, POSITION_BITS};
use super::value::{CELL_BITS, Image, Memory, Value, extent};
use crate::Dice;
use crate::meaning::{Bits, Lanewise, Operator, Scalar, condition, eval_instruction, eval_scalar, in_register};

/// Something that a rule must be right for, whatever it is. The first number is that of a variable, unless stated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unknown {
    /// The scalar that starts at this bit.
    Scalar(usize, u32),
    Poison(usize, u32),
    /// The bits that are clear, but that the compiler does not know to be.
    Doubt(usize),
    /// How many sign bits the compiler does not know of.
    Slack(usize),
    IsKnown(usize),
    Depth(usize),
    /// Bits that the term with this number leaves open.
    Junk(usize, u32),
    /// The result of the expression with this number, where only its properties are stated.
    Result(usize),
    /// Whether the term with this number, which is a select's condition, holds. It exists only to be pinned.
    Condition(usize),
    /// Whether the alias analysis tells apart the accesses at two variables.
    Apart(usize, usize),
    /// The position of a bit in which the sides differ.
    Position,
}

/// Values for some of the unknowns.
#[derive(Clone, Debug, Default)]
pub struct Pins {
    pub values: BTreeMap<Unknown, u128>,
    /// The unknowns that are greater than their own width.
    pub large: Vec<Unknown>,
    /// Cells of the unknown arrays, by array and address.
    pub cells: BTreeMap<(u32, u128), u128>,
    /// Whether all that is not listed is pinned too: cells at random, and the rest at zero.
    pub is_total: bool,
}

impl Pins {
    pub fn with(&self, unknown: Unknown, value: u128) -> Self {
        let mut more = self.clone();
        more.values.insert(unknown, value);
        more
    }
}

pub struct Claim {
    /// By their numbers in the terms, each with its width.
    pub unknowns: Vec<(Unknown, u32)>,
    /// The guard holds, each constant on the right is defined, and the left side is well formed and no poison.
    pub premises: Vec<Bits>,
    /// What is true of the [`Unknown::Result`]s.
    pub lemmas: Vec<Bits>,
    /// What the pins say besides the values of variables.
    pub assumptions: Vec<Bits>,
    /// The right side is poison where the left is not, or no instruction.
    pub is_broken: Bits,
    pub differs: Bits,
    pub left: Value,
    pub right: Value,
    pub variables: Vec<Value>,
}

pub struct Evaluator<'a> {
    pub instance: &'a Instance,
    pins: &'a Pins,
    unknowns: Vec<(Unknown, u32)>,
    pub variables: Vec<Value>,
    pub premises: Vec<Bits>,
    pub lemmas: Vec<Bits>,
    assumptions: Vec<Bits>,
    /// The variable that is the address of a load or a store on the left, and the bytes that it covers.
    pub accesses: Vec<(usize, u64)>,
    /// Whether variables stand for junk where they are poison.
    freezes_variables: bool,
    /// The left side, once it is evaluated.
    pub left: Option<Value>,
    is_ill_formed: Bits,
}

impl Claim {
    pub fn new(instance: &Instance, pins: &Pins) -> Self {
        let equation = &*instance.equation;
        let (unknowns, variables, premises, lemmas, assumptions, accesses) = Default::default();
        let is_ill_formed = Bits::truth(false);
        let mut this = Evaluator {
            instance,
            pins,
            unknowns,
            variables,
            premises,
            lemmas,
            assumptions,
            accesses,
            freezes_variables: false,
            left: None,
            is_ill_formed,
        };
        // What a machine instruction reads is a register, and so no poison.
        let is_selected = equation.left.walk().filter_map(Term::operation).any(is_on_registers);
        for (index, variable) in equation.variables.iter().enumerate() {
            let value = this.variable(index, &instance.types[variable.ty], !variable.is_constant() && !is_selected);
            this.variables.push(value);
        }
        let left = this.term(&equation.left);
        this.left = Some(left.clone());
        if let Some(guard) = &equation.guard {
            let holds = !this.defined(guard).is(0);
            this.premises.push(holds);
        }
        for term in &equation.lets {
            let value = this.term(term);
            this.variables.push(value);
        }
        let right = this.term(&equation.right);

        let (mut is_poison, mut is_broken, mut differs) =
            (Bits::truth(true), this.is_ill_formed.clone(), Bits::truth(false));
        for (left, right) in this.compared(&left).iter().zip(this.compared(&right)) {
            is_poison = is_poison & &left.poison;
            is_broken = is_broken | !&left.poison & right.poison;
            differs = differs | !&left.poison & this.differ(&left.bits, &right.bits);
        }
        this.premises.push(!is_poison);
        let Evaluator { unknowns, premises, lemmas, assumptions, variables, .. } = this;
        Self { unknowns, premises, lemmas, assumptions, is_broken, differs, left, right, variables }
    }

    /// With total pins: whether the rule applies.
    pub fn applies(&self) -> bool {
        self.premises.iter().all(Bits::holds)
    }

    /// With total pins: whether they are a counterexample.
    pub fn fails(&self) -> bool {
        self.applies() && (self.is_broken.holds() || self.differs.holds())
    }
}

/// Equal terms have one number.
pub fn term_number(instance: &Instance, term: &Term) -> usize {
    instance.equation.terms().position(|other| other == term).expect("it is one of the rule's terms")
}

pub fn expression_number(instance: &Instance, expr: &Expr) -> usize {
    instance.equation.expressions().position(|other| other == expr).expect("it is one of the rule's expressions")
}

fn is_on_registers(operation: Operation) -> bool {
    matches!(operation, Operation::Machine(_) | Operation::Vector(_) | Operation::Test(_) | Operation::At)
}

impl Evaluator<'_> {
    pub fn unknown(&mut self, unknown: Unknown, width: u32) -> Bits {
        if let Some(value) = self.pins.values.get(&unknown).copied().or(self.pins.is_total.then_some(0)) {
            return Bits::new(value, width);
        }
        let number = self.unknowns.iter().position(|known| known.0 == unknown).unwrap_or_else(|| {
            self.unknowns.push((unknown, width));
            self.unknowns.len() - 1
        });
        let bits = Bits::term(Operator::Unknown(number as u32), width, &[]);
        if self.pins.large.contains(&unknown) {
            self.assumptions.push(bits.constant(width.into()).ult(&bits));
        }
        bits
    }

    /// A value that follows from others, as the number that this case takes it to be, if there is one.
    pub fn assumed(&mut self, unknown: Unknown, bits: Bits) -> Bits {
        let Some(&value) = self.pins.values.get(&unknown).filter(|_| !self.pins.is_total) else { return bits };
        let number = Bits::new(value, bits.width());
        self.assumptions.push(bits.equals(&number));
        number
    }

    fn cell(&self, array: u32, address: &Bits) -> Bits {
        let Some(number) = address.number().filter(|_| self.pins.is_total) else {
            return Bits::term(Operator::Cell(array), CELL_BITS, &[address]);
        };
        let at_random = || Dice::keyed((array, number)).below(256).into();
        Bits::new(self.pins.cells.get(&(array, number)).copied().unwrap_or_else(at_random), CELL_BITS)
    }

    fn variable(&mut self, index: usize, ty: &Type, may_be_poison: bool) -> Value {
        if *ty == MEMORY {
            return Value::Memory(Memory { base: Some(index as u32), stores: Vec::new(), poison: Bits::truth(false) });
        }
        Value::build(ty, 0, &mut |ty, at| Scalar {
            bits: self.unknown(Unknown::Scalar(index, at), extent(ty)),
            poison: if may_be_poison { self.unknown(Unknown::Poison(index, at), 1) } else { Bits::truth(false) },
        })
    }

    /// Something that can hold exactly if two vectors differ.
    fn differ(&mut self, left: &Bits, right: &Bits) -> Bits {
        if !self.pins.is_total {
            let (at, mut picker) = (self.unknown(Unknown::Position, POSITION_BITS), BitPicker::default());
            let differs = picker.pick(left, &at) ^ picker.pick(right, &at);
            if picker.has_helped {
                return at.ult(&at.constant(left.width().into())) & differs;
            }
        }
        !left.equals(right)
    }

    /// The scalars by which two sides are compared.
    fn compared(&self, value: &Value) -> Vec<Scalar> {
        let Instance { equation, types, .. } = self.instance;
        match (value, &equation.left.form) {
            // Whoever receives such a register reads only its low bits.
            (Value::Scalar(Scalar { bits, poison }), Form::Node(Operation::Widen(Extension::None), args))
                if types[equation.left.ty].is_int() =>
            {
                vec![Scalar { bits: bits.zext(extent(&types[args[0].ty])), poison: poison.clone() }]
            }
            _ => value.scalars().into_iter().cloned().collect(),
        }
    }

    /// Bits that a term leaves open. Equal terms are one node, and so leave the same.
    fn junk(&mut self, owner: usize, part: u32, width: u32) -> Bits {
        if width > 128 {
            return self.junk(owner, part + 128, width - 128).concat(&self.junk(owner, part, 128));
        }
        self.unknown(Unknown::Junk(owner, part), width)
    }

    /// A term's value, with junk in place of poison. A member of a variable has the same junk however it is reached.
    fn frozen(&mut self, term: &Term) -> Value {
        let only_moves = |operation| matches!(operation, Operation::Extract | Operation::Insert | Operation::Pack);
        let freezes = term.walk().filter_map(Term::operation).all(only_moves);
        let outer = std::mem::replace(&mut self.freezes_variables, freezes);
        let value = self.term(term);
        self.freezes_variables = outer;
        self.with_junk(term_number(self.instance, term), &value)
    }

    fn with_junk(&mut self, owner: usize, value: &Value) -> Value {
        // Far from the parts that a term's own junk takes.
        let mut part = 1 << 16;
        value.map(&mut |Scalar { bits, poison }| {
            part += 1;
            let is_defined = poison.number() == Some(0);
            Scalar::defined(if is_defined {
                bits.clone()
            } else {
                poison.choose(&self.junk(owner, part, bits.width()), bits)
            })
        })
    }

    /// On the left, only what is well formed can match. On the right, the rule must see to it.
    fn require(&mut self, is_well_formed: Bits) {
        if self.left.is_none() {
            self.premises.push(is_well_formed);
        } else {
            self.is_ill_formed = &self.is_ill_formed | !is_well_formed;
        }
    }

    fn term(&mut self, term: &Term) -> Value {
        let types = &self.instance.types;
        let ty = &types[term.ty];
        let (operation, terms) = match &term.form {
            Form::Any(index) if self.freezes_variables => {
                return self.with_junk(term_number(self.instance, term), &self.variables[*index].clone());
            }
            &(Form::Any(index) | Form::Constant(index)) => return self.variables[index].clone(),
            Form::Computed(expr) => return Value::defined(self.defined(expr).sext(extent(ty))),
            Form::Node(operation, terms) => (*operation, terms),
        };
        let freezes = is_on_registers(operation) || operation == Operation::Calc(Calc::Freeze);
        let args: Vec<Value> =
            terms.iter().map(|term| if freezes { self.frozen(term) } else { self.term(term) }).collect();
        let (bits, operand) = (|index: usize| args[index].joined().bits, |index: usize| &types[terms[index].ty]);
        let image = |index: usize| args[index].image(operand(index), &Bits::new(0, extent(operand(index))));
        if let (Operation::Load | Operation::Store, Some(Form::Any(address)), None) =
            (operation, terms.get(1).map(|term| &term.form), &self.left)
        {
            self.accesses.push((*address, if operation == Operation::Load { ty } else { operand(2) }.store_size()));
        }
        let truth = |holds: Bits| Value::defined(holds.zext(extent(ty)));
        match (operation, args.first()) {
            (Operation::Calc(Calc::Freeze) | Operation::Phi | Operation::Location | Operation::Splat, _) => {
                args[0].clone()
            }
            (Operation::Calc(Calc::Select) | Operation::Machine(Opcode::Select | Opcode::Fselect), _) => {
                let holds = self.assumed(Unknown::Condition(term_number(self.instance, &terms[0])), !bits(0).is(0));
                Value::choose(&holds, &args[1], &args[2]).or_poison(&args[0].joined().poison)
            }
            (Operation::Calc(calc), _) => self.calc(calc, operand(0), ty, &args),
            (Operation::Machine(opcode), _) => self.instruction(opcode, ty, &args),
            (Operation::Vector(row), _) => {
                self.element(row, ty, &(0..args.len()).map(operand).collect::<Vec<_>>(), &args)
            }
            (Operation::Condition, _) => truth(!bits(0).is(0)).or_poison(&args[0].joined().poison),
            (Operation::Test(cond), _) => truth(condition(cond, &bits(0), &bits(1))),
            (Operation::At, _) => self.instruction(Opcode::Addi, ty, &args),

            (Operation::Fresh, _) => {
                Value::Memory(Memory { base: None, stores: Vec::new(), poison: Bits::truth(false) })
            }
            (Operation::Load, Some(Value::Memory(memory))) => memory
                .load(&bits(1), ty, &|array, address| self.cell(array, address))
                .or_poison(&args[1].joined().poison),
            (Operation::Store, Some(Value::Memory(memory))) => {
                let width = operand(2).store_size() as u32 * 8;
                let padding = if operand(2).is_aggregate() {
                    self.junk(term_number(self.instance, term), 0, width)
                } else {
                    Bits::new(0, width)
                };
                let stores = [&memory.stores[..], &[(bits(1), args[2].image(operand(2), &padding))]].concat();
                Value::Memory(Memory { base: memory.base, stores, poison: &memory.poison | args[1].joined().poison })
            }
            (Operation::Load | Operation::Store, _) => unreachable!("the types say that the first operand is memory"),

            (Operation::Zero | Operation::Undef, _) => Value::build(ty, 0, &mut |ty, _| {
                let is_null = operation == Operation::Zero && matches!(ty, Type::DataMember(_));
                Scalar::defined(Bits::new(if is_null { u128::MAX } else { 0 }, extent(ty)))
            }),
            (Operation::Pack, _) => Value::Members(args),
            (Operation::Extract, _) => {
                let named = self.named_members(operand(0), ty, &bits(1));
                let members = args[0].members();
                let pick =
                    |rest: Value, (index, is_named): &(usize, Bits)| Value::choose(is_named, &members[*index], &rest);
                named[1..].iter().fold(members[named[0].0].clone(), pick)
            }
            (Operation::Insert, _) => {
                let mut members = args[0].members().to_vec();
                for (index, is_named) in self.named_members(ty, operand(1), &bits(2)) {
                    members[index] = Value::choose(&is_named, &args[1], &members[index]);
                }
                Value::Members(members)
            }
            (Operation::Slice, _) => {
                let width = extent(operand(0)).max(64);
                self.require(!bits(1).is_negative());
                image(0).map(|image| image.zext(width) >> bits(1).zext(width)).read(ty)
            }
            (Operation::Assemble, _) => {
                let (width, at) = (extent(ty).max(64), bits(2));
                self.require(!at.slt(&at.constant(extent(operand(0)).into())));
                let (low, high) =
                    (image(0).map(|low| low.zext(width)), image(1).map(|high| high.zext(width) << at.zext(width)));
                Image { bits: low.bits | high.bits, poison: low.poison | high.poison }.read(ty)
            }
            (Operation::Widen(extension), _) => {
                let (Scalar { bits, poison }, width) = (args[0].joined(), extent(ty));
                let bits = match extension {
                    _ if width == bits.width() => bits,
                    _ if ty.is_float() => Bits::new(u128::MAX, width - bits.width()).concat(&bits),
                    Extension::Sign => bits.sext(width),
                    Extension::Zero => bits.zext(width),
                    Extension::None => {
                        self.junk(term_number(self.instance, term), 0, width - bits.width()).concat(&bits)
                    }
                };
                Value::Scalar(Scalar { bits, poison })
            }
            (Operation::Narrow(extension), _) => {
                let (carrier, narrow) = (bits(0), bits(0).zext(extent(ty)));
                let is_extended = match extension {
                    Extension::Sign => narrow.sext(carrier.width()).equals(&carrier),
                    Extension::Zero => narrow.zext(carrier.width()).equals(&carrier),
                    Extension::None => Bits::truth(true),
                };
                Value::Scalar(Scalar { bits: narrow, poison: args[0].joined().poison | !is_extended })
            }
        }
    }

    /// The members that have a type, each with whether `index` names it. It must name one.
    fn named_members(&mut self, aggregate: &Type, ty: &Type, index: &Bits) -> Vec<(usize, Bits)> {
        let fitting = aggregate.members().enumerate().filter(|(_, member)| member.0 == *ty);
        let named: Vec<_> = fitting.map(|(number, _)| (number, index.is(number as i128))).collect();
        self.require(named.iter().fold(Bits::truth(false), |any, (_, is_named)| any | is_named));
        named
    }

    fn calc(&mut self, calc: Calc, operand: &Type, result: &Type, args: &[Value]) -> Value {
        // In the graph a method is a pair of words.
        let method = Type::Method(self.instance.target.xlen());
        let operand = if calc.shape() == Shape::Member && operand.is_aggregate() { &method } else { operand };
        let (bits, poisons): (Vec<_>, Vec<_>) =
            args.iter().map(Value::joined).map(|arg| (arg.bits, arg.poison)).unzip();
        let Scalar { bits, poison } = eval_scalar(calc, operand, result, extent(result), &bits);
        let poison = poisons.into_iter().fold(poison, |any, poison| any | poison);
        Value::build(result, 0, &mut |ty, at| Scalar { bits: bits.extract(at, extent(ty)), poison: poison.clone() })
    }

    /// One lane of a vector instruction's result.
    fn element(&mut self, row: Row, result: &Type, types: &[&Type], args: &[Value]) -> Value {
        let rvv = Rvv::on_lanes(row, result, types, 1).expect("the instance is well typed");
        let operands: Vec<Bits> = args.iter().map(|arg| arg.joined().bits).collect();
        let (dest, sources) = operands.split_at(rvv.has_dest.into());
        let run = |rounding| {
            Lanewise::new(Rvv { rounding, ..rvv }).expect("it rounds to nearest").eval(dest.first(), sources)
        };
        let Some(mode) = operands.last().filter(|_| row.is(Trait::RoundsFixed)) else {
            return Value::defined(run(None));
        };
        self.require(mode.ult(&mode.constant(4)));
        Value::defined((1..4).fold(run(Some(0)), |rest, other| mode.is(other.into()).choose(&run(Some(other)), &rest)))
    }

    fn instruction(&mut self, opcode: Opcode, result: &Type, args: &[Value]) -> Value {
        let (info, xlen) = (opcode.info(), self.instance.target.xlen());
        let mut registers: Vec<Bits> = args.iter().map(|arg| arg.joined().bits).collect();
        for (register, _) in registers.iter_mut().zip(info.uses).filter(|(_, class)| **class == Class::Float) {
            *register = in_register(register);
        }
        let last = registers[registers.len() - 1].clone();
        if let Some(range) = info.immediate.range(xlen) {
            self.require(!last.slt(&last.constant(range.start.into())) & last.slt(&last.constant(range.end.into())));
        }
        let run =
            |rounding| eval_instruction(xlen, opcode, &registers, rounding).expect("a pure instruction has a meaning");
        let contents = if info.syntax == Syntax::Rounded {
            self.require(last.ult(&last.constant(Rounding::ALL.len() as i128)));
            let modes = Rounding::ALL.iter().enumerate().skip(1);
            modes.fold(run(Some(Rounding::ALL[0])), |rest, (index, &mode)| {
                last.is(index as i128).choose(&run(Some(mode)), &rest)
            })
        } else {
            run(None)
        };
        let value = contents.zext(extent(result));
        if result.is_float() {
            self.require(in_register(&value).equals(&contents));
        }
        Value::defined(value)
    }
}
