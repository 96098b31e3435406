//! Typed SSA: what readers produce and the e-graph passes rewrite.
//!
//! Addresses are *words*: integers as wide as the target's registers. Constants are instructions. An operation outside its domain (a shift by the width or more, a
//! division by zero, a failed assumption) gives *poison*, which spreads through every pure operation except the arm
//! that a `select` does not choose and the other members of an aggregate. It is undefined behaviour to branch on
//! poison or to use it as an address.

mod builder;
mod calc;
mod idioms;
mod intrinsic;
mod names;
mod op;
mod signature;
mod vector;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

pub use builder::Builder;
pub use calc::{Calc, Shape};
pub use intrinsic::{Intrinsic, Yields};
pub use names::Names;
pub use op::{Access, Cases, Op, Ordering, Rmw};
pub use signature::{Call, Convention, Effects, Extension, Param, Place, Signature, Tail};
pub use vector::VectorOp;

use crate::debug::Loc;
use crate::target::Target;
use crate::{Block, BlockData, Blocks, ENTRY, Rank, Slot, Type, Value};

/// A function in typed SSA.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The machine that it is for.
    pub target: Target,
    /// How it is called.
    pub signature: Signature,
    /// The entry block's parameters are the function's.
    pub blocks: Blocks<Inst>,
    /// The type of each value.
    pub values: PrimaryMap<Value, Type>,
    /// Its stack slots.
    pub slots: PrimaryMap<Slot, SlotData>,
    /// Only drawings and explanations use them.
    pub names: Names,
}

/// A local variable in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// Its bytes.
    pub size: u64,
    /// What its address is a multiple of.
    pub align: u64,
    /// How near to the canary it lies.
    pub rank: Rank,
}

impl SlotData {
    /// A slot that a canary need not guard.
    pub const fn new(size: u64, align: u64) -> Self {
        Self { size, align, rank: Rank::Plain }
    }
}

/// A typed instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Its operands.
    pub args: SmallVec<[Value; 4]>,
    /// A pure operation has one result, and a terminator none.
    pub results: SmallVec<[Value; 2]>,
    /// Where it is in the source.
    pub loc: Option<Loc>,
}

impl Inst {
    /// An instruction that is nowhere in the source.
    pub fn new(op: Op, args: &[Value], results: &[Value]) -> Self {
        Self { op, args: args.into(), results: results.into(), loc: None }
    }
}

impl Function {
    /// A function whose entry block has the signature's parameters and no instructions yet.
    pub fn new(target: Target, signature: Signature) -> Self {
        let params: Vec<Type> = signature.params.iter().map(|param| param.ty.clone()).collect();
        let mut function = Self {
            target,
            signature,
            blocks: Blocks::new(),
            values: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            names: Names::default(),
        };
        function.add_block(params);
        function
    }

    /// Adds an empty block whose parameters have these types.
    pub fn add_block(&mut self, params: impl IntoIterator<Item = Type>) -> Block {
        let params = params.into_iter().map(|ty| self.values.push(ty)).collect();
        self.blocks.push(BlockData { params, ..BlockData::default() })
    }

    /// The function's parameters.
    pub fn params(&self) -> &[Value] {
        &self.blocks[ENTRY].params
    }

    /// Every instruction, block by block.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    /// Whether the function calls something like `setjmp`.
    pub fn calls_returns_twice(&self) -> bool {
        self.insts().any(|inst| inst.op.call().is_some_and(|call| call.returns_twice))
    }

    /// How often each value is used, in instructions and on edges.
    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::with_capacity(self.values.len());
        for block in self.blocks.values() {
            let args = block.insts.iter().flat_map(|inst| &inst.args[..]);
            args.chain(block.edges.iter().flat_map(|edge| &edge.args)).for_each(|&value| counts[value] += 1);
        }
        counts
    }

    /// Replaces each use of a value, in instructions and on edges.
    pub fn map_uses(&mut self, mut replace: impl FnMut(Value) -> Value) {
        for block in self.blocks.values_mut() {
            let in_insts = block.insts.iter_mut().flat_map(|inst| &mut inst.args[..]);
            for value in in_insts.chain(block.edges.iter_mut().flat_map(|edge| &mut edge.args)) {
                *value = replace(*value);
            }
        }
    }

    /// Drops unreachable blocks, and numbers the values in the order in which the text defines them.
    ///
    /// Readers and passes end with this. It makes printing and parsing an identity, so a resumed compile sees exactly
    /// what an unbroken one does.
    pub fn compact(&mut self) {
        crate::remove_unreachable_blocks(&mut self.blocks);
        let (types, names) = (std::mem::take(&mut self.values), std::mem::take(&mut self.names));
        let mut renamed = SecondaryMap::<Value, Option<Value>>::with_capacity(types.len());
        for block in self.blocks.values_mut() {
            let results = block.insts.iter_mut().flat_map(|inst| &mut inst.results[..]);
            for value in block.params.iter_mut().chain(results) {
                let new = *renamed[*value].insert(self.values.push(types[*value].clone()));
                self.names.define(new, names.offset(*value));
                *value = new;
            }
        }
        self.map_uses(|value| renamed[value].expect("a used value has a definition"));
    }
}
