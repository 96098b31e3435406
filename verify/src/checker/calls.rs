//! A call that spares caller-saved registers relies on its callee's code, which the check of one function cannot see.

use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Body, Module, Pass, Symbol};
use hashbrown::{HashMap, HashSet};

/// A register that a callee writes, and that a call of it does not list as clobbered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a call to @{callee} does not list {reg} among its clobbers, but may change it")]
pub struct HiddenClobber {
    /// The function that has the call.
    pub caller: Symbol,
    /// The function that it calls.
    pub callee: Symbol,
    /// The register.
    pub reg: Reg,
}

type Framed<'m> = HashMap<&'m Symbol, &'m Function>;

/// Checks the calls between those functions of a module that have been through `frame`. What a call says of any other
/// callee is taken on trust.
pub fn check_calls(module: &Module) -> Result<(), HiddenClobber> {
    let functions = || {
        module.functions.iter().filter_map(|function| match &function.body {
            Body::Machine(body) if function.header.passes.contains(Pass::Frame) => {
                Some((&function.header.symbol, body))
            }
            _ => None,
        })
    };
    let framed: Framed = functions().collect();
    let mut changed = HashMap::new();
    for (caller, body) in functions() {
        for call in body.insts().filter(|inst| inst.opcode != Opcode::Tail) {
            let Some(callee) = callee(call).filter(|callee| framed.contains_key(callee)) else { continue };
            let spared = body.target.caller_saved() - written(call) - RegSet::of(Reg::RA);
            if !spared.is_empty()
                && let Some(reg) = (spared & *changed.entry(callee).or_insert_with(|| changes(callee, &framed))).first()
            {
                return Err(HiddenClobber { caller: caller.clone(), callee: callee.clone(), reg });
            }
        }
    }
    Ok(())
}

fn callee(inst: &Inst) -> Option<&Symbol> {
    if let Imm::Call(site) = &inst.imm { site.callee.as_ref() } else { None }
}

fn written(inst: &Inst) -> RegSet {
    let defs = inst.operands.iter().filter(|operand| operand.is_def() && inst.opcode != Opcode::Receive);
    defs.filter_map(|operand| operand.reg).collect::<RegSet>() | inst.clobbers
}

/// What a function may change before it returns, together with those that it jumps to.
fn changes<'m>(function: &'m Symbol, framed: &Framed<'m>) -> RegSet {
    let mut seen = HashSet::<&Symbol>::from([function]);
    let (mut changed, mut stack) = (RegSet::EMPTY, vec![function]);
    while let Some(function) = stack.pop() {
        for inst in framed[function].insts() {
            changed = changed | written(inst);
            if inst.opcode == Opcode::Tail {
                let Some(next) = callee(inst).filter(|next| framed.contains_key(next)) else {
                    return framed[function].target.caller_saved();
                };
                // The assembler builds the address there.
                changed.insert(Reg::T1);
                stack.extend(seen.insert(next).then_some(next));
            }
        }
    }
    changed
}
