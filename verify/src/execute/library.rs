//! The routines of libgcc, libm and libc that lowering calls. They are part of the machine, not of the call trace.

use std::sync::LazyLock;

use eggress_ir::Type;
use eggress_ir::typed::{Calc, Extension, Signature};
use hashbrown::HashMap;

use super::convention::{Plan, Registers};
use super::memory::Memory;
use super::{Image, Stop};
use crate::meaning::{Datum, apply};

enum Action {
    Calc(Calc),
    /// Gives -1, 0 or 1, and this if an operand is a NaN.
    Compare(i32),
    Unordered,
    Copy {
        may_overlap: bool,
    },
    Fill,
    /// `__tls_get_addr`, for one thread.
    Identity,
}

pub struct Routine {
    signature: Signature,
    action: Action,
}

static ROUTINES: LazyLock<HashMap<Vec<u8>, Routine>> = LazyLock::new(|| {
    use Calc::*;
    let mut routines = HashMap::new();
    let mut add = |name: String, action, params: &[&Type], result: &Type| {
        let mut signature = Signature::new(params.iter().copied().cloned(), Some(result.clone()));
        signature.results[0].extension = if *result == Type::I32 { Extension::Sign } else { Extension::None };
        routines.insert(name.into_bytes(), Routine { signature, action });
    };
    let (word, wide) = (&Type::I64, &Type::I128);
    add("memcpy".into(), Action::Copy { may_overlap: false }, &[word; 3], word);
    add("memmove".into(), Action::Copy { may_overlap: true }, &[word; 3], word);
    add("memset".into(), Action::Fill, &[word; 3], word);
    add("__tls_get_addr".into(), Action::Identity, &[word], word);
    for (name, calc) in [("mul", Mul), ("div", SDiv), ("udiv", UDiv), ("mod", SRem), ("umod", URem)] {
        add(format!("__{name}ti3"), Action::Calc(calc), &[wide; 2], wide);
    }
    let floats = [("hf", &Type::F16), ("sf", &Type::F32), ("df", &Type::F64), ("tf", &Type::F128)];
    for (mode, float) in floats {
        for (name, calc) in [("add", FAdd), ("sub", FSub), ("mul", FMul), ("div", FDiv)] {
            add(format!("__{name}{mode}3"), Action::Calc(calc), &[float; 2], float);
        }
        for (name, unordered) in [("eq", 1), ("ne", 1), ("lt", 1), ("le", 1), ("gt", -1), ("ge", -1)] {
            add(format!("__{name}{mode}2"), Action::Compare(unordered), &[float; 2], word);
        }
        add(format!("__unord{mode}2"), Action::Unordered, &[float; 2], word);
        for (other_mode, other) in floats {
            let verb = if other.size() > float.size() { "extend" } else { "trunc" };
            add(format!("__{verb}{mode}{other_mode}2"), Action::Calc(FConvert), &[float], other);
        }
        for (int_mode, int) in [("si", &Type::I32), ("di", word), ("ti", wide)] {
            add(format!("__fix{mode}{int_mode}"), Action::Calc(FToS), &[float], int);
            add(format!("__fixuns{mode}{int_mode}"), Action::Calc(FToU), &[float], int);
            add(format!("__float{int_mode}{mode}"), Action::Calc(SToF), &[int], float);
            add(format!("__floatun{int_mode}{mode}"), Action::Calc(UToF), &[int], float);
        }
    }
    let rounding = [("floor", Floor), ("ceil", Ceil), ("trunc", FTrunc), ("round", Round), ("rint", Rint)];
    let others = [("nearbyint", Rint), ("fmod", FRem), ("fma", Fma), ("sqrt", FSqrt), ("fmin", FMin), ("fmax", FMax)];
    for (suffix, float) in [("f", &Type::F32), ("", &Type::F64), ("l", &Type::F128)] {
        for (name, calc) in rounding.into_iter().chain(others) {
            add(format!("{name}{suffix}"), Action::Calc(calc), &[float; 3][..calc.arity()], float);
        }
    }
    routines
});

impl Routine {
    pub fn named(name: &[u8]) -> Option<&'static Routine> {
        ROUTINES.get(name)
    }

    pub fn call(&self, memory: &mut Memory, registers: &mut Registers) -> Result<(), Stop> {
        let Signature { params, results, .. } = &self.signature;
        let (plan, operand, result) = (Plan::new(&self.signature)?, &params[0].ty, &results[0].ty);
        let images = plan.arguments(memory, registers)?;
        let args: Vec<Datum> = images.iter().map(|image| Datum::decode(operand, image, |_| false)).collect();
        let word = |index: usize| args[index].word().expect("the parameter is a word");
        let holds = |calc, a: usize, b: usize| {
            apply(calc, operand, &Type::I1, &[args[a].clone(), args[b].clone()]) == Datum::Narrow(1)
        };
        let unordered = || !holds(Calc::FLe, 0, 1) && !holds(Calc::FLe, 1, 0);
        let value = match self.action {
            Action::Calc(calc) => apply(calc, operand, result, &args),
            Action::Unordered => Datum::Narrow(unordered().into()),
            Action::Compare(sign) if unordered() => Datum::Narrow(sign as u64),
            Action::Compare(_) => {
                Datum::Narrow(u64::from(holds(Calc::FLt, 1, 0)).wrapping_sub(holds(Calc::FLt, 0, 1).into()))
            }
            Action::Copy { may_overlap } => {
                memory.copy(word(0), word(1), word(2), may_overlap).map(|()| args[0].clone())?
            }
            Action::Fill => {
                memory.writable(word(0), word(2)).map(|bytes| bytes.fill(word(1) as u8)).map(|()| args[0].clone())?
            }
            Action::Identity => args[0].clone(),
        };
        let mut image: Image = vec![0; result.size() as usize];
        memory.junk.fill(&mut image);
        value.encode(result, &mut image);
        plan.reply(memory, registers, &[image])
    }
}
