//! Random typed programs. They are free of undefined behaviour by construction, and read only what they have written.

mod arithmetic;
mod calls;
mod flow;
mod hazards;
mod intrinsics;
mod loops;
mod members;
mod memory;
mod types;
mod vectors;

use eggress_ir::target::Xlen;
use eggress_ir::typed::{Access, Builder, Calc, Convention, Function, Op, Signature};
use eggress_ir::{Block, Body, Constant, ENTRY, Header, Module, Slot, Symbol, Type, Unwinding, Value};
use quickcheck::{Arbitrary, Gen};

use super::recipe::Statement;
use super::scope::Scope;
use super::{Case, ENTRY_NAME, RegisterFile, local_symbol, variable};
use crate::meaning::Datum;
use crate::{Dice, Targets};
use loops::{Index, Jumps};
use memory::Place;
pub use types::initialiser;

/// So many in a hundred programs are for a machine with V, where the choice is free.
const VECTOR_SHARE: u64 = 29;

/// A typed module that ends, and whose behaviour depends on no address and no padding.
#[derive(Clone, Debug)]
pub struct TypedProgram(Statement);

impl Arbitrary for TypedProgram {
    fn arbitrary(source: &mut Gen) -> Self {
        Self(Statement::arbitrary(source))
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        Box::new(self.0.shrinks().into_iter().map(Self))
    }
}

impl TypedProgram {
    /// The program, on any machine.
    pub fn build(&self) -> Case {
        self.build_for(Targets::default())
    }

    /// The program, on one of these machines.
    pub fn build_for(&self, targets: Targets) -> Case {
        let mut dice = self.0.dice();
        let mut vector_dice = Dice::keyed((self.0.seed, "vectors"));
        let with_vectors = vector_dice.percent(VECTOR_SHARE).then(|| targets.with_vectors(&mut vector_dice)).flatten();
        let target = with_vectors.unwrap_or(targets).draw(&mut dice);
        let mut registers = RegisterFile::random(&mut dice, target);
        let convention = dice.choose(Convention::ALL);
        let (mut palette, mut vectors) = (types::palette(&mut dice, convention, target.xlen()), Vec::new());
        if target.has_vectors() {
            vectors = vectors::palette(&mut vector_dice);
            palette.extend(vector_dice.percent(30).then(|| vectors::fixed_type(&mut vector_dice)));
            registers.all = registers.all | vectors::file(&mut vector_dice);
        }
        let mut unit =
            Unit { module: Module { target, ..Module::default() }, palette, vectors, convention, registers, names: 0 };
        let signature = unit.signature(&mut dice, self.0.amount, true);
        let mut maker = Maker::new(&mut unit, signature, dice);
        if target.has_vectors() {
            maker.vector_statement(1);
        }
        maker.finish(local_symbol(ENTRY_NAME), &self.0.bodies[0]);
        Case { module: unit.module, registers: registers.all, seed: self.0.seed }
    }
}

/// What the functions of one program share.
struct Unit {
    module: Module,
    /// The few types that the program works in, so that its values meet.
    palette: Vec<Type>,
    /// Likewise its scalable vectors, which lie in no place and cross no boundary. There are none without V.
    vectors: Vec<Type>,
    convention: Convention,
    registers: RegisterFile,
    names: u32,
}

impl Unit {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn global(&mut self, ty: Type, init: Constant, constant: bool) -> Symbol {
        let symbol = local_symbol(self.name("g"));
        self.module.globals.push(eggress_ir::Global { constant, ..variable(symbol.clone(), ty, init) });
        symbol
    }
}

struct Maker<'u> {
    unit: &'u mut Unit,
    function: Function,
    block: Block,
    /// The current statement's.
    dice: Dice,
    /// Never addresses.
    values: Scope<Value>,
    places: Scope<Place>,
    /// The counters of the loops around the current statement, and where those loops go on.
    indices: Vec<Index>,
    loops: Vec<Jumps>,
    /// The slots whose lifetimes end with the bodies around the current statement.
    lifetimes: Vec<Slot>,
    labels: Vec<Symbol>,
}

impl<'u> Maker<'u> {
    fn new(unit: &'u mut Unit, signature: Signature, dice: Dice) -> Self {
        let (values, places, indices, loops, lifetimes, labels) = Default::default();
        let function = Function::new(unit.module.target, signature);
        let mut maker = Self { unit, function, block: ENTRY, dice, values, places, indices, loops, lifetimes, labels };
        maker.enter(ENTRY, 0);
        maker
    }

    fn finish(mut self, symbol: Symbol, statements: &[Statement]) {
        let results = self.body(statements, (0, 0), &self.result_types());
        self.build().effect(Op::Return, &results);
        self.function.compact();
        self.unit.module.declarations.extend_from_slice(&self.labels);
        let mut header = Header { labels: self.labels, ..Header::new(symbol) };
        header.attributes.vector_cc = vectors::passes_vectors(&self.function.signature);
        if self.function.insts().any(|inst| matches!(inst.op, Op::Invoke(..))) {
            header.unwinding = Some(Unwinding { personality: Symbol::external("personality"), types: Vec::new() });
        }
        self.unit.module.functions.push(eggress_ir::Function { header, body: Body::Typed(self.function) });
    }

    fn build(&mut self) -> Builder<'_> {
        Builder::new(&mut self.function, self.block)
    }

    /// The type of an address.
    fn word(&self) -> Type {
        self.function.target.word()
    }

    fn xlen(&self) -> Xlen {
        self.function.target.xlen()
    }

    /// An operation that gives an address.
    fn word_from(&mut self, op: Op, args: &[Value]) -> Value {
        let word = self.word();
        self.build().value(op, args, word)
    }

    fn ty(&self, value: Value) -> Type {
        self.function.values[value].clone()
    }

    fn result_types(&self) -> Vec<Type> {
        self.function.signature.results.iter().map(|result| result.ty.clone()).collect()
    }

    fn calc(&mut self, calc: Calc, args: &[Value]) -> Value {
        self.build().calc(calc, args)
    }

    /// `calc` of a value and a constant of its type.
    fn with(&mut self, calc: Calc, value: Value, constant: i64) -> Value {
        let constant = self.splat(&self.ty(value), constant);
        self.calc(calc, &[value, constant])
    }

    fn address(&mut self, symbol: Symbol) -> Value {
        self.word_from(Op::Address(symbol), &[])
    }

    /// Lets later statements use a value.
    fn offer(&mut self, value: Value) {
        self.values.add(&mut self.dice, value);
    }

    /// Continues in `block`, and offers its parameters but the first `hidden`.
    fn enter(&mut self, block: Block, hidden: usize) {
        self.block = block;
        self.function.blocks[block].params.clone().into_iter().skip(hidden).for_each(|param| self.offer(param));
    }

    /// A type of the palette that `fits`.
    fn some_type(&mut self, fits: impl Fn(&Type) -> bool) -> Option<Type> {
        let fitting: Vec<&Type> = self.unit.palette.iter().filter(|ty| fits(ty)).collect();
        (!fitting.is_empty()).then(|| self.dice.choose(&fitting).clone())
    }

    fn any_type(&mut self) -> Type {
        self.dice.choose(&self.unit.palette)
    }

    fn any_types(&mut self, count: u8) -> Vec<Type> {
        let mut ty = || {
            let is_vector = !self.unit.vectors.is_empty() && self.dice.percent(60);
            if is_vector { self.dice.choose(&self.unit.vectors) } else { self.any_type() }
        };
        (0..count).map(|_| ty()).collect()
    }

    fn constant(&mut self, ty: &Type, datum: &Datum) -> Value {
        let limbs = |maker: &mut Self, count: u32| -> Vec<Value> {
            (0..count as usize)
                .map(|index| maker.build().int(Type::I64, datum.limb(index).unwrap_or(0) as i64))
                .collect()
        };
        let (op, args) = match (ty, datum) {
            (Type::DataMember(_) | Type::Method(_), _) if datum.limb(0).is_some_and(|low| low % 4 == 0) => {
                (Op::Zero, vec![])
            }
            (Type::DataMember(_) | Type::Method(_), _) => {
                let calc = if matches!(ty, Type::Method(_)) { Calc::VirtualMethod } else { Calc::DataMember };
                (Op::Calc(calc), vec![self.build().word(datum.limb(0).unwrap_or(0) as i64 & 0xff8)])
            }
            (_, Datum::Narrow(bits)) => (Op::Const(*bits), Vec::new()),
            (_, Datum::Members(members)) => (
                Op::Pack,
                ty.members().zip(members.iter()).map(|((ty, _), member)| self.constant(&ty, member)).collect(),
            ),
            _ => (Op::Join, limbs(self, ty.store_size().div_ceil(8) as u32)),
        };
        self.build().value(op, &args, ty.clone())
    }

    fn splat(&mut self, ty: &Type, integer: i64) -> Value {
        self.build().int(ty.clone(), integer)
    }

    fn random_constant(&mut self, ty: &Type) -> Value {
        if ty.is_scalable() {
            let lane = self.operand(ty.lane());
            return self.build().splat(ty, lane);
        }
        let mut dice = Dice::new(self.dice.word());
        if ty.is_aggregate() && (ty.size() > 32 || dice.percent(30)) {
            return self.build().value(Op::Zero, &[], ty.clone());
        }
        self.constant(ty, &Datum::build(ty, 0, &mut |ty, _| Datum::random(ty, &mut dice)))
    }

    /// A value of the type: one in scope, or else one that the compiler cannot know.
    fn pick(&mut self, ty: &Type) -> Value {
        let mut dice = Dice::new(self.dice.word());
        if let Some(value) = self.values.pick(&mut dice, |&value| self.function.values[value] == *ty) {
            return value;
        }
        let (stored, init) = if ty.is_scalable() {
            vectors::buffer(ty, 1, &mut dice)
        } else {
            (ty.clone(), types::initialiser(ty, &mut dice))
        };
        let symbol = self.unit.global(stored, init, false);
        let address = self.address(symbol);
        let value = self.build().load(ty.clone(), address, Access::aligned(ty.align()));
        self.values.add(&mut dice, value);
        value
    }

    /// As `pick`, or now and then a constant.
    fn operand(&mut self, ty: &Type) -> Value {
        if self.dice.percent(30) { self.random_constant(ty) } else { self.pick(ty) }
    }

    fn operands(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|ty| self.operand(ty)).collect()
    }

    /// Stores a value in a global of its own.
    fn show(&mut self, value: Value) {
        let ty = self.ty(value);
        let symbol =
            self.unit.global(if ty.is_scalable() { vectors::room(&ty, 1) } else { ty.clone() }, Constant::Zero, false);
        let address = self.address(symbol);
        self.build().store(address, value, Access::aligned(ty.align()));
    }

    fn marks(&self) -> (usize, usize) {
        (self.values.mark(), self.places.mark())
    }

    /// Builds statements, picks values of `types` to go on with, and shows what else was made since `marks`.
    fn body(&mut self, statements: &[Statement], marks: (usize, usize), types: &[Type]) -> Vec<Value> {
        let (dice, outer_lifetimes) = (self.dice.clone(), self.lifetimes.len());
        statements.iter().for_each(|statement| self.statement(statement));
        self.dice = dice;
        let chosen =
            types.iter().map(|ty| if self.dice.percent(85) { self.pick(ty) } else { self.operand(ty) }).collect();
        self.values.close(marks.0).into_iter().for_each(|value| self.show(value));
        self.places.close(marks.1).into_iter().for_each(|place| self.show_place(&place));
        for slot in self.lifetimes.split_off(outer_lifetimes) {
            self.build().effect(Op::LifetimeEnd(slot), &[]);
        }
        chosen
    }

    fn simple(&mut self, amount: u8) {
        if !self.unit.vectors.is_empty() && self.dice.percent(75) {
            return self.vector_statement(amount);
        }
        match self.dice.below(21) {
            0..9 => self.compute(amount),
            9..12 if !self.indices.is_empty() => self.access_array(),
            9..17 => self.access_memory(),
            17 => self.assembly(),
            20 => self.frozen_poison(),
            _ => self.call_outside(amount),
        }
    }
}
