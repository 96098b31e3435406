//! `-ffp-contract=fast` and `-ffast-math`: a product and a sum that both allow it become one fused operation.

use eggress_ir::typed::{Builder, Calc, Function, Intrinsic, Op};
use hashbrown::HashMap;

/// As LLVM does, fuses a product that has one use, in its own block, where the hardware can.
pub fn contract(function: &mut Function) {
    let uses = function.use_counts();
    for block in function.blocks.keys() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let (mut builder, mut products) = (Builder::new(function, block), HashMap::new());
        for mut inst in insts {
            builder.loc = inst.loc;
            match (&inst.op, &inst.args[..]) {
                (Op::Intrinsic(Intrinsic::FMulContract), &[a, b])
                    if uses[inst.results[0]] == 1 && builder.function.target.holds(builder.ty(a).lane()) =>
                {
                    products.insert(inst.results[0], [a, b]);
                }
                (&Op::Intrinsic(sum @ (Intrinsic::FAddContract | Intrinsic::FSubContract)), &[left, right]) => {
                    let subtracts = sum == Intrinsic::FSubContract;
                    let mut signed = |value| if subtracts { builder.calc(Calc::FNeg, &[value]) } else { value };
                    let operands = match (products.get(&left), products.get(&right)) {
                        (Some(&[a, b]), _) => Some([a, b, signed(right)]),
                        (_, Some(&[a, b])) => Some([signed(a), b, left]),
                        _ => None,
                    };
                    if let Some(operands) = operands {
                        (inst.op, inst.args) = (Op::Calc(Calc::Fma), operands[..].into());
                    }
                }
                _ => {}
            }
            builder.push(inst);
        }
    }
}
