//! Calls, of functions outside the module and of new ones in it, and inline assembly.

use std::sync::Arc;

use eggress_ir::target::{self, Class};
use eggress_ir::typed::{Access, Calc, Call, Effects, Extension, Op, Param, Signature, Tail};
use eggress_ir::{Symbol, Type, Value};

use super::memory::Place;
use super::{Maker, Unit};
use crate::Dice;
use crate::generate::recipe::Statement;
use crate::generate::{asm, local_symbol};

impl Unit {
    /// The executors know no convention for vectors, so those pass only to the module's own, fixed-arity functions.
    fn param(&self, dice: &mut Dice, crosses_boundary: bool) -> Param {
        if !crosses_boundary && !self.vectors.is_empty() && dice.percent(60) {
            return dice.choose(&self.vectors).into();
        }
        let ty = match dice.choose(&self.palette) {
            Type::Vector(_) if crosses_boundary => Type::F64,
            ty => ty,
        };
        let extension = match ty {
            Type::Int(32) if self.module.target.word() != ty => {
                dice.choose(&[Extension::Sign, Extension::Sign, Extension::None])
            }
            Type::Int(..32) => dice.choose(&[Extension::Sign, Extension::Zero, Extension::None]),
            _ => Extension::None,
        };
        Param { ty, extension, place: None }
    }

    pub(super) fn signature(&self, dice: &mut Dice, count: u8, crosses_boundary: bool) -> Signature {
        let mut own = Dice::new(dice.word());
        let results = own.percent(85).then(|| self.param(&mut own, crosses_boundary)).into_iter().collect();
        let params = (0..count).map(|_| self.param(&mut own, crosses_boundary)).collect();
        Signature { params, results, named: None, convention: self.convention }
    }
}

fn types(params: &[Param]) -> Vec<Type> {
    params.iter().map(|param| param.ty.clone()).collect()
}

impl Maker<'_> {
    /// A call of a new function outside the module, and its operands. Now and then a slot escapes to it.
    pub(super) fn outside_call(&mut self, amount: u8) -> (Call, Vec<Value>) {
        let mut signature = self.unit.signature(&mut self.dice, amount, true);
        let (escapes, variadic) = (self.dice.percent(35), self.dice.percent(15));
        let callee = Symbol::external(self.unit.name("outside"));
        let mut args = vec![self.address(callee)];
        args.extend(self.operands(&types(&signature.params)));
        if let Some(place) = self.places.pick(&mut self.dice, |place| escapes && place.ty.size() > 0) {
            signature.params.push(self.word().into());
            args.push(place.address);
        }
        signature.named = variadic.then(|| self.dice.below(signature.params.len() as u64 + 1) as u32);
        (signature.into(), args)
    }

    fn call(&mut self, call: Call, args: &[Value]) -> Vec<Value> {
        let results = types(&call.signature.results);
        self.build().inst(Op::Call(Arc::new(call)), args, results).into_vec()
    }

    pub(super) fn call_outside(&mut self, amount: u8) {
        let (mut call, args) = self.outside_call(amount);
        call.effects = if self.dice.percent(12) { self.dice.choose(Effects::ALL) } else { Effects::Writes };
        call.cold = self.dice.percent(10);
        self.call(call, &args).into_iter().for_each(|result| self.offer(result));
    }

    /// Returns what a function outside the module does.
    pub(super) fn tail_call(&mut self, amount: u8) {
        let signature = self.unit.signature(&mut self.dice, amount, true);
        let signature = Signature { results: self.function.signature.results.clone(), ..signature };
        let callee = Symbol::external(self.unit.name("outside"));
        let args = [vec![self.address(callee)], self.operands(&types(&signature.params))].concat();
        let results = self.call(Call { tail: Tail::May, ..signature.into() }, &args);
        self.build().effect(Op::Return, &results);
    }

    /// Defines a function and calls it. It may also take a pointer, and unnamed arguments.
    pub(super) fn call_new_function(&mut self, statement: &Statement) {
        let symbol = local_symbol(self.unit.name("helper"));
        let (by_address, variadic, own_dice) =
            (self.dice.percent(40), self.dice.percent(15), Dice::new(self.dice.word()));
        let mut signature = self.unit.signature(&mut self.dice, statement.amount, variadic);
        let mut args = [vec![self.address(symbol.clone())], self.operands(&types(&signature.params))].concat();
        let shared = self.places.pick(&mut self.dice, |_| by_address);
        let word = self.word();
        let count = if variadic { self.dice.below(9) } else { 0 };
        let unnamed: Vec<Type> = (0..count).map(|_| self.dice.choose(&[word.clone(), Type::I64, Type::F64])).collect();

        let mut callee = Maker::new(self.unit, signature.clone(), own_dice);
        if let Some(place) = shared {
            args.push(place.address);
            signature.params.push(word.clone().into());
            let address = callee.function.values.push(word.clone());
            callee.function.blocks[callee.block].params.push(address);
            callee.places.add(&mut callee.dice, Place { address, local: false, ..place });
        }
        signature.named = variadic.then_some(signature.params.len() as u32);
        callee.function.signature = signature.clone();
        let mut cell = variadic.then(|| callee.word_from(Op::VarArgs, &[]));
        for ty in &unnamed {
            let mut address = cell.expect("only a variadic function has unnamed arguments");
            if ty.size() > word.size() {
                let padded = callee.with(Calc::Add, address, ty.size() as i64 - 1);
                address = callee.with(Calc::And, padded, -(ty.size() as i64));
            }
            let value = callee.build().load(ty.clone(), address, Access::aligned(ty.size()));
            callee.offer(value);
            cell = Some(callee.build().offset(address, ty.size() as i64));
        }
        callee.finish(symbol, &statement.bodies[0]);

        args.extend(self.operands(&unnamed));
        signature.params.extend(unnamed.into_iter().map(Param::from));
        let vector_cc = super::vectors::passes_vectors(&signature) && self.dice.percent(80);
        self.call(Call { vector_cc, ..signature.into() }, &args).into_iter().for_each(|result| self.offer(result));
    }

    pub(super) fn assembly(&mut self) {
        let target = self.function.target;
        let asm = asm::random(&mut self.dice, self.unit.registers.spare, target.has(target::Extension::F));
        let float = if target.holds(&Type::F64) { Type::F64 } else { Type::F32 };
        let ty = |class| if class == Class::Int { target.word() } else { float.clone() };
        let inputs: Vec<Type> = asm.inputs.iter().map(|&input| ty(asm::input_class(&asm, input))).collect();
        let outputs: Vec<Type> = asm.outputs.iter().map(|output| ty(output.class)).collect();
        let args = self.operands(&inputs);
        self.build().inst(Op::Asm(Arc::new(asm)), &args, outputs).into_iter().for_each(|output| self.offer(output));
    }
}
