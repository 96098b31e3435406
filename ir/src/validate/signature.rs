//! Signatures, before and after `callconv`.

use hashbrown::HashSet;

use super::Check;
use crate::target::{RegSet, Target};
use crate::typed::{Param, Place, Signature};
use crate::{Pass, PassSet};

pub(super) fn check(signature: &Signature, target: Target, passes: PassSet) -> Check {
    let Signature { params, results, named, .. } = signature;
    ensure!(named.is_none_or(|named| named as usize <= params.len()), "more parameters are named than there are");
    if !passes.contains(Pass::CallConv) {
        ensure!(results.len() <= 1, "there is at most one result before `callconv`; return a struct");
        ensure!(params.iter().chain(results).all(|param| param.place.is_none()), "only `callconv` assigns places");
        return Ok(());
    }
    ensure!(!results.iter().any(|result| matches!(result.place, Some(Place::Stack(_)))), "a result needs a register");
    placed(params, target).and(placed(results, target))
}

fn placed(params: &[Param], target: Target) -> Check {
    let mut taken = HashSet::new();
    for Param { ty, place, .. } in params {
        ensure!(target.holds(ty), "after `callconv` a signature has only types that a register holds, not {ty}");
        let place = place.ok_or("after `callconv` each parameter and result has a place")?;
        ensure!(taken.insert(place), "two parameters or results have the same place");
        match place {
            Place::Reg(reg) => {
                let is_free = (target.caller_saved() | RegSet::VECTORS).contains(reg);
                ensure!(Some(reg.class()) == ty.class() && is_free, "{ty} cannot be passed in {reg}");
            }
            Place::Stack(offset) => {
                let is_aligned = u64::from(offset).is_multiple_of(target.xlen().bytes());
                ensure!(!ty.is_scalable() && ty.size() <= target.xlen().bytes(), "{ty} does not fit in a stack cell");
                ensure!(is_aligned && i32::try_from(offset).is_ok(), "no stack cell starts at {offset}");
            }
        }
    }
    Ok(())
}
