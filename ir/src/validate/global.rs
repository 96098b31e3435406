//! Initialisers against their types.

use super::{Check, alignment, count};
use crate::{Constant, Global, Linkage, Type};

pub(super) fn check(global: &Global) -> Check {
    global.placement.align.map_or(Ok(()), alignment)?;
    ensure!(global.symbol.linkage != Linkage::Common || is_zero(&global.init), "a `common` global must be zero");
    initialiser(&global.init, &global.ty.as_value())
}

fn is_zero(constant: &Constant) -> bool {
    match constant {
        Constant::Zero | Constant::Bits(0) => true,
        Constant::Bytes(bytes) => bytes.iter().all(|&byte| byte == 0),
        Constant::Aggregate(members) => members.iter().all(is_zero),
        _ => false,
    }
}

/// Recurses as deep as the type nests, which readers limit.
fn initialiser(constant: &Constant, ty: &Type) -> Check {
    match constant {
        Constant::Zero => {}
        Constant::Bits(bits) => {
            let width = if let Type::DataMember(xlen) = ty { xlen.bits() } else { ty.bits().unwrap_or(u32::MAX) };
            ensure!(width <= 64 && !ty.is_aggregate(), "a number of 64 bits or fewer cannot initialise {ty}");
            ensure!(bits.unbounded_shr(width) == 0, "{bits:#x} does not fit in {ty}");
        }
        Constant::Bytes(bytes) => {
            ensure!(bytes.len() as u64 <= ty.size(), "{} bytes do not fit in {ty}", bytes.len());
        }
        Constant::Aggregate(members) if let Type::Method(xlen) = ty => {
            count("member", members.len(), 2)?;
            members.iter().try_for_each(|member| initialiser(member, &xlen.word()))?;
        }
        Constant::Aggregate(members) => {
            ensure!(ty.is_aggregate(), "{ty} has no members");
            count("member", members.len(), ty.member_count() as usize)?;
            for (member, (ty, offset)) in members.iter().zip(ty.members()) {
                let relocated = matches!(member, Constant::Address { .. } | Constant::Difference { .. });
                ensure!(!relocated || offset.is_multiple_of(8), "an address must start on a byte");
                initialiser(member, &ty)?;
            }
        }
        Constant::Address { symbol, .. } => {
            ensure!(matches!(ty, Type::Int(32 | 64)), "an address cannot initialise {ty}");
            ensure!(symbol.tls.is_none(), "the address of the thread-local @{symbol} is not a constant");
        }
        Constant::Difference { .. } => {
            ensure!(matches!(ty, Type::Int(8 | 16 | 32 | 64)), "a difference of addresses cannot initialise {ty}");
        }
    }
    Ok(())
}
