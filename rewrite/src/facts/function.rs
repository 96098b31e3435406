//! Facts for every value of a function, through its loops.
//!
//! An e-class analysis can only grow more certain, so it learns nothing about a value that depends on itself. This
//! starts from the optimistic side, and seeds the e-graph's phis.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Function, Inst, Op};
use eggress_ir::{Type, Value};
use smallvec::SmallVec;

use super::{Facts, mask, sign_extend, tracked_width, transfer};

/// After this many sweeps, nothing more is assumed about values that flow around a loop.
const MAX_SWEEPS: usize = 8;

/// What an operation other than a `Calc` says about its result.
pub fn leaf_facts(op: &Op, ty: &Type) -> Facts {
    match (op, tracked_width(ty)) {
        (&Op::Const(bits), Some(width)) => Facts::exactly(sign_extend(bits, width)),
        (Op::Zero | Op::Undef, Some(_)) => Facts::exactly(0),
        (&Op::LoadNarrow { bits, signed: true, .. }, _) => Facts::UNKNOWN.sign_extended(bits.into()),
        (&Op::LoadNarrow { bits, signed: false, .. }, _) => Facts::UNKNOWN.zero_extended(bits.into()),
        (&(Op::AtomicRmw { bits, .. } | Op::CompareExchange { bits, .. }), Some(_)) => {
            Facts::UNKNOWN.sign_extended(bits)
        }
        // VLEN is a power of two from 128 to 65,536.
        (Op::Rvv(rvv), Some(_)) if ty.is_int() => match rvv.row.name() {
            "vlenb" => Facts::new(!0x3ff0, 0, 1).zero_extended(14),
            "vmv.x.s" => Facts::UNKNOWN.sign_extended(rvv.sew.into()),
            "vfirst.m" => Facts::UNKNOWN.sign_extended(17),
            _ => Facts::UNKNOWN.zero_extended(17),
        },
        _ => Facts::of_type(ty),
    }
}

pub fn function_facts(function: &Function, cfg: &Cfg) -> SecondaryMap<Value, Facts> {
    let mut facts = SecondaryMap::with_default(Facts::UNKNOWN);
    for sweep in 0..=MAX_SWEEPS {
        let mut settled = true;
        for &block in cfg.rpo() {
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                let unknown = Facts::of_type(&function.values[param]);
                let arriving = cfg.incoming(block).iter().filter_map(|&(source, edge)| {
                    match (cfg.is_retreating(source, block), sweep) {
                        (true, 0) => {
                            settled = false;
                            None
                        }
                        (true, MAX_SWEEPS) => Some(unknown),
                        _ => Some(
                            function.blocks[source].edges[edge as usize].args.get(index).map_or(unknown, |&v| facts[v]),
                        ),
                    }
                });
                let mut new = arriving.reduce(Facts::either).unwrap_or(unknown);
                if sweep > 0 {
                    new = new.either(facts[param]);
                    if new != facts[param] {
                        settled = false;
                        if sweep > 1 {
                            new = widen(new).both(unknown);
                        }
                    }
                }
                facts[param] = new;
            }
            for inst in &function.blocks[block].insts {
                for &result in &inst.results {
                    facts[result] = result_facts(function, inst, result, &facts);
                }
            }
        }
        if settled {
            break;
        }
    }
    facts
}

fn result_facts(function: &Function, inst: &Inst, result: Value, facts: &SecondaryMap<Value, Facts>) -> Facts {
    let Op::Calc(calc) = inst.op else { return leaf_facts(&inst.op, &function.values[result]) };
    let args: SmallVec<[Facts; 3]> = inst.args.iter().map(|&arg| facts[arg]).collect();
    transfer(calc, &function.values[inst.args[0]], &function.values[result], &args)
}

/// A counter would lose one known bit per sweep. This keeps only its alignment, and the extension that matters most.
fn widen(facts: Facts) -> Facts {
    let low = mask(facts.zeros.trailing_ones());
    let high = [8, 16, 31, 32].into_iter().map(|bits| !mask(bits)).find(|high| facts.zeros & high == *high);
    Facts::new(low | high.unwrap_or(0), 0, if facts.signs > 32 { 33 } else { 1 })
}
