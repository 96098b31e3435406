//! libatomic, for one thread. The orderings, which come last among the arguments, then make no difference.

use eggress_ir::Type;
use eggress_ir::typed::Rmw;

use crate::execute::memory::Memory;
use crate::execute::{Stop, undefined};
use crate::meaning::{Datum, updated};

#[derive(Clone, Copy)]
pub enum Atomic {
    Load,
    Store,
    Update(Rmw),
    CompareExchange,
}

impl Atomic {
    /// The arguments are the address, that of the expected value if there is one, and the operand.
    pub fn sized(self, memory: &mut Memory, ty: &Type, args: &[Datum]) -> Result<Datum, Stop> {
        let pointer = |index: usize| args[index].word().expect("the parameter is a word");
        let (address, size) = (pointer(0), ty.size());
        if !address.is_multiple_of(size) {
            return undefined("an atomic access is misaligned");
        }
        let old = Datum::decode(ty, memory.read(address, size)?, |_| false);
        let bytes = |value: &Datum| {
            let mut bytes = vec![0; size as usize];
            value.encode(ty, &mut bytes);
            bytes
        };
        match self {
            Atomic::Load => {}
            Atomic::Store => memory.write(address, &bytes(&args[1]))?,
            Atomic::Update(op) => memory.write(address, &bytes(&updated(op, ty, &old, &args[1])))?,
            Atomic::CompareExchange => return compare_exchange(memory, address, pointer(1), &bytes(&args[2])),
        }
        Ok(old)
    }

    /// The arguments are the size, the address, and the addresses of the operands and of the result.
    pub fn generic(self, memory: &mut Memory, args: &[u64]) -> Result<Datum, Stop> {
        let (size, address) = (args[0], args[1]);
        match self {
            Atomic::Load => memory.copy(args[2], address, size, false)?,
            Atomic::Store => memory.copy(address, args[2], size, false)?,
            Atomic::Update(_) => {
                let new = memory.read(args[2], size)?.to_vec();
                memory.copy(args[3], address, size, false)?;
                memory.write(address, &new)?;
            }
            Atomic::CompareExchange => {
                let new = memory.read(args[3], size)?.to_vec();
                return compare_exchange(memory, address, args[2], &new);
            }
        }
        Ok(Datum::Poison)
    }
}

/// Says whether it succeeded. If not, what it found replaces the value at `expected`.
fn compare_exchange(memory: &mut Memory, address: u64, expected: u64, new: &[u8]) -> Result<Datum, Stop> {
    let old = memory.read(address, new.len() as u64)?.to_vec();
    let succeeds = memory.read(expected, new.len() as u64)? == old;
    if succeeds { memory.write(address, new) } else { memory.write(expected, &old) }?;
    Ok(Datum::Narrow(succeeds.into()))
}
