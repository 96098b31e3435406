//! The e-graph's language.

use std::fmt;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use cranelift_entity::entity_impl;
use egg::{FromOp, FromOpError, Id, Language};
use eggress_ir::target::{Cond, Effect, Opcode, Syntax};
use eggress_ir::typed::{Access, Calc, Extension, Op};
use eggress_ir::{Aliasing, Block, Float, Type};
use smallvec::SmallVec;

use crate::facts::{mask, tracked_width};

/// A position in the function. Positions grow along every chain of dominators, so where two both dominate a use, the
/// smaller is the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(u32);
entity_impl!(Point, "p");

/// A phi, whose block and operands stand beside the graph.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhiId(u32);
entity_impl!(PhiId, "phi");

/// A piece of a promoted slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId(u32);
entity_impl!(FieldId, "field");

/// An operation on e-classes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    /// The operation.
    pub kind: Kind,
    /// The type of its result.
    pub ty: Type,
    /// The classes of its operands.
    pub args: SmallVec<[Id; 4]>,
}

/// The operations of the graph. Operands are listed in brackets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A pure operation.
    Op(Op),
    /// A numbered result of the skeleton's instruction at a point, or a parameter that no edge supplies.
    Def(Point, u32),
    /// Its operands stand beside the graph. As children, each union would make egg hash them all again, which is
    /// quadratic where a large switch joins.
    Phi(PhiId),

    /// \[value\]: that value, as one way to compute the node with this id. The two are not equal, since the node may be
    /// poison where the value is not.
    Refinement(Id),

    /// The state of a field before any store.
    Fresh,
    /// The address of a field within its own states.
    Field,
    /// \[fresh, field, value\]: the state of a field after a store.
    Store,
    /// The state of a field where paths with different stores meet.
    MemPhi(Block, FieldId),
    /// \[state, field\]: the field's value.
    Load,

    /// The state of unpromoted memory at the entry, or after a call or another effect that may write anything.
    Unknown(Point),
    /// Its state where paths meet.
    Join(Block),
    /// \[state, address, value\]: its state after a store.
    Write(Aliasing),
    /// \[state, address, value\]: its state after a load, which found that value.
    Seen(Aliasing),
    /// \[state, address\]: what the load at a point gives.
    Read(Point, Access),

    /// \[value\]: what its image in memory holds from this bit on. Padding reads as zero.
    Slice(u64),
    /// \[pieces\]: the value whose image in memory holds each piece from its bit on.
    Assemble(Arc<[u64]>),

    /// \[scalar\]: the register or stack cell that passes it.
    Widen(Extension),
    /// \[register or stack cell\]: the scalar that it passes.
    Narrow(Extension),

    /// \[registers\]: a scalar of an illegal type, in the canonical form that `legalize` describes.
    Parts,
    /// \[scalar of an illegal type\]: one of its registers.
    Part(u32),

    /// \[registers, then any immediate as a constant\].
    Machine(Opcode),
    /// \[value\]: a request for a `Test` of whether it is not zero.
    Condition,
    /// \[a, b\]: a comparison that a branch or a select makes itself.
    Test(Cond),
    /// \[value\]: a request for an `At` that equals it.
    Location,
    /// \[base, constant\]: a sum that a load or a store makes itself.
    At,
}

impl Node {
    /// A node, which is in no graph yet.
    pub fn new(kind: Kind, ty: Type, args: &[Id]) -> Self {
        Self { kind, ty, args: args.into() }
    }

    /// The operation, if it is one that carries no data.
    pub fn calc(&self) -> Option<Calc> {
        if let Kind::Op(Op::Calc(calc)) = self.kind { Some(calc) } else { None }
    }

    /// The children that need a value at run time, so not an immediate.
    pub fn operands(&self) -> &[Id] {
        &self.args[..self.args.len() - usize::from(self.kind.has_immediate())]
    }
}

impl Kind {
    /// Whether the last operand is a constant that needs no value at run time.
    pub fn has_immediate(&self) -> bool {
        match self {
            Kind::Machine(opcode) => matches!(opcode.info().syntax, Syntax::Imm | Syntax::Rounded),
            Kind::At | Kind::Op(Op::Calc(Calc::SExtLow | Calc::AssumeSExt | Calc::AssumeZExt)) => true,
            _ => false,
        }
    }
}

impl From<Calc> for Kind {
    fn from(calc: Calc) -> Self {
        Kind::Op(Op::Calc(calc))
    }
}

impl Language for Node {
    type Discriminant = Discriminant<Kind>;

    fn discriminant(&self) -> Self::Discriminant {
        discriminant(&self.kind)
    }

    fn matches(&self, other: &Self) -> bool {
        self.kind == other.kind && self.ty == other.ty && self.args.len() == other.args.len()
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}

/// Reads `add:i64`, `rv.addi:i64` or `-1:i32`: a pure operation, an instruction or a constant, and its type.
impl FromOp for Node {
    type Error = FromOpError;

    fn from_op(text: &str, children: Vec<Id>) -> Result<Self, FromOpError> {
        let parse = || {
            let (name, ty) = text.split_once(':')?;
            let int = ty.strip_prefix('i').and_then(|bits| bits.parse().ok()).filter(|&bits| bits > 0);
            let ty = int.map(Type::Int).or(Float::from_name(ty).map(Type::Float))?;
            let (kind, arity) = match (name.parse::<i128>(), Calc::from_name(name)) {
                (Ok(value), _) => (Kind::Op(Op::Const(value as u64 & mask(tracked_width(&ty)?))), 0),
                (_, Some(calc)) => (calc.into(), calc.arity()),
                _ => {
                    let opcode = Opcode::from_name(name.strip_prefix("rv.")?)
                        .filter(|opcode| opcode.info().effect == Effect::Pure)?;
                    (
                        Kind::Machine(opcode),
                        opcode.info().uses.len() + usize::from(Kind::Machine(opcode).has_immediate()),
                    )
                }
            };
            (children.len() == arity).then(|| Node::new(kind, ty, &children))
        };
        parse().ok_or_else(|| FromOpError::new(text, children.clone()))
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Op(Op::Calc(calc)) => write!(f, "{calc}"),
            Kind::Op(Op::Const(bits)) => write!(f, "{bits:#x}"),
            Kind::Op(Op::Address(symbol)) => write!(f, "@{symbol}"),
            Kind::Op(Op::SlotAddress(slot)) => write!(f, "{slot}"),
            Kind::Op(op) => write!(f, "{op:?}"),
            Kind::Phi(phi) => write!(f, "{phi}"),
            Kind::Machine(opcode) => write!(f, "rv.{opcode}"),
            Kind::Test(cond) => write!(f, "rv.{cond}"),
            Kind::Def(point, index) => write!(f, "result {index} of {point}"),
            Kind::Refinement(_) => write!(f, "Refinement"),
            Kind::Read(..) => write!(f, "Load"),
            Kind::Write(_) => write!(f, "Store"),
            Kind::Seen(_) => write!(f, "Seen"),
            other => write!(f, "{other:?}"),
        }?;
        write!(f, " : {}", self.ty)
    }
}
