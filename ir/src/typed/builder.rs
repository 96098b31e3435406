//! Appending instructions to a typed function.

use smallvec::SmallVec;

use super::{Access, Calc, Function, Inst, Op};
use crate::debug::Loc;
use crate::{Block, Edge, Type, Value};

/// Appends to `block`, which the user may change at any time.
pub struct Builder<'f> {
    /// The function that is being built.
    pub function: &'f mut Function,
    /// Where instructions go.
    pub block: Block,
    /// What the instructions that it makes are attributed to.
    pub loc: Option<Loc>,
}

impl<'f> Builder<'f> {
    /// A builder that attributes its instructions to no place.
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block, loc: None }
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> &Type {
        &self.function.values[value]
    }

    /// Appends an instruction as it is.
    pub fn push(&mut self, inst: Inst) {
        self.function.blocks[self.block].insts.push(inst);
    }

    /// An instruction with any number of results.
    pub fn inst(&mut self, op: Op, args: &[Value], results: impl IntoIterator<Item = Type>) -> SmallVec<[Value; 2]> {
        let results: SmallVec<_> = results.into_iter().map(|ty| self.function.values.push(ty)).collect();
        self.push(Inst { loc: self.loc, ..Inst::new(op, args, &results) });
        results
    }

    /// An instruction with one result.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.inst(op, args, [ty])[0]
    }

    /// An instruction with no result.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, args, []);
    }

    /// An operation whose operands determine its type, so any but a conversion.
    pub fn calc(&mut self, calc: Calc, args: &[Value]) -> Value {
        let last = self.ty(args[if calc == Calc::Select { 2 } else { 0 }]);
        let ty = calc.result(last).expect("a conversion needs its result type");
        self.value(Op::Calc(calc), args, ty)
    }

    /// A conversion to `ty`.
    pub fn convert(&mut self, calc: Calc, arg: Value, ty: Type) -> Value {
        self.value(Op::Calc(calc), &[arg], ty)
    }

    /// The type of an address.
    pub fn word_type(&self) -> Type {
        self.function.target.word()
    }

    /// A constant of the type of an address.
    pub fn word(&mut self, value: i64) -> Value {
        self.int(self.word_type(), value)
    }

    /// An address plus a constant.
    pub fn offset(&mut self, address: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return address;
        }
        let bytes = self.word(bytes);
        self.calc(Calc::Add, &[address, bytes])
    }

    /// Reads a value of type `ty`.
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.value(Op::Load(access), &[address], ty)
    }

    /// Writes a value.
    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        self.effect(Op::Store(access), &[address, value]);
    }

    /// Ends the block.
    pub fn terminate(&mut self, op: Op, args: &[Value], edges: Vec<Edge>) {
        self.effect(op, args);
        self.function.blocks[self.block].edges = edges;
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Op::Jump, &[], vec![Edge::new(target, args.to_vec())]);
    }

    /// Ends the block with a branch.
    pub fn branch(&mut self, condition: Value, taken: Edge, otherwise: Edge) {
        self.terminate(Op::Branch, &[condition], vec![taken, otherwise]);
    }
}
