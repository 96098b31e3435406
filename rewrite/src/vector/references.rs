//! A vector argument that is unnamed, or for which no registers are left, is passed by its address.

use std::sync::Arc;

use eggress_ir::target::RegSet;
use eggress_ir::typed::{Access, Builder, Function, Op, Signature, Tail};
use eggress_ir::{ENTRY, Type};

use super::simplify::allocate;
use crate::callconv::classify::take_vector_register;
use crate::flow::Aliases;

/// The psABI aligns such a copy only as its lanes are.
fn access(ty: &Type) -> Access {
    Access::aligned(ty.lane().align())
}

/// Gives those parameters the type of an address, and lists them with their old types.
fn take_addresses(signature: &mut Signature) -> Vec<(usize, Type)> {
    let (mut taken, named) = (RegSet::EMPTY, signature.named.map_or(usize::MAX, |named| named as usize));
    let vectors = signature
        .params
        .iter_mut()
        .enumerate()
        .filter(|(_, param)| param.ty.is_scalable() && param.ty.class().is_some());
    let left =
        vectors.filter(|(index, param)| *index >= named || take_vector_register(&mut taken, &param.ty).is_none());
    left.map(|(index, param)| (index, std::mem::replace(&mut param.ty, Type::I64))).collect()
}

pub fn run(function: &mut Function) {
    let mut copies = Vec::new();
    for block in function.blocks.keys() {
        for position in (0..function.blocks[block].insts.len()).rev() {
            let (Op::Call(call) | Op::Invoke(call, _)) = &mut function.blocks[block].insts[position].op else {
                continue;
            };
            let mut signature = call.signature.clone();
            let passed = take_addresses(&mut signature);
            if passed.is_empty() || call.tail == Tail::Must {
                continue;
            }
            let call = Arc::make_mut(call);
            (call.signature, call.tail, call.effects) = (signature, Tail::No, Default::default());
            let mut rest = function.blocks[block].insts.split_off(position);
            let mut builder = Builder::new(function, block);
            for (index, ty) in passed {
                let address = builder.function.values.push(Type::I64);
                builder.store(address, std::mem::replace(&mut rest[0].args[index + 1], address), access(&ty));
                copies.push((address, ty));
            }
            function.blocks[block].insts.extend(rest);
        }
    }
    let mut aliases = Aliases::default();
    copies.into_iter().for_each(|(address, ty)| {
        aliases.set(address, allocate(function, 8 * u64::from(ty.class().map_or(8, |class| class.units()))))
    });

    let rest = std::mem::take(&mut function.blocks[ENTRY].insts);
    for (index, ty) in take_addresses(&mut function.signature) {
        let address = function.values.push(Type::I64);
        let param = std::mem::replace(&mut function.blocks[ENTRY].params[index], address);
        aliases.set(param, Builder::new(function, ENTRY).load(ty.clone(), address, access(&ty)));
    }
    function.blocks[ENTRY].insts.extend(rest);
    aliases.apply(function);
}
