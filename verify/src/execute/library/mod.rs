//! The routines of libgcc, libatomic, libm and libc that lowering calls. They are part of the machine, not of the call
//! trace.

mod atomic;
mod table;

use eggress_ir::Type;
use eggress_ir::target::{Target, Xlen};
use eggress_ir::typed::{Calc, Intrinsic, Signature};

use self::atomic::Atomic;
use super::convention::{Plan, Registers};
use super::memory::Memory;
use super::{Image, Stop};
use crate::meaning::{Datum, apply, apply_intrinsic};

#[derive(Clone, Copy)]
enum Action {
    Calc(Calc),
    Intrinsic(Intrinsic),
    /// An intrinsic whose second result goes to the address that is the last argument.
    Split(Intrinsic),
    /// Gives -1, 0 or 1, and this if an operand is a NaN.
    Compare(i32),
    Unordered,
    Copy {
        may_overlap: bool,
    },
    Fill,
    /// On an integer of this many bytes, passed by value.
    SizedAtomic(Atomic, u32),
    /// On any bytes, passed by address.
    GenericAtomic(Atomic),
    /// `__tls_get_addr`, for one thread.
    Identity,
    Nothing,
    SmashedCanary,
}

pub struct Routine {
    signature: Signature,
    action: Action,
}

impl Routine {
    pub fn named(name: &[u8], xlen: Xlen) -> Option<&'static Routine> {
        table::routines(xlen).get(name)
    }

    pub fn call(&self, target: Target, memory: &mut Memory, registers: &mut Registers) -> Result<(), Stop> {
        let plan = Plan::new(&self.signature, target.abi)?;
        let value = match plan.arguments(memory, registers) {
            // Poison need not be extended, and arithmetic on it is no fault until something uses the junk.
            Err(Stop::Broken(_)) => Datum::Poison,
            images => {
                let args = self.signature.params.iter().zip(images?);
                let args: Vec<Datum> = args.map(|(param, image)| Datum::decode(&param.ty, &image, |_| false)).collect();
                self.compute(target, memory, &args)?
            }
        };
        let Some(result) = self.signature.results.first() else { return Ok(()) };
        let mut image: Image = vec![0; result.ty.size() as usize];
        memory.junk.fill(&mut image);
        value.encode(&result.ty, &mut image);
        plan.reply(memory, registers, &[image])
    }

    /// The result, which is poison if there is none or it is unspecified.
    fn compute(&self, target: Target, memory: &mut Memory, args: &[Datum]) -> Result<Datum, Stop> {
        let Signature { params, results, .. } = &self.signature;
        let typed = || params.iter().map(|param| &param.ty).zip(args.iter().cloned()).collect::<Vec<_>>();
        let word = |index: usize| args[index].word().expect("the parameter is a word");
        let holds = |calc, a: usize, b: usize| {
            apply(calc, &params[0].ty, &Type::I1, &[args[a].clone(), args[b].clone()]) == Datum::Narrow(1)
        };
        let unordered = || !holds(Calc::FLe, 0, 1) && !holds(Calc::FLe, 1, 0);
        let number = |number: i32| Datum::from_bits(number as u128, &results[0].ty);
        Ok(match self.action {
            Action::Calc(calc) => apply(calc, &params[0].ty, &results[0].ty, args),
            Action::Intrinsic(intrinsic) => apply_intrinsic(intrinsic, target, &typed(), &[&results[0].ty]).remove(0),
            Action::Split(intrinsic) => {
                let types = intrinsic.results(Some(&params[0].ty)).expect("its operand decides its results");
                let mut parts = apply_intrinsic(intrinsic, target, &typed()[..1], &[&types[0], &types[1]]);
                parts[1].encode(&types[1], memory.writable(word(1), types[1].size())?);
                parts.remove(0)
            }
            Action::Unordered => number(unordered().into()),
            Action::Compare(sign) if unordered() => number(sign),
            Action::Compare(_) => number(i32::from(holds(Calc::FLt, 1, 0)) - i32::from(holds(Calc::FLt, 0, 1))),
            Action::Copy { may_overlap } => {
                memory.copy(word(0), word(1), word(2), may_overlap)?;
                args[0].clone()
            }
            Action::Fill => {
                memory.writable(word(0), word(2))?.fill(word(1) as u8);
                args[0].clone()
            }
            Action::SizedAtomic(atomic, bytes) => atomic.sized(memory, &Type::Int(bytes * 8), args)?,
            Action::GenericAtomic(atomic) => atomic.generic(memory, &Vec::from_iter((0..args.len()).map(word)))?,
            Action::Identity => args[0].clone(),
            Action::Nothing => Datum::Poison,
            Action::SmashedCanary => return Err(Stop::Broken("a canary was overwritten".into())),
        })
    }
}
