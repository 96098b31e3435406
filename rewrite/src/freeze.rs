//! What `freeze` needs of the code that feeds it.
//!
//! A frozen value must be one value of its type, even if the operand was poison. But poison is not just some value:
//! a broken promise can leave a register outside its type, and the facts about it false. Legal code has no `freeze` to
//! stand between, so the promises are withdrawn from all that a `freeze` depends on, and then it is only a copy.
//!
//! A division by zero and a conversion out of range stay as they are. The machine gives each a result, of which the
//! facts hold.

use cranelift_entity::SecondaryMap;
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use eggress_ir::{Type, Value};

use crate::facts::mask;
use crate::flow::{Definitions, arrivals, expand};

/// Makes the arithmetic under each `freeze` wrap, so that no optimisation counts on its not overflowing.
pub fn allow_overflow(function: &mut Function) {
    let frozen = feeds_freeze(function);
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Calc(calc @ (Calc::AddNsw | Calc::SubNsw | Calc::MulNsw | Calc::ShlNsw)) = &mut inst.op
            && frozen[inst.results[0]]
        {
            *calc = calc.unflagged();
        }
    }
}

/// Under each `freeze`, makes the extensions that were assumed and keeps shifts in range. Legalisation, which comes
/// next, drops the other promises.
pub fn withdraw_promises(function: &mut Function) {
    use Calc::*;
    let frozen = feeds_freeze(function);
    let definitions = Definitions::new(function);
    let mut constants = SecondaryMap::<Value, Option<u64>>::new();
    for inst in function.insts().filter(|inst| inst.results.iter().any(|&result| frozen[result])) {
        constants[inst.results[0]] = definitions.constant(inst.results[0]);
    }
    let promises = |function: &Function, inst: &Inst| match inst.op {
        Op::Calc(AssumeSExt | AssumeZExt) => frozen[inst.results[0]],
        Op::Calc(Shl | ShlNsw | LShr | AShr) if frozen[inst.results[0]] => {
            let width = lane_width(&function.values[inst.results[0]]);
            constants[inst.args[1]].is_none_or(|amount| amount >= width.into())
        }
        _ => false,
    };
    expand(function, promises, |builder, inst, _| {
        let (&Op::Calc(calc), &[value, operand]) = (&inst.op, &inst.args[..]) else { unreachable!("it was picked") };
        vec![match calc {
            AssumeSExt => builder.calc(SExtLow, &[value, operand]),
            AssumeZExt => {
                let bits = constants[operand].expect("an assumption has a constant width");
                keep_bits(builder, value, mask(bits as u32))
            }
            _ => {
                let limit = lane_width(builder.ty(value)).next_power_of_two();
                let amount = keep_bits(builder, operand, u64::from(limit) - 1);
                builder.calc(calc.unflagged(), &[value, amount])
            }
        }]
    });
}

fn lane_width(ty: &Type) -> u32 {
    ty.lane().bits().expect("an integer has a width")
}

fn keep_bits(builder: &mut Builder, value: Value, bits: u64) -> Value {
    let bits = builder.int(builder.ty(value).clone(), bits as i64);
    builder.calc(Calc::And, &[value, bits])
}

/// The values from which pure operations and edges lead to a `freeze`.
fn feeds_freeze(function: &Function) -> SecondaryMap<Value, bool> {
    let mut reached = SecondaryMap::new();
    let freezes = function.insts().filter(|inst| inst.op == Op::Calc(Calc::Freeze));
    let mut work: Vec<Value> = freezes.map(|inst| inst.args[0]).collect();
    if work.is_empty() {
        return reached;
    }
    let definitions = Definitions::new(function);
    let arrivals = arrivals(function);
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut reached[value], true) {
            continue;
        }
        match definitions.get(value) {
            Some(inst) if inst.op.is_pure() => work.extend(&inst.args),
            Some(_) => {}
            None => work.extend(&arrivals[value]),
        }
    }
    reached
}
