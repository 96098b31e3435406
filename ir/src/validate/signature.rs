//! Signatures, before and after `callconv`.

use hashbrown::HashSet;

use super::Check;
use crate::target::{Class, RegSet};
use crate::typed::{Param, Place, Signature};
use crate::{Pass, PassSet, Type};

pub(super) fn check(signature: &Signature, passes: PassSet) -> Check {
    let Signature { params, results, named, .. } = signature;
    ensure!(named.is_none_or(|named| named as usize <= params.len()), "more parameters are named than there are");
    if !passes.contains(Pass::CallConv) {
        ensure!(results.len() <= 1, "there is at most one result before `callconv`; return a struct");
        ensure!(params.iter().chain(results).all(|param| param.place.is_none()), "only `callconv` assigns places");
        return Ok(());
    }
    ensure!(!results.iter().any(|result| matches!(result.place, Some(Place::Stack(_)))), "a result needs a register");
    placed(params).and(placed(results))
}

fn placed(params: &[Param]) -> Check {
    let mut taken = HashSet::new();
    for Param { ty, place, .. } in params {
        ensure!(ty.is_legal(), "after `callconv` a signature holds only i64, f32 and f64, not {ty}");
        let place = place.ok_or("after `callconv` each parameter and result has a place")?;
        ensure!(taken.insert(place), "two parameters or results have the same place");
        match place {
            Place::Reg(reg) => {
                let class = if *ty == Type::I64 { Class::Int } else { Class::Float };
                ensure!(reg.class() == class && RegSet::CALLER_SAVED.contains(reg), "{ty} cannot be passed in {reg}");
            }
            Place::Stack(offset) => {
                ensure!(offset.is_multiple_of(8) && i32::try_from(offset).is_ok(), "no stack cell starts at {offset}");
            }
        }
    }
    Ok(())
}
