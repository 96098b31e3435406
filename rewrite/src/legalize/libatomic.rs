//! The atomic operations that the machine cannot do, as the calls of libatomic that LLVM and GCC make too: by size for
//! an aligned object of at most two words, and otherwise the generic ones.

use egg::Id;
use eggress_ir::Type;
use eggress_ir::target::{Extension, Target};
use eggress_ir::typed::{Access, Effects, Op, Ordering, Rmw, SlotData};
use smallvec::smallvec;

use super::libcall::call;
use super::memory::{load_value, store_value};
use crate::Error;
use crate::graph::{Body, Ids};

/// What can access an object atomically.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Means {
    Instructions,
    SizedCall,
    GenericCall,
}

impl Means {
    pub fn of(bytes: u64, misaligned: bool, target: Target) -> Self {
        match bytes.div_ceil(target.xlen().bytes()) {
            _ if misaligned => Means::GenericCall,
            1 if target.has(Extension::A) => Means::Instructions,
            1 | 2 => Means::SizedCall,
            _ => Means::GenericCall,
        }
    }

    /// Whether the library has a function for an update.
    pub fn has_call(self, op: Rmw) -> bool {
        match op {
            Rmw::Swap => self != Means::Instructions,
            Rmw::Add | Rmw::Sub | Rmw::And | Rmw::Or | Rmw::Xor | Rmw::Nand => self == Means::SizedCall,
            _ => false,
        }
    }
}

/// The results of an instruction, if it is one of these.
pub fn lower(body: &mut Body, op: &Op, args: &[Id], results: &[Type]) -> Result<Option<Ids>, Error> {
    let ty = || results.first().unwrap_or_else(|| body.ty(args[1])).clone();
    let (name, ordering, misaligned) = match *op {
        Op::Load(Access { atomic: Some(ordering), align, .. }) => ("load".into(), ordering, ty().size() > align.into()),
        Op::Store(Access { atomic: Some(ordering), align, .. }) => {
            ("store".into(), ordering, ty().size() > align.into())
        }
        Op::AtomicRmw { op: Rmw::Swap, ordering, misaligned, .. } => ("exchange".into(), ordering, misaligned),
        Op::AtomicRmw { op, ordering, misaligned, .. } => (format!("fetch_{op}"), ordering, misaligned),
        Op::CompareExchange { ordering, misaligned, .. } => ("compare_exchange".into(), ordering, misaligned),
        _ => return Ok(None),
    };
    let (ty, compares) = (ty(), matches!(op, Op::CompareExchange { .. }));
    let is_sized = match Means::of(ty.size(), misaligned, body.target()) {
        Means::Instructions => return Ok(None),
        means => means == Means::SizedCall,
    };
    // A sized function takes and gives integers, of which those narrower than C's `int` are extended to one.
    let (bits, access) = (ty.size() as u32 * 8, Access::aligned(ty.align()));
    let mut operands = vec![args[0]];
    for (index, &value) in args[1..].iter().enumerate() {
        operands.push(if is_sized && !(compares && index == 0) {
            let integer = body.bitcast(value, Type::Int(bits));
            body.resize(integer, bits.max(32), false)
        } else {
            let buffer = buffer(body, &ty);
            store_value(body, buffer, value, access);
            buffer
        });
    }
    let result_buffer = match results {
        _ if compares => Some(operands[1]),
        [_] if !is_sized => Some(*operands.push_mut(buffer(body, &ty))),
        _ => None,
    };
    operands.push(ordering_number(body, ordering));
    operands.extend(compares.then(|| ordering_number(body, ordering.on_failure())));
    let returned = (result_buffer.is_none() && !results.is_empty()).then_some(Type::Int(bits.max(32)));
    let returned = if is_sized {
        call(body, &format!("__atomic_{name}_{}", ty.size()), &operands, returned, Effects::Writes)?
    } else {
        operands.insert(0, body.word(ty.size() as i64));
        call(body, &format!("__atomic_{name}"), &operands, None, Effects::Writes)?
    };
    Ok(Some(match (result_buffer, &returned[..]) {
        (Some(buffer), _) => smallvec![load_value(body, buffer, &ty, access)],
        (None, &[integer]) => {
            let integer = body.resize(integer, bits, false);
            smallvec![body.bitcast(integer, ty)]
        }
        _ => Ids::new(),
    }))
}

fn buffer(body: &mut Body, ty: &Type) -> Id {
    let slot = body.slots.push(SlotData::new(ty.size(), ty.align()));
    body.slot_address(slot)
}

/// C's numbering, in which 1 is `memory_order_consume`.
fn ordering_number(body: &mut Body, ordering: Ordering) -> Id {
    body.int(Type::I32, [0, 2, 3, 4, 5][ordering as usize])
}
