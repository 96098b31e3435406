//! `-ffp-contract=fast` and `-ffast-math`: a product and a sum that both allow it become one fused operation.
//!
//! That changes the rounding, so it is no equality for the e-graph to find.

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::typed::{Builder, Calc, Function, Op};
use hashbrown::{HashMap, HashSet};

/// As LLVM does, fuses a product that has one use, in its own block. `allowed` holds the results that may take part.
pub fn contract(function: &mut Function, allowed: &HashSet<Value>) {
    if allowed.is_empty() {
        return;
    }
    let mut uses = SecondaryMap::<Value, u32>::new();
    function.map_uses(|value| {
        uses[value] += 1;
        value
    });
    for block in function.blocks.keys() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let (mut builder, mut products) = (Builder::new(function, block), HashMap::new());
        for mut inst in insts {
            let is_allowed = inst.results.iter().any(|result| allowed.contains(result));
            match (&inst.op, &inst.args[..]) {
                (Op::Calc(Calc::FMul), &[a, b]) if is_allowed && uses[inst.results[0]] == 1 => {
                    products.insert(inst.results[0], [a, b]);
                }
                (&Op::Calc(calc @ (Calc::FAdd | Calc::FSub)), &[left, right]) if is_allowed => {
                    let mut signed =
                        |value| if calc == Calc::FSub { builder.calc(Calc::FNeg, &[value]) } else { value };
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
