//! Removes the extensions whose upper bits nothing reads, and lets each narrow load extend as its users want.
//!
//! This depends on a value's users, so it is no equality, and cannot be a rule.

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::typed::{Calc, Function, Inst, Op};

use crate::facts::mask;
use crate::flow::{Aliases, Definitions, arrivals};

pub fn drop_extensions(function: &mut Function) {
    let definitions = Definitions::new(function);
    let demanded = demanded_bits(function, &definitions);
    let mut aliases = Aliases::default();
    // By how many its sign extensions outnumber its zero extensions, for each narrow load.
    let mut votes = SecondaryMap::<Value, i32>::new();
    for inst in function.insts() {
        let (&Op::Calc(calc @ (Calc::SExtLow | Calc::And)), &[value, operand]) = (&inst.op, &inst.args[..]) else {
            continue;
        };
        let Some(constant) = definitions.constant(operand) else { continue };
        let kept = if calc == Calc::And { constant } else { mask(constant as u32) };
        if demanded[inst.results[0]] & !kept == 0 {
            aliases.set(inst.results[0], value);
        } else if matches!(definitions.get(value), Some(Inst { op: Op::LoadNarrow { bits, .. }, .. }) if kept == mask((*bits).into()))
        {
            votes[value] += if calc == Calc::And { -1 } else { 1 };
        }
    }
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::LoadNarrow { bits, signed, .. } = &mut inst.op
            && votes[inst.results[0]] != 0
            && demanded[inst.results[0]] <= mask((*bits).into())
        {
            *signed = votes[inst.results[0]] > 0;
        }
    }
    for block in function.blocks.values_mut() {
        block.insts.retain(|inst| inst.results.iter().all(|&result| aliases.resolve(result) == result));
    }
    aliases.apply(function);
}

/// The bits of each value that can change what the function does.
fn demanded_bits(function: &Function, definitions: &Definitions) -> SecondaryMap<Value, u64> {
    let arrivals = arrivals(function);
    let mut demanded = SecondaryMap::<Value, u64>::new();
    let mut work: Vec<(Value, u64)> = Vec::new();
    for inst in function.insts().filter(|inst| !inst.op.is_pure() || matches!(inst.op, Op::Rvv(_))) {
        let stored = if let Op::StoreNarrow { bits, .. } = inst.op { mask(bits.into()) } else { u64::MAX };
        work.extend(
            inst.args.iter().enumerate().map(|(index, &arg)| (arg, if index == 1 { stored } else { u64::MAX })),
        );
    }
    while let Some((value, bits)) = work.pop() {
        // Whole low parts only, so that a value is visited at most four times.
        let bits = if bits == 0 { 0 } else { mask((64 - bits.leading_zeros()).next_power_of_two().max(8)) };
        if bits <= demanded[value] {
            continue;
        }
        demanded[value] = bits;
        work.extend(arrivals[value].iter().map(|&arg| (arg, bits)));
        if let Some((calc, args)) = definitions.calc(value) {
            let constant = args.get(1).and_then(|&arg| definitions.constant(arg));
            match (calc, constant, definitions.get(args[0])) {
                // A narrow load is zero under either extension, or under neither.
                (Calc::Eq | Calc::Ne, Some(0), Some(&Inst { op: Op::LoadNarrow { bits, .. }, .. })) => {
                    work.push((args[0], mask(bits.into())))
                }
                _ => work.extend(
                    args.iter().enumerate().map(|(index, &arg)| (arg, operand_bits(calc, index, constant, bits))),
                ),
            }
        }
    }
    demanded
}

/// The bits of one operand on which the low `bits` of the result depend. `constant` is the second operand's value.
fn operand_bits(calc: Calc, index: usize, constant: Option<u64>, bits: u64) -> u64 {
    use Calc::*;
    let word = mask(32);
    match (calc, index, constant) {
        (And, 0, Some(kept)) => bits & kept,
        (SExtLow, 0, Some(width)) => bits & mask(width as u32),
        (Shl, 0, Some(amount @ ..64)) => bits >> amount,
        (LShr | AShr, 0, Some(amount @ ..64)) => bits << amount | mask(amount as u32),
        (Add | Sub | Mul | And | Or | Xor, ..) | (Shl, 0, _) | (Select, 1.., _) => bits,
        (ShlW, 0, _) => bits & word,
        (ShlW | LShrW | AShrW | RotLW | RotRW, 1, _) => 31,
        (RotLW | RotRW | ClzW | CtzW | PopcountW, ..) => word,
        (HalfToSingle, ..) => mask(16),
        (LShrW | AShrW | SDivW | UDivW | SRemW | URemW | WordToSingle, ..) => word,
        // Among the rest, an assumption is about the upper bits, and a shift by too much is poison.
        _ => u64::MAX,
    }
}
