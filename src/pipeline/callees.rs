//! Allocates callees before their callers, so that a call clobbers only what its callee really writes.
//!
//! That is less than the calling convention allows only for a *closed* function: one that no other definition can
//! replace, and that calls nothing but closed functions.

use std::borrow::Cow;

use eggress_ir::machine::{self, Imm, Inst};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Body, Effort, Function, Linkage, Module, Pass, Symbol};
use hashbrown::{HashMap, HashSet};

use super::{FunctionReport, Options, run_pass};

/// A larger function spares few registers, and would keep the other threads waiting for its round to end.
const MAX_INSTRUCTIONS: usize = 500;

/// The longest chain of calls that is followed.
const MAX_ROUNDS: usize = 6;

type Known = HashMap<Symbol, RegSet>;

/// Has `allocate` work on all of a module's functions, some at a time, which it gets by their indices in rising order.
pub fn callees_first<E>(
    module: &mut Module,
    options: &Options,
    mut allocate: impl FnMut(&mut Module, &[usize]) -> Result<(), E>,
) -> Result<(), E> {
    let mut waiting: Vec<usize> = (0..module.functions.len()).collect();
    let mut known = Known::new();
    let called: HashSet<Symbol> = module.functions.iter().flat_map(unallocated_calls).cloned().collect();
    let rounds = if options.callee_clobbers && options.alloc.effort != Effort::Fast { MAX_ROUNDS } else { 0 };
    for _ in 0..rounds {
        let is_ready = |index: &mut usize| {
            let function = &module.functions[*index];
            called.contains(&function.header.symbol) && is_closed(function, &known)
        };
        let round: Vec<usize> = waiting.extract_if(.., is_ready).collect();
        if round.is_empty() {
            break;
        }
        round.iter().for_each(|&index| narrow_calls(&mut module.functions[index], &known));
        allocate(module, &round)?;
        for function in round.iter().map(|&index| &module.functions[index]) {
            known.extend(clobbers(function, &known, options).map(|set| (function.header.symbol.clone(), set)));
        }
    }
    waiting.iter().for_each(|&index| narrow_calls(&mut module.functions[index], &known));
    allocate(module, &waiting)
}

fn code(function: &Function) -> Option<&machine::Function> {
    if let Body::Machine(body) = &function.body { Some(body) } else { None }
}

fn callee(inst: &Inst) -> Option<&Symbol> {
    if let Imm::Call(site) = &inst.imm { site.callee.as_ref() } else { None }
}

fn unallocated_calls(function: &Function) -> impl Iterator<Item = &Symbol> {
    let body = code(function).filter(|_| !function.header.passes.contains(Pass::Alloc));
    body.into_iter().flat_map(machine::Function::insts).filter_map(callee)
}

fn is_closed(function: &Function, known: &Known) -> bool {
    let is_understood = |inst: &Inst| match inst.imm {
        Imm::Call(_) => callee(inst).is_some_and(|callee| known.contains_key(callee)),
        // Assembly often calls without saying so, trusting that the function's own callers expect the worst.
        Imm::Asm(_) => false,
        _ => true,
    };
    matches!(function.header.symbol.linkage, Linkage::Internal | Linkage::Private)
        && code(function)
            .is_some_and(|body| body.insts().count() <= MAX_INSTRUCTIONS && body.insts().all(is_understood))
}

fn narrow_calls(function: &mut Function, known: &Known) {
    let (Body::Machine(body), false) = (&mut function.body, function.header.passes.contains(Pass::Alloc)) else {
        return;
    };
    let caller_saved = body.target.caller_saved();
    for inst in body.blocks.values_mut().flat_map(|block| &mut block.insts) {
        // The unwinder and `longjmp` bring back only the callee-saved registers.
        if matches!(&inst.imm, Imm::Call(site) if inst.opcode == Opcode::Call && !site.returns_twice)
            && let Some(&written) = callee(inst).and_then(|callee| known.get(callee))
        {
            inst.clobbers = inst.clobbers - (caller_saved - written - RegSet::of(Reg::RA));
        }
    }
}

/// What a call of an allocated function clobbers. `frame` takes further registers, so a function that has yet to go
/// through it does so here, as a copy.
fn clobbers(function: &Function, known: &Known, options: &Options) -> Option<RegSet> {
    let mut framed = Cow::Borrowed(function);
    if !function.header.passes.contains(Pass::Frame) {
        run_pass(Pass::Frame, framed.to_mut(), options, &mut FunctionReport::new(function)).ok()?;
    }
    let body = code(&framed)?;
    let onward = body.insts().filter_map(callee).map(|callee| known[callee]);
    Some(onward.fold(eggress_emit::clobbered_registers(body), |all, more| all | more))
}
